#include "compute/scan/ps-ledger.h"

enum { LEAST_MATCHES_PER_CELL = 4, MAX_ENTRIES = 1 << 16 };

typedef struct {
  const PsGrid *grid;
  guint32 *n_records;     /* by cell */
  PsCodeMoments *entries; /* by accumulator, then cell */
} Page;

struct PsLedger {
  guint n_accumulators, n_pages;
  Page pages[];
};

gboolean ps_ledger_suits(const PsBatch *batch, const PsGrid *grid) {
  const PsPlan *plan = batch->worker->run->plan;
  for (guint i = 0; i < plan->accumulators->len; i++)
    if (!ps_codes_suffice(ps_plan_accumulator(plan, i)->kind, &ps_batch_measure(batch, i)->column))
      return FALSE;
  return grid->n_cells * LEAST_MATCHES_PER_CELL <= batch->matches->n_matches &&
         grid->n_cells * plan->accumulators->len <= MAX_ENTRIES;
}

PsLedger *ps_ledger_new(PsBatch *batch, const PsGrid *grids, guint n_grids) {
  PsArena *arena = batch->worker->arena;
  PsLedger *ledger = ps_arena_take(arena, sizeof *ledger + n_grids * sizeof(Page));
  *ledger = (PsLedger){batch->worker->run->plan->accumulators->len, n_grids};
  for (guint i = 0; i < ledger->n_accumulators; i++)
    ps_batch_read(batch, ps_batch_measure(batch, i));
  for (guint i = 0; i < n_grids; i++) {
    guint32 n_entries = grids[i].n_cells * ledger->n_accumulators;
    ledger->pages[i] = (Page){&grids[i], ps_arena_new0(arena, guint32, grids[i].n_cells),
                              ps_arena_new(arena, PsCodeMoments, n_entries)};
    for (guint32 k = 0; k < n_entries; k++) ledger->pages[i].entries[k] = PS_NO_CODE_MOMENTS;
  }
  return ledger;
}

static void enter(PsCodeMoments *entries, const guint32 *cells, const guint32 *codes,
                  guint64 max_code, guint32 n) {
  for (guint32 i = 0; i < n; i++)
    if (codes[i] <= max_code) ps_code_moments_add(&entries[cells[i]], codes[i]);
}

void ps_ledger_add(const PsLedger *ledger, PsBatch *batch) {
  PsArena *arena = batch->worker->arena;
  guint32 n_matches = batch->n_matches;
  const guint32 **codes = ps_arena_take(arena, ledger->n_accumulators * sizeof(gconstpointer));
  for (guint k = 0; k < ledger->n_accumulators; k++)
    codes[k] = ps_batch_codes(batch, ps_batch_measure(batch, k));
  for (const Page *page = ledger->pages; page < ledger->pages + ledger->n_pages; page++) {
    g_auto(PsArenaMark) mark = ps_arena_mark(arena);
    const guint32 *cells = ps_grids_find_cells(page->grid, 1, batch);
    for (guint32 i = 0; i < n_matches; i++) page->n_records[cells[i]]++;
    for (guint k = 0; k < ledger->n_accumulators; k++)
      enter(page->entries + (gsize)k * page->grid->n_cells, cells, codes[k],
            ps_batch_measure(batch, k)->column.coding.max_code, n_matches);
  }
}

void ps_ledger_flush(const PsLedger *ledger, const PsBatch *batch) {
  for (const Page *page = ledger->pages; page < ledger->pages + ledger->n_pages; page++) {
    const PsGrid *grid = page->grid;
    for (guint32 cell = 0; cell < grid->n_cells; cell++) {
      guint32 group =
          page->n_records[cell] > 0 ? ps_grid_find_group(grid, batch, cell) : PS_NO_GROUP;
      if (group == PS_NO_GROUP) continue;
      ps_groups_at(grid->groups, group)->n_records += page->n_records[cell];
      for (guint k = 0; k < ledger->n_accumulators; k++) {
        PsMoments moments = {0};
        ps_moments_add_codes(&moments, ps_batch_measure(batch, k)->column.coding.min,
                             &page->entries[k * grid->n_cells + cell]);
        ps_groups_add_moments(grid->groups, group, k, &moments);
      }
    }
  }
}
