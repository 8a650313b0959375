#include "compute/state/ps-groups.h"

enum { FIRST_CAPACITY = 16, SLOTS_PER_GROUP = 2 };

static gsize slot_mask(const PsGroups *groups) {
  return G_MAXUINT64 >> groups->slot_shift;
}

static gsize first_slot(const PsGroups *groups, guint64 tag) {
  return tag * PS_GOLDEN_RATIO >> groups->slot_shift;
}

static void grow(PsGroups *groups, guint32 capacity) {
  g_autofree PsGroupSlot *old_slots = groups->capacity > 0 ? groups->slots : NULL;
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

/* Of thousands of facets most stay empty, so nothing is allocated until there is a group. */
void ps_groups_init(PsGroups *groups, PsRun *run, const PsGrouping *grouping) {
  static const PsGroupSlot no_slots[2];
  guint n_keys = grouping->keys->len;
  gsize states_offset = ps_round_up(sizeof(PsGroup) + n_keys * sizeof(gint64), _Alignof(PsInt128));
  *groups =
      (PsGroups){.run = run,
                 .grouping = grouping,
                 .n_keys = n_keys,
                 .states_offset = states_offset,
                 .row_bytes = states_offset + run->state_offsets[run->plan->accumulators->len],
                 .slots = (PsGroupSlot *)no_slots,
                 .slot_shift = 63};
  if (n_keys > 0) return;
  grow(groups, 2);
  ps_groups_find(groups, &(gint64){0}, 0);
}

void ps_groups_reserve(PsGroups *groups, guint32 n_groups) {
  if (n_groups > groups->capacity) grow(groups, MAX(1u << g_bit_storage(n_groups), FIRST_CAPACITY));
}

static const PsGatherer *gatherer_of(const PsGroups *groups, guint accumulator) {
  return ps_gatherer(ps_plan_accumulator(groups->run->plan, accumulator)->kind);
}

static void clear_states(PsGroups *groups) {
  for (guint k = 0; k < groups->run->plan->accumulators->len; k++)
    for (guint32 i = 0; gatherer_of(groups, k)->clear != NULL && i < groups->n_groups; i++)
      gatherer_of(groups, k)->clear(ps_groups_state(groups, i, k));
}

void ps_groups_clear(PsGroups *groups) {
  if (groups->capacity == 0) return;
  clear_states(groups);
  g_free(groups->rows);
  g_free(groups->slots);
}

gsize ps_groups_measure(const PsGroups *groups) {
  return groups->capacity * (groups->row_bytes + SLOTS_PER_GROUP * sizeof(PsGroupSlot)) +
         ps_groups_measure_states(groups);
}

gsize ps_groups_measure_states(const PsGroups *groups) {
  gsize n_bytes = 0;
  for (guint k = 0; k < groups->run->plan->accumulators->len; k++)
    for (guint32 i = 0; gatherer_of(groups, k)->measure != NULL && i < groups->n_groups; i++)
      n_bytes += gatherer_of(groups, k)->measure(ps_groups_state(groups, i, k));
  return n_bytes;
}

static gboolean has_keys(const PsGroups *groups, guint32 index, const gint64 *keys,
                         guint64 missing) {
  const PsGroup *group = ps_groups_at(groups, index);
  gboolean is_same = group->missing == missing;
  for (guint i = 0; i < groups->n_keys; i++) is_same &= group->keys[i] == keys[i];
  return is_same;
}

/* Returns: the group's slot, or else the free one that @filling is for. */
static inline PsGroupSlot *find_slot(const PsGroups *groups, const gint64 *keys, guint64 missing,
                                     PsGroupSlot *filling) {
  guint32 is_key = groups->n_keys == 1 && missing == 0;
  guint64 tag = is_key ? (guint64)keys[0] : missing;
  for (guint i = 0; !is_key && i < groups->n_keys; i++)
    tag = ps_mix_bits(tag + (guint64)keys[i]) + 1;
  *filling = (PsGroupSlot){tag, groups->n_groups + 1, is_key};

  for (gsize at = first_slot(groups, tag);; at = (at + 1) & slot_mask(groups)) {
    PsGroupSlot *slot = &groups->slots[at];
    if (slot->number == 0 || (slot->tag == tag && slot->is_key == is_key &&
                              (is_key || has_keys(groups, slot->number - 1, keys, missing))))
      return slot;
  }
}

gboolean ps_groups_look_up(const PsGroups *groups, const PsGroup *like, guint32 *index) {
  guint32 number = find_slot(groups, like->keys, like->missing, &(PsGroupSlot){0})->number;
  *index = number - 1;
  return number != 0;
}

gboolean ps_groups_look_up_value(const PsGroups *groups, const PsDatum *value, guint32 *index) {
  PsLexicon *lexicon = ps_groups_lexicon(groups, 0);
  gint64 key = value == NULL     ? 0
               : lexicon != NULL ? ps_lexicon_look_up(lexicon, value->text)
                                 : value->ordinal;
  guint32 number = find_slot(groups, &key, value == NULL, &(PsGroupSlot){0})->number;
  *index = number - 1;
  return number != 0;
}

guint32 ps_groups_find(PsGroups *groups, const gint64 *keys, guint64 missing) {
  if (groups->n_groups == groups->capacity) grow(groups, MAX(groups->capacity * 2, FIRST_CAPACITY));
  PsGroupSlot filling, *slot = find_slot(groups, keys, missing, &filling);
  if (slot->number != 0) return slot->number - 1;

  PsGroup *group = memset(ps_groups_at(groups, groups->n_groups), 0, groups->row_bytes);
  group->missing = (guint32)missing;
  memcpy(group->keys, keys, groups->n_keys * sizeof *keys);
  *slot = filling;
  return groups->n_groups++;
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

void ps_groups_move(PsGroups *groups, PsGroups *other, guint32 other_index) {
  const PsRun *run = groups->run;
  const PsGroup *group = ps_groups_at(other, other_index);
  guint32 index = ps_groups_find(groups, group->keys, group->missing);
  ps_groups_at(groups, index)->n_records += group->n_records;
  ps_groups_at(groups, index)->n_cuts += group->n_cuts;
  for (guint k = 0; k < run->plan->accumulators->len; k++)
    gatherer_of(groups, k)->merge(ps_groups_state(groups, index, k),
                                  ps_groups_state(other, other_index, k), &run->contexts[k]);
}

void ps_groups_merge(PsGroups *groups, PsGroups *other) {
  for (guint32 i = 0; i < other->n_groups; i++) ps_groups_move(groups, other, i);
}

void ps_groups_drain(PsGroups *groups, PsGroups *other) {
  if (groups->n_groups < other->n_groups) {
    PsGroups fewer = *groups;
    *groups = *other;
    *other = fewer;
  }
  ps_groups_merge(groups, other);
  ps_budget_charge(&other->run->budget, -(gssize)ps_groups_measure(other));
  ps_groups_clear(other);
  ps_groups_init(other, other->run, other->grouping);
}

void ps_groups_keep(PsGroups *groups, const GArray *indexes) {
  if (groups->n_keys == 0 || indexes->len == groups->n_groups) return;
  PsGroups all = *groups;
  ps_groups_init(groups, all.run, all.grouping);
  for (guint i = 0; i < indexes->len; i++)
    ps_groups_move(groups, &all, g_array_index(indexes, guint32, i));
  ps_groups_clear(&all);
}

PsValue ps_groups_key_value(const PsGroups *groups, guint32 index, guint key) {
  const PsGroup *group = ps_groups_at(groups, index);
  if (group->missing >> key & 1) return (PsValue){0};
  if (ps_groups_lexicon(groups, key) != NULL)
    return ps_value_text(
        ps_lexicon_text(ps_groups_lexicon(groups, key), (guint32)group->keys[key]));
  return ps_value_from_ordinal(ps_grouping_key(groups->grouping, key)->type, group->keys[key],
                               groups->run->plan->schema->zone);
}

PsValue ps_groups_metric_value(const PsGroups *groups, guint32 index, guint metric) {
  const PsMetric *wanted = ps_plan_metric(groups->run->plan, metric);
  if (wanted->function == PS_COUNT_RECORDS)
    return ps_value_integer(ps_groups_at(groups, index)->n_records);
  return gatherer_of(groups, wanted->accumulator)
      ->finish(ps_groups_state(groups, index, wanted->accumulator), wanted,
               &groups->run->contexts[wanted->accumulator]);
}
