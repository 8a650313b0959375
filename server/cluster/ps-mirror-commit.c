/* A commit is one transaction: it checks the ledger and the lock, changes the registry, extends the
 * ledger, and reads the members, so that its own reply brings the mirror up to date. */
#include "server/cluster/ps-mirror-pages.h"
#include "server/cluster/ps-mirror-private.h"
#include "storage/value/ps-arrays.h"

enum {
  /* etcd takes 128 steps and 1.5 MiB by default. */
  MAX_WRITE_STEPS = 120,
  MAX_HEAD_BYTES = 1024 * 1024,
  DOUBT_US = 6 * G_USEC_PER_SEC,
  PAUSE_US = 100 * 1000,
};

typedef struct {
  PsMirror *mirror;
  gint64 lock_revision;
  PsLedger base, next;
  GArray *steps;        /* PsEtcdStep */
  GStringChunk *keys;   /* of the steps */
  GPtrArray *values;    /* likewise */
  GPtrArray *changes;   /* PsMirrorEntry: what the steps do */
  gboolean has_rest;    /* some deletions did not fit */
  guint first_reading;  /* the roster steps, after which comes the list of pages */
  gboolean is_in_doubt; /* some request went unanswered */
  PsEtcdOutcome outcome;
} Commit;

static void commit_clear(Commit *commit) {
  g_array_unref(commit->steps);
  g_string_chunk_free(commit->keys);
  g_ptr_array_unref(commit->values);
  g_ptr_array_unref(commit->changes);
  ps_etcd_outcome_clear(&commit->outcome);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Commit, commit_clear)

static void set_overtaken(GError **error) {
  ps_set_error(error, PS_ERROR_CONFLICT, "another change to the cluster came first; try again");
}

static PsLedger current_ledger(PsMirror *mirror) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&mirror->lock);
  return mirror->ledger;
}

/* Takes @value. */
static void add_step(Commit *commit, PsEtcdVerb verb, const char *key, gboolean is_prefix,
                     GBytes *value) {
  PsEtcdStep step = {.verb = verb,
                     .key = g_string_chunk_insert(commit->keys, key),
                     .is_prefix = is_prefix,
                     .value = value};
  g_array_append_val(commit->steps, step);
  if (value != NULL) g_ptr_array_add(commit->values, value);
}

static PsMirrorEntry *add_change(Commit *commit, const char *key, GBytes *value) {
  PsMirrorEntry *change = g_new0(PsMirrorEntry, 1);
  *change = (PsMirrorEntry){.key = g_strdup(key), .value = value ? g_bytes_ref(value) : NULL};
  g_ptr_array_add(commit->changes, change);
  return change;
}

/* @pending is a tree from each key to its value, or to NULL for a deletion. */
static gboolean add_puts(Commit *commit, GTree *pending, GError **error) {
  gsize room = MAX_HEAD_BYTES;
  for (GTreeNode *node = g_tree_node_first(pending); node != NULL; node = g_tree_node_next(node)) {
    GBytes *value = g_tree_node_value(node), *head = NULL;
    if (value == NULL) continue;
    PsMirrorEntry *change = add_change(commit, g_tree_node_key(node), value);
    if (g_bytes_get_size(value) <= MIN(room, PS_PAGE_BYTES)) {
      head = ps_pages_small_head(value);
      room -= g_bytes_get_size(value);
    } else {
      if (commit->lock_revision == 0)
        return ps_fail(error, PS_ERROR_LIMIT, "%s is too large to write without the cluster's lock",
                       change->key);
      PsEtcdGuard lock = {PS_LOCK_KEY, commit->lock_revision};
      head = ps_pages_write(commit->mirror->etcd, value, &lock, &change->pages, error);
      if (head == NULL) return FALSE;
    }
    g_autofree char *key = g_strconcat(PS_REGISTRY_PREFIX, change->key, NULL);
    add_step(commit, PS_ETCD_PUT, key, FALSE, head);
  }
  return TRUE;
}

static gsize common_length(const char *a, const char *b) {
  gsize length = 0;
  while (a[length] != '\0' && a[length] == b[length]) length++;
  return length;
}

