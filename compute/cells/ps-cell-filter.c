#include "compute/cells/filters/ps-filter-kinds.h"

typedef struct {
  gpointer data;
  GDestroyNotify free;
} Holding;

PsCellFilter *ps_cell_filter_new(void) {
  PsCellFilter *filter = g_new(PsCellFilter, 1);
  *filter = (PsCellFilter){.holdings = g_array_new(FALSE, FALSE, sizeof(Holding)),
                           .n_bytes = sizeof *filter};
  return filter;
}

void ps_cell_filter_free(PsCellFilter *filter) {
  if (filter == NULL) return;
  for (guint i = 0; i < filter->holdings->len; i++) {
    const Holding *holding = &g_array_index(filter->holdings, Holding, i);
    holding->free(holding->data);
  }
  g_array_unref(filter->holdings);
  g_free(filter);
}

gpointer ps_cell_filter_hold(PsCellFilter *owner, gpointer data, GDestroyNotify free,
                             gsize n_bytes) {
  Holding holding = {data, free};
  g_array_append_val(owner->holdings, holding);
  owner->n_bytes += sizeof holding + n_bytes;
  return data;
}

gpointer ps_cell_filter_allocate(PsCellFilter *owner, gsize n_bytes) {
  return ps_cell_filter_hold(owner, g_malloc0(MAX(n_bytes, 1)), g_free, n_bytes);
}

PsBlob ps_cell_filter_keep(PsCellFilter *owner, PsBlob blob) {
  if (blob.bytes == NULL) return blob;
  return (PsBlob){memcpy(ps_cell_filter_allocate(owner, blob.length), blob.bytes, blob.length),
                  blob.length};
}

gpointer ps_filter_new(PsCellFilter *owner, const PsFilterClass *class, gsize n_bytes) {
  PsFilterNode *filter = ps_cell_filter_allocate(owner, n_bytes);
  filter->class = class;
  filter->traits = class->traits;
  return filter;
}

void ps_filter_adopt(PsCellFilter *owner, PsFilterNode *parent, PsFilterNode *const *children,
                     guint n_children) {
  parent->children = ps_cell_filter_allocate(owner, n_children * sizeof *children);
  parent->n_children = n_children;
  for (guint i = 0; i < n_children; i++) {
    parent->children[i] = children[i];
    parent->traits |= children[i]->traits;
  }
}

void ps_filter_reverse(PsFilterNode *filter) {
  filter->is_reversed = TRUE;
  if (filter->class->hides_direction) return;
  for (guint i = 0; i < filter->n_children; i++) ps_filter_reverse(filter->children[i]);
}

/* A node that has ended is asked fewer questions than one that is just ending, which shows unless
 * the whole filter ends with it. */
gboolean ps_filter_is_divisible(const PsFilterNode *filter) {
  if (filter->traits & (PS_FILTER_COUNTS_ROWS | PS_FILTER_RECALLS_ROWS)) return FALSE;
  if (!(filter->traits & PS_FILTER_ENDS_AT_KEY)) return TRUE;
  for (guint i = 0; i < filter->n_children; i++)
    if (!filter->class->ends_with_any_child || !ps_filter_is_divisible(filter->children[i]))
      return FALSE;
  return TRUE;
}

void ps_filter_forget_row(PsFilterNode *filter) {
  filter->tally = 0;
  for (guint i = 0; i < filter->n_children; i++) ps_filter_forget_row(filter->children[i]);
}

gboolean ps_filter_name_rows(const PsFilterNode *filter, GArray *keys) {
  if (filter->class->name_rows != NULL) return filter->class->name_rows(filter, keys);
  gboolean keeps_to_named = FALSE;
  for (guint i = 0; i < filter->n_children; i++)
    keeps_to_named |= ps_filter_name_rows(filter->children[i], keys);
  return keeps_to_named;
}

gboolean ps_cell_filter_name_rows(const PsCellFilter *filter, GArray *keys) {
  return filter != NULL && ps_filter_name_rows(filter->root, keys);
}

gboolean ps_filter_check_count(const char *name, gint64 number, GError **error) {
  return number >= 0 || ps_cell_fail(error, PS_CELL_ERROR_ILLEGAL_ARGUMENT,
                                     "%s is %" G_GINT64_FORMAT "; give 0 or more", name, number);
}

gboolean ps_filter_check_length(PsBlob source, GError **error) {
  return source.length <= PS_MAX_FILTER_BYTES ||
         ps_cell_fail(error, PS_CELL_ERROR_ILLEGAL_ARGUMENT,
                      "the filter has %zu bytes, and can have %d; split it over several reads",
                      source.length, PS_MAX_FILTER_BYTES);
}

PsCellFilter *ps_cell_filter_while_prefix(PsBlob prefix) {
  PsCellFilter *filter = ps_cell_filter_new();
  filter->root = ps_filter_while(filter, ps_filter_prefix(filter, prefix));
  return filter;
}
