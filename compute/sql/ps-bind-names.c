/* What a name means: a member of the item in an EXISTS, a field of the table, or an output. */
#include "compute/sql/ps-binder.h"

/* Returns: what follows "@prefix." in @name, "" if that is all of it, or NULL. */
static const char *strip_prefix(const char *name, const char *prefix) {
  gsize length = prefix != NULL ? strlen(prefix) : 0;
  if (length == 0 || g_ascii_strncasecmp(name, prefix, length) != 0) return NULL;
  return name[length] == '.' ? name + length + 1 : name[length] == '\0' ? "" : NULL;
}

static const PsColumn *find_member(const PsSchema *schema, const PsColumn *group, const char *name,
                                   GError **error) {
  if (*name == '\0') return group;
  g_autofree char *path = g_strconcat(group->name, ".", name, NULL);
  return ps_schema_find_field(schema, path, error);
}

static const PsColumn *find_in_table(const PsBinder *binder, const char *name, GError **error) {
  const PsSchema *schema = binder->select->schema;
  const PsColumn *field = ps_schema_find_field(schema, name, NULL);
  if (field != NULL) return field;
  const char *rest = strip_prefix(name, binder->syntax->table_alias);
  if (rest == NULL) rest = strip_prefix(name, binder->syntax->table->text);
  if (rest != NULL && *rest != '\0') name = rest;
  const PsColumn *number = ps_schema_column(schema, PS_RECORD_NUMBER_COLUMN);
  gboolean is_number = schema->key->len == 0 && g_str_equal(name, number->name);
  return is_number ? number : ps_schema_find_field(schema, name, error);
}

static const PsColumn *find_field(const PsBinder *binder, const char *name, GError **error) {
  const PsSchema *schema = binder->select != NULL ? binder->select->schema : NULL;
  if (schema == NULL) {
    ps_set_error(error, PS_ERROR_INVALID_ARGUMENT, "\"%.200s\" is a column's name, but %s", name,
                 binder->select != NULL ? "no table is read; add FROM and a table"
                                        : "only a constant can stand here");
    return NULL;
  }
  for (const PsEnclosure *exists = binder->enclosure; exists != NULL; exists = exists->outer) {
    const char *rest = strip_prefix(name, exists->alias);
    if (rest != NULL) return find_member(schema, exists->field, rest, error);
    const PsColumn *member = find_member(schema, exists->field, name, NULL);
    if (member != NULL) return member;
  }
  return find_in_table(binder, name, error);
}

const PsColumn *ps_bind_field(const PsBinder *binder, const char *name, PsPlace place) {
  GError **error = binder->maker.error;
  const PsColumn *field = find_field(binder, name, error);
  if (field != NULL) return field;
  if (error != NULL && place.statement[place.start] == '"') {
    g_autofree char *message = (*error)->message;
    (*error)->message = g_strconcat(message, " (text goes in single quotes)", NULL);
  }
  ps_place_blame(place, error);
  return NULL;
}

static gboolean find_output(const PsBinder *binder, const GArray *outputs, const PsSqlNode *name,
                            gboolean needs_alias, guint *index) {
  static int (*const comparisons[])(const char *, const char *) = {strcmp, g_ascii_strcasecmp};
  *index = PS_NO_OUTPUT;
  for (gsize k = 0; k < G_N_ELEMENTS(comparisons) && *index == PS_NO_OUTPUT; k++) {
    for (guint i = 0; i < outputs->len; i++) {
      const PsOutput *output = &g_array_index(outputs, PsOutput, i);
      if ((needs_alias && !output->is_aliased) || comparisons[k](output->name, name->text) != 0)
        continue;
      if (*index == PS_NO_OUTPUT) *index = i;
      if (!ps_expr_equal(g_array_index(outputs, PsOutput, *index).value, output->value))
        return ps_bind_fail(binder, name->place,
                            "two of the selected values are called \"%s\"; rename one", name->text);
    }
  }
  return TRUE;
}

gboolean ps_bind_output_term(const PsBinder *binder, const GArray *outputs, const PsSqlNode *term,
                             gboolean needs_alias, guint *index) {
  *index = PS_NO_OUTPUT;
  if (term->kind == PS_SQL_NAME) return find_output(binder, outputs, term, needs_alias, index);
  if (term->kind != PS_SQL_NUMBER && term->kind != PS_SQL_STRING) return TRUE;
  guint64 position;
  if (term->kind == PS_SQL_STRING || term->is_parameter)
    return ps_bind_fail(binder, term->place,
                        "%s is one value, so %s would do nothing; write a column's name, in double "
                        "quotes if it needs any",
                        term->is_parameter ? "a parameter" : "text in single quotes",
                        binder->clause);
  if (!g_ascii_string_to_unsigned(term->text, 10, 1, outputs->len, &position, NULL))
    return ps_bind_fail(binder, term->place,
                        "a number in %s is the position of a selected value, from 1 to %u",
                        binder->clause, outputs->len);
  *index = (guint)position - 1;
  return TRUE;
}

const PsExpr *ps_bind_slot(const PsBinder *binder, PsPlace place, PsType type, guint index) {
  return ps_expr_new(&binder->maker,
                     &(PsExpr){.kind = PS_EXPR_SLOT, .type = type, .place = place, .index = index});
}

static gboolean is_not_slot(const PsExpr *input, G_GNUC_UNUSED gpointer data) {
  return input->kind != PS_EXPR_SLOT;
}

gboolean ps_expr_has_slot(const PsExpr *expr) {
  return !ps_expr_each_input(expr, is_not_slot, NULL);
}

/* For a name that is no field's, and no alias that can be used here. */
static const PsExpr *refuse_name(const PsBinder *binder, const PsSqlNode *name) {
  guint index = PS_NO_OUTPUT;
  if (binder->select != NULL && !find_output(binder, binder->select->outputs, name, TRUE, &index))
    return NULL;
  if (index != PS_NO_OUTPUT)
    return ps_bind_refuse(binder, name->place,
                          "\"%s\" is an alias, which %s cannot use; repeat its expression",
                          name->text, binder->clause);
  if (binder->takes_aggregates && binder->aliases != PS_ALIASES_NEVER &&
      g_ascii_strcasecmp(name->text, "count") == 0)
    return ps_bind_refuse(binder, name->place,
                          "no column or alias is called \"%s\"; write count(*)", name->text);
  ps_bind_field(binder, name->text, name->place);
  return NULL;
}

const PsExpr *ps_bind_name(const PsBinder *binder, const PsSqlNode *name) {
  const PsColumn *field =
      binder->aliases != PS_ALIASES_FIRST ? find_field(binder, name->text, NULL) : NULL;
  guint index = PS_NO_OUTPUT;
  if (field == NULL && binder->aliases != PS_ALIASES_NEVER &&
      !find_output(binder, binder->select->outputs, name, TRUE, &index))
    return NULL;
  if (index != PS_NO_OUTPUT) {
    const PsExpr *value = ps_select_output(binder->select, index)->value;
    if (binder->takes_aggregates || !ps_expr_has_slot(value)) return value;
    return ps_bind_refuse(
        binder, name->place,
        "\"%s\" is an aggregate, which cannot be used in %s; to filter groups, use HAVING",
        name->text, binder->clause);
  }
  if (field == NULL) field = find_field(binder, name->text, NULL);
  return field != NULL ? ps_expr_of_field(&binder->maker, name->place, field)
                       : refuse_name(binder, name);
}
