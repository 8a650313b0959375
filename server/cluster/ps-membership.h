/* A member's lease in etcd and all that rests on it: its report, its knowledge that its mirror is
 * up to date, and its right to change the registry.
 *
 * Each renewal of the lease is followed by a refresh of the mirror, and the member is *confirmed*
 * for a lease's length from before the two. So that long after a commit, every member has either
 * seen it or knows that it may not have. No two clocks are ever compared.
 * Threads: any. It has two of its own. Private to this folder. */
#pragma once
#include "server/cluster/ps-mirror.h"

typedef struct PsMembership PsMembership;

/* Borrows both. */
PsMembership *ps_membership_new(PsEtcd *etcd, PsMirror *mirror);
void ps_membership_free(PsMembership *self);

/* Called on its own thread after every refresh, for the floor to report. */
typedef guint64 (*PsFloorFunc)(const PsRoster *roster, gpointer data);

/* Takes @name, which must be free, and keeps it. Copies the role, addresses and directory of
 * @report. */
gboolean ps_membership_join(PsMembership *self, const char *name, const PsMemberReport *report,
                            PsFloorFunc find_floor, gpointer data, GError **error);
/* Gives up the lease, and ends every wait. It may not have joined. */
void ps_membership_leave(PsMembership *self);

/* Returns: 0 while it has none. When one is lost the next has another number. */
gint64 ps_membership_lease(const PsMembership *self);

typedef enum {
  PS_CONFIRMED,
  PS_IN_DOUBT, /* the lease has lapsed, and etcd has not been tried since */
  PS_CUT_OFF,
} PsStanding;

PsStanding ps_membership_standing(const PsMembership *self);
/* Waits a moment if it is in doubt. Fails unless it is confirmed. */
gboolean ps_membership_check(PsMembership *self, GError **error);

/* Waits until the mirror has been refreshed past @seen, or until @until_us. */
void ps_membership_await_news(PsMembership *self, const PsRoster *seen, gint64 until_us);

/* Reports that it serves @shards, if it still has @lease. A new lease starts with none. */
gboolean ps_membership_serve(PsMembership *self, gint64 lease, PsShardSet shards, GError **error);
/* Has what @figures says of sizes, and of missing, damaged and lost files, go out with the next
 * report. */
void ps_membership_set_figures(PsMembership *self, const PsMemberReport *figures);
void ps_membership_set_broken_cells(PsMembership *self, PsShardSet shards);
void ps_membership_set_copies(PsMembership *self, GArray *copies);
