/* The thread that looks after tables in the background: it expires partitions, folds writes,
 * compacts, and lets go of the past. In a cluster the first running member does it; were two to,
 * the locks would only make them take turns. */
#include "server/coordinator/ps-live-private.h"
#include "storage/catalog/ps-compact.h"
#include "storage/catalog/ps-editions.h"
#include "storage/value/ps-event.h"

enum {
  FOLD_SHARE = 3, /* of the allowance, so that writers need not wait for the fold */
  CLOSING_FOLD_WEIGHT = 4 << 20,
};

#define PERIOD_US (250 * G_TIME_SPAN_MILLISECOND)
#define FOLD_AGE_US (10 * G_TIME_SPAN_MINUTE)
#define PAUSE_AFTER_FAILURE_US (5 * G_TIME_SPAN_SECOND)
#define ORPHANS_PERIOD_US (10 * G_TIME_SPAN_MINUTE)
/* Another member's open load, which this one cannot see, may yet replay the writes since it began.
 */
#define CLUSTER_LOAD_US G_TIME_SPAN_DAY

/* What it remembers of a table. */
typedef struct {
  gint64 resume_us;
  gint64 trimmed_us, unfolded_since_us;
  guint64 compacted_edition; /* in which nothing is due */
  gboolean owes_erasure;
  char *complaint;
} Ward;

struct PsSteward {
  PsCoordinator *coordinator;
  GThread *thread;
  GMutex lock;
  GCond is_closing_changed;
  gboolean is_closing;
  /* The thread's own. */
  GHashTable *wards; /* by table id */
  gint64 rest_until_us, orphans_due_us;
};

static void ward_free(gpointer data) {
  g_free(((Ward *)data)->complaint);
  g_free(data);
}

typedef struct {
  guint64 weight; /* of the shard with the most that is not folded */
  guint64 purge;  /* the last that every shard has scrubbed */
} Backlog;

static gboolean measure(const PsCoordinator *coordinator, const PsVersion *edition,
                        Backlog *backlog, GError **error) {
  guint n_shards = coordinator->store->n_shards;
  PsJournalHead heads[PS_MAX_SHARDS];
  guint64 weights[PS_MAX_SHARDS];
  if (!ps_journals_read_heads(coordinator->journals, edition->table_id, ps_shards_all(n_shards),
                              PS_HOWEVER_OLD, edition->live.folded_us, heads, weights, error))
    return FALSE;
  *backlog = (Backlog){0, G_MAXUINT64};
  for (guint i = 0; i < n_shards; i++)
    *backlog = (Backlog){MAX(backlog->weight, weights[i]), MIN(backlog->purge, heads[i].purge)};
  return TRUE;
}

static gboolean is_fold_due(const PsSteward *steward, Ward *ward, guint64 weight) {
  gint64 now_us = g_get_monotonic_time();
  if (weight == 0 || ward->unfolded_since_us == 0)
    ward->unfolded_since_us = weight > 0 ? now_us : 0;
  gboolean is_due = weight > ps_coordinator_write_allowance(steward->coordinator) / FOLD_SHARE ||
                    (weight > 0 && now_us - ward->unfolded_since_us > FOLD_AGE_US);
  if (is_due) ward->unfolded_since_us = 0;
  return is_due;
}

/* It rests in proportion to its work. */
static gboolean compact(PsSteward *steward, Ward *ward, const char *table, const PsVersion *edition,
                        GError **error) {
  PsCoordinator *coordinator = steward->coordinator;
  gint64 start_us = g_get_monotonic_time();
  if (start_us < steward->rest_until_us || ward->compacted_edition == edition->edition) return TRUE;
  g_autoptr(PsVersion) due = ps_compaction_choose(edition, coordinator->store->n_shards, FALSE);
  if (due->placed->len == 0) {
    ward->compacted_edition = edition->edition;
    return TRUE;
  }
  gboolean has_worked,
      is_done = ps_coordinator_compact_once(coordinator, table, FALSE, &has_worked, error);
  steward->rest_until_us = start_us + (g_get_monotonic_time() - start_us) * 100 /
                                          coordinator->options.compaction_percent;
  return is_done;
}

static gboolean prune(PsCoordinator *coordinator, const char *table, GError **error) {
  g_auto(PsChanging) changing = {0};
  g_autoptr(GPtrArray) editions = NULL;
  return ps_changing_begin(&changing, coordinator, table, FALSE, error) &&
         (editions = ps_catalog_editions(coordinator->catalog, table, error)) != NULL &&
         ps_changing_reissue(&changing, editions, PS_TELL_NOBODY, error);
}

