/* MultiRowRangeFilter and FuzzyRowFilter, which exist to jump over rows. */
#include <stdlib.h>

#include "compute/cells/filters/ps-filter-kinds.h"

enum { ROW_UNSEEN, ROW_INSIDE, ROW_BETWEEN, ROW_BEYOND }; /* the tally */

static PsVerdict judge_by_row(PsFilterNode *self, PsFilterInput *input) {
  static const PsCellHint later_row = {.is_in_later_row = TRUE};
  if (self->tally == ROW_UNSEEN) {
    const guint8 *useful = ps_filter_first_useful_row(self, input->row).bytes;
    self->tally = useful == input->row.bytes ? ROW_INSIDE
                  : useful != NULL           ? ROW_BETWEEN
                                             : ROW_BEYOND;
  }
  if (self->tally == ROW_INSIDE) return PS_INCLUDE;
  return self->tally == ROW_BETWEEN ? PS_SEEK(&later_row) : PS_EXCLUDE(PS_NEXT_FAMILY);
}

/* The keys from @from up to, and without, @to, which is absent if there is no such bound. */
typedef struct {
  PsBlob from, to;
} Span;

typedef struct {
  PsFilterNode filter;
  guint n_spans;
  Span spans[]; /* ascending, with gaps between them */
} Ranges;

static gboolean is_below(PsBlob key, PsBlob bound) {
  return bound.bytes == NULL || ps_blob_compare(key, bound) < 0;
}

static int compare_starts(const void *a, const void *b) {
  return ps_blob_compare(((const Span *)a)->from, ((const Span *)b)->from);
}

static PsBlob ranges_first_useful_row(PsFilterNode *self, PsBlob row) {
  const Ranges *ranges = (Ranges *)self;
  guint n_started = ps_count_up_to(&(Span){.from = row}, ranges->spans, ranges->n_spans,
                                   sizeof(Span), compare_starts);
  if (n_started > 0 && is_below(row, ranges->spans[n_started - 1].to)) return row;
  if (self->is_reversed) return n_started > 0 ? ranges->spans[n_started - 1].to : (PsBlob){0};
  return n_started < ranges->n_spans ? ranges->spans[n_started].from : (PsBlob){0};
}

static gboolean ranges_name_rows(const PsFilterNode *self, GArray *keys) {
  const Ranges *ranges = (const Ranges *)self;
  gboolean keeps_to_named = TRUE;
  for (guint i = 0; i < ranges->n_spans; i++)
    keeps_to_named &= ps_filter_name_row(ranges->spans[i].from, keys);
  return keeps_to_named;
}

/* Returns: a copy of @key or, if @is_after, the least key above it. */
static PsBlob keep_bound(PsCellFilter *owner, PsBlob key, gboolean is_after) {
  guint8 *bytes = ps_cell_filter_allocate(owner, key.length + 1);
  if (key.length > 0) memcpy(bytes, key.bytes, key.length);
  return (PsBlob){bytes, key.length + (is_after ? 1 : 0)};
}

static gboolean check_range(const PsBlobRange *range, GError **error) {
  int order = ps_blob_compare(range->min, range->max);
  if (range->max.length == 0 || order < 0 || (order == 0 && range->includes_max)) return TRUE;
  g_autofree char *min = ps_blob_printable(range->min);
  g_autofree char *max = ps_blob_printable(range->max);
  return ps_cell_fail(error, PS_CELL_ERROR_ILLEGAL_ARGUMENT,
                      "the range from '%s' to '%s' is empty; give the lesser row first, even for a "
                      "reversed scan",
                      min, max);
}

PsFilterNode *ps_filter_row_ranges(PsCellFilter *owner, const PsBlobRange *ranges, guint n_ranges,
                                   GError **error) {
  static const PsFilterClass class = {
      .gives_hints = TRUE,
      .first_useful_row = ranges_first_useful_row,
      .judge = judge_by_row,
      .name_rows = ranges_name_rows,
  };
  if (n_ranges == 0) {
    g_set_error(error, PS_CELL_ERROR, PS_CELL_ERROR_ILLEGAL_ARGUMENT,
                "No ranges found; give one at least");
    return NULL;
  }
  Ranges *set = ps_filter_new(owner, &class, sizeof *set + n_ranges * sizeof(Span));
  for (guint i = 0; i < n_ranges; i++) {
    if (!check_range(&ranges[i], error)) return NULL;
    set->spans[i].from = keep_bound(owner, ranges[i].min, !ranges[i].includes_min);
    if (ranges[i].max.length > 0)
      set->spans[i].to = keep_bound(owner, ranges[i].max, ranges[i].includes_max);
  }
  qsort(set->spans, n_ranges, sizeof(Span), compare_starts);
  Span *last = set->spans;
  for (guint i = 1; i < n_ranges && last->to.bytes != NULL; i++) {
    if (ps_blob_compare(last->to, set->spans[i].from) < 0)
      *++last = set->spans[i];
    else if (is_below(last->to, set->spans[i].to))
      last->to = set->spans[i].to;
  }
  set->n_spans = last - set->spans + 1;
  return &set->filter;
}

