#include "server/write/ps-edits.h"

#include "storage/schema/ps-schema.h"

#define BLAME_FORMAT "%s[%u]: "

enum { TEXT_CHUNK_BYTES = 16 << 10 };

PsEdits *ps_edits_new(const char *table) {
  PsEdits *edits = g_new(PsEdits, 1);
  *edits = (PsEdits){
      .table = g_strdup(table),
      .names = g_ptr_array_new_with_free_func(g_free),
      .edits = g_array_new(FALSE, FALSE, sizeof(PsRecordEdit)),
      .fields = g_array_new(FALSE, FALSE, sizeof(PsEditField)),
      .texts = g_string_chunk_new(TEXT_CHUNK_BYTES),
      .indexes = g_hash_table_new(g_str_hash, g_str_equal),
  };
  return edits;
}

void ps_edits_free(PsEdits *edits) {
  g_free(edits->table);
  g_free(edits->request_id);
  g_hash_table_unref(edits->indexes);
  g_ptr_array_unref(edits->names);
  g_array_unref(edits->edits);
  g_array_unref(edits->fields);
  g_string_chunk_free(edits->texts);
  g_free(edits);
}

guint32 ps_edits_name(PsEdits *edits, const char *name) {
  gpointer index;
  if (g_hash_table_lookup_extended(edits->indexes, name, NULL, &index))
    return GPOINTER_TO_UINT(index);
  char *copy = g_strdup(name);
  g_hash_table_insert(edits->indexes, copy, GUINT_TO_POINTER(edits->names->len));
  g_ptr_array_add(edits->names, copy);
  return edits->names->len - 1;
}

void ps_edits_add(PsEdits *edits, PsVerb verb) {
  g_array_append_vals(edits->edits, &(PsRecordEdit){verb, edits->fields->len, 0}, 1);
}

void ps_edits_add_value(PsEdits *edits, guint32 name, PsFieldForm form, const char *text,
                        gsize length) {
  PsEditField field = {.name = name, .form = form};
  if (text != NULL) {
    field.length = (guint32)length;
    field.text = g_string_chunk_insert_len(edits->texts, text, field.length);
  }
  g_array_append_val(edits->fields, field);
  g_array_index(edits->edits, PsRecordEdit, edits->edits->len - 1).n_fields++;
}

void ps_edits_undo_fields(PsEdits *edits, guint n_kept) {
  PsRecordEdit *last = &g_array_index(edits->edits, PsRecordEdit, edits->edits->len - 1);
  last->n_fields = n_kept - last->first_field;
  g_array_set_size(edits->fields, n_kept);
}

gboolean ps_edits_check_size(const PsEdits *edits, GError **error) {
  if (edits->edits->len > PS_MAX_EDITS || edits->fields->len > PS_MAX_EDIT_FIELDS)
    return ps_fail(error, PS_ERROR_LIMIT,
                   "a write may have at most %d records and %d values; send it in parts",
                   PS_MAX_EDITS, PS_MAX_EDIT_FIELDS);
  return edits->names->len <= PS_MAX_COLUMNS ||
         ps_fail(error, PS_ERROR_LIMIT,
                 "the records name more than %d columns; send only those that the table has",
                 PS_MAX_COLUMNS);
}

void ps_edits_blame(const PsEdits *edits, guint32 index, GError **error) {
  PsVerb verb = g_array_index(edits->edits, PsRecordEdit, index).verb;
  guint place = 0;
  for (guint i = 0; i < index; i++)
    place += g_array_index(edits->edits, PsRecordEdit, i).verb == verb;
  g_prefix_error(error, BLAME_FORMAT, ps_verb_name(verb), place);
}

gboolean ps_edits_take_blame(const PsEdits *edits, GError *error, guint32 *index) {
  guint places[PS_VERB_MERGE + 1] = {0};
  g_autoptr(GString) opening = g_string_new(NULL);
  for (*index = 0; *index < edits->edits->len; ++*index) {
    PsVerb verb = g_array_index(edits->edits, PsRecordEdit, *index).verb;
    g_string_printf(opening, BLAME_FORMAT, ps_verb_name(verb), places[verb]++);
    if (!g_str_has_prefix(error->message, opening->str)) continue;
    const char *rest = error->message + opening->len;
    memmove(error->message, rest, strlen(rest) + 1);
    return TRUE;
  }
  return FALSE;
}

gboolean ps_request_id_check(const char *request_id, GError **error) {
  if (request_id == NULL) return TRUE;
  if (*request_id == '\0')
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                   "the request id is empty; give each request its own, or leave it out");
  return strlen(request_id) <= PS_MAX_REQUEST_ID_BYTES ||
         ps_fail(error, PS_ERROR_LIMIT, "the request id is longer than %d bytes; shorten it",
                 PS_MAX_REQUEST_ID_BYTES);
}

const char *ps_verb_name(PsVerb verb) {
  static const char *const names[] = {[PS_VERB_UPSERT] = "upsert",
                                      [PS_VERB_UPDATE] = "update",
                                      [PS_VERB_DELETE] = "delete",
                                      [PS_VERB_INSERT] = "insert",
                                      [PS_VERB_MERGE] = "merge"};
  return names[verb];
}

PsWriteReport *ps_write_report_new(void) {
  PsWriteReport *report = g_new0(PsWriteReport, 1);
  report->skipped = g_array_new(FALSE, FALSE, sizeof(guint32));
  return report;
}

void ps_write_report_free(PsWriteReport *report) {
  g_array_unref(report->skipped);
  g_free(report);
}

gboolean ps_deletion_check(const PsDeletion *deletion, GError **error) {
  if (deletion->which->selector == NULL && deletion->which->conditions->len == 0)
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                   "nothing says which records to delete; give a table and conditions, or a "
                   "selector, such as sales{} for all of them");
  return ps_request_id_check(deletion->request_id, error);
}
