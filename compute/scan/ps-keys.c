#include "compute/scan/ps-keys.h"

#include <stdlib.h>

enum {
  MAX_DIGITS = 18,
  MAX_CELLS = 1 << MAX_DIGITS,
  SPARE_CELLS_PER_MATCH = 8, /* clearing and reading this many costs about one hash lookup */
  FEW_CELLS = 64,
  MEMO_SLOTS = 256,
  FEW_VALUES = 16,
};

#define QUARTER_HOUR (15 * G_TIME_SPAN_MINUTE)

/* The calendar is slow, so its answers are remembered for each day or quarter of an hour. Most
 * zones start every unit on one; where they do not, the two ends disagree and nothing is
 * remembered. */
static void apply_unit(const PsKey *key, GTimeZone *zone, const PsScanCells *cells) {
  struct {
    gint64 start, result;
  } memo[MEMO_SLOTS];
  for (gsize i = 0; i < MEMO_SLOTS; i++) memo[i].start = G_MININT64;
  gboolean is_instant = key->column->type.kind == PS_TIMESTAMP;
  for (guint32 i = 0; i < cells->n_values; i++) {
    gint64 ordinal = cells->values[i].ordinal;
    gint64 period = is_instant ? ordinal / QUARTER_HOUR - (ordinal % QUARTER_HOUR < 0) : ordinal;
    gint64 start = is_instant ? period * QUARTER_HOUR : period;
    gsize slot = (guint64)period % MEMO_SLOTS;
    if (memo[slot].start != start) {
      memo[slot].result = ps_key_apply(key, ordinal, zone);
      gboolean is_uniform = !is_instant || ps_key_apply(key, start, zone) ==
                                               ps_key_apply(key, start + QUARTER_HOUR - 1, zone);
      memo[slot].start = is_uniform ? start : G_MININT64;
    }
    cells->values[i].ordinal = memo[slot].result;
  }
}

static int compare_ordinals(const void *a, const void *b) {
  return ps_datum_compare((PsType){PS_INTEGER, 0}, *(const PsDatum *)a, *(const PsDatum *)b);
}

void ps_scan_cells_drop_repeats(PsScanCells *cells) {
  PsDatum *values = cells->values;
  guint32 n_kept = 0;
  for (guint32 from = 0, to = 0; from < cells->n_values; from = to) {
    guint32 owner = cells->owners[from], first_kept = n_kept;
    while (to < cells->n_values && cells->owners[to] == owner) to++;
    gboolean is_sorted = to - from > FEW_VALUES;
    if (is_sorted) qsort(values + from, to - from, sizeof *values, compare_ordinals);
    for (guint32 i = from; i < to; i++) {
      guint32 k = is_sorted && n_kept > first_kept ? n_kept - 1 : first_kept;
      while (k < n_kept && values[k].ordinal != values[i].ordinal) k++;
      if (k < n_kept) continue;
      cells->owners[n_kept] = owner;
      values[n_kept++] = values[i];
    }
  }
  cells->n_values = n_kept;
}

static gint find_interval(GTimeZone *zone, gint64 instant) {
  return g_time_zone_find_interval(zone, G_TIME_TYPE_UNIVERSAL,
                                   instant / G_USEC_PER_SEC - (instant % G_USEC_PER_SEC < 0));
}

gboolean ps_key_is_constant(const PsKey *key, const PsSegmentColumn *column, const PsPlan *plan) {
  if (ps_key_is_uniform(column)) return TRUE;
  if (ps_key_is_column(key) || ps_column_is_list(column) || ps_column_has_gaps(column))
    return FALSE;
  GTimeZone *zone = plan->schema->zone;
  gint64 min = column->coding.min, max = column->coding.max;
  /* A key can fall only where the clocks change. */
  return ps_key_apply(key, min, zone) == ps_key_apply(key, max, zone) &&
         (key->column->type.kind != PS_TIMESTAMP || zone == NULL ||
          find_interval(zone, min) == find_interval(zone, max));
}

