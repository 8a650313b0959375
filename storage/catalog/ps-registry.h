/* The small keys and values under the catalogs: in RocksDB for one directory, in etcd for a
 * cluster.
 *
 * Whoever keeps some of them decoded in memory *follows* the registry, and is told of each change
 * in the same way whether this process made it or another did.
 * Threads: any. Reading never waits for a change to be stored. */
#pragma once
#include "storage/shard/ps-store.h"

/* Gets the keys that changed, each once. Those that are put can already be read. In a cluster,
 * so can those that are deleted, until it returns. One call at a time; it must not change the
 * registry. */
typedef void (*PsFollower)(const PsWrite *changes, gsize n_changes, gpointer data);

/* Who must have seen a write by the time that its change has ended. */
typedef enum { PS_TELL_NOBODY, PS_TELL_EVERYONE } PsAudience;

typedef struct PsRegistry PsRegistry;
struct PsRegistry {
  /* Sets @value, which the caller frees, to NULL if there is no such key. */
  gboolean (*get)(PsRegistry *self, const char *key, GBytes **value, GError **error);
  /* Returns: (transfer full): the keys that begin with @prefix, in order, or NULL. */
  GPtrArray *(*list)(PsRegistry *self, const char *prefix, GError **error);

  /* Waits until nobody else can write, and the followers have heard of all that is written. */
  gboolean (*begin)(PsRegistry *self, GError **error);
  /* Between begin() and end(): stores all of @writes or none, and tells the followers. Past the
   * first PS_MAX_ATOMIC_WRITES there may only be deletions, of keys that nothing refers to any
   * more; a crash may leave those undone. */
  gboolean (*write)(PsRegistry *self, const PsWrite *writes, gsize n_writes, PsAudience audience,
                    GError **error);
  void (*end)(PsRegistry *self);

  /* A follower is first told of the keys that begin with @prefixes, which end with a NULL, and then
   * of every change to any key. Once unfollow() has returned, the one with that @data is no longer
   * running. */
  gboolean (*follow)(PsRegistry *self, const char *const *prefixes, PsFollower follower,
                     gpointer data, GError **error);
  void (*unfollow)(PsRegistry *self, gpointer data);
};

enum { PS_MAX_ATOMIC_WRITES = 64 };

/* The right to write, for g_autoptr(). */
typedef PsRegistry PsRegistryLock;

/* Returns: (transfer full): NULL on failure. */
static inline PsRegistryLock *ps_registry_lock(PsRegistry *registry, GError **error) {
  return registry->begin(registry, error) ? registry : NULL;
}

static inline void ps_registry_unlock(PsRegistryLock *lock) {
  lock->end(lock);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsRegistryLock, ps_registry_unlock)

/* Returns: (transfer full): the registry in @store's own database. It borrows @store. */
PsRegistry *ps_local_registry_new(PsStore *store);
void ps_local_registry_free(PsRegistry *registry);
