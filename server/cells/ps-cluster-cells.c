/* Puts the parts together, follows the homes, and gives shards their first. */
#include "server/cells/ps-cell-pages.h"
#include "storage/value/ps-words.h"

enum { TOPIC_PATIENCE_US = 10 * G_USEC_PER_SEC };

static void follow_homes(const PsWrite *changes, gsize n_changes, gpointer data) {
  PsClusterCells *self = data;
  for (gsize i = 0; i < n_changes; i++) {
    if (!g_str_equal(changes[i].key, PS_HOMES_KEY)) continue;
    PsHomes *homes = ps_homes_parse(changes[i].value);
    if (homes != NULL && homes->n_shards != 0 && homes->n_shards != self->store->n_shards)
      g_clear_pointer(&homes, ps_homes_unref);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->lock);
    g_clear_pointer(&self->homes, ps_homes_unref);
    self->homes = homes;
  }
}

PsHomes *ps_current_homes(PsClusterCells *self, GError **error) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&self->lock);
  if (self->homes != NULL) return ps_homes_ref(self->homes);
  ps_set_error(error, PS_ERROR_CORRUPT,
               "catalog entry " PS_HOMES_KEY " is damaged; restore etcd from a backup");
  return NULL;
}

gboolean ps_store_homes(PsClusterCells *self, const PsHomes *homes, GError **error) {
  PsRegistry *registry = ps_cluster_registry(self->cluster);
  g_autoptr(GBytes) value = ps_homes_to_bytes(homes);
  return registry->write(registry, &(PsWrite){PS_HOMES_KEY, value}, 1, PS_TELL_NOBODY, error);
}

gboolean ps_catch_up(PsClusterCells *self) {
  return ps_cluster_is_confirmed(self->cluster) && ps_cluster_refresh(self->cluster, NULL);
}

gboolean ps_tell_member(PsClusterCells *self, const PsMember *member, const char *method,
                        const GString *question, GError **error) {
  g_auto(PsMemberCall) call = {member, method, .question = question};
  ps_cluster_call(self->cluster, &call, 1);
  if (call.error == NULL) return TRUE;
  g_propagate_error(error, g_steal_pointer(&call.error));
  return FALSE;
}

/* Among the running nodes that are assigned all of @shards. */
static const PsMember *find_least_used(const PsRoster *roster, const PsHomes *homes,
                                       PsShardSet shards) {
  const PsMember *best = NULL;
  guint least = G_MAXUINT;
  for (guint i = 0; i < roster->members->len; i++) {
    const PsMember *member = ps_roster_member(roster, i);
    if (!ps_member_is_running_node(member) || member->is_draining ||
        !ps_shards_are_within(shards, member->assigned))
      continue;
    guint n_shards = ps_shards_count(ps_homes_at(homes, member->name));
    if (n_shards < least) best = member;
    least = MIN(least, n_shards);
  }
  return best;
}

const PsMember *ps_best_home(const PsRoster *roster, const PsHomes *homes, guint shard) {
  return find_least_used(roster, homes, ps_shards_one(shard));
}

static gboolean has_tables(PsClusterCells *self) {
  g_autoptr(GPtrArray) tables = ps_cells_tables(self->cells);
  return tables->len > 0;
}

static gboolean make_copies(PsClusterCells *self, const PsRoster *roster, const PsHomes *draft,
                            PsShardSet shards, GError **error) {
  for (guint i = 0; i < roster->members->len; i++) {
    const PsMember *member = ps_roster_member(roster, i);
    PsShardSet own = ps_shards_common(shards, ps_homes_at(draft, member->name));
    g_autoptr(GString) question = g_string_new(NULL);
    PS_FOR_EACH_SHARD (shard, &own) {
      ps_put_u32(question, shard);
      ps_put_text(question, draft->of[shard].copy);
    }
    if (question->len > 0 && !ps_tell_member(self, member, "make_copies", question, error)) {
      g_prefix_error(error, "nothing was changed, as %s could not take its shards: ", member->name);
      return FALSE;
    }
  }
  return TRUE;
}

/* Without these, no copy is worth keeping. */
static gboolean needs_homes(PsClusterCells *self, const PsHomes *homes) {
  return homes->has_journals || ps_homes_have_log(homes) || has_tables(self);
}