typedef struct {
  PsFuzzyKey fuzzy;
  guint8 *room; /* for a row to jump to, as long as the key */
} Pattern;

typedef struct {
  PsFilterNode filter;
  guint n_patterns;
  Pattern patterns[];
} Fuzzy;

/* Returns: where @row first differs from a fixed byte, or -1. A short row need not have them all.
 */
static gssize find_mismatch(const PsFuzzyKey *fuzzy, PsBlob row) {
  for (gsize i = 0; i < MIN(row.length, fuzzy->key.length); i++)
    if (fuzzy->is_fixed.bytes[i] && row.bytes[i] != fuzzy->key.bytes[i]) return (gssize)i;
  return -1;
}

/* Returns: the first @at bytes of @row, then @byte. */
static PsBlob branch_off(const Pattern *pattern, PsBlob row, gssize at, guint8 byte) {
  memcpy(pattern->room, row.bytes, at);
  pattern->room[at] = byte;
  return (PsBlob){pattern->room, at + 1};
}

static PsBlob next_above(const Pattern *pattern, PsBlob row, gssize mismatch) {
  guint8 fixed = pattern->fuzzy.key.bytes[mismatch];
  if (row.bytes[mismatch] < fixed) return branch_off(pattern, row, mismatch, fixed);
  for (gssize i = mismatch - 1; i >= 0; i--)
    if (!pattern->fuzzy.is_fixed.bytes[i] && row.bytes[i] < G_MAXUINT8)
      return branch_off(pattern, row, i, row.bytes[i] + 1);
  return (PsBlob){0};
}

static PsBlob next_below(const Pattern *pattern, PsBlob row, gssize mismatch) {
  guint8 fixed = pattern->fuzzy.key.bytes[mismatch];
  if (row.bytes[mismatch] > fixed) return branch_off(pattern, row, mismatch, fixed + 1);
  return mismatch > 0 ? branch_off(pattern, row, mismatch - 1, row.bytes[mismatch - 1])
                      : (PsBlob){0};
}

static PsBlob fuzzy_first_useful_row(PsFilterNode *self, PsBlob row) {
  const Fuzzy *fuzzy = (Fuzzy *)self;
  PsBlob nearest = {0};
  for (guint i = 0; i < fuzzy->n_patterns; i++) {
    const Pattern *pattern = &fuzzy->patterns[i];
    gssize mismatch = find_mismatch(&pattern->fuzzy, row);
    if (mismatch < 0) return row;
    PsBlob next = (self->is_reversed ? next_below : next_above)(pattern, row, mismatch);
    if (next.bytes != NULL &&
        (nearest.bytes == NULL || ps_filter_row_order(self, next, nearest) < 0))
      nearest = next;
  }
  return nearest;
}

static gboolean fuzzy_rejects_row(PsFilterNode *self) {
  return self->tally > ROW_INSIDE;
}

PsFilterNode *ps_filter_fuzzy_rows(PsCellFilter *owner, const PsFuzzyKey *keys, guint n_keys) {
  static const PsFilterClass class = {
      .gives_hints = TRUE,
      .first_useful_row = fuzzy_first_useful_row,
      .judge = judge_by_row,
      .rejects_row = fuzzy_rejects_row,
  };
  Fuzzy *fuzzy = ps_filter_new(owner, &class, sizeof *fuzzy + n_keys * sizeof(Pattern));
  fuzzy->n_patterns = n_keys;
  for (guint i = 0; i < n_keys; i++)
    fuzzy->patterns[i] = (Pattern){
        {ps_cell_filter_keep(owner, keys[i].key), ps_cell_filter_keep(owner, keys[i].is_fixed)},
        ps_cell_filter_allocate(owner, keys[i].key.length)};
  return &fuzzy->filter;
}
