/* The facets of an answer: each one's page of values or its ranges, and their order in the panel.
 */
#include "compute/state/ps-finish.h"
#include "compute/state/ps-ranking.h"

enum { MOST_EMPTY_RANGES = 1000, TELLING_VALUES = 10 };

/* One facet as it is written. */
typedef struct {
  const PsPartial *partial;
  const PsFacet *facet;
  const PsGroups *groups;
  PsGroups blank; /* its one group has no records */
  PsRows *rows;
  double relevance;
} Sheet;

static void sheet_clear(Sheet *sheet) {
  ps_groups_clear(&sheet->blank);
  g_clear_pointer(&sheet->rows, ps_rows_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Sheet, sheet_clear)

typedef struct {
  PsValue value;
  const PsGroups *groups;
  guint32 index;
  gboolean is_pinned;
  const PsValue *terms; /* what orders it, once that is needed */
} Entry;

static void add_entry(GArray *entries, const PsGroups *groups, guint32 index, gboolean is_pinned) {
  Entry entry = {ps_groups_key_value(groups, index, 0), groups, index, is_pinned, NULL};
  g_array_append_val(entries, entry);
}

static int compare_entries(gconstpointer a, gconstpointer b, gpointer data) {
  const GArray *order = data;
  int sign = 0;
  for (guint i = 0; sign == 0 && i < order->len; i++)
    sign = ps_order_compare(&g_array_index(order, PsOrder, i), &((const Entry *)a)->terms[i],
                            &((const Entry *)b)->terms[i]);
  return sign;
}

static void sort_entries(GArray *entries, GArray *order) {
  g_autofree PsValue *terms = g_new(PsValue, (gsize)entries->len * order->len);
  for (gsize i = 0; i < entries->len; i++) {
    Entry *entry = &g_array_index(entries, Entry, i);
    entry->terms = terms + i * order->len;
    for (guint k = 0; k < order->len; k++) {
      const PsOrder *term = &g_array_index(order, PsOrder, k);
      terms[i * order->len + k] =
          term->is_metric ? ps_groups_metric_value(entry->groups, entry->index, term->index)
                          : entry->value;
    }
  }
  g_array_sort_with_data(entries, compare_entries, order);
}

/* Pinned values are on the first page, wherever they rank, and on no other. */
static void cut_page(GArray *entries, const PsGrouping *grouping) {
  guint n_kept = 0;
  for (guint i = 0; i < entries->len; i++) {
    Entry entry = g_array_index(entries, Entry, i);
    if (entry.is_pinned ? grouping->offset == 0
                        : i >= grouping->offset && i < ps_grouping_n_wanted(grouping))
      g_array_index(entries, Entry, n_kept++) = entry;
  }
  g_array_set_size(entries, n_kept);
}

static gboolean add_ticks_at_zero(const Sheet *sheet, const PsGroups *pinned, GArray *entries,
                                  GError **error) {
  const GArray *ticks = sheet->facet->ticks;
  for (guint i = 0; ticks != NULL && i < ticks->len; i++) {
    const PsDatum *tick = &g_array_index(ticks, PsDatum, i);
    Entry entry = {ps_datum_to_value(ps_grouping_key(pinned->grouping, 0)->type, *tick,
                                     pinned->run->plan->schema->zone),
                   .groups = &sheet->blank};
    gboolean is_found;
    if (!ps_facet_finds(sheet->facet, &entry.value, &is_found, error)) return FALSE;
    if (is_found && !ps_groups_look_up_value(pinned, tick, &(guint32){0}))
      g_array_append_val(entries, entry);
  }
  return TRUE;
}

/* Turns @entries, the best of the facet's own groups, into its page. */
static gboolean add_pinned(Sheet *sheet, GArray *entries, GError **error) {
  const PsGrouping *grouping = sheet->groups->grouping;
  const PsGroups *pinned = &sheet->partial->groups[sheet->facet->pinned];
  guint n_unpinned = entries->len;
  for (guint32 i = 0; i < pinned->n_groups; i++)
    if (ps_groups_at(pinned, i)->missing == 0) add_entry(entries, pinned, i, TRUE);
  sheet->rows->n_total = ps_finish_count(sheet->groups, entries->len - n_unpinned);
  sort_entries(entries, grouping->order);
  cut_page(entries, grouping);
  if (grouping->offset > 0) return TRUE;
  guint n_counted = entries->len;
  if (!add_ticks_at_zero(sheet, pinned, entries, error)) return FALSE;
  if (entries->len > n_counted) sort_entries(entries, grouping->order);
  return TRUE;
}

/* Adds the row of the records without a value, whose group may be among @groups. */
static gboolean add_missing(const Sheet *sheet, const PsGroups *groups, guint n_keys,
                            GError **error) {
  const PsGrouping *grouping = sheet->groups->grouping;
  if (grouping->drops_missing || grouping->offset > 0) return TRUE;
  guint32 index;
  gboolean has_any = ps_groups_look_up_value(groups, NULL, &index);
  return ps_finish_add_row(sheet->partial, (const PsValue[2]){0}, n_keys,
                           has_any ? groups : &sheet->blank, has_any ? index : 0, sheet->rows,
                           error);
}

/* How often one matching record has a value that is shown early, and another lacks it. That is low
 * for a column that few matches have, that all have alike, or that is different in each. */
static double weigh(const Sheet *sheet, const GArray *entries) {
  double n_matches = (double)sheet->partial->work[PS_WORK_MATCHES], relevance = 0;
  for (guint i = 0; i < MIN(entries->len, TELLING_VALUES); i++) {
    const Entry *entry = &g_array_index(entries, Entry, i);
    double n_records = (double)ps_groups_at(entry->groups, entry->index)->n_records;
    relevance += (n_records - 1) * (n_matches - n_records);
  }
  return sheet->facet->ticks != NULL ? G_MAXDOUBLE : relevance;
}

static gboolean write_values(Sheet *sheet, const GArray *ranked, GError **error) {
  g_autoptr(GArray) entries = g_array_sized_new(FALSE, FALSE, sizeof(Entry), ranked->len);
  for (guint i = 0; i < ranked->len; i++)
    add_entry(entries, sheet->groups, g_array_index(ranked, guint32, i), FALSE);
  sheet->rows->n_total = ps_finish_count(sheet->groups, 0);
  if (sheet->facet->pinned == 0)
    cut_page(entries, sheet->groups->grouping);
  else if (!add_pinned(sheet, entries, error))
    return FALSE;
  sheet->relevance = weigh(sheet, entries);
  for (guint i = 0; i < entries->len; i++) {
    const Entry *entry = &g_array_index(entries, Entry, i);
    if (!ps_finish_add_row(sheet->partial, &entry->value, 1, entry->groups, entry->index,
                           sheet->rows, error))
      return FALSE;
  }
  return add_missing(sheet, &sheet->partial->groups[sheet->facet->pinned], 1, error);
}

/* Returns: (transfer full): the gint64 keys to show: those of @used, which rise, the given ranges,
 * and the empty ones between if they are few. */
static GArray *list_ranges(const PsRanges *ranges, GArray *used) {
  const gint64 *keys = (const gint64 *)used->data;
  if (ranges->edges == NULL && used->len == 0) return g_array_ref(used);
  gint64 key = used->len > 0 ? keys[0] : 1, last = used->len > 0 ? keys[used->len - 1] : 0;
  if (ranges->edges != NULL) {
    key = MIN(key, 1);
    last = MAX(last, (gint64)ranges->edges->len - 1);
  }
  g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(gint64));
  for (guint n_used = 0; key <= last;) {
    g_array_append_val(all, key);
    n_used += n_used < used->len && keys[n_used] == key;
    if (all->len - n_used > MOST_EMPTY_RANGES) return g_array_ref(used);
    if (key == last) break;
    key = MIN(ps_ranges_next(ranges, key), n_used < used->len ? keys[n_used] : last);
  }
  return g_steal_pointer(&all);
}

