#include "storage/value/ps-waiter.h"

static _Thread_local PsWaiter *current;

void ps_waiter_set_current(PsWaiter *waiter) {
  current = waiter;
}

PsWaiter *ps_waiter_current(void) {
  return current;
}

gboolean ps_waiter_check(PsWaiter *waiter, gint64 now_us, GError **error) {
  if (waiter == NULL) return TRUE;
  gint64 due_us = waiter->next_look_us;
  if (now_us >= due_us &&
      atomic_compare_exchange_strong(&waiter->next_look_us, &due_us, G_MAXINT64)) {
    if (waiter->look(waiter))
      waiter->has_left = TRUE;
    else
      waiter->next_look_us = now_us + PS_WAITER_LOOK_US;
  }
  return !waiter->has_left ||
         ps_fail(error, PS_ERROR_TIMEOUT, "the client hung up; keep the connection open");
}
