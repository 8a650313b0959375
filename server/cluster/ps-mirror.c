/* The copy in memory, its followers, and whose turn it is to change it. */
#include "server/cluster/ps-mirror-private.h"
#include "storage/value/ps-arrays.h"

typedef struct {
  PsFollower tell;
  gpointer data;
} Follower;

void ps_mirror_entry_free(PsMirrorEntry *entry) {
  g_free(entry->key);
  g_bytes_unref(entry->value);
  g_free(entry->pages);
  g_free(entry);
}

void ps_mirror_update_clear(PsMirrorUpdate *update) {
  g_clear_pointer(&update->changes, g_ptr_array_unref);
  g_clear_pointer(&update->roster, ps_roster_unref);
}

PsMirror *ps_mirror_open(PsEtcd *etcd, GError **error) {
  g_autoptr(PsMirror) mirror = g_new0(PsMirror, 1);
  mirror->etcd = etcd;
  g_mutex_init(&mirror->lock);
  g_mutex_init(&mirror->followers_lock);
  g_cond_init(&mirror->turn_ended);
  mirror->entries =
      g_tree_new_full(ps_order_text_keys, NULL, NULL, (GDestroyNotify)ps_mirror_entry_free);
  mirror->followers = g_array_new(FALSE, FALSE, sizeof(Follower));
  return ps_mirror_refresh(mirror, error) ? g_steal_pointer(&mirror) : NULL;
}

void ps_mirror_free(PsMirror *mirror) {
  g_array_unref(mirror->followers);
  g_tree_unref(mirror->entries);
  g_clear_pointer(&mirror->roster, ps_roster_unref);
  g_clear_error(&mirror->refresh_error);
  g_cond_clear(&mirror->turn_ended);
  g_mutex_clear(&mirror->followers_lock);
  g_mutex_clear(&mirror->lock);
  g_free(mirror);
}

PsRoster *ps_mirror_roster(PsMirror *mirror) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&mirror->lock);
  return ps_roster_ref(mirror->roster);
}

GBytes *ps_mirror_get(PsMirror *mirror, const char *key) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&mirror->lock);
  const PsMirrorEntry *entry = g_tree_lookup(mirror->entries, key);
  return entry != NULL ? g_bytes_ref(entry->value) : NULL;
}

GPtrArray *ps_mirror_list(PsMirror *mirror, const char *prefix) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&mirror->lock);
  GPtrArray *keys = g_ptr_array_new_with_free_func(g_free);
  for (GTreeNode *node = g_tree_lower_bound(mirror->entries, prefix);
       node != NULL && g_str_has_prefix(g_tree_node_key(node), prefix);
       node = g_tree_node_next(node))
    g_ptr_array_add(keys, g_strdup(g_tree_node_key(node)));
  return keys;
}

void ps_mirror_follow(PsMirror *mirror, const char *const *prefixes, PsFollower follower,
                      gpointer data) {
  /* No entry changes while this is held. */
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&mirror->followers_lock);
  g_autoptr(GArray) writes = g_array_new(FALSE, FALSE, sizeof(PsWrite));
  for (GTreeNode *node = g_tree_node_first(mirror->entries); node; node = g_tree_node_next(node)) {
    const PsMirrorEntry *entry = g_tree_node_value(node);
    const char *const *prefix = prefixes;
    while (*prefix != NULL && !g_str_has_prefix(entry->key, *prefix)) prefix++;
    if (*prefix != NULL) g_array_append_vals(writes, &(PsWrite){entry->key, entry->value}, 1);
  }
  follower((const PsWrite *)writes->data, writes->len, data);
  g_array_append_vals(mirror->followers, &(Follower){follower, data}, 1);
}

void ps_mirror_unfollow(PsMirror *mirror, gpointer data) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&mirror->followers_lock);
  for (guint i = mirror->followers->len; i-- > 0;)
    if (g_array_index(mirror->followers, Follower, i).data == data)
      g_array_remove_index(mirror->followers, i);
}

static void apply_puts(PsMirror *mirror, const GPtrArray *changes) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&mirror->lock);
  for (guint i = 0; i < changes->len; i++) {
    const PsMirrorEntry *change = changes->pdata[i];
    if (change->value == NULL) continue;
    PsMirrorEntry *entry = g_new(PsMirrorEntry, 1);
    *entry = (PsMirrorEntry){g_strdup(change->key), g_bytes_ref(change->value),
                             g_strdup(change->pages), change->mod_revision};
    g_tree_replace(mirror->entries, entry->key, entry);
  }
}

static void tell_followers(const PsMirror *mirror, const GPtrArray *changes) {
  if (changes->len == 0) return;
  g_autofree PsWrite *writes = g_new(PsWrite, changes->len);
  for (guint i = 0; i < changes->len; i++) {
    const PsMirrorEntry *change = changes->pdata[i];
    writes[i] = (PsWrite){change->key, change->value};
  }
  for (guint i = 0; i < mirror->followers->len; i++) {
    const Follower *follower = &g_array_index(mirror->followers, Follower, i);
    follower->tell(writes, changes->len, follower->data);
  }
}

void ps_mirror_apply(PsMirror *mirror, const PsMirrorUpdate *update) {
  g_autoptr(GMutexLocker) telling = g_mutex_locker_new(&mirror->followers_lock);
  apply_puts(mirror, update->changes);
  tell_followers(mirror, update->changes);

  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&mirror->lock);
  for (guint i = 0; i < update->changes->len; i++) {
    const PsMirrorEntry *change = update->changes->pdata[i];
    if (change->value == NULL) g_tree_remove(mirror->entries, change->key);
  }
  g_clear_pointer(&mirror->roster, ps_roster_unref);
  mirror->roster = ps_roster_ref(update->roster);
  mirror->ledger = update->ledger;
  mirror->revision = update->revision;
}

void ps_mirror_take_turn(PsMirror *mirror) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&mirror->lock);
  while (mirror->is_turn_taken) g_cond_wait(&mirror->turn_ended, &mirror->lock);
  mirror->is_turn_taken = TRUE;
}

void ps_mirror_end_turn(PsMirror *mirror) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&mirror->lock);
  mirror->is_turn_taken = FALSE;
  g_cond_broadcast(&mirror->turn_ended);
}

static GError *catch_up(PsMirror *mirror) {
  GError *error = NULL;
  g_auto(PsMirrorUpdate) update = {0};
  if (ps_mirror_fetch(mirror, &update, &error)) ps_mirror_apply(mirror, &update);
  return error;
}

/* Any refresh that begins after this call will do, so callers do not each wait out a frozen etcd.
 */
gboolean ps_mirror_refresh(PsMirror *mirror, GError **error) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&mirror->lock);
  guint64 wanted = mirror->n_refreshes_begun + 1;
  while (mirror->is_turn_taken && mirror->n_refreshes_ended < wanted)
    g_cond_wait(&mirror->turn_ended, &mirror->lock);
  if (mirror->n_refreshes_ended < wanted) {
    mirror->is_turn_taken = TRUE;
    mirror->n_refreshes_begun++;
    g_mutex_unlock(&mirror->lock);
    GError *failure = catch_up(mirror);
    g_mutex_lock(&mirror->lock);
    g_clear_error(&mirror->refresh_error);
    mirror->refresh_error = failure;
    mirror->n_refreshes_ended++;
    mirror->is_turn_taken = FALSE;
    g_cond_broadcast(&mirror->turn_ended);
  }
  if (mirror->refresh_error == NULL) return TRUE;
  g_propagate_error(error, g_error_copy(mirror->refresh_error));
  return FALSE;
}
