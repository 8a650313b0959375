/* The state behind PsClusterCells, and what its files share. Private to this folder.
 *
 * Only a shard's home moves it, and it shuts the shard until it knows the outcome. So a copy that
 * is open is the current one, or follows the log, and reads and writes need no word from etcd. */
#pragma once
#include "compute/cells/ps-cell-read.h"
#include "server/cells/ps-cluster-cells.h"
#include "server/cells/ps-homes.h"
#include "server/replication/ps-tail.h"
#include "storage/cells/ps-cell-bytes.h"
#include "storage/cells/ps-cell-router.h"

/* A shard's copy on this node. */
typedef struct {
  /* These three are changed only by whoever has shut it. */
  char *id; /* NULL unless one is attached */
  guint32 run;
  PsTail *tail; /* if it is a replica */
  guint n_users;
  gboolean is_shut;
  gboolean is_in_doubt; /* shut by a move that may or may not have been stored */
  gboolean is_broken;   /* the chore's: it should be attached, and cannot be */
  gint64 next_fetch_us; /* the chore's */
} PsCopy;

/* A copy that is being received. */
typedef struct {
  char *id, *folder; /* NULL if there is none */
  gint64 touched_us;
} PsArrival;

struct PsClusterCells {
  PsCellRouter router;
  PsJournals journals;
  PsCluster *cluster;
  PsCatalog *catalog;
  PsStore *store;
  PsCells *cells;
  _Atomic gboolean has_joined;
  char *brokers;                               /* that this member was given, or NULL */
  const _Atomic gboolean *_Atomic is_stopping; /* set by the first chore */
  gint64 next_move_us, next_run_us;            /* the chore's */

  GMutex lock; /* the next four; no other is taken under it */
  GCond copies_changed;
  PsLog *log;     /* NULL until it is needed */
  PsHomes *homes; /* NULL if they are damaged */
  PsCopy copies[PS_MAX_SHARDS];

  GMutex arrivals_lock;
  PsArrival arrivals[PS_MAX_SHARDS];
};

/* ps-cluster-cells.c */

/* Returns: (transfer full): the latest that this member has seen, or NULL. */
PsHomes *ps_current_homes(PsClusterCells *self, GError **error);
/* Needs the registry's lock. */
gboolean ps_store_homes(PsClusterCells *self, const PsHomes *homes, GError **error);
/* Gives an empty copy to each shard that has none. Needs the registry's lock. */
gboolean ps_prepare_homes(PsClusterCells *self, gboolean adds_journals, GError **error);
/* Catches up with etcd, unless that is known to be out of reach. */
gboolean ps_catch_up(PsClusterCells *self);
/* Returns: (transfer none): of the running nodes that are assigned @shard, the home of the fewest
 * shards; or NULL. */
const PsMember *ps_best_home(const PsRoster *roster, const PsHomes *homes, guint shard);
/* Makes one call. Returns: whether it succeeded. */
gboolean ps_tell_member(PsClusterCells *self, const PsMember *member, const char *method,
                        const GString *question, GError **error);

/* ps-home-calls.c */

/* A call about one table or the journals, to the home of some of its shards. */
typedef struct {
  PsShardSet shards;
  GString *question; /* opens with what ps_guest_admit() reads */
  PsMemberCall call;
} PsHomeCall;

/* Calls by the homes of one moment. Zero it but for the first four. */
typedef struct {
  PsClusterCells *owner;
  const PsCellTable *table; /* NULL for the journals */
  const char *method;
  guint64 journal; /* the table whose journal must not have been lost; 0 for none */
  PsRoster *roster;
  PsHomes *homes;
  PsHomeCall *calls;
  guint n_calls;
  /* The replicas that have failed, and are not planned for again; why they did; and the shards that
   * they may have written to. */
  GPtrArray *passed_over;
  GString *causes;
  PsShardSet in_doubt;
} PsHomeCalls;

/* Replaces the calls with one for each home of @shards, or for each replica that is chosen. */
gboolean ps_home_calls_plan(PsHomeCalls *plan, PsShardSet shards, GError **error);
/* Makes the calls for any of @shards at once, replacing their earlier outcomes. */
void ps_home_calls_make(PsHomeCalls *plan, PsShardSet shards);
/* Replaces them with one for every running replica of @shards. */
gboolean ps_home_calls_plan_all(PsHomeCalls *plan, PsShardSet shards, GError **error);
/* Whether a new plan could do better than @failed: its node is no longer the home, or is only one
 * of the replicas. */
gboolean ps_home_calls_are_stale(PsHomeCalls *plan, const PsHomeCall *failed);
/* The same for a write, which opens with a PsLogRequest. It keeps @in_doubt up. */
gboolean ps_home_calls_can_repeat(PsHomeCalls *plan, const PsHomeCall *failed);
/* Sets @error from @failed, with the remedy. Returns: FALSE. */
gboolean ps_home_call_fail(const PsHomeCalls *plan, const PsHomeCall *failed, GError **error);
void ps_home_calls_clear(PsHomeCalls *plan);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PsHomeCalls, ps_home_calls_clear)

