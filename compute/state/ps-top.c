#include "compute/state/ps-top.h"

void ps_top_init(PsTop *top, guint64 n_wanted, GCompareDataFunc compare, gpointer data,
                 GDestroyNotify free_item) {
  *top = (PsTop){g_ptr_array_new_with_free_func(free_item), n_wanted, NULL, compare, data};
}

void ps_top_clear(PsTop *top) {
  g_clear_pointer(&top->items, g_ptr_array_unref);
}

void ps_top_empty(PsTop *top) {
  g_ptr_array_set_size(top->items, 0);
  top->last = NULL;
}

void ps_top_add(PsTop *top, gpointer item) {
  g_ptr_array_add(top->items, item);
  if (top->items->len / 2 > top->n_wanted) ps_top_settle(top);
}

static int compare_slots(gconstpointer a, gconstpointer b, gpointer data) {
  const PsTop *top = data;
  return top->compare(*(const gconstpointer *)a, *(const gconstpointer *)b, top->data);
}

void ps_top_settle(PsTop *top) {
  g_ptr_array_sort_with_data(top->items, compare_slots, top);
  if (top->items->len < top->n_wanted) return;
  g_ptr_array_set_size(top->items, (gint)top->n_wanted);
  top->last = top->n_wanted > 0 ? top->items->pdata[top->n_wanted - 1] : NULL;
}
