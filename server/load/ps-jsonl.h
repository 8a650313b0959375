/* Reads flat JSON into a sheet: scalars, arrays of them, and objects where --pairs expects some.
 * Faults are reported to the sheet. Threads: one at a time. */
#pragma once
#include "server/load/ps-sheet.h"

typedef struct PsJsonl PsJsonl;

PsJsonl *ps_jsonl_new(PsSheet *sheet);
void ps_jsonl_free(PsJsonl *jsonl);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsJsonl, ps_jsonl_free)

/* Reads one JSON value into the current record: @column's, or if that is NULL the whole record. */
gboolean ps_jsonl_read(PsJsonl *jsonl, PsSheetColumn *column, const char *text, gsize length);
