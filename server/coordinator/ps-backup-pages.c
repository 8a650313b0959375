/* The pages of a backup, fetched from wherever the shards are, one shard at a time. */
#include "server/backup/ps-record-pages.h"
#include "server/backup/ps-steps.h"
#include "server/coordinator/ps-coordinator-private.h"
#include "storage/cells/ps-cell-export.h"

enum { PAGE_BYTES = 1 << 20 };

/* How far a selector table has been read: the indexes of a partition and of one of its slices, and
 * how many of that one's positions are done. */
typedef struct {
  guint32 partition, slice, n_passed;
} Place;

/* Returns: (transfer none): NULL if there is no such place. */
static const PsSlice *slice_at(const PsVersion *version, Place place) {
  if (place.partition >= version->partitions->len) return NULL;
  const GArray *slices = ((const PsPartition *)version->partitions->pdata[place.partition])->slices;
  const PsSlice *slice =
      place.slice < slices->len ? &g_array_index(slices, PsSlice, place.slice) : NULL;
  return slice != NULL && place.n_passed < slice->n_records ? slice : NULL;
}

/* The question is a place. The reply is a run, and then the positions that are done after it. */
static gboolean serve_run(const PsServedCall *call, PsReader *question, GString *reply,
                          gpointer data, GError **error) {
  const PsCoordinator *coordinator = data;
  Place place;
  ps_take(question, &place, sizeof place);
  const PsVersion *version = call->version;
  const PsSlice *slice = version != NULL ? slice_at(version, place) : NULL;
  if (!ps_reader_is_done(question) || slice == NULL || !ps_shards_have(&call->shards, slice->shard))
    return ps_fail_unreadable(error);
  if (!ps_record_run_put(reply, coordinator->store, version->schema,
                         version->partitions->pdata[place.partition], slice, &place.n_passed,
                         error))
    return FALSE;
  ps_put_u32(reply, place.n_passed);
  return TRUE;
}

const PsErrandMethod ps_backup_errands[] = {{"export_records", serve_run, FALSE}, {0}};

typedef struct {
  PsErrand errand;
  Place *place;
  GString *page;
} Fetching;

static gboolean take_run(PsErrand *errand, G_GNUC_UNUSED PsShardSet shards, PsReader *reply,
                         GError **error) {
  const Fetching *fetching = (Fetching *)errand;
  const guint8 *start = reply->next;
  PsRecordRun run;
  if (!ps_record_run_take(reply, &run)) return ps_fail_unreadable(error);
  ps_put(fetching->page, start, (gsize)(reply->next - start));
  fetching->place->n_passed = ps_take_u32(reply);
  return ps_reader_is_done(reply) || ps_fail_unreadable(error);
}

/* Appends the run at @place to @page, and moves on. */
static gboolean fetch_run(PsCoordinator *coordinator, const PsVersion *version, Place *place,
                          GString *page, GError **error) {
  g_autoptr(GString) question = g_string_new_len((const char *)place, sizeof *place);
  PsLimits limits = {.is_cancelled = &coordinator->is_cancelled};
  Fetching fetching = {
      {ps_backup_errands[0].method, version, ps_shards_one(slice_at(version, *place)->shard),
       question, &limits, .take = take_run},
      place,
      page};
  if (!ps_coordinator_run(coordinator, &fetching.errand, error)) return FALSE;
  if (slice_at(version, *place) == NULL) *place = (Place){place->partition, place->slice + 1, 0};
  if (slice_at(version, *place) == NULL) *place = (Place){place->partition + 1, 0, 0};
  return TRUE;
}

gboolean ps_backup_read_records(PsCoordinator *coordinator, const PsVersion *version,
                                PsReader *after, GString *reply, GError **error) {
  Place place = {0};
  if (after->n_left > 0) ps_take(after, &place, sizeof place);
  if (!ps_step_check_read(after, error)) return FALSE;
  gsize start = ps_put_blob_start(reply);
  while (slice_at(version, place) != NULL && reply->len < PAGE_BYTES)
    if (!fetch_run(coordinator, version, &place, reply, error)) return FALSE;
  ps_put_blob_end(reply, start);
  ps_put_blob(reply, slice_at(version, place) != NULL ? (PsBlob){(guint8 *)&place, sizeof place}
                                                      : (PsBlob){0});
  return TRUE;
}

/* Otherwise what was read may have lost cells, or gained some that its descriptor has no family
 * for. A family that is added takes a new id. */
static gboolean check_unaltered(PsCells *cells, const PsCellTable *table, GError **error) {
  g_autoptr(PsCellTable) now = ps_cells_table(cells, table->name, NULL);
  return (now != NULL && now->id == table->id && now->last_family_id == table->last_family_id &&
          now->families->len == table->families->len) ||
         ps_fail(error, PS_ERROR_CONFLICT,
                 "it was deleted or truncated, or its column families changed, while it was read; "
                 "run the backup again");
}

/* A place is a u32 shard, and then a place in that. */
gboolean ps_backup_read_cells(PsCoordinator *coordinator, PsCells *cells, const PsCellTable *table,
                              PsReader *after, GString *reply, GError **error) {
  guint shard = after->n_left > 0 ? ps_take_u32(after) : 0, n_shards = coordinator->store->n_shards;
  PsBlob within = {after->next, after->n_left};
  if (after->failed || shard >= n_shards) return ps_step_fail_unreadable(error);
  if (!(coordinator->cluster != NULL
            ? ps_cluster_cells_export(coordinator->cluster_cells, shard, table, within, reply,
                                      error)
            : ps_cells_export(cells, shard, table, within, reply, error)) ||
      (coordinator->cluster != NULL && !ps_cluster_refresh(coordinator->cluster, error)) ||
      !check_unaltered(cells, table, error))
    return FALSE;

  PsReader given = ps_reader_of_string(reply);
  ps_take_blob(&given);
  gsize page_end = reply->len - given.n_left;
  PsBlob reached = ps_take_blob(&given);
  if (!ps_reader_is_done(&given)) return ps_fail_unreadable(error);
  if (reached.bytes == NULL) shard++;
  g_autoptr(GString) next = g_string_new(NULL);
  ps_put_u32(next, shard);
  ps_blob_append(next, reached);
  ps_put_blob(g_string_truncate(reply, page_end),
              shard < n_shards ? ps_blob_of_string(next) : (PsBlob){0});
  return TRUE;
}
