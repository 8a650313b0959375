/* Every cell is put with its own timestamp, so to put it again changes nothing. That makes any call
 * safe to repeat, and lets the checkpoint lag behind the cells. */
#include "server/import/ps-copy.h"

#include "server/import/ps-admin.h"
#include "server/import/ps-batch.h"
#include "server/import/ps-checkpoint.h"
#include "server/terminal/ps-terminal.h"

#define READ_ONLY "READONLY"

enum { BATCH_BYTES = 4 << 20, CLOCK_SKEW_S = 600 };

/* Field ids, from thrift/hbase2.thrift. */
enum { CALL_TABLE = 1, CALL_ITEMS, GET_ROW = 1, PUT_ROW = 1, PUT_CELLS, PUT_DURABILITY = 6 };
enum { CELL_FAMILY = 1, CELL_QUALIFIER, CELL_VALUE, CELL_TIMESTAMP };

typedef struct {
  PsOrigin *origin;
  PsRemote *destination;
  const char *table;
  PsCellTable *source; /* its descriptor */
  char *run;           /* tells this process's checkpoints from another's */
  gint64 generation;   /* of the table here; 0 until there is one */
  PsScanPosition position;
  PsBatch *batch;
  GString *row;
  GString *column;   /* of the last cell that could expire, */
  gint32 n_versions; /* and how many it has had */
} Copy;

static void copy_clear(Copy *copy) {
  g_clear_pointer(&copy->source, ps_cell_table_unref);
  g_free(copy->run);
  ps_scan_position_clear(&copy->position);
  ps_batch_free(copy->batch);
  g_string_free(copy->row, TRUE);
  g_string_free(copy->column, TRUE);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Copy, copy_clear)

/* Returns: (transfer full): the descriptor as it is now, if the table is still this copy's. */
static PsCellTable *describe_own(const Copy *copy, GError **error) {
  g_autoptr(PsCellTable) table = ps_admin_describe(copy->destination, copy->table, error);
  if (table == NULL || ps_checkpoint_is_by(table, copy->run)) return g_steal_pointer(&table);
  ps_set_error(error, PS_ERROR_CONFLICT,
               "another import has taken over %s, or the table was replaced; run one at a time",
               copy->table);
  return NULL;
}

static void write_put(PsWriter *writer, const PsBatch *batch, const PsBatchRun *run) {
  ps_write_struct(writer);
  ps_write_blob_field(writer, PUT_ROW, run->row);
  ps_write_list_field(writer, PUT_CELLS, T_STRUCT, run->n_cells);
  for (guint i = run->first; i < run->first + run->n_cells; i++) {
    const PsCell *cell = &batch->store.cells[i];
    ps_write_struct(writer);
    ps_write_blob_field(writer, CELL_FAMILY, cell->family);
    ps_write_blob_field(writer, CELL_QUALIFIER, cell->qualifier);
    ps_write_blob_field(writer, CELL_VALUE, cell->value);
    ps_write_i64_field(writer, CELL_TIMESTAMP, cell->timestamp);
    ps_write_struct_end(writer);
  }
  /* Whatever the table's setting: no checkpoint may reach the disk before its cells. */
  ps_write_i32_field(writer, PUT_DURABILITY, PS_DURABILITY_SYNC_WAL);
  ps_write_struct_end(writer);
}

/* Returns: (transfer full): the descriptor afterwards, or NULL. */
static PsCellTable *put_batch(Copy *copy, GError **error) {
  g_autoptr(PsCellTable) before = describe_own(copy, error);
  if (before == NULL || copy->batch->runs->len == 0) return g_steal_pointer(&before);
  PsWriter *writer = ps_remote_start(copy->destination, "putMultiple");
  ps_write_string_field(writer, CALL_TABLE, copy->table);
  ps_write_list_field(writer, CALL_ITEMS, T_STRUCT, copy->batch->runs->len);
  for (guint i = 0; i < copy->batch->runs->len; i++)
    write_put(writer, copy->batch, ps_batch_run(copy->batch, i));
  if (ps_remote_call(copy->destination, NULL, error) == NULL) return NULL;
  ps_batch_empty(copy->batch);
  return describe_own(copy, error);
}

static gboolean save_progress(const Copy *copy, PsCellTable *table, GError **error) {
  ps_checkpoint_write(table, copy->run, &copy->position);
  return ps_admin_modify(copy->destination, table, error);
}

static gboolean raise_min_versions(Copy *copy, PsCellFamily *family, GError **error) {
  g_autoptr(PsCellTable) table = describe_own(copy, error);
  if (table == NULL || !ps_cell_table_seal(table, error)) return FALSE;
  const PsCellFamily *ours = ps_cell_table_family(table, ps_blob_of_text(family->name), error);
  if (ours == NULL) return FALSE;
  family->min_versions = MAX(ours->min_versions, copy->n_versions);
  g_autofree char *count = g_strdup_printf("%d", family->min_versions);
  ps_settings_set_text(ours->attributes, "MIN_VERSIONS", count);
  ps_print_message(
      "note: family %s has cells older than its TTL, so it gets MIN_VERSIONS %s; only a thrift2 "
      "gateway tells the real setting",
      family->name, count);
  return ps_admin_modify(copy->destination, table, error);
}

