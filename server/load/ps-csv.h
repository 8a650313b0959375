/* Splits delimited text into records and fields without copying it, and finds where a buffer can
 * be cut so that its pieces split alike on their own.
 *
 * It reads RFC 4180 and what exporters add: any line end, spaces around a quoted field, and a
 * quote inside an unquoted one (15" screen). A field whose quotes do not close properly spoils its
 * record only to the end of the line; between tabs, where few writers quote, it is plain text.
 * Threads: any. */
#pragma once
#include <glib.h>

/* Readable bytes that must follow the text. */
enum { PS_CSV_PADDING = 16 };

typedef struct {
  const char *text; /* without its quotes */
  guint32 length;
  guint8 is_quoted;
  guint8 has_doubled_quotes;
} PsField;

typedef struct {
  const char *at, *end;
  char delimiter;
  gboolean ignores_quotes; /* may be set before the first record */
  guint32 n_lines;         /* line ends passed */
  /* The record last read. Only its first @capacity fields are kept, but all are counted. */
  PsField *fields;
  guint capacity, n_fields;
  const char *record, *record_end;
  gboolean has_broken_quote; /* in its last field */
} PsCsv;

void ps_csv_init(PsCsv *csv, const char *text, gsize length, char delimiter, guint capacity);
void ps_csv_clear(PsCsv *csv);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PsCsv, ps_csv_clear)

/* Reads the next record. Returns FALSE at the end. */
gboolean ps_csv_next(PsCsv *csv);

/* Whether the record holds nothing but delimiters and spaces. */
gboolean ps_csv_is_blank(const PsCsv *csv);

/* Returns: the lines that a quoted field of the record takes in, if it has about as many delimiters
 * as that many rows of @width fields would, which is what two stray quotes leave; else 0. */
guint32 ps_csv_swallowed_lines(const PsCsv *csv, guint width);

/* Sets @out to @field's text with its doubled quotes undone. */
void ps_field_unescape(const PsField *field, GString *out);

/* Returns: (transfer full): the record's kept fields, normalised, and made valid UTF-8. */
GStrv ps_csv_texts(const PsCsv *csv);

/* Returns: the length of the whole records at the start of @text, of which more is to come.
 * A @delimiter of 0 means that quotes are not special. */
gsize ps_csv_whole_records(const char *text, gsize length, char delimiter);

/* Returns: the end of the line that holds @at: its CR or LF, or @end. */
const char *ps_line_end(const char *at, const char *end);

/* Returns: the start of the line after the one that ends at @line_end. */
static inline const char *ps_next_line(const char *line_end, const char *end) {
  if (line_end == end) return end;
  return line_end + 1 + (*line_end == '\r' && line_end + 1 < end && line_end[1] == '\n');
}

guint32 ps_count_line_ends(const char *at, const char *end);
