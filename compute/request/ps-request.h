/* A query as its user wrote it. Every front end fills one in; the planner checks all of it.
 * Threads: plain data. It owns every string and array; arrays are never NULL. */
#pragma once
#include <glib.h>

enum { PS_NO_LIMIT = -1, PS_DEFAULT_FACET_LIMIT = 10, PS_DEFAULT_RECORD_LIMIT = 100 };

typedef struct {
  char *column;
  char *op;                 /* =, !=, <, <=, >, >=, =~ or !~ */
  GPtrArray *values;        /* text, read by the column's type; a NULL element is null */
  gboolean has_bare_number; /* written as a number, so not meant to sort as text */
} PsCondition;

typedef struct {
  GPtrArray *columns;  /* names; empty for all */
  GPtrArray *order_by; /* column names, after "-" for descending */
  gint64 limit, offset;
} PsRecordsRequest;

typedef struct {
  char *selector;        /* either this, */
  char *table;           /* or this */
  GPtrArray *conditions; /* PsCondition; ANDed with each other and with the selector's */
  GPtrArray *metrics;    /* empty for "count" */
  GPtrArray *group_by;
  GPtrArray *order_by; /* metrics or groups, after "-" for descending */
  gint64 limit, offset;
  GPtrArray *facets; /* column names */
  gint64 facet_limit;
  PsRecordsRequest *records; /* nullable */
  char *as_of;               /* nullable: a version number or an ISO time */
  gint64 timeout_ms;         /* 0 for the server's own, which it cannot exceed */
  gboolean explain;          /* also describe the plan and what running it touched */
  gboolean no_cache;
} PsRequest;

/* Returns: (transfer full): a request with no group limit and the default facet limit. */
PsRequest *ps_request_new(void);
void ps_request_free(PsRequest *request);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsRequest, ps_request_free)

/* Returns: (transfer none): the new condition, without values yet. */
PsCondition *ps_request_add_condition(PsRequest *request, const char *column, const char *op);

/* Returns: (transfer none): request->records, created with the default limit if need be. */
PsRecordsRequest *ps_request_want_records(PsRequest *request);
