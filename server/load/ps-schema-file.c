#include "server/load/ps-schema-file.h"

#include "server/json/ps-json-tree.h"
#include "server/reading/ps-load-options.h"
#include "storage/schema/ps-fields.h"
#include "storage/value/ps-suggest.h"

static const char *const roles[] = {"attribute", "measure", NULL};
static const char *const pair_modes[] = {"auto", "always", "no-copies", "none", NULL};

/* Returns: the group with the longest name that, with a dot, begins @name; or NULL. */
static const PsColumn *implied_parent(const PsSchema *schema, const char *name) {
  g_autofree char *prefix = g_strdup(name);
  for (char *dot; (dot = strrchr(prefix, '.')) != NULL;) {
    *dot = '\0';
    const PsColumn *field = g_hash_table_lookup(schema->by_name, prefix);
    if (field != NULL && ps_field_is_group(field)) return field;
  }
  return NULL;
}

static void write_field(PsJsonWriter *writer, const PsSchema *schema, const PsColumn *field,
                        gboolean is_nested) {
  ps_json_begin_object(writer);
  ps_json_text_field(writer, "name", field->name);
  ps_json_text_field(writer, "type", ps_type_name(field->type));
  if (!ps_field_is_group(field)) ps_json_text_field(writer, "role", roles[field->role]);
  if (is_nested)
    ps_json_text_field(writer, "mode", ps_field_mode_names[ps_field_mode(field)]);
  else
    ps_json_boolean_field(writer, "multi", field->multi);
  if (!ps_field_is_group(field)) ps_json_text_field(writer, "pairs", pair_modes[field->pairs]);
  if (field->parent != implied_parent(schema, field->name))
    ps_json_text_field(writer, "parent", field->parent != NULL ? field->parent->name : "");
  if (field->is_anonymous) ps_json_boolean_field(writer, "anonymous", TRUE);
  ps_json_end_object(writer);
}

static void write_names(PsJsonWriter *writer, const char *key, const PsSchema *schema,
                        const GArray *ids) {
  ps_json_key(writer, key);
  ps_json_begin_array(writer);
  for (guint i = 0; i < ids->len; i++)
    ps_json_text(writer, ps_schema_column(schema, g_array_index(ids, guint32, i))->name);
  ps_json_end_array(writer);
}

void ps_schema_file_write_fields(PsJsonWriter *writer, const PsSchema *schema) {
  ps_json_key(writer, "columns");
  ps_json_begin_array(writer);
  g_autoptr(GPtrArray) fields = ps_schema_outline(schema);
  gboolean is_nested = ps_schema_is_nested(schema);
  for (guint i = 0; i < fields->len; i++) write_field(writer, schema, fields->pdata[i], is_nested);
  ps_json_end_array(writer);
  write_names(writer, "key", schema, schema->key);
  ps_json_text_field(
      writer, "partition_by",
      schema->partition_by != 0 ? ps_schema_column(schema, schema->partition_by)->name : NULL);
  write_names(writer, "cluster_by", schema, schema->cluster_by);
  ps_json_text_field(writer, "timezone", schema->timezone != NULL ? schema->timezone : "UTC");
  ps_json_integer_field(writer, "kept_versions", schema->kept_versions);
  ps_json_key(writer, "options");
  ps_json_begin_array(writer);
  for (guint i = 0; i < schema->load_options->len; i++)
    if (ps_load_options_check_entry(schema->load_options->pdata[i], NULL))
      ps_json_text(writer, schema->load_options->pdata[i]);
  ps_json_end_array(writer);
}

/* Breaks the lines of compact JSON between the document's members, and between columns. */
static char *lay_out(const char *json, gsize length) {
  GString *text = g_string_new(NULL);
  gboolean is_in_string = FALSE;
  guint depth = 0;
  for (const char *at = json; at < json + length; at++) {
    if (!is_in_string && *at == '{' && depth == 2) g_string_append(text, "\n    ");
    if (!is_in_string && *at == ']' && at[-1] == '}') g_string_append(text, "\n  ");
    if (!is_in_string && *at == '}' && depth == 1) g_string_append_c(text, '\n');
    g_string_append_c(text, *at);
    if (*at == '"') is_in_string = !is_in_string;
    if (*at == '\\') g_string_append_c(text, *++at);
    if (is_in_string) continue;
    depth += (*at == '{' || *at == '[') - (*at == '}' || *at == ']');
    if (depth == 1 && (*at == '{' || *at == ','))
      g_string_append(text, "\n  ");
    else if (*at == ':' || (*at == ',' && at[1] != '{'))
      g_string_append_c(text, ' ');
  }
  return g_string_free(text, FALSE);
}

