/* Requests, edits and definitions and reports in JSON, and config files with their views. */
#include <stdio.h>

#include "server/cli/ps-command.h"
#include "server/cli/ps-config.h"
#include "server/cli/ps-print-status.h"
#include "server/joins/ps-join-json.h"
#include "server/joins/ps-json-cells.h"
#include "server/json/ps-json-edits.h"
#include "server/json/ps-json-request.h"
#include "site.h"

static void check_node(const PsJsonNode *node, PsRows *rows) {
  g_assert_true(node->key == NULL || g_utf8_validate(node->key, -1, NULL));
  g_assert_true(node->text == NULL || g_utf8_validate(node->text, -1, NULL));
  ps_rows_add_json(rows, node);
  for (guint i = 0; node->children != NULL && i < node->children->len; i++)
    check_node(node->children->pdata[i], rows);
}

/* As a view reads the reply of a service. */
static gboolean read_tree(PsBlob input) {
  GError *error = NULL;
  g_autoptr(PsJsonNode) root = ps_json_parse(fuzz_text(input), input.length, &error);
  if (!fuzz_outcome(root != NULL, &error)) return FALSE;
  g_autoptr(PsRows) rows = ps_rows_new();
  check_node(root, rows);
  ps_json_follow(root, "a.0");
  return TRUE;
}

static gboolean ask(PsBlob input) {
  GError *error = NULL;
  g_autoptr(PsRequest) request = ps_json_read_request(fuzz_text(input), input.length, &error);
  return fuzz_outcome(request != NULL, &error) && site_ask(request);
}

/* A letter for the table, and the edits. */
static gboolean write_edits(PsBlob input) {
  const char *table = fuzz_take_byte(&input) == 'o' ? "orders" : "things";
  GError *error = NULL;
  g_autoptr(PsEdits) edits = ps_json_read_edits(table, fuzz_text(input), input.length, &error);
  if (!fuzz_outcome(edits != NULL, &error)) return FALSE;
  g_autoptr(PsWriteReport) report = site_service()->write(site_service(), edits, &error);
  return fuzz_outcome(report != NULL, &error);
}

static gboolean read_definition(PsBlob input) {
  gboolean is_new = fuzz_take_byte(&input) == 'n';
  GError *error = NULL;
  g_autoptr(PsDefinition) definition =
      ps_json_read_definition(fuzz_text(input), input.length, is_new, &error);
  return fuzz_outcome(definition != NULL, &error);
}

static gboolean read_view_arguments(PsBlob input) {
  GError *error = NULL;
  g_autoptr(GPtrArray) arguments =
      ps_join_arguments_from_json(fuzz_text(input), input.length, &error);
  return fuzz_outcome(arguments != NULL, &error);
}

/* Its views are checked but never started, so no address in it is called. */
static gboolean read_config(PsBlob input) {
  g_autofree char *path = site_write_file("promsel.conf", input), *data = NULL, *port = NULL;
  const GOptionEntry options[] = {{"data", .arg = G_OPTION_ARG_FILENAME, .arg_data = &data},
                                  {"http-port", .arg = G_OPTION_ARG_STRING, .arg_data = &port},
                                  G_OPTION_ENTRY_NULL};
  GError *error = NULL;
  g_autoptr(GPtrArray) sections = ps_config_read(path, options, &error);
  if (!fuzz_outcome(sections != NULL, &error)) return FALSE;
  g_autoptr(PsJoins) joins = ps_joins_new(sections, &error);
  if (!fuzz_outcome(joins != NULL, &error)) return FALSE;
  g_autoptr(GPtrArray) views = ps_joins_list(joins);
  g_bytes_unref(ps_join_infos_to_json(views));
  return TRUE;
}

/* What a server reports, and the program prints. It is linked to open this in place of a server. */

static PsBlob document;

static GBytes *give_document(G_GNUC_UNUSED PsService *service, G_GNUC_UNUSED const char *table,
                             G_GNUC_UNUSED GError **error) {
  return fuzz_bytes(document);
}

static void keep(G_GNUC_UNUSED PsService *service) {}

__typeof__(ps_invocation_open) __wrap_ps_invocation_open;

PsService *__wrap_ps_invocation_open(G_GNUC_UNUSED const PsInvocation *invocation,
                                     G_GNUC_UNUSED const PsCoordinatorOptions *options,
                                     G_GNUC_UNUSED GError **error) {
  static PsService server = {.verify = give_document, .free = keep};
  return &server;
}

static gboolean print_verification(PsFormat format, GError **error) {
  char *arguments[] = {"verify", "--format", format == PS_FORMAT_TABLE ? "table" : "csv", NULL};
  g_auto(PsInvocation) invocation = {&ps_command_verify, .arguments = arguments};
  if (ps_command_verify.run(&invocation, error)) return TRUE;
  gboolean has_problems = g_error_matches(*error, PS_ERROR, PS_ERROR_CORRUPT);
  if (has_problems) g_clear_error(error);
  return has_problems;
}

