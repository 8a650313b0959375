#include "compute/view/ps-view-page.h"

enum { TEXT_CHUNK_BYTES = 4096 };

PsViewPage *ps_view_page_new(void) {
  PsViewPage *page = g_atomic_rc_box_new(PsViewPage);
  *page = (PsViewPage){.rows = g_array_new(FALSE, FALSE, sizeof(PsViewRow)),
                       .cells = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(PsViewCell)), 1),
                       .qualifiers = g_array_new(FALSE, FALSE, sizeof(PsBlob)),
                       .n_bytes = TEXT_CHUNK_BYTES,
                       .texts = g_string_chunk_new(TEXT_CHUNK_BYTES)};
  return page;
}

PsViewPage *ps_view_page_ref(PsViewPage *page) {
  return g_atomic_rc_box_acquire(page);
}

static void page_clear(gpointer data) {
  PsViewPage *page = data;
  g_array_unref(page->rows);
  g_array_unref(page->cells);
  g_array_unref(page->qualifiers);
  g_string_chunk_free(page->texts);
}

void ps_view_page_unref(PsViewPage *page) {
  g_atomic_rc_box_release_full(page, page_clear);
}

/* Returns: a copy of @text, with a NUL after it, that lasts as long as @page. */
static PsBlob keep(PsViewPage *page, PsBlob text) {
  page->n_bytes += text.length + 1;
  const char *copy =
      g_string_chunk_insert_len(page->texts, (const char *)text.bytes, (gssize)text.length);
  return (PsBlob){(const guint8 *)copy, text.length};
}

static const char *keep_text(PsViewPage *page, const char *text) {
  return (const char *)keep(page, ps_blob_of_text(text)).bytes;
}

guint ps_view_page_add_row(PsViewPage *page, const char *key) {
  PsViewRow row = {.key = keep_text(page, key)};
  g_array_append_val(page->rows, row);
  page->n_bytes += sizeof row;
  return page->rows->len - 1;
}

guint ps_view_page_add_qualifier(PsViewPage *page, PsBlob qualifier) {
  PsBlob kept = keep(page, qualifier);
  g_array_append_val(page->qualifiers, kept);
  page->n_bytes += sizeof kept;
  return page->qualifiers->len - 1;
}

void ps_view_page_add_cell(PsViewPage *page, guint row, guint qualifier, PsBlob value) {
  PsViewRow *owner = &g_array_index(page->rows, PsViewRow, row);
  if (owner->first_cell == 0)
    owner->first_cell = page->cells->len;
  else
    g_array_index(page->cells, PsViewCell, owner->last_cell).next = page->cells->len;
  owner->last_cell = page->cells->len;
  PsViewCell cell = {keep(page, value), qualifier, 0};
  g_array_append_val(page->cells, cell);
  page->n_bytes += sizeof cell;
}

guint ps_view_page_copy_qualifiers(PsViewPage *page, const PsViewPage *from) {
  guint first = page->qualifiers->len;
  for (guint i = 0; i < from->qualifiers->len; i++)
    ps_view_page_add_qualifier(page, g_array_index(from->qualifiers, PsBlob, i));
  return first;
}

void ps_view_page_copy_row(PsViewPage *page, const char *key, const PsViewPage *from,
                           const PsViewRow *row, guint first_qualifier) {
  guint copy = ps_view_page_add_row(page, key);
  for (guint32 next = row->first_cell; next != 0;) {
    const PsViewCell *cell = ps_view_page_cell(from, next);
    ps_view_page_add_cell(page, copy, first_qualifier + cell->qualifier, cell->value);
    next = cell->next;
  }
}

static int compare_rows(gconstpointer a, gconstpointer b) {
  return strcmp(((const PsViewRow *)a)->key, ((const PsViewRow *)b)->key);
}

void ps_view_page_sort(PsViewPage *page) {
  g_array_sort(page->rows, compare_rows);
}

void ps_view_page_end_at(PsViewPage *page, const char *through) {
  page->through = keep_text(page, through);
}

static const PsViewRow *row_at_step(const PsViewPage *page, guint step, gboolean is_reversed) {
  return ps_view_page_row(page, is_reversed ? page->rows->len - 1 - step : step);
}

const PsViewRow *ps_view_page_seek(const PsViewPage *page, const PsCellRange *range) {
  guint from = 0, to = page->rows->len;
  while (from < to) {
    guint middle = from + (to - from) / 2;
    const char *key = row_at_step(page, middle, range->is_reversed)->key;
    if (ps_range_place(range, ps_blob_of_text(key)) < 0)
      from = middle + 1;
    else
      to = middle;
  }
  return from < page->rows->len ? row_at_step(page, from, range->is_reversed) : NULL;
}

const PsViewRow *ps_view_page_find(const PsViewPage *page, const char *key) {
  const PsViewRow *row = ps_view_page_seek(page, &(PsCellRange){.first = ps_blob_of_text(key)});
  return row != NULL && g_str_equal(row->key, key) ? row : NULL;
}

const PsViewRow *ps_view_page_step(const PsViewPage *page, const PsViewRow *row,
                                   gboolean is_reversed) {
  if (row == row_at_step(page, page->rows->len - 1, is_reversed)) return NULL;
  return is_reversed ? row - 1 : row + 1;
}
