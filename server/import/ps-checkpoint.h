/* What a copy records in the attributes of its table. Threads: any. */
#pragma once
#include "server/import/ps-scan.h"

#define PS_ATTRIBUTE_ORIGIN "promsel.imported_from"
#define PS_ATTRIBUTE_PROGRESS "promsel.import_progress"

/* Records that the copy called @run, which has no spaces, has stored all up to @position. */
void ps_checkpoint_write(PsCellTable *draft, const char *run, const PsScanPosition *position);

/* Leaves @position alone if the record cannot be read: to start over is always right. */
void ps_checkpoint_read(const PsCellTable *table, PsScanPosition *position);

gboolean ps_checkpoint_is_by(const PsCellTable *table, const char *run);
