#include "nodes.h"

#include "compute/state/ps-findings.h"
#include "random-table.h"

Reader reader_open(const char *directory, const char *table, gsize cache_bytes, guint n_threads) {
  g_autoptr(GError) error = NULL;
  Reader reader = {.store = ps_store_open(directory, PS_ACCESS_READ, 0, cache_bytes, &error),
                   .crew = ps_crew_new(n_threads)};
  g_assert_no_error(error);
  reader.registry = ps_local_registry_new(reader.store);
  reader.catalog = ps_catalog_open(reader.registry, reader.store->n_shards, &error);
  g_assert_no_error(error);
  reader.version = ps_catalog_version(reader.catalog, table, 0, &error);
  g_assert_no_error(error);
  return reader;
}

void reader_close(Reader *reader) {
  ps_crew_free(reader->crew);
  ps_version_unref(reader->version);
  ps_catalog_free(reader->catalog);
  ps_local_registry_free(reader->registry);
  ps_store_free(reader->store);
}

PsRun *reader_run(const Reader *reader, const PsPlan *plan, const PsKernels *kernels) {
  PsRun *run = ps_run_new(plan, (PsReadView){reader->store, reader->version}, kernels,
                          &(PsLimits){.memory_bytes = AMPLE_BYTES});
  run->notes = reader->notes;
  return run;
}

PsPartial *reader_scan(const Reader *reader, PsRun *run, const guint64 *shards) {
  g_autoptr(GError) error = NULL;
  PsPartial *partial = ps_scan(run, reader->crew, shards, &error);
  g_assert_no_error(error);
  return partial;
}

enum { COORDINATOR = 0, MAX_MEMBERS = 16 };

typedef struct {
  Nodes *nodes;
  const GString *brief;
  const PsKernels *kernels;
  guint parents[MAX_MEMBERS];
  guint64 shards[MAX_MEMBERS];
} Round;

static void share_out(Round *round) {
  const Nodes *nodes = round->nodes;
  for (guint i = 1; nodes->rand != NULL && i <= nodes->n_nodes; i++)
    round->parents[i] = draw_below(nodes->rand, i);
  guint first = nodes->rand != NULL && g_rand_boolean(nodes->rand) ? COORDINATOR : 1;
  for (guint shard = 0; shard < nodes->coordinator.reader->store->n_shards; shard++) {
    guint n_sharers = nodes->n_nodes + 1 - first;
    g_assert_cmpuint(n_sharers, >, 0);
    guint place = nodes->rand != NULL ? draw_below(nodes->rand, n_sharers) : shard % n_sharers;
    round->shards[first + place] |= (guint64)1 << shard;
  }
}

static void carry(Nodes *nodes, GString *message) {
  nodes->n_bytes += message->len;
  if (nodes->tamper != NULL) nodes->tamper(message, nodes->tamper_data);
}

static gboolean gather(const Round *round, guint member, const Reader *reader, PsRun *run,
                       PsFindings *findings, GError **error);

static gboolean call_node(const Round *round, guint node, PsFindings *parent, GError **error) {
  const Member *member = &round->nodes->nodes[node % G_N_ELEMENTS(round->nodes->nodes)];
  g_autoptr(GString) message = g_string_new_len(round->brief->str, (gssize)round->brief->len);
  carry(round->nodes, message);
  g_autoptr(PsRun) run = reader_run(member->reader, member->plan, round->kernels);
  PsReader bytes = ps_reader_of_string(message);
  g_autoptr(PsFindings) findings = ps_findings_new(run, &bytes, error);
  if (findings == NULL || !gather(round, node, member->reader, run, findings, error)) return FALSE;
  ps_findings_put(findings, g_string_truncate(message, 0));
  carry(round->nodes, message);
  bytes = ps_reader_of_string(message);
  return ps_findings_take(parent, &bytes, error);
}

static gboolean gather(const Round *round, guint member, const Reader *reader, PsRun *run,
                       PsFindings *findings, GError **error) {
  /* Two scans, as when a node stands in for another. */
  guint64 early = round->nodes->rand != NULL ? g_rand_int(round->nodes->rand) : 0;
  guint64 shards[PS_MAX_SHARDS / 64] = {round->shards[member] & early};
  if (*shards != 0) ps_findings_add(findings, reader_scan(reader, run, shards));
  for (guint node = member + 1; node <= round->nodes->n_nodes; node++)
    if (round->parents[node] == member && !call_node(round, node, findings, error)) return FALSE;
  *shards = round->shards[member] & ~early;
  if (*shards != 0) ps_findings_add(findings, reader_scan(reader, run, shards));
  return TRUE;
}

static void note_ask(Nodes *nodes, const PsAsk *ask) {
  char letters[] = {"-BANC"[ask->kind], ask -> counting == PS_COUNT_BY_LIST ? '+' : '\0', '\0'};
  g_assert_cmpuint(g_strlcat(nodes->asks, letters, sizeof nodes->asks), <, sizeof nodes->asks);
}

PsPartial *nodes_inquire(Nodes *nodes, PsRun *run, GError **error) {
  g_autoptr(PsInquiry) inquiry =
      nodes->n_bins > 0 ? ps_inquiry_new_tuned(run, nodes->n_spare_groups, nodes->n_bins)
                        : ps_inquiry_new(run);
  nodes->asks[0] = '\0';
  nodes->n_bytes = 0;
  PsPartial *conclusion = NULL;
  while (conclusion == NULL) {
    g_autoptr(GString) brief = g_string_new(NULL);
    ps_inquiry_put_brief(inquiry, brief);
    Round round = {nodes, brief, .kernels = run->kernels};
    share_out(&round);
    PsReader bytes = ps_reader_of_string(brief);
    g_autoptr(PsFindings) findings = ps_findings_new(run, &bytes, error);
    if (findings == NULL) return NULL;
    g_assert_true(ps_reader_is_done(&bytes));
    note_ask(nodes, &findings->brief.asks[0]);
    if (!gather(&round, COORDINATOR, nodes->coordinator.reader, run, findings, error) ||
        !ps_inquiry_conclude(inquiry, g_steal_pointer(&findings), &conclusion, error))
      return NULL;
  }
  return conclusion;
}

PsResult *finish_explained(PsPartial *partial, GError **error) {
  PsResult *result = ps_partial_finish(partial, error);
  if (result == NULL) return NULL;
  GString *plan = g_string_new(NULL);
  ps_partial_explain(partial, plan);
  result->plan = g_string_free(plan, FALSE);
  return result;
}
