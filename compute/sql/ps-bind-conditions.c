/* Conditions on repeated fields. docs/nested.md has the rules. */
#include "compute/sql/ps-binder.h"

typedef struct {
  const PsBinder *binder;
  const PsColumn *scope;
  GArray *mentions; /* nullable */
} Lift;

static const PsExpr *apply(const PsBinder *binder, PsExprKind kind, const PsExpr *value) {
  return value != NULL ? ps_expr_new_logic(&binder->maker, value->place, kind, &value, 1) : NULL;
}

static const PsColumn *bind_repeated(const PsBinder *binder, const PsSqlNode *exists) {
  const PsColumn *field = ps_bind_field(binder, exists->text, exists->place);
  if (field == NULL) return NULL;
  for (const PsEnclosure *outer = binder->enclosure; outer != NULL; outer = outer->outer)
    if (ps_field_scope(field) != NULL && ps_field_is_within(outer->field, ps_field_scope(field)))
      return ps_bind_refuse(
          binder, exists->place,
          "pairing the items of \"%s\" with one another is not supported; compare "
          "with an aggregate, such as max(...) WITHIN RECORD",
          field->name);
  if (ps_field_scope(field) != NULL) return field;
  return ps_bind_refuse(
      binder, exists->place,
      "EXISTS is for a field that repeats, and \"%s\" does not; write the condition alone",
      field->name);
}

/* Whether there is such an item in each of *@scope or, without one, in what holds the field. */
static const PsExpr *bind_exists_in(const PsBinder *outer, const PsSqlNode *node,
                                    const PsColumn *const *scope) {
  PsEnclosure enclosure = {bind_repeated(outer, node), node->alias, outer->enclosure};
  if (enclosure.field == NULL) return NULL;
  PsBinder binder = *outer;
  binder.enclosure = &enclosure;
  binder.takes_aggregates = FALSE;
  binder.clause = "EXISTS";
  const PsColumn *inner = ps_field_scope(enclosure.field), *above = ps_scope_above(inner);
  const PsExpr *found = ps_bind_presence(&binder, node->place, enclosure.field);
  if (node->n_args > 0)
    found = ps_expr_new_case(
        &binder.maker, node->place,
        (const PsExpr *[]){ps_bind_condition(&binder, node->args[0], inner), found}, 2);
  found = ps_bind_greatest(&binder, found, scope != NULL ? ps_scope_common(above, *scope) : above);
  return apply(&binder, PS_EXPR_NOT, apply(&binder, PS_EXPR_IS_NULL, found));
}

const PsExpr *ps_bind_exists(const PsBinder *binder, const PsSqlNode *node) {
  return bind_exists_in(binder, node, NULL);
}

static void mention(const Lift *lift, const PsColumn *scope, gboolean asks_for_none,
                    PsPlace place) {
  for (; lift->mentions != NULL && !ps_field_is_within(lift->scope, scope);
       scope = ps_scope_above(scope))
    if (ps_field_is_group(scope))
      g_array_append_vals(lift->mentions, &(PsMention){scope, place, asks_for_none, FALSE}, 1);
}

static guint count_mentions(const Lift *lift) {
  return lift->mentions != NULL ? lift->mentions->len : 0;
}

/* Returns: the index of the first mention of @group from @first on, or of the first such that asks
 * for none; or else their number. */
static guint find_mention(const GArray *mentions, guint first, const PsColumn *group,
                          gboolean asks_for_none) {
  for (; first < mentions->len; first++) {
    const PsMention *known = &g_array_index(mentions, PsMention, first);
    if (known->group == group && (known->asks_for_none || !asks_for_none)) break;
  }
  return first;
}

/* The mentions from @next on are of a term that is required together with those from @first. */
static void conjoin(const Lift *lift, guint first, guint next) {
  for (guint i = next; lift->mentions != NULL && i < lift->mentions->len; i++) {
    PsMention *later = &g_array_index(lift->mentions, PsMention, i);
    later->is_conjoined |= find_mention(lift->mentions, first, later->group, FALSE) < next;
  }
}

