/* Copies tables from a service into a folder on this machine, and back. Both report on stderr.
 * Threads: one at a time for a task. */
#pragma once
#include "server/backup/ps-manifest.h"
#include "server/load/ps-monitor.h"

/* It borrows all. */
typedef struct {
  PsService *service;
  PsMonitor *monitor;
  /* Where a restore builds segments. NULL for the data directory of @service, a coordinator. */
  const char *temp_parent;
} PsBackupTask;

/* Backs up the @tables, or everything if that is NULL, into @folder, which is missing or empty. On
 * failure it removes what it wrote. Returns: (transfer full): what the backup holds, or NULL. */
PsManifest *ps_backup_run(const PsBackupTask *task, const char *folder, char **tables,
                          GError **error);

/* Reads the files of all the items, and fails if one is damaged. */
gboolean ps_backup_check(const PsManifest *manifest, PsMonitor *monitor, GError **error);

/* Restores the items of a backup that has been checked. Those that an earlier run has restored are
 * removed from @manifest. */
gboolean ps_restore_run(const PsBackupTask *task, PsManifest *manifest, GError **error);
