/* Half-open ranges of a column's numbers or times, and the keys that stand for them.
 *
 * Keys rise with the values, and each value has exactly one.
 * Threads: immutable once built. */
#pragma once
#include "compute/request/ps-request.h"
#include "storage/schema/ps-schema.h"
#include "storage/value/ps-time.h"

enum { PS_MAX_EDGES = 1000, PS_MIN_BUCKETS = 2, PS_MAX_BUCKETS = 1000 };

typedef struct {
  PsType type;     /* of the column */
  GTimeZone *zone; /* nullable; borrowed */
  /* One of these three is set. */
  PsTimeUnit unit; /* a key is the first hour or date of a period */
  GArray *edges;   /* PsDatum, rising; a key counts those up to the value */
  PsInt128 width;  /* in ordinals, or 1 for doubles; a key counts widths from 0 */
  /* The width of doubles is their quotient, so that 3 times 0.1 can be 0.3. */
  double numerator, denominator;
} PsRanges;

/* Whether @facet asks for ranges, and not for values. */
gboolean ps_ranges_are_wanted(const PsFacetRequest *facet);

/* Whether all that @facet lacks is the interval that ps_ranges_choose_interval() gives. */
gboolean ps_ranges_need_interval(const PsFacetRequest *facet, const PsColumn *column);

/* Returns: (transfer full): the least round interval that cuts [@least, @greatest] into at most
 * @n_buckets, or else the greatest. The values are null if there are none. */
char *ps_ranges_choose_interval(const PsColumn *column, GTimeZone *zone, const PsValue *least,
                                const PsValue *greatest, gint64 n_buckets);

PsRanges *ps_ranges_new(const PsFacetRequest *facet, const PsColumn *column, GTimeZone *zone,
                        GError **error);
void ps_ranges_free(PsRanges *ranges);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsRanges, ps_ranges_free)

gint64 ps_ranges_find(const PsRanges *ranges, gint64 ordinal);
gint64 ps_ranges_next(const PsRanges *ranges, gint64 key);

/* FALSE for the key of doubles so large that the interval is lost in their rounding. */
gboolean ps_ranges_can_show(const PsRanges *ranges, gint64 key);

/* A range has its start but not its end. Each is null where there is none. */
PsValue ps_ranges_start(const PsRanges *ranges, gint64 key);
PsValue ps_ranges_end(const PsRanges *ranges, gint64 key);
PsKind ps_ranges_kind(const PsRanges *ranges);
