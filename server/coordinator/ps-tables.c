/* Listing tables, and the changes that bring no new records. */
#include "server/coordinator/ps-live-private.h"
#include "storage/catalog/ps-editions.h"
#include "storage/schema/ps-fields.h"
#include "storage/shard/ps-inventory.h"
#include "storage/value/ps-event.h"

static guint64 measure(const PsCoordinator *coordinator, const PsVersion *version) {
  if (coordinator->cluster != NULL) return version->n_bytes;
  g_autoptr(GHashTable) files = g_hash_table_new(NULL, NULL);
  ps_version_list_files(version, files);
  guint64 n_bytes = 0;
  GHashTableIter next;
  g_hash_table_iter_init(&next, files);
  for (gpointer id, shard; g_hash_table_iter_next(&next, &id, &shard);)
    n_bytes += ps_store_size_of(coordinator->store, GPOINTER_TO_UINT(shard), GPOINTER_TO_SIZE(id));
  return n_bytes;
}

/* A list of tables is wanted while Kafka is down too, so the counts may then be behind. */
static PsTableInfo *info_new(PsCoordinator *coordinator, const char *name, const PsVersion *edition,
                             GError **error) {
  g_autoptr(PsVersion) snapshot =
      ps_coordinator_snapshot(coordinator, edition, TRUE, &(gboolean){FALSE}, error);
  g_autoptr(PsVersion) version =
      snapshot != NULL ? ps_coordinator_census(coordinator, snapshot, error) : NULL;
  if (version == NULL) return NULL;
  PsTableInfo *info = g_new(PsTableInfo, 1);
  *info = (PsTableInfo){g_strdup(name),
                        version->change.version,
                        version->change.time_us,
                        version->change.n_records,
                        measure(coordinator, edition),
                        ps_schema_ref(version->schema),
                        ps_partition_sizes_new()};
  for (guint i = 0; version->schema->partition_by != 0 && i < version->partitions->len; i++) {
    const PsPartition *partition = version->partitions->pdata[i];
    PsPartitionSize size = {g_strdup(partition->name), partition->n_records};
    g_array_append_val(info->partitions, size);
  }
  return info;
}

GPtrArray *ps_coordinator_tables(PsService *service, GError **error) {
  PsCoordinator *coordinator = ps_coordinator_of(service);
  ps_coordinator_confirm(coordinator);
  g_autoptr(GPtrArray) names = ps_catalog_names(coordinator->catalog);
  g_autoptr(GPtrArray) tables = g_ptr_array_new_with_free_func((GDestroyNotify)ps_table_info_free);
  for (guint i = 0; i < names->len; i++) {
    g_autoptr(PsVersion) version = NULL;
    if (!ps_catalog_current(coordinator->catalog, names->pdata[i], &version, error)) return NULL;
    if (version == NULL) continue;
    PsTableInfo *info = info_new(coordinator, names->pdata[i], version, error);
    if (info == NULL) return NULL;
    g_ptr_array_add(tables, info);
  }
  return g_steal_pointer(&tables);
}

GPtrArray *ps_coordinator_plain_tables(PsService *service, GError **error) {
  ps_coordinator_confirm(ps_coordinator_of(service));
  return ps_catalog_plain_names(ps_coordinator_of(service)->catalog, error);
}

PsTableInfo *ps_coordinator_describe(PsService *service, const char *table, GError **error) {
  PsCoordinator *coordinator = ps_coordinator_of(service);
  gboolean is_confirmed = ps_coordinator_confirm(coordinator);
  g_autoptr(PsVersion) version = ps_catalog_version(coordinator->catalog, table, 0, error);
  ps_doubt_absence(is_confirmed, error);
  return version != NULL ? info_new(coordinator, table, version, error) : NULL;
}

GPtrArray *ps_coordinator_history(PsService *service, const char *table, GError **error) {
  PsCoordinator *coordinator = ps_coordinator_of(service);
  gboolean is_confirmed = ps_coordinator_confirm(coordinator);
  g_autoptr(GPtrArray) versions = ps_catalog_history(coordinator->catalog, table, error);
  ps_doubt_absence(is_confirmed, error);
  if (versions == NULL) return NULL;
  GPtrArray *changes = g_ptr_array_new_with_free_func((GDestroyNotify)ps_change_free);
  for (guint i = 0; i < versions->len; i++)
    g_ptr_array_add(changes, ps_version_copy_change(versions->pdata[i]));
  return changes;
}

