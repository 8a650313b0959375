/* A slice: the records that one segment holds of one partition, less those that later loads
 * and writes replaced. Segments are immutable, so replaced records are marked in a mask stored
 * apart. Ownership, failure and threads: as in ps-segment.h. */
#pragma once
#include "storage/segment/ps-segment.h"
#include "storage/value/ps-bits.h"

typedef struct {
  guint64 segment;
  guint64 mask_file; /* 0 if no record is dead; else the id that the mask is stored under */
  guint32 mask_number;
  guint32 shard;
  guint32 start, n_records; /* positions in the segment, dead ones included */
  guint32 n_dead;
  const guint64 *dead; /* NULL unless the mask is only in memory, under an id that is no file's */
} PsSlice;

/* By segment, then start. */
static inline int ps_slice_compare(const PsSlice *a, const PsSlice *b) {
  if (a->segment != b->segment) return a->segment < b->segment ? -1 : 1;
  return (a->start > b->start) - (a->start < b->start);
}

static inline guint32 ps_slice_n_live(const PsSlice *slice) {
  return slice->n_records - slice->n_dead;
}

/* The same, and then by mask. */
static inline int ps_slice_compare_masked(const PsSlice *a, const PsSlice *b) {
  int order = ps_slice_compare(a, b);
  return order != 0 ? order
         : a->mask_file != b->mask_file
             ? (a->mask_file > b->mask_file) - (a->mask_file < b->mask_file)
             : (a->mask_number > b->mask_number) - (a->mask_number < b->mask_number);
}

/* A load stores its masks in one file for each shard, under an id like a segment's. */
static inline guint64 ps_mask_file_id(guint64 load_serial, guint shard) {
  return ps_segment_id(load_serial, PS_MAX_LOAD_SEGMENTS + shard);
}

static inline gboolean ps_is_mask_file(guint64 id) {
  return id >= ps_segment_id(ps_segment_serial(id), PS_MAX_LOAD_SEGMENTS);
}

/* A mask has these words of a bitmap over the whole segment. */
static inline guint32 ps_slice_first_word(const PsSlice *slice) {
  return slice->start / 64;
}

static inline gsize ps_slice_n_words(const PsSlice *slice) {
  return ps_bits_n_words(slice->start + slice->n_records) - ps_slice_first_word(slice);
}

static inline gboolean ps_slice_is_dead(const PsSlice *slice, const guint64 *dead,
                                        guint32 position) {
  return ps_bits_get(dead, position - ps_slice_first_word(slice) * 64);
}

/* Returns: a set bit for each dead record. The slice must have some. */
const guint64 *ps_slice_dead(const PsSlice *slice, PsDatabase *shard, PsPins *pins);

/* Adds @dead to the mask file that @slice names. Masks must come in the order of their numbers. */
void ps_slice_write_dead(const PsSlice *slice, const guint64 *dead, PsSstWriter *file);
