/* Gives a chunk of nested records its levels. They are made only now, from the values that typing
 * has left, so the two always agree. Threads: as the chunk. */
#pragma once
#include "server/load/ps-typed.h"

/* Replaces the owners in @typed by levels, and rejects the records that break a field's mode or
 * have too many levels. It does nothing for a flat table. */
void ps_stripe(PsTyped *typed, const PsSchema *schema);
