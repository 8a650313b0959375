/* `promsel sql`: one statement, those that are piped in, or a shell. */
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "compute/language/ps-sql-lexer.h"
#include "server/cli/ps-asking.h"
#include "server/cli/ps-script.h"
#include "server/cli/ps-shell.h"

typedef struct {
  const PsInvocation *invocation;
  const PsAsking *asking;
  const PsRequest *request; /* with the parameters */
  PsService *service;       /* opened for the first statement */
  GHashTable *used;         /* the parameters that piped statements have taken; NULL for others */
  gboolean has_printed;
} Session;

static void session_clear(Session *session) {
  g_clear_pointer(&session->service, ps_service_free);
  g_clear_pointer(&session->used, g_hash_table_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Session, session_clear)

/* Returns: (transfer full): the set of what follows the ?, $ or : of each placeholder, composed. */
static GHashTable *find_labels(const char *statement) {
  GHashTable *labels = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  for (PsSqlToken token = {0}; (token = ps_sql_next_token(statement, token)).kind != PS_TOKEN_END;)
    if (token.kind == PS_TOKEN_PLACEHOLDER)
      g_hash_table_add(labels, g_utf8_normalize(statement + token.start + 1,
                                                token.end - token.start - 1, G_NORMALIZE_NFC));
  return labels;
}

/* Those without names go all together, lest a ? seem to go on from the statement before.
 * Returns: (transfer container): the parameters that a piped @statement takes. */
static GPtrArray *pick_parameters(Session *session, const char *statement) {
  g_autoptr(GHashTable) labels = find_labels(statement);
  GPtrArray *given = session->request->parameters, *picked = g_ptr_array_new();
  for (guint i = 0; i < given->len && g_hash_table_size(labels) > 0; i++) {
    PsParameter *parameter = given->pdata[i];
    g_autofree char *name =
        parameter->name != NULL ? g_utf8_normalize(parameter->name, -1, G_NORMALIZE_NFC) : NULL;
    if (name != NULL && !g_hash_table_contains(labels, name)) continue;
    g_ptr_array_add(picked, parameter);
    g_hash_table_add(session->used, parameter);
  }
  return picked;
}

static gboolean check_all_used(const Session *session, GError **error) {
  const GPtrArray *given = session->request->parameters;
  for (guint i = 0; i < given->len; i++) {
    const PsParameter *parameter = given->pdata[i];
    if (!g_hash_table_contains(session->used, parameter))
      return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                     "no statement has a placeholder for --%s %s; add one, or remove the option",
                     parameter->name != NULL ? "bind" : "param",
                     parameter->name != NULL ? parameter->name : parameter->text);
  }
  return TRUE;
}

static gboolean answer(const char *statement, gpointer data, GError **error) {
  Session *session = data;
  if (!g_utf8_validate(statement, -1, NULL))
    return ps_fail(error, PS_ERROR_BAD_INPUT, "the statement is not UTF-8; convert it");
  if (session->service == NULL)
    session->service = ps_invocation_open(session->invocation, &session->asking->local, error);
  if (session->service == NULL) return FALSE;
  PsRequest request = *session->request;
  request.sql = (char *)statement;
  g_autoptr(GPtrArray) picked = session->used != NULL ? pick_parameters(session, statement) : NULL;
  if (picked != NULL) request.parameters = picked;
  g_autoptr(PsResult) result = ps_asking_ask(session->asking, session->service, &request, error);
  if (result == NULL) return FALSE;
  if (session->has_printed && session->invocation->format != PS_FORMAT_JSON) ps_print_text("\n");
  ps_asking_print(result, session->invocation->format);
  session->has_printed = TRUE;
  return TRUE;
}

static gboolean answer_whole_statements(Session *session, PsScript *script, GError **error) {
  for (;;) {
    g_autofree char *statement = ps_script_take(script);
    if (statement == NULL) return TRUE;
    if (answer(statement, session, error)) continue;
    ps_script_blame(script, error);
    return FALSE;
  }
}

static gboolean answer_input(Session *session, GError **error) {
  g_autoptr(PsScript) script = ps_script_new();
  g_autofree char *line = NULL;
  gsize room = 0;
  session->used = g_hash_table_new(NULL, NULL);
  for (gssize length; (length = getline(&line, &room, stdin)) >= 0;)
    if (!ps_script_add_line(script, line, length, error) ||
        !answer_whole_statements(session, script, error))
      return FALSE;
  if (!feof(stdin))
    return ps_fail(error, PS_ERROR_IO, "cannot read the input: %s", g_strerror(errno));
  ps_script_end(script);
  return answer_whole_statements(session, script, error) && check_all_used(session, error);
}

