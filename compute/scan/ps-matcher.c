#include "compute/scan/ps-matcher.h"

enum {
  /* Past so many pairs it is quicker to test the column's codes: for a range, and for a list. */
  PAIRS_IN_RANGE = 8,
  PAIRS_IN_LIST = 48,
  SMALL_SET_BITS = 1 << 20,
  SET_BITS_PER_VALUE = 1024, /* a sparser set is slower to clear than a hashed one is to search */
  HASH_BITS_PER_VALUE = 64,
};

static const PsMatcher nothing = {.kind = PS_MATCH_SPAN};

static PsMatcher *keep(PsWorker *worker, PsMatcher matcher) {
  return memcpy(ps_arena_new(worker->arena, PsMatcher, 1), &matcher, sizeof matcher);
}

static const PsMatcher *everything(PsWorker *worker) {
  return keep(worker, (PsMatcher){.kind = PS_MATCH_SPAN, .to = worker->segment->header.n_records});
}

static const PsMatcher **children_new(PsWorker *worker, guint n_children) {
  return ps_arena_take(worker->arena, n_children * sizeof(gconstpointer));
}

const PsMatcher *ps_matcher_all_of(PsWorker *worker, const PsMatcher **children, guint n_children) {
  guint32 from = 0, to = worker->segment->header.n_records;
  guint n_kept = 0;
  for (guint i = 0; i < n_children; i++) {
    const PsMatcher *child = children[i];
    if (ps_matcher_is_everything(child, worker->segment)) continue;
    from = MAX(from, child->from);
    to = MIN(to, child->to);
    guint at = n_kept++;
    for (; at > 0 && children[at - 1]->kind > child->kind; at--) children[at] = children[at - 1];
    children[at] = child;
  }
  if (from >= to) return &nothing;
  if (n_kept <= 1) return n_kept == 1 ? children[0] : everything(worker);
  return keep(worker,
              (PsMatcher){PS_MATCH_ALL_OF, from, to, .children = children, .n_children = n_kept});
}

static const PsMatcher *any_of(PsWorker *worker, const PsMatcher **children, guint n_children) {
  guint32 from = G_MAXUINT32, to = 0;
  guint n_kept = 0;
  for (guint i = 0; i < n_children; i++) {
    if (ps_matcher_is_everything(children[i], worker->segment)) return children[i];
    if (ps_matcher_is_nothing(children[i])) continue;
    from = MIN(from, children[i]->from);
    to = MAX(to, children[i]->to);
    children[n_kept++] = children[i];
  }
  if (n_kept <= 1) return n_kept == 1 ? children[0] : &nothing;
  return keep(worker,
              (PsMatcher){PS_MATCH_ANY_OF, from, to, .children = children, .n_children = n_kept});
}

static const PsMatcher *all_but(PsWorker *worker, const PsMatcher *child) {
  if (ps_matcher_is_nothing(child)) return everything(worker);
  if (ps_matcher_is_everything(child, worker->segment)) return &nothing;
  const PsMatcher **children = children_new(worker, 1);
  children[0] = child;
  return keep(worker, (PsMatcher){PS_MATCH_NOT, 0, worker->segment->header.n_records,
                                  .children = children, .n_children = 1});
}

/* Bounded by the blocks in which the column has values. */
static PsMatcher *code_test_new(PsWorker *worker, PsMatchKind kind, const PsSegmentColumn *column) {
  guint32 blocks = column->coding.filled_blocks;
  guint32 to = MIN(g_bit_storage(blocks) * PS_BLOCK_RECORDS, worker->segment->header.n_records);
  return keep(worker, (PsMatcher){kind, (guint32)__builtin_ctz(blocks) * PS_BLOCK_RECORDS, to,
                                  .column = *column});
}

static const PsMatcher *with_any_value(PsWorker *worker, const PsSegmentColumn *column) {
  if (column->coding.n_values == 0) return &nothing;
  if (!ps_column_is_list(column) && !ps_column_has_gaps(column)) return everything(worker);
  PsMatcher *matcher = code_test_new(worker, PS_MATCH_CODE_RANGE, column);
  matcher->high = column->coding.max_code;
  return matcher;
}