/* Under the locks, since a purge or a rollback may be replaying what would go. */
static gboolean trim(PsCoordinator *coordinator, const char *table, guint64 table_id,
                     gint64 until_us, GError **error) {
  g_auto(PsChanging) changing = {0};
  if (!ps_changing_begin(&changing, coordinator, table, FALSE, error)) return FALSE;
  const PsVersion *current = changing.current;
  return current->table_id != table_id ||
         ps_journals_trim(coordinator->journals, coordinator->store->n_shards, table_id, until_us,
                          current->live.purge, current->live.purge_us, error);
}

static gboolean forget_past(PsSteward *steward, Ward *ward, const char *table, guint64 scrubbed,
                            GError **error) {
  PsCoordinator *coordinator = steward->coordinator;
  g_autoptr(GPtrArray) editions = ps_catalog_editions(coordinator->catalog, table, error);
  if (editions == NULL) return FALSE;
  const PsVersion *latest = editions->pdata[0];
  /* A read that has just been let in needs a moment. */
  gint64 horizon_us = ps_version_horizon(latest) - G_TIME_SPAN_SECOND;
  if (ps_editions_prune(editions, horizon_us)) return prune(coordinator, table, error);

  gint64 until_us = MIN(horizon_us, ps_tickets_first_begun(coordinator, latest->table_id));
  if (coordinator->cluster != NULL) until_us = MIN(until_us, g_get_real_time() - CLUSTER_LOAD_US);
  until_us = ps_editions_first_needed(editions, until_us);
  gboolean is_purge_unfinished = scrubbed < latest->live.purge || ward->owes_erasure;
  if (!is_purge_unfinished && until_us <= MAX(ward->trimmed_us, latest->live.since_us)) return TRUE;
  if (!trim(coordinator, table, latest->table_id, until_us, error)) return FALSE;
  ward->trimmed_us = until_us;
  ward->owes_erasure =
      is_purge_unfinished && !coordinator->journals->erase_traces(coordinator->journals, error);
  return !ward->owes_erasure;
}

static gboolean tend(PsSteward *steward, Ward *ward, const char *table, const PsVersion *edition,
                     GError **error) {
  PsCoordinator *coordinator = steward->coordinator;
  if (!ps_coordinator_expire(coordinator, table, edition, error)) return FALSE;
  if (!ps_version_is_live(edition)) return TRUE;
  Backlog backlog;
  if (!measure(coordinator, edition, &backlog, error)) return FALSE;
  return (is_fold_due(steward, ward, backlog.weight)
              ? ps_coordinator_fold(coordinator, table, edition, error)
              : compact(steward, ward, table, edition, error)) &&
         forget_past(steward, ward, table, backlog.purge, error);
}

static void complain(const PsSteward *steward, Ward *ward, const char *table, const GError *error) {
  ward->resume_us = g_get_monotonic_time() + PAUSE_AFTER_FAILURE_US;
  g_autoptr(PsVersion) still = ps_catalog_version(steward->coordinator->catalog, table, 0, NULL);
  if (still == NULL || steward->coordinator->is_cancelled ||
      g_strcmp0(ward->complaint, error->message) == 0)
    return;
  g_free(ward->complaint);
  ward->complaint = g_strdup(error->message);
  ps_tell(PS_WARNING, "upkeep_failed", "cannot look after table %s, and will try again: %s", table,
          error->message);
}

static void tend_tables(PsSteward *steward) {
  PsCatalog *catalog = steward->coordinator->catalog;
  g_autoptr(GPtrArray) names = ps_catalog_names(catalog);
  g_autoptr(GHashTable) before = steward->wards;
  steward->wards = g_hash_table_new_full(NULL, NULL, NULL, ward_free);
  for (guint i = 0; i < names->len; i++) {
    g_autoptr(PsVersion) edition = ps_catalog_version(catalog, names->pdata[i], 0, NULL);
    if (edition == NULL) continue;
    gpointer id = GSIZE_TO_POINTER(edition->table_id), ward = NULL;
    if (!g_hash_table_steal_extended(before, id, NULL, &ward)) ward = g_new0(Ward, 1);
    g_hash_table_insert(steward->wards, id, ward);
    g_autoptr(GError) error = NULL;
    if (g_get_monotonic_time() >= ((Ward *)ward)->resume_us &&
        !tend(steward, ward, names->pdata[i], edition, &error))
      complain(steward, ward, names->pdata[i], error);
  }
}

