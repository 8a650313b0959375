/* A change to one record, as the journal stores it. docs/disk-format.md has the bytes.
 * Threads: plain data. What is read borrows its bytes. */
#pragma once
#include "storage/value/ps-bytes.h"
#include "storage/value/ps-datum.h"

/* The numbers of the first three are part of the disk format. The others depend on whether the
 * record exists, and are stored as whichever of those they came to. */
typedef enum {
  PS_VERB_UPSERT = 1, /* the record becomes exactly these values */
  PS_VERB_UPDATE = 2, /* the named columns change, if it exists */
  PS_VERB_DELETE = 3,
  PS_VERB_INSERT = 4, /* an upsert, unless it exists */
  PS_VERB_MERGE = 5,  /* an update if it exists, and otherwise an upsert */
} PsVerb;

typedef struct {
  PsVerb verb;
  const char *partition; /* its name */
  const char *key;       /* as in ps-key.h */
  guint32 key_bytes;
  PsReader cells;
} PsRowChange;

/* One value. A multi-valued column has one for each, next to each other. A type of PS_NULL, in an
 * update, empties the column, or all of a group. Levels are a column of text like any other. */
typedef struct {
  guint32 column;
  PsType type;
  PsDatum datum;
} PsRowCell;

enum { PS_MAX_ROW_COLUMN_ID = (1 << 24) - 1, PS_ROW_HEAD_BYTES = 9 };

/* Starts a change, to which cells are then appended. Returns: where, for ps_row_change_end().
 *
 * Whatever may create the record has cells for its key, partition and record number too. An update
 * has none for the record number, and a delete none at all. */
static inline gsize ps_row_change_begin(GString *out, PsVerb verb, const char *partition,
                                        const char *key, gsize key_bytes) {
  gsize start = out->len;
  guint8 head[PS_ROW_HEAD_BYTES] = {[4] = (guint8)verb};
  memcpy(head + 5, &(guint32){(guint32)key_bytes}, sizeof(guint32));
  ps_put(out, head, sizeof head);
  ps_put(out, key, key_bytes);
  ps_put_text(out, partition);
  return start;
}

static inline void ps_row_put_cell(GString *out, PsRowCell cell) {
  ps_put_u32(out, cell.column << 8 | (guint32)cell.type.kind << 4 | cell.type.scale);
  if (cell.type.kind == PS_TEXT)
    ps_put_text(out, cell.datum.text);
  else if (cell.type.kind != PS_NULL)
    ps_put_u64(out, (guint64)cell.datum.ordinal);
}

/* A cell of text that has no NUL at its end. */
static inline void ps_row_put_text(GString *out, guint32 column, const char *text, gsize length) {
  guint32 head = column << 8 | PS_TEXT << 4;
  gsize start = out->len;
  char *cell = g_string_set_size(out, start + sizeof head + length + 1)->str + start;
  memcpy(cell, &head, sizeof head);
  memcpy(cell + sizeof head, text, length);
  cell[sizeof head + length] = '\0';
}

static inline void ps_row_change_end(GString *out, gsize start) {
  memcpy(out->str + start, &(guint32){(guint32)(out->len - start)}, sizeof(guint32));
}

/* Reads the next of a run of changes. Returns: FALSE at the end, or with @changes failed. */
gboolean ps_row_change_take(PsReader *changes, PsRowChange *change);

/* Appends @change anew, as it now says. */
void ps_row_change_put(GString *out, const PsRowChange *change);

/* Returns: FALSE at the end, or with @cells failed. */
static inline gboolean ps_row_take_cell(PsReader *cells, PsRowCell *cell) {
  guint32 head;
  if (cells->n_left < sizeof head) return FALSE;
  memcpy(&head, cells->next, sizeof head);
  const guint8 *value = cells->next + sizeof head;
  gsize n_left = cells->n_left - sizeof head, n_bytes = 0;
  *cell = (PsRowCell){head >> 8, {head >> 4 & 15, head & 15}, {.text = (const char *)value}};
  if (cell->type.kind != PS_NULL)
    n_bytes = cell->type.kind == PS_TEXT ? strnlen(cell->datum.text, n_left) + 1 : sizeof(gint64);
  cells->failed |= n_bytes > n_left;
  if (cells->failed) return FALSE;
  if (cell->type.kind > PS_TEXT) memcpy(&cell->datum.ordinal, value, sizeof(gint64));
  cells->next = value + n_bytes;
  cells->n_left = n_left - n_bytes;
  return TRUE;
}

/* Restates @cell's value in @type. Returns: FALSE if that would change it. */
static inline gboolean ps_row_cell_fit(PsRowCell *cell, PsType type) {
  return ps_type_equal(cell->type, type) ||
         (ps_type_widens_to(cell->type, type) &&
          ps_ordinal_widen(cell->datum.ordinal, cell->type, type, &cell->datum.ordinal));
}

/* Tells one record from all others of its table without giving its key away. */
typedef struct {
  guint64 low, high;
} PsRecordHash;

PsRecordHash ps_record_hash(const char *partition, const char *key, gsize key_bytes);
int ps_record_hash_compare(const void *a, const void *b);
