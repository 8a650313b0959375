/* The groups of "T.records", put together as a query's records have them.
 * Threads: one at a time. */
#pragma once
#include "compute/scan/ps-arena.h"
#include "compute/view/ps-view-read.h"

/* Private. */
typedef struct {
  PsRequest *request;
  PsPlan *plan;
  PsRun *run;
} PsGroupCells;

/* Readies the zeroed @cells for the groups among @fields, none of which is in a repeated one.
 * It borrows @source. */
gboolean ps_group_cells_prepare(PsGroupCells *cells, const PsViewSource *source,
                                const GPtrArray *fields, GError **error);
void ps_group_cells_clear(PsGroupCells *cells);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PsGroupCells, ps_group_cells_clear)

/* Returns: @group in each record at the ascending @positions, in the thread's arena; or NULL, with
 * the reason in @pins. */
const PsValue *ps_group_cells_read(const PsGroupCells *cells, const PsColumn *group,
                                   const PsSegment *segment, const guint32 *positions,
                                   guint32 n_records, PsPins *pins);
