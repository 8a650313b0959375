/* Restarting the log, and comparing replicas. These only mark etcd; the members do the work. */
#include "server/cluster/ps-admin-private.h"
#include "server/cluster/ps-replica-status.h"
#include "server/cluster/ps-status.h"

enum { POLL_US = 100 * 1000, STUCK_FOR_US = 10 * G_USEC_PER_SEC };

static PsHomes *read_logged_homes(PsMirror *mirror, GError **error) {
  g_autoptr(PsHomes) homes = ps_admin_read_homes(mirror, error);
  if (homes == NULL || ps_homes_have_log(homes)) return g_steal_pointer(&homes);
  ps_set_error(
      error, PS_ERROR_REFUSED,
      "this cluster has no log, and one copy of every write; start its members with --kafka");
  return NULL;
}

static gboolean has_lost_log(PsCopyState state) {
  return state == PS_COPY_LOG_LOST || state == PS_COPY_NO_TOPIC || state == PS_COPY_OUTRUN ||
         state == PS_COPY_CONTRADICTED;
}

/* Sets @seed to the replica that is furthest on, or leaves it NULL if @shard needs no restart. */
static gboolean find_seed(const PsRoster *roster, const PsHomes *homes, guint shard,
                          const PsMember **seed, GError **error) {
  if (ps_replicas_count(roster, homes, shard, has_lost_log) == 0 ||
      ps_replicas_count(roster, homes, shard, ps_copy_is_sound) > 0)
    return TRUE;
  gint64 furthest = -1;
  for (char **name = homes->of[shard].replicas; *name != NULL; name++) {
    const PsMember *member = ps_roster_find(roster, *name);
    const PsReplicaReport *report = member != NULL ? ps_replica_report(member, homes, shard) : NULL;
    if (report == NULL)
      return ps_fail(error, PS_ERROR_REFUSED,
                     "%s may have writes to shard %u that no other replica has; start it and try "
                     "again, or give them up with `promsel cluster remove %s --force`",
                     *name, shard, *name);
    if (!has_lost_log(report->state) || report->offset <= furthest) continue;
    furthest = report->offset;
    *seed = member;
  }
  return TRUE;
}

static gboolean try_restart(PsMirror *mirror, gpointer restarted, GError **error) {
  g_autoptr(PsRoster) roster = ps_mirror_roster(mirror);
  g_autoptr(PsHomes) homes = read_logged_homes(mirror, error);
  if (homes == NULL) return FALSE;
  g_autoptr(PsHomes) draft = ps_homes_copy(homes);
  PsShardSet *shards = restarted;
  *shards = (PsShardSet){0};
  for (guint shard = 0; shard < homes->n_shards; shard++) {
    const PsMember *seed = NULL;
    if (!find_seed(roster, homes, shard, &seed, error)) return FALSE;
    if (seed == NULL) continue;
    PsHome home = homes->of[shard];
    home.node = seed->name;
    home.run++;
    home.origin = PS_UNKNOWN_OFFSET;
    home.starts_empty = FALSE;
    ps_homes_set(draft, shard, home);
    ps_shards_add(shards, shard);
  }
  g_autoptr(GBytes) value = ps_homes_to_bytes(draft);
  return ps_shards_count(*shards) == 0 ||
         ps_mirror_commit(mirror, roster->generation, 0, &(PsWrite){PS_HOMES_KEY, value}, 1, error);
}

gboolean ps_admin_restart_log(PsMirror *mirror, PsShardSet *restarted, GError **error) {
  return ps_admin_persist(mirror, try_restart, restarted, error);
}

/* @value is a GBytes, or NULL to end the survey. */
static gboolean try_marking(PsMirror *mirror, gpointer value, GError **error) {
  g_autoptr(PsRoster) roster = ps_mirror_roster(mirror);
  return ps_mirror_commit(mirror, roster->generation, 0, &(PsWrite){PS_SURVEY_KEY, value}, 1,
                          error);
}

/* Sets @status unless the survey has been missed. */
static gboolean await_survey(PsMirror *mirror, GBytes *mark, GBytes **status,
                             PsSurveyVerdict *verdict, GError **error) {
  guint64 survey = *(const guint64 *)g_bytes_get_data(mark, NULL);
  for (gint64 hopeful_us = g_get_monotonic_time(); ps_mirror_refresh(mirror, error);
       g_usleep(POLL_US)) {
    g_autoptr(PsRoster) roster = ps_mirror_roster(mirror);
    g_autoptr(PsHomes) homes = read_logged_homes(mirror, error);
    g_autoptr(GBytes) stored = ps_mirror_get(mirror, PS_SURVEY_KEY);
    if (homes == NULL) return FALSE;
    if (stored == NULL || !g_bytes_equal(stored, mark))
      return ps_fail(error, PS_ERROR_CONFLICT,
                     "somebody else is comparing the replicas; try again later");
    guint shard = 0;
    *verdict = ps_survey_judge(roster, homes, survey, &shard);
    if (*verdict >= PS_SURVEY_DIFFERENT) *status = ps_cluster_survey_status(roster, homes, survey);
    if (*verdict >= PS_SURVEY_MISSED) return TRUE;
    if (*verdict == PS_SURVEY_PENDING) hopeful_us = g_get_monotonic_time();
    if (g_get_monotonic_time() > hopeful_us + STUCK_FOR_US)
      return ps_fail(error, PS_ERROR_UNAVAILABLE,
                     "the replicas of shard %u cannot all be read at one place in the log; see "
                     "`promsel cluster status`",
                     shard);
  }
  return FALSE;
}

GBytes *ps_admin_compare_replicas(PsMirror *mirror, gboolean *are_identical, GError **error) {
  g_autoptr(PsHomes) homes = read_logged_homes(mirror, error);
  if (homes == NULL) return NULL;
  GBytes *status = NULL;
  PsSurveyVerdict verdict = PS_SURVEY_PENDING;
  g_autoptr(GError) failure = NULL;
  while (status == NULL && failure == NULL) {
    guint64 survey = (guint64)g_random_int() << 32 | g_random_int() | 1;
    g_autoptr(GBytes) mark = g_bytes_new(&survey, sizeof survey);
    if (ps_admin_persist(mirror, try_marking, mark, &failure))
      await_survey(mirror, mark, &status, &verdict, &failure);
  }
  if (!g_error_matches(failure, PS_ERROR, PS_ERROR_CONFLICT))
    ps_admin_persist(mirror, try_marking, NULL, NULL);
  if (failure != NULL) g_propagate_error(error, g_steal_pointer(&failure));
  *are_identical = verdict == PS_SURVEY_IDENTICAL;
  return status;
}