static gboolean has_pairs(const PsSegmentColumn *column) {
  return (column->coding.flags & PS_STORED_PAIRS) != 0;
}

static const PsMatcher *with_pairs(PsWorker *worker, const PsSegmentColumn *column,
                                   const PsDatum *values, guint n_values) {
  PsPair *pairs = ps_arena_new(worker->arena, PsPair, n_values);
  PsMatcher *matcher =
      keep(worker, (PsMatcher){PS_MATCH_PAIRS, G_MAXUINT32, 0, .column = *column, .pairs = pairs});
  for (guint i = 0; i < n_values; i++) {
    PsPair *pair = &pairs[matcher->n_pairs];
    if (!ps_pair_find(column, values[i], &worker->pins, pair)) return NULL;
    if (pair->n_records == 0) continue;
    matcher->from = MIN(matcher->from, pair->from);
    matcher->to = MAX(matcher->to, pair->to);
    matcher->n_pairs++;
  }
  if (matcher->n_pairs == 0) return &nothing;
  if (matcher->n_pairs == 1 && pairs->n_records == pairs->to - pairs->from)
    matcher->kind = PS_MATCH_SPAN;
  return matcher;
}

/* @dictionary is NULL if the column has none. */
static const PsMatcher *with_code_range(PsWorker *worker, const PsSegmentColumn *column,
                                        const PsDatum *dictionary, guint64 low, guint64 high) {
  if (low == 0 && high == column->coding.max_code) return with_any_value(worker, column);
  if (dictionary != NULL && has_pairs(column) && high - low < PAIRS_IN_RANGE)
    return with_pairs(worker, column, dictionary + low, (guint)(high - low + 1));
  PsMatcher *matcher = code_test_new(worker, PS_MATCH_CODE_RANGE, column);
  matcher->low = low;
  matcher->high = high;
  return matcher;
}

/* It has room for the code that means missing. */
static guint64 *code_set_new(PsWorker *worker, const PsSegmentColumn *column) {
  return ps_arena_new0(worker->arena, guint64, ps_bits_n_words(column->coding.max_code + 2));
}

static const PsMatcher *with_code_set(PsWorker *worker, const PsSegmentColumn *column,
                                      const PsDatum *dictionary, const guint64 *set) {
  gsize n_words = ps_bits_n_words(column->coding.max_code + 1);
  guint32 n_codes = worker->run->kernels->count(set, n_words);
  if (n_codes == 0) return &nothing;
  if (n_codes > PAIRS_IN_LIST || (n_codes > 1 && !has_pairs(column))) {
    PsMatcher *matcher = code_test_new(worker, PS_MATCH_CODE_SET, column);
    matcher->set = set;
    return matcher;
  }
  guint32 codes[PAIRS_IN_LIST + PS_KERNEL_SLACK];
  worker->run->kernels->positions(set, n_words, 0, codes);
  if (n_codes == 1) return with_code_range(worker, column, dictionary, codes[0], codes[0]);
  PsDatum values[PAIRS_IN_LIST];
  for (guint i = 0; i < n_codes; i++) values[i] = dictionary[codes[i]];
  return with_pairs(worker, column, values, n_codes);
}

/* The column has no dictionary, and @values are within its bounds. */
static const PsMatcher *with_ordinals(PsWorker *worker, const PsSegmentColumn *column,
                                      const PsDatum *values, guint32 n_values) {
  guint64 base = (guint64)column->coding.min;
  if (n_values == 1)
    return with_code_range(worker, column, NULL, (guint64)values->ordinal - base,
                           (guint64)values->ordinal - base);
  if (column->coding.max_code < MAX(SMALL_SET_BITS, (guint64)n_values * SET_BITS_PER_VALUE)) {
    guint64 *set = code_set_new(worker, column);
    for (guint32 i = 0; i < n_values; i++) ps_bits_set(set, (guint64)values[i].ordinal - base);
    return with_code_set(worker, column, NULL, set);
  }
  PsMatcher *matcher = code_test_new(worker, PS_MATCH_CODE_LIST, column);
  guint hash_bits = g_bit_storage((gulong)n_values * HASH_BITS_PER_VALUE);
  guint64 *set = ps_arena_new0(worker->arena, guint64, ps_bits_n_words((gsize)1 << hash_bits));
  matcher->set = set;
  matcher->values = values;
  matcher->n_values = n_values;
  matcher->hash_shift = 64 - hash_bits;
  for (guint32 i = 0; i < n_values; i++)
    ps_bits_set(set, ps_matcher_hash(matcher, (guint64)values[i].ordinal - base));
  return matcher;
}

