#include "server/load/ps-piece.h"

/* A packed column is this, its records if it has them, then either its ordinals or its narrowed
 * codes and its cells. Each part is padded to 8 bytes. */
typedef struct {
  guint32 n_bytes; /* of the whole */
  guint32 column_id, n_values;
  guint32 n_cells : 31;
  guint32 has_records : 1;
} Header;

static gsize padded(gsize length) {
  return (length + 7) & ~(gsize)7;
}

static gsize code_width(guint32 n_cells) {
  return n_cells <= 1 << 8 ? 1 : n_cells <= 1 << 16 ? 2 : 4;
}

/* Returns: room for @length more bytes. */
static gpointer extend(GString *out, gsize length) {
  gsize start = out->len;
  g_string_set_size(out, start + padded(length));
  memset(out->str + start + length, 0, padded(length) - length);
  return out->str + start;
}

static void pack_cells(const PsColumnValues *column, GString *out) {
  const guint32 *codes = column->codes;
  gsize width = code_width(column->n_texts), n_values = column->n_values, n_bytes = 0;
  gpointer narrow = extend(out, width * n_values);
  if (width == 1)
    for (gsize i = 0; i < n_values; i++) ((guint8 *)narrow)[i] = (guint8)codes[i];
  else if (width == 2)
    for (gsize i = 0; i < n_values; i++) ((guint16 *)narrow)[i] = (guint16)codes[i];
  else
    memcpy(narrow, codes, width * n_values);

  for (guint32 i = 0; i < column->n_texts; i++) n_bytes += strlen(column->texts[i]) + 1;
  char *cell = extend(out, n_bytes);
  for (guint32 i = 0; i < column->n_texts; i++) cell = stpcpy(cell, column->texts[i]) + 1;
}

void ps_piece_pack(const PsColumnValues *column, GString *out) {
  gsize start = out->len, n_values = column->n_values;
  if (n_values == 0) return;
  extend(out, sizeof(Header));
  if (column->records != NULL)
    memcpy(extend(out, n_values * sizeof(guint32)), column->records, n_values * sizeof(guint32));
  if (column->n_texts > 0)
    pack_cells(column, out);
  else
    memcpy(extend(out, n_values * sizeof(gint64)), column->ordinals, n_values * sizeof(gint64));
  Header header = {(guint32)(out->len - start), column->column_id, column->n_values,
                   column->n_texts, column->records != NULL};
  memcpy(out->str + start, &header, sizeof header);
}

PsPiece *ps_piece_new(void) {
  PsPiece *piece = g_new(PsPiece, 1);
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
  gpointer items = g_malloc_n(MAX(n_items, 1), item_bytes);
  g_ptr_array_add(piece->owned, items);
  return items;
}

static void unpack_cells(PsPiece *piece, const char *at, PsColumnValues *column) {
  gsize n_values = column->n_values, width = code_width(column->n_texts);
  const char **cells =
      ps_piece_allocate(piece, column->n_texts * sizeof *cells + n_values * sizeof(guint32), 1);
  guint32 *codes = (guint32 *)(cells + column->n_texts);
  if (width == 1)
    for (gsize i = 0; i < n_values; i++) codes[i] = ((const guint8 *)at)[i];
  else if (width == 2)
    for (gsize i = 0; i < n_values; i++) codes[i] = ((const guint16 *)at)[i];
  else
    memcpy(codes, at, width * n_values);
  at += padded(width * n_values);
  for (guint32 i = 0; i < column->n_texts; i++, at += strlen(at) + 1) cells[i] = at;
  column->codes = codes;
  column->texts = cells;
}

static gboolean is_listed(const GArray *ids, guint32 id) {
  for (guint i = 0; i < ids->len; i++)
    if (g_array_index(ids, guint32, i) == id) return TRUE;
  return FALSE;
}

PsPiece *ps_piece_unpack(const char *packed, gsize length, const GArray *only) {
  PsPiece *piece = ps_piece_new();
  for (gsize offset = 0; offset < length;) {
    const Header *header = (const Header *)(packed + offset);
    offset += header->n_bytes;
    if (only != NULL && !is_listed(only, header->column_id)) continue;
    PsColumnValues column = {
        .column_id = header->column_id, .n_values = header->n_values, .n_texts = header->n_cells};
    const char *at = (const char *)(header + 1);
    if (header->has_records) {
      column.records = (const guint32 *)at;
      at += padded(column.n_values * sizeof(guint32));
    }
    if (column.n_texts > 0)
      unpack_cells(piece, at, &column);
    else
      column.ordinals = (const gint64 *)at;
    g_array_append_val(piece->columns, column);
  }
  return piece;
}

const PsColumnValues *ps_piece_find(const PsPiece *piece, guint32 column_id) {
  for (guint i = 0; i < piece->columns->len; i++)
    if (ps_piece_column(piece, i)->column_id == column_id) return ps_piece_column(piece, i);
  return NULL;
}
