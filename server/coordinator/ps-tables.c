/* Listing tables, and the changes that bring no new records. */
#include "server/coordinator/ps-coordinator-private.h"
#include "storage/catalog/ps-revise.h"

static guint64 size_of(GHashTable *sizes, guint64 id, GHashTable *counted) {
  return g_hash_table_add(counted, GSIZE_TO_POINTER(id))
             ? GPOINTER_TO_SIZE(g_hash_table_lookup(sizes, &id))
             : 0;
}

static PsTableInfo *info_new(const char *name, const PsVersion *version, GHashTable *sizes) {
  PsTableInfo *info = g_new(PsTableInfo, 1);
  *info = (PsTableInfo){g_strdup(name),
                        version->change.version,
                        version->change.time_us,
                        version->change.n_records,
                        0,
                        ps_schema_ref(version->schema),
                        ps_partition_sizes_new()};
  g_autoptr(GHashTable) counted = g_hash_table_new(NULL, NULL);
  for (guint i = 0; i < version->placed->len; i++) {
    const PsSlice *slice = &g_array_index(version->placed, PsPlacedSlice, i).slice;
    info->n_bytes +=
        size_of(sizes, slice->segment, counted) + size_of(sizes, slice->mask_file, counted);
  }
  for (guint i = 0; version->schema->partition_by != 0 && i < version->partitions->len; i++) {
    const PsPartition *partition = version->partitions->pdata[i];
    PsPartitionSize size = {g_strdup(partition->name), partition->n_records};
    g_array_append_val(info->partitions, size);
  }
  return info;
}

GPtrArray *ps_coordinator_tables(PsService *service, GError **error) {
  const PsCoordinator *coordinator = ps_coordinator_of(service);
  g_autoptr(GPtrArray) names = ps_catalog_names(coordinator->catalog);
  g_autoptr(GHashTable) sizes = ps_store_sizes(coordinator->store);
  g_autoptr(GPtrArray) tables = g_ptr_array_new_with_free_func((GDestroyNotify)ps_table_info_free);
  for (guint i = 0; i < names->len; i++) {
    g_autoptr(PsVersion) version = NULL;
    if (!ps_catalog_current(coordinator->catalog, names->pdata[i], &version, error)) return NULL;
    if (version != NULL) g_ptr_array_add(tables, info_new(names->pdata[i], version, sizes));
  }
  return g_steal_pointer(&tables);
}

GPtrArray *ps_coordinator_plain_tables(PsService *service, GError **error) {
  return ps_catalog_plain_names(ps_coordinator_of(service)->catalog, error);
}

PsTableInfo *ps_coordinator_describe(PsService *service, const char *table, GError **error) {
  const PsCoordinator *coordinator = ps_coordinator_of(service);
  g_autoptr(PsVersion) version = ps_catalog_version(coordinator->catalog, table, 0, error);
  if (version == NULL) return NULL;
  g_autoptr(GHashTable) sizes = ps_store_sizes(coordinator->store);
  return info_new(table, version, sizes);
}

GPtrArray *ps_coordinator_history(PsService *service, const char *table, GError **error) {
  g_autoptr(GPtrArray) versions =
      ps_catalog_history(ps_coordinator_of(service)->catalog, table, error);
  if (versions == NULL) return NULL;
  GPtrArray *changes = g_ptr_array_new_with_free_func((GDestroyNotify)ps_change_free);
  for (guint i = 0; i < versions->len; i++)
    g_ptr_array_add(changes, ps_version_copy_change(versions->pdata[i]));
  return changes;
}

PsChange *ps_coordinator_commit(PsCoordinator *coordinator, const char *table,
                                const PsVersion *current, PsVersion *next, GError **error) {
  if (!next->change.unchanged &&
      !ps_catalog_swap(coordinator->catalog, table, current, next, error))
    return NULL;
  return ps_version_copy_change(next);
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

static PsChange *roll_back(PsCoordinator *coordinator, const char *table, guint64 to,
                           const char *partition, GError **error) {
  g_autoptr(GMutexLocker) changing = g_mutex_locker_new(&coordinator->change_lock);
  g_autoptr(PsVersion) current = ps_catalog_version(coordinator->catalog, table, 0, error);
  if (current == NULL) return NULL;
  g_autofree char *name = NULL;
  if (partition != NULL &&
      (name = ps_schema_parse_partition(current->schema, partition, error)) == NULL)
    return NULL;
  if (to == 0 && (to = find_undo(coordinator->catalog, table, current, name, error)) == 0)
    return NULL;
  g_autoptr(PsVersion) earlier = ps_catalog_version(coordinator->catalog, table, to, error);
  if (earlier == NULL) return NULL;
  g_autoptr(PsVersion) next =
      ps_revise_by_rollback(coordinator->store, current, earlier, name, error);
  return next != NULL ? ps_coordinator_commit(coordinator, table, current, next, error) : NULL;
}

PsChange *ps_coordinator_rollback(PsService *service, const char *table, guint64 to,
                                  const char *partition, GError **error) {
  PsCoordinator *coordinator = ps_coordinator_of(service);
  if (!ps_coordinator_check_writable(coordinator, error)) return NULL;
  PsChange *change = roll_back(coordinator, table, to, partition, error);
  ps_coordinator_collect(coordinator);
  return change;
}

static PsChange *drop_table(PsCoordinator *coordinator, const char *table, const PsVersion *current,
                            GError **error) {
  if (!ps_catalog_swap(coordinator->catalog, table, current, NULL, error)) return NULL;
  PsChange *change = g_new(PsChange, 1);
  *change = (PsChange){
      current->change.version + 1, g_get_real_time(), g_strdup("drop"),
      g_strdup("the table"),       g_strdup(""),      .n_removed = current->change.n_records};
  return change;
}

static PsChange *drop(PsCoordinator *coordinator, const char *table, const char *partition,
                      GError **error) {
  g_autoptr(GMutexLocker) changing = g_mutex_locker_new(&coordinator->change_lock);
  g_autoptr(PsVersion) current = ps_catalog_version(coordinator->catalog, table, 0, error);
  if (current == NULL) return NULL;
  if (partition == NULL) return drop_table(coordinator, table, current, error);
  g_autofree char *name = ps_schema_parse_partition(current->schema, partition, error);
  g_autoptr(PsVersion) next = name != NULL ? ps_revise_by_drop(current, name, error) : NULL;
  return next != NULL ? ps_coordinator_commit(coordinator, table, current, next, error) : NULL;
}

PsChange *ps_coordinator_drop(PsService *service, const char *table, const char *partition,
                              GError **error) {
  PsCoordinator *coordinator = ps_coordinator_of(service);
  if (!ps_coordinator_check_writable(coordinator, error)) return NULL;
  PsChange *change = drop(coordinator, table, partition, error);
  ps_coordinator_collect(coordinator);
  return change;
}
