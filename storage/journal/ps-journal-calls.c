#include "storage/journal/ps-journal-wire.h"

enum { MOST_CONDEMNED_AT_ONCE = 1 << 18 };

/* An answer for each shard. */
typedef struct {
  PsShardSet shards;
  GString *of[PS_MAX_SHARDS];
} Answers;

static void answers_clear(Answers *answers) {
  PS_FOR_EACH_SHARD (shard, &answers->shards) g_string_free(answers->of[shard], TRUE);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Answers, answers_clear)

static GString *begin(guint8 kind, guint64 table) {
  GString *message = g_string_sized_new(64);
  ps_put_u8(message, kind);
  ps_put_u64(message, table);
  return message;
}

static gboolean ask(PsJournals *journals, PsShardSet shards, const GString *question,
                    PsFreshness freshness, Answers *answers, GError **error) {
  answers->shards = shards;
  PS_FOR_EACH_SHARD (shard, &shards) answers->of[shard] = g_string_sized_new(64);
  return journals->ask(journals, shards, question, freshness, answers->of, error);
}

static gboolean fail_unreadable(GError **error) {
  return ps_fail(error, PS_ERROR_UNSUPPORTED,
                 "a journal's answer cannot be read; run the same release on every member");
}

gboolean ps_journals_read_heads(PsJournals *journals, guint64 table, PsShardSet shards,
                                PsFreshness freshness, gint64 since_us, PsJournalHead *heads,
                                guint64 *weights, GError **error) {
  g_autoptr(GString) question = begin(PS_ASK_HEAD, table);
  ps_put_u64(question, (guint64)(weights != NULL ? since_us : G_MAXINT64));
  g_auto(Answers) answers = {0};
  if (!ask(journals, shards, question, freshness, &answers, error)) return FALSE;
  PS_FOR_EACH_SHARD (shard, &shards) {
    PsReader answer = ps_reader_of_string(answers.of[shard]);
    ps_take(&answer, &heads[shard], sizeof *heads);
    guint64 before = ps_take_u64(&answer);
    if (!ps_reader_is_done(&answer)) return fail_unreadable(error);
    if (weights != NULL) weights[shard] = heads[shard].weight - before;
  }
  return TRUE;
}

gboolean ps_journals_read_latest(PsJournals *journals, guint n_shards, guint64 table,
                                 PsJournalHead *latest, GError **error) {
  g_autofree PsJournalHead *heads = g_new0(PsJournalHead, n_shards);
  if (!ps_journals_read_heads(journals, table, ps_shards_all(n_shards), PS_UP_TO_DATE, 0, heads,
                              NULL, error))
    return FALSE;
  *latest = (PsJournalHead){0};
  for (const PsJournalHead *head = heads; head < heads + n_shards; head++) {
    latest->last_us = MAX(latest->last_us, head->last_us);
    latest->clock_us = MAX(latest->clock_us, head->clock_us);
    latest->trimmed_us = MAX(latest->trimmed_us, head->trimmed_us);
    latest->fence_us = MAX(latest->fence_us, head->fence_us);
  }
  return TRUE;
}

GBytes *ps_journals_read_entries(PsJournals *journals, guint64 table, guint shard, gint64 after_us,
                                 gint64 until_us, PsJournalHead *head, GError **error) {
  g_autoptr(GString) question = begin(PS_ASK_ENTRIES, table);
  ps_put_u64(question, (guint64)after_us);
  ps_put_u64(question, (guint64)until_us);
  /* Any copy will do that has got that far. */
  static const PsFreshness tries[] = {PS_HOWEVER_OLD, PS_UP_TO_DATE};
  for (gsize i = 0; i < G_N_ELEMENTS(tries); i++) {
    g_auto(Answers) answers = {0};
    if (!ask(journals, ps_shards_one(shard), question, tries[i], &answers, error)) return NULL;
    PsReader answer = ps_reader_of_string(answers.of[shard]);
    ps_take(&answer, head, sizeof *head);
    if (answer.failed && !fail_unreadable(error)) return NULL;
    if (head->clock_us < until_us) continue;
    gsize n_bytes = answers.of[shard]->len;
    answers.shards = (PsShardSet){0};
    /* An overlay keeps it, so the string's spare room is given back. */
    g_autoptr(GBytes) whole =
        g_bytes_new_take(g_realloc(g_string_free(answers.of[shard], FALSE), n_bytes), n_bytes);
    return g_bytes_new_from_bytes(whole, sizeof *head, n_bytes - sizeof *head);
  }
  ps_set_error(error, PS_ERROR_UNAVAILABLE,
               "shard %u lacks the writes that were to be read; if they were named by as_of, check "
               "that, and otherwise try again",
               shard);
  return NULL;
}

