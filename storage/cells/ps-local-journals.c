#include "storage/cells/ps-local-journals.h"

#include "storage/cells/ps-cells-private.h"
#include "storage/journal/ps-journal.h"

typedef struct {
  PsJournals journals;
  PsStore *store;
  PsCells *cells;
  _Atomic gboolean is_prepared;

  GMutex lock;                        /* the rest */
  PsCellShard *opened[PS_MAX_SHARDS]; /* without @cells */
} Local;

static gboolean prepare(PsJournals *journals, GError **error) {
  Local *self = (Local *)journals;
  if (self->cells == NULL)
    return ps_fail(error, PS_ERROR_REFUSED, "%s is open for reading only; open it for writing",
                   self->store->directory);
  if (!ps_cells_open_all_shards(self->cells, error) ||
      !ps_store_upgrade(self->store, PS_FORMAT_WITH_JOURNALS, error))
    return FALSE;
  self->is_prepared = TRUE;
  return TRUE;
}

static gboolean is_writable(const Local *self) {
  return self->is_prepared && self->cells != NULL;
}

static gboolean submit(PsJournals *journals, guint shard, const GString *operation,
                       GString *outcome, GError **error) {
  Local *self = (Local *)journals;
  if (!is_writable(self))
    return ps_fail(error, PS_ERROR_CORRUPT,
                   "%s has online writes, but an older FORMAT file; restore that from a backup",
                   self->store->directory);
  return ps_cells_apply_to_journal(self->cells, shard, ps_blob_of_string(operation), outcome,
                                   error);
}

static gboolean sync_shards(PsJournals *journals, PsShardSet shards, GError **error) {
  Local *self = (Local *)journals;
  PS_FOR_EACH_SHARD (shard, &shards)
    if (is_writable(self) && !ps_live_sync(self->cells->lives[shard], error)) return FALSE;
  return TRUE;
}

static PsLive *find_database(Local *self, guint shard, GError **error) {
  if (self->cells != NULL) return self->cells->lives[shard];
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->lock);
  if (self->opened[shard] == NULL) {
    g_autofree char *path = ps_store_cells_folder(self->store, shard);
    self->opened[shard] = ps_cell_shard_open(path, ps_cells_live_options(self->store), error);
  }
  return self->opened[shard] != NULL ? self->opened[shard]->live : NULL;
}

static gboolean ask(PsJournals *journals, PsShardSet shards, const GString *question,
                    G_GNUC_UNUSED PsFreshness freshness, GString *const *answers, GError **error) {
  Local *self = (Local *)journals;
  PS_FOR_EACH_SHARD (shard, &shards) {
    PsLive *live = NULL;
    if (self->is_prepared && (live = find_database(self, shard, error)) == NULL) return FALSE;
    if (!ps_journal_answer(live, ps_blob_of_string(question), answers[shard], error)) return FALSE;
  }
  return TRUE;
}

static gboolean erase_traces(PsJournals *journals, GError **error) {
  Local *self = (Local *)journals;
  for (guint i = 0; is_writable(self) && i < self->store->n_shards; i++)
    if (!ps_journal_erase_traces(self->cells->lives[i], error)) return FALSE;
  return TRUE;
}

PsJournals *ps_local_journals_new(PsStore *store, PsCells *cells) {
  Local *self = g_new(Local, 1);
  *self = (Local){{prepare, submit, sync_shards, ask, erase_traces},
                  store,
                  cells,
                  .is_prepared = store->format >= PS_FORMAT_WITH_JOURNALS};
  return &self->journals;
}

void ps_local_journals_free(PsJournals *journals) {
  Local *self = (Local *)journals;
  for (guint i = 0; i < self->store->n_shards; i++)
    g_clear_pointer(&self->opened[i], ps_cell_shard_close);
  g_free(self);
}
