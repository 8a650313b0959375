#include "server/load/ps-column.h"

#include <xxhash.h>

enum { FIRST_CAPACITY = 8, SHORT_CELL_BYTES = 16 };

void ps_column_builder_clear(PsColumnBuilder *builder) {
  g_free(builder->records);
  g_free(builder->codes);
  g_free(builder->ordinals);
  g_free(builder->entries);
  g_free(builder->bytes);
  g_free(builder->slots);
  g_free(builder->cells);
}

static inline guint64 load(const char *bytes, gsize n_bytes) {
  guint64 word = 0;
  memcpy(&word, bytes, n_bytes);
  return word;
}

static inline PsDictionaryEntry entry_for(char kind, const char *text, guint32 length) {
  PsDictionaryEntry entry = {.size_and_kind = length << 8 | (guchar)kind};
  if (length >= 8) {
    entry.head = load(text, 8);
    entry.tail =
        length <= SHORT_CELL_BYTES ? load(text + length - 8, 8) : XXH3_64bits(text, length);
  } else if (length >= 4) {
    entry.head = load(text, 4);
    entry.tail = load(text + length - 4, 4);
  } else if (length > 0) {
    entry.head = load(text, 1) | load(text + length / 2, 1) << 8;
    entry.tail = load(text + length - 1, 1);
  }
  return entry;
}

static inline guint32 hash_of(const PsDictionaryEntry *entry) {
  const guint64 golden = G_GUINT64_CONSTANT(0x9E3779B97F4A7C15);
  PsUint128 mixed =
      (PsUint128)((entry->head + entry->size_and_kind) * golden ^ entry->tail) * golden;
  guint64 folded = (guint64)(mixed >> 64) ^ (guint64)mixed;
  return (guint32)(folded * golden >> 32);
}

void ps_column_builder_reserve_cells(PsColumnBuilder *builder, guint32 n_cells) {
  if (n_cells <= builder->cells_capacity) return;
  builder->cells_capacity = 1u << g_bit_storage(MAX(n_cells, FIRST_CAPACITY) - 1);
  builder->entries = g_renew(PsDictionaryEntry, builder->entries, builder->cells_capacity);
  if (builder->keeps_repeats) return;
  /* A small table stays sparse, since each collision is a mispredicted branch. */
  guint32 n_slots = builder->cells_capacity * (builder->cells_capacity <= 256    ? 8
                                               : builder->cells_capacity <= 8192 ? 4
                                                                                 : 2);
  g_free(builder->slots);
  builder->slots = g_new0(guint32, n_slots);
  builder->slot_mask = n_slots - 1;
  for (guint32 code = 0; code < builder->n_cells; code++) {
    guint32 hash = hash_of(&builder->entries[code]), slot = hash & builder->slot_mask;
    while (builder->slots[slot] != 0) slot = (slot + 1) & builder->slot_mask;
    builder->slots[slot] = (hash & ~builder->slot_mask) | (code + 1);
  }
}

static guint32 append_cell(PsColumnBuilder *builder, PsDictionaryEntry entry, const char *text,
                           guint32 length) {
  entry.offset = (guint32)builder->n_bytes;
  builder->n_bytes += length + 2;
  if (builder->n_bytes > builder->bytes_capacity) {
    builder->bytes_capacity = builder->n_bytes * 2;
    builder->bytes = g_realloc(builder->bytes, builder->bytes_capacity);
  }
  char *cell = builder->bytes + entry.offset;
  cell[0] = (char)entry.size_and_kind;
  memcpy(cell + 1, text, length);
  cell[length + 1] = '\0';
  builder->entries[builder->n_cells] = entry;
  return builder->n_cells++;
}

guint32 ps_column_builder_intern(PsColumnBuilder *builder, char kind, const char *text,
                                 guint32 length) {
  if (G_UNLIKELY(builder->n_cells == builder->cells_capacity))
    ps_column_builder_reserve_cells(builder, builder->n_cells + 1);
  PsDictionaryEntry wanted = entry_for(kind, text, length);
  if (builder->keeps_repeats) return append_cell(builder, wanted, text, length);

  guint32 hash = hash_of(&wanted), mask = builder->slot_mask, slot = hash & mask,
          tag = hash & ~mask;
  for (; builder->slots[slot] != 0; slot = (slot + 1) & mask) {
    if ((builder->slots[slot] & ~mask) != tag) continue;
    guint32 code = (builder->slots[slot] & mask) - 1;
    const PsDictionaryEntry *entry = &builder->entries[code];
    if (((entry->head ^ wanted.head) | (entry->tail ^ wanted.tail) |
         (entry->size_and_kind ^ wanted.size_and_kind)) == 0 &&
        (length <= SHORT_CELL_BYTES ||
         memcmp(builder->bytes + entry->offset + 1, text, length) == 0))
      return code;
  }
  builder->slots[slot] = tag | (builder->n_cells + 1);
  return append_cell(builder, wanted, text, length);
}

