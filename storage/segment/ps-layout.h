/* How a segment is laid out: what its writer and its readers agree on. docs/disk-format.md has the
 * bytes.
 *
 * Every column is an array of fixed-width unsigned *codes* that sort as their values do: an index
 * into the segment's sorted dictionary, or else the distance from the column's least ordinal.
 * Threads: plain data. */
#pragma once
#include "storage/value/ps-datum.h"
#include "storage/value/ps-moments.h"

enum {
  PS_BLOCK_RECORDS =
      1 << 16, /* columns are stored, cached and scanned this many records at a time */
  PS_MAX_CARRIED_MEASURES = 8,
};

typedef enum {
  /* Holds only the values that exist, each with its record's position. Otherwise there is one code
   * for each record, and max_code + 1 means missing. */
  PS_STORED_LIST = 1 << 0,
  PS_STORED_REPEATS = 1 << 1, /* a list in which some record has several values */
  PS_STORED_DICTIONARY = 1 << 2,
  PS_STORED_PAIRS = 1 << 3,
  PS_STORED_COPIES = 1 << 4, /* its narrow pairs carry the measures */
} PsStoredFlags;

typedef struct {
  guint32 id;
  PsType type;
  guint8 width; /* of a code: 1, 2, 4 or 8 bytes */
  guint8 flags; /* PsStoredFlags */
  guint32 n_values;
  guint32 filled_blocks; /* a bit for each block that is stored */
  guint64 max_code;
  gint64 min, max; /* ordinals; 0 for text */
} PsStoredColumn;

/* The records of one partition. */
typedef struct {
  char *partition;
  guint32 start, n_records;
} PsSegmentRange;

typedef struct {
  guint32 n_records;
  guint32 n_ranges, n_columns, n_carried;
  PsSegmentRange *ranges;
  PsStoredColumn *columns; /* by id; a column without values is absent */
  /* The measures that pair rows summarise (unless doubles) and copy, as indexes into @columns. */
  guint32 carried[PS_MAX_CARRIED_MEASURES];
  PsMoments summary[PS_MAX_CARRIED_MEASURES]; /* of all records */
} PsSegmentHeader;

void ps_segment_header_clear(PsSegmentHeader *header);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PsSegmentHeader, ps_segment_header_clear)
void ps_put_segment_header(GString *out, const PsSegmentHeader *header);
/* Returns FALSE if the header is malformed; it must be cleared either way. */
gboolean ps_take_segment_header(PsReader *reader, PsSegmentHeader *header);

static inline guint ps_width_for(guint64 greatest_code) {
  return greatest_code <= G_MAXUINT8    ? 1
         : greatest_code <= G_MAXUINT16 ? 2
         : greatest_code <= G_MAXUINT32 ? 4
                                        : 8;
}

static inline guint64 ps_code_at(const void *codes, guint width, gsize index) {
  switch (width) {
    case 1:
      return ((const guint8 *)codes)[index];
    case 2:
      return ((const guint16 *)codes)[index];
    case 4:
      return ((const guint32 *)codes)[index];
    default:
      return ((const guint64 *)codes)[index];
  }
}

/* Whether some of a dense column's codes mean missing. */
static inline gboolean ps_stored_has_gaps(const PsStoredColumn *column, guint32 n_records) {
  return !(column->flags & PS_STORED_LIST) && column->n_values < n_records;
}

/* A count, then texts one after another or ordinals in planes. */
void ps_put_data(GString *out, PsType type, const PsDatum *data, guint32 n_data);

/* Row keys. Each function replaces the content of @key. */
typedef enum {
  PS_ROW_BLOCK = 'b',
  PS_ROW_DICTIONARY = 'd',
  PS_ROW_HEADER = 'h',
  PS_ROW_DEAD = 'm',
  PS_ROW_PAIRS = 'p',
  PS_ROW_DIRECTORY = 'r',
} PsRowTag;

#define PS_HEADER_COLUMN G_MAXUINT32

void ps_row_key(GString *key, guint64 segment, guint32 column, PsRowTag tag, guint32 number);
void ps_pair_row_key(GString *key, guint64 segment, const PsStoredColumn *column, PsDatum first,
                     guint32 page);
