/* Versions, leases, collection, tickets and limits. */
#include "assertions.h"
#include "records.h"
#include "scratch.h"
#include "server/coordinator/ps-coordinator-private.h"
#include "storage/shard/ps-inventory.h"

#define SCHEMA "id integer key, day date partition, amount integer measure"
#define MONDAY "2025-11-10"
#define TUESDAY "2025-11-11"

typedef struct {
  Scratch *directory;
  PsService *service;
  GError *error;
} Fixture;

static void reopen(Fixture *fixture, PsCoordinatorOptions options) {
  g_clear_pointer(&fixture->service, ps_service_free);
  options.directory = fixture->directory;
  options.access = PS_ACCESS_CREATE;
  options.n_shards = 1;
  fixture->service = service_open(options);
}

static void set_up(Fixture *fixture, G_GNUC_UNUSED gconstpointer data) {
  *fixture = (Fixture){.directory = scratch_new()};
  reopen(fixture, (PsCoordinatorOptions){0});
}

static void tear_down(Fixture *fixture, G_GNUC_UNUSED gconstpointer data) {
  g_assert_no_error(fixture->error);
  ps_service_free(fixture->service);
  scratch_free(fixture->directory);
}

static PsLoad *stage(const Fixture *fixture, const char *spec, const char *lines, guint64 *serial) {
  g_autoptr(Records) records = records_parse(spec, lines);
  return records_stage(records, fixture->service, "t", PS_MAX_SEGMENT_RECORDS, serial);
}

static gboolean succeeded(PsChange *change) {
  g_autoptr(PsChange) owned = change;
  return owned != NULL;
}

static gboolean publish(Fixture *fixture, guint64 serial, const PsLoad *load) {
  return succeeded(fixture->service->publish_load(fixture->service, serial, load, &fixture->error));
}

static gboolean load_as(Fixture *fixture, const char *spec, const char *lines, gboolean append) {
  guint64 serial;
  g_autoptr(PsLoad) load = stage(fixture, spec, lines, &serial);
  load->append = append;
  return publish(fixture, serial, load);
}

static void replace(Fixture *fixture, const char *lines) {
  g_assert_true(load_as(fixture, SCHEMA, lines, FALSE));
}

static gboolean roll_back(Fixture *fixture, guint64 to, const char *partition) {
  return succeeded(
      fixture->service->rollback(fixture->service, "t", to, partition, &fixture->error));
}

static PsRequest *request_for(const char *metric) {
  PsRequest *request = ps_request_new();
  request->table = g_strdup("t");
  g_ptr_array_add(request->metrics, g_strdup(metric));
  return request;
}

/* Returns: the first cell, which must be an integer, or -1. */
static gint64 first_cell(PsResult *result) {
  g_autoptr(PsResult) owned = result;
  return owned != NULL ? (gint64)ps_rows_cell(owned->rows, 0, 0)->number : -1;
}

static gint64 total_as_of(Fixture *fixture, const char *as_of) {
  g_autoptr(PsRequest) request = request_for("sum(amount)");
  request->as_of = g_strdup(as_of);
  return first_cell(ps_service_query_one(fixture->service, request, &fixture->error));
}

static gint64 total(Fixture *fixture) {
  return total_as_of(fixture, NULL);
}

/* Segments and mask files. */
static guint count_stored(const Fixture *fixture) {
  g_autoptr(GHashTable) files = ps_store_list(ps_coordinator_of(fixture->service)->store);
  return g_hash_table_size(files);
}

static void test_history(Fixture *fixture, G_GNUC_UNUSED gconstpointer data) {
  replace(fixture, "1," MONDAY ",1\n1," TUESDAY ",10");
  replace(fixture, "2," TUESDAY ",100");
  g_assert_true(load_as(fixture, SCHEMA, "1," MONDAY ",1000\n3," MONDAY ",10000", TRUE));
  reopen(fixture, (PsCoordinatorOptions){0});
  g_assert_cmpint(total(fixture), ==, 11100);
  g_assert_cmpint(total_as_of(fixture, "1"), ==, 11);
  g_assert_cmpint(total_as_of(fixture, "2"), ==, 101);
  g_assert_cmpint(total_as_of(fixture, "9999-01-01"), ==, 11100);
  g_assert_cmpint(total_as_of(fixture, "2001-01-01"), ==, -1);
  assert_says(fixture->error, PS_ERROR_NOT_FOUND, "keeps no version that old");

  g_assert_true(roll_back(fixture, 0, NULL));
  g_assert_cmpint(total(fixture), ==, 101);
  g_assert_true(roll_back(fixture, 0, NULL));
  g_assert_cmpint(total(fixture), ==, 11);
  g_assert_false(roll_back(fixture, 0, NULL));
  assert_says(fixture->error, PS_ERROR_NOT_FOUND, "nothing to undo");
  g_assert_true(roll_back(fixture, 3, MONDAY));
  g_assert_cmpint(total(fixture), ==, 11010);
}

