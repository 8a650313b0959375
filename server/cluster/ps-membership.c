#include "server/cluster/ps-membership.h"

#include "storage/value/ps-event.h"

enum { RENEWALS_PER_LEASE = 4, RETRY_US = 200000, DOUBT_US = G_USEC_PER_SEC };

struct PsMembership {
  PsEtcd *etcd;
  PsMirror *mirror;
  char *key;
  guint lease_s, n_shards;
  PsFloorFunc find_floor;
  gpointer floor_data;
  GThread *heart, *watcher;
  GCancellable *is_leaving;

  _Atomic gint64 lease, confirmed_until_us; /* by uptime_us(), as is the next */
  gint64 renewed_us;                        /* the heart's: just before the last renewal */
  _Atomic gboolean is_cut_off;

  GMutex report_lock; /* held while the next two are sent, and to change the lease */
  PsMemberReport report;
  GBytes *reported;

  GMutex lock; /* the rest */
  GCond changed;
  gboolean is_woken;
  gint64 doubted_us; /* when it was first asked since the last beat; 0 if it has not been */
  GError *trouble;   /* why it is cut off */
};

PsMembership *ps_membership_new(PsEtcd *etcd, PsMirror *mirror) {
  g_autoptr(PsRoster) roster = ps_mirror_roster(mirror);
  PsMembership *self = g_new(PsMembership, 1);
  *self = (PsMembership){etcd, mirror, .lease_s = roster->settings.lease_s,
                         .n_shards = roster->settings.n_shards, .is_leaving = g_cancellable_new()};
  return self;
}

void ps_membership_free(PsMembership *self) {
  g_object_unref(self->is_leaving);
  g_free(self->key);
  g_free(self->report.address);
  g_free(self->report.client_address);
  g_clear_pointer(&self->report.copies, g_array_unref);
  g_clear_pointer(&self->reported, g_bytes_unref);
  g_clear_error(&self->trouble);
  g_free(self);
}

/* Unlike the monotonic clock it runs on while the machine is suspended, as the lease does. */
static gint64 uptime_us(void) {
  struct timespec now;
  clock_gettime(CLOCK_BOOTTIME, &now);
  return now.tv_sec * G_USEC_PER_SEC + now.tv_nsec / 1000;
}

static const char *name_of(const PsMembership *self) {
  return self->key + strlen(PS_MEMBER_PREFIX);
}

static gint64 lease_us(const PsMembership *self) {
  return self->lease_s * (gint64)G_USEC_PER_SEC;
}

/* The next two need the report lock. */

static gboolean put_report(PsMembership *self, gint64 lease, const PsEtcdGuard *guard,
                           GError **error) {
  g_autoptr(GBytes) value = ps_member_report_to_bytes(&self->report, self->n_shards);
  if (self->reported != NULL && g_bytes_equal(value, self->reported)) return TRUE;
  g_clear_pointer(&self->reported, g_bytes_unref);
  PsEtcdStep put = {PS_ETCD_PUT, self->key, .value = value, .lease = lease};
  g_auto(PsEtcdOutcome) outcome = {0};
  if (!ps_etcd_transact(self->etcd, guard, guard != NULL, &put, 1, &outcome, error)) return FALSE;
  if (!outcome.is_applied)
    return ps_fail(error, PS_ERROR_REFUSED,
                   "another member is called %s; stop it, or give this one another --name",
                   name_of(self));
  self->reported = g_steal_pointer(&value);
  return TRUE;
}

/* Loads may have passed it by, so it must prove anew that it has its shards. */
static void forget_lease(PsMembership *self) {
  self->confirmed_until_us = 0;
  self->lease = 0;
  self->report.serving = (PsShardSet){0};
  g_clear_pointer(&self->reported, g_bytes_unref);
}

static gboolean enlist(PsMembership *self, GError **error) {
  g_autoptr(GMutexLocker) reporting = g_mutex_locker_new(&self->report_lock);
  forget_lease(self);
  self->renewed_us = uptime_us();
  gint64 lease = ps_etcd_grant(self->etcd, self->lease_s, error);
  if (lease == 0) return FALSE;
  if (!put_report(self, lease, &(PsEtcdGuard){self->key, 0}, error)) {
    ps_etcd_revoke(self->etcd, lease, NULL);
    return FALSE;
  }
  self->lease = lease;
  return TRUE;
}

