/* The coordinator's state, and its methods by the file that has them. Private to this folder. */
#pragma once
#include "compute/scan/ps-crew.h"
#include "compute/state/ps-partial.h"
#include "server/cache/ps-responses.h"
#include "server/cells/ps-cluster-cells.h"
#include "server/coordinator/ps-coordinator.h"
#include "storage/catalog/ps-catalog.h"
#include "storage/catalog/ps-revise.h"
#include "storage/overlay/ps-overlays.h"

typedef struct PsSteward PsSteward;
typedef struct PsBackups PsBackups;

typedef struct {
  PsService service;
  PsCoordinatorOptions options; /* with defaults filled in, and without its strings */
  PsCluster *cluster;           /* NULL for one directory; else it owns the next two */
  PsStore *store;
  PsRegistry *registry;
  PsCatalog *catalog;
  PsCells *cells;                /* NULL unless the store is writable */
  PsClusterCells *cluster_cells; /* in a cluster; it owns those */
  PsJournals *journals;          /* in a cluster, that owns them too */
  PsResponses *responses;        /* NULL if none are cached */
  PsOverlays *overlays;
  PsSteward *steward; /* NULL unless it may write */
  PsBackups *backups;
  PsCrew *crew;
  PsCache *notes; /* partial results; nullable */
  const PsKernels *kernels;
  PsQueryMemory all_queries;
  _Atomic gboolean is_cancelled;

  GMutex change_lock;           /* held to add segments, publish or collect; taken first */
  _Atomic gboolean has_garbage; /* a running query held back the last collection */

  GMutex turns_lock; /* the next two; never held for long */
  GSList *turns;     /* the writes that are being decided and appended */
  GCond turn_ended;

  GMutex numbering_lock; /* the next two; taken before the registry's */
  gint64 next_number;
  guint64 n_numbers_left;

  GMutex tickets_lock;   /* the rest; never held for long, so that renewing does not wait */
  GHashTable *tickets;   /* serial -> PsTicket */
  GHashTable *announced; /* the since_us of each table that every member knows to be live */
  GCond is_closing_changed;
  gboolean is_closing;
  GThread *janitor;
} PsCoordinator;

static inline PsCoordinator *ps_coordinator_of(PsService *service) {
  return (PsCoordinator *)service;
}

gboolean ps_coordinator_check_writable(const PsCoordinator *coordinator, GError **error);

/* Whether the catalog is known to be up to date. Ask before reading it. It may wait a moment. */
gboolean ps_coordinator_confirm(PsCoordinator *coordinator);

/* What an unconfirmed catalog lacks may yet exist, so this makes such an @error say that. */
void ps_doubt_absence(gboolean is_confirmed, GError **error);

/* ps-errands.c */

typedef struct {
  const char *method;
  PsServeFunc serve;     /* its data is the coordinator */
  gboolean reads_writes; /* a snapshot is resolved for the call's shards before it is served */
} PsErrandMethod;

/* Each ends with one that has no name. */
extern const PsErrandMethod ps_query_errands[], ps_inspection_errands[], ps_view_errands[],
    ps_snapshot_errands[], ps_write_errands[], ps_folding_errands[], ps_purge_errands[],
    ps_backup_errands[];

void ps_coordinator_offer_errands(PsCoordinator *coordinator);

/* Has @errand, whose method is one of those, done by the cluster's nodes or, without one, here. */
gboolean ps_coordinator_run(PsCoordinator *coordinator, PsErrand *errand, GError **error);

/* The same for all shards, with no limit on time.
 * Returns: (transfer full): the replies, one after another in any order; or NULL. */
GString *ps_coordinator_gather(PsCoordinator *coordinator, const char *method,
                               const PsVersion *version, const GString *question, GError **error);

/* The limits on a read that this thread starts now, for its waiter. */
PsLimits ps_coordinator_read_limits(PsCoordinator *coordinator, gint64 timeout_ms);

/* ps-snapshots.c. Each returns (transfer full), or NULL. If the journals are out of reach and stale
 * data is allowed, @is_stale is set; otherwise it is left alone. */

/* What a read of @table sees. @as_of is as in a request. */
PsVersion *ps_coordinator_read_view(PsCoordinator *coordinator, const char *table,
                                    const char *as_of, gboolean allow_stale, gboolean *is_stale,
                                    GError **error);
/* @version, an edition, with every write so far. */
PsVersion *ps_coordinator_snapshot(PsCoordinator *coordinator, const PsVersion *version,
                                   gboolean allow_stale, gboolean *is_stale, GError **error);
/* The same snapshot with its true partitions and counts. Its slices are not to be read. */
PsVersion *ps_coordinator_census(PsCoordinator *coordinator, const PsVersion *snapshot,
                                 GError **error);
/* As that, for one that has writes; its slices are in no segment. */
PsVersion *ps_coordinator_count_slices(PsCoordinator *coordinator, const PsVersion *snapshot,
                                       GError **error);
