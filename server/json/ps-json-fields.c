#include "server/json/ps-json-fields.h"

#include "storage/value/ps-suggest.h"

gboolean ps_json_fail_type(const PsJsonNode *node, const char *path, const char *wanted,
                           GError **error) {
  static const char *const kinds[] = {
      [PS_JSON_NULL] = "null",
      [PS_JSON_STRING] = "a string",
      [PS_JSON_ARRAY] = "an array",
      [PS_JSON_OBJECT] = "an object",
  };
  return ps_fail(error, PS_ERROR_INVALID_ARGUMENT, "%s must be %s, not %.40s",
                 *path != '\0' ? path : "the request", wanted,
                 kinds[node->kind] != NULL ? kinds[node->kind] : node->text);
}

const PsJsonField *ps_json_find_field(const PsJsonField *fields, const char *name, const char *path,
                                      GError **error) {
  for (const PsJsonField *field = fields; field->name != NULL; field++)
    if (g_str_equal(field->name, name)) return field;

  g_autoptr(GPtrArray) names = g_ptr_array_new_null_terminated(1, NULL, TRUE);
  for (const PsJsonField *field = fields; field->name != NULL; field++)
    g_ptr_array_add(names, (gpointer)field->name);
  g_autofree char *advice = ps_suggest(name, (const char *const *)names->pdata, "fields");
  ps_set_error(error, PS_ERROR_INVALID_ARGUMENT, "unknown field \"%.100s\"%s%s; %s", name,
               *path != '\0' ? " in " : "", path, advice);
  return NULL;
}

gboolean ps_json_as_object(const PsJsonNode *node, const char *path, const PsJsonField *fields,
                           void *target, GError **error) {
  if (node->kind != PS_JSON_OBJECT) return ps_json_fail_type(node, path, "an object", error);
  const char *dot = *path != '\0' ? "." : "";
  guint64 seen = 0;
  for (guint i = 0; i < node->children->len; i++) {
    const PsJsonNode *member = node->children->pdata[i];
    const PsJsonField *field = ps_json_find_field(fields, member->key, path, error);
    if (field == NULL) return FALSE;
    g_autofree char *member_path = g_strconcat(path, dot, field->name, NULL);
    guint64 bit = (guint64)1 << (field - fields);
    if (seen & bit)
      return ps_fail(error, PS_ERROR_INVALID_ARGUMENT, "%s is given twice; remove one",
                     member_path);
    seen |= bit;
    if (member->kind == PS_JSON_NULL && !field->required) continue;
    if (!field->read(member, member_path, (char *)target + field->offset, error)) return FALSE;
  }
  for (guint i = 0; fields[i].name != NULL; i++)
    if (fields[i].required && !(seen >> i & 1))
      return ps_fail(error, PS_ERROR_INVALID_ARGUMENT, "%s%s%s is missing; add it", path, dot,
                     fields[i].name);
  return TRUE;
}

gboolean ps_json_as_array(const PsJsonNode *node, const char *path, PsJsonReader *read_item,
                          void *target, GError **error) {
  if (node->kind != PS_JSON_ARRAY) return ps_json_fail_type(node, path, "an array, in [ ]", error);
  g_autoptr(GString) item_path = g_string_new(NULL);
  for (guint i = 0; i < node->children->len; i++) {
    g_string_printf(item_path, "%s[%u]", path, i);
    if (!read_item(node->children->pdata[i], item_path->str, target, error)) return FALSE;
  }
  return TRUE;
}

gboolean ps_json_as_text(const PsJsonNode *node, const char *path, void *target, GError **error) {
  if (node->kind != PS_JSON_STRING) return ps_json_fail_type(node, path, "a string", error);
  *(char **)target = g_strdup(node->text);
  return TRUE;
}

gboolean ps_json_as_count(const PsJsonNode *node, const char *path, void *target, GError **error) {
  return (node->kind == PS_JSON_NUMBER &&
          g_ascii_string_to_signed(node->text, 10, 0, G_MAXINT64, target, NULL)) ||
         ps_json_fail_type(node, path, "a whole number, 0 or more", error);
}

gboolean ps_json_as_flag(const PsJsonNode *node, const char *path, void *target, GError **error) {
  if (node->kind != PS_JSON_BOOLEAN) return ps_json_fail_type(node, path, "true or false", error);
  *(gboolean *)target = g_str_equal(node->text, "true");
  return TRUE;
}

static gboolean add_name(const PsJsonNode *node, const char *path, void *names, GError **error) {
  if (node->kind != PS_JSON_STRING) return ps_json_fail_type(node, path, "a string", error);
  g_ptr_array_add(names, g_strdup(node->text));
  return TRUE;
}

gboolean ps_json_as_names(const PsJsonNode *node, const char *path, void *target, GError **error) {
  return ps_json_as_array(node, path, add_name, *(GPtrArray **)target, error);
}
