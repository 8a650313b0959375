/* A *scope* is a repeated field, or NULL for the record. A field or an expression has at most one
 * value in each item of its scope. Threads: any. */
#pragma once
#include "compute/expression/ps-expr.h"
#include "storage/schema/ps-fields.h"

/* The nearest repeated field at or above @field, which is nullable. */
static inline const PsColumn *ps_field_scope(const PsColumn *field) {
  while (field != NULL && !ps_field_is_repeated(field)) field = field->parent;
  return field;
}

static inline const PsColumn *ps_scope_above(const PsColumn *scope) {
  return ps_field_scope(scope->parent);
}

/* The highest repeated field at or above @field; NULL if none repeats. */
static inline const PsColumn *ps_field_outermost_scope(const PsColumn *field) {
  const PsColumn *outermost = NULL;
  for (; field != NULL; field = field->parent)
    if (ps_field_is_repeated(field)) outermost = field;
  return outermost;
}

/* The deepest scope in which both lie. */
static inline const PsColumn *ps_scope_common(const PsColumn *a, const PsColumn *b) {
  while (!ps_field_is_within(b, a)) a = ps_scope_above(a);
  return a;
}

typedef gboolean (*PsInputFunc)(const PsExpr *input, gpointer data);

/* Calls @visit on each of @expr's inputs, but not on theirs, for as long as it returns TRUE. */
gboolean ps_expr_each_input(const PsExpr *expr, PsInputFunc visit, gpointer data);

/* Sets @scope to the deepest of its inputs'. Fails if two of them repeat side by side. */
gboolean ps_expr_find_scope(const PsExpr *expr, const PsColumn **scope, GError **error);

/* The same, for one that is known to have a scope. */
const PsColumn *ps_expr_scope(const PsExpr *expr);

/* Whether any of its values come from within @group. */
gboolean ps_expr_reads_in(const PsExpr *expr, const PsColumn *group);
