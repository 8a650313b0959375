/* What the parts of the mirror share.
 *
 * Only the thread that has the *turn* changes a mirror, so that thread reads it without a lock. */
#pragma once
#include "server/cluster/ps-mirror-ledger.h"
#include "server/cluster/ps-mirror.h"

#define PS_REGISTRY_PREFIX PS_STATE_PREFIX "registry/"

/* A key of the registry. */
typedef struct {
  char *key;     /* without the prefix */
  GBytes *value; /* NULL, in an update, for a deletion */
  char *pages;   /* the prefix of its pages' keys; NULL if it has none */
  gint64 mod_revision;
} PsMirrorEntry;

void ps_mirror_entry_free(PsMirrorEntry *entry);

struct PsMirror {
  PsEtcd *etcd;

  GMutex lock; /* never held for long */
  GCond turn_ended;
  gboolean is_turn_taken;
  guint64 n_refreshes_begun, n_refreshes_ended;
  GError *refresh_error; /* of the last that ended */
  GTree *entries;        /* key → PsMirrorEntry */
  PsRoster *roster;
  PsLedger ledger;
  gint64 revision; /* of etcd, that all this is a copy of */

  GMutex followers_lock; /* taken before the other, and held while an update is applied */
  GArray *followers;
};

/* What takes a mirror to a later revision. */
typedef struct {
  GPtrArray *changes; /* PsMirrorEntry, each key once */
  PsRoster *roster;
  PsLedger ledger;
  gint64 revision;
} PsMirrorUpdate;

void ps_mirror_update_clear(PsMirrorUpdate *update);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PsMirrorUpdate, ps_mirror_update_clear)

void ps_mirror_take_turn(PsMirror *mirror);
void ps_mirror_end_turn(PsMirror *mirror);

/* The steps that read all but the registry, which begin or end a transaction. */
enum {
  PS_READ_SETTINGS,
  PS_READ_LEDGER,
  PS_READ_LOCK,
  PS_LIST_MEMBERS,
  PS_READ_MEMBERS,
  PS_N_ROSTER_STEPS
};

/* Appends them to @steps, for a mirror that has all up to revision @since. */
void ps_mirror_add_roster_steps(GArray *steps, gint64 since);

/* The rest need the turn. */

/* Fills the zeroed @update from etcd. */
gboolean ps_mirror_fetch(const PsMirror *mirror, PsMirrorUpdate *update, GError **error);

/* Sets the roster of @update, which has all else, from the roster steps at @first_step. */
gboolean ps_mirror_build_roster(const PsMirror *mirror, const PsEtcdOutcome *outcome,
                                guint first_step, PsMirrorUpdate *update, GError **error);

void ps_mirror_apply(PsMirror *mirror, const PsMirrorUpdate *update);
