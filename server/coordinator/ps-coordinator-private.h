/* The coordinator's state, and its methods by the file that has them. Private to this folder. */
#pragma once
#include "compute/scan/ps-crew.h"
#include "compute/state/ps-run.h"
#include "server/coordinator/ps-coordinator.h"
#include "storage/catalog/ps-catalog.h"

typedef struct {
  PsService service;
  PsCoordinatorOptions options; /* with defaults filled in, and without its strings */
  PsStore *store;
  PsCatalog *catalog;
  PsCells *cells; /* NULL unless the store is writable */
  PsCrew *crew;
  const PsKernels *kernels;
  _Atomic gboolean is_cancelled;

  GMutex change_lock;           /* held to add segments, publish or collect; taken first */
  _Atomic gboolean has_garbage; /* a running query held back the last collection */

  GMutex tickets_lock; /* the rest; never held for long, so that renewing does not wait */
  GHashTable *tickets; /* serial -> PsTicket */
  GCond is_closing_changed;
  gboolean is_closing;
  GThread *janitor;
} PsCoordinator;

static inline PsCoordinator *ps_coordinator_of(PsService *service) {
  return (PsCoordinator *)service;
}

gboolean ps_coordinator_check_writable(const PsCoordinator *coordinator, GError **error);

/* ps-queries.c */

GPtrArray *ps_coordinator_query(PsService *service, const GPtrArray *requests, GError **error);

/* Answers @request from @version, whatever table it names. @selected is as for ps_plan_new(). */
PsResult *ps_coordinator_answer(PsCoordinator *coordinator, const PsRequest *request,
                                const PsRequest *selected, const PsVersion *version,
                                const PsLimits *limits, GError **error);

/* ps-tables.c */

GPtrArray *ps_coordinator_tables(PsService *service, GError **error);
GPtrArray *ps_coordinator_plain_tables(PsService *service, GError **error);
PsTableInfo *ps_coordinator_describe(PsService *service, const char *table, GError **error);
GPtrArray *ps_coordinator_history(PsService *service, const char *table, GError **error);
PsChange *ps_coordinator_rollback(PsService *service, const char *table, guint64 to,
                                  const char *partition, GError **error);
PsChange *ps_coordinator_drop(PsService *service, const char *table, const char *partition,
                              GError **error);

/* Makes @next current unless it changes nothing. Needs the change lock. */
PsChange *ps_coordinator_commit(PsCoordinator *coordinator, const char *table,
                                const PsVersion *current, PsVersion *next, GError **error);

/* ps-tickets.c */

typedef struct {
  guint64 serial;
  char *table;
  guint64 table_id; /* these two are as the load found them; 0 and NULL for a new table */
  PsSchema *schema;
  GHashTable *segments; /* id -> shard; changed under the change lock */
  gint64 lapse_us;      /* by the monotonic clock */
  gboolean is_claimed;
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

/* Frees the space that nothing refers to any more. The change lock must not be held. */
void ps_coordinator_collect(PsCoordinator *coordinator);

/* ps-publish.c */

PsChange *ps_coordinator_preview_load(PsService *service, const char *table, const PsLoad *load,
                                      GError **error);
PsChange *ps_coordinator_publish_load(PsService *service, guint64 serial, const PsLoad *load,
                                      GError **error);

/* ps-expectations.c */

/* Checks @load's expectations against @loaded or, if that is NULL, only that they make sense. */
gboolean ps_expectations_check(PsCoordinator *coordinator, const PsLoad *load,
                               const PsVersion *loaded, GError **error);
