/* The parts of live tables that a run of commands seldom reaches: readers out of order, the choice
 * of what to compact, and the editions that are kept. */
#include "live-sample.h"
#include "records.h"
#include "scratch.h"
#include "server/coordinator/ps-coordinator-private.h"
#include "storage/catalog/ps-compact.h"
#include "storage/catalog/ps-editions.h"

enum { N_DAYS = 3, N_IDS = 40 };

static char *spell(guint words[N_DAYS][N_IDS]) {
  GString *text = g_string_new(NULL);
  for (guint day = 0; day < N_DAYS; day++)
    for (guint id = 0; id < N_IDS; id++)
      if (words[day][id] != 0)
        g_string_append_printf(text, "%s%u %u w%u ", text->len > 0 ? "; " : "", day, id,
                               words[day][id]);
  return g_string_free(text, FALSE);
}

/* Masks are made from the last that was shown, forwards or back, and runs merge meanwhile. */
static void test_snapshots_in_any_order(void) {
  enum { N_WRITES = 500, WRITES_PER_FOLD = 350 };
  g_autoptr(Scratch) directory = scratch_new();
  g_autoptr(PsService) service =
      service_open((PsCoordinatorOptions){directory, PS_ACCESS_CREATE, .n_shards = 1});
  live_create(service);
  g_autoptr(GRand) rand = g_rand_new_with_seed(8);
  g_autoptr(GPtrArray) snapshots = g_ptr_array_new_with_free_func(g_free),
                       states = g_ptr_array_new_with_free_func(g_free);
  guint words[N_DAYS][N_IDS] = {0};
  for (guint n = 1; n <= N_WRITES; n++) {
    guint day = g_rand_int(rand) % N_DAYS, id = g_rand_int(rand) % N_IDS, *word = &words[day][id];
    PsVerb verb = (PsVerb)g_rand_int_range(rand, PS_VERB_UPSERT, PS_VERB_MERGE + 1);
    if (verb != (*word != 0 ? PS_VERB_INSERT : PS_VERB_UPDATE))
      *word = verb == PS_VERB_DELETE ? 0 : n;
    g_autofree char *values = g_strdup_printf("%u %u w%u", day, id, n);
    g_ptr_array_add(snapshots, live_write(service, verb, values));
    g_ptr_array_add(states, spell(words));
    if (n % WRITES_PER_FOLD == 0) g_assert_true(service->compact(service, "notes", NULL));

    guint earlier = g_rand_int(rand) % n;
    g_autofree char *read = live_read(service, snapshots->pdata[earlier]);
    g_assert_cmpstr(read, ==, states->pdata[earlier]);
  }
}

static PsService *interrupted;
static PsJournals plain_journals;

static gboolean submit_after_other_write(PsJournals *journals, guint shard,
                                         const GString *operation, GString *outcome,
                                         GError **error) {
  journals->submit = plain_journals.submit;
  g_free(live_write(interrupted, PS_VERB_UPSERT, "1 1 between"));
  return journals->submit(journals, shard, operation, outcome, error);
}

/* The write is made in the middle of the deletion's turn, so it would wait for ever. */
static void test_other_tables_do_not_wait(void) {
  g_autoptr(Scratch) directory = scratch_new();
  g_autoptr(PsService) service = interrupted =
      service_open((PsCoordinatorOptions){directory, PS_ACCESS_CREATE, .n_shards = 1});
  live_create(service);
  g_autoptr(Records) records = records_parse("id integer key", "1\n2");
  records_load(records, service, "other", 2, FALSE);
  g_autoptr(PsRequest) which = ps_request_new();
  for (guint id = 1; id <= 2; id++) { /* the first makes the table live */
    g_free(which->selector);
    which->selector = g_strdup_printf("other{id=%u}", id);
    PsJournals *journals = ps_coordinator_of(service)->journals;
    plain_journals = *journals;
    if (id == 2) journals->submit = submit_after_other_write;
    g_autoptr(PsWriteReport) report =
        service->delete_where(service, &(PsDeletion){.which = which}, NULL);
    g_assert_cmpuint(report->n_deleted, ==, 1);
  }
  g_autofree char *read = live_read(service, NULL);
  g_assert_cmpstr(read, ==, "1 1 between ");
}

typedef struct {
  const char *path;
  const char *slices; /* "RECORDS-DEAD", of one partition in one shard */
  gboolean is_thorough;
  const char *chosen;
} CompactionCase;

static const CompactionCase compactions[] = {
    {"/live/compaction/leaves-a-few-slices", "500000-0 100-0 100-0 100-0", FALSE, ""},
    {"/live/compaction/merges-four-alike", "500000-0 100-0 90-0 100-3 120-0", FALSE,
     "100-0 90-0 100-3 120-0"},
    {"/live/compaction/leaves-growing-sizes", "1-0 10-0 100-0 1000-0 10000-0", FALSE, ""},
    {"/live/compaction/leaves-a-few-dead", "1000-249", FALSE, ""},
    {"/live/compaction/takes-smaller-along", "1000-250 10-0 5000-0", FALSE, "1000-250 10-0"},
    {"/live/compaction/never-overfills", "1000000-0 1000000-300000 600000-0", FALSE,
     "1000000-300000"},
    {"/live/compaction/thorough-merges-two", "500000-0 1-0", TRUE, "500000-0 1-0"},
    {"/live/compaction/thorough-cleans-one", "1000-1", TRUE, "1000-1"},
    {"/live/compaction/thorough-ends", "1000000-0 600000-0", TRUE, ""},
};

