/* An online write, from the coordinator's end: it is checked and encoded, and sent until each of
 * its shards has taken it. Every write has an id, so sending it to a second replica is safe. */
#include "compute/language/ps-selector.h"
#include "server/coordinator/ps-live-private.h"
#include "server/write/ps-encode-edits.h"
#include "storage/value/ps-arrays.h"

enum { MOST_FOLDS_AWAITED = 20, RECORD_NUMBER_BITS = 38 };

/* One request on its way. */
typedef struct {
  PsErrand errand;
  PsCoordinator *coordinator;
  const char *table;
  const char *request_id; /* nullable */
  guint64 content;
  const PsEncodedEdits *encoded; /* NULL for a deletion by selector */
  PsWriteReport *report;
  PsShardSet left, with_more;
  guint n_appended, n_repeated, n_mismarked, n_overwhelmed;
} Sending;

static gboolean is_announced(PsCoordinator *coordinator, const PsVersion *version, gboolean adds) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&coordinator->tickets_lock);
  gpointer since = GSIZE_TO_POINTER(version->live.since_us);
  if (adds) g_hash_table_add(coordinator->announced, since);
  return ps_version_is_live(version) &&
         (coordinator->cluster == NULL || g_hash_table_contains(coordinator->announced, since));
}

static gboolean make_live(PsChanging *changing, GError **error) {
  const PsCoordinator *coordinator = changing->coordinator;
  const PsVersion *current = changing->current;
  g_autoptr(PsVersion) next = ps_version_copy(current);
  if (!ps_version_is_live(current)) {
    if (!coordinator->journals->prepare(coordinator->journals, error) ||
        !ps_journals_seal(coordinator->journals, coordinator->store->n_shards, current->table_id,
                          current->change.time_us, FALSE, &next->live.since_us, error))
      return FALSE;
    next->live.folded_us = next->live.since_us;
  }
  return ps_changing_amend(changing, next, TRUE, PS_TELL_EVERYONE, error);
}

/* A member that thinks a table is not live reads no journal. Whoever made it live may still be
 * waiting for all to hear of that, so each member makes sure once for itself.
 * Returns: (transfer full): @table's latest edition, which is live, as every member knows. */
static PsVersion *enliven(PsCoordinator *coordinator, const char *table, GError **error) {
  g_autoptr(PsVersion) version = ps_catalog_version(coordinator->catalog, table, 0, error);
  if (version == NULL || is_announced(coordinator, version, FALSE))
    return g_steal_pointer(&version);
  g_auto(PsChanging) changing = {0};
  if (!ps_changing_begin(&changing, coordinator, table, FALSE, error) ||
      (!is_announced(coordinator, changing.current, FALSE) && !make_live(&changing, error)))
    return NULL;
  PsVersion *live = ps_version_ref(changing.current);
  ps_changing_clear(&changing);
  is_announced(coordinator, live, TRUE);
  return live;
}

typedef struct {
  PsNumberer numberer;
  PsCoordinator *coordinator;
  guint64 table_id;
} Numbering;

/* A process takes a serial, as a load does, and gives out the numbers that go with it. A
 * restored table may already have those of any serial that is older than itself. */
static gboolean take_numbers(PsNumberer *self, guint64 n_numbers, gint64 *first, GError **error) {
  PsCoordinator *coordinator = ((Numbering *)self)->coordinator;
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&coordinator->numbering_lock);
  if (n_numbers > coordinator->n_numbers_left ||
      coordinator->next_number < ps_record_number(((Numbering *)self)->table_id, 0)) {
    g_autoptr(PsRegistryLock) writing = ps_registry_lock(coordinator->registry, error);
    guint64 serial = writing != NULL ? ps_coordinator_take_serial(coordinator, error) : 0;
    if (serial == 0) return FALSE;
    coordinator->next_number = ps_record_number(serial, 0);
    coordinator->n_numbers_left = (guint64)1 << RECORD_NUMBER_BITS;
  }
  *first = coordinator->next_number;
  coordinator->next_number += (gint64)n_numbers;
  coordinator->n_numbers_left -= n_numbers;
  return TRUE;
}