static gboolean print_status(PsFormat format, GError **error) {
  g_autoptr(GBytes) bytes = fuzz_bytes(document);
  return ps_print_cluster_status(bytes, format, error);
}

/* Nothing that is meant for people may steer their terminal. */
static gboolean print_document(gboolean (*print)(PsFormat, GError **), PsBlob input) {
  document = input;
  g_autofree char *printed = NULL;
  gsize length = 0;
  FILE *terminal = stdout;
  stdout = open_memstream(&printed, &length);
  GError *error = NULL;
  gboolean is_printed = fuzz_outcome(print(PS_FORMAT_TABLE, &error), &error);
  g_assert_no_errno(fflush(stdout));
  for (gsize i = 0; i < length; i++)
    g_assert_true(printed[i] == '\n' || !g_ascii_iscntrl(printed[i]));
  g_assert_cmpint(fuzz_outcome(print(PS_FORMAT_CSV, &error), &error), ==, is_printed);
  g_assert_no_errno(fclose(stdout));
  stdout = terminal;
  return is_printed;
}

static gboolean read_verification(PsBlob input) {
  return print_document(print_verification, input);
}

static gboolean read_status(PsBlob input) {
  return print_document(print_status, input);
}

static const FuzzEntry entries[] = {
    {'t', .read = read_tree,
     SEEDS("{\"a\":[1.5e3,-0,\"\\ud83d\\ude00\"],\"b\":{\"c\":null,\"d\":true}}")},
    {'q', .read = ask,
     SEEDS(
         "{\"table\":\"things\",\"scope\":[{\"column\":\"seller\",\"op\":\"<\",\"values\":[9]}],"
         "\"metrics\":[\"share(sum(price))\"],\"group_by\":[\"kind\"],\"limit\":2,\"offset\":1}",
         "{\"selector\":\"things\",\"facets\":[{\"column\":\"price\",\"buckets\":8},"
         "{\"column\":\"day\",\"interval\":\"week\"},{\"column\":\"ratio\",\"edges\":[0,1]},"
         "{\"column\":\"id\",\"interval\":50},{\"column\":\"kind\",\"search\":\"p\"},\"*\"]}",
         "{\"table\":\"orders\",\"records\":{\"order_by\":[\"-id\"],\"limit\":2},\"explain\":true}",
         "{\"sql\":\"SELECT :a\",\"parameters\":{\"a\":1.5}}")},
    {'w', .read = write_edits,
     SEEDS("t{\"upsert\":[{\"id\":1,\"day\":\"2025-11-14\",\"tags\":[\"a\",\"b\"],\"price\":1.5}],"
           "\"delete\":[{\"id\":2,\"day\":\"2025-11-14\"}]}",
           "o{\"request_id\":\"r\",\"update\":[{\"id\":1,\"items\":[{\"n\":4},{}],\"grid\":[[1]]}]"
           "}")},
    {'d', .read = read_definition,
     SEEDS("n{\"columns\":[{\"name\":\"id\",\"type\":\"integer\"}],\"key\":[\"id\"]}",
           "a{\"rename\":{\"a\":\"b\"}}")},
    {'a', .read = read_view_arguments, SEEDS("{\"top\":2,\"day\":\"today\"}")},
    {'c', .read = read_config,
     SEEDS("data = 'a b' # here\nhttp_port = 1\n",
           "[parameter day]\ntype = date\ndefault = yesterday\n"
           "[parameter top]\ntype = integer\ndefault = 10\nmax = 100\n"
           "[source sold]\nselector = sales{day=$day}\nmetrics = sum(n)\ngroup_by = item\n"
           "limit = ${top}\n"
           "[source items]\nurl = http://items.invalid/?ids=$keys\nheader Accept = a\n"
           "rows = data.items\ncolumns = id, images.0.url as picture\nlifetime = 10m\n"
           "[view best]\nfrom = sold\nleft join items on item = id\n"
           "columns = item, picture, sum(n) as units\n")},
    {'v', .read = read_verification,
     SEEDS(
         "{\"nodes\":1,\"segments\":2,\"entries\":3,\"problems\":[{\"node\":\"a\",\"table\":\"t\","
         "\"versions\":[2,1],\"partitions\":[\"p\"],\"problem\":\"\\u001b\",\"remedy\":\"=r\"}]}")},
    {'s', .read = read_status,
     SEEDS(
         "{\"health\":\"ok\",\"kafka\":\"k\",\"identical\":true,\"problems\":[\"\\u001b\"],"
         "\"nodes\":[{\"name\":\"a\",\"state\":\"down\",\"assigned\":[0,1],\"bytes\":9,\"lag\":1}],"
         "\"shard_map\":[{\"shard\":0,\"serving\":[\"a\"],\"digests\":[{\"node\":\"a\"}]}]}")},
    {0},
};

const FuzzTarget fuzz_json = {"json", entries};