static gboolean is_deleted(GTree *pending, const char *key) {
  gpointer value = NULL;
  return g_tree_lookup_extended(pending, key, NULL, &value) && value == NULL;
}

/* Deletes the run of @keys from @first to before @end, whose neighbours stay, by the shortest
 * prefixes that spare them. A table's many keys thus go in a step or two. */
static void add_run(Commit *commit, const GPtrArray *keys, guint first, guint end) {
  const char *before = first > 0 ? keys->pdata[first - 1] : "";
  const char *after = end < keys->len ? keys->pdata[end] : "";
  for (guint i = first; i < end;) {
    const char *key = keys->pdata[i];
    gsize length = MAX(common_length(key, before), common_length(key, after)) + 1;
    gboolean is_prefix = length <= strlen(key);
    g_autofree char *start = g_strdup_printf(PS_REGISTRY_PREFIX "%.*s", (int)length, key);
    add_step(commit, PS_ETCD_DELETE, start, is_prefix, NULL);
    do add_change(commit, keys->pdata[i++], NULL);
    while (is_prefix && i < end && strncmp(keys->pdata[i], key, length) == 0);
    if (commit->steps->len >= MAX_WRITE_STEPS) return;
  }
}

static void add_deletions(Commit *commit, GTree *pending, GPtrArray *keys) {
  for (guint i = 0; i < commit->changes->len; i++)
    g_ptr_array_add(keys, g_strdup(((PsMirrorEntry *)commit->changes->pdata[i])->key));
  g_ptr_array_sort(keys, ps_order_texts);
  for (guint first = 0; first < keys->len && commit->steps->len < MAX_WRITE_STEPS; first++) {
    guint end = first;
    while (end < keys->len && is_deleted(pending, keys->pdata[end])) end++;
    add_run(commit, keys, first, end);
    first = end;
  }
}

/* Plans as many of @pending as fit, beginning with all the puts and the @n_atomic @writes. */
static gboolean plan_writes(Commit *commit, GTree *pending, const PsWrite *writes, gsize n_atomic,
                            GError **error) {
  if (!add_puts(commit, pending, error)) return FALSE;
  if (commit->changes->len == (guint)g_tree_nnodes(pending)) return TRUE;
  g_autoptr(GPtrArray) keys = ps_mirror_list(commit->mirror, "");
  guint n_puts = commit->changes->len;
  add_deletions(commit, pending, keys);
  commit->has_rest = commit->steps->len >= MAX_WRITE_STEPS;
  if (!commit->has_rest || n_atomic == 0) return TRUE;

  /* Not all of them fit, and those that must be atomic may be among the rest. */
  g_array_set_size(commit->steps, n_puts);
  g_ptr_array_set_size(commit->changes, (gint)n_puts);
  g_autoptr(GHashTable) done = g_hash_table_new(g_str_hash, g_str_equal);
  for (gsize i = 0; i < n_atomic; i++) {
    if (!is_deleted(pending, writes[i].key) || !g_hash_table_add(done, (char *)writes[i].key))
      continue;
    g_autofree char *key = g_strconcat(PS_REGISTRY_PREFIX, writes[i].key, NULL);
    add_step(commit, PS_ETCD_DELETE, key, FALSE, NULL);
    add_change(commit, writes[i].key, NULL);
  }
  return TRUE;
}

static void add_bookkeeping(Commit *commit) {
  add_step(commit, PS_ETCD_PUT, PS_GENERATION_KEY, FALSE, ps_ledger_to_bytes(&commit->next));
  commit->first_reading = commit->steps->len;
  g_mutex_lock(&commit->mirror->lock);
  ps_mirror_add_roster_steps(commit->steps, commit->mirror->revision);
  g_mutex_unlock(&commit->mirror->lock);
  add_step(commit, PS_ETCD_LIST, PS_PAGES_PREFIX, TRUE, NULL);
}

