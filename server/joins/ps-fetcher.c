/* A request claims its keys in the memo, queues calls for those that fell to it, and waits for all.
 * A call that has started runs to its own time-out. One whose request has left by its turn gives
 * its keys up to whoever else waits for them. So every entry is settled, and nobody waits in vain.
 */
#include "server/joins/ps-fetcher.h"

#include "server/cache/ps-memo.h"

enum { MAX_KEYS = 10000, MAX_CONCURRENCY = 256, DEFAULT_BATCH = 100, DEFAULT_CONCURRENCY = 8 };
enum { DEFAULT_REPLY_BYTES = 8 << 20, DEFAULT_CACHE_BYTES = 64 << 20 };
#define MAX_BAD_NEWS_US (5 * G_TIME_SPAN_MINUTE)

enum { MAX_WAITING_FOR_ONE = PS_JOIN_WORKERS / 2, MAX_WAITING_FOR_ALL = PS_JOIN_WORKERS * 3 / 4 };

struct PsFetcher {
  PsInput *source;
  const PsDriver *driver;
  PsRows *columns;
  guint key_column;
  gint64 lifetime_us, empty_lifetime_us, failure_lifetime_us, timeout_us, batch, concurrency;
  gsize max_reply_bytes, cache_bytes;
  gboolean is_optional;

  PsMemo *memo;
  GBytes *outage_key; /* under which the memo has the failure of a source that is down */
  GThreadPool *callers;
  GAsyncQueue *clients; /* idle ones */
  GCancellable *stopping;
  GMainContext *alarms; /* of the calls that are running */
  GThread *timekeeper;
  gint n_waiting; /* atomic */
};

/* One key's rows, in one block with their items and text. */
typedef struct {
  guint n_cells;
  gboolean forbids_storing;
  PsValue cells[];
} Parcel;

typedef struct {
  char *target;
  GPtrArray *keys;    /* NULL for all rows */
  GPtrArray *entries; /* PsMemoEntry, one for each key */
  gint64 max_age_us;
  gboolean no_store;
  GCancellable *abandoned; /* by the request that queued it */
} Call;

static void measure(const PsValue *values, guint n, gsize *n_values, gsize *n_text_bytes) {
  *n_values += n;
  for (guint i = 0; i < n; i++) {
    if (values[i].type.kind == PS_TEXT) *n_text_bytes += strlen(values[i].text) + 1;
    if (values[i].type.kind == PS_LIST)
      measure(values[i].items, values[i].n_items, n_values, n_text_bytes);
  }
}

static const PsValue *pack(const PsValue *values, guint n, PsValue **room, char **text_room) {
  PsValue *copies = *room;
  *room += n;
  for (guint i = 0; i < n; i++) {
    copies[i] = values[i];
    if (values[i].type.kind == PS_TEXT) {
      copies[i].text = *text_room;
      *text_room = g_stpcpy(*text_room, values[i].text) + 1;
    } else if (values[i].type.kind == PS_LIST) {
      copies[i].items = pack(values[i].items, values[i].n_items, room, text_room);
    }
  }
  return copies;
}

static void settle_rows(const PsFetcher *fetcher, PsMemoEntry *entry, const GArray *cells,
                        const PsFetch *fetch) {
  gsize n_values = 0, n_text_bytes = 0;
  measure((const PsValue *)cells->data, cells->len, &n_values, &n_text_bytes);
  gsize n_bytes = sizeof(Parcel) + n_values * sizeof(PsValue) + n_text_bytes;
  Parcel *parcel = g_malloc(n_bytes);
  *parcel = (Parcel){cells->len, fetch->forbids_storing};
  PsValue *room = parcel->cells;
  char *text_room = (char *)(room + n_values);
  pack((const PsValue *)cells->data, cells->len, &room, &text_room);
  gint64 lifetime_us = fetch->no_store || fetch->forbids_storing ? 0 : fetch->lifetime_us;
  if (cells->len == 0) lifetime_us = MIN(lifetime_us, fetcher->empty_lifetime_us);
  ps_memo_settle(entry, (PsMemoOutcome){parcel, g_free, n_bytes, NULL, lifetime_us});
}

