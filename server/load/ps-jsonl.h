/* Reads JSON into a sheet. Faults are reported to the sheet.
 *
 * Objects and arrays in arrays become groups, unless --pairs names them. But if the options have
 * `keeps_groups_whole`, a member of the record that holds any is one cell of the kind PS_CELL_JSON,
 * as it was written, and the sheet has no groups. [] and [null] are still missing values.
 * Threads: one at a time. */
#pragma once
#include "server/load/ps-sheet.h"

typedef struct PsJsonl PsJsonl;

PsJsonl *ps_jsonl_new(PsSheet *sheet);
void ps_jsonl_free(PsJsonl *jsonl);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsJsonl, ps_jsonl_free)

/* Reads one JSON value into the current record: @column's, or if that is NULL the whole record. */
gboolean ps_jsonl_read(PsJsonl *jsonl, PsSheetColumn *column, const char *text, gsize length);
