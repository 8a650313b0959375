/* The last step of a view: its order, its page and its columns. */
#include "compute/language/ps-syntax.h"
#include "server/joins/ps-relation.h"
#include "server/joins/ps-section.h"

#define CONSTANT G_MAXUINT /* in place of a column */

typedef struct {
  guint column;
  int sign;
} SortKey;

typedef struct {
  const PsRows *rows;
  const GArray *keys; /* SortKey */
} Order;

static int compare_values(const PsValue *a, const PsValue *b) {
  if (a->type.kind != PS_LIST && b->type.kind != PS_LIST) return ps_value_compare(a, b);
  guint n_a = a->type.kind == PS_LIST ? a->n_items : 1;
  guint n_b = b->type.kind == PS_LIST ? b->n_items : 1;
  for (guint i = 0; i < MIN(n_a, n_b); i++) {
    int order = compare_values(a->type.kind == PS_LIST ? &a->items[i] : a,
                               b->type.kind == PS_LIST ? &b->items[i] : b);
    if (order != 0) return order;
  }
  return (n_a > n_b) - (n_a < n_b);
}

static int compare_rows(gconstpointer first, gconstpointer second, gpointer data) {
  const Order *order = data;
  for (guint i = 0; i < order->keys->len; i++) {
    SortKey key = g_array_index(order->keys, SortKey, i);
    const PsValue *a = ps_rows_cell(order->rows, *(const guint *)first, key.column);
    const PsValue *b = ps_rows_cell(order->rows, *(const guint *)second, key.column);
    int outcome = a->type.kind == PS_NULL || b->type.kind == PS_NULL
                      ? ps_value_compare(a, b)
                      : key.sign * compare_values(a, b);
    if (outcome != 0) return outcome;
  }
  return 0;
}

/* Names the columns of @page. Returns: (transfer full): the column of @rows for each, or NULL. */
static guint *choose_columns(const PsRows *rows, const GPtrArray *items, PsRows *page,
                             GError **error) {
  guint width = items->len > 0 ? items->len : rows->names->len;
  g_autofree guint *from = g_new0(guint, width);
  for (guint i = 0; i < width; i++) {
    const PsColumnItem *item = items->len > 0 ? items->pdata[i] : NULL;
    from[i] = item != NULL ? CONSTANT : i;
    if (item != NULL && !item->is_constant && !ps_relation_find(rows, item->what, &from[i], error))
      return NULL;
    ps_rows_add_column(page, item != NULL ? item->name : rows->names->pdata[i],
                       from[i] == CONSTANT ? PS_TEXT : g_array_index(rows->kinds, PsKind, from[i]));
  }
  return g_steal_pointer(&from);
}

/* Returns: (transfer full): the numbers of the rows, in order; or NULL. */
static GArray *sort(const PsRows *rows, GStrv names, const PsRows *page, const guint *from,
                    GError **error) {
  g_autoptr(GArray) keys = g_array_new(FALSE, FALSE, sizeof(SortKey));
  for (; *names != NULL; names++) {
    SortKey key = {.sign = **names == '-' ? -1 : 1};
    g_autofree char *name = ps_syntax_unquote(*names + (key.sign < 0));
    if (ps_relation_find(page, name, &key.column, NULL))
      key.column = from[key.column];
    else if (!ps_relation_find(rows, name, &key.column, error))
      return NULL;
    if (key.column != CONSTANT) g_array_append_val(keys, key);
  }
  GArray *numbers = g_array_sized_new(FALSE, FALSE, sizeof(guint), ps_rows_count(rows));
  for (guint row = 0; row < ps_rows_count(rows); row++) g_array_append_val(numbers, row);
  g_array_sort_with_data(numbers, compare_rows, &(Order){rows, keys}); /* it is stable */
  return numbers;
}

const PsRows *ps_relation_arrange(PsWorkbench *bench, const PsRows *rows, const PsArrangement *how,
                                  GError **error) {
  PsRows *page = ps_workbench_keep(bench, ps_rows_new());
  g_autofree guint *from = choose_columns(rows, how->columns, page, error);
  g_autoptr(GArray) numbers = from != NULL ? sort(rows, how->order_by, page, from, error) : NULL;
  if (numbers == NULL) return NULL;
  page->n_total = numbers->len;
  guint first = (guint)MIN(how->offset, numbers->len);
  guint n_rows = (guint)MIN((guint64)how->limit, numbers->len - first);
  if (!ps_workbench_reserve(bench, (gsize)n_rows * page->names->len, error)) return NULL;
  for (guint row = first; row < first + n_rows; row++) {
    for (guint i = 0; i < page->names->len; i++) {
      PsValue cell = from[i] == CONSTANT
                         ? ps_value_text(((PsColumnItem *)how->columns->pdata[i])->what)
                         : *ps_rows_cell(rows, g_array_index(numbers, guint, row), from[i]);
      g_array_append_val(page->cells, cell);
    }
  }
  return page;
}
