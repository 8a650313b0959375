/* Keeps a load's ticket open from a thread of its own, and ends it when freed. Threads: one. */
#pragma once
#include "server/service/ps-service.h"

typedef struct PsLease PsLease;

/* Borrows @service. */
PsLease *ps_lease_new(PsService *service, const PsLoadTicket *ticket);

/* Aborts the load, which does nothing if it has been published. */
void ps_lease_free(PsLease *lease);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsLease, ps_lease_free)
