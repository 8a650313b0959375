#include "server/net/ps-linger.h"

#include <poll.h>

enum { MAX_MISSES = 8 };

gboolean ps_linger(PsLinger *linger, int socket, guint patience_us, const atomic_uint *n_busy) {
  if (patience_us == 0) return FALSE;
  if (linger->n_turns_to_skip > 0) {
    linger->n_turns_to_skip--;
    return FALSE;
  }
  gint64 deadline_us = g_get_monotonic_time() + patience_us;
  while (*n_busy == 1 && g_get_monotonic_time() < deadline_us) {
    if (poll(&(struct pollfd){socket, POLLIN, 0}, 1, 0) == 1) {
      linger->n_misses = 0;
      return TRUE;
    }
  }
  linger->n_turns_to_skip = (1U << linger->n_misses) - 1;
  linger->n_misses = MIN(linger->n_misses + 1, MAX_MISSES);
  return FALSE;
}
