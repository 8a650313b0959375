/* The side of a view that reads segments. It answers a question for some shards with a page, which
 * ps_view_page_merge() joins with those of the others. Threads: any. */
#pragma once
#include "compute/state/ps-run.h"
#include "compute/view/ps-view-page.h"
#include "compute/view/ps-view-question.h"
#include "storage/shard/ps-shard-set.h"

typedef struct {
  PsReadView view;   /* resolved for the shards */
  PsShardSet shards; /* no other is read */
  const PsKernels *kernels;
  PsLimits limits;
} PsViewSource;

/* A page says where it ends only if more rows may follow.
 * Returns: (transfer full): the page, or NULL. */
typedef PsViewPage *PsViewRead(const PsViewSource *source, const PsViewQuestion *question,
                               GError **error);

/* The record that the key names, if there is one, with the cells of the qualifiers. */
PsViewRead ps_view_read_record;

/* The first records within the range of the partition that the key names, with those cells. */
PsViewRead ps_view_read_records;

/* The keys of the first pairs within the range of the column, which must exist. Segments also list
 * the values of dead records and of replaced partitions, so some may have no record. */
PsViewRead ps_view_read_values;

/* The `index` or `data` chunks of the key that the qualifiers name, from the first of the range on.
 * Each is a row of one cell, with the chunk's name as its key. */
PsViewRead ps_view_read_chunks;
