/* The calls by which members copy segments and shards, and write to journals. */
#include "member.h"
#include "server/coordinator/ps-coordinator-private.h"
#include "site.h"
#include "storage/journal/ps-journal-calls.h"
#include "storage/shard/ps-files.h"
#include "storage/shard/ps-inventory.h"

#define NEW_COPY_ID "0123456789abcdef-00000001-01234567"

static gboolean call_about_copy(LoneMember *member, const char *method, const char *id) {
  g_autoptr(GString) question = g_string_new(NULL);
  ps_put_u32(question, 1);
  ps_put_text(question, id);
  return lone_member_call(member, method, question);
}

static gboolean make_copy(LoneMember *member) {
  return call_about_copy(member, "check_copy", LONE_COPY_ID) &&
         call_about_copy(member, "make_copies", NEW_COPY_ID);
}

/* A seed's files and their sizes are those of another checkpoint, so it may be refused. */
static gboolean send_copy(LoneMember *member) {
  g_autoptr(GString) question = g_string_new(NULL);
  ps_put_u32(question, 0);
  ps_put_text(question, LONE_COPY_ID);
  ps_put_u32(question, 0);
  ps_put_text(question, LONE_NAME);
  ps_put_text(question, NEW_COPY_ID);
  return lone_member_call(member, "send_copy", question) || member->tap->seeds == NULL;
}

static gboolean tend_journals(LoneMember *member) {
  PsJournals *journals = &member->home.journals;
  GError *error = NULL;
  return fuzz_outcome(ps_journals_seal(journals, 1, 1, 0, TRUE, &(gint64){0}, &error) &&
                          journals->erase_traces(journals, &error),
                      &error);
}

static gboolean compact_cells(LoneMember *member) {
  g_autoptr(PsCellTable) table = ps_cells_table(member->home.cells, "shop:carts", NULL);
  GError *error = NULL;
  return fuzz_outcome(ps_route_compaction(&member->home.router, table, TRUE, &error), &error);
}

/* From another directory, which has a segment of an id that this one lacks. */
static gboolean copy_segment(LoneMember *member) {
  const Reader *source = site_reader(SITE_NESTED);
  const PsSlice *slice = &g_array_index(source->version->placed, PsPlacedSlice, 0).slice;
  PsCluster *cluster = &member->cluster;
  PsCluster sender = {.store = source->store, .staged = g_hash_table_new(NULL, NULL)};
  lone_member_offer(member, "read_file", ps_serve_read_file, &sender);
  g_assert_cmpuint(ps_store_size_of(cluster->store, slice->shard, slice->segment), ==, 0);
  const char *const unread[PS_N_FAMILIES] = {0};
  GError *error = NULL;
  gboolean is_copied = ps_cluster_spread(cluster, slice->shard, slice->segment, unread, &error);
  g_hash_table_unref(sender.staged);
  return fuzz_outcome(is_copied, &error);
}

static gboolean secure(LoneMember *member) {
  g_autoptr(PsVersion) version =
      ps_catalog_version(member->home.catalog, SITE_SMALL_TABLE, 0, NULL);
  GError *error = NULL;
  return fuzz_outcome(ps_cluster_secure(&member->cluster, version, &(guint64){0}, &error), &error);
}

static gboolean serve_nothing(G_GNUC_UNUSED const PsServedCall *call,
                              G_GNUC_UNUSED PsReader *question, G_GNUC_UNUSED GString *reply,
                              G_GNUC_UNUSED gpointer data, G_GNUC_UNUSED GError **error) {
  return TRUE;
}

static gboolean call_back(LoneMember *member) {
  g_autoptr(GString) question = g_string_new(NULL);
  ps_put_text(question, "b");
  ps_put_text(question, "b.invalid:1");
  return lone_member_call(member, "call_back", question);
}

static gboolean (*const scripts[])(LoneMember *member) = {
    make_copy, send_copy, tend_journals, compact_cells, copy_segment, secure, call_back,
};

static LoneMember *open_member(PsService *service, Tap *tap) {
  LoneMember *member = lone_member_new(service, tap);
  PsCluster *cluster = &member->cluster;
  cluster->store = member->home.store;
  if (cluster->store->member_name == NULL) cluster->store->member_name = g_strdup(LONE_NAME);
  for (const PsCellsOffer *offer = ps_cells_offers; offer->method != NULL; offer++)
    lone_member_offer(member, offer->method, offer->serve, &member->home);
  lone_member_offer(member, "receive", ps_serve_receive, cluster);
  lone_member_offer(member, "secure", ps_serve_secure, cluster);
  lone_member_offer(member, "call_back", ps_serve_call_back, cluster);
  lone_member_offer(member, "ping", serve_nothing, NULL);
  return member;
}

static void remove_arrivals(const LoneMember *member) {
  g_autoptr(GDir) folders = g_dir_open(member->home.store->directory, 0, NULL);
  for (const char *name; (name = g_dir_read_name(folders)) != NULL;) {
    g_autofree char *path = g_build_filename(member->home.store->directory, name, NULL);
    if (g_regex_match_simple("(-[0-9a-f]{8}){2}$", name, 0, 0)) ps_remove_tree(path);
  }
  ps_coordinator_collect(ps_coordinator_of(site_small_service()));
}

static gboolean play(Tap *tap) {
  if (tap->script >= G_N_ELEMENTS(scripts)) return FALSE;
  g_autoptr(LoneMember) member = open_member(site_small_service(), tap);
  gboolean has_succeeded = scripts[tap->script](member);
  remove_arrivals(member);
  return has_succeeded;
}

static gboolean forge_call(PsBlob input) {
  return tap_forge(play, input);
}

static void sow_calls(GPtrArray *seeds) {
  tap_sow(play, G_N_ELEMENTS(scripts), seeds);
}

static const FuzzEntry entries[] = {
    {'c', .read = forge_call, .sow = sow_calls},
    {0},
};

const FuzzTarget fuzz_copies = {"copies", entries};
