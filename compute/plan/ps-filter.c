#include "compute/plan/ps-filter.h"

#include "storage/value/ps-time.h"
#include "storage/value/ps-words.h"

enum { TEXT_CHUNK_BYTES = 256 };

PsFilter *ps_filter_new_blank(PsFilterKind kind, const PsColumn *column) {
  PsFilter *filter = g_new0(PsFilter, 1);
  filter->kind = kind;
  filter->column = column;
  if (kind == PS_FILTER_VALUES) filter->values = g_array_new(FALSE, FALSE, sizeof(PsDatum));
  return filter;
}

PsFilter *ps_filter_new_junction(PsFilterKind kind) {
  PsFilter *filter = ps_filter_new_blank(kind, NULL);
  filter->children = g_ptr_array_new_with_free_func((GDestroyNotify)ps_filter_free);
  return filter;
}

void ps_filter_free(PsFilter *filter) {
  g_clear_pointer(&filter->children, g_ptr_array_unref);
  g_clear_pointer(&filter->values, g_array_unref);
  g_clear_pointer(&filter->pattern, ps_pattern_unref);
  g_clear_pointer(&filter->texts, g_string_chunk_free);
  g_free(filter);
}

void ps_filter_negate(PsFilter *filter) {
  if (filter->children == NULL) {
    filter->is_negated = !filter->is_negated;
    return;
  }
  filter->kind = filter->kind == PS_FILTER_ALL_OF ? PS_FILTER_ANY_OF : PS_FILTER_ALL_OF;
  for (guint i = 0; i < filter->children->len; i++) ps_filter_negate(filter->children->pdata[i]);
}

static PsDatum keep_text(PsFilter *filter, const char *text) {
  if (filter->texts == NULL) filter->texts = g_string_chunk_new(TEXT_CHUNK_BYTES);
  return (PsDatum){.text = g_string_chunk_insert(filter->texts, text)};
}

/* Both ends are included. */
static PsFilter *range_new(const PsColumn *column, PsInt128 first, PsInt128 last) {
  if (first > last || first > G_MAXINT64 || last < G_MININT64)
    return ps_filter_new_blank(PS_FILTER_VALUES, column);
  PsFilter *filter = ps_filter_new_blank(PS_FILTER_RANGE, column);
  filter->low = (PsBound){first > G_MININT64, TRUE, {(gint64)MAX(first, G_MININT64)}};
  filter->high = (PsBound){last < G_MAXINT64, TRUE, {(gint64)MIN(last, G_MAXINT64)}};
  return filter;
}

/* @first begins a date and @last ends one, unless they are the ends of all ordinals. */
static PsFilter *days_new(const PsColumn *column, PsInt128 first, PsInt128 last, GTimeZone *zone) {
  PsRelapse lost = {0}, gained = {0};
  if (first > G_MININT64) lost = ps_relapse_after((gint64)first, zone);
  if (last < G_MAXINT64) gained = ps_relapse_after((gint64)last + 1, zone);
  if (!lost.occurs && !gained.occurs) return range_new(column, first, last);
  PsFilter *any = ps_filter_new_junction(PS_FILTER_ANY_OF);
  g_ptr_array_add(any->children, range_new(column, first, lost.occurs ? lost.first - 1 : last));
  if (lost.occurs) g_ptr_array_add(any->children, range_new(column, lost.last + 1, last));
  if (gained.occurs) g_ptr_array_add(any->children, range_new(column, gained.first, gained.last));
  return any;
}

PsFilter *ps_filter_new_day(const PsColumn *column, PsLiteral day, GTimeZone *zone) {
  return days_new(column, day.first, day.last, zone);
}

PsFilter *ps_filter_new_ordinal_bound(const PsColumn *column, PsLiteral literal, GTimeZone *zone,
                                      gboolean is_below, gboolean or_equal) {
  PsInt128 first = G_MININT64, last = G_MAXINT64;
  if (is_below)
    last = or_equal ? literal.last : literal.first - 1;
  else
    first = or_equal ? literal.first : literal.last + 1;
  gboolean is_day = literal.first < literal.last;
  return is_day ? days_new(column, first, last, zone) : range_new(column, first, last);
}

