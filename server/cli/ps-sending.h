/* What `promsel write` and `promsel delete` share: a request id, and trying again under it.
 * Threads: the main thread. */
#pragma once
#include "server/cli/ps-command.h"
#include "server/load/ps-monitor.h"

/* All zeros but for the monitor, until the options are parsed. */
typedef struct {
  PsMonitor *monitor;
  char *request_id; /* as typed, or made up */
  char *retry_for;  /* as typed */
  gint64 patience_ms;
} PsSending;

void ps_sending_clear(PsSending *sending);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PsSending, ps_sending_clear)

/* ps_invocation_parse() with the command's @own options, --request-id and --retry-for. */
gboolean ps_sending_parse(PsSending *sending, PsInvocation *invocation, const GOptionEntry *own,
                          GError **error);

typedef PsWriteReport *PsSendFunc(PsService *service, gconstpointer request, GError **error);

/* Sends @request until it is answered, fails for good, or the patience runs out. Once an attempt
 * has been in doubt, so is any failure. The report is marked as repeated only if an earlier run had
 * applied it. */
PsWriteReport *ps_send(const PsSending *sending, PsSendFunc *send, PsService *service,
                       gconstpointer request, GError **error);

/* Adds to @error's message how to go on without applying anything twice. */
void ps_sending_advise(const PsSending *sending, GError **error);
