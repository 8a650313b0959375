/* Distinct counts: exact, from the set of all values, and estimated, from a sample of their hashes.
 */
#include <xxhash.h>

#include "compute/state/ps-gatherer.h"
#include "compute/state/ps-set.h"
#include "compute/state/ps-sort.h"

static void distinct_add(const PsFeed *feed, const PsGatherContext *context) {
  for (gsize i = 0; feed->groups != NULL && i < feed->n_values; i++)
    ps_set_add(ps_feed_state(feed, i), ps_set_member_of(feed->values[i].ordinal), context->budget);
  if (feed->groups != NULL) return;

  /* Copies, which the compiler knows that setting a bit cannot change. */
  PsSet *set = (PsSet *)feed->states, seen = *set;
  for (const PsDatum *value = feed->values, *end = value + feed->n_values; value < end; value++) {
    guint64 member = ps_set_member_of(value->ordinal);
    if (G_LIKELY(member - seen.base < seen.n_bits)) {
      ps_bits_set(seen.words, member - seen.base);
    } else {
      ps_set_add_slowly(set, member, context->budget);
      seen = *set;
    }
  }
}

static void distinct_merge(gpointer state, gpointer other, const PsGatherContext *context) {
  ps_set_merge(state, other, context->budget);
}

static PsValue distinct_finish(gconstpointer state, const PsMetric *metric,
                               const PsGatherContext *context) {
  if (metric->function != PS_OF_DISTINCT) return ps_value_integer(ps_set_size(state));
  g_autofree PsDatum *values = g_new(PsDatum, ps_set_size(state) + 1);
  gsize n_values = 0;
  for (guint64 cursor = 0, member; ps_set_next(state, &cursor, &member);)
    values[n_values++].ordinal = ps_set_ordinal_of(member);
  PsGatherContext passing = *context;
  passing.budget = &(PsBudget){0};
  return ps_gather_once(&(PsMetric){.function = metric->of_distinct, .level = metric->level},
                        values, n_values, &passing);
}

static void distinct_put(gconstpointer state, GString *out, const PsGatherContext *context) {
  if (context->lexicon == NULL) {
    ps_set_put(state, out);
    return;
  }
  g_autofree PsSortItem *items = g_new(PsSortItem, ps_set_size(state));
  gsize n_items = 0;
  for (guint64 cursor = 0, member; ps_set_next(state, &cursor, &member);)
    items[n_items++].text = ps_lexicon_text(context->lexicon, (guint32)member);
  ps_sort_by_text(items, n_items);
  ps_wire_put(out, n_items);
  for (gsize i = 0; i < n_items; i++)
    ps_wire_put_next_text(out, i > 0 ? items[i - 1].text : "", items[i].text);
}

static void distinct_take(gpointer state, PsReader *reader, const PsGatherContext *context) {
  if (context->lexicon == NULL) {
    ps_set_take(state, reader, context->budget);
    return;
  }
  g_autoptr(GString) text = g_string_new(NULL);
  for (guint64 n_left = ps_wire_take(reader); n_left > 0 && !reader->failed; n_left--) {
    ps_wire_take_next_text(reader, text);
    ps_set_add(state, ps_set_member_of(ps_lexicon_id(context->lexicon, text->str, context->budget)),
               context->budget);
    if (ps_budget_is_exceeded(context->budget)) ps_reader_refuse(reader);
  }
}

static gsize distinct_measure(gconstpointer state) {
  return ps_set_measure(state);
}

static void distinct_clear(gpointer state) {
  ps_set_clear(state);
}

const PsGatherer ps_gather_distinct = {sizeof(PsSet),  PS_AS_IDS,       distinct_add,
                                       distinct_merge, distinct_finish, distinct_put,
                                       distinct_take,  distinct_clear,  distinct_measure};

/* Keeps the hashes whose top @level bits are zero, at the lowest level that leaves few enough. That
 * depends only on the values, so the estimate is the same however they were sharded. It is exact
 * at level 0; beyond, at least about half of MAX_HASHES remain, for a standard error under 0.8%. */
typedef struct {
  PsSet hashes;
  guint level;
} Sketch;

enum { MAX_HASHES = (1 << 15) - 1, MAX_LEVEL = 48 };

static gboolean is_sampled(guint64 hash, guint level) {
  return hash <= G_MAXUINT64 >> level;
}

static void raise_level(Sketch *sketch, guint level, PsBudget *budget) {
  PsSet all = sketch->hashes;
  *sketch = (Sketch){.level = level};
  for (guint64 cursor = 0, hash; ps_set_next(&all, &cursor, &hash);)
    if (is_sampled(hash, level)) ps_set_add(&sketch->hashes, hash, budget);
  ps_budget_charge(budget, -(gssize)ps_set_measure(&all));
  ps_set_clear(&all);
}

static void add_hash(Sketch *sketch, guint64 hash, PsBudget *budget) {
  if (!is_sampled(hash, sketch->level)) return;
  ps_set_add(&sketch->hashes, hash, budget);
  while (sketch->hashes.n_hashed > MAX_HASHES && sketch->level < MAX_LEVEL)
    raise_level(sketch, sketch->level + 1, budget);
}

static void sketch_add(const PsFeed *feed, const PsGatherContext *context) {
  for (gsize i = 0; i < feed->n_values; i++) {
    const PsDatum *value = &feed->values[i];
    guint64 hash = context->type.kind == PS_TEXT
                       ? XXH3_64bits(value->text, strlen(value->text))
                       : ps_mix_bits((guint64)value->ordinal + PS_GOLDEN_RATIO);
    add_hash(ps_feed_state(feed, i), hash, context->budget);
  }
}

static void sketch_merge(gpointer data, gpointer other_data, const PsGatherContext *context) {
  Sketch *sketch = data;
  const Sketch *other = other_data;
  if (other->level > sketch->level) raise_level(sketch, other->level, context->budget);
  for (guint64 cursor = 0, hash; ps_set_next(&other->hashes, &cursor, &hash);)
    add_hash(sketch, hash, context->budget);
}

static PsValue sketch_finish(gconstpointer data, G_GNUC_UNUSED const PsMetric *metric,
                             G_GNUC_UNUSED const PsGatherContext *context) {
  const Sketch *sketch = data;
  return ps_value_integer((PsInt128)ps_set_size(&sketch->hashes) << sketch->level);
}

static void sketch_put(gconstpointer data, GString *out, const PsGatherContext *context) {
  const Sketch *sketch = data;
  ps_put_u8(out, (guint8)sketch->level);
  distinct_put(&sketch->hashes, out, context);
}

static void sketch_take(gpointer data, PsReader *reader, const PsGatherContext *context) {
  Sketch *sketch = data;
  sketch->level = ps_take_u8(reader) % (MAX_LEVEL + 1);
  distinct_take(&sketch->hashes, reader, context);
}

static void sketch_clear(gpointer data) {
  ps_set_clear(&((Sketch *)data)->hashes);
}

static gsize sketch_measure(gconstpointer data) {
  return ps_set_measure(&((const Sketch *)data)->hashes);
}

const PsGatherer ps_gather_sketch = {sizeof(Sketch), PS_AS_DATA,    sketch_add,
                                     sketch_merge,   sketch_finish, sketch_put,
                                     sketch_take,    sketch_clear,  sketch_measure};
