/* It goes field by field, not in document order, because the cells of a column must be neighbours.
 */
#include "server/write/ps-striper.h"

#include "server/reading/ps-load-options.h"
#include "storage/nested/ps-levels.h"
#include "storage/schema/ps-fields.h"

#define refuse(error, ...) ps_fail(error, PS_ERROR_INVALID_ARGUMENT, __VA_ARGS__)

struct PsStriper {
  const PsSchema *schema;
  PsFieldReader *reader;
  GHashTable *rules; /* PsColumn -> PsFieldRules */
  /* Of the current call. */
  GString *cells;
  GHashTable *present;
};

/* What one item of a group has for one member. */
typedef struct {
  const PsColumn *field;
  guint32 item;
  const PsJsonNode *node;
} Mention;

/* All the items of a group in one record. */
typedef struct {
  const char *levels;
  guint32 n_items;
} Parent;

PsStriper *ps_striper_new(const PsSchema *schema, PsFieldReader *reader) {
  PsStriper striper = {schema, reader, .rules = g_hash_table_new_full(NULL, NULL, NULL, g_free)};
  return g_memdup2(&striper, sizeof striper);
}

void ps_striper_free(PsStriper *striper) {
  g_hash_table_unref(striper->rules);
  g_free(striper);
}

const PsColumn *ps_find_member(const PsSchema *schema, const PsColumn *group, const char *key) {
  g_autofree char *path = ps_field_path(group, key);
  const PsColumn *field = ps_schema_find_field(schema, path, NULL);
  if (field == NULL) {
    g_autofree char *normal = ps_name_normalize(key);
    g_autofree char *normal_path = ps_field_path(group, normal);
    field = ps_schema_find_field(schema, normal_path, NULL);
  }
  return field != NULL && field->parent == group ? field : NULL;
}

const PsJsonNode *ps_find_within(const PsSchema *schema, const PsColumn *group,
                                 const PsJsonNode *value, const PsColumn *field) {
  if (field == NULL || field == group) return field != NULL ? value : NULL;
  const PsJsonNode *item = ps_find_within(schema, group, value, field->parent);
  for (guint i = 0; item != NULL && item->kind == PS_JSON_OBJECT && i < item->children->len; i++) {
    const PsJsonNode *child = item->children->pdata[i];
    if (ps_find_member(schema, field->parent, child->key) == field) return child;
  }
  return NULL;
}

gboolean ps_field_names_records(const PsSchema *schema, const PsColumn *field) {
  for (guint i = 0; i < schema->key->len; i++)
    if (ps_field_is_within(ps_schema_column(schema, g_array_index(schema->key, guint32, i)), field))
      return TRUE;
  return ps_field_is_within(ps_schema_column(schema, schema->partition_by), field);
}

PsEditField ps_edit_field_of_json(const PsJsonNode *node) {
  if (node->children != NULL) return (PsEditField){.form = PS_FORM_JSON, .text = ""};
  gboolean is_whole_cell = node->kind == PS_JSON_STRING && node->key != NULL;
  return (PsEditField){.length = node->text != NULL ? (guint32)strlen(node->text) : 0,
                       .form = node->kind == PS_JSON_NUMBER ? PS_FORM_NUMBER
                               : is_whole_cell              ? PS_FORM_CELL
                                                            : PS_FORM_ITEM,
                       .text = node->text};
}

gboolean ps_fail_required(const PsColumn *field, GError **error) {
  if (field->parent == NULL)
    return refuse(error, "\"%s\" has no value, but is required; fill it in", field->name);
  return refuse(error, "\"%s\" has no value, but every \"%s\" needs one; fill it in", field->name,
                field->parent->name);
}

/* An array stands for its items, and anything else for itself. */
static guint count_parts(const PsJsonNode *node) {
  return node->kind == PS_JSON_ARRAY ? node->children->len : 1;
}

static const PsJsonNode *part_of(const PsJsonNode *node, guint nth) {
  return node->kind == PS_JSON_ARRAY ? node->children->pdata[nth] : node;
}

