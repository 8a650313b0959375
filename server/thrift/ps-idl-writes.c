#include "server/thrift/ps-idl-writes.h"

#include "server/thrift/ps-idl-fields.h"
#include "server/thrift/ps-idl-query.h"

/* The IDL's field ids. */
enum { WRITE_TABLE = 1, WRITE_EDITS, WRITE_REQUEST_ID };
enum { EDITS_VERB = 1, EDITS_COLUMNS, EDITS_ROWS, EDITS_NULL_TEXT, EDITS_FORMS };
enum {
  DELETION_SELECTOR = 1,
  DELETION_TABLE,
  DELETION_CONDITIONS,
  DELETION_PURGE,
  DELETION_REQUEST_ID
};

G_STATIC_ASSERT((int)PS_VERB_UPSERT == PS_IDL_VERB_UPSERT &&
                (int)PS_VERB_MERGE == PS_IDL_VERB_MERGE);
G_STATIC_ASSERT((int)PS_FORM_NUMBER == PS_IDL_FORM_NUMBER);

/* The null_text of our own client, which no value can be. */
static const PsBlob nul = {(const guint8 *)"", 1};

static const PsRecordEdit *edit_at(const PsEdits *edits, guint index) {
  return &g_array_index(edits->edits, PsRecordEdit, index);
}

static const PsEditField *field_at(const PsEdits *edits, const PsRecordEdit *edit, guint nth) {
  return &g_array_index(edits->fields, PsEditField, edit->first_field + nth);
}

/* Whether @edit can be a row under the columns and forms of @model. */
static gboolean is_alike(const PsEdits *edits, const PsRecordEdit *model,
                         const PsRecordEdit *edit) {
  if (edit->verb != model->verb || edit->n_fields != model->n_fields) return FALSE;
  for (guint i = 0; i < edit->n_fields; i++) {
    const PsEditField *a = field_at(edits, model, i), *b = field_at(edits, edit, i);
    if (a->name != b->name || (a->form != b->form && b->text != NULL)) return FALSE;
  }
  return TRUE;
}

static void write_row(const PsEdits *edits, const PsRecordEdit *edit, PsWriter *writer) {
  ps_write_list(writer, T_STRING, edit->n_fields);
  for (guint i = 0; i < edit->n_fields; i++) {
    const PsEditField *field = field_at(edits, edit, i);
    PsBlob value = field->text != NULL ? (PsBlob){(const guint8 *)field->text, field->length} : nul;
    /* A value that would pass for null gets a second NUL, for which the server refuses it. */
    if (field->text != NULL && ps_blob_equal(value, nul)) value.length++;
    ps_write_blob(writer, value);
  }
}

/* Writes as one Edits those from @first on that are alike. Returns: the index of the next. */
static guint write_run(const PsEdits *edits, guint first, PsWriter *writer) {
  const PsRecordEdit *model = edit_at(edits, first);
  guint end = first + 1;
  while (end < edits->edits->len && is_alike(edits, model, edit_at(edits, end))) end++;
  ps_write_struct(writer);
  ps_write_i32_field(writer, EDITS_VERB, (gint32)model->verb);
  ps_write_list_field(writer, EDITS_COLUMNS, T_STRING, model->n_fields);
  for (guint i = 0; i < model->n_fields; i++)
    ps_write_string(writer, edits->names->pdata[field_at(edits, model, i)->name]);
  ps_write_list_field(writer, EDITS_ROWS, T_LIST, end - first);
  for (guint i = first; i < end; i++) write_row(edits, edit_at(edits, i), writer);
  ps_write_blob_field(writer, EDITS_NULL_TEXT, nul);
  ps_write_list_field(writer, EDITS_FORMS, T_I32, model->n_fields);
  for (guint i = 0; i < model->n_fields; i++)
    ps_write_i32(writer, (gint32)field_at(edits, model, i)->form);
  ps_write_struct_end(writer);
  return end;
}

