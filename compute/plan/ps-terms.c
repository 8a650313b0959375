#include "compute/plan/ps-terms.h"

#include "compute/language/ps-syntax.h"
#include "compute/plan/ps-literal.h"
#include "storage/value/ps-suggest.h"

const PsColumn *ps_column_parse(const char *text, const PsSchema *schema, GError **error) {
  const PsColumn *column = ps_schema_find(schema, text, NULL);
  if (column != NULL) return column;
  g_autofree char *name = ps_syntax_unquote(text);
  return ps_schema_find(schema, name, error);
}

PsKey ps_key_of_column(const PsColumn *column, PsTimeUnit unit) {
  if (unit == PS_UNIT_NONE)
    return (PsKey){g_strdup(column->name), column, unit, column->type, 0, NULL};
  PsType type = {unit == PS_UNIT_HOUR ? PS_TIMESTAMP : PS_DATE, 0};
  return (PsKey){g_strdup_printf("%s(%s)", ps_time_unit_name(unit), column->name),
                 column,
                 unit,
                 type,
                 0,
                 NULL};
}

static gboolean parse_time_key(const char *text, PsTimeUnit unit, const char *argument,
                               const PsSchema *schema, PsKey *key, GError **error) {
  const PsColumn *column = ps_column_parse(argument, schema, error);
  if (column == NULL) return FALSE;
  if (column->type.kind != PS_TIMESTAMP && (column->type.kind != PS_DATE || unit == PS_UNIT_HOUR))
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                   "%s() needs a %s, and column \"%s\" is %s; group by the column itself",
                   ps_time_unit_name(unit),
                   unit == PS_UNIT_HOUR ? "timestamp" : "date or timestamp", column->name,
                   ps_type_name(column->type));
  *key = ps_key_of_column(column, unit);
  g_free(key->name);
  key->name = g_strstrip(g_strdup(text));
  return TRUE;
}

gboolean ps_key_parse(const char *text, const PsSchema *schema, PsKey *key, GError **error) {
  g_autofree char *function = NULL, *argument = NULL;
  const PsColumn *column = ps_column_parse(text, schema, NULL);
  if (column == NULL && ps_syntax_split_call(text, &function, &argument))
    for (PsTimeUnit unit = PS_UNIT_HOUR; unit < PS_N_UNITS; unit++)
      if (g_str_equal(function, ps_time_unit_name(unit)))
        return parse_time_key(text, unit, argument, schema, key, error);
  if (column == NULL) {
    ps_column_parse(text, schema, error);
    if (function != NULL)
      g_prefix_error(
          error, "only hour(), day(), week(), month(), quarter() and year() can be applied here: ");
    return FALSE;
  }
  *key = ps_key_of_column(column, PS_UNIT_NONE);
  return TRUE;
}

void ps_key_clear(PsKey *key) {
  g_clear_pointer(&key->name, g_free);
  g_clear_pointer(&key->ranges, ps_ranges_free);
}

gint64 ps_key_apply(const PsKey *key, gint64 ordinal, GTimeZone *zone) {
  if (key->ranges != NULL) return ps_ranges_find(key->ranges, ordinal);
  if (key->unit == PS_UNIT_NONE) return ordinal;
  return ps_time_truncate(ordinal, key->column->type.kind == PS_TIMESTAMP, key->unit, zone);
}

typedef struct {
  const char *name;
  PsFunction function;
  gboolean needs_number, takes_level;
} Function;

static const Function functions[] = {
    {"count", PS_COUNT, FALSE, FALSE},
    {"sum", PS_SUM, TRUE, FALSE},
    {"avg", PS_AVG, TRUE, FALSE},
    {"min", PS_MIN, FALSE, FALSE},
    {"max", PS_MAX, FALSE, FALSE},
    {"median", PS_QUANTILE, TRUE, FALSE},
    {"quantile", PS_QUANTILE, TRUE, TRUE},
    {"count_distinct", PS_COUNT_DISTINCT, FALSE, FALSE},
    {"variance", PS_VARIANCE, TRUE, FALSE},
    {"stddev", PS_STDDEV, TRUE, FALSE},
    {"var_pop", PS_VAR_POP, TRUE, FALSE},
    {"stddev_pop", PS_STDDEV_POP, TRUE, FALSE},
    {"approx_count_distinct", PS_APPROX_COUNT_DISTINCT, FALSE, FALSE},
    {"approx_quantile", PS_APPROX_QUANTILE, TRUE, TRUE},
};

