#include "compute/scan/ps-bundle.h"

#include <stdlib.h>

#include "compute/scan/ps-keys.h"

enum {
  LEAST_FIELDS = 6,
  MOST_FIELD_BITS = 16,
  LEAST_TRIED = 1024,
  LEAST_SHARE = 2, /* with more matches than one record in so many, sweeping columns is as quick */
  USES_TO_REPAY = 8, /* making a block costs about what so many uses of it save */
};

/* An accumulator's column is read from its own blocks. */
static gboolean is_accumulated(const PsPlan *plan, guint input) {
  for (guint i = 0; i < plan->accumulators->len; i++)
    if (ps_plan_accumulator(plan, i)->input == input) return TRUE;
  return FALSE;
}

/* Returns: 0 unless @key's codes suit a field. */
static guint count_bits(const PsKey *key, const PsSegmentColumn *column) {
  if (!ps_key_is_column(key) || ps_column_is_list(column) || ps_key_is_uniform(column) ||
      column->coding.width > MOST_FIELD_BITS / 8)
    return 0;
  return g_bit_storage(column->coding.max_code + (guint64)ps_column_has_gaps(column));
}

static int compare_fields(const void *left, const void *right) {
  const PsField *a = left, *b = right;
  if (a->n_bits != b->n_bits) return (int)a->n_bits - (int)b->n_bits;
  return (a->column.coding.id > b->column.coding.id) - (a->column.coding.id < b->column.coding.id);
}

/* Every facet is a candidate, ticked or not, so that all of a panel's clicks have one bundle. */
static guint list_candidates(const PsWorker *worker, PsField *fields) {
  const PsPlan *plan = worker->run->plan;
  guint n_fields = 0;
  for (guint i = plan->facets->len > 0; i < plan->groupings->len; i++) {
    if (ps_plan_grouping(plan, i)->keys->len != 1) continue;
    const PsKey *key = ps_grouping_key(ps_plan_grouping(plan, i), 0);
    PsField field = {.input = key->input, ps_column_in_segment(worker->segment, key->column)};
    field.n_bits = count_bits(key, &field.column);
    if (field.n_bits > 0 && !is_accumulated(plan, key->input)) fields[n_fields++] = field;
  }
  qsort(fields, n_fields, sizeof *fields, compare_fields);
  return n_fields;
}

/* The narrowest go first, since each spares a whole byte. */
static void lay_out(PsBundle *bundle, const PsWorker *worker) {
  g_auto(PsArenaMark) mark = ps_arena_mark(worker->arena);
  PsField *candidates = ps_arena_new(worker->arena, PsField, worker->run->plan->groupings->len);
  guint n_candidates = list_candidates(worker, candidates);
  bundle->name = bundle->n_fields = 0;
  for (guint i = 0, half = 0, shift = 0; i < n_candidates; i++) {
    PsField field = candidates[i];
    if (i > 0 && field.input == candidates[i - 1].input) continue;
    if (shift + field.n_bits > PS_HALF_BITS) {
      if (++half == PS_BUNDLE_HALVES) return;
      shift = 0;
    }
    field.half = half;
    field.shift = shift;
    shift += field.n_bits;
    bundle->fields[bundle->n_fields++] = field;
    const PsStoredColumn *coding = &field.column.coding;
    bundle->name =
        ps_mix_bits(bundle->name + ((guint64)coding->id << 32 | (guint64)coding->type.kind << 8 |
                                    coding->type.scale));
  }
}

static gboolean has_been_wanted(const PsBundle *bundle, PsWorker *worker) {
  PsCacheKey key = {worker->segment->id, bundle->name, 0, PS_CACHED_BUNDLE_USES, {0}};
  _Atomic guint64 *n_uses = ps_cache_find(&worker->pins, &key);
  if (n_uses == NULL)
    n_uses = ps_cache_add(&worker->pins, &key, g_new0(guint64, 1), sizeof(guint64), g_free);
  return *n_uses > USES_TO_REPAY || ++*n_uses > USES_TO_REPAY;
}

const PsField *ps_bundle_find(const PsBundle *bundle, guint input) {
  for (guint i = 0; i < bundle->n_fields; i++)
    if (bundle->fields[i].input == input) return &bundle->fields[i];
  return NULL;
}

const PsBundle *ps_bundle_choose(PsWorker *worker, const PsPass *pass, const PsMatches *matches) {
  if (pass->groupings->len < LEAST_FIELDS || pass->unfiltered != NULL || matches->pair != NULL ||
      matches->n_tried < LEAST_TRIED || matches->n_matches > matches->n_tried / LEAST_SHARE)
    return NULL;
  PsBundle *bundle = ps_arena_new(worker->arena, PsBundle, 1);
  lay_out(bundle, worker);
  return bundle->n_fields >= LEAST_FIELDS && has_been_wanted(bundle, worker) ? bundle : NULL;
}

static void pack(guint64 *restrict words, const PsField *field, const PsBlock *block) {
  guint shift = field->half * PS_HALF_BITS + field->shift;
  guint32 n_codes = block->n_codes;
  const guint8 *narrow = block->codes;
  const guint16 *wide = block->codes;
  if (field->column.coding.width == 1)
    for (guint32 i = 0; i < n_codes; i++) words[i] |= (guint64)narrow[i] << shift;
  else
    for (guint32 i = 0; i < n_codes; i++) words[i] |= (guint64)wide[i] << shift;
}

const guint64 *ps_bundle_block(const PsBundle *bundle, PsWorker *worker, guint32 block) {
  PsCacheKey key = {worker->segment->id, bundle->name, block, PS_CACHED_BUNDLE, {0}};
  const guint64 *cached = ps_cache_find(&worker->pins, &key);
  if (cached != NULL) return cached;
  gsize n_records =
      MIN(worker->segment->header.n_records - block * PS_BLOCK_RECORDS, PS_BLOCK_RECORDS);
  g_autofree guint64 *words = g_new0(guint64, n_records);
  for (const PsField *field = bundle->fields; field < bundle->fields + bundle->n_fields; field++) {
    const PsBlock *codes = ps_column_block(&field->column, block, &worker->pins);
    if (codes == NULL) return NULL;
    pack(words, field, codes);
  }
  return ps_cache_add(&worker->pins, &key, g_steal_pointer(&words), n_records * sizeof(guint64),
                      g_free);
}
