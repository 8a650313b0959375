/* Shard by shard, each file that a kept edition reads. Then each fault is told once, with all that
 * it touches. */
#include "storage/shard/ps-inventory.h"
#include "storage/verify/ps-check-segment.h"
#include "storage/verify/ps-verify-private.h"

enum { CACHE_BYTES = 96 << 20 }; /* more than a segment's carried measures can take */

typedef struct {
  char *cause, *path;
} Fault;

static void fault_free(gpointer data) {
  Fault *fault = data;
  g_free(fault->cause);
  g_free(fault->path);
  g_free(fault);
}

static int compare_ids(gconstpointer a, gconstpointer b, G_GNUC_UNUSED gpointer data) {
  return (a > b) - (a < b);
}

typedef struct {
  PsVerification *verification;
  GTree *faults; /* by the file's id */
  guint shard;
  PsDatabase *database; /* NULL if a member has none */
  PsCache *cache;
  GHashTable *files; /* the ids that have been met */
} Round;

static gboolean has_fault(GTree *faults, guint64 id) {
  return g_tree_lookup(faults, GSIZE_TO_POINTER(id)) != NULL;
}

static void note_fault(Round *round, guint64 id, PsFamily family, const GError *error) {
  PsStore *store = round->verification->store;
  Fault fault = {ps_verify_cause(error), ps_store_path_of(store, id, family)};
  g_tree_insert(round->faults, GSIZE_TO_POINTER(id), g_memdup2(&fault, sizeof fault));
  if (store->cluster_id != NULL) ps_store_report_damaged(store, round->shard, id);
}

static gboolean check_checksums(Round *round, guint64 id) {
  g_autoptr(GError) error = NULL;
  if (round->database == NULL ||
      ps_store_size_of(round->verification->store, round->shard, id) == 0)
    ps_set_error(&error, PS_ERROR_CORRUPT,
                 "segment %016" G_GINT64_MODIFIER "x of shard %u is missing", id, round->shard);
  PsFamily family = PS_FAMILY_INDEX;
  if (error == NULL && ps_segment_check_file(round->database, id, family, &error))
    ps_segment_check_file(round->database, id, family = PS_FAMILY_DATA, &error);
  if (error != NULL) note_fault(round, id, family, error);
  return error == NULL;
}

/* Returns: whether file @id is sound so far. Sets @is_new unless it has been met before. */
static gboolean meet(Round *round, guint64 id, gboolean *is_new) {
  *is_new = g_hash_table_add(round->files, GSIZE_TO_POINTER(id));
  round->verification->n_segments += (guint64)*is_new;
  return *is_new ? check_checksums(round, id) : !has_fault(round->faults, id);
}

static void check_segment(Round *round, const PsSlice *slice, const char *partition,
                          const PsSchema *schema) {
  gboolean is_new;
  if (!meet(round, slice->segment, &is_new)) return;
  g_auto(PsPins) pins = ps_pins_init(round->cache);
  const PsSegment *segment = ps_segment_get(round->database, slice->segment, &pins);
  if (segment != NULL) ps_check_slice(segment, slice, partition, schema, &pins);
  if (is_new && pins.error == NULL) ps_check_columns(segment, &pins);
  if (is_new && pins.error == NULL) ps_check_levels(segment, schema, &pins);
  if (pins.error != NULL) note_fault(round, slice->segment, PS_FAMILY_INDEX, pins.error);
}

static void check_mask(Round *round, const PsSlice *slice) {
  if (slice->mask_file == 0 || !meet(round, slice->mask_file, &(gboolean){FALSE})) return;
  g_auto(PsPins) pins = ps_pins_init(round->cache);
  ps_check_mask(slice, round->database, &pins);
  if (pins.error != NULL) note_fault(round, slice->mask_file, PS_FAMILY_INDEX, pins.error);
}

static const char *partition_of(const PsVersion *edition, const PsPlacedSlice *placed) {
  return ((const PsPartition *)edition->partitions->pdata[placed->partition])->name;
}

static void check_table(Round *round, const GPtrArray *editions) {
  g_autoptr(GTree) checked = g_tree_new((GCompareFunc)ps_slice_compare_masked);
  for (guint i = 0; i < editions->len; i++) {
    const PsVersion *edition = editions->pdata[i];
    for (guint k = 0; k < edition->placed->len && !*round->verification->is_cancelled; k++) {
      PsPlacedSlice *placed = &g_array_index(edition->placed, PsPlacedSlice, k);
      if (placed->slice.shard != round->shard || g_tree_lookup(checked, &placed->slice)) continue;
      g_tree_insert(checked, &placed->slice, placed);
      check_segment(round, &placed->slice, partition_of(edition, placed), edition->schema);
      check_mask(round, &placed->slice);
    }
  }
}

