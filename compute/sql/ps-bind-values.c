/* Literals, operators and calls. */
#include "compute/sql/ps-binder.h"

const PsExpr *ps_bind_presence(const PsBinder *binder, PsPlace place, const PsColumn *field) {
  return ps_expr_new(
      &binder->maker,
      &(PsExpr){
          .kind = PS_EXPR_PRESENCE, .type = {PS_BOOLEAN, 0}, .place = place, .column = field});
}

const PsExpr *ps_bind_nullable(const PsBinder *binder, const PsSqlNode *node) {
  const PsExpr *value = ps_bind(binder, node);
  return value != NULL && value->kind == PS_EXPR_ASSEMBLY
             ? ps_bind_presence(binder, value->place, value->column)
             : value;
}

/* No item of a repeated field is null, so that asks whether it has any. */
static const PsExpr *bind_is_null(const PsBinder *binder, const PsSqlNode *node) {
  const PsExpr *value = ps_bind_nullable(binder, node->args[0]);
  if (value != NULL && (value->kind == PS_EXPR_COLUMN || value->kind == PS_EXPR_PRESENCE) &&
      ps_field_is_repeated(value->column))
    value = ps_bind_greatest(binder, value, ps_scope_above(value->column));
  return ps_expr_new_logic(&binder->maker, node->place, PS_EXPR_IS_NULL, &value, 1);
}

static const PsExpr **bind_arguments(const PsBinder *binder, const PsSqlNode *node) {
  const PsExpr **args = ps_pool_take(binder->maker.pool, node->n_args * sizeof(gconstpointer));
  for (guint i = 0; i < node->n_args; i++)
    if ((args[i] = ps_bind(binder, node->args[i])) == NULL) return NULL;
  return args;
}

/* Loaded text is trimmed, so a value that is typed as the file has it would never be found. */
static const PsExpr *as_if_loaded(const PsBinder *binder, const PsExpr *sought,
                                  const PsExpr *among) {
  if (among->kind != PS_EXPR_COLUMN || among->type.kind != PS_TEXT ||
      sought->kind != PS_EXPR_CONSTANT || !sought->is_literal)
    return sought;
  const char *text = sought->constant.text;
  if (*text == '\0' ||
      (g_str_is_ascii(text) && g_ascii_isgraph(*text) && g_ascii_isgraph(text[strlen(text) - 1])))
    return sought;
  return ps_expr_new_literal(&binder->maker, sought->place,
                             ps_pool_adopt(binder->maker.pool, ps_text_normalize(text), g_free));
}

static const PsExpr *compare(const PsBinder *binder, const PsSqlNode *node, const PsExpr **args) {
  PsOutcomes outcomes = 0;
  for (const char *sign = node->text; *sign != '\0'; sign++)
    outcomes |= *sign == '<' ? PS_LESS : *sign == '=' ? PS_EQUAL : PS_GREATER;
  if (outcomes == PS_EQUAL || outcomes == (PS_LESS | PS_GREATER)) {
    args[0] = as_if_loaded(binder, args[0], args[1]);
    args[1] = as_if_loaded(binder, args[1], args[0]);
  }
  return ps_expr_new_comparison(&binder->maker, node->place, outcomes, args[0], args[1]);
}

static const PsExpr *between(const PsExprMaker *maker, PsPlace place, const PsExpr **args) {
  const PsExpr *ends[2] = {
      ps_expr_new_comparison(maker, place, PS_GREATER | PS_EQUAL, args[0], args[1])};
  if (ends[0] == NULL) return NULL;
  ends[1] = ps_expr_new_comparison(maker, place, PS_LESS | PS_EQUAL, args[0], args[2]);
  return ps_expr_new_logic(maker, place, PS_EXPR_AND, ends, G_N_ELEMENTS(ends));
}

