/* A thread's scratch memory, taken and given back in stack order. It is reused from one query to
 * the next, so a warm scan neither calls malloc nor faults in pages. Threads: its own. */
#pragma once
#include <glib.h>

typedef struct PsArena PsArena;

typedef struct {
  PsArena *arena;
  gsize n_used, spilled_bytes;
  guint n_spills;
} PsArenaMark;

/* Returns: (transfer none): the calling thread's. */
PsArena *ps_arena_get(void);

/* Aligned for vectors. */
gpointer ps_arena_take(PsArena *arena, gsize n_bytes);
gpointer ps_arena_take_zeroed(PsArena *arena, gsize n_bytes);
#define ps_arena_new(arena, Type, n) ((Type *)ps_arena_take(arena, sizeof(Type) * (gsize)(n)))
#define ps_arena_new0(arena, Type, n) \
  ((Type *)ps_arena_take_zeroed(arena, sizeof(Type) * (gsize)(n)))

/* What it holds beyond the room that every thread has. */
gsize ps_arena_spilled_bytes(const PsArena *arena);

PsArenaMark ps_arena_mark(PsArena *arena);
/* Gives back all that was taken since @mark. */
void ps_arena_release(const PsArenaMark *mark);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PsArenaMark, ps_arena_release)
