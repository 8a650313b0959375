#include "server/joins/ps-join-json.h"

#include "server/json/ps-json-reply.h"
#include "server/json/ps-json-tree.h"

GPtrArray *ps_join_arguments_from_url(const char *parameters, GError **error) {
  g_autoptr(GPtrArray) arguments = ps_named_texts_new();
  g_auto(GStrv) texts = g_strsplit(parameters, "&", -1);
  for (char **text = texts; *text != NULL; text++) {
    if (**text == '\0') continue;
    g_auto(GStrv) halves = g_strsplit(g_strdelimit(*text, "+", ' '), "=", 2);
    g_autofree char *name = g_uri_unescape_string(halves[0], NULL);
    g_autofree char *value = g_uri_unescape_string(halves[1], NULL);
    if (name == NULL || value == NULL || !g_utf8_validate(value, -1, NULL)) {
      ps_set_error(
          error, PS_ERROR_INVALID_ARGUMENT,
          "cannot read the parameter \"%.100s\"; write name=value, in percent-encoded UTF-8",
          *text);
      return NULL;
    }
    ps_named_texts_add(arguments, name, value);
  }
  return g_steal_pointer(&arguments);
}

GPtrArray *ps_join_arguments_from_json(const char *json, gsize length, GError **error) {
  g_autoptr(PsJsonNode) root = ps_json_parse(json, length, error);
  if (root == NULL) return NULL;
  g_autoptr(GPtrArray) arguments = ps_named_texts_new();
  gboolean is_flat = root->kind == PS_JSON_OBJECT;
  for (guint i = 0; is_flat && i < root->children->len; i++) {
    const PsJsonNode *member = root->children->pdata[i];
    is_flat = member->children == NULL;
    if (member->text != NULL) ps_named_texts_add(arguments, member->key, member->text);
  }
  if (is_flat) return g_steal_pointer(&arguments);
  ps_set_error(
      error, PS_ERROR_INVALID_ARGUMENT,
      "the body must be an object with one value for each parameter, such as {\"top\": 5}");
  return NULL;
}

static void write_failures(PsJsonWriter *writer, const GPtrArray *failures) {
  ps_json_key(writer, "failures");
  ps_json_begin_array(writer);
  for (guint i = 0; i < failures->len; i++) {
    const PsNamedText *failure = failures->pdata[i];
    ps_json_begin_object(writer);
    ps_json_text_field(writer, "source", failure->name);
    ps_json_text_field(writer, "message", failure->text);
    ps_json_end_object(writer);
  }
  ps_json_end_array(writer);
}

static void write_object(PsJsonWriter *writer, const char *key, const GPtrArray *texts,
                         PsKind kind) {
  ps_json_key(writer, key);
  ps_json_begin_object(writer);
  for (guint i = 0; i < texts->len; i++) {
    const PsNamedText *item = texts->pdata[i];
    PsValue value;
    ps_value_parse(kind, item->text, &value);
    ps_json_key(writer, item->name);
    ps_json_value(writer, &value);
  }
  ps_json_end_object(writer);
}

GBytes *ps_join_answer_to_json(const PsJoinAnswer *answer) {
  g_autoptr(PsJsonWriter) writer = ps_json_writer_new();
  ps_json_begin_object(writer);
  ps_json_write_rows_fields(writer, answer->rows);
  ps_json_integer_field(writer, "total", answer->rows->n_total);
  write_object(writer, "parameters", answer->parameters, PS_TEXT);
  write_object(writer, "versions", answer->versions, PS_INTEGER);
  if (answer->failures->len > 0) write_failures(writer, answer->failures);
  if (answer->unconfirmed) ps_json_boolean_field(writer, "unconfirmed", TRUE);
  ps_json_end_object(writer);
  return ps_json_writer_finish(writer);
}

static void write_info(PsJsonWriter *writer, const PsJoinInfo *info) {
  ps_json_begin_object(writer);
  ps_json_text_field(writer, "name", info->name);
  ps_json_key(writer, "parameters");
  ps_json_begin_array(writer);
  for (guint i = 0; i < info->types->len; i++) {
    const PsNamedText *type = info->types->pdata[i];
    ps_json_begin_object(writer);
    ps_json_text_field(writer, "name", type->name);
    ps_json_text_field(writer, "type", type->text);
    ps_json_text_field(writer, "default", ps_named_texts_find(info->defaults, type->name));
    ps_json_end_object(writer);
  }
  ps_json_end_array(writer);
  ps_json_end_object(writer);
}

GBytes *ps_join_infos_to_json(const GPtrArray *infos) {
  g_autoptr(PsJsonWriter) writer = ps_json_writer_new();
  ps_json_begin_object(writer);
  ps_json_key(writer, "views");
  ps_json_begin_array(writer);
  for (guint i = 0; i < infos->len; i++) write_info(writer, infos->pdata[i]);
  ps_json_end_array(writer);
  ps_json_end_object(writer);
  return ps_json_writer_finish(writer);
}

char *ps_join_json_tag(GBytes *json) {
  return g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, json);
}
