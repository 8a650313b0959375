#include "compute/state/ps-groups.h"

enum { FIRST_CAPACITY = 16, SLOTS_PER_GROUP = 2 };

static gsize slot_mask(const PsGroups *groups) {
  return G_MAXUINT64 >> groups->slot_shift;
}

static gsize first_slot(const PsGroups *groups, guint64 tag) {
  return tag * PS_GOLDEN_RATIO >> groups->slot_shift;
}

static void grow(PsGroups *groups, guint32 capacity) {
  g_autofree PsGroupSlot *old_slots = groups->slots;
  gsize n_old_slots = (gsize)groups->capacity * SLOTS_PER_GROUP,
        n_slots = (gsize)capacity * SLOTS_PER_GROUP;
  ps_budget_charge(&groups->run->budget,
                   (gssize)((capacity - groups->capacity) *
                            (groups->row_bytes + SLOTS_PER_GROUP * sizeof(PsGroupSlot))));
  groups->capacity = capacity;
  groups->rows = g_realloc_n(groups->rows, capacity, groups->row_bytes);
  groups->slots = g_new0(PsGroupSlot, n_slots);
  groups->slot_shift = 64 - g_bit_storage(n_slots - 1);
  for (gsize i = 0; i < n_old_slots; i++) {
    if (old_slots[i].number == 0) continue;
    gsize at = first_slot(groups, old_slots[i].tag);
    while (groups->slots[at].number != 0) at = (at + 1) & slot_mask(groups);
    groups->slots[at] = old_slots[i];
  }
}

void ps_groups_init(PsGroups *groups, PsRun *run, const PsGrouping *grouping) {
  guint n_keys = grouping->keys->len;
  gsize states_offset = ps_round_up(sizeof(PsGroup) + n_keys * sizeof(gint64), _Alignof(PsInt128));
  *groups =
      (PsGroups){.run = run,
                 .grouping = grouping,
                 .n_keys = n_keys,
                 .states_offset = states_offset,
                 .row_bytes = states_offset + run->state_offsets[run->plan->accumulators->len]};
  grow(groups, n_keys > 0 ? FIRST_CAPACITY : 2);
  if (n_keys == 0) ps_groups_find(groups, &(gint64){0}, 0);
}

static const PsGatherer *gatherer_of(const PsGroups *groups, guint accumulator) {
  return ps_gatherer(ps_plan_accumulator(groups->run->plan, accumulator)->kind);
}

void ps_groups_clear(PsGroups *groups) {
  for (guint k = 0; k < groups->run->plan->accumulators->len; k++)
    for (guint32 i = 0; gatherer_of(groups, k)->clear != NULL && i < groups->n_groups; i++)
      gatherer_of(groups, k)->clear(ps_groups_state(groups, i, k));
  g_free(groups->rows);
  g_free(groups->slots);
}

static gboolean has_keys(const PsGroups *groups, guint32 index, const gint64 *keys,
                         guint64 missing) {
  const PsGroup *group = ps_groups_at(groups, index);
  gboolean is_same = group->missing == missing;
  for (guint i = 0; i < groups->n_keys; i++) is_same &= group->keys[i] == keys[i];
  return is_same;
}

guint32 ps_groups_find(PsGroups *groups, const gint64 *keys, guint64 missing) {
  guint32 is_key = groups->n_keys == 1 && missing == 0;
  guint64 tag = is_key ? (guint64)keys[0] : missing;
  for (guint i = 0; !is_key && i < groups->n_keys; i++)
    tag = ps_mix_bits(tag + (guint64)keys[i]) + 1;
  if (groups->n_groups == groups->capacity) grow(groups, groups->capacity * 2);

  gsize at = first_slot(groups, tag);
  for (; groups->slots[at].number != 0; at = (at + 1) & slot_mask(groups)) {
    const PsGroupSlot *slot = &groups->slots[at];
    if (slot->tag == tag && slot->is_key == is_key &&
        (is_key || has_keys(groups, slot->number - 1, keys, missing)))
      return slot->number - 1;
  }
  PsGroup *group = memset(ps_groups_at(groups, groups->n_groups), 0, groups->row_bytes);
  group->missing = missing;
  memcpy(group->keys, keys, groups->n_keys * sizeof *keys);
  groups->slots[at] = (PsGroupSlot){tag, ++groups->n_groups, is_key};
  return groups->n_groups - 1;
}

void ps_groups_add_moments(PsGroups *groups, guint32 index, guint accumulator,
                           const PsMoments *moments) {
  gpointer state = ps_groups_state(groups, index, accumulator);
  if (ps_plan_accumulator(groups->run->plan, accumulator)->kind == PS_GATHER_MOMENTS) {
    ps_moments_merge(state, moments);
  } else {
    ((PsSum *)state)->sum += moments->sum;
    ((PsSum *)state)->count += moments->count;
  }
}