static gboolean changes_types(const PsSchema *older, const PsSchema *newer) {
  for (guint i = 0; i < older->columns->len; i++) {
    const PsColumn *was = older->columns->pdata[i], *now = ps_schema_column(newer, was->id);
    if (now != NULL && !ps_type_equal(was->type, now->type)) return TRUE;
  }
  return FALSE;
}

/* A directory's format includes all before it. A cluster has only its catalog's mark. */
static gboolean raise_format(const PsCoordinator *coordinator, const PsSchema *schema,
                             GError **error) {
  return coordinator->cluster != NULL || !ps_schema_is_nested(schema) ||
         (coordinator->journals->prepare(coordinator->journals, error) &&
          ps_store_upgrade(coordinator->store, PS_FORMAT_WITH_NESTING, error));
}

static void tell_of(const char *table, const PsChange *change) {
  PsFact facts[] = {ps_text_fact("table", table),
                    ps_text_fact("action", change->action),
                    ps_number_fact("version", (gint64)change->version),
                    ps_number_fact("added", (gint64)change->n_added),
                    ps_number_fact("removed", (gint64)change->n_removed),
                    ps_number_fact("records", (gint64)change->n_records)};
  ps_event_emit(&(PsEvent){PS_INFO, "table_changed", "changed", facts, G_N_ELEMENTS(facts)});
}

PsChange *ps_changing_commit(PsChanging *changing, PsVersion *next, GError **error) {
  if (next == NULL) return NULL;
  if (next->change.unchanged) return ps_version_copy_change(next);
  const PsCoordinator *coordinator = changing->coordinator;
  g_autoptr(PsVersion) final =
      ps_version_is_live(next) && changes_types(changing->current->schema, next->schema)
          ? ps_changing_fence(changing, next, error)
          : ps_version_ref(next);
  if (final == NULL || !raise_format(coordinator, final->schema, error) ||
      (coordinator->cluster != NULL &&
       !ps_cluster_secure(coordinator->cluster, final, &final->n_bytes, error)) ||
      !ps_catalog_swap(coordinator->catalog, changing->table, changing->current, final, error))
    return NULL;
  tell_of(changing->table, &final->change);
  return ps_version_copy_change(final);
}

/* Ends a change, and frees what it has left unused. */
static PsChange *conclude(PsChanging *changing, PsChange *change) {
  PsCoordinator *coordinator = changing->coordinator;
  ps_changing_clear(changing);
  if (coordinator != NULL) ps_coordinator_collect(coordinator);
  return change;
}

static gboolean begin_folded(PsChanging *changing, PsCoordinator *coordinator, const char *table,
                             GError **error) {
  return ps_changing_begin(changing, coordinator, table, FALSE, error) &&
         ps_changing_fold(changing, error);
}

static PsChange *publish_revision(PsChanging *changing, PsReviseFunc *revise, gpointer data,
                                  GError **error) {
  PsInspection inspection = ps_inspection_by(changing->coordinator);
  g_autoptr(PsVersion) next = revise(&inspection.inspector, changing->current, data, error);
  return ps_changing_commit(changing, next, error);
}

PsChange *ps_coordinator_change(PsCoordinator *coordinator, const char *table, PsReviseFunc *revise,
                                gpointer data, GError **error) {
  PsChanging changing = {0};
  return conclude(&changing, begin_folded(&changing, coordinator, table, error)
                                 ? publish_revision(&changing, revise, data, error)
                                 : NULL);
}

/* Returns: the version that a rollback without --to restores, or 0. */
static guint64 find_undo(PsCatalog *catalog, const char *table, const PsVersion *current,
                         const char *partition, GError **error) {
  if (partition == NULL)
    return current->undo_to != 0 ? current->undo_to
                                 : ps_fail(error, PS_ERROR_NOT_FOUND,
                                           "table \"%s\" is as its first load left it, so there is "
                                           "nothing to undo; drop it, or name a version with --to",
                                           table);
  g_autoptr(GPtrArray) history = ps_catalog_history(catalog, table, error);
  if (history == NULL) return 0;
  guint64 number = ps_revise_find_partition_undo(history, partition);
  return number != 0 ? number
                     : ps_fail(error, PS_ERROR_NOT_FOUND,
                               "no kept version has an earlier state of partition %s; check its "
                               "name with `promsel describe`, or load or drop it",
                               partition);
}

/* Returns: (transfer full): version @number as it was last. */
static PsVersion *last_edition(const PsChanging *changing, guint64 number, GError **error) {
  PsCatalog *catalog = changing->coordinator->catalog;
  g_autoptr(PsVersion) first = ps_catalog_version(catalog, changing->table, number, error);
  g_autoptr(GPtrArray) editions =
      first != NULL ? ps_catalog_editions(catalog, changing->table, error) : NULL;
  return editions != NULL ? ps_version_ref(ps_editions_find(editions, number, G_MAXINT64)) : NULL;
}

