/* Finds values by rank without sorting them, in about one pass. Threads: any. */
#pragma once
#include "compute/kernels/ps-kernels.h"

typedef struct PsValueRun PsValueRun;
struct PsValueRun {
  PsValueRun *next;
  guint32 n_values, capacity;
  gint64 values[];
};

/* Sets @low to the value that would be at @rank if the @count values of @runs were sorted, and
 * @high to the one after it, or to the same if it is the last. */
void ps_select_neighbours(const PsKernels *kernels, const PsValueRun *runs, guint64 count,
                          guint64 rank, gint64 *low, gint64 *high);
