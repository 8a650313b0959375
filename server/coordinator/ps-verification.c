/* `promsel verify`: every node checks its own store, and one document has all that they find. */
#include "compute/result/ps-json-writer.h"
#include "server/coordinator/ps-coordinator-private.h"
#include "server/json/ps-json-tree.h"
#include "storage/value/ps-words.h"
#include "storage/verify/ps-verify.h"

#define METHOD "verify"

/* A node's findings travel as the two counts, and then each problem as a text of JSON. */
typedef struct {
  const char *node; /* NULL outside a cluster */
  gboolean has_replicas, has_log;
  GString *problems;
} Findings;

static char *advise_on_segment(const PsProblem *problem) {
  if (!problem->is_current)
    return g_strdup(
        "only the past is touched: do not read it or roll back to it, or restore a backup");
  GString *remedy =
      g_string_new(problem->partitions->len > 0 ? "load those partitions" : "load the table");
  g_string_append(remedy, " again under a new --load-id");
  if (problem->is_live) g_string_append(remedy, " and repeat their online writes");
  if (problem->sound_version != 0)
    g_string_append_printf(remedy, ", roll back to version %" G_GUINT64_FORMAT,
                           problem->sound_version);
  return g_string_free(g_string_append(remedy, ", or restore a backup"), FALSE);
}

static char *advise(const Findings *findings, const PsProblem *problem) {
  if (problem->harmed == PS_HARMED_SEGMENT) {
    g_autofree char *alone = advise_on_segment(problem);
    return g_strconcat(
        findings->has_replicas
            ? "the node refills it from a replica, so verify again; if none is sound, "
            : "",
        alone, NULL);
  }
  gboolean can_refill = problem->harmed == PS_HARMED_CELLS
                            ? findings->has_log && findings->has_replicas
                            : findings->has_replicas && problem->file != NULL &&
                                  g_file_test(problem->file, G_FILE_TEST_IS_DIR);
  return g_strdup(
      can_refill ? "stop the node, move that folder away, and start it to refill from a replica"
                 : "restore a backup");
}

static void write_problem(PsJsonWriter *writer, const char *node, const PsProblem *problem,
                          const char *remedy) {
  ps_json_begin_object(writer);
  ps_json_text_field(writer, "node", node);
  ps_json_text_field(writer, "table", problem->table);
  ps_json_key(writer, "versions");
  ps_json_begin_array(writer);
  for (guint i = problem->versions != NULL ? problem->versions->len : 0; i-- > 0;) {
    PsValue number = ps_value_integer(g_array_index(problem->versions, guint64, i));
    ps_json_value(writer, &number);
  }
  ps_json_end_array(writer);
  ps_json_key(writer, "partitions");
  ps_json_begin_array(writer);
  for (guint i = 0; problem->partitions != NULL && i < problem->partitions->len; i++)
    ps_json_text(writer, problem->partitions->pdata[i]);
  ps_json_end_array(writer);
  ps_json_text_field(writer, "file", problem->file);
  ps_json_text_field(writer, "problem", problem->cause);
  ps_json_text_field(writer, "remedy", remedy);
  ps_json_end_object(writer);
}

static void put_problem(GString *out, const char *node, const PsProblem *problem,
                        const char *remedy) {
  g_autoptr(PsJsonWriter) writer = ps_json_writer_new();
  write_problem(writer, node, problem, remedy);
  ps_put_text(out, ps_json_writer_peek(writer)->str);
}

static void note_problem(const PsProblem *problem, gpointer data) {
  const Findings *findings = data;
  g_autofree char *remedy = advise(findings, problem);
  put_problem(findings->problems, findings->node, problem, remedy);
}

static char *find_cells(const PsCoordinator *coordinator, guint shard, gboolean *has_log) {
  if (coordinator->cluster != NULL)
    return ps_cluster_cells_folder(coordinator->cluster_cells, shard, has_log);
  return coordinator->store->format != PS_FORMAT_WITHOUT_CELLS
             ? ps_store_cells_folder(coordinator->store, shard)
             : NULL;
}

static gboolean verify_here(PsCoordinator *coordinator, const char *table, GString *reply,
                            GError **error) {
  PsStore *store = coordinator->store;
  g_autoptr(GString) problems = g_string_new(NULL);
  Findings findings = {.problems = problems};
  PsShardSet shards = ps_shards_all(store->n_shards);
  if (coordinator->cluster != NULL) {
    g_autoptr(PsRoster) roster = ps_cluster_roster(coordinator->cluster);
    findings.node = ps_cluster_name(coordinator->cluster);
    findings.has_replicas = roster->settings.n_replicas > 1;
    const PsMember *own = ps_roster_find(roster, findings.node);
    shards = own != NULL ? ps_shards_union(own->assigned, own->report.serving) : (PsShardSet){0};
  }
  g_autoptr(GPtrArray) folders = g_ptr_array_new_with_free_func(g_free);
  for (guint i = 0; i < store->n_shards; i++)
    g_ptr_array_add(folders, find_cells(coordinator, i, &findings.has_log));
  PsVerification verification = {store,
                                 coordinator->catalog,
                                 table,
                                 shards,
                                 (const char *const *)folders->pdata,
                                 &coordinator->is_cancelled,
                                 note_problem,
                                 .data = &findings};
  if (!ps_verify(&verification, error)) return FALSE;
  ps_put_u64(reply, verification.n_segments);
  ps_put_u64(reply, verification.n_entries);
  ps_put(reply, problems->str, problems->len);
  return TRUE;
}