/* A rollback undoes no write. @partition is nullable. */
static PsVersion *restore(PsChanging *changing, const PsVersion *earlier, char *partition,
                          GError **error) {
  const PsVersion *current = changing->current;
  PsInspection inspection = ps_inspection_by(changing->coordinator);
  g_autoptr(GPtrArray) editions =
      ps_catalog_editions(changing->coordinator->catalog, changing->table, error);
  if (editions == NULL) return NULL;
  g_autoptr(PsVersion) restored =
      ps_revise_by_rollback(&inspection.inspector, current, earlier, editions, partition, error);
  if (restored == NULL || !(ps_version_has_lineage(current) || ps_version_has_lineage(earlier)))
    return g_steal_pointer(&restored);
  g_autoptr(GPtrArray) range = g_ptr_array_new();
  for (guint i = 0; partition != NULL && i < 2; i++) g_ptr_array_add(range, partition);
  PsVersion *next = ps_changing_replay(changing, restored, earlier->live.folded_us,
                                       (PsReplayScope){range, 0}, error);
  if (next != NULL) ps_revise_recount(next, current);
  return next;
}

static PsChange *roll_back(PsChanging *changing, guint64 to, const char *partition,
                           GError **error) {
  const PsVersion *current = changing->current;
  g_autofree char *name = NULL;
  if (partition != NULL &&
      ((name = ps_schema_parse_partition(current->schema, partition, error)) == NULL ||
       !ps_expiry_check_restorable(current->schema, name, error)))
    return NULL;
  guint64 number =
      to != 0 ? to
              : find_undo(changing->coordinator->catalog, changing->table, current, name, error);
  g_autoptr(PsVersion) earlier = number != 0 ? last_edition(changing, number, error) : NULL;
  g_autoptr(PsVersion) next = earlier != NULL ? restore(changing, earlier, name, error) : NULL;
  /* Even if writes have left nothing to undo, the next rollback must go a step further back. */
  if (next != NULL && to == 0 && partition == NULL && ps_version_is_live(next))
    next->change.unchanged = FALSE;
  return ps_changing_commit(changing, next, error);
}

PsChange *ps_coordinator_rollback(PsService *service, const char *table, guint64 to,
                                  const char *partition, GError **error) {
  PsChanging changing = {0};
  return conclude(&changing, begin_folded(&changing, ps_coordinator_of(service), table, error)
                                 ? roll_back(&changing, to, partition, error)
                                 : NULL);
}

/* It works while the journals are out of reach, and then counts only what has been folded. */
static PsChange *drop_table(const PsChanging *changing, GError **error) {
  PsCoordinator *coordinator = changing->coordinator;
  const PsVersion *current = changing->current;
  g_autoptr(PsTableInfo) info = info_new(coordinator, changing->table, current, NULL);
  if (!ps_catalog_swap(coordinator->catalog, changing->table, current, NULL, error)) return NULL;
  ps_overlays_drop_older(coordinator->overlays);
  PsChange change = {current->change.version + 1,
                     g_get_real_time(),
                     g_strdup("drop"),
                     g_strdup("the table"),
                     g_strdup(""),
                     .n_removed = info != NULL ? info->n_records : current->change.n_records};
  tell_of(changing->table, &change);
  return g_memdup2(&change, sizeof change);
}

static PsVersion *without_partition(G_GNUC_UNUSED PsInspector *inspector, const PsVersion *current,
                                    gpointer partition, GError **error) {
  g_autofree char *name = ps_schema_parse_partition(current->schema, partition, error);
  return name != NULL ? ps_revise_by_drop(current, name, error) : NULL;
}

PsChange *ps_coordinator_drop(PsService *service, const char *table, const char *partition,
                              GError **error) {
  PsCoordinator *coordinator = ps_coordinator_of(service);
  if (partition != NULL)
    return ps_coordinator_change(coordinator, table, without_partition, (gpointer)partition, error);
  PsChanging changing = {0};
  gboolean has_begun = ps_changing_begin(&changing, coordinator, table, FALSE, error),
           was_live = has_begun && ps_version_is_live(changing.current);
  PsChange *change = conclude(&changing, has_begun ? drop_table(&changing, error) : NULL);
  if (change != NULL && was_live) ps_coordinator_drop_orphans(coordinator, NULL); /* or later */
  return change;
}
