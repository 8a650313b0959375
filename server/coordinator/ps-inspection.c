/* What publishing a version asks of the segments themselves. Each errand is followed by its server.
 */
#include "server/coordinator/ps-coordinator-private.h"
#include "storage/catalog/ps-rewriter.h"
#include "storage/catalog/ps-upsert.h"
#include "storage/shard/ps-inventory.h"

typedef struct {
  PsErrand errand;
  gboolean fits;
  GArray *changed;
  PsRangeFunc visit;
  gpointer data;
} Inspection;

static gboolean inspect(PsCoordinator *coordinator, Inspection *inspection, GError **error) {
  inspection->errand.limits = &(PsLimits){.is_cancelled = &coordinator->is_cancelled};
  inspection->errand.shards = ps_shards_all(coordinator->store->n_shards);
  return ps_coordinator_run(coordinator, &inspection->errand, error);
}

static gboolean take_survey(PsErrand *errand, PsShardSet shards, PsReader *reply, GError **error) {
  Inspection *inspection = (Inspection *)errand;
  while (reply->n_left > 0 && !reply->failed) {
    PsSlice slice = {.segment = ps_take_u64(reply)};
    slice.shard = ps_take_u32(reply);
    inspection->fits &= ps_take_u8(reply);
    reply->failed |= slice.shard >= PS_MAX_SHARDS || !ps_shards_have(&shards, slice.shard);
    for (guint32 n_left = ps_take_u32(reply); n_left > 0 && !reply->failed; n_left--) {
      const char *partition = ps_take_text(reply);
      slice.start = ps_take_u32(reply);
      slice.n_records = ps_take_u32(reply);
      reply->failed |= !g_utf8_validate(partition, -1, NULL);
      if (!reply->failed) inspection->visit(partition, &slice, inspection->data);
    }
  }
  return ps_reader_is_done(reply) || ps_fail_unreadable(error);
}

gboolean ps_coordinator_survey(PsCoordinator *coordinator, const PsSchema *schema,
                               GHashTable *segments, PsRangeFunc visit, gpointer data,
                               gboolean *fits, GError **error) {
  g_autoptr(PsVersion) empty = ps_version_new(schema);
  g_autoptr(GString) question = g_string_new(NULL);
  GHashTableIter next;
  g_hash_table_iter_init(&next, segments);
  for (gpointer id, shard; g_hash_table_iter_next(&next, &id, &shard);) {
    ps_put_u64(question, GPOINTER_TO_SIZE(id));
    ps_put_u32(question, GPOINTER_TO_UINT(shard));
  }
  Inspection inspection = {{"survey", empty, .question = question, .take = take_survey},
                           .fits = TRUE,
                           .visit = visit,
                           .data = data};
  if (!inspect(coordinator, &inspection, error)) return FALSE;
  *fits = inspection.fits;
  return TRUE;
}

static gboolean schema_describes(const PsSchema *schema, const PsSegment *segment) {
  for (guint32 i = 0; i < segment->header.n_columns; i++) {
    const PsStoredColumn *stored = &segment->header.columns[i];
    const PsColumn *column = ps_schema_column(schema, stored->id);
    if (ps_schema_has_dropped(schema, stored->id)) continue;
    if (column == NULL || !ps_segment_fits(segment, column) ||
        (!column->multi && (stored->flags & PS_STORED_REPEATS)))
      return FALSE;
  }
  return TRUE;
}

static gboolean survey_segment(const PsCoordinator *coordinator, const PsSchema *schema,
                               guint shard, guint64 id, GString *reply, GError **error) {
  PsStore *store = coordinator->store;
  /* The shard may have moved here since the segment was added. */
  if (coordinator->cluster != NULL && !ps_cluster_obtain(coordinator->cluster, shard, id, error))
    return FALSE;
  g_auto(PsPins) pins = ps_pins_init(store->cache);
  const PsSegment *segment = ps_segment_get(store->shards[shard], id, &pins);
  if (segment == NULL) return ps_pins_check(&pins, error);
  ps_put_u64(reply, id);
  ps_put_u32(reply, shard);
  ps_put_u8(reply, (guint8)schema_describes(schema, segment));
  ps_put_u32(reply, segment->header.n_ranges);
  for (guint32 i = 0; i < segment->header.n_ranges; i++) {
    const PsSegmentRange *range = &segment->header.ranges[i];
    ps_put_text(reply, range->partition);
    ps_put_u32(reply, range->start);
    ps_put_u32(reply, range->n_records);
  }
  return TRUE;
}