/* As in a selector, <> and IS NULL are the negations of tests that some value passes. */
static const PsExpr *lift_test(const Lift *lift, const PsSqlNode *node, gboolean is_negated) {
  const PsBinder *binder = lift->binder;
  const PsExpr *test = ps_bind(binder, node);
  if (test != NULL) test = ps_expr_as_condition(&binder->maker, test, binder->clause);
  const PsColumn *scope;
  if (test == NULL || !ps_bind_scope(binder, test, &scope)) return NULL;
  if (ps_field_is_within(lift->scope, scope)) return test;

  const PsColumn *common = ps_scope_common(scope, lift->scope);
  gboolean is_unequal = test->kind == PS_EXPR_COMPARE && test->outcomes == (PS_LESS | PS_GREATER);
  mention(lift, scope, is_negated != (is_unequal || test->kind == PS_EXPR_IS_NULL), node->place);
  if (test->kind == PS_EXPR_IS_NULL)
    return apply(binder, PS_EXPR_IS_NULL, ps_bind_greatest(binder, test->args[0], common));
  if (!is_unequal) return ps_bind_greatest(binder, test, common);
  PsExpr equal = *test;
  equal.outcomes = PS_EQUAL;
  return apply(binder, PS_EXPR_NOT,
               ps_bind_greatest(binder, ps_expr_new(&binder->maker, &equal), common));
}

static gboolean is_connective(const PsSqlNode *node) {
  return node->kind == PS_SQL_AND || node->kind == PS_SQL_OR || node->kind == PS_SQL_NOT;
}

static const PsExpr *lift_condition(const Lift *lift, const PsSqlNode *node, gboolean is_negated);

/* (@condition) IS NULL holds just where neither @condition nor its negation does, so its parts are
 * judged apart here too. */
static const PsExpr *lift_unknown(const Lift *lift, const PsSqlNode *condition) {
  guint first = count_mentions(lift);
  const PsExpr *lifted = lift_condition(lift, condition, FALSE);
  for (guint i = first; lift->mentions != NULL && i < lift->mentions->len; i++)
    g_array_index(lift->mentions, PsMention, i).asks_for_none = TRUE;
  return apply(lift->binder, PS_EXPR_IS_NULL, lifted);
}

static const PsExpr *lift_condition(const Lift *lift, const PsSqlNode *node, gboolean is_negated) {
  const PsExprMaker *maker = &lift->binder->maker;
  if (node->kind == PS_SQL_EXISTS) return bind_exists_in(lift->binder, node, &lift->scope);
  const PsSqlNode *tested = node->kind == PS_SQL_IS_NULL ? node->args[0] : NULL;
  if (tested != NULL &&
      (is_connective(tested) || tested->kind == PS_SQL_IS_NULL || tested->kind == PS_SQL_EXISTS))
    return lift_unknown(lift, tested);
  if (!is_connective(node)) return lift_test(lift, node, is_negated);
  const PsExpr **args = ps_pool_take(maker->pool, node->n_args * sizeof(gconstpointer));
  for (guint i = 0, first = count_mentions(lift); i < node->n_args; i++) {
    guint next = count_mentions(lift);
    args[i] = lift_condition(lift, node->args[i], is_negated != (node->kind == PS_SQL_NOT));
    if (args[i] == NULL) return NULL;
    if (node->kind == (is_negated ? PS_SQL_OR : PS_SQL_AND)) conjoin(lift, first, next);
  }
  return ps_expr_new_logic(maker, node->place, ps_logic_of(node->kind), args, node->n_args);
}

const PsExpr *ps_bind_condition(const PsBinder *binder, const PsSqlNode *node,
                                const PsColumn *scope) {
  return lift_condition(&(Lift){binder, scope, NULL}, node, FALSE);
}

const PsExpr *ps_bind_filter(const PsBinder *binder, const PsSqlNode *node, const PsColumn *scope) {
  PsSelect *select = binder->select;
  if (select->lifted == NULL)
    select->lifted = ps_pooled_array_new(binder->maker.pool, sizeof(PsMention));
  return lift_condition(&(Lift){binder, scope, select->lifted}, node, FALSE);
}

static gboolean is_read(const PsSelect *select, const PsColumn *group) {
  for (guint i = 0; i < select->aggregates->len; i++) {
    const PsExpr *argument = ps_select_aggregate(select, i)->argument;
    if (argument != NULL && ps_expr_reads_in(argument, group)) return TRUE;
  }
  for (guint i = 0; i < select->keys->len; i++)
    if (ps_expr_reads_in(select->keys->pdata[i], group)) return TRUE;
  for (guint i = 0; !select->is_grouped && i < select->outputs->len; i++)
    if (ps_expr_reads_in(ps_select_output(select, i)->value, group)) return TRUE;
  for (guint i = 0; !select->is_grouped && i < select->page.sorts->len; i++)
    if (ps_expr_reads_in(ps_page_sort(&select->page, i)->value, group)) return TRUE;
  return FALSE;
}

static gboolean is_grouped_in(const PsSelect *select, const PsColumn *group) {
  for (guint i = 0; i < select->keys->len; i++)
    if (ps_field_is_within(ps_expr_scope(select->keys->pdata[i]), group)) return TRUE;
  return FALSE;
}