char *ps_schema_file_format(const PsSchema *schema) {
  g_autoptr(PsJsonWriter) writer = ps_json_writer_new();
  ps_json_begin_object(writer);
  ps_schema_file_write_fields(writer, schema);
  ps_json_end_object(writer);
  g_autoptr(GBytes) compact = ps_json_writer_finish(writer);
  return lay_out(g_bytes_get_data(compact, NULL), g_bytes_get_size(compact));
}

static gboolean expect(const PsJsonNode *node, PsJsonKind kind, const char *what, GError **error) {
  static const char *const kinds[] = {[PS_JSON_BOOLEAN] = "true or false",
                                      [PS_JSON_NUMBER] = "a number",
                                      [PS_JSON_STRING] = "a string",
                                      [PS_JSON_ARRAY] = "an array",
                                      [PS_JSON_OBJECT] = "an object"};
  return node->kind == kind ||
         ps_fail(error, PS_ERROR_INVALID_ARGUMENT, "%s must be %s", what, kinds[kind]);
}

/* Returns: the index of @word in @words, or -1. */
static int choose(const char *word, const char *const *words, const char *plural, GError **error) {
  for (int i = 0; words[i] != NULL; i++)
    if (g_str_equal(words[i], word)) return i;
  g_autofree char *hint = ps_suggest(word, words, plural);
  ps_set_error(error, PS_ERROR_INVALID_ARGUMENT, "\"%s\" is unknown; %s", word, hint);
  return -1;
}

/* Sets @members, by the index of their key in @keys. A null is left out. */
static gboolean sort_members(const PsJsonNode *object, const char *const *keys,
                             const PsJsonKind *kinds, const PsJsonNode **members, GError **error) {
  for (guint i = 0; i < object->children->len; i++) {
    const PsJsonNode *member = object->children->pdata[i];
    int nth = choose(member->key, keys, "fields", error);
    if (nth < 0) return FALSE;
    if (members[nth] != NULL)
      return ps_fail(error, PS_ERROR_INVALID_ARGUMENT, "\"%s\" is given twice; keep one",
                     member->key);
    if (member->kind == PS_JSON_NULL) continue;
    if (!expect(member, kinds[nth], member->key, error)) return FALSE;
    members[nth] = member;
  }
  return TRUE;
}

enum { NAME, TYPE, ROLE, MULTI, PAIRS, MODE, PARENT, ANONYMOUS, N_FIELD_MEMBERS };

static gboolean is_true(const PsJsonNode *node) {
  return node != NULL && g_str_equal(node->text, "true");
}

static gboolean read_type(const PsJsonNode *node, PsType *type) {
  *type = (PsType){PS_JSON, 0};
  return node != NULL && (g_ascii_strcasecmp(node->text, ps_type_name(*type)) == 0 ||
                          ps_type_parse(node->text, type));
}

static gboolean read_parent(const PsSchema *schema, const PsJsonNode *node, PsColumn *field,
                            GError **error) {
  field->parent = node == NULL ? implied_parent(schema, field->name)
                               : g_hash_table_lookup(schema->by_name, node->text);
  if (field->parent != NULL) field->parent_id = field->parent->id;
  if (node == NULL || *node->text == '\0') return TRUE;
  g_autofree char *prefix = ps_field_path(field->parent, "");
  return (field->parent != NULL && ps_field_is_group(field->parent) &&
          g_str_has_prefix(field->name, prefix)) ||
         ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                 "its \"parent\" must be a group above it, whose name and a dot begin its own");
}

static gboolean read_mode(const PsJsonNode *const *members, PsColumn *field, GError **error) {
  int mode = is_true(members[MULTI]) ? PS_MODE_REPEATED : PS_MODE_OPTIONAL;
  if (members[MODE] != NULL && members[MULTI] != NULL)
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                   "it has both \"mode\" and \"multi\"; keep one");
  if (members[MODE] != NULL)
    mode = choose(members[MODE]->text, ps_field_mode_names, "modes", error);
  if (mode < 0) return FALSE;
  ps_field_set_mode(field, (PsFieldMode)mode);
  field->is_anonymous = is_true(members[ANONYMOUS]);
  return !field->is_anonymous || g_str_equal(ps_field_own_name(field), PS_ELEMENT_NAME) ||
         ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                 "it is anonymous, so its name must be its group's and \"." PS_ELEMENT_NAME "\"");
}

