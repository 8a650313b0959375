/* What the commands that ask a question share: some options, and the printing of the answer.
 * Threads: the main thread. */
#pragma once
#include "server/cli/ps-command.h"

typedef struct {
  char *as_of, *timeout, *threads, *query_memory; /* as typed; owned */
  gboolean explain, no_cache, allow_stale;
  gint64 timeout_ms;
  PsCoordinatorOptions local; /* for ps_invocation_open() */
} PsAsking;

void ps_asking_clear(PsAsking *asking);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PsAsking, ps_asking_clear)

/* ps_invocation_parse(), with the shared options after the command's @own. */
gboolean ps_asking_parse(PsAsking *asking, PsInvocation *invocation, const GOptionEntry *own,
                         GError **error);

/* Returns: (transfer full): the answer to @question under those options, or NULL. */
PsResult *ps_asking_ask(const PsAsking *asking, PsService *service, const PsRequest *question,
                        GError **error);

void ps_asking_print(PsResult *result, PsFormat format);