static gboolean choose_home(PsClusterCells *self, const PsRoster *roster, PsHomes *draft,
                            guint shard, GError **error) {
  const PsMember *node = ps_best_home(roster, draft, shard);
  if (node == NULL) node = find_least_used(roster, draft, (PsShardSet){0});
  if (node == NULL)
    return ps_fail(error, PS_ERROR_UNAVAILABLE,
                   "no running node can take shard %u; start one with `promsel serve --etcd`",
                   shard);
  const PsHome *before = &draft->of[shard];
  g_autofree char *copy = ps_copy_id_new(NULL);
  ps_homes_set(
      draft, shard,
      (PsHome){node->name, copy, ps_cell_catalog_last_id(self->cells) + 1,
               (char *)ps_or_empty(before->lost_with),
               .first_journal =
                   before->first_journal != 0 ? ps_catalog_last_serial(self->catalog) + 1 : 0});
  if (!ps_homes_have_log(draft) && self->brokers == NULL) return TRUE;
  draft->of[shard].starts_empty = TRUE;
  for (guint i = 0; i < roster->members->len; i++) {
    const PsMember *member = ps_roster_member(roster, i);
    if (member == node ||
        (ps_member_is_running_node(member) && ps_shards_have(&member->assigned, shard)))
      ps_homes_set_replica(draft, shard, member->name, TRUE);
  }
  return TRUE;
}

gboolean ps_prepare_homes(PsClusterCells *self, gboolean adds_journals, GError **error) {
  g_autoptr(PsHomes) homes = ps_current_homes(self, error);
  if (homes == NULL) return FALSE;
  g_autoptr(PsRoster) roster = ps_cluster_roster(self->cluster);
  g_autoptr(PsHomes) draft = needs_homes(self, homes) ? ps_homes_copy(homes) : ps_homes_parse(NULL);
  draft->has_journals |= adds_journals;
  PsShardSet homeless =
      draft->n_shards == 0 ? ps_shards_all(self->store->n_shards) : ps_homes_lost(draft);
  PS_FOR_EACH_SHARD (shard, &homeless)
    if (!choose_home(self, roster, draft, shard, error)) return FALSE;
  if (ps_shards_count(homeless) == 0 && draft->has_journals == homes->has_journals) return TRUE;
  return (!ps_runs_are_due(self, draft) || ps_runs_begin(self, draft, TOPIC_PATIENCE_US, error)) &&
         make_copies(self, roster, draft, homeless, error) && ps_store_homes(self, draft, error);
}

static gboolean prepare(PsCellRouter *router, GError **error) {
  return ps_prepare_homes((PsClusterCells *)router, FALSE, error);
}

static gboolean is_confirmed(PsCellRouter *router) {
  return ps_cluster_is_confirmed(((PsClusterCells *)router)->cluster);
}

static gboolean refresh(PsCellRouter *router, GError **error) {
  return ps_cluster_refresh(((PsClusterCells *)router)->cluster, error);
}

static gboolean is_first_up(const PsRoster *roster, const char *name) {
  for (guint i = 0; i < roster->members->len; i++)
    if (ps_member_is_up(ps_roster_member(roster, i)))
      return g_str_equal(ps_roster_member(roster, i)->name, name);
  return FALSE;
}

/* Homes without tables would only keep nodes from being removed, and a loss that no table suffers
 * from is not worth telling. Returns: (transfer full): the homes without those; NULL if they are.
 */
static PsHomes *draft_tidy_homes(PsClusterCells *self) {
  g_autoptr(PsHomes) homes = ps_current_homes(self, NULL);
  if (homes == NULL || homes->n_shards == 0) return NULL;
  if (!needs_homes(self, homes)) return ps_homes_parse(NULL);
  g_autoptr(GPtrArray) tables = ps_cells_tables(self->cells);
  guint32 oldest = G_MAXUINT32;
  for (guint i = 0; i < tables->len; i++)
    oldest = MIN(oldest, ((const PsCellTable *)tables->pdata[i])->id);
  PsHomes *draft = NULL;
  for (guint shard = 0; shard < homes->n_shards; shard++) {
    PsHome home = homes->of[shard];
    if (*home.lost_with == '\0' || oldest < home.first_table) continue;
    if (draft == NULL) draft = ps_homes_copy(homes);
    home.lost_with = "";
    ps_homes_set(draft, shard, home);
  }
  return draft;
}

