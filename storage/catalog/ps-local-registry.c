#include "storage/catalog/ps-registry.h"

typedef struct {
  PsFollower hear;
  gpointer data;
} Follower;

typedef struct {
  PsRegistry registry;
  PsStore *store;
  GMutex lock; /* held through a change; guards @followers */
  GArray *followers;
} Local;

static gboolean get(PsRegistry *registry, const char *key, GBytes **value, GError **error) {
  g_autoptr(GString) bytes = g_string_new(key);
  return ps_database_get(((Local *)registry)->store->catalog, 0, bytes, value, error);
}

static GPtrArray *list(PsRegistry *registry, const char *prefix, GError **error) {
  return ps_database_list(((Local *)registry)->store->catalog, 0, prefix, error);
}

static gboolean begin(PsRegistry *registry, G_GNUC_UNUSED GError **error) {
  g_mutex_lock(&((Local *)registry)->lock);
  return TRUE;
}

static gboolean write_all(PsRegistry *registry, const PsWrite *writes, gsize n_writes,
                          G_GNUC_UNUSED PsAudience audience, GError **error) {
  const Local *local = (Local *)registry;
  if (!ps_store_write_catalog(local->store, writes, n_writes, error)) return FALSE;
  for (guint i = 0; i < local->followers->len; i++) {
    const Follower *follower = &g_array_index(local->followers, Follower, i);
    follower->hear(writes, n_writes, follower->data);
  }
  return TRUE;
}

static void end(PsRegistry *registry) {
  g_mutex_unlock(&((Local *)registry)->lock);
}

static gboolean follow(PsRegistry *registry, const char *const *prefixes, PsFollower hear,
                       gpointer data, GError **error) {
  Local *local = (Local *)registry;
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&local->lock);
  for (; *prefixes != NULL; prefixes++) {
    g_autoptr(GPtrArray) keys = list(registry, *prefixes, error);
    if (keys == NULL) return FALSE;
    for (guint i = 0; i < keys->len; i++) {
      g_autoptr(GBytes) value = NULL;
      if (!get(registry, keys->pdata[i], &value, error)) return FALSE;
      hear(&(PsWrite){keys->pdata[i], value}, 1, data);
    }
  }
  g_array_append_vals(local->followers, &(Follower){hear, data}, 1);
  return TRUE;
}

static void unfollow(PsRegistry *registry, gpointer data) {
  Local *local = (Local *)registry;
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&local->lock);
  for (guint i = local->followers->len; i-- > 0;)
    if (g_array_index(local->followers, Follower, i).data == data)
      g_array_remove_index(local->followers, i);
}

PsRegistry *ps_local_registry_new(PsStore *store) {
  Local *local = g_new(Local, 1);
  *local = (Local){{get, list, begin, write_all, end, follow, unfollow},
                   store,
                   .followers = g_array_new(FALSE, FALSE, sizeof(Follower))};
  return &local->registry;
}

void ps_local_registry_free(PsRegistry *registry) {
  g_array_unref(((Local *)registry)->followers);
  g_free(registry);
}
