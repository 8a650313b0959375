/* The methods of the Selector service, each a thin layer over PsService.
 * Threads: any number of calls at once. */
#pragma once
#include "server/joins/ps-joins.h"
#include "server/thrift/ps-uploads.h"
#include "thrift/runtime/ps-dispatch.h"

typedef struct {
  PsService *service;
  PsUploads *uploads;
  PsJoins *joins;
} PsSelectorContext;

/* Borrows @context, whose service must come from ps_coordinator_open(). */
PsDispatcher ps_selector_dispatcher(PsSelectorContext *context);
