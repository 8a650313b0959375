/* Random queries over random tables agree with the oracle, however they are run.
 * The seed is fixed; PROMSEL_TEST_SEED chooses another, and `-m slow` asks ten times as much. */
#include "nodes.h"
#include "oracle.h"
#include "random-table.h"
#include "scratch.h"
#include "storage/segment/ps-pairs.h"

enum { TINY_CACHE_BYTES = 64 * 1024, SEVERAL_THREADS = 4, MANY_GROUPS = 500 };

#ifdef __SANITIZE_ADDRESS__
enum { IS_SANITIZED = TRUE };
#else
enum { IS_SANITIZED = FALSE };
#endif

typedef struct {
  TableShape shape;
  guint n_queries;
  gboolean has_everything; /* large enough to be stored, and answered, in every way */
} Case;

static const Case cases[] = {
    {{"large", 200000, 133000, "id", "day", "category", NULL}, 150, TRUE},
    {{"timestamp-partitions", 12000, 5000, "code", "at", "region seller", "America/Sao_Paulo"},
     200,
     FALSE},
    {{"keyless", 9000, 9000, "", "", "", "Asia/Kathmandu"}, 200, FALSE},
    {{"text-partitions", 700, 300, "id code", "region", "in_stock", "Australia/Lord_Howe"},
     250,
     FALSE},
    {{"few-records", 5, 5, "id", "", "rating", NULL}, 300, FALSE},
};

typedef struct {
  Scratch *directory;
  Reader lone, cramped, crowded;
  PsService *service;
  guint64 work[PS_N_WORK_COUNTS];
} Copy;

static Copy copy_open(const RandomTable *table, guint n_shards) {
  Scratch *directory = scratch_new();
  random_table_store(table, directory, n_shards);
  Copy copy = {directory,
               reader_open(directory, RANDOM_TABLE, AMPLE_BYTES, 1),
               reader_open(directory, RANDOM_TABLE, TINY_CACHE_BYTES, SEVERAL_THREADS),
               reader_open(directory, RANDOM_TABLE, AMPLE_BYTES, SEVERAL_THREADS),
               service_open((PsCoordinatorOptions){directory, .access = PS_ACCESS_READ}),
               {0}};
  copy.cramped.notes = ps_cache_new(TINY_CACHE_BYTES);
  copy.crowded.notes = ps_cache_new(AMPLE_BYTES);
  return copy;
}

static void copy_close(Copy *copy) {
  ps_cache_free(copy->cramped.notes);
  ps_cache_free(copy->crowded.notes);
  reader_close(&copy->lone);
  reader_close(&copy->cramped);
  reader_close(&copy->crowded);
  ps_service_free(copy->service);
  scratch_free(copy->directory);
}

typedef struct {
  guint number;
  const Query *query;
  const Answer *answer;
  GRand *rand;
  const GPtrArray *kernel_sets;
} Trial;

static void check(const Trial *trial, const Copy *copy, const char *how, const PsResult *result) {
  g_autofree char *fault = answer_find_fault(trial->answer, result);
  if (fault != NULL)
    g_error("query %u, %s, on %u shards: %s\n%s", trial->number, how, copy->lone.store->n_shards,
            fault, result->plan);
}

static const PsKernels *draw_kernels(const Trial *trial) {
  return trial->kernel_sets->pdata[draw_below(trial->rand, trial->kernel_sets->len)];
}

static void check_partial(const Trial *trial, Copy *copy, const char *how, PsPartial *partial) {
  g_autoptr(GError) error = NULL;
  g_autoptr(PsResult) result = finish_explained(partial, &error);
  g_assert_no_error(error);
  check(trial, copy, how, result);
  g_assert_cmpuint(partial->work[PS_WORK_MATCHES], ==, answer_count_matches(trial->answer));
  for (guint i = 0; i < PS_N_WORK_COUNTS; i++) copy->work[i] += partial->work[i];
}

static void check_scan(const Trial *trial, Copy *copy, const char *how, const Reader *reader,
                       const PsKernels *kernels) {
  g_autoptr(PsPlan) plan = query_to_plan(trial->query, reader->version->schema);
  g_autoptr(PsRun) run = reader_run(reader, plan, kernels);
  g_autoptr(PsPartial) partial = reader_scan(reader, run, NULL);
  check_partial(trial, copy, how, partial);
}