static void add_report(Sending *sending, guint shard, PsReader *given) {
  PsShardReport counts;
  ps_take(given, &counts, sizeof counts);
  PsWriteReport *report = sending->report;
  report->n_inserted += counts.n_inserted;
  report->n_replaced += counts.n_replaced;
  report->n_updated += counts.n_updated;
  report->n_deleted += counts.n_deleted;
  if (counts.has_more) ps_shards_add(&sending->with_more, shard);
  const GArray *indexes = sending->encoded != NULL ? sending->encoded->indexes[shard] : NULL;
  while (given->n_left > 0 && !given->failed) {
    guint32 nth = ps_take_u32(given);
    given->failed |= indexes == NULL || nth >= indexes->len;
    if (!given->failed)
      g_array_append_vals(report->skipped, &g_array_index(indexes, guint32, nth), 1);
  }
}

static gboolean take_verdicts(PsErrand *errand, PsShardSet shards, PsReader *reply,
                              GError **error) {
  Sending *sending = (Sending *)errand;
  while (reply->n_left > 0 && !reply->failed) {
    guint shard = ps_take_u32(reply);
    guint8 verdict = ps_take_u8(reply);
    PsReader report = ps_take_part(reply);
    reply->failed |= shard >= PS_MAX_SHARDS || !ps_shards_have(&shards, shard);
    if (reply->failed || verdict == PS_SHARD_IS_FULL || verdict == PS_FENCED_OFF) continue;
    ps_shards_remove(&sending->left, shard);
    sending->n_appended += verdict == PS_APPENDED;
    sending->n_repeated += verdict == PS_REPEATED;
    sending->n_mismarked += verdict == PS_MISMARKED;
    sending->n_overwhelmed += verdict == PS_SHARD_IS_OVERWHELMED;
    if (verdict == PS_APPENDED || verdict == PS_REPEATED) add_report(sending, shard, &report);
    reply->failed |= report.failed;
  }
  return !reply->failed || ps_fail_unreadable(error);
}

static gboolean fail_in_doubt(const Sending *sending, const GError *cause, GError **error) {
  return ps_fail(error, PS_ERROR_IN_DOUBT,
                 "some or all of the write may have been applied (%s); %s", cause->message,
                 sending->request_id != NULL
                     ? "send it again with the same request id, and it is applied once"
                     : "check before sending it again, or give writes a request id");
}

/* It is the likeliest failure in a cluster, and found this way it is known to have changed nothing.
 */
static gboolean check_reachable(const Sending *sending, const PsVersion *edition, GError **error) {
  const PsCoordinator *coordinator = sending->coordinator;
  PsJournalHead heads[PS_MAX_SHARDS];
  return coordinator->cluster == NULL ||
         ps_journals_read_heads(coordinator->journals, edition->table_id, sending->left,
                                PS_UP_TO_DATE, 0, heads, NULL, error);
}

static gboolean check_cells(PsReader cells, const PsSchema *schema, GError **error) {
  for (PsRowCell cell; ps_row_take_cell(&cells, &cell);) {
    const PsColumn *column = ps_schema_column(schema, cell.column);
    if (column != NULL && cell.type.kind != PS_NULL && !ps_row_cell_fit(&cell, column->type))
      return ps_fail(error, PS_ERROR_CONFLICT, "column \"%s\" became %s meanwhile; try again",
                     column->name, ps_type_name(column->type));
  }
  return TRUE;
}

/* The table's types may have changed since the values were read. */
static gboolean check_types(const Sending *sending, const PsSchema *schema, GError **error) {
  PS_FOR_EACH_SHARD (shard, &sending->left) {
    PsReader changes = sending->encoded != NULL
                           ? ps_reader_of_string(sending->encoded->changes[shard])
                           : (PsReader){0};
    for (PsRowChange change; ps_row_change_take(&changes, &change);)
      if (!check_cells(change.cells, schema, error)) return FALSE;
  }
  return TRUE;
}

