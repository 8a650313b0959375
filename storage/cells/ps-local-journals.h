/* The journals of one directory. Threads: as PsJournals. */
#pragma once
#include "storage/cells/ps-cells.h"
#include "storage/journal/ps-journals.h"

/* @cells is NULL if @store is open for reading. Each shard's journal is then opened when it is
 * first asked, and stays as it was at that moment. Both must outlive the result. */
PsJournals *ps_local_journals_new(PsStore *store, PsCells *cells);
void ps_local_journals_free(PsJournals *journals);
