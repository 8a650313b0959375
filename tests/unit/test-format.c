/* Pins what docs/disk-format.md describes. A failure here means that existing data directories
 * would be misread: raise PS_FORMAT_VERSION and keep reading the old format instead.
 *
 * format-N.txt lists the rows of a directory that format N wrote and, for a member's, the keys in
 * its etcd. For a new format, add one with `test-format --print-rows` or `--print-member`. */
#include "dump.h"
#include "etcd-server.h"
#include "live-sample.h"
#include "log-sample.h"
#include "nested-sample.h"
#include "oracle.h"
#include "plain-sample.h"
#include "random-table.h"
#include "sample.h"
#include "scratch.h"
#include "server/cluster/ps-admin.h"
#include "storage/segment/ps-key.h"
#include "storage/shard/ps-store.h"

static void assert_bytes(const GString *bytes, const char *wanted) {
  g_autofree char *hex = dump_hex(bytes->str, bytes->len);
  g_assert_cmpstr(hex, ==, wanted);
}

static void test_record_keys(void) {
  static const struct {
    const char *text; /* nullable: a column before the ordinal's */
    gint64 ordinal;
    const char *hex;
    guint64 hash;
    guint of_4, of_7, of_256;
  } cases[] = {
      {NULL, 0, "0000000000000000", 0xc77b3abb6f87acd9, 3, 5, 199},
      {NULL, 1, "0000000000000001", 0xf36b4a1a44f78bf3, 3, 6, 243},
      {NULL, -2, "fffffffffffffffe", 0x2fb629da9b5c362f, 0, 1, 47},
      {NULL, 1234567890123, "0000011f71fb04cb", 0x7a7171be28290b91, 1, 3, 122},
      {"", 7, "000000000000000007", 0x6d91f9179858129b, 1, 2, 109},
      {"Büro-17", 20406, "42c3bc726f2d3137000000000000004fb6", 0x7f9e510df20524bc, 1, 3, 127},
  };
  for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
    g_autoptr(GString) key = g_string_new(NULL);
    if (cases[i].text != NULL) ps_key_append_text(key, cases[i].text);
    ps_key_append_ordinal(key, cases[i].ordinal);
    assert_bytes(key, cases[i].hex);
    g_assert_cmphex(ps_key_hash(key), ==, cases[i].hash);
    g_assert_cmpuint(ps_key_shard(cases[i].hash, 1), ==, 0);
    g_assert_cmpuint(ps_key_shard(cases[i].hash, 4), ==, cases[i].of_4);
    g_assert_cmpuint(ps_key_shard(cases[i].hash, 7), ==, cases[i].of_7);
    g_assert_cmpuint(ps_key_shard(cases[i].hash, 256), ==, cases[i].of_256);
  }
  g_assert_cmphex(ps_record_number(3, 5), ==, 0xc000000005);
}

static void test_row_keys(void) {
  g_autoptr(GString) key = g_string_new(NULL);
  guint64 segment = ps_segment_id(2, 3);
  ps_row_key(key, segment, 17, PS_ROW_BLOCK, 5);
  assert_bytes(key, "0000000002000003000000116200000005");
  ps_pair_row_key(key, segment, &(PsStoredColumn){.id = 17, .type = {PS_INTEGER, 0}}, (PsDatum){-2},
                  1);
  assert_bytes(key, "000000000200000300000011707ffffffffffffffe00000001");

  const PsStoredColumn text = {.id = 17, .type = {PS_TEXT, 0}};
  ps_pair_row_key(key, segment, &text, (PsDatum){.text = "HP"}, 1);
  assert_bytes(key, "0000000002000003000000117048500000000001");
  g_autofree char *long_text = g_strnfill(500, 'x');
  ps_pair_row_key(key, segment, &text, (PsDatum){.text = long_text}, 1);
  g_assert_cmpuint(key->len, ==, 13 + 128 + 1 + 4);
}

