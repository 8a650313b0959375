#include "compute/view/ps-shortlist.h"

int ps_range_place(const PsCellRange *range, PsBlob key) {
  if (range->first.length > 0) {
    int ahead = range->is_reversed ? ps_blob_compare(range->first, key)
                                   : ps_blob_compare(key, range->first);
    if (ahead < 0 || (ahead == 0 && range->excludes_first)) return -1;
  }
  if (range->last.length == 0) return 0;
  int ahead =
      range->is_reversed ? ps_blob_compare(range->last, key) : ps_blob_compare(key, range->last);
  return ahead > 0 || (ahead == 0 && !range->includes_last);
}

static int compare_as_walked(gconstpointer a, gconstpointer b, gpointer range) {
  return ((const PsCellRange *)range)->is_reversed ? strcmp(b, a) : strcmp(a, b);
}

PsShortlist ps_shortlist_init(const PsCellRange *range, const char *prefix, guint most_keys) {
  return (PsShortlist){.picks = g_tree_new_full(compare_as_walked, (gpointer)range, NULL, g_free),
                       .range = range,
                       .most_keys = most_keys,
                       .prefix_bytes = strlen(prefix),
                       .key = g_string_new(prefix)};
}

void ps_shortlist_clear(PsShortlist *shortlist) {
  g_tree_unref(shortlist->picks);
  g_string_free(shortlist->key, TRUE);
}

const char *ps_shortlist_last(const PsShortlist *shortlist) {
  return g_tree_node_key(g_tree_node_last(shortlist->picks));
}

/* Returns: the index in @list of the key that a walk meets at @step. */
static guint32 index_at(const PsShortlist *shortlist, const PsKeyList *list, guint32 step) {
  return shortlist->range->is_reversed ? list->n_keys - 1 - step : step;
}

/* Leaves the whole key in shortlist->key. */
static int place_step(PsShortlist *shortlist, const PsKeyList *list, guint32 step) {
  g_string_truncate(shortlist->key, shortlist->prefix_bytes);
  g_string_append(shortlist->key, list->keys[index_at(shortlist, list, step)].text);
  return ps_range_place(shortlist->range, ps_blob_of_string(shortlist->key));
}

static guint32 find_first_step(PsShortlist *shortlist, const PsKeyList *list) {
  guint32 from = 0, to = list->n_keys;
  while (from < to) {
    guint32 middle = from + (to - from) / 2;
    if (place_step(shortlist, list, middle) < 0)
      from = middle + 1;
    else
      to = middle;
  }
  return from;
}

static gboolean is_past_cut(const PsShortlist *shortlist) {
  return shortlist->is_cut && compare_as_walked(shortlist->key->str, ps_shortlist_last(shortlist),
                                                (gpointer)shortlist->range) >= 0;
}

static void keep_key(PsShortlist *shortlist, const PsSlice *slice, guint32 position) {
  const GString *key = shortlist->key;
  if (slice == NULL && g_tree_lookup(shortlist->picks, key->str) != NULL) return;
  PsPick *pick = g_malloc(sizeof *pick + key->len + 1);
  pick->slice = slice;
  pick->position = position;
  memcpy(pick->key, key->str, key->len + 1);
  g_tree_replace(shortlist->picks, pick->key, pick);
  shortlist->n_bytes += key->len;

  for (guint n_keys = (guint)g_tree_nnodes(shortlist->picks);
       n_keys > shortlist->most_keys || (n_keys > 1 && shortlist->n_bytes > PS_MOST_KEY_BYTES);
       n_keys--) {
    const char *last = ps_shortlist_last(shortlist);
    shortlist->n_bytes -= strlen(last);
    g_tree_remove(shortlist->picks, last);
    shortlist->is_cut = TRUE;
  }
}

void ps_shortlist_offer(PsShortlist *shortlist, const PsKeyList *list, const PsSlice *slice,
                        const guint64 *dead) {
  for (guint32 step = find_first_step(shortlist, list);
       step < list->n_keys && place_step(shortlist, list, step) == 0 && !is_past_cut(shortlist);
       step++) {
    guint32 position = slice != NULL ? list->positions[index_at(shortlist, list, step)] : 0;
    if (slice == NULL || dead == NULL ||
        !ps_bits_get(dead, position - ps_slice_first_word(slice) * 64))
      keep_key(shortlist, slice, position);
  }
}

GPtrArray *ps_shortlist_ascending(const PsShortlist *shortlist) {
  GPtrArray *picks = g_ptr_array_sized_new((guint)g_tree_nnodes(shortlist->picks));
  gboolean is_reversed = shortlist->range->is_reversed;
  for (GTreeNode *node = (is_reversed ? g_tree_node_last : g_tree_node_first)(shortlist->picks);
       node != NULL; node = (is_reversed ? g_tree_node_previous : g_tree_node_next)(node))
    g_ptr_array_add(picks, g_tree_node_value(node));
  return picks;
}
