/* One `Name(arguments)` of the filter language. Threads: one at a time. */
#pragma once
#include "compute/cells/filters/ps-filter.h"

typedef struct {
  PsBlob text; /* without its quotes, and with one ' for each '' */
  gboolean is_quoted;
  gsize at; /* in the filter's text */
} PsFilterArgument;

typedef struct {
  PsCellFilter *owner;
  PsBlob name;
  const PsFilterArgument *arguments;
  guint n_arguments;
  gsize at; /* in the filter's text: the name, until an argument is found to be at fault */
} PsFilterCall;

/* Returns: a node that the call's owner frees, or NULL. */
PsFilterNode *ps_filter_call(PsFilterCall *call, GError **error);
