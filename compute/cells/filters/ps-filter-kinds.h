/* Makes each kind of node, for the filter language and for protobuf alike.
 * Each function copies its arguments and returns a node that @owner frees. Those that take a GError
 * return NULL on arguments that HBase refuses. Threads: one at a time. */
#pragma once
#include "compute/cells/compare/ps-comparator.h"

PsFilterNode *ps_filter_all_of(PsCellFilter *owner, PsFilterNode *const *children,
                               guint n_children);
PsFilterNode *ps_filter_any_of(PsCellFilter *owner, PsFilterNode *const *children,
                               guint n_children);
PsFilterNode *ps_filter_skip(PsCellFilter *owner, PsFilterNode *child);
PsFilterNode *ps_filter_while(PsCellFilter *owner, PsFilterNode *child);

/* "stored @compare given", where the comparator has what is given. */
typedef struct {
  PsCompare compare;
  const PsComparator *comparator;
} PsCellTest;

static inline gboolean ps_cell_test_holds(PsCellTest test, PsBlob stored, PsFilterInput *input) {
  return test.compare != PS_COMPARE_NO_OP &&
         ps_compare_holds(test.compare, ps_comparator_order(test.comparator, stored, input));
}

/* An absent end is open. */
typedef struct {
  PsBlob min, max;
  gboolean includes_min, includes_max;
} PsBlobRange;

/* By row key. */

PsFilterNode *ps_filter_row(PsCellFilter *owner, PsCellTest test);
PsFilterNode *ps_filter_prefix(PsCellFilter *owner, PsBlob prefix);
PsFilterNode *ps_filter_inclusive_stop(PsCellFilter *owner, PsBlob row);
PsFilterNode *ps_filter_page(PsCellFilter *owner, gint64 n_rows, GError **error);
PsFilterNode *ps_filter_row_ranges(PsCellFilter *owner, const PsBlobRange *ranges, guint n_ranges,
                                   GError **error);

/* Rows that have @key's byte wherever @is_fixed, which is as long, is not zero. */
typedef struct {
  PsBlob key, is_fixed;
} PsFuzzyKey;

PsFilterNode *ps_filter_fuzzy_rows(PsCellFilter *owner, const PsFuzzyKey *keys, guint n_keys);

/* By a cell's place in its row. */

PsFilterNode *ps_filter_first_key(PsCellFilter *owner);
PsFilterNode *ps_filter_column_prefixes(PsCellFilter *owner, const PsBlob *prefixes,
                                        guint n_prefixes, GError **error);
PsFilterNode *ps_filter_column_range(PsCellFilter *owner, PsBlobRange range);
PsFilterNode *ps_filter_column_count(PsCellFilter *owner, gint32 limit, GError **error);
/* It starts at the column @first or, if that is absent, after @offset columns. */
PsFilterNode *ps_filter_column_page(PsCellFilter *owner, gint32 limit, gint32 offset, PsBlob first,
                                    GError **error);
PsFilterNode *ps_filter_timestamps(PsCellFilter *owner, const gint64 *timestamps,
                                   guint n_timestamps, gboolean seeks, GError **error);

/* By what cells hold. */

PsFilterNode *ps_filter_key_only(PsCellFilter *owner, gboolean gives_length);
PsFilterNode *ps_filter_family(PsCellFilter *owner, PsCellTest test);
PsFilterNode *ps_filter_qualifier(PsCellFilter *owner, PsCellTest test);
PsFilterNode *ps_filter_value(PsCellFilter *owner, PsCellTest test);

/* A test of one column's value. */
typedef struct {
  PsBlob family, qualifier;
  PsCellTest test;
  gboolean drops_column;                     /* from the answer; not for ps_filter_column_value() */
  gboolean needs_column, tests_all_versions; /* only for ps_filter_single_column() */
} PsColumnTest;

PsFilterNode *ps_filter_column_value(PsCellFilter *owner, PsColumnTest column);
PsFilterNode *ps_filter_single_column(PsCellFilter *owner, PsColumnTest column);
/* With no comparator, every version of the column passes. */
PsFilterNode *ps_filter_dependent_column(PsCellFilter *owner, PsColumnTest column);

/* Fails if @number, which @name describes, is negative. */
gboolean ps_filter_check_count(const char *name, gint64 number, GError **error);
/* Fails if a filter's text or protobuf is too long. */
gboolean ps_filter_check_length(PsBlob source, GError **error);

/* Returns: how many of the @sorted items are at or below @key. The arguments are bsearch()'s. */
static inline guint ps_count_up_to(gconstpointer key, gconstpointer sorted, guint n_items,
                                   gsize item_bytes, GCompareFunc compare) {
  guint low = 0, high = n_items;
  while (low < high) {
    guint middle = low + (high - low) / 2;
    if (compare((const char *)sorted + middle * item_bytes, key) <= 0)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}
