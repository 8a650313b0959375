/* Each mutation becomes one edit. What can never work is a PS_ERROR, not a PS_CELL_ERROR: a batch
 * would wrap that as HBase does, in an exception that invites a retry. */
#include "server/hbase/ps-record-writes.h"

#include "compute/view/ps-spelling.h"
#include "server/coordinator/ps-views.h"
#include "server/hbase/ps-attributes.h"
#include "server/hbase/ps-record-key.h"
#include "server/write/ps-striper.h"
#include "storage/cells/ps-cell-error.h"
#include "storage/schema/ps-fields.h"

#define refuse(error, ...) ps_fail(error, PS_ERROR_INVALID_ARGUMENT, __VA_ARGS__)

/* One call. */
typedef struct {
  PsRecordFinder *finder;
  const PsSchema *schema;
  PsEdits *edits;
  GArray *rows;           /* PsBlob: the row key of each edit */
  GHashTable *partitions; /* a row key without its partition -> the last that a put gave it */
  gboolean has_required;  /* some field is, so not every put can add a record */
} Write;

/* What a mutation leaves of a record. */
typedef struct {
  PsRecordKey key;
  gboolean is_cleared; /* nothing that it had is kept */
  gboolean has_puts;
  GPtrArray *columns; /* PsColumn, in the order in which they were first named */
  GHashTable *cells;  /* PsColumn -> the last PsEdit of it */
  GPtrArray *inner;   /* owns the PsEdits that stand for key and partition columns in a put group */
} Change;

static Change change_init(void) {
  return (Change){.columns = g_ptr_array_new(),
                  .cells = g_hash_table_new(NULL, NULL),
                  .inner = g_ptr_array_new_with_free_func(g_free)};
}

static void change_clear(Change *change) {
  ps_record_key_clear(&change->key);
  g_ptr_array_unref(change->columns);
  g_hash_table_unref(change->cells);
  g_ptr_array_unref(change->inner);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Change, change_clear)

static gboolean check_offered(const PsEdit *edit, GError **error) {
  if (edit->kind == PS_EDIT_INCREMENT || edit->kind == PS_EDIT_APPEND)
    return refuse(error, "records take no %s; put the new value, or keep it in a plain table",
                  edit->kind == PS_EDIT_INCREMENT ? "increment" : "append");
  if (edit->kind != PS_EDIT_DELETE_ROW &&
      !ps_blob_equal(edit->cell.family, ps_blob_of_text(PS_RECORD_FAMILY))) {
    g_autofree char *family = ps_blob_printable(edit->cell.family);
    return refuse(error, "records have no family \"%s\"; write d:COLUMN", family);
  }
  if (edit->ttl_ms != 0)
    return refuse(error,
                  "a record has no time to live; leave out _ttl, and let whole partitions expire "
                  "with `promsel alter --expire-after`");
  /* Ignoring it would delete what the client means to keep. */
  return edit->kind == PS_EDIT_PUT || edit->cell.timestamp == PS_LATEST ||
         refuse(error, "records have no cell versions to choose from; delete without a timestamp");
}

static const PsColumn *find_column(const PsSchema *schema, PsBlob qualifier, GError **error) {
  if (qualifier.length == 0) {
    ps_set_error(error, PS_ERROR_INVALID_ARGUMENT,
                 "a column has no name; write d:COLUMN, or delete the row to remove the record");
    return NULL;
  }
  g_autofree char *name =
      g_utf8_make_valid((const char *)qualifier.bytes, (gssize)qualifier.length);
  return ps_schema_find_field(schema, name, error);
}

static void set_cell(Change *change, const PsColumn *column, const PsEdit *edit) {
  if (g_hash_table_insert(change->cells, (gpointer)column, (gpointer)edit))
    g_ptr_array_add(change->columns, (gpointer)column);
}

/* The key and partition columns in a group count as cells of their own. What is wrong with its
 * @json is for the write to say. */
