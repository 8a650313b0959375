/* The next keys of a scan, gathered from any number of PsKeyLists. It takes them one at a time, so
 * a table's lists never have to be in memory together. Threads: one at a time. */
#pragma once
#include "compute/view/ps-key-list.h"
#include "storage/cells/ps-cell-cursor.h"

enum { PS_MOST_KEY_BYTES = 2 << 20 }; /* in one shortlist */

/* Negative, zero or positive as a walk of @range meets @key before it begins, within it, or after
 * it has ended. */
int ps_range_place(const PsCellRange *range, PsBlob key);

typedef struct {
  const PsSlice *slice; /* these two are set for a record */
  guint32 position;
  char key[]; /* with its prefix */
} PsPick;

typedef struct {
  GTree *picks;    /* PsPick by key, in the order of the walk */
  gboolean is_cut; /* it left out some that come after its last */

  /* private */
  const PsCellRange *range;
  guint most_keys;
  gsize n_bytes, prefix_bytes;
  GString *key;
} PsShortlist;

/* Will keep the first @most_keys within @range, which it borrows, or fewer if they are long. Each
 * key that it is offered stands for @prefix and that key. */
PsShortlist ps_shortlist_init(const PsCellRange *range, const char *prefix, guint most_keys);
void ps_shortlist_clear(PsShortlist *shortlist);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PsShortlist, ps_shortlist_clear)

/* If @list is of records, they are @slice's, and @dead (nullable) is its mask. */
void ps_shortlist_offer(PsShortlist *shortlist, const PsKeyList *list, const PsSlice *slice,
                        const guint64 *dead);

/* Returns: (transfer container): the PsPicks, in ascending order. */
GPtrArray *ps_shortlist_ascending(const PsShortlist *shortlist);

/* Returns: (transfer none): the last key of the walk. There must be one. */
const char *ps_shortlist_last(const PsShortlist *shortlist);
