#include "server/cli/ps-shell.h"

#include <errno.h>
#include <glib/gstdio.h>
#include <histedit.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "server/cli/ps-command.h"
#include "server/cli/ps-script.h"

enum { HISTORY_ENTRIES = 1000 };

static const char help[] =
    "End a statement with \";\". Try SHOW TABLES; or DESCRIBE a table. Ctrl-D leaves.\n";

typedef struct {
  PsShellAnswer *answer;
  gpointer data;
  EditLine *editor;
  History *history;
  char *history_path; /* NULL once it has proved unwritable */
  PsScript *script;
  GString *entry; /* the lines that the history does not have yet */
} Shell;

static volatile sig_atomic_t is_interrupted;

static void note_interrupt(G_GNUC_UNUSED int signal_number) {
  is_interrupted = TRUE;
}

static void handle_interrupts(void (*handler)(int)) {
  sigaction(SIGINT, &(struct sigaction){.sa_handler = handler}, NULL);
}

static const char *prompt(EditLine *editor) {
  Shell *shell = NULL;
  el_get(editor, EL_CLIENTDATA, &shell);
  return shell->entry->len > 0 ? "     ... " : "promsel> ";
}

static void set_up_editor(Shell *shell) {
  static const char *const keys[][2] = {
      {"^I", "ed-insert"}, /* or a pasted tab would vanish */
      {"^R", "em-inc-search-prev"},
      {"^W", "ed-delete-prev-word"},
      {"\\e[3~", "ed-delete-next-char"},
  };
  el_set(shell->editor, EL_CLIENTDATA, shell);
  el_set(shell->editor, EL_PROMPT, prompt);
  el_set(shell->editor, EL_EDITOR, "emacs");
  el_set(shell->editor, EL_SIGNAL, 1);
  el_set(shell->editor, EL_HIST, history, shell->history);
  for (gsize i = 0; i < G_N_ELEMENTS(keys); i++)
    el_set(shell->editor, EL_BIND, keys[i][0], keys[i][1], NULL);
  el_source(shell->editor, NULL);
}

static void load_history(const Shell *shell) {
  HistEvent event;
  history(shell->history, &event, H_CLEAR);
  history(shell->history, &event, H_SETSIZE, HISTORY_ENTRIES);
  history(shell->history, &event, H_SETUNIQUE, 1);
  history(shell->history, &event, H_LOAD, shell->history_path);
}

static void save_history(Shell *shell) {
  HistEvent event;
  g_autofree char *folder = g_path_get_dirname(shell->history_path);
  if (g_mkdir_with_parents(folder, S_IRWXU) == 0 &&
      history(shell->history, &event, H_SAVE, shell->history_path) >= 0)
    return;
  g_autofree char *shown = g_filename_display_name(shell->history_path);
  ps_print_message("warning: cannot write %s, so this history will be lost; set XDG_STATE_HOME",
                   shown);
  g_clear_pointer(&shell->history_path, g_free);
}

/* The file is read again first, since another shell may have added to it. */
static void remember_entry(Shell *shell) {
  HistEvent event;
  g_autofree char *entry = g_strstrip(g_strdup(shell->entry->str));
  if (*entry == '\0') return;
  if (shell->history_path != NULL) load_history(shell);
  history(shell->history, &event, H_ENTER, entry);
  if (shell->history_path != NULL) save_history(shell);
}

static void start_afresh(Shell *shell) {
  g_clear_pointer(&shell->script, ps_script_free);
  shell->script = ps_script_new();
  g_string_truncate(shell->entry, 0);
}

/* A query cannot be called off from within, but a process that only reads can be ended at will. */
static void answer_apart(const Shell *shell, const char *statement) {
  pid_t child = fork();
  if (child == 0) {
    handle_interrupts(SIG_DFL);
    GError *error = NULL;
    shell->answer(statement, shell->data, &error);
    _exit(ps_command_finish(error));
  }
  int status = 0;
  if (child < 0)
    ps_print_message("cannot start the statement: %s; try again", g_strerror(errno));
  else
    TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  if (!WIFSIGNALED(status)) return;
  (void)fputc('\n', stderr);
  ps_print_message("the statement was stopped: %s", g_strsignal(WTERMSIG(status)));
}

static void take_line(Shell *shell, const char *line) {
  g_autoptr(GError) error = NULL;
  if (!ps_script_add_line(shell->script, line, strlen(line), &error)) {
    ps_print_message("%s", error->message);
    start_afresh(shell);
    return;
  }
  g_string_append(shell->entry, line);
  g_autoptr(GPtrArray) statements = g_ptr_array_new_with_free_func(g_free);
  for (char *statement; (statement = ps_script_take(shell->script)) != NULL;)
    g_ptr_array_add(statements, statement);
  if (!ps_script_is_open(shell->script)) {
    remember_entry(shell);
    start_afresh(shell);
  }
  for (guint i = 0; i < statements->len && !is_interrupted; i++)
    answer_apart(shell, statements->pdata[i]);
}

static gboolean is_command(const Shell *shell, const char *line, const char *const *words) {
  g_autofree char *word = g_strstrip(g_strdelimit(g_ascii_strdown(line, -1), ";", ' '));
  return (shell->entry->len == 0 || *word == '\\') && g_strv_contains(words, word);
}

/* Such as \dt or .tables, which no statement begins like. */
static gboolean is_foreign_command(const Shell *shell, const char *line) {
  char first = line[strspn(line, " \t")];
  return shell->entry->len == 0 && (first == '\\' || first == '.');
}

static void read_lines(Shell *shell) {
  for (;;) {
    int length = 0;
    is_interrupted = FALSE;
    const char *line = el_gets(shell->editor, &length);
    if (line == NULL) (void)fputc('\n', stderr);
    if (line == NULL && is_interrupted)
      start_afresh(shell);
    else if (line == NULL ||
             is_command(shell, line, (const char *const[]){"\\q", "quit", "exit", NULL}))
      return;
    else if (is_command(shell, line, (const char *const[]){"\\?", "help", NULL}) ||
             is_foreign_command(shell, line))
      (void)fputs(help, stderr);
    else
      take_line(shell, line);
  }
}

/* Prompts go to stderr, so that the answers can be redirected. */
gboolean ps_shell_run(PsShellAnswer *answer, gpointer data, GError **error) {
  Shell shell = {answer, data, .editor = el_init("promsel", stdin, stderr, stderr)};
  if (shell.editor == NULL)
    return ps_fail(error, PS_ERROR_IO,
                   "cannot use this terminal; give a statement, or pipe some in");
  shell.history = history_init();
  shell.history_path = g_build_filename(g_get_user_state_dir(), "promsel", "sql-history", NULL);
  shell.script = ps_script_new();
  shell.entry = g_string_new(NULL);
  load_history(&shell);
  set_up_editor(&shell);
  handle_interrupts(note_interrupt);
  (void)fputs(help, stderr);
  read_lines(&shell);
  el_end(shell.editor);
  history_end(shell.history);
  ps_script_free(shell.script);
  g_string_free(shell.entry, TRUE);
  g_free(shell.history_path);
  return TRUE;
}
