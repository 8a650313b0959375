#include "compute/expression/ps-scope.h"

gboolean ps_expr_each_input(const PsExpr *expr, PsInputFunc visit, gpointer data) {
  if (ps_expr_is_input(expr)) return visit(expr, data);
  for (guint i = 0; i < expr->n_args; i++)
    if (!ps_expr_each_input(expr->args[i], visit, data)) return FALSE;
  return TRUE;
}

static const PsColumn *scope_of_input(const PsExpr *input) {
  if (input->kind == PS_EXPR_LEVELS) return NULL;
  return ps_field_scope(input->kind == PS_EXPR_ASSEMBLY ? input->column->parent : input->column);
}

typedef struct {
  const PsColumn *deepest;
  GError **error;
} Search;

static gboolean deepen(const PsExpr *input, gpointer data) {
  Search *search = data;
  const PsColumn *scope = scope_of_input(input);
  if (ps_field_is_within(scope, search->deepest)) search->deepest = scope;
  return scope == NULL || search->deepest == NULL || ps_field_is_within(search->deepest, scope) ||
         ps_fail_at(input->place, search->error, PS_ERROR_INVALID_ARGUMENT,
                    "\"%s\" and \"%s\" repeat side by side, so their values do not pair up; "
                    "reduce one first, as in max(...) WITHIN RECORD",
                    search->deepest->name, scope->name);
}

gboolean ps_expr_find_scope(const PsExpr *expr, const PsColumn **scope, GError **error) {
  Search search = {NULL, error};
  gboolean is_found = ps_expr_each_input(expr, deepen, &search);
  *scope = search.deepest;
  return is_found;
}

const PsColumn *ps_expr_scope(const PsExpr *expr) {
  const PsColumn *scope;
  ps_expr_find_scope(expr, &scope, NULL);
  return scope;
}

gboolean ps_expr_reads_in(const PsExpr *expr, const PsColumn *group) {
  if (expr->column != NULL && ps_field_is_within(expr->column, group)) return TRUE;
  for (guint i = 0; i < expr->n_args; i++)
    if (ps_expr_reads_in(expr->args[i], group)) return TRUE;
  return FALSE;
}
