/* Puts a member together, and takes it apart. */
#include <unistd.h>

#include "server/cluster/ps-cluster-private.h"
#include "server/cluster/ps-shared-registry.h"
#include "server/net/ps-listen.h"
#include "server/thrift/ps-link.h"

static gboolean check_name(const PsCluster *cluster, GError **error) {
  const char *given = cluster->options.name, *stored = cluster->store->member_name;
  return given == NULL || stored == NULL || g_str_equal(given, stored) ||
         ps_fail(error, PS_ERROR_REFUSED,
                 "%s is the directory of member %s; leave out --name, or give --data a new one",
                 cluster->store->directory, stored);
}

static gboolean open_parts(PsCluster *cluster, const char *directory, gsize cache_bytes,
                           GError **error) {
  const PsClusterOptions *options = &cluster->options;
  if ((options->name != NULL && !ps_member_name_check(options->name, error)) ||
      (cluster->etcd = ps_etcd_new_with_tls(options->etcd, &options->etcd_tls, error)) == NULL)
    return FALSE;
  if ((cluster->mirror = ps_mirror_open(cluster->etcd, error)) == NULL) {
    if (error != NULL && g_error_matches(*error, PS_ERROR, PS_ERROR_UNAVAILABLE))
      (*error)->code = PS_ERROR_TIMEOUT;
    return FALSE;
  }
  cluster->membership = ps_membership_new(cluster->etcd, cluster->mirror);
  cluster->registry = ps_shared_registry_new(cluster->etcd, cluster->mirror, cluster->membership);
  g_autoptr(PsRoster) roster = ps_cluster_roster(cluster);
  cluster->store = ps_store_open_member(directory, roster->settings.id, roster->settings.n_shards,
                                        cache_bytes, error);
  return cluster->store != NULL && check_name(cluster, error);
}

PsCluster *ps_cluster_open(const PsClusterOptions *options, const char *directory,
                           gsize cache_bytes, GError **error) {
  PsCluster *cluster = g_new(PsCluster, 1);
  *cluster = (PsCluster){*options,
                         .peers = ps_peers_new(options->tls),
                         .offers = g_array_new(FALSE, FALSE, sizeof(PsOffer)),
                         .chores = g_array_new(FALSE, FALSE, sizeof(PsChore)),
                         .replica = ps_replica_new(cluster),
                         .collector = ps_collector_new(cluster),
                         .staged = g_hash_table_new(NULL, NULL)};
  const PsOffer offers[] = {{"ping", ps_serve_ping, cluster, PS_READS_NOTHING},
                            {"call_back", ps_serve_call_back, cluster, PS_READS_NOTHING},
                            {"read_file", ps_serve_read_file, cluster, PS_READS_NOTHING},
                            {"receive", ps_serve_receive, cluster, PS_READS_NOTHING},
                            {"secure", ps_serve_secure, cluster, PS_READS_ANY_VERSION}};
  g_array_append_vals(cluster->offers, offers, G_N_ELEMENTS(offers));
  if (!open_parts(cluster, directory, cache_bytes, error))
    g_clear_pointer(&cluster, ps_cluster_free);
  return cluster;
}

/* Returns: (transfer full): the host by which others reach this member, with its port for them. */
static GNetworkAddress *find_address(const PsClusterOptions *options, guint16 port,
                                     GError **error) {
  if (options->advertise == NULL) {
    g_autoptr(GInetAddress) bound = g_inet_address_new_from_string(options->listen);
    gboolean is_any = bound != NULL && g_inet_address_get_is_any(bound);
    return G_NETWORK_ADDRESS(
        g_network_address_new(is_any ? g_get_host_name() : options->listen, port));
  }
  g_autoptr(GSocketConnectable) given = ps_link_parse_address(options->advertise, port, error);
  if (given == NULL) g_prefix_error(error, "--advertise: ");
  return G_NETWORK_ADDRESS(g_steal_pointer(&given));
}

static char *spell_address(GNetworkAddress *address, guint16 port) {
  const char *host = g_network_address_get_hostname(address);
  return g_strdup_printf(strchr(host, ':') != NULL ? "[%s]:%u" : "%s:%u", host, port);
}

static gboolean take_name(PsCluster *cluster, const char *otherwise, GError **error) {
  const char *name = cluster->options.name != NULL ? cluster->options.name : otherwise;
  if (cluster->store->member_name != NULL) return TRUE;
  cluster->store->member_name = g_strdup(name);
  return ps_member_name_check(name, error);
}

/* Its shards would count as held, and never be served. */
static gboolean check_role(PsCluster *cluster, GError **error) {
  g_autoptr(PsRoster) roster = ps_cluster_roster(cluster);
  const PsMember *known = ps_roster_find(roster, ps_cluster_name(cluster));
  return ps_cluster_is_node(cluster) || known == NULL || !known->is_listed ||
         ps_fail(
             error, PS_ERROR_REFUSED,
             "%s is a node of this cluster; give a coordinator another --name and directory, or "
             "drain and remove that node first",
             known->name);
}

