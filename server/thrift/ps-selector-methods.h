/* The methods of the Selector service, each a thin layer over PsService.
 * Threads: any number of calls at once. */
#pragma once
#include "server/thrift/ps-uploads.h"
#include "thrift/runtime/ps-dispatch.h"

typedef struct {
  PsService *service;
  PsUploads *uploads;
} PsSelectorContext;

/* Borrows @context. */
PsDispatcher ps_selector_dispatcher(PsSelectorContext *context);
