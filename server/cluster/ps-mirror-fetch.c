/* Reading what has changed in etcd. One transaction lists the keys, which shows those that have
 * gone, and gets the values that are newer than the mirror. The registry may have many keys and
 * changes only with the generation, so it is left out until that is seen to have moved. */
#include "server/cluster/ps-mirror-pages.h"
#include "server/cluster/ps-mirror-private.h"
#include "server/cluster/ps-roster-private.h"

enum { LIST_REGISTRY = PS_N_ROSTER_STEPS, READ_REGISTRY, MAX_TRIES = 8 };

static void add_prefix_steps(GArray *steps, const char *prefix, gint64 since) {
  const PsEtcdStep pair[] = {
      {.verb = PS_ETCD_LIST, .key = prefix, .is_prefix = TRUE},
      {.verb = PS_ETCD_GET, .key = prefix, .is_prefix = TRUE, .min_mod_revision = since + 1},
  };
  g_array_append_vals(steps, pair, G_N_ELEMENTS(pair));
}

void ps_mirror_add_roster_steps(GArray *steps, gint64 since) {
  const PsEtcdStep singles[] = {
      [PS_READ_SETTINGS] = {.verb = PS_ETCD_GET, .key = PS_SETTINGS_KEY},
      [PS_READ_LEDGER] = {.verb = PS_ETCD_GET, .key = PS_GENERATION_KEY},
      [PS_READ_LOCK] = {.verb = PS_ETCD_LIST, .key = PS_LOCK_KEY},
  };
  g_array_append_vals(steps, singles, G_N_ELEMENTS(singles));
  add_prefix_steps(steps, PS_MEMBER_PREFIX, since);
}

static int compare_entry(const void *key, const void *entry) {
  return strcmp(key, ((const PsEtcdEntry *)entry)->key);
}

static const PsEtcdEntry *find(const GArray *entries, const char *key) {
  if (entries->len == 0) return NULL;
  return bsearch(key, entries->data, entries->len, sizeof(PsEtcdEntry), compare_entry);
}

/* PS_ERROR_NOT_FOUND has the fetch start over, asking for every value. */
static const PsEtcdEntry *find_value(const GArray *values, const char *key, GError **error) {
  const PsEtcdEntry *entry = find(values, key);
  if (entry == NULL)
    ps_set_error(error, PS_ERROR_NOT_FOUND, "etcd lists %s and does not give it; see its log", key);
  return entry;
}

/* Returns: (transfer none): what @roster, which may be NULL, has of @listed, unless that is old. */
static const PsMember *find_current(const PsRoster *roster, const PsEtcdEntry *listed) {
  const char *name = listed->key + strlen(PS_MEMBER_PREFIX);
  const PsMember *member = roster != NULL ? ps_roster_find(roster, name) : NULL;
  if (member == NULL || member->report_revision != listed->mod_revision) return NULL;
  return member->lease == listed->lease ? member : NULL;
}

static gboolean has_same_members(const PsRoster *roster, const GArray *listed) {
  guint n_up = 0;
  for (guint i = 0; i < roster->members->len; i++)
    n_up += ps_member_is_up(ps_roster_member(roster, i));
  for (guint i = 0; i < listed->len; i++)
    if (find_current(roster, &g_array_index(listed, PsEtcdEntry, i)) == NULL) return FALSE;
  return n_up == listed->len;
}

static gboolean read_members(PsRoster *roster, const PsRoster *old, const GArray *listed,
                             const GArray *values, GError **error) {
  for (guint i = 0; i < listed->len; i++) {
    const PsEtcdEntry *entry = &g_array_index(listed, PsEtcdEntry, i);
    const char *name = entry->key + strlen(PS_MEMBER_PREFIX);
    const PsMember *known = find_current(old, entry);
    if (known != NULL) {
      ps_member_set_report(ps_roster_edit(roster, name), &known->report, entry->lease,
                           entry->mod_revision);
      continue;
    }
    entry = find_value(values, entry->key, error);
    if (entry == NULL || !ps_roster_read_report(roster, name, entry->value, entry->lease,
                                                entry->mod_revision, error))
      return FALSE;
  }
  return TRUE;
}

