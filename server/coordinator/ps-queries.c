/* From requests to results: choose the versions, look in the cache, and else answer. */
#include "server/coordinator/ps-queries.h"

#include "compute/language/ps-selector.h"
#include "compute/request/ps-request-text.h"
#include "server/cache/ps-query-key.h"
#include "server/coordinator/ps-statements.h"
#include "server/watch/ps-client.h"
#include "server/watch/ps-meters.h"

enum {
  SMALL_BYTES = 1 << 20, /* of results, which take a few milliseconds to encode */
  TAG_DIGITS = 32,
  WAIT_BETWEEN_LOOKS_US = 10 * PS_WAITER_LOOK_US,
};

typedef struct {
  const PsRequest *request;
  PsRequest *selected;    /* its selector, parsed; nullable */
  PsStatement *statement; /* its SQL, parsed; nullable */
  GPtrArray *versions;    /* of its tables */
  GBytes *key;            /* made when first needed */
} Query;

struct PsQueries {
  PsCoordinator *coordinator;
  GPtrArray *requests;
  GArray *queries; /* Query */
  gint64 start_us, max_age_us;
  gboolean is_confirmed, is_stale, is_pinned;
  char *tag;
  GPtrArray *results;   /* of the first so many queries */
  gsize held_bytes;     /* by those */
  PsMemoEntry *awaited; /* another's answer to the next query; nullable */
  gboolean is_waiting;  /* for that, when it was last advanced */
};

static guint count_tables(const Query *query) {
  return query->statement != NULL ? query->statement->tables->len : 1;
}

static const char *table_of(const Query *query, guint nth) {
  if (query->statement != NULL) return ps_statement_table(query->statement, nth)->text;
  return (query->selected != NULL ? query->selected : query->request)->table;
}

static PsVersion *version_of(const Query *query, guint nth) {
  return query->versions->pdata[nth];
}

static Query *query_at(const PsQueries *self, guint index) {
  return &g_array_index(self->queries, Query, index);
}

/* A table's present is the one that the batch first saw. */
static PsVersion *choose_version(PsQueries *self, const char *table, const char *as_of,
                                 GError **error) {
  gboolean allows_stale = TRUE;
  for (guint i = 0; i < self->queries->len; i++) {
    const Query *other = query_at(self, i);
    for (guint k = 0; k < count_tables(other); k++) {
      if (g_strcmp0(other->request->as_of, as_of) != 0 || !g_str_equal(table_of(other, k), table))
        continue;
      if (k < other->versions->len) return ps_version_ref(version_of(other, k));
      allows_stale &= other->request->allow_stale;
    }
  }
  return ps_coordinator_read_view(self->coordinator, table, as_of, allows_stale, &self->is_stale,
                                  error);
}

static gboolean choose_versions(PsQueries *self, const Query *query, GError **error) {
  for (guint k = query->versions->len; k < count_tables(query); k++) {
    PsVersion *version = choose_version(self, table_of(query, k), query->request->as_of, error);
    if (version == NULL && query->statement != NULL)
      ps_place_blame(ps_statement_table(query->statement, k)->place, error);
    if (version == NULL) return FALSE;
    g_ptr_array_add(query->versions, version);
  }
  return TRUE;
}

/* Whether a key names its result. */
static gboolean is_repeatable(const Query *query) {
  return !query->request->explain &&
         (query->statement == NULL || ps_statement_is_repeatable(query->statement));
}

static gboolean check_request(const PsRequest *request, GError **error) {
  if (request->sql == NULL && (request->selector == NULL) == (request->table == NULL))
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                   "a query needs a selector or a table; give exactly one of them");
  return request->timeout_ms >= 0 ||
         ps_fail(error, PS_ERROR_INVALID_ARGUMENT, "the timeout is negative; give 0 or more");
}

static gboolean parse(Query *query, GError **error) {
  const char *selector = query->request->selector;
  query->versions = g_ptr_array_new_with_free_func((GDestroyNotify)ps_version_unref);
  if (!check_request(query->request, error)) return FALSE;
  if (query->request->sql != NULL)
    return (query->statement = ps_statement_new(query->request, error)) != NULL;
  return selector == NULL || (query->selected = ps_selector_parse(selector, error)) != NULL;
}

static void blame(const PsQueries *self, guint index, GError **error) {
  ps_doubt_absence(self->is_confirmed, error);
  if (self->requests->len > 1) g_prefix_error(error, "query %u: ", index + 1);
}

static void query_clear(gpointer data) {
  Query *query = data;
  g_clear_pointer(&query->selected, ps_request_free);
  g_clear_pointer(&query->statement, ps_statement_free);
  g_clear_pointer(&query->versions, g_ptr_array_unref);
  g_clear_pointer(&query->key, g_bytes_unref);
}

