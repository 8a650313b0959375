/* Turns an origin's rows into records for the loader, by the newest version of each cell.
 * Threads: one at a time. */
#pragma once
#include "server/import/ps-mapping.h"
#include "server/import/ps-spool.h"

typedef struct {
  PsOrigin *origin;
  const PsMapping *mapping;
  guint64 max_rows;    /* 0 for all */
  guint64 max_rejects; /* one bad row more stops it, as it would stop the load */
} PsExtraction;

/* Appends the rows after @position to @spool. Then tells of the columns that were met but not
 * named, and of those that were named but not met. */
gboolean ps_extract(const PsExtraction *extraction, PsSpool *spool, PsScanPosition *position,
                    GError **error);
