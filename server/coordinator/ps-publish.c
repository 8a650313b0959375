/* The end of a load. What it says of itself may have crossed the network, so all of it is checked
 * against the segments that it stored. */
#include "server/backup/ps-steps.h"
#include "server/coordinator/ps-live-private.h"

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
  if (ps_schema_descends_from(current->schema, load->schema)) return current->schema;
  return fail_overtaken("the table's columns changed", error);
}

/* A loader from before these settings would send the table's schema back without them. */
static gboolean check_settings(const PsSchema *kept, const PsSchema *sent, GError **error) {
  return (sent->retention_s == kept->retention_s &&
          sent->expire_after_days == kept->expire_after_days) ||
         ps_fail(error, PS_ERROR_REFUSED,
                 "the load would change the table's retention or expiry; send it with a promsel "
                 "as new as the server");
}

/* Loads run side by side, and one must not undo what was done to the schema since it began. */
static PsSchema *choose_schema(const PsTicket *ticket, const PsVersion *current, const PsLoad *load,
                               GError **error) {
  if (ticket->table_id != 0 && (current == NULL || current->table_id != ticket->table_id))
    return fail_overtaken("the table was dropped", error);
  /* Its record numbers may be among those that the backup has brought. */
  if (ticket->table_id == 0 && current != NULL &&
      g_str_equal(current->change.action, PS_RESTORE_ACTION))
    return fail_overtaken("the table was restored", error);
  if (current != NULL && current->live.purge != ticket->purge)
    return fail_overtaken("records were purged from the table", error);
  if (current == NULL || ps_schema_equal(load->schema, current->schema)) return load->schema;
  if (ticket->schema != NULL && ps_schema_equal(ticket->schema, current->schema))
    return check_settings(current->schema, load->schema, error) ? load->schema : NULL;
  if (ticket->schema == NULL ? ps_schema_check_successor(load->schema, current->schema, NULL)
                             : ps_schema_equal(ticket->schema, load->schema) &&
                                   ps_schema_descends_from(current->schema, load->schema))
    return current->schema;
  return fail_overtaken("the table's columns or options changed", error);
}

/* Where writes are not yet folded, a preview goes by counts alone, and so sees no repeat. */
static gboolean count_writes_in(PsCoordinator *coordinator, PsVersion **current, GError **error) {
  if (*current == NULL) return TRUE;
  g_autoptr(PsVersion) snapshot =
      ps_coordinator_snapshot(coordinator, *current, FALSE, NULL, error);
  if (snapshot == NULL || snapshot->base == NULL) return snapshot != NULL;
  ps_version_unref(*current);
  *current = ps_coordinator_count_slices(coordinator, snapshot, error);
  return *current != NULL;
}

PsChange *ps_coordinator_preview_load(PsService *service, const char *table, const PsLoad *load,
                                      GError **error) {
  PsCoordinator *coordinator = ps_coordinator_of(service);
  ps_coordinator_confirm(coordinator);
  g_autoptr(PsVersion) current = NULL;
  if (!ps_table_name_check(table, error) ||
      !ps_catalog_check_name(coordinator->catalog, table, error) || !check_names(load, error) ||
      !ps_expectations_check(coordinator, load, NULL, error) ||
      !ps_catalog_current(coordinator->catalog, table, &current, error) ||
      !count_writes_in(coordinator, &current, error))
    return NULL;
  PsLoad settled = *load;
  if ((settled.schema = guess_schema(current, load, error)) == NULL) return NULL;
  g_autoptr(PsVersion) loaded = sketch_load(load);
  PsInspection inspection = ps_inspection_by(coordinator);
  g_autoptr(PsVersion) next =
      ps_revise_by_load(&inspection.inspector, current, &settled, loaded, 0, error);
  if (next == NULL) return NULL;
  if (!next->change.unchanged) {
    next->change.version = (current != NULL ? current->change.version : 0) + 1;
    next->change.time_us = g_get_real_time();
  }
  return ps_version_copy_change(next);
}

typedef struct {
  GHashTable *partitions; /* name -> PsPartition */
  gboolean has_stray;
} Survey;

