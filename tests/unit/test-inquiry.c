/* Nodes that cut what they send give one machine's answers, in few bytes and rounds.
 * The seed is fixed; PROMSEL_TEST_SEED chooses another, and `-m slow` takes on ten times as much.
 * `--verbose` shows the bytes. */
#include <math.h>

#include "compute/state/ps-inquiry.h"
#include "nodes.h"
#include "oracle.h"
#include "random-table.h"
#include "scratch.h"
#include "storage/segment/ps-key.h"

static guint scaled(guint amount) {
  return amount * (g_test_slow() ? 10 : 1);
}

static guint32 test_seed(void) {
  const char *text = g_getenv("PROMSEL_TEST_SEED");
  return text != NULL ? (guint32)g_ascii_strtoull(text, NULL, 10) : 1;
}

/* A table, opened for a coordinator and for two kinds of node. */
typedef struct {
  Scratch *directory;
  Reader readers[3];
} Site;

static Site site_open(Scratch *directory) {
  Site site = {.directory = directory};
  for (gsize i = 0; i < G_N_ELEMENTS(site.readers); i++)
    site.readers[i] = reader_open(directory, RANDOM_TABLE, AMPLE_BYTES, 1);
  return site;
}

static Site site_load(const Records *records, guint n_shards) {
  Scratch *directory = scratch_new();
  PsService *service = service_open(
      (PsCoordinatorOptions){directory, .access = PS_ACCESS_CREATE, .n_shards = n_shards});
  records_load(records, service, RANDOM_TABLE, records->n_records, FALSE);
  ps_service_free(service);
  return site_open(directory);
}

static void site_close(Site *site) {
  for (gsize i = 0; i < G_N_ELEMENTS(site->readers); i++) reader_close(&site->readers[i]);
  scratch_free(site->directory);
}

/* One query at a site. */
typedef struct {
  PsPlan *plans[3];
  Nodes nodes;
  PsRun *run;
} Trial;

/* Takes either a @query or a @request. */
static Trial trial_start(const Site *site, const Query *query, const PsRequest *request) {
  Trial trial = {.nodes.n_nodes = 4};
  Member *members[] = {&trial.nodes.coordinator, &trial.nodes.nodes[0], &trial.nodes.nodes[1]};
  for (gsize i = 0; i < G_N_ELEMENTS(members); i++) {
    const PsSchema *schema = site->readers[i].version->schema;
    g_autoptr(GError) error = NULL;
    trial.plans[i] =
        query != NULL ? query_to_plan(query, schema) : ps_plan_new(request, NULL, schema, &error);
    g_assert_no_error(error);
    *members[i] = (Member){&site->readers[i], trial.plans[i]};
  }
  trial.run = reader_run(site->readers, trial.plans[0], ps_kernels_find("portable", NULL));
  return trial;
}

static void trial_end(Trial *trial) {
  ps_run_free(trial->run);
  for (gsize i = 0; i < G_N_ELEMENTS(trial->plans); i++) ps_plan_free(trial->plans[i]);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Trial, trial_end)

static PsResult *ask_nodes(Trial *trial, GError **error) {
  g_autoptr(PsPartial) partial = nodes_inquire(&trial->nodes, trial->run, error);
  return partial != NULL ? finish_explained(partial, error) : NULL;
}

/* Random queries, against the oracle. */

/* Most become a top few of many groups. */
static void make_demanding(Query *query, const PsSchema *schema, GRand *rand) {
  static const char *const keys[] = {"seller", "seller", "category", "category", "tags", "tags",
                                     "shop",   "bin",    "price",    "id",       "code"};
  static const gint64 limits[] = {0, 1, 1, 2, 3, 5};
  if (draw_percent(rand, 70)) g_ptr_array_set_size(query->conditions->children, 0);
  if (query->n_keys + query->n_facets == 0 && draw_percent(rand, 85)) {
    const PsColumn *column = ps_schema_find(schema, DRAW_FROM(rand, keys), NULL);
    query->keys[query->n_keys++] = (Key){column->id - PS_FIRST_COLUMN_ID, PS_UNIT_NONE};
    query->orders[query->n_orders++] =
        (Order){draw_percent(rand, 90), draw_percent(rand, 70), query->keys[0],
                query->metrics[draw_below(rand, query->n_metrics)]};
  }
  if (query->n_keys > 0 && draw_percent(rand, 90)) query->limit = DRAW_FROM(rand, limits);
  if (draw_percent(rand, 90)) query->facet_limit = DRAW_FROM(rand, limits);
}

