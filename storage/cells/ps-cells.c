/* Opens the shards of PsCells, and sends each row's reads and writes to its own. */
#include "storage/cells/ps-cells-private.h"
#include "storage/cells/ps-merged-cursor.h"
#include "storage/cells/ps-upkeep.h"
#include "storage/segment/ps-key.h"

enum {
  /* The kernel caches the files, so the blocks' own cache only saves unpacking them. */
  CACHE_SHARE = 64,
  ALL_BUFFERS_BYTES = 64 << 20,
  MIN_SHARE_BYTES = 1 << 20,
};

static guint shard_of(const PsCells *cells, PsBlob row) {
  return ps_key_shard(XXH3_64bits(row.bytes, row.length), cells->store->n_shards);
}

static PsCellCursor *open_cursor(PsCellSource *source, const PsCellTable *table,
                                 const PsCellRange *range, G_GNUC_UNUSED GError **error) {
  const PsCells *cells = (PsCells *)source;
  gboolean is_one_row = ps_cell_range_is_one_row(range);
  return ps_merged_cursor_open(&cells->lives[is_one_row ? shard_of(cells, range->first) : 0],
                               is_one_row ? 1 : cells->store->n_shards, table, range,
                               g_get_real_time() / 1000, &cells->is_cancelled);
}

void ps_cells_cancel_reads(PsCells *cells) {
  cells->is_cancelled = TRUE;
}

PsCellSource *ps_cells_source(PsCells *cells) {
  return &cells->source;
}

static void warn_if_clock_is_ahead(const PsCells *cells) {
  gint64 last_ms = 0;
  for (guint i = 0; i < cells->store->n_shards; i++)
    last_ms = MAX(last_ms, ps_clock_ms(cells->shards[i]->clock));
  gint64 lead_s = (last_ms - g_get_real_time() / 1000) / 1000;
  if (lead_s > 0)
    g_printerr("promsel: cells were written when this machine's clock read %" G_GINT64_FORMAT
               " s later than now; new ones get that timestamp until it catches up\n",
               lead_s);
}

gboolean ps_cells_prepare_shards(PsCells *cells, GError **error) {
  if (cells->upkeep != NULL) return TRUE;
  PsStore *store = cells->store;
  PsLiveOptions options = {
      .create = store->format == PS_FORMAT_WITHOUT_CELLS,
      .truncates_log = cells->truncates_logs,
      .max_open_files = store->max_open_files,
      .cache_bytes = MAX(store->cache_bytes / CACHE_SHARE / store->n_shards, MIN_SHARE_BYTES),
      .buffer_bytes = MAX(ALL_BUFFERS_BYTES / store->n_shards, MIN_SHARE_BYTES),
  };
  for (guint i = 0; i < store->n_shards; i++) {
    g_autofree char *path = ps_store_cells_folder(store, i);
    if (cells->shards[i] == NULL) cells->shards[i] = ps_cell_shard_open(path, options, error);
    if (cells->shards[i] == NULL) return FALSE;
    cells->lives[i] = cells->shards[i]->live;
  }
  warn_if_clock_is_ahead(cells);
  if (options.create && !ps_store_upgrade(store, error)) return FALSE;
  cells->upkeep = ps_upkeep_start(cells);
  return TRUE;
}

static int compare_tables(gconstpointer a, gconstpointer b, G_GNUC_UNUSED gpointer data) {
  return ps_cell_table_name_compare(a, b);
}

static int compare_namespaces(gconstpointer a, gconstpointer b, G_GNUC_UNUSED gpointer data) {
  return strcmp(a, b);
}

PsCells *ps_cells_open(PsStore *store, PsCatalog *catalog, gboolean truncates_logs,
                       GError **error) {
  PsCells *cells = g_new0(PsCells, 1);
  cells->source.open = open_cursor;
  cells->store = store;
  cells->catalog = catalog;
  cells->truncates_logs = truncates_logs;
  cells->tables = g_tree_new_full(compare_tables, NULL, NULL, (GDestroyNotify)ps_cell_table_unref);
  cells->namespaces =
      g_tree_new_full(compare_namespaces, NULL, NULL, (GDestroyNotify)ps_namespace_free);
  gboolean is_open = ps_cell_catalog_read(cells, error);
  if (is_open && store->format != PS_FORMAT_WITHOUT_CELLS)
    is_open = ps_cells_prepare_shards(cells, error);
  else if (is_open && g_tree_nnodes(cells->tables) > 0)
    is_open = ps_fail(error, PS_ERROR_CORRUPT,
                      "%s has plain tables, but an older FORMAT file; restore that from a backup",
                      store->directory);
  if (!is_open) g_clear_pointer(&cells, ps_cells_free);
  return cells;
}

