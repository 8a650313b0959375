/* Runs an errand: shares its shards out, takes one reply for each, and turns to another replica
 * when a node fails or lags. A lagging call is left running, and whichever reply comes first
 * counts. */
#include "server/cluster/ps-cluster-private.h"
#include "server/cluster/ps-route.h"
#include "storage/catalog/ps-holdings.h"

/* A call is overdue once its node has been silent for the patience, or once it has taken that long
 * and so many times as long as any that has answered. Long queries are thus not run twice. */
enum { PATIENCE_US = 150000, PATIENCES_PER_TIMEOUT = 8, STRAGGLER_FACTOR = 4 };

typedef struct {
  PsVisit *visit;
  PsShardSet shards;
  PsRoute route; /* without legs unless the node merges */
  gboolean is_overdue;
} Attempt;

typedef struct {
  PsCluster *cluster;
  PsErrand *errand;
  PsRoster *first;     /* as it was at the start */
  PsShardSet left;     /* no reply has been taken for these */
  PsShardSet singly;   /* these failed in company, and are now asked for one by one */
  GPtrArray *attempts; /* that may yet be of use */
  GHashTable *barred;  /* a node's name -> the PsShardSet that it is not asked for again */
  GError *causes[PS_MAX_SHARDS];
  gint64 slowest_us; /* of the attempts that have answered; 0 if none has */
  gboolean has_refreshed;
  PsTraffic traffic;
} FanOut;

static void attempt_free(gpointer data) {
  Attempt *attempt = data;
  ps_visit_free(attempt->visit);
  g_free((gpointer)attempt->route.legs);
  g_free(attempt);
}

static void fan_out_clear(FanOut *self) {
  g_ptr_array_unref(self->attempts);
  ps_roster_unref(self->first);
  if (self->barred == NULL) return;
  g_hash_table_unref(self->barred);
  for (guint i = 0; i < PS_MAX_SHARDS; i++) g_clear_error(&self->causes[i]);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FanOut, fan_out_clear)

static Attempt *attempt_at(const FanOut *self, guint index) {
  return self->attempts->pdata[index];
}

