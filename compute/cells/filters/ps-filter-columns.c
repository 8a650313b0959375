/* The filters that go by a cell's place in its row: its qualifier, its rank or its timestamp. */
#include <stdlib.h>

#include "compute/cells/filters/ps-filter-kinds.h"

#define INCLUDE_ONE_VERSION ((PsVerdict){.includes = TRUE, .next = PS_NEXT_COLUMN})

static PsVerdict first_key_judge(PsFilterNode *self, G_GNUC_UNUSED PsFilterInput *input) {
  return self->tally++ == 0 ? PS_INCLUDE : PS_EXCLUDE(PS_NEXT_FAMILY);
}

PsFilterNode *ps_filter_first_key(PsCellFilter *owner) {
  static const PsFilterClass class = {.traits = PS_FILTER_RECALLS_CELLS, .judge = first_key_judge};
  return ps_filter_new(owner, &class, sizeof(PsFilterNode));
}

typedef struct {
  PsFilterNode filter;
  guint n_prefixes;
  PsCellHint prefixes[]; /* ascending */
} Prefixes;

static int compare_qualifiers(const void *a, const void *b) {
  return ps_blob_compare(((const PsCellHint *)a)->qualifier, ((const PsCellHint *)b)->qualifier);
}

/* Only the greatest prefix that is not above the qualifier is tried, so 'ab' hides 'a' from "ac".
 */
static PsVerdict prefixes_judge(PsFilterNode *self, PsFilterInput *input) {
  const Prefixes *set = (Prefixes *)self;
  PsBlob qualifier = input->cell->qualifier;
  if (set->n_prefixes == 0) return PS_INCLUDE;
  guint above = ps_count_up_to(&(PsCellHint){.qualifier = qualifier}, set->prefixes,
                               set->n_prefixes, sizeof(PsCellHint), compare_qualifiers);
  if (above > 0 && ps_blob_has_prefix(qualifier, set->prefixes[above - 1].qualifier))
    return PS_INCLUDE;
  return above < set->n_prefixes ? PS_SEEK(&set->prefixes[above]) : PS_EXCLUDE(PS_NEXT_FAMILY);
}

PsFilterNode *ps_filter_column_prefixes(PsCellFilter *owner, const PsBlob *prefixes,
                                        guint n_prefixes, GError **error) {
  static const PsFilterClass class = {.gives_hints = TRUE, .judge = prefixes_judge};
  Prefixes *set = ps_filter_new(owner, &class, sizeof *set + n_prefixes * sizeof(PsCellHint));
  set->n_prefixes = n_prefixes;
  for (guint i = 0; i < n_prefixes; i++)
    set->prefixes[i].qualifier = ps_cell_filter_keep(owner, prefixes[i]);
  qsort(set->prefixes, n_prefixes, sizeof(PsCellHint), compare_qualifiers);
  for (guint i = 1; i < n_prefixes; i++) {
    if (compare_qualifiers(&set->prefixes[i - 1], &set->prefixes[i]) != 0) continue;
    g_autofree char *prefix = ps_blob_printable(set->prefixes[i].qualifier);
    g_set_error(error, PS_CELL_ERROR, PS_CELL_ERROR_ILLEGAL_ARGUMENT,
                "prefixes must be distinct; give '%s' once", prefix);
    return NULL;
  }
  return &set->filter;
}

typedef struct {
  PsFilterNode filter;
  PsBlobRange range;
  PsCellHint start;
} ColumnRange;

static PsVerdict range_judge(PsFilterNode *self, PsFilterInput *input) {
  const ColumnRange *columns = (ColumnRange *)self;
  const PsBlobRange *range = &columns->range;
  PsBlob qualifier = input->cell->qualifier;
  int to_min = range->min.bytes != NULL ? ps_blob_compare(qualifier, range->min) : 1;
  if (to_min < 0) return PS_SEEK(&columns->start);
  if (to_min == 0 && !range->includes_min) return PS_EXCLUDE(PS_NEXT_COLUMN);
  int to_max = range->max.bytes != NULL ? ps_blob_compare(qualifier, range->max) : -1;
  return to_max < 0 || (to_max == 0 && range->includes_max) ? PS_INCLUDE
                                                            : PS_EXCLUDE(PS_NEXT_FAMILY);
}

PsFilterNode *ps_filter_column_range(PsCellFilter *owner, PsBlobRange range) {
  static const PsFilterClass class = {.gives_hints = TRUE, .judge = range_judge};
  ColumnRange *columns = ps_filter_new(owner, &class, sizeof *columns);
  columns->range = range;
  columns->range.min = columns->start.qualifier = ps_cell_filter_keep(owner, range.min);
  columns->range.max = ps_cell_filter_keep(owner, range.max);
  return &columns->filter;
}