static void check_random_query(const Site *site, const Query *query, const Answer *answer,
                               GRand *rand, GString *all_asks) {
  static const guint32 bin_counts[] = {2, 16, 256}, spare_counts[] = {1, 4, 16};
  g_auto(Trial) trial = trial_start(site, query, NULL);
  trial.nodes.rand = rand;
  trial.nodes.n_nodes = 1 + draw_below(rand, 6);
  trial.nodes.n_spare_groups = DRAW_FROM(rand, spare_counts);
  trial.nodes.n_bins = DRAW_FROM(rand, bin_counts);
  g_autoptr(GError) error = NULL;
  g_autoptr(PsPartial) partial = nodes_inquire(&trial.nodes, trial.run, &error);
  g_assert_no_error(error);
  g_autoptr(PsResult) result = finish_explained(partial, &error);
  g_assert_no_error(error);
  g_autofree char *fault = answer_find_fault(answer, result);
  if (fault != NULL) g_error("after %s: %s\n%s", trial.nodes.asks, fault, result->plan);
  g_assert_cmpuint(partial->work[PS_WORK_MATCHES], ==, answer_count_matches(answer));
  g_string_append_printf(all_asks, "%s ", trial.nodes.asks);
}

static void test_random_queries(void) {
  static const TableShape shape = {"things", 2500, 2500, "id", "", "", NULL};
  /* Candidates; a deeper cut; no cut; candidates that fail; lean states; listed keys; quantiles. */
  static const char *const courses[] = {" BN ", " BB", " BA ", " BNA", "AN", "+", "CC", "NC"};
  oracle_set_timezone(NULL);
  g_autoptr(GRand) rand = g_rand_new_with_seed(test_seed());
  g_autoptr(RandomTable) table = random_table_new(&shape, rand);
  Scratch *directory = scratch_new();
  random_table_store(table, directory, 6);
  Site site = site_open(directory);
  g_autoptr(GString) all_asks = g_string_new(" ");
  for (guint i = 0; i < scaled(600); i++) {
    g_autoptr(Query) query = random_query_new(table->live, rand);
    make_demanding(query, table->live->schema, rand);
    g_autoptr(Answer) answer = oracle_answer(table->live, query);
    for (guint k = 0; k < 2; k++) check_random_query(&site, query, answer, rand, all_asks);
  }
  for (gsize i = 0; i < G_N_ELEMENTS(courses); i++) {
    g_auto(GStrv) between = g_strsplit(all_asks->str, courses[i], 0);
    g_test_message("\"%s\" came %u times", courses[i], g_strv_length(between) - 1);
    g_assert_cmpuint(g_strv_length(between), >, 1);
  }
  site_close(&site);
}

/* Chosen queries, against one machine. */

typedef struct {
  const char *name;
  const char *metrics, *group_by, *order_by; /* each between spaces */
  gboolean no_total;
  const char *asks;
  gsize most_bytes; /* between a coordinator and four nodes */
} Case;

