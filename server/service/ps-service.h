/* All that promsel can be asked to do. The coordinator implements it in this process and the Thrift
 * client over a socket; the CLI, the loader and the servers are written against it alone.
 * Threads: every method may be called from any number of threads at once, and may block.
 * Ownership: arguments are borrowed; results belong to the caller, and are NULL with @error set. */
#pragma once
#include "compute/request/ps-request.h"
#include "compute/result/ps-result.h"
#include "server/write/ps-definition.h"
#include "server/write/ps-edits.h"
#include "storage/catalog/ps-change.h"
#include "storage/segment/ps-segment-writer.h"

enum { PS_MAX_BATCH_QUERIES = 100 };

typedef struct {
  char *name;
  guint64 version;
  gint64 time_us; /* when that version was published */
  guint64 n_records;
  guint64 n_bytes; /* on disk, of the segments that the version reads */
  PsSchema *schema;
  GArray *partitions; /* PsPartitionSize, in order; empty if unpartitioned */
} PsTableInfo;

void ps_table_info_free(PsTableInfo *info);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsTableInfo, ps_table_info_free)

/* The right to add segments and publish them. Unless renewed it lapses, and they are collected. */
typedef struct {
  guint64 serial; /* never reused */
  guint n_shards;
  guint lease_s;
  PsSchema *schema; /* the table's, or NULL if the load will create it */
} PsLoadTicket;

void ps_load_ticket_free(PsLoadTicket *ticket);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsLoadTicket, ps_load_ticket_free)

typedef struct PsService PsService;
struct PsService {
  /* Answers the PsRequests in @requests with as many PsResults, or fails as a whole. Requests for
   * the same table read the same version. */
  GPtrArray *(*query)(PsService *self, const GPtrArray *requests, GError **error);

  /* Returns: PsTableInfo, by name. */
  GPtrArray *(*tables)(PsService *self, GError **error);
  /* Returns: the names of the plain tables, which only HBase's services read, in order. */
  GPtrArray *(*plain_tables)(PsService *self, GError **error);
  PsTableInfo *(*describe)(PsService *self, const char *table, GError **error);
  /* Returns: a PsChange for each version that is still kept, newest first. */
  GPtrArray *(*history)(PsService *self, const char *table, GError **error);

  /* Publishes, as a new version, what the table (or only @partition, if not NULL) held at version
   * @to. With a @to of 0 it undoes their last change that has not been undone. */
  PsChange *(*rollback)(PsService *self, const char *table, guint64 to, const char *partition,
                        GError **error);
  /* Removes @partition in a new version or, if it is NULL, the table and its history for good. */
  PsChange *(*drop)(PsService *self, const char *table, const char *partition, GError **error);

  /* Makes an empty table. Asking again for just the same one changes nothing, and says so. */
  PsChange *(*create)(PsService *self, const char *table, const PsDefinition *definition,
                      GError **error);
  PsChange *(*alter)(PsService *self, const char *table, const PsDefinition *definition,
                     GError **error);

  /* Both return once the changes are on disk, and every later query sees them. If an edit is wrong,
   * none is applied. Each shard's part is atomic, so after any other failure some may have been
   * applied, and the error is then PS_ERROR_IN_DOUBT. */
  PsWriteReport *(*write)(PsService *self, const PsEdits *edits, GError **error);
  PsWriteReport *(*delete_where)(PsService *self, const PsDeletion *deletion, GError **error);
  /* Folds the table's writes into segments, and merges those, now rather than in the background. */
  gboolean (*compact)(PsService *self, const char *table, GError **error);

  PsLoadTicket *(*begin_load)(PsService *self, const char *table, GError **error);
  gboolean (*renew_load)(PsService *self, guint64 serial, GError **error);
  /* What publishing @load would do or why it would be refused; needs no ticket and no segments,
   * and works on a read-only directory. It cannot check expectations, nor count the records that
   * an append replaces. */
  PsChange *(*preview_load)(PsService *self, const char *table, const PsLoad *load, GError **error);
  /* Stores, unseen, the files that ps_segment_write() made, and may move them away. Adding the same
   * segment again does nothing. */
  gboolean (*add_segment)(PsService *self, guint64 serial, guint shard, guint64 segment_id,
                          const char *const paths[PS_N_FAMILIES], GError **error);
  /* Publishes every segment added under @serial, all or nothing, and ends the ticket either way. */
  PsChange *(*publish_load)(PsService *self, guint64 serial, const PsLoad *load, GError **error);
  /* Ends the ticket, if it is still open, and discards its segments. */
  void (*abort_load)(PsService *self, guint64 serial);

  /* Each takes one of the steps in server/backup/ps-steps.h. Returns: its reply. */
  GString *(*backup)(PsService *self, const GString *question, GError **error);
  GString *(*restore)(PsService *self, const GString *question, GError **error);

  /* Returns: the JSON document of ps_cluster_status(). Outside a cluster, PS_ERROR_REFUSED. */
  GBytes *(*cluster_status)(PsService *self, GError **error);

  /* Checks what is stored of @table or, for NULL, everything. Damage is no failure.
   * Returns: the JSON document that docs/faults.md describes. */
  GBytes *(*verify)(PsService *self, const char *table, GError **error);

  /* Call it once no other call is running. */
  void (*free)(PsService *self);
};

void ps_service_free(PsService *service);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsService, ps_service_free)

/* A batch of one. */
PsResult *ps_service_query_one(PsService *service, const PsRequest *request, GError **error);