PsQueries *ps_queries_new(PsService *service, GPtrArray *requests, gint64 max_age_us,
                          GError **error) {
  if (requests->len > PS_MAX_BATCH_QUERIES) {
    ps_set_error(error, PS_ERROR_LIMIT, "a batch can have %d queries, and this has %u; split it",
                 PS_MAX_BATCH_QUERIES, requests->len);
    return NULL;
  }
  g_autoptr(PsQueries) self = g_new(PsQueries, 1);
  *self = (PsQueries){
      .coordinator = ps_coordinator_of(service),
      .requests = g_ptr_array_ref(requests),
      .queries = g_array_new(FALSE, TRUE, sizeof(Query)),
      .start_us = g_get_monotonic_time(),
      .max_age_us = max_age_us,
      .results = g_ptr_array_new_with_free_func((GDestroyNotify)ps_result_free),
  };
  self->is_confirmed = ps_coordinator_confirm(self->coordinator);
  g_array_set_clear_func(self->queries, query_clear);
  g_array_set_size(self->queries, requests->len);
  for (guint i = 0; i < requests->len; i++) {
    query_at(self, i)->request = requests->pdata[i];
    if (parse(query_at(self, i), error)) continue;
    blame(self, i, error);
    return NULL;
  }
  return g_steal_pointer(&self);
}

/* A live table's journals are on other machines, which may take their time. */
static gboolean needs_calls(const PsQueries *self) {
  for (guint i = 0; self->coordinator->cluster != NULL && i < self->queries->len; i++) {
    for (guint k = 0; k < count_tables(query_at(self, i)); k++) {
      g_autoptr(PsVersion) version =
          ps_catalog_version(self->coordinator->catalog, table_of(query_at(self, i), k), 0, NULL);
      if (version != NULL && ps_version_is_live(version)) return TRUE;
    }
  }
  return FALSE;
}

PsQueriesState ps_queries_pin(PsQueries *self, gboolean may_work, GError **error) {
  if (self->is_pinned) return PS_QUERIES_ANSWERED;
  if (!may_work && needs_calls(self)) return PS_QUERIES_NEED_WORK;
  for (guint i = 0; i < self->queries->len; i++) {
    if (choose_versions(self, query_at(self, i), error)) continue;
    blame(self, i, error);
    return PS_QUERIES_FAILED;
  }
  self->is_confirmed &= !self->is_stale;
  self->is_pinned = TRUE;
  return PS_QUERIES_ANSWERED;
}

void ps_queries_free(PsQueries *self) {
  for (guint i = 0; i < self->requests->len && ps_client_is_kept_waiting(); i++) {
    g_autofree char *text = ps_request_to_text(self->requests->pdata[i]);
    ps_client_note_question("%s", text);
  }
  g_clear_pointer(&self->awaited, ps_memo_entry_unref);
  g_ptr_array_unref(self->results);
  g_array_unref(self->queries);
  g_ptr_array_unref(self->requests);
  g_free(self->tag);
  g_free(self);
}

static GBytes *key_of(Query *query) {
  if (query->key == NULL)
    query->key =
        ps_query_key(query->request, query->selected,
                     (const PsVersion *const *)query->versions->pdata, query->versions->len);
  return query->key;
}

const char *ps_queries_tag(PsQueries *self) {
  if (self->tag != NULL || !self->is_confirmed) return self->tag;
  /* Another release may answer otherwise. Each key shows where it ends. */
  g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
  g_checksum_update(checksum, (const guchar *)PS_VERSION, sizeof PS_VERSION);
  for (guint i = 0; i < self->queries->len; i++) {
    if (!is_repeatable(query_at(self, i))) return NULL;
    gsize length = 0;
    const guchar *key = g_bytes_get_data(key_of(query_at(self, i)), &length);
    g_checksum_update(checksum, key, (gssize)length);
  }
  return self->tag = g_strndup(g_checksum_get_string(checksum), TAG_DIGITS);
}

static Query *next_query(const PsQueries *self) {
  return query_at(self, self->results->len);
}

/* Time and memory are for the whole batch. */
static PsLimits next_limits(const PsQueries *self) {
  const PsCoordinatorOptions *options = &self->coordinator->options;
  gint64 wish_ms = next_query(self)->request->timeout_ms;
  gboolean is_stricter = wish_ms > 0 && (options->timeout_ms == 0 || wish_ms < options->timeout_ms);
  PsLimits limits =
      ps_coordinator_read_limits(self->coordinator, is_stricter ? wish_ms : options->timeout_ms);
  limits.start_us = self->start_us;
  limits.held_bytes = self->held_bytes;
  return limits;
}

/* Whether those who waited would meet @error too, and not only this caller with its own deadline,
 * batch and spelling. */
