/* One entry of a journal, replayed over a table and made into segments in memory. An input is a
 * letter for the table, the number of a shard, and the changes. */
#include "entries.h"
#include "server/json/ps-json-edits.h"
#include "server/write/ps-encode-edits.h"
#include "site.h"
#include "storage/overlay/ps-overlay.h"
#include "storage/segment/ps-memory-segment.h"

typedef struct {
  PsJournals journals;
  gint64 position_us;
  PsBlob changes;
} Journal;

static gboolean give_entry(PsJournals *journals, PsShardSet shards,
                           G_GNUC_UNUSED const GString *question,
                           G_GNUC_UNUSED PsFreshness freshness, GString *const *answers,
                           G_GNUC_UNUSED GError **error) {
  const Journal *journal = (Journal *)journals;
  GString *answer = answers[ps_shards_next(&shards, 0)];
  ps_put(answer, &(PsJournalHead){.clock_us = journal->position_us}, sizeof(PsJournalHead));
  g_autoptr(GString) entry = g_string_new(NULL);
  ps_put(entry, &(PsEntryHead){.position_us = journal->position_us}, sizeof(PsEntryHead));
  ps_blob_append(entry, journal->changes);
  ps_put_part(answer, entry);
  return TRUE;
}

static void check_slice(G_GNUC_UNUSED const char *partition, const PsSlice *slice,
                        G_GNUC_UNUSED gpointer data) {
  g_assert_cmpuint(slice->n_dead, <=, slice->n_records);
}

static SiteTable table_of(char letter) {
  return letter == 'o' ? SITE_NESTED : SITE_FLAT;
}

gboolean replay_changes(PsBlob input) {
  const Reader *reader = site_reader(table_of((char)fuzz_take_byte(&input)));
  ps_memory_segments_sweep(reader->store->cache); /* of earlier inputs */
  guint shard = fuzz_take_byte(&input) % SITE_N_SHARDS;
  Journal journal = {{.ask = give_entry}, reader->version->live.folded_us + 1, input};
  PsOverlaySource source = {reader->store, .journals = &journal.journals};
  g_autoptr(PsOverlay) overlay =
      ps_overlay_new(&source, reader->version, shard, (PsReplayScope){0});
  g_autoptr(GPtrArray) held = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
  GError *error = NULL;
  return fuzz_outcome(
      ps_overlay_advance(overlay, journal.position_us, FALSE, &error) &&
          ps_overlay_view(overlay, journal.position_us, check_slice, NULL, held, &error),
      &error);
}

static gboolean number(G_GNUC_UNUSED PsNumberer *self, G_GNUC_UNUSED guint64 n_numbers,
                       gint64 *first, G_GNUC_UNUSED GError **error) {
  *first = 1000;
  return TRUE;
}

static void sow_edits(GPtrArray *seeds, char letter, const char *quoted) {
  g_autofree char *json = g_strdelimit(g_strdup(quoted), "'", '"');
  g_autoptr(GError) error = NULL;
  g_autoptr(PsEdits) edits = ps_json_read_edits("t", json, strlen(json), &error);
  g_assert_no_error(error);
  g_auto(PsEncodedEdits) encoded = {0};
  ps_encode_edits(edits, site_schema(table_of(letter)), SITE_N_SHARDS, &(PsNumberer){number},
                  &encoded, &error);
  g_assert_no_error(error);
  PS_FOR_EACH_SHARD (shard, &encoded.shards) {
    GString *seed = g_string_append_c(g_string_new(NULL), letter);
    ps_put_u8(seed, (guint8)shard);
    ps_blob_append(seed, ps_blob_of_string(encoded.changes[shard]));
    g_ptr_array_add(seeds, g_string_free_to_bytes(seed));
  }
}

void sow_journal_entries(GPtrArray *seeds) {
  sow_edits(
      seeds, 't',
      "{'upsert':[{'id':1,'day':'2025-11-14','kind':'a','tags':['a','b'],'price':1.5,'ratio':2},"
      "{'id':900,'day':'2025-11-16','rare':true,'at':'2025-11-14T00:00:00Z'}],"
      "'update':[{'id':3,'day':'2025-11-14','seller':4,'kind':null}],"
      "'delete':[{'id':2,'day':'2025-11-14'}]}");
  sow_edits(seeds, 'o',
            "{'upsert':[{'id':9,'to':{'tel':[5]},'items':[{'sku':'a'},{}]}],"
            "'update':[{'id':1,'items':[{'n':4},{}],'grid':[[1]]},{'id':2,'to.tel':[7]}]}");
}