static void write_format_file(const char *directory, int format, const char *more) {
  g_autofree char *path = g_build_filename(directory, "FORMAT", NULL);
  g_autofree char *text = g_strdup_printf("[promsel]\nformat=%d\nshards=2\n%s", format, more);
  g_assert_true(g_file_set_contents(path, text, -1, NULL));
}

static void restore(int format, const char *directory, const char *etcd_url) {
  g_autofree char *path = g_strdup_printf(UNIT_SOURCE_DIR "/format-%d.txt", format), *text = NULL;
  g_assert_true(g_file_get_contents(path, &text, NULL, NULL));
  dump_restore(text, directory, etcd_url);
}

static void assert_holds(PsService *service, const Records *records) {
  g_autoptr(GRand) rand = g_rand_new_with_seed(1);
  for (guint i = 0; i < 1000; i++) {
    g_autoptr(Query) query = random_query_new(records, rand);
    if (query->tree != NULL) continue;
    g_autoptr(PsRequest) request = query_to_request(query, records->schema, FALSE);
    g_autoptr(GError) error = NULL;
    g_autoptr(PsResult) result = ps_service_query_one(service, request, &error);
    g_assert_no_error(error);
    g_autoptr(Answer) answer = oracle_answer(records, query);
    g_assert_cmpstr(answer_find_fault(answer, result), ==, NULL);
  }
}

static void assert_holds_sample(PsService *service) {
  g_autoptr(Records) records = sample_records();
  assert_holds(service, records);
  /* Each key must find its old record, or the table would have it twice. */
  records_load(records, service, RANDOM_TABLE, records->n_records, TRUE);
  assert_holds(service, records);
}

static void assert_verifies(PsService *service) {
  g_autoptr(GError) error = NULL;
  g_autoptr(GBytes) report = service->verify(service, NULL, &error);
  g_assert_no_error(error);
  g_autofree char *text = g_strndup(g_bytes_get_data(report, NULL), g_bytes_get_size(report));
  g_assert_null(strstr(text, "\"segments\":0,"));
  g_assert_cmpstr(strstr(text, "\"problems\""), ==, "\"problems\":[]}\n");
}

static void test_every_format_opens(void) {
  for (int format = 1; format <= PS_FORMAT_VERSION; format++) {
    if (format == PS_FORMAT_OF_MEMBER) continue;
    g_autoptr(Scratch) directory = scratch_new();
    restore(format, directory, NULL);
    write_format_file(directory, format, "");
    g_autoptr(PsService) service =
        service_open((PsCoordinatorOptions){directory, .access = PS_ACCESS_WRITE});
    assert_verifies(service);
    assert_holds_sample(service);
    if (format == PS_FORMAT_WITHOUT_CELLS) plain_sample_store(service);
    plain_sample_assert_stored(service);
    if (format < PS_FORMAT_WITH_JOURNALS) live_sample_store(service);
    live_sample_assert_stored(service);
    if (format < PS_FORMAT_WITH_NESTING) nested_sample_store(service);
    nested_sample_assert_stored(service);
    assert_verifies(service);
  }
}

/* Returns once it serves its shards. */
static PsService *join_as_only_member(const char *directory, const char *etcd_url) {
  PsService *service = service_open(
      (PsCoordinatorOptions){directory, PS_ACCESS_CREATE,
                             .cluster = {etcd_url, PS_ROLE_BOTH, "only", .listen = "127.0.0.1"}});
  g_assert_true(ps_coordinator_join(service, 1, NULL));
  for (guint n_waits = 0; !ps_coordinator_check_ready(service, NULL); n_waits++) {
    g_assert_cmpuint(n_waits, <, 6000);
    g_usleep(10 * G_TIME_SPAN_MILLISECOND);
  }
  return service;
}

