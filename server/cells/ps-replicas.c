/* The chores of a node whose copies follow a log: getting them, being listed for them, and saying
 * how they do. */
#include "server/cells/ps-cluster-cells-private.h"
#include "server/cluster/ps-replica-status.h"
#include "storage/value/ps-event.h"

enum { RETRY_AFTER_US = 3 * G_USEC_PER_SEC, STINT_US = G_USEC_PER_SEC };

#define ERASED_FILE "ERASED"

static gboolean has_folder(const PsClusterCells *self, const PsHomes *homes, guint shard) {
  g_autofree char *folder = ps_copy_folder(self, shard, homes->of[shard].copy);
  return g_file_test(folder, G_FILE_TEST_IS_DIR);
}

/* A node is listed once it has a copy. Any is struck off once those that should have one do. */
static gboolean revise_replicas(PsClusterCells *self, const PsRoster *roster, const PsHomes *homes,
                                guint shard, PsHomes *draft) {
  const PsHome *home = &homes->of[shard];
  const PsMember *own = ps_roster_find(roster, ps_cluster_name(self->cluster));
  if (own == NULL || home->run == 0) return FALSE;
  gboolean is_listed = ps_home_is_at(home, own->name), is_seed = g_str_equal(home->node, own->name);
  gboolean has_copy = has_folder(self, homes, shard);
  if (is_listed ? !has_copy && !is_seed && home->replicas[1] != NULL
                : has_copy && ps_shards_have(&own->assigned, shard)) {
    ps_homes_set_replica(draft, shard, own->name, !is_listed);
    return TRUE;
  }
  if (is_seed && ps_replica_state(own, homes, shard) == PS_COPY_FOLLOWING) {
    PsHome begun = *home;
    begun.node = "";
    ps_homes_set(draft, shard, begun);
    return TRUE;
  }
  if (!is_listed || !ps_replicas_are_in_place(roster, homes, shard)) return FALSE;
  for (char **name = home->replicas; *name != NULL; name++) {
    const PsMember *replica = ps_roster_find(roster, *name);
    if (replica != NULL && ps_shards_have(&replica->assigned, shard)) continue;
    ps_homes_set_replica(draft, shard, *name, FALSE);
    return TRUE;
  }
  return FALSE;
}

/* Returns: (transfer full): the homes as they should be; NULL if they are. */
static PsHomes *draft_replicas(PsClusterCells *self) {
  g_autoptr(PsHomes) homes = ps_current_homes(self, NULL);
  if (homes == NULL) return NULL;
  g_autoptr(PsRoster) roster = ps_cluster_roster(self->cluster);
  g_autoptr(PsHomes) draft = ps_homes_copy(homes);
  gboolean is_revised = FALSE;
  for (guint shard = 0; shard < homes->n_shards; shard++)
    is_revised |= revise_replicas(self, roster, homes, shard, draft);
  return is_revised ? g_steal_pointer(&draft) : NULL;
}

static void tend_list(PsClusterCells *self) {
  g_autoptr(PsHomes) unlocked = draft_replicas(self);
  if (unlocked == NULL) return;
  g_autoptr(PsRegistryLock) changing = ps_registry_lock(ps_cluster_registry(self->cluster), NULL);
  g_autoptr(PsHomes) draft = changing != NULL ? draft_replicas(self) : NULL;
  if (draft != NULL) ps_store_homes(self, draft, NULL);
}

static gboolean fetch_from(PsClusterCells *self, const PsMember *source, const PsHome *home,
                           guint shard, GError **error) {
  g_autofree char *arrival = ps_copy_id_new(home->copy);
  g_autoptr(GString) question = g_string_new(NULL);
  ps_put_u32(question, shard);
  ps_put_text(question, home->copy);
  ps_put_u32(question, home->run);
  ps_put_text(question, ps_cluster_name(self->cluster));
  ps_put_text(question, arrival);
  return ps_tell_member(self, source, "send_copy", question, error) &&
         ps_copy_replace(self, shard, home->copy, arrival, error);
}

/* Copies @shard from the first of the replicas that follow the log to send it. */
static void fetch(PsClusterCells *self, const PsRoster *roster, const PsHomes *homes, guint shard) {
  const PsHome *home = &homes->of[shard];
  for (char **name = home->replicas; *name != NULL && !*self->is_stopping; name++) {
    const PsMember *source = ps_roster_find(roster, *name);
    if (source == NULL || g_str_equal(*name, ps_cluster_name(self->cluster)) ||
        ps_replica_state(source, homes, shard) != PS_COPY_FOLLOWING)
      continue;
    g_autoptr(GError) error = NULL;
    gboolean is_fetched = fetch_from(self, source, home, shard, &error);
    self->copies[shard].next_fetch_us = g_get_monotonic_time() + RETRY_AFTER_US;
    if (is_fetched || *self->is_stopping) return;
    ps_tell(PS_WARNING, "copy_failed",
            "cannot copy the writes of shard %u from %s, and will try again: %s", shard, *name,
            error->message);
  }
}

