/* The rows of "T" and their `stats`. Each page is the answer to one ordinary query. */
#include <xxhash.h>

#include "compute/language/ps-syntax.h"
#include "compute/view/ps-spelling.h"
#include "server/coordinator/ps-view-private.h"
#include "storage/value/ps-arrays.h"

enum { FEWEST_CACHED_GROUPS = 16 };

static char *sum_of(const PsColumn *column) {
  GString *metric = g_string_new("sum(");
  if (ps_syntax_is_plain_name(column->name))
    g_string_append(metric, column->name);
  else
    ps_syntax_append_quoted(column->name, metric);
  return g_string_free(g_string_append_c(metric, ')'), FALSE);
}

static gboolean add_usual_metrics(const PsSchema *schema, GPtrArray *metrics, GError **error) {
  g_ptr_array_add(metrics, g_strdup("count"));
  for (guint i = 0; i < schema->columns->len; i++) {
    const PsColumn *column = schema->columns->pdata[i];
    if (column->role == PS_ROLE_MEASURE) g_ptr_array_add(metrics, sum_of(column));
  }
  g_ptr_array_sort(metrics, ps_order_texts);
  return metrics->len <= PS_MAX_METRICS ||
         ps_fail(error, PS_ERROR_LIMIT,
                 "the table has %u measures, too many to sum at once; name up to %d columns, such "
                 "as stats:count",
                 metrics->len - 1, PS_MAX_METRICS);
}

/* Each metric is spelled as its qualifier is, and they ascend. */
static gboolean add_metrics(const PsViewCall *call, PsRequest *request, GError **error) {
  const PsFamilyChoice *choice = call->texts;
  if (choice == NULL) return TRUE;
  if (choice->n_qualifiers == 0) return add_usual_metrics(call->schema, request->metrics, error);
  for (guint i = 0; i < choice->n_qualifiers; i++) {
    PsBlob metric = choice->qualifiers[i];
    if (metric.length == 0 || !g_utf8_validate_len((const char *)metric.bytes, metric.length, NULL))
      return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                     "a column of stats is empty or not UTF-8; write a metric, as in stats:count, "
                     "or stats without the colon for the count and every sum");
    g_ptr_array_add(request->metrics, g_strndup((const char *)metric.bytes, metric.length));
  }
  return TRUE;
}

gboolean ps_view_stats_check(const PsViewCall *call, GError **error) {
  g_autoptr(PsRequest) request = ps_request_new();
  g_autoptr(PsPlan) plan =
      add_metrics(call, request, error) ? ps_plan_new(request, NULL, call->schema, error) : NULL;
  return plan != NULL;
}

/* Returns: whether a group with @values gets a row, and if so appends the rest of its key. */
typedef gboolean (*KeySpeller)(const PsValue *values, guint n_values, GString *key, gpointer data);

static gboolean spell_group(const PsValue *values, guint n_values, GString *key,
                            G_GNUC_UNUSED gpointer data) {
  if (n_values > 0) ps_spell_list(values, n_values, key);
  return TRUE;
}

/* The records that have a listed value of a multi-valued column bring their others along. */
static gboolean spell_pair(const PsValue *values, G_GNUC_UNUSED guint n_values, GString *key,
                           gpointer listed) {
  ps_value_append(values, key);
  return ps_view_page_find(listed, key->str) != NULL;
}

static void add_rows(PsViewPage *page, const PsRequest *request, const PsRows *rows,
                     const char *prefix, KeySpeller spell, gpointer data) {
  guint n_keys = request->group_by->len, n_metrics = request->metrics->len;
  for (guint i = 0; i < n_metrics; i++)
    ps_view_page_add_qualifier(page, ps_blob_of_text(request->metrics->pdata[i]));
  g_autoptr(GString) text = g_string_new(NULL);
  for (guint i = 0; i < ps_rows_count(rows); i++) {
    const PsValue *values = ps_rows_cell(rows, i, 0);
    if (!spell(values, n_keys, g_string_assign(text, prefix), data)) continue;
    guint row = ps_view_page_add_row(page, text->str);
    for (guint k = 0; k < n_metrics; k++) {
      if (values[n_keys + k].type.kind == PS_NULL) continue;
      ps_value_append(&values[n_keys + k], g_string_truncate(text, 0));
      ps_view_page_add_cell(page, row, k, ps_blob_of_string(text));
    }
  }
  ps_view_page_sort(page);
}

/* Every row's key repeats @prefix, which the query's own budget knows nothing of. */
static gboolean check_room(const PsViewCall *call, const PsResult *result, const char *prefix,
                           GError **error) {
  gsize n_bytes = 2 * ps_result_measure(result) + ps_rows_count(result->rows) * strlen(prefix);
  return n_bytes <= call->limits.memory_bytes ||
         ps_fail(error, PS_ERROR_LIMIT,
                 "%u rows need more memory than a query may have; group by less, narrow the "
                 "selector, or raise --query-memory",
                 ps_rows_count(result->rows));
}

