/* Puts groups in their grouping's order. Threads: one at a time for the groups. */
#pragma once
#include "compute/state/ps-groups.h"

/* The groups that an answer is made from, those before its offset included. */
static inline guint64 ps_grouping_n_wanted(const PsGrouping *grouping) {
  return grouping->limit + grouping->offset;
}

/* Orders two values of @term. Nulls come last in either direction. */
int ps_order_compare(const PsOrder *term, const PsValue *a, const PsValue *b);

/* Returns: (transfer full): the guint32 indexes of the wanted groups by the order's first @n_terms,
 * in order, and then of those that tie with the last; or NULL if the run is past a limit. */
GArray *ps_groups_rank(const PsGroups *groups, guint n_terms, GError **error);
