/* The rows of "T.records". A page's keys are chosen first, from every slice of one partition. Its
 * records are then read in the order in which they are stored, a column at a time. */
#include "compute/view/ps-spelling.h"
#include "server/coordinator/ps-view-private.h"
#include "storage/segment/ps-column-reader.h"

enum {
  MOST_PAGE_BYTES = 16 << 20, /* past this a page is given up, and tried with fewer rows */
  SHRINKAGE = 8,
};

/* A record to read, and the row that gets its cells. */
typedef struct {
  const PsSlice *slice;
  guint32 position, row;
} Place;

typedef struct {
  const PsColumn *column;
  PsBlob qualifier; /* the page's */
} Field;

typedef struct {
  const PsViewCall *call;
  PsViewPage *page;
  gsize most_bytes;
  GArray *items; /* PsValue */
  GString *text;
  PsPins *pins;
} Filling;

static int compare_places(gconstpointer left, gconstpointer right) {
  const Place *a = left, *b = right;
  return a->slice != b->slice ? ps_slice_compare(a->slice, b->slice)
                              : (a->position > b->position) - (a->position < b->position);
}

static int compare_fields(gconstpointer a, gconstpointer b) {
  return ps_blob_compare(((const Field *)a)->qualifier, ((const Field *)b)->qualifier);
}

static int compare_blobs(const void *a, const void *b) {
  return ps_blob_compare(*(const PsBlob *)a, *(const PsBlob *)b);
}

/* Returns: (transfer full): a Field for each column that is wanted, by name. */
static GArray *list_fields(const PsViewCall *call, PsViewPage *page) {
  const PsFamilyChoice *choice = call->texts;
  GArray *fields = g_array_new(FALSE, FALSE, sizeof(Field));
  for (guint i = 0; i < call->schema->columns->len; i++) {
    const PsColumn *column = call->schema->columns->pdata[i];
    PsBlob name = ps_blob_of_text(column->name);
    if (choice->n_qualifiers > 0 && bsearch(&name, choice->qualifiers, choice->n_qualifiers,
                                            sizeof name, compare_blobs) == NULL)
      continue;
    Field field = {column, ps_view_page_keep(page, name)};
    g_array_append_val(fields, field);
  }
  g_array_sort(fields, compare_fields);
  return fields;
}

/* Returns: the cell of the record that @reader is on, which has @n_values. */
static PsBlob spell_cell(const Filling *filling, const PsColumn *column,
                         const PsColumnReader *reader, guint32 n_values) {
  if (column->type.kind == PS_TEXT && !column->multi)
    return ps_blob_of_text(ps_column_reader_datum(reader, 0).text);
  if (filling->items->len < n_values) g_array_set_size(filling->items, n_values);
  PsValue *items = (PsValue *)filling->items->data;
  for (guint32 i = 0; i < n_values; i++)
    items[i] = ps_datum_to_value(column->type, ps_column_reader_datum(reader, i),
                                 filling->call->schema->zone);
  g_string_truncate(filling->text, 0);
  if (column->multi)
    ps_spell_list(items, n_values, filling->text);
  else
    ps_value_append(items, filling->text);
  return ps_blob_of_string(filling->text);
}

static gboolean may_go_on(const Filling *filling) {
  return filling->pins->error == NULL && filling->page->n_bytes <= filling->most_bytes;
}

static void read_slice(const Filling *filling, const GArray *fields, const Place *places,
                       guint n_places) {
  PsPins *pins = filling->pins;
  const PsSegment *segment = ps_read_view_segment(filling->call->view, places->slice, pins);
  guint mark = ps_pins_mark(pins);
  for (guint i = 0; i < fields->len && may_go_on(filling); i++) {
    const Field *field = &g_array_index(fields, Field, i);
    PsColumnReader reader = ps_column_reader_init(segment, field->column, pins);
    if (reader.column.coding.n_values == 0) continue;
    for (guint k = 0; k < n_places && may_go_on(filling); k++) {
      guint32 n_values = ps_column_reader_seek(&reader, places[k].position);
      if (n_values > 0)
        ps_view_page_add_cell(filling->page, places[k].row, field->qualifier,
                              spell_cell(filling, field->column, &reader, n_values));
    }
    ps_pins_release(pins, mark);
  }
  ps_pins_release(pins, 0);
}

