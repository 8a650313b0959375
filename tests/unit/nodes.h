/* Runs a query as a cluster would, in one process: nodes with caches of their own scan some shards
 * each, and pass bytes up a tree. */
#pragma once
#include "compute/scan/ps-scan.h"
#include "storage/catalog/ps-catalog.h"

enum { AMPLE_BYTES = 1 << 30, MAX_ROUNDS = 80 };

/* One opening of a directory, with a cache, and so ids for texts, of its own. */
typedef struct {
  PsStore *store;
  PsRegistry *registry;
  PsCatalog *catalog;
  PsVersion *version;
  PsCrew *crew;
  PsCache *notes; /* nullable, and the caller's */
} Reader;

Reader reader_open(const char *directory, const char *table, gsize cache_bytes, guint n_threads);
void reader_close(Reader *reader);

PsRun *reader_run(const Reader *reader, const PsPlan *plan, const PsKernels *kernels);
/* It must succeed. */
PsPartial *reader_scan(const Reader *reader, PsRun *run, const guint64 *shards);

typedef struct {
  const Reader *reader;
  const PsPlan *plan;
} Member;

typedef struct {
  Member coordinator, nodes[2]; /* the nodes take turns at these */
  guint n_nodes;
  /* Nullable. With it, each round has its own tree and shares, and the coordinator may get some. */
  GRand *rand;
  guint32 n_spare_groups, n_bins; /* 0 bins for the product's thresholds */
  /* Nullable. May change each brief and reply on its way. */
  void (*tamper)(GString *message, gpointer data);
  gpointer tamper_data;

  /* Set by each inquiry. For each round, @asks has the main grouping's: Best, All, Named, Closer or
   * "-", and then "+" if keys were listed. */
  char asks[2 * MAX_ROUNDS + 1];
  gsize n_bytes;
} Nodes;

/* @run is the coordinator's. Returns: (transfer full): the conclusion, or NULL. */
PsPartial *nodes_inquire(Nodes *nodes, PsRun *run, GError **error);

/* Finishes @partial, with the plan that a failure would be reported with. */
PsResult *finish_explained(PsPartial *partial, GError **error);
