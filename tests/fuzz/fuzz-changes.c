/* The errands by which a table is appended to, widened, folded, compacted and purged. Whatever is
 * published must be readable. */
#include "server/coordinator/ps-coordinator-private.h"
#include "server/json/ps-json-edits.h"
#include "site.h"
#include "storage/catalog/ps-rewriter.h"
#include "tap.h"
#include "unit/records.h"

static gboolean append(PsService *service, GError **error) {
  g_autoptr(Records) records = records_parse(SITE_SMALL_SCHEMA, "2,a,7\n9,c,7");
  guint64 serial = 0;
  g_autoptr(PsLoad) load = records_stage(records, service, SITE_SMALL_TABLE, 2, &serial);
  load->append = TRUE;
  g_autoptr(PsChange) change = service->publish_load(service, serial, load, error);
  return change != NULL;
}

static gboolean widen(PsService *service, GError **error) {
  g_autoptr(PsDefinition) definition = ps_definition_new();
  ps_text_pairs_add(definition->widen, "n", "decimal(2)");
  g_autoptr(PsChange) change = service->alter(service, SITE_SMALL_TABLE, definition, error);
  return change != NULL;
}

static gboolean write_records(PsService *service, GError **error) {
  const char *json = "{\"upsert\":[{\"id\":1,\"part\":\"a\",\"n\":5},{\"id\":8,\"part\":\"c\"}]}";
  g_autoptr(PsEdits) edits = ps_json_read_edits(SITE_SMALL_TABLE, json, strlen(json), NULL);
  g_autoptr(PsWriteReport) report = service->write(service, edits, error);
  return report != NULL;
}

static gboolean compact(PsService *service, GError **error) {
  return write_records(service, error) && service->compact(service, SITE_SMALL_TABLE, error);
}

/* Record 1 has matched, but does not now. */
static gboolean purge(PsService *service, GError **error) {
  if (!write_records(service, error)) return FALSE;
  g_autoptr(PsRequest) which = ps_request_new();
  which->selector = g_strdup(SITE_SMALL_TABLE "{n<3}");
  g_autoptr(PsWriteReport) report =
      service->delete_where(service, &(PsDeletion){which, .purges = TRUE}, error);
  return report != NULL;
}

static gboolean count_slices(PsService *service, GError **error) {
  if (!write_records(service, error)) return FALSE;
  PsCoordinator *coordinator = ps_coordinator_of(service);
  g_autoptr(PsVersion) snapshot =
      ps_coordinator_read_view(coordinator, SITE_SMALL_TABLE, NULL, FALSE, &(gboolean){0}, error);
  g_autoptr(PsVersion) census =
      snapshot != NULL ? ps_coordinator_count_slices(coordinator, snapshot, error) : NULL;
  return census != NULL;
}

static gboolean (*const scripts[])(PsService *service, GError **error) = {
    append, widen, compact, purge, count_slices,
};

static void check_readable(const PsVersion *version) {
  g_autoptr(GBytes) manifest = ps_version_to_bytes(version);
  g_autoptr(GError) error = NULL;
  g_autoptr(PsVersion) read = ps_version_from_bytes(manifest, SITE_N_SHARDS, &error);
  g_assert_no_error(error);
  g_assert_cmpuint(read->change.n_records, ==, version->change.n_records);
}

/* The answer may be an error, as a slice that was made up is in no file. */
static void check_table(PsService *service) {
  GError *error = NULL;
  g_autoptr(GPtrArray) editions =
      ps_catalog_editions(ps_coordinator_of(service)->catalog, SITE_SMALL_TABLE, &error);
  g_assert_no_error(error);
  for (guint i = 0; i < editions->len; i++) check_readable(editions->pdata[i]);
  g_autoptr(PsRequest) request = ps_request_new();
  request->selector = g_strdup(SITE_SMALL_TABLE "{n>1}");
  ps_request_want_records(request);
  g_autoptr(PsResult) result = ps_service_query_one(service, request, &error);
  fuzz_check_error(result != NULL, &error);
}

