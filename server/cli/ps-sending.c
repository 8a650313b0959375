#include "server/cli/ps-sending.h"

#include "server/cli/ps-quantity.h"

enum {
  MAX_ID_BYTES = PS_MAX_REQUEST_ID_BYTES - 32, /* leaves room for a batch's number */
  DEFAULT_PATIENCE_MS = 30000,
  FIRST_PAUSE_MS = 50,
  LONGEST_PAUSE_MS = 1000,
};

void ps_sending_clear(PsSending *sending) {
  g_free(sending->request_id);
  g_free(sending->retry_for);
}

gboolean ps_sending_parse(PsSending *sending, PsInvocation *invocation, const GOptionEntry *own,
                          GError **error) {
  const GOptionEntry shared[] = {
      {"request-id", 0, 0, G_OPTION_ARG_STRING, &sending->request_id,
       "Running the command again with this id, within a day, applies it once", "ID"},
      {"retry-for", 0, 0, G_OPTION_ARG_STRING, &sending->retry_for,
       "Keep trying a busy or lost server for this long (default 30s)", "TIME"},
  };
  g_autoptr(GArray) entries = g_array_new(TRUE, TRUE, sizeof(GOptionEntry));
  for (; own->long_name != NULL; own++) g_array_append_vals(entries, own, 1);
  g_array_append_vals(entries, shared, G_N_ELEMENTS(shared));
  sending->patience_ms = DEFAULT_PATIENCE_MS;
  if (!ps_invocation_parse(invocation, (const GOptionEntry *)entries->data, error) ||
      !ps_parse_duration("retry-for", sending->retry_for, &sending->patience_ms, error))
    return FALSE;
  if (sending->request_id == NULL) sending->request_id = g_uuid_string_random();
  return (*sending->request_id != '\0' && strlen(sending->request_id) <= MAX_ID_BYTES) ||
         ps_fail(error, PS_ERROR_USAGE, "--request-id takes 1 to %d bytes", MAX_ID_BYTES);
}

PsWriteReport *ps_send(const PsSending *sending, PsSendFunc *send, PsService *service,
                       gconstpointer request, GError **error) {
  gint64 deadline_us = 0;
  gboolean is_in_doubt = FALSE;
  for (gint64 pause_ms = FIRST_PAUSE_MS;; pause_ms = MIN(2 * pause_ms, LONGEST_PAUSE_MS)) {
    g_autoptr(GError) cause = NULL;
    PsWriteReport *report = send(service, request, &cause);
    if (report != NULL) {
      report->is_repeated &= !is_in_doubt;
      return report;
    }
    is_in_doubt |= g_error_matches(cause, PS_ERROR, PS_ERROR_IN_DOUBT);
    gboolean is_first = deadline_us == 0;
    if (is_first) deadline_us = g_get_monotonic_time() + sending->patience_ms * 1000;
    if (!ps_error_is_transient(cause) || sending->monitor->is_interrupted ||
        g_get_monotonic_time() >= deadline_us) {
      if (is_in_doubt)
        ps_set_error(error, PS_ERROR_IN_DOUBT, "%s", cause->message);
      else
        g_propagate_error(error, g_steal_pointer(&cause));
      return NULL;
    }
    if (is_first) ps_monitor_note(sending->monitor, "trying again, because %s", cause->message);
    g_usleep((gulong)pause_ms * 1000);
  }
}

void ps_sending_advise(const PsSending *sending, GError **error) {
  g_autofree char *id = g_shell_quote(sending->request_id);
  g_autofree char *cause = (*error)->message;
  (*error)->message = g_strdup_printf(
      "%s\nTo finish, run the same command with --request-id %s, which applies nothing twice.",
      cause, id);
}