static const PsFieldRules *rules_of(PsStriper *striper, const PsColumn *leaf) {
  PsFieldRules *rules = g_hash_table_lookup(striper->rules, leaf);
  if (rules != NULL) return rules;
  rules = g_new(PsFieldRules, 1);
  *rules = ps_field_reader_rules(striper->reader, leaf);
  g_hash_table_insert(striper->rules, (gpointer)leaf, rules);
  return rules;
}

static gboolean read_values(PsStriper *striper, const Mention *mention, guint32 *count,
                            GError **error) {
  GString *cells = striper->cells;
  gsize start = cells->len;
  const PsFieldRules *rules = rules_of(striper, mention->field);
  for (guint i = 0; i < count_parts(mention->node); i++) {
    PsEditField value = ps_edit_field_of_json(part_of(mention->node, i));
    if (!ps_field_read(striper->reader, rules, &value, cells, error)) return FALSE;
  }
  PsReader added = {.next = (const guint8 *)cells->str + start, .n_left = cells->len - start};
  for (PsRowCell cell; ps_row_take_cell(&added, &cell);) ++*count;
  return *count <= 1 || mention->field->is_repeated ||
         refuse(error, PS_SEVERAL_VALUES_FORMAT, mention->field->name);
}

/* Returns: the member that stands for each of @group's items, if those are arrays. */
static const PsColumn *element_of(const PsColumn *group) {
  const PsColumn *first = group->members->len > 0 ? group->members->pdata[0] : NULL;
  return first != NULL && first->is_anonymous ? first : NULL;
}

static gboolean fail_shape(const PsColumn *group, GError **error) {
  return refuse(error, "\"%s\" is a group of fields; give it %s", group->name,
                element_of(group) != NULL     ? "an array of arrays, [[...]]"
                : ps_field_is_repeated(group) ? "an array of objects, [{...}]"
                                              : "one object, {...}");
}

static gboolean gather_items(const Mention *mention, GPtrArray *items, guint32 *count,
                             GError **error) {
  const PsColumn *group = mention->field;
  PsJsonKind kind = element_of(group) != NULL ? PS_JSON_ARRAY : PS_JSON_OBJECT;
  for (guint i = 0; i < count_parts(mention->node); i++) {
    const PsJsonNode *item = part_of(mention->node, i);
    if (item->kind == PS_JSON_NULL) continue;
    if (item->kind != kind || (item != mention->node && !ps_field_is_repeated(group)))
      return fail_shape(group, error);
    g_ptr_array_add(items, (gpointer)item);
    ++*count;
  }
  return TRUE;
}

static gboolean fail_unknown(const PsSchema *schema, const PsColumn *group, const char *key,
                             GError **error) {
  g_autofree char *path = ps_field_path(group, key);
  g_autoptr(GError) unknown = NULL;
  if (ps_schema_find_field(schema, path, &unknown) != NULL)
    return refuse(error, "\"%s\" has no member \"%.200s\"; put each field inside its own group",
                  group->name, key);
  g_autofree char *cause = g_utf8_make_valid(unknown->message, -1);
  return refuse(error, "%s (`promsel alter --add` adds a column)", cause);
}

static int compare_mentions(gconstpointer left, gconstpointer right) {
  const Mention *a = left, *b = right;
  if (a->field != b->field) return a->field->id > b->field->id ? 1 : -1;
  return (a->item > b->item) - (a->item < b->item);
}

/* Fills @mentions, by member and then by item. */
static gboolean list_mentions(const PsSchema *schema, const PsColumn *group, const GPtrArray *items,
                              GArray *mentions, GError **error) {
  const PsColumn *element = element_of(group);
  for (guint32 i = 0; i < items->len; i++) {
    const PsJsonNode *item = items->pdata[i];
    if (element != NULL) g_array_append_vals(mentions, &(Mention){element, i, item}, 1);
    for (guint k = 0; element == NULL && k < item->children->len; k++) {
      const PsJsonNode *child = item->children->pdata[k];
      Mention mention = {ps_find_member(schema, group, child->key), i, child};
      if (mention.field == NULL) return fail_unknown(schema, group, child->key, error);
      g_array_append_val(mentions, mention);
    }
  }
  g_array_sort(mentions, compare_mentions);
  return TRUE;
}