static void test_member_opens(void) {
  g_autoptr(EtcdServer) etcd = etcd_server_new();
  g_autoptr(Scratch) directory = scratch_new();
  restore(PS_FORMAT_OF_MEMBER, directory, etcd->url);
  write_format_file(directory, PS_FORMAT_OF_MEMBER,
                    "cluster=579413e0-10a2-48ff-8e27-5e9861a1a1f7\nmember=only\n");
  g_autofree char *eras = g_build_filename(directory, "ERAS", NULL);
  g_assert_true(g_file_set_contents(eras, "1 b35da20c-6db1-4aca-9f9b-31b128950eed\n", -1, NULL));
  g_autoptr(PsService) service = join_as_only_member(directory, etcd->url);
  assert_holds_sample(service);
  plain_sample_assert_stored(service);
  live_sample_assert_stored(service);
  assert_verifies(service);
}

static PsService *open_for_log(const char *directory) {
  restore(PS_FORMAT_WITH_CELLS, directory, NULL);
  write_format_file(directory, PS_FORMAT_WITH_CELLS, "");
  return service_open((PsCoordinatorOptions){directory, .access = PS_ACCESS_WRITE});
}

static void test_log_applies(void) {
  g_autoptr(Scratch) directory = scratch_new();
  g_autoptr(PsService) service = open_for_log(directory);
  g_autofree char *lines = NULL;
  g_assert_true(g_file_get_contents(UNIT_SOURCE_DIR "/log-1.txt", &lines, NULL, NULL));
  log_sample_assert_applies(service, lines);
}

static void print_log(void) {
  g_autoptr(Scratch) directory = scratch_new();
  g_autoptr(PsService) service = open_for_log(directory);
  log_sample_print(service);
}

static void test_newer_format_is_refused(void) {
  g_autoptr(Scratch) directory = scratch_new();
  write_format_file(directory, PS_FORMAT_VERSION + 1, "");
  g_autoptr(GError) error = NULL;
  g_assert_null(ps_store_open(directory, PS_ACCESS_CREATE, 0, 0, &error));
  g_assert_error(error, PS_ERROR, PS_ERROR_UNSUPPORTED);
  g_autofree char *end =
      g_strdup_printf("has format %d, and this release reads up to %d; upgrade promsel",
                      PS_FORMAT_VERSION + 1, PS_FORMAT_VERSION);
  g_assert_true(g_str_has_suffix(error->message, end));
}

static void print_sample(const char *etcd_url) {
  g_autoptr(Scratch) directory = scratch_new();
  PsService *service =
      etcd_url != NULL
          ? join_as_only_member(directory, etcd_url)
          : service_open((PsCoordinatorOptions){directory, PS_ACCESS_CREATE, .n_shards = 2});
  sample_load(service);
  plain_sample_store(service);
  live_sample_store(service);
  nested_sample_store(service);
  ps_service_free(service);
  dump_print(directory, etcd_url);
}

static void print_member(void) {
  g_autoptr(EtcdServer) server = etcd_server_new();
  g_autoptr(PsEtcd) etcd = ps_etcd_new(server->url, NULL);
  PsClusterSettings settings = {
      NULL, 2, 1, PS_DEFAULT_FAN_OUT, PS_DEFAULT_MEMBER_LEASE_S, PS_DEFAULT_REPAIR_AFTER_S};
  ps_roster_unref(ps_admin_init_cluster(etcd, &settings, &(gboolean){FALSE}, NULL));
  print_sample(server->url);
}

int main(int argc, char **argv) {
  oracle_set_timezone(NULL);
  if (g_strcmp0(argv[1], "--print-rows") == 0) {
    print_sample(NULL);
    return 0;
  }
  if (g_strcmp0(argv[1], "--print-member") == 0) {
    print_member();
    return 0;
  }
  if (g_strcmp0(argv[1], "--print-log") == 0) {
    print_log();
    return 0;
  }
  g_test_init(&argc, &argv, NULL);
  g_test_add_func("/format/record-keys", test_record_keys);
  g_test_add_func("/format/row-keys", test_row_keys);
  g_test_add_func("/format/every-format-opens", test_every_format_opens);
  g_test_add_func("/format/member-opens", test_member_opens);
  g_test_add_func("/format/log-applies", test_log_applies);
  g_test_add_func("/format/newer-format-is-refused", test_newer_format_is_refused);
  return g_test_run();
}
