#include "compute/scan/ps-tally.h"

#include <stdlib.h>

#include "compute/scan/ps-lookahead.h"

enum {
  MAX_SHARED_CELLS = 4096, /* 32 KiB, the nearest cache */
  MATCHES_PER_SHARED_CELL = 8,
  STEP_MATCHES = 64,
};

/* One word of each cell: a count above @count_shift, and below it the sum of @input's codes. */
typedef struct {
  const PsInput *input; /* NULL if nothing is summed */
  guint count_shift;
} Lane;

typedef struct {
  const PsGrid *grids;
  guint n_grids;
  guint32 n_cells;
  guint64 *cells; /* lane after lane */
} Table;

struct PsTally {
  Lane *lanes; /* one for each sum, in order; at least one */
  guint n_lanes;
  Table *tables;
  guint n_tables;
  guint32 n_held, capacity; /* in matches; past its capacity a sum could run into its count */
};

static gboolean is_sum(const PsPlan *plan, guint accumulator) {
  return ps_plan_accumulator(plan, accumulator)->kind == PS_GATHER_SUM;
}

gboolean ps_tally_suits(const PsBatch *batch) {
  const PsPlan *plan = batch->worker->run->plan;
  for (guint i = 0; i < plan->accumulators->len; i++) {
    const PsInput *input = ps_batch_measure(batch, i);
    PsGatherKind kind = ps_plan_accumulator(plan, i)->kind;
    if (kind > PS_GATHER_SUM || !ps_codes_suffice(kind, &input->column) ||
        ps_column_has_gaps(&input->column))
      return FALSE;
  }
  return TRUE;
}

static void add_lane(PsTally *tally, const PsInput *input) {
  guint code_bits = input != NULL ? g_bit_storage(input->column.coding.max_code) : 1;
  guint count_bits = (64 - code_bits) / 2;
  tally->lanes[tally->n_lanes++] = (Lane){input, 64 - count_bits};
  tally->capacity = MIN(tally->capacity, (1u << count_bits) - 1);
}

static int compare_sizes(const void *a, const void *b) {
  return (int)((const PsGrid *)a)->n_cells - (int)((const PsGrid *)b)->n_cells;
}

PsTally *ps_tally_new(PsBatch *batch, PsGrid *grids, guint n_grids) {
  PsArena *arena = batch->worker->arena;
  const PsPlan *plan = batch->worker->run->plan;
  PsTally *tally = ps_arena_new(arena, PsTally, 1);
  *tally = (PsTally){.lanes = ps_arena_new(arena, Lane, plan->accumulators->len + 1),
                     .tables = ps_arena_new(arena, Table, n_grids),
                     .capacity = G_MAXUINT32};
  for (guint i = 0; i < plan->accumulators->len; i++) {
    if (!is_sum(plan, i)) continue;
    ps_batch_read(batch, ps_batch_measure(batch, i));
    add_lane(tally, ps_batch_measure(batch, i));
  }
  if (tally->n_lanes == 0) add_lane(tally, NULL);
  batch->n_wanted = MIN(batch->n_wanted, tally->capacity / 4);

  guint64 most_shared =
      MIN(batch->matches->n_matches / MATCHES_PER_SHARED_CELL, MAX_SHARED_CELLS / tally->n_lanes);
  qsort(grids, n_grids, sizeof *grids, compare_sizes);
  for (guint i = 0; i < n_grids;) {
    Table *table = &tally->tables[tally->n_tables++];
    *table = (Table){&grids[i], 1, grids[i].n_cells, NULL};
    for (i++; i < n_grids &&
              (table->n_cells == 1 || (guint64)table->n_cells * grids[i].n_cells <= most_shared);
         i++, table->n_grids++)
      table->n_cells *= grids[i].n_cells;
    table->cells = ps_arena_new0(arena, guint64, (gsize)table->n_cells * tally->n_lanes);
  }
  return tally;
}

void ps_tally_add(PsTally *tally, PsBatch *batch) {
  PsArena *arena = batch->worker->arena;
  if (tally->n_held + batch->n_matches > tally->capacity) ps_tally_flush(tally, batch);
  tally->n_held += batch->n_matches;
  const guint32 **codes = ps_arena_take(arena, tally->n_lanes * sizeof(gconstpointer));
  for (guint lane = 0; lane < tally->n_lanes; lane++)
    codes[lane] =
        tally->lanes[lane].input != NULL ? ps_batch_codes(batch, tally->lanes[lane].input) : NULL;

  PsLookahead ahead = ps_lookahead_init(
      batch, (batch->n_matches / STEP_MATCHES + 1) * tally->n_tables * tally->n_lanes);
  for (const Table *table = tally->tables; table < tally->tables + tally->n_tables; table++) {
    g_auto(PsArenaMark) mark = ps_arena_mark(arena);
    const guint32 *at = ps_grids_find_cells(table->grids, table->n_grids, batch);
    for (guint lane = 0; lane < tally->n_lanes; lane++)
      for (guint32 i = 0; i < batch->n_matches; i += STEP_MATCHES) {
        ps_lookahead_step(&ahead);
        batch->worker->run->kernels->tally(table->cells + (gsize)lane * table->n_cells, at + i,
                                           codes[lane] != NULL ? codes[lane] + i : NULL,
                                           (guint64)1 << tally->lanes[lane].count_shift,
                                           MIN(batch->n_matches - i, STEP_MATCHES));
      }
  }
}

