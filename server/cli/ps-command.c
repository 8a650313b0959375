#include "server/cli/ps-command.h"

#include <stdlib.h>
#include <sysexits.h>

#include "server/access/ps-secret.h"
#include "server/thrift/ps-thrift-client.h"
#include "storage/value/ps-event.h"
#include "storage/value/ps-suggest.h"

enum { EXIT_MISUSE = 2 };

void ps_invocation_clear(PsInvocation *invocation) {
  g_strfreev(invocation->operands);
  g_free(invocation->data);
  g_free(invocation->server);
  g_free(invocation->token_file);
  g_free(invocation->tls_ca);
  g_free(invocation->etcd_ca);
  g_free(invocation->etcd_cert);
  g_free(invocation->etcd_key);
}

static gboolean parse_format(const char *name, PsFormat *format, GError **error) {
  static const char *const names[] = {
      [PS_FORMAT_TABLE] = "table",
      [PS_FORMAT_JSON] = "json",
      [PS_FORMAT_CSV] = "csv",
      [PS_FORMAT_RAW_CSV] = "raw-csv",
  };
  if (name == NULL) return TRUE;
  for (gsize i = 0; i < G_N_ELEMENTS(names); i++) {
    if (g_ascii_strcasecmp(name, names[i]) != 0) continue;
    *format = (PsFormat)i;
    return TRUE;
  }
  return ps_fail(error, PS_ERROR_USAGE, "--format takes table, json, csv or raw-csv, not \"%s\"",
                 name);
}

/* GOption names an unknown option only in its message, of which it is the last word. */
static gboolean fail_unknown_option(const GError *cause, const GArray *entries, GError **error) {
  const char *last_word = strstr(cause->message, " -");
  g_autofree char *typed = g_strdup(last_word != NULL ? last_word + 1 : cause->message);
  g_strdelimit(typed, "=", '\0');
  g_autoptr(GPtrArray) names = g_ptr_array_new_null_terminated(entries->len, g_free, TRUE);
  for (guint i = 0; i < entries->len; i++) {
    const GOptionEntry *entry = &g_array_index(entries, GOptionEntry, i);
    if (*entry->long_name != '\0' && !(entry->flags & G_OPTION_FLAG_HIDDEN))
      g_ptr_array_add(names, g_strconcat("--", entry->long_name, NULL));
  }
  g_autofree char *advice = ps_suggest(typed, (const char *const *)names->pdata, "options");
  return ps_fail(error, PS_ERROR_USAGE, "unknown option %s; %s", typed, advice);
}

static gboolean fail_not_utf8(GError **error) {
  return ps_fail(error, PS_ERROR_USAGE,
                 "an argument is not UTF-8; only paths may be in another encoding");
}

/* Returns: what @argument, or the one after it, gives the option called @name; or NULL. */
static const char *value_for(char *const *argument, const char *name) {
  if (!g_str_has_prefix(*argument, "--") || !g_str_has_prefix(*argument + 2, name)) return NULL;
  const char *rest = *argument + 2 + strlen(name);
  return *rest == '=' ? rest + 1 : *rest == '\0' ? argument[1] : NULL;
}

/* A file's text, pasted without quotes in place of its path, spills into further arguments. Call
 * this before a message shows one that was not expected. */
static gboolean check_nothing_spilled(char *const *arguments, const GArray *entries,
                                      GError **error) {
  for (guint i = 0; i < entries->len; i++) {
    const GOptionEntry *entry = &g_array_index(entries, GOptionEntry, i);
    if (entry->arg != G_OPTION_ARG_FILENAME || g_strcmp0(entry->arg_description, "FILE") != 0)
      continue;
    for (char *const *argument = arguments; *argument != NULL; argument++) {
      const char *path = value_for(argument, entry->long_name);
      if (path != NULL && ps_secret_may_be_in_path(path))
        return ps_fail(error, PS_ERROR_USAGE,
                       "--%s names no file; give it a file's path, not its text", entry->long_name);
    }
  }
  return TRUE;
}