/* Thrift1 does not tell a family's MIN_VERSIONS, without which the cells that it keeps past the TTL
 * would vanish on arrival. Each such cell shows the least that the setting can be. */
static gboolean keep_if_expired(Copy *copy, const PsCell *cell, GError **error) {
  PsCellFamily *family = (PsCellFamily *)ps_cell_table_family(copy->source, cell->family, NULL);
  if (family->ttl_s == PS_TTL_FOREVER) return TRUE;
  g_autoptr(GString) column = g_string_new(family->name);
  ps_blob_append(g_string_append_c(column, ':'), cell->qualifier);
  copy->n_versions = g_string_equal(column, copy->column) ? copy->n_versions + 1 : 1;
  ps_blob_assign(copy->column, ps_blob_of_string(column));
  gint64 age_s = g_get_real_time() / G_USEC_PER_SEC - cell->timestamp / 1000;
  return age_s - CLOCK_SKEW_S <= family->ttl_s || copy->n_versions <= family->min_versions ||
         raise_min_versions(copy, family, error);
}

static void start_row(gpointer data, PsBlob row) {
  Copy *copy = data;
  ps_batch_end_run(copy->batch, ps_blob_of_string(copy->row)); /* of a row that was cut off */
  ps_blob_assign(copy->row, row);
  g_string_truncate(copy->column, 0);
}

static gboolean check_size(const Copy *copy, const PsCell *cell, GError **error) {
  if (cell->value.length <= PS_MAX_CELL_BYTES) return TRUE;
  g_autofree char *row = ps_blob_printable(ps_blob_of_string(copy->row));
  g_autofree char *qualifier = ps_blob_printable(cell->qualifier);
  return ps_fail(error, PS_ERROR_LIMIT,
                 "row \"%s\", column %.*s:%s has more than the %d MiB that a cell can hold; remove "
                 "or split it, and run the command again",
                 row, PS_BLOB_FORMAT(cell->family), qualifier, PS_MAX_CELL_BYTES >> 20);
}

static gboolean add_cell(gpointer data, const PsCell *cell, GError **error) {
  Copy *copy = data;
  if (!check_size(copy, cell, error) ||
      (!copy->origin->is_thrift2 && !keep_if_expired(copy, cell, error)))
    return FALSE;
  ps_row_add(&copy->batch->store, cell);
  if (ps_batch_measure(copy->batch) < BATCH_BYTES) return TRUE;
  ps_batch_end_run(copy->batch, ps_blob_of_string(copy->row));
  g_autoptr(PsCellTable) table = put_batch(copy, error);
  return table != NULL && save_progress(copy, table, error);
}

static gboolean end_row(gpointer data, G_GNUC_UNUSED GError **error) {
  Copy *copy = data;
  ps_batch_end_run(copy->batch, ps_blob_of_string(copy->row));
  return TRUE;
}

static gboolean create_namespace(const Copy *copy, GError **error) {
  PsBlob ours, theirs, ignored;
  ps_cell_table_name_split(copy->table, &ours, &ignored);
  ps_cell_table_name_split(copy->origin->table, &theirs, &ignored);
  g_autoptr(PsNamespace) space =
      copy->origin->is_thrift2 && ps_blob_equal(ours, theirs)
          ? ps_admin_describe_namespace(copy->origin->remote, theirs, error)
          : ps_namespace_new(ours, error);
  return space != NULL && ps_admin_ensure_namespace(copy->destination, space, error);
}

/* Returns: (transfer full): the descriptor of a copy that has no rows yet. */
static PsCellTable *draft_table(const Copy *copy) {
  PsCellTable *draft = ps_cell_table_copy(copy->source);
  g_free(draft->name);
  draft->name = g_strdup(copy->table);
  ps_settings_set(draft->attributes, ps_blob_of_text(READ_ONLY), (PsBlob){0}); /* until the end */
  ps_settings_set_text(draft->attributes, PS_ATTRIBUTE_ORIGIN, copy->origin->name);
  ps_checkpoint_write_start(draft, (PsCopyStart){copy->position.started_s, copy->generation});
  ps_checkpoint_write(draft, copy->run, &copy->position);
  return draft;
}

/* Returns: (transfer full): the descriptor of whichever table has the name afterwards, or NULL. */
static PsCellTable *ensure_table(const Copy *copy, GError **error) {
  gboolean exists;
  if (!ps_admin_ask(copy->destination, "tableExists", copy->table, &exists, error)) return NULL;
  if (exists) return ps_admin_describe(copy->destination, copy->table, error);

  g_autoptr(PsCellTable) draft = draft_table(copy);
  return create_namespace(copy, error) && ps_admin_ensure_table(copy->destination, draft, error)
             ? ps_admin_describe(copy->destination, copy->table, error)
             : NULL;
}