/* Journals are dropped and made without a word to this folder, so every shard must have one. */
static void replace_lost_journals(PsClusterCells *self) {
  g_autoptr(PsHomes) homes = ps_current_homes(self, NULL);
  if (homes == NULL || !homes->has_journals || ps_shards_count(ps_homes_lost(homes)) == 0) return;
  g_autoptr(PsRegistryLock) changing = ps_cell_catalog_lock(self->cells, NULL);
  if (changing != NULL) ps_prepare_homes(self, FALSE, NULL);
}

static void tidy_homes(PsClusterCells *self, const PsRoster *roster) {
  if (!is_first_up(roster, ps_cluster_name(self->cluster))) return;
  replace_lost_journals(self);
  g_autoptr(PsHomes) unlocked = draft_tidy_homes(self);
  if (unlocked == NULL) return;
  g_autoptr(PsRegistryLock) changing = ps_cell_catalog_lock(self->cells, NULL);
  g_autoptr(PsHomes) draft = changing != NULL ? draft_tidy_homes(self) : NULL;
  if (draft != NULL) ps_store_homes(self, draft, NULL);
}

static void tend(const PsRoster *roster, const _Atomic gboolean *is_stopping, gpointer data) {
  PsClusterCells *self = data;
  self->has_joined = TRUE;
  self->is_stopping = is_stopping;
  tidy_homes(self, roster);
  ps_arrivals_tend(self, FALSE);
  ps_copies_tend(self, roster);
  ps_moves_tend(self, roster, is_stopping);
  ps_replicas_tend(self, roster);
  ps_runs_tend(self);
}

const PsCellsOffer ps_cells_offers[] = {
    {"read_cells", ps_serve_read_cells},
    {"write_cells", ps_serve_write_cells},
    {"compact_cells", ps_serve_compact_cells},
    {"export_cells", ps_serve_export_cells},
    {"make_copies", ps_serve_make_copies},
    {"add_to_copy", ps_serve_add_to_copy},
    {"seal_copy", ps_serve_seal_copy},
    {"check_copy", ps_serve_check_copy},
    {"send_copy", ps_serve_send_copy},
    {"write_journal", ps_serve_write_journal},
    {"ask_journals", ps_serve_ask_journals},
    {"erase_journals", ps_serve_erase_journals},
    {0},
};

static void offer_methods(PsClusterCells *self) {
  for (const PsCellsOffer *offer = ps_cells_offers; offer->method != NULL; offer++)
    ps_cluster_offer(self->cluster, offer->method, offer->serve, self);
  ps_cluster_add_chore(self->cluster, tend, self);
}

PsClusterCells *ps_cluster_cells_open(PsCluster *cluster, PsCatalog *catalog,
                                      gboolean truncates_logs, GError **error) {
  PsClusterCells *self = g_new0(PsClusterCells, 1);
  self->cluster = cluster;
  self->catalog = catalog;
  self->brokers = g_strdup(ps_cluster_options(cluster)->kafka);
  self->journals = ps_routed_journals;
  self->store = ps_cluster_store(cluster);
  self->homes = ps_homes_parse(NULL);
  self->router = (PsCellRouter){{ps_route_cursor},
                                self->store->cluster_id,
                                ps_route_mutations,
                                ps_route_compaction,
                                prepare,
                                is_confirmed,
                                refresh};
  /* Followed first, so that whoever has a table has its homes. */
  PsRegistry *registry = ps_cluster_registry(cluster);
  if (registry->follow(registry, (const char *[]){PS_HOMES_KEY, NULL}, follow_homes, self, error))
    self->cells = ps_cells_open_routed(self->store, catalog, truncates_logs, &self->router, error);
  if (self->cells == NULL)
    g_clear_pointer(&self, ps_cluster_cells_free);
  else
    offer_methods(self);
  return self;
}

void ps_cluster_cells_free(PsClusterCells *self) {
  PsRegistry *registry = ps_cluster_registry(self->cluster);
  registry->unfollow(registry, self);
  if (self->log != NULL) ps_kafka_interrupt(ps_log_kafka(self->log));
  for (guint i = 0; i < self->store->n_shards; i++)
    if (self->copies[i].id != NULL) ps_copy_detach(self, i);
  g_clear_pointer(&self->cells, ps_cells_free);
  g_clear_pointer(&self->log, ps_log_free);
  g_free(self->brokers);
  ps_arrivals_tend(self, TRUE);
  g_clear_pointer(&self->homes, ps_homes_unref);
  g_free(self);
}

PsJournals *ps_cluster_cells_journals(PsClusterCells *self) {
  return &self->journals;
}

PsCells *ps_cluster_cells_tables(PsClusterCells *self) {
  return self->cells;
}
