/* A set of 64-bit numbers: a hash table, or a bitmap once they lie close enough together.
 * All zeros is the empty set. Threads: one at a time. */
#pragma once
#include "compute/state/ps-budget.h"
#include "storage/value/ps-bits.h"
#include "storage/value/ps-bytes.h"

typedef struct {
  guint64 *words;
  gsize n_words;
  guint64 base, n_bits; /* of a bitmap; n_bits is 0 for a table */
  gsize n_hashed;       /* of a table: its members but 0, which marks an empty slot */
  gboolean has_zero;
} PsSet;

void ps_set_clear(PsSet *set);

/* The memory that it holds. */
static inline gsize ps_set_measure(const PsSet *set) {
  return set->n_words * sizeof(guint64);
}

/* Keeps numbers on either side of zero close together, so that they can share a bitmap. */
static inline guint64 ps_set_member_of(gint64 ordinal) {
  return (guint64)ordinal ^ (guint64)1 << 63;
}

static inline gint64 ps_set_ordinal_of(guint64 member) {
  return (gint64)(member ^ (guint64)1 << 63);
}

void ps_set_add_slowly(PsSet *set, guint64 member, PsBudget *budget);

static inline void ps_set_add(PsSet *set, guint64 member, PsBudget *budget) {
  if (member - set->base < set->n_bits)
    ps_bits_set(set->words, member - set->base);
  else
    ps_set_add_slowly(set, member, budget);
}

/* Leaves @other with unspecified members. */
void ps_set_merge(PsSet *set, PsSet *other, PsBudget *budget);

guint64 ps_set_size(const PsSet *set);

/* Visits the members in no particular order. @cursor starts at 0. */
gboolean ps_set_next(const PsSet *set, guint64 *cursor, guint64 *member);

/* As a bitmap or as the gaps between members, whichever is likely to be smaller. */
void ps_set_put(const PsSet *set, GString *out);
void ps_set_take(PsSet *empty, PsReader *reader, PsBudget *budget);