void ps_groups_merge(PsGroups *groups, PsGroups *other) {
  const PsRun *run = groups->run;
  for (guint32 i = 0; i < other->n_groups; i++) {
    const PsGroup *group = ps_groups_at(other, i);
    guint32 index = ps_groups_find(groups, group->keys, group->missing);
    ps_groups_at(groups, index)->n_records += group->n_records;
    for (guint k = 0; k < run->plan->accumulators->len; k++)
      gatherer_of(groups, k)->merge(ps_groups_state(groups, index, k), ps_groups_state(other, i, k),
                                    &run->contexts[k]);
  }
}

/* NULL unless the key is text. */
static PsLexicon *lexicon_of(const PsGroups *groups, guint key) {
  return groups->run->lexicons[ps_grouping_key(groups->grouping, key)->input];
}

void ps_groups_put(const PsGroups *groups, GString *out) {
  const PsRun *run = groups->run;
  ps_put_u32(out, groups->n_groups);
  for (guint32 i = 0; i < groups->n_groups; i++) {
    const PsGroup *group = ps_groups_at(groups, i);
    ps_put_u64(out, group->n_records);
    ps_put_u32(out, (guint32)group->missing);
    for (guint k = 0; k < groups->n_keys; k++) {
      if (group->missing >> k & 1) continue;
      if (lexicon_of(groups, k) != NULL)
        ps_put_text(out, ps_lexicon_text(lexicon_of(groups, k), (guint32)group->keys[k]));
      else
        ps_put_u64(out, (guint64)group->keys[k]);
    }
    for (guint k = 0; k < run->plan->accumulators->len; k++) {
      const PsGatherer *gatherer = gatherer_of(groups, k);
      if (gatherer->put != NULL)
        gatherer->put(ps_groups_state(groups, i, k), out, &run->contexts[k]);
      else
        ps_put(out, ps_groups_state(groups, i, k), gatherer->state_bytes);
    }
  }
}

static guint32 take_group(PsGroups *groups, PsReader *reader) {
  guint64 n_records = ps_take_u64(reader), missing = ps_take_u32(reader);
  gint64 keys[PS_MAX_KEYS] = {0};
  for (guint k = 0; k < groups->n_keys; k++) {
    if (missing >> k & 1) continue;
    keys[k] = lexicon_of(groups, k) != NULL
                  ? ps_lexicon_id(lexicon_of(groups, k), ps_take_text(reader), &groups->run->budget)
                  : (gint64)ps_take_u64(reader);
  }
  guint32 index = ps_groups_find(groups, keys, missing & ((1u << groups->n_keys) - 1));
  ps_groups_at(groups, index)->n_records += n_records;
  return index;
}

void ps_groups_take(PsGroups *groups, PsReader *reader) {
  const PsRun *run = groups->run;
  g_autofree gpointer state = g_malloc(groups->row_bytes);
  for (guint32 n_left = ps_take_u32(reader); n_left > 0 && !reader->failed; n_left--) {
    guint32 index = take_group(groups, reader);
    for (guint k = 0; k < run->plan->accumulators->len; k++) {
      const PsGatherer *gatherer = gatherer_of(groups, k);
      if (gatherer->take != NULL)
        gatherer->take(memset(state, 0, gatherer->state_bytes), reader, &run->contexts[k]);
      else
        ps_take(reader, state, gatherer->state_bytes);
      gatherer->merge(ps_groups_state(groups, index, k), state, &run->contexts[k]);
      if (gatherer->clear != NULL) gatherer->clear(state);
    }
  }
}

PsValue ps_groups_key_value(const PsGroups *groups, guint32 index, guint key) {
  const PsGroup *group = ps_groups_at(groups, index);
  if (group->missing >> key & 1) return (PsValue){0};
  if (lexicon_of(groups, key) != NULL)
    return ps_value_text(ps_lexicon_text(lexicon_of(groups, key), (guint32)group->keys[key]));
  return ps_value_from_ordinal(ps_grouping_key(groups->grouping, key)->type, group->keys[key],
                               groups->run->plan->schema->zone);
}

PsValue ps_groups_metric_value(const PsGroups *groups, guint32 index, guint metric) {
  const PsMetric *wanted = &g_array_index(groups->run->plan->metrics, PsMetric, metric);
  if (wanted->function == PS_COUNT_RECORDS)
    return ps_value_integer(ps_groups_at(groups, index)->n_records);
  return gatherer_of(groups, wanted->accumulator)
      ->finish(ps_groups_state(groups, index, wanted->accumulator), wanted,
               &groups->run->contexts[wanted->accumulator]);
}
