/* The commands that change records without a file: delete and compact. */
#include "compute/language/ps-selector.h"
#include "server/cli/ps-command-load.h"
#include "server/cli/ps-sending.h"

static gboolean count_matches(const PsInvocation *invocation, const char *table,
                              const PsDeletion *deletion, GError **error) {
  g_autoptr(PsService) service = ps_invocation_open_for(invocation, PS_ACCESS_READ, error);
  g_autoptr(PsResult) result =
      service != NULL ? ps_service_query_one(service, deletion->which, error) : NULL;
  if (result == NULL) return FALSE;
  ps_print_message("dry run: nothing was deleted%s",
                   deletion->purges ? "; a purge also takes what matches in earlier versions" : "");
  PsFigure matching = {"matching", (guint64)ps_rows_cell(result->rows, 0, 0)->number};
  ps_print_outcome(&(PsOutcome){table, &matching, 1, .version = result->version},
                   invocation->format);
  return TRUE;
}

static PsWriteReport *send_deletion(PsService *service, gconstpointer deletion, GError **error) {
  return service->delete_where(service, deletion, error);
}

static gboolean delete_matches(const PsInvocation *invocation, const char *table,
                               const PsDeletion *deletion, PsSending *sending, GError **error) {
  g_autoptr(PsService) service = ps_invocation_open_for(invocation, PS_ACCESS_WRITE, error);
  if (service == NULL) return FALSE;
  sending->monitor = ps_watch_terminal();
  g_autoptr(PsWriteReport) report = ps_send(sending, send_deletion, service, deletion, error);
  if (report == NULL) {
    if (g_error_matches(*error, PS_ERROR, PS_ERROR_IN_DOUBT)) ps_sending_advise(sending, error);
    return FALSE;
  }
  const PsFigure figures[] = {
      {"deleted", report->n_deleted}, {"purged", report->n_purged}, {"spared", report->n_spared}};
  ps_print_outcome(
      &(PsOutcome){table, figures, G_N_ELEMENTS(figures), report->version, report->is_repeated},
      invocation->format);
  return TRUE;
}

static gboolean run_delete(PsInvocation *invocation, GError **error) {
  gboolean purges = FALSE, is_forced = FALSE, is_dry_run = FALSE;
  const GOptionEntry options[] = {
      {"purge", 0, 0, G_OPTION_ARG_NONE, &purges,
       "Also remove them from earlier versions and from disk", NULL},
      {"force", 0, 0, G_OPTION_ARG_NONE, &is_forced, "Allow a selector without conditions", NULL},
      {"dry-run", 0, 0, G_OPTION_ARG_NONE, &is_dry_run, "Count the matches; change nothing", NULL},
      G_OPTION_ENTRY_NULL,
  };
  g_auto(PsSending) sending = {0};
  if (!ps_sending_parse(&sending, invocation, options, error)) return FALSE;
  g_autoptr(PsRequest) parsed = ps_selector_parse(invocation->operands[0], error);
  if (parsed == NULL) return FALSE;
  if (parsed->conditions->len == 0 && !is_forced && !is_dry_run)
    return ps_fail(error, PS_ERROR_REFUSED,
                   "the selector has no conditions, so it would delete every record of %s, and no "
                   "rollback brings them back; add a condition, or --force",
                   parsed->table);
  g_autoptr(PsRequest) which = ps_request_new();
  which->selector = parsed->conditions->len > 0 ? g_strdup(invocation->operands[0])
                                                : g_strconcat(parsed->table, "{}", NULL);
  PsDeletion deletion = {which, sending.request_id, purges};
  return is_dry_run ? count_matches(invocation, parsed->table, &deletion, error)
                    : delete_matches(invocation, parsed->table, &deletion, &sending, error);
}

static gboolean run_compact(PsInvocation *invocation, GError **error) {
  if (!ps_invocation_parse(invocation, NULL, error)) return FALSE;
  const char *name = invocation->operands[0];
  g_autoptr(PsService) service = ps_invocation_open_for(invocation, PS_ACCESS_WRITE, error);
  if (service == NULL || !service->compact(service, name, error)) return FALSE;
  g_autoptr(PsTableInfo) table = service->describe(service, name, error);
  if (table == NULL) return FALSE;
  const PsFigure figures[] = {{"records", table->n_records}, {"bytes", table->n_bytes}};
  ps_print_outcome(&(PsOutcome){name, figures, G_N_ELEMENTS(figures), .version = table->version},
                   invocation->format);
  return TRUE;
}

const PsCommand ps_command_delete = {
    .name = "delete",
    .operands = "SELECTOR",
    .summary = "Delete the records that match a selector",
    .details =
        "A rollback does not bring them back, but --as-of still reads them, unless they are "
        "purged.\n\n"
        "Examples:\n"
        "  promsel delete 'sales{status=\"test\"}' --dry-run\n"
        "  promsel delete 'sales{customer_id=4711}' --purge",
    .min_operands = 1,
    .max_operands = 1,
    .run = run_delete,
};

const PsCommand ps_command_compact = {
    .name = "compact",
    .operands = "TABLE",
    .summary = "Merge a table's recent writes into its segments now",
    .details =
        "A server does this by itself, in the background. No answer changes.\n\n"
        "Example:\n  promsel compact sales",
    .min_operands = 1,
    .max_operands = 1,
    .run = run_compact,
};