/* What as_of calls @version; NULL unless it is live. */
char *ps_snapshot_name(const PsVersion *version, guint n_shards);

/* ps-writes.c, ps-folding.c */

PsWriteReport *ps_coordinator_write(PsService *service, const PsEdits *edits, GError **error);
PsWriteReport *ps_coordinator_delete_where(PsService *service, const PsDeletion *deletion,
                                           GError **error);
gboolean ps_coordinator_compact(PsService *service, const char *table, GError **error);

/* ps-steward.c */

PsSteward *ps_steward_start(PsCoordinator *coordinator);
void ps_steward_stop(PsSteward *steward);

/* Removes the journals of tables that have been dropped. Neither lock may be held. */
gboolean ps_coordinator_drop_orphans(PsCoordinator *coordinator, GError **error);

/* ps-verification.c */

GBytes *ps_coordinator_verify(PsService *service, const char *table, GError **error);
void ps_coordinator_offer_verification(PsCoordinator *coordinator);

/* ps-queries.c */

GPtrArray *ps_coordinator_query(PsService *service, const GPtrArray *requests, GError **error);

/* ps-answers.c */

/* Returns: (transfer full): @version with its writes replayed, for the shards that are read here.
 */
PsVersion *ps_coordinator_resolve(PsCoordinator *coordinator, const PsVersion *version,
                                  GError **error);

PsRun *ps_coordinator_new_run(PsCoordinator *coordinator, const PsPlan *plan,
                              const PsVersion *version, const PsRequest *request,
                              const PsLimits *limits);

/* Returns: (transfer full): what all the shards have for @run. In a cluster, @subject is the start
 * of a question from which nodes make its plan. @explanation is nullable. */
PsPartial *ps_coordinator_scan(PsCoordinator *coordinator, PsRun *run, const GString *subject,
                               GString *explanation, GError **error);

/* Answers @request from @version, whatever table it names. @selected is its selector, parsed, and
 * NULL only if it has none: the nodes of a cluster get @request alone. */
PsResult *ps_coordinator_answer(PsCoordinator *coordinator, const PsRequest *request,
                                const PsRequest *selected, const PsVersion *version,
                                const PsLimits *limits, GError **error);

/* ps-intervals.c */

/* Returns: (transfer full): @request's facets, with an interval for each number of buckets. */
GPtrArray *ps_coordinator_settle_intervals(PsCoordinator *coordinator, const PsRequest *request,
                                           const PsRequest *selected, const PsVersion *version,
                                           const PsLimits *limits, GError **error);

/* ps-rounds.c */

/* Returns: (transfer full): the start of a question that carries @request. */
GString *ps_question_about(const PsRequest *request);

/* A node's side of that request. */
typedef struct {
  PsRequest *request, *selected;
  PsPool *pool; /* of its statement; nullable */
  PsPlan *plan;
  PsRun *run;
} PsPart;

gboolean ps_part_begin(PsPart *part, PsCoordinator *coordinator, const PsServedCall *call,
                       PsReader *question, GError **error);
void ps_part_clear(PsPart *part);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PsPart, ps_part_clear)

/* As ps_coordinator_scan(), by the nodes of a cluster. The page of records is fetched too. */
PsPartial *ps_coordinator_ask_nodes(PsCoordinator *coordinator, PsRun *run, const GString *subject,
                                    GString *explanation, GError **error);

/* ps-inspection.c */

typedef struct {
  PsInspector inspector;
  PsCoordinator *coordinator;
} PsInspection;

PsInspection ps_inspection_by(PsCoordinator *coordinator);

/* Takes a segment's records of one partition. */
typedef void (*PsRangeFunc)(const char *partition, const PsSlice *slice, gpointer data);

/* Calls @visit for all that is in @segments (from id to shard), and sets @fits to whether @schema
 * describes it. */
gboolean ps_coordinator_survey(PsCoordinator *coordinator, const PsSchema *schema,
                               GHashTable *segments, PsRangeFunc visit, gpointer data,
                               gboolean *fits, GError **error);

/* ps-tables.c */

GPtrArray *ps_coordinator_tables(PsService *service, GError **error);
GPtrArray *ps_coordinator_plain_tables(PsService *service, GError **error);
PsTableInfo *ps_coordinator_describe(PsService *service, const char *table, GError **error);
GPtrArray *ps_coordinator_history(PsService *service, const char *table, GError **error);
PsChange *ps_coordinator_rollback(PsService *service, const char *table, guint64 to,
                                  const char *partition, GError **error);
PsChange *ps_coordinator_drop(PsService *service, const char *table, const char *partition,
                              GError **error);

/* Returns: (transfer full): the sealed version that is to follow @current, or NULL. */
typedef PsVersion *PsReviseFunc(PsInspector *inspector, const PsVersion *current, gpointer data,
                                GError **error);

