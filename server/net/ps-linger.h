/* Polls a socket for a moment before its reader sleeps, because waking an idle core takes longer
 * than a small query. Each time in a row that nothing comes, it is skipped for twice as many turns,
 * so it costs next to nothing where it does not pay.
 * Threads: plain data; zeroed at first, one for each socket. */
#pragma once
#include <glib.h>
#include <stdatomic.h>

typedef struct {
  guint n_misses, n_turns_to_skip;
} PsLinger;

/* Returns whether @socket became readable within @patience_us. It gives up early once @n_busy, a
 * count of threads that includes the caller, shows that others need the cores. */
gboolean ps_linger(PsLinger *linger, int socket, guint patience_us, const atomic_uint *n_busy);