/* Gives the rows of @page their cells, but stops once it has more than @most_bytes. */
static gboolean fill_page(const PsViewCall *call, PsViewPage *page, Place *places, gsize most_bytes,
                          GError **error) {
  guint n_places = page->rows->len;
  if (n_places == 0) return TRUE;
  g_autoptr(GArray) fields = list_fields(call, page);
  g_autoptr(GArray) items = g_array_new(FALSE, FALSE, sizeof(PsValue));
  g_autoptr(GString) text = g_string_new(NULL);
  g_auto(PsPins) pins = ps_pins_init(call->view.store->cache);
  Filling filling = {call, page, most_bytes, items, text, &pins};
  qsort(places, n_places, sizeof *places, compare_places);
  for (guint from = 0, to = 0; from < n_places && may_go_on(&filling); from = to) {
    while (to < n_places && places[to].slice == places[from].slice) to++;
    if (!ps_limits_check_time(&call->limits, g_get_monotonic_time(), error)) return FALSE;
    read_slice(&filling, fields, places + from, to - from);
  }
  return ps_pins_check(&pins, error);
}

static gboolean fill_one_row(const PsViewCall *call, PsViewPage *page, Place *place,
                             GError **error) {
  return fill_page(call, page, place, call->limits.memory_bytes, error) &&
         (page->n_bytes <= call->limits.memory_bytes ||
          ps_fail(error, PS_ERROR_LIMIT,
                  "a record needs more memory than a query may have; name fewer columns, or raise "
                  "--query-memory"));
}

PsViewPage *ps_view_record_get(const PsViewCall *call, const char *key, GError **error) {
  g_autoptr(PsViewPage) page = ps_view_page_new();
  PsPick found;
  if (!ps_view_record_find(call, key, &found, error)) return NULL;
  if (found.slice == NULL) return g_steal_pointer(&page);
  Place place = {found.slice, found.position, ps_view_page_add_row(page, key)};
  return fill_one_row(call, page, &place, error) ? g_steal_pointer(&page) : NULL;
}

static void offer_slice(const PsViewCall *call, const PsSlice *slice, PsShortlist *shortlist,
                        PsPins *pins) {
  const PsSegment *segment = ps_read_view_segment(call->view, slice, pins);
  PsKeyList list;
  if (segment == NULL || !ps_key_list_of_records(segment, call->schema, slice, pins, &list)) return;
  const guint64 *dead = slice->n_dead > 0 ? ps_slice_dead(slice, segment->shard, pins) : NULL;
  if (pins->error == NULL) ps_shortlist_offer(shortlist, &list, slice, dead);
}

/* The newest slices have the fewest dead records, so they soonest fill the list and cut it. */
static gboolean choose_keys(const PsViewCall *call, const GArray *slices, PsShortlist *shortlist,
                            GError **error) {
  g_auto(PsPins) pins = ps_pins_init(call->view.store->cache);
  for (guint i = slices->len; i-- > 0; ps_pins_release(&pins, 0)) {
    offer_slice(call, &g_array_index(slices, PsSlice, i), shortlist, &pins);
    if (!ps_pins_check(&pins, error) ||
        !ps_limits_check_time(&call->limits, g_get_monotonic_time(), error))
      return FALSE;
  }
  return TRUE;
}

static PsViewPage *try_page(const PsViewCall *call, const PsViewSection *section,
                            const PsCellRange *range, guint most_rows, gsize most_bytes,
                            GError **error) {
  g_auto(PsShortlist) shortlist = ps_shortlist_init(range, section->prefix, most_rows);
  if (!choose_keys(call, section->partition->slices, &shortlist, error)) return NULL;
  g_autoptr(GPtrArray) picks = ps_shortlist_ascending(&shortlist);
  g_autoptr(PsViewPage) page = ps_view_page_new();
  g_autofree Place *places = g_new(Place, picks->len);
  for (guint i = 0; i < picks->len; i++) {
    const PsPick *pick = picks->pdata[i];
    places[i] = (Place){pick->slice, pick->position, ps_view_page_add_row(page, pick->key)};
  }
  if (shortlist.is_cut) ps_view_page_end_at(page, ps_shortlist_last(&shortlist));
  gboolean is_read = picks->len == 1 ? fill_one_row(call, page, places, error)
                                     : fill_page(call, page, places, most_bytes, error);
  return is_read ? g_steal_pointer(&page) : NULL;
}

PsViewPage *ps_view_records_turn(const PsViewCall *call, const PsViewSection *section,
                                 const PsCellRange *range, guint most_rows, GError **error) {
  gsize most_bytes = MIN(MOST_PAGE_BYTES, call->limits.memory_bytes);
  for (;;) {
    PsViewPage *page = try_page(call, section, range, most_rows, most_bytes, error);
    if (page == NULL || page->n_bytes <= most_bytes || page->rows->len <= 1) return page;
    most_rows = MAX(page->rows->len / SHRINKAGE, 1);
    ps_view_page_unref(page);
  }
}