static gboolean check_comparison(const PsCondition *condition, const PsColumn *column,
                                 GError **error) {
  if (condition->values->len != 1 || condition->values->pdata[0] == NULL)
    return ps_fail(
        error, PS_ERROR_INVALID_ARGUMENT,
        "%s on column \"%s\" takes one value, and not null; lists and null go with = and !=",
        condition->op, column->name);
  if (column->type.kind == PS_TEXT && condition->has_bare_number)
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                   "column \"%s\" is text, in which \"10\" comes before \"9\"; quote the value to "
                   "compare it that way, or load the column as a number",
                   column->name);
  return TRUE;
}

static PsFilter *comparison_new(const PsCondition *condition, const PsColumn *column,
                                GTimeZone *zone, GError **error) {
  if (!check_comparison(condition, column, error)) return NULL;
  gboolean is_below = condition->op[0] == '<', or_equal = condition->op[1] == '=';
  g_autofree char *text = ps_text_normalize(condition->values->pdata[0]);
  if (column->type.kind == PS_TEXT) {
    PsFilter *filter = ps_filter_new_blank(PS_FILTER_RANGE, column);
    *(is_below ? &filter->high : &filter->low) = (PsBound){TRUE, or_equal, keep_text(filter, text)};
    return filter;
  }
  PsLiteral literal;
  if (!ps_literal_parse(text, column, zone, &literal, error)) return NULL;
  return ps_filter_new_ordinal_bound(column, literal, zone, is_below, or_equal);
}

static int compare_data(gconstpointer a, gconstpointer b, gpointer type) {
  return ps_datum_compare(*(const PsType *)type, *(const PsDatum *)a, *(const PsDatum *)b);
}

void ps_data_sort_distinct(GArray *values, PsType type) {
  g_array_sort_with_data(values, compare_data, &type);
  PsDatum *data = (PsDatum *)values->data;
  guint n_kept = 0;
  for (guint i = 0; i < values->len; i++)
    if (n_kept == 0 || ps_datum_compare(type, data[n_kept - 1], data[i]) != 0)
      data[n_kept++] = data[i];
  g_array_set_size(values, n_kept);
}

/* Adds @value to @listed or, if it is not a single value, to @alternatives. */
static gboolean add_equality(PsFilter *listed, GPtrArray *alternatives, const char *value,
                             GTimeZone *zone, GError **error) {
  const PsColumn *column = listed->column;
  g_autofree char *text = ps_text_normalize(value);
  PsDatum datum;
  PsLiteral literal;
  if (column->type.kind == PS_TEXT) {
    datum = keep_text(listed, text);
  } else if (!ps_literal_parse(text, column, zone, &literal, error)) {
    return FALSE;
  } else if (literal.first == literal.last && literal.first == (gint64)literal.first) {
    datum.ordinal = (gint64)literal.first;
  } else {
    if (literal.first < literal.last)
      g_ptr_array_add(alternatives, ps_filter_new_day(column, literal, zone));
    return TRUE;
  }
  g_array_append_val(listed->values, datum);
  return TRUE;
}

static gboolean add_pattern(const PsColumn *column, GPtrArray *alternatives, const char *source,
                            GError **error) {
  if (column->type.kind != PS_TEXT)
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                   "column \"%s\" is %s, and patterns match only text; use =, < or > instead",
                   column->name, ps_type_name(column->type));
  PsFilter *filter = ps_filter_new_blank(PS_FILTER_PATTERN, column);
  g_ptr_array_add(alternatives, filter);
  filter->pattern = ps_pattern_new(source, error);
  return filter->pattern != NULL;
}

static PsFilter *any_value_new(const PsCondition *condition, const PsColumn *column,
                               GTimeZone *zone, GError **error) {
  g_autoptr(PsFilter) any = ps_filter_new_junction(PS_FILTER_ANY_OF);
  g_autoptr(PsFilter) listed = ps_filter_new_blank(PS_FILTER_VALUES, column);
  gboolean has_null = FALSE;
  for (guint i = 0; i < condition->values->len; i++) {
    const char *value = condition->values->pdata[i];
    has_null |= value == NULL;
    if (value != NULL &&
        !(condition->op[1] == '~' ? add_pattern(column, any->children, value, error)
                                  : add_equality(listed, any->children, value, zone, error)))
      return NULL;
    if (any->children->len > PS_MAX_ALTERNATIVES) {
      ps_set_error(error, PS_ERROR_LIMIT,
                   "a list can have %d patterns or whole days; combine them, or use a range",
                   PS_MAX_ALTERNATIVES);
      return NULL;
    }
  }
  if (has_null) g_ptr_array_add(any->children, ps_filter_new_blank(PS_FILTER_MISSING, column));
  ps_data_sort_distinct(listed->values, column->type);
  if (listed->values->len > 0 || any->children->len == 0)
    g_ptr_array_add(any->children, g_steal_pointer(&listed));
  return any->children->len == 1 ? g_ptr_array_steal_index(any->children, 0)
                                 : g_steal_pointer(&any);
}

