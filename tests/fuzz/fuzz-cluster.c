/* What members keep in etcd, and the questions and pages that they send each other. */
#include "compute/view/ps-view-page.h"
#include "compute/view/ps-view-question.h"
#include "entries.h"
#include "server/cache/ps-query-key.h"
#include "server/cells/ps-homes.h"
#include "server/cluster/ps-mirror-ledger.h"
#include "server/cluster/ps-roster-private.h"
#include "site.h"

static const PsClusterSettings settings = {"id",         .n_shards = 4, .n_replicas = 2,
                                           .fan_out = 2, .lease_s = 2,  .repair_after_s = 60};

static gboolean rewrite_settings(PsBlob input, GString *out) {
  g_autoptr(GBytes) value = fuzz_bytes(input);
  GError *error = NULL;
  g_autoptr(PsRoster) roster = ps_roster_from_settings(value, &error);
  if (!fuzz_outcome(roster != NULL, &error)) return FALSE;
  fuzz_append(out, ps_cluster_settings_to_bytes(&roster->settings));
  return TRUE;
}

static void sow_settings(GPtrArray *seeds) {
  g_ptr_array_add(seeds, ps_cluster_settings_to_bytes(&settings));
}

static gboolean rewrite_nodes(PsBlob input, GString *out) {
  g_autoptr(GBytes) value = fuzz_bytes(input);
  g_autoptr(PsRoster) roster = ps_roster_new(&settings);
  GError *error = NULL;
  if (!fuzz_outcome(ps_roster_read_nodes(roster, value, &error), &error)) return FALSE;
  fuzz_append(out, ps_roster_nodes_to_bytes(roster));
  return TRUE;
}

static void sow_nodes(GPtrArray *seeds) {
  g_autoptr(PsRoster) roster = ps_roster_new(&settings);
  PsMember *member = ps_roster_edit(roster, "a");
  member->is_listed = TRUE;
  member->assigned = ps_shards_all(3);
  member->removed_lease = 7;
  g_ptr_array_add(seeds, ps_roster_nodes_to_bytes(roster));
}

static gboolean rewrite_report(PsBlob input, GString *out) {
  g_autoptr(GBytes) value = fuzz_bytes(input);
  g_autoptr(PsRoster) roster = ps_roster_new(&settings);
  GError *error = NULL;
  if (!fuzz_outcome(ps_roster_read_report(roster, "a", value, 1, 1, &error), &error)) return FALSE;
  fuzz_append(out,
              ps_member_report_to_bytes(&ps_roster_edit(roster, "a")->report, settings.n_shards));
  return TRUE;
}

static void sow_report(GPtrArray *seeds) {
  g_autoptr(GArray) copies = g_array_new(FALSE, TRUE, sizeof(PsReplicaReport));
  PsMemberReport report = {.address = "a.invalid:1",
                           .client_address = "a.invalid:2",
                           .serving = ps_shards_all(2),
                           .n_bytes = {9},
                           .lost = "b",
                           .copies = g_array_set_size(copies, 1)};
  g_ptr_array_add(seeds, ps_member_report_to_bytes(&report, settings.n_shards));
}

static gboolean rewrite_homes(PsBlob input, GString *out) {
  g_autoptr(GBytes) value = input.length > 0 ? fuzz_bytes(input) : NULL;
  g_autoptr(PsHomes) homes = ps_homes_parse(value);
  if (homes != NULL) fuzz_append(out, ps_homes_to_bytes(homes));
  return homes != NULL;
}

static void sow_homes(GPtrArray *seeds) {
  g_autoptr(PsHomes) none = ps_homes_parse(NULL), homes = ps_homes_copy(none);
  g_autofree char *copy = ps_copy_id_new(NULL);
  ps_homes_set(homes, 0, (PsHome){"a", copy, .lost_with = ""});
  g_ptr_array_add(seeds, ps_homes_to_bytes(homes));
  ps_homes_set_brokers(homes, "k.invalid:1");
  ps_homes_set(homes, 0, (PsHome){"", copy, .lost_with = "", .run = 1});
  ps_homes_set_replica(homes, 0, "b", TRUE);
  g_ptr_array_add(seeds, ps_homes_to_bytes(homes));
}

