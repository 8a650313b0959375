/* The thread that decides when plain tables are swept, and gives back the space of dropped ones.
 * Threads: any. Private to this folder. */
#pragma once
#include "storage/cells/ps-cells.h"
#include "storage/cells/ps-sweep.h"

typedef struct PsUpkeep PsUpkeep;

/* Its thread starts with the first shard. */
PsUpkeep *ps_upkeep_new(PsCells *cells);
/* Ends the thread for good. It still takes notes. */
void ps_upkeep_stop(PsUpkeep *upkeep);
void ps_upkeep_free(PsUpkeep *upkeep);

/* Borrows @shard until it is removed or stopped, after which that is only fit to be closed. */
void ps_upkeep_add_shard(PsUpkeep *upkeep, guint index, PsCellShard *shard);
void ps_upkeep_remove_shard(PsUpkeep *upkeep, guint index);

/* @n_bytes is 0 for a change of settings. */
void ps_upkeep_note_writes(PsUpkeep *upkeep, const PsCellTable *table, guint64 n_bytes);
void ps_upkeep_note_dropped(PsUpkeep *upkeep);

/* Has @table swept as soon as may be. */
void ps_upkeep_request(PsUpkeep *upkeep, const PsCellTable *table, PsSweepDepth depth);