/* Parses the arguments into @entries, one of which sets *@wants_help. */
static gboolean parse_entries(const PsInvocation *invocation, const GArray *entries,
                              const gboolean *wants_help, GError **error) {
  const PsCommand *command = invocation->command;
  g_autofree char *program = g_strconcat("promsel ", command->name, NULL);
  g_autofree char *summary = g_strconcat(command->summary, ".", NULL);
  g_set_prgname(program);
  g_autoptr(GOptionContext) context = g_option_context_new(command->operands);
  g_option_context_set_summary(context, summary);
  g_option_context_set_description(context, command->details);
  g_option_context_set_help_enabled(context, FALSE); /* its own would not check the write */
  g_option_context_add_main_entries(context, (const GOptionEntry *)entries->data, NULL);

  /* GOption removes what it reads from the array, so it gets a copy of the pointers. */
  int n_arguments = (int)g_strv_length(invocation->arguments);
  g_autofree char **copy = g_memdup2(invocation->arguments, (n_arguments + 1) * sizeof(char *));
  g_autoptr(GError) cause = NULL;
  if (!g_option_context_parse(context, &n_arguments, &copy, &cause)) {
    if (g_error_matches(cause, G_OPTION_ERROR, G_OPTION_ERROR_UNKNOWN_OPTION))
      return check_nothing_spilled(invocation->arguments, entries, error) &&
             fail_unknown_option(cause, entries, error);
    if (cause->domain == G_CONVERT_ERROR) return fail_not_utf8(error);
    return ps_fail(error, PS_ERROR_USAGE, "%s", cause->message);
  }
  if (*wants_help) {
    g_autofree char *help = g_option_context_get_help(context, TRUE, NULL);
    ps_print_text("%s\n", g_strchomp(help));
    return FALSE;
  }
  return TRUE;
}

static gboolean check_operands(const PsInvocation *invocation, const GArray *entries,
                               GError **error) {
  const PsCommand *command = invocation->command;
  char **operands = invocation->operands;
  guint n_operands = g_strv_length(operands);
  if (n_operands < command->min_operands)
    return ps_fail(error, PS_ERROR_USAGE, "%s needs %s; see promsel %s --help", command->name,
                   command->operands, command->name);
  if (n_operands > command->max_operands)
    return check_nothing_spilled(invocation->arguments, entries, error) &&
           ps_fail(error, PS_ERROR_USAGE,
                   "unexpected argument \"%s\"; quote anything that holds spaces or braces, and "
                   "repeat an option for each of its values",
                   operands[command->max_operands]);
  return n_operands == 0 || g_utf8_validate(operands[0], -1, NULL) || fail_not_utf8(error);
}

static void append_entries(GArray *entries, const GOptionEntry *more) {
  for (; more != NULL && more->long_name != NULL; more++) g_array_append_vals(entries, more, 1);
}