/* Gives each key its rows, and drops those that nobody asked for. */
static void deal_rows(const PsFetcher *fetcher, const Call *call, const PsFetch *fetch) {
  const PsRows *rows = fetch->rows;
  if (call->keys == NULL) {
    settle_rows(fetcher, call->entries->pdata[0], rows->cells, fetch);
    return;
  }
  g_autoptr(GHashTable) piles =
      g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_array_unref);
  for (guint i = 0; i < call->keys->len; i++)
    g_hash_table_insert(piles, call->keys->pdata[i], g_array_new(FALSE, FALSE, sizeof(PsValue)));
  g_autoptr(GString) key = g_string_new(NULL);
  for (guint row = 0; row < ps_rows_count(rows); row++) {
    if (!ps_relation_spell_key(ps_rows_cell(rows, row, fetcher->key_column),
                               g_string_truncate(key, 0)))
      continue;
    GArray *pile = g_hash_table_lookup(piles, key->str);
    if (pile != NULL) g_array_append_vals(pile, ps_rows_cell(rows, row, 0), rows->names->len);
  }
  for (guint i = 0; i < call->keys->len; i++)
    settle_rows(fetcher, call->entries->pdata[i], g_hash_table_lookup(piles, call->keys->pdata[i]),
                fetch);
}

static void settle_failure(PsMemoEntry *entry, const GError *error, gint64 lifetime_us) {
  ps_memo_settle(entry, (PsMemoOutcome){.error = g_error_copy(error), .lifetime_us = lifetime_us});
}

static GError *explain_cancellation(const PsFetcher *fetcher) {
  if (g_cancellable_is_cancelled(fetcher->stopping))
    return g_error_new(PS_ERROR, PS_ERROR_UNAVAILABLE, "the server is stopping; try again");
  return g_error_new(PS_ERROR, PS_ERROR_TIMEOUT,
                     "it did not answer within %gs; try again, or raise its timeout",
                     (double)fetcher->timeout_us / G_USEC_PER_SEC);
}

static void fail_call(PsFetcher *fetcher, const Call *call, const GError *error) {
  gboolean is_outage = g_error_matches(error, PS_ERROR, PS_ERROR_UNAVAILABLE), is_mine = FALSE;
  if (is_outage) {
    g_autoptr(PsMemoEntry) outage = ps_memo_claim(fetcher->memo, fetcher->outage_key, 0, &is_mine);
    settle_failure(outage, error, fetcher->failure_lifetime_us);
  }
  for (guint i = 0; i < call->entries->len; i++)
    settle_failure(call->entries->pdata[i], error, is_outage ? 0 : fetcher->failure_lifetime_us);
}

static PsRows *new_rows(const PsFetcher *fetcher) {
  return ps_relation_copy(fetcher->columns, NULL);
}

static void make_call(PsFetcher *fetcher, const Call *call, GCancellable *cancellable) {
  g_autoptr(PsRows) rows = new_rows(fetcher);
  PsFetch fetch = {
      .target = call->target,
      .keys = call->keys,
      .max_age_us = call->max_age_us,
      .no_store = call->no_store,
      .max_reply_bytes = fetcher->max_reply_bytes,
      .cancellable = cancellable,
      .client = g_async_queue_try_pop(fetcher->clients),
      .rows = rows,
      .lifetime_us = fetcher->lifetime_us,
  };
  g_autoptr(GError) error = NULL;
  if (fetcher->driver->fetch(fetcher->source, &fetch, &error)) {
    if (fetch.client != NULL) g_async_queue_push(fetcher->clients, fetch.client);
    deal_rows(fetcher, call, &fetch);
    return;
  }
  g_autoptr(GError) cancellation =
      g_cancellable_is_cancelled(cancellable) ? explain_cancellation(fetcher) : NULL;
  fail_call(fetcher, call, cancellation != NULL ? cancellation : error);
  if (fetch.client != NULL) fetcher->driver->free_client(fetch.client);
}

static void pass_on(G_GNUC_UNUSED GCancellable *stopping, gpointer cancellable) {
  g_cancellable_cancel(cancellable);
}

static gboolean time_out(gpointer cancellable) {
  g_cancellable_cancel(cancellable);
  return G_SOURCE_REMOVE;
}

static void make_timed_call(PsFetcher *fetcher, const Call *call) {
  g_autoptr(GCancellable) cancellable = g_cancellable_new();
  g_autoptr(GSource) alarm =
      g_timeout_source_new((guint)MIN(fetcher->timeout_us / G_TIME_SPAN_MILLISECOND, G_MAXINT));
  g_source_set_callback(alarm, time_out, g_object_ref(cancellable), g_object_unref);
  g_source_attach(alarm, fetcher->alarms);
  gulong handler = g_cancellable_connect(fetcher->stopping, G_CALLBACK(pass_on), cancellable, NULL);
  make_call(fetcher, call, cancellable);
  g_cancellable_disconnect(fetcher->stopping, handler);
  g_source_destroy(alarm);
}

