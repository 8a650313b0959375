#include "storage/segment/ps-key-index.h"

#include "storage/segment/ps-key.h"
#include "storage/segment/ps-rows.h"

struct PsKeyIndex {
  GString *keys;
  gsize *starts;  /* of each record's key in @keys, and of the end */
  guint32 *slots; /* open addressing: a position + 1 */
  gsize slot_mask;
};

typedef struct {
  PsSegmentColumn column;
  const PsDatum *dictionary;
  const PsBlock *block;
} KeyColumn;

static void index_free(gpointer data) {
  PsKeyIndex *index = data;
  g_string_free(index->keys, TRUE);
  g_free(index->starts);
  g_free(index->slots);
  g_free(index);
}

static gboolean append_part(KeyColumn *part, guint32 position, PsPins *pins, GString *keys) {
  const PsSegmentColumn *column = &part->column;
  if (ps_column_is_list(column) || ps_column_has_gaps(column)) {
    ps_report_damage(column->segment->id, pins);
    return FALSE;
  }
  if (position == 0 && ps_column_has_dictionary(column))
    part->dictionary = ps_column_dictionary(column, pins);
  if (position % PS_BLOCK_RECORDS == 0)
    part->block = ps_column_block(column, position / PS_BLOCK_RECORDS, pins);
  if (pins->error != NULL) return FALSE;

  PsDatum datum = ps_column_decode(
      column, part->dictionary,
      ps_code_at(part->block->codes, column->coding.width, position % PS_BLOCK_RECORDS));
  if (column->coding.type.kind == PS_TEXT)
    ps_key_append_text(keys, datum.text);
  else
    ps_key_append_ordinal(keys, datum.ordinal);
  return TRUE;
}

static gboolean collect_keys(PsKeyIndex *index, const PsSegment *segment, const PsSchema *schema,
                             PsPins *pins) {
  g_autofree KeyColumn *parts = g_new0(KeyColumn, schema->key->len);
  for (guint i = 0; i < schema->key->len; i++)
    parts[i].column = ps_segment_column(
        segment, ps_schema_column(schema, g_array_index(schema->key, guint32, i)));
  for (guint32 position = 0; position < segment->header.n_records; position++) {
    for (guint i = 0; i < schema->key->len; i++)
      if (!append_part(&parts[i], position, pins, index->keys)) return FALSE;
    index->starts[position + 1] = index->keys->len;
  }
  return TRUE;
}

/* Partitions that share a segment often share keys too, so each hashes them differently. */
static gsize first_slot(const PsKeyIndex *index, const PsSegmentRange *range, const char *key,
                        gsize n_bytes) {
  return XXH3_64bits_withSeed(key, n_bytes, range->start) & index->slot_mask;
}

static void insert_range(PsKeyIndex *index, const PsSegmentRange *range) {
  for (guint32 position = range->start; position < range->start + range->n_records; position++) {
    gsize n_bytes;
    const char *key = ps_key_index_key_at(index, position, &n_bytes);
    gsize slot = first_slot(index, range, key, n_bytes);
    while (index->slots[slot] != 0) slot = (slot + 1) & index->slot_mask;
    index->slots[slot] = position + 1;
  }
}

const PsKeyIndex *ps_key_index_get(const PsSegment *segment, const PsSchema *schema, PsPins *pins) {
  PsCacheKey key = {.owner = segment->id, .kind = PS_CACHED_KEYS};
  PsKeyIndex *index = ps_cache_find(pins, &key);
  if (index != NULL) return index;

  const PsSegmentHeader *header = &segment->header;
  gsize n_slots = (gsize)2 << g_bit_storage(header->n_records);
  index = g_new(PsKeyIndex, 1);
  *index = (PsKeyIndex){g_string_new(NULL), g_new0(gsize, header->n_records + 1),
                        g_new0(guint32, n_slots), n_slots - 1};
  guint mark = ps_pins_mark(pins);
  gboolean has_keys = collect_keys(index, segment, schema, pins);
  ps_pins_release(pins, mark);
  if (!has_keys) {
    index_free(index);
    return NULL;
  }
  for (guint32 i = 0; i < header->n_ranges; i++) insert_range(index, &header->ranges[i]);
  gsize n_bytes =
      index->keys->allocated_len + header->n_records * sizeof(gsize) + n_slots * sizeof(guint32);
  return ps_cache_add(pins, &key, index, n_bytes, index_free);
}

const char *ps_key_index_key_at(const PsKeyIndex *index, guint32 position, gsize *n_bytes) {
  *n_bytes = index->starts[position + 1] - index->starts[position];
  return index->keys->str + index->starts[position];
}

gboolean ps_key_index_find(const PsKeyIndex *index, const PsSegmentRange *range, const char *key,
                           gsize n_bytes, guint32 *position) {
  for (gsize slot = first_slot(index, range, key, n_bytes); index->slots[slot] != 0;
       slot = (slot + 1) & index->slot_mask) {
    *position = index->slots[slot] - 1;
    if (*position - range->start >= range->n_records) continue;
    gsize n_stored;
    const char *stored = ps_key_index_key_at(index, *position, &n_stored);
    if (n_stored == n_bytes && memcmp(stored, key, n_bytes) == 0) return TRUE;
  }
  return FALSE;
}