void ps_edits_write(const PsEdits *edits, const char *request_id, PsWriter *writer) {
  ps_write_struct(writer);
  ps_write_string_field(writer, WRITE_TABLE, edits->table);
  ps_write_field(writer, WRITE_EDITS, T_LIST);
  gsize start = ps_write_list_start(writer);
  guint n_runs = 0;
  for (guint next = 0; next < edits->edits->len; n_runs++) next = write_run(edits, next, writer);
  ps_write_list_end(writer, start, T_STRUCT, n_runs);
  ps_write_string_field(writer, WRITE_REQUEST_ID, request_id);
  ps_write_struct_end(writer);
}

/* One Edits. Its fields come in any order, so the rows are passed over at first. */
typedef struct {
  gint32 verb;
  GArray *names, *forms; /* guint32 */
  PsBlob null_text;      /* absent if there is none */
  PsWireReader rows;
  guint n_rows;
} Run;

static const PsWireField inner_list = {.type = T_LIST};

static void run_clear(Run *run) {
  g_array_unref(run->names);
  g_array_unref(run->forms);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Run, run_clear)

static void locate_rows(PsWireReader *reader, const PsWireField *field, Run *run) {
  run->n_rows = ps_read_list_field(reader, field, T_LIST);
  run->rows = *reader;
  for (guint i = 0; i < run->n_rows; i++)
    ps_read_skip_items(reader, T_STRING, ps_read_list_field(reader, &inner_list, T_STRING));
}

static void read_run(PsWireReader *reader, PsEdits *edits, Run *run) {
  for (PsWireField field = ps_read_struct(reader); ps_read_field(reader, &field);) {
    if (field.id == EDITS_VERB) {
      run->verb = ps_read_i32_field(reader, &field);
    } else if (field.id == EDITS_COLUMNS) {
      for (guint n = ps_read_list_field(reader, &field, T_STRING); n > 0; n--)
        g_array_append_vals(run->names, &(guint32){ps_edits_name(edits, ps_read_string(reader))},
                            1);
    } else if (field.id == EDITS_ROWS) {
      locate_rows(reader, &field, run);
    } else if (field.id == EDITS_NULL_TEXT) {
      run->null_text = ps_read_blob_field(reader, &field);
    } else if (field.id == EDITS_FORMS) {
      for (guint n = ps_read_list_field(reader, &field, T_I32); n > 0; n--)
        g_array_append_vals(run->forms, &(gint32){ps_read_i32(reader)}, 1);
    } else {
      ps_read_skip_field(reader, &field);
    }
  }
}

/* Also gives the columns their usual forms, if they have none. */
static gboolean check_run(Run *run, GError **error) {
  if (run->verb < PS_VERB_UPSERT || run->verb > PS_VERB_MERGE)
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                   "some edits have no verb; set it to UPSERT, INSERT, UPDATE, MERGE or DELETE");
  if (run->forms->len == 0) g_array_set_size(run->forms, run->names->len);
  gboolean is_sound = run->forms->len == run->names->len;
  for (guint i = 0; i < run->forms->len; i++)
    is_sound &= g_array_index(run->forms, guint32, i) <= PS_FORM_NUMBER;
  return is_sound || ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                             "forms must have a Form for each column; correct it, or leave it out");
}

static gboolean read_row(Run *run, PsEdits *edits, GError **error) {
  ps_edits_add(edits, (PsVerb)run->verb);
  guint n_values = ps_read_list_field(&run->rows, &inner_list, T_STRING);
  if (n_values != run->names->len) {
    ps_set_error(error, PS_ERROR_INVALID_ARGUMENT,
                 "the row has %u values for %u columns; give one for each, or null_text", n_values,
                 run->names->len);
    ps_edits_blame(edits, edits->edits->len - 1, error);
    return FALSE;
  }
  for (guint i = 0; i < n_values; i++) {
    PsBlob value = ps_read_blob(&run->rows);
    gboolean is_null = run->null_text.bytes != NULL && ps_blob_equal(value, run->null_text);
    ps_edits_add_value(edits, g_array_index(run->names, guint32, i),
                       g_array_index(run->forms, guint32, i),
                       is_null ? NULL : (const char *)value.bytes, value.length);
  }
  return ps_edits_check_size(edits, error);
}

