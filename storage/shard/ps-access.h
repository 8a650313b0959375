/* How a data directory is opened. */
#pragma once

/* Threads share out segments, not shards, and each shard cuts every partition into one more segment
 * for a query to open. So on one machine few are best. */
enum { PS_DEFAULT_SHARDS = 2, PS_MAX_SHARDS = 256 };

typedef enum {
  PS_ACCESS_READ,   /* a missing directory is PS_ERROR_NOT_FOUND */
  PS_ACCESS_WRITE,  /* likewise */
  PS_ACCESS_CREATE, /* write, creating the directory if it is missing or empty */
} PsAccess;