static const Function *find_function(const char *name, GError **error) {
  const char *names[G_N_ELEMENTS(functions) + 1] = {NULL};
  for (gsize i = 0; i < G_N_ELEMENTS(functions); i++) {
    if (g_str_equal(functions[i].name, name)) return &functions[i];
    names[i] = functions[i].name;
  }
  gboolean means_avg = g_str_equal(name, "mean") || g_str_equal(name, "average");
  g_autofree char *hint = ps_suggest(means_avg ? "avg" : name, names, "metrics");
  ps_set_error(error, PS_ERROR_INVALID_ARGUMENT, "unknown metric \"%.100s\"; %s", name, hint);
  return NULL;
}

/* Cuts the level off the end of @arguments. */
static gboolean take_level(const Function *function, char *arguments, guint32 *level,
                           GError **error) {
  char *comma = strrchr(arguments, ',');
  PsLiteral literal;
  if (comma == NULL || !ps_literal_parse_number(g_strstrip(comma + 1), PS_LEVEL_SCALE, &literal) ||
      literal.first != literal.last || literal.first < 0 || literal.first > PS_LEVEL_ONE)
    return ps_fail(
        error, PS_ERROR_INVALID_ARGUMENT,
        "%s takes a column and a level from 0 to 1 with at most %d decimals, as in %s(price,0.95)",
        function->name, PS_LEVEL_SCALE, function->name);
  *comma = '\0';
  *level = (guint32)literal.first;
  return TRUE;
}

static gboolean parse_call(const char *name, char *arguments, const PsSchema *schema,
                           PsMetric *metric, GError **error) {
  const Function *function = find_function(name, error);
  if (function == NULL) return FALSE;
  if (function->function == PS_COUNT && (*arguments == '\0' || g_str_equal(arguments, "*")))
    return TRUE;
  metric->function = function->function;
  metric->level = PS_LEVEL_ONE / 2;
  if (function->takes_level && !take_level(function, arguments, &metric->level, error))
    return FALSE;
  metric->column = ps_column_parse(arguments, schema, error);
  if (metric->column == NULL) {
    if (g_ascii_strncasecmp(arguments, "distinct ", strlen("distinct ")) == 0)
      g_prefix_error(error, "write count_distinct(column) to count distinct values: ");
    return FALSE;
  }
  if (function->needs_number && !ps_type_is_number(metric->column->type))
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                   "%s needs a number, and column \"%s\" is %s; use count, min, max or "
                   "count_distinct, or load the column as a number",
                   name, metric->column->name, ps_type_name(metric->column->type));
  return TRUE;
}

static gboolean parse_plain(const char *text, const PsSchema *schema, PsMetric *metric,
                            GError **error) {
  g_autofree char *name = NULL, *arguments = NULL, *bare = g_strstrip(g_strdup(text));
  if (ps_syntax_split_call(text, &name, &arguments))
    return parse_call(name, arguments, schema, metric, error);
  return g_ascii_strcasecmp(bare, "count") == 0 ||
         ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                 "\"%.200s\" is not a metric; write count, or a function of a column such as "
                 "sum(price)",
                 text);
}

static gboolean parse_share(const char *of, const PsSchema *schema, PsMetric *metric,
                            GError **error) {
  metric->is_share = TRUE;
  if (!parse_plain(of, schema, metric, error)) {
    g_prefix_error(error, "share takes a metric, as in share(sum(price)): ");
    return FALSE;
  }
  return metric->function <= PS_SUM || metric->function >= PS_COUNT_DISTINCT ||
         ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                 "%.200s is no part of a whole; take the share of a count or a sum", of);
}

gboolean ps_metric_parse(const char *text, const PsSchema *schema, PsMetric *metric,
                         GError **error) {
  *metric =
      (PsMetric){.name = g_strstrip(g_utf8_make_valid(text, -1)), .function = PS_COUNT_RECORDS};
  g_autofree char *name = NULL, *argument = NULL;
  if (ps_syntax_split_call(text, &name, &argument) && g_str_equal(name, "share"))
    return parse_share(argument, schema, metric, error);
  return parse_plain(text, schema, metric, error);
}

void ps_metric_clear(PsMetric *metric) {
  g_clear_pointer(&metric->name, g_free);
}

PsKind ps_metric_kind(const PsMetric *metric) {
  if (metric->is_share) return PS_DOUBLE;
  switch (metric->function) {
    case PS_COUNT_RECORDS:
    case PS_COUNT:
    case PS_COUNT_DISTINCT:
    case PS_APPROX_COUNT_DISTINCT:
      return PS_INTEGER;
    case PS_SUM:
    case PS_MIN:
    case PS_MAX:
      return metric->column->type.kind;
    case PS_QUANTILE:
      return metric->column->type.kind == PS_DOUBLE ? PS_DOUBLE : PS_DECIMAL;
    default:
      return PS_DOUBLE;
  }
}