static const PsMatcher *with_values(PsWorker *worker, const PsSegmentColumn *column,
                                    const GArray *listed) {
  const PsStoredColumn *coding = &column->coding;
  const PsDatum *values = (const PsDatum *)listed->data;
  guint32 from = 0, to = listed->len;
  if (coding->type.kind != PS_TEXT) {
    from = ps_data_seek(coding->type, values, from, to, (PsDatum){coding->min}, TRUE);
    to = ps_data_seek(coding->type, values, from, to, (PsDatum){coding->max}, FALSE);
    if (from < to && coding->min == coding->max) return with_any_value(worker, column);
  }
  if (from == to) return &nothing;
  if (has_pairs(column) && to - from <= PAIRS_IN_LIST)
    return with_pairs(worker, column, values + from, to - from);
  if (!ps_column_has_dictionary(column))
    return with_ordinals(worker, column, values + from, to - from);

  const PsDatum *dictionary = ps_column_dictionary(column, &worker->pins);
  if (dictionary == NULL) return NULL;
  guint64 *set = code_set_new(worker, column);
  for (guint32 code = 0, n_codes = (guint32)coding->max_code + 1; from < to;) {
    code = ps_data_seek(coding->type, dictionary, code, n_codes, values[from], TRUE);
    if (code == n_codes) break;
    if (ps_datum_compare(coding->type, dictionary[code], values[from++]) == 0)
      ps_bits_set(set, code++);
    else
      from = ps_data_seek(coding->type, values, from, to, dictionary[code], TRUE);
  }
  return with_code_set(worker, column, dictionary, set);
}

static const PsMatcher *with_range(PsWorker *worker, const PsSegmentColumn *column,
                                   const PsBound *low, const PsBound *high) {
  const PsStoredColumn *coding = &column->coding;
  if (coding->type.kind != PS_TEXT) {
    gint64 least = MAX(low->at.ordinal, coding->min), greatest = MIN(high->at.ordinal, coding->max);
    if (least > greatest) return &nothing;
    if (least == coding->min && greatest == coding->max) return with_any_value(worker, column);
    if (!ps_column_has_dictionary(column))
      return with_code_range(worker, column, NULL, (guint64)least - (guint64)coding->min,
                             (guint64)greatest - (guint64)coding->min);
  }
  const PsDatum *dictionary = ps_column_dictionary(column, &worker->pins);
  if (dictionary == NULL) return NULL;
  guint32 from = 0, to = (guint32)coding->max_code + 1;
  if (low->is_set)
    from = ps_data_seek(coding->type, dictionary, from, to, low->at, low->is_included);
  if (high->is_set)
    to = ps_data_seek(coding->type, dictionary, from, to, high->at, !high->is_included);
  return from < to ? with_code_range(worker, column, dictionary, from, to - 1) : &nothing;
}

static const PsMatcher *with_pattern(PsWorker *worker, const PsSegmentColumn *column,
                                     const PsPattern *pattern) {
  enum { TEXTS_BETWEEN_CHECKS = 256 };
  const PsDatum *dictionary = ps_column_dictionary(column, &worker->pins);
  if (dictionary == NULL) return NULL;
  guint64 *set = code_set_new(worker, column);
  for (guint32 from = 0, n_codes = (guint32)column->coding.max_code + 1; from < n_codes;
       from += TEXTS_BETWEEN_CHECKS) {
    GError *error = NULL;
    if (!ps_pattern_match(pattern, dictionary, from, MIN(from + TEXTS_BETWEEN_CHECKS, n_codes), set,
                          &error))
      ps_pins_fail(&worker->pins, error);
    if (!worker->may_go_on(worker)) return NULL;
  }
  return with_code_set(worker, column, dictionary, set);
}

