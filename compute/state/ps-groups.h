/* The groups of one grouping, each with its count of records and its accumulators' states.
 * A key is an ordinal or, for text, a lexicon id. Without keys there is always exactly one group.
 * Threads: one at a time. It borrows its run. */
#pragma once
#include "compute/state/ps-run.h"

/* The start of a group's row; the states follow. */
typedef struct {
  guint64 n_records;
  guint64 missing; /* a bit for each key, which is then 0 */
  gint64 keys[];
} PsGroup;

typedef struct {
  guint64 tag;    /* a lone key itself; otherwise a hash */
  guint32 number; /* of the group, plus 1 */
  guint32 is_key;
} PsGroupSlot;

typedef struct {
  PsRun *run;
  const PsGrouping *grouping;
  guint n_keys;
  gsize states_offset, row_bytes;
  guint32 n_groups, capacity;
  guint8 *rows; /* moves as groups are added */
  PsGroupSlot *slots;
  guint slot_shift; /* there are 2^(64 - slot_shift) */
} PsGroups;

void ps_groups_init(PsGroups *groups, PsRun *run, const PsGrouping *grouping);
void ps_groups_clear(PsGroups *groups);

static inline PsGroup *ps_groups_at(const PsGroups *groups, guint32 index) {
  return (PsGroup *)(groups->rows + index * groups->row_bytes);
}

static inline gpointer ps_groups_state(const PsGroups *groups, guint32 index, guint accumulator) {
  return (guint8 *)ps_groups_at(groups, index) + groups->states_offset +
         groups->run->state_offsets[accumulator];
}

/* Returns: the index of the group, which is added if it is new. */
guint32 ps_groups_find(PsGroups *groups, const gint64 *keys, guint64 missing);

/* The same, for a grouping with one key that is not missing. */
static inline guint32 ps_groups_find_one(PsGroups *groups, gint64 key) {
  const PsGroupSlot *slot = &groups->slots[(guint64)key * PS_GOLDEN_RATIO >> groups->slot_shift];
  return slot->tag == (guint64)key && slot->is_key ? slot->number - 1
                                                   : ps_groups_find(groups, &key, 0);
}

/* Starts fetching what ps_groups_find_one() will read. */
static inline void ps_groups_prefetch(const PsGroups *groups, gint64 key) {
  __builtin_prefetch(&groups->slots[(guint64)key * PS_GOLDEN_RATIO >> groups->slot_shift]);
}

/* @accumulator is a count, a sum or moments. */
void ps_groups_add_moments(PsGroups *groups, guint32 index, guint accumulator,
                           const PsMoments *moments);

/* Leaves @other fit only to be cleared. */
void ps_groups_merge(PsGroups *groups, PsGroups *other);

void ps_groups_put(const PsGroups *groups, GString *out);
/* Merges in what ps_groups_put() wrote, on any node, for the same plan. */
void ps_groups_take(PsGroups *groups, PsReader *reader);

PsValue ps_groups_key_value(const PsGroups *groups, guint32 index, guint key);
PsValue ps_groups_metric_value(const PsGroups *groups, guint32 index, guint metric);
