/* A swap makes every cached response miss at once, and the load's segments are not yet in memory.
 * So a busy server first answers its popular queries from the coming version, at leisure. */
#include "server/cache/ps-query-key.h"
#include "server/coordinator/ps-coordinator-private.h"

enum {
  MOST_QUERIES = 1000,
  MOST_MS = 10000, /* by which a load is delayed */
  RESTS_PER_WORK = 2,
};

typedef struct {
  PsRequest *request;
  PsResult *result;
} Answer;

static void answer_clear(gpointer data) {
  ps_request_free(((Answer *)data)->request);
  ps_result_free(((Answer *)data)->result);
}

GArray *ps_coordinator_rehearse(PsCoordinator *coordinator, const PsVersion *current,
                                PsVersion *next) {
  GArray *answers = g_array_new(FALSE, FALSE, sizeof(Answer));
  g_array_set_clear_func(answers, answer_clear);
  /* In a cluster it would hold up every load, for the sake of one coordinator. Of a live
   * table, the next write would outdate it all. */
  if (coordinator->responses == NULL || coordinator->cluster != NULL || current == NULL ||
      next->change.unchanged || ps_version_is_live(next))
    return answers;
  next->table_id = current->table_id;
  next->change.version = current->change.version + 1;

  g_autoptr(GBytes) prefix = ps_query_key_prefix(current);
  g_autoptr(GPtrArray) keys =
      ps_memo_list_popular(ps_responses_memo(coordinator->responses), prefix);
  PsLimits limits = {coordinator->options.query_memory_bytes, MOST_MS, g_get_monotonic_time(),
                     .is_cancelled = &coordinator->is_cancelled};
  for (guint i = 0; i < keys->len && answers->len < MOST_QUERIES; i++) {
    gint64 start_us = g_get_monotonic_time();
    if (!ps_limits_check_time(&limits, start_us, NULL)) break;
    g_autoptr(PsRequest) request = ps_query_key_read(keys->pdata[i]);
    PsResult *result = request != NULL
                           ? ps_coordinator_answer(coordinator, request, NULL, next, &limits, NULL)
                           : NULL;
    if (result == NULL) continue;
    limits.held_bytes += ps_result_measure(result);
    g_array_append_vals(answers, &(Answer){g_steal_pointer(&request), result}, 1);
    gint64 now_us = g_get_monotonic_time(),
           end_us = limits.start_us + MOST_MS * G_TIME_SPAN_MILLISECOND;
    g_usleep((gulong)CLAMP(end_us - now_us, 0, (now_us - start_us) * RESTS_PER_WORK));
  }
  return answers;
}

void ps_coordinator_keep_rehearsed(PsCoordinator *coordinator, const char *table,
                                   const GArray *answers) {
  g_autoptr(PsVersion) version =
      answers->len > 0 ? ps_catalog_version(coordinator->catalog, table, 0, NULL) : NULL;
  if (version == NULL) return;
  for (guint i = 0; i < answers->len; i++) {
    const Answer *answer = &g_array_index(answers, Answer, i);
    g_autoptr(GBytes) key = ps_query_key(answer->request, NULL, (const PsVersion *[]){version}, 1);
    gboolean is_mine = FALSE;
    g_autoptr(PsMemoEntry) entry =
        ps_memo_claim(ps_responses_memo(coordinator->responses), key, PS_MEMO_FOREVER, &is_mine);
    if (is_mine) ps_memo_settle(entry, ps_responses_outcome(answer->result));
  }
  ps_responses_follow(coordinator->responses, table, version);
}