static const Case cases[] = {
    {"totals", "count sum(price) max(price) avg(weight)", "", "", FALSE, "A", 1200},
    {"few-groups", "count sum(price)", "region", "", FALSE, "B", 1000},
    {"skewed-text", "count sum(price)", "seller", "", FALSE, "B", 300000},
    {"skewed-text-no-total", "count sum(price)", "seller", "", TRUE, "B", 30000},
    {"skewed-number", "sum(price)", "item", "", FALSE, "B", 90000},
    {"same-keys-everywhere", "count", "shop", "", FALSE, "B", 6000},
    {"two-keys", "count", "item region", "", FALSE, "B", 480000},
    {"flat", "sum(price)", "buyer", "", FALSE, "BBN", 260000},
    {"flat-counts", "count sum(price)", "bin", "", FALSE, "BB+", 200000},
    {"least-count", "count", "item", "count", FALSE, "B", 360000},
    {"least-sum", "sum(loss)", "item", "sum(loss)", TRUE, "B", 12000},
    {"least-positive-sum", "sum(price)", "item", "sum(price)", TRUE, "BN", 34000},
    {"least-of-even-sums", "sum(price)", "bin", "sum(price)", TRUE, "B", 190000},
    {"greatest", "max(weight) count", "buyer", "", TRUE, "BN", 90000},
    {"by-distinct", "count_distinct(buyer)", "item", "", TRUE, "B", 140000},
    {"by-key", "sum(price)", "seller", "-seller", TRUE, "B", 1500},
    {"by-table-key", "avg(price)", "id", "", FALSE, "B", 1000},
    {"heavy-spare-states", "count count_distinct(buyer) median(price)", "item", "", TRUE, "BNC",
     80000},
    {"by-spread", "stddev(price) count_distinct(buyer)", "shop", "", FALSE, "BN", 120000},
    {"by-median", "median(price)", "region", "", FALSE, "BC", 24000},
    {"quantiles", "median(price) quantile(price,0.99) quantile(price,0)", "", "", FALSE, "AC",
     36000},
    {"median-of-doubles", "median(weight)", "", "", FALSE, "AC", 36000},
    {"median-of-repeats", "median(shop)", "", "", FALSE, "A", 9000},
    {"distinct-numbers", "count_distinct(buyer)", "", "", FALSE, "A", 11000},
    {"distinct-texts", "count_distinct(seller)", "", "", FALSE, "A", 280000},
};

static Site sales;

static gint64 draw_skewed(GRand *rand, double n_distinct) {
  return (gint64)pow(n_distinct, g_rand_double(rand));
}

static Site load_sales(guint n_records) {
  g_autoptr(PsSchema) schema = schema_parse(
      "id integer key, region integer, seller text, item integer, shop integer, buyer integer, "
      "price decimal(2) measure, loss integer measure, weight double measure, bin integer");
  g_autoptr(Records) records = records_new(schema);
  g_autoptr(GRand) rand = g_rand_new_with_seed(1);
  for (guint id = 0; id < n_records; id++) {
    char seller[32];
    g_snprintf(seller, sizeof seller, "seller-%07d", (int)draw_skewed(rand, n_records));
    PsDatum row[10] = {{id}, {id % 5}, {.text = seller}};
    row[3].ordinal = draw_skewed(rand, n_records);
    row[4].ordinal = id % 2 == 0 ? draw_below(rand, 1000) : draw_skewed(rand, 1000);
    row[5].ordinal = draw_below(rand, n_records / 10);
    row[6].ordinal = draw_below(rand, 1000000);
    row[7].ordinal = g_rand_int_range(rand, -100, 20);
    row[8].ordinal = ps_ordinal_from_double(draw_below(rand, 1 << 30) / 1024.0 - 1000);
    row[9].ordinal = id % (n_records / 50);
    for (guint k = 0; k < G_N_ELEMENTS(row); k++) records_add_value(records, k, row[k]);
    records_end_record(records);
  }
  return site_load(records, 8);
}

static void add_words(GPtrArray *list, const char *words) {
  g_autofree char **split = g_strsplit(words, " ", 0);
  for (char **word = split; *word != NULL; word++) g_ptr_array_add(list, *word);
}

static PsRequest *request_for(const Case *row, gint64 limit) {
  PsRequest *request = ps_request_new();
  add_words(request->metrics, row->metrics);
  add_words(request->group_by, row->group_by);
  add_words(request->order_by, row->order_by);
  request->limit = limit;
  request->no_total = row->no_total;
  return request;
}

static char *spell_rows(const PsRows *rows) {
  GString *out = g_string_new(NULL);
  for (guint i = 0; i < rows->cells->len; i++) {
    ps_value_append(&g_array_index(rows->cells, PsValue, i), out);
    g_string_append_c(out, ' ');
  }
  g_string_append_printf(out, "of %" G_GINT64_FORMAT, (gint64)rows->n_total);
  return g_string_free(out, FALSE);
}

