/* A member's state, and what its files share. The @data of a thread or a method is the PsCluster.
 * Private to this folder. */
#pragma once
#include "server/cluster/ps-cluster.h"
#include "server/cluster/ps-membership.h"
#include "server/cluster/ps-node-port.h"
#include "server/cluster/ps-visit.h"

typedef struct {
  PsTendFunc tend;
  gpointer data;
} PsChore;

typedef enum {
  PS_SETTLED, /* nothing is to do until the roster or the store changes */
  PS_WAITING,
  PS_BUSY,
} PsProgress;

typedef struct PsReplica PsReplica;
typedef struct PsCollector PsCollector;

struct PsCluster {
  PsClusterOptions options;
  PsEtcd *etcd;
  PsMirror *mirror;
  PsMembership *membership;
  PsRegistry *registry;
  PsStore *store;
  PsCatalog *catalog;
  PsPeers *peers;
  PsNodePort *port;
  GArray *offers; /* PsOffer */
  GArray *chores; /* PsChore */
  PsReplica *replica;
  PsCollector *collector;
  GThread *keeper, *planner;
  _Atomic gboolean is_stopping;
  GHashTable *kept_files, *current_files; /* the keeper's; nullable */
  guint64 kept_generation;
  gboolean has_era; /* under the registry's lock */

  GMutex eras_lock;
  guint64 expected_serial; /* the directory's list of eras holds for those up to this */

  GMutex staged_lock;
  GHashTable *staged; /* id -> the paths of a segment that is being spread */
};

static inline gboolean ps_cluster_is_node(const PsCluster *cluster) {
  return (cluster->options.role & PS_ROLE_NODE) != 0;
}

/* ps-calls.c */

const PsOffer *ps_cluster_find_offer(const PsCluster *cluster, const char *method);

/* As ps_cluster_call(), with a @version (nullable) and the @shards (nullable) of each call. */
void ps_cluster_call_about(PsCluster *cluster, const PsRoster *roster, const PsVersion *version,
                           const PsShardSet *shards, PsMemberCall *calls, guint n_calls);

/* Frees this member's name of an earlier process, or fails if that is still running. */
gboolean ps_cluster_claim_name(PsCluster *cluster, GError **error);
gboolean ps_serve_ping(const PsServedCall *call, PsReader *question, GString *reply,
                       gpointer cluster, GError **error);

/* ps-introduction.c */

/* Fails unless a running member, if there is any, can be reached and can reach this one at
 * @address. A node that returns to where it was is not held up, as its shards may be needed. Its
 * port may differ, unless it @is_forwarded to another on which the node listens. */
gboolean ps_cluster_introduce(PsCluster *cluster, const char *address, gboolean is_forwarded,
                              GError **error);
gboolean ps_serve_call_back(const PsServedCall *call, PsReader *question, GString *reply,
                            gpointer cluster, GError **error);

/* ps-eras.c */

/* Removes the files of loads that etcd has forgotten. Call it before the store is read. */
gboolean ps_cluster_drop_forgotten(PsCluster *cluster, GError **error);

/* ps-transfer.c */

/* Copies segment @id from @source, unless it is here already. */
gboolean ps_transfer_from(PsCluster *cluster, const PsMember *source, guint shard, guint64 id,
                          GError **error);
/* Copies it from another node that has a sound copy. If it @replaces the store's, that stays until
 * then. If every running node has been asked in vain, that is PS_ERROR_NOT_FOUND or, if some have
 * it damaged, PS_ERROR_CORRUPT. */
gboolean ps_transfer_from_any(PsCluster *cluster, guint shard, guint64 id, gboolean replaces,
                              GError **error);
/* Makes such a @failure fit to be shown, which takes a pass over the catalog. */
void ps_transfer_explain(PsCluster *cluster, guint64 id, GError *failure);
gboolean ps_serve_read_file(const PsServedCall *call, PsReader *question, GString *reply,
                            gpointer cluster, GError **error);

/* ps-spread.c */

gboolean ps_serve_receive(const PsServedCall *call, PsReader *question, GString *reply,
                          gpointer data, GError **error);
gboolean ps_serve_secure(const PsServedCall *call, PsReader *question, GString *reply,
                         gpointer data, GError **error);

/* ps-replica.c */

PsReplica *ps_replica_new(PsCluster *cluster);
void ps_replica_free(PsReplica *replica);
/* Brings the store towards what @roster asks of it. Only the keeper calls it. */
PsProgress ps_replica_tend(PsReplica *replica, const PsRoster *roster);
/* Replaces the segments that reads have found damaged, or tries again later. Only the keeper calls
 * it. Returns: whether there were any. */
gboolean ps_replica_mend(PsReplica *replica);
/* Whether it has caught up under the lease that it has now. */
gboolean ps_replica_is_ready(const PsReplica *replica);
/* Returns: the shards whose files @member should keep, if it has any of them. */
PsShardSet ps_replica_needed(const PsRoster *roster, const PsMember *member);

/* ps-collector.c */

PsCollector *ps_collector_new(PsCluster *cluster);
void ps_collector_free(PsCollector *collector);
/* A PsFloorFunc, whose @data is the collector. */
guint64 ps_collector_floor(const PsRoster *roster, gpointer data);
/* Starts the wait of @files (by id), if they are unused, over again. */
void ps_collector_reprieve(PsCollector *collector, GHashTable *files);
/* Removes the files that nobody can need. Only the keeper calls it. */
PsProgress ps_collector_tend(PsCollector *collector, const PsRoster *roster);

/* ps-planner.c */

/* A thread that keeps the shards assigned as the nodes come and go. */
gpointer ps_planner_run(gpointer data);

/* ps-keeper.c */

/* The thread that copies and removes files, and does the chores. */
gpointer ps_keeper_run(gpointer data);

/* Only the keeper calls it. Returns: (transfer full): the shard of each file that a kept version
 * reads, by its id, as of the roster's generation or later; or NULL. */
GHashTable *ps_cluster_kept_files(PsCluster *cluster, GError **error);
/* Whether a current version is among those that read @id, as of the last call of that. */
gboolean ps_cluster_is_current_file(const PsCluster *cluster, gconstpointer id);

/* For any thread. Returns: (transfer full): the kept versions that read any of @files (by id), as
 * "version 2 of t, version 1 of u and 3 more"; or "". */
char *ps_cluster_name_readers(PsCluster *cluster, GHashTable *files);
