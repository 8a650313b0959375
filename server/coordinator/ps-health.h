/* What a coordinator's metrics say of its memory, tables and cluster. It never waits for a disk or
 * another member. Threads: any. */
#pragma once
#include "server/service/ps-service.h"
#include "server/watch/ps-exposition.h"

/* @service must come from ps_coordinator_open(). */
void ps_coordinator_expose(PsService *service, PsExposition *page);
