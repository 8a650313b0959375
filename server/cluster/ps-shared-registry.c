#include "server/cluster/ps-shared-registry.h"

enum { LONGEST_LOCK_WAIT_S = 600, RECHECK_US = 100000 };

typedef struct {
  PsRegistry registry;
  PsEtcd *etcd;
  PsMirror *mirror;
  PsMembership *membership;
  GMutex lock; /* taken before the one in etcd */
  gint64 lock_revision;
} Shared;

static gboolean get(PsRegistry *registry, const char *key, GBytes **value,
                    G_GNUC_UNUSED GError **error) {
  *value = ps_mirror_get(((Shared *)registry)->mirror, key);
  return TRUE;
}

static GPtrArray *list(PsRegistry *registry, const char *prefix, G_GNUC_UNUSED GError **error) {
  return ps_mirror_list(((Shared *)registry)->mirror, prefix);
}

static void release(const Shared *self, gint64 revision) {
  g_auto(PsEtcdOutcome) outcome = {0};
  ps_etcd_transact(self->etcd, &(PsEtcdGuard){PS_LOCK_KEY, revision}, 1,
                   &(PsEtcdStep){.verb = PS_ETCD_DELETE, .key = PS_LOCK_KEY}, 1, &outcome, NULL);
}

/* Leaves lock_revision 0 if another member has it. One that this member left held is taken over. */
static gboolean try_to_acquire(Shared *self, const PsRoster *roster, GError **error) {
  gint64 lease = ps_membership_lease(self->membership);
  if (lease == 0 || (roster->lock_revision != 0 && roster->lock_lease != lease)) return TRUE;
  g_autoptr(GBytes) nothing = g_bytes_new(NULL, 0);
  PsEtcdStep put = {PS_ETCD_PUT, PS_LOCK_KEY, .value = nothing, .lease = lease};
  g_auto(PsEtcdOutcome) outcome = {0};
  if (!ps_etcd_transact(self->etcd, &(PsEtcdGuard){PS_LOCK_KEY, roster->lock_revision}, 1, &put, 1,
                        &outcome, error))
    return FALSE;
  if (outcome.is_applied) self->lock_revision = outcome.revision;
  return ps_mirror_refresh(self->mirror, error);
}

static gboolean acquire(Shared *self, GError **error) {
  gint64 deadline_us = g_get_monotonic_time() + LONGEST_LOCK_WAIT_S * (gint64)G_USEC_PER_SEC;
  for (self->lock_revision = 0; g_get_monotonic_time() < deadline_us;) {
    if (!ps_membership_check(self->membership, error)) return FALSE;
    g_autoptr(PsRoster) roster = ps_mirror_roster(self->mirror);
    if (!try_to_acquire(self, roster, error)) {
      g_prefix_error(error, "nothing was changed: ");
      return FALSE;
    }
    if (self->lock_revision != 0) return TRUE;
    ps_membership_await_news(self->membership, roster, g_get_monotonic_time() + RECHECK_US);
  }
  return ps_fail(error, PS_ERROR_UNAVAILABLE,
                 "other changes to the cluster have kept this one waiting for %d s; try again",
                 LONGEST_LOCK_WAIT_S);
}

static gboolean begin(PsRegistry *registry, GError **error) {
  Shared *self = (Shared *)registry;
  g_mutex_lock(&self->lock);
  if (acquire(self, error)) return TRUE;
  g_mutex_unlock(&self->lock);
  return FALSE;
}

static gboolean has_everyone_seen(const PsRoster *roster, guint64 generation) {
  for (guint i = 0; i < roster->members->len; i++) {
    const PsMember *member = ps_roster_member(roster, i);
    if (ps_member_is_up(member) && member->report.generation < generation) return FALSE;
  }
  return TRUE;
}

/* After a lease's length, those that have not seen it know themselves to be unconfirmed. Until this
 * member's own report is in the mirror, the mirror may lack some that joined before the commit; but
 * that report is among those awaited, or else this member has lost its lease since. */
static void await_everyone(const Shared *self, guint64 generation, guint lease_s) {
  gint64 deadline_us = g_get_monotonic_time() + lease_s * (gint64)G_USEC_PER_SEC;
  while (g_get_monotonic_time() < deadline_us) {
    g_autoptr(PsRoster) roster = ps_mirror_roster(self->mirror);
    if (has_everyone_seen(roster, generation)) return;
    ps_membership_await_news(self->membership, roster, deadline_us);
  }
}

static gboolean write_all(PsRegistry *registry, const PsWrite *writes, gsize n_writes,
                          PsAudience audience, GError **error) {
  const Shared *self = (Shared *)registry;
  g_autoptr(PsRoster) roster = ps_mirror_roster(self->mirror);
  if (!ps_mirror_commit(self->mirror, roster->generation, self->lock_revision, writes, n_writes,
                        error))
    return FALSE;
  if (audience == PS_TELL_EVERYONE)
    await_everyone(self, roster->generation + 1, roster->settings.lease_s);
  return TRUE;
}

static void end(PsRegistry *registry) {
  Shared *self = (Shared *)registry;
  if (ps_membership_standing(self->membership) != PS_CUT_OFF) release(self, self->lock_revision);
  g_mutex_unlock(&self->lock);
}

void ps_shared_registry_tidy(PsRegistry *registry) {
  Shared *self = (Shared *)registry;
  if (!g_mutex_trylock(&self->lock)) return;
  g_autoptr(PsRoster) roster = ps_mirror_roster(self->mirror);
  if (roster->lock_revision != 0 && roster->lock_lease == ps_membership_lease(self->membership))
    release(self, roster->lock_revision);
  g_mutex_unlock(&self->lock);
}

static gboolean follow(PsRegistry *registry, const char *const *prefixes, PsFollower follower,
                       gpointer data, G_GNUC_UNUSED GError **error) {
  ps_mirror_follow(((Shared *)registry)->mirror, prefixes, follower, data);
  return TRUE;
}

static void unfollow(PsRegistry *registry, gpointer data) {
  ps_mirror_unfollow(((Shared *)registry)->mirror, data);
}

PsRegistry *ps_shared_registry_new(PsEtcd *etcd, PsMirror *mirror, PsMembership *membership) {
  Shared *self = g_new(Shared, 1);
  *self = (Shared){
      {get, list, begin, write_all, end, follow, unfollow}, etcd, mirror, .membership = membership};
  return &self->registry;
}

void ps_shared_registry_free(PsRegistry *registry) {
  g_free(registry);
}
