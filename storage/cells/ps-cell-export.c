/* A place is the last cell that was given, without its value. If its row has been given whole, it
 * has no family either. */
#include "storage/cells/ps-cell-export.h"

#include "storage/cells/ps-cell-walk.h"
#include "storage/cells/ps-cells-private.h"

enum {
  PAGE_BYTES = 4 << 20,
  MAX_PAGE_BYTES = 16 << 20, /* with one more cell, it still fits in a call */
  LONGEST_PAGE_US = 100000,  /* as a shard's move waits for it */
};

static void put_exported(GString *out, const PsExportedCell *exported) {
  ps_put_blob(out, exported->row);
  ps_put_blob(out, exported->cell.family);
  ps_put_blob(out, exported->cell.qualifier);
  ps_put_u64(out, (guint64)exported->cell.timestamp);
  ps_put_u64(out, (guint64)exported->ttl_ms);
  ps_put_blob(out, exported->cell.value);
}

gboolean ps_exported_cell_take(PsReader *page, PsExportedCell *exported) {
  if (page->n_left == 0) return FALSE;
  exported->row = ps_take_blob(page);
  exported->cell.family = ps_take_blob(page);
  exported->cell.qualifier = ps_take_blob(page);
  exported->cell.timestamp = (gint64)ps_take_u64(page);
  exported->ttl_ms = (gint64)ps_take_u64(page);
  exported->cell.value = ps_take_blob(page);
  return !page->failed;
}

/* Whether @cell is not after @last, which is in the same row. If so, the walk hurries on. */
static gboolean pass_if_given(PsCellWalk *walk, const PsCell *cell, const PsCell *last) {
  int order = ps_cell_compare_columns(cell, last);
  if (order < 0)
    ps_cell_walk_skip_to_column(
        walk, ps_blob_equal(cell->family, last->family) ? last->qualifier : (PsBlob){0});
  return order < 0 || (order == 0 && cell->timestamp >= last->timestamp);
}

/* Returns: whether the row was given to its end. If not, it has set @place. */
static gboolean export_row(PsCellWalk *walk, const PsExportedCell *last, GString *page,
                           GString *place) {
  PsBlob row = ps_cell_walk_row(walk);
  gboolean is_resumed = ps_blob_equal(row, last->row);
  for (const PsFoundCell *found; (found = ps_cell_walk_next_cell(walk)) != NULL;) {
    if (is_resumed && pass_if_given(walk, &found->cell, &last->cell)) continue;
    PsExportedCell exported = {row, found->cell, walk->family.entry.ttl_ms};
    put_exported(page, &exported);
    if (page->len < MAX_PAGE_BYTES) continue;
    exported.cell.value = (PsBlob){0};
    put_exported(place, &exported);
    return FALSE;
  }
  return TRUE;
}

/* Leaves @place empty at the end of the shard. */
static void export_rows(PsCellWalk *walk, const PsExportedCell *last, GString *page,
                        GString *place) {
  gint64 until_us = g_get_monotonic_time() + LONGEST_PAGE_US;
  while (ps_cell_walk_next_row(walk) && export_row(walk, last, page, place)) {
    if (page->len < PAGE_BYTES && g_get_monotonic_time() < until_us) continue;
    put_exported(place, &(PsExportedCell){.row = ps_cell_walk_row(walk)});
    return;
  }
}

gboolean ps_cells_export(PsCells *cells, guint shard, const PsCellTable *table, PsBlob after,
                         GString *out, GError **error) {
  if (!ps_cells_check_running(cells, error)) return FALSE;
  PsReader reader = ps_reader_of_blob(after);
  PsExportedCell last = {0};
  if (after.length > 0 && !ps_exported_cell_take(&reader, &last))
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                   "that is no place in a table; give the one that came with the last page");
  guint n_families = table->families->len;
  g_autofree PsFamilyChoice *families = g_new(PsFamilyChoice, n_families);
  for (guint i = 0; i < n_families; i++)
    families[i] = (PsFamilyChoice){table->families->pdata[i], .time = PS_ALL_TIME};
  PsCellRange range = {last.row, .excludes_first = last.cell.family.length == 0,
                       .families = families, .n_families = n_families};

  g_autoptr(GString) page = g_string_new(NULL), place = g_string_new(NULL);
  PsCellWalk walk;
  ps_cell_walk_open(&walk, cells->lives[shard], table, &range, g_get_real_time() / 1000);
  export_rows(&walk, &last, page, place);
  if (!ps_cell_walk_close(&walk, error)) return FALSE;
  ps_put_blob(out, ps_blob_of_string(page));
  ps_put_blob(out, place->len > 0 ? ps_blob_of_string(place) : (PsBlob){0});
  return TRUE;
}

PsCells *ps_cells_open_to_export(PsStore *store, PsCatalog *catalog, GError **error) {
  PsCells *cells = ps_cells_open_routed(store, catalog, FALSE, NULL, error);
  for (guint i = 0; cells != NULL && g_tree_nnodes(cells->tables) > 0 && i < store->n_shards; i++) {
    g_autofree char *path = ps_store_cells_folder(store, i);
    cells->shards[i] = ps_cell_shard_open(path, ps_cells_live_options(store), error);
    if (cells->shards[i] != NULL)
      cells->lives[i] = cells->shards[i]->live;
    else
      g_clear_pointer(&cells, ps_cells_free);
  }
  return cells;
}
