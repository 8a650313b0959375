/* The promsel program: finds the subcommand and runs it. */
#include <fcntl.h>
#include <locale.h>
#include <unistd.h>

#include "server/cli/ps-command.h"
#include "storage/value/ps-suggest.h"

static const PsCommand *const commands[] = {
    &ps_command_load,     &ps_command_write,   &ps_command_delete,  &ps_command_query,
    &ps_command_records,  &ps_command_sql,     &ps_command_view,    &ps_command_tables,
    &ps_command_describe, &ps_command_history, &ps_command_create,  &ps_command_alter,
    &ps_command_rollback, &ps_command_drop,    &ps_command_compact, &ps_command_verify,
    &ps_command_import,   &ps_command_backup,  &ps_command_restore, &ps_command_serve,
    &ps_command_cluster,
};

static void print_help(void) {
  ps_print_text(
      "Usage:\n  promsel COMMAND [OPTION...]\n\n"
      "Filter records by any combination of attributes, and add up what matches.\n\n"
      "Commands:\n");
  for (gsize i = 0; i < G_N_ELEMENTS(commands); i++)
    ps_print_text("  %-14s%s\n", commands[i]->name, commands[i]->summary);
  ps_print_text(
      "\nExample:\n"
      "  promsel load sales sales.csv\n"
      "  promsel query 'sales{city=\"Oslo\"}' --metric 'sum(amount)' --by product\n\n"
      "`promsel COMMAND --help` describes a command; `promsel --version` names this release.\n");
}

static const PsCommand *find_command(const char *name, GError **error) {
  const char *names[G_N_ELEMENTS(commands) + 1] = {0};
  for (gsize i = 0; i < G_N_ELEMENTS(commands); i++) {
    if (g_str_equal(commands[i]->name, name)) return commands[i];
    names[i] = commands[i]->name;
  }
  g_autofree char *advice = *name == '-' ? g_strdup("the command comes first, then its options")
                                         : ps_suggest(name, names, "commands");
  ps_set_error(error, PS_ERROR_USAGE, "unknown command \"%s\"; %s", name, advice);
  return NULL;
}

static gboolean run(char **arguments, GError **error) {
  const char *first = arguments[0];
  if (first == NULL)
    return ps_fail(error, PS_ERROR_USAGE, "no command given; promsel --help lists them");
  if (g_str_equal(first, "--version")) {
    ps_print_text("promsel %s\n", PS_VERSION);
    return TRUE;
  }
  if (g_strv_contains((const char *const[]){"help", "--help", "-h", NULL}, first)) {
    if (g_strcmp0(arguments[1], "cluster") == 0 && arguments[2] != NULL)
      return run((char *[]){arguments[1], arguments[2], "--help", NULL}, error);
    if (arguments[1] != NULL && *arguments[1] != '-')
      return run((char *[]){arguments[1], "--help", NULL}, error);
    print_help();
    return TRUE;
  }
  const PsCommand *command = find_command(first, error);
  if (command == NULL) return FALSE;
  g_auto(PsInvocation) invocation = {.command = command, .arguments = arguments};
  return command->run(&invocation, error);
}

/* A closed standard stream would lend its number to a data file, which would then be printed into.
 * Its stand-in is open the wrong way round, so using it still fails. */
static void occupy_standard_streams(void) {
  for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
    if (fcntl(fd, F_GETFD) < 0) (void)open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

int main(int argc, char **argv) {
  occupy_standard_streams();
  /* Arguments and output are UTF-8 even under cron, where the locale is C. */
  (void)setlocale(LC_CTYPE, "C.UTF-8");
  g_autoptr(GError) error = NULL;
  run(argc > 0 ? argv + 1 : argv, &error);
  return ps_command_finish(error);
}
