#include "compute/view/ps-spelling.h"

#include "compute/language/ps-selector.h"
#include "compute/language/ps-syntax.h"

enum { ESCAPE_BYTES = 3 }; /* %XX */

/* Finds the shortest start of @text that is a column's name and has "=" after it. */
static const PsColumn *find_leading_name(const PsSchema *schema, const char *text,
                                         const char **value) {
  for (const char *sign = strchr(text, '='); sign != NULL && sign - text <= PS_MAX_NAME_BYTES;
       sign = strchr(sign + 1, '=')) {
    g_autofree char *name = g_strndup(text, (gsize)(sign - text));
    const PsColumn *column = ps_schema_find(schema, name, NULL);
    *value = sign + 1;
    if (column != NULL) return column;
  }
  return NULL;
}

char *ps_pair_prefix(const PsSchema *schema, const PsColumn *column) {
  GString *prefix = g_string_new(NULL);
  const char *name = column->name, *rest;
  if (*name == '{' || *name == '"' || find_leading_name(schema, name, &rest) != NULL)
    ps_syntax_append_quoted(name, prefix);
  else
    g_string_append(prefix, name);
  return g_string_free(g_string_append_c(prefix, '='), FALSE);
}

static const PsColumn *take_pair_name(const PsSchema *schema, const char *key, const char **value,
                                      GError **error) {
  const PsColumn *column = *key != '"' ? find_leading_name(schema, key, value) : NULL;
  if (column != NULL) return column;
  const char *sign = *key == '"' ? key : key + strcspn(key, "=");
  g_autofree char *name =
      *key == '"' ? ps_syntax_take_quoted(&sign) : g_strndup(key, (gsize)(sign - key));
  if (name == NULL || *sign != '=' || (*key != '"' && strchr(name, '{') != NULL)) {
    ps_set_error(error, PS_ERROR_INVALID_ARGUMENT,
                 "a row key here is a pair, such as color=red, or a selector without the table's "
                 "name, such as {color=\"red\", size>2}; records are in the table NAME.records");
    return NULL;
  }
  *value = sign + 1;
  return ps_schema_find(schema, name, error);
}

PsRequest *ps_pair_parse(const PsSchema *schema, const char *key, GError **error) {
  const char *value = NULL;
  const PsColumn *column = take_pair_name(schema, key, &value, error);
  if (column == NULL) return NULL;
  PsRequest *request = ps_request_new();
  g_ptr_array_add(ps_conditions_add(request->conditions, column->name, "=")->values,
                  g_strdup(value));
  return request;
}

PsRequest *ps_view_key_parse(const PsSchema *schema, const char *key, gsize *n_bytes,
                             GError **error) {
  *n_bytes = strlen(key);
  return *key == '{' ? ps_selector_parse_row_key(key, n_bytes, error)
                     : ps_pair_parse(schema, key, error);
}

static void spell_item(const PsValue *value, GString *out) {
  PsKind kind = value->type.kind;
  if (kind == PS_NULL) {
    g_string_append(out, "null");
  } else if (kind == PS_TEXT || kind == PS_DATE || kind == PS_TIMESTAMP) {
    g_autofree char *text = ps_value_to_text(value);
    ps_syntax_append_quoted(text, out);
  } else {
    ps_value_append(value, out);
  }
}

void ps_spell_list(const PsValue *values, guint n_values, GString *out) {
  g_string_append_c(out, '[');
  for (guint i = 0; i < n_values; i++) {
    if (i > 0) g_string_append_c(out, ',');
    spell_item(&values[i], out);
  }
  g_string_append_c(out, ']');
}

guint ps_record_key_length(const PsSchema *schema) {
  return MAX(schema->key->len, 1);
}

const PsColumn *ps_record_key_column(const PsSchema *schema, guint nth) {
  return ps_schema_column(schema, schema->key->len > 0 ? g_array_index(schema->key, guint32, nth)
                                                       : PS_RECORD_NUMBER_COLUMN);
}

/* Where "/" separates nothing, keys need no escapes. */
static gboolean has_parts(const PsSchema *schema) {
  return schema->partition_by != 0 || schema->key->len > 1;
}

static void append_escaped(const char *text, GString *out) {
  for (; *text != '\0'; text++) {
    if (*text == '/' || *text == '%')
      g_string_append(out, *text == '/' ? "%2F" : "%25");
    else
      g_string_append_c(out, *text);
  }
}

char *ps_partition_prefix(const PsSchema *schema, const char *partition) {
  GString *prefix = g_string_new(NULL);
  append_escaped(partition, prefix);
  if (schema->partition_by != 0) g_string_append_c(prefix, '/');
  return g_string_free(prefix, FALSE);
}

void ps_spell_record_key(const PsSchema *schema, const PsValue *values, GString *out) {
  for (guint i = 0; i < ps_record_key_length(schema); i++) {
    if (i > 0) g_string_append_c(out, '/');
    if (values[i].type.kind == PS_TEXT && has_parts(schema))
      append_escaped(values[i].text, out);
    else
      ps_value_append(&values[i], out);
  }
}

/* Any other "%" stands for itself, so that a key such as "50%" is found as it is. */
static void unescape(char *text) {
  char *out = text;
  while (*text != '\0') {
    gboolean is_slash = g_ascii_strncasecmp(text, "%2F", ESCAPE_BYTES) == 0;
    gboolean is_escape = is_slash || strncmp(text, "%25", ESCAPE_BYTES) == 0;
    *out++ = (char)(is_slash ? '/' : *text);
    text += is_escape ? ESCAPE_BYTES : 1;
  }
  *out = '\0';
}

GStrv ps_record_key_split(const PsSchema *schema, const char *key) {
  GStrv parts = g_strsplit(key, "/", has_parts(schema) ? 0 : 1);
  for (char **part = parts; has_parts(schema) && *part != NULL; part++) unescape(*part);
  return parts;
}
