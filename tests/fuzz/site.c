#include "site.h"

#include <fcntl.h>
#include <glib/gstdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "server/json/ps-json-reply.h"
#include "server/json/ps-json-tree.h"
#include "server/thrift/ps-idl-query.h"
#include "unit/nested-sample.h"
#include "unit/plain-sample.h"
#include "unit/random-table.h"
#include "unit/sample.h"
#include "unit/scratch.h"

enum { MEMORY_BYTES = 64 << 20, TIMEOUT_MS = 5000 };

static Scratch *files, *service_folder, *uncached_folder, *reader_folder;
static PsService *service, *uncached;
static SiteSmall lasting_small;
static CellStore *cells;
static PsJoins *joins;
static Reader readers[SITE_N_TABLES];

/* These replace the C library's, for RocksDB too. No directory outlives the program, and waiting
 * for the disk would take most of its time. */
int fsync(G_GNUC_UNUSED int fd) {
  return 0;
}

int fdatasync(G_GNUC_UNUSED int fildes) {
  return 0;
}

int fallocate(G_GNUC_UNUSED int fd, G_GNUC_UNUSED int mode, G_GNUC_UNUSED off_t offset,
              G_GNUC_UNUSED off_t len) {
  return 0;
}

static void remove_files(void) {
  scratch_free(files);
}

static void close_service(void) {
  ps_joins_cancel(joins);
  ps_joins_finish(joins);
  ps_service_free(service);
  ps_joins_free(joins);
  scratch_free(service_folder);
}

static void close_uncached(void) {
  ps_service_free(uncached);
  scratch_free(uncached_folder);
}

static void close_cells(void) {
  cell_store_free(cells);
}

static void close_readers(void) {
  for (SiteTable table = 0; table < SITE_N_TABLES; table++) reader_close(&readers[table]);
  scratch_free(reader_folder);
}

static PsService *open_empty(const char *folder, gsize result_cache_bytes) {
  return service_open(
      (PsCoordinatorOptions){folder, PS_ACCESS_CREATE, SITE_N_SHARDS, .n_threads = 1,
                             .cache_bytes = MEMORY_BYTES, .query_memory_bytes = MEMORY_BYTES,
                             .timeout_ms = TIMEOUT_MS, .result_cache_bytes = result_cache_bytes});
}

static PsService *open_samples(const char *folder, gsize result_cache_bytes) {
  PsService *opened = open_empty(folder, result_cache_bytes);
  sample_load(opened);
  nested_sample_store(opened);
  return opened;
}

PsService *site_service(void) {
  if (service != NULL) return service;
  service_folder = scratch_new();
  service = open_samples(service_folder, MEMORY_BYTES);
  plain_sample_store(service);
  joins = ps_joins_new(NULL, NULL);
  ps_joins_start(joins, service);
  g_assert_cmpint(atexit(close_service), ==, 0);
  return service;
}

PsJoins *site_joins(void) {
  site_service();
  return joins;
}

PsService *site_uncached_service(void) {
  if (uncached != NULL) return uncached;
  uncached_folder = scratch_new();
  uncached = open_samples(uncached_folder, 0);
  g_assert_cmpint(atexit(close_uncached), ==, 0);
  return uncached;
}

SiteSmall site_small_open(void) {
  Scratch *folder = scratch_new();
  PsService *opened = open_empty(folder, 0);
  g_autoptr(Records) records =
      records_parse(SITE_SMALL_SCHEMA, "1,a,1\n2,a,2\n3,a,3\n4,a,4\n5,b,5\n6,b,6");
  records_load(records, opened, SITE_SMALL_TABLE, records->n_records, FALSE);
  return (SiteSmall){folder, opened};
}

void site_small_close(SiteSmall *small) {
  ps_service_free(small->service);
  scratch_free(small->folder);
}

static void close_small(void) {
  site_small_close(&lasting_small);
}

