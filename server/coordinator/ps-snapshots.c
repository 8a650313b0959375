/* Choosing what a read sees: an edition and, of a live table, a position in each shard's journal.
 */
#include "server/coordinator/ps-live-private.h"
#include "storage/catalog/ps-editions.h"

enum { POSITION_BASE = 16 };

/* The writes so far, but none after @until_us. */
static PsVersion *snapshot_until(PsCoordinator *coordinator, const PsVersion *edition,
                                 gint64 until_us, gboolean allow_stale, gboolean *is_stale,
                                 GError **error) {
  if (!ps_version_is_live(edition) || until_us <= edition->live.folded_us)
    return ps_version_ref(edition);
  if (!ps_store_check_journals(coordinator->store, error)) return NULL;
  guint n_shards = coordinator->store->n_shards;
  PsJournalHead heads[PS_MAX_SHARDS];
  if (!ps_journals_read_heads(coordinator->journals, edition->table_id, ps_shards_all(n_shards),
                              PS_UP_TO_DATE, 0, heads, NULL, allow_stale ? NULL : error)) {
    if (!allow_stale ||
        !ps_journals_read_heads(coordinator->journals, edition->table_id, ps_shards_all(n_shards),
                                PS_HOWEVER_OLD, 0, heads, NULL, error))
      return NULL;
    *is_stale = TRUE;
  }
  gint64 positions[PS_MAX_SHARDS];
  for (guint i = 0; i < n_shards; i++) positions[i] = MIN(heads[i].last_us, until_us);
  return ps_version_at(edition, positions, n_shards);
}

PsVersion *ps_coordinator_snapshot(PsCoordinator *coordinator, const PsVersion *version,
                                   gboolean allow_stale, gboolean *is_stale, GError **error) {
  return snapshot_until(coordinator, version, G_MAXINT64, allow_stale, is_stale, error);
}

/* Writes that follow a load must not be seen over the version before it. */
static PsVersion *read_latest(PsCoordinator *coordinator, const char *table, gboolean allow_stale,
                              gboolean *is_stale, GError **error) {
  g_autoptr(PsVersion) edition = ps_catalog_version(coordinator->catalog, table, 0, error);
  while (edition != NULL && ps_version_is_live(edition)) {
    g_autoptr(PsVersion) snapshot =
        ps_coordinator_snapshot(coordinator, edition, allow_stale, is_stale, error);
    if (snapshot == NULL) return NULL;
    ps_version_unref(edition);
    edition = ps_catalog_version(coordinator->catalog, table, 0, error);
    if (edition != NULL && edition->table_id == snapshot->table_id &&
        edition->change.version == snapshot->change.version)
      return g_steal_pointer(&snapshot);
  }
  return g_steal_pointer(&edition);
}

static PsVersion *fail_too_old(const char *table, const char *what, gint64 since_us,
                               GTimeZone *zone, const char *remedy, GError **error) {
  PsValue oldest = ps_value_from_ordinal((PsType){PS_TIMESTAMP, 0}, since_us, zone);
  g_autofree char *since = ps_value_to_text(&oldest);
  ps_set_error(error, PS_ERROR_NOT_FOUND, "table \"%s\" keeps no %s that old; give %s or later%s",
               table, what, since, remedy);
  return NULL;
}

