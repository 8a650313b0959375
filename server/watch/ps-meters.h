/* What the process counts as it serves. Counting takes no lock. Threads: any. */
#pragma once
#include <stdatomic.h>

#include "storage/value/ps-error.h"
#include "storage/value/ps-event.h"

typedef struct {
  /* Totals. */
  _Atomic guint64 n_computed_queries, n_cached_queries, n_slow_queries;
  _Atomic guint64 n_shed_requests, n_refused_connections;
  _Atomic guint64 n_log_lines[PS_N_SEVERITIES], n_dropped_log_lines;
  /* Levels. */
  _Atomic guint64 n_requests, n_http_connections, n_thrift_connections, n_scanners;
} PsMeters;

extern PsMeters ps_meters;

/* How a request ended: a PsError, or one of these. */
enum {
  PS_OUTCOME_OK = PS_ERROR_IN_DOUBT + 1,
  PS_OUTCOME_REJECTED,  /* with one of HBase's exceptions */
  PS_OUTCOME_ABANDONED, /* by its client */
  PS_N_OUTCOMES,
};

const char *ps_outcome_name(guint outcome);

enum { PS_N_DURATION_BOUNDS = 15 };
extern const gint64 ps_duration_bounds_us[PS_N_DURATION_BOUNDS];

/* The requests to one route or method. */
typedef struct {
  const char *api, *call;
  _Atomic guint64 n_by_outcome[PS_N_OUTCOMES];
  _Atomic guint64 n_by_duration[PS_N_DURATION_BOUNDS + 1]; /* up to each bound, from the last */
  _Atomic guint64 total_us;
} PsCallMeter;

/* @api and @call must be static, and so never a client's own text. */
void ps_meters_count_request(const char *api, const char *call, guint outcome, gint64 elapsed_us);

/* Returns: (transfer container): a PsCallMeter for each call that has been made, by name. */
GPtrArray *ps_meters_list_calls(void);