static gboolean read_column(PsSchema *schema, const PsJsonNode *node, GError **error) {
  static const char *const keys[] = {"name", "type",   "role",      "multi", "pairs",
                                     "mode", "parent", "anonymous", NULL};
  static const PsJsonKind kinds[] = {PS_JSON_STRING,  PS_JSON_STRING, PS_JSON_STRING,
                                     PS_JSON_BOOLEAN, PS_JSON_STRING, PS_JSON_STRING,
                                     PS_JSON_STRING,  PS_JSON_BOOLEAN};
  const PsJsonNode *members[N_FIELD_MEMBERS] = {0};
  if (!expect(node, PS_JSON_OBJECT, "it", error) ||
      !sort_members(node, keys, kinds, members, error))
    return FALSE;
  PsColumn column = {0};
  if (members[NAME] == NULL || !read_type(members[TYPE], &column.type))
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                   "it needs a \"name\", and a \"type\" out of text, integer, decimal(1) to "
                   "decimal(9), double, boolean, date, timestamp and group");
  int role = members[ROLE] != NULL ? choose(members[ROLE]->text, roles, "roles", error)
                                   : (int)PS_ROLE_UNDECLARED;
  if (role < 0) return FALSE;
  int pairs = members[PAIRS] != NULL ? choose(members[PAIRS]->text, pair_modes, "modes", error)
                                     : PS_PAIRS_AUTO;
  g_autofree char *name = ps_name_normalize(members[NAME]->text);
  column.name = name;
  column.role = (PsRole)role;
  column.pairs = (PsPairMode)pairs;
  return pairs >= 0 && read_parent(schema, members[PARENT], &column, error) &&
         read_mode(members, &column, error) && ps_schema_add(schema, &column, error) != NULL;
}

static gboolean read_name(const PsSchema *schema, const PsJsonNode *node, guint32 *id,
                          GError **error) {
  if (!expect(node, PS_JSON_STRING, "a column's name", error)) return FALSE;
  const PsColumn *column = ps_schema_find(schema, node->text, error);
  if (column != NULL) *id = column->id;
  return column != NULL;
}

static guint length_of(const PsJsonNode *array) {
  return array != NULL ? array->children->len : 0;
}

static gboolean read_names(const PsSchema *schema, const PsJsonNode *array, GArray *ids,
                           GError **error) {
  g_array_set_size(ids, length_of(array));
  for (guint i = 0; i < length_of(array); i++)
    if (!read_name(schema, array->children->pdata[i], &g_array_index(ids, guint32, i), error))
      return FALSE;
  return TRUE;
}

static gboolean read_document(PsSchema *schema, const PsJsonNode *root, GError **error) {
  enum {
    COLUMNS,
    KEY,
    PARTITION_BY,
    CLUSTER_BY,
    TIMEZONE,
    KEPT_VERSIONS,
    OPTIONS,
    CHANGE,
    N_MEMBERS
  };
  static const char *const keys[] = {"columns",    "key",      "partition_by",
                                     "cluster_by", "timezone", "kept_versions",
                                     "options",    "change",   NULL};
  static const PsJsonKind kinds[] = {PS_JSON_ARRAY, PS_JSON_ARRAY,  PS_JSON_STRING,
                                     PS_JSON_ARRAY, PS_JSON_STRING, PS_JSON_NUMBER,
                                     PS_JSON_ARRAY, PS_JSON_OBJECT};
  const PsJsonNode *members[N_MEMBERS] = {0};
  if (!expect(root, PS_JSON_OBJECT, "the document", error) ||
      !sort_members(root, keys, kinds, members, error))
    return FALSE;
  for (guint i = 0; i < length_of(members[COLUMNS]); i++) {
    if (read_column(schema, members[COLUMNS]->children->pdata[i], error)) continue;
    g_prefix_error(error, "column %u: ", i + 1);
    return FALSE;
  }
  for (guint i = 0; i < length_of(members[OPTIONS]); i++) {
    const PsJsonNode *option = members[OPTIONS]->children->pdata[i];
    if (!expect(option, PS_JSON_STRING, "an option", error) ||
        !ps_load_options_check_entry(option->text, error))
      return FALSE;
    g_ptr_array_add(schema->load_options, g_strdup(option->text));
  }
  guint64 n_kept = 0;
  if (members[KEPT_VERSIONS] != NULL &&
      !g_ascii_string_to_unsigned(members[KEPT_VERSIONS]->text, 10, 1, G_MAXUINT32, &n_kept, NULL))
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT, "kept_versions must be a whole number from 1");
  schema->kept_versions = (guint32)n_kept;
  schema->timezone = members[TIMEZONE] != NULL ? g_strdup(members[TIMEZONE]->text) : NULL;
  return read_names(schema, members[KEY], schema->key, error) &&
         read_names(schema, members[CLUSTER_BY], schema->cluster_by, error) &&
         (members[PARTITION_BY] == NULL ||
          read_name(schema, members[PARTITION_BY], &schema->partition_by, error));
}

PsSchema *ps_schema_file_read(const char *path, GError **error) {
  g_autofree char *text = NULL;
  gsize length;
  if (!g_file_get_contents(path, &text, &length, error)) return NULL;
  g_autoptr(PsJsonNode) root = ps_json_parse(text, length, error);
  g_autoptr(PsSchema) schema = ps_schema_new();
  if (root != NULL && read_document(schema, root, error)) return g_steal_pointer(&schema);
  g_autofree char *name = g_filename_display_name(path);
  g_prefix_error(error, "%s is not a schema as --dry-run prints it: ", name);
  return NULL;
}
