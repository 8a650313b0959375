/* Radix sorts, for putting large states in order before they travel. Threads: any. */
#pragma once
#include <glib.h>

typedef struct {
  guint64 key;
  union {
    guint64 count;
    const char *text;
  };
} PsSortItem;

void ps_sort_by_key(PsSortItem *items, gsize n_items);

/* As strcmp() orders. Overwrites the keys. */
void ps_sort_by_text(PsSortItem *items, gsize n_items);
