/* A copy in memory of all that a cluster keeps in etcd, as it was at one revision.
 *
 *   /promsel/state/settings       written once, by `cluster init`
 *   /promsel/state/generation     counts the commits; each is a compare-and-swap of this key
 *   /promsel/state/lock           leased: the member that is working out a long change
 *   /promsel/state/members/NAME   leased: what a running member says of itself
 *   /promsel/state/registry/KEY   the registry: the catalogs, and the nodes with their shards
 *   /promsel/pages/ID/N           the parts of a registry value too large for one request
 *
 * Threads: any. Reading never waits for etcd. */
#pragma once
#include "server/cluster/ps-etcd.h"
#include "server/cluster/ps-roster.h"
#include "storage/catalog/ps-registry.h"

#define PS_STATE_PREFIX "/promsel/state/"
#define PS_SETTINGS_KEY PS_STATE_PREFIX "settings"
#define PS_GENERATION_KEY PS_STATE_PREFIX "generation"
#define PS_LOCK_KEY PS_STATE_PREFIX "lock"
#define PS_MEMBER_PREFIX PS_STATE_PREFIX "members/"

typedef struct PsMirror PsMirror;

/* Borrows @etcd. An etcd without a cluster is PS_ERROR_NOT_FOUND, and a newer format
 * PS_ERROR_UNSUPPORTED. Returns: (transfer full): a mirror that has been refreshed once, or NULL.
 */
PsMirror *ps_mirror_open(PsEtcd *etcd, GError **error);
void ps_mirror_free(PsMirror *mirror);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsMirror, ps_mirror_free)

/* Catches up with all that etcd had when it was called, and tells the followers. On failure nothing
 * has changed. It never goes back: an etcd that holds another cluster, or an earlier generation of
 * this one, is PS_ERROR_CONFLICT. */
gboolean ps_mirror_refresh(PsMirror *mirror, GError **error);

/* Returns: (transfer full): the members. The followers have heard all up to its generation. */
PsRoster *ps_mirror_roster(PsMirror *mirror);

/* As PsRegistry's methods. */
GBytes *ps_mirror_get(PsMirror *mirror, const char *key);
GPtrArray *ps_mirror_list(PsMirror *mirror, const char *prefix);
void ps_mirror_follow(PsMirror *mirror, const char *const *prefixes, PsFollower follower,
                      gpointer data);
void ps_mirror_unfollow(PsMirror *mirror, gpointer data);

/* Stores @writes in the registry, as PsRegistry's write() does, if the generation is still
 * @generation and the lock was last put at @lock_revision or, for 0, is free. Otherwise that is
 * PS_ERROR_CONFLICT. Only the lock's holder may write values that need pages.
 *
 * On success the mirror has the writes, even if etcd has gone since. If the reply is lost, it tries
 * for some seconds to learn the outcome, and failing that is PS_ERROR_IO: the writes may be there.
 * After any other failure they are not.
 *
 * Deletions that do not fit in one request follow as further commits, each a generation. */
gboolean ps_mirror_commit(PsMirror *mirror, guint64 generation, gint64 lock_revision,
                          const PsWrite *writes, gsize n_writes, GError **error);