gboolean ps_entries_take(PsReader *entries, PsEntryHead *head, PsReader *changes) {
  if (entries->n_left == 0) return FALSE;
  *changes = ps_take_part(entries);
  ps_take(changes, head, sizeof *head);
  entries->failed |= changes->failed;
  return !entries->failed;
}

gboolean ps_journals_append(PsJournals *journals, guint shard, const PsAppend *append,
                            PsAppendVerdict *verdict, GError **error) {
  g_autoptr(GString) operation = begin(PS_DO_APPEND, append->table);
  PsAppendHead head = {g_get_real_time(), append->after_us,    append->folded_us,
                       append->request,   append->more_weight, (guint32)append->report->len};
  ps_put(operation, &head, sizeof head);
  ps_put(operation, append->report->str, append->report->len);
  ps_put(operation, append->changes->str, append->changes->len);
  g_autoptr(GString) outcome = g_string_new(NULL);
  if (!journals->submit(journals, shard, operation, outcome, error)) return FALSE;
  *verdict = (guint8)outcome->str[0];
  if (*verdict < PS_APPENDED || *verdict > PS_FENCED_OFF) return fail_unreadable(error);
  if (*verdict == PS_REPEATED)
    ps_put(g_string_truncate(append->report, 0), outcome->str + 1, outcome->len - 1);
  return TRUE;
}

static gboolean submit(PsJournals *journals, PsShardSet shards, const GString *operation,
                       GError **error) {
  g_autoptr(GString) outcome = g_string_new(NULL);
  PS_FOR_EACH_SHARD (shard, &shards) {
    g_string_truncate(outcome, 0);
    g_autoptr(GError) failure = NULL;
    if (journals->submit(journals, shard, operation, outcome, &failure)) {
      if (outcome->str[0] != PS_APPENDED) return fail_unreadable(error);
      continue;
    }
    /* Whether it was applied does not matter to its caller, who gives up. */
    if (g_error_matches(failure, PS_ERROR, PS_ERROR_IN_DOUBT)) failure->code = PS_ERROR_UNAVAILABLE;
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
  }
  return journals->sync(journals, shards, error);
}

gboolean ps_journals_seal(PsJournals *journals, guint n_shards, guint64 table, gint64 least_us,
                          gboolean fences, gint64 *sealed_us, GError **error) {
  PsJournalHead latest;
  if (!ps_journals_read_latest(journals, n_shards, table, &latest, error)) return FALSE;
  *sealed_us = MAX(MAX(g_get_real_time(), least_us + 1), latest.clock_us);
  g_autoptr(GString) operation = begin(PS_DO_SEAL, table);
  ps_put_u64(operation, (guint64)*sealed_us);
  ps_put_u8(operation, (guint8)fences);
  return submit(journals, ps_shards_all(n_shards), operation, error);
}

gboolean ps_journals_condemn(PsJournals *journals, guint shard, guint64 table, guint64 serial,
                             const PsRecordHash *records, gsize n_records, GError **error) {
  for (gsize from = 0; from < n_records; from += MOST_CONDEMNED_AT_ONCE) {
    g_autoptr(GString) operation = begin(PS_DO_CONDEMN, table);
    ps_put_u64(operation, serial);
    ps_put(operation, records + from,
           MIN(n_records - from, MOST_CONDEMNED_AT_ONCE) * sizeof *records);
    if (!submit(journals, ps_shards_one(shard), operation, error)) return FALSE;
  }
  return TRUE;
}

gboolean ps_journals_trim(PsJournals *journals, guint n_shards, guint64 table, gint64 until_us,
                          guint64 purge, gint64 purge_us, GError **error) {
  g_autoptr(GString) operation = begin(PS_DO_TRIM, table);
  ps_put_u64(operation, (guint64)until_us);
  ps_put_u64(operation, purge);
  ps_put_u64(operation, (guint64)purge_us);
  return submit(journals, ps_shards_all(n_shards), operation, error);
}

gboolean ps_journals_drop(PsJournals *journals, guint n_shards, guint64 table, GError **error) {
  g_autoptr(GString) operation = begin(PS_DO_DROP, table);
  return submit(journals, ps_shards_all(n_shards), operation, error);
}

GHashTable *ps_journals_list_tables(PsJournals *journals, guint n_shards, GError **error) {
  g_autoptr(GString) question = begin(PS_ASK_TABLES, 0);
  g_auto(Answers) answers = {0};
  if (!ask(journals, ps_shards_all(n_shards), question, PS_HOWEVER_OLD, &answers, error))
    return NULL;
  GHashTable *tables = g_hash_table_new(NULL, NULL);
  for (guint i = 0; i < n_shards; i++)
    for (PsReader ids = ps_reader_of_string(answers.of[i]); ids.n_left >= sizeof(guint64);)
      g_hash_table_add(tables, GSIZE_TO_POINTER(ps_take_u64(&ids)));
  return tables;
}
