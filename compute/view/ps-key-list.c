#include "compute/view/ps-key-list.h"

#include "compute/view/ps-spelling.h"
#include "storage/segment/ps-column-reader.h"
#include "storage/segment/ps-memory-segment.h"
#include "storage/segment/ps-rank.h"
#include "storage/segment/ps-rows.h"

typedef struct {
  PsKeyList list;
  char *texts;
  gboolean has_repeats;
} Cached;

static void cached_free(gpointer data) {
  Cached *cached = data;
  g_free((gpointer)cached->list.keys);
  g_free((gpointer)cached->list.positions);
  g_free(cached->texts);
  g_free(cached);
}

/* Making a list takes several times its memory. So few are made at once, and those who want the
 * same one wait for the first. Returns: it, or NULL with @turn held for the caller to make it. */
static const Cached *find_or_take_turn(const PsCacheKey *key, PsPins *pins, GMutexLocker **turn) {
  static GMutex turns[4];
  const Cached *cached = ps_cache_find(pins, key);
  if (cached != NULL) return cached;
  *turn = g_mutex_locker_new(&turns[(key->owner + key->column) % G_N_ELEMENTS(turns)]);
  return ps_cache_find(pins, key);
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

/* Lists every record of @slice by its rank, even those that share one. */
static PsKeyList list_records(const PsRanking *ranking, const PsSlice *slice) {
  guint32 n_records = slice->n_records;
  g_autofree guint32 *places = g_new0(guint32, ranking->n_distinct + 1);
  for (guint32 i = 0; i < n_records; i++) places[ranking->ranks[i] + 1]++;
  for (guint32 rank = 1; rank < ranking->n_distinct; rank++) places[rank] += places[rank - 1];
  PsDatum *keys = g_new(PsDatum, n_records);
  guint32 *positions = g_new(guint32, n_records);
  for (guint32 i = 0; i < n_records; i++) {
    guint32 place = places[ranking->ranks[i]]++;
    keys[place] = ranking->sorted[ranking->ranks[i]];
    positions[place] = slice->start + i;
  }
  return (PsKeyList){n_records, keys, positions};
}

/* @slice is the one whose records @texts are the keys of, or NULL. */
static const Cached *cache_sorted(const PsCacheKey *key, const GString *texts, guint32 n_texts,
                                  const PsSlice *slice, PsPins *pins) {
  Cached *cached = g_new0(Cached, 1);
  cached->texts = g_memdup2(texts->str, texts->len);
  g_auto(PsRanking) ranking = rank_texts(cached->texts, n_texts);
  cached->has_repeats = ranking.n_distinct < n_texts;
  cached->list = slice != NULL
                     ? list_records(&ranking, slice)
                     : (PsKeyList){ranking.n_distinct, g_steal_pointer(&ranking.sorted), NULL};
  gsize n_bytes = texts->len + n_texts * (sizeof(PsDatum) + sizeof(guint32));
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
  g_autoptr(GMutexLocker) turn = NULL;
  const Cached *cached = find_or_take_turn(&key, pins, &turn);
  if (cached == NULL) {
    g_autoptr(GString) texts = g_string_new(NULL);
    if (!spell_records(segment, schema, slice, pins, texts)) return FALSE;
    cached = cache_sorted(&key, texts, slice->n_records, slice, pins);
  }
  *list = cached->list;
  /* Only a segment in memory has the earlier states of its records too. */
  if (cached->has_repeats && !ps_id_is_of_memory(segment->id)) ps_report_damage(segment->id, pins);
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
  g_autoptr(GMutexLocker) turn = NULL;
  const Cached *cached = find_or_take_turn(&key, pins, &turn);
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
