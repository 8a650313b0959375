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
  guint8 *bytes;
  gsize n_used;
  GPtrArray *spills; /* the pieces that did not fit */
};

static void arena_free(gpointer data) {
  PsArena *arena = data;
  g_aligned_free(arena->bytes);
  g_ptr_array_unref(arena->spills);
  g_free(arena);
}

PsArena *ps_arena_get(void) {
  static GPrivate key = G_PRIVATE_INIT(arena_free);
  PsArena *arena = g_private_get(&key);
  if (arena != NULL) return arena;
  arena = g_new(PsArena, 1);
  *arena = (PsArena){g_aligned_alloc(1, ARENA_BYTES, VECTOR_BYTES), 0,
                     g_ptr_array_new_with_free_func(g_aligned_free)};
  g_private_set(&key, arena);
  return arena;
}

gpointer ps_arena_take(PsArena *arena, gsize n_bytes) {
  n_bytes = MAX(n_bytes, 1);
  if (arena->n_used + n_bytes > ARENA_BYTES) {
    gpointer spill = g_aligned_alloc(1, n_bytes, VECTOR_BYTES);
    g_ptr_array_add(arena->spills, spill);
    return spill;
  }
  gpointer piece = arena->bytes + arena->n_used;
  arena->n_used += ps_round_up(n_bytes, VECTOR_BYTES);
  return piece;
}

gpointer ps_arena_take_zeroed(PsArena *arena, gsize n_bytes) {
  return memset(ps_arena_take(arena, n_bytes), 0, n_bytes);
}

PsArenaMark ps_arena_mark(PsArena *arena) {
  return (PsArenaMark){arena, arena->n_used, arena->spills->len};
}

void ps_arena_release(const PsArenaMark *mark) {
  GPtrArray *spills = mark->arena->spills;
  mark->arena->n_used = mark->n_used;
  if (spills->len > mark->n_spills)
    g_ptr_array_remove_range(spills, mark->n_spills, spills->len - mark->n_spills);
}
