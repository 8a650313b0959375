/* A seeded query, in a form that the oracle can answer without parsing anything, and its spelling
 * for the engine. Columns go by their place in the schema. */
#pragma once
#include "compute/plan/ps-plan.h"
#include "records.h"

enum { MAX_TERMS = 3, MAX_QUERY_METRICS = 5, MAX_RECORD_COLUMNS = 4 };

typedef enum {
  LITERAL_EXACT,
  LITERAL_NULL,
  LITERAL_JUST_ABOVE, /* half a unit above the datum, which its type cannot hold */
  LITERAL_HUGE,       /* beyond any value, on the side of the datum's sign */
  LITERAL_DAY,        /* the datum is a date, and the column holds timestamps */
  LITERAL_PATTERN,    /* the datum is the shell pattern that means the same */
} LiteralKind;

typedef struct {
  LiteralKind kind;
  PsDatum datum;
  char *spelling; /* NULL for null */
} Literal;

typedef enum { NODE_TEST, NODE_AND, NODE_OR, NODE_NOT } NodeKind;

typedef struct {
  NodeKind kind;
  GPtrArray *children; /* Node */
  guint column;
  const char *op;
  GArray *literals; /* Literal */
} Node;

typedef struct {
  guint column;
  PsTimeUnit unit;
} Key;

typedef struct {
  PsFunction function;
  guint column;
  guint32 level; /* in billionths */
} Metric;

typedef struct {
  gboolean is_metric, is_descending;
  Key key;
  Metric metric;
} Order;

typedef struct {
  Node *conditions; /* an AND of tests */
  Node *tree;       /* nullable: a further filter, which no request can spell */
  guint n_metrics, n_keys, n_facets, n_orders;
  Metric metrics[MAX_QUERY_METRICS];
  Key keys[MAX_TERMS], facets[MAX_TERMS];
  Order orders[MAX_TERMS]; /* only the first may be a metric that is not exact */
  gint64 limit, offset, facet_limit;

  gboolean wants_records;
  guint n_record_columns, n_record_orders; /* no columns means all */
  guint record_columns[MAX_RECORD_COLUMNS];
  Order record_orders[MAX_TERMS];
  gint64 record_limit, record_offset;
} Query;

/* Most of its literals are values of @records, which it borrows. */
Query *random_query_new(const Records *records, GRand *rand);
void query_free(Query *query);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Query, query_free)

/* Returns: (transfer full): all but the tree, with the conditions in a selector or beside it. */
PsRequest *query_to_request(const Query *query, const PsSchema *schema, gboolean as_selector);
/* Returns: (transfer full): the whole query. */
PsPlan *query_to_plan(const Query *query, const PsSchema *schema);
