/* Calls to the homes of cells, and for a node's findings, at both ends. They are made in a cluster
 * of one member, which is put together here without etcd, threads or a port. */
#include "entries.h"
#include "server/cells/ps-cell-pages.h"
#include "server/cluster/ps-cluster-private.h"
#include "server/cluster/ps-mirror-private.h"
#include "server/cluster/ps-roster-private.h"
#include "server/coordinator/ps-coordinator-private.h"
#include "server/json/ps-json-tree.h"
#include "site.h"
#include "tap.h"

#define COPY_ID "copy"

static Tap *call_tap;

__typeof__(ps_cluster_refresh) __wrap_ps_cluster_refresh;
__typeof__(ps_cluster_is_confirmed) __wrap_ps_cluster_is_confirmed;

gboolean __wrap_ps_cluster_refresh(G_GNUC_UNUSED PsCluster *cluster, G_GNUC_UNUSED GError **error) {
  return TRUE;
}

gboolean __wrap_ps_cluster_is_confirmed(G_GNUC_UNUSED PsCluster *cluster) {
  return TRUE;
}

static gboolean serve_through_tap(const PsServedCall *call, PsReader *question, GString *reply,
                                  gpointer data, GError **error) {
  const PsOffer *offer = data;
  return tap_serve(call_tap, offer->serve, call, question, reply, offer->data, error);
}

/* Each filter takes another way: rows as answers, or cells as they are stored. */
static gboolean scan_pages(PsClusterCells *home, const PsCellTable *table, const char *filter,
                           PsScanBounds bounds) {
  g_autofree char *routed = site_scan(&home->router.source, table, bounds, filter);
  if (call_tap->seeds != NULL) {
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

static gboolean call_home(PsCluster *cluster, guint script) {
  /* What is read never changes. */
  gboolean writes = scripts[script].call == increment;
  PsCoordinator *coordinator = ps_coordinator_of(writes ? site_service() : site_cells()->service);
  g_autoptr(PsHomes) none = ps_homes_parse(NULL), homes = ps_homes_copy(none);
  PsClusterCells home = {.router.source = {ps_route_cursor},
                         .journals = ps_routed_journals,
                         .cluster = cluster,
                         .catalog = coordinator->catalog,
                         .store = coordinator->store,
                         .cells = ps_coordinator_cells((PsService *)coordinator),
                         .homes = homes};
  homes->has_journals = TRUE;
  for (guint shard = 0; shard < home.store->n_shards; shard++) {
    ps_homes_set(homes, shard, (PsHome){"a", COPY_ID, .lost_with = ""});
    home.copies[shard].id = COPY_ID;
  }
  PsOffer offer = {.serve = scripts[script].serve, .data = &home};
  ps_cluster_offer(cluster, scripts[script].method, serve_through_tap, &offer);
  g_autoptr(PsCellTable) table =
      ps_cells_table(home.cells, writes ? "shop:carts" : site_cells()->table->name, NULL);
  gboolean has_succeeded = scripts[script].call(&home, table);
  for (guint shard = 0; shard < home.store->n_shards; shard++)
    g_assert_cmpuint(home.copies[shard].n_users, ==, 0);
  return has_succeeded;
}

static gboolean play(Tap *tap) {
  if (tap->script >= G_N_ELEMENTS(scripts)) return FALSE;
  g_autoptr(PsRoster) roster = ps_roster_new(&(PsClusterSettings){"id", .n_shards = SITE_N_SHARDS});
  ps_member_set_report(ps_roster_edit(roster, "a"),
                       &(PsMemberReport){PS_ROLE_BOTH, "nowhere", .client_address = "nowhere"}, 1,
                       1);
  g_autoptr(GArray) offers = g_array_new(FALSE, FALSE, sizeof(PsOffer));
  PsCluster cluster = {.mirror = &(PsMirror){.roster = roster},
                       .store = &(PsStore){.member_name = "a"},
                       .offers = offers};
  call_tap = tap;
  gboolean has_succeeded = call_home(&cluster, tap->script);
  call_tap = NULL;
  return has_succeeded;
}

gboolean forge_cell_call(PsBlob input) {
  return tap_forge(play, input);
}

void sow_cell_calls(GPtrArray *seeds) {
  tap_sow(play, G_N_ELEMENTS(scripts), seeds);
}
