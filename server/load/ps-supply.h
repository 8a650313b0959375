/* Reads files as a load would, but turns their records into batches of edits for an online write.
 * All is read, spilled and checked before the first batch is made.
 * Threads: call it from one; it starts and joins its own. */
#pragma once
#include "server/load/ps-intake.h"
#include "server/write/ps-edits.h"

/* All is borrowed. */
typedef struct {
  const char *table;
  const PsSchema *schema;
  PsVerb verb;
  const GPtrArray *inputs; /* PsInput */
  PsLoadOptions *options;  /* checked; the supply adds what the table remembers */
  PsMonitor *monitor;
  PsRejects *rejects;
} PsSupplyTask;

typedef struct PsSupply PsSupply;

/* Fails, with the place, for the first bad record that @task's rejects cannot take. */
PsSupply *ps_supply_read(const PsSupplyTask *task, GError **error);
void ps_supply_free(PsSupply *supply);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsSupply, ps_supply_free)

/* Returns: the number of records that were not rejected. */
guint64 ps_supply_count(const PsSupply *supply);

/* Borrows @edits, and @places, which has the place of each. */
typedef gboolean PsBatchFunc(PsEdits *edits, const PsInputLine *places, gpointer data,
                             GError **error);

/* Hands all records, in order, to @take, in batches of at most @max_edits and of a few megabytes.
 * The same input always makes the same batches. */
gboolean ps_supply_run(const PsSupply *supply, guint max_edits, PsBatchFunc *take, gpointer data,
                       GError **error);