/* A date alone means the end of that day. */
static PsVersion *read_at_time(PsCoordinator *coordinator, const char *table, const PsIsoTime *time,
                               gboolean allow_stale, gboolean *is_stale, GError **error) {
  g_autoptr(GPtrArray) editions = ps_catalog_editions(coordinator->catalog, table, error);
  if (editions == NULL) return NULL;
  const PsVersion *latest = editions->pdata[0];
  GTimeZone *zone = latest->schema->zone;
  gint64 instant = time->has_time ? ps_iso_time_to_instant(time, zone)
                                  : ps_instant_from_wall(time->wall + G_TIME_SPAN_DAY, zone) - 1;
  guint first = 0;
  while (first + 1 < editions->len &&
         ((const PsVersion *)editions->pdata[first])->change.time_us > instant)
    first++;
  const PsVersion *version = editions->pdata[first];
  if (version->change.time_us > instant)
    return fail_too_old(table, "version", version->change.time_us, zone, "", error);
  if (ps_version_is_live(version) && instant > version->live.since_us &&
      instant < ps_version_horizon(latest))
    return fail_too_old(table, "record of writes", ps_version_horizon(latest), zone,
                        ", or a version's number", error);
  /* Up to when the table became live, its first edition is the one. */
  const PsVersion *edition =
      ps_editions_find(editions, version->change.version, MAX(instant, version->live.since_us));
  if (edition == NULL)
    return fail_too_old(table, "state", version->live.folded_us, zone, "", error);
  return snapshot_until(coordinator, edition, instant, allow_stale, is_stale, error);
}

/* Another coordinator may have named the version a moment before this one hears of it. */
static PsVersion *read_numbered(PsCoordinator *coordinator, const char *table, guint64 number,
                                GError **error) {
  PsVersion *version = ps_catalog_version(coordinator->catalog, table, number, NULL);
  if (version != NULL) return version;
  if (coordinator->cluster != NULL && ps_coordinator_confirm(coordinator))
    ps_cluster_refresh(coordinator->cluster, NULL);
  return ps_catalog_version(coordinator->catalog, table, number, error);
}

/* "VERSION@LEAST", and for each shard "." and how far past the least position it is, in hex. */
char *ps_snapshot_name(const PsVersion *version, guint n_shards) {
  if (!ps_version_is_live(version)) return NULL;
  const gint64 *positions = version->base != NULL ? (const gint64 *)version->positions->data : NULL;
  gint64 least_us = positions != NULL ? positions[0] : version->live.folded_us;
  for (guint i = 0; positions != NULL && i < n_shards; i++) least_us = MIN(least_us, positions[i]);
  GString *name = g_string_new(NULL);
  g_string_printf(name, "%" G_GUINT64_FORMAT "@%" G_GINT64_MODIFIER "x", version->change.version,
                  least_us);
  for (guint i = 0; i < n_shards; i++)
    g_string_append_printf(name, ".%" G_GINT64_MODIFIER "x",
                           positions != NULL ? positions[i] - least_us : 0);
  return g_string_free(name, FALSE);
}

static gboolean parse_name(const char *name, guint n_shards, guint64 *number, gint64 *least_us,
                           gint64 *positions) {
  g_auto(GStrv) parts = g_strsplit_set(name, "@.", (gint)n_shards + 3);
  guint64 read;
  if (strchr(name, '@') == NULL || g_strv_length(parts) != n_shards + 2 ||
      !g_ascii_string_to_unsigned(parts[0], 10, 1, G_MAXINT64, number, NULL))
    return FALSE;
  for (guint i = 0; i <= n_shards; i++) {
    if (!g_ascii_string_to_unsigned(parts[i + 1], POSITION_BASE, 0, G_MAXINT64 / 4, &read, NULL))
      return FALSE;
    *(i == 0 ? least_us : &positions[i - 1]) = (gint64)read + (i == 0 ? 0 : *least_us);
  }
  return TRUE;
}

static PsVersion *read_named(PsCoordinator *coordinator, const char *table, guint64 number,
                             gint64 least_us, const gint64 *positions, GError **error) {
  g_autoptr(PsVersion) published = read_numbered(coordinator, table, number, error);
  g_autoptr(GPtrArray) editions =
      published != NULL ? ps_catalog_editions(coordinator->catalog, table, error) : NULL;
  if (editions == NULL) return NULL;
  const PsVersion *edition = ps_editions_find(editions, number, least_us);
  if (edition != NULL && ps_version_is_live(edition))
    return ps_version_at(edition, positions, coordinator->store->n_shards);
  ps_set_error(error, PS_ERROR_NOT_FOUND,
               "table \"%s\" has had no such snapshot; take one from an answer about it", table);
  return NULL;
}

