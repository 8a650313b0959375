#include "compute/scan/ps-digest.h"

#include "storage/value/ps-bytes.h"

static XXH128_hash_t hash_from(const GString *bytes, gsize start) {
  static gsize seed;
  if (g_once_init_enter(&seed))
    g_once_init_leave(&seed, (gsize)g_random_int() << 32 | g_random_int() | 1);
  return XXH3_128bits_withSeed(bytes->str + start, bytes->len - start, seed);
}

#define PUT_WORDS(out, ...) ps_put(out, (guint64[]){__VA_ARGS__}, sizeof((guint64[]){__VA_ARGS__}))

static guint64 name_column(const PsColumn *column) {
  if (column == NULL) return G_MAXUINT64;
  return (guint64)column->id << 32 | (guint64)column->type.kind << 16 | column->type.scale;
}

static void put_derivation(GString *out, const PsColumn *column) {
  if (ps_column_derived(column) != NULL) ps_expr_put(ps_column_derived(column)->expr, out);
}

static void put_data(GString *out, PsType type, const PsDatum *data, guint n_data) {
  ps_put_u32(out, n_data);
  if (type.kind != PS_TEXT && n_data > 0) ps_put(out, data, n_data * sizeof *data);
  for (guint i = 0; type.kind == PS_TEXT && i < n_data; i++) ps_put_text(out, data[i].text);
}

static void put_bound(GString *out, PsType type, const PsBound *bound) {
  PUT_WORDS(out, (guint64)bound->is_set, (guint64)bound->is_included);
  put_data(out, type, &bound->at, bound->is_set || type.kind != PS_TEXT);
}

static void put_filter(GString *out, const PsFilter *filter) {
  guint n_children = filter->children != NULL ? filter->children->len : 0;
  PUT_WORDS(out, filter->kind, (guint64)filter->is_negated, name_column(filter->column),
            n_children);
  for (guint i = 0; i < n_children; i++) put_filter(out, filter->children->pdata[i]);
  if (filter->kind == PS_FILTER_VALUES)
    put_data(out, filter->column->type, (const PsDatum *)filter->values->data, filter->values->len);
  if (filter->kind == PS_FILTER_EXPRESSION) ps_expr_put(filter->expr, out);
  if (filter->kind == PS_FILTER_PATTERN) ps_put_text(out, ps_pattern_source(filter->pattern));
  if (filter->kind != PS_FILTER_RANGE) return;
  put_bound(out, filter->column->type, &filter->low);
  put_bound(out, filter->column->type, &filter->high);
}

/* As the sum of their hashes, which is the same in any order. */
static void put_conjuncts(GString *out, const GArray *conjuncts) {
  PsUint128 sum = 0;
  for (gsize i = 0, start = out->len; i < conjuncts->len; i++) {
    const PsConjunct *conjunct = &g_array_index(conjuncts, PsConjunct, i);
    PUT_WORDS(out, name_column(conjunct->column), (guint64)conjunct->is_scope, conjunct->waivers);
    put_filter(out, conjunct->filter);
    XXH128_hash_t hash = hash_from(out, start);
    sum += (PsUint128)hash.high64 << 64 | hash.low64;
    g_string_truncate(out, start);
  }
  ps_put(out, &sum, sizeof sum);
}

static void put_ranges(GString *out, const PsRanges *ranges) {
  ps_put(out, &ranges->width, sizeof ranges->width);
  ps_put(out, (double[]){ranges->numerator, ranges->denominator}, 2 * sizeof(double));
  const GArray *edges = ranges->edges;
  put_data(out, ranges->type, edges != NULL ? (const PsDatum *)edges->data : NULL,
           edges != NULL ? edges->len : 0);
}

static void put_keys(GString *out, const PsGrouping *grouping) {
  PUT_WORDS(out, (guint64)grouping->keys->len << 3 | (grouping->is_itemized != FALSE) << 2 |
                     (grouping->is_facet != FALSE) << 1 | (grouping->drops_missing != FALSE));
  for (guint i = 0; i < grouping->keys->len; i++) {
    const PsKey *key = ps_grouping_key(grouping, i);
    PUT_WORDS(out, name_column(key->column), (guint64)key->unit << 1 | (key->ranges != NULL));
    put_derivation(out, key->column);
    if (key->ranges != NULL) put_ranges(out, key->ranges);
  }
}

static void put_pass(GString *out, const PsPlan *plan, const PsPass *pass) {
  PUT_WORDS(out, name_column(pass->unfiltered), (guint64)pass->is_scope, pass->bit,
            pass->groupings->len);
  ps_put(out, pass->groupings->data, pass->groupings->len * sizeof(guint));
  for (guint i = 0; i < pass->groupings->len; i++)
    put_keys(out, ps_plan_grouping(plan, g_array_index(pass->groupings, guint, i)));
}

static void put_sort(GString *out, const PsGrouping *sort) {
  put_keys(out, sort);
  for (guint i = 0; i < sort->order->len; i++)
    ps_put_u8(out, (guint8)g_array_index(sort->order, PsOrder, i).is_descending);
  ps_put_u64(out, sort->limit + sort->offset);
}

XXH128_hash_t ps_digest_plan(const PsPlan *plan) {
  enum { USUAL_BYTES = 1000 };
  g_autoptr(GString) out = g_string_sized_new(USUAL_BYTES);
  GTimeZone *zone = plan->schema->zone;
  ps_put_text(out, zone != NULL ? g_time_zone_get_identifier(zone) : "");
  put_conjuncts(out, plan->conjuncts);
  guint n_prunings = plan->prunings != NULL ? plan->prunings->len : 0;
  PUT_WORDS(out, n_prunings, plan->accumulators->len, plan->passes->len);
  for (guint i = 0; i < n_prunings; i++) {
    const PsPruning *pruning = &g_array_index(plan->prunings, PsPruning, i);
    ps_put_u32(out, pruning->group->id);
    ps_expr_put(pruning->condition, out);
  }
  for (guint i = 0; i < plan->accumulators->len; i++) {
    const PsAccumulator *accumulator = ps_plan_accumulator(plan, i);
    PUT_WORDS(out, accumulator->kind, name_column(accumulator->column));
    put_derivation(out, accumulator->column);
  }
  for (guint i = 0; i < plan->passes->len; i++)
    put_pass(out, plan, &g_array_index(plan->passes, PsPass, i));
  if (plan->records != NULL && plan->records->limit > 0) put_sort(out, plan->records);
  return hash_from(out, 0);
}