static gboolean check_condition(const PsCondition *condition, GError **error) {
  static const char *const operators[] = {"=", "!=", "<", "<=", ">", ">=", "=~", "!~", NULL};
  if (condition->op == NULL || !g_strv_contains(operators, condition->op))
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                   "unknown operator \"%.20s\"; use =, !=, <, <=, >, >=, =~ or !~",
                   ps_or_empty(condition->op));
  if (condition->values->len > PS_MAX_LIST_VALUES)
    return ps_fail(error, PS_ERROR_LIMIT, "a list can have %d values; split the query",
                   PS_MAX_LIST_VALUES);
  for (guint i = 0; i < condition->values->len; i++)
    if (condition->values->pdata[i] != NULL &&
        !g_utf8_validate(condition->values->pdata[i], -1, NULL))
      return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                     "a value for column \"%s\" is not UTF-8; convert it", condition->column);
  return TRUE;
}

PsFilter *ps_filter_new_condition(const PsCondition *condition, const PsColumn *column,
                                  GTimeZone *zone, GError **error) {
  if (!check_condition(condition, error)) return NULL;
  if (condition->op[0] == '<' || condition->op[0] == '>')
    return comparison_new(condition, column, zone, error);
  PsFilter *filter = any_value_new(condition, column, zone, error);
  if (filter != NULL && condition->op[0] == '!') ps_filter_negate(filter);
  return filter;
}

static gboolean is_plain_range(const PsFilter *filter) {
  return filter->kind == PS_FILTER_RANGE && !filter->is_negated && !filter->column->multi &&
         filter->column->type.kind != PS_TEXT;
}

gboolean ps_filter_absorb(PsFilter *filter, const PsFilter *other) {
  if (filter->column != other->column || !is_plain_range(filter) || !is_plain_range(other))
    return FALSE;
  if (other->low.at.ordinal > filter->low.at.ordinal) filter->low = other->low;
  if (other->high.at.ordinal < filter->high.at.ordinal) filter->high = other->high;
  return TRUE;
}

static gboolean overlaps(const PsFilter *filter, PsDatum least, PsDatum greatest) {
  PsType type = filter->column->type;
  if (filter->kind == PS_FILTER_VALUES) {
    const PsDatum *values = (const PsDatum *)filter->values->data;
    guint32 i = ps_data_seek(type, values, 0, filter->values->len, least, TRUE);
    return i < filter->values->len && ps_datum_compare(type, values[i], greatest) <= 0;
  }
  const PsBound *low = &filter->low, *high = &filter->high;
  return (!low->is_set || ps_datum_compare(type, greatest, low->at) >= !low->is_included) &&
         (!high->is_set || ps_datum_compare(type, high->at, least) >= !high->is_included);
}

gboolean ps_filter_may_select(const PsFilter *filter, const PsColumn *column, PsDatum least,
                              PsDatum greatest) {
  if (filter->children != NULL) {
    gboolean decisive = filter->kind == PS_FILTER_ANY_OF;
    for (guint i = 0; i < filter->children->len; i++)
      if (ps_filter_may_select(filter->children->pdata[i], column, least, greatest) == decisive)
        return decisive;
    return !decisive;
  }
  if (filter->column != column || filter->kind == PS_FILTER_PATTERN) return TRUE;
  if (filter->kind == PS_FILTER_MISSING) return filter->is_negated;
  if (!filter->is_negated) return overlaps(filter, least, greatest);
  return ps_datum_compare(column->type, least, greatest) != 0 || !overlaps(filter, least, greatest);
}