static gboolean add_run(PsWireReader *reader, PsEdits *edits, GError **error) {
  g_auto(Run) run = {.names = g_array_new(FALSE, FALSE, sizeof(guint32)),
                     .forms = g_array_new(FALSE, TRUE, sizeof(guint32))};
  read_run(reader, edits, &run);
  if (reader->fault != NULL) return TRUE;
  if (!check_run(&run, error)) return FALSE;
  for (guint i = 0; i < run.n_rows; i++)
    if (!read_row(&run, edits, error)) return FALSE;
  return TRUE;
}

gboolean ps_edits_read(PsWireReader *reader, PsEdits *edits, GError **error) {
  for (PsWireField field = ps_read_struct(reader); ps_read_field(reader, &field);) {
    if (field.id == WRITE_TABLE) {
      ps_text_read_field(reader, &field, &edits->table);
    } else if (field.id == WRITE_REQUEST_ID) {
      ps_text_read_field(reader, &field, &edits->request_id);
    } else if (field.id == WRITE_EDITS) {
      for (guint n = ps_read_list_field(reader, &field, T_STRUCT); n > 0; n--)
        if (!add_run(reader, edits, error)) return FALSE;
    } else {
      ps_read_skip_field(reader, &field);
    }
  }
  return TRUE;
}

void ps_deletion_write(const PsDeletion *deletion, PsWriter *writer) {
  const PsRequest *which = deletion->which;
  ps_write_struct(writer);
  if (which->selector != NULL) ps_write_string_field(writer, DELETION_SELECTOR, which->selector);
  if (which->table != NULL) ps_write_string_field(writer, DELETION_TABLE, which->table);
  ps_conditions_write_field(writer, DELETION_CONDITIONS, which->conditions);
  ps_write_bool_field(writer, DELETION_PURGE, deletion->purges);
  ps_write_string_field(writer, DELETION_REQUEST_ID, deletion->request_id);
  ps_write_struct_end(writer);
}

gboolean ps_deletion_read(PsWireReader *reader, PsRequest *which, PsDeletion *deletion,
                          GError **error) {
  for (PsWireField field = ps_read_struct(reader); ps_read_field(reader, &field);) {
    if (field.id == DELETION_SELECTOR)
      ps_text_read_field(reader, &field, &which->selector);
    else if (field.id == DELETION_TABLE)
      ps_text_read_field(reader, &field, &which->table);
    else if (field.id == DELETION_PURGE)
      deletion->purges = ps_read_bool_field(reader, &field);
    else if (field.id == DELETION_REQUEST_ID)
      deletion->request_id = ps_read_string_field(reader, &field);
    else if (field.id != DELETION_CONDITIONS)
      ps_read_skip_field(reader, &field);
    else if (!ps_conditions_read_field(reader, &field, which->conditions, error))
      return FALSE;
  }
  return TRUE;
}

PsIdlWriteReport *ps_write_report_to_idl(const PsWriteReport *report) {
  PsIdlWriteReport *out = g_object_new(PS_IDL_TYPE_WRITE_REPORT, NULL);
  out->inserted = (gint64)report->n_inserted;
  out->replaced = (gint64)report->n_replaced;
  out->updated = (gint64)report->n_updated;
  out->deleted = (gint64)report->n_deleted;
  g_array_append_vals(out->skipped, report->skipped->data, report->skipped->len);
  out->purged = (gint64)report->n_purged;
  out->spared = (gint64)report->n_spared;
  out->repeated = report->is_repeated;
  out->version = (gint64)report->version;
  return out;
}

