/* What the decoders of a segment's rows share. Private to storage/segment. */
#pragma once
#include "storage/segment/ps-segment.h"

/* Reads one row, and says why not in @pins if it is unreadable or missing.
 * Returns: (transfer full): the bytes that @reader then reads, or NULL. */
GBytes *ps_row_read(const PsSegment *segment, PsFamily family, const GString *key, PsPins *pins,
                    PsReader *reader);
GBytes *ps_numbered_row_read(const PsSegment *segment, PsFamily family, guint32 column,
                             PsRowTag tag, guint32 number, PsPins *pins, PsReader *reader);

/* One allocation that holds a decoded row: a struct and its arrays, each aligned for vectors. */
typedef struct {
  guint8 *bytes;
  gsize n_bytes, n_used;
} PsParcel;

/* @n_bytes is the total of at most @n_parts parts. */
PsParcel ps_parcel_init(gsize n_bytes, guint n_parts);
gpointer ps_parcel_take(PsParcel *parcel, gsize n_bytes);

/* Gives the parcel to the cache if @is_sound. Otherwise frees it, reports the damage in @pins and
 * returns NULL. */
gpointer ps_parcel_finish(PsParcel *parcel, gboolean is_sound, const PsCacheKey *key, PsPins *pins);

/* Reads the count that ps_put_data() wrote, and adds to @n_bytes the room that the rest needs. */
guint32 ps_take_data_count(PsReader *reader, PsType type, gsize *n_bytes);
/* Reads the rest into two parts of @parcel. */
PsDatum *ps_take_data(PsReader *reader, PsType type, guint32 n_data, PsParcel *parcel);

/* A row that holds nothing but sorted values: a dictionary or a directory. */
typedef struct {
  guint32 n_data;
  PsDatum *data;
} PsSortedData;

const PsSortedData *ps_sorted_data_get(const PsSegmentColumn *column, PsRowTag tag, PsPins *pins);

gboolean ps_codes_are_within(const void *codes, guint width, gsize n_codes, guint64 greatest);

void ps_report_damage(guint64 segment, PsPins *pins);