static void test_old_versions_are_collected(Fixture *fixture, G_GNUC_UNUSED gconstpointer data) {
  for (guint i = 0; i < PS_DEFAULT_KEPT_VERSIONS + 2; i++) replace(fixture, "1," MONDAY ",5");
  g_assert_cmpuint(count_stored(fixture), ==, PS_DEFAULT_KEPT_VERSIONS);
  g_assert_cmpint(total_as_of(fixture, "3"), ==, 5);
  g_assert_cmpint(total_as_of(fixture, "2"), ==, -1);
  assert_says(fixture->error, PS_ERROR_NOT_FOUND, "it keeps versions 3 to 10");
}

static void test_lease_outlives_a_drop(Fixture *fixture, G_GNUC_UNUSED gconstpointer data) {
  PsCoordinator *coordinator = ps_coordinator_of(fixture->service);
  replace(fixture, "1," MONDAY ",1\n2," MONDAY ",10");
  g_assert_true(load_as(fixture, SCHEMA, "2," MONDAY ",100", TRUE));
  PsVersion *leased = ps_catalog_version(coordinator->catalog, "t", 0, NULL);
  g_assert_true(succeeded(fixture->service->drop(fixture->service, "t", NULL, NULL)));
  g_assert_cmpint(total(fixture), ==, -1);
  assert_says(fixture->error, PS_ERROR_NOT_FOUND, "unknown table \"t\"");
  g_assert_cmpuint(count_stored(fixture), ==, 3);

  g_autoptr(PsRequest) request = request_for("sum(amount)");
  PsLimits limits = {.memory_bytes = 1 << 20};
  g_assert_cmpint(
      first_cell(ps_coordinator_answer(coordinator, request, NULL, leased, &limits, NULL)), ==,
      101);
  ps_version_unref(leased);
  ps_coordinator_collect(coordinator);
  g_assert_cmpuint(count_stored(fixture), ==, 0);
}

static void test_stale_swap_conflicts(Fixture *fixture, G_GNUC_UNUSED gconstpointer data) {
  PsCatalog *catalog = ps_coordinator_of(fixture->service)->catalog;
  replace(fixture, "1," MONDAY ",1");
  g_autoptr(PsVersion) stale = ps_catalog_version(catalog, "t", 0, NULL);
  /* The table of that name is at version 1 again, but is another table. */
  g_assert_true(succeeded(fixture->service->drop(fixture->service, "t", NULL, NULL)));
  replace(fixture, "1," MONDAY ",2");
  g_assert_false(ps_catalog_swap(catalog, "t", stale, NULL, &fixture->error));
  assert_says(fixture->error, PS_ERROR_CONFLICT, "was changed meanwhile");
  g_assert_cmpint(total(fixture), ==, 2);
}

static void test_reader_keeps_its_view(Fixture *fixture, G_GNUC_UNUSED gconstpointer data) {
  replace(fixture, "1," MONDAY ",7");
  PsCoordinatorOptions options = {fixture->directory, .access = PS_ACCESS_WRITE};
  g_assert_null(ps_coordinator_open(&options, &fixture->error));
  assert_says(fixture->error, PS_ERROR_UNAVAILABLE, "another promsel is writing");

  options.access = PS_ACCESS_READ;
  g_autoptr(PsService) reader = service_open(options);
  g_assert_true(succeeded(fixture->service->drop(fixture->service, "t", NULL, NULL)));
  g_assert_cmpuint(count_stored(fixture), ==, 0);
  g_assert_cmpint(total(&(Fixture){.service = reader}), ==, 7);
  g_assert_null(reader->begin_load(reader, "t", &fixture->error));
  assert_says(fixture->error, PS_ERROR_REFUSED, "open for reading only");
}

static void test_loads_overlap(Fixture *fixture, G_GNUC_UNUSED gconstpointer data) {
  guint64 slow, aborted;
  g_autoptr(PsLoad) slow_load = stage(fixture, SCHEMA, "1," MONDAY ",1", &slow);
  g_autoptr(PsLoad) aborted_load = stage(fixture, SCHEMA, "1," MONDAY ",10", &aborted);
  g_assert_true(load_as(fixture, SCHEMA ", note text", "1," TUESDAY ",100,new", FALSE));
  fixture->service->abort_load(fixture->service, aborted);
  g_assert_cmpuint(count_stored(fixture), ==, 2);
  g_assert_cmpint(total(fixture), ==, 100);

  g_assert_false(publish(fixture, aborted, aborted_load));
  assert_says(fixture->error, PS_ERROR_CONFLICT, "is not open");
  g_assert_true(publish(fixture, slow, slow_load));
  g_assert_cmpint(total(fixture), ==, 101);
}

