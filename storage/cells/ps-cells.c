/* Opens the shards of PsCells, and sends each row's reads and writes to its own. */
#include "storage/cells/ps-cells-private.h"
#include "storage/cells/ps-merged-cursor.h"
#include "storage/cells/ps-upkeep.h"
#include "storage/journal/ps-journal.h"
#include "storage/segment/ps-key.h"
#include "storage/value/ps-arrays.h"
#include "storage/value/ps-event.h"
#include "storage/value/ps-memory.h"

enum {
  /* The kernel caches the files, so the blocks' own cache only saves unpacking them. */
  CACHE_SHARE = 64,
  ALL_BUFFERS_BYTES = 64 << 20,
  BUFFERS_SHARE_OF_CAP = 64,
  MIN_SHARE_BYTES = 1 << 20,
};

guint ps_cells_shard_of(const PsCells *cells, PsBlob row) {
  return ps_key_shard(XXH3_64bits(row.bytes, row.length), cells->store->n_shards);
}

static PsCellCursor *open_cursor(PsCellSource *source, const PsCellTable *table,
                                 const PsCellRange *range, G_GNUC_UNUSED GError **error) {
  const PsCells *cells = (PsCells *)source;
  gboolean is_one_row = ps_cell_range_is_one_row(range);
  return ps_merged_cursor_open(
      &cells->lives[is_one_row ? ps_cells_shard_of(cells, range->first) : 0],
      is_one_row ? 1 : cells->store->n_shards, table, range, g_get_real_time() / 1000,
      &cells->is_cancelled);
}

PsCellCursor *ps_cells_read_here(PsCells *cells, PsShardSet shards, const PsCellTable *table,
                                 const PsCellRange *range) {
  PsLive *lives[PS_MAX_SHARDS];
  guint n_lives = 0;
  PS_FOR_EACH_SHARD (shard, &shards) lives[n_lives++] = cells->lives[shard];
  return ps_merged_cursor_open(lives, n_lives, table, range, g_get_real_time() / 1000,
                               &cells->is_cancelled);
}

gboolean ps_cells_check_running(const PsCells *cells, GError **error) {
  return ps_check_uncancelled(&cells->is_cancelled, error);
}

void ps_cells_cancel_reads(PsCells *cells) {
  cells->is_cancelled = TRUE;
}

PsCellSource *ps_cells_source(PsCells *cells) {
  return cells->router != NULL ? &cells->router->source : &cells->source;
}

static void warn_if_clock_is_ahead(guint64 clock) {
  gint64 lead_s = (ps_clock_ms(clock) - g_get_real_time() / 1000) / 1000;
  if (lead_s > 0)
    ps_tell(PS_WARNING, "clock_behind",
            "cells were written when this machine's clock read %" G_GINT64_FORMAT
            " s later than now; new ones get that timestamp until it catches up",
            lead_s);
}

PsLiveOptions ps_cells_live_options(const PsStore *store) {
  return (PsLiveOptions){
      .is_read_only = !store->is_writable,
      .max_open_files = store->max_open_files,
      .cache_bytes = MAX(store->cache_bytes / CACHE_SHARE / store->n_shards, MIN_SHARE_BYTES),
      .buffer_bytes =
          MAX(ps_memory_within_cap(ALL_BUFFERS_BYTES, BUFFERS_SHARE_OF_CAP) / store->n_shards,
              MIN_SHARE_BYTES),
  };
}

static PsCellShard *open_database(const PsCells *cells, const char *path, gboolean create,
                                  GError **error) {
  PsLiveOptions options = ps_cells_live_options(cells->store);
  options.create = create;
  options.truncates_log = cells->truncates_logs;
  return ps_cell_shard_open(path, options, error);
}

gboolean ps_cells_try_database(PsCells *cells, const char *path, gboolean is_new, GError **error) {
  PsCellShard *shard = open_database(cells, path, is_new, error);
  if (shard == NULL) return FALSE;
  ps_cell_shard_close(shard);
  return TRUE;
}

static void take_into_use(PsCells *cells, guint shard) {
  cells->lives[shard] = cells->shards[shard]->live;
  ps_upkeep_add_shard(cells->upkeep, shard, cells->shards[shard]);
}

