/* The two things that a query can name: a key to group or sort by, and a metric.
 * Threads: plain data. A term owns its name and borrows its column. */
#pragma once
#include "storage/schema/ps-schema.h"
#include "storage/value/ps-time.h"

typedef struct {
  char *name;
  const PsColumn *column;
  PsTimeUnit unit;
  PsType type; /* of its values, after the unit is applied */
  guint input; /* set by the plan */
} PsKey;

/* Reads a column's name, or hour(c), day(c), week(c) or month(c). */
gboolean ps_key_parse(const char *text, const PsSchema *schema, PsKey *key, GError **error);
PsKey ps_key_of_column(const PsColumn *column, PsTimeUnit unit);
void ps_key_clear(PsKey *key);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PsKey, ps_key_clear)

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
} PsFunction;

/* A quantile's level is in these parts of one. */
enum { PS_LEVEL_SCALE = 9, PS_LEVEL_ONE = 1000000000 };

typedef struct {
  char *name; /* as it was written */
  PsFunction function;
  const PsColumn *column; /* NULL for PS_COUNT_RECORDS */
  guint32 level;
  guint accumulator; /* set by the plan */
} PsMetric;

gboolean ps_metric_parse(const char *text, const PsSchema *schema, PsMetric *metric,
                         GError **error);
void ps_metric_clear(PsMetric *metric);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PsMetric, ps_metric_clear)

/* The kind of its values. */
PsKind ps_metric_kind(const PsMetric *metric);

/* Finds the column that @text names, with or without quotes. */
const PsColumn *ps_column_parse(const char *text, const PsSchema *schema, GError **error);