static gboolean check_related(const Copy *copy, const PsCellTable *table, PsCopyStart *start,
                              GError **error) {
  PsBlob origin = ps_settings_get(table->attributes, PS_ATTRIBUTE_ORIGIN);
  return (ps_blob_equal(origin, ps_blob_of_text(copy->origin->name)) &&
          ps_checkpoint_read_start(table, start)) ||
         ps_fail(error, PS_ERROR_REFUSED,
                 "the table %s exists, and is not an import of %s; choose another name with --to",
                 copy->table, copy->origin->name);
}

/* To copy deleted rows again would not help: their delete markers would hide them. */
static gboolean recall_position(Copy *copy, const PsCellTable *table, GError **error) {
  ps_checkpoint_read(table, &copy->position);
  if (copy->position.last_row->len == 0) return TRUE;
  PsWriter *writer = ps_remote_start(copy->destination, "exists");
  ps_write_string_field(writer, CALL_TABLE, copy->table);
  ps_write_struct_field(writer, CALL_ITEMS);
  ps_write_blob_field(writer, GET_ROW, ps_blob_of_string(copy->position.last_row));
  ps_write_struct_end(writer);
  const PsWireNumber *exists = ps_remote_call(copy->destination, PS_BOOL, error);
  return exists != NULL &&
         (exists->value || ps_fail(error, PS_ERROR_REFUSED,
                                   "the unfinished copy %s has lost rows that it had; truncate or "
                                   "delete it, and run the command again",
                                   copy->table));
}

/* Gives the sealed @draft the families that only @other has. Returns: whether there were any. */
static gboolean add_families(PsCellTable *draft, const PsCellTable *other) {
  g_autoptr(GPtrArray) added = g_ptr_array_new();
  for (guint i = 0; i < other->families->len; i++) {
    const PsCellFamily *family = other->families->pdata[i];
    if (ps_cell_table_family(draft, ps_blob_of_text(family->name), NULL) == NULL)
      g_ptr_array_add(added, ps_cell_family_copy(family));
  }
  g_ptr_array_extend(draft->families, added, NULL, NULL);
  return added->len > 0;
}

/* A table that is new or truncated takes the settings that the source has now. */
static gboolean begin(const Copy *copy, const PsCellTable *table, GError **error) {
  g_autoptr(PsCellTable) draft = draft_table(copy);
  add_families(draft, table);
  return ps_admin_modify(copy->destination, draft, error);
}

/* Rows that were copied before the origin had a family may have cells in it by now. */
static gboolean resume(Copy *copy, PsCellTable *table, GError **error) {
  if (!add_families(table, copy->source) && !recall_position(copy, table, error)) return FALSE;
  ps_scan_warn_of_resumption(&copy->position, "truncate or delete the copy");
  return save_progress(copy, table, error);
}

static gboolean finish(Copy *copy, GError **error) {
  g_autoptr(PsCellTable) table = put_batch(copy, error);
  gint64 generation;
  if (table == NULL || !ps_admin_generation(copy->destination, copy->table, &generation, error))
    return FALSE;
  if (generation != copy->generation)
    return ps_fail(error, PS_ERROR_CONFLICT,
                   "%s was truncated during the import; run the command again", copy->table);
  ps_settings_set(table->attributes, ps_blob_of_text(PS_ATTRIBUTE_PROGRESS), (PsBlob){0});
  ps_settings_set(table->attributes, ps_blob_of_text(READ_ONLY),
                  ps_settings_get(copy->source->attributes, READ_ONLY));
  return ps_admin_modify(copy->destination, table, error);
}

gboolean ps_copy_table(PsOrigin *origin, PsRemote *destination, const char *table,
                       PsCopyReport *report, GError **error) {
  static const PsRowVisitor visitor = {start_row, add_cell, end_row};
  g_auto(Copy) copy = {.origin = origin,
                       .destination = destination,
                       .table = table,
                       .source = ps_origin_describe(origin, error),
                       .run = g_uuid_string_random(),
                       .position = ps_scan_position_start(),
                       .batch = ps_batch_new(),
                       .row = g_string_new(NULL),
                       .column = g_string_new(NULL)};
  g_autoptr(PsCellTable) found = copy.source != NULL ? ensure_table(&copy, error) : NULL;
  PsCopyStart start;
  if (found == NULL || !check_related(&copy, found, &start, error) ||
      !ps_cell_table_seal(found, error) ||
      !ps_admin_generation(destination, table, &copy.generation, error))
    return FALSE;
  gboolean is_begun = start.generation == copy.generation;
  if (is_begun) copy.position.started_s = start.time_s;
  gboolean was_complete =
      is_begun && ps_settings_get(found->attributes, PS_ATTRIBUTE_PROGRESS).bytes == NULL;
  PsOriginScan scan = {origin, copy.source, 0, &visitor, &copy};
  if (!was_complete && (!(is_begun ? resume(&copy, found, error) : begin(&copy, found, error)) ||
                        !ps_origin_scan(&scan, &copy.position, error) || !finish(&copy, error)))
    return FALSE;
  *report = (PsCopyReport){copy.position.n_rows, copy.position.n_cells, copy.position.started_s,
                           was_complete};
  return TRUE;
}