gboolean ps_cells_attach(PsCells *cells, guint shard, const char *path, PsShardLog *log,
                         GError **error) {
  cells->shards[shard] = open_database(cells, path, FALSE, error);
  if (cells->shards[shard] == NULL) return FALSE;
  if (!ps_cell_shard_take_log(cells->shards[shard], log, error)) {
    g_clear_pointer(&cells->shards[shard], ps_cell_shard_close);
    return FALSE;
  }
  warn_if_clock_is_ahead(cells->shards[shard]->clock);
  take_into_use(cells, shard);
  return TRUE;
}

void ps_cells_detach(PsCells *cells, guint shard) {
  ps_upkeep_remove_shard(cells->upkeep, shard);
  cells->lives[shard] = NULL;
  g_clear_pointer(&cells->shards[shard], ps_cell_shard_close);
}

PsLive *ps_cells_database(PsCells *cells, guint shard) {
  return cells->lives[shard];
}

gboolean ps_cells_apply_to_journal(PsCells *cells, guint shard, PsBlob operation, GString *outcome,
                                   GError **error) {
  PsLive *live = cells->lives[shard];
  g_autoptr(PsLiveBatch) batch = ps_live_batch_new();
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&cells->shards[shard]->lock);
  return ps_journal_apply(live, operation, batch, outcome, error) &&
         ps_live_write(live, batch, error);
}

gboolean ps_cells_checkpoint(PsCells *cells, guint shard, const char *path, GError **error) {
  return ps_live_checkpoint(cells->lives[shard], path, error);
}

gboolean ps_cells_open_all_shards(PsCells *cells, GError **error) {
  if (cells->lives[0] != NULL) return TRUE;
  PsStore *store = cells->store;
  gboolean create = store->format == PS_FORMAT_WITHOUT_CELLS;
  guint64 clock = 0;
  for (guint i = 0; i < store->n_shards; i++) {
    g_autofree char *path = ps_store_cells_folder(store, i);
    if (cells->shards[i] == NULL) cells->shards[i] = open_database(cells, path, create, error);
    if (cells->shards[i] == NULL) return FALSE;
    clock = MAX(clock, cells->shards[i]->clock);
  }
  warn_if_clock_is_ahead(clock);
  if (!ps_store_upgrade(store, PS_FORMAT_WITH_CELLS, error)) return FALSE;
  for (guint i = 0; i < store->n_shards; i++) take_into_use(cells, i);
  return TRUE;
}

gboolean ps_cells_prepare_shards(PsCells *cells, GError **error) {
  if (cells->router == NULL) return ps_cells_open_all_shards(cells, error);
  return cells->router->prepare(cells->router, error);
}

static int compare_tables(gconstpointer a, gconstpointer b, G_GNUC_UNUSED gpointer data) {
  return ps_cell_table_name_compare(a, b);
}

PsCells *ps_cells_open_routed(PsStore *store, PsCatalog *catalog, gboolean truncates_logs,
                              PsCellRouter *router, GError **error) {
  PsCells *cells = g_new0(PsCells, 1);
  cells->source.open = open_cursor;
  cells->store = store;
  cells->catalog = catalog;
  cells->router = router;
  cells->upkeep = ps_upkeep_new(cells);
  cells->truncates_logs = truncates_logs;
  cells->tables = g_tree_new_full(compare_tables, NULL, NULL, (GDestroyNotify)ps_cell_table_unref);
  cells->namespaces =
      g_tree_new_full(ps_order_text_keys, NULL, NULL, (GDestroyNotify)ps_namespace_free);
  if (!ps_cell_catalog_follow(cells, error)) g_clear_pointer(&cells, ps_cells_free);
  return cells;
}

PsCells *ps_cells_open(PsStore *store, PsCatalog *catalog, gboolean truncates_logs,
                       GError **error) {
  PsCells *cells = ps_cells_open_routed(store, catalog, truncates_logs, NULL, error);
  if (cells == NULL) return NULL;
  gboolean is_open = TRUE;
  if (store->format != PS_FORMAT_WITHOUT_CELLS)
    is_open = ps_cells_open_all_shards(cells, error);
  else if (g_tree_nnodes(cells->tables) > 0)
    is_open = ps_fail(error, PS_ERROR_CORRUPT,
                      "%s has plain tables, but an older FORMAT file; restore that from a backup",
                      store->directory);
  if (!is_open) g_clear_pointer(&cells, ps_cells_free);
  return cells;
}

