#include "member.h"

#include "server/cluster/ps-roster-private.h"
#include "server/coordinator/ps-coordinator-private.h"

__typeof__(ps_cluster_refresh) __wrap_ps_cluster_refresh;
__typeof__(ps_cluster_is_confirmed) __wrap_ps_cluster_is_confirmed;
__typeof__(ps_cluster_call) __real_ps_cluster_call, __wrap_ps_cluster_call;

gboolean __wrap_ps_cluster_refresh(G_GNUC_UNUSED PsCluster *cluster, G_GNUC_UNUSED GError **error) {
  return TRUE;
}

gboolean __wrap_ps_cluster_is_confirmed(G_GNUC_UNUSED PsCluster *cluster) {
  return TRUE;
}

void __wrap_ps_cluster_call(PsCluster *cluster, PsMemberCall *calls, guint n_calls) {
  g_autoptr(PsRoster) roster = ps_cluster_roster(cluster);
  for (guint i = 0; i < n_calls; i++) calls[i].member = ps_roster_find(roster, LONE_NAME);
  __real_ps_cluster_call(cluster, calls, n_calls);
}

static PsRoster *roster_of_one(guint n_shards) {
  PsRoster *roster = ps_roster_new(&(PsClusterSettings){"id", .n_shards = n_shards});
  PsMemberReport report = {PS_ROLE_BOTH, "nowhere", .client_address = "nowhere",
                           .serving = ps_shards_all(n_shards)};
  ps_member_set_report(ps_roster_edit(roster, LONE_NAME), &report, 1, 1);
  return roster;
}

static PsHomes *homes_at_one(guint n_shards) {
  g_autoptr(PsHomes) none = ps_homes_parse(NULL);
  PsHomes *homes = ps_homes_copy(none);
  homes->has_journals = TRUE;
  for (guint shard = 0; shard < n_shards; shard++)
    ps_homes_set(homes, shard, (PsHome){LONE_NAME, LONE_COPY_ID, .lost_with = ""});
  return homes;
}

LoneMember *lone_member_new(PsService *service, Tap *tap) {
  static const _Atomic gboolean never;
  const PsCoordinator *coordinator = ps_coordinator_of(service);
  guint n_shards = coordinator->store->n_shards;
  LoneMember *member = g_new(LoneMember, 1);
  *member = (LoneMember){
      {.mirror = &member->mirror,
       .store = &member->name_only,
       .catalog = coordinator->catalog,
       .offers = g_array_new(FALSE, FALSE, sizeof(PsOffer)),
       .is_stopping = TRUE, /* so that nothing is tried again */
       .expected_serial = G_MAXUINT64,
       .staged = g_hash_table_new(NULL, NULL)},
      {.router.source = {ps_route_cursor},
       .journals = ps_routed_journals,
       .cluster = &member->cluster,
       .catalog = coordinator->catalog,
       .store = coordinator->store,
       .cells = ps_coordinator_cells(service),
       .is_stopping = &never,
       .homes = homes_at_one(n_shards)},
      tap,
      {.roster = roster_of_one(n_shards)},
      {.member_name = LONE_NAME},
      g_ptr_array_new_with_free_func(g_free),
  };
  member->cluster.collector = ps_collector_new(&member->cluster);
  for (guint shard = 0; shard < n_shards; shard++) member->home.copies[shard].id = LONE_COPY_ID;
  return member;
}

void lone_member_free(LoneMember *member) {
  for (guint shard = 0; shard < member->home.store->n_shards; shard++)
    g_assert_cmpuint(member->home.copies[shard].n_users, ==, 0);
  ps_arrivals_tend(&member->home, TRUE);
  ps_homes_unref(member->home.homes);
  ps_collector_free(member->cluster.collector);
  g_hash_table_unref(member->cluster.staged);
  g_array_unref(member->cluster.offers);
  ps_roster_unref(member->mirror.roster);
  g_ptr_array_unref(member->offers);
  g_free(member);
}

typedef struct {
  Tap *tap;
  PsServeFunc serve;
  gpointer data;
} TappedOffer;

static gboolean serve_through_tap(const PsServedCall *call, PsReader *question, GString *reply,
                                  gpointer data, GError **error) {
  const TappedOffer *offer = data;
  return tap_serve(offer->tap, offer->serve, call, question, reply, offer->data, error);
}

void lone_member_offer(LoneMember *member, const char *method, PsServeFunc serve, gpointer data) {
  TappedOffer *offer = g_memdup2(&(TappedOffer){member->tap, serve, data}, sizeof *offer);
  g_ptr_array_add(member->offers, offer);
  ps_cluster_offer(&member->cluster, method, serve_through_tap, offer);
}

gboolean lone_member_call(LoneMember *member, const char *method, const GString *question) {
  g_auto(PsMemberCall) call = {.method = method, .question = question};
  ps_cluster_call(&member->cluster, &call, 1);
  return fuzz_outcome(call.error == NULL, &call.error);
}
