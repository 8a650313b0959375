/* Every step has one form: clear the bits of the records that a matcher does not select. So a
 * costly test is spared the records, and the whole blocks, that cheap ones have ruled out. */
#include "compute/scan/ps-matches.h"

#include "compute/nested/ps-frame.h"

typedef struct {
  PsWorker *worker;
  const PsKernels *kernels;
  const guint32 *positions; /* of the records tried; NULL if they are neighbours */
  guint32 first, n_tried;
  gsize n_words;
} Trial;

static void keep_selected(const Trial *trial, const PsMatcher *matcher, guint64 *mask);

/* The bit of the first record tried whose position is at least @position. */
static guint32 seek(const Trial *trial, guint32 position) {
  if (trial->positions != NULL)
    return ps_positions_seek(trial->positions, 0, trial->n_tried, position);
  return CLAMP(position, trial->first, trial->first + trial->n_tried) - trial->first;
}

static guint64 *mask_new(const Trial *trial) {
  return ps_arena_new0(trial->worker->arena, guint64, trial->n_words);
}

static void keep_span(const Trial *trial, const PsMatcher *matcher, guint64 *mask) {
  gsize from = seek(trial, matcher->from), to = seek(trial, matcher->to), end = ps_bits_n_words(to);
  memset(mask, 0, from / 64 * sizeof *mask);
  memset(mask + end, 0, (trial->n_words - end) * sizeof *mask);
  if (from % 64 != 0) mask[from / 64] &= G_MAXUINT64 << from % 64;
  if (to % 64 != 0) mask[to / 64] &= ~(G_MAXUINT64 << to % 64);
}

/* Sets the bit of each record tried that is in @bits, a bitmap of the segment. */
static void mark_bits(const Trial *trial, const guint64 *bits, guint64 *marks) {
  if (trial->positions == NULL) {
    trial->kernels->unite(marks, bits + trial->first / 64, trial->n_words);
    return;
  }
  for (guint32 from = 0; from < trial->n_tried; from += 64) {
    guint64 word = 0;
    for (guint32 i = from; i < MIN(from + 64, trial->n_tried); i++)
      word |= (guint64)ps_bits_get(bits, trial->positions[i]) << i % 64;
    marks[from / 64] |= word;
  }
}

static void mark_positions(const Trial *trial, const guint32 *positions, guint32 n,
                           guint64 *marks) {
  if (trial->positions == NULL) {
    guint32 i = ps_positions_seek(positions, 0, n, trial->first);
    for (; i < n && positions[i] < trial->first + trial->n_tried; i++)
      ps_bits_set(marks, positions[i] - trial->first);
    return;
  }
  for (guint32 i = 0, k = 0;
       i < trial->n_tried && (k = ps_positions_seek(positions, k, n, trial->positions[i])) < n; i++)
    if (positions[k] == trial->positions[i]) ps_bits_set(marks, i);
}

/* Returns: those of @bits, a bitmap of the segment, that are of the records tried. */
static const guint64 *gather_bits(const Trial *trial, const guint64 *bits) {
  if (trial->positions == NULL) return bits + trial->first / 64;
  guint64 *gathered = mask_new(trial);
  mark_bits(trial, bits, gathered);
  return gathered;
}

static void keep_bits(const Trial *trial, const guint64 *bits, guint64 *mask) {
  trial->kernels->intersect(mask, gather_bits(trial, bits), trial->n_words);
}

static void keep_pairs(const Trial *trial, const PsMatcher *matcher, guint64 *mask) {
  if (matcher->n_pairs == 1 && matcher->pairs->bits != NULL) {
    keep_bits(trial, matcher->pairs->bits, mask);
    return;
  }
  guint64 *marks = mask_new(trial);
  for (const PsPair *pair = matcher->pairs; pair < matcher->pairs + matcher->n_pairs; pair++) {
    if (pair->bits != NULL)
      mark_bits(trial, pair->bits, marks);
    else
      mark_positions(trial, pair->positions, pair->n_records, marks);
  }
  trial->kernels->intersect(mask, marks, trial->n_words);
}

/* Moves the bits of @rest that any child of @matcher selects to a new mask. */
static guint64 *take_any_child(const Trial *trial, const PsMatcher *matcher, guint64 *rest) {
  guint64 *taken = mask_new(trial), *selected = mask_new(trial);
  for (guint i = 0; i < matcher->n_children; i++) {
    keep_selected(trial, matcher->children[i],
                  memcpy(selected, rest, trial->n_words * sizeof *rest));
    trial->kernels->subtract(rest, selected, trial->n_words);
    trial->kernels->unite(taken, selected, trial->n_words);
  }
  return taken;
}