static void spell_out_records(PsColumnBuilder *builder) {
  if (builder->records != NULL) return;
  builder->records = g_new(guint32, MAX(builder->capacity, 1));
  for (guint32 i = 0; i < builder->n_values; i++) builder->records[i] = i;
}

/* Returns: the index of the first new value. */
static guint32 add_values(PsColumnBuilder *builder, gboolean are_codes, guint32 first_record,
                          const guint32 *records, guint32 n_more) {
  guint32 first = builder->n_values;
  if (first + n_more > builder->capacity) {
    builder->capacity = MAX(FIRST_CAPACITY, (first + n_more) * 2);
    if (are_codes)
      builder->codes = g_renew(guint32, builder->codes, builder->capacity);
    else
      builder->ordinals = g_renew(gint64, builder->ordinals, builder->capacity);
    if (builder->records != NULL)
      builder->records = g_renew(guint32, builder->records, builder->capacity);
  }
  if (records != NULL || first_record != first) spell_out_records(builder);
  for (guint32 i = 0; builder->records != NULL && i < n_more; i++)
    builder->records[first + i] = first_record + (records != NULL ? records[i] : i);
  builder->n_values += n_more;
  return first;
}

guint32 *ps_column_builder_add_codes(PsColumnBuilder *builder, guint32 first_record,
                                     const guint32 *records, guint32 n_more) {
  guint32 first = add_values(builder, TRUE, first_record, records, n_more);
  return builder->codes + first;
}

gint64 *ps_column_builder_add_ordinals(PsColumnBuilder *builder, guint32 first_record,
                                       const guint32 *records, guint32 n_more) {
  guint32 first = add_values(builder, FALSE, first_record, records, n_more);
  return builder->ordinals + first;
}

static void prefetch(const void *start, gsize from, gsize to) {
  enum { LINE_BYTES = 64, MOST_BYTES = 8 * LINE_BYTES };
  for (gsize at = from; start != NULL && at < MIN(to, from + MOST_BYTES); at += LINE_BYTES)
    __builtin_prefetch((const char *)start + at);
}

void ps_column_builder_prefetch(const PsColumnBuilder *builder) {
  gsize end = builder->n_values * sizeof(guint32);
  prefetch(builder->slots, 0, builder->slot_mask * sizeof *builder->slots);
  prefetch(builder->entries, 0, builder->n_cells * sizeof *builder->entries);
  prefetch(builder->codes, end, end + 1);
  prefetch(builder->records, end, end + 1);
}

gsize ps_column_builder_size(const PsColumnBuilder *builder) {
  gsize value_bytes = (builder->ordinals != NULL ? sizeof(gint64) : sizeof(guint32)) +
                      (builder->records != NULL ? sizeof(guint32) : 0);
  gsize cell_bytes = sizeof(PsDictionaryEntry) + 2 * sizeof *builder->slots + sizeof(char *);
  return builder->n_values * value_bytes + builder->n_cells * cell_bytes + builder->n_bytes;
}

void ps_column_builder_undo(PsColumnBuilder *builder, guint32 record) {
  if (builder->records == NULL) {
    builder->n_values = MIN(builder->n_values, record);
    return;
  }
  while (builder->n_values > 0 && builder->records[builder->n_values - 1] == record)
    builder->n_values--;
}

PsColumnValues ps_column_builder_finish(PsColumnBuilder *builder, guint32 column_id,
                                        guint32 n_records) {
  if (builder->n_values != n_records) spell_out_records(builder);
  builder->cells = g_renew(const char *, builder->cells, builder->n_cells);
  for (guint32 i = 0; i < builder->n_cells; i++)
    builder->cells[i] = builder->bytes + builder->entries[i].offset;
  return (PsColumnValues){.column_id = column_id,
                          .n_values = builder->n_values,
                          .records = builder->records,
                          .ordinals = builder->ordinals,
                          .codes = builder->codes,
                          .texts = builder->cells,
                          .n_texts = builder->n_cells};
}