static gboolean keep_lease(PsMembership *self, GError **error) {
  gint64 now_us = uptime_us();
  gboolean is_alive = self->lease != 0;
  if (is_alive && now_us >= self->renewed_us + lease_us(self) / RENEWALS_PER_LEASE) {
    if (!ps_etcd_renew(self->etcd, self->lease, &is_alive, error)) return FALSE;
    if (is_alive) self->renewed_us = now_us;
  }
  /* The refresh fails if etcd now holds another cluster, which would take this for its own. */
  return is_alive || (ps_mirror_refresh(self->mirror, error) && enlist(self, error));
}

static gboolean report_progress(PsMembership *self, const PsRoster *roster, GError **error) {
  guint64 floor = self->find_floor(roster, self->floor_data);
  g_autoptr(GMutexLocker) reporting = g_mutex_locker_new(&self->report_lock);
  self->report.generation = roster->generation;
  self->report.floor = floor;
  return put_report(self, self->lease, NULL, error);
}

static gboolean beat(PsMembership *self, GError **error) {
  if (!keep_lease(self, error) || !ps_mirror_refresh(self->mirror, error)) return FALSE;
  g_autoptr(PsRoster) roster = ps_mirror_roster(self->mirror);
  const PsMember *own = ps_roster_find(roster, name_of(self));
  if (own == NULL || own->lease != self->lease) {
    g_autoptr(GMutexLocker) reporting = g_mutex_locker_new(&self->report_lock);
    forget_lease(self);
    return ps_fail(error, PS_ERROR_UNAVAILABLE, "its lease in etcd has ended");
  }
  self->confirmed_until_us = self->renewed_us + lease_us(self);
  return report_progress(self, roster, error);
}

static void note_beat(PsMembership *self, const GError *failure) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->lock);
  if (failure != NULL && (self->trouble == NULL || self->trouble->code != failure->code))
    ps_tell(PS_WARNING, "etcd_lost", "answering from the last catalog, and refusing changes: %s",
            failure->message);
  if (failure == NULL && self->is_cut_off)
    ps_tell(PS_INFO, "etcd_back", "in touch with etcd again");
  g_clear_error(&self->trouble);
  self->trouble = failure != NULL ? g_error_copy(failure) : NULL;
  self->is_cut_off = failure != NULL;
  self->doubted_us = 0;
  g_cond_broadcast(&self->changed);
}

static void wake(gpointer data) {
  PsMembership *self = data;
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->lock);
  self->is_woken = TRUE;
  g_cond_broadcast(&self->changed);
}

static gboolean is_leaving(const PsMembership *self) {
  return g_cancellable_is_cancelled(self->is_leaving);
}

static void rest(PsMembership *self) {
  gint64 due_in_us = self->renewed_us + lease_us(self) / RENEWALS_PER_LEASE - uptime_us();
  gint64 until_us = g_get_monotonic_time() + (self->is_cut_off ? RETRY_US : due_in_us);
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->lock);
  while (!self->is_woken && !is_leaving(self) &&
         g_cond_wait_until(&self->changed, &self->lock, until_us))
    continue;
  self->is_woken = FALSE;
}

static gpointer keep_beating(gpointer data) {
  PsMembership *self = data;
  for (rest(self); !is_leaving(self); rest(self)) {
    /* A first failure may be only a connection or a lease that did not outlast a pause. */
    g_autoptr(GError) failure = NULL;
    if (self->is_cut_off || !beat(self, NULL)) beat(self, &failure);
    note_beat(self, failure);
  }
  return NULL;
}

static gpointer keep_watching(gpointer data) {
  PsMembership *self = data;
  while (!is_leaving(self)) {
    ps_etcd_watch(self->etcd, PS_STATE_PREFIX, wake, self, self->is_leaving);
    wake(self); /* to find out whether etcd is still there */
    g_usleep(is_leaving(self) ? 0 : RETRY_US);
  }
  return NULL;
}