static gboolean read_nodes(PsRoster *roster, const PsMirror *mirror, const GPtrArray *changes,
                           GError **error) {
  const PsMirrorEntry *nodes = g_tree_lookup(mirror->entries, PS_NODES_KEY);
  for (guint i = 0; i < changes->len; i++) {
    const PsMirrorEntry *change = changes->pdata[i];
    if (g_str_equal(change->key, PS_NODES_KEY)) nodes = change;
  }
  return nodes == NULL || nodes->value == NULL || ps_roster_read_nodes(roster, nodes->value, error);
}

/* Returns: (transfer full): a roster with only the settings, if they are this cluster's. */
static PsRoster *read_settings(const PsMirror *mirror, const PsEtcdEntry *entry, GError **error) {
  const char *urls = ps_etcd_urls(mirror->etcd);
  if (entry == NULL && mirror->roster == NULL) {
    ps_set_error(error, PS_ERROR_NOT_FOUND,
                 "etcd at %s holds no cluster; create one with `promsel cluster init`", urls);
    return NULL;
  }
  g_autoptr(PsRoster) roster = entry != NULL ? ps_roster_from_settings(entry->value, error) : NULL;
  if (entry != NULL && roster == NULL) return NULL;
  if (mirror->roster != NULL &&
      (roster == NULL || !g_str_equal(roster->settings.id, mirror->roster->settings.id))) {
    ps_set_error(error, PS_ERROR_CONFLICT,
                 "etcd at %s no longer holds cluster %s, but %s; bring back its data", urls,
                 mirror->roster->settings.id, roster != NULL ? "another" : "none");
    return NULL;
  }
  return g_steal_pointer(&roster);
}

gboolean ps_mirror_build_roster(const PsMirror *mirror, const PsEtcdOutcome *outcome,
                                guint first_step, PsMirrorUpdate *update, GError **error) {
  const PsRoster *old = mirror->roster;
  const PsEtcdEntry *lock = ps_etcd_entry(outcome, first_step + PS_READ_LOCK);
  const GArray *listed = ps_etcd_entries(outcome, first_step + PS_LIST_MEMBERS);
  gint64 lock_revision = lock != NULL ? lock->mod_revision : 0;
  if (old != NULL && old->generation == update->ledger.generation && update->changes->len == 0 &&
      old->lock_revision == lock_revision && has_same_members(old, listed)) {
    update->roster = ps_roster_ref(old);
    return TRUE;
  }
  PsRoster *roster = update->roster =
      read_settings(mirror, ps_etcd_entry(outcome, first_step + PS_READ_SETTINGS), error);
  if (roster == NULL) return FALSE;
  roster->generation = update->ledger.generation;
  roster->lock_revision = lock_revision;
  roster->lock_lease = lock != NULL ? lock->lease : 0;
  return read_members(roster, old, listed, ps_etcd_entries(outcome, first_step + PS_READ_MEMBERS),
                      error) &&
         read_nodes(roster, mirror, update->changes, error);
}

static PsMirrorEntry *add_change(GPtrArray *changes, const char *key) {
  PsMirrorEntry *change = g_new0(PsMirrorEntry, 1);
  change->key = g_strdup(key);
  g_ptr_array_add(changes, change);
  return change;
}

static gboolean add_put(PsEtcd *etcd, const PsEtcdEntry *head, GPtrArray *changes, GError **error) {
  PsMirrorEntry *change = add_change(changes, head->key + strlen(PS_REGISTRY_PREFIX));
  change->mod_revision = head->mod_revision;
  change->value = ps_pages_read(etcd, head, &change->pages, error);
  return change->value != NULL;
}

/* Walks etcd's keys and the mirror's together, as both are in order. */
static gboolean find_changes(const PsMirror *mirror, const GArray *listed, const GArray *values,
                             GPtrArray *changes, GError **error) {
  GTreeNode *node = g_tree_node_first(mirror->entries);
  for (guint i = 0; i < listed->len || node != NULL;) {
    const PsEtcdEntry *theirs = i < listed->len ? &g_array_index(listed, PsEtcdEntry, i) : NULL;
    const PsMirrorEntry *ours = node != NULL ? g_tree_node_value(node) : NULL;
    g_assert(ours != NULL || theirs != NULL);
    int order = theirs == NULL ? -1
                : ours == NULL ? 1
                               : strcmp(ours->key, theirs->key + strlen(PS_REGISTRY_PREFIX));
    if (order < 0) {
      add_change(changes, ours->key);
    } else if (order > 0 || ours->mod_revision != theirs->mod_revision) {
      const PsEtcdEntry *head = find_value(values, theirs->key, error);
      if (head == NULL || !add_put(mirror->etcd, head, changes, error)) return FALSE;
    }
    if (order <= 0) node = g_tree_node_next(node);
    if (order >= 0) i++;
  }
  return TRUE;
}

