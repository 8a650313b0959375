/* What a coordinator asks of the segments for a view, and its bytes. The answer is a PsViewPage.
 * Each PsViewRead says which fields it uses; the rest are zero. Threads: plain data. */
#pragma once
#include "storage/cells/ps-cell-cursor.h"
#include "storage/value/ps-bytes.h"

enum { PS_MOST_PAGE_ROWS = 1 << 14 };

typedef struct {
  const char *key;   /* a row key, or a partition's name; nullable */
  guint column;      /* its index */
  guint64 n_records; /* of that partition, in all shards */
  PsCellRange range; /* only its bounds and direction */
  /* Ascending and distinct; none for the whole family. */
  const PsBlob *qualifiers;
  guint n_qualifiers;
  gboolean is_by_number, is_data;

  /* For all shards together. A page that has any row to give has one, however large. */
  guint most_rows;
  gsize most_bytes;
  gsize memory_bytes; /* that the asker's queries may have */
} PsViewQuestion;

void ps_view_question_write(const PsViewQuestion *question, GString *out);

/* The result borrows the bytes of @reader.
 * Returns: (transfer full): one block to g_free(), or NULL if they are malformed. */
PsViewQuestion *ps_view_question_read(PsReader *reader);

/* Whether the column with this @qualifier is asked for. */
gboolean ps_view_question_wants(const PsViewQuestion *question, PsBlob qualifier);

/* Bytes with their length before them. Unlike in ps-cell-bytes.h, absent ones become empty. */

static inline void ps_view_put_blob(GString *out, PsBlob blob) {
  ps_put_u32(out, (guint32)blob.length);
  ps_blob_append(out, blob);
}

/* Returns: (transfer none): bytes within the input. */
static inline PsBlob ps_view_take_blob(PsReader *reader) {
  PsReader part = ps_take_part(reader);
  return part.failed ? ps_blob_of_text("") : ps_blob_of_rest(&part);
}
