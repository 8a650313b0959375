/* Whoever waits for a thread's work, so that a long read can stop once nobody does. A front end
 * names one for the length of a call. For a change, it never leaves.
 * Threads: any that works for that call. */
#pragma once
#include <stdatomic.h>

#include "storage/value/ps-error.h"

/* Looking takes a system call, which a short query never makes. */
enum { PS_WAITER_LOOK_US = 50000 };

typedef struct PsWaiter PsWaiter;
struct PsWaiter {
  gboolean (*look)(PsWaiter *self); /* whether it has left; called by one thread at a time */
  _Atomic gint64 next_look_us;
  _Atomic gboolean has_left;
};

/* Borrows the nullable @waiter, for this thread, until it is called again. */
void ps_waiter_set_current(PsWaiter *waiter);
/* Returns: (transfer none): NULL unless this thread is serving a call. */
PsWaiter *ps_waiter_current(void);

/* Fails if the nullable @waiter has left by @now_us. The error is PS_ERROR_TIMEOUT which, like a
 * deadline, is never passed on to others who await the same answer. */
gboolean ps_waiter_check(PsWaiter *waiter, gint64 now_us, GError **error);
