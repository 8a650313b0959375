#include "server/cache/ps-responses.h"

#include "server/cache/ps-query-key.h"

#define LIFETIME_US G_TIME_SPAN_HOUR

struct PsResponses {
  PsMemo *memo;
  PsCatalog *catalog;
  GMutex lock;          /* taken before the catalog's and the memo's */
  GHashTable *followed; /* a prefix of keys -> its table's name */
};

PsResponses *ps_responses_new(PsCatalog *catalog, gsize budget_bytes) {
  PsResponses *responses = g_new0(PsResponses, 1);
  responses->memo = ps_memo_new(budget_bytes);
  responses->catalog = catalog;
  responses->followed =
      g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, g_free);
  return responses;
}

void ps_responses_free(PsResponses *responses) {
  ps_memo_free(responses->memo);
  g_hash_table_unref(responses->followed);
  g_mutex_clear(&responses->lock);
  g_free(responses);
}

PsMemo *ps_responses_memo(PsResponses *responses) {
  return responses->memo;
}

static gboolean forget_if_superseded(gpointer prefix, gpointer table, gpointer data) {
  const PsResponses *responses = data;
  g_autoptr(PsVersion) current = NULL;
  ps_catalog_current(responses->catalog, table, &current, NULL);
  g_autoptr(GBytes) live = current != NULL ? ps_query_key_prefix(current) : NULL;
  if (live != NULL && g_bytes_equal(live, prefix)) return FALSE;
  ps_memo_forget(responses->memo, prefix);
  return TRUE;
}

void ps_responses_follow(PsResponses *responses, const char *table, const PsVersion *version) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&responses->lock);
  g_hash_table_insert(responses->followed, ps_query_key_prefix(version), g_strdup(table));
  g_hash_table_foreach_remove(responses->followed, forget_if_superseded, responses);
}

/* Where nothing matched there are no groups, or totals that are all null or 0. */
static gboolean is_empty(const PsRows *rows) {
  for (guint i = 0; i < rows->cells->len; i++) {
    const PsValue *cell = &g_array_index(rows->cells, PsValue, i);
    PsKind kind = cell->type.kind;
    if (kind == PS_NULL) continue;
    if (!ps_type_is_number(cell->type) || (kind == PS_DOUBLE ? cell->real != 0 : cell->number != 0))
      return FALSE;
  }
  return TRUE;
}

/* What ps_result_measure() leaves out, which for a small result is much: the headers of the arrays,
 * and their room to grow to a power of two. */
static gsize measure_slack(const PsRows *rows) {
  enum { HEADERS_BYTES = 900 };
  if (rows == NULL) return 0;
  gsize n_bytes = rows->cells->len * sizeof(PsValue);
  return HEADERS_BYTES + ((gsize)1 << g_bit_storage(MAX(n_bytes, 1) - 1)) - n_bytes;
}

static gsize measure(const PsResult *result) {
  gsize n_bytes =
      ps_result_measure(result) + measure_slack(result->rows) + measure_slack(result->records);
  for (guint i = 0; i < result->facets->len; i++)
    n_bytes += measure_slack(result->facets->pdata[i]);
  return n_bytes;
}

PsMemoOutcome ps_responses_outcome(const PsResult *result) {
  return (PsMemoOutcome){
      .value = ps_result_share(result),
      .free_value = (GDestroyNotify)ps_result_free,
      .n_bytes = measure(result),
      .lifetime_us = is_empty(result->rows) ? PS_BRIEF_LIFETIME_US : LIFETIME_US,
  };
}
