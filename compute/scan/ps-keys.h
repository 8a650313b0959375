/* From a segment's codes to the keys that group and sort records.
 * Ownership, failure and threads: as in ps-worker.h. */
#pragma once
#include "compute/scan/ps-cuts.h"

/* Whether all the segment's records have the same one value in @column, or all have none. */
static inline gboolean ps_key_is_uniform(const PsSegmentColumn *column) {
  return column->coding.n_values == 0 ||
         (column->coding.max_code == 0 && !ps_column_is_list(column) &&
          !ps_column_has_gaps(column));
}

/* The same of @key, whose column that is: a day's segment has many times, but one day. */
gboolean ps_key_is_constant(const PsKey *key, const PsSegmentColumn *column, const PsPlan *plan);

/* Whether the @nth key of @grouping adds no cells to a grid. Beside other keys, each code would. */
static inline gboolean ps_key_is_one_digit(const PsGrouping *grouping, guint nth,
                                           const PsSegmentColumn *column, const PsPlan *plan) {
  return grouping->keys->len == 1 ? ps_key_is_constant(ps_grouping_key(grouping, nth), column, plan)
                                  : ps_key_is_uniform(column);
}

/* Opens the inputs of @grouping's keys. */
gboolean ps_keys_open(PsBatch *batch, const PsGrouping *grouping);

void ps_key_apply_to_cells(const PsKey *key, GTimeZone *zone, PsScanCells *cells);

/* Leaves each owner with each of its ordinals once. @cells has owners. */
void ps_scan_cells_drop_repeats(PsScanCells *cells);

/* As ps_batch_cells(), but after ps_key_apply(), and with no match having one value twice. */
PsScanCells ps_key_cells(PsBatch *batch, const PsKey *key, PsValueForm form);

/* A grouping whose keys have so few codes in this segment that, read as the digits of one number,
 * they can index an array. That spares each record a hash lookup. */
typedef struct {
  PsGroups *groups;
  guint32 n_cells;
  const PsCuts *cuts; /* nullable: the cells are runs of its one key's codes */
} PsGrid;

#define PS_NO_GROUP G_MAXUINT32

/* Has @batch read what the cells are made of, which must be open. Returns FALSE if an array would
 * cost more than it saves. */
gboolean ps_grid_init(PsGrid *grid, PsBatch *batch, PsGroups *groups);

/* Returns: each match's cell in the product of @grids, which has several. The last grid's cell is
 * its lowest digit, and no other grid has cuts. */
guint32 *ps_grids_find_cells(const PsGrid *grids, guint n_grids, PsBatch *batch);

/* Replaces each of @cells by its group, which is added if it is new, or by PS_NO_GROUP if a facet
 * leaves it out. */
void ps_grid_find_groups(const PsGrid *grid, const PsBatch *batch, guint32 *cells, guint32 n_cells);

static inline guint32 ps_grid_find_group(const PsGrid *grid, const PsBatch *batch, guint32 cell) {
  ps_grid_find_groups(grid, batch, &cell, 1);
  return cell;
}