static gboolean check_taken(const Sending *sending, GError **error) {
  const char *applied = sending->n_appended > 0 ? "only a part" : "none";
  if (sending->n_overwhelmed > 0)
    return ps_fail(error, PS_ERROR_LIMIT,
                   "each update makes its record anew, and these make over %d MiB in one shard, so "
                   "%s of this write was applied; send smaller batches",
                   PS_MOST_UPDATED_BYTES >> 20, applied);
  return sending->n_mismarked == 0 ||
         ps_fail(error, PS_ERROR_REFUSED,
                 "request id \"%.100s\" has been used for another write, so %s of this one was "
                 "applied; give each write an id of its own",
                 sending->request_id, applied);
}

/* Sets @is_sent once anything may have been applied. */
static gboolean send_until_taken(Sending *sending, const PsVersion *checked,
                                 const GString *question, gboolean *is_sent, GError **error) {
  PsCoordinator *coordinator = sending->coordinator;
  PsLimits limits = {.is_cancelled = &coordinator->is_cancelled};
  for (guint n_folds = 0; ps_shards_count(sending->left) > 0; n_folds++) {
    g_autoptr(PsVersion) edition = enliven(coordinator, sending->table, error);
    if (edition == NULL || !check_reachable(sending, edition, error) ||
        !ps_limits_check_time(&limits, 0, error))
      return FALSE;
    if (edition->table_id != checked->table_id)
      return ps_fail(error, PS_ERROR_CONFLICT, "the table was dropped meanwhile; try again");
    if (edition->schema != checked->schema && !check_types(sending, edition->schema, error))
      return FALSE;
    if (n_folds == MOST_FOLDS_AWAITED)
      return ps_fail(error, PS_ERROR_UNAVAILABLE,
                     "writes come faster than they are folded; slow down, or raise --write-memory");
    sending->errand =
        (PsErrand){"write", edition, sending->left, question, &limits, .take = take_verdicts};
    gboolean has_run = ps_coordinator_run(coordinator, &sending->errand, error);
    /* A lone shard that is asked in this process has been heard, if only to refuse. */
    gboolean is_refused = !has_run && coordinator->cluster == NULL &&
                          ps_shards_count(sending->left) == 1 &&
                          g_error_matches(*error, PS_ERROR, PS_ERROR_LIMIT);
    *is_sent |= (!has_run && !is_refused) || sending->n_appended > 0;
    sending->report->version = edition->change.version;
    if (!has_run || (ps_shards_count(sending->left) > 0 &&
                     !ps_coordinator_fold(coordinator, sending->table, edition, error)))
      return FALSE;
  }
  return TRUE;
}

/* A deletion by selector takes a round for each batch of records, each with an id of its own. */
static PsRequestMark mark_of(const Sending *sending, const char *id, guint64 round) {
  XXH128_hash_t hash = XXH3_128bits_withSeed(id, strlen(id), round);
  return (PsRequestMark){{hash.low64, hash.high64}, sending->content};
}

/* @question has room for a mark at its start. */
static PsWriteReport *send_rounds(Sending *sending, const PsVersion *checked, GString *question,
                                  GError **error) {
  g_autoptr(PsWriteReport) report = sending->report = ps_write_report_new();
  report->version = checked->change.version;
  gboolean has_id = sending->request_id != NULL;
  g_autofree char *id = has_id ? g_strdup(sending->request_id) : g_uuid_string_random();
  g_assert(id != NULL);
  gboolean is_sent = FALSE;
  for (guint64 round = 0; ps_shards_count(sending->left) > 0; round++) {
    PsRequestMark mark = mark_of(sending, id, round);
    memcpy(question->str, &mark, sizeof mark);
    sending->with_more = (PsShardSet){0};
    g_autoptr(GError) cause = NULL;
    if (!send_until_taken(sending, checked, question, &is_sent, &cause)) {
      if (is_sent)
        fail_in_doubt(sending, cause, error);
      else
        g_propagate_prefixed_error(error, g_steal_pointer(&cause), "nothing was written: ");
      return NULL;
    }
    sending->left = sending->with_more;
  }
  if (!check_taken(sending, error)) return NULL;
  report->is_repeated = has_id && sending->n_repeated > 0 && sending->n_appended == 0;
  g_array_sort(report->skipped, ps_order_u32s);
  return g_steal_pointer(&report);
}