static gboolean add_parameters(PsRequest *request, GStrv values, GStrv pairs, GError **error) {
  if (values != NULL && pairs != NULL)
    return ps_fail(error, PS_ERROR_USAGE, "--param goes by position and --bind by name; use one");
  for (; values != NULL && *values != NULL; values++)
    ps_request_add_parameter(request, NULL, PS_PARAMETER_TEXT, *values);
  for (; pairs != NULL && *pairs != NULL; pairs++) {
    g_auto(GStrv) halves = g_strsplit(*pairs, "=", 2);
    if (g_strv_length(halves) < 2)
      return ps_fail(error, PS_ERROR_USAGE, "--bind takes NAME=VALUE, not \"%s\"", *pairs);
    ps_request_add_parameter(request, halves[0], PS_PARAMETER_TEXT, halves[1]);
  }
  return TRUE;
}

/* A statement that opens with a comment would pass for an option, but not after a space.
 * Returns: (transfer full): the arguments with that space. */
static GStrv shield_comment(GStrv arguments) {
  GStrv shielded = g_strdupv(arguments);
  for (guint i = 1; arguments[i] != NULL; i++) {
    const char *text = arguments[i];
    gboolean is_value = g_str_equal(arguments[i - 1], "--param") ||
                        g_str_has_prefix(text, "--param=") || g_str_has_prefix(text, "--bind=");
    if (is_value || !g_str_has_prefix(text, "--") || strchr(text, '\n') == NULL) continue;
    g_free(shielded[i]);
    shielded[i] = g_strconcat(" ", text, NULL);
  }
  return shielded;
}

static gboolean parse(PsInvocation *invocation, PsAsking *asking, PsRequest *request,
                      GError **error) {
  g_auto(GStrv) values = NULL;
  g_auto(GStrv) pairs = NULL;
  const GOptionEntry own[] = {
      {"param", 0, 0, G_OPTION_ARG_STRING_ARRAY, &values,
       "The value of the next ?, or of $1, $2 and so on; repeatable", "VALUE"},
      {"bind", 0, 0, G_OPTION_ARG_STRING_ARRAY, &pairs, "The value of :NAME; repeatable",
       "NAME=VALUE"},
      G_OPTION_ENTRY_NULL,
  };
  GStrv typed = invocation->arguments;
  g_auto(GStrv) shielded = invocation->arguments = shield_comment(typed);
  gboolean is_parsed = ps_asking_parse(asking, invocation, own, error);
  invocation->arguments = typed;
  return is_parsed && add_parameters(request, values, pairs, error);
}

static gboolean run(PsInvocation *invocation, GError **error) {
  g_auto(PsAsking) asking = {0};
  g_autoptr(PsRequest) request = ps_request_new();
  if (!parse(invocation, &asking, request, error)) return FALSE;
  g_auto(Session) session = {.invocation = invocation, .asking = &asking, .request = request};
  const char *statement = invocation->operands[0];
  if (statement != NULL && !g_str_equal(statement, "-")) return answer(statement, &session, error);
  if (statement != NULL || !isatty(STDIN_FILENO)) return answer_input(&session, error);
  if (request->parameters->len > 0)
    return ps_fail(error, PS_ERROR_USAGE, "--param and --bind need a statement; give one");
  return ps_shell_run(answer, &session, error);
}

const PsCommand ps_command_sql = {
    .name = "sql",
    .operands = "[STATEMENT]",
    .summary = "Answer a statement in SQL, or open a shell for them",
    .details =
        "The statements are SELECT, EXPLAIN, SHOW TABLES and DESCRIBE. Without one, a terminal "
        "gets a\n"
        "shell, and other input is run a statement at a time, up to the first error.\n"
        "A parameter is read as quoted text would be, so it can be a number or a date too.\n\n"
        "Example:\n"
        "  promsel sql 'SELECT Company, avg(Price) FROM laptops WHERE Ram = ? GROUP BY 1' --param "
        "8GB",
    .max_operands = 1,
    .run = run,
};
