/* What ps-supply.c, which reads and checks, leaves for ps-supply-batches.c. */
#pragma once
#include "server/load/ps-supply.h"
#include "server/load/ps-typed.h"
#include "server/load/ps-workspace.h"

struct PsSupply {
  PsSupplyTask task;
  PsWorkspace *workspace;
  PsLoadContext context;
  PsIntake *intake;
  GArray *required;        /* guint32 ids of the columns that say which record is meant */
  GHashTable *table_nulls; /* the words of the --null that the table remembers */
  GArray *rejected;        /* guint64 numbers of the intake's records, ascending */
};

/* Rejects those of @typed's records that the server would, for their groups or required fields,
 * and those with a value that it would take for none. */
gboolean ps_supply_check_edits(const PsSupply *supply, PsTyped *typed, GError **error);