static gboolean write_ranges(Sheet *sheet, const PsKey *key, const GArray *ranked, GError **error) {
  const PsGroups *groups = sheet->groups;
  g_autoptr(GArray) used = g_array_new(FALSE, FALSE, sizeof(gint64));
  for (guint i = 0; i < ranked->len; i++) {
    const PsGroup *group = ps_groups_at(groups, g_array_index(ranked, guint32, i));
    if (!ps_ranges_can_show(key->ranges, group->keys[0]))
      return ps_fail(error, PS_ERROR_LIMIT,
                     "facet \"%s\": some values are too large for so small an interval; widen it",
                     key->name);
    if (group->missing == 0) g_array_append_vals(used, group->keys, 1);
  }
  g_autoptr(GArray) shown = list_ranges(key->ranges, used);
  sheet->rows->n_total = shown->len;
  for (guint i = 0; i < shown->len; i++) {
    PsDatum range = {g_array_index(shown, gint64, i)};
    const PsValue ends[] = {ps_ranges_start(key->ranges, range.ordinal),
                            ps_ranges_end(key->ranges, range.ordinal)};
    guint32 index;
    gboolean has_any = ps_groups_look_up_value(groups, &range, &index);
    if (!ps_finish_add_row(sheet->partial, ends, G_N_ELEMENTS(ends),
                           has_any ? groups : &sheet->blank, has_any ? index : 0, sheet->rows,
                           error))
      return FALSE;
  }
  return add_missing(sheet, groups, 2, error);
}

