/* The thread that decides when plain tables are swept, and gives back the space of dropped ones.
 * Threads: any. Private to this folder. */
#pragma once
#include "storage/cells/ps-cells.h"
#include "storage/cells/ps-sweep.h"

typedef struct PsUpkeep PsUpkeep;

/* The shards of @cells are open, and stay so until it is stopped. */
PsUpkeep *ps_upkeep_start(PsCells *cells);
void ps_upkeep_stop(PsUpkeep *upkeep);

/* @n_bytes is 0 for a change of settings. */
void ps_upkeep_note_writes(PsUpkeep *upkeep, const PsCellTable *table, guint64 n_bytes);
void ps_upkeep_note_dropped(PsUpkeep *upkeep);

/* Has @table swept as soon as may be. */
void ps_upkeep_request(PsUpkeep *upkeep, const PsCellTable *table, PsSweepDepth depth);
