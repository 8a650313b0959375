/* A client of etcd's JSON gateway, with only what a cluster needs. Each call tries the endpoints in
 * turn, starting with the last that worked, and gives each a few seconds. If none answers, that is
 * PS_ERROR_UNAVAILABLE, with a message that names them.
 * Threads: any number of calls at once. */
#pragma once
#include <gio/gio.h>

#include "server/access/ps-tls.h"

typedef struct PsEtcd PsEtcd;

/* @urls is "URL,..."; HOST:PORT alone means http. A malformed one is PS_ERROR_USAGE. Nothing is
 * connected yet. */
PsEtcd *ps_etcd_new(const char *urls, GError **error);
/* The same for https, with any of @tls. Without an authority, it trusts the system's. */
PsEtcd *ps_etcd_new_with_tls(const char *urls, const PsTlsFiles *tls, GError **error);
void ps_etcd_free(PsEtcd *etcd);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsEtcd, ps_etcd_free)

/* Returns: (transfer none): as they were given, for messages. */
const char *ps_etcd_urls(const PsEtcd *etcd);

typedef struct {
  char *key;
  GBytes *value;       /* empty if only keys were asked for */
  gint64 mod_revision; /* of its last put */
  gint64 lease;        /* 0 for none */
} PsEtcdEntry;

/* Holds if @key was last put at @mod_revision or, for 0, is absent. */
typedef struct {
  const char *key;
  gint64 mod_revision;
} PsEtcdGuard;

typedef enum { PS_ETCD_GET, PS_ETCD_LIST, PS_ETCD_PUT, PS_ETCD_DELETE } PsEtcdVerb;

typedef struct {
  PsEtcdVerb verb; /* a list is a get without the values */
  const char *key;
  gboolean is_prefix;      /* not for a put */
  gint64 min_mod_revision; /* of a get: leaves out older entries */
  GBytes *value;           /* of a put */
  gint64 lease;            /* likewise; 0 for none */
} PsEtcdStep;

typedef struct {
  gboolean is_applied; /* every guard held */
  gint64 revision;     /* of the whole store, afterwards */
  /* Set even on failure: some try may have been sent and not answered. */
  gboolean is_in_doubt;
  /* If applied: for each step, a GArray of the PsEtcdEntry that it read, in order. */
  GPtrArray *entries;
} PsEtcdOutcome;

void ps_etcd_outcome_clear(PsEtcdOutcome *outcome);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PsEtcdOutcome, ps_etcd_outcome_clear)

static inline const GArray *ps_etcd_entries(const PsEtcdOutcome *outcome, guint step) {
  return outcome->entries->pdata[step];
}

/* Returns: (transfer none): the first that @step read, or NULL. */
static inline const PsEtcdEntry *ps_etcd_entry(const PsEtcdOutcome *outcome, guint step) {
  const GArray *entries = ps_etcd_entries(outcome, step);
  return entries->len > 0 ? &g_array_index(entries, PsEtcdEntry, 0) : NULL;
}

/* Runs @steps at one moment if all @guards hold, and fills the zeroed @outcome. A request that was
 * sent and not answered may have been applied, even if a second try then finds its guards broken.
 * A put under a lease that has ended is PS_ERROR_CONFLICT. */
gboolean ps_etcd_transact(PsEtcd *etcd, const PsEtcdGuard *guards, gsize n_guards,
                          const PsEtcdStep *steps, gsize n_steps, PsEtcdOutcome *outcome,
                          GError **error);

/* Returns: a lease that lasts @ttl_s at least, or 0. */
gint64 ps_etcd_grant(PsEtcd *etcd, guint ttl_s, GError **error);
/* Sets @is_alive to FALSE if the lease had ended. */
gboolean ps_etcd_renew(PsEtcd *etcd, gint64 lease, gboolean *is_alive, GError **error);
/* Deletes its keys. One that has ended is no failure. */
gboolean ps_etcd_revoke(PsEtcd *etcd, gint64 lease, GError **error);

/* Calls @wake once the watch is set up, and then whenever a key under @prefix may have changed.
 * Returns when @cancellable is cancelled, or the watch has broken or been silent for long. */
void ps_etcd_watch(PsEtcd *etcd, const char *prefix, void (*wake)(gpointer data), gpointer data,
                   GCancellable *cancellable);