/* Its tally is the columns that it has counted. */
typedef struct {
  PsFilterNode filter;
  gint64 offset, limit;
  PsCellHint start;
} ColumnPage;

/* Unlike other ends, this one lasts only for the row. */
static gboolean count_has_ended(const PsFilterNode *self) {
  return self->tally > ((const ColumnPage *)self)->limit;
}

static PsVerdict count_judge(PsFilterNode *self, G_GNUC_UNUSED PsFilterInput *input) {
  self->tally++;
  return count_has_ended(self) ? PS_EXCLUDE(PS_NEXT_COLUMN) : INCLUDE_ONE_VERSION;
}

PsFilterNode *ps_filter_column_count(PsCellFilter *owner, gint32 limit, GError **error) {
  static const PsFilterClass class = {.traits = PS_FILTER_RECALLS_CELLS | PS_FILTER_MAY_END,
                                      .judge = count_judge,
                                      .has_ended = count_has_ended};
  if (!ps_filter_check_count("the limit", limit, error)) return NULL;
  ColumnPage *page = ps_filter_new(owner, &class, sizeof *page);
  page->limit = limit;
  return &page->filter;
}

static PsVerdict page_judge(PsFilterNode *self, PsFilterInput *input) {
  const ColumnPage *page = (ColumnPage *)self;
  if (self->tally >= page->offset + page->limit) return PS_EXCLUDE(PS_NEXT_FAMILY);
  if (self->tally == 0 && ps_blob_compare(input->cell->qualifier, page->start.qualifier) < 0)
    return PS_SEEK(&page->start);
  return self->tally++ < page->offset ? PS_EXCLUDE(PS_NEXT_COLUMN) : INCLUDE_ONE_VERSION;
}

PsFilterNode *ps_filter_column_page(PsCellFilter *owner, gint32 limit, gint32 offset, PsBlob first,
                                    GError **error) {
  static const PsFilterClass class = {.traits = PS_FILTER_RECALLS_CELLS, .judge = page_judge};
  if (first.bytes != NULL) offset = 0;
  if (!ps_filter_check_count("the limit", limit, error) ||
      !ps_filter_check_count("the offset", offset, error))
    return NULL;
  ColumnPage *page = ps_filter_new(owner, &class, sizeof *page);
  page->limit = limit;
  page->offset = offset;
  page->start.qualifier = ps_cell_filter_keep(owner, first);
  return &page->filter;
}

typedef struct {
  PsFilterNode filter;
  gboolean seeks;
  PsCellHint hint;
  guint n_timestamps;
  gint64 timestamps[]; /* ascending */
} Timestamps;

static int compare_timestamps(const void *a, const void *b) {
  gint64 left = *(const gint64 *)a, right = *(const gint64 *)b;
  return (left > right) - (left < right);
}

static PsVerdict timestamps_judge(PsFilterNode *self, PsFilterInput *input) {
  Timestamps *set = (Timestamps *)self;
  guint newer = ps_count_up_to(&input->cell->timestamp, set->timestamps, set->n_timestamps,
                               sizeof(gint64), compare_timestamps);
  if (newer == 0) return PS_EXCLUDE(PS_NEXT_COLUMN);
  set->hint.timestamp = set->timestamps[newer - 1];
  if (set->hint.timestamp == input->cell->timestamp) return PS_INCLUDE;
  return set->seeks ? PS_SEEK(&set->hint) : PS_EXCLUDE(PS_NEXT_CELL);
}

PsFilterNode *ps_filter_timestamps(PsCellFilter *owner, const gint64 *timestamps,
                                   guint n_timestamps, gboolean seeks, GError **error) {
  static const PsFilterClass class = {.gives_hints = TRUE, .judge = timestamps_judge};
  Timestamps *set = ps_filter_new(owner, &class, sizeof *set + n_timestamps * sizeof(gint64));
  for (guint i = 0; i < n_timestamps; i++) {
    if (!ps_filter_check_count("a timestamp", timestamps[i], error)) return NULL;
    set->timestamps[i] = timestamps[i];
  }
  qsort(set->timestamps, n_timestamps, sizeof(gint64), compare_timestamps);
  set->n_timestamps = n_timestamps;
  set->seeks = seeks;
  /* Versions that it jumps over escape the family's limit, so jumping can change the answer. */
  if (seeks) set->filter.traits |= PS_FILTER_RECALLS_CELLS | PS_FILTER_JUMPS_VERSIONS;
  return &set->filter;
}