static PsViewPage *answer(const PsViewCall *call, const PsRequest *request, const char *prefix,
                          KeySpeller spell, gpointer data, GError **error) {
  g_autoptr(PsResult) result = ps_coordinator_answer(call->coordinator, request, NULL,
                                                     call->view.version, &call->limits, error);
  if (result == NULL || !check_room(call, result, prefix, error)) return NULL;
  PsViewPage *page = ps_view_page_new();
  add_rows(page, request, result->rows, prefix, spell, data);
  return page;
}

/* HBase's Java client opens a new scan for every few rows, so groups are kept in the cache. 96 bits
 * of a digest tell one question from another. */
static PsCacheKey key_of_groups(const PsViewCall *call, const PsRequest *request,
                                const char *prefix) {
  const PsVersion *version = call->view.version;
  g_autoptr(GString) question = g_string_new(prefix);
  for (guint i = 0; i < request->metrics->len; i++)
    g_string_append(g_string_append_c(question, '\0'), request->metrics->pdata[i]);
  XXH128_hash_t digest = ps_version_digest(version);
  ps_put(question, &digest, sizeof digest);
  digest = XXH3_128bits(question->str, question->len);
  return (PsCacheKey){.owner = ps_segment_id(version->table_id, 0),
                      .number = digest.low64,
                      .column = (guint32)digest.high64,
                      .kind = PS_CACHED_KEYS};
}

static PsViewPage *answer_groups(const PsViewCall *call, const PsRequest *request,
                                 const char *prefix, GError **error) {
  g_auto(PsPins) pins = ps_pins_init(call->view.store->cache);
  PsCacheKey key = key_of_groups(call, request, prefix);
  PsViewPage *page = ps_cache_find(&pins, &key);
  if (page != NULL) return ps_view_page_ref(page);
  page = answer(call, request, prefix, spell_group, NULL, error);
  if (page != NULL && page->rows->len >= FEWEST_CACHED_GROUPS)
    ps_cache_add(&pins, &key, ps_view_page_ref(page), page->n_bytes,
                 (GDestroyNotify)ps_view_page_unref);
  return page;
}

/* A row whose `stats` are not read needs no query, only one that makes sense. */
static PsViewPage *bare_row(const PsViewCall *call, const PsRequest *request, const char *key,
                            GError **error) {
  g_autoptr(PsPlan) plan = ps_plan_new(request, NULL, call->schema, error);
  if (plan == NULL) return NULL;
  PsViewPage *page = ps_view_page_new();
  ps_view_page_add_row(page, key);
  return page;
}

PsViewPage *ps_view_selection(const PsViewCall *call, const char *key, gboolean is_get,
                              GError **error) {
  gsize n_bytes;
  g_autoptr(PsRequest) request = ps_view_key_parse(call->schema, key, &n_bytes, error);
  if (request == NULL || !add_metrics(call, request, error)) return NULL;
  if (request->group_by->len == 0)
    return call->texts != NULL ? answer(call, request, key, spell_group, NULL, error)
                               : bare_row(call, request, key, error);
  if (call->texts == NULL || (is_get && key[n_bytes] == '\0')) {
    ps_set_error(error, PS_ERROR_INVALID_ARGUMENT, "a selector with groups %s",
                 call->texts == NULL ? "has no index or data; read the family stats"
                                     : "has a row for each; scan with it as the prefix");
    return NULL;
  }
  g_autofree char *prefix = g_strndup(key, n_bytes);
  g_autoptr(PsViewPage) all = answer_groups(call, request, prefix, error);
  if (all == NULL || !is_get) return g_steal_pointer(&all);
  return ps_view_group_get(call->schema, request->group_by, all, key, n_bytes, error);
}

/* Grouping by the listed values gives their statistics, and drops those of no live record. */
PsViewPage *ps_view_pairs_turn(const PsViewCall *call, const PsViewSection *section,
                               const PsCellRange *range, guint most_rows, GError **error) {
  g_autoptr(PsRequest) request = ps_request_new();
  if (!add_metrics(call, request, error)) return NULL;
  PsViewQuestion question = {.column = section->index,
                             .range = *range,
                             .most_rows = most_rows,
                             .most_bytes = PS_MOST_KEY_BYTES};
  g_autoptr(PsViewPage) listed =
      ps_view_ask_page(call, PS_READ_VALUES, question, ps_view_all_shards(call), error);
  if (listed == NULL) return NULL;
  GPtrArray *values = ps_conditions_add(request->conditions, section->column->name, "=")->values;
  for (guint i = 0; i < listed->rows->len; i++)
    g_ptr_array_add(values, g_strdup(ps_view_page_row(listed, i)->key + strlen(section->prefix)));
  g_ptr_array_add(request->group_by, g_strdup(section->column->name));

  PsViewPage *page = answer(call, request, section->prefix, spell_pair, listed, error);
  if (page != NULL && listed->through != NULL) ps_view_page_end_at(page, listed->through);
  return page;
}
