/* The first so many of a stream of items. It collects twice that many, then sorts and cuts, so most
 * items cost one comparison. Threads: one at a time. */
#pragma once
#include <glib.h>

typedef struct {
  GPtrArray *items; /* in order after ps_top_settle() */
  guint64 n_wanted;
  gconstpointer last; /* nullable: nothing after it is wanted */
  GCompareDataFunc compare;
  gpointer data;
} PsTop;

/* @compare takes two items, and must find no two equal. @free_item is nullable. */
void ps_top_init(PsTop *top, guint64 n_wanted, GCompareDataFunc compare, gpointer data,
                 GDestroyNotify free_item);
void ps_top_clear(PsTop *top);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PsTop, ps_top_clear)

static inline gboolean ps_top_wants(const PsTop *top, gconstpointer item) {
  return top->last != NULL ? top->compare(item, top->last, top->data) < 0 : top->n_wanted > 0;
}

/* Takes over @item, which is not NULL. */
void ps_top_add(PsTop *top, gpointer item);
void ps_top_settle(PsTop *top);
void ps_top_empty(PsTop *top);

/* Settles it, if that gives it its first @last. */
static inline void ps_top_find_last(PsTop *top) {
  if (top->last == NULL && top->items->len >= top->n_wanted) ps_top_settle(top);
}
