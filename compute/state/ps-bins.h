/* How many ordinals lie in each of some ranges: the form in which exact quantiles travel.
 *
 * A bin is 2^shift wide and starts at a multiple of that, so bins merge without error, and tell
 * exactly which bin holds a rank. The shift is the least that leaves few enough bins in use. At 0
 * they are the values themselves; otherwise the bins that matter are counted again, more finely.
 * All zeros is empty. Threads: one at a time. */
#pragma once
#include "compute/state/ps-budget.h"
#include "compute/state/ps-select.h"
#include "compute/state/ps-wire.h"

typedef struct {
  GArray *counts; /* nullable; private */
  guint shift;
} PsBins;

void ps_bins_clear(PsBins *bins);
gsize ps_bins_measure(const PsBins *bins);

static inline gboolean ps_bins_are_empty(const PsBins *bins) {
  return bins->counts == NULL || bins->counts->len == 0;
}

/* Counts the values of @runs in up to @most_bins (2 or more) further bins. If @within is not NULL,
 * values outside its bins are left out. */
void ps_bins_add(PsBins *bins, const PsValueRun *runs, const PsBins *within, gsize most_bins,
                 PsBudget *budget);
/* Leaves @other fit only to be cleared. */
void ps_bins_merge(PsBins *bins, PsBins *other);

/* Sorts the bins, and widens them until @most_bins are enough. What follows needs them sorted. */
void ps_bins_settle(PsBins *bins, gsize most_bins);

void ps_bins_put(const PsBins *bins, GString *out);
void ps_bins_take(PsBins *empty, PsReader *reader, PsBudget *budget);

guint64 ps_bins_count_values(const PsBins *bins);
/* Returns: the start of the bin that holds @rank. */
gint64 ps_bins_value_at(const PsBins *bins, guint64 rank);

/* Copies the bin that holds @rank to @wanted, unless it is there. */
void ps_bins_pick(const PsBins *bins, guint64 rank, PsBins *wanted);
/* Replaces the @wanted bins by @finer ones, after which only the picked ranks may be looked up.
 * Returns: FALSE if those are not finer, or count other values. */
gboolean ps_bins_refine(PsBins *bins, const PsBins *wanted, const PsBins *finer);