static PsVersion *version_new(void) {
  g_autoptr(PsSchema) schema = ps_schema_new();
  g_assert_true(ps_schema_seal(schema, NULL));
  return ps_version_new(schema);
}

static void test_compaction(gconstpointer data) {
  const CompactionCase *row = data;
  g_autoptr(PsVersion) version = version_new();
  GArray *slices = ps_version_add_partition(version, "", NULL)->slices;
  for (char *next = (char *)row->slices; *next != '\0';) {
    PsSlice slice = {slices->len + 1, .n_records = (guint32)strtoul(next, &next, 10)};
    slice.n_dead = (guint32)strtoul(next + 1, &next, 10);
    g_array_append_val(slices, slice);
  }
  ps_version_seal(version);
  g_autoptr(PsVersion) chosen = ps_compaction_choose(version, 1, row->is_thorough);
  g_autoptr(GString) text = g_string_new(NULL);
  for (guint i = 0; i < chosen->placed->len; i++) {
    const PsSlice *slice = &g_array_index(chosen->placed, PsPlacedSlice, i).slice;
    g_string_append_printf(text, "%s%u-%u", i > 0 ? " " : "", slice->n_records, slice->n_dead);
  }
  g_assert_cmpstr(text->str, ==, row->chosen);
}

typedef struct {
  const char *path;
  const char *editions; /* "VERSION:FOLDED", newest first */
  gint64 horizon;
  const char *kept;
  gint64 first_needed;
} EditionsCase;

static const EditionsCase prunings[] = {
    {"/live/editions/all-recent", "1:40 1:30 1:20 1:10", 5, "1:40 1:30 1:20 1:10", 5},
    {"/live/editions/one-to-replay-from", "1:40 1:30 1:20 1:10", 35, "1:40 1:30 1:10", 30},
    {"/live/editions/all-old", "1:40 1:30 1:20 1:10", 50, "1:40 1:10", 40},
    {"/live/editions/ends-of-versions", "2:50 2:30 1:30 1:20 1:10", 60, "2:50 2:30 1:30 1:10", 50},
    {"/live/editions/same-writes", "1:20 1:20 1:10 1:10", 5, "1:20 1:10", 5},
};

static void add_edition(GPtrArray *editions, guint64 number, gint64 folded_us) {
  PsVersion *edition = version_new();
  edition->change.version = number;
  edition->live.folded_us = folded_us;
  g_ptr_array_add(editions, edition);
}

static void test_pruning(gconstpointer data) {
  const EditionsCase *row = data;
  g_autoptr(GPtrArray) editions = ps_versions_new();
  for (char *next = (char *)row->editions; *next != '\0';) {
    guint64 number = strtoul(next, &next, 10);
    add_edition(editions, number, strtol(next + 1, &next, 10));
  }
  ps_editions_prune(editions, row->horizon);
  g_autoptr(GString) text = g_string_new(NULL);
  for (guint i = 0; i < editions->len; i++) {
    const PsVersion *edition = editions->pdata[i];
    g_string_append_printf(text, "%s%u:%u", i > 0 ? " " : "", (guint)edition->change.version,
                           (guint)edition->live.folded_us);
  }
  g_assert_cmpstr(text->str, ==, row->kept);
  g_assert_cmpint(ps_editions_first_needed(editions, row->horizon), ==, row->first_needed);
}

static void test_editions_thin_out_evenly(void) {
  enum { N_FOLDS = 2000 };
  g_autoptr(GPtrArray) editions = ps_versions_new();
  for (gint64 time = 1; time <= N_FOLDS; time++) {
    add_edition(editions, 1, time);
    g_ptr_array_insert(editions, 0, g_ptr_array_steal_index(editions, editions->len - 1));
    ps_editions_prune(editions, 0);
  }
  g_assert_cmpuint(editions->len, ==, 18);
  for (guint i = 1; i < editions->len; i++) {
    const PsVersion *newer = editions->pdata[i - 1], *older = editions->pdata[i];
    g_assert_cmpint(newer->live.folded_us - older->live.folded_us, <=, N_FOLDS / 8);
  }
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  g_test_add_func("/live/snapshots-in-any-order", test_snapshots_in_any_order);
  g_test_add_func("/live/other-tables-do-not-wait", test_other_tables_do_not_wait);
  for (gsize i = 0; i < G_N_ELEMENTS(compactions); i++)
    g_test_add_data_func(compactions[i].path, &compactions[i], test_compaction);
  for (gsize i = 0; i < G_N_ELEMENTS(prunings); i++)
    g_test_add_data_func(prunings[i].path, &prunings[i], test_pruning);
  g_test_add_func("/live/editions/thin-out-evenly", test_editions_thin_out_evenly);
  return g_test_run();
}
