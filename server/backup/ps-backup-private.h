/* What the files behind ps-backup.h share. Private to this folder. */
#pragma once
#include "server/backup/ps-backup.h"
#include "server/backup/ps-blocks.h"

/* ps-backup.c */

/* Fails once the user has asked to stop. */
gboolean ps_backup_check_wanted(const PsMonitor *monitor, GError **error);

/* Says that a table has been @done. */
void ps_item_report(const PsItem *item, PsMonitor *monitor, const char *done);

/* ps-restore.c */

/* Takes a step whose reply is empty. */
gboolean ps_restore_tell(const PsBackupTask *task, const GString *question, GError **error);

/* ps-restore-records.c */

/* Makes a selector table of the pages that are left in @file. */
gboolean ps_restore_records(const PsBackupTask *task, const char *backup_id, const PsItem *item,
                            PsBlob definition, PsBlockFile *file, GError **error);