/* Returns: (transfer full): why @call is not worth making, or NULL. */
static GError *find_excuse(PsFetcher *fetcher, const Call *call) {
  if (g_cancellable_is_cancelled(fetcher->stopping)) return explain_cancellation(fetcher);
  g_autoptr(PsMemoEntry) outage =
      ps_memo_find(fetcher->memo, fetcher->outage_key, call->max_age_us);
  const PsMemoOutcome *outcome = outage != NULL ? ps_memo_entry_outcome(outage) : NULL;
  return outcome != NULL ? g_error_copy(outcome->error) : NULL;
}

static void run_call(gpointer data, gpointer fetcher) {
  Call *call = data;
  g_autoptr(GError) excuse = find_excuse(fetcher, call);
  if (excuse != NULL)
    for (guint i = 0; i < call->entries->len; i++)
      settle_failure(call->entries->pdata[i], excuse, 0);
  else if (g_cancellable_is_cancelled(call->abandoned))
    for (guint i = 0; i < call->entries->len; i++)
      ps_memo_settle(call->entries->pdata[i], (PsMemoOutcome){0});
  else
    make_timed_call(fetcher, call);
  g_free(call->target);
  g_clear_pointer(&call->keys, g_ptr_array_unref);
  g_ptr_array_unref(call->entries);
  g_object_unref(call->abandoned);
  g_free(call);
}

/* What one request asks of the source. */
typedef struct {
  PsFetcher *fetcher;
  PsJoinRun *run;
  const char *target;
  const GPtrArray *keys;
  GCancellable *abandoned;
  gboolean is_seated; /* counted among those who wait */
} Errand;

static Call *call_new(const Errand *errand) {
  Call *call = g_new(Call, 1);
  *call = (Call){
      .target = g_strdup(errand->target),
      .keys = errand->keys != NULL ? g_ptr_array_new_with_free_func(g_free) : NULL,
      .entries = g_ptr_array_new_with_free_func((GDestroyNotify)ps_memo_entry_unref),
      .max_age_us = errand->run->call->max_age_us,
      .no_store = errand->run->call->no_store,
      .abandoned = g_object_ref(errand->abandoned),
  };
  return call;
}

static gboolean take_seat(Errand *errand, GError **error) {
  if (errand->is_seated) return TRUE;
  errand->is_seated = TRUE;
  gint n_here = g_atomic_int_add(&errand->fetcher->n_waiting, 1);
  gint n_in_all = g_atomic_int_add(&errand->run->joins->n_waiting, 1);
  return (n_here < MAX_WAITING_FOR_ONE && n_in_all < MAX_WAITING_FOR_ALL) ||
         ps_fail(error, PS_ERROR_UNAVAILABLE,
                 "too many requests are waiting for slow sources; try again shortly");
}

static void leave_seat(const Errand *errand) {
  if (!errand->is_seated) return;
  g_atomic_int_add(&errand->fetcher->n_waiting, -1);
  g_atomic_int_add(&errand->run->joins->n_waiting, -1);
}

static GBytes *memo_key(const char *target, const char *key) {
  GString *bytes = g_string_append_c(g_string_new(target), '\0');
  if (key != NULL) g_string_append(g_string_append_c(bytes, '='), key);
  return g_string_free_to_bytes(bytes);
}

static gboolean admit_key(const PsFetcher *fetcher, const char *key, PsMemoEntry *entry) {
  const PsDriver *driver = fetcher->driver;
  g_autoptr(GError) error = NULL;
  if (key == NULL || driver->check_key == NULL || driver->check_key(fetcher->source, key, &error))
    return TRUE;
  settle_failure(entry, error, 0);
  return FALSE;
}

/* Adds an entry for each key to the run's, and queues calls for those that nobody else has. */
static gboolean claim(Errand *errand, GError **error) {
  PsFetcher *fetcher = errand->fetcher;
  gint64 max_age_us = errand->run->call->max_age_us;
  Call *call = NULL;
  for (guint i = 0; i < (errand->keys != NULL ? errand->keys->len : 1); i++) {
    const char *key = errand->keys != NULL ? errand->keys->pdata[i] : NULL;
    g_autoptr(GBytes) bytes = memo_key(errand->target, key);
    g_autoptr(PsMemoEntry) known = ps_memo_find(fetcher->memo, bytes, max_age_us);
    if (known != NULL && ps_memo_entry_outcome(known) != NULL) {
      g_ptr_array_add(errand->run->held, g_steal_pointer(&known));
      continue;
    }
    if (call == NULL && !take_seat(errand, error)) return FALSE;
    gboolean is_mine = FALSE;
    PsMemoEntry *entry = ps_memo_claim(fetcher->memo, bytes, max_age_us, &is_mine);
    g_ptr_array_add(errand->run->held, entry);
    if (!is_mine || !admit_key(fetcher, key, entry)) continue;
    if (call == NULL) call = call_new(errand);
    g_ptr_array_add(call->entries, ps_memo_entry_ref(entry));
    if (key != NULL) g_ptr_array_add(call->keys, g_strdup(key));
    if (call->entries->len == fetcher->batch)
      g_thread_pool_push(fetcher->callers, g_steal_pointer(&call), NULL);
  }
  if (call != NULL) g_thread_pool_push(fetcher->callers, call, NULL);
  return TRUE;
}

