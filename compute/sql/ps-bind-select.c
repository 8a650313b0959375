/* The clauses of a SELECT. They are first bound over the record, with a slot for each aggregate. If
 * it proves to be grouped, what is left of the record must then be keys. */
#include "compute/sql/ps-binder.h"

static GPtrArray *pointers_new(PsPool *pool) {
  return ps_pool_adopt(pool, g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref);
}

static PsBinder in_clause(const PsBinder *binder, const char *clause, gboolean takes_aggregates) {
  return (PsBinder){binder->maker,
                    binder->syntax,
                    binder->select,
                    .clause = clause,
                    .takes_aggregates = takes_aggregates,
                    .aliases = PS_ALIASES_LAST};
}

static gboolean add_output(const PsBinder *binder, const PsExpr *value, const PsSqlItem *item) {
  const PsColumn *scope;
  if (!ps_bind_scope(binder, value, &scope)) return FALSE;
  if (binder->select->outputs->len == PS_MAX_COLUMNS)
    return ps_bind_fail_limit(binder, value->place, "a SELECT can have %d columns; leave some out",
                              PS_MAX_COLUMNS);
  const PsColumn *field = ps_expr_field(value);
  const char *name = item->alias != NULL ? item->alias
                     : field != NULL     ? field->name
                                         : ps_place_text(item->value->place, binder->maker.pool);
  g_array_append_vals(binder->select->outputs, &(PsOutput){name, value, item->alias != NULL}, 1);
  return TRUE;
}

static const GPtrArray *expand_star(const PsBinder *binder, const PsSqlNode *star) {
  const PsSqlSelect *syntax = binder->syntax;
  if (syntax->table == NULL)
    return ps_bind_refuse(binder, star->place,
                          "* stands for a table's columns; add FROM and a table");
  const char *table = syntax->table_alias != NULL ? syntax->table_alias : syntax->table->text;
  if (star->text == NULL || g_ascii_strcasecmp(star->text, table) == 0)
    return binder->select->schema->fields;
  const PsColumn *group = ps_bind_field(binder, star->text, star->place);
  if (group == NULL || ps_field_is_group(group)) return group != NULL ? group->members : NULL;
  return ps_bind_refuse(binder, star->place, "\"%s\" has no members; leave out the .*",
                        group->name);
}

static gboolean bind_item(const PsBinder *binder, const PsSqlItem *item) {
  if (item->value->kind != PS_SQL_STAR)
    return add_output(binder, ps_bind(binder, item->value), item);
  const GPtrArray *fields = expand_star(binder, item->value);
  for (guint i = 0; fields != NULL && i < fields->len; i++)
    if (!add_output(binder, ps_expr_of_field(&binder->maker, item->value->place, fields->pdata[i]),
                    item))
      return FALSE;
  return fields != NULL;
}

static guint find_key(const PsSelect *select, const PsExpr *value) {
  guint index = 0;
  while (index < select->keys->len && !ps_expr_equal(select->keys->pdata[index], value)) index++;
  return index;
}

static gboolean add_key(const PsBinder *binder, const PsExpr *key) {
  GPtrArray *keys = binder->select->keys;
  const PsColumn *scope;
  if (!ps_bind_scope(binder, key, &scope)) return FALSE;
  if (ps_expr_has_slot(key) || key->type.kind == PS_JSON)
    return ps_bind_fail(binder, key->place, "%s cannot take %s", binder->clause,
                        key->type.kind == PS_JSON ? "a group of fields; name its members"
                                                  : "an aggregate; name what to group by");
  /* A constant divides nothing, but alone it still makes no group of no records. */
  if (keys->len > 0 && ((const PsExpr *)keys->pdata[0])->kind == PS_EXPR_CONSTANT)
    g_ptr_array_set_size(keys, 0);
  if ((keys->len > 0 && key->kind == PS_EXPR_CONSTANT) || find_key(binder->select, key) < keys->len)
    return TRUE;
  g_ptr_array_add(keys, (gpointer)key);
  return keys->len <= PS_MAX_KEYS ||
         ps_bind_fail_limit(binder, key->place, "%s can take %d values; leave some out",
                            binder->clause, PS_MAX_KEYS);
}

static gboolean add_outputs_as_keys(const PsBinder *binder) {
  for (guint i = 0; i < binder->select->outputs->len; i++) {
    const PsExpr *value = ps_select_output(binder->select, i)->value;
    if (!ps_expr_has_slot(value) && !add_key(binder, value)) return FALSE;
  }
  return TRUE;
}

static gboolean bind_keys(const PsBinder *outer) {
  PsBinder binder = in_clause(outer, "GROUP BY", FALSE);
  const PsSqlSelect *syntax = binder.syntax;
  for (guint i = 0; i < syntax->n_group_by; i++) {
    const PsSqlNode *term = syntax->group_by[i];
    guint index = PS_NO_OUTPUT;
    if ((term->kind != PS_SQL_NAME &&
         !ps_bind_output_term(&binder, binder.select->outputs, term, TRUE, &index)) ||
        !add_key(&binder, index != PS_NO_OUTPUT ? ps_select_output(binder.select, index)->value
                                                : ps_bind(&binder, term)))
      return FALSE;
  }
  return !syntax->groups_by_all || add_outputs_as_keys(&binder);
}