gboolean ps_keys_open(PsBatch *batch, const PsGrouping *grouping) {
  for (guint k = 0; k < grouping->keys->len; k++)
    if (ps_batch_open(batch, ps_grouping_key(grouping, k)->input) == NULL) return FALSE;
  return TRUE;
}

void ps_key_apply_to_cells(const PsKey *key, GTimeZone *zone, PsScanCells *cells) {
  if (key->unit != PS_UNIT_NONE) apply_unit(key, zone, cells);
  for (guint32 i = 0; key->unit == PS_UNIT_NONE && key->ranges != NULL && i < cells->n_values; i++)
    cells->values[i].ordinal = ps_ranges_find(key->ranges, cells->values[i].ordinal);
}

PsScanCells ps_key_cells(PsBatch *batch, const PsKey *key, PsValueForm form) {
  const PsInput *input = batch->inputs[key->input];
  PsScanCells cells = ps_batch_cells(batch, input, form);
  ps_key_apply_to_cells(key, batch->worker->run->plan->schema->zone, &cells);
  if (cells.owners != NULL && (input->column.coding.flags & PS_STORED_REPEATS))
    ps_scan_cells_drop_repeats(&cells);
  return cells;
}

static PsInput *input_of(const PsGroups *groups, const PsBatch *batch, guint key) {
  return batch->inputs[ps_grouping_key(groups->grouping, key)->input];
}

/* A column without values has one digit, which means missing. */
static guint64 radix_of(const PsInput *input) {
  return input->column.coding.max_code + 1 + (guint64)ps_column_has_gaps(&input->column);
}

gboolean ps_grid_init(PsGrid *grid, PsBatch *batch, PsGroups *groups) {
  guint64 most = CLAMP((guint64)batch->matches->n_matches * SPARE_CELLS_PER_MATCH, FEW_CELLS,
                       MAX_CELLS),
          n_cells = 1;
  const PsCuts *cuts = NULL;
  for (guint k = 0; k < groups->n_keys; k++) {
    PsInput *input = input_of(groups, batch, k);
    if (ps_key_is_one_digit(groups->grouping, k, &input->column, groups->run->plan)) continue;
    ps_batch_read(batch, input);
    if (!ps_input_is_flat(input)) return FALSE;
    if (groups->n_keys == 1)
      cuts = ps_cuts_new(ps_grouping_key(groups->grouping, 0), input, most, batch->worker->arena);
    if ((n_cells *= cuts != NULL ? cuts->n_cuts + 1 : radix_of(input)) > most) return FALSE;
  }
  *grid = (PsGrid){groups, (guint32)n_cells, n_cells > 1 ? cuts : NULL};
  return TRUE;
}

static guint32 *join_selected(const PsInput *const *digits, guint n_digits, PsBatch *batch) {
  guint32 *cells = ps_batch_codes(batch, digits[0]);
  for (guint i = 1; i < n_digits; i++) {
    g_auto(PsArenaMark) mark = ps_arena_mark(batch->worker->arena);
    guint32 radix = (guint32)radix_of(digits[i]);
    if (digits[i]->field != NULL)
      ps_batch_append_field(batch, digits[i], radix, cells);
    else
      batch->worker->run->kernels->append_digit(cells, ps_batch_codes(batch, digits[i]), radix,
                                                batch->n_matches);
  }
  return cells;
}

/* Joining every record's digits costs less than picking the matches out of each column does. */
static guint32 *select_joined(const PsInput *const *digits, guint n_digits, PsBatch *batch) {
  const PsKernels *kernels = batch->worker->run->kernels;
  guint32 *cells = ps_arena_new(batch->worker->arena, guint32, batch->n_matches + PS_KERNEL_SLACK);
  guint16 *joint = ps_arena_new(batch->worker->arena, guint16, batch->n_words * 64);
  for (guint i = 0; i < n_digits; i++)
    kernels->append_codes(joint, batch->n_words, ps_batch_masked_codes(batch, digits[i]),
                          digits[i]->column.coding.width, i > 0 ? (guint16)radix_of(digits[i]) : 0);
  kernels->select(batch->mask, batch->n_words, joint, sizeof *joint, cells);
  return cells;
}