static void take_inner_names(const PsSchema *schema, const PsColumn *group, PsBlob json,
                             Change *change) {
  g_autoptr(PsJsonNode) value = ps_json_parse_group((const char *)json.bytes, json.length, NULL);
  for (guint i = 0; value != NULL && i <= schema->key->len; i++) {
    const PsColumn *column = i < schema->key->len ? ps_record_key_column(schema, i)
                                                  : ps_schema_column(schema, schema->partition_by);
    const PsJsonNode *node = ps_find_within(schema, group, value, column);
    if (node == NULL || node->text == NULL) continue;
    char *text = g_strdup(node->text);
    PsEdit *put =
        g_memdup2(&(PsEdit){.kind = PS_EDIT_PUT, .cell.value = ps_blob_of_text(text)}, sizeof *put);
    g_ptr_array_add(change->inner, text);
    g_ptr_array_add(change->inner, put);
    set_cell(change, column, put);
  }
}

static gboolean take_edit(const PsSchema *schema, const PsEdit *edit, Change *change,
                          GError **error) {
  if (!check_offered(edit, error)) return FALSE;
  if (edit->kind == PS_EDIT_DELETE_ROW || edit->kind == PS_EDIT_DELETE_FAMILY ||
      edit->kind == PS_EDIT_DELETE_FAMILY_VERSION) {
    change->is_cleared = TRUE;
    change->has_puts = FALSE;
    g_ptr_array_set_size(change->columns, 0);
    g_hash_table_remove_all(change->cells);
    return TRUE;
  }
  const PsColumn *column = find_column(schema, edit->cell.qualifier, error);
  if (column == NULL) return FALSE;
  change->has_puts |= edit->kind == PS_EDIT_PUT;
  set_cell(change, column, edit);
  if (edit->kind == PS_EDIT_PUT && ps_field_is_group(column) &&
      ps_field_names_records(schema, column))
    take_inner_names(schema, column, edit->cell.value, change);
  return TRUE;
}

static gboolean check_against_key(const PsSchema *schema, Change *change, GError **error) {
  for (guint i = 0; i < change->columns->len; i++) {
    const PsColumn *column = change->columns->pdata[i];
    const PsEdit *edit = g_hash_table_lookup(change->cells, column);
    if (!ps_record_key_covers(schema, column)) continue;
    if (edit->kind != PS_EDIT_PUT)
      return refuse(error, "d:%s names the record, so it cannot be emptied; delete the row",
                    column->name);
    if (!ps_record_key_take_cell(schema, &change->key, column, edit->cell.value, error))
      return FALSE;
  }
  return TRUE;
}

static const PsColumn *partition_column(const PsSchema *schema) {
  return schema->partition_by != 0 ? ps_schema_column(schema, schema->partition_by) : NULL;
}

static gboolean lacks_partition(const PsSchema *schema, const PsRecordKey *key) {
  return schema->partition_by != 0 && key->partition == NULL;
}

/* Whether a put says all that a new record needs. A day is only part of a timestamp. */
static gboolean can_create(const PsSchema *schema, const Change *change) {
  const PsColumn *column = partition_column(schema);
  if (schema->key->len == 0 && change->key.values != NULL) return FALSE;
  return column == NULL || ps_record_key_has(schema, column) ||
         g_hash_table_contains(change->cells, column) ||
         (change->key.partition != NULL && column->type.kind != PS_TIMESTAMP);
}

static gboolean fail_absent(const PsSchema *schema, const Change *change, GError **error) {
  if (schema->key->len == 0 && change->key.values != NULL)
    return refuse(error,
                  "there is no such record, and a table without a key numbers its own; to add one, "
                  "put it under a row key that begins with \"new\"");
  return refuse(error, "this would be a new record, which needs d:%s; put that cell too",
                partition_column(schema)->name);
}

static char *spell_without_partition(const PsSchema *schema, const PsRecordKey *key) {
  return ps_record_key_spell(schema, &(PsRecordKey){.values = key->values});
}

/* Later mutations of the call must find the record that this one may add. */
static void note_put(Write *write, const PsRecordKey *key) {
  if (key->partition == NULL || key->values == NULL) return;
  g_autofree char *row = spell_without_partition(write->schema, key);
  const char *known = g_hash_table_lookup(write->partitions, row);
  if (known == NULL || ps_schema_compare_partitions(write->schema, known, key->partition) < 0)
    g_hash_table_insert(write->partitions, g_steal_pointer(&row), g_strdup(key->partition));
}