void ps_cells_free(PsCells *cells) {
  PsRegistry *registry = ps_catalog_registry(cells->catalog);
  ps_upkeep_stop(cells->upkeep);
  registry->unfollow(registry, cells);
  ps_upkeep_free(cells->upkeep);
  for (guint i = 0; i < cells->store->n_shards; i++)
    g_clear_pointer(&cells->shards[i], ps_cell_shard_close);
  g_tree_unref(cells->tables);
  g_tree_unref(cells->namespaces);
  g_free(cells->damaged_key);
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
    if (!write_to(writer, ps_cells_shard_of(writer->cells, mutation->row), &mutation, 1, error))
      return FALSE;
  return TRUE;
}

static gboolean write_by_shard(Writer *writer, PsMutation *mutations, guint n, GError **error) {
  g_autofree guint *shards = g_new(guint, n);
  for (guint i = 0; i < n; i++) shards[i] = ps_cells_shard_of(writer->cells, mutations[i].row);
  g_autofree PsMutation **share = g_new(PsMutation *, n);
  for (guint shard = 0; shard < writer->cells->store->n_shards; shard++) {
    guint n_shared = 0;
    for (guint i = 0; i < n; i++)
      if (shards[i] == shard) share[n_shared++] = &mutations[i];
    if (!write_to(writer, shard, share, n_shared, error)) return FALSE;
  }
  return TRUE;
}

/* What has been applied before the disk failed is not taken back. Returns: FALSE. */
static gboolean doubt_failure(const Writer *writer, GError **error) {
  if (writer->n_bytes == 0 || error == NULL || (*error)->domain != PS_ERROR) return FALSE;
  g_autoptr(GError) cause = g_steal_pointer(error);
  return ps_cell_fail(error, PS_CELL_ERROR_IN_DOUBT,
                      "some or all of the write may have been applied: %s", cause->message);
}

static gboolean write_all(Writer *writer, PsMutation *mutations, guint n_mutations,
                          GError **error) {
  PsCells *cells = writer->cells;
  gboolean is_blind = n_mutations > 1;
  for (guint i = 0; i < n_mutations && is_blind; i++) is_blind = !ps_mutation_reads(&mutations[i]);
  gboolean is_written = is_blind ? write_by_shard(writer, mutations, n_mutations, error)
                                 : write_one_by_one(writer, mutations, n_mutations, error);
  if (writer->n_bytes > 0) ps_upkeep_note_writes(cells->upkeep, writer->table, writer->n_bytes);
  /* A check that did not hold waits too, as it may have seen a write that was not yet synced. */
  for (guint i = 0; i < cells->store->n_shards; i++)
    if (writer->must_sync[i] && !ps_live_sync(cells->lives[i], is_written ? error : NULL))
      is_written = FALSE;
  return is_written || doubt_failure(writer, error);
}

gboolean ps_cells_mutate(PsCells *cells, const PsCellTable *table, PsMutation *mutations,
                         guint n_mutations, GError **error) {
  if (!ps_mutations_validate(table, mutations, n_mutations, error)) return FALSE;
  if (cells->router != NULL)
    return cells->router->mutate(cells->router, table, mutations, n_mutations, error);
  return write_all(&(Writer){cells, .table = table}, mutations, n_mutations, error);
}

gboolean ps_cells_mutate_here(PsCells *cells, PsShardSet shards, const PsCellTable *table,
                              PsMutation *mutations, guint n_mutations, GError **error) {
  for (guint i = 0; i < n_mutations; i++)
    if (!ps_shards_have(&shards, ps_cells_shard_of(cells, mutations[i].row)))
      return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                     "a row was sent to the wrong shard; run the same release on all members");
  return ps_mutations_validate(table, mutations, n_mutations, error) &&
         write_all(&(Writer){cells, .table = table}, mutations, n_mutations, error);
}
