#include "compute/state/ps-lexicon.h"

#include <xxhash.h>

enum { TEXT_CHUNK_BYTES = 4096, BOOKKEEPING_BYTES = 40 };

struct PsLexicon {
  PsCacheKey key;
  guint64 serial; /* tells it from an evicted predecessor, whose ids may still be cached */
  /* Shelf n holds the texts with ids from 2^n up. Shelves never move, so reading takes no lock. */
  const char **shelves[32];
  _Atomic gsize n_bytes, n_reported_bytes;
  GMutex lock; /* the rest */
  GHashTable *ids;
  GStringChunk *texts;
};

static guint hash_text(gconstpointer text) {
  return (guint)XXH3_64bits(text, strlen(text));
}

PsLexicon *ps_lexicon_new(void) {
  PsLexicon *lexicon = g_new0(PsLexicon, 1);
  lexicon->ids = g_hash_table_new(hash_text, g_str_equal);
  lexicon->texts = g_string_chunk_new(TEXT_CHUNK_BYTES);
  return lexicon;
}

void ps_lexicon_free(PsLexicon *lexicon) {
  for (gsize i = 0; i < G_N_ELEMENTS(lexicon->shelves); i++) g_free(lexicon->shelves[i]);
  g_hash_table_unref(lexicon->ids);
  g_string_chunk_free(lexicon->texts);
  g_free(lexicon);
}

PsLexicon *ps_lexicon_get(const PsVersion *version, const PsColumn *column, PsPins *pins) {
  static _Atomic guint64 n_made;
  /* One for each version, and each hour of its writes, so that texts which left the table do not
   * pile up. */
  guint64 hour = (guint64)(version->live.folded_us / G_TIME_SPAN_HOUR);
  PsCacheKey key = {ps_segment_id(version->table_id, 0),
                    version->change.version + (hour << 32),
                    column->id,
                    PS_CACHED_LEXICON,
                    {0}};
  PsLexicon *lexicon = ps_cache_find(pins, &key);
  if (lexicon != NULL) return lexicon;
  lexicon = ps_lexicon_new();
  lexicon->key = key;
  lexicon->serial = ++n_made;
  return ps_cache_add(pins, &key, lexicon, sizeof *lexicon + TEXT_CHUNK_BYTES,
                      (GDestroyNotify)ps_lexicon_free);
}

void ps_lexicon_report_size(PsLexicon *lexicon, PsCache *cache) {
  gsize n_bytes = lexicon->n_bytes;
  if (n_bytes == lexicon->n_reported_bytes) return;
  lexicon->n_reported_bytes = n_bytes;
  ps_cache_resize(cache, &lexicon->key, sizeof *lexicon + TEXT_CHUNK_BYTES + n_bytes);
}

static guint shelf_of(guint32 id) {
  return 31 - (guint)__builtin_clz(id);
}

guint32 ps_lexicon_id(PsLexicon *lexicon, const char *text, PsBudget *budget) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lexicon->lock);
  guint32 id = GPOINTER_TO_UINT(g_hash_table_lookup(lexicon->ids, text));
  if (id != 0) return id;

  id = g_hash_table_size(lexicon->ids) + 1;
  guint shelf = shelf_of(id);
  if (id == 1u << shelf) lexicon->shelves[shelf] = g_new(const char *, id);
  char *copy = g_string_chunk_insert(lexicon->texts, text);
  lexicon->shelves[shelf][id - (1u << shelf)] = copy;
  g_hash_table_insert(lexicon->ids, copy, GUINT_TO_POINTER(id));
  gsize n_bytes = strlen(text) + BOOKKEEPING_BYTES;
  lexicon->n_bytes += n_bytes;
  ps_budget_charge(budget, (gssize)n_bytes);
  return id;
}

guint32 ps_lexicon_look_up(PsLexicon *lexicon, const char *text) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lexicon->lock);
  return GPOINTER_TO_UINT(g_hash_table_lookup(lexicon->ids, text));
}

const char *ps_lexicon_text(const PsLexicon *lexicon, guint32 id) {
  return lexicon->shelves[shelf_of(id)][id - (1u << shelf_of(id))];
}

PsTextIds ps_lexicon_ids_for(PsLexicon *lexicon, const PsSegmentColumn *column,
                             const PsDatum *dictionary, PsPins *pins) {
  PsCacheKey key = {
      column->segment->id, lexicon->serial, column->coding.id, PS_CACHED_TEXT_IDS, {0}};
  gsize n_bytes = (column->coding.max_code + 1) * sizeof(guint32);
  gpointer ids = ps_cache_find(pins, &key);
  if (ids == NULL) ids = ps_cache_add(pins, &key, g_malloc0(n_bytes), n_bytes, g_free);
  return (PsTextIds){lexicon, dictionary, ids};
}
