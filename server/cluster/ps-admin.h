/* What an operator does to a cluster, straight in etcd: no member need be running.
 * Threads: any. */
#pragma once
#include "server/cluster/ps-mirror.h"

/* Creates a cluster with the settings @wanted, whose id is ignored, and sets @is_new. If one is
 * there with the same settings it is left alone; with others, that is PS_ERROR_REFUSED.
 * Returns: (transfer full): the cluster's settings, in a roster without members, or NULL. */
PsRoster *ps_admin_init_cluster(PsEtcd *etcd, const PsClusterSettings *wanted, gboolean *is_new,
                                GError **error);

/* Returns: (transfer full): the options of `cluster init` that give @settings. */
char *ps_cluster_settings_to_options(const PsClusterSettings *settings);

/* Returns: (transfer full): as ps_cluster_status(), from what @mirror has now. */
GBytes *ps_admin_cluster_status(PsMirror *mirror);

/* The changes below take no lock, and try again for a while if others come first. A @name that is
 * no node's is PS_ERROR_NOT_FOUND, and a change that is unsafe PS_ERROR_REFUSED. */

typedef struct {
  gboolean is_changed; /* it was not so already */
  gboolean is_running;
  guint n_other_nodes; /* that are running and not draining */
  /* Of a forced removal: the shards whose only segments, and only plain cells, it may have had. */
  PsShardSet lost_segments, lost_cells;
  gboolean has_lost_journals; /* with those cells */
} PsNodeChange;

/* Each fills @change. */
gboolean ps_admin_drain_node(PsMirror *mirror, const char *name, PsNodeChange *change,
                             GError **error);
gboolean ps_admin_cancel_drain(PsMirror *mirror, const char *name, PsNodeChange *change,
                               GError **error);
gboolean ps_admin_remove_node(PsMirror *mirror, const char *name, gboolean is_forced,
                              PsNodeChange *change, GError **error);

/* Refreshes @mirror, and sets @obstacle to NULL if the drain of @name is complete, or else to a
 * phrase that says what it waits for, which the caller frees. One that has been cancelled, or
 * cannot end, is PS_ERROR_REFUSED. */
gboolean ps_admin_check_drain(PsMirror *mirror, const char *name, char **obstacle, GError **error);

/* The log. A cluster without one is PS_ERROR_REFUSED. */

/* Has each shard that no replica can follow start afresh from the one that is furthest on, and sets
 * @restarted to those shards. It is refused while one of their replicas is down. */
gboolean ps_admin_restart_log(PsMirror *mirror, PsShardSet *restarted, GError **error);

/* Has the running replicas hash all that they have, and waits for that.
 * Returns: (transfer full): as ps_cluster_survey_status(), or NULL. */
GBytes *ps_admin_compare_replicas(PsMirror *mirror, gboolean *are_identical, GError **error);