static inline gboolean code_passes(const PsMatcher *matcher, guint64 code) {
  if (matcher->kind == PS_MATCH_CODE_RANGE)
    return code - matcher->low <= matcher->high - matcher->low;
  if (matcher->kind == PS_MATCH_CODE_SET) return ps_bits_get(matcher->set, code);
  if (!ps_bits_get(matcher->set, ps_matcher_hash(matcher, code)) ||
      code > matcher->column.coding.max_code)
    return FALSE;
  PsDatum value = ps_column_decode(&matcher->column, NULL, code);
  guint32 i =
      ps_data_seek(matcher->column.coding.type, matcher->values, 0, matcher->n_values, value, TRUE);
  return i < matcher->n_values && matcher->values[i].ordinal == value.ordinal;
}

/* The records tried that are in one block. */
typedef struct {
  guint32 start;    /* the block's first position */
  guint32 from, to; /* their bits */
  const PsBlock *block;
} Stretch;

static void keep_by_record(const Trial *trial, const PsMatcher *matcher, const Stretch *stretch,
                           guint64 *mask) {
  const PsBlock *block = stretch->block;
  guint32 to = 0;
  for (gsize word = stretch->from / 64; word < ps_bits_n_words(stretch->to); word++) {
    guint64 failed = 0;
    for (guint64 left = mask[word] & ps_bits_within(word, stretch->from, stretch->to); left != 0;
         left &= left - 1) {
      guint32 bit = (guint32)word * 64 + (guint32)__builtin_ctzll(left);
      guint32 position = (trial->positions != NULL ? trial->positions[bit] : trial->first + bit) -
                         stretch->start,
              from = position;
      if (block->positions != NULL)
        ps_block_find(&matcher->column, block, position, &from, &to);
      else
        to = position + 1;
      while (from < to &&
             !code_passes(matcher, ps_code_at(block->codes, matcher->column.coding.width, from)))
        from++;
      failed |= (guint64)(from == to) << bit % 64;
    }
    mask[word] &= ~failed;
  }
}

static void keep_in_block(const Trial *trial, const PsMatcher *matcher, const Stretch *stretch,
                          guint64 *mask) {
  const PsBlock *block = stretch->block;
  if (trial->positions != NULL ||
      (block->positions == NULL && matcher->kind == PS_MATCH_CODE_LIST)) {
    keep_by_record(trial, matcher, stretch, mask);
    return;
  }
  guint width = matcher->column.coding.width;
  guint32 skipped = trial->first + stretch->from - stretch->start;
  gsize n_words = ps_bits_n_words(stretch->to - stretch->from);
  const guint8 *codes = block->codes;
  mask += stretch->from / 64;
  if (block->positions != NULL) {
    guint64 passing[PS_BLOCK_RECORDS / 64] = {0};
    for (guint32 i = 0; i < block->n_codes; i++)
      passing[block->positions[i] / 64] |=
          (guint64)code_passes(matcher, ps_code_at(codes, width, i)) << block->positions[i] % 64;
    trial->kernels->intersect(mask, passing + skipped / 64, n_words);
  } else if (matcher->kind == PS_MATCH_CODE_RANGE) {
    trial->kernels->keep_range(mask, n_words, codes + (gsize)skipped * width, width, matcher->low,
                               matcher->high);
  } else {
    trial->kernels->keep_set(mask, n_words, codes + (gsize)skipped * width, width, matcher->set);
  }
}

static gboolean has_any_bit(const guint64 *mask, guint32 from, guint32 to) {
  for (gsize word = from / 64; from < to && word < ps_bits_n_words(to); word++)
    if ((mask[word] & ps_bits_within(word, from, to)) != 0) return TRUE;
  return FALSE;
}

static void keep_codes(const Trial *trial, const PsMatcher *matcher, guint64 *mask) {
  PsWorker *worker = trial->worker;
  for (Stretch stretch = {0}; stretch.to < trial->n_tried; stretch.start += PS_BLOCK_RECORDS) {
    stretch.from = stretch.to;
    stretch.to = seek(trial, stretch.start + PS_BLOCK_RECORDS);
    if (!has_any_bit(mask, stretch.from, stretch.to)) continue;
    stretch.block =
        ps_column_block(&matcher->column, stretch.start / PS_BLOCK_RECORDS, &worker->pins);
    if (!worker->may_go_on(worker)) return;
    keep_in_block(trial, matcher, &stretch, mask);
  }
}

