#include "compute/scan/ps-tally.h"

#include <stdlib.h>

#include "compute/scan/ps-lookahead.h"

enum {
  MAX_SHARED_CELLS = 4096, /* 32 KiB, the nearest cache */
  MATCHES_PER_SHARED_CELL = 8,
  STEP_MATCHES = 64,
  FEW_CELLS = 64, /* then neighbouring matches often meet in one */
};

/* One word of each cell: a count above @count_shift, and below it the sum of @input's codes. */
typedef struct {
  PsInput *input; /* NULL if nothing is summed */
  guint count_shift;
} Lane;

typedef struct {
  const PsGrid *grids;
  guint n_grids;
  guint32 n_cells;
  guint64 *cells; /* lane after lane */
  gsize stride;   /* between the copies of those; 0 if there is one */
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

static void add_lane(PsTally *tally, PsInput *input) {
  guint code_bits = input != NULL ? g_bit_storage(input->column.coding.max_code) : 1;
  guint count_bits = (64 - code_bits) / 2;
  tally->lanes[tally->n_lanes++] = (Lane){input, 64 - count_bits};
  tally->capacity = MIN(tally->capacity, (1u << count_bits) - 1);
}

static PsTally tally_of_lanes(const PsBatch *batch) {
  const PsPlan *plan = batch->worker->run->plan;
  PsTally tally = {.lanes = ps_arena_new(batch->worker->arena, Lane, plan->accumulators->len + 1),
                   .capacity = G_MAXUINT32};
  for (guint i = 0; i < plan->accumulators->len; i++)
    if (is_sum(plan, i)) add_lane(&tally, ps_batch_measure(batch, i));
  if (tally.n_lanes == 0) add_lane(&tally, NULL);
  return tally;
}

static int compare_sizes(const void *a, const void *b) {
  return (int)((const PsGrid *)a)->n_cells - (int)((const PsGrid *)b)->n_cells;
}

PsTally *ps_tally_new(PsBatch *batch, PsGrid *grids, guint n_grids) {
  PsArena *arena = batch->worker->arena;
  PsTally *tally = ps_arena_new(arena, PsTally, 1);
  *tally = tally_of_lanes(batch);
  g_assert(tally->n_lanes > 0);
  tally->tables = ps_arena_new(arena, Table, n_grids);
  for (guint i = 0; i < tally->n_lanes && tally->lanes[i].input != NULL; i++)
    ps_batch_read(batch, tally->lanes[i].input);
  batch->n_wanted = MIN(batch->n_wanted, tally->capacity / 4);

  guint64 most_shared =
      MIN(batch->matches->n_matches / MATCHES_PER_SHARED_CELL, MAX_SHARED_CELLS / tally->n_lanes);
  qsort(grids, n_grids, sizeof *grids, compare_sizes);
  for (guint i = 0; i < n_grids;) {
    Table *table = &tally->tables[tally->n_tables++];
    *table = (Table){&grids[i], 1, grids[i].n_cells, NULL, 0};
    for (i++; i < n_grids && grids[i - 1].cuts == NULL &&
              (table->n_cells == 1 || (guint64)table->n_cells * grids[i].n_cells <= most_shared);
         i++, table->n_grids++)
      table->n_cells *= grids[i].n_cells;
    gsize n_words = (gsize)table->n_cells * tally->n_lanes;
    table->stride = table->n_cells <= FEW_CELLS ? n_words : 0;
    table->cells = ps_arena_new0(arena, guint64, n_words + (PS_TALLY_COPIES - 1) * table->stride);
  }
  return tally;
}

void ps_tally_add(PsTally *tally, PsBatch *batch) {
  PsArena *arena = batch->worker->arena;
  if (tally->n_held + batch->n_matches > tally->capacity) ps_tally_flush(tally, batch);
  tally->n_held += batch->n_matches;
  const guint32 **codes = ps_arena_take(arena, tally->n_lanes * sizeof(gconstpointer));
  for (guint lane = 0; lane < tally->n_lanes; lane++)
    codes[lane] = tally->lanes[lane].input != NULL
                      ? ps_batch_shared_codes(batch, tally->lanes[lane].input)
                      : NULL;

  PsLookahead ahead = ps_lookahead_init(
      batch, (batch->n_matches / STEP_MATCHES + 1) * tally->n_tables * tally->n_lanes);
  for (const Table *table = tally->tables; table < tally->tables + tally->n_tables; table++) {
    g_auto(PsArenaMark) mark = ps_arena_mark(arena);
    const guint32 *at = ps_grids_find_cells(table->grids, table->n_grids, batch);
    for (guint lane = 0; lane < tally->n_lanes; lane++)
      for (guint32 i = 0; i < batch->n_matches; i += STEP_MATCHES) {
        ps_lookahead_step(&ahead);
        batch->worker->run->kernels->tally(
            table->cells + (gsize)lane * table->n_cells, table->stride, at + i,
            codes[lane] != NULL ? codes[lane] + i : NULL,
            (guint64)1 << tally->lanes[lane].count_shift, MIN(batch->n_matches - i, STEP_MATCHES));
      }
  }
}

/* The cells of a grid that hold something, as a note has them. */
typedef struct {
  guint32 grouping, n_cells;
  guint64 words[]; /* lane after lane; then the number of each cell, in 32 bits */
} Sheaf;

static guint32 *numbers_of(const Sheaf *sheaf, guint n_lanes) {
  return (guint32 *)(sheaf->words + (gsize)sheaf->n_cells * n_lanes);
}

static gsize measure_sheaf(guint32 n_cells, guint n_lanes) {
  return sizeof(Sheaf) + ((gsize)n_cells * n_lanes + (n_cells + 1) / 2) * sizeof(guint64);
}

static void add_lane_to_groups(Lane lane, const guint64 *words, const guint32 *indexes, guint32 n,
                               const PsGroups *groups, guint accumulator) {
  guint8 *states = ps_groups_state(groups, 0, accumulator);
  gsize stride = groups->row_bytes;
  gint64 base = lane.input != NULL ? lane.input->column.coding.min : 0;
  for (guint32 i = 0; i < n; i++) {
    PsSum *state = (PsSum *)(states + indexes[i] * stride);
    guint64 count = words[i] >> lane.count_shift;
    state->count += count;
    state->sum += (PsInt128)base * (gint64)count + (words[i] - (count << lane.count_shift));
  }
}

static void add_sheaf(const PsTally *tally, const Sheaf *sheaf, PsPartial *partial,
                      const PsBatch *batch) {
  const PsPlan *plan = partial->run->plan;
  PsGroups *groups = &partial->groups[sheaf->grouping];
  guint32 n = sheaf->n_cells, *indexes = ps_arena_new(batch->worker->arena, guint32, n);
  if (groups->n_keys == 1 && ps_key_is_column(ps_grouping_key(groups->grouping, 0)))
    ps_groups_reserve(groups, n);
  ps_grid_find_groups(&(PsGrid){.groups = groups}, batch,
                      memcpy(indexes, numbers_of(sheaf, tally->n_lanes), n * sizeof *indexes), n);
  /* A facet leaves out only the code for missing, which is the last. */
  if (n > 0 && indexes[n - 1] == PS_NO_GROUP) n--;
  if (n == 0) return;
  guint count_shift = tally->lanes[0].count_shift;
  for (guint32 i = 0; i < n; i++)
    ps_groups_at(groups, indexes[i])->n_records += sheaf->words[i] >> count_shift;
  /* A count can come from any lane, because nothing reads the sum in its state. */
  for (guint k = 0, n_sums = 0; k < plan->accumulators->len; k++) {
    gsize lane = is_sum(plan, k) ? n_sums++ : 0;
    add_lane_to_groups(tally->lanes[lane], sheaf->words + lane * sheaf->n_cells, indexes, n, groups,
                       k);
  }
}

/* @cells has the grid's cells, with @stride from one lane to the next. */
static void flush_grid(const PsTally *tally, const PsGrid *grid, const guint64 *cells, gsize stride,
                       const PsBatch *batch) {
  PsWorker *worker = batch->worker;
  guint32 *used = ps_arena_new(worker->arena, guint32, grid->n_cells), n_used = 0;
  for (guint32 cell = 0, n_cells = grid->n_cells; cell < n_cells; cell++) {
    used[n_used] = cell;
    n_used += cells[cell] != 0;
  }
  gsize n_bytes = measure_sheaf(n_used, tally->n_lanes);
  Sheaf *sheaf = ps_arena_take(worker->arena, n_bytes);
  *sheaf = (Sheaf){(guint32)(grid->groups - worker->partial->groups), n_used};
  for (gsize lane = 0; lane < tally->n_lanes; lane++)
    for (guint32 i = 0; i < n_used; i++)
      sheaf->words[lane * n_used + i] = cells[lane * stride + used[i]];
  for (guint32 i = 0; grid->cuts != NULL && i < n_used; i++)
    used[i] = ps_cuts_first_code(grid->cuts, used[i]);
  memcpy(numbers_of(sheaf, tally->n_lanes), used, n_used * sizeof *used);

  PsDrafting *drafting = worker->drafting;
  if (drafting != NULL && drafting->tallies->len <= PS_LARGEST_NOTE_BYTES)
    ps_put(drafting->tallies, sheaf, n_bytes);
  add_sheaf(tally, sheaf, drafting != NULL ? drafting->whole : worker->partial, batch);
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

static void fold_copies(const Table *table) {
  for (gsize copy = 1; copy < PS_TALLY_COPIES; copy++)
    for (gsize i = 0; i < table->stride; i++) {
      table->cells[i] += table->cells[copy * table->stride + i];
      table->cells[copy * table->stride + i] = 0;
    }
}

void ps_tally_flush(PsTally *tally, const PsBatch *batch) {
  for (const Table *table = tally->tables; table < tally->tables + tally->n_tables; table++) {
    g_auto(PsArenaMark) mark = ps_arena_mark(batch->worker->arena);
    fold_copies(table);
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

void ps_tally_replay(PsWorker *worker, gconstpointer copied, gsize n_bytes) {
  if (n_bytes == 0) return;
  PsBatch batch = ps_batch_init(worker, &(PsMatches){0});
  if (!ps_batch_open_measures(&batch)) return;
  PsTally tally = tally_of_lanes(&batch);
  for (gsize at = 0; at < n_bytes;) {
    const Sheaf *sheaf = (const Sheaf *)((const guint8 *)copied + at);
    if (!ps_keys_open(&batch, ps_plan_grouping(worker->run->plan, sheaf->grouping))) return;
    add_sheaf(&tally, sheaf, worker->partial, &batch);
    at += measure_sheaf(sheaf->n_cells, tally.n_lanes);
  }
}