/* Elsewhere these are of the whole list, and here they would be of each of its texts. */
static const PsExpr *call_function(const PsBinder *binder, const PsSqlNode *call,
                                   const PsExpr **args) {
  static const char *const of_lists[] = {"length", "len", "contains", NULL};
  const PsColumn *field = call->n_args > 0 ? ps_expr_field(args[0]) : NULL;
  if (field != NULL && ps_field_is_repeated(field) && g_strv_contains(of_lists, call->text))
    return ps_bind_refuse(binder, call->place,
                          "\"%s\" is a list; count it with count(...) WITHIN RECORD and search it "
                          "with =, or for each of its texts use char_length and LIKE",
                          field->name);
  return ps_expr_new_call(&binder->maker, call->place, call->text, args, call->n_args,
                          ps_aggregate_names());
}

static const PsExpr *bind_operation(const PsBinder *binder, const PsSqlNode *node) {
  const PsExprMaker *maker = &binder->maker;
  const PsExpr **args = bind_arguments(binder, node);
  if (args == NULL) return NULL;
  switch (node->kind) {
    case PS_SQL_CALL:
      return call_function(binder, node, args);
    case PS_SQL_CAST:
      return ps_expr_new_cast(maker, node->place, args[0], node->type, node->precision,
                              node->is_lenient);
    case PS_SQL_COMPARE:
      return compare(binder, node, args);
    case PS_SQL_BETWEEN:
      return between(maker, node->place, args);
    case PS_SQL_IN:
      for (guint i = 1; i < node->n_args; i++) args[i] = as_if_loaded(binder, args[i], args[0]);
      return ps_expr_new_in(maker, node->place, args, node->n_args);
    case PS_SQL_CASE:
      return ps_expr_new_case(maker, node->place, args, node->n_args);
    default:
      return ps_expr_new_logic(maker, node->place, ps_logic_of(node->kind), args, node->n_args);
  }
}

static const PsExpr *bind_levels(const PsBinder *binder, const PsSqlNode *call) {
  if (call->n_args != 1 || call->args[0]->kind != PS_SQL_NAME)
    return ps_bind_refuse(binder, call->place,
                          "levels takes the name of a field: levels(items.price)");
  const PsColumn *field = ps_bind_field(binder, call->args[0]->text, call->args[0]->place);
  if (field == NULL) return NULL;
  return ps_expr_new(
      &binder->maker,
      &(PsExpr){
          .kind = PS_EXPR_LEVELS, .type = {PS_TEXT, 0}, .place = call->place, .column = field});
}

static const PsExpr *bind_call(const PsBinder *binder, const PsSqlNode *call) {
  if (g_strv_contains(ps_aggregate_names(), call->text)) return ps_bind_aggregate(binder, call);
  const PsExpr *value =
      g_str_equal(call->text, "levels") ? bind_levels(binder, call) : bind_operation(binder, call);
  if (value == NULL || !(call->is_distinct || call->filter != NULL || call->is_within))
    return value;
  return ps_bind_refuse(binder, call->place,
                        "%s is not an aggregate, so it takes no DISTINCT, FILTER or WITHIN",
                        call->text);
}

const PsExpr *ps_bind(const PsBinder *binder, const PsSqlNode *node) {
  const PsExprMaker *maker = &binder->maker;
  switch (node->kind) {
    case PS_SQL_NULL:
      return ps_expr_new_constant(maker, node->place, (PsValue){0});
    case PS_SQL_BOOLEAN:
      return ps_expr_new_constant(maker, node->place,
                                  (PsValue){.type = {PS_BOOLEAN, 0}, .number = *node->text == 't'});
    case PS_SQL_NUMBER:
      return ps_expr_new_number(maker, node->place, node->text);
    case PS_SQL_STRING:
      return ps_expr_new_literal(maker, node->place, node->text);
    case PS_SQL_NAME:
      return ps_bind_name(binder, node);
    case PS_SQL_STAR:
      return ps_bind_refuse(binder, node->place, "* can only be selected; name a column here");
    case PS_SQL_CALL:
      return bind_call(binder, node);
    case PS_SQL_EXISTS:
      return ps_bind_exists(binder, node);
    case PS_SQL_IS_NULL:
      return bind_is_null(binder, node);
    default:
      return bind_operation(binder, node);
  }
}