void ps_cells_free(PsCells *cells) {
  g_clear_pointer(&cells->upkeep, ps_upkeep_stop);
  for (guint i = 0; i < cells->store->n_shards; i++)
    g_clear_pointer(&cells->shards[i], ps_cell_shard_close);
  g_tree_unref(cells->tables);
  g_tree_unref(cells->namespaces);
  g_free(cells);
}

static gboolean must_sync(const PsCellTable *table, const PsMutation *mutation) {
  PsDurability durability =
      mutation->durability != PS_DURABILITY_DEFAULT ? mutation->durability : table->durability;
  return durability != PS_DURABILITY_SKIP_WAL && durability != PS_DURABILITY_ASYNC_WAL;
}

/* One call's writes. */
typedef struct {
  PsCells *cells;
  const PsCellTable *table;
  guint64 n_bytes;
  guint8 must_sync[PS_MAX_SHARDS];
} Writer;

static gboolean write_to(Writer *writer, guint shard, PsMutation *const *mutations, guint n,
                         GError **error) {
  for (guint i = 0; i < n; i++) writer->must_sync[shard] |= must_sync(writer->table, mutations[i]);
  return n == 0 || ps_cell_shard_apply(writer->cells->shards[shard], writer->table, mutations, n,
                                       g_get_real_time() / 1000, &writer->n_bytes, error);
}

static gboolean write_one_by_one(Writer *writer, PsMutation *mutations, guint n, GError **error) {
  for (PsMutation *mutation = mutations; mutation < mutations + n; mutation++)
    if (!write_to(writer, shard_of(writer->cells, mutation->row), &mutation, 1, error))
      return FALSE;
  return TRUE;
}

static gboolean write_by_shard(Writer *writer, PsMutation *mutations, guint n, GError **error) {
  g_autofree guint *shards = g_new(guint, n);
  for (guint i = 0; i < n; i++) shards[i] = shard_of(writer->cells, mutations[i].row);
  g_autofree PsMutation **share = g_new(PsMutation *, n);
  for (guint shard = 0; shard < writer->cells->store->n_shards; shard++) {
    guint n_shared = 0;
    for (guint i = 0; i < n; i++)
      if (shards[i] == shard) share[n_shared++] = &mutations[i];
    if (!write_to(writer, shard, share, n_shared, error)) return FALSE;
  }
  return TRUE;
}

gboolean ps_cells_mutate(PsCells *cells, const PsCellTable *table, PsMutation *mutations,
                         guint n_mutations, GError **error) {
  gboolean is_blind = n_mutations > 1;
  guint64 n_bytes = 0;
  for (guint i = 0; i < n_mutations; i++) {
    if (!ps_mutation_validate(&mutations[i], table, error)) return FALSE;
    n_bytes += ps_mutation_bytes(&mutations[i], table);
    is_blind = is_blind && !ps_mutation_reads(&mutations[i]);
  }
  if (!ps_mutations_check_size(n_bytes, error)) return FALSE;
  Writer writer = {cells, .table = table};
  gboolean is_written = is_blind ? write_by_shard(&writer, mutations, n_mutations, error)
                                 : write_one_by_one(&writer, mutations, n_mutations, error);
  if (writer.n_bytes > 0) ps_upkeep_note_writes(cells->upkeep, table, writer.n_bytes);
  /* A check that did not hold waits too, as it may have seen a write that was not yet synced. */
  for (guint i = 0; i < cells->store->n_shards; i++)
    if (writer.must_sync[i] && !ps_live_sync(cells->lives[i], is_written ? error : NULL))
      is_written = FALSE;
  return is_written;
}
