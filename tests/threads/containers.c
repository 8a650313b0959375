/* Most shared state is in GLib's containers, whose insides ThreadSanitizer cannot see. So the usual
 * calls count as a read or a write of the container's first byte, as does freeing a block. */
#include <stdlib.h>

#include "wrap.h"

void __tsan_read1(void *address);
void __tsan_write1(void *address);

WRAP(void, g_free, gpointer block) {
  free(block);
}

WRAP(gpointer, g_hash_table_lookup, GHashTable *table, gconstpointer key) {
  __tsan_read1(table);
  return REAL(g_hash_table_lookup)(table, key);
}

WRAP(gboolean, g_hash_table_contains, GHashTable *table, gconstpointer key) {
  __tsan_read1(table);
  return REAL(g_hash_table_contains)(table, key);
}

WRAP(void, g_hash_table_iter_init, GHashTableIter *iter, GHashTable *table) {
  __tsan_read1(table);
  REAL(g_hash_table_iter_init)(iter, table);
}

WRAP(gboolean, g_hash_table_insert, GHashTable *table, gpointer key, gpointer value) {
  __tsan_write1(table);
  return REAL(g_hash_table_insert)(table, key, value);
}

WRAP(gboolean, g_hash_table_replace, GHashTable *table, gpointer key, gpointer value) {
  __tsan_write1(table);
  return REAL(g_hash_table_replace)(table, key, value);
}

WRAP(gboolean, g_hash_table_add, GHashTable *table, gpointer key) {
  __tsan_write1(table);
  return REAL(g_hash_table_add)(table, key);
}

WRAP(gboolean, g_hash_table_remove, GHashTable *table, gconstpointer key) {
  __tsan_write1(table);
  return REAL(g_hash_table_remove)(table, key);
}

WRAP(void, g_ptr_array_add, GPtrArray *array, gpointer item) {
  __tsan_write1(array);
  REAL(g_ptr_array_add)(array, item);
}

WRAP(GArray *, g_array_append_vals, GArray *array, gconstpointer items, guint n_items) {
  __tsan_write1(array);
  return REAL(g_array_append_vals)(array, items, n_items);
}

WRAP(void, g_queue_push_head_link, GQueue *queue, GList *link) {
  __tsan_write1(queue);
  REAL(g_queue_push_head_link)(queue, link);
}

WRAP(void, g_queue_push_tail_link, GQueue *queue, GList *link) {
  __tsan_write1(queue);
  REAL(g_queue_push_tail_link)(queue, link);
}

WRAP(void, g_queue_unlink, GQueue *queue, GList *link) {
  __tsan_write1(queue);
  REAL(g_queue_unlink)(queue, link);
}
