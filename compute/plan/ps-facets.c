/* From the facets that a request asks for to groupings, and the passes that feed them. */
#include <math.h>

#include "compute/plan/ps-plan-private.h"

#define EVERY_ATTRIBUTE "*"

typedef struct {
  PsPlan *plan;
  gint64 usual_limit;
  GHashTable *names;    /* of the facets so far */
  GHashTable *left_out; /* PsColumn, of "*" */
} Planner;

void ps_facet_clear(PsFacet *facet) {
  g_clear_pointer(&facet->ticks, g_array_unref);
}

static void add_ticks(const PsFilter *filter, GArray *ticks) {
  gboolean is_list = filter->kind == PS_FILTER_VALUES && !filter->is_negated;
  for (guint i = 0; is_list && i < filter->values->len; i++) {
    PsDatum tick = g_array_index(filter->values, PsDatum, i);
    if (filter->column->type.kind != PS_DOUBLE || isfinite(ps_ordinal_to_double(tick.ordinal)))
      g_array_append_val(ticks, tick);
  }
  for (guint i = 0; filter->children != NULL && i < filter->children->len; i++)
    add_ticks(filter->children->pdata[i], ticks);
}

/* Returns: (transfer full): the values that conditions outside the scope ask @column to equal; NULL
 * if it has no such conditions. */
static GArray *find_ticks(const PsPlan *plan, const PsColumn *column) {
  GArray *ticks = NULL;
  for (guint i = 0; i < plan->conjuncts->len; i++) {
    const PsConjunct *conjunct = &g_array_index(plan->conjuncts, PsConjunct, i);
    if (conjunct->column != column || conjunct->is_scope) continue;
    if (ticks == NULL) ticks = g_array_new(FALSE, FALSE, sizeof(PsDatum));
    add_ticks(conjunct->filter, ticks);
  }
  if (ticks != NULL) ps_data_sort_distinct(ticks, column->type);
  return ticks;
}

static gboolean orders_by_value(const PsPlan *plan, const PsKey *key, const char *term) {
  return g_ascii_strcasecmp(term, "value") == 0 ||
         (g_ascii_strcasecmp(term, "count") != 0 &&
          (g_str_equal(term, key->name) ||
           ps_column_parse(term, plan->schema, NULL) == key->column));
}

static gboolean read_order(PsPlan *plan, const PsKey *key, const char *text, PsOrder *order,
                           GError **error) {
  const char *term = ps_plan_take_direction(plan, text, &order->is_descending);
  order->is_natural = orders_by_value(plan, key, term);
  order->is_metric = !order->is_natural;
  if (order->is_natural) return TRUE;
  for (order->index = 0; order->index < plan->metrics->len; order->index++)
    if (g_str_equal(ps_plan_metric(plan, order->index)->name, term)) return TRUE;
  if (plan->metrics->len >= plan->n_shown_metrics + PS_MAX_METRICS)
    return ps_fail(error, PS_ERROR_LIMIT, "facets can be ordered by %d metrics; split the query",
                   PS_MAX_METRICS);
  if (ps_plan_add_metric(plan, term, error)) return TRUE;
  g_prefix_error(error, "order by value, or by a metric: ");
  return FALSE;
}

static gboolean set_search(PsPlan *plan, PsFacet *facet, const char *search, GError **error) {
  if (search == NULL) return TRUE;
  if (!g_utf8_validate(search, -1, NULL) || strlen(search) > PS_MAX_SEARCH_BYTES)
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT, "search for up to %d bytes of UTF-8",
                   PS_MAX_SEARCH_BYTES);
  g_autofree char *text = ps_text_normalize(search), *literal = g_regex_escape_string(text, -1);
  g_autofree char *source = g_strconcat("(?i).*?", literal, ".*", NULL);
  /* Every facet of "*" has the same. */
  PsPattern *last = plan->searches->len > 0 ? plan->searches->pdata[plan->searches->len - 1] : NULL;
  if (last == NULL || !g_str_equal(ps_pattern_source(last), source)) {
    if ((last = ps_pattern_new(source, error)) == NULL) return FALSE;
    g_ptr_array_add(plan->searches, last);
  }
  facet->search = last;
  return TRUE;
}

