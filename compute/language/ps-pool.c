#include "compute/language/ps-pool.h"

#include <string.h>

enum { CHUNK_BYTES = 8192, ALIGNMENT = _Alignof(max_align_t) };

typedef struct Ward Ward;
struct Ward {
  gpointer value;
  GDestroyNotify free_value;
  Ward *next;
};

struct PsPool {
  guint8 *next;
  gsize n_left;
  Ward *wards;
  GSList *chunks;
  _Alignas(ALIGNMENT) guint8 first_chunk[CHUNK_BYTES];
};

PsPool *ps_pool_new(void) {
  PsPool *pool = g_new(PsPool, 1);
  pool->next = pool->first_chunk;
  pool->n_left = CHUNK_BYTES;
  pool->wards = NULL;
  pool->chunks = NULL;
  return pool;
}

void ps_pool_free(PsPool *pool) {
  for (const Ward *ward = pool->wards; ward != NULL; ward = ward->next)
    ward->free_value(ward->value);
  g_slist_free_full(pool->chunks, g_free);
  g_free(pool);
}

static gpointer take_unset(PsPool *pool, gsize n_bytes) {
  n_bytes = (n_bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
  if (n_bytes > pool->n_left) {
    pool->n_left = MAX(n_bytes, CHUNK_BYTES);
    pool->next = g_malloc(pool->n_left);
    pool->chunks = g_slist_prepend(pool->chunks, pool->next);
  }
  pool->next += n_bytes;
  pool->n_left -= n_bytes;
  return pool->next - n_bytes;
}

gpointer ps_pool_take(PsPool *pool, gsize n_bytes) {
  return memset(take_unset(pool, n_bytes), 0, n_bytes);
}

gpointer ps_pool_copy(PsPool *pool, gconstpointer bytes, gsize n_bytes) {
  gpointer copy = take_unset(pool, n_bytes);
  return n_bytes > 0 ? memcpy(copy, bytes, n_bytes) : copy;
}

char *ps_pool_copy_text(PsPool *pool, const char *text, gsize n_bytes) {
  char *copy = memcpy(take_unset(pool, n_bytes + 1), text, n_bytes);
  copy[n_bytes] = '\0';
  return copy;
}

gpointer ps_pool_adopt(PsPool *pool, gpointer value, GDestroyNotify free_value) {
  if (value != NULL)
    pool->wards = ps_pool_copy(pool, &(Ward){value, free_value, pool->wards}, sizeof(Ward));
  return value;
}