/* A copy that has applied more than the log has may be the only one with some writes, and stays. */
static gboolean needs_fetching(PsCopyState state) {
  return state == PS_COPY_ABSENT || state == PS_COPY_OUTRUN || state == PS_COPY_BROKEN;
}

static gboolean is_contradicted(const PsRoster *roster, const PsHomes *homes, guint shard,
                                const char *own) {
  for (char **name = homes->of[shard].replicas; *name != NULL; name++) {
    const PsMember *other = ps_roster_find(roster, *name);
    if (other != NULL && !g_str_equal(*name, own) &&
        ps_replica_state(other, homes, shard) == PS_COPY_LOG_LOST)
      return TRUE;
  }
  return FALSE;
}

gboolean ps_replica_erase_traces(PsClusterCells *self, guint shard, GError **error) {
  g_autofree char *folder = ps_copy_folder(self, shard, self->copies[shard].id);
  g_autofree char *path = g_build_filename(folder, ERASED_FILE, NULL), *done = NULL;
  guint64 n_erasures = ps_cells_position(self->cells, shard).n_erasures;
  g_autofree char *due = g_strdup_printf("%" G_GUINT64_FORMAT "\n", n_erasures);
  if (n_erasures == 0 || (g_file_get_contents(path, &done, NULL, NULL) && g_str_equal(done, due)))
    return TRUE;
  return ps_journal_erase_traces(ps_cells_database(self->cells, shard), error) &&
         g_file_set_contents(path, due, -1, error);
}

static guint64 wanted_survey(PsClusterCells *self) {
  PsRegistry *registry = ps_cluster_registry(self->cluster);
  g_autoptr(GBytes) value = NULL;
  if (!registry->get(registry, PS_SURVEY_KEY, &value, NULL) || value == NULL) return 0;
  PsReader reader = ps_reader_of_bytes(value);
  return ps_take_u64(&reader);
}

/* Every replica may ask for it. Only the first that reaches the log counts. */
static void begin_survey(PsClusterCells *self, guint shard) {
  guint64 survey = wanted_survey(self);
  if (survey == 0 || survey == ps_cells_position(self->cells, shard).survey) return;
  g_autoptr(GString) command = g_string_new(NULL);
  ps_put_survey_command(command, survey);
  PsLogRequest request = ps_log_request_new();
  PsShardLog *log = ps_tail_log(self->copies[shard].tail);
  log->submit(log, &request, command, NULL, NULL);
}

static PsReplicaReport tend_copy(PsClusterCells *self, const PsRoster *roster, const PsHomes *homes,
                                 guint shard) {
  const PsHome *home = &homes->of[shard];
  PsReplicaReport report = {shard, home->run, .state = PS_COPY_ABSENT};
  const char *own = ps_cluster_name(self->cluster);
  if (!ps_home_is_at(home, own) || !ps_copy_enter(self, shard, home->copy, home->run, NULL))
    return report;
  PsTail *tail = self->copies[shard].tail;
  ps_tail_contradict(tail, is_contradicted(roster, homes, shard, own));
  ps_tail_report(tail, &report);
  if (report.state == PS_COPY_FOLLOWING) begin_survey(self, shard);
  ps_replica_erase_traces(self, shard, NULL); /* the next round tries again */
  ps_copy_leave(self, shard);
  return report;
}

void ps_replicas_tend(PsClusterCells *self, const PsRoster *roster) {
  g_autoptr(PsHomes) homes = ps_current_homes(self, NULL);
  const PsMember *own = ps_roster_find(roster, ps_cluster_name(self->cluster));
  if (homes == NULL || !ps_homes_have_log(homes) || own == NULL || !ps_member_is_running_node(own))
    return;
  PsShardSet held = ps_shards_union(own->assigned, ps_homes_at(homes, own->name)), wanting = {0};
  g_autoptr(GArray) reports = g_array_new(FALSE, FALSE, sizeof(PsReplicaReport));
  PS_FOR_EACH_SHARD (shard, &held) {
    if (homes->of[shard].run == 0) continue;
    PsReplicaReport report = tend_copy(self, roster, homes, shard);
    g_array_append_val(reports, report);
    gboolean awaits_listing =
        !ps_home_is_at(&homes->of[shard], own->name) && has_folder(self, homes, shard);
    if (needs_fetching(report.state) && !awaits_listing && ps_shards_have(&own->assigned, shard))
      ps_shards_add(&wanting, shard);
  }
  ps_cluster_report_copies(self->cluster, reports);
  /* It stops now and then to have the new copies listed and reported. */
  gint64 start_us = g_get_monotonic_time();
  PS_FOR_EACH_SHARD (shard, &wanting)
    if (start_us >= self->copies[shard].next_fetch_us &&
        g_get_monotonic_time() < start_us + STINT_US)
      fetch(self, roster, homes, shard);
  tend_list(self);
}