/* Finds the record as a get would, and gives @key its partition. */
static gboolean look_up(Write *write, PsRecordKey *key, gboolean *exists, GError **error) {
  const PsSchema *schema = write->schema;
  g_autofree char *bare = spell_without_partition(schema, key);
  g_autofree char *row = ps_record_key_spell(schema, key);
  g_autofree char *cell = NULL;
  const char *put = g_hash_table_lookup(write->partitions, bare);
  *exists = put != NULL && g_strcmp0(put, key->partition) == 0;
  if (*exists) return TRUE;
  if (!ps_record_finder_find(write->finder, row, &cell, error)) return FALSE;
  *exists = cell != NULL;
  if (!lacks_partition(schema, key)) return TRUE;
  if (cell != NULL &&
      !ps_record_key_take_cell(schema, key, partition_column(schema), ps_blob_of_text(cell), error))
    return FALSE;
  if (put != NULL && (!*exists || ps_schema_compare_partitions(schema, key->partition, put) < 0)) {
    g_free(key->partition);
    key->partition = g_strdup(put);
    *exists = TRUE;
  }
  return TRUE;
}

static void add_value(PsEdits *edits, const PsColumn *column, PsBlob text) {
  ps_edits_add_value(edits, ps_edits_name(edits, column->name),
                     ps_type_is_number(column->type) ? PS_FORM_NUMBER : PS_FORM_ITEM,
                     (const char *)text.bytes, text.length);
}

static gboolean add_list(PsEdits *edits, const PsColumn *column, PsBlob json, GError **error) {
  g_autoptr(PsJsonNode) list = ps_json_parse((const char *)json.bytes, json.length, NULL);
  gboolean is_list = list != NULL && list->kind == PS_JSON_ARRAY;
  if (is_list && list->children->len == 0) add_value(edits, column, (PsBlob){0});
  for (guint i = 0; is_list && i < list->children->len; i++) {
    const char *item = ((const PsJsonNode *)list->children->pdata[i])->text;
    is_list = item != NULL;
    if (is_list) add_value(edits, column, ps_blob_of_text(item));
  }
  return is_list || refuse(error, "d:%s is multi-valued; write a JSON array, such as [\"a\",\"b\"]",
                           column->name);
}

/* An empty cell is the empty text, or in any other column no value. */
static gboolean add_cell(PsEdits *edits, const PsColumn *column, const PsEdit *edit,
                         GError **error) {
  PsBlob value = edit->kind == PS_EDIT_PUT ? edit->cell.value : (PsBlob){0};
  gboolean is_list = ps_field_is_repeated(column) && !ps_field_is_group(column);
  if (is_list && value.length > 0) return add_list(edits, column, value, error);
  gboolean has_text = edit->kind == PS_EDIT_PUT && column->type.kind == PS_TEXT && !column->multi;
  if (value.length == 0) value = has_text ? ps_blob_of_text("") : (PsBlob){0};
  add_value(edits, column, value);
  return TRUE;
}

static void add_key(Write *write, const Change *change) {
  const PsSchema *schema = write->schema;
  const PsColumn *column = partition_column(schema);
  for (guint i = 0; change->key.values != NULL && change->key.values[i] != NULL; i++)
    add_value(write->edits, ps_record_key_column(schema, i),
              ps_blob_of_text(change->key.values[i]));
  if (column == NULL || ps_record_key_has(schema, column)) return;
  const PsEdit *put = g_hash_table_lookup(change->cells, column);
  add_value(write->edits, column,
            put != NULL && column->type.kind == PS_TIMESTAMP
                ? put->cell.value
                : ps_blob_of_text(change->key.partition));
}

static gboolean has_cell_within(const Change *change, const PsColumn *group) {
  for (guint i = 0; i < change->columns->len; i++)
    if (ps_field_is_within(change->columns->pdata[i], group)) return TRUE;
  return FALSE;
}