static gboolean write_sheet(Sheet *sheet, GError **error) {
  const PsGrouping *grouping = sheet->groups->grouping;
  const PsKey *key = ps_grouping_key(grouping, 0);
  ps_groups_init(&sheet->blank, sheet->partial->run, grouping);
  ps_groups_find(&sheet->blank, &(gint64){0}, 1);
  sheet->rows = ps_rows_new();
  PsKind kind = key->ranges != NULL ? ps_ranges_kind(key->ranges) : key->type.kind;
  ps_rows_add_column(sheet->rows, key->name, kind);
  if (key->ranges != NULL) {
    g_autofree char *end = g_strdup_printf(PS_RANGE_END_PREFIX "%s)", key->name);
    ps_rows_add_column(sheet->rows, end, kind);
  }
  ps_finish_add_metric_columns(sheet->partial->run->plan, sheet->rows);
  g_autoptr(GArray) ranked = ps_groups_rank(sheet->groups, grouping->order->len, error);
  return ranked != NULL && (key->ranges != NULL ? write_ranges(sheet, key, ranked, error)
                                                : write_values(sheet, ranked, error));
}

/* A facet of "*", until its place is known. */
typedef struct {
  PsRows *rows;
  double relevance;
} Found;

static void found_clear(gpointer data) {
  g_clear_pointer(&((Found *)data)->rows, ps_rows_free);
}

static int compare_found(gconstpointer left, gconstpointer right) {
  const Found *a = left, *b = right;
  return (a->relevance < b->relevance) - (a->relevance > b->relevance);
}

gboolean ps_finish_facets(const PsPartial *partial, GPtrArray *facets, GError **error) {
  const PsPlan *plan = partial->run->plan;
  g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(Found));
  g_array_set_clear_func(found, found_clear);
  for (guint i = 0; i < plan->facets->len; i++) {
    const PsFacet *facet = ps_plan_facet(plan, i);
    const PsGroups *groups = &partial->groups[facet->grouping];
    if (facet->is_found && facet->ticks == NULL && ps_finish_count(groups, 0) == 0) continue;
    g_auto(Sheet) sheet = {.partial = partial, .facet = facet, .groups = groups};
    if (!write_sheet(&sheet, error)) return FALSE;
    if (facet->is_found)
      g_array_append_vals(found, &(Found){g_steal_pointer(&sheet.rows), sheet.relevance}, 1);
    else
      g_ptr_array_add(facets, g_steal_pointer(&sheet.rows));
  }
  g_array_sort(found, compare_found); /* stable, so ties stay in the table's order */
  for (guint i = 0; i < MIN(found->len, plan->max_facets); i++)
    g_ptr_array_add(facets, g_steal_pointer(&g_array_index(found, Found, i).rows));
  return TRUE;
}
