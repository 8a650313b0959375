/* A column that is computed rather than stored. Keys, accumulators and records take it as they take
 * any other. Threads: immutable. Its plan owns it. */
#pragma once
#include "compute/expression/ps-scope.h"
#include "storage/segment/ps-segment.h"

#define PS_DERIVED_ID G_MAXUINT32

typedef struct {
  PsColumn column;
  const PsExpr *expr;
  const PsColumn *scope;
} PsDerived;

/* Returns: NULL if @column is stored. */
static inline const PsDerived *ps_column_derived(const PsColumn *column) {
  return column->id == PS_DERIVED_ID ? (const PsDerived *)column : NULL;
}

static inline const PsColumn *ps_column_scope(const PsColumn *column) {
  const PsDerived *derived = ps_column_derived(column);
  return derived != NULL ? derived->scope : ps_field_scope(column);
}

/* As ps_segment_column(). A derived one looks like a list that could hold anything, which rules out
 * every short cut that goes by codes or summaries. */
static inline PsSegmentColumn ps_column_in_segment(const PsSegment *segment,
                                                   const PsColumn *column) {
  if (ps_column_derived(column) == NULL) return ps_segment_column(segment, column);
  return (PsSegmentColumn){segment,
                           NULL,
                           {.id = column->id,
                            .type = column->type,
                            .width = sizeof(guint64),
                            .flags = PS_STORED_LIST,
                            .n_values = G_MAXUINT32,
                            .max_code = G_MAXUINT64 - 1,
                            .min = G_MININT64,
                            .max = G_MAXINT64},
                           -1};
}
