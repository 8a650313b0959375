/* Pins what docs/disk-format.md describes. A failure here means that existing data directories
 * would be misread: raise PS_FORMAT_VERSION and keep reading the old format instead.
 *
 * format-N.txt lists the rows of a directory that format N wrote. For a new format, add one with
 * `test-format --print-rows`. */
#include <rocksdb/c.h>

#include "oracle.h"
#include "plain-sample.h"
#include "random-table.h"
#include "sample.h"
#include "scratch.h"
#include "storage/segment/ps-key.h"
#include "storage/shard/ps-store.h"

static char *to_hex(const void *bytes, gsize n_bytes) {
  GString *hex = g_string_new(NULL);
  for (gsize i = 0; i < n_bytes; i++)
    g_string_append_printf(hex, "%02x", ((const guint8 *)bytes)[i]);
  return g_string_free(hex, FALSE);
}

static GString *from_hex(const char *hex) {
  GString *bytes = g_string_new(NULL);
  for (; *hex != '\0'; hex += 2)
    g_string_append_c(bytes,
                      (char)(g_ascii_xdigit_value(hex[0]) << 4 | g_ascii_xdigit_value(hex[1])));
  return bytes;
}

static void assert_bytes(const GString *bytes, const char *wanted) {
  g_autofree char *hex = to_hex(bytes->str, bytes->len);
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

/* A database of a data directory, opened by RocksDB alone. */
typedef struct {
  rocksdb_t *rocks;
  int n_families;
  const char *names[3];
  rocksdb_column_family_handle_t *families[3];
} Database;

static Database database_open(const char *directory, const char *name) {
  Database database = {.n_families = 3, .names = {"default", "index", "data"}};
  if (g_str_equal(name, "catalog")) database = (Database){.n_families = 2, {"default", "catalog"}};
  if (g_str_has_prefix(name, "cells")) database = (Database){.n_families = 1, {"default"}};
  g_autofree char *path = g_build_filename(directory, name, NULL), *failure = NULL;
  rocksdb_options_t *options = rocksdb_options_create();
  rocksdb_options_set_create_if_missing(options, 1);
  rocksdb_options_set_create_missing_column_families(options, 1);
  rocksdb_options_set_disable_auto_compactions(options, 1);
  database.rocks = rocksdb_open_column_families(
      options, path, database.n_families, database.names,
      (const rocksdb_options_t *[]){options, options, options}, database.families, &failure);
  g_assert_cmpstr(failure, ==, NULL);
  rocksdb_options_destroy(options);
  return database;
}

static void database_close(Database *database) {
  for (int i = 0; i < database->n_families; i++)
    rocksdb_column_family_handle_destroy(database->families[i]);
  rocksdb_close(database->rocks);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Database, database_close)

static const char *const database_names[] = {"catalog", "shard-000", "shard-001", "cells-000",
                                             "cells-001"};

/* A line has a database, a family, a key and a value. */
static void print_rows(const char *directory, const char *name) {
  g_auto(Database) database = database_open(directory, name);
  rocksdb_readoptions_t *options = rocksdb_readoptions_create();
  for (int i = 0; i < database.n_families; i++) {
    rocksdb_iterator_t *row =
        rocksdb_create_iterator_cf(database.rocks, options, database.families[i]);
    for (rocksdb_iter_seek_to_first(row); rocksdb_iter_valid(row); rocksdb_iter_next(row)) {
      size_t key_bytes, value_bytes;
      const char *key = rocksdb_iter_key(row, &key_bytes),
                 *value = rocksdb_iter_value(row, &value_bytes);
      g_autofree char *key_hex = to_hex(key, key_bytes), *value_hex = to_hex(value, value_bytes);
      g_print("%s %s %s %s\n", name, database.names[i], key_hex, value_hex);
    }
    rocksdb_iter_destroy(row);
  }
  rocksdb_readoptions_destroy(options);
}

static void restore_rows(const char *directory, const char *name, char **lines) {
  g_auto(Database) database = database_open(directory, name);
  rocksdb_writeoptions_t *options = rocksdb_writeoptions_create();
  for (; *lines != NULL; lines++) {
    if (!g_str_has_prefix(*lines, name)) continue;
    g_auto(GStrv) fields = g_strsplit(*lines, " ", 0);
    g_autoptr(GString) key = from_hex(fields[2]);
    g_autoptr(GString) value = from_hex(fields[3]);
    g_autofree char *failure = NULL;
    int family = 0;
    while (!g_str_equal(database.names[family], fields[1])) family++;
    rocksdb_put_cf(database.rocks, options, database.families[family], key->str, key->len,
                   value->str, value->len, &failure);
    g_assert_cmpstr(failure, ==, NULL);
  }
  rocksdb_writeoptions_destroy(options);
}

static void write_format_file(const char *directory, int format) {
  g_autofree char *path = g_build_filename(directory, "FORMAT", NULL);
  g_autofree char *text = g_strdup_printf("[promsel]\nformat=%d\nshards=2\n", format);
  g_assert_true(g_file_set_contents(path, text, -1, NULL));
}

static void restore_directory(const char *directory, int format) {
  g_autofree char *path = g_strdup_printf(UNIT_SOURCE_DIR "/format-%d.txt", format), *text = NULL;
  g_assert_true(g_file_get_contents(path, &text, NULL, NULL));
  g_auto(GStrv) lines = g_strsplit(text, "\n", 0);
  for (gsize i = 0; i < G_N_ELEMENTS(database_names); i++)
    if (strstr(text, database_names[i]) != NULL) restore_rows(directory, database_names[i], lines);
  write_format_file(directory, format);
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

static void test_every_format_opens(void) {
  g_autoptr(Records) records = sample_records();
  for (int format = 1; format <= PS_FORMAT_VERSION; format++) {
    g_autoptr(Scratch) directory = scratch_new();
    restore_directory(directory, format);
    g_autoptr(PsService) service =
        service_open((PsCoordinatorOptions){directory, .access = PS_ACCESS_WRITE});
    assert_holds(service, records);
    /* Each key must find its old record, or the table would have it twice. */
    records_load(records, service, RANDOM_TABLE, records->n_records, TRUE);
    assert_holds(service, records);
    if (format == PS_FORMAT_WITHOUT_CELLS) plain_sample_store(service);
    plain_sample_assert_stored(service);
  }
}

static void test_newer_format_is_refused(void) {
  g_autoptr(Scratch) directory = scratch_new();
  write_format_file(directory, PS_FORMAT_VERSION + 1);
  g_autoptr(GError) error = NULL;
  g_assert_null(ps_store_open(directory, PS_ACCESS_CREATE, 0, 0, &error));
  g_assert_error(error, PS_ERROR, PS_ERROR_UNSUPPORTED);
  g_assert_true(g_str_has_suffix(error->message, "upgrade promsel"));
}

int main(int argc, char **argv) {
  oracle_set_timezone(NULL);
  if (g_strcmp0(argv[1], "--print-rows") == 0) {
    g_autoptr(Scratch) directory = scratch_new();
    sample_store(directory);
    PsService *service = service_open((PsCoordinatorOptions){directory, .access = PS_ACCESS_WRITE});
    plain_sample_store(service);
    ps_service_free(service);
    for (gsize i = 0; i < G_N_ELEMENTS(database_names); i++)
      print_rows(directory, database_names[i]);
    return 0;
  }
  g_test_init(&argc, &argv, NULL);
  g_test_add_func("/format/record-keys", test_record_keys);
  g_test_add_func("/format/row-keys", test_row_keys);
  g_test_add_func("/format/every-format-opens", test_every_format_opens);
  g_test_add_func("/format/newer-format-is-refused", test_newer_format_is_refused);
  return g_test_run();
}