gboolean ps_bind_check_filters(const PsBinder *binder) {
  const GArray *lifted = binder->select->lifted;
  for (guint i = 0; lifted != NULL && i < lifted->len; i++) {
    const PsMention *mention = &g_array_index(lifted, PsMention, i);
    if (is_grouped_in(binder->select, mention->group))
      return ps_bind_fail(binder, mention->place,
                          "this could ask of the group's own item or of any in its record; "
                          "aggregate the items, as in count(%s) FILTER (...), or write "
                          "EXISTS(%s WHERE ...)",
                          mention->group->name, mention->group->name);
  }
  return TRUE;
}

/* Whether a record adds to some aggregate even if it has no item of @group. */
static gboolean counts_without(const PsSelect *select, const PsColumn *group) {
  for (guint i = 0; i < select->aggregates->len; i++) {
    const PsExpr *argument = ps_select_aggregate(select, i)->argument;
    if (argument == NULL || !ps_field_is_within(ps_expr_scope(argument), group))
      return !is_grouped_in(select, group);
  }
  return FALSE;
}

/* Adding up must not rest on a guess at what a condition on @mention's group means. */
static gboolean check_mention(const PsBinder *binder, const PsMention *mention) {
  const PsSelect *select = binder->select;
  const char *name = mention->group->name;
  if (!select->is_grouped || !is_read(select, mention->group)) return TRUE;
  if (mention->asks_for_none)
    return ps_bind_fail(binder, mention->place,
                        "a negative condition on \"%s\" could leave out whole records or only "
                        "items; for records write NOT EXISTS(%s WHERE ...), and for items write "
                        "(...) IS TRUE around the condition",
                        name, name);
  return !mention->is_conjoined || !counts_without(select, mention->group) ||
         ps_bind_fail(binder, mention->place,
                      "conditions on \"%s\" are judged apart, so a record with no item that meets "
                      "them all would count; write (... AND ...) IS TRUE around them, or "
                      "EXISTS(%s WHERE ...) for each",
                      name, name);
}

/* Those of @mentions from @first on are @conjunct's. */
static gboolean add_prunings(const PsBinder *binder, const PsSqlNode *conjunct,
                             const GArray *mentions, guint first) {
  for (guint i = first; i < mentions->len; i++) {
    const PsColumn *group = g_array_index(mentions, PsMention, i).group;
    if (find_mention(mentions, first, group, FALSE) < i ||
        find_mention(mentions, first, group, TRUE) < mentions->len ||
        !is_read(binder->select, group))
      continue;
    PsPruning pruning = {group, ps_bind_condition(binder, conjunct, group)};
    if (pruning.condition == NULL) return FALSE;
    g_array_append_val(binder->select->prunings, pruning);
  }
  return TRUE;
}

static void add_condition(GPtrArray *conditions, const PsExpr *condition) {
  if (condition->kind != PS_EXPR_AND) g_ptr_array_add(conditions, (gpointer)condition);
  for (guint i = 0; condition->kind == PS_EXPR_AND && i < condition->n_args; i++)
    add_condition(conditions, condition->args[i]);
}

static gboolean bind_conjuncts(const Lift *lift, const PsSqlNode *node) {
  const PsBinder *binder = lift->binder;
  guint first = count_mentions(lift);
  if (node->kind == PS_SQL_AND) {
    for (guint i = 0; i < node->n_args; i++) {
      guint next = count_mentions(lift);
      if (!bind_conjuncts(lift, node->args[i])) return FALSE;
      conjoin(lift, first, next);
    }
    return TRUE;
  }
  const PsExpr *condition = lift_condition(lift, node, FALSE);
  if (condition == NULL) return FALSE;
  add_condition(binder->select->conditions, condition);
  if (binder->select->conditions->len > PS_MAX_CONDITIONS)
    return ps_bind_fail_limit(binder, node->place,
                              "WHERE can require %d conditions; use IN or NOT IN for lists",
                              PS_MAX_CONDITIONS);
  return lift->mentions == NULL || add_prunings(binder, node, lift->mentions, first);
}

gboolean ps_bind_where(const PsBinder *binder, const PsSqlNode *where) {
  g_autoptr(GArray) mentions =
      binder->select->schema->groups->len > 0 ? g_array_new(FALSE, FALSE, sizeof(PsMention)) : NULL;
  if (!bind_conjuncts(&(Lift){binder, NULL, mentions}, where)) return FALSE;
  for (guint i = 0; mentions != NULL && i < mentions->len; i++)
    if (!check_mention(binder, &g_array_index(mentions, PsMention, i))) return FALSE;
  return TRUE;
}