gboolean ps_cluster_start(PsCluster *cluster, PsCatalog *catalog, guint16 selector_port,
                          GError **error) {
  cluster->catalog = catalog;
  guint16 port = cluster->options.port;
  int listener = ps_listen(cluster->options.listen, &port, error);
  if (listener < 0) {
    g_prefix_error(error, "--node-port: ");
    return FALSE;
  }
  g_autoptr(GNetworkAddress) host = find_address(&cluster->options, port, error);
  g_autofree char *client_address = host != NULL ? spell_address(host, selector_port) : NULL;
  if (host == NULL || !take_name(cluster, client_address, error) ||
      !ps_cluster_drop_forgotten(cluster, error)) {
    close(listener);
    return FALSE;
  }
  g_autofree char *address = spell_address(host, g_network_address_get_port(host));
  PsMemberReport report = {cluster->options.role, address, client_address,
                           .directory = ps_gate_identify(cluster->store->gate)};
  cluster->port =
      ps_node_port_open(listener, cluster->store, cluster->offers, cluster->options.tls, error);
  if (cluster->port == NULL || !check_role(cluster, error) ||
      !ps_cluster_claim_name(cluster, error) ||
      !ps_cluster_introduce(cluster, address, g_network_address_get_port(host) != port, error) ||
      !ps_store_save_name(cluster->store, error) ||
      !ps_membership_join(cluster->membership, ps_cluster_name(cluster), &report,
                          ps_collector_floor, cluster->collector, error))
    return FALSE;
  cluster->planner = g_thread_new("planner", ps_planner_run, cluster);
  cluster->keeper = g_thread_new("keeper", ps_keeper_run, cluster);
  return TRUE;
}

void ps_cluster_stop(PsCluster *cluster) {
  cluster->is_stopping = TRUE;
  ps_membership_leave(cluster->membership);
  g_clear_pointer(&cluster->planner, g_thread_join);
  g_clear_pointer(&cluster->keeper, g_thread_join);
  g_clear_pointer(&cluster->port, ps_node_port_close);
}

void ps_cluster_free(PsCluster *cluster) {
  ps_collector_free(cluster->collector);
  ps_replica_free(cluster->replica);
  g_clear_pointer(&cluster->store, ps_store_free);
  g_clear_pointer(&cluster->registry, ps_shared_registry_free);
  g_clear_pointer(&cluster->membership, ps_membership_free);
  g_clear_pointer(&cluster->mirror, ps_mirror_free);
  g_clear_pointer(&cluster->etcd, ps_etcd_free);
  ps_peers_free(cluster->peers);
  g_array_unref(cluster->offers);
  g_array_unref(cluster->chores);
  g_hash_table_unref(cluster->staged);
  g_free(cluster);
}

PsStore *ps_cluster_store(PsCluster *cluster) {
  return cluster->store;
}

PsRegistry *ps_cluster_registry(PsCluster *cluster) {
  return cluster->registry;
}

const PsClusterOptions *ps_cluster_options(const PsCluster *cluster) {
  return &cluster->options;
}

const char *ps_cluster_name(const PsCluster *cluster) {
  return cluster->store->member_name;
}

PsRoster *ps_cluster_roster(PsCluster *cluster) {
  return ps_mirror_roster(cluster->mirror);
}

gboolean ps_cluster_refresh(PsCluster *cluster, GError **error) {
  return ps_mirror_refresh(cluster->mirror, error);
}

gboolean ps_cluster_is_in_touch(const PsCluster *cluster) {
  return ps_membership_standing(cluster->membership) == PS_CONFIRMED;
}

gboolean ps_cluster_is_confirmed(PsCluster *cluster) {
  return ps_membership_check(cluster->membership, NULL);
}

void ps_cluster_report_broken_cells(PsCluster *cluster, PsShardSet shards) {
  ps_membership_set_broken_cells(cluster->membership, shards);
}

void ps_cluster_report_copies(PsCluster *cluster, GArray *copies) {
  ps_membership_set_copies(cluster->membership, copies);
}

gboolean ps_cluster_check_ready(PsCluster *cluster, GError **error) {
  if (ps_membership_standing(cluster->membership) == PS_IN_DOUBT)
    return ps_fail(error, PS_ERROR_UNAVAILABLE, "this member is renewing its lease; try again");
  return !ps_cluster_is_node(cluster) || ps_replica_is_ready(cluster->replica) ||
         ps_fail(error, PS_ERROR_UNAVAILABLE,
                 "this node is catching up; `promsel cluster status` shows what it lacks");
}
