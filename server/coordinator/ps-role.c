#include "server/coordinator/ps-role.h"

#include "server/cluster/ps-status.h"
#include "server/coordinator/ps-coordinator-private.h"

gboolean ps_coordinator_check_takes_clients(PsService *service, GError **error) {
  return ps_coordinator_of(service)->options.cluster.role != PS_ROLE_NODE ||
         ps_fail(error, PS_ERROR_REFUSED,
                 "this member only holds shards (--role node); ask one whose role is coordinator "
                 "or both, which `promsel cluster status` lists");
}

GBytes *ps_coordinator_cluster_status(PsService *service, GError **error) {
  PsCluster *cluster = ps_coordinator_cluster(service);
  if (cluster == NULL) {
    ps_set_error(error, PS_ERROR_REFUSED,
                 "this server is not in a cluster; ask one that was started with --etcd");
    return NULL;
  }
  gboolean is_confirmed = ps_cluster_is_confirmed(cluster);
  PsRegistry *registry = ps_cluster_registry(cluster);
  g_autoptr(GBytes) stored_homes = NULL;
  if (!registry->get(registry, PS_HOMES_KEY, &stored_homes, error)) return NULL;
  g_autoptr(PsHomes) homes = ps_homes_parse(stored_homes);
  g_autoptr(PsRoster) roster = ps_cluster_roster(cluster);
  return ps_cluster_status(roster, homes, is_confirmed);
}
