/* Calls to the homes of cells, and for a node's findings, at both ends. */
#include "entries.h"
#include "member.h"
#include "server/cells/ps-cell-pages.h"
#include "server/coordinator/ps-coordinator-private.h"
#include "server/json/ps-json-tree.h"
#include "site.h"

static gboolean is_sowing;

/* Each filter takes another way: rows as answers, or cells as they are stored. */
static gboolean scan_pages(PsClusterCells *home, const PsCellTable *table, const char *filter,
                           PsScanBounds bounds) {
  g_autofree char *routed = site_scan(&home->router.source, table, bounds, filter);
  if (is_sowing) {
    g_autofree char *direct = site_scan(ps_cells_source(home->cells), table, bounds, filter);
    g_assert_cmpstr(routed, ==, direct);
  }
  return routed != NULL;
}

static gboolean scan_answers(PsClusterCells *home, const PsCellTable *table) {
  return scan_pages(home, table, "ValueFilter(!=, 'binary:x')", (PsScanBounds){0});
}

static gboolean scan_stored(PsClusterCells *home, const PsCellTable *table) {
  return scan_pages(home, table, "PageFilter(3)", (PsScanBounds){.is_reversed = TRUE});
}

static gboolean export(PsClusterCells *home, const PsCellTable *table) {
  g_autoptr(GString) page = g_string_new(NULL);
  GError *error = NULL;
  return fuzz_outcome(ps_cluster_cells_export(home, 0, table, ps_blob_of_text(""), page, &error),
                      &error);
}

static gboolean ask_journals(PsClusterCells *home, G_GNUC_UNUSED const PsCellTable *table) {
  PsJournalHead latest;
  GError *error = NULL;
  return fuzz_outcome(
      ps_journals_read_latest(&home->journals, home->store->n_shards, 1, &latest, &error), &error);
}

static gboolean increment(PsClusterCells *home, const PsCellTable *table) {
  PsEdit edit = {PS_EDIT_INCREMENT,
                 {ps_blob_of_text("f"), ps_blob_of_text("count"), .timestamp = PS_LATEST},
                 .amount = 1};
  PsRow result = {0};
  PsMutation mutation = {ps_blob_of_text("row"), &edit, 1, .result = &result};
  GError *error = NULL;
  gboolean is_written = ps_route_mutations(&home->router, table, &mutation, 1, &error);
  ps_row_release(&result);
  return fuzz_outcome(is_written, &error);
}

/* Whatever a node sends, the report can be read. */
static gboolean verify(PsClusterCells *home, G_GNUC_UNUSED const PsCellTable *table) {
  PsCoordinator coordinator = {.catalog = home->catalog, .cluster = home->cluster};
  GError *error = NULL;
  g_autoptr(GBytes) document = ps_coordinator_verify((PsService *)&coordinator, NULL, &error);
  g_assert_no_error(error);
  PsBlob json = ps_blob_of_bytes(document);
  g_autoptr(PsJsonNode) report = ps_json_parse_group(fuzz_text(json), json.length, &error);
  g_assert_no_error(error);
  return ps_json_find_integer(report, "nodes") == 1;
}

static gboolean serve_findings(G_GNUC_UNUSED const PsServedCall *call,
                               G_GNUC_UNUSED PsReader *question, GString *reply,
                               G_GNUC_UNUSED gpointer data, G_GNUC_UNUSED GError **error) {
  ps_put_u64(reply, 2);
  ps_put_u64(reply, 9);
  ps_put_text(reply, "{\"node\":\"a\",\"versions\":[1],\"problem\":\"damaged\"}");
  return TRUE;
}

static const struct {
  const char *method;
  PsServeFunc serve;
  gboolean (*call)(PsClusterCells *home, const PsCellTable *table);
} scripts[] = {
    {"read_cells", ps_serve_read_cells, scan_answers},
    {"read_cells", ps_serve_read_cells, scan_stored},
    {"export_cells", ps_serve_export_cells, export},
    {"ask_journals", ps_serve_ask_journals, ask_journals},
    {"write_cells", ps_serve_write_cells, increment},
    {"verify", serve_findings, verify},
};

static gboolean play(Tap *tap) {
  guint script = tap->script;
  if (script >= G_N_ELEMENTS(scripts)) return FALSE;
  /* What is read never changes. */
  gboolean writes = scripts[script].call == increment;
  g_autoptr(LoneMember) member =
      lone_member_new(writes ? site_service() : site_cells()->service, tap);
  lone_member_offer(member, scripts[script].method, scripts[script].serve, &member->home);
  g_autoptr(PsCellTable) table =
      ps_cells_table(member->home.cells, writes ? "shop:carts" : site_cells()->table->name, NULL);
  is_sowing = tap->seeds != NULL;
  return scripts[script].call(&member->home, table);
}

gboolean forge_cell_call(PsBlob input) {
  return tap_forge(play, input);
}

void sow_cell_calls(GPtrArray *seeds) {
  tap_sow(play, G_N_ELEMENTS(scripts), seeds);
}
