/* Each cells database is opened, which checks its log, and read from end to end. Only if that fails
 * is it read table by table, to tell which are touched. */
#include "storage/cells/ps-cells-private.h"
#include "storage/journal/ps-journal.h"
#include "storage/verify/ps-verify-private.h"

/* The keys of one table. */
typedef struct {
  char *table;
  GString *from, *to;
} Span;

static void span_clear(gpointer data) {
  Span *span = data;
  g_free(span->table);
  g_string_free(span->from, TRUE);
  g_string_free(span->to, TRUE);
}

static Span *add_span(GArray *spans, const char *table, const char *prefix) {
  g_array_append_vals(spans, &(Span){g_strdup(table), g_string_new(prefix), g_string_new(prefix)},
                      1);
  return &g_array_index(spans, Span, spans->len - 1);
}

static void add_journals(const PsVerification *self, const GArray *tables, GArray *spans) {
  for (guint i = 0; i < tables->len; i++) {
    const PsVerifiedTable *table = &g_array_index(tables, PsVerifiedTable, i);
    const PsVersion *latest = table->editions->pdata[0];
    if (!ps_version_is_live(latest)) continue;
    g_autoptr(GError) error = NULL;
    if (!ps_store_check_journals(self->store, &error))
      ps_verify_report(self, PS_HARMED_FILES, table->name, NULL, error);
    Span *span = add_span(spans, table->name, PS_JOURNAL_PREFIX);
    ps_put_u64(span->from, GUINT64_TO_BE(latest->table_id));
    ps_put_u64(span->to, GUINT64_TO_BE(latest->table_id + 1));
  }
}

static void add_plain_tables(const PsVerification *self, GArray *spans) {
  g_autoptr(GError) error = NULL;
  g_autoptr(GPtrArray) names = ps_catalog_plain_names(self->catalog, &error);
  if (names == NULL) ps_verify_report(self, PS_HARMED_FILES, NULL, NULL, error);
  for (guint i = 0; names != NULL && i < names->len; i++) {
    const char *name = names->pdata[i];
    if (self->table != NULL && !g_str_equal(self->table, name)) continue;
    guint32 id = 0;
    g_autoptr(GError) failure = NULL;
    if (!ps_cell_catalog_read_id(self->catalog, name, &id, &failure))
      ps_verify_report(self, PS_HARMED_FILES, name, NULL, failure);
    if (id == 0) continue;
    Span *span = add_span(spans, name, "");
    ps_entry_key_add_table(span->from, id);
    ps_entry_key_add_table(span->to, id + 1);
  }
}

static gboolean is_cell(PsBlob key, PsBlob value, GString *buffer) {
  gsize n_row_bytes = ps_entry_key_row_length(key);
  guint16 id;
  PsBlob family = n_row_bytes > 0 ? ps_entry_key_family(key, n_row_bytes, &id) : (PsBlob){0};
  gsize n_bytes = n_row_bytes + family.length + PS_ENTRY_FAMILY_END_BYTES;
  PsEntry entry;
  if (family.bytes == NULL ||
      !ps_entry_read((PsBlob){key.bytes + n_bytes, key.length - n_bytes}, value, buffer, &entry))
    return FALSE;
  for (PsBlob qualifier, cell; entry.kind == PS_ENTRY_PACK && entry.value.length > 0;)
    if (!ps_pack_take(&entry.value, &qualifier, &cell)) return FALSE;
  return TRUE;
}

static gboolean decodes(PsBlob key, PsBlob value, GString *buffer) {
  if (ps_blob_has_prefix(key, ps_blob_of_text(PS_JOURNAL_PREFIX)))
    return ps_journal_is_sound(key, value);
  return ps_entry_key_table(key) == 0 || is_cell(key, value, buffer);
}

static gboolean sweep(PsVerification *self, PsLive *live, PsBlob from, PsBlob to, GError **error) {
  g_autoptr(GString) buffer = g_string_new(NULL);
  gboolean is_sound = TRUE;
  PsLiveIterator entry;
  ps_live_iterator_open(&entry, live, from, to, PS_LIVE_SWEEP);
  for (ps_live_iterator_seek(&entry, from); entry.key.bytes != NULL && !*self->is_cancelled;
       ps_live_iterator_next(&entry)) {
    is_sound &= decodes(entry.key, ps_live_iterator_value(&entry), buffer);
    self->n_entries++;
  }
  return ps_live_iterator_close(&entry, error) &&
         (is_sound || ps_fail(error, PS_ERROR_CORRUPT, "an entry cannot be decoded"));
}

/* Returns: whether it has reported any. */
static gboolean blame_tables(PsVerification *self, PsLive *live, const char *folder,
                             const GArray *spans) {
  gboolean has_blamed = FALSE;
  for (guint i = 0; i < spans->len; i++) {
    const Span *span = &g_array_index(spans, Span, i);
    g_autoptr(GError) error = NULL;
    if (sweep(self, live, ps_blob_of_string(span->from), ps_blob_of_string(span->to), &error))
      continue;
    ps_verify_report(self, PS_HARMED_CELLS, span->table, folder, error);
    has_blamed = TRUE;
  }
  return has_blamed;
}

static void check_database(PsVerification *self, const char *folder, const GArray *spans) {
  static const guint8 least[] = {0}, past_all[] = PS_JOURNAL_PREFIX "\xff";
  PsLiveOptions options = ps_cells_live_options(self->store);
  options.is_read_only = TRUE;
  options.cache_bytes = 1 << 20;
  g_autoptr(GError) error = NULL;
  PsCellShard *shard = ps_cell_shard_open(folder, options, &error);
  if (shard == NULL) {
    ps_verify_report(self, PS_HARMED_CELLS, NULL, folder, error);
    return;
  }
  if (self->table != NULL)
    blame_tables(self, shard->live, folder, spans);
  else if (!sweep(self, shard->live, PS_BLOB_OF(least), PS_BLOB_OF(past_all), &error) &&
           !blame_tables(self, shard->live, folder, spans))
    ps_verify_report(self, PS_HARMED_CELLS, NULL, folder, error);
  ps_cell_shard_close(shard);
}

void ps_verify_cells(PsVerification *self, const GArray *tables) {
  g_autoptr(GArray) spans = g_array_new(FALSE, FALSE, sizeof(Span));
  g_array_set_clear_func(spans, span_clear);
  add_journals(self, tables, spans);
  add_plain_tables(self, spans);
  for (guint i = 0; i < self->store->n_shards && (self->table == NULL || spans->len > 0); i++)
    if (self->cells_at[i] != NULL) check_database(self, self->cells_at[i], spans);
}