PsService *site_small_service(void) {
  if (lasting_small.service != NULL) return lasting_small.service;
  lasting_small = site_small_open();
  plain_sample_store(lasting_small.service);
  g_assert_cmpint(atexit(close_small), ==, 0);
  return lasting_small.service;
}

CellStore *site_cells(void) {
  if (cells != NULL) return cells;
  cells = cell_store_new_sample();
  g_assert_cmpint(atexit(close_cells), ==, 0);
  return cells;
}

Reader *site_reader(SiteTable table) {
  if (reader_folder != NULL) return &readers[table];
  reader_folder = scratch_new();
  ps_service_free(open_samples(reader_folder, 0));
  readers[SITE_FLAT] = reader_open(reader_folder, RANDOM_TABLE, MEMORY_BYTES, 1);
  readers[SITE_NESTED] = reader_open(reader_folder, "orders", MEMORY_BYTES, 1);
  g_assert_cmpint(atexit(close_readers), ==, 0);
  return &readers[table];
}

char *site_write_file(const char *name, PsBlob content) {
  if (files == NULL) {
    files = scratch_new();
    g_assert_cmpint(atexit(remove_files), ==, 0);
  }
  char *path = g_build_filename(files, name, NULL);
  g_unlink(path); /* writing in place is quick, but does not shorten the file */
  g_assert_true(g_file_set_contents_full(path, fuzz_text(content), (gssize)content.length,
                                         G_FILE_SET_CONTENTS_NONE, 0600, NULL));
  return path;
}

static gboolean write_result(const PsScanResult *result, gpointer answer) {
  cell_store_write_result(result, answer);
  return TRUE;
}

char *site_scan(PsCellSource *source, const PsCellTable *table, PsScanBounds bounds,
                const char *filter) {
  PsCellQuery query = PS_CELL_QUERY_INIT;
  query.max_versions = 2;
  g_autoptr(PsCellScan) scan =
      ps_cell_scan_new(&query, &bounds, cell_filter_new(filter, NULL), NULL);
  GString *answer = g_string_new(NULL);
  GError *error = NULL;
  gboolean is_read = ps_cell_scan_next(scan, source, table, write_result, answer, &error);
  return g_string_free(answer, !fuzz_outcome(is_read, &error));
}

static void check_json(const PsResult *result) {
  g_autoptr(PsJsonWriter) writer = ps_json_writer_new();
  ps_json_write_result(writer, result);
  const GString *json = ps_json_writer_peek(writer);
  g_autoptr(GError) error = NULL;
  g_autoptr(PsJsonNode) root = ps_json_parse_any_size(json->str, json->len, &error);
  g_assert_no_error(error);
  g_assert_cmpuint(ps_json_count_items(ps_json_find(root, "rows")), ==,
                   ps_rows_count(result->rows));
}

static void check_thrift(const PsResult *result) {
  g_autoptr(GString) message = g_string_new(NULL);
  PsWriter writer = {.out = message, .wire = PS_WIRE_COMPACT};
  ps_write_header(&writer, "query", T_REPLY, 0);
  ps_result_write(result, &writer);
  PsWireReader reader = ps_read_message((guint8 *)message->str, message->len, PS_WIRE_UNLIMITED,
                                        &(PsMessageHeader){0});
  g_autoptr(PsResult) received = ps_result_read(&reader);
  g_assert_true(ps_read_end(&reader, NULL));
  const GArray *cells = result->rows->cells;
  g_assert_cmpuint(received->rows->cells->len, ==, cells->len);
  for (guint i = 0; i < cells->len; i++) {
    g_autofree char *sent = ps_value_to_text(&g_array_index(cells, PsValue, i)),
                    *got = ps_value_to_text(&g_array_index(received->rows->cells, PsValue, i));
    g_assert_cmpstr(got, ==, sent);
  }
}

gboolean site_ask(const PsRequest *request) {
  GError *error = NULL;
  g_autoptr(PsResult) result = ps_service_query_one(site_service(), request, &error);
  if (!fuzz_outcome(result != NULL, &error)) return FALSE;
  check_json(result);
  check_thrift(result);
  return TRUE;
}
