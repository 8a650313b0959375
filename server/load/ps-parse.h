/* Parses a passage, in either format, into a sheet. Threads: calls are independent. */
#pragma once
#include "server/load/ps-chunker.h"
#include "server/load/ps-sheet.h"

/* A passage's lines, which count from 0. */
typedef struct {
  guint32 count; /* of line ends */
  /* The first record in which a quoted cell takes in what look like rows, and how many lines. */
  guint32 swallower, n_swallowed;
} PsLines;

/* Stops early once more records are at fault than --max-rejects allows. Spans and @lines count
 * from the start of the passage's text.
 * Returns: (transfer full): the sheet, or NULL with a message that does not name the input. */
PsSheet *ps_parse_passage(const PsPassage *passage, const PsLoadOptions *options, PsLines *lines,
                          GError **error);
