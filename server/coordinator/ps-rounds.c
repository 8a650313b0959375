/* A query in a cluster, from both ends: rounds of scans until the answer is known, and then a fetch
 * of the page of records. Each question begins with the request, from which every node makes the
 * same plan. */
#include "compute/language/ps-selector.h"
#include "compute/scan/ps-scan.h"
#include "compute/sql/ps-sql.h"
#include "compute/state/ps-inquiry.h"
#include "server/coordinator/ps-coordinator-private.h"
#include "server/thrift/ps-idl-query.h"
#include "storage/segment/ps-memory-segment.h"
#include "storage/shard/ps-inventory.h"

enum { MOST_FRESH_TRIES = 3 };

GString *ps_question_about(const PsRequest *request) {
  GString *question = g_string_sized_new(256);
  ps_put_u32(question, 0);
  ps_request_write(request, &(PsWriter){.out = question, .wire = PS_WIRE_COMPACT});
  guint32 n_bytes = (guint32)(question->len - sizeof n_bytes);
  memcpy(question->str, &n_bytes, sizeof n_bytes);
  return question;
}

/* Returns: (transfer full): a copy of the next @n_bytes for @wire, which writes in what it reads.
 */
static guint8 *take_wire(PsReader *reader, gsize n_bytes, PsWireReader *wire) {
  if (!ps_reader_has(reader, n_bytes, 1)) n_bytes = 0;
  guint8 *bytes = g_malloc(n_bytes + 1);
  ps_take(reader, bytes, n_bytes);
  *wire = (PsWireReader){{bytes, n_bytes, 0}, PS_WIRE_COMPACT, PS_WIRE_UNLIMITED, NULL};
  return bytes;
}

void ps_part_clear(PsPart *part) {
  g_clear_pointer(&part->run, ps_run_free);
  g_clear_pointer(&part->plan, ps_plan_free);
  g_clear_pointer(&part->pool, ps_pool_free);
  g_clear_pointer(&part->selected, ps_request_free);
  g_clear_pointer(&part->request, ps_request_free);
}

static PsPlan *plan_selector(PsPart *part, const PsSchema *schema, GError **error) {
  const char *selector = part->request->selector;
  if (selector != NULL && (part->selected = ps_selector_parse(selector, error)) == NULL)
    return NULL;
  return ps_plan_new(part->request, part->selected, schema, error);
}

/* The @question goes on to say which of the statement's scans is meant. */
static PsPlan *plan_statement(PsPart *part, const PsSchema *schema, PsReader *question,
                              GError **error) {
  part->pool = ps_pool_new();
  const PsSqlStatement *statement =
      ps_sql_parse(part->pool, part->request->sql, part->request->parameters, error);
  const PsSqlQuery *query =
      statement != NULL ? ps_sql_query_take_scan(part->pool, statement, schema, question, error)
                        : NULL;
  return query != NULL ? ps_sql_query_plan(query, 0) : NULL;
}

gboolean ps_part_begin(PsPart *part, PsCoordinator *coordinator, const PsServedCall *call,
                       PsReader *question, GError **error) {
  PsWireReader wire;
  g_autofree guint8 *bytes = take_wire(question, ps_take_u32(question), &wire);
  part->request = ps_request_new();
  if (!ps_request_read(&wire, part->request, NULL) || !ps_read_end(&wire, NULL))
    return ps_fail_unreadable(error);
  const PsSchema *schema = call->version->schema;
  part->plan = part->request->sql != NULL ? plan_statement(part, schema, question, error)
                                          : plan_selector(part, schema, error);
  if (part->plan == NULL) return FALSE;
  PsLimits limits = ps_coordinator_read_limits(coordinator, call->timeout_ms);
  part->run =
      ps_coordinator_new_run(coordinator, part->plan, call->version, part->request, &limits);
  return TRUE;
}

typedef struct {
  PsErrand errand;
  PsCoordinator *coordinator;
  PsRun *run;
  PsFindings *findings;
} Round;

static gboolean scan_here(PsErrand *errand, PsShardSet shards, GError **error) {
  const Round *round = (Round *)errand;
  g_autoptr(PsVersion) resolved =
      ps_overlays_resolve(round->coordinator->overlays, errand->version, shards, error);
  if (resolved == NULL) return FALSE;
  round->run->view.version = resolved;
  PsPartial *partial = ps_scan(round->run, round->coordinator->crew, shards.words, error);
  round->run->view.version = errand->version;
  if (partial != NULL) ps_findings_add(round->findings, partial);
  return partial != NULL;
}

