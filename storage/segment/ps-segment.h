/* Reading a segment: its header, and its columns as dictionaries and blocks of codes.
 *
 * All that is returned is borrowed from the cache through @pins. On failure a function returns NULL
 * and leaves the reason in pins->error.
 * Threads: any; all that is returned is immutable. */
#pragma once
#include "storage/cache/ps-cache.h"
#include "storage/segment/ps-layout.h"
#include "storage/segment/ps-segment-writer.h"
#include "storage/shard/ps-database.h"

typedef struct {
  guint64 id;
  PsDatabase *shard;
  PsSegmentHeader header;
} PsSegment;

const PsSegment *ps_segment_get(PsDatabase *shard, guint64 id, PsPins *pins);

/* One column of one segment, seen in the type that the table has now. If a later load widened that
 * type, values are converted as they are decoded, and pair rows and summaries are not offered.
 * A column without values appears as an empty list. */
typedef struct {
  const PsSegment *segment;
  const PsStoredColumn *stored;
  PsStoredColumn coding; /* describes what is decoded */
  int carried;           /* its index among the measures that pair rows carry, or -1 */
} PsSegmentColumn;

PsSegmentColumn ps_segment_column(const PsSegment *segment, const PsColumn *column);

/* Whether the segment's values of @column all keep their value in its type. */
gboolean ps_segment_fits(const PsSegment *segment, const PsColumn *column);

static inline gboolean ps_column_is_widened(const PsSegmentColumn *column) {
  return !ps_type_equal(column->stored->type, column->coding.type);
}

static inline gboolean ps_column_is_list(const PsSegmentColumn *column) {
  return (column->coding.flags & PS_STORED_LIST) != 0;
}

static inline gboolean ps_column_has_gaps(const PsSegmentColumn *column) {
  return ps_stored_has_gaps(&column->coding, column->segment->header.n_records);
}

static inline gboolean ps_column_has_dictionary(const PsSegmentColumn *column) {
  return (column->coding.flags & PS_STORED_DICTIONARY) != 0;
}

/* Returns: the value of each code. The column must have a dictionary. */
const PsDatum *ps_column_dictionary(const PsSegmentColumn *column, PsPins *pins);

/* @dictionary is NULL if the column has none. */
static inline PsDatum ps_column_decode(const PsSegmentColumn *column, const PsDatum *dictionary,
                                       guint64 code) {
  return dictionary != NULL ? dictionary[code]
                            : (PsDatum){.ordinal = (gint64)((guint64)column->coding.min + code)};
}

/* A column's part of PS_BLOCK_RECORDS records. Here positions count from the block's start. */
typedef struct {
  guint32 n_codes;
  const void *codes;        /* aligned, and padded with zeros to a multiple of 64 codes */
  const guint32 *positions; /* lists only: the record of each code, ascending */
  const guint64 *present;   /* columns with gaps only: a bit for each record that has a value */
} PsBlock;

const PsBlock *ps_column_block(const PsSegmentColumn *column, guint32 block, PsPins *pins);

/* Sets [@from, @to) to the indexes of the codes of the record at @position. Ascending calls on a
 * list are quickest if each leaves @to as the last one set it; otherwise it must be 0. */
void ps_block_find(const PsSegmentColumn *column, const PsBlock *block, guint32 position,
                   guint32 *from, guint32 *to);
