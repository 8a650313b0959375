/* Drafts the schema that a table has after a load. For each thing to be settled, an option comes
 * first, then the --schema file, then the table as it is, and last the evidence. Threads: one. */
#pragma once
#include "server/load/ps-intake.h"

/* @current is NULL for a new table, and @declared without --schema. Sets the column and the reading
 * of every source, which borrow from the result.
 * Returns: (transfer full): a sealed schema, or NULL. */
PsSchema *ps_draft_schema(const PsLoadContext *context, PsIntake *intake, const PsSchema *current,
                          const PsSchema *declared, GError **error);
