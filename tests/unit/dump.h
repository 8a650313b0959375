/* A data directory, and a cluster's etcd, as lines of text: a database, a family, and a key and its
 * value in hex. It goes to RocksDB and etcd directly, so it does not change with the product. */
#pragma once
#include <glib.h>

/* Both return (transfer full). */
char *dump_hex(const void *bytes, gsize n_bytes);
GString *dump_from_hex(const char *hex);

/* @etcd_url is NULL unless the directory is a member's. */
void dump_print(const char *directory, const char *etcd_url);
void dump_restore(const char *text, const char *directory, const char *etcd_url);
