/* From a segment's codes to the keys that group and sort records.
 * Ownership, failure and threads: as in ps-worker.h. */
#pragma once
#include "compute/scan/ps-batch.h"

/* Applies @key's time unit, if it has one, to an ordinal of its column. */
gint64 ps_key_apply_unit(const PsKey *key, gint64 ordinal, GTimeZone *zone);

/* Whether all the segment's records have the same one value in @column, or all have none. */
static inline gboolean ps_key_is_uniform(const PsSegmentColumn *column) {
  return column->coding.n_values == 0 ||
         (column->coding.max_code == 0 && !ps_column_is_list(column) &&
          !ps_column_has_gaps(column));
}

/* Opens the inputs of @grouping's keys. */
gboolean ps_keys_open(PsBatch *batch, const PsGrouping *grouping);

/* As ps_batch_cells(), but after the unit, and with no match having one value twice. */
PsCells ps_key_cells(PsBatch *batch, const PsKey *key, PsValueForm form);

/* A grouping whose keys have so few codes in this segment that, read as the digits of one number,
 * they can index an array. That spares each record a hash lookup. */
typedef struct {
  PsGroups *groups;
  guint32 n_cells;
} PsGrid;

#define PS_NO_GROUP G_MAXUINT32

/* Has @batch read what the cells are made of, which must be open. Returns FALSE if an array would
 * cost more than it saves. */
gboolean ps_grid_init(PsGrid *grid, PsBatch *batch, PsGroups *groups);

/* Returns: each match's cell in the product of @grids, which has several. The last grid's cell is
 * its lowest digit. */
guint32 *ps_grids_find_cells(const PsGrid *grids, guint n_grids, PsBatch *batch);

/* Replaces each of @cells by its group, which is added if it is new, or by PS_NO_GROUP if a facet
 * leaves it out. */
void ps_grid_find_groups(const PsGrid *grid, const PsBatch *batch, guint32 *cells, guint32 n_cells);

static inline guint32 ps_grid_find_group(const PsGrid *grid, const PsBatch *batch, guint32 cell) {
  ps_grid_find_groups(grid, batch, &cell, 1);
  return cell;
}