/* A store that only reads has just opened its files, which a writer may since have removed. */
static void check_shard(PsVerification *self, guint shard, const GArray *tables, GTree *faults) {
  PsStore *store = self->store;
  g_autoptr(GError) error = NULL;
  g_autoptr(PsDatabase) fresh = NULL;
  if (store->is_writable && store->shards[shard] != NULL &&
      (fresh = ps_store_open_shard_afresh(store, shard, &error)) == NULL) {
    g_autofree char *folder = ps_store_shard_folder(store, shard);
    ps_verify_report(self, PS_HARMED_FILES, NULL, folder, error);
  }
  g_autoptr(GHashTable) files = g_hash_table_new(NULL, NULL);
  Round round = {
      self, faults, shard, fresh != NULL ? fresh : store->shards[shard], ps_cache_new(CACHE_BYTES),
      files};
  for (guint i = 0; i < tables->len; i++)
    check_table(&round, g_array_index(tables, PsVerifiedTable, i).editions);
  ps_cache_free(round.cache);
}

/* What one file's fault touches. */
typedef struct {
  GArray *versions;
  GPtrArray *partitions;
  gboolean is_current;
} Reach;

static void reach_free(gpointer data) {
  Reach *reach = data;
  g_array_unref(reach->versions);
  g_ptr_array_unref(reach->partitions);
  g_free(reach);
}

static void extend_reach(GTree *reaches, guint64 id, const PsVersion *edition,
                         const char *partition, gboolean is_current) {
  Reach *reach = g_tree_lookup(reaches, GSIZE_TO_POINTER(id));
  if (reach == NULL) {
    reach = g_new(Reach, 1);
    *reach = (Reach){g_array_new(FALSE, FALSE, sizeof(guint64)), g_ptr_array_new(), is_current};
    g_tree_insert(reaches, GSIZE_TO_POINTER(id), reach);
  }
  GArray *versions = reach->versions;
  if (versions->len == 0 ||
      g_array_index(versions, guint64, versions->len - 1) != edition->change.version)
    g_array_append_val(versions, edition->change.version);
  if (edition->schema->partition_by != 0 &&
      !g_ptr_array_find_with_equal_func(reach->partitions, partition, g_str_equal, NULL))
    g_ptr_array_add(reach->partitions, (gpointer)partition);
}

/* Returns: whether @edition reads any file with a fault. */
static gboolean trace_faults(GTree *faults, const PsVersion *edition, gboolean is_current,
                             GTree *reaches) {
  gboolean is_touched = FALSE;
  for (guint i = 0; i < edition->placed->len; i++) {
    const PsPlacedSlice *placed = &g_array_index(edition->placed, PsPlacedSlice, i);
    const guint64 ids[] = {placed->slice.segment, placed->slice.mask_file};
    for (gsize k = 0; k < G_N_ELEMENTS(ids); k++) {
      if (!has_fault(faults, ids[k])) continue;
      extend_reach(reaches, ids[k], edition, partition_of(edition, placed), is_current);
      is_touched = TRUE;
    }
  }
  return is_touched;
}

static void report_table(const PsVerification *self, const PsVerifiedTable *table, GTree *faults) {
  g_autoptr(GTree) reaches = g_tree_new_full(compare_ids, NULL, NULL, reach_free);
  guint64 sound = 0, last_touched = 0;
  for (guint i = 0; i < table->editions->len; i++) {
    const PsVersion *edition = table->editions->pdata[i];
    if (trace_faults(faults, edition, i == 0, reaches)) last_touched = edition->change.version;
    if (sound == 0) sound = edition->change.version;
    if (sound == last_touched) sound = 0;
  }
  for (GTreeNode *node = g_tree_node_first(reaches); node != NULL; node = g_tree_node_next(node)) {
    const Fault *fault = g_tree_lookup(faults, g_tree_node_key(node));
    const Reach *reach = g_tree_node_value(node);
    self->report(&(PsProblem){PS_HARMED_SEGMENT, fault->cause, table->name, fault->path,
                              reach->versions, reach->partitions, reach->is_current,
                              ps_version_is_live(table->editions->pdata[0]), sound},
                 self->data);
  }
}

void ps_verify_segments(PsVerification *self, const GArray *tables) {
  g_autoptr(GTree) faults = g_tree_new_full(compare_ids, NULL, NULL, fault_free);
  PS_FOR_EACH_SHARD (shard, &self->shards) check_shard(self, shard, tables, faults);
  for (guint i = 0; i < tables->len && g_tree_nnodes(faults) > 0; i++)
    report_table(self, &g_array_index(tables, PsVerifiedTable, i), faults);
}
