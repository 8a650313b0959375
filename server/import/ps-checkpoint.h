/* What a copy records in the attributes of its table. Threads: any. */
#pragma once
#include "server/import/ps-scan.h"

#define PS_ATTRIBUTE_ORIGIN "promsel.imported_from"
#define PS_ATTRIBUTE_PROGRESS "promsel.import_progress"
#define PS_ATTRIBUTE_START "promsel.import_start"

/* Records that the copy called @run, which has no spaces, has stored all up to @position. */
void ps_checkpoint_write(PsCellTable *draft, const char *run, const PsScanPosition *position);

/* Leaves @position alone if the record cannot be read: to start over is always right. */
void ps_checkpoint_read(const PsCellTable *table, PsScanPosition *position);

/* When the copy began, and the ps_admin_generation() of the table that it went into. */
typedef struct {
  gint64 time_s, generation;
} PsCopyStart;

void ps_checkpoint_write_start(PsCellTable *draft, PsCopyStart start);
/* Returns: FALSE if there is no record that can be read. */
gboolean ps_checkpoint_read_start(const PsCellTable *table, PsCopyStart *start);

gboolean ps_checkpoint_is_by(const PsCellTable *table, const char *run);