static gboolean rewrite_ledger(PsBlob input, GString *out) {
  g_autoptr(GBytes) value = fuzz_bytes(input);
  PsLedger ledger = {0};
  GError *error = NULL;
  if (!fuzz_outcome(ps_ledger_read(&(PsEtcdEntry){.value = value}, &ledger, &error), &error))
    return FALSE;
  ps_ledger_token(&ledger, 1);
  fuzz_append(out, ps_ledger_to_bytes(&ledger));
  return TRUE;
}

static void sow_ledger(GPtrArray *seeds) {
  g_ptr_array_add(seeds, ps_ledger_to_bytes(&(PsLedger){2, .n_tokens = 2, .tokens = {7, 8}}));
}

/* From the key of its answer. */
static gboolean read_query(PsBlob input) {
  g_autoptr(GBytes) key = fuzz_bytes(input);
  g_autoptr(PsRequest) request = ps_query_key_read(key);
  if (request == NULL) return FALSE;
  g_autoptr(PsPlan) plan = ps_plan_new(request, NULL, site_schema(SITE_FLAT), NULL);
  return plan != NULL;
}

static void sow_query(GPtrArray *seeds) {
  g_autoptr(PsRequest) request = ps_request_new();
  g_ptr_array_add(ps_conditions_add(request->conditions, "id", "<")->values, g_strdup("7"));
  g_ptr_array_add(request->metrics, g_strdup("avg(price)"));
  ps_facet_requests_add(request->facets, "kind")->limit = 2;
  ps_request_want_records(request);
  const PsVersion *version = site_reader(SITE_FLAT)->version;
  g_ptr_array_add(seeds, ps_query_key(request, NULL, &version, 1));
}

static gboolean rewrite_question(PsBlob input, GString *out) {
  PsReader reader = ps_reader_of_blob(input);
  g_autofree PsViewQuestion *question = ps_view_question_read(&reader);
  if (question != NULL) ps_view_question_write(question, out);
  return question != NULL;
}

static void sow_question(GPtrArray *seeds) {
  PsBlob qualifier = ps_blob_of_text("count");
  g_autoptr(GString) out = g_string_new(NULL);
  ps_view_question_write(&(PsViewQuestion){"kind=oven", .qualifiers = &qualifier, .n_qualifiers = 1,
                                           .most_rows = 5, .most_bytes = 99, .memory_bytes = 99},
                         out);
  fuzz_sow(seeds, ps_blob_of_string(out));
}

static gboolean rewrite_page(PsBlob input, GString *out) {
  PsReader reader = ps_reader_of_blob(input);
  g_autoptr(PsViewPage) page = ps_view_page_read(&reader);
  if (page != NULL) ps_view_page_write(page, out);
  return page != NULL;
}

static void sow_page(GPtrArray *seeds) {
  g_autoptr(PsViewPage) page = ps_view_page_new();
  guint row = ps_view_page_add_row(page, "kind=oven"),
        qualifier = ps_view_page_add_qualifier(page, ps_blob_of_text("count"));
  ps_view_page_add_cell(page, row, qualifier, ps_blob_of_text("1"));
  ps_view_page_end_at(page, "kind=phone");
  g_autoptr(GString) out = g_string_new(NULL);
  ps_view_page_write(page, out);
  fuzz_sow(seeds, ps_blob_of_string(out));
}

static const FuzzEntry entries[] = {
    {'s', .rewrite = rewrite_settings, .sow = sow_settings},
    {'n', .rewrite = rewrite_nodes, .sow = sow_nodes},
    {'r', .rewrite = rewrite_report, .sow = sow_report},
    {'h', .rewrite = rewrite_homes, .sow = sow_homes},
    {'l', .rewrite = rewrite_ledger, .sow = sow_ledger},
    {'k', .read = read_query, .sow = sow_query},
    {'q', .rewrite = rewrite_question, .sow = sow_question},
    {'p', .rewrite = rewrite_page, .sow = sow_page},
    {'v', .read = forge_envelope, .sow = sow_envelopes},
    {'c', .read = forge_cell_call, .sow = sow_cell_calls},
    {'e', .read = follow_etcd, .sow = sow_etcd_replies},
    {'L', .read = keep_etcd_lease,
     SEEDS("{\"header\":{},\"ID\":\"7\"}\f{\"result\":{\"header\":{},\"TTL\":\"2\"}}\f"
           "!{\"code\":5,\"message\":\"no such lease\"}")},
    {'u', .read = read_etcd_urls, .is_text = TRUE, SEEDS("a.invalid, https://b.invalid:2379/")},
    {0},
};

const FuzzTarget fuzz_cluster = {"cluster", entries};