gboolean ps_coordinator_drop_orphans(PsCoordinator *coordinator, GError **error) {
  guint n_shards = coordinator->store->n_shards;
  g_autoptr(GHashTable) orphans = ps_journals_list_tables(coordinator->journals, n_shards, error);
  if (orphans == NULL || g_hash_table_size(orphans) == 0) return orphans != NULL;
  /* Under the lock the catalog has every table that the journals had before. */
  g_autoptr(PsRegistryLock) writing = ps_registry_lock(coordinator->registry, error);
  g_autoptr(GPtrArray) kept = writing != NULL ? ps_catalog_kept(coordinator->catalog, error) : NULL;
  if (kept == NULL) return FALSE;
  for (guint i = 0; i < kept->len; i++)
    g_hash_table_remove(orphans, GSIZE_TO_POINTER(((const PsVersion *)kept->pdata[i])->table_id));
  g_clear_pointer(&writing, ps_registry_unlock);
  GHashTableIter next;
  g_hash_table_iter_init(&next, orphans);
  for (gpointer id; g_hash_table_iter_next(&next, &id, NULL);)
    if (!ps_journals_drop(coordinator->journals, n_shards, GPOINTER_TO_SIZE(id), error))
      return FALSE;
  return g_hash_table_size(orphans) == 0 ||
         coordinator->journals->erase_traces(coordinator->journals, error);
}

static gboolean is_in_charge(PsCoordinator *coordinator) {
  if (coordinator->is_cancelled || coordinator->cluster == NULL) return !coordinator->is_cancelled;
  g_autoptr(PsRoster) roster = ps_cluster_roster(coordinator->cluster);
  for (guint i = 0; i < roster->members->len; i++) {
    const PsMember *member = ps_roster_member(roster, i);
    if (ps_member_is_up(member))
      return g_str_equal(member->name, ps_cluster_name(coordinator->cluster)) &&
             ps_coordinator_confirm(coordinator);
  }
  return FALSE;
}

static gboolean rest(PsSteward *steward) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&steward->lock);
  if (!steward->is_closing)
    g_cond_wait_until(&steward->is_closing_changed, &steward->lock,
                      g_get_monotonic_time() + PERIOD_US);
  return !steward->is_closing;
}

static gpointer run(gpointer data) {
  PsSteward *steward = data;
  steward->orphans_due_us = g_get_monotonic_time() + G_TIME_SPAN_MINUTE;
  while (rest(steward)) {
    if (!is_in_charge(steward->coordinator)) continue;
    tend_tables(steward);
    if (g_get_monotonic_time() < steward->orphans_due_us) continue;
    ps_coordinator_drop_orphans(steward->coordinator, NULL);
    steward->orphans_due_us = g_get_monotonic_time() + ORPHANS_PERIOD_US;
  }
  return NULL;
}

PsSteward *ps_steward_start(PsCoordinator *coordinator) {
  PsSteward *steward = g_new0(PsSteward, 1);
  steward->coordinator = coordinator;
  steward->wards = g_hash_table_new_full(NULL, NULL, NULL, ward_free);
  steward->thread = g_thread_new("steward", run, steward);
  return steward;
}

/* Each command that opens the directory replays what is not folded. */
static void fold_for_later_commands(PsCoordinator *coordinator) {
  g_autoptr(GPtrArray) names = ps_catalog_names(coordinator->catalog);
  for (guint i = 0; i < names->len; i++) {
    g_autoptr(PsVersion) edition =
        ps_catalog_version(coordinator->catalog, names->pdata[i], 0, NULL);
    Backlog backlog;
    gboolean has_worked;
    if (edition != NULL && ps_version_is_live(edition) &&
        measure(coordinator, edition, &backlog, NULL) && backlog.weight > CLOSING_FOLD_WEIGHT &&
        ps_coordinator_fold(coordinator, names->pdata[i], edition, NULL))
      ps_coordinator_compact_once(coordinator, names->pdata[i], FALSE, &has_worked, NULL);
  }
}

void ps_steward_stop(PsSteward *steward) {
  g_mutex_lock(&steward->lock);
  steward->is_closing = TRUE;
  g_cond_signal(&steward->is_closing_changed);
  g_mutex_unlock(&steward->lock);
  g_thread_join(steward->thread);
  PsCoordinator *coordinator = steward->coordinator;
  if (coordinator->cluster == NULL && !coordinator->is_cancelled)
    fold_for_later_commands(coordinator);
  g_hash_table_unref(steward->wards);
  g_free(steward);
}
