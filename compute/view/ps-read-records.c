/* The rows of "T.records". A page's keys are chosen first, from every slice of one partition. Its
 * records are then read in the order in which they are stored, a column at a time. */
#include <math.h>

#include "compute/view/ps-group-cells.h"
#include "compute/view/ps-record-lookup.h"
#include "compute/view/ps-spelling.h"
#include "storage/schema/ps-fields.h"
#include "storage/segment/ps-column-reader.h"

enum { SHRINKAGE = 8 }; /* a page that proves too large is tried with this many times fewer rows */

/* A record to read, and the row that gets its cells. */
typedef struct {
  const PsSlice *slice;
  guint32 position, row;
} Place;

typedef struct {
  const PsViewSource *source;
  PsViewPage *page;
  gsize most_bytes;
  GArray *items; /* PsValue */
  GString *text;
  PsPins *pins;
  const PsGroupCells *groups;
} Filling;

static int compare_places(gconstpointer left, gconstpointer right) {
  const Place *a = left, *b = right;
  return a->slice != b->slice ? ps_slice_compare(a->slice, b->slice)
                              : (a->position > b->position) - (a->position < b->position);
}

static int compare_names(gconstpointer a, gconstpointer b) {
  return strcmp((*(const PsColumn *const *)a)->name, (*(const PsColumn *const *)b)->name);
}

/* One in a group has a cell only if it is named, and only if no group above it repeats. */
static gboolean is_wanted(const PsViewQuestion *question, const PsColumn *field) {
  return (field->parent == NULL || (question->n_qualifiers > 0 && !field->parent->multi)) &&
         ps_view_question_wants(question, ps_blob_of_text(field->name));
}

/* Returns: (transfer container): the fields that are wanted, which become @page's qualifiers. */
static GPtrArray *list_columns(const PsSchema *schema, const PsViewQuestion *question,
                               PsViewPage *page) {
  g_autoptr(GPtrArray) fields = ps_schema_list_fields(schema);
  GPtrArray *columns = g_ptr_array_sized_new(fields->len);
  for (guint i = 0; i < fields->len; i++)
    if (is_wanted(question, fields->pdata[i])) g_ptr_array_add(columns, fields->pdata[i]);
  g_ptr_array_sort(columns, compare_names);
  for (guint i = 0; i < columns->len; i++)
    ps_view_page_add_qualifier(page, ps_blob_of_text(((const PsColumn *)columns->pdata[i])->name));
  return columns;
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
                                 filling->source->view.version->schema->zone);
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

static void read_column(const Filling *filling, const PsSegment *segment, const PsColumn *column,
                        guint qualifier, const Place *places, guint n_places) {
  PsColumnReader reader = ps_column_reader_init(segment, column, filling->pins);
  if (reader.column.coding.n_values == 0) return;
  for (guint k = 0; k < n_places && may_go_on(filling); k++) {
    guint32 n_values = ps_column_reader_seek(&reader, places[k].position);
    if (n_values > 0)
      ps_view_page_add_cell(filling->page, places[k].row, qualifier,
                            spell_cell(filling, column, &reader, n_values));
  }
}

/* It takes a few records at a time, so that it can stop soon after the page is full. */
static void read_group(const Filling *filling, const PsSegment *segment, const PsColumn *group,
                       guint qualifier, const Place *places, guint n_places) {
  enum { MOST_AT_ONCE = 32 };
  for (guint from = 0; from < n_places && may_go_on(filling); from += MOST_AT_ONCE) {
    guint32 positions[MOST_AT_ONCE], n = MIN(n_places - from, MOST_AT_ONCE);
    for (guint k = 0; k < n; k++) positions[k] = places[from + k].position;
    g_auto(PsArenaMark) mark = ps_arena_mark(ps_arena_get());
    const PsValue *values =
        ps_group_cells_read(filling->groups, group, segment, positions, n, filling->pins);
    for (guint k = 0; values != NULL && k < n; k++)
      if (values[k].type.kind != PS_NULL)
        ps_view_page_add_cell(filling->page, places[from + k].row, qualifier,
                              ps_blob_of_text(values[k].text));
  }
}

static void read_slice(const Filling *filling, const GPtrArray *columns, const Place *places,
                       guint n_places) {
  PsPins *pins = filling->pins;
  const PsSegment *segment = ps_read_view_segment(filling->source->view, places->slice, pins);
  guint mark = ps_pins_mark(pins);
  for (guint i = 0; i < columns->len && may_go_on(filling); i++) {
    const PsColumn *field = columns->pdata[i];
    (ps_field_is_group(field) ? read_group : read_column)(filling, segment, field, i, places,
                                                          n_places);
    ps_pins_release(pins, mark);
  }
  ps_pins_release(pins, 0);
}

/* Gives the rows of @page their cells, but stops once it has more than @most_bytes. */
static gboolean fill_page(const PsViewSource *source, const PsViewQuestion *question,
                          PsViewPage *page, Place *places, gsize most_bytes, GError **error) {
  guint n_places = page->rows->len;
  if (n_places == 0) return TRUE;
  g_autoptr(GPtrArray) columns = list_columns(source->view.version->schema, question, page);
  g_autoptr(GArray) items = g_array_new(FALSE, FALSE, sizeof(PsValue));
  g_autoptr(GString) text = g_string_new(NULL);
  g_auto(PsPins) pins = ps_pins_init(source->view.store->cache);
  g_auto(PsGroupCells) groups = {0};
  if (!ps_group_cells_prepare(&groups, source, columns, error)) return FALSE;
  Filling filling = {source, page, most_bytes, items, text, &pins, &groups};
  qsort(places, n_places, sizeof *places, compare_places);
  for (guint from = 0, to = 0; from < n_places && may_go_on(&filling); from = to) {
    while (to < n_places && places[to].slice == places[from].slice) to++;
    if (!ps_limits_check_time(&source->limits, g_get_monotonic_time(), error)) return FALSE;
    read_slice(&filling, columns, places + from, to - from);
  }
  return ps_pins_check(&pins, error);
}

