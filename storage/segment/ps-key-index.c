#include "storage/segment/ps-key-index.h"

#include "storage/segment/ps-key.h"
#include "storage/segment/ps-rows.h"

/* A slot has a position + 1, and above that some bits of its key's hash, which spare a search from
 * reading the keys that it passes. */
#define POSITION_BITS ((guint32)2 * PS_MAX_SEGMENT_RECORDS - 1)

struct PsKeyIndex {
  GString *keys;
  gsize *starts; /* of each record's key in @keys, and of the end; NULL if all have @key_bytes */
  gsize key_bytes;
  guint32 *slots; /* open addressing */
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
  guint n_parts = MAX(schema->key->len, 1);
  g_autofree KeyColumn *parts = g_new0(KeyColumn, n_parts);
  for (guint i = 0; i < n_parts; i++) {
    guint32 id =
        schema->key->len > 0 ? g_array_index(schema->key, guint32, i) : PS_RECORD_NUMBER_COLUMN;
    parts[i].column = ps_segment_column(segment, ps_schema_column(schema, id));
    if (parts[i].column.coding.type.kind == PS_TEXT && index->starts == NULL)
      index->starts = g_new0(gsize, segment->header.n_records + 1);
  }
  for (guint32 position = 0; position < segment->header.n_records; position++) {
    for (guint i = 0; i < n_parts; i++)
      if (!append_part(&parts[i], position, pins, index->keys)) return FALSE;
    if (index->starts != NULL) index->starts[position + 1] = index->keys->len;
  }
  index->key_bytes = n_parts * sizeof(gint64);
  return TRUE;
}

/* Partitions that share a segment often share keys too, so each hashes them differently. */
static guint64 hash_within(const PsSegmentRange *range, guint64 key_hash) {
  return ps_mix_bits(key_hash + range->start);
}

static guint32 tag_of(guint64 hash) {
  return (guint32)(hash >> 32) & ~POSITION_BITS;
}

static void insert_range(PsKeyIndex *index, const PsSegmentRange *range) {
  enum { RUN = 32 }; /* their slots are fetched side by side */
  for (guint32 first = range->start, end = first + range->n_records; first < end; first += RUN) {
    guint64 hashes[RUN];
    guint32 n_keys = MIN(RUN, end - first);
    for (guint32 i = 0; i < n_keys; i++) {
      gsize n_bytes;
      const char *key = ps_key_index_key_at(index, first + i, &n_bytes);
      hashes[i] = hash_within(range, XXH3_64bits(key, n_bytes));
      __builtin_prefetch(&index->slots[hashes[i] & index->slot_mask]);
    }
    for (guint32 i = 0; i < n_keys; i++) {
      gsize slot = hashes[i] & index->slot_mask;
      while (index->slots[slot] != 0) slot = (slot + 1) & index->slot_mask;
      index->slots[slot] = tag_of(hashes[i]) | (first + i + 1);
    }
  }
}

const PsKeyIndex *ps_key_index_get(const PsSegment *segment, const PsSchema *schema, PsPins *pins) {
  PsCacheKey key = {.owner = segment->id, .kind = PS_CACHED_KEYS};
  PsKeyIndex *index = ps_cache_find(pins, &key);
  if (index != NULL) return index;

  const PsSegmentHeader *header = &segment->header;
  gsize n_slots = (gsize)2 << g_bit_storage(header->n_records);
  index = g_new(PsKeyIndex, 1);
  *index = (PsKeyIndex){g_string_new(NULL), .slots = g_new0(guint32, n_slots), n_slots - 1};
  guint mark = ps_pins_mark(pins);
  gboolean has_keys = collect_keys(index, segment, schema, pins);
  ps_pins_release(pins, mark);
  if (!has_keys) {
    index_free(index);
    return NULL;
  }
  for (guint32 i = 0; i < header->n_ranges; i++) insert_range(index, &header->ranges[i]);
  gsize n_bytes = index->keys->allocated_len + n_slots * sizeof(guint32) +
                  (index->starts != NULL ? header->n_records * sizeof(gsize) : 0);
  return ps_cache_add(pins, &key, index, n_bytes, index_free);
}

const char *ps_key_index_key_at(const PsKeyIndex *index, guint32 position, gsize *n_bytes) {
  const gsize *starts = index->starts;
  *n_bytes = starts != NULL ? starts[position + 1] - starts[position] : index->key_bytes;
  return index->keys->str + (starts != NULL ? starts[position] : position * index->key_bytes);
}

void ps_key_index_expect(const PsKeyIndex *index, const PsSegmentRange *range, guint64 key_hash,
                         gboolean is_imminent) {
  guint64 hash = hash_within(range, key_hash);
  __builtin_prefetch(&index->slots[hash & index->slot_mask]);
  for (gsize slot = hash & index->slot_mask; is_imminent && index->slots[slot] != 0;
       slot = (slot + 1) & index->slot_mask) {
    if ((index->slots[slot] & ~POSITION_BITS) != tag_of(hash)) continue;
    guint32 position = (index->slots[slot] & POSITION_BITS) - 1;
    __builtin_prefetch(index->starts != NULL ? (const char *)&index->starts[position]
                                             : index->keys->str + position * index->key_bytes);
    return;
  }
}

gboolean ps_key_index_find(const PsKeyIndex *index, const PsSegmentRange *range, const char *key,
                           gsize n_bytes, guint32 *position) {
  guint64 hash = hash_within(range, XXH3_64bits(key, n_bytes));
  for (gsize slot = hash & index->slot_mask; index->slots[slot] != 0;
       slot = (slot + 1) & index->slot_mask) {
    *position = (index->slots[slot] & POSITION_BITS) - 1;
    if ((index->slots[slot] & ~POSITION_BITS) != tag_of(hash) ||
        *position - range->start >= range->n_records)
      continue;
    gsize n_stored;
    const char *stored = ps_key_index_key_at(index, *position, &n_stored);
    if (n_stored == n_bytes && memcmp(stored, key, n_bytes) == 0) return TRUE;
  }
  return FALSE;
}