static gboolean is_anyones(const GError *error, const PsRequest *request) {
  return error->domain == PS_ERROR && request->timeout_ms == 0 &&
         (error->code == PS_ERROR_UNAVAILABLE || error->code == PS_ERROR_IO ||
          error->code == PS_ERROR_CORRUPT);
}

static void settle(const PsQueries *self, PsMemoEntry *claim, const PsResult *result,
                   const GError *error) {
  const Query *query = next_query(self);
  PsMemoOutcome outcome = {0};
  if (result != NULL)
    outcome = ps_responses_outcome(result);
  else if (is_anyones(error, query->request))
    outcome.error = g_error_copy(error);
  if (query->request->as_of == NULL)
    ps_responses_follow(self->coordinator->responses, table_of(query, 0), version_of(query, 0));
  ps_memo_settle(claim, outcome);
}

static PsResult *answer(const PsQueries *self, const Query *query, gint64 now_us, GError **error) {
  PsLimits limits = next_limits(self);
  if (!ps_limits_check_time(&limits, now_us, error)) return NULL; /* after a long queue */
  if (query->statement != NULL)
    return ps_statement_answer(query->statement, self->coordinator, query->versions, &limits,
                               error);
  return ps_coordinator_answer(self->coordinator, query->request, query->selected,
                               version_of(query, 0), &limits, error);
}

/* Answers the next query, and settles @claim unless that is NULL. */
static PsQueriesState compute(PsQueries *self, PsMemoEntry *claim, GError **error) {
  gint64 start_us = g_get_monotonic_time();
  GError *cause = NULL;
  PsResult *result = answer(self, next_query(self), start_us, &cause);
  if (claim != NULL) settle(self, claim, result, cause);
  if (result == NULL) {
    g_propagate_error(error, cause);
    return PS_QUERIES_FAILED;
  }
  result->elapsed_us = g_get_monotonic_time() - start_us;
  result->unconfirmed = !self->is_confirmed;
  ps_meters.n_computed_queries++;
  g_ptr_array_add(self->results, result);
  if (self->results->len < self->queries->len) self->held_bytes += ps_result_measure(result);
  return PS_QUERIES_ANSWERED;
}

/* Takes what became of the awaited entry. ANSWERED only means that it is time to go on. */
static PsQueriesState collect(PsQueries *self, gboolean may_work, GError **error) {
  const PsMemoOutcome *outcome = ps_memo_entry_outcome(self->awaited);
  PsLimits limits = next_limits(self);
  if (outcome == NULL)
    return ps_limits_check_time(&limits, g_get_monotonic_time(), error) ? PS_QUERIES_WAITING
                                                                        : PS_QUERIES_FAILED;
  gsize held_bytes = self->held_bytes + outcome->n_bytes;
  if (!may_work && held_bytes > MIN(SMALL_BYTES, limits.memory_bytes)) return PS_QUERIES_NEED_WORK;
  g_autoptr(PsMemoEntry) entry = g_steal_pointer(&self->awaited);
  if (outcome->error != NULL) {
    g_propagate_error(error, g_error_copy(outcome->error));
    return PS_QUERIES_FAILED;
  }
  if (outcome->value == NULL) return PS_QUERIES_ANSWERED;
  /* The cache is no way round a batch's limit on memory. */
  if (self->held_bytes > 0 && held_bytes > limits.memory_bytes) return compute(self, NULL, error);
  PsResult *result = ps_result_share(outcome->value);
  result->cached = TRUE;
  result->elapsed_us = 0;
  ps_meters.n_cached_queries++;
  g_ptr_array_add(self->results, result);
  self->held_bytes = held_bytes;
  return PS_QUERIES_ANSWERED;
}

static gboolean uses_cache(const PsQueries *self, const Query *query) {
  return self->coordinator->responses != NULL && !self->coordinator->is_cancelled &&
         self->is_confirmed && !query->request->no_cache && is_repeatable(query);
}

/* Only one who computes at once makes a claim, so nobody waits for work that is still queued. */
static PsQueriesState step(PsQueries *self, gboolean may_work, GError **error) {
  if (self->awaited != NULL) return collect(self, may_work, error);
  Query *query = next_query(self);
  if (!uses_cache(self, query)) return may_work ? compute(self, NULL, error) : PS_QUERIES_NEED_WORK;
  PsMemo *memo = ps_responses_memo(self->coordinator->responses);
  gboolean is_mine = FALSE;
  g_autoptr(PsMemoEntry) entry =
      may_work ? ps_memo_claim(memo, key_of(query), self->max_age_us, &is_mine)
               : ps_memo_find(memo, key_of(query), self->max_age_us);
  if (entry == NULL) return PS_QUERIES_NEED_WORK;
  if (is_mine) return compute(self, entry, error);
  self->awaited = g_steal_pointer(&entry);
  return collect(self, may_work, error);
}

