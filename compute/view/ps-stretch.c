#include "compute/view/ps-stretch.h"

#include <stdlib.h>

#include "compute/scan/ps-locate.h"
#include "storage/segment/ps-column-reader.h"
#include "storage/segment/ps-memory-segment.h"

PsStretches ps_stretches_of(PsReadView view, const PsPartition *partition) {
  const PsVersion *edition = view.version->base;
  const PsPartition *stored =
      edition != NULL ? ps_version_find_partition(edition, partition->name) : partition;
  guint n_stored = stored != NULL ? stored->slices->len : 0;
  return (PsStretches){view.version, partition, stored != NULL ? stored->slices : NULL, n_stored,
                       n_stored + (edition != NULL ? view.store->n_shards : 0)};
}

PsStretch ps_stretch_at(const PsStretches *stretches, guint nth) {
  if (nth >= stretches->n_stored) return (PsStretch){nth - stretches->n_stored, G_MAXINT32};
  const PsSlice *slice = &g_array_index(stretches->stored, PsSlice, nth);
  return (PsStretch){slice->shard, slice->n_records};
}

static gboolean is_in_memory_of(const PsSlice *slice, guint shard) {
  return slice->shard == shard && ps_id_is_of_memory(slice->segment);
}

guint32 ps_stretch_count(const PsStretches *stretches, guint nth) {
  PsStretch stretch = ps_stretch_at(stretches, nth);
  if (nth < stretches->n_stored) return stretch.most_records;
  const GArray *slices = stretches->partition->slices;
  guint32 n_records = 0;
  for (guint i = 0; i < slices->len; i++) {
    const PsSlice *slice = &g_array_index(slices, PsSlice, i);
    if (is_in_memory_of(slice, stretch.shard)) n_records += ps_slice_n_live(slice);
  }
  return n_records;
}

PsLocated ps_located_init(void) {
  return (PsLocated){g_array_new(FALSE, FALSE, sizeof(guint32)), g_ptr_array_new()};
}

void ps_located_clear(PsLocated *located) {
  g_array_unref(located->positions);
  g_ptr_array_unref(located->slices);
}

const PsSlice *ps_located_span(const PsLocated *located, guint32 first, guint32 *n_records) {
  if (located->slices->len == 1) return located->slices->pdata[0];
  gpointer *slices = located->slices->pdata + first;
  for (guint32 i = 1; i < *n_records; i++)
    if (slices[i] != slices[0]) *n_records = i;
  return slices[0];
}

static int compare_placed(const void *slice, const void *placed) {
  return ps_slice_compare(slice, &((const PsPlacedSlice *)placed)->slice);
}

/* The version has the slice with the mask of its writes, unless they left none of it. */
static gboolean locate_stored(const PsVersion *version, const PsSlice *stored, PsRun *run,
                              PsLocated *located, GError **error) {
  PsPlacedSlice *placed =
      bsearch(stored, version->placed->data, version->placed->len, sizeof *placed, compare_placed);
  if (placed == NULL) return TRUE;
  g_ptr_array_add(located->slices, &placed->slice);
  return ps_locate(run, &placed->slice, located->positions, error);
}

typedef struct {
  gint64 id;
  PsSlice *slice;
  guint32 position;
} Match;

static int compare_ids(gconstpointer left, gconstpointer right) {
  const Match *a = left, *b = right;
  return (a->id > b->id) - (a->id < b->id);
}

static gboolean add_matches(PsRun *run, PsSlice *slice, GArray *matches, GError **error) {
  g_autoptr(GArray) positions = g_array_new(FALSE, FALSE, sizeof(guint32));
  if (!ps_locate(run, slice, positions, error)) return FALSE;
  g_auto(PsPins) pins = ps_pins_init(run->view.store->cache);
  const PsSchema *schema = run->view.version->schema;
  const PsSegment *segment = ps_read_view_segment(run->view, slice, &pins);
  if (segment == NULL) return ps_pins_check(&pins, error);
  PsColumnReader reader = ps_column_reader_init(
      segment, ps_schema_column(schema, ps_schema_record_id_column(schema)), &pins);
  for (guint i = 0; i < positions->len; i++) {
    guint32 position = g_array_index(positions, guint32, i);
    PsDatum id;
    if (!ps_column_reader_read_one(&reader, position, &id)) break;
    g_array_append_vals(matches, &(Match){id.ordinal, slice, position}, 1);
  }
  return ps_pins_check(&pins, error);
}

static gboolean locate_in_memory(const GArray *slices, guint shard, PsRun *run, PsLocated *located,
                                 GError **error) {
  g_autoptr(GArray) matches = g_array_new(FALSE, FALSE, sizeof(Match));
  for (guint i = 0; i < slices->len; i++) {
    PsSlice *slice = &g_array_index(slices, PsSlice, i);
    if (is_in_memory_of(slice, shard) && !add_matches(run, slice, matches, error)) return FALSE;
  }
  g_array_sort(matches, compare_ids);
  for (guint i = 0; i < matches->len; i++) {
    const Match *match = &g_array_index(matches, Match, i);
    g_array_append_vals(located->positions, &match->position, 1);
    g_ptr_array_add(located->slices, match->slice);
  }
  return TRUE;
}

gboolean ps_stretch_locate(const PsStretches *stretches, guint nth, PsRun *run, PsLocated *located,
                           GError **error) {
  g_array_set_size(located->positions, 0);
  g_ptr_array_set_size(located->slices, 0);
  return nth < stretches->n_stored
             ? locate_stored(stretches->version, &g_array_index(stretches->stored, PsSlice, nth),
                             run, located, error)
             : locate_in_memory(stretches->partition->slices, nth - stretches->n_stored, run,
                                located, error);
}