/* Brings the mirror up to an applied commit, unless a refresh has done so. */
static gboolean absorb(Commit *commit, GError **error) {
  PsMirror *mirror = commit->mirror;
  g_auto(PsMirrorUpdate) update = {.changes = g_ptr_array_ref(commit->changes),
                                   .ledger = commit->next,
                                   .revision = commit->outcome.revision};
  update.ledger.mod_revision = update.revision;
  for (guint i = 0; i < update.changes->len; i++)
    ((PsMirrorEntry *)update.changes->pdata[i])->mod_revision = update.revision;
  ps_mirror_take_turn(mirror);
  if (mirror->ledger.generation == commit->base.generation &&
      ps_mirror_build_roster(mirror, &commit->outcome, commit->first_reading, &update, NULL))
    ps_mirror_apply(mirror, &update);
  gboolean is_absorbed = mirror->ledger.generation > commit->base.generation;
  ps_mirror_end_turn(mirror);

  g_autoptr(GError) cause = NULL;
  return is_absorbed || ps_mirror_refresh(mirror, &cause) ||
         ps_fail(error, PS_ERROR_IO, "the change is stored, but cannot be read back: %s",
                 cause->message);
}

/* A request that wants the lock free, and is still on its way, could land once the lock is free
 * again. Putting the ledger anew, unchanged, breaks its other guard for good. */
static void fence(const Commit *commit) {
  g_autoptr(GBytes) value = ps_ledger_to_bytes(&commit->base);
  PsEtcdGuard guard = {PS_GENERATION_KEY, commit->base.mod_revision};
  PsEtcdStep put = {.verb = PS_ETCD_PUT, .key = PS_GENERATION_KEY, .value = value};
  g_auto(PsEtcdOutcome) outcome = {0};
  ps_etcd_transact(commit->mirror->etcd, &guard, 1, &put, 1, &outcome, NULL);
}

typedef enum { STORED, FAILED, TRY_AGAIN } Verdict;

/* Finds out why a guard was broken, which may be by an earlier try of this very commit. */
static Verdict judge_refusal(Commit *commit, GError **error) {
  if (!ps_mirror_refresh(commit->mirror, error)) return commit->is_in_doubt ? TRY_AGAIN : FAILED;
  g_autoptr(PsRoster) roster = ps_mirror_roster(commit->mirror);
  PsLedger ledger = current_ledger(commit->mirror);
  guint64 token = ps_ledger_token(&ledger, commit->next.generation);
  if (token == commit->next.tokens[0]) return STORED;
  set_overtaken(error);
  if (ledger.generation != commit->base.generation)
    return token == 0 && commit->is_in_doubt ? TRY_AGAIN : FAILED; /* too long ago to tell */
  if (roster->lock_revision == commit->lock_revision) {
    commit->base.mod_revision = ledger.mod_revision;
    return TRY_AGAIN;
  }
  if (!commit->is_in_doubt || commit->lock_revision != 0 ||
      ledger.mod_revision != commit->base.mod_revision)
    return FAILED;
  fence(commit);
  return TRY_AGAIN;
}

/* The guards let only one of the tries be applied. */
static Verdict try_once(Commit *commit, GError **error) {
  const PsEtcdGuard guards[] = {{PS_GENERATION_KEY, commit->base.mod_revision},
                                {PS_LOCK_KEY, commit->lock_revision}};
  ps_etcd_outcome_clear(&commit->outcome);
  gboolean is_answered = ps_etcd_transact(commit->mirror->etcd, guards, G_N_ELEMENTS(guards),
                                          (PsEtcdStep *)commit->steps->data, commit->steps->len,
                                          &commit->outcome, error);
  commit->is_in_doubt |= commit->outcome.is_in_doubt;
  if (!is_answered) return commit->is_in_doubt ? TRY_AGAIN : FAILED;
  if (!commit->outcome.is_applied) return judge_refusal(commit, error);
  return absorb(commit, error) ? STORED : FAILED;
}

static gboolean store(Commit *commit, GError **error) {
  gint64 deadline = g_get_monotonic_time() + DOUBT_US;
  for (guint n_tries = 1;; n_tries++) {
    g_autoptr(GError) cause = NULL;
    Verdict verdict = try_once(commit, &cause);
    if (verdict == STORED) return TRUE;
    gboolean is_late = n_tries > 1 && g_get_monotonic_time() > deadline;
    if (verdict == TRY_AGAIN && is_late && commit->is_in_doubt)
      return ps_fail(error, PS_ERROR_IO,
                     "it is not known whether the change was stored, so look before repeating "
                     "it: %s",
                     cause->message);
    if (verdict == FAILED || is_late) {
      g_propagate_error(error, g_steal_pointer(&cause));
      return FALSE;
    }
    if (n_tries > 1) g_usleep(PAUSE_US);
  }
}