/* The cells of a grid that hold something and, beside each, its group. */
typedef struct {
  guint32 *cells, *groups;
  guint32 n_cells;
} Used;

static Used find_used(const PsGrid *grid, const guint64 *cells, const PsBatch *batch) {
  Used used = {ps_arena_new(batch->worker->arena, guint32, grid->n_cells),
               ps_arena_new(batch->worker->arena, guint32, grid->n_cells), 0};
  for (guint32 cell = 0; cell < grid->n_cells; cell++) {
    used.cells[used.n_cells] = cell;
    used.n_cells += cells[cell] != 0;
  }
  ps_grid_find_groups(grid, batch, memcpy(used.groups, used.cells, used.n_cells * sizeof(guint32)),
                      used.n_cells);
  /* A facet leaves out only the code for missing, which is the last. */
  if (used.n_cells > 0 && used.groups[used.n_cells - 1] == PS_NO_GROUP) used.n_cells--;
  return used;
}

static void flush_lane(Lane lane, const guint64 *cells, Used used, const PsGroups *groups,
                       guint accumulator) {
  guint8 *states = ps_groups_state(groups, 0, accumulator);
  gsize stride = groups->row_bytes;
  gint64 base = lane.input != NULL ? lane.input->column.coding.min : 0;
  for (guint32 i = 0; i < used.n_cells; i++) {
    PsSum *state = (PsSum *)(states + used.groups[i] * stride);
    guint64 cell = cells[used.cells[i]], count = cell >> lane.count_shift;
    state->count += count;
    state->sum += (PsInt128)base * (gint64)count + (cell - (count << lane.count_shift));
  }
}

/* @cells has the grid's cells, with @stride from one lane to the next. */
static void flush_grid(const PsTally *tally, const PsGrid *grid, const guint64 *cells, gsize stride,
                       const PsBatch *batch) {
  const PsPlan *plan = batch->worker->run->plan;
  Used used = find_used(grid, cells, batch);
  for (guint32 i = 0; i < used.n_cells; i++)
    ps_groups_at(grid->groups, used.groups[i])->n_records +=
        cells[used.cells[i]] >> tally->lanes[0].count_shift;
  /* A count can come from any lane, because nothing reads the sum in its state. */
  for (guint k = 0, n_sums = 0; k < plan->accumulators->len; k++) {
    gsize lane = is_sum(plan, k) ? n_sums++ : 0;
    flush_lane(tally->lanes[lane], cells + lane * stride, used, grid->groups, k);
  }
}

/* Adds up @cells, which are @n_rows of @n_columns, both ways. The rows' totals replace them. */
static void split_last_digit(guint64 *cells, gsize n_rows, gsize n_columns,
                             guint64 *column_totals) {
  for (gsize row = 0; row < n_rows; row++) {
    guint64 total = 0;
    for (gsize column = 0; column < n_columns; column++) {
      column_totals[column] += cells[row * n_columns + column];
      total += cells[row * n_columns + column];
    }
    cells[row] = total;
  }
}

void ps_tally_flush(PsTally *tally, const PsBatch *batch) {
  for (const Table *table = tally->tables; table < tally->tables + tally->n_tables; table++) {
    g_auto(PsArenaMark) mark = ps_arena_mark(batch->worker->arena);
    gsize n_rows = table->n_cells;
    for (const PsGrid *grid = table->grids + table->n_grids - 1; grid > table->grids; grid--) {
      guint64 *own = ps_arena_new0(mark.arena, guint64, (gsize)grid->n_cells * tally->n_lanes);
      n_rows /= grid->n_cells;
      for (gsize lane = 0; lane < tally->n_lanes; lane++)
        split_last_digit(table->cells + lane * table->n_cells, n_rows, grid->n_cells,
                         own + lane * grid->n_cells);
      flush_grid(tally, grid, own, grid->n_cells, batch);
    }
    flush_grid(tally, table->grids, table->cells, table->n_cells, batch);
    memset(table->cells, 0, (gsize)table->n_cells * tally->n_lanes * sizeof *table->cells);
  }
  tally->n_held = 0;
}