/* As a serving tree would. */
static void check_merging(const Trial *trial, Copy *copy) {
  g_autoptr(PsPlan) plan = query_to_plan(trial->query, copy->cramped.version->schema);
  g_autoptr(PsPlan) lone_plan = query_to_plan(trial->query, copy->lone.version->schema);
  g_autoptr(PsPlan) crowded_plan = query_to_plan(trial->query, copy->crowded.version->schema);
  Nodes nodes = {{&copy->cramped, plan},
                 {{&copy->lone, lone_plan}, {&copy->crowded, crowded_plan}},
                 copy->lone.store->n_shards,
                 .rand = trial->rand};
  g_autoptr(PsRun) run = reader_run(&copy->cramped, plan, draw_kernels(trial));
  g_autoptr(GError) error = NULL;
  g_autoptr(PsPartial) root = nodes_inquire(&nodes, run, &error);
  g_assert_no_error(error);
  check_partial(trial, copy, "merged from bytes", root);
}

static void check_service(const Trial *trial, const Copy *copy) {
  g_autoptr(PsRequest) request = query_to_request(trial->query, copy->lone.version->schema, TRUE);
  request->explain = TRUE;
  g_autoptr(GError) error = NULL;
  g_autoptr(PsResult) result = ps_service_query_one(copy->service, request, &error);
  g_assert_no_error(error);
  check(trial, copy, "as a selector", result);
}

/* A query with many groups is slow, so it is run in only some of the ways. */
static gboolean is_affordable(const Trial *trial) {
  return answer_count_groups(trial->answer) < MANY_GROUPS || draw_percent(trial->rand, 15);
}

static void check_every_way(const Trial *trial, Copy *copy) {
  for (guint i = 0; i < trial->kernel_sets->len; i++)
    if (is_affordable(trial))
      check_scan(trial, copy, "on one thread", &copy->lone, trial->kernel_sets->pdata[i]);
  if (is_affordable(trial)) {
    check_scan(trial, copy, "on several threads", &copy->crowded, draw_kernels(trial));
    check_scan(trial, copy, "from partial results", &copy->crowded, draw_kernels(trial));
  }
  if (is_affordable(trial))
    check_scan(trial, copy, "with a tiny cache", &copy->cramped, draw_kernels(trial));
  if (is_affordable(trial)) check_merging(trial, copy);
  if (is_affordable(trial) && trial->query->tree == NULL) check_service(trial, copy);
}

static void note(GHashTable *seen, const char *feature, gboolean is_there) {
  if (is_there) g_hash_table_add(seen, (gpointer)feature);
}

static void survey_column(const PsSegmentColumn *column, PsPins *pins, GHashTable *seen) {
  static const char *const widths[] = {
      [1] = "1 byte", [2] = "2 bytes", [4] = "4 bytes", [8] = "8 bytes"};
  const PsStoredColumn *coding = &column->coding;
  note(seen, "absent", coding->n_values == 0);
  if (coding->n_values == 0) return;
  note(seen, widths[coding->width], TRUE);
  note(seen, "gaps", ps_column_has_gaps(column));
  note(seen, "widened", ps_column_is_widened(column));
  note(seen, "repeats", coding->flags & PS_STORED_REPEATS);
  note(seen, "sparse", ps_column_is_list(column) && !(coding->flags & PS_STORED_REPEATS));
  note(seen, "unpaired text", coding->type.kind == PS_TEXT && !(coding->flags & PS_STORED_PAIRS));
  for (guint64 code = 0; (coding->flags & PS_STORED_PAIRS) && code <= coding->max_code; code++) {
    PsPair pair;
    g_assert_true(ps_pair_find(column, ps_column_dictionary(column, pins)[code], pins, &pair));
    g_assert_cmpuint(pair.n_records, >, 0);
    note(seen,
         pair.bits != NULL              ? "broad"
         : ps_pair_has_summaries(&pair) ? "narrow"
                                        : "tiny",
         TRUE);
    note(seen, "copies", ps_pair_has_copies(column, &pair));
  }
}

