/* Groups as bytes. Their numbers are varints, but totals keep one size whatever they add up to. */
#include "compute/state/ps-groups.h"
#include "compute/state/ps-wire.h"

static gboolean orders_groups(const PsGroups *groups, guint accumulator) {
  const GArray *order = groups->grouping->order;
  for (guint i = 0; i < order->len; i++) {
    const PsOrder *term = &g_array_index(order, PsOrder, i);
    if (!term->is_metric) continue;
    const PsMetric *metric = ps_plan_metric(groups->run->plan, term->index);
    if (metric->column != NULL && metric->accumulator == accumulator) return TRUE;
  }
  return FALSE;
}

gboolean ps_groups_have(const PsGroups *groups, PsDetail detail, guint accumulator) {
  if (detail == PS_DETAIL_SAMPLES)
    return ps_plan_accumulator(groups->run->plan, accumulator)->kind == PS_GATHER_SAMPLES;
  return detail == PS_DETAIL_ORDER ? orders_groups(groups, accumulator) : detail == PS_DETAIL_ALL;
}

static void put_words(const PsGroups *groups, gconstpointer words, gsize n_bytes, GString *out) {
  if (groups->n_keys == 0) ps_put(out, words, n_bytes);
  for (gsize at = 0; groups->n_keys > 0 && at < n_bytes; at += sizeof(gint64)) {
    gint64 word;
    memcpy(&word, (const guint8 *)words + at, sizeof word);
    ps_wire_put_signed(out, word);
  }
}

static void take_words(const PsGroups *groups, gpointer words, gsize n_bytes, PsReader *reader) {
  if (groups->n_keys == 0) ps_take(reader, words, n_bytes);
  for (gsize at = 0; groups->n_keys > 0 && at < n_bytes; at += sizeof(gint64))
    memcpy((guint8 *)words + at, &(gint64){ps_wire_take_signed(reader)}, sizeof(gint64));
}

static void put_head(const PsGroups *groups, const PsGroup *group, GString *out) {
  put_words(groups, &group->n_records, sizeof group->n_records, out);
  ps_wire_put(out, (guint64)group->n_cuts << groups->n_keys | group->missing);
  for (guint k = 0; k < groups->n_keys; k++) {
    if (group->missing >> k & 1) continue;
    if (ps_groups_lexicon(groups, k) != NULL)
      ps_put_text(out, ps_lexicon_text(ps_groups_lexicon(groups, k), (guint32)group->keys[k]));
    else
      ps_wire_put_signed(out, group->keys[k]);
  }
}

/* Returns: the group's index. */
static guint32 take_head(PsGroups *groups, PsReader *reader) {
  guint64 n_records = 0;
  take_words(groups, &n_records, sizeof n_records, reader);
  guint64 marks = ps_wire_take(reader), missing = marks & ((1u << groups->n_keys) - 1);
  gint64 keys[PS_MAX_KEYS] = {0};
  for (guint k = 0; k < groups->n_keys; k++) {
    if (missing >> k & 1) continue;
    PsLexicon *lexicon = ps_groups_lexicon(groups, k);
    keys[k] = lexicon != NULL ? ps_lexicon_id(lexicon, ps_take_text(reader), &groups->run->budget)
                              : ps_wire_take_signed(reader);
  }
  guint32 index = ps_groups_find(groups, keys, missing);
  ps_groups_at(groups, index)->n_records += n_records;
  ps_groups_at(groups, index)->n_cuts += (guint32)(marks >> groups->n_keys);
  return index;
}

void ps_groups_put(const PsGroups *groups, PsDetail detail, GString *out) {
  const PsRun *run = groups->run;
  ps_wire_put(out, groups->n_groups);
  for (guint32 i = 0; i < groups->n_groups; i++) {
    put_head(groups, ps_groups_at(groups, i), out);
    for (guint k = 0; k < run->plan->accumulators->len; k++) {
      if (!ps_groups_have(groups, detail, k)) continue;
      const PsGatherer *gatherer = ps_gatherer(ps_plan_accumulator(run->plan, k)->kind);
      if (gatherer->put != NULL)
        gatherer->put(ps_groups_state(groups, i, k), out, &run->contexts[k]);
      else
        put_words(groups, ps_groups_state(groups, i, k), gatherer->state_bytes, out);
    }
  }
}

/* Whether the exact sum in @state, if it has one, is such as 2^47 values could come to. Adding up
 * those cannot overflow. */
static gboolean is_possible(PsGatherKind kind, gconstpointer state) {
  const PsInt128 most = (PsInt128)1 << 110;
  if (kind != PS_GATHER_COUNT && kind != PS_GATHER_SUM && kind != PS_GATHER_MOMENTS) return TRUE;
  PsInt128 sum =
      kind == PS_GATHER_MOMENTS ? ((const PsMoments *)state)->sum : ((const PsSum *)state)->sum;
  return sum >= -most && sum <= most;
}

void ps_groups_take(PsGroups *groups, PsDetail detail, PsReader *reader) {
  const PsRun *run = groups->run;
  g_autofree gpointer state = g_malloc(groups->row_bytes);
  for (guint64 n_left = ps_wire_take(reader); n_left > 0 && !reader->failed; n_left--) {
    guint32 index = take_head(groups, reader);
    for (guint k = 0; k < run->plan->accumulators->len; k++) {
      if (!ps_groups_have(groups, detail, k)) continue;
      PsGatherKind kind = ps_plan_accumulator(run->plan, k)->kind;
      const PsGatherer *gatherer = ps_gatherer(kind);
      memset(state, 0, gatherer->state_bytes);
      if (gatherer->take != NULL)
        gatherer->take(state, reader, &run->contexts[k]);
      else
        take_words(groups, state, gatherer->state_bytes, reader);
      gpointer merged = ps_groups_state(groups, index, k);
      if (is_possible(kind, state) && is_possible(kind, merged))
        gatherer->merge(merged, state, &run->contexts[k]);
      else
        ps_reader_refuse(reader);
      if (gatherer->measure != NULL)
        ps_budget_charge(&groups->run->budget, -(gssize)gatherer->measure(state));
      if (gatherer->clear != NULL) gatherer->clear(state);
    }
    if (!ps_run_check_now_and_then(run, n_left, NULL)) ps_reader_refuse(reader);
  }
}
