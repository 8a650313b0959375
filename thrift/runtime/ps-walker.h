/* Finds where a Thrift message ends, by following its type tags. Unframed messages have no length,
 * and the generated readers cannot wait for more bytes, so nothing is decoded until it is whole.
 * The walker allocates nothing, and resumes where it stopped: a message that arrives a byte at a
 * time is still walked once.
 * Threads: plain data. */
#pragma once
#include "thrift/runtime/ps-wire.h"

typedef enum {
  PS_WALK_INCOMPLETE,
  PS_WALK_COMPLETE,
  PS_WALK_MALFORMED,
  PS_WALK_TOO_LARGE,
  PS_WALK_TOO_DEEP,
} PsWalk;

typedef struct {
  gboolean is_struct;
  guint32 n_left;  /* values; a map's entry is two */
  guint8 types[2]; /* ThriftType of the next value, by the parity of @n_left */
} PsWalkerLevel;

/* Zeroed for each message. */
typedef struct {
  gsize offset; /* bytes walked: once complete, the message's length */
  guint depth;
  PsWalkerLevel levels[PS_WIRE_MAX_DEPTH];
} PsWalker;

/* @bytes are all that has arrived, from the message's start; more messages may follow it. A size
 * that cannot fit in @max_bytes, which is below 2 GiB, is refused as soon as it is declared.
 * Call again only after PS_WALK_INCOMPLETE. */
PsWalk ps_walker_walk(PsWalker *walker, const guint8 *bytes, gsize length, gsize max_bytes);