PsVersion *ps_coordinator_read_view(PsCoordinator *coordinator, const char *table,
                                    const char *as_of, gboolean allow_stale, gboolean *is_stale,
                                    GError **error) {
  if (as_of == NULL) return read_latest(coordinator, table, allow_stale, is_stale, error);
  guint64 number;
  PsIsoTime time;
  gint64 least_us = 0, positions[PS_MAX_SHARDS];
  if (g_ascii_string_to_unsigned(as_of, 10, 1, G_MAXINT64, &number, NULL))
    return read_numbered(coordinator, table, number, error);
  if (ps_iso_time_parse(as_of, &time))
    return read_at_time(coordinator, table, &time, allow_stale, is_stale, error);
  if (parse_name(as_of, coordinator->store->n_shards, &number, &least_us, positions))
    return read_named(coordinator, table, number, least_us, positions, error);
  ps_set_error(error, PS_ERROR_INVALID_ARGUMENT,
               "cannot read a table as of \"%.100s\"; give a version number from 1, a time such "
               "as 2025-11-14T06:00:00Z, or an answer's snapshot",
               as_of);
  return NULL;
}

/* The reply has, for each slice, its partition, shard and live records. */
static gboolean serve_census(const PsServedCall *call, G_GNUC_UNUSED PsReader *question,
                             GString *reply, G_GNUC_UNUSED gpointer data,
                             G_GNUC_UNUSED GError **error) {
  const PsVersion *version = call->version;
  for (guint i = 0; i < version->placed->len; i++) {
    const PsPlacedSlice *placed = &g_array_index(version->placed, PsPlacedSlice, i);
    if (!ps_shards_have(&call->shards, placed->slice.shard)) continue;
    ps_put_text(reply, ((const PsPartition *)version->partitions->pdata[placed->partition])->name);
    ps_put_u32(reply, placed->slice.shard);
    ps_put_u32(reply, ps_slice_n_live(&placed->slice));
  }
  return TRUE;
}

PsVersion *ps_coordinator_count_slices(PsCoordinator *coordinator, const PsVersion *snapshot,
                                       GError **error) {
  g_autoptr(GString) nothing = g_string_new(NULL);
  g_autoptr(GString) counts =
      ps_coordinator_gather(coordinator, "census", snapshot, nothing, error);
  if (counts == NULL) return NULL;
  g_autoptr(PsVersion) census = ps_snapshot_new_like(snapshot);
  g_autoptr(GHashTable) partitions = g_hash_table_new(g_str_hash, g_str_equal);
  for (PsReader reader = ps_reader_of_string(counts); reader.n_left > 0;) {
    const char *name = ps_take_text(&reader);
    PsSlice slice = {.shard = ps_take_u32(&reader)};
    slice.n_records = ps_take_u32(&reader);
    reader.failed |=
        slice.shard >= coordinator->store->n_shards || !g_utf8_validate(name, -1, NULL);
    if (reader.failed && !ps_fail_unreadable(error)) return NULL;
    ps_version_add_slice(census, partitions, name, &slice);
  }
  ps_version_seal(census);
  return g_steal_pointer(&census);
}

PsVersion *ps_coordinator_census(PsCoordinator *coordinator, const PsVersion *snapshot,
                                 GError **error) {
  if (snapshot->base != NULL && coordinator->cluster != NULL)
    return ps_coordinator_count_slices(coordinator, snapshot, error);
  return ps_overlays_resolve(coordinator->overlays, snapshot,
                             ps_shards_all(coordinator->store->n_shards), error);
}

const PsErrandMethod ps_snapshot_errands[] = {{"census", serve_census, TRUE}, {0}};