/* Returns: (transfer full): the set of the prefixes of the pages in use. */
static GHashTable *find_pages_in_use(PsMirror *mirror) {
  GHashTable *prefixes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&mirror->lock);
  for (GTreeNode *node = g_tree_node_first(mirror->entries); node; node = g_tree_node_next(node)) {
    const PsMirrorEntry *entry = g_tree_node_value(node);
    if (entry->pages != NULL) g_hash_table_add(prefixes, g_strdup(entry->pages));
  }
  return prefixes;
}

/* Deletes the pages that the commit saw and nothing refers to. What is left goes the next time. */
static void sweep_pages(Commit *commit) {
  const GArray *pages = ps_etcd_entries(&commit->outcome, commit->steps->len - 1);
  if (pages->len == 0) return;
  g_autoptr(GHashTable) settled = find_pages_in_use(commit->mirror);
  g_array_set_size(commit->steps, 0);
  for (guint i = 0; i < pages->len && commit->steps->len < MAX_WRITE_STEPS; i++) {
    const char *key = g_array_index(pages, PsEtcdEntry, i).key;
    char *prefix = g_strndup(key, strrchr(key, '/') + 1 - key);
    if (g_hash_table_add(settled, prefix) && !g_str_equal(prefix, PS_PAGES_PREFIX))
      add_step(commit, PS_ETCD_DELETE, prefix, TRUE, NULL);
  }
  if (commit->steps->len == 0) return;
  PsEtcdGuard lock = {PS_LOCK_KEY, commit->lock_revision};
  g_auto(PsEtcdOutcome) outcome = {0};
  ps_etcd_transact(commit->mirror->etcd, &lock, 1, (PsEtcdStep *)commit->steps->data,
                   commit->steps->len, &outcome, NULL);
}

/* Stores what fits of @pending, and leaves the rest there. */
static gboolean commit_some(PsMirror *mirror, guint64 generation, gint64 lock_revision,
                            GTree *pending, const PsWrite *writes, gsize n_atomic, GError **error) {
  g_auto(Commit) commit = {
      .mirror = mirror,
      .lock_revision = lock_revision,
      .base = current_ledger(mirror),
      .steps = g_array_new(FALSE, FALSE, sizeof(PsEtcdStep)),
      .keys = g_string_chunk_new(1024),
      .values = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref),
      .changes = g_ptr_array_new_with_free_func((GDestroyNotify)ps_mirror_entry_free),
  };
  if (commit.base.generation != generation) {
    set_overtaken(error);
    return FALSE;
  }
  commit.next = ps_ledger_next(&commit.base);
  if (!plan_writes(&commit, pending, writes, n_atomic, error)) return FALSE;
  add_bookkeeping(&commit);
  if (!store(&commit, error)) return FALSE;
  if (commit.outcome.is_applied && lock_revision != 0) sweep_pages(&commit);
  for (guint i = 0; i < commit.changes->len; i++)
    g_tree_remove(pending, ((PsMirrorEntry *)commit.changes->pdata[i])->key);
  if (!commit.has_rest) g_tree_remove_all(pending);
  return TRUE;
}

gboolean ps_mirror_commit(PsMirror *mirror, guint64 generation, gint64 lock_revision,
                          const PsWrite *writes, gsize n_writes, GError **error) {
  g_autoptr(GTree) pending = g_tree_new((GCompareFunc)strcmp);
  for (gsize i = 0; i < n_writes; i++)
    g_tree_insert(pending, (char *)writes[i].key, writes[i].value);
  if (!commit_some(mirror, generation, lock_revision, pending, writes,
                   MIN(n_writes, PS_MAX_ATOMIC_WRITES), error))
    return FALSE;
  while (g_tree_nnodes(pending) > 0 &&
         commit_some(mirror, ++generation, lock_revision, pending, NULL, 0, NULL))
    continue;
  return TRUE;
}