static gboolean put_levels(PsStriper *striper, const PsColumn *field, Parent parent,
                           const GString *levels, guint32 n_values, GError **error) {
  if (levels->len > PS_MAX_TEXT_BYTES || striper->cells->len > PS_MAX_EDITS_BYTES)
    return ps_fail(error, PS_ERROR_LIMIT, "the record has too many items in \"%s\"; split it",
                   field->name);
  g_autoptr(GString) implied = g_string_new(NULL);
  ps_levels_imply(parent.levels, ps_field_depth(field), n_values, implied);
  if (!g_string_equal(levels, implied))
    ps_row_put_text(striper->cells, field->levels->id, levels->str, levels->len);
  return TRUE;
}

static gboolean stripe_members(PsStriper *striper, const PsColumn *group, const GPtrArray *items,
                               const char *levels, GError **error);

/* The mentions from @first to @end are all of one field. */
static gboolean stripe_field(PsStriper *striper, const Mention *first, const Mention *end,
                             Parent parent, GError **error) {
  const PsColumn *field = first->field;
  gboolean is_group = ps_field_is_group(field);
  gboolean is_left = !is_group && ps_schema_identifies_records(striper->schema, field->id);
  g_autofree guint32 *counts = g_new0(guint32, parent.n_items);
  g_autoptr(GPtrArray) items = is_group ? g_ptr_array_new() : NULL;
  guint32 n_values = 0, n_filled = 0;
  for (const Mention *mention = first; mention < end; mention++) {
    guint32 *count = &counts[mention->item];
    if (mention > first && mention[-1].item == mention->item)
      return refuse(error, "\"%s\" is given twice; remove one", field->name);
    if (!is_left && !(is_group ? gather_items(mention, items, count, error)
                               : read_values(striper, mention, count, error)))
      return FALSE;
    n_values += *count;
    n_filled += *count > 0;
  }
  if (field->is_required && n_filled < parent.n_items &&
      !ps_field_names_records(striper->schema, field))
    return ps_fail_required(field, error);
  if (n_values == 0) return TRUE;

  g_hash_table_add(striper->present, (gpointer)field);
  g_autoptr(GString) levels = g_string_new(NULL);
  ps_levels_extend(parent.levels, ps_field_depth(field), counts, levels);
  return put_levels(striper, field, parent, levels, is_group ? 0 : n_values, error) &&
         (!is_group || stripe_members(striper, field, items, levels->str, error));
}

static gboolean stripe_members(PsStriper *striper, const PsColumn *group, const GPtrArray *items,
                               const char *levels, GError **error) {
  g_autoptr(GArray) mentions = g_array_sized_new(FALSE, FALSE, sizeof(Mention), items->len);
  if (!list_mentions(striper->schema, group, items, mentions, error)) return FALSE;
  const Mention *all = (const Mention *)mentions->data;
  for (guint from = 0, to = 0; from < mentions->len; from = to) {
    while (to < mentions->len && all[to].field == all[from].field) to++;
    if (!stripe_field(striper, all + from, all + to, (Parent){levels, items->len}, error))
      return FALSE;
  }
  for (guint i = 0; i < group->members->len; i++) {
    const PsColumn *member = group->members->pdata[i];
    if (member->is_required && !g_hash_table_contains(striper->present, member) &&
        !ps_field_names_records(striper->schema, member))
      return ps_fail_required(member, error);
  }
  return TRUE;
}

gboolean ps_striper_put(PsStriper *striper, const PsColumn *group, const PsJsonNode *value,
                        GString *cells, GHashTable *present, GError **error) {
  striper->cells = cells;
  striper->present = present;
  g_autoptr(GString) above = g_string_new(NULL);
  ps_levels_imply("", ps_field_depth(group->parent), 1, above);
  Mention mention = {group, 0, value};
  return stripe_field(striper, &mention, &mention + 1, (Parent){above->str, 1}, error);
}
