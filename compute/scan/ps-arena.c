#include "compute/scan/ps-arena.h"

#include <string.h>

#include "storage/value/ps-bits.h"

enum { VECTOR_BYTES = 64 };

#ifdef __SANITIZE_ADDRESS__
enum { ARENA_BYTES = 0 }; /* so that each piece has bounds that the sanitizer can see */
#else
enum { ARENA_BYTES = 4 << 20 };
#endif

struct PsArena {
  guint8 *room; /* its own only while @n_used is not 0 */
  gsize n_used, spilled_bytes;
  GPtrArray *spills; /* the pieces that did not fit */
};

/* Rooms that are not in use. A server has hundreds of threads, and if each kept one, it would go on
 * growing until the last of them had run a large query. */
static GMutex spares_lock;
static GSList *spares;

/* Prefers the @last one that this thread had, which may still be in its core's cache. */
static guint8 *borrow_room(const guint8 *last) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&spares_lock);
  if (spares == NULL) return g_aligned_alloc(1, ARENA_BYTES, VECTOR_BYTES);
  GSList *spare = g_slist_find(spares, last);
  if (spare == NULL) spare = spares;
  guint8 *room = spare->data;
  spares = g_slist_delete_link(spares, spare);
  return room;
}

static void return_room(guint8 *room) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&spares_lock);
  spares = g_slist_prepend(spares, room);
}

static void arena_free(gpointer data) {
  PsArena *arena = data;
  if (arena->n_used > 0) return_room(arena->room);
  g_ptr_array_unref(arena->spills);
  g_free(arena);
}

PsArena *ps_arena_get(void) {
  static GPrivate key = G_PRIVATE_INIT(arena_free);
  PsArena *arena = g_private_get(&key);
  if (arena != NULL) return arena;
  arena = g_new(PsArena, 1);
  *arena = (PsArena){.spills = g_ptr_array_new_with_free_func(g_aligned_free)};
  g_private_set(&key, arena);
  return arena;
}

gpointer ps_arena_take(PsArena *arena, gsize n_bytes) {
  n_bytes = MAX(n_bytes, 1);
  if (arena->n_used + n_bytes > ARENA_BYTES) {
    gpointer spill = g_aligned_alloc(1, n_bytes, VECTOR_BYTES);
    g_ptr_array_add(arena->spills, spill);
    arena->spilled_bytes += n_bytes;
    return spill;
  }
  if (arena->n_used == 0) arena->room = borrow_room(arena->room);
  gpointer piece = arena->room + arena->n_used;
  arena->n_used += ps_round_up(n_bytes, VECTOR_BYTES);
  return piece;
}

gpointer ps_arena_take_zeroed(PsArena *arena, gsize n_bytes) {
  return memset(ps_arena_take(arena, n_bytes), 0, n_bytes);
}

gsize ps_arena_spilled_bytes(const PsArena *arena) {
  return arena->spilled_bytes;
}

PsArenaMark ps_arena_mark(PsArena *arena) {
  return (PsArenaMark){arena, arena->n_used, arena->spilled_bytes, arena->spills->len};
}

void ps_arena_release(const PsArenaMark *mark) {
  GPtrArray *spills = mark->arena->spills;
  if (mark->n_used == 0 && mark->arena->n_used > 0) return_room(mark->arena->room);
  mark->arena->n_used = mark->n_used;
  mark->arena->spilled_bytes = mark->spilled_bytes;
  if (spills->len > mark->n_spills)
    g_ptr_array_remove_range(spills, mark->n_spills, spills->len - mark->n_spills);
}
