/* The end of a load. What it says of itself may have crossed the network, so all of it is checked
 * against the segments that it stored. */
#include "server/coordinator/ps-coordinator-private.h"
#include "storage/catalog/ps-revise.h"

#define MAX_LOAD_RECORDS ((guint64)1 << 38)

static gboolean fail_malformed(const char *fault, GError **error) {
  return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                 "the load is malformed: %s; send it with `promsel load`", fault);
}

static gboolean is_partition_name(const PsSchema *schema, const char *name) {
  if (schema->partition_by == 0) return *name == '\0';
  g_autofree char *canonical = ps_schema_parse_partition(schema, name, NULL);
  return g_strcmp0(canonical, name) == 0;
}

static gboolean check_names(const PsLoad *load, GError **error) {
  g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
  guint64 n_records = 0;
  for (guint i = 0; i < load->partitions->len; i++) {
    const PsPartitionSize *size = &g_array_index(load->partitions, PsPartitionSize, i);
    if (!is_partition_name(load->schema, size->name) || !g_hash_table_add(seen, size->name))
      return fail_malformed("a partition is misnamed or repeated", error);
    if (size->n_records > MAX_LOAD_RECORDS - n_records)
      return fail_malformed("it has too many records", error);
    n_records += size->n_records;
  }
  for (guint i = 0; i < load->ranges->len; i++)
    if (load->ranges->len % 2 != 0 || !is_partition_name(load->schema, load->ranges->pdata[i]))
      return fail_malformed("a range of partitions is misnamed", error);
  return TRUE;
}

/* Returns: a version of the load's partitions, whose slices are in no segment. */
static PsVersion *sketch_load(const PsLoad *load) {
  PsVersion *loaded = ps_version_new(load->schema);
  for (guint i = 0; i < load->partitions->len; i++) {
    const PsPartitionSize *size = &g_array_index(load->partitions, PsPartitionSize, i);
    PsPartition *partition = ps_version_add_partition(loaded, size->name, NULL);
    for (guint64 n_left = size->n_records; n_left > 0;) {
      PsSlice slice = {.n_records = (guint32)MIN(n_left, G_MAXUINT32)};
      g_array_append_val(partition->slices, slice);
      n_left -= slice.n_records;
    }
  }
  ps_version_seal(loaded);
  return loaded;
}

static PsSchema *fail_overtaken(const char *what, GError **error) {
  ps_set_error(error, PS_ERROR_CONFLICT,
               "%s while this load ran, so nothing was loaded; run it again", what);
  return NULL;
}

/* A preview has no ticket to tell what changed meanwhile, so it refuses only what cannot work. */
static PsSchema *guess_schema(const PsVersion *current, const PsLoad *load, GError **error) {
  if (current == NULL || ps_schema_check_successor(current->schema, load->schema, NULL))
    return load->schema;
  if (ps_schema_check_successor(load->schema, current->schema, NULL)) return current->schema;
  return fail_overtaken("the table's columns changed", error);
}

/* Loads run side by side, and one must not undo what was done to the schema since it began. */
static PsSchema *choose_schema(const PsTicket *ticket, const PsVersion *current, const PsLoad *load,
                               GError **error) {
  if (ticket->table_id != 0 && (current == NULL || current->table_id != ticket->table_id))
    return fail_overtaken("the table was dropped", error);
  if (current == NULL || ps_schema_equal(load->schema, current->schema)) return load->schema;
  if (ticket->schema != NULL && ps_schema_equal(ticket->schema, current->schema))
    return load->schema;
  gboolean is_revision = ticket->schema != NULL && !ps_schema_equal(ticket->schema, load->schema);
  if (!is_revision && ps_schema_check_successor(load->schema, current->schema, NULL))
    return current->schema;
  return fail_overtaken("the table's columns or options changed", error);
}

PsChange *ps_coordinator_preview_load(PsService *service, const char *table, const PsLoad *load,
                                      GError **error) {
  PsCoordinator *coordinator = ps_coordinator_of(service);
  g_autoptr(PsVersion) current = NULL;
  if (!ps_table_name_check(table, error) ||
      !ps_catalog_check_name(coordinator->catalog, table, error) || !check_names(load, error) ||
      !ps_expectations_check(coordinator, load, NULL, error) ||
      !ps_catalog_current(coordinator->catalog, table, &current, error))
    return NULL;
  PsLoad settled = *load;
  if ((settled.schema = guess_schema(current, load, error)) == NULL) return NULL;
  g_autoptr(PsVersion) loaded = sketch_load(load);
  g_autoptr(PsVersion) next =
      ps_revise_by_load(coordinator->store, current, &settled, loaded, 0, error);
  if (next == NULL) return NULL;
  if (!next->change.unchanged) {
    next->change.version = (current != NULL ? current->change.version : 0) + 1;
    next->change.time_us = g_get_real_time();
  }
  return ps_version_copy_change(next);
}