/* Such a call at the home. Zero it but for the first. */
typedef struct {
  PsClusterCells *host;
  PsCellTable *table; /* NULL for the journals */
  PsShardSet shards;  /* which stay here until it is cleared */
} PsGuest;

/* One for each kind of call. Any but a write then finds all that the log has. */
gboolean ps_guest_admit(PsGuest *guest, PsReader *question, GError **error);
gboolean ps_guest_admit_to_write(PsGuest *guest, PsReader *question, GError **error);
gboolean ps_guest_admit_to_journals(PsGuest *guest, PsReader *question, GError **error);
/* Waits until its shards have applied all that their logs have, if they have any. */
gboolean ps_guest_catch_up(const PsGuest *guest, GError **error);
/* Returns: (transfer none): the log of one of its shards, or NULL at a home. */
PsShardLog *ps_guest_log(const PsGuest *guest, guint shard);
void ps_guest_clear(PsGuest *guest);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PsGuest, ps_guest_clear)

/* The methods of thrift/node.thrift, whose data is the PsClusterCells. */
typedef gboolean PsCellsMethod(const PsServedCall *call, PsReader *question, GString *reply,
                               gpointer data, GError **error);

typedef struct {
  const char *method;
  PsCellsMethod *serve;
} PsCellsOffer;

/* All of them, up to one without a name. */
extern const PsCellsOffer ps_cells_offers[];

/* ps-routed-writes.c */

gboolean ps_route_mutations(PsCellRouter *router, const PsCellTable *table, PsMutation *mutations,
                            guint n_mutations, GError **error);
gboolean ps_route_compaction(PsCellRouter *router, const PsCellTable *table, gboolean is_major,
                             GError **error);
PsCellsMethod ps_serve_write_cells, ps_serve_compact_cells;

/* ps-routed-journals.c */

/* Its methods are for the copy of it that is in a PsClusterCells. */
extern const PsJournals ps_routed_journals;
PsCellsMethod ps_serve_write_journal, ps_serve_ask_journals, ps_serve_erase_journals;

/* ps-routed-cursor.c */

PsCellCursor *ps_route_cursor(PsCellSource *source, const PsCellTable *table,
                              const PsCellRange *range, GError **error);

/* ps-routed-export.c */

PsCellsMethod ps_serve_export_cells;

/* ps-copies.c */

/* Returns: (transfer full): where copy @id of @shard is, if this node has it. */
char *ps_copy_folder(const PsClusterCells *self, guint shard, const char *id);
/* Keeps copy @id attached, as of @run, until it is left. Several are entered in ascending order. */
gboolean ps_copy_enter(PsClusterCells *self, guint shard, const char *id, guint32 run,
                       GError **error);
void ps_copy_leave(PsClusterCells *self, guint shard);
/* Waits for the users of @shard to leave, and makes others wait. It fails if they stay long. */
gboolean ps_copy_shut(PsClusterCells *self, guint shard, GError **error);
/* Attaches or detaches a shut copy, as the homes now say, and lets users in. */
gboolean ps_copy_reopen(PsClusterCells *self, guint shard, GError **error);
/* Makes the copy that has come as @arrival this node's replica @id. */
gboolean ps_copy_replace(PsClusterCells *self, guint shard, const char *id, const char *arrival,
                         GError **error);
/* Detaches a copy that is shut, or that nobody can use any more. */
void ps_copy_detach(PsClusterCells *self, guint shard);
/* Leaves a shut copy so, until ps_copies_tend() has learnt where its home is. */
void ps_copy_doubt(PsClusterCells *self, guint shard);
/* The chore that opens this node's copies takes up those that a restored etcd has
 * forgotten, and removes those that it need not keep. */
void ps_copies_tend(PsClusterCells *self, const PsRoster *roster);
PsCellsMethod ps_serve_check_copy;

/* ps-move.c */

/* The chore that hands a shard over to a better home, if one has any. */
void ps_moves_tend(PsClusterCells *self, const PsRoster *roster,
                   const _Atomic gboolean *is_stopping);

/* Sends a checkpoint of a replica to a node that is to be another. */
PsCellsMethod ps_serve_send_copy;

/* ps-runs.c */

/* Returns: (transfer none): the log, or NULL. */
PsLog *ps_current_log(PsClusterCells *self, GError **error);
/* Whether this member would put any of @homes on the log, or record that there is one. */
gboolean ps_runs_are_due(const PsClusterCells *self, const PsHomes *homes);
/* Does so in @draft. Needs the registry's lock. Creating the topic may take @patience_us. */
gboolean ps_runs_begin(PsClusterCells *self, PsHomes *draft, gint64 patience_us, GError **error);
/* The chore that does both. */
void ps_runs_tend(PsClusterCells *self);

/* ps-replicas.c */

void ps_replicas_tend(PsClusterCells *self, const PsRoster *roster);
/* Carries out the erasures that a replica, which has been entered, has met in its log. */
gboolean ps_replica_erase_traces(PsClusterCells *self, guint shard, GError **error);

/* ps-arrivals.c */

/* Removes the copies that have been on their way for too long, or with @drops_all every one. */
void ps_arrivals_tend(PsClusterCells *self, gboolean drops_all);
PsCellsMethod ps_serve_make_copies, ps_serve_add_to_copy, ps_serve_seal_copy;