PsQueriesState ps_queries_advance(PsQueries *self, gboolean may_work, GError **error) {
  PsQueriesState state = PS_QUERIES_ANSWERED;
  while (state == PS_QUERIES_ANSWERED && self->results->len < self->queries->len)
    state = step(self, may_work, error);
  if (state == PS_QUERIES_FAILED) blame(self, self->results->len, error);
  self->is_waiting = state == PS_QUERIES_WAITING;
  return state;
}

PsMemoEntry *ps_queries_awaited(const PsQueries *self, gint64 *deadline_us) {
  if (!self->is_waiting) return NULL;
  gint64 timeout_ms = next_limits(self).timeout_ms;
  gboolean is_bounded = timeout_ms > 0 && timeout_ms < (PS_MEMO_FOREVER - self->start_us) / 1000;
  *deadline_us = is_bounded ? self->start_us + timeout_ms * 1000 : PS_MEMO_FOREVER;
  return self->awaited;
}

typedef struct {
  const GPtrArray *results;
  const char *form;
  PsEncodeFunc *encode;
} Encoding;

/* Copied, because a buffer that grew has up to twice the room that would be counted. */
static PsMemoOutcome encode_to_keep(gpointer data, G_GNUC_UNUSED GError **error) {
  const Encoding *encoding = data;
  g_autoptr(GBytes) grown = encoding->encode(encoding->results, encoding->form);
  gsize n_bytes = g_bytes_get_size(grown);
  return (PsMemoOutcome){.value = g_bytes_new(g_bytes_get_data(grown, NULL), n_bytes),
                         .free_value = (GDestroyNotify)g_bytes_unref,
                         .n_bytes = n_bytes,
                         .lifetime_us = PS_BRIEF_LIFETIME_US};
}

GBytes *ps_queries_encode(PsQueries *self, const char *form, PsEncodeFunc *encode) {
  gboolean is_cached = self->results->len > 0;
  for (guint i = 0; i < self->results->len; i++)
    is_cached &= ((const PsResult *)self->results->pdata[i])->cached;
  if (!is_cached) return encode(self->results, form);

  /* After the prefix, a query's key has a byte that is not 0. */
  GByteArray *name = g_bytes_unref_to_array(ps_query_key_prefix(version_of(query_at(self, 0), 0)));
  g_byte_array_append(name, (const guint8 *)"", 1);
  g_byte_array_append(name, (const guint8 *)ps_queries_tag(self), TAG_DIGITS);
  g_byte_array_append(name, (const guint8 *)form, strlen(form));
  g_autoptr(GBytes) key = g_byte_array_free_to_bytes(name);
  g_autoptr(PsMemoEntry) entry = ps_memo_get(ps_responses_memo(self->coordinator->responses), key,
                                             PS_MEMO_FOREVER, PS_MEMO_FOREVER, encode_to_keep,
                                             &(Encoding){self->results, form, encode}, NULL, NULL);
  return g_bytes_ref(ps_memo_entry_outcome(entry)->value);
}

static gboolean run_to_end(PsQueries *self, GError **error) {
  PsQueriesState state = ps_queries_pin(self, TRUE, error);
  if (state == PS_QUERIES_FAILED) return FALSE;
  while ((state = ps_queries_advance(self, TRUE, error)) == PS_QUERIES_WAITING) {
    gint64 deadline_us = 0;
    PsMemoEntry *awaited = ps_queries_awaited(self, &deadline_us);
    ps_memo_wait(awaited, MIN(deadline_us, g_get_monotonic_time() + WAIT_BETWEEN_LOOKS_US));
  }
  return state == PS_QUERIES_ANSWERED;
}

GPtrArray *ps_coordinator_query(PsService *service, const GPtrArray *requests, GError **error) {
  g_autoptr(PsQueries) self =
      ps_queries_new(service, (GPtrArray *)requests, PS_MEMO_FOREVER, error);
  return self != NULL && run_to_end(self, error) ? g_ptr_array_ref(self->results) : NULL;
}

PsResult *ps_queries_answer_one(PsService *service, const PsRequest *request, guint64 *table_id,
                                GError **error) {
  g_autoptr(GPtrArray) requests = g_ptr_array_new();
  g_ptr_array_add(requests, (gpointer)request);
  g_autoptr(PsQueries) self = ps_queries_new(service, requests, PS_MEMO_FOREVER, error);
  if (self == NULL || !run_to_end(self, error)) return NULL;
  *table_id = version_of(query_at(self, 0), 0)->table_id;
  return g_ptr_array_steal_index(self->results, 0);
}
