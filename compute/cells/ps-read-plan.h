/* A query, resolved against a table into what a cursor reads of each family.
 * Threads: plain data. */
#pragma once
#include "compute/cells/ps-cell-read.h"

/* It borrows from the query and the table. */
typedef struct {
  PsFamilyChoice *families; /* by name */
  guint n_families;
  PsBlob *qualifiers; /* which @families point into */
} PsReadPlan;

/* Each checks what is wrong whatever the table. An empty @row passes. */
gboolean ps_cell_query_check(const PsCellQuery *query, GError **error);
gboolean ps_row_bound_check(PsBlob row, GError **error);

/* Fills the zeroed @plan. It fails on a family that @table lacks. */
gboolean ps_read_plan_init(PsReadPlan *plan, const PsCellQuery *query, const PsCellTable *table,
                           GError **error);
void ps_read_plan_clear(PsReadPlan *plan);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PsReadPlan, ps_read_plan_clear)
