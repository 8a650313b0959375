#include "server/cli/ps-command.h"
#include "server/json/ps-json-tree.h"
#include "storage/value/ps-words.h"

static const char *const fields[] = {"node", "table",   "versions", "partitions",
                                     "file", "problem", "remedy"};

/* Returns: (transfer full): a text, or the items of a list. */
static char *spell(const PsJsonNode *problem, const char *field) {
  GString *text = g_string_new(ps_json_find_text(problem, field));
  const PsJsonNode *list = ps_json_find(problem, field);
  for (guint i = 0; i < ps_json_count_items(list); i++) {
    const PsJsonNode *item = list->children->pdata[i];
    g_string_append_printf(text, "%s%s", i > 0 ? " " : "", ps_or_empty(item->text));
  }
  return g_string_free(text, FALSE);
}

static void print_csv(const PsJsonNode *problems, PsFormat format) {
  g_autoptr(PsRows) rows = ps_rows_new();
  for (gsize k = 0; k < G_N_ELEMENTS(fields); k++) ps_rows_add_column(rows, fields[k], PS_TEXT);
  for (guint i = 0; i < ps_json_count_items(problems); i++) {
    for (gsize k = 0; k < G_N_ELEMENTS(fields); k++) {
      g_autofree char *text = spell(problems->children->pdata[i], fields[k]);
      PsValue cell = ps_value_text(text);
      ps_rows_add_cell(rows, &cell);
    }
  }
  rows->n_total = ps_rows_count(rows);
  ps_print_rows(rows, format);
}

/* A problem's sentences are too long to stand side by side. */
static void print_for_people(const PsJsonNode *report, const PsJsonNode *problems) {
  for (guint i = 0; i < ps_json_count_items(problems); i++) {
    for (gsize k = 0; k < G_N_ELEMENTS(fields); k++) {
      g_autofree char *text = spell(problems->children->pdata[i], fields[k]);
      if (*text != '\0') ps_print_text("%-10s  %s\n", fields[k], text);
    }
    ps_print_text("\n");
  }
  ps_print_text("nodes %s, segments %s, entries %s, problems %u\n",
                ps_json_find_text(report, "nodes"), ps_json_find_text(report, "segments"),
                ps_json_find_text(report, "entries"), ps_json_count_items(problems));
}

static GBytes *verify(const PsInvocation *invocation, GError **error) {
  g_autoptr(GError) failure = NULL;
  g_autoptr(PsService) service = ps_invocation_open_for(invocation, PS_ACCESS_READ, &failure);
  if (service != NULL) return service->verify(service, invocation->operands[0], error);
  if (invocation->server == NULL && (g_error_matches(failure, PS_ERROR, PS_ERROR_CORRUPT) ||
                                     g_error_matches(failure, PS_ERROR, PS_ERROR_IO)))
    return ps_verification_of_unopened(ps_invocation_directory(invocation), failure);
  g_propagate_error(error, g_steal_pointer(&failure));
  return NULL;
}

static gboolean run_verify(PsInvocation *invocation, GError **error) {
  if (!ps_invocation_parse(invocation, NULL, error)) return FALSE;
  g_autoptr(GBytes) document = verify(invocation, error);
  if (document == NULL) return FALSE;
  gsize size = 0;
  const char *json = g_bytes_get_data(document, &size);
  g_autoptr(PsJsonNode) report = size > 0 ? ps_json_parse_any_size(json, size, NULL) : NULL;
  const PsJsonNode *problems = ps_json_find(report, "problems");
  if (problems == NULL)
    return ps_fail(error, PS_ERROR_UNSUPPORTED,
                   "the server's report cannot be read; use the same release as it");
  if (invocation->format == PS_FORMAT_JSON)
    ps_print_document(g_bytes_ref(document));
  else if (invocation->format == PS_FORMAT_TABLE)
    print_for_people(report, problems);
  else
    print_csv(problems, invocation->format);
  guint n_problems = ps_json_count_items(problems);
  return n_problems == 0 ||
         ps_fail(error, PS_ERROR_CORRUPT, "found %u problem%s; each is listed with its remedy",
                 n_problems, ps_plural(n_problems));
}

const PsCommand ps_command_verify = {
    .name = "verify",
    .operands = "[TABLE]",
    .summary = "Check everything that is stored, or one table",
    .details =
        "It reads the disks of every node, while servers go on serving, and lists each problem "
        "with its remedy. The exit status is 1 if there is any.\n\n"
        "Examples:\n"
        "  promsel verify\n"
        "  promsel verify sales --server 127.0.0.1:9190 --format json",
    .max_operands = 1,
    .run = run_verify,
};
