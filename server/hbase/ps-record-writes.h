/* Puts and deletes on "T.records". docs/hbase-selectors.md has their meaning. Threads: any. */
#pragma once
#include "server/service/ps-service.h"
#include "storage/cells/ps-mutation.h"

/* Sends @mutations of the view @records to @coordinator as one write. If any is wrong, none is
 * applied. */
gboolean ps_records_mutate(PsService *coordinator, const PsCellTable *records,
                           const PsMutation *mutations, guint n_mutations, GError **error);
