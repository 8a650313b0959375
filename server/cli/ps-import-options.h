/* The arguments of `promsel import-hbase`. Threads: the main thread. */
#pragma once
#include "server/cli/ps-command.h"
#include "server/import/ps-mapping.h"
#include "server/import/ps-remote.h"

typedef struct {
  char *source, *table; /* the names there and here */
  PsRemoteOptions remote;
  PsMapping *mapping; /* NULL to copy the table as it is */
  PsLoadOptions load;
  gint64 n_sampled; /* rows, in a dry run */
} PsImportOptions;

/* @options starts as all zeros. Fails as ps_invocation_parse() does. */
gboolean ps_import_options_parse(PsImportOptions *options, PsInvocation *invocation,
                                 GError **error);
void ps_import_options_clear(PsImportOptions *options);