static void test_ticket_lapses(Fixture *fixture, G_GNUC_UNUSED gconstpointer data) {
  PsCoordinator *coordinator = ps_coordinator_of(fixture->service);
  guint64 forgotten, renewed;
  g_autoptr(PsLoad) forgotten_load = stage(fixture, SCHEMA, "1," MONDAY ",1", &forgotten);
  g_autoptr(PsLoad) renewed_load = stage(fixture, SCHEMA, "1," MONDAY ",10", &renewed);
  g_autofree char *staging = ps_store_staging_folder(coordinator->store, forgotten);
  g_mutex_lock(&coordinator->tickets_lock);
  ((PsTicket *)g_hash_table_lookup(coordinator->tickets, GSIZE_TO_POINTER(forgotten)))->lapse_us =
      0;
  g_mutex_unlock(&coordinator->tickets_lock);
  while (count_stored(fixture) > 1 || g_file_test(staging, G_FILE_TEST_EXISTS)) {
    g_assert_true(fixture->service->renew_load(fixture->service, renewed, NULL));
    g_usleep(20 * G_TIME_SPAN_MILLISECOND);
  }
  g_assert_false(publish(fixture, forgotten, forgotten_load));
  assert_says(fixture->error, PS_ERROR_CONFLICT, "its lease lapsed");
  g_assert_true(publish(fixture, renewed, renewed_load));
  g_assert_cmpint(total(fixture), ==, 10);
}

static void test_restart_ends_tickets(Fixture *fixture, G_GNUC_UNUSED gconstpointer data) {
  guint64 before, after;
  g_autoptr(PsLoad) load = stage(fixture, SCHEMA, "1," MONDAY ",1", &before);
  reopen(fixture, (PsCoordinatorOptions){0});
  g_assert_cmpuint(count_stored(fixture), ==, 0);
  g_autoptr(PsLoad) next = stage(fixture, SCHEMA, "1," MONDAY ",1", &after);
  g_assert_cmpuint(after, >, before);
  g_assert_false(publish(fixture, before, load));
  assert_says(fixture->error, PS_ERROR_CONFLICT, "the server restarted");
}

static void test_refused_loads_leave_nothing(Fixture *fixture, G_GNUC_UNUSED gconstpointer data) {
  static const struct {
    const char *spec, *lines, *expectation;
    guint n_overstated;
    PsError code;
    const char *message;
  } cases[] = {
      {SCHEMA, "1," MONDAY ",1", NULL, 0, PS_ERROR_REFUSED, "from 3 records to 1"},
      {SCHEMA, "1," TUESDAY ",1", NULL, 1, PS_ERROR_INVALID_ARGUMENT, "do not hold the records"},
      {SCHEMA, "1," TUESDAY ",1", "sum(amount)=2", 0, PS_ERROR_REFUSED, "sum(amount)"},
      {"id integer key, day date partition, amount double measure", "1," TUESDAY ",0.5", NULL, 0,
       PS_ERROR_REFUSED, "would lose digits"},
      {"id integer key, day date partition, amount text", "1," TUESDAY ",x", NULL, 0,
       PS_ERROR_REFUSED, "cannot change from integer to text"},
  };
  replace(fixture, "1," MONDAY ",9007199254740993\n2," MONDAY ",\n3," MONDAY ",");
  for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
    guint64 serial;
    g_autoptr(PsLoad) load = stage(fixture, cases[i].spec, cases[i].lines, &serial);
    g_array_index(load->partitions, PsPartitionSize, 0).n_records += cases[i].n_overstated;
    if (cases[i].expectation != NULL)
      g_ptr_array_add(load->expectations, g_strdup(cases[i].expectation));
    g_assert_false(publish(fixture, serial, load));
    assert_says(fixture->error, cases[i].code, cases[i].message);
    g_assert_cmpint(total(fixture), ==, 9007199254740993);
    g_assert_cmpuint(count_stored(fixture), ==, 1);
  }
}

static void test_repeated_load_does_nothing(Fixture *fixture, G_GNUC_UNUSED gconstpointer data) {
  for (guint run = 0; run < 2; run++) {
    guint64 serial;
    g_autoptr(PsLoad) load = stage(fixture, "amount integer measure", "5", &serial);
    load->append = TRUE;
    load->load_id = g_strdup("nightly");
    g_autoptr(PsChange) change =
        fixture->service->publish_load(fixture->service, serial, load, NULL);
    g_assert_cmpint(change->unchanged, ==, run > 0);
    g_assert_cmpint(total(fixture), ==, 5);
  }
}

