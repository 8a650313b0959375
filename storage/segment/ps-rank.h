/* Sorting for the segment writer. It is by radix, because comparison sorts and hash tables of a
 * segment's size spend their time on mispredicted branches and cache misses. Threads: any. */
#pragma once
#include "storage/segment/ps-layout.h"
#include "storage/segment/ps-segment-writer.h"

typedef struct {
  guint64 key;
  guint32 index; /* of whatever has the key */
} PsIndexedKey;

/* Stably, in one pass for every 11 bits in which the keys differ. */
void ps_sort_items(PsIndexedKey *items, guint32 n_items);

/* A column's distinct values in order, and each value's index among them. All zeros is none. */
typedef struct {
  PsDatum *sorted; /* borrows the column's texts */
  guint32 n_distinct;
  guint32 *ranks;
} PsRanking;

/* @values has at least one. */
PsRanking ps_rank_values(PsType type, const PsColumnValues *values);

void ps_ranking_clear(PsRanking *ranking);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PsRanking, ps_ranking_clear)
