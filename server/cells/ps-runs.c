/* Puts a cluster's copies on the log. A *run* begins at the log's end, from one copy or from empty
 * ones; the other replicas copy that.
 *
 * A home becomes the first replica only by reopening its copy, and nobody else can have one before
 * then. So no write is lost, however late it hears of the log. */
#include "server/cells/ps-cluster-cells-private.h"
#include "storage/value/ps-event.h"

enum { CHORE_PATIENCE_US = 3 * G_USEC_PER_SEC, RETRY_AFTER_US = 3 * G_USEC_PER_SEC };

PsLog *ps_current_log(PsClusterCells *self, GError **error) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->lock);
  if (self->log != NULL) return self->log;
  const char *recorded = self->homes != NULL ? self->homes->brokers : "";
  return self->log = ps_log_new(self->brokers != NULL ? self->brokers : recorded,
                                ps_cluster_options(self->cluster)->kafka_security,
                                self->store->cluster_id, self->store->n_shards, error);
}

static gboolean lacks_origin(const PsHome *home) {
  return !ps_home_is_lost(home) && (home->run == 0 || home->origin == PS_UNKNOWN_OFFSET);
}

gboolean ps_runs_are_due(const PsClusterCells *self, const PsHomes *homes) {
  if (!ps_homes_have_log(homes)) return self->brokers != NULL;
  for (guint shard = 0; shard < homes->n_shards; shard++)
    if (lacks_origin(&homes->of[shard])) return TRUE;
  return FALSE;
}

/* A topic that has gone is made again only on the operator's word, or if nothing was in it. */
static gboolean may_create_topic(const PsHomes *homes) {
  gboolean has_runs = FALSE;
  for (const PsHome *home = homes->of; home < homes->of + homes->n_shards; home++) {
    if (home->run > 0 && home->origin == PS_UNKNOWN_OFFSET) return TRUE;
    has_runs |= home->run > 0;
  }
  return !has_runs;
}

static gboolean reach_topic(PsClusterCells *self, const PsHomes *homes, gint64 patience_us,
                            GError **error) {
  PsLog *log = ps_current_log(self, error);
  return log != NULL && (!may_create_topic(homes) ||
                         ps_log_create(log, g_get_monotonic_time() + patience_us, error));
}

gboolean ps_runs_begin(PsClusterCells *self, PsHomes *draft, gint64 patience_us, GError **error) {
  gint64 ends[PS_MAX_SHARDS];
  if (!reach_topic(self, draft, patience_us, error) ||
      !ps_log_find_ends(ps_current_log(self, NULL), ps_shards_all(self->store->n_shards), ends,
                        error))
    return FALSE;
  if (!ps_homes_have_log(draft)) ps_homes_set_brokers(draft, self->brokers);
  for (guint shard = 0; shard < draft->n_shards; shard++) {
    PsHome home = draft->of[shard];
    if (!lacks_origin(&home)) continue;
    char *only[] = {home.node, NULL};
    if (home.replicas[0] == NULL) home.replicas = only;
    if (home.starts_empty) home.node = "";
    home.run = MAX(home.run, 1);
    home.origin = ends[shard];
    ps_homes_set(draft, shard, home);
  }
  return TRUE;
}

static gboolean begin_due_runs(PsClusterCells *self, GError **error) {
  g_autoptr(PsRegistryLock) changing = ps_registry_lock(ps_cluster_registry(self->cluster), error);
  g_autoptr(PsHomes) homes = changing != NULL ? ps_current_homes(self, error) : NULL;
  if (homes == NULL || !ps_runs_are_due(self, homes)) return homes != NULL;
  g_autoptr(PsHomes) draft = ps_homes_copy(homes);
  return ps_runs_begin(self, draft, CHORE_PATIENCE_US, error) && ps_store_homes(self, draft, error);
}

/* Kafka is first tried without the lock, which loads need. */
void ps_runs_tend(PsClusterCells *self) {
  g_autoptr(PsHomes) homes = ps_current_homes(self, NULL);
  if (homes == NULL || !ps_runs_are_due(self, homes) || g_get_monotonic_time() < self->next_run_us)
    return;
  g_autoptr(GError) error = NULL;
  if (reach_topic(self, homes, CHORE_PATIENCE_US, &error) && begin_due_runs(self, &error)) return;
  if (self->next_run_us == 0)
    ps_tell(PS_WARNING, "kafka_trouble", "cannot start on the log yet: %s", error->message);
  self->next_run_us = g_get_monotonic_time() + RETRY_AFTER_US;
}
