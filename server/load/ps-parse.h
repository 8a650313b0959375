/* Parses a passage, in either format, into a sheet. Threads: calls are independent. */
#pragma once
#include "server/load/ps-chunker.h"
#include "server/load/ps-sheet.h"

/* Stops early once more records are at fault than --max-rejects allows. Spans count from the start
 * of the passage's text, in which it finds @n_lines line ends.
 * Returns: (transfer full): the sheet, or NULL with a message that does not name the input. */
PsSheet *ps_parse_passage(const PsPassage *passage, const PsLoadOptions *options, guint32 *n_lines,
                          GError **error);
