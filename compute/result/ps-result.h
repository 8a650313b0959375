/* The answer to a query, in the one form that every front end prints or encodes.
 * Threads: built by one thread, then read-only. It owns all that it points to. */
#pragma once
#include "storage/value/ps-value.h"

/* The n_total of rows that their limit cut short, if the request had no_total. Signed, it is -1. */
#define PS_TOTAL_UNKNOWN G_MAXUINT64

/* The second column of a facet of ranges is "end(NAME)". No metric is called so. */
#define PS_RANGE_END_PREFIX "end("

typedef struct {
  GPtrArray *names;    /* of the columns */
  GArray *kinds;       /* PsKind of each column; of its items, if it is multi-valued */
  GArray *cells;       /* PsValue, row after row */
  guint64 n_total;     /* rows before the limit and offset */
  GStringChunk *texts; /* what the names and cells point to, */
  GPtrArray *lists;    /* and their arrays of items */
} PsRows;

PsRows *ps_rows_new(void);
void ps_rows_free(PsRows *rows);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsRows, ps_rows_free)

void ps_rows_add_column(PsRows *rows, const char *name, PsKind kind);

/* Appends the next cell, copying its text and items. */
void ps_rows_add_cell(PsRows *rows, const PsValue *value);

/* About how much memory such copies take. */
gsize ps_values_measure(const PsValue *values, guint n_values);

static inline guint ps_rows_count(const PsRows *rows) {
  return rows->names->len == 0 ? 0 : rows->cells->len / rows->names->len;
}

static inline const PsValue *ps_rows_cell(const PsRows *rows, guint row, guint column) {
  return &g_array_index(rows->cells, PsValue, (gsize)row * rows->names->len + column);
}

typedef struct {
  PsRows *rows;      /* one row of totals, or one for each group */
  GPtrArray *facets; /* PsRows, in the panel's order; each is named by its first column */
  PsRows *records;   /* NULL unless asked for; n_total counts every match */
  char *plan;        /* NULL unless asked for: lines of text */
  guint64 version;
  char *snapshot; /* NULL unless the table takes online writes; as_of reads the same with it */
  gint64 elapsed_us;
  gboolean cached;
  gboolean unconfirmed; /* etcd or Kafka was out of reach, so there may be newer data */
} PsResult;

/* Returns: (transfer full): a result with an empty array of facets, and nothing else. */
PsResult *ps_result_new(void);
void ps_result_free(PsResult *result);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsResult, ps_result_free)

/* Returns: (transfer full): a copy with the same PsRows, which last until both are freed. */
PsResult *ps_result_share(const PsResult *result);

/* About how much memory it holds. */
gsize ps_result_measure(const PsResult *result);