gboolean ps_membership_join(PsMembership *self, const char *name, const PsMemberReport *report,
                            PsFloorFunc find_floor, gpointer data, GError **error) {
  self->key = g_strconcat(PS_MEMBER_PREFIX, name, NULL);
  self->report = (PsMemberReport){.role = report->role,
                                  .address = g_strdup(report->address),
                                  .client_address = g_strdup(report->client_address),
                                  .directory = report->directory};
  self->find_floor = find_floor;
  self->floor_data = data;
  if (!beat(self, error)) return FALSE;
  self->heart = g_thread_new("heart", keep_beating, self);
  self->watcher = g_thread_new("watch", keep_watching, self);
  return TRUE;
}

void ps_membership_leave(PsMembership *self) {
  g_cancellable_cancel(self->is_leaving);
  wake(self);
  g_clear_pointer(&self->heart, g_thread_join);
  g_clear_pointer(&self->watcher, g_thread_join);
  g_autoptr(GMutexLocker) reporting = g_mutex_locker_new(&self->report_lock);
  gint64 lease = self->lease;
  forget_lease(self);
  if (lease != 0 && !self->is_cut_off) ps_etcd_revoke(self->etcd, lease, NULL);
}

gint64 ps_membership_lease(const PsMembership *self) {
  return self->lease;
}

PsStanding ps_membership_standing(const PsMembership *self) {
  if (self->is_cut_off) return PS_CUT_OFF;
  return uptime_us() < self->confirmed_until_us ? PS_CONFIRMED : PS_IN_DOUBT;
}

gboolean ps_membership_check(PsMembership *self, GError **error) {
  if (ps_membership_standing(self) == PS_CONFIRMED) return TRUE;
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->lock);
  /* All who ask share one wait, so that a frozen etcd does not slow every query. */
  if (self->doubted_us == 0) self->doubted_us = g_get_monotonic_time();
  gint64 until_us = self->doubted_us + DOUBT_US;
  while (ps_membership_standing(self) == PS_IN_DOUBT && !is_leaving(self) &&
         g_cond_wait_until(&self->changed, &self->lock, until_us))
    continue;
  if (ps_membership_standing(self) == PS_CONFIRMED) return TRUE;
  if (is_leaving(self))
    return ps_fail(error, PS_ERROR_UNAVAILABLE, "the server is shutting down; try again");
  return ps_fail(error, PS_ERROR_UNAVAILABLE,
                 "nothing can be changed while this member is out of touch with etcd; try again "
                 "once it is back (%s)",
                 self->trouble != NULL ? self->trouble->message : "it does not answer");
}

void ps_membership_await_news(PsMembership *self, const PsRoster *seen, gint64 until_us) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->lock);
  for (;;) {
    g_autoptr(PsRoster) roster = ps_mirror_roster(self->mirror);
    if (roster != seen || is_leaving(self) ||
        !g_cond_wait_until(&self->changed, &self->lock, until_us))
      return;
  }
}

gboolean ps_membership_serve(PsMembership *self, gint64 lease, PsShardSet shards, GError **error) {
  g_autoptr(GMutexLocker) reporting = g_mutex_locker_new(&self->report_lock);
  if (lease == 0 || lease != self->lease)
    return ps_fail(error, PS_ERROR_UNAVAILABLE, "its lease in etcd has ended");
  PsShardSet before = self->report.serving;
  self->report.serving = shards;
  if (put_report(self, lease, NULL, error)) return TRUE;
  self->report.serving = ps_shards_common(before, shards);
  return FALSE;
}

void ps_membership_set_figures(PsMembership *self, const PsMemberReport *figures) {
  g_autoptr(GMutexLocker) reporting = g_mutex_locker_new(&self->report_lock);
  memcpy(self->report.n_bytes, figures->n_bytes, sizeof figures->n_bytes);
  memcpy(self->report.n_missing_files, figures->n_missing_files, sizeof figures->n_missing_files);
  memcpy(self->report.lost, figures->lost, sizeof figures->lost);
  self->report.damaged = figures->damaged;
}

void ps_membership_set_broken_cells(PsMembership *self, PsShardSet shards) {
  g_autoptr(GMutexLocker) reporting = g_mutex_locker_new(&self->report_lock);
  self->report.broken_cells = shards;
}

void ps_membership_set_copies(PsMembership *self, GArray *copies) {
  g_autoptr(GMutexLocker) reporting = g_mutex_locker_new(&self->report_lock);
  g_clear_pointer(&self->report.copies, g_array_unref);
  self->report.copies = g_array_ref(copies);
}