static gboolean fill_one_row(const PsViewSource *source, const PsViewQuestion *question,
                             PsViewPage *page, Place *place, GError **error) {
  return fill_page(source, question, page, place, source->limits.memory_bytes, error) &&
         (page->n_bytes <= source->limits.memory_bytes ||
          ps_fail(error, PS_ERROR_LIMIT,
                  "a record needs more memory than a query may have; name fewer columns, or raise "
                  "--query-memory"));
}

PsViewPage *ps_view_read_record(const PsViewSource *source, const PsViewQuestion *question,
                                GError **error) {
  g_autoptr(PsViewPage) page = ps_view_page_new();
  PsPick found;
  if (!ps_record_find(source, question->key, question->is_by_number, &found, error)) return NULL;
  if (found.slice == NULL) return g_steal_pointer(&page);
  Place place = {found.slice, found.position, ps_view_page_add_row(page, question->key)};
  return fill_one_row(source, question, page, &place, error) ? g_steal_pointer(&page) : NULL;
}

static void offer_slice(const PsViewSource *source, const PsSlice *slice, PsShortlist *shortlist,
                        PsPins *pins) {
  const PsSegment *segment = ps_read_view_segment(source->view, slice, pins);
  PsKeyList list;
  if (segment == NULL ||
      !ps_key_list_of_records(segment, source->view.version->schema, slice, pins, &list))
    return;
  const guint64 *dead = slice->n_dead > 0 ? ps_slice_dead(slice, segment->shard, pins) : NULL;
  if (pins->error == NULL) ps_shortlist_offer(shortlist, &list, slice, dead);
}

/* The newest slices have the fewest dead records, so they soonest fill the list and cut it. */
static gboolean choose_keys(const PsViewSource *source, const GArray *slices,
                            PsShortlist *shortlist, GError **error) {
  g_auto(PsPins) pins = ps_pins_init(source->view.store->cache);
  for (guint i = slices->len; i-- > 0; ps_pins_release(&pins, 0)) {
    const PsSlice *slice = &g_array_index(slices, PsSlice, i);
    if (!ps_shards_have(&source->shards, slice->shard)) continue;
    offer_slice(source, slice, shortlist, &pins);
    if (!ps_pins_check(&pins, error) ||
        !ps_limits_check_time(&source->limits, g_get_monotonic_time(), error))
      return FALSE;
  }
  return TRUE;
}

static PsViewPage *try_page(const PsViewSource *source, const PsViewQuestion *question,
                            const PsPartition *partition, GError **error) {
  g_autofree char *prefix = ps_partition_prefix(source->view.version->schema, partition->name);
  g_auto(PsShortlist) shortlist = ps_shortlist_init(&question->range, prefix, question->most_rows);
  if (!choose_keys(source, partition->slices, &shortlist, error)) return NULL;
  g_autoptr(GPtrArray) picks = ps_shortlist_ascending(&shortlist);
  g_autoptr(PsViewPage) page = ps_view_page_new();
  g_autofree Place *places = g_new(Place, picks->len);
  for (guint i = 0; i < picks->len; i++) {
    const PsPick *pick = picks->pdata[i];
    places[i] = (Place){pick->slice, pick->position, ps_view_page_add_row(page, pick->key)};
  }
  if (shortlist.is_cut) ps_view_page_end_at(page, ps_shortlist_last(&shortlist));
  gboolean is_read = picks->len == 1
                         ? fill_one_row(source, question, page, places, error)
                         : fill_page(source, question, page, places, question->most_bytes, error);
  return is_read ? g_steal_pointer(&page) : NULL;
}

/* Keys are hashed to shards, so @shards have about as much of any page as of the partition. With
 * two standard deviations more, they seldom end the merged page early, and send little in vain. */
static PsViewQuestion share_of(PsViewQuestion question, const PsPartition *partition,
                               const PsShardSet *shards) {
  guint64 n_records = 0;
  for (guint i = 0; i < partition->slices->len; i++) {
    const PsSlice *slice = &g_array_index(partition->slices, PsSlice, i);
    if (ps_shards_have(shards, slice->shard)) n_records += ps_slice_n_live(slice);
  }
  if (n_records >= question.n_records) return question;
  double share = (double)n_records / (double)question.n_records;
  double n_rows = share * question.most_rows;
  question.most_rows = MIN(question.most_rows, (guint)(n_rows + 2 * sqrt(n_rows)) + 1);
  question.most_bytes = (gsize)(share * (double)question.most_bytes);
  return question;
}

PsViewPage *ps_view_read_records(const PsViewSource *source, const PsViewQuestion *question,
                                 GError **error) {
  const PsPartition *partition = ps_version_find_partition(source->view.version, question->key);
  if (partition == NULL) return ps_view_page_new(); /* only other shards have it */
  PsViewQuestion share = share_of(*question, partition, &source->shards);
  for (;;) {
    PsViewPage *page = try_page(source, &share, partition, error);
    if (page == NULL || page->n_bytes <= share.most_bytes || page->rows->len <= 1) return page;
    share.most_rows = MAX(page->rows->len / SHRINKAGE, 1);
    ps_view_page_unref(page);
  }
}