/* Ids and amounts from 1 to @n_records. */
static void load_many(const Fixture *fixture, gint64 n_records) {
  g_autoptr(PsSchema) schema = schema_parse("id integer key, amount integer measure");
  g_autoptr(Records) records = records_new(schema);
  for (gint64 id = 1; id <= n_records; id++) {
    records_add_value(records, 0, (PsDatum){id * 1000003});
    records_add_value(records, 1, (PsDatum){id});
    records_end_record(records);
  }
  records_load(records, fixture->service, "t", PS_MAX_SEGMENT_RECORDS, FALSE);
}

static void test_memory_budget(Fixture *fixture, G_GNUC_UNUSED gconstpointer data) {
  static const struct {
    const char *metric, *group;
    gboolean wants_records;
    const char *remedy; /* NULL if it fits */
  } cases[] = {
      {"count_distinct(id)", NULL, FALSE, "use approx_count_distinct(id)"},
      {"approx_count_distinct(id)", NULL, FALSE, NULL},
      {"median(amount)", NULL, FALSE, "use approx_quantile(amount,"},
      {"approx_quantile(amount,0.5)", NULL, FALSE, NULL},
      {"count", "id", FALSE, "group by less"},
      {"count", NULL, TRUE, "ask for fewer records"},
  };
  reopen(fixture, (PsCoordinatorOptions){.query_memory_bytes = 1 << 20, .n_threads = 1});
  load_many(fixture, 300000);
  for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
    g_autoptr(PsRequest) request = request_for(cases[i].metric);
    if (cases[i].group != NULL) g_ptr_array_add(request->group_by, g_strdup(cases[i].group));
    if (cases[i].wants_records) ps_request_want_records(request)->limit = PS_NO_LIMIT;
    g_autoptr(PsResult) result = ps_service_query_one(fixture->service, request, &fixture->error);
    g_assert_true((result != NULL) == (cases[i].remedy == NULL));
    if (cases[i].remedy != NULL) assert_says(fixture->error, PS_ERROR_LIMIT, cases[i].remedy);
  }
}

static void test_deadline_and_shutdown(Fixture *fixture, G_GNUC_UNUSED gconstpointer data) {
  PsCoordinator *coordinator = ps_coordinator_of(fixture->service);
  replace(fixture, "1," MONDAY ",1");
  g_autoptr(PsVersion) version = ps_catalog_version(coordinator->catalog, "t", 0, NULL);
  g_autoptr(PsRequest) request = request_for("count");
  PsLimits overdue = {.memory_bytes = 1 << 20,
                      .timeout_ms = 250,
                      .start_us = g_get_monotonic_time() - G_TIME_SPAN_SECOND};
  g_assert_null(
      ps_coordinator_answer(coordinator, request, NULL, version, &overdue, &fixture->error));
  assert_says(fixture->error, PS_ERROR_TIMEOUT, "more than its 250 ms");

  ps_coordinator_cancel_queries(fixture->service);
  g_assert_cmpint(total(fixture), ==, -1);
  assert_says(fixture->error, PS_ERROR_UNAVAILABLE, "shutting down");
}

int main(int argc, char **argv) {
  static const struct {
    const char *path;
    void (*test)(Fixture *fixture, gconstpointer data);
  } tests[] = {
      {"/catalog/history", test_history},
      {"/catalog/old-versions-are-collected", test_old_versions_are_collected},
      {"/catalog/lease-outlives-a-drop", test_lease_outlives_a_drop},
      {"/catalog/stale-swap-conflicts", test_stale_swap_conflicts},
      {"/catalog/reader-keeps-its-view", test_reader_keeps_its_view},
      {"/tickets/loads-overlap", test_loads_overlap},
      {"/tickets/ticket-lapses", test_ticket_lapses},
      {"/tickets/restart-ends-tickets", test_restart_ends_tickets},
      {"/tickets/refused-loads-leave-nothing", test_refused_loads_leave_nothing},
      {"/tickets/repeated-load-does-nothing", test_repeated_load_does_nothing},
      {"/limits/memory-budget", test_memory_budget},
      {"/limits/deadline-and-shutdown", test_deadline_and_shutdown},
  };
  g_test_init(&argc, &argv, NULL);
  for (gsize i = 0; i < G_N_ELEMENTS(tests); i++)
    g_test_add(tests[i].path, Fixture, NULL, set_up, tests[i].test, tear_down);
  return g_test_run();
}