/* Publishes what @revise makes of @table. The version that it is given has every online write so
 * far in its segments. Takes both locks. */
PsChange *ps_coordinator_change(PsCoordinator *coordinator, const char *table, PsReviseFunc *revise,
                                gpointer data, GError **error);

/* ps-alter.c */

PsChange *ps_coordinator_create(PsService *service, const char *table,
                                const PsDefinition *definition, GError **error);
PsChange *ps_coordinator_alter(PsService *service, const char *table,
                               const PsDefinition *definition, GError **error);

/* ps-expiry.c */

/* Drops @table's partitions that are too old, if @current has any. Takes both locks, only then. */
gboolean ps_coordinator_expire(PsCoordinator *coordinator, const char *table,
                               const PsVersion *current, GError **error);

/* Refuses to bring back a @partition that would expire again. */
gboolean ps_expiry_check_restorable(const PsSchema *schema, const char *partition, GError **error);

/* ps-tickets.c */

typedef struct {
  guint64 serial;
  char *table;
  guint64 table_id; /* these two are as the load found them; 0 and NULL for a new table */
  PsSchema *schema;
  gint64 begun_us;      /* sealed, if the table was live; a load supersedes the writes up to this */
  guint64 purge;        /* the table's last, then */
  GHashTable *segments; /* id -> shard; changed under the change lock */
  guint64 pin;          /* in a cluster */
  gint64 lapse_us;      /* by the monotonic clock */
  gboolean is_claimed;
  GBytes *restored_loads; /* NULL unless it is a restore; as in ps-definitions.h */
} PsTicket;

void ps_tickets_open(PsCoordinator *coordinator);
void ps_tickets_close(PsCoordinator *coordinator);

PsLoadTicket *ps_coordinator_begin_load(PsService *service, const char *table, GError **error);
gboolean ps_coordinator_renew_load(PsService *service, guint64 serial, GError **error);
gboolean ps_coordinator_add_segment(PsService *service, guint64 serial, guint shard,
                                    guint64 segment_id, const char *const paths[PS_N_FAMILIES],
                                    GError **error);
void ps_coordinator_abort_load(PsService *service, guint64 serial);

/* Returns: (transfer none): the ticket, which now neither changes nor lapses, and must be ended. */
const PsTicket *ps_ticket_claim(PsCoordinator *coordinator, guint64 serial, GError **error);
void ps_ticket_end(PsCoordinator *coordinator, const PsTicket *ticket);

/* Makes load @serial the restore of a table that has had @loads. */
gboolean ps_ticket_mark_restore(PsCoordinator *coordinator, guint64 serial, GBytes *loads,
                                GError **error);

/* Returns: the least begun_us of the loads of a table that are open here, or G_MAXINT64. */
gint64 ps_tickets_first_begun(PsCoordinator *coordinator, guint64 table_id);

/* Frees the space that nothing refers to any more. The change lock must not be held. */
void ps_coordinator_collect(PsCoordinator *coordinator);
gboolean ps_coordinator_try_to_collect(PsCoordinator *coordinator, GError **error);

/* ps-publish.c */

PsChange *ps_coordinator_preview_load(PsService *service, const char *table, const PsLoad *load,
                                      GError **error);
PsChange *ps_coordinator_publish_load(PsService *service, guint64 serial, const PsLoad *load,
                                      GError **error);

/* ps-backups.c, ps-restores.c */

/* The tables that backups are reading. */
PsBackups *ps_backups_new(void);
void ps_backups_free(PsBackups *backups);
/* Lets go of those whose leases run out before @now_us. */
void ps_backups_sweep(PsBackups *backups, gint64 now_us);

GString *ps_coordinator_backup(PsService *service, const GString *question, GError **error);
GString *ps_coordinator_restore(PsService *service, const GString *question, GError **error);

/* ps-backup-pages.c. Each fills the empty @reply to PS_BACKUP_READ for the place @after. */

gboolean ps_backup_read_records(PsCoordinator *coordinator, const PsVersion *version,
                                PsReader *after, GString *reply, GError **error);
gboolean ps_backup_read_cells(PsCoordinator *coordinator, PsCells *cells, const PsCellTable *table,
                              PsReader *after, GString *reply, GError **error);

/* ps-rehearsal.c. The change lock is held from before the first call until after the second. */

/* Returns: (transfer full): @next's answers to what is often asked of @current, if any. */
GArray *ps_coordinator_rehearse(PsCoordinator *coordinator, const PsVersion *current,
                                PsVersion *next);
/* Caches them, once that version is @table's. */
void ps_coordinator_keep_rehearsed(PsCoordinator *coordinator, const char *table,
                                   const GArray *answers);

/* ps-expectations.c */

/* Checks @load's expectations against @loaded or, if that is NULL, only that they make sense. */
gboolean ps_expectations_check(PsCoordinator *coordinator, const PsLoad *load,
                               const PsVersion *loaded, GError **error);