static gboolean take_findings(PsErrand *errand, G_GNUC_UNUSED PsShardSet shards, PsReader *reply,
                              GError **error) {
  const Round *round = (Round *)errand;
  return ps_findings_take(round->findings, reply, error) &&
         ps_run_check(round->run, g_get_monotonic_time(), error);
}

static Round round_of(PsCoordinator *coordinator, PsRun *run, PsShardSet shards,
                      const GString *question, PsFindings *findings) {
  PsErrand errand = {"scan",       run->view.version, shards,    question,
                     &run->limits, take_findings,     scan_here, .is_mergeable = TRUE};
  return (Round){errand, coordinator, run, findings};
}

static gboolean serve_scan(const PsServedCall *call, PsReader *question, GString *reply,
                           gpointer data, GError **error) {
  PsCoordinator *coordinator = data;
  g_autoptr(GString) passed_on =
      call->route != NULL ? g_string_new_len((const char *)question->next, (gssize)question->n_left)
                          : NULL;
  g_auto(PsPart) part = {0};
  if (!ps_part_begin(&part, coordinator, call, question, error)) return FALSE;
  g_autoptr(PsFindings) findings = ps_findings_new(part.run, question, error);
  if (findings == NULL) return FALSE;
  Round round = round_of(coordinator, part.run, call->shards, passed_on, findings);
  round.errand.route = call->route;
  if (call->route != NULL ? !ps_cluster_run(coordinator->cluster, &round.errand, error)
                          : !scan_here(&round.errand, call->shards, error))
    return FALSE;
  *call->traffic = round.errand.traffic;
  ps_findings_put(findings, reply);
  return TRUE;
}

/* Sets @conclusion as ps_inquiry_conclude() does. */
static gboolean run_round(PsCoordinator *coordinator, PsRun *run, PsInquiry *inquiry,
                          const GString *subject, PsTraffic *traffic, PsPartial **conclusion,
                          GError **error) {
  g_autoptr(GString) question = g_string_new_len(subject->str, (gssize)subject->len);
  gsize brief_start = question->len;
  ps_inquiry_put_brief(inquiry, question);
  PsReader brief = {(const guint8 *)question->str + brief_start, question->len - brief_start,
                    FALSE};
  g_autoptr(PsFindings) findings = ps_findings_new(run, &brief, error);
  if (findings == NULL) return FALSE;
  Round round =
      round_of(coordinator, run, ps_shards_all(coordinator->store->n_shards), question, findings);
  round.errand.traffic = *traffic;
  if (!ps_cluster_run(coordinator->cluster, &round.errand, error)) return FALSE;
  *traffic = round.errand.traffic;
  return ps_inquiry_conclude(inquiry, g_steal_pointer(&findings), conclusion, error);
}

typedef struct {
  PsErrand errand;
  PsRun *run;
  const GArray *places;
  GPtrArray *replies;            /* PsResult */
  guint reply_of[PS_MAX_SHARDS]; /* which of them has each shard's records */
} Fetch;

static gboolean take_records(PsErrand *errand, PsShardSet shards, PsReader *reply, GError **error) {
  Fetch *fetch = (Fetch *)errand;
  PsWireReader wire;
  g_autofree guint8 *bytes = take_wire(reply, reply->n_left, &wire);
  PsResult *result = ps_result_read(&wire);
  PS_FOR_EACH_SHARD (shard, &shards) {
    fetch->reply_of[shard] = fetch->replies->len;
  }
  g_ptr_array_add(fetch->replies, result);
  guint n_rows = 0;
  for (guint i = 0; i < fetch->places->len; i++)
    n_rows += (guint)ps_shards_have(&shards, g_array_index(fetch->places, PsRecordPlace, i).shard);
  if (!ps_read_end(&wire, NULL) || result->rows == NULL || ps_rows_count(result->rows) != n_rows ||
      result->rows->names->len != fetch->run->plan->record_columns->len)
    return ps_fail_unreadable(error);
  ps_budget_charge(&fetch->run->budget, (gssize)ps_result_measure(result));
  return ps_run_check(fetch->run, g_get_monotonic_time(), error);
}

static gboolean serve_fetch(const PsServedCall *call, PsReader *question, GString *reply,
                            gpointer data, GError **error) {
  PsCoordinator *coordinator = data;
  g_auto(PsPart) part = {0};
  if (!ps_part_begin(&part, coordinator, call, question, error)) return FALSE;
  g_autoptr(GArray) places = g_array_new(FALSE, FALSE, sizeof(PsRecordPlace));
  for (PsRecordPlace place; question->n_left > 0 && !question->failed;) {
    ps_take(question, &place, sizeof place);
    if (place.shard >= PS_MAX_SHARDS || !ps_shards_have(&call->shards, place.shard)) continue;
    question->failed |= !ps_id_is_of_memory(place.segment) &&
                        ps_store_size_of(coordinator->store, place.shard, place.segment) == 0;
    g_array_append_val(places, place);
  }
  if (question->failed || part.plan->records == NULL) return ps_fail_unreadable(error);
  g_autoptr(PsResult) result = ps_result_new();
  if ((result->rows = ps_records_read(part.run, places, error)) == NULL) return FALSE;
  ps_result_write(result, &(PsWriter){.out = reply, .wire = PS_WIRE_COMPACT});
  return TRUE;
}

