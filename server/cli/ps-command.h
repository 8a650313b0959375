/* A subcommand of the promsel program, and what all of them share.
 *
 * A command's run() calls ps_invocation_parse() with its own options, opens the service, and prints
 * its result with ps-print.h. main() reports the error, checks that stdout took everything, and
 * exits with 0, with 2 for PS_ERROR_USAGE, with 75 if ps_error_is_transient(), or else with 1.
 *
 * Arguments are UTF-8 whatever the locale: G_OPTION_ARG_STRING refuses anything else, and
 * G_OPTION_ARG_FILENAME passes any bytes. A path goes into a message through
 * g_filename_display_name().
 * Threads: the main thread. */
#pragma once
#include "server/cli/ps-print.h"
#include "server/coordinator/ps-coordinator.h"
#include "server/thrift/ps-channel.h"

typedef struct PsInvocation PsInvocation;

typedef struct {
  const char *name;
  const char *operands;             /* for the usage line, such as "TABLE FILE..." */
  const char *summary;              /* one line, without a full stop */
  const char *details;              /* nullable: closes --help, with examples */
  guint min_operands, max_operands; /* G_MAXUINT for any number */
  gboolean is_daemon;               /* takes neither --server nor --format */
  gboolean has_no_data;             /* takes no --data */
  gboolean (*run)(PsInvocation *invocation, GError **error);
} PsCommand;

extern const PsCommand ps_command_load, ps_command_query, ps_command_records, ps_command_sql,
    ps_command_tables, ps_command_describe, ps_command_history, ps_command_rollback,
    ps_command_drop, ps_command_import, ps_command_view, ps_command_serve, ps_command_cluster,
    ps_command_write, ps_command_delete, ps_command_compact, ps_command_verify, ps_command_create,
    ps_command_alter, ps_command_backup, ps_command_restore;

struct PsInvocation {
  const PsCommand *command;
  char **arguments; /* borrowed: the command's name, and all that follows it */
  /* Set by ps_invocation_parse(). */
  char **operands; /* NULL-terminated. The first is UTF-8; the others may be any bytes */
  char *data;      /* --data; NULL if not given */
  char *server;    /* --server; likewise */
  PsFormat format;
  char *token_file, *tls_ca; /* for --server; likewise */
  gboolean uses_tls;
  char *etcd_ca, *etcd_cert, *etcd_key; /* of a command that lists these options */
};

void ps_invocation_clear(PsInvocation *invocation);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PsInvocation, ps_invocation_clear)

/* Reads @options (nullable; ended by G_OPTION_ENTRY_NULL), --data, --server, --format and the
 * operands. Every failure is PS_ERROR_USAGE. On --help it prints the help and returns FALSE
 * without an error, which ends the command successfully. */
gboolean ps_invocation_parse(PsInvocation *invocation, const GOptionEntry *options, GError **error);

/* --data, or its default. */
const char *ps_invocation_directory(const PsInvocation *invocation);

/* Returns: (transfer full): the way to --server, with the token and TLS asked for, or NULL. */
PsChannel *ps_invocation_connect(const PsInvocation *invocation, GError **error);

/* Connects to --server, or else opens the data directory with @options, whose directory is ignored.
 * Returns: (transfer full): the service, or NULL. */
PsService *ps_invocation_open(const PsInvocation *invocation, const PsCoordinatorOptions *options,
                              GError **error);

static inline PsService *ps_invocation_open_for(const PsInvocation *invocation, PsAccess access,
                                                GError **error) {
  return ps_invocation_open(invocation, &(PsCoordinatorOptions){.access = access}, error);
}

/* Closes stdout, reports @error (nullable) or a failed write, and returns the exit status. */
int ps_command_finish(const GError *error);