/* Waits on after a failure, for an optional source's other rows. Sets @is_whole to whether no key
 * was given up. Returns: FALSE if some key has no outcome or a failure. */
static gboolean await(const Errand *errand, guint first, gint64 deadline_us, gboolean *is_whole,
                      GError **error) {
  const GPtrArray *held = errand->run->held;
  GError *failure = NULL;
  *is_whole = TRUE;
  for (guint i = first; i < held->len; i++) {
    const PsMemoOutcome *outcome = ps_memo_wait(held->pdata[i], deadline_us);
    if (failure != NULL) continue;
    if (outcome == NULL)
      failure = explain_cancellation(errand->fetcher);
    else if (outcome->error != NULL)
      failure = g_error_copy(outcome->error);
    else if (outcome->value == NULL)
      *is_whole = FALSE;
  }
  if (failure != NULL) g_propagate_error(error, failure);
  return failure == NULL;
}

static gboolean run_errand(Errand *errand, GError **error) {
  if (errand->keys != NULL && errand->keys->len > MAX_KEYS)
    return ps_fail(
        error, PS_ERROR_LIMIT,
        "the join has %u keys to look up, and %d is the most; give its left side a limit",
        errand->keys->len, MAX_KEYS);
  gint64 deadline_us = g_get_monotonic_time() + errand->fetcher->timeout_us;
  guint first = errand->run->held->len;
  gboolean is_done = TRUE, is_whole = FALSE;
  while (is_done && !is_whole) {
    g_ptr_array_set_size(errand->run->held, (gint)first);
    is_done = claim(errand, error) && await(errand, first, deadline_us, &is_whole, error);
  }
  g_cancellable_cancel(errand->abandoned);
  leave_seat(errand);
  return is_done;
}

static const PsRows *gather(const PsFetcher *fetcher, PsJoinRun *run, guint first, GError **error) {
  PsRows *rows = ps_workbench_keep(&run->bench, new_rows(fetcher));
  run->lapse_us = MIN(run->lapse_us, g_get_monotonic_time() + fetcher->lifetime_us);
  for (guint i = first; i < run->held->len; i++) {
    const PsMemoOutcome *outcome = ps_memo_entry_outcome(run->held->pdata[i]);
    const Parcel *parcel = outcome != NULL ? outcome->value : NULL;
    if (parcel == NULL) continue;
    if (!ps_workbench_reserve(&run->bench, parcel->n_cells, error)) return NULL;
    g_array_append_vals(rows->cells, parcel->cells, parcel->n_cells);
    run->lapse_us = MIN(run->lapse_us, ps_memo_entry_lapse_us(run->held->pdata[i]));
    run->answer->no_store |= parcel->forbids_storing;
  }
  ps_relation_settle_kinds(rows);
  return rows;
}

const PsRows *ps_fetcher_read(PsFetcher *fetcher, PsJoinRun *run, const char *target,
                              const GPtrArray *keys, GError **error) {
  const char *name = fetcher->source->name;
  guint first = run->held->len;
  g_autoptr(GCancellable) abandoned = g_cancellable_new();
  g_autoptr(GError) failure = NULL;
  if (!run_errand(&(Errand){fetcher, run, target, keys, abandoned, FALSE}, &failure)) {
    if (!fetcher->is_optional) {
      g_propagate_prefixed_error(error, g_steal_pointer(&failure), "source \"%s\": ", name);
      return NULL;
    }
    if (ps_named_texts_find(run->answer->failures, name) == NULL)
      ps_named_texts_add(run->answer->failures, name, failure->message);
  }
  return gather(fetcher, run, first, error);
}

static gboolean read_short_time(const PsConfigSection *section, const char *key, gint64 *us,
                                GError **error) {
  return ps_section_time(section, key, us, error) &&
         (*us <= MAX_BAD_NEWS_US ||
          ps_fail(error, PS_ERROR_USAGE, "%s is over 5m, which is the most; lower it", key));
}