/* A forgery may spoil the table, so each gets a new directory, which is slow. */
static gboolean play(Tap *tap) {
  if (tap->script >= G_N_ELEMENTS(scripts)) return FALSE;
  g_auto(SiteSmall) small = site_small_open();
  GError *error = NULL;
  tap_errands(tap);
  gboolean has_succeeded = scripts[tap->script](small.service, &error);
  tap_errands(NULL);
  check_table(small.service);
  return fuzz_outcome(has_succeeded, &error);
}

static gboolean forge_change(PsBlob input) {
  return tap_forge(play, input);
}

static void sow_changes(GPtrArray *seeds) {
  tap_sow(play, G_N_ELEMENTS(scripts), seeds);
}

static const FuzzEntry whole_changes[] = {{'e', .read = forge_change, .sow = sow_changes}, {0}};

const FuzzTarget fuzz_changes = {"changes", whole_changes};

/* The same messages alone, in a target of their own so that they are tried far more often. */

static char *take_method(PsBlob *input) {
  static const char *const methods[] = {"survey", "check_fit", "upsert", "fold", "compact",
                                        "search", "survivors", "erase",  NULL};
  g_autofree char *method = fuzz_take_line(input);
  return g_strv_contains(methods, method) ? g_steal_pointer(&method) : NULL;
}

/* A survey's seed names the files of a load that was made elsewhere, so it may be refused. */
static gboolean serve_question(PsBlob input) {
  static gboolean has_writes;
  PsService *service = site_small_service();
  has_writes = has_writes || write_records(service, NULL);
  g_autofree char *method = take_method(&input);
  if (method == NULL) return FALSE;
  PsCoordinator *coordinator = ps_coordinator_of(service);
  g_autoptr(PsVersion) version =
      ps_catalog_version(coordinator->catalog, SITE_SMALL_TABLE, 0, NULL);
  g_autoptr(GString) question = g_string_new_len(fuzz_text(input), (gssize)input.length);
  GError *error = NULL;
  g_autoptr(GString) reply = ps_coordinator_gather(coordinator, method, version, question, &error);
  ps_coordinator_collect(coordinator);
  return fuzz_outcome(reply != NULL, &error) || g_str_equal(method, "survey");
}

static void sow_questions(GPtrArray *seeds) {
  g_autoptr(GPtrArray) asked = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
  for (gsize script = 0; script < G_N_ELEMENTS(scripts); script++)
    g_assert_true(play(&(Tap){(guint8)script, .questions = asked}));
  for (guint i = 0; i < asked->len; i++) {
    PsBlob question = ps_blob_of_bytes(asked->pdata[i]);
    g_autofree char *method = take_method(&question);
    if (method != NULL) g_ptr_array_add(seeds, g_bytes_ref(asked->pdata[i]));
  }
}

static gboolean read_moves(PsBlob input) {
  g_autoptr(PsVersion) next = ps_version_after_moves(site_reader(SITE_FLAT)->version, SITE_N_SHARDS,
                                                     ps_reader_of_blob(input));
  if (next != NULL) check_readable(next);
  return next != NULL;
}

static void sow_moves(GPtrArray *seeds) {
  const GArray *placed = site_reader(SITE_FLAT)->version->placed;
  const PsSlice *first = &g_array_index(placed, PsPlacedSlice, 0).slice;
  const PsSlice *last = &g_array_index(placed, PsPlacedSlice, placed->len - 1).slice;
  g_autoptr(GString) moves = g_string_new(NULL);
  ps_put_move(moves, first, last);
  ps_put_move(moves, last, NULL);
  ps_put_move(moves, NULL, first);
  fuzz_sow(seeds, ps_blob_of_string(moves));
}

static const FuzzEntry messages[] = {
    {'q', .read = serve_question, .sow = sow_questions},
    {'m', .read = read_moves, .sow = sow_moves},
    {0},
};

const FuzzTarget fuzz_rewrites = {"rewrites", messages};