/* Guards against a change to the writer that leaves some way of storing untested. */
static void assert_stored_in_every_way(const Reader *reader) {
  static const char *const features[] = {"1 byte", "2 bytes", "4 bytes", "8 bytes", "absent",
                                         "gaps",   "widened", "repeats", "sparse",  "unpaired text",
                                         "broad",  "narrow",  "tiny",    "copies",  "blocks",
                                         "shared", "dead"};
  g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
  const GPtrArray *columns = reader->version->schema->columns;
  for (guint i = 0; i < reader->version->placed->len; i++) {
    const PsSlice *slice = &g_array_index(reader->version->placed, PsPlacedSlice, i).slice;
    g_auto(PsPins) pins = ps_pins_init(reader->store->cache);
    const PsSegment *segment =
        ps_segment_get(reader->store->shards[slice->shard], slice->segment, &pins);
    note(seen, "blocks", segment->header.n_records > 2 * PS_BLOCK_RECORDS);
    note(seen, "shared", segment->header.n_ranges > 1);
    note(seen, "dead", slice->n_dead > 0);
    for (guint k = 0; slice->start == 0 && k < columns->len; k++) {
      PsSegmentColumn column = ps_segment_column(segment, columns->pdata[k]);
      survey_column(&column, &pins, seen);
    }
  }
  for (gsize i = 0; i < G_N_ELEMENTS(features); i++)
    g_assert_cmpstr(g_hash_table_lookup(seen, features[i]), ==, features[i]);
}

static GPtrArray *list_kernel_sets(void) {
  static const char *const names[] = {"avx512", "avx2", "portable"};
  GPtrArray *sets = g_ptr_array_new();
  for (gsize i = 0; i < G_N_ELEMENTS(names); i++) {
    const PsKernels *kernels = ps_kernels_find(names[i], NULL);
    if (kernels != NULL) g_ptr_array_add(sets, (gpointer)kernels);
  }
  return sets;
}

static guint count_queries(const Case *row) {
  if (g_test_slow()) return row->n_queries * 10;
  return IS_SANITIZED ? row->n_queries / 4 : row->n_queries;
}

static void test_agreement(gconstpointer data) {
  const Case *row = data;
  const char *seed_text = g_getenv("PROMSEL_TEST_SEED");
  guint32 seed = seed_text != NULL ? (guint32)g_ascii_strtoull(seed_text, NULL, 10) : 1;
  oracle_set_timezone(row->shape.timezone);
  g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
  g_autoptr(RandomTable) table = random_table_new(&row->shape, rand);
  g_autoptr(GPtrArray) kernel_sets = list_kernel_sets();
  Copy copies[] = {copy_open(table, 1), copy_open(table, 7)};
  if (row->has_everything) assert_stored_in_every_way(&copies[0].lone);

  guint n_queries = count_queries(row), n_with_matches = 0;
  for (guint32 i = 0; i < n_queries; i++) {
    g_rand_set_seed_array(rand, (guint32[]){seed, (guint32)(row - cases), i}, 3);
    g_autoptr(Query) query = random_query_new(table->live, rand);
    g_autoptr(Answer) answer = oracle_answer(table->live, query);
    n_with_matches += answer_count_matches(answer) > 0;
    for (gsize k = 0; k < G_N_ELEMENTS(copies); k++)
      check_every_way(&(Trial){i, query, answer, rand, kernel_sets}, &copies[k]);
  }
  g_test_message("%u of %u queries had matches", n_with_matches, n_queries);
  g_assert_cmpuint(n_with_matches, >, n_queries / 3);
  gboolean meets_every_way = row->has_everything && n_queries >= row->n_queries;
  for (gsize k = 0; k < G_N_ELEMENTS(copies); k++) {
    for (guint way = 0; meets_every_way && way < PS_N_WORK_COUNTS; way++)
      g_assert_cmpuint(copies[k].work[way], >, 0);
    copy_close(&copies[k]);
  }
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
    g_autofree char *path = g_strconcat("/random-queries/", cases[i].shape.name, NULL);
    g_test_add_data_func(path, &cases[i], test_agreement);
  }
  return g_test_run();
}