/* Computes @expr for the @n records whose @bits are listed. */
static gboolean keep_true(const Trial *trial, const PsExpr *expr, const guint32 *bits, guint32 n,
                          guint64 *mask) {
  PsWorker *worker = trial->worker;
  g_auto(PsArenaMark) mark = ps_arena_mark(worker->arena);
  guint32 *positions = ps_arena_new(worker->arena, guint32, n);
  for (guint32 i = 0; i < n; i++)
    positions[i] = trial->positions != NULL ? trial->positions[bits[i]] : trial->first + bits[i];
  PsFrame *frame = ps_frame_new(worker->run, worker->segment, &worker->pins, positions, n);
  PsVector truths;
  if (!ps_frame_evaluate(frame, expr, NULL, &truths)) return FALSE;
  for (guint32 i = 0; i < n; i++)
    mask[bits[i] / 64] &= ~((guint64)!ps_vector_is_true(&truths, i) << bits[i] % 64);
  return worker->may_go_on(worker);
}

static void keep_computed(const Trial *trial, const PsExpr *expr, guint64 *mask) {
  guint32 n_wanted = ps_frame_best_size(trial->worker->segment);
  guint32 *bits = ps_arena_new(trial->worker->arena, guint32, n_wanted + 64 + PS_KERNEL_SLACK);
  for (gsize from = 0, to = 0; from < trial->n_words; from = to) {
    guint32 n = 0;
    while (n < n_wanted && to < trial->n_words) n += (guint32)ps_bits_count_word(mask[to++]);
    if (n == 0) return;
    trial->kernels->positions(mask + from, to - from, (guint32)from * 64, bits);
    if (!keep_true(trial, expr, bits, n, mask)) return;
  }
}

static void keep_selected(const Trial *trial, const PsMatcher *matcher, guint64 *mask) {
  g_auto(PsArenaMark) mark = ps_arena_mark(trial->worker->arena);
  switch (matcher->kind) {
    case PS_MATCH_SPAN:
      keep_span(trial, matcher, mask);
      break;
    case PS_MATCH_BITS:
      keep_bits(trial, matcher->set, mask);
      break;
    case PS_MATCH_CLEAR_BITS:
      trial->kernels->subtract(mask, gather_bits(trial, matcher->set), trial->n_words);
      break;
    case PS_MATCH_PAIRS:
      keep_pairs(trial, matcher, mask);
      break;
    case PS_MATCH_NOT:
      take_any_child(trial, matcher, mask);
      break;
    case PS_MATCH_ALL_OF:
      for (guint i = 0; i < matcher->n_children; i++)
        keep_selected(trial, matcher->children[i], mask);
      break;
    case PS_MATCH_ANY_OF:
      memcpy(mask, take_any_child(trial, matcher, mask), trial->n_words * sizeof *mask);
      break;
    case PS_MATCH_EXPRESSION:
      keep_computed(trial, matcher->expr, mask);
      break;
    default:
      keep_codes(trial, matcher, mask);
  }
}

/* @known (nullable) is @matcher or one of its children, and selects every record tried. */
static gboolean try_records(PsWorker *worker, const PsMatcher *matcher, const PsMatcher *known,
                            PsMatches *matches) {
  Trial trial = {
      worker,         worker->run->kernels, matches->pair != NULL ? matches->pair->positions : NULL,
      matches->first, matches->n_tried,     ps_bits_n_words(matches->n_tried)};
  guint64 *mask = matches->mask = ps_arena_new(worker->arena, guint64, trial.n_words);
  keep_span(&trial, matcher, memset(mask, G_MAXUINT8, trial.n_words * sizeof *mask));
  gboolean is_junction = matcher->kind == PS_MATCH_ALL_OF;
  for (guint i = 0; i < (is_junction ? matcher->n_children : 1); i++) {
    const PsMatcher *step = is_junction ? matcher->children[i] : matcher;
    if (step != known && step->kind != PS_MATCH_SPAN) keep_selected(&trial, step, mask);
  }
  matches->n_matches = trial.kernels->count(mask, trial.n_words);
  return worker->may_go_on(worker);
}

gboolean ps_matches_find(PsWorker *worker, const PsMatcher *matcher, PsMatches *matches) {
  guint32 first = matcher->from / 64 * 64;
  *matches = (PsMatches){.first = first, .n_tried = matcher->to - first};
  return try_records(worker, matcher, NULL, matches);
}

gboolean ps_matches_find_in_pair(PsWorker *worker, const PsMatcher *matcher,
                                 const PsMatcher *narrow, guint nth, PsMatches *matches) {
  *matches =
      (PsMatches){&narrow->pairs[nth], &narrow->column, .n_tried = narrow->pairs[nth].n_records};
  return try_records(worker, matcher, narrow, matches);
}
