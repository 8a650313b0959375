/* Turns a batch of records into a segment: one SST file for each column family, ready to ingest.
 * It sorts the records by partition and `cluster_by`, and chooses dictionaries, widths and pair
 * rows. Beyond its input it needs about 80 bytes a record, plus one column's dictionary.
 * Threads: calls are independent and need no open shard, so a loader runs several at once. */
#pragma once
#include "storage/schema/ps-schema.h"
#include "storage/segment/ps-layout.h"

enum {
  PS_MAX_SEGMENT_RECORDS = 1 << 20,
  /* Partitions share a segment only while it stays this small, because the space of a replaced
   * partition is freed only when the whole segment is. */
  PS_MAX_SHARED_SEGMENT_RECORDS = 1 << 18,
};

/* Of one column in one segment. */
#define PS_MAX_SEGMENT_VALUES (1u << 28)

/* A load's serial number makes its segment ids and record numbers unique. */
enum { PS_MAX_LOAD_SEGMENTS = 1 << 23, PS_MAX_LOAD_SERIAL = (1 << 25) - 1 };

static inline guint64 ps_segment_id(guint64 load_serial, guint32 nth_segment) {
  return load_serial << 24 | nth_segment;
}

static inline guint64 ps_segment_serial(guint64 segment_id) {
  return segment_id >> 24;
}

/* @nth_record counts the load's records in input order, and stays below 2^38. */
static inline gint64 ps_record_number(guint64 load_serial, guint64 nth_record) {
  return (gint64)(load_serial << 38 | nth_record);
}

/* The values that one column has in the batch. All is borrowed. */
typedef struct {
  guint32 column_id;
  guint32 n_values;
  /* The record that each value belongs to, ascending; it repeats only in a multi-valued column.
   * NULL if every record has exactly one value. */
  const guint32 *records;
  const gint64 *ordinals; /* any type but text */
  /* Text: value i is texts[codes[i]]. @texts may be unsorted, repeat, and hold unused entries. */
  const guint32 *codes;
  const char *const *texts;
  guint32 n_texts;
} PsColumnValues;

typedef struct {
  guint64 id;
  const PsSchema *schema; /* sealed */
  guint32 n_records;      /* 1 to PS_MAX_SEGMENT_RECORDS, in any order */
  /* In any order; a column without values may be left out. The key, partition and record id
   * columns have one value for every record. */
  const PsColumnValues *columns;
  guint n_columns;
  gboolean omits_pairs;
} PsSegmentInput;

typedef enum { PS_FAMILY_INDEX, PS_FAMILY_DATA, PS_N_FAMILIES } PsFamily;

/* Where the records have gone. */
typedef struct {
  PsSegmentHeader header;
  guint32 *position_of; /* each of the input's */
} PsPlacing;

void ps_placing_clear(PsPlacing *placing);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PsPlacing, ps_placing_clear)

typedef void (*PsRowFunc)(PsFamily family, const GString *key, const GString *value, gpointer data);

/* Has @put called for each row, in each family's order, and fills the zeroed @placing. */
gboolean ps_segment_emit(const PsSegmentInput *input, PsRowFunc put, gpointer data,
                         PsPlacing *placing, GError **error);

/* Creates the files at @paths. The first also fills the zeroed @placing. */
gboolean ps_segment_write_placing(const PsSegmentInput *input,
                                  const char *const paths[PS_N_FAMILIES], PsPlacing *placing,
                                  GError **error);
gboolean ps_segment_write(const PsSegmentInput *input, const char *const paths[PS_N_FAMILIES],
                          GError **error);