/* Returns: @value with slots in place of the keys. */
static const PsExpr *over_groups(const PsBinder *binder, const PsExpr *value) {
  if (value == NULL || value->kind == PS_EXPR_CONSTANT || value->kind == PS_EXPR_SLOT) return value;
  guint key = find_key(binder->select, value);
  if (key < binder->select->keys->len)
    return ps_bind_slot(binder, value->place, value->type, PS_FIRST_KEY_SLOT + key);
  if (ps_expr_is_input(value))
    return ps_bind_refuse(binder, value->place, "this can differ within a group; %s",
                          binder->syntax->is_distinct && binder->select->aggregates->len == 0
                              ? "with DISTINCT, order only by what is selected"
                              : "add it to GROUP BY, or put it in an aggregate such as max()");
  PsExpr shape = *value;
  const PsExpr **args = ps_pool_take(binder->maker.pool, value->n_args * sizeof(gconstpointer));
  for (guint i = 0; i < value->n_args; i++)
    if ((args[i] = over_groups(binder, value->args[i])) == NULL) return NULL;
  shape.args = args;
  return ps_expr_new(&binder->maker, &shape);
}

/* In `sum(price) AS price ... HAVING price > 9` the name is the alias, as the column makes no
 * sense. */
static const PsExpr *bind_over_groups(const PsBinder *outer, const PsSqlNode *node) {
  PsBinder binder = *outer;
  binder.maker.error = NULL;
  const PsExpr *value = over_groups(&binder, ps_bind(&binder, node));
  binder.aliases = PS_ALIASES_FIRST;
  if (value == NULL) value = over_groups(&binder, ps_bind(&binder, node));
  return value != NULL ? value : over_groups(outer, ps_bind(outer, node));
}

static const PsExpr *bind_sort_value(const PsBinder *binder, const PsSqlNode *term) {
  const PsSelect *select = binder->select;
  guint index;
  if (!ps_bind_output_term(binder, select->outputs, term, TRUE, &index)) return NULL;
  const PsExpr *value = index != PS_NO_OUTPUT ? ps_select_output(select, index)->value : NULL;
  if (select->is_grouped)
    return value != NULL ? over_groups(binder, value) : bind_over_groups(binder, term);
  if (value == NULL) value = ps_bind(binder, term);
  const PsColumn *scope;
  if (!ps_bind_scope(binder, value, &scope)) return NULL;
  if (scope == NULL && value->type.kind != PS_JSON) return value;
  return ps_bind_refuse(binder, term->place,
                        "a record can have several of these, so it cannot be ordered by them; "
                        "order by one value, such as max(...) WITHIN RECORD");
}

static gboolean bind_sorts(const PsBinder *outer) {
  PsSelect *select = outer->select;
  PsBinder binder = in_clause(outer, select->is_grouped ? "ORDER BY" : "the ORDER BY of records",
                              select->is_grouped);
  const PsSqlPage *page = &binder.syntax->page;
  for (guint i = 0, n_keys = 0; i < page->n_sorts; i++) {
    const PsSqlSort *term = &page->sorts[i];
    PsSort sort = {bind_sort_value(&binder, term->value), term->is_descending,
                   term->has_nulls_first};
    if (sort.value == NULL) return FALSE;
    if (sort.value->kind == PS_EXPR_CONSTANT) continue;
    n_keys += 1 + (guint)(sort.has_nulls_first && !select->is_grouped);
    if (n_keys > PS_MAX_KEYS)
      return ps_bind_fail_limit(
          &binder, term->value->place,
          "ORDER BY can take %d values, and NULLS FIRST counts as one; leave some out",
          PS_MAX_KEYS);
    g_array_append_val(select->page.sorts, sort);
  }
  return TRUE;
}

static gboolean bind_bound(const PsBinder *binder, const PsSqlNode *node, gint64 *bound) {
  if (node == NULL) return TRUE;
  const PsExpr *value = ps_bind(binder, node);
  if (value == NULL) return FALSE;
  if (value->kind == PS_EXPR_CONSTANT && value->is_null) return TRUE;
  if (value->is_literal &&
      g_ascii_string_to_signed(value->constant.text, 10, 0, G_MAXINT64 / 2, bound, NULL))
    return TRUE;
  if (value->kind != PS_EXPR_CONSTANT || value->type.kind != PS_INTEGER ||
      value->constant.number < 0)
    return ps_bind_fail(binder, node->place, "%s takes a whole number, 0 or more", binder->clause);
  *bound = (gint64)MIN(value->constant.number, G_MAXINT64 / 2);
  return TRUE;
}

gboolean ps_bind_bounds(const PsExprMaker *maker, const PsSqlPage *syntax, PsPage *page) {
  *page = (PsPage){ps_pooled_array_new(maker->pool, sizeof(PsSort)), PS_NO_LIMIT, 0};
  return bind_bound(&(PsBinder){*maker, .clause = "LIMIT"}, syntax->limit, &page->limit) &&
         bind_bound(&(PsBinder){*maker, .clause = "OFFSET"}, syntax->offset, &page->offset);
}

