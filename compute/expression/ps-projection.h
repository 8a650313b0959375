/* From the values that are asked of a record to the columns that show them. Those that lie in a
 * repeated group go back to their places in it, so that each stays with its item.
 * Threads: one at a time for a maker. All is in its pool. */
#pragma once
#include "compute/expression/ps-scope.h"

typedef struct {
  const char *name;
  const PsExpr *value;
  gboolean is_aliased;
} PsOutput;

/* Returns: the values of a column, or a group with all its members. */
const PsExpr *ps_expr_of_field(const PsExprMaker *maker, PsPlace place, const PsColumn *field);

/* Returns: the field that ps_expr_of_field() made @expr of, or NULL. */
const PsColumn *ps_expr_field(const PsExpr *expr);

/* Replaces the PsOutputs in each outermost repeated group by one, which has its name and the place
 * of the first. Each must have a scope. */
gboolean ps_outputs_nest(const PsExprMaker *maker, GArray *outputs);