static void add_slice(const char *name, const PsSlice *slice, gpointer data) {
  Survey *survey = data;
  const PsPartition *partition = g_hash_table_lookup(survey->partitions, name);
  if (partition != NULL) g_array_append_vals(partition->slices, slice, 1);
  survey->has_stray |= partition == NULL;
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
static PsVersion *survey_load(PsCoordinator *coordinator, const PsTicket *ticket,
                              const PsLoad *load, const PsSchema *schema, GError **error) {
  g_autoptr(PsVersion) loaded = ps_version_new(schema);
  g_autoptr(GHashTable) partitions = g_hash_table_new(g_str_hash, g_str_equal);
  for (guint i = 0; i < load->partitions->len; i++) {
    char *name = g_array_index(load->partitions, PsPartitionSize, i).name;
    g_hash_table_insert(partitions, name, ps_version_add_partition(loaded, name, NULL));
  }
  Survey survey = {partitions, FALSE};
  gboolean fits;
  if (!ps_coordinator_survey(coordinator, schema, ticket->segments, add_slice, &survey, &fits,
                             error))
    return NULL;
  if (!fits) {
    ps_set_error(error, PS_ERROR_CONFLICT,
                 "the load's values do not fit the table's columns as they are now; run it again");
    return NULL;
  }
  for (guint i = 0; i < loaded->partitions->len; i++)
    g_array_sort(((PsPartition *)loaded->partitions->pdata[i])->slices,
                 (GCompareFunc)ps_slice_compare);
  ps_version_seal(loaded);
  if (!survey.has_stray && has_stated_sizes(loaded, load)) return g_steal_pointer(&loaded);
  fail_malformed("its segments do not hold the records that it lists", error);
  return NULL;
}

static gboolean meets_expectations(PsCoordinator *coordinator, const PsTicket *ticket,
                                   const PsLoad *load, GError **error) {
  if (load->expectations->len == 0) return TRUE;
  g_autoptr(PsVersion) loaded = survey_load(coordinator, ticket, load, load->schema, error);
  return loaded != NULL && ps_expectations_check(coordinator, load, loaded, error);
}

/* Returns: (transfer full): @next with the writes that were made, while the load ran, to what it
 * has replaced. */
static PsVersion *keep_later_writes(PsChanging *changing, const PsTicket *ticket,
                                    const PsLoad *load, const PsVersion *loaded,
                                    const PsVersion *next, GError **error) {
  if (!ps_version_is_live(next) || next->change.unchanged) return ps_version_ref(next);
  g_autoptr(GPtrArray) own = g_ptr_array_new();
  for (guint i = 0; i < 2 * loaded->partitions->len; i++)
    g_ptr_array_add(own, ((PsPartition *)loaded->partitions->pdata[i / 2])->name);
  PsReplayScope scope = {load->ranges->len > 0 && !load->append ? load->ranges : own,
                         load->append ? ticket->serial : 0};
  gboolean replaces_table = !load->append && load->schema->partition_by == 0;
  if (scope.ranges->len == 0 && !replaces_table) return ps_version_ref(next);
  return ps_changing_replay(changing, next, ticket->begun_us, scope, error);
}

static PsChange *publish_restore(PsCoordinator *coordinator, const PsTicket *ticket,
                                 const PsLoad *load, GError **error) {
  g_auto(PsChanging) changing = {0};
  if (!check_names(load, error) ||
      !ps_changing_begin(&changing, coordinator, ticket->table, TRUE, error))
    return NULL;
  g_autoptr(PsVersion) loaded = survey_load(coordinator, ticket, load, load->schema, error);
  g_autoptr(PsVersion) first =
      loaded != NULL ? ps_changing_restore(&changing, ticket, load, loaded, error) : NULL;
  return ps_changing_commit(&changing, first, error);
}

static PsChange *publish(PsCoordinator *coordinator, const PsTicket *ticket, const PsLoad *load,
                         GError **error) {
  g_auto(PsChanging) changing = {0};
  PsLoad settled = *load;
  if (!check_names(load, error) || !meets_expectations(coordinator, ticket, load, error) ||
      !ps_changing_begin(&changing, coordinator, ticket->table, TRUE, error) ||
      !ps_changing_fold(&changing, error) ||
      (settled.schema = choose_schema(ticket, changing.current, load, error)) == NULL)
    return NULL;
  const PsVersion *current = changing.current;
  g_autoptr(PsVersion) loaded = survey_load(coordinator, ticket, load, settled.schema, error);
  if (loaded == NULL) return NULL;
  PsInspection inspection = ps_inspection_by(coordinator);
  g_autoptr(PsVersion) revised =
      ps_revise_by_load(&inspection.inspector, current, &settled, loaded, ticket->serial, error);
  g_autoptr(PsVersion) next =
      revised != NULL ? keep_later_writes(&changing, ticket, load, loaded, revised, error) : NULL;
  if (next == NULL) return NULL;
  g_autoptr(GArray) answers = ps_coordinator_rehearse(coordinator, current, next);
  PsChange *change = ps_changing_commit(&changing, next, error);
  if (change != NULL) ps_coordinator_keep_rehearsed(coordinator, ticket->table, answers);
  return change;
}

PsChange *ps_coordinator_publish_load(PsService *service, guint64 serial, const PsLoad *load,
                                      GError **error) {
  PsCoordinator *coordinator = ps_coordinator_of(service);
  const PsTicket *ticket = ps_ticket_claim(coordinator, serial, error);
  if (ticket == NULL) return NULL;
  PsChange *change = (ticket->restored_loads != NULL ? publish_restore : publish)(
      coordinator, ticket, load, error);
  ps_ticket_end(coordinator, ticket);
  return change;
}
