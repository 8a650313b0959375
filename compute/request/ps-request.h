/* A query as its user wrote it. Every front end fills one in; the planner checks all of it.
 * Threads: plain data. It owns every string and array; arrays are never NULL unless so marked. */
#pragma once
#include <glib.h>

enum { PS_NO_LIMIT = -1, PS_DEFAULT_FACET_LIMIT = 10, PS_DEFAULT_RECORD_LIMIT = 100 };
#define PS_NOT_GIVEN G_MININT64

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

/* All but the column may be NULL or PS_NOT_GIVEN. */
typedef struct {
  char *column; /* or "*" for every attribute, or "-COLUMN" to leave one out of those */
  char *name;   /* in the answer */
  /* For ranges, one of these three. */
  GPtrArray *edges; /* text, read by the column's type */
  char *interval;   /* a number, or a unit of time */
  gint64 buckets;
  /* For values. */
  char *search;
  char *order; /* "value" or a metric, after "-" for descending */
  gint64 limit, offset;
  gboolean missing; /* add a row for the records without a value */
} PsFacetRequest;

/* A value for a placeholder in SQL. */
typedef enum {
  PS_PARAMETER_NULL,
  PS_PARAMETER_TEXT, /* as a quoted literal is, so it can stand for a date or a number too */
  PS_PARAMETER_NUMBER,
  PS_PARAMETER_BOOLEAN,
} PsParameterKind;

typedef struct {
  char *name; /* NULL for one that goes by position */
  PsParameterKind kind;
  char *text; /* its spelling; NULL for null */
} PsParameter;

typedef struct {
  char *selector;        /* either this, */
  char *table;           /* or this, */
  char *sql;             /* or this, with nothing of what it can say itself */
  GPtrArray *parameters; /* PsParameter */
  GPtrArray *conditions; /* PsCondition; ANDed with each other and with the selector's */
  GPtrArray *scope;   /* PsCondition; the same, but no facet drops them, and shares are of them */
  GPtrArray *metrics; /* empty for "count" */
  GPtrArray *group_by;
  GPtrArray *order_by; /* metrics or groups, after "-" for descending */
  gint64 limit, offset;
  GPtrArray *facets; /* PsFacetRequest */
  gint64 facet_limit;
  gint64 max_facets;         /* of those that "*" finds */
  PsRecordsRequest *records; /* nullable */
  char *as_of;               /* nullable: a version number, an ISO time or a result's snapshot */
  gint64 timeout_ms;         /* 0 for the server's own, which it cannot exceed */
  gboolean explain;          /* also describe the plan and what running it touched */
  gboolean no_cache;
  gboolean allow_stale; /* answer without the latest writes if their log is out of reach */
  gboolean no_total;    /* the groups and facet values past a limit need not be counted */
} PsRequest;

/* Returns: (transfer full): a request with no group limit and the default facet limit. */
PsRequest *ps_request_new(void);
void ps_request_free(PsRequest *request);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsRequest, ps_request_free)

/* Adds to a request's conditions or scope. Returns: (transfer none): it, without values yet. */
PsCondition *ps_conditions_add(GPtrArray *conditions, const char *column, const char *op);

/* Copies @name and @text, which are nullable. */
void ps_request_add_parameter(PsRequest *request, const char *name, PsParameterKind kind,
                              const char *text);

GPtrArray *ps_facet_requests_new(void);
/* Both return the new facet, which @facets owns. */
PsFacetRequest *ps_facet_requests_add(GPtrArray *facets, const char *column);
PsFacetRequest *ps_facet_requests_add_copy(GPtrArray *facets, const PsFacetRequest *facet);

/* Returns: (transfer none): request->records, created with the default limit if need be. */
PsRecordsRequest *ps_request_want_records(PsRequest *request);
