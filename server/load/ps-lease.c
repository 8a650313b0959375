#include "server/load/ps-lease.h"

enum { RENEWALS_A_LEASE = 4 };

struct PsLease {
  PsService *service;
  guint64 serial;
  guint64 interval_us;
  GAsyncQueue *stop; /* anything in it stops the thread */
  GThread *thread;
};

/* A renewal that fails is tried again. If the lease lapses, the load's next call says so. */
static gpointer keep_renewing(gpointer data) {
  PsLease *lease = data;
  while (g_async_queue_timeout_pop(lease->stop, lease->interval_us) == NULL) {
    g_autoptr(GError) error = NULL;
    lease->service->renew_load(lease->service, lease->serial, &error);
  }
  return NULL;
}

PsLease *ps_lease_new(PsService *service, const PsLoadTicket *ticket) {
  PsLease *lease = g_new(PsLease, 1);
  *lease =
      (PsLease){.service = service,
                .serial = ticket->serial,
                .interval_us = (guint64)MAX(ticket->lease_s, 1) * G_USEC_PER_SEC / RENEWALS_A_LEASE,
                .stop = g_async_queue_new()};
  lease->thread = g_thread_new("lease", keep_renewing, lease);
  return lease;
}

void ps_lease_free(PsLease *lease) {
  g_async_queue_push(lease->stop, lease);
  g_thread_join(lease->thread);
  g_async_queue_unref(lease->stop);
  lease->service->abort_load(lease->service, lease->serial);
  g_free(lease);
}
