/* A cell is one value of the input, kept as text until its column's type is known: a byte that
 * says how it was written, then its normalised text. Threads: any. */
#pragma once
#include "server/reading/ps-moment.h"
#include "server/reading/ps-number.h"

typedef enum {
  PS_CELL_BARE = 'b',   /* a CSV field, which may be anything */
  PS_CELL_STRING = 's', /* a JSON string: never taken for a number or a boolean */
  PS_CELL_NUMBER = 'n', /* a JSON number: its decimal mark is the point */
  PS_CELL_NULL = 'x',   /* a missing value that was spelled out; it has no text */
  PS_CELL_JSON = 'j',   /* a whole group, as it was written; see server/load/ps-jsonl.h */
} PsCellKind;

static inline const char *ps_cell_text(const char *cell) {
  return cell + 1;
}

/* How the cells of one column become values. It borrows its pattern and zone. */
typedef struct {
  PsType type;
  char decimal_mark;
  gboolean allows_padding; /* 007 is 7 */
  gboolean knows_order;    /* of 03/04/2025 */
  PsDateOrder order;
  gboolean has_serial_dates;
  const char *date_pattern; /* nullable; tried before the common spellings */
  GTimeZone *zone;
} PsReading;

/* Applies a FORMAT of --date-format, which may be NULL or empty. */
void ps_reading_set_date_format(PsReading *reading, const char *format);

typedef enum { PS_CELL_VALUE, PS_CELL_MISSING, PS_CELL_UNFIT } PsCellOutcome;

/* Converts @cell to @reading's type, which is not text. */
PsCellOutcome ps_cell_convert(const char *cell, const PsReading *reading, gint64 *ordinal);

/* Whether @cell is a date without a time of day. */
gboolean ps_cell_is_bare_date(const char *cell, const PsReading *reading);

/* Whether @text, such as NA, stands for a missing value in any column but one of text. */
gboolean ps_is_placeholder(const char *text);

/* Returns: (transfer full): the start of @text, in quotes, and safe to print on one line. */
char *ps_excerpt(const char *text);

/* Whether every byte is ASCII and none is NUL. */
static inline gboolean ps_is_plain_ascii(const char *text, gsize length) {
  const guint64 ones = G_MAXUINT64 / 0xFF;
  guint64 bits = 0, word;
  gsize i = 0;
  for (; i + sizeof word <= length; i += sizeof word) {
    memcpy(&word, text + i, sizeof word);
    bits |= word | (word - ones); /* only a NUL borrows */
  }
  for (; i < length; i++) bits |= (guchar)text[i] | (guchar)(text[i] - 1);
  return (bits & ones << 7) == 0;
}

/* Whether valid @text keeps to scripts that normalising, which is slow, leaves as they are. */
gboolean ps_is_plainly_normal(const char *text, gsize length);

static inline gboolean ps_is_padding(char c) {
  return (guchar)c <= ' ' && (c == ' ' || c == '\0' || (c >= '\t' && c <= '\r'));
}

static inline void ps_trim(const char **text, gsize *length) {
  while (*length > 0 && ps_is_padding((*text)[*length - 1])) --*length;
  for (; *length > 0 && ps_is_padding(**text); --*length) ++*text;
}
