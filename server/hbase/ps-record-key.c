#include "server/hbase/ps-record-key.h"

#include "compute/plan/ps-literal.h"
#include "compute/view/ps-spelling.h"
#include "storage/value/ps-time.h"

/* Clients merge the puts that a batch has for one row, so anything may follow. */
#define NEW_RECORD_PREFIX "new"

void ps_record_key_clear(PsRecordKey *key) {
  g_free(key->partition);
  g_strfreev(key->values);
}

static char *text_of(PsBlob bytes) {
  if (bytes.length == 0 || !g_utf8_validate_len((const char *)bytes.bytes, bytes.length, NULL))
    return NULL;
  return g_strndup((const char *)bytes.bytes, bytes.length);
}

/* Returns: (transfer full): the one value of @column that @text means or, @as_partition, the name
 * of its partition. */
static char *respell(const PsSchema *schema, const PsColumn *column, const char *text,
                     gboolean as_partition, GError **error) {
  g_autofree char *normal = ps_text_normalize(text);
  PsType type = column->type;
  if (type.kind == PS_TEXT && *normal != '\0') return g_steal_pointer(&normal);
  PsLiteral literal;
  gboolean is_day = as_partition && type.kind == PS_TIMESTAMP;
  if (type.kind == PS_TEXT || !ps_literal_parse(normal, column, schema->zone, &literal, NULL) ||
      literal.first != (gint64)literal.first || (literal.first != literal.last && !is_day)) {
    ps_set_error(error, PS_ERROR_INVALID_ARGUMENT,
                 "\"%.100s\" is not a value of column \"%s\", which is %s; spell it as a get "
                 "returns it",
                 text, column->name, ps_type_name(type));
    return NULL;
  }
  gint64 ordinal = (gint64)literal.first;
  PsValue value = is_day ? ps_value_from_ordinal(ps_schema_partition_type(schema),
                                                 ps_instant_to_date(ordinal, schema->zone), NULL)
                         : ps_value_from_ordinal(type, ordinal, schema->zone);
  return ps_value_to_text(&value);
}

static gboolean fail_shape(const PsSchema *schema, GError **error) {
  g_autoptr(GString) shape = g_string_new(NULL);
  if (schema->partition_by != 0)
    g_string_printf(shape, "%s/", ps_schema_column(schema, schema->partition_by)->name);
  for (guint i = 0; i < schema->key->len; i++)
    g_string_append_printf(shape, i > 0 ? "/%s" : "%s", ps_record_key_column(schema, i)->name);
  return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                 "it does not name a record; write it in UTF-8 as %s%s", shape->str,
                 schema->key->len > 0 ? ", with %2F for a slash within a value"
                                      : "NUMBER, with \"" NEW_RECORD_PREFIX
                                        "\" for the number to add one");
}

static gboolean take_values(const PsSchema *schema, char **parts, PsRecordKey *key,
                            GError **error) {
  gboolean has_key = schema->key->len > 0;
  if (!has_key && g_str_has_prefix(*parts, NEW_RECORD_PREFIX)) return TRUE;
  key->values = g_new0(char *, ps_record_key_length(schema) + 1);
  for (guint i = 0; parts[i] != NULL; i++) {
    key->values[i] =
        respell(schema, ps_record_key_column(schema, i), parts[i], FALSE, has_key ? error : NULL);
    if (key->values[i] == NULL) return !has_key && fail_shape(schema, error);
  }
  return TRUE;
}

static gboolean take_partition(const PsSchema *schema, PsRecordKey *key, const char *text,
                               GError **error) {
  const PsColumn *column = ps_schema_column(schema, schema->partition_by);
  g_autofree char *name = respell(schema, column, text, TRUE, error);
  if (name == NULL) return FALSE;
  if (key->partition == NULL) key->partition = g_strdup(name);
  return g_str_equal(key->partition, name) ||
         ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                 "d:%s is \"%.100s\", which contradicts the row key; to move a record, delete it "
                 "and put it under its new key",
                 column->name, text);
}

gboolean ps_record_key_parse(const PsSchema *schema, PsBlob row, PsRecordKey *key, GError **error) {
  g_autofree char *text = text_of(row);
  if (text == NULL) return fail_shape(schema, error);
  g_auto(GStrv) parts = ps_record_key_split(schema, text);
  guint n_parts = g_strv_length(parts), n_values = ps_record_key_length(schema);
  guint n_leading = schema->partition_by != 0 && n_parts > n_values;
  if (n_parts != n_leading + n_values) return fail_shape(schema, error);
  if ((n_leading > 0 && !take_partition(schema, key, parts[0], error)) ||
      !take_values(schema, parts + n_leading, key, error))
    return FALSE;
  /* The partition column may be part of the key too. */
  for (guint i = 0; i < schema->key->len; i++)
    if (ps_record_key_column(schema, i)->id == schema->partition_by)
      return take_partition(schema, key, key->values[i], error);
  return TRUE;
}

static int place_in_key(const PsSchema *schema, const PsColumn *column) {
  for (guint i = 0; i < schema->key->len; i++)
    if (g_array_index(schema->key, guint32, i) == column->id) return (int)i;
  return -1;
}

gboolean ps_record_key_has(const PsSchema *schema, const PsColumn *column) {
  return place_in_key(schema, column) >= 0;
}

gboolean ps_record_key_covers(const PsSchema *schema, const PsColumn *column) {
  return column->id == schema->partition_by || ps_record_key_has(schema, column);
}

gboolean ps_record_key_take_cell(const PsSchema *schema, PsRecordKey *key, const PsColumn *column,
                                 PsBlob cell, GError **error) {
  g_autofree char *text = text_of(cell);
  if (text == NULL)
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                   "d:%s is empty or not UTF-8, but names the record; spell it as a get returns it",
                   column->name);
  int place = place_in_key(schema, column);
  if (place < 0) return take_partition(schema, key, text, error);
  g_autofree char *value = respell(schema, column, text, FALSE, error);
  return value != NULL &&
         (g_str_equal(value, key->values[place]) ||
          ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                  "d:%s is \"%.100s\", which contradicts the row key; to change a record's key, "
                  "delete it and put it under the new one",
                  column->name, text));
}

char *ps_record_key_spell(const PsSchema *schema, const PsRecordKey *key) {
  guint n_values = ps_record_key_length(schema);
  g_autofree PsValue *values = g_new(PsValue, n_values);
  for (guint i = 0; i < n_values; i++) values[i] = ps_value_text(key->values[i]);
  g_autofree char *prefix =
      key->partition != NULL ? ps_partition_prefix(schema, key->partition) : NULL;
  GString *row = g_string_new(prefix);
  ps_spell_record_key(schema, values, row);
  return g_string_free(row, FALSE);
}
