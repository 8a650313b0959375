/* Pages that different shards made: their bytes, and how they are merged. */
#include "compute/view/ps-view-page.h"
#include "compute/view/ps-view-question.h"

/* Each cell starts with its qualifier's index plus one, so that a zero can end the row. */
static void write_row(const PsViewPage *page, const PsViewRow *row, GString *out) {
  ps_put_text(out, row->key);
  for (guint32 next = row->first_cell; next != 0; next = ps_view_page_cell(page, next)->next) {
    ps_put_u32(out, ps_view_page_cell(page, next)->qualifier + 1);
    ps_view_put_blob(out, ps_view_page_cell(page, next)->value);
  }
  ps_put_u32(out, 0);
}

void ps_view_page_write(const PsViewPage *page, GString *out) {
  ps_put_u32(out, page->qualifiers->len);
  for (guint i = 0; i < page->qualifiers->len; i++)
    ps_view_put_blob(out, g_array_index(page->qualifiers, PsBlob, i));
  ps_put_u32(out, page->rows->len);
  for (guint i = 0; i < page->rows->len; i++) write_row(page, ps_view_page_row(page, i), out);
  ps_put_u8(out, page->through != NULL);
  if (page->through != NULL) ps_put_text(out, page->through);
}

static gboolean read_row(PsViewPage *page, PsReader *reader) {
  guint row = ps_view_page_add_row(page, ps_take_text(reader));
  for (guint32 number; (number = ps_take_u32(reader)) != 0;) {
    if (number > page->qualifiers->len) return FALSE;
    ps_view_page_add_cell(page, row, number - 1, ps_view_take_blob(reader));
  }
  return !reader->failed && (row == 0 || strcmp(ps_view_page_row(page, row - 1)->key,
                                                ps_view_page_row(page, row)->key) < 0);
}

PsViewPage *ps_view_page_read(PsReader *reader) {
  g_autoptr(PsViewPage) page = ps_view_page_new();
  for (guint n_left = ps_take_u32(reader); n_left > 0 && !reader->failed; n_left--)
    ps_view_page_add_qualifier(page, ps_view_take_blob(reader));
  for (guint n_left = ps_take_u32(reader); n_left > 0; n_left--)
    if (!read_row(page, reader)) return NULL;
  if (ps_take_u8(reader) != 0) ps_view_page_end_at(page, ps_take_text(reader));
  return ps_reader_is_done(reader) ? g_steal_pointer(&page) : NULL;
}

/* How far a merge has come in one of its pages. */
typedef struct {
  const PsViewPage *page;
  const PsViewRow *row; /* NULL after its last */
  guint first_qualifier;
} Head;

static gboolean comes_before(const char *a, const char *b, gboolean is_reversed) {
  return (is_reversed ? strcmp(b, a) : strcmp(a, b)) < 0;
}

/* Returns: the key up to which no shard has left out a row, or NULL if none has at all. */
static const char *find_first_end(const GArray *parts, gboolean is_reversed) {
  const char *first = NULL;
  for (guint i = 0; i < parts->len; i++) {
    const char *end = g_array_index(parts, PsViewPart, i).page->through;
    if (end != NULL && (first == NULL || comes_before(end, first, is_reversed))) first = end;
  }
  return first;
}

static Head *find_first_head(Head *heads, guint n_heads, gboolean is_reversed) {
  Head *first = NULL;
  for (Head *head = heads; head < heads + n_heads; head++)
    if (head->row != NULL &&
        (first == NULL || comes_before(head->row->key, first->row->key, is_reversed)))
      first = head;
  return first;
}

PsViewPage *ps_view_page_merge(const GArray *parts, gboolean is_reversed, guint most_rows,
                               gsize most_bytes) {
  if (parts->len == 1) return ps_view_page_ref(g_array_index(parts, PsViewPart, 0).page);
  PsViewPage *merged = ps_view_page_new();
  g_autofree Head *heads = g_new(Head, parts->len);
  for (guint i = 0; i < parts->len; i++) {
    const PsViewPage *page = g_array_index(parts, PsViewPart, i).page;
    heads[i] = (Head){page, ps_view_page_seek(page, &(PsCellRange){.is_reversed = is_reversed}),
                      ps_view_page_copy_qualifiers(merged, page)};
  }
  const char *end = find_first_end(parts, is_reversed), *last = NULL;
  for (Head *head; (head = find_first_head(heads, parts->len, is_reversed)) != NULL;
       head->row = ps_view_page_step(head->page, head->row, is_reversed)) {
    if (end != NULL && comes_before(end, head->row->key, is_reversed)) break;
    if (last != NULL && g_str_equal(last, head->row->key)) continue;
    if (last != NULL && (merged->rows->len >= most_rows || merged->n_bytes > most_bytes)) {
      end = last;
      break;
    }
    last = head->row->key;
    ps_view_page_copy_row(merged, last, head->page, head->row, head->first_qualifier);
  }
  if (is_reversed) ps_view_page_sort(merged);
  if (end != NULL) ps_view_page_end_at(merged, end);
  return merged;
}

static void part_clear(gpointer part) {
  ps_view_page_unref(((PsViewPart *)part)->page);
}

GArray *ps_view_parts_new(void) {
  GArray *parts = g_array_new(FALSE, FALSE, sizeof(PsViewPart));
  g_array_set_clear_func(parts, part_clear);
  return parts;
}
