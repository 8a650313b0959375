/* The two things that a query can name: a key to group or sort by, and a metric.
 * Threads: plain data. A term owns its name and ranges, and borrows its column. */
#pragma once
#include "compute/plan/ps-ranges.h"

typedef struct {
  char *name;
  const PsColumn *column;
  PsTimeUnit unit;
  PsType type;      /* of its values, after the unit or the ranges are applied */
  guint input;      /* set by the plan */
  PsRanges *ranges; /* nullable */
} PsKey;

/* Reads a column's name, or a unit of time of one, such as day(c). */
gboolean ps_key_parse(const char *text, const PsSchema *schema, PsKey *key, GError **error);
PsKey ps_key_of_column(const PsColumn *column, PsTimeUnit unit);
void ps_key_clear(PsKey *key);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PsKey, ps_key_clear)

/* Whether its values are those of its column. */
static inline gboolean ps_key_is_column(const PsKey *key) {
  return key->unit == PS_UNIT_NONE && key->ranges == NULL;
}

/* Keys with ranges are equal to none. */
static inline gboolean ps_key_equal(const PsKey *a, const PsKey *b) {
  return a->column == b->column && a->unit == b->unit && a->ranges == NULL && b->ranges == NULL;
}

/* From an ordinal of @key's column to one of its own. That never falls as the first rises, except
 * where a zone's clocks go back. */
gint64 ps_key_apply(const PsKey *key, gint64 ordinal, GTimeZone *zone);

typedef enum {
  PS_COUNT_RECORDS,
  PS_COUNT,
  PS_SUM,
  PS_AVG,
  PS_MIN,
  PS_MAX,
  PS_VARIANCE,
  PS_STDDEV,
  PS_VAR_POP,
  PS_STDDEV_POP,
  PS_QUANTILE,
  PS_APPROX_QUANTILE,
  PS_COUNT_DISTINCT,
  PS_APPROX_COUNT_DISTINCT,
  PS_OF_DISTINCT, /* another function, of the distinct values */
} PsFunction;

/* A quantile's level is in these parts of one. */
enum { PS_LEVEL_SCALE = 9, PS_LEVEL_ONE = 1000000000 };

typedef struct {
  char *name; /* as it was written */
  PsFunction function, of_distinct;
  const PsColumn *column; /* NULL for PS_COUNT_RECORDS */
  guint32 level;
  guint accumulator; /* set by the plan */
  gboolean is_share; /* shown divided by its value over the scope; all else ignores this */
} PsMetric;

gboolean ps_metric_parse(const char *text, const PsSchema *schema, PsMetric *metric,
                         GError **error);
void ps_metric_clear(PsMetric *metric);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PsMetric, ps_metric_clear)

/* What a metric computes, without its name and column, as one number. */
static inline guint64 ps_metric_pack(const PsMetric *metric) {
  return (guint64)metric->level << 16 | metric->of_distinct << 8 | metric->function;
}

static inline PsMetric ps_metric_unpack(guint64 packed) {
  return (PsMetric){.function = packed & G_MAXUINT8,
                    .of_distinct = packed >> 8 & G_MAXUINT8,
                    .level = (guint32)(packed >> 16)};
}

/* The kind of its values. */
PsKind ps_metric_kind(const PsMetric *metric);

/* Finds the column that @text names, with or without quotes. */
const PsColumn *ps_column_parse(const char *text, const PsSchema *schema, GError **error);