static gboolean add_values(const Planner *planner, const PsFacetRequest *wish, PsFacet *facet,
                           GError **error) {
  PsPlan *plan = planner->plan;
  PsGrouping *grouping = ps_plan_edit_grouping(plan, facet->grouping);
  PsKey key = *ps_grouping_key(grouping, 0);
  gint64 limit = wish->limit != PS_NOT_GIVEN ? wish->limit : planner->usual_limit;
  PsOrder order = {0};
  if (!ps_plan_check_page(limit, wish->offset, error) ||
      !set_search(plan, facet, wish->search, error) ||
      (wish->order != NULL && !read_order(plan, &key, wish->order, &order, error)))
    return FALSE;
  ps_grouping_set_page(grouping, limit, wish->offset);
  grouping->has_own_order = wish->order != NULL;
  if (grouping->has_own_order) g_array_append_val(grouping->order, order);

  if (facet->ticks != NULL && (key.unit != PS_UNIT_NONE || facet->ticks->len > PS_MAX_TICKS))
    g_array_set_size(facet->ticks, 0);
  if (!wish->missing && (facet->ticks == NULL || facet->ticks->len == 0)) return TRUE;
  facet->pinned = ps_plan_add_grouping(plan, PS_NO_LIMIT, 0);
  key.name = g_strdup(key.name);
  ps_plan_add_key(plan, ps_plan_edit_grouping(plan, facet->pinned), key);
  return TRUE;
}

static gboolean add_ranges(PsPlan *plan, const PsFacetRequest *wish, const PsFacet *facet,
                           GError **error) {
  PsGrouping *grouping = ps_plan_edit_grouping(plan, facet->grouping);
  PsKey *key = &g_array_index(grouping->keys, PsKey, 0);
  if (key->unit != PS_UNIT_NONE)
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                   "ranges are cut from a column itself; name \"%s\"", key->column->name);
  if (wish->search != NULL || wish->order != NULL || wish->offset != 0)
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                   "ranges come whole and in order; leave out search, order and offset");
  key->ranges = ps_ranges_new(wish, key->column, plan->schema->zone, error);
  if (key->ranges == NULL) return FALSE;
  key->unit = key->ranges->unit;
  key->type = (PsType){PS_INTEGER, 0};
  grouping->has_own_order = TRUE;
  g_array_append_vals(grouping->order, &(PsOrder){0}, 1);
  return TRUE;
}

/* Takes over @key. */
static gboolean add_facet(const Planner *planner, const PsFacetRequest *wish, PsKey key,
                          gboolean is_found, GError **error) {
  PsPlan *plan = planner->plan;
  PsFacet added = {.grouping = ps_plan_add_grouping(plan, PS_NO_LIMIT, 0),
                   .ticks = find_ticks(plan, key.column),
                   .is_found = is_found};
  g_array_append_val(plan->facets, added);
  PsFacet *facet = &g_array_index(plan->facets, PsFacet, plan->facets->len - 1);
  PsGrouping *grouping = ps_plan_edit_grouping(plan, facet->grouping);
  grouping->is_facet = TRUE;
  grouping->drops_missing = !wish->missing;
  ps_plan_add_key(plan, grouping, key);
  ps_plan_join_pass(plan, (PsPass){.unfiltered = facet->ticks != NULL ? key.column : NULL},
                    facet->grouping);
  if (!g_hash_table_add(planner->names, key.name))
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                   "two facets are called \"%s\"; give one of them another name", key.name);
  if (ps_ranges_are_wanted(wish) ? add_ranges(plan, wish, facet, error)
                                 : add_values(planner, wish, facet, error))
    return TRUE;
  g_prefix_error(error, "facet \"%s\": ", key.name);
  return FALSE;
}

static gboolean is_bare(const PsFacetRequest *wish) {
  return !ps_ranges_are_wanted(wish) && wish->name == NULL && wish->search == NULL &&
         wish->order == NULL && wish->limit == PS_NOT_GIVEN && wish->offset == 0 && !wish->missing;
}

static gboolean is_asked_for(const PsPlan *plan, const PsKey *key) {
  if (!g_hash_table_contains(plan->input_numbers, key->column)) return FALSE;
  for (guint i = 0; i < plan->facets->len; i++) {
    const PsFacet *facet = ps_plan_facet(plan, i);
    if (facet->is_bare &&
        ps_key_equal(ps_grouping_key(ps_plan_grouping(plan, facet->grouping), 0), key))
      return TRUE;
  }
  return FALSE;
}