static gboolean serve(G_GNUC_UNUSED const PsServedCall *call, PsReader *question, GString *reply,
                      gpointer coordinator, GError **error) {
  const char *table = ps_take_text(question);
  return verify_here(coordinator, *table != '\0' ? table : NULL, reply, error);
}

void ps_coordinator_offer_verification(PsCoordinator *coordinator) {
  ps_cluster_offer(coordinator->cluster, METHOD, serve, coordinator);
}

/* All nodes' findings. */
typedef struct {
  guint64 n_nodes, n_segments, n_entries;
  GString *problems;
} Total;

static void add_findings(Total *total, PsReader reply) {
  total->n_nodes++;
  total->n_segments += ps_take_u64(&reply);
  total->n_entries += ps_take_u64(&reply);
  if (reply.n_left > 0) ps_put(total->problems, reply.next, reply.n_left);
}

/* Its problems go into the document as they are. */
static gboolean are_readable(PsReader findings) {
  ps_take_u64(&findings);
  ps_take_u64(&findings);
  while (findings.n_left > 0 && !findings.failed) {
    const char *json = ps_take_text(&findings);
    g_autoptr(PsJsonNode) problem = ps_json_parse_any_size(json, strlen(json), NULL);
    if (problem == NULL || problem->kind != PS_JSON_OBJECT) return FALSE;
  }
  return !findings.failed;
}

static void add_unreached(Total *total, const PsMember *member, const char *why) {
  g_autofree char *cause = g_strconcat("the node was not checked: ", why, NULL);
  put_problem(total->problems, member->name, &(PsProblem){.cause = cause},
              "verify again once it runs this release and can be reached, or remove it");
}

static void ask_nodes(PsCluster *cluster, const char *table, Total *total) {
  g_autoptr(PsRoster) roster = ps_cluster_roster(cluster);
  g_autoptr(GString) question = g_string_new(NULL);
  ps_put_text(question, ps_or_empty(table));
  g_autofree PsMemberCall *calls = g_new(PsMemberCall, roster->members->len);
  guint n_calls = 0;
  for (guint i = 0; i < roster->members->len; i++) {
    const PsMember *member = ps_roster_member(roster, i);
    if (ps_member_is_running_node(member))
      calls[n_calls++] = (PsMemberCall){member, METHOD, .question = question};
    else if (member->is_listed)
      add_unreached(total, member, "it is down");
  }
  ps_cluster_call(cluster, calls, n_calls);
  for (PsMemberCall *call = calls; call < calls + n_calls; call++) {
    if (call->error != NULL)
      add_unreached(total, call->member, call->error->message);
    else if (!are_readable(ps_reader_of_bytes(call->reply)))
      add_unreached(total, call->member, "its reply cannot be read");
    else
      add_findings(total, ps_reader_of_bytes(call->reply));
    ps_member_call_clear(call);
  }
}

/* Any other failure to read it is one of the problems. */
static gboolean check_known(PsCatalog *catalog, const char *table, GError **error) {
  g_autoptr(GPtrArray) plain = ps_catalog_plain_names(catalog, NULL);
  if (plain == NULL || g_ptr_array_find_with_equal_func(plain, table, g_str_equal, NULL))
    return TRUE;
  g_autoptr(GError) failure = NULL;
  g_autoptr(PsVersion) current = ps_catalog_version(catalog, table, 0, &failure);
  return !g_error_matches(failure, PS_ERROR, PS_ERROR_NOT_FOUND) ||
         ps_fail(error, PS_ERROR_NOT_FOUND, "%s", failure->message);
}

static GBytes *write_document(const Total *total) {
  g_autoptr(PsJsonWriter) writer = ps_json_writer_new();
  ps_json_begin_object(writer);
  ps_json_integer_field(writer, "nodes", total->n_nodes);
  ps_json_integer_field(writer, "segments", total->n_segments);
  ps_json_integer_field(writer, "entries", total->n_entries);
  ps_json_key(writer, "problems");
  ps_json_begin_array(writer);
  for (PsReader left = ps_reader_of_string(total->problems); left.n_left > 0 && !left.failed;) {
    PsValue problem = ps_value_text(ps_take_text(&left));
    problem.type.kind = PS_JSON;
    ps_json_value(writer, &problem);
  }
  ps_json_end_array(writer);
  ps_json_end_object(writer);
  return ps_json_writer_finish(writer);
}

GBytes *ps_coordinator_verify(PsService *service, const char *table, GError **error) {
  PsCoordinator *coordinator = ps_coordinator_of(service);
  if ((coordinator->cluster != NULL && !ps_cluster_refresh(coordinator->cluster, error)) ||
      !ps_catalog_check_format(coordinator->catalog, error) ||
      (table != NULL && !check_known(coordinator->catalog, table, error)))
    return NULL;
  g_autoptr(GString) problems = g_string_new(NULL), own = g_string_new(NULL);
  Total total = {.problems = problems};
  if (coordinator->cluster != NULL)
    ask_nodes(coordinator->cluster, table, &total);
  else if (verify_here(coordinator, table, own, error))
    add_findings(&total, ps_reader_of_string(own));
  else
    return NULL;
  return write_document(&total);
}

GBytes *ps_verification_of_unopened(const char *directory, const GError *error) {
  g_autoptr(GString) problems = g_string_new(NULL);
  g_autofree char *cause = ps_verify_cause(error);
  put_problem(problems, NULL, &(PsProblem){.cause = cause, .file = directory},
              "restore a backup; nothing else could be checked");
  return write_document(&(Total){.problems = problems});
}
