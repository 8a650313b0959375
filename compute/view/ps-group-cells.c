#include "compute/view/ps-group-cells.h"

#include "compute/nested/ps-frame.h"

gboolean ps_group_cells_prepare(PsGroupCells *cells, const PsViewSource *source,
                                const GPtrArray *fields, GError **error) {
  for (guint i = 0; i < fields->len; i++) {
    const PsColumn *field = fields->pdata[i];
    if (!ps_field_is_group(field)) continue;
    if (cells->request == NULL) ps_request_want_records(cells->request = ps_request_new());
    g_ptr_array_add(cells->request->records->columns, g_strdup(field->name));
  }
  if (cells->request == NULL) return TRUE;
  cells->plan = ps_plan_new(cells->request, NULL, source->view.version->schema, error);
  if (cells->plan == NULL) return FALSE;
  cells->run = ps_run_new(cells->plan, source->view, source->kernels, &source->limits);
  return TRUE;
}

void ps_group_cells_clear(PsGroupCells *cells) {
  g_clear_pointer(&cells->run, ps_run_free);
  g_clear_pointer(&cells->plan, ps_plan_free);
  g_clear_pointer(&cells->request, ps_request_free);
}

const PsValue *ps_group_cells_read(const PsGroupCells *cells, const PsColumn *group,
                                   const PsSegment *segment, const guint32 *positions,
                                   guint32 n_records, PsPins *pins) {
  guint nth = 0;
  g_ptr_array_find_with_equal_func(cells->request->records->columns, group->name, g_str_equal,
                                   &nth);
  const PsDerived *shown = ps_column_derived(cells->plan->record_columns->pdata[nth]);
  PsFrame *frame = ps_frame_new(cells->run, segment, pins, positions, n_records);
  const PsValue *values;
  return ps_frame_show(frame, shown->expr, NULL, &values) ? values : NULL;
}