static GHashTable *bars_new(void) {
  return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

static void add_bar(GHashTable *bars, const char *node, PsShardSet shards) {
  const PsShardSet *before = g_hash_table_lookup(bars, node);
  if (before != NULL) shards = ps_shards_union(shards, *before);
  g_hash_table_insert(bars, g_strdup(node), g_memdup2(&shards, sizeof shards));
}

static void bar(FanOut *self, const char *node, PsShardSet shards, const GError *cause) {
  if (self->barred == NULL) self->barred = bars_new();
  add_bar(self->barred, node, shards);
  PS_FOR_EACH_SHARD (shard, &shards) {
    /* Damage is more worth telling than that the other replica is down. */
    if (g_error_matches(self->causes[shard], PS_ERROR, PS_ERROR_CORRUPT)) continue;
    g_clear_error(&self->causes[shard]);
    self->causes[shard] = g_error_copy(cause);
  }
}

static gboolean is_fault_of_replica(const GError *error) {
  return error->domain != PS_ERROR || error->code == PS_ERROR_UNAVAILABLE ||
         error->code == PS_ERROR_IO || error->code == PS_ERROR_CORRUPT ||
         error->code == PS_ERROR_UNSUPPORTED;
}

/* @node has said that it cannot do all of @shards. Returns: FALSE if no other could either. */
static gboolean note_refusal(FanOut *self, const char *node, PsShardSet shards, gboolean merges,
                             const GError *cause, GError **error) {
  if (!is_fault_of_replica(cause)) {
    if (ps_limits_check_time(self->errand->limits, g_get_monotonic_time(), error))
      g_propagate_error(error, g_error_copy(cause));
    return FALSE;
  }
  self->traffic.n_retries++;
  if (merges || ps_shards_count(shards) > 1) {
    self->singly = ps_shards_union(self->singly, shards);
    return TRUE;
  }
  g_autoptr(GError) told = g_error_copy(cause);
  if (!g_str_has_prefix(told->message, node)) g_prefix_error(&told, "on %s, ", node);
  bar(self, node, shards, told);
  return TRUE;
}

static void note_success(FanOut *self, PsShardSet shards, gint64 start_us, PsTraffic below) {
  self->left = ps_shards_without(self->left, shards);
  self->slowest_us = MAX(self->slowest_us, g_get_monotonic_time() - start_us + 1);
  self->traffic.n_nodes += below.n_nodes;
  self->traffic.n_levels = MAX(self->traffic.n_levels, below.n_levels + 1);
  self->traffic.n_retries += below.n_retries;
}

static gboolean do_here(FanOut *self, PsShardSet shards, GError **error) {
  PsCluster *cluster = self->cluster;
  const PsOffer *offer = ps_cluster_find_offer(cluster, self->errand->method);
  gint64 start_us = g_get_monotonic_time();
  g_autoptr(GError) cause = NULL;
  if (!ps_store_check_holds(cluster->store, self->errand->version, shards, &cause) ||
      !ps_errand_run_here(self->errand, shards, offer->serve, offer->data, &cause))
    return note_refusal(self, ps_cluster_name(cluster), shards, FALSE, cause, error);
  note_success(self, shards, start_us, (PsTraffic){.n_nodes = 1});
  return TRUE;
}

/* Calls the first of @shares, which merges for the others. */
static void launch(FanOut *self, const PsRoster *roster, const PsShare *shares, guint n_shares) {
  const PsErrand *errand = self->errand;
  Attempt *attempt = g_new0(Attempt, 1);
  PsLeg *legs = n_shares > 1 ? g_new(PsLeg, n_shares) : NULL;
  for (guint i = 0; i < n_shares; i++) {
    attempt->shards = ps_shards_union(attempt->shards, shares[i].shards);
    if (legs != NULL) legs[i] = (PsLeg){shares[i].member->name, shares[i].shards};
  }
  attempt->route = (PsRoute){legs, legs != NULL ? n_shares : 0};
  PsPurpose purpose = {errand->method,
                       errand->question,
                       errand->version,
                       attempt->shards,
                       ps_errand_time_left_ms(errand),
                       legs != NULL ? &attempt->route : NULL,
                       .is_repeatable = TRUE};
  attempt->visit = ps_visit_start(self->cluster->peers, roster, shares->member, &purpose);
  g_ptr_array_add(self->attempts, attempt);
}

static void launch_tree(FanOut *self, const PsRoster *roster, const GArray *shares) {
  guint n_calls =
      self->errand->is_mergeable ? MIN(shares->len, roster->settings.fan_out) : shares->len;
  for (guint i = 0; i < n_calls; i++) {
    guint first = i * shares->len / n_calls, end = (i + 1) * shares->len / n_calls;
    launch(self, roster, &g_array_index(shares, PsShare, first), end - first);
  }
}

/* The calls go out first, so that the other nodes work while this one does. */
static gboolean carry_out(FanOut *self, const PsRoster *roster, const GArray *shares,
                          GError **error) {
  g_autoptr(GArray) others = g_array_sized_new(FALSE, FALSE, sizeof(PsShare), shares->len);
  PsShardSet own = {0};
  for (guint i = 0; i < shares->len; i++) {
    PsShare share = g_array_index(shares, PsShare, i);
    if (g_str_equal(share.member->name, ps_cluster_name(self->cluster))) {
      own = share.shards;
      continue;
    }
    PsShardSet singles = ps_shards_common(share.shards, self->singly);
    PS_FOR_EACH_SHARD (shard, &singles) {
      launch(self, roster, &(PsShare){share.member, ps_shards_one(shard)}, 1);
    }
    share.shards = ps_shards_without(share.shards, singles);
    if (ps_shards_count(share.shards) > 0) g_array_append_val(others, share);
  }
  launch_tree(self, roster, others);

  PsShardSet singles = ps_shards_common(own, self->singly);
  own = ps_shards_without(own, singles);
  PS_FOR_EACH_SHARD (shard, &singles) {
    if (!do_here(self, ps_shards_one(shard), error)) return FALSE;
  }
  return ps_shards_count(own) == 0 || do_here(self, own, error);
}

static gboolean fail_for(const FanOut *self, PsShardSet shards, GError **error) {
  g_autofree char *phrase = ps_shards_to_phrase(shards);
  const GError *cause = self->causes[ps_shards_next(&shards, 0)];
  gboolean is_damage = g_error_matches(cause, PS_ERROR, PS_ERROR_CORRUPT);
  return ps_fail(error, is_damage ? PS_ERROR_CORRUPT : PS_ERROR_UNAVAILABLE,
                 "no replica of %s can answer (%s); see `promsel cluster status`%s", phrase,
                 cause != NULL ? cause->message : "no node has joined",
                 is_damage ? "" : ", and start a node that has the data");
}

/* Nodes are not asked again for what they are still working on. */
static GArray *choose(const FanOut *self, const PsRoster *roster, PsShardSet shards) {
  g_autoptr(GHashTable) bars = self->barred != NULL || self->attempts->len > 0 ? bars_new() : NULL;
  GHashTableIter next;
  gpointer node, barred;
  if (self->barred != NULL)
    for (g_hash_table_iter_init(&next, self->barred);
         g_hash_table_iter_next(&next, &node, &barred);)
      add_bar(bars, node, *(PsShardSet *)barred);
  for (guint i = 0; i < self->attempts->len; i++)
    add_bar(bars, attempt_at(self, i)->visit->member->name, attempt_at(self, i)->shards);
  return ps_route_choose(roster, self->cluster->peers, shards, self->errand->route, bars);
}

typedef struct {
  const PsRoster *before, *now;
} Rosters;

static gboolean has_restarted(gpointer name, G_GNUC_UNUSED gpointer shards, gpointer data) {
  const Rosters *rosters = data;
  const PsMember *was = ps_roster_find(rosters->before, name),
                 *is = ps_roster_find(rosters->now, name);
  return was != NULL && is != NULL && ps_member_is_up(is) && is->lease != was->lease;
}

static PsShardSet shards_in(const GArray *shares) {
  PsShardSet shards = {0};
  for (guint i = 0; i < shares->len; i++)
    shards = ps_shards_union(shards, g_array_index(shares, PsShare, i).shards);
  return shards;
}

/* A reply is taken whole, so to overtake part of an attempt is to start the rest of it again.
 * Returns: the shards of the overdue attempts that have any of the @irreplaceable ones. */
static PsShardSet find_awaited(const FanOut *self, PsShardSet irreplaceable) {
  PsShardSet awaited = {0};
  for (guint i = 0; i < self->attempts->len; i++) {
    PsShardSet shards = attempt_at(self, i)->shards;
    if (ps_shards_count(ps_shards_common(shards, irreplaceable)) > 0)
      awaited = ps_shards_union(awaited, shards);
  }
  return awaited;
}

/* Returns: those of @shards that only one attempt has. */
static PsShardSet find_unshared(const FanOut *self, PsShardSet shards) {
  PsShardSet seen = {0};
  for (guint i = 0; i < self->attempts->len; i++) {
    shards = ps_shards_without(shards, ps_shards_common(seen, attempt_at(self, i)->shards));
    seen = ps_shards_union(seen, attempt_at(self, i)->shards);
  }
  return shards;
}

/* Finds a node for each shard that has no attempt, or only overdue ones. */
static gboolean cover(FanOut *self, GError **error) {
  PsShardSet wanting = self->left, stranded = self->left;
  for (guint i = 0; i < self->attempts->len; i++) {
    const Attempt *attempt = attempt_at(self, i);
    stranded = ps_shards_without(stranded, attempt->shards);
    if (!attempt->is_overdue) wanting = ps_shards_without(wanting, attempt->shards);
  }
  if (ps_shards_count(wanting) == 0) return TRUE;
  g_autoptr(PsRoster) roster = ps_cluster_roster(self->cluster);
  g_autoptr(GArray) shares = choose(self, roster, wanting);
  stranded = ps_shards_without(stranded, shards_in(shares));
  if (ps_shards_count(stranded) == 0) {
    PsShardSet awaited =
        find_awaited(self, find_unshared(self, ps_shards_without(wanting, shards_in(shares))));
    for (guint i = shares->len; i-- > 0;) {
      PsShardSet *shards = &g_array_index(shares, PsShare, i).shards;
      *shards = ps_shards_without(*shards, awaited);
    }
    return carry_out(self, roster, shares, error);
  }

  /* They may just have moved, or their node have come back at another address. */
  if (self->has_refreshed || !ps_cluster_is_confirmed(self->cluster) ||
      !ps_cluster_refresh(self->cluster, NULL))
    return fail_for(self, stranded, error);
  self->has_refreshed = TRUE;
  g_autoptr(PsRoster) now = ps_cluster_roster(self->cluster);
  if (self->barred != NULL)
    g_hash_table_foreach_remove(self->barred, has_restarted, &(Rosters){self->first, now});
  return TRUE;
}

static gboolean conclude(FanOut *self, const Attempt *attempt, GError **error) {
  const PsVisit *visit = attempt->visit;
  const char *node = visit->member->name;
  self->traffic.n_bytes += visit->traffic.n_bytes;
  if (!visit->is_answered) {
    self->traffic.n_retries++;
    bar(self, node, ps_shards_union(visit->member->assigned, visit->member->report.serving),
        visit->error);
    add_bar(self->barred, node, attempt->shards);
    return TRUE;
  }
  if (visit->error != NULL)
    return note_refusal(self, node, attempt->shards, attempt->route.n_legs > 0, visit->error,
                        error);
  PsReader reply = ps_reader_of_bytes(visit->answer);
  note_success(self, attempt->shards, visit->start_us, visit->traffic);
  return self->errand->take(self->errand, attempt->shards, &reply, error);
}

static gboolean is_overdue(const FanOut *self, const Attempt *attempt, gint64 now_us) {
  gint64 timeout_us = self->errand->limits->timeout_ms * G_TIME_SPAN_MILLISECOND;
  gint64 patience_us =
      timeout_us > 0 ? MIN(PATIENCE_US, timeout_us / PATIENCES_PER_TIMEOUT) : PATIENCE_US;
  gint64 spent_us = now_us - attempt->visit->start_us;
  if (ps_visit_silence_us(attempt->visit, now_us) > patience_us) return TRUE;
  if (attempt->route.n_legs > 0) patience_us *= STRAGGLER_FACTOR; /* it retries for itself */
  if (self->slowest_us > 0 && spent_us > MAX(patience_us, STRAGGLER_FACTOR * self->slowest_us))
    return TRUE;
  return timeout_us > 0 && spent_us > timeout_us / 2;
}

/* Takes the replies that have come, and drops the attempts that others have overtaken. */
static gboolean review(FanOut *self, GError **error) {
  for (guint i = self->attempts->len; i-- > 0;) {
    const Attempt *attempt = attempt_at(self, i);
    if (!attempt->visit->has_ended || !ps_shards_are_within(attempt->shards, self->left)) continue;
    if (!conclude(self, attempt, error)) return FALSE;
    g_ptr_array_remove_index(self->attempts, i);
  }
  gint64 now_us = g_get_monotonic_time();
  for (guint i = self->attempts->len; i-- > 0;) {
    Attempt *attempt = attempt_at(self, i);
    if (ps_shards_are_within(attempt->shards, self->left)) {
      attempt->is_overdue |= is_overdue(self, attempt, now_us);
      continue;
    }
    if (attempt->is_overdue)
      ps_peers_suspect(self->cluster->peers, attempt->visit->member->address);
    self->traffic.n_retries++;
    g_ptr_array_remove_index(self->attempts, i);
  }
  return TRUE;
}

static void await_progress(const FanOut *self) {
  enum { TICK_US = 10000 };
  g_autofree PsVisit **visits = g_new(PsVisit *, self->attempts->len);
  gboolean has_news = self->attempts->len == 0;
  for (guint i = 0; i < self->attempts->len; i++) {
    visits[i] = attempt_at(self, i)->visit;
    has_news |= visits[i]->has_ended;
  }
  if (!has_news) ps_visits_wait(visits, self->attempts->len, g_get_monotonic_time() + TICK_US);
}

gboolean ps_cluster_run(PsCluster *cluster, PsErrand *errand, GError **error) {
  g_auto(FanOut) self = {cluster, errand, ps_cluster_roster(cluster), errand->shards,
                         .attempts = g_ptr_array_new_with_free_func(attempt_free)};
  while (ps_shards_count(self.left) > 0) {
    if (!ps_limits_check_time(errand->limits, g_get_monotonic_time(), error) ||
        !cover(&self, error))
      return FALSE;
    if (ps_shards_count(self.left) > 0) await_progress(&self);
    if (!review(&self, error)) return FALSE;
  }
  PsTraffic *total = &errand->traffic;
  *total = (PsTraffic){
      MAX(total->n_nodes, self.traffic.n_nodes), MAX(total->n_levels, self.traffic.n_levels),
      total->n_retries + self.traffic.n_retries, total->n_bytes + self.traffic.n_bytes};
  return TRUE;
}
