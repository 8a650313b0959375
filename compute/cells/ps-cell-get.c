#include "compute/cells/ps-read-plan.h"
#include "compute/cells/ps-row-reader.h"

static gboolean check_get(PsBlob row, const PsCellQuery *query, GError **error) {
  if (row.length == 0)
    return ps_cell_fail(error, PS_CELL_ERROR_ILLEGAL_ARGUMENT, "Row length is 0; give a row key");
  if (query->max_versions < 1)
    return ps_cell_fail(error, PS_CELL_ERROR_DO_NOT_RETRY,
                        "versions must be positive; ask for 1 or more, not %d",
                        query->max_versions);
  return ps_row_bound_check(row, error) && ps_cell_query_check(query, error);
}

gboolean ps_cell_get(PsCellSource *source, const PsCellTable *table, PsBlob row,
                     const PsCellQuery *query, PsCellFilter *filter, PsRow *found, GError **error) {
  g_auto(PsReadPlan) plan = {0};
  if (!check_get(row, query, error) || !ps_read_plan_init(&plan, query, table, error)) return FALSE;
  PsCellRange range = {
      .first = row,
      .last = row,
      .includes_last = TRUE,
      .families = plan.families,
      .n_families = plan.n_families,
      .names_no_columns = query->n_columns == 0,
      .request = &(PsCellRequest){query, filter, .is_get = TRUE, .n_rows_expected = 1},
  };
  PsCellCursor *cursor = source->open(source, table, &range, error);
  if (cursor == NULL) return FALSE;
  PsRowReader reader = {.cursor = cursor,
                        .range = &range,
                        .query = query,
                        .filter = filter != NULL ? filter->root : NULL};
  if (cursor->next_row(cursor).bytes != NULL)
    ps_row_reader_read(&reader, row, found);
  else
    ps_row_start(found, row);
  return ps_row_reader_close(&reader, error);
}
