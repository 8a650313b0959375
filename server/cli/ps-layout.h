/* Rows as text: an aligned table for people, or CSV for spreadsheets and programs.
 * Threads: any. A failed write is left on the stream, for ferror(). */
#pragma once
#include <stdio.h>

#include "compute/result/ps-result.h"

void ps_layout_table(const PsRows *rows, FILE *stream);

typedef enum {
  PS_CSV_GUARD_FORMULAS = 1 << 0, /* an apostrophe before text that a spreadsheet would run */
  PS_CSV_FOR_TERMINAL = 1 << 1,   /* cells as ps_append_visible() spells them */
} PsCsvFlags;

/* RFC 4180, with a header, but LF line ends. A missing value is an empty cell, and empty text is
 * "". */
void ps_layout_csv(const PsRows *rows, guint flags, FILE *stream);
