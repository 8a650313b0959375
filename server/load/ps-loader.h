/* Loads files into a table, all or nothing, through any PsService. README.md has the passes.
 * Threads: call it from one; it starts and joins its own. */
#pragma once
#include "server/load/ps-inputs.h"
#include "server/load/ps-monitor.h"
#include "server/reading/ps-load-options.h"
#include "server/service/ps-service.h"

/* All is borrowed. */
typedef struct {
  const char *table;
  const GPtrArray *inputs;  /* PsInput */
  PsLoadOptions *options;   /* checked; the load adds what the table remembers */
  const PsSchema *declared; /* nullable: what --schema holds */
  PsMonitor *monitor;
  PsService *service;     /* NULL only for a dry run without a data directory */
  gboolean is_in_process; /* @service is a coordinator, which has a folder for temporary files */
} PsLoadTask;

/* Records read = loaded + rejected + duplicates. */
typedef struct {
  PsSchema *schema;
  PsChange *change; /* in a dry run, what would change */
  guint64 n_read, n_loaded, n_rejected, n_duplicates;
  guint n_partitions;
  char *first_reject; /* its place and reason; NULL if there is none */
  char *rejects_path; /* NULL if no file was written */
} PsLoadReport;

void ps_load_report_clear(PsLoadReport *report);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PsLoadReport, ps_load_report_clear)

/* @report starts as all zeros. */
gboolean ps_loader_run(const PsLoadTask *task, PsLoadReport *report, GError **error);