gboolean ps_invocation_parse(PsInvocation *invocation, const GOptionEntry *options,
                             GError **error) {
  g_autofree char *format = NULL;
  gboolean wants_help = FALSE;
  const GOptionEntry for_clients[] = {
      {"format", 0, 0, G_OPTION_ARG_STRING, &format, "table (the default), json, csv or raw-csv",
       "FORMAT"},
      {"server", 0, 0, G_OPTION_ARG_STRING, &invocation->server,
       "Use a running server, by its Thrift port", "HOST[:PORT]"},
      {"token-file", 0, 0, G_OPTION_ARG_FILENAME, &invocation->token_file,
       "Holds the server's token (default $PROMSEL_TOKEN)", "FILE"},
      {"tls", 0, 0, G_OPTION_ARG_NONE, &invocation->uses_tls, "Reach the server over TLS", NULL},
      {"tls-ca", 0, 0, G_OPTION_ARG_FILENAME, &invocation->tls_ca,
       "The same, trusting this authority (default $PROMSEL_TLS_CA)", "FILE"},
      G_OPTION_ENTRY_NULL,
  };
  const GOptionEntry for_all[] = {
      {"data", 0, 0, G_OPTION_ARG_FILENAME, &invocation->data,
       "The data directory (default ./promsel-data)", "DIR"},
      {"help", 'h', 0, G_OPTION_ARG_NONE, &wants_help, "Show this help", NULL},
      {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &invocation->operands, NULL, NULL},
      G_OPTION_ENTRY_NULL,
  };
  g_autoptr(GArray) entries = g_array_new(TRUE, TRUE, sizeof(GOptionEntry));
  append_entries(entries, options);
  if (!invocation->command->is_daemon) append_entries(entries, for_clients);
  append_entries(entries, invocation->command->has_no_data ? for_all + 1 : for_all);
  if (!parse_entries(invocation, entries, &wants_help, error)) return FALSE;

  if (invocation->operands == NULL) invocation->operands = g_new0(char *, 1);
  if (invocation->data != NULL && invocation->server != NULL)
    return ps_fail(error, PS_ERROR_USAGE, "--data and --server both say where to look; give one");
  if (invocation->server == NULL &&
      (invocation->token_file != NULL || invocation->uses_tls || invocation->tls_ca != NULL))
    return ps_fail(error, PS_ERROR_USAGE,
                   "--token-file, --tls and --tls-ca are for a running server; add --server HOST");
  if (invocation->data != NULL && *invocation->data == '\0')
    return ps_fail(error, PS_ERROR_USAGE, "--data is empty; give it a directory");
  return check_operands(invocation, entries, error) &&
         parse_format(format, &invocation->format, error);
}

const char *ps_invocation_directory(const PsInvocation *invocation) {
  return invocation->data != NULL ? invocation->data : "./promsel-data";
}

/* An empty variable counts as unset. */
static const char *read_variable(const char *name) {
  const char *value = g_getenv(name);
  return value != NULL && *value != '\0' ? value : NULL;
}

static gboolean find_token(const PsInvocation *invocation, char **token, GError **error) {
  if (invocation->token_file != NULL)
    return (*token = ps_secret_read("token-file", invocation->token_file, error)) != NULL;
  *token = g_strdup(read_variable("PROMSEL_TOKEN"));
  if (*token == NULL || ps_secret_check(g_strstrip(*token), error)) return TRUE;
  g_prefix_error(error, "PROMSEL_TOKEN: ");
  return FALSE;
}

PsChannel *ps_invocation_connect(const PsInvocation *invocation, GError **error) {
  const char *authority =
      invocation->tls_ca != NULL ? invocation->tls_ca : read_variable("PROMSEL_TLS_CA");
  gboolean uses_tls = invocation->uses_tls || authority != NULL;
  g_autofree char *token = NULL;
  g_autoptr(PsTls) tls = NULL;
  if (!find_token(invocation, &token, error) ||
      (uses_tls && (tls = ps_tls_new_client(authority, error)) == NULL))
    return NULL;
  PsChannel *channel = ps_channel_new(invocation->server, error);
  if (channel != NULL) ps_channel_protect(channel, g_steal_pointer(&token), g_steal_pointer(&tls));
  return channel;
}

PsService *ps_invocation_open(const PsInvocation *invocation, const PsCoordinatorOptions *options,
                              GError **error) {
  if (invocation->server != NULL) {
    PsChannel *channel = ps_invocation_connect(invocation, error);
    return channel != NULL ? ps_thrift_client_new_over(channel) : NULL;
  }
  PsCoordinatorOptions local = *options;
  local.directory = ps_invocation_directory(invocation);
  return ps_coordinator_open(&local, error);
}

int ps_command_finish(const GError *error) {
  g_autoptr(GError) write_error = NULL;
  if (!ps_print_close(&write_error) && error == NULL) error = write_error;
  if (error == NULL) return EXIT_SUCCESS;
  if (ps_event_has_sink())
    ps_tell(PS_ALARM, "start_failed", "%s", error->message);
  else
    ps_print_message("%s", error->message);
  if (g_error_matches(error, PS_ERROR, PS_ERROR_USAGE)) return EXIT_MISUSE;
  return ps_error_is_transient(error) ? EX_TEMPFAIL : EXIT_FAILURE;
}