static gboolean check_descent(const PsMirror *mirror, const PsLedger *ledger, GError **error) {
  guint64 seen = mirror->ledger.generation, token = ps_ledger_token(ledger, seen);
  if (ledger->generation >= seen && (token == 0 || token == ps_ledger_token(&mirror->ledger, seen)))
    return TRUE;
  return ps_fail(error, PS_ERROR_CONFLICT,
                 "etcd at %s has lost generation %" G_GUINT64_FORMAT
                 " of the cluster, as if restored from a backup; bring back its newer data, or "
                 "restart every member to go on from what it has",
                 ps_etcd_urls(mirror->etcd), seen);
}

static gboolean ask(const PsMirror *mirror, gint64 since, gboolean wants_registry,
                    PsEtcdOutcome *outcome, PsLedger *ledger, GError **error) {
  g_autoptr(GArray) steps = g_array_new(FALSE, FALSE, sizeof(PsEtcdStep));
  ps_mirror_add_roster_steps(steps, since);
  if (wants_registry) add_prefix_steps(steps, PS_REGISTRY_PREFIX, since);
  ps_etcd_outcome_clear(outcome);
  if (!ps_etcd_transact(mirror->etcd, NULL, 0, (PsEtcdStep *)steps->data, steps->len, outcome,
                        error))
    return FALSE;
  g_autoptr(PsRoster) empty =
      read_settings(mirror, ps_etcd_entry(outcome, PS_READ_SETTINGS), error);
  return empty != NULL && ps_ledger_read(ps_etcd_entry(outcome, PS_READ_LEDGER), ledger, error) &&
         check_descent(mirror, ledger, error);
}

static gboolean digest(const PsMirror *mirror, const PsEtcdOutcome *outcome, PsMirrorUpdate *update,
                       GError **error) {
  ps_mirror_update_clear(update);
  update->revision = outcome->revision;
  update->changes = g_ptr_array_new_with_free_func((GDestroyNotify)ps_mirror_entry_free);
  if (outcome->entries->len > READ_REGISTRY &&
      !find_changes(mirror, ps_etcd_entries(outcome, LIST_REGISTRY),
                    ps_etcd_entries(outcome, READ_REGISTRY), update->changes, error))
    return FALSE;
  return ps_mirror_build_roster(mirror, outcome, 0, update, error);
}

gboolean ps_mirror_fetch(const PsMirror *mirror, PsMirrorUpdate *update, GError **error) {
  g_auto(PsEtcdOutcome) outcome = {0};
  gboolean is_new = mirror->roster == NULL;
  if (!ask(mirror, mirror->revision, is_new, &outcome, &update->ledger, error)) return FALSE;
  if (!is_new && update->ledger.generation != mirror->ledger.generation &&
      !ask(mirror, mirror->revision, TRUE, &outcome, &update->ledger, error))
    return FALSE;

  guint64 failed_generation = G_MAXUINT64;
  for (guint i = 0; i < MAX_TRIES; i++) {
    g_autoptr(GError) cause = NULL;
    if (digest(mirror, &outcome, update, &cause)) return TRUE;
    /* Pages go when a later commit replaces them. With no such commit, they are lost. */
    if (cause->code == PS_ERROR_NOT_FOUND && update->ledger.generation == failed_generation)
      cause->code = PS_ERROR_CORRUPT;
    if (cause->code != PS_ERROR_NOT_FOUND) {
      g_propagate_error(error, g_steal_pointer(&cause));
      return FALSE;
    }
    failed_generation = update->ledger.generation;
    if (!ask(mirror, 0, TRUE, &outcome, &update->ledger, error)) return FALSE;
  }
  return ps_fail(error, PS_ERROR_UNAVAILABLE,
                 "the catalog in etcd changes faster than it can be read; try again");
}