/* Each reply has its records in the page's order. */
static PsRows *interleave(const Fetch *fetch) {
  g_autoptr(GArray) nowhere = g_array_new(FALSE, FALSE, sizeof(PsRecordPlace));
  PsRows *page = ps_records_read(fetch->run, nowhere, NULL);
  g_autofree guint *n_used = g_new0(guint, fetch->replies->len);
  for (guint i = 0; i < fetch->places->len; i++) {
    guint reply = fetch->reply_of[g_array_index(fetch->places, PsRecordPlace, i).shard];
    const PsRows *rows = ((const PsResult *)fetch->replies->pdata[reply])->rows;
    for (guint k = 0; k < page->names->len; k++)
      ps_rows_add_cell(page, ps_rows_cell(rows, n_used[reply], k));
    n_used[reply]++;
  }
  return page;
}

static gboolean fetch_page(PsCoordinator *coordinator, PsRecords *records, const GString *subject,
                           PsTraffic *traffic, GError **error) {
  PsRun *run = records->run;
  g_autoptr(GArray) places = ps_records_list_page(records);
  g_autoptr(GPtrArray) replies = g_ptr_array_new_with_free_func((GDestroyNotify)ps_result_free);
  g_autoptr(GString) question = g_string_new_len(subject->str, (gssize)subject->len);
  Fetch fetch = {{"fetch", run->view.version, .question = question, .limits = &run->limits,
                  .take = take_records, .traffic = *traffic},
                 run,
                 places,
                 .replies = replies};
  for (guint i = 0; i < places->len; i++) {
    const PsRecordPlace *place = &g_array_index(places, PsRecordPlace, i);
    if (place->shard >= coordinator->store->n_shards) return ps_fail_unreadable(error);
    ps_shards_add(&fetch.errand.shards, place->shard);
    ps_put(question, place, sizeof *place);
  }
  if (!ps_cluster_run(coordinator->cluster, &fetch.errand, error)) return FALSE;
  *traffic = fetch.errand.traffic;
  records->page = interleave(&fetch);
  return TRUE;
}

static void explain_traffic(const PsTraffic *traffic, guint n_rounds, GString *out) {
  g_string_append_printf(
      out,
      "cluster: nodes %u, levels %u, rounds %u, retries %u, bytes between members "
      "%" G_GUINT64_FORMAT "\n",
      traffic->n_nodes, traffic->n_levels, n_rounds, traffic->n_retries, traffic->n_bytes);
}

static PsPartial *inquire(PsCoordinator *coordinator, PsRun *run, const GString *subject,
                          PsTraffic *traffic, guint *n_rounds, GError **error) {
  g_autoptr(PsInquiry) inquiry = ps_inquiry_new(run);
  PsPartial *partial = NULL;
  for (; partial == NULL; ++*n_rounds)
    if (!run_round(coordinator, run, inquiry, subject, traffic, &partial, error)) return NULL;
  return partial;
}

PsPartial *ps_coordinator_ask_nodes(PsCoordinator *coordinator, PsRun *run, const GString *subject,
                                    GString *explanation, GError **error) {
  PsTraffic traffic = {0};
  /* Only the node that found a fresh record can fetch it, so without that node all starts again. */
  guint n_rounds = 0, n_tries_left = run->view.version->base != NULL ? MOST_FRESH_TRIES : 1;
  while (n_tries_left-- > 0) {
    g_autoptr(PsPartial) partial = inquire(coordinator, run, subject, &traffic, &n_rounds, error);
    if (partial == NULL) return NULL;
    if (run->plan->records != NULL && !fetch_page(coordinator, &partial->records, subject, &traffic,
                                                  n_tries_left == 0 ? error : NULL))
      continue;
    if (explanation != NULL) {
      ps_partial_explain(partial, explanation);
      explain_traffic(&traffic, n_rounds, explanation);
    }
    return g_steal_pointer(&partial);
  }
  return NULL;
}

const PsErrandMethod ps_query_errands[] = {
    {"scan", serve_scan, FALSE}, {"fetch", serve_fetch, FALSE}, {0}};