static gboolean add_named(const Planner *planner, const PsFacetRequest *wish, GError **error) {
  PsPlan *plan = planner->plan;
  g_auto(PsKey) key = {0};
  if (!ps_key_parse(wish->column, plan->schema, &key, error)) return FALSE;
  if (is_bare(wish) && is_asked_for(plan, &key)) return TRUE;
  if (wish->name != NULL && (*wish->name == '\0' || !g_utf8_validate(wish->name, -1, NULL)))
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                   "a facet of \"%s\" has a name that is empty or not UTF-8; give another",
                   key.name);
  if (!ps_ranges_are_wanted(wish) && key.unit == PS_UNIT_NONE)
    g_hash_table_add(planner->left_out, (gpointer)key.column);
  const PsColumn *namesake =
      wish->name != NULL ? ps_schema_find(plan->schema, wish->name, NULL) : NULL;
  if (namesake != NULL && namesake != key.column && g_str_equal(namesake->name, wish->name))
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                   "a facet of \"%s\" is named after another column, \"%s\"; give it another name",
                   key.name, wish->name);
  PsKey named = key;
  named.name = g_strdup(wish->name != NULL ? wish->name : key.name);
  if (!add_facet(planner, wish, named, FALSE, error)) return FALSE;
  g_array_index(plan->facets, PsFacet, plan->facets->len - 1).is_bare = is_bare(wish);
  return TRUE;
}

/* A key names one record, so it is nothing to pick from. */
static gboolean is_pickable(const PsSchema *schema, const PsColumn *column) {
  return column->role == PS_ROLE_ATTRIBUTE &&
         !(schema->key->len == 1 && g_array_index(schema->key, guint32, 0) == column->id);
}

static gboolean add_every_attribute(const Planner *planner, const PsFacetRequest *wish,
                                    GError **error) {
  if (ps_ranges_are_wanted(wish) || wish->name != NULL)
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                   "the facet \"*\" takes no name and no ranges; give those for one column");
  const PsSchema *schema = planner->plan->schema;
  for (guint i = 0; i < schema->columns->len; i++) {
    const PsColumn *column = schema->columns->pdata[i];
    if (!is_pickable(schema, column) || g_hash_table_contains(planner->left_out, column)) continue;
    PsKey key =
        ps_key_of_column(column, column->type.kind == PS_TIMESTAMP ? PS_UNIT_DAY : PS_UNIT_NONE);
    if (g_hash_table_contains(planner->names, key.name) ||
        g_hash_table_contains(planner->names, column->name))
      ps_key_clear(&key);
    else if (!add_facet(planner, wish, key, TRUE, error))
      return FALSE;
  }
  return TRUE;
}

static gboolean leave_out(const Planner *planner, const PsFacetRequest *wish, GError **error) {
  const PsColumn *column = ps_column_parse(wish->column + 1, planner->plan->schema, error);
  if (column != NULL) g_hash_table_add(planner->left_out, (gpointer)column);
  return column != NULL;
}

gboolean ps_plan_add_facets(PsPlan *plan, const PsRequest *request, GError **error) {
  if (request->facets->len == 0) return TRUE;
  g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
  g_autoptr(GHashTable) left_out = g_hash_table_new(NULL, NULL);
  Planner planner = {plan, request->facet_limit, names, left_out};
  const PsFacetRequest *every = NULL;
  gboolean leaves_any_out = FALSE;
  for (guint i = 0; i < request->facets->len; i++) {
    const PsFacetRequest *wish = request->facets->pdata[i];
    gboolean is_column = ps_schema_find(plan->schema, wish->column, NULL) != NULL;
    gboolean is_left_out = !is_column && *wish->column == '-';
    leaves_any_out |= is_left_out;
    if (is_column || !g_str_equal(wish->column, EVERY_ATTRIBUTE)) {
      if (!(is_left_out ? leave_out : add_named)(&planner, wish, error)) return FALSE;
    } else if (every != NULL) {
      return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                     "the facet \"*\" is given twice; remove one");
    } else {
      every = wish;
    }
  }
  if (every != NULL) return add_every_attribute(&planner, every, error);
  return !leaves_any_out ||
         ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                 "a facet after \"-\" is left out of \"*\", which is not asked for; add it");
}