/* Empties all of @fields that @change does not set. */
static void add_emptyings(Write *write, const Change *change, const GPtrArray *fields) {
  for (guint i = 0; i < fields->len; i++) {
    const PsColumn *field = fields->pdata[i];
    if (ps_record_key_covers(write->schema, field) || g_hash_table_contains(change->cells, field))
      continue;
    if (ps_field_is_group(field) && has_cell_within(change, field))
      add_emptyings(write, change, field->members);
    else
      add_value(write->edits, field, (PsBlob){0});
  }
}

static gboolean add_edit(Write *write, PsVerb verb, const Change *change, GError **error) {
  const PsSchema *schema = write->schema;
  ps_edits_add(write->edits, verb);
  add_key(write, change);
  for (guint i = 0; i < change->columns->len; i++) {
    const PsColumn *column = change->columns->pdata[i];
    if (!ps_record_key_covers(schema, column) &&
        !add_cell(write->edits, column, g_hash_table_lookup(change->cells, column), error))
      return FALSE;
  }
  if (change->is_cleared && verb == PS_VERB_UPDATE) add_emptyings(write, change, schema->fields);
  return ps_edits_check_size(write->edits, error);
}

/* A new record also gets the groups that its key is in, and needs what they require. */
static gboolean may_lack_required(const PsSchema *schema, const Change *change) {
  for (guint i = 0; i < schema->fields->len; i++) {
    const PsColumn *field = schema->fields->pdata[i];
    gboolean is_needed =
        field->is_required || (ps_field_is_group(field) && ps_field_names_records(schema, field));
    if (is_needed && !ps_record_key_covers(schema, field) &&
        !g_hash_table_contains(change->cells, field))
      return TRUE;
  }
  return FALSE;
}

static gboolean add_put(Write *write, Change *change, GError **error) {
  gboolean exists = FALSE;
  if (can_create(write->schema, change)) {
    gboolean is_whole = change->is_cleared || change->key.values == NULL;
    if (!is_whole && write->has_required && may_lack_required(write->schema, change) &&
        !look_up(write, &change->key, &exists, error))
      return FALSE;
    note_put(write, &change->key);
    return add_edit(write,
                    is_whole ? PS_VERB_UPSERT
                    : exists ? PS_VERB_UPDATE
                             : PS_VERB_MERGE,
                    change, error);
  }
  if (change->key.values != NULL && !look_up(write, &change->key, &exists, error)) return FALSE;
  return exists ? add_edit(write, PS_VERB_UPDATE, change, error)
                : fail_absent(write->schema, change, error);
}

/* As in HBase, deleting what is not there succeeds. */
static gboolean add_delete(Write *write, Change *change, GError **error) {
  if (change->key.values == NULL)
    return refuse(error,
                  "it names no record to delete; give the record's number, as scans list it");
  gboolean may_exist = TRUE;
  if (lacks_partition(write->schema, &change->key) &&
      !look_up(write, &change->key, &may_exist, error))
    return FALSE;
  return !may_exist ||
         add_edit(write, change->is_cleared ? PS_VERB_DELETE : PS_VERB_UPDATE, change, error);
}

/* Whether the delete means the newest record, and the put after it one in a partition of its own.
 */
static gboolean may_move(const PsSchema *schema, const Change *change) {
  return change->is_cleared && schema->key->len > 0 && lacks_partition(schema, &change->key) &&
         g_hash_table_contains(change->cells, partition_column(schema));
}

static gboolean delete_newest(Write *write, const PsRecordKey *key, GError **error) {
  g_auto(Change) change = change_init();
  change.key.values = g_strdupv(key->values);
  change.is_cleared = TRUE;
  return add_delete(write, &change, error);
}

/* The mutations from @first to @end have one row. */
static gboolean add_row(Write *write, const PsMutation *first, const PsMutation *end,
                        GError **error) {
  const PsSchema *schema = write->schema;
  g_auto(Change) change = change_init();
  for (const PsMutation *mutation = first; mutation < end; mutation++) {
    if (mutation->check != NULL)
      return refuse(error,
                    "records take no check-and-mutate; put or delete without the check, or use "
                    "`promsel write --mode insert` or `update`, which check that a record exists");
    for (guint i = 0; i < mutation->n_edits; i++)
      if (!take_edit(schema, &mutation->edits[i], &change, error)) return FALSE;
  }
  return ps_record_key_parse(schema, first->row, &change.key, error) &&
         (!may_move(schema, &change) || delete_newest(write, &change.key, error)) &&
         check_against_key(schema, &change, error) &&
         (change.has_puts ? add_put : add_delete)(write, &change, error);
}

