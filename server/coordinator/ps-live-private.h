/* The coordinator's part in live tables, by the file that has it. Private to this folder.
 *
 * "The locks" are the change lock and the registry's, which are held for every change to a table.
 */
#pragma once
#include "server/coordinator/ps-coordinator-private.h"
#include "storage/catalog/ps-rewriter.h"

/* ps-maintenance.c: changes that rewrite segments on the nodes. */

/* The locks, and what keeps the files that are made under them from being collected. */
typedef struct {
  PsCoordinator *coordinator;
  const char *table;
  PsVersion *current; /* its latest edition; NULL if there is no such table */
  /* Private. */
  PsRegistryLock *writing;
  gboolean is_pinned;
  guint64 pin;
} PsChanging;

/* Takes the locks. Unless @may_be_new, a table that does not exist is an error. @changing is
 * zeroed, and is cleared either way. */
gboolean ps_changing_begin(PsChanging *changing, PsCoordinator *coordinator, const char *table,
                           gboolean may_be_new, GError **error);
void ps_changing_clear(PsChanging *changing);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PsChanging, ps_changing_clear)

/* Returns: a serial for new files or record numbers, or 0. Needs the registry's lock. */
guint64 ps_coordinator_take_serial(PsCoordinator *coordinator, GError **error);

/* Has the nodes do @method, whose server calls the next function, for @version. Its question is
 * @serial and then @question. Returns: (transfer full): all their moves, or NULL. */
GString *ps_changing_rewrite(PsChanging *changing, const char *method, const PsVersion *version,
                             guint64 serial, const GString *question, GError **error);

/* Reads the rest of the question, and appends one shard's moves. */
typedef gboolean PsRewriteFunc(PsCoordinator *coordinator, const PsVersion *version, guint shard,
                               PsReader *question, PsRewriter *rewriter, GString *moves,
                               GError **error);
gboolean ps_serve_rewrite(PsCoordinator *coordinator, const PsServedCall *call, PsReader *question,
                          PsRewriteFunc *rewrite, GString *reply, GError **error);

/* Returns: (transfer full): @version after the nullable @moves, with its files on every replica; or
 * NULL. */
PsVersion *ps_changing_move(PsChanging *changing, const PsVersion *version, const GString *moves,
                            GError **error);

/* The time from which a table's past states can be read. */
gint64 ps_version_horizon(const PsVersion *version);

/* Makes @editions, less those that are not worth keeping, the table's, and updates @changing. */
gboolean ps_changing_reissue(PsChanging *changing, GPtrArray *editions, PsAudience audience,
                             GError **error);
/* The same for the table's editions and the new @next, which follows them or @replaces the last. */
gboolean ps_changing_amend(PsChanging *changing, PsVersion *next, gboolean replaces,
                           PsAudience audience, GError **error);

/* ps-tables.c */

/* Makes @next the table's current version, unless it changes nothing. Fails if it is NULL. */
PsChange *ps_changing_commit(PsChanging *changing, PsVersion *next, GError **error);

/* ps-folding.c */

/* Folds every write so far, if the table has any, into a new edition. */
gboolean ps_changing_fold(PsChanging *changing, GError **error);

/* @next is about to be published, and has records that were as of @since_us. Returns: (transfer
 * full): it with the writes of @scope since then, up to where the table is folded; or NULL. */
PsVersion *ps_changing_replay(PsChanging *changing, const PsVersion *next, gint64 since_us,
                              PsReplayScope scope, GError **error);

/* @next is about to be published with other types. Returns: (transfer full): it with every write
 * that was checked against the old ones, as no more of those can follow; or NULL. */
PsVersion *ps_changing_fence(PsChanging *changing, const PsVersion *next, GError **error);

/* Lowers @until_us until the writes between @from_us and it fit in memory. */
gboolean ps_changing_shorten(const PsChanging *changing, gint64 from_us, gint64 *until_us,
                             GError **error);
/* Returns: (transfer full): @version with the writes of @scope up to @until_us; or NULL. */
PsVersion *ps_changing_fold_stretch(PsChanging *changing, const PsVersion *version, gint64 until_us,
                                    PsReplayScope scope, GError **error);

/* Takes the locks and folds, unless @seen is no longer the table's latest edition. */
gboolean ps_coordinator_fold(PsCoordinator *coordinator, const char *table, const PsVersion *seen,
                             GError **error);

/* Takes the locks for one step of compaction, and sets @has_worked to whether any was due. */
gboolean ps_coordinator_compact_once(PsCoordinator *coordinator, const char *table,
                                     gboolean is_thorough, gboolean *has_worked, GError **error);

/* What one table's writes may take in one shard before writers wait for a fold. */
static inline guint64 ps_coordinator_write_allowance(const PsCoordinator *coordinator) {
  return coordinator->options.write_memory_bytes / coordinator->store->n_shards;
}

/* ps-appends.c: a write on the node that takes it. */

typedef enum { PS_WRITE_CHANGES, PS_WRITE_SELECTION } PsWriteKind;

/* What a shard says of its part. It is kept with the request's receipt, and is followed by the
 * guint32 index among the shard's changes of each that was skipped. */
typedef struct {
  guint32 n_inserted, n_replaced, n_updated, n_deleted;
  guint32 has_more; /* a selector matches further records */
} PsShardReport;

/* In a reply, in place of a PsAppendVerdict. */
enum {
  PS_SHARD_IS_FULL = 0,          /* too much is waiting to be folded */
  PS_SHARD_IS_OVERWHELMED = 255, /* by the next */
};

/* Replaying an update copies its whole record. */
enum { PS_MOST_UPDATED_BYTES = 256 << 20 };

/* ps-restores.c */

/* Returns: (transfer full): the first version of the table that @ticket restores, or NULL. */
PsVersion *ps_changing_restore(PsChanging *changing, const PsTicket *ticket, const PsLoad *load,
                               const PsVersion *loaded, GError **error);

/* ps-purge.c */

/* Removes every trace of the records that @which selects in any state of @table, but for those that
 * live. Counts both kinds in @report. */
gboolean ps_coordinator_purge(PsCoordinator *coordinator, const char *table, const PsRequest *which,
                              PsWriteReport *report, GError **error);
