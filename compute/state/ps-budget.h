/* The memory that one query has taken for its states. Charging never fails: the query checks its
 * budget between batches, so it can overshoot by what one batch adds. Threads: any. */
#pragma once
#include <glib.h>
#include <stdatomic.h>

typedef struct {
  _Atomic gssize used_bytes;
  gssize limit_bytes;
} PsBudget;

/* @n_bytes is negative for memory given back. */
static inline void ps_budget_charge(PsBudget *budget, gssize n_bytes) {
  atomic_fetch_add_explicit(&budget->used_bytes, n_bytes, memory_order_relaxed);
}

static inline gboolean ps_budget_is_exceeded(const PsBudget *budget) {
  return budget->used_bytes > budget->limit_bytes;
}
