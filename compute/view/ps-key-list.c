#include "compute/view/ps-key-list.h"

#include "compute/view/ps-spelling.h"
#include "storage/segment/ps-column-reader.h"
#include "storage/segment/ps-rank.h"
#include "storage/segment/ps-rows.h"

typedef struct {
  PsKeyList list;
  char *texts;
} Cached;

static void cached_free(gpointer data) {
  Cached *cached = data;
  g_free((gpointer)cached->list.keys);
  g_free((gpointer)cached->list.positions);
  g_free(cached->texts);
  g_free(cached);
}

/* Sorts @n_texts, each ended by NUL, that follow one another in @texts. */
static PsRanking rank_texts(const char *texts, guint32 n_texts) {
  g_autofree const char **starts = g_new(const char *, n_texts);
  g_autofree guint32 *codes = g_new(guint32, n_texts);
  for (guint32 i = 0; i < n_texts; i++, texts += strlen(texts) + 1) {
    starts[i] = texts;
    codes[i] = i;
  }
  PsColumnValues values = {
      .n_values = n_texts, .codes = codes, .texts = starts, .n_texts = n_texts};
  return ps_rank_values((PsType){PS_TEXT, 0}, &values);
}

/* @slice is the one whose records @texts are the keys of, or NULL. */
static const Cached *cache_sorted(const PsCacheKey *key, const GString *texts, guint32 n_texts,
                                  const PsSlice *slice, PsPins *pins) {
  Cached *cached = g_new0(Cached, 1);
  cached->texts = g_memdup2(texts->str, texts->len);
  g_auto(PsRanking) ranking = rank_texts(cached->texts, n_texts);
  guint32 *positions = slice != NULL ? g_new(guint32, n_texts) : NULL;
  for (guint32 i = 0; slice != NULL && i < n_texts; i++)
    positions[ranking.ranks[i]] = slice->start + i;
  cached->list = (PsKeyList){ranking.n_distinct, g_steal_pointer(&ranking.sorted), positions};
  gsize n_bytes = texts->len + n_texts * (sizeof(PsDatum) + sizeof *positions);
  return ps_cache_add(pins, key, cached, n_bytes, cached_free);
}

static gboolean spell_records(const PsSegment *segment, const PsSchema *schema,
                              const PsSlice *slice, PsPins *pins, GString *texts) {
  guint n_parts = ps_record_key_length(schema);
  g_autofree PsColumnReader *readers = g_new(PsColumnReader, n_parts);
  g_autofree PsValue *values = g_new(PsValue, n_parts);
  for (guint i = 0; i < n_parts; i++)
    readers[i] = ps_column_reader_init(segment, ps_record_key_column(schema, i), pins);
  for (guint32 position = slice->start; position < slice->start + slice->n_records; position++) {
    for (guint i = 0; i < n_parts; i++) {
      PsDatum datum;
      if (!ps_column_reader_read_one(&readers[i], position, &datum)) return FALSE;
      values[i] = ps_datum_to_value(readers[i].column.coding.type, datum, schema->zone);
    }
    ps_spell_record_key(schema, values, texts);
    g_string_append_c(texts, '\0');
  }
  return TRUE;
}

gboolean ps_key_list_of_records(const PsSegment *segment, const PsSchema *schema,
                                const PsSlice *slice, PsPins *pins, PsKeyList *list) {
  PsCacheKey key = {segment->id, slice->start, PS_RECORD_NUMBER_COLUMN, PS_CACHED_KEYS, {0}};
  const Cached *cached = ps_cache_find(pins, &key);
  if (cached == NULL) {
    g_autoptr(GString) texts = g_string_new(NULL);
    if (!spell_records(segment, schema, slice, pins, texts)) return FALSE;
    cached = cache_sorted(&key, texts, slice->n_records, slice, pins);
  }
  *list = cached->list;
  if (list->n_keys != slice->n_records) ps_report_damage(segment->id, pins); /* a repeated key */
  return pins->error == NULL;
}

static void spell_ordinal(const PsSegmentColumn *column, PsDatum datum, GTimeZone *zone,
                          GString *texts) {
  PsValue value = ps_value_from_ordinal(column->coding.type, datum.ordinal, zone);
  ps_value_append(&value, texts);
  g_string_append_c(texts, '\0');
}

/* Returns: how many it spelled, repeats included. */
static guint32 spell_each_record(PsColumnReader *reader, GTimeZone *zone, GString *texts) {
  guint32 n_texts = 0;
  for (guint32 position = 0; position < reader->column.segment->header.n_records; position++) {
    guint32 n_values = ps_column_reader_seek(reader, position);
    for (guint32 i = 0; i < n_values; i++)
      spell_ordinal(&reader->column, ps_column_reader_datum(reader, i), zone, texts);
    n_texts += n_values;
  }
  return n_texts;
}

gboolean ps_key_list_of_values(const PsSegment *segment, const PsSchema *schema,
                               const PsColumn *column, PsPins *pins, PsKeyList *list) {
  PsColumnReader reader = ps_column_reader_init(segment, column, pins);
  *list = (PsKeyList){0};
  if (reader.column.coding.n_values == 0) return TRUE;
  if (ps_column_has_dictionary(&reader.column)) {
    list->n_keys = (guint32)reader.column.coding.max_code + 1;
    list->keys = ps_column_dictionary(&reader.column, pins);
    if (list->keys == NULL || column->type.kind == PS_TEXT) return list->keys != NULL;
  }

  PsCacheKey key = {segment->id, 0, column->id, PS_CACHED_KEYS, column->type};
  const Cached *cached = ps_cache_find(pins, &key);
  if (cached == NULL) {
    g_autoptr(GString) texts = g_string_new(NULL);
    for (guint32 i = 0; i < list->n_keys; i++)
      spell_ordinal(&reader.column, list->keys[i], schema->zone, texts);
    guint32 n_texts =
        list->keys != NULL ? list->n_keys : spell_each_record(&reader, schema->zone, texts);
    if (pins->error != NULL) return FALSE;
    cached = cache_sorted(&key, texts, n_texts, NULL, pins);
  }
  *list = cached->list;
  return TRUE;
}
