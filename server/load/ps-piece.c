#include "server/load/ps-piece.h"

#include "storage/segment/ps-layout.h"
#include "storage/value/ps-arrays.h"

/* A packed column is this, its records if it has them, then either its codes and its cells, or its
 * least ordinal and each one's distance from that. Each part is padded to 8 bytes. */
typedef struct {
  guint32 n_bytes; /* of the whole */
  guint32 n_values, n_cells;
  guint32 column_id : 27;
  guint32 width : 4; /* of a code or a distance */
  guint32 has_records : 1;
} Header;

static gsize padded(gsize length) {
  return (length + 7) & ~(gsize)7;
}

/* The compiler moves these tests out of the callers' loops. */
static inline void put_narrow(char *out, gsize nth, guint64 value, gsize width) {
  if (width == 1) ((guint8 *)out)[nth] = (guint8)value;
  if (width == 2) ((guint16 *)out)[nth] = (guint16)value;
  if (width == 4) ((guint32 *)out)[nth] = (guint32)value;
  if (width == 8) ((guint64 *)out)[nth] = value;
}

static inline guint64 get_narrow(const char *in, gsize nth, gsize width) {
  return width == 1   ? ((const guint8 *)in)[nth]
         : width == 2 ? ((const guint16 *)in)[nth]
         : width == 4 ? ((const guint32 *)in)[nth]
                      : ((const guint64 *)in)[nth];
}

/* Returns: room for @length more bytes. */
static gpointer extend(GString *out, gsize length) {
  gsize start = out->len;
  g_string_set_size(out, start + padded(length));
  memset(out->str + start + length, 0, padded(length) - length);
  return out->str + start;
}

/* These two return the width. */
static gsize pack_cells(const PsColumnValues *column, GString *out) {
  const guint32 *codes = column->codes;
  gsize width = ps_width_for(column->n_texts - 1), n_values = column->n_values, n_bytes = 0;
  char *narrow = extend(out, width * n_values);
  for (gsize i = 0; i < n_values; i++) put_narrow(narrow, i, codes[i], width);

  for (guint32 i = 0; i < column->n_texts; i++) n_bytes += strlen(column->texts[i]) + 1;
  char *cell = extend(out, n_bytes);
  for (guint32 i = 0; i < column->n_texts; i++) cell = stpcpy(cell, column->texts[i]) + 1;
  return width;
}

static gsize pack_ordinals(const PsColumnValues *column, GString *out) {
  const gint64 *ordinals = column->ordinals;
  gint64 least = G_MAXINT64, most = G_MININT64;
  gsize n_values = column->n_values;
  for (gsize i = 0; i < n_values; i++) {
    least = MIN(least, ordinals[i]);
    most = MAX(most, ordinals[i]);
  }
  memcpy(extend(out, sizeof least), &least, sizeof least);
  gsize width = ps_width_for((guint64)most - (guint64)least);
  char *narrow = extend(out, width * n_values);
  for (gsize i = 0; i < n_values; i++)
    put_narrow(narrow, i, (guint64)ordinals[i] - (guint64)least, width);
  return width;
}

void ps_piece_pack(const PsColumnValues *column, GString *out) {
  gsize start = out->len, n_values = column->n_values;
  if (n_values == 0) return;
  extend(out, sizeof(Header));
  if (column->records != NULL)
    memcpy(extend(out, n_values * sizeof(guint32)), column->records, n_values * sizeof(guint32));
  gsize width = (column->n_texts > 0 ? pack_cells : pack_ordinals)(column, out);
  Header header = {
      (guint32)(out->len - start), column->n_values, column->n_texts, column->column_id, width,
      column->records != NULL};
  memcpy(out->str + start, &header, sizeof header);
}

PsPiece *ps_piece_new(void) {
  PsPiece *piece = g_new0(PsPiece, 1);
  piece->columns = g_array_new(FALSE, FALSE, sizeof(PsColumnValues));
  piece->owned = g_ptr_array_new_with_free_func(g_free);
  return piece;
}

void ps_piece_free(PsPiece *piece) {
  g_array_unref(piece->columns);
  g_ptr_array_unref(piece->owned);
  g_free(piece);
}

gpointer ps_piece_allocate(PsPiece *piece, gsize n_items, gsize item_bytes) {
  /* Sparse columns make thousands of tiny arrays, which share blocks. */
  enum { BLOCK_BYTES = 4096 };
  gsize n_bytes = padded(MAX(n_items, 1) * item_bytes);
  if (n_bytes > piece->n_spare) {
    piece->n_spare = MAX(n_bytes, BLOCK_BYTES);
    piece->spare = g_malloc(piece->n_spare);
    g_ptr_array_add(piece->owned, piece->spare);
  }
  gpointer items = piece->spare;
  piece->spare += n_bytes;
  piece->n_spare -= n_bytes;
  return items;
}

static void unpack_cells(PsPiece *piece, const char *at, gsize width, PsColumnValues *column) {
  gsize n_values = column->n_values;
  const char **cells =
      ps_piece_allocate(piece, column->n_texts * sizeof *cells + n_values * sizeof(guint32), 1);
  guint32 *codes = (guint32 *)(cells + column->n_texts);
  for (gsize i = 0; i < n_values; i++) codes[i] = (guint32)get_narrow(at, i, width);
  at += padded(width * n_values);
  for (guint32 i = 0; i < column->n_texts; i++, at += strlen(at) + 1) cells[i] = at;
  column->codes = codes;
  column->texts = cells;
}

static void unpack_ordinals(PsPiece *piece, const char *at, gsize width, PsColumnValues *column) {
  gsize n_values = column->n_values;
  guint64 least = get_narrow(at, 0, sizeof least);
  gint64 *ordinals = ps_piece_allocate(piece, n_values, sizeof *ordinals);
  for (gsize i = 0; i < n_values; i++)
    ordinals[i] = (gint64)(least + get_narrow(at + sizeof least, i, width));
  column->ordinals = ordinals;
}

PsPiece *ps_piece_unpack(const char *packed, gsize length, const GArray *only) {
  PsPiece *piece = ps_piece_new();
  for (gsize offset = 0; offset < length;) {
    const Header *header = (const Header *)(packed + offset);
    offset += header->n_bytes;
    if (only != NULL && !ps_ids_have(only, header->column_id)) continue;
    PsColumnValues column = {
        .column_id = header->column_id, .n_values = header->n_values, .n_texts = header->n_cells};
    const char *at = (const char *)(header + 1);
    if (header->has_records) {
      column.records = (const guint32 *)at;
      at += padded(column.n_values * sizeof(guint32));
    }
    (column.n_texts > 0 ? unpack_cells : unpack_ordinals)(piece, at, header->width, &column);
    g_array_append_val(piece->columns, column);
  }
  return piece;
}

const PsColumnValues *ps_piece_find(const PsPiece *piece, guint32 column_id) {
  for (guint i = 0; i < piece->columns->len; i++)
    if (ps_piece_column(piece, i)->column_id == column_id) return ps_piece_column(piece, i);
  return NULL;
}
