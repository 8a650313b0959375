/* The bodies that create and alter tables. */
#include "server/json/ps-json-fields.h"
#include "server/json/ps-json-request.h"

static gboolean add_column(const PsJsonNode *node, const char *path, void *target, GError **error) {
  static const PsJsonField fields[] = {
      {"name", ps_json_as_text, offsetof(PsColumnDefinition, name), TRUE},
      {"type", ps_json_as_text, offsetof(PsColumnDefinition, type), TRUE},
      {"role", ps_json_as_text, offsetof(PsColumnDefinition, role), FALSE},
      {"multi", ps_json_as_flag, offsetof(PsColumnDefinition, multi), FALSE},
      {0},
  };
  PsDefinition *definition = target;
  ps_definition_add_column(definition, &(PsColumnDefinition){0});
  return ps_json_as_object(node, path, fields, definition->add->pdata[definition->add->len - 1],
                           error);
}

static gboolean read_columns(const PsJsonNode *node, const char *path, void *definition,
                             GError **error) {
  return ps_json_as_array(node, path, add_column, definition, error);
}

static gboolean read_pairs(const PsJsonNode *node, const char *path, void *target, GError **error) {
  if (node->kind != PS_JSON_OBJECT) return ps_json_fail_type(node, path, "an object", error);
  for (guint i = 0; i < node->children->len; i++) {
    const PsJsonNode *member = node->children->pdata[i];
    g_autofree char *member_path = g_strconcat(path, ".", member->key, NULL);
    if (member->kind != PS_JSON_STRING)
      return ps_json_fail_type(member, member_path, "a string", error);
    ps_text_pairs_add(*(GPtrArray **)target, member->key, member->text);
  }
  return TRUE;
}

static gboolean read_positive(const PsJsonNode *node, const char *path, void *target,
                              GError **error) {
  return (ps_json_as_count(node, path, target, NULL) && *(gint64 *)target > 0) ||
         ps_json_fail_type(node, path, "a whole number, 1 or more", error);
}

PsDefinition *ps_json_read_definition(const char *json, gsize length, gboolean is_new,
                                      GError **error) {
  static const PsJsonField creation[] = {
      {"columns", read_columns, 0, TRUE},
      {"key", ps_json_as_names, offsetof(PsDefinition, key), FALSE},
      {"partition_by", ps_json_as_text, offsetof(PsDefinition, partition_by), FALSE},
      {"timezone", ps_json_as_text, offsetof(PsDefinition, timezone), FALSE},
      {"cluster_by", ps_json_as_names, offsetof(PsDefinition, cluster_by), FALSE},
      {"retention", ps_json_as_text, offsetof(PsDefinition, retention), FALSE},
      {"expire_after", ps_json_as_text, offsetof(PsDefinition, expire_after), FALSE},
      {"keep_versions", read_positive, offsetof(PsDefinition, keep_versions), FALSE},
      {0},
  };
  static const PsJsonField alteration[] = {
      {"drop", ps_json_as_names, offsetof(PsDefinition, drop), FALSE},
      {"rename", read_pairs, offsetof(PsDefinition, rename), FALSE},
      {"add", read_columns, 0, FALSE},
      {"widen", read_pairs, offsetof(PsDefinition, widen), FALSE},
      {"cluster_by", ps_json_as_names, offsetof(PsDefinition, cluster_by), FALSE},
      {"retention", ps_json_as_text, offsetof(PsDefinition, retention), FALSE},
      {"expire_after", ps_json_as_text, offsetof(PsDefinition, expire_after), FALSE},
      {"keep_versions", read_positive, offsetof(PsDefinition, keep_versions), FALSE},
      {0},
  };
  g_autoptr(PsJsonNode) root = ps_json_parse(json, length, error);
  g_autoptr(PsDefinition) definition = ps_definition_new();
  return root != NULL &&
                 ps_json_as_object(root, "", is_new ? creation : alteration, definition, error)
             ? g_steal_pointer(&definition)
             : NULL;
}
