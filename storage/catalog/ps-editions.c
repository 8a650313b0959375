#include "storage/catalog/ps-editions.h"

/* Each holds on to the segments that compaction has since replaced. */
enum { MOST_BETWEEN = 16 };

static const PsVersion *at(const GPtrArray *editions, guint index) {
  return editions->pdata[index];
}

static gint64 folded_at(const GPtrArray *editions, guint index) {
  return at(editions, index)->live.folded_us;
}

static gboolean has_newer(const GPtrArray *editions, guint index) {
  return index > 0 &&
         at(editions, index - 1)->change.version == at(editions, index)->change.version;
}

static gboolean is_between(const GPtrArray *editions, guint index) {
  return has_newer(editions, index) && index + 1 < editions->len && has_newer(editions, index + 1);
}

/* Returns: the edition whose loss leaves the shortest gap, if there are too many; else 0. */
static guint find_most_crowded(const GPtrArray *editions) {
  guint n_between = 0, chosen = 0;
  gint64 least_gap_us = G_MAXINT64;
  for (guint i = 1; i < editions->len; i++) {
    if (!is_between(editions, i)) continue;
    n_between++;
    gint64 gap_us = folded_at(editions, i - 1) - folded_at(editions, i + 1);
    if (gap_us < least_gap_us) chosen = i;
    least_gap_us = MIN(least_gap_us, gap_us);
  }
  return n_between > MOST_BETWEEN ? chosen : 0;
}

gboolean ps_editions_prune(GPtrArray *editions, gint64 horizon_us) {
  guint n_before = editions->len;
  for (guint i = editions->len; i-- > 1;) {
    gboolean is_same_as_newer =
        has_newer(editions, i) && folded_at(editions, i - 1) == folded_at(editions, i);
    if (is_same_as_newer || (is_between(editions, i) && folded_at(editions, i - 1) <= horizon_us))
      g_ptr_array_remove_index(editions, i);
  }
  for (guint crowded; (crowded = find_most_crowded(editions)) != 0;)
    g_ptr_array_remove_index(editions, crowded);
  return editions->len < n_before;
}

gint64 ps_editions_first_needed(const GPtrArray *editions, gint64 horizon_us) {
  guint i = 0;
  while (i + 1 < editions->len && folded_at(editions, i) > horizon_us) i++;
  return MIN(folded_at(editions, i), horizon_us);
}

const PsVersion *ps_editions_find(const GPtrArray *editions, guint64 number, gint64 position_us) {
  for (guint i = 0; i < editions->len; i++)
    if (at(editions, i)->change.version == number && folded_at(editions, i) <= position_us)
      return at(editions, i);
  return NULL;
}
