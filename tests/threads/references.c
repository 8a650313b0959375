/* Reference counts: all that an object's holders did with it happens before it is freed. */
#include "wrap.h"

WRAP(gboolean, g_atomic_ref_count_dec, gatomicrefcount *count) {
  __tsan_release(count);
  gboolean was_last = REAL(g_atomic_ref_count_dec)(count);
  if (was_last) __tsan_acquire(count);
  return was_last;
}

WRAP(gboolean, g_atomic_ref_count_compare, gatomicrefcount *count, gint value) {
  gboolean is_equal = REAL(g_atomic_ref_count_compare)(count, value);
  if (is_equal) __tsan_acquire(count);
  return is_equal;
}

static _Thread_local GDestroyNotify clear_box;

static void clear_last(gpointer box) {
  __tsan_acquire(box);
  if (clear_box != NULL) clear_box(box);
}

WRAP(void, g_atomic_rc_box_release_full, gpointer box, GDestroyNotify clear) {
  __tsan_release(box);
  clear_box = clear;
  REAL(g_atomic_rc_box_release_full)(box, clear_last);
}

/* The rest do not say which reference was the last. So each drop acquires, and the drops of one
 * object take turns, under a lock that ThreadSanitizer does not see. */
__typeof__(g_mutex_lock) REAL(g_mutex_lock), REAL(g_mutex_unlock);
__typeof__(g_cond_wait) REAL(g_cond_wait);

static void drop(gpointer object, GDestroyNotify unref) {
  static GMutex lock;
  static GCond turn_ended;
  static GList *dropping;
  GList turn = {.data = object};
  REAL(g_mutex_lock)(&lock);
  while (g_list_find(dropping, object) != NULL) REAL(g_cond_wait)(&turn_ended, &lock);
  dropping = g_list_concat(&turn, dropping);
  REAL(g_mutex_unlock)(&lock);

  __tsan_acquire(object);
  __tsan_release(object);
  unref(object);

  REAL(g_mutex_lock)(&lock);
  dropping = g_list_remove_link(dropping, &turn);
  g_cond_broadcast(&turn_ended);
  REAL(g_mutex_unlock)(&lock);
}

WRAP(void, g_array_unref, GArray *array) {
  drop(array, (GDestroyNotify)REAL(g_array_unref));
}

WRAP(void, g_ptr_array_unref, GPtrArray *array) {
  drop(array, (GDestroyNotify)REAL(g_ptr_array_unref));
}

WRAP(void, g_hash_table_unref, GHashTable *table) {
  drop(table, (GDestroyNotify)REAL(g_hash_table_unref));
}

WRAP(void, g_bytes_unref, GBytes *bytes) {
  if (bytes != NULL) drop(bytes, (GDestroyNotify)REAL(g_bytes_unref));
}
