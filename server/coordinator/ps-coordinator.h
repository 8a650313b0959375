/* The service over a data directory in this process: it plans queries, has the shards compute
 * their parts, merges them, and publishes changes.
 * Threads: as PsService. One process at a time may write to a directory; any number may read it,
 * each seeing what was published when it opened. */
#pragma once
#include "server/cluster/ps-cluster.h"
#include "server/service/ps-service.h"
#include "storage/cells/ps-cells.h"
#include "storage/shard/ps-access.h"

typedef struct {
  const char *directory;
  PsAccess access;
  guint n_shards; /* 0 for the directory's own, or PS_DEFAULT_SHARDS; else it must match */
  /* Zero chooses the default. Under a cap on memory, the fixed ones shrink to fit. */
  guint n_threads;                /* for each query: all cores */
  gsize cache_bytes;              /* decoded data kept in memory: a quarter of what is available */
  gsize query_memory_bytes;       /* 1 GiB; if only reading, as one command does, another quarter */
  gsize total_query_memory_bytes; /* a quarter, or twice the last if that is more */
  gint64 timeout_ms;              /* none */
  guint load_lease_s;             /* 60 */
  gsize write_memory_bytes;       /* for a table's writes until they are folded: 512 MiB */
  guint compaction_percent;       /* of the time that compaction may work: 25 */
  /* Half for whole responses, and half for partial results. Zero keeps neither. */
  gsize result_cache_bytes;
  /* "avx512", "avx2" or "portable"; NULL for $PROMSEL_KERNELS, else the best that the CPU has. */
  const char *kernels;
  gboolean truncates_logs; /* as for ps_cells_open() */
  PsClusterOptions cluster;
} PsCoordinatorOptions;

/* A directory that another process is writing to is PS_ERROR_UNAVAILABLE, unless only reading. */
PsService *ps_coordinator_open(const PsCoordinatorOptions *options, GError **error);

/* Returns: (transfer full): what verify() would say of a @directory that failed to open so. */
GBytes *ps_verification_of_unopened(const char *directory, const GError *error);

/* Joins the cluster that the options named, if any. Until then it must not be asked anything. */
gboolean ps_coordinator_join(PsService *service, guint16 selector_port, GError **error);

/* Returns: (transfer none): NULL unless it is a member of a cluster. */
PsCluster *ps_coordinator_cluster(PsService *service);

/* Fails, with PS_ERROR_UNAVAILABLE and the reason, while its node is catching up. */
gboolean ps_coordinator_check_ready(PsService *service, GError **error);

/* Makes running and later queries fail with PS_ERROR_UNAVAILABLE, ahead of a shutdown. */
void ps_coordinator_cancel_queries(PsService *service);

/* Returns: (transfer full): a folder for load @serial's temporary files, on the shards' file
 * system. It is removed when the ticket ends, even after a crash. NULL if the ticket is not open.
 */
char *ps_coordinator_staging_folder(PsService *service, guint64 serial, GError **error);

/* Returns: (transfer none): the plain tables; NULL if the directory is open for reading only. */
PsCells *ps_coordinator_cells(PsService *coordinator);
