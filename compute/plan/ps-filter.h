/* A typed expression that is true, false or unknown for each record; only true selects it.
 *
 * NOT is pushed down to the tests as it is applied. There three-valued logic is simple: a test of
 * values is unknown where there are none, negated or not; otherwise it asks whether some value
 * passes or, negated, whether none does.
 * Threads: immutable once built. A filter owns its children and borrows its column. */
#pragma once
#include "compute/expression/ps-expr.h"
#include "compute/plan/ps-literal.h"
#include "compute/request/ps-request.h"
#include "storage/schema/ps-schema.h"

enum { PS_MAX_LIST_VALUES = 1000000, PS_MAX_ALTERNATIVES = 1000 };

typedef enum {
  PS_FILTER_ALL_OF,
  PS_FILTER_ANY_OF,
  PS_FILTER_MISSING, /* never unknown */
  PS_FILTER_VALUES,
  PS_FILTER_RANGE,
  PS_FILTER_PATTERN,
  PS_FILTER_EXPRESSION, /* whatever no test of one column can say; never negated */
} PsFilterKind;

typedef struct {
  gboolean is_set, is_included; /* an ordinal is always included */
  PsDatum at;
} PsBound;

typedef struct {
  PsFilterKind kind;
  gboolean is_negated;
  const PsColumn *column; /* NULL for ALL_OF, ANY_OF and EXPRESSION */
  GPtrArray *children;    /* ALL_OF and ANY_OF */
  GArray *values;         /* VALUES: PsDatum, ascending and distinct */
  PsBound low, high;      /* RANGE */
  PsPattern *pattern;
  const PsExpr *expr;
  GStringChunk *texts;
} PsFilter;

/* @kind is ALL_OF or ANY_OF. Children are added to its array. */
PsFilter *ps_filter_new_junction(PsFilterKind kind);
PsFilter *ps_filter_new_condition(const PsCondition *condition, const PsColumn *column,
                                  GTimeZone *zone, GError **error);
/* Its values, bounds, pattern or expression are the caller's to set; the texts are borrowed. */
PsFilter *ps_filter_new_blank(PsFilterKind kind, const PsColumn *column);
/* The instants of one date in @zone. Where clocks go back across midnight, that takes an ANY_OF. */
PsFilter *ps_filter_new_day(const PsColumn *column, PsLiteral day, GTimeZone *zone);
/* What is below or above @literal, in a column that is not text. A day may take an ANY_OF too. */
PsFilter *ps_filter_new_ordinal_bound(const PsColumn *column, PsLiteral literal, GTimeZone *zone,
                                      gboolean is_below, gboolean or_equal);
void ps_filter_free(PsFilter *filter);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsFilter, ps_filter_free)

void ps_filter_negate(PsFilter *filter);

/* Sorts an array of PsDatum, and drops repeats. */
void ps_data_sort_distinct(GArray *values, PsType type);

/* Narrows @filter to what @other also selects, if both are ranges of one single-valued column that
 * is not text. Returns whether it did. */
gboolean ps_filter_absorb(PsFilter *filter, const PsFilter *other);

/* FALSE only if @filter selects no record whose single value of @column is in [@least, @greatest].
 */
gboolean ps_filter_may_select(const PsFilter *filter, const PsColumn *column, PsDatum least,
                              PsDatum greatest);