static gboolean blame(PsBlob row, GError **error) {
  g_autofree char *shown = ps_blob_printable(row);
  g_prefix_error(error, "row \"%s\": ", shown);
  return FALSE;
}

/* thrift1's mutateRow is two mutations, its deletes and then its puts, but one change. */
static gboolean goes_with_next(const PsMutation *mutation) {
  return mutation->edits->kind != PS_EDIT_PUT && ps_blob_equal(mutation->row, mutation[1].row);
}

static gboolean add_rows(Write *write, const PsMutation *first, const PsMutation *end,
                         GError **error) {
  for (const PsMutation *last = first; first < end; first = ++last) {
    while (last + 1 < end && goes_with_next(last)) last++;
    if (!add_row(write, first, last + 1, error)) return blame(first->row, error);
    while (write->rows->len < write->edits->edits->len)
      g_array_append_vals(write->rows, &first->row, 1);
  }
  return TRUE;
}

static gboolean take_request_id(PsEdits *edits, const PsMutation *first, const PsMutation *end,
                                GError **error) {
  PsBlob id = {0};
  for (const PsMutation *mutation = first; mutation < end; mutation++) {
    if (mutation->request_id.length == 0) continue;
    if (id.length > 0 && !ps_blob_equal(id, mutation->request_id))
      return refuse(error,
                    "a call is one request; give its mutations the same " PS_REQUEST_ID_NAME);
    id = mutation->request_id;
  }
  if (id.length == 0) return TRUE;
  edits->request_id = g_strndup((const char *)id.bytes, id.length);
  return g_utf8_validate_len((const char *)id.bytes, id.length, NULL) ||
         refuse(error, PS_REQUEST_ID_NAME " is not text; write it in UTF-8");
}

static gboolean has_required_field(const PsSchema *schema) {
  g_autoptr(GPtrArray) fields = ps_schema_list_fields(schema);
  for (guint i = 0; i < fields->len; i++)
    if (((const PsColumn *)fields->pdata[i])->is_required) return TRUE;
  return FALSE;
}

static gboolean send_edits(PsService *coordinator, const Write *write, GError **error) {
  const PsEdits *edits = write->edits;
  if (edits->edits->len == 0) return TRUE;
  g_autoptr(PsWriteReport) report = coordinator->write(coordinator, edits, error);
  if (report != NULL) return TRUE;
  guint32 index = 0;
  if (ps_edits_take_blame(edits, *error, &index))
    return blame(g_array_index(write->rows, PsBlob, index), error);
  if (!g_error_matches(*error, PS_ERROR, PS_ERROR_IN_DOUBT)) return FALSE;
  g_prefix_error(error, "the outcome is unknown: ");
  if (edits->request_id != NULL) return FALSE;
  /* A client that tried again by itself might add a record twice, or delete the next newest. */
  g_autoptr(GError) cause = g_steal_pointer(error);
  return ps_cell_fail(error, PS_CELL_ERROR_IN_DOUBT, "%s, in the attribute " PS_REQUEST_ID_NAME,
                      cause->message);
}

gboolean ps_records_mutate(PsService *coordinator, const PsCellTable *records,
                           const PsMutation *mutations, guint n_mutations, GError **error) {
  g_autoptr(PsRecordFinder) finder = ps_record_finder_new(coordinator, records, error);
  if (finder == NULL) return FALSE;
  g_autofree char *table = ps_views_table_of(records->name);
  g_autoptr(PsEdits) edits = ps_edits_new(table);
  edits->is_as_answered = TRUE;
  g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(PsBlob));
  g_autoptr(GHashTable) partitions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
  const PsSchema *schema = ps_record_finder_schema(finder);
  Write write = {finder, schema, edits, rows, partitions, has_required_field(schema)};
  const PsMutation *end = mutations + n_mutations;
  return take_request_id(edits, mutations, end, error) && add_rows(&write, mutations, end, error) &&
         send_edits(coordinator, &write, error);
}