/* Returns: (transfer full): the rows, which one machine must give too. */
static char *agreed_rows(Trial *trial) {
  g_autoptr(GError) error = NULL;
  g_autoptr(PsResult) result = ask_nodes(trial, &error);
  g_assert_no_error(error);
  const Reader *reader = trial->nodes.coordinator.reader;
  g_autoptr(PsRun) run = reader_run(reader, trial->plans[0], trial->run->kernels);
  g_autoptr(PsPartial) whole = reader_scan(reader, run, NULL);
  g_autoptr(PsResult) expected = ps_partial_finish(whole, &error);
  g_assert_no_error(error);
  g_autofree char *expected_rows = spell_rows(expected->rows);
  char *rows = spell_rows(result->rows);
  g_assert_cmpstr(rows, ==, expected_rows);
  return rows;
}

static void test_case(gconstpointer data) {
  const Case *row = data;
  g_autoptr(PsRequest) request = request_for(row, 10);
  g_auto(Trial) trial = trial_start(&sales, NULL, request);
  g_autofree char *rows = agreed_rows(&trial);
  g_assert_cmpint(g_str_has_suffix(rows, "of -1"), ==, row->no_total);
  g_test_message("%s: %s, %zu bytes", row->name, trial.nodes.asks, trial.nodes.n_bytes);
  if (g_test_slow()) return;
  g_assert_cmpstr(trial.nodes.asks, ==, row->asks);
  g_assert_cmpuint(trial.nodes.n_bytes, <=, row->most_bytes);
}

static void test_total_within_limit(void) {
  g_autoptr(PsRequest) request =
      request_for(&(Case){"", "count", "region", "", .no_total = TRUE}, 5);
  g_auto(Trial) trial = trial_start(&sales, NULL, request);
  g_autofree char *rows = agreed_rows(&trial);
  g_assert_true(g_str_has_suffix(rows, "of 5"));
}

static gsize bytes_for(const Site *site, const char *metrics) {
  g_autoptr(PsRequest) request = request_for(&(Case){"", metrics, "", .order_by = ""}, 1);
  g_auto(Trial) trial = trial_start(site, NULL, request);
  g_free(agreed_rows(&trial));
  return trial.nodes.n_bytes;
}

static void test_flat_bytes(void) {
  Site small = load_sales(25000);
  const char *totals = "count sum(price) stddev(price) max(weight)", *median = "median(weight)";
  g_assert_cmpuint(bytes_for(&sales, totals), ==, bytes_for(&small, totals));
  g_assert_cmpuint(bytes_for(&sales, median), <, bytes_for(&small, median) * 3 / 2);
  site_close(&small);
}

static void add_sale(Records *records, gint64 *id, guint shard, const char *brand, gint64 cents) {
  g_autoptr(GString) key = g_string_new(NULL);
  do ps_key_append_ordinal(g_string_truncate(key, 0), ++*id);
  while (ps_key_shard(ps_key_hash(key), 3) != shard);
  records_add_value(records, 0, (PsDatum){*id});
  records_add_value(records, 1, (PsDatum){.text = brand});
  records_add_value(records, 2, (PsDatum){cents});
  records_end_record(records);
}

/* On each shard, 600 brands of its own beat X. */
static void test_hidden_winner(void) {
  g_autoptr(PsSchema) schema = schema_parse("id integer key, brand text, worth decimal(2) measure");
  g_autoptr(Records) records = records_new(schema);
  gint64 id = 0;
  for (guint shard = 0; shard < 3; shard++) {
    add_sale(records, &id, shard, "X", 900);
    for (guint i = 0; i < 10000; i++) {
      g_autofree char *brand = g_strdup_printf("own-%u-%u", shard, i);
      add_sale(records, &id, shard, brand, i < 600 ? 1000 + i : 100);
    }
  }
  Site site = site_load(records, 3);
  g_autoptr(PsRequest) request = request_for(&(Case){"", "sum(worth)", "brand", .order_by = ""}, 1);
  Trial trial = trial_start(&site, NULL, request);
  g_autofree char *rows = agreed_rows(&trial);
  g_assert_cmpstr(rows, ==, "X 27.00 of 30001");
  g_assert_cmpstr(trial.nodes.asks, ==, "BB");
  trial_end(&trial);
  site_close(&site);
}