/* Returns NULL if there is only one cell. */
static guint32 *join_codes(const PsGrid *grids, guint n_grids, PsBatch *batch) {
  const PsInput *digits[MAX_DIGITS] = {0};
  guint n_digits = 0;
  guint32 n_cells = 1;
  for (const PsGrid *grid = grids; grid < grids + n_grids; grid++) {
    n_cells *= grid->n_cells;
    for (guint k = 0; grid->n_cells > 1 && k < grid->groups->n_keys; k++)
      if (radix_of(input_of(grid->groups, batch, k)) > 1)
        digits[n_digits++] = input_of(grid->groups, batch, k);
  }
  if (n_digits == 0) return NULL;
  gboolean joins_first =
      batch->mask != NULL && batch->bundle == NULL && n_digits > 1 && n_cells <= G_MAXUINT16;
  return (joins_first ? select_joined : join_selected)(digits, n_digits, batch);
}

guint32 *ps_grids_find_cells(const PsGrid *grids, guint n_grids, PsBatch *batch) {
  const PsGrid *last = &grids[n_grids - 1];
  if (last->cuts == NULL) return join_codes(grids, n_grids, batch);
  guint32 *cells = join_codes(grids, n_grids - 1, batch);
  guint32 *runs = ps_cuts_find_runs(last->cuts, input_of(last->groups, batch, 0), batch);
  if (cells == NULL) return runs;
  batch->worker->run->kernels->append_digit(cells, runs, last->n_cells, batch->n_matches);
  return cells;
}

static gint64 key_of_code(const PsKey *key, const PsInput *input, guint32 code, PsRun *run) {
  if (input->ids.lexicon != NULL) return ps_text_id(&input->ids, code, &run->budget);
  return ps_key_apply(key, ps_column_decode(&input->column, input->dictionary, code).ordinal,
                      run->plan->schema->zone);
}

static guint32 find_group(const PsGrid *grid, const PsBatch *batch, guint32 cell) {
  PsGroups *groups = grid->groups;
  gint64 keys[PS_MAX_KEYS];
  guint64 missing = 0;
  if (groups->n_keys == 0) return 0;
  for (guint k = groups->n_keys; k-- > 0;) {
    const PsInput *input = input_of(groups, batch, k);
    guint32 code = cell;
    if (k > 0) {
      code = cell % (guint32)radix_of(input);
      cell /= (guint32)radix_of(input);
    }
    gboolean is_missing =
        code > input->column.coding.max_code || input->column.coding.n_values == 0;
    missing |= (guint64)is_missing << k;
    keys[k] = is_missing
                  ? 0
                  : key_of_code(ps_grouping_key(groups->grouping, k), input, code, groups->run);
  }
  if (missing != 0 && groups->grouping->drops_missing) return PS_NO_GROUP;
  return missing == 0 && groups->n_keys == 1 ? ps_groups_find_one(groups, keys[0])
                                             : ps_groups_find(groups, keys, missing);
}

void ps_grid_find_groups(const PsGrid *grid, const PsBatch *batch, guint32 *cells,
                         guint32 n_cells) {
  PsGroups *groups = grid->groups;
  const PsInput *text = groups->n_keys == 1 ? input_of(groups, batch, 0) : NULL;
  for (guint32 i = 0; grid->cuts != NULL && i < n_cells; i++)
    cells[i] = ps_cuts_first_code(grid->cuts, cells[i]);
  /* The usual facet's cells are the codes of its texts. */
  guint64 n_texts =
      text != NULL && text->ids.lexicon != NULL ? text->column.coding.max_code + 1 : 0;
  for (guint32 i = 0; i < n_cells; i++)
    cells[i] =
        cells[i] < n_texts
            ? ps_groups_find_one(groups, ps_text_id(&text->ids, cells[i], &groups->run->budget))
            : find_group(grid, batch, cells[i]);
}
