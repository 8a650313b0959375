/* The groups of one grouping, each with its count of records and its accumulators' states.
 * A key is an ordinal or, for text, a lexicon id. Without keys there is always exactly one group.
 * Threads: one at a time. It borrows its run. */
#pragma once
#include "compute/state/ps-run.h"

/* The start of a group's row; the states follow. */
typedef struct {
  guint64 n_records;
  guint32 missing; /* a bit for each key, which is then 0 */
  guint32 n_cuts;  /* how many of the nodes that left groups out sent this one */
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
  guint64 n_total; /* if greater than n_groups: with those that were left out */
  guint8 *rows;    /* NULL at first; moves as groups are added */
  PsGroupSlot *slots;
  guint slot_shift; /* there are 2^(64 - slot_shift) */
} PsGroups;

void ps_groups_init(PsGroups *groups, PsRun *run, const PsGrouping *grouping);
void ps_groups_clear(PsGroups *groups);

/* About how much memory they hold. */
gsize ps_groups_measure(const PsGroups *groups);
/* The part of that which their states point to. */
gsize ps_groups_measure_states(const PsGroups *groups);

static inline PsGroup *ps_groups_at(const PsGroups *groups, guint32 index) {
  return (PsGroup *)(groups->rows + index * groups->row_bytes);
}

/* Whether a scan has added no record to them. */
static inline gboolean ps_groups_are_empty(const PsGroups *groups) {
  return groups->n_groups == 0 || (groups->n_keys == 0 && ps_groups_at(groups, 0)->n_records == 0);
}

static inline gpointer ps_groups_state(const PsGroups *groups, guint32 index, guint accumulator) {
  return (guint8 *)ps_groups_at(groups, index) + groups->states_offset +
         groups->run->state_offsets[accumulator];
}

/* NULL unless the key is text. */
static inline PsLexicon *ps_groups_lexicon(const PsGroups *groups, guint key) {
  return ps_run_lexicon(groups->run, ps_grouping_key(groups->grouping, key)->input);
}

/* Finds the group with the keys of @like, which is of the same run and grouping. */
gboolean ps_groups_look_up(const PsGroups *groups, const PsGroup *like, guint32 *index);

/* The same by the value of its one key, which is NULL for missing. */
gboolean ps_groups_look_up_value(const PsGroups *groups, const PsDatum *value, guint32 *index);

/* Makes room for @n_groups in all, which spares growing step by step. */
void ps_groups_reserve(PsGroups *groups, guint32 n_groups);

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

/* The same, but @other is left empty, and the budget gets back what its states held. */
void ps_groups_drain(PsGroups *groups, PsGroups *other);

/* Merges in one group of @other, which must then be dropped from there. */
void ps_groups_move(PsGroups *groups, PsGroups *other, guint32 other_index);

/* Drops all groups but those with the guint32 @indexes. One without keys stays. */
void ps_groups_keep(PsGroups *groups, const GArray *indexes);

/* Which states travel with the groups' keys and counts. */
typedef enum {
  PS_DETAIL_NONE,
  PS_DETAIL_SAMPLES, /* those of exact quantiles */
  PS_DETAIL_ORDER,   /* those that order the groups */
  PS_DETAIL_ALL,
} PsDetail;

gboolean ps_groups_have(const PsGroups *groups, PsDetail detail, guint accumulator);

void ps_groups_put(const PsGroups *groups, PsDetail detail, GString *out);
/* Merges in what ps_groups_put() wrote, on any node, for the same plan. @reader also fails if the
 * run passes a limit. */
void ps_groups_take(PsGroups *groups, PsDetail detail, PsReader *reader);

PsValue ps_groups_key_value(const PsGroups *groups, guint32 index, guint key);
PsValue ps_groups_metric_value(const PsGroups *groups, guint32 index, guint metric);