static void test_limits(void) {
  enum { LITTLE_BYTES = 256 * 1024 };
  g_autoptr(PsRequest) request =
      request_for(&(Case){"", "sum(price)", "buyer", .order_by = ""}, 10);
  g_auto(Trial) cramped = trial_start(&sales, NULL, request);
  g_autoptr(GError) error = NULL;
  cramped.run->budget.limit_bytes = LITTLE_BYTES;
  g_assert_null(ask_nodes(&cramped, &error));
  g_assert_error(error, PS_ERROR, PS_ERROR_LIMIT);

  /* The last round is small, and is not charged for the earlier ones. */
  g_auto(Trial) ample = trial_start(&sales, NULL, request);
  g_free(agreed_rows(&ample));
  g_assert_cmpint(ample.run->budget.used_bytes, <, LITTLE_BYTES);

  g_auto(Trial) late = trial_start(&sales, NULL, request);
  late.run->limits.timeout_ms = 1;
  g_clear_error(&error);
  g_assert_null(ask_nodes(&late, &error));
  g_assert_error(error, PS_ERROR, PS_ERROR_TIMEOUT);
}

typedef struct {
  GRand *rand;
  guint n_to_spare;
} Damage;

static void damage_one(GString *message, gpointer data) {
  Damage *damage = data;
  if (damage->n_to_spare-- != 0) return;
  GRand *rand = damage->rand;
  guint at = draw_below(rand, (guint)(g_rand_boolean(rand) ? message->len : MIN(message->len, 64)));
  if (draw_percent(rand, 15))
    g_string_truncate(message, at);
  else if (draw_percent(rand, 15))
    g_string_insert(message, at, "\xFF\xFF\xFF\xFF\xFF\xFF\xFF\x7F");
  else
    message->str[at] = (char)draw_below(rand, g_rand_boolean(rand) ? 5 : 256);
}

/* Damage that still parses may change an answer, but the inquiry must end, within its memory. */
static void test_malformed(void) {
  static const Case rows[] = {
      {"", "count median(price) count_distinct(seller)", "item", .order_by = ""},
      {"", "max(weight) approx_count_distinct(item) min(seller)", "seller", .order_by = ""},
      {"", "median(weight) count_distinct(id) approx_quantile(price,0.5)", "region",
       .order_by = ""},
      {"", "sum(price) stddev(loss)", "seller region", .order_by = "seller"},
  };
  Site site = load_sales(400);
  g_autoptr(GRand) rand = g_rand_new_with_seed(test_seed());
  guint n_refused = 0, n_trials = scaled(2000);
  for (guint i = 0; i < n_trials; i++) {
    g_autoptr(PsRequest) request = request_for(&DRAW_FROM(rand, rows), 2);
    g_auto(Trial) trial = trial_start(&site, NULL, request);
    Damage damage = {rand, draw_below(rand, g_rand_boolean(rand) ? 8 : 24)};
    trial.nodes.n_spare_groups = trial.nodes.n_bins = 4;
    trial.nodes.rand = rand;
    trial.nodes.tamper = damage_one;
    trial.nodes.tamper_data = &damage;
    g_autoptr(GError) error = NULL;
    g_autoptr(PsResult) result = ask_nodes(&trial, &error);
    g_assert_true((result == NULL) == (error != NULL));
    g_assert_cmpint(trial.run->budget.used_bytes, <, 1 << 20);
    n_refused += g_error_matches(error, PS_ERROR, PS_ERROR_CORRUPT);
  }
  g_assert_cmpuint(n_refused, >, n_trials / 4);
  site_close(&site);
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  g_test_add_func("/inquiry/random-queries", test_random_queries);
  for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
    g_autofree char *path = g_strconcat("/inquiry/cost/", cases[i].name, NULL);
    g_test_add_data_func(path, &cases[i], test_case);
  }
  g_test_add_func("/inquiry/total-within-limit", test_total_within_limit);
  g_test_add_func("/inquiry/flat-bytes", test_flat_bytes);
  g_test_add_func("/inquiry/hidden-winner", test_hidden_winner);
  g_test_add_func("/inquiry/limits", test_limits);
  g_test_add_func("/inquiry/malformed", test_malformed);
  sales = load_sales(scaled(200000));
  int status = g_test_run();
  site_close(&sales);
  return status;
}