PsWriteReport *ps_write_report_from_idl(const PsIdlWriteReport *report) {
  PsWriteReport *out = ps_write_report_new();
  out->n_inserted = (guint64)report->inserted;
  out->n_replaced = (guint64)report->replaced;
  out->n_updated = (guint64)report->updated;
  out->n_deleted = (guint64)report->deleted;
  g_array_append_vals(out->skipped, report->skipped->data, report->skipped->len);
  out->n_purged = (guint64)report->purged;
  out->n_spared = (guint64)report->spared;
  out->is_repeated = report->repeated;
  out->version = (guint64)report->version;
  return out;
}

static gboolean pairs_to_idl(const GPtrArray *pairs, GPtrArray *out) {
  for (guint i = 0; i < pairs->len; i++) {
    const PsTextPair *pair = pairs->pdata[i];
    PsIdlPair *item = ps_idl_append(out, PS_IDL_TYPE_PAIR);
    item->name = g_strdup(pair->from);
    item->value = g_strdup(pair->to);
  }
  return pairs->len > 0;
}

static void pairs_from_idl(const GPtrArray *given, GPtrArray *pairs) {
  for (guint i = 0; i < given->len; i++) {
    const PsIdlPair *pair = given->pdata[i];
    ps_text_pairs_add(pairs, ps_idl_text(pair->name), ps_idl_text(pair->value));
  }
}

void ps_definition_to_idl(const PsDefinition *definition, PsIdlDefinition *out) {
  for (guint i = 0; i < definition->add->len; i++) {
    const PsColumnDefinition *column = definition->add->pdata[i];
    PsIdlNewColumn *item = ps_idl_append(out->columns, PS_IDL_TYPE_NEW_COLUMN);
    item->name = g_strdup(column->name);
    item->type = g_strdup(column->type);
    PS_IDL_SET_TEXT(item, role, column->role);
    PS_IDL_SET(item, multi, column->multi);
  }
  out->__isset_columns = TRUE;
  out->__isset_key = ps_idl_copy_strings(definition->key, out->key);
  PS_IDL_SET_TEXT(out, partition_by, definition->partition_by);
  PS_IDL_SET_TEXT(out, timezone, definition->timezone);
  out->__isset_cluster_by = ps_idl_copy_strings(definition->cluster_by, out->cluster_by);
  PS_IDL_SET_TEXT(out, retention, definition->retention);
  PS_IDL_SET_TEXT(out, expire_after, definition->expire_after);
  if (definition->keep_versions != 0) PS_IDL_SET(out, keep_versions, definition->keep_versions);
  out->__isset_drop = ps_idl_copy_strings(definition->drop, out->drop);
  out->__isset_rename = pairs_to_idl(definition->rename, out->rename);
  out->__isset_widen = pairs_to_idl(definition->widen, out->widen);
}

PsDefinition *ps_definition_from_idl(const PsIdlDefinition *definition, GError **error) {
  if (definition->__isset_keep_versions && definition->keep_versions < 1) {
    ps_set_error(error, PS_ERROR_INVALID_ARGUMENT, "keep_versions must be 1 or more");
    return NULL;
  }
  PsDefinition *out = ps_definition_new();
  for (guint i = 0; i < definition->columns->len; i++) {
    const PsIdlNewColumn *column = definition->columns->pdata[i];
    ps_definition_add_column(
        out, &(PsColumnDefinition){(char *)ps_idl_text(column->name),
                                   (char *)ps_idl_text(column->type), column->role, column->multi});
  }
  ps_idl_copy_strings(definition->key, out->key);
  out->partition_by = g_strdup(definition->partition_by);
  out->timezone = g_strdup(definition->timezone);
  ps_idl_copy_strings(definition->cluster_by, out->cluster_by);
  out->retention = g_strdup(definition->retention);
  out->expire_after = g_strdup(definition->expire_after);
  out->keep_versions = definition->keep_versions;
  ps_idl_copy_strings(definition->drop, out->drop);
  pairs_from_idl(definition->rename, out->rename);
  pairs_from_idl(definition->widen, out->widen);
  return out;
}