static gboolean bind_grouping(const PsBinder *outer) {
  PsSelect *select = outer->select;
  const PsSqlSelect *syntax = outer->syntax;
  if (!bind_keys(outer)) return FALSE;
  select->is_grouped = select->aggregates->len > 0 || select->keys->len > 0 ||
                       syntax->having != NULL || select->schema == NULL;
  select->is_distinct = syntax->is_distinct && select->is_grouped;
  if (syntax->is_distinct && !select->is_grouped) {
    select->is_grouped = TRUE;
    PsBinder distinct = in_clause(outer, "DISTINCT", FALSE);
    return add_outputs_as_keys(&distinct);
  }
  if (syntax->having == NULL) return TRUE;
  PsBinder binder = in_clause(outer, "HAVING", TRUE);
  const PsExpr *having = bind_over_groups(&binder, syntax->having);
  select->having = having != NULL ? ps_expr_as_condition(&binder.maker, having, "HAVING") : NULL;
  return select->having != NULL;
}

static gboolean bind_where(const PsBinder *outer) {
  PsBinder binder = in_clause(outer, "WHERE", FALSE);
  const PsSqlSelect *syntax = binder.syntax;
  if (binder.select->schema != NULL)
    return syntax->where == NULL || ps_bind_where(&binder, syntax->where);
  if (syntax->n_group_by > 0 || syntax->having != NULL)
    return ps_bind_fail(&binder, syntax->place,
                        "GROUP BY and HAVING need records; add FROM and a table");
  return syntax->where == NULL ||
         (binder.select->having = ps_bind_condition(&binder, syntax->where, NULL)) != NULL;
}

static gboolean is_output(const PsSelect *select, const PsExpr *value) {
  for (guint i = 0; i < select->outputs->len; i++)
    if (ps_expr_equal(ps_select_output(select, i)->value, value)) return TRUE;
  return FALSE;
}

static gboolean finish_groups(const PsBinder *binder) {
  PsSelect *select = binder->select;
  for (guint i = 0; i < select->outputs->len; i++) {
    PsOutput *output = &g_array_index(select->outputs, PsOutput, i);
    if ((output->value = over_groups(binder, output->value)) == NULL) return FALSE;
  }
  if (!ps_bind_check_filters(binder)) return FALSE;
  select->is_paged_by_scan =
      select->having == NULL && !select->is_distinct && select->schema != NULL;
  for (guint i = 0; i < select->page.sorts->len; i++) {
    const PsSort *sort = ps_page_sort(&select->page, i);
    select->is_paged_by_scan &= sort->value->kind == PS_EXPR_SLOT && !sort->has_nulls_first;
    if (binder->syntax->is_distinct && (select->is_distinct || select->aggregates->len > 0) &&
        !is_output(select, sort->value))
      return ps_bind_fail(binder, sort->value->place,
                          "with DISTINCT, order only by what is selected");
  }
  return TRUE;
}

static gboolean finish_records(const PsBinder *binder) {
  PsSelect *select = binder->select;
  if (select->schema->groups->len > 0 && !ps_outputs_nest(&binder->maker, select->outputs))
    return FALSE;
  select->is_paged_by_scan = TRUE;
  select->fetched = select->outputs;
  select->outputs = ps_pooled_array_new(binder->maker.pool, sizeof(PsOutput));
  for (guint i = 0; i < select->fetched->len; i++) {
    PsOutput output = g_array_index(select->fetched, PsOutput, i);
    output.value = ps_bind_slot(binder, output.value->place, output.value->type, i);
    g_array_append_val(select->outputs, output);
  }
  return TRUE;
}

gboolean ps_bind_select(const PsExprMaker *maker, const PsSqlSelect *syntax, const PsSchema *schema,
                        PsSelect *select) {
  PsPool *pool = maker->pool;
  *select = (PsSelect){.schema = schema,
                       .conditions = pointers_new(pool),
                       .prunings = ps_pooled_array_new(pool, sizeof(PsPruning)),
                       .aggregates = ps_pooled_array_new(pool, sizeof(PsAggregate)),
                       .keys = pointers_new(pool),
                       .outputs = ps_pooled_array_new(pool, sizeof(PsOutput))};
  PsBinder binder = {*maker,
                     syntax,
                     select,
                     .clause = "SELECT",
                     .takes_aggregates = TRUE,
                     .aliases = PS_ALIASES_NEVER};
  if (schema != NULL) binder.maker.zone = schema->zone;
  select->zone = binder.maker.zone;
  for (guint i = 0; i < syntax->n_items; i++)
    if (!bind_item(&binder, &syntax->items[i])) return FALSE;
  return bind_grouping(&binder) && ps_bind_bounds(&binder.maker, &syntax->page, &select->page) &&
         bind_sorts(&binder) && bind_where(&binder) &&
         (select->is_grouped ? finish_groups : finish_records)(&binder);
}