/* Returns: (transfer full): the edition to check a write against. */
static PsVersion *begin_write(PsCoordinator *coordinator, const char *table, const char *request_id,
                              GError **error) {
  if (!ps_coordinator_check_writable(coordinator, error) || !ps_request_id_check(request_id, error))
    return NULL;
  if (ps_coordinator_confirm(coordinator))
    return ps_catalog_version(coordinator->catalog, table, 0, error);
  ps_set_error(
      error, PS_ERROR_UNAVAILABLE,
      "nothing was written: this member is out of touch with etcd; ask another, or try again");
  return NULL;
}

static GString *question_new(PsWriteKind kind) {
  GString *question = g_string_set_size(g_string_new(NULL), sizeof(PsRequestMark));
  ps_put_u8(question, (guint8)kind);
  return question;
}

PsWriteReport *ps_coordinator_write(PsService *service, const PsEdits *edits, GError **error) {
  PsCoordinator *coordinator = ps_coordinator_of(service);
  g_autoptr(PsVersion) checked = begin_write(coordinator, edits->table, edits->request_id, error);
  g_auto(PsEncodedEdits) encoded = {0};
  Numbering numbering = {{take_numbers}, coordinator, checked != NULL ? checked->table_id : 0};
  if (checked == NULL || !ps_encode_edits(edits, checked->schema, coordinator->store->n_shards,
                                          &numbering.numberer, &encoded, error))
    return NULL;
  g_autoptr(GString) question = question_new(PS_WRITE_CHANGES);
  PS_FOR_EACH_SHARD (shard, &encoded.shards) {
    ps_put_u32(question, shard);
    ps_put_part(question, encoded.changes[shard]);
  }
  Sending sending = {.coordinator = coordinator,
                     edits->table,
                     edits->request_id,
                     encoded.content,
                     &encoded,
                     .left = encoded.shards};
  return send_rounds(&sending, checked, question, error);
}

static PsWriteReport *delete_selected(PsCoordinator *coordinator, const char *table,
                                      const PsRequest *which, const PsRequest *selected,
                                      const char *request_id, GError **error) {
  g_autoptr(PsVersion) checked = begin_write(coordinator, table, request_id, error);
  g_autoptr(PsPlan) plan =
      checked != NULL ? ps_plan_new(which, selected, checked->schema, error) : NULL;
  if (plan == NULL) return NULL;
  g_autoptr(GString) question = question_new(PS_WRITE_SELECTION);
  g_autoptr(GString) request = ps_question_about(which);
  ps_put(question, request->str, request->len);
  Sending sending = {.coordinator = coordinator,
                     table,
                     request_id,
                     XXH3_64bits(request->str, request->len),
                     .left = ps_shards_all(coordinator->store->n_shards)};
  return send_rounds(&sending, checked, question, error);
}

PsWriteReport *ps_coordinator_delete_where(PsService *service, const PsDeletion *deletion,
                                           GError **error) {
  PsCoordinator *coordinator = ps_coordinator_of(service);
  g_autoptr(PsRequest) plain = ps_request_new();
  PsRequest which = *plain;
  which.selector = deletion->which->selector;
  which.table = deletion->which->table;
  which.conditions = deletion->which->conditions;
  if ((which.selector == NULL) == (which.table == NULL)) {
    ps_set_error(error, PS_ERROR_INVALID_ARGUMENT,
                 "a deletion needs a selector or a table; give exactly one of them");
    return NULL;
  }
  g_autoptr(PsRequest) selected = NULL;
  if (which.selector != NULL && (selected = ps_selector_parse(which.selector, error)) == NULL)
    return NULL;
  if (selected != NULL && which.conditions->len == 0 && strchr(which.selector, '{') == NULL) {
    ps_set_error(error, PS_ERROR_INVALID_ARGUMENT,
                 "the selector has no conditions; to delete every record, write %s{}",
                 selected->table);
    return NULL;
  }
  const char *table = selected != NULL ? selected->table : which.table;
  g_autoptr(PsWriteReport) report =
      delete_selected(coordinator, table, &which, selected, deletion->request_id, error);
  if (report != NULL && deletion->purges &&
      !ps_coordinator_purge(coordinator, table, &which, report, error)) {
    g_prefix_error(error, "the records are deleted, but not yet purged: ");
    return NULL;
  }
  return g_steal_pointer(&report);
}
