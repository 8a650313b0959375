#include "compute/view/ps-spelling.h"
#include "compute/view/ps-view-read.h"

static gboolean choose_values(const PsViewSource *source, const PsColumn *column,
                              PsShortlist *shortlist, GError **error) {
  const PsVersion *version = source->view.version;
  g_auto(PsPins) pins = ps_pins_init(source->view.store->cache);
  for (guint i = 0; i < version->placed->len; i++, ps_pins_release(&pins, 0)) {
    const PsPlacedSlice *next = &g_array_index(version->placed, PsPlacedSlice, i);
    if (!ps_shards_have(&source->shards, next->slice.shard) ||
        (i > 0 && next[-1].slice.segment == next->slice.segment))
      continue;
    const PsSegment *segment = ps_read_view_segment(source->view, &next->slice, &pins);
    PsKeyList list;
    if (segment != NULL && ps_key_list_of_values(segment, version->schema, column, &pins, &list))
      ps_shortlist_offer(shortlist, &list, NULL, NULL);
    if (!ps_pins_check(&pins, error) ||
        !ps_limits_check_time(&source->limits, g_get_monotonic_time(), error))
      return FALSE;
  }
  return TRUE;
}

PsViewPage *ps_view_read_values(const PsViewSource *source, const PsViewQuestion *question,
                                GError **error) {
  const PsSchema *schema = source->view.version->schema;
  const PsColumn *column = schema->columns->pdata[question->column];
  g_autofree char *prefix = ps_pair_prefix(schema, column);
  g_auto(PsShortlist) shortlist = ps_shortlist_init(&question->range, prefix, question->most_rows);
  if (!choose_values(source, column, &shortlist, error)) return NULL;
  g_autoptr(GPtrArray) picks = ps_shortlist_ascending(&shortlist);
  PsViewPage *page = ps_view_page_new();
  for (guint i = 0; i < picks->len; i++)
    ps_view_page_add_row(page, ((const PsPick *)picks->pdata[i])->key);
  if (shortlist.is_cut) ps_view_page_end_at(page, ps_shortlist_last(&shortlist));
  return page;
}