static gboolean serve_survey(const PsServedCall *call, PsReader *question, GString *reply,
                             gpointer data, GError **error) {
  const PsCoordinator *coordinator = data;
  while (question->n_left > 0) {
    guint64 id = ps_take_u64(question);
    guint shard = ps_take_u32(question);
    if (question->failed || shard >= PS_MAX_SHARDS) return ps_fail_unreadable(error);
    if (ps_shards_have(&call->shards, shard) &&
        !survey_segment(coordinator, call->version->schema, shard, id, reply, error))
      return FALSE;
  }
  return TRUE;
}

static gboolean take_fit(PsErrand *errand, G_GNUC_UNUSED PsShardSet shards, PsReader *reply,
                         GError **error) {
  ((Inspection *)errand)->fits &= ps_take_u8(reply);
  return ps_reader_is_done(reply) || ps_fail_unreadable(error);
}

static gboolean check_fit(PsInspector *self, const PsVersion *version, const PsColumn *column,
                          gboolean *fits, GError **error) {
  g_autoptr(GString) question = g_string_new(NULL);
  ps_put_u32(question, column->id);
  Inspection inspection = {{"check_fit", version, .question = question, .take = take_fit},
                           .fits = TRUE};
  if (!inspect(((PsInspection *)self)->coordinator, &inspection, error)) return FALSE;
  *fits = inspection.fits;
  return TRUE;
}

static gboolean serve_check_fit(const PsServedCall *call, PsReader *question, GString *reply,
                                gpointer data, GError **error) {
  PsReadView view = {((PsCoordinator *)data)->store, call->version};
  const PsColumn *column = ps_schema_column(view.version->schema, ps_take_u32(question));
  if (column == NULL) return ps_fail_unreadable(error);
  g_auto(PsPins) pins = ps_pins_init(view.store->cache);
  gboolean fits = TRUE;
  for (guint i = 0; fits && i < view.version->placed->len; i++, ps_pins_release(&pins, 0)) {
    const PsSlice *slice = &g_array_index(view.version->placed, PsPlacedSlice, i).slice;
    gboolean is_previewed = slice->segment == 0;
    if (is_previewed || !ps_shards_have(&call->shards, slice->shard)) continue;
    const PsSegment *segment = ps_read_view_segment(view, slice, &pins);
    if (segment == NULL) return ps_pins_check(&pins, error);
    fits = ps_segment_fits(segment, column);
  }
  ps_put_u8(reply, (guint8)fits);
  return TRUE;
}

static gboolean take_slices(PsErrand *errand, G_GNUC_UNUSED PsShardSet shards, PsReader *reply,
                            GError **error) {
  const Inspection *inspection = (Inspection *)errand;
  while (reply->n_left > 0 && !reply->failed) {
    PsSlice slice = ps_take_slice(reply, ps_shards_count(errand->shards));
    g_array_append_val(inspection->changed, slice);
  }
  return ps_reader_is_done(reply) || ps_fail_unreadable(error);
}

static gboolean upsert(PsInspector *self, const PsVersion *overlap, guint64 serial, GArray *changed,
                       GError **error) {
  g_autoptr(GString) question = g_string_new(NULL);
  ps_put_u64(question, serial);
  Inspection inspection = {{"upsert", overlap, .question = question, .take = take_slices},
                           .changed = changed};
  return inspect(((PsInspection *)self)->coordinator, &inspection, error);
}

static gboolean serve_upsert(const PsServedCall *call, PsReader *question, GString *reply,
                             gpointer data, GError **error) {
  guint64 serial = ps_take_serial(question);
  if (!ps_reader_is_done(question)) return ps_fail_unreadable(error);
  const PsCoordinator *coordinator = data;
  if (coordinator->cluster != NULL && !ps_cluster_expect_files(coordinator->cluster, serial, error))
    return FALSE;
  g_autoptr(GArray) changed = g_array_new(FALSE, FALSE, sizeof(PsSlice));
  if (!ps_upsert(coordinator->store, call->version, call->shards, serial, changed, error))
    return FALSE;
  for (guint i = 0; i < changed->len; i++) ps_put_slice(reply, &g_array_index(changed, PsSlice, i));
  return TRUE;
}

PsInspection ps_inspection_by(PsCoordinator *coordinator) {
  return (PsInspection){{upsert, check_fit}, coordinator};
}

const PsErrandMethod ps_inspection_errands[] = {{"survey", serve_survey, FALSE},
                                                {"check_fit", serve_check_fit, FALSE},
                                                {"upsert", serve_upsert, FALSE},
                                                {0}};