static const PsMatcher *bind_test(PsWorker *worker, const PsFilter *filter) {
  PsSegmentColumn column = ps_segment_column(worker->segment, filter->column);
  if (filter->kind == PS_FILTER_MISSING)
    return filter->is_negated ? with_any_value(worker, &column)
                              : all_but(worker, with_any_value(worker, &column));
  if (column.coding.n_values == 0) return &nothing;
  const PsMatcher *passing =
      filter->kind == PS_FILTER_VALUES  ? with_values(worker, &column, filter->values)
      : filter->kind == PS_FILTER_RANGE ? with_range(worker, &column, &filter->low, &filter->high)
                                        : with_pattern(worker, &column, filter->pattern);
  if (passing == NULL || !filter->is_negated) return passing;
  const PsMatcher **both = children_new(worker, 2);
  both[0] = with_any_value(worker, &column);
  both[1] = all_but(worker, passing);
  return ps_matcher_all_of(worker, both, 2);
}

const PsMatcher *ps_matcher_bind(PsWorker *worker, const PsFilter *filter) {
  if (filter->kind == PS_FILTER_EXPRESSION)
    return keep(worker, (PsMatcher){PS_MATCH_EXPRESSION, 0, worker->segment->header.n_records,
                                    .expr = filter->expr});
  if (filter->children == NULL) return bind_test(worker, filter);
  const PsMatcher **children = children_new(worker, filter->children->len);
  for (guint i = 0; i < filter->children->len; i++)
    if ((children[i] = ps_matcher_bind(worker, filter->children->pdata[i])) == NULL) return NULL;
  return (filter->kind == PS_FILTER_ALL_OF ? ps_matcher_all_of : any_of)(worker, children,
                                                                         filter->children->len);
}

/* @dead is @slice's mask, or NULL. Its neighbours may share its first and last words. */
static void mark_live(const PsSlice *slice, const guint64 *dead, guint64 *live) {
  gsize first = ps_slice_first_word(slice), n_words = ps_slice_n_words(slice);
  for (gsize k = 1; k + 1 < n_words; k++) live[first + k] = dead != NULL ? ~dead[k] : G_MAXUINT64;
  for (gsize k = 0; k < n_words; k += MAX(n_words - 1, 1))
    live[first + k] |= ps_bits_within(first + k, slice->start, slice->start + slice->n_records) &
                       (dead != NULL ? ~dead[k] : G_MAXUINT64);
}

const PsMatcher *ps_matcher_of_slices(PsWorker *worker, const PsPlacedSlice *slices,
                                      guint n_slices) {
  const PsSegment *segment = worker->segment;
  const PsSlice *last = &slices[n_slices - 1].slice;
  PsMatcher *matcher = keep(
      worker, (PsMatcher){PS_MATCH_SPAN, slices->slice.start, .to = last->start + last->n_records});
  guint32 n_live = 0;
  for (guint i = 0; i < n_slices; i++) n_live += ps_slice_n_live(&slices[i].slice);
  if (n_live == matcher->to - matcher->from) return matcher;
  if (last->n_records == segment->header.n_records) {
    matcher->kind = PS_MATCH_CLEAR_BITS;
    matcher->set = ps_slice_dead(last, segment->shard, &worker->pins);
    return matcher->set != NULL ? matcher : NULL;
  }

  guint64 *live = ps_arena_new0(worker->arena, guint64, ps_bits_n_words(segment->header.n_records));
  for (guint i = 0; i < n_slices; i++) {
    const PsSlice *slice = &slices[i].slice;
    const guint64 *dead =
        slice->n_dead > 0 ? ps_slice_dead(slice, segment->shard, &worker->pins) : NULL;
    if (slice->n_dead > 0 && dead == NULL) return NULL;
    mark_live(slice, dead, live);
  }
  matcher->kind = PS_MATCH_BITS;
  matcher->set = live;
  return matcher;
}
