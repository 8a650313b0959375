#include "storage/segment/ps-memory-segment.h"

#include <stdatomic.h>
#include <xxhash.h>

#define GRACE_US (3 * G_TIME_SPAN_SECOND)

typedef struct {
  guint64 id;
  GHashTable *rows[PS_N_FAMILIES]; /* GBytes to GBytes */
  gint64 released_us;
} Segment;

static GMutex lock;
static GHashTable *segments; /* by id */
static GQueue released;      /* oldest first */

guint64 ps_memory_id_new(void) {
  static _Atomic guint64 last;
  guint64 unset = 0;
  if (last == 0)
    atomic_compare_exchange_strong(
        &last, &unset, (guint64)1 << 63 | ((guint64)g_random_int() << 32 | g_random_int()) >> 2);
  return ++last;
}

static guint hash_bytes(gconstpointer bytes) {
  return (guint)XXH3_64bits(g_bytes_get_data((GBytes *)bytes, NULL),
                            g_bytes_get_size((GBytes *)bytes));
}

static void segment_free(Segment *segment) {
  for (guint i = 0; i < PS_N_FAMILIES; i++) g_hash_table_unref(segment->rows[i]);
  g_free(segment);
}

static void put_row(PsFamily family, const GString *key, const GString *value, gpointer data) {
  g_hash_table_insert(((Segment *)data)->rows[family], g_bytes_new(key->str, key->len),
                      g_bytes_new(value->str, value->len));
}

static void release(gpointer data) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
  ((Segment *)data)->released_us = g_get_monotonic_time();
  g_queue_push_tail(&released, data);
}

GBytes *ps_memory_segment_write(const PsSegmentInput *input, PsPlacing *placing, GError **error) {
  Segment *segment = g_memdup2(&(Segment){.id = input->id}, sizeof *segment);
  for (guint i = 0; i < PS_N_FAMILIES; i++)
    segment->rows[i] = g_hash_table_new_full(
        hash_bytes, g_bytes_equal, (GDestroyNotify)g_bytes_unref, (GDestroyNotify)g_bytes_unref);
  if (!ps_segment_emit(input, put_row, segment, placing, error)) {
    segment_free(segment);
    return NULL;
  }
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
  if (segments == NULL) segments = g_hash_table_new(g_int64_hash, g_int64_equal);
  g_hash_table_add(segments, segment);
  return g_bytes_new_with_free_func("", 0, release, segment);
}

GBytes *ps_memory_segment_read(guint64 id, PsFamily family, const GString *key) {
  g_autoptr(GBytes) sought = g_bytes_new_static(key->str, key->len);
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
  const Segment *segment = segments != NULL ? g_hash_table_lookup(segments, &id) : NULL;
  GBytes *row = segment != NULL ? g_hash_table_lookup(segment->rows[family], sought) : NULL;
  return row != NULL ? g_bytes_ref(row) : NULL;
}

void ps_memory_segments_sweep(PsCache *cache) {
  g_autoptr(GHashTable) gone =
      g_hash_table_new_full(g_int64_hash, g_int64_equal, (GDestroyNotify)segment_free, NULL);
  gint64 latest_us = g_get_monotonic_time() - GRACE_US;
  g_mutex_lock(&lock);
  while (released.head != NULL && ((Segment *)released.head->data)->released_us < latest_us) {
    Segment *segment = g_queue_pop_head(&released);
    g_hash_table_remove(segments, segment);
    g_hash_table_add(gone, segment);
  }
  g_mutex_unlock(&lock);
  if (g_hash_table_size(gone) > 0) ps_cache_forget(cache, gone);
}