static gboolean read_settings(PsFetcher *fetcher, const PsConfigSection *section, GError **error) {
  return ps_section_time(section, "lifetime", &fetcher->lifetime_us, error) &&
         read_short_time(section, "empty_lifetime", &fetcher->empty_lifetime_us, error) &&
         read_short_time(section, "failure_lifetime", &fetcher->failure_lifetime_us, error) &&
         ps_section_time(section, "timeout", &fetcher->timeout_us, error) &&
         (fetcher->timeout_us > 0 ||
          ps_fail(error, PS_ERROR_USAGE, "timeout is 0; give a time such as 5s")) &&
         ps_section_count(section, "batch", 1, MAX_KEYS, &fetcher->batch, error) &&
         ps_section_count(section, "concurrency", 1, MAX_CONCURRENCY, &fetcher->concurrency,
                          error) &&
         ps_section_size(section, "max_reply", &fetcher->max_reply_bytes, error) &&
         ps_section_size(section, "cache_memory", &fetcher->cache_bytes, error) &&
         ps_section_flag(section, "optional", &fetcher->is_optional, error);
}

static gboolean check_names_differ(const PsRows *columns, GError **error) {
  for (guint i = 0, first = 0; i < columns->names->len; i++)
    if (ps_relation_find(columns, columns->names->pdata[i], &first, NULL) && first != i)
      return ps_fail(error, PS_ERROR_USAGE, "two columns are named \"%s\"; rename one with as",
                     (const char *)columns->names->pdata[i]);
  return TRUE;
}

PsFetcher *ps_fetcher_new(PsInput *source, const PsDriver *driver, PsRows *columns,
                          guint key_column, guint max_batch, PsJoins *joins,
                          const PsConfigSection *section, GError **error) {
  PsFetcher settings = {
      .source = source,
      .driver = driver,
      .columns = columns,
      .key_column = key_column,
      .lifetime_us = G_TIME_SPAN_MINUTE,
      .empty_lifetime_us = 30 * G_TIME_SPAN_SECOND,
      .failure_lifetime_us = 5 * G_TIME_SPAN_SECOND,
      .timeout_us = 5 * G_TIME_SPAN_SECOND,
      .batch = DEFAULT_BATCH,
      .concurrency = DEFAULT_CONCURRENCY,
      .max_reply_bytes = DEFAULT_REPLY_BYTES,
      .cache_bytes = DEFAULT_CACHE_BYTES,
  };
  if (!check_names_differ(columns, error) || !read_settings(&settings, section, error)) {
    ps_rows_free(columns);
    return NULL;
  }
  PsFetcher *fetcher = g_memdup2(&settings, sizeof settings);
  fetcher->batch = MIN(fetcher->batch, max_batch);
  fetcher->memo = ps_memo_new(fetcher->cache_bytes);
  fetcher->outage_key = g_bytes_new_static("outage", strlen("outage")); /* others have a NUL */
  fetcher->clients = g_async_queue_new_full(driver->free_client);
  fetcher->stopping = g_cancellable_new();
  fetcher->alarms = g_main_context_new();
  g_ptr_array_add(joins->fetchers, fetcher);
  return fetcher;
}

static gpointer keep_time(gpointer data) {
  PsFetcher *fetcher = data;
  while (!g_cancellable_is_cancelled(fetcher->stopping))
    g_main_context_iteration(fetcher->alarms, TRUE);
  return NULL;
}

void ps_fetcher_start(PsFetcher *fetcher) {
  fetcher->timekeeper = g_thread_new("alarms", keep_time, fetcher);
  fetcher->callers = g_thread_pool_new(run_call, fetcher, (int)fetcher->concurrency, FALSE, NULL);
}

void ps_fetcher_cancel(PsFetcher *fetcher) {
  g_cancellable_cancel(fetcher->stopping);
  g_main_context_wakeup(fetcher->alarms);
}

void ps_fetcher_finish(PsFetcher *fetcher) {
  ps_fetcher_cancel(fetcher); /* calls may outlast their requests */
  g_thread_join(fetcher->timekeeper);
  g_thread_pool_free(g_steal_pointer(&fetcher->callers), FALSE, TRUE);
}

void ps_fetcher_free(PsFetcher *fetcher) {
  g_main_context_unref(fetcher->alarms);
  g_object_unref(fetcher->stopping);
  g_async_queue_unref(fetcher->clients);
  g_bytes_unref(fetcher->outage_key);
  ps_memo_free(fetcher->memo);
  ps_rows_free(fetcher->columns);
  g_free(fetcher);
}