static gboolean segment_fits(const PsSegment *segment, const PsSchema *schema) {
  for (guint32 i = 0; i < segment->header.n_columns; i++) {
    const PsStoredColumn *stored = &segment->header.columns[i];
    const PsColumn *column = ps_schema_column(schema, stored->id);
    if (column == NULL || !ps_segment_fits(segment, column) ||
        (!column->multi && (stored->flags & PS_STORED_REPEATS)))
      return FALSE;
  }
  return TRUE;
}

static gboolean add_slices(const PsSegment *segment, guint shard, GHashTable *partitions) {
  for (guint32 i = 0; i < segment->header.n_ranges; i++) {
    const PsSegmentRange *range = &segment->header.ranges[i];
    const PsPartition *partition = g_hash_table_lookup(partitions, range->partition);
    if (partition == NULL) return FALSE;
    PsSlice slice = {.segment = segment->id,
                     .shard = shard,
                     .start = range->start,
                     .n_records = range->n_records};
    g_array_append_val(partition->slices, slice);
  }
  return TRUE;
}

static gboolean has_stated_sizes(const PsVersion *loaded, const PsLoad *load) {
  for (guint i = 0; i < load->partitions->len; i++) {
    const PsPartitionSize *size = &g_array_index(load->partitions, PsPartitionSize, i);
    const PsPartition *partition = ps_version_find_partition(loaded, size->name);
    if ((partition != NULL ? partition->n_records : 0) != size->n_records) return FALSE;
  }
  return TRUE;
}

/* Returns: a version of the ticket's segments alone, read as @schema says. */
static PsVersion *survey_load(PsStore *store, const PsTicket *ticket, const PsLoad *load,
                              const PsSchema *schema, GError **error) {
  g_autoptr(PsVersion) loaded = ps_version_new(schema);
  g_autoptr(GHashTable) partitions = g_hash_table_new(g_str_hash, g_str_equal);
  for (guint i = 0; i < load->partitions->len; i++) {
    char *name = g_array_index(load->partitions, PsPartitionSize, i).name;
    g_hash_table_insert(partitions, name, ps_version_add_partition(loaded, name, NULL));
  }
  GHashTableIter next;
  g_hash_table_iter_init(&next, ticket->segments);
  gboolean is_as_stated = TRUE;
  for (gpointer id, shard; g_hash_table_iter_next(&next, &id, &shard);) {
    g_auto(PsPins) pins = ps_pins_init(store->cache);
    const PsSegment *segment =
        ps_segment_get(store->shards[GPOINTER_TO_UINT(shard)], GPOINTER_TO_SIZE(id), &pins);
    if (!ps_pins_check(&pins, error)) return NULL;
    if (!segment_fits(segment, schema)) {
      ps_set_error(
          error, PS_ERROR_CONFLICT,
          "the load's values do not fit the table's columns as they are now; run it again");
      return NULL;
    }
    is_as_stated &= add_slices(segment, GPOINTER_TO_UINT(shard), partitions);
  }
  ps_version_seal(loaded);
  if (is_as_stated && has_stated_sizes(loaded, load)) return g_steal_pointer(&loaded);
  fail_malformed("its segments do not hold the records that it lists", error);
  return NULL;
}

static gboolean meets_expectations(PsCoordinator *coordinator, const PsTicket *ticket,
                                   const PsLoad *load, GError **error) {
  if (load->expectations->len == 0) return TRUE;
  g_autoptr(PsVersion) loaded = survey_load(coordinator->store, ticket, load, load->schema, error);
  return loaded != NULL && ps_expectations_check(coordinator, load, loaded, error);
}

static PsChange *publish(PsCoordinator *coordinator, const PsTicket *ticket, const PsLoad *load,
                         GError **error) {
  g_autofree char *staging =
      ps_coordinator_staging_folder(&coordinator->service, ticket->serial, error);
  if (staging == NULL || !check_names(load, error) ||
      !meets_expectations(coordinator, ticket, load, error))
    return NULL;

  g_autoptr(GMutexLocker) changing = g_mutex_locker_new(&coordinator->change_lock);
  g_autoptr(PsVersion) current = NULL;
  PsLoad settled = *load;
  if (!ps_catalog_current(coordinator->catalog, ticket->table, &current, error) ||
      (settled.schema = choose_schema(ticket, current, load, error)) == NULL)
    return NULL;
  g_autoptr(PsVersion) loaded =
      survey_load(coordinator->store, ticket, load, settled.schema, error);
  if (loaded == NULL) return NULL;
  g_autoptr(PsVersion) next =
      ps_revise_by_load(coordinator->store, current, &settled, loaded, ticket->serial, error);
  return next != NULL ? ps_coordinator_commit(coordinator, ticket->table, current, next, error)
                      : NULL;
}

PsChange *ps_coordinator_publish_load(PsService *service, guint64 serial, const PsLoad *load,
                                      GError **error) {
  PsCoordinator *coordinator = ps_coordinator_of(service);
  const PsTicket *ticket = ps_ticket_claim(coordinator, serial, error);
  if (ticket == NULL) return NULL;
  PsChange *change = publish(coordinator, ticket, load, error);
  ps_ticket_end(coordinator, ticket);
  return change;
}
