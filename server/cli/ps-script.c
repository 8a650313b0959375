#include "server/cli/ps-script.h"

#include "compute/language/ps-sql-lexer.h"
#include "compute/language/ps-sql-syntax.h"

struct PsScript {
  GString *text;
  gsize start;    /* of what has not been taken */
  gsize searched; /* no statement ends between @start and this */
  guint64 n_statements;
  guint64 n_lines;        /* before @start */
  guint64 n_lines_before; /* before the last statement */
  gboolean may_have_statement, has_ended;
};

PsScript *ps_script_new(void) {
  PsScript *script = g_new0(PsScript, 1);
  script->text = g_string_new(NULL);
  return script;
}

void ps_script_free(PsScript *script) {
  g_string_free(script->text, TRUE);
  g_free(script);
}

/* Spares a long comment or quotation from being searched again for each of its lines. */
static gboolean may_end_statement(const PsScript *script, const char *line) {
  const char *opening = strpbrk(script->text->str + script->searched, "'\"`/");
  if (opening == NULL || script->may_have_statement) return TRUE;
  return *opening == '/' ? strstr(line, "*/") != NULL : strchr(line, *opening) != NULL;
}

gboolean ps_script_add_line(PsScript *script, const char *line, gsize length, GError **error) {
  if (script->start > 0) g_string_erase(script->text, 0, (gssize)script->start);
  script->searched -= script->start;
  script->start = 0;
  if (memchr(line, '\0', length) != NULL)
    return ps_fail(error, PS_ERROR_BAD_INPUT, "the input has a NUL byte; convert it to UTF-8 text");
  if (script->text->len + length > PS_MAX_SQL_BYTES)
    return ps_fail(error, PS_ERROR_LIMIT, "a statement or a line is longer than %d MiB; split it",
                   PS_MAX_SQL_BYTES >> 20);
  script->may_have_statement = may_end_statement(script, line);
  g_string_append_len(script->text, line, (gssize)length);
  return TRUE;
}

void ps_script_end(PsScript *script) {
  script->may_have_statement = script->has_ended = TRUE;
}

/* Returns: (transfer full): the text up to @end. */
static char *take_text(PsScript *script, gsize end) {
  char *text = g_strndup(script->text->str + script->start, end - script->start);
  script->start = script->searched = end;
  script->n_lines_before = script->n_lines;
  for (const char *at = text; (at = strchr(at, '\n')) != NULL; at++) script->n_lines++;
  return text;
}

char *ps_script_take(PsScript *script) {
  while (script->may_have_statement && script->start < script->text->len) {
    gboolean is_whole = ps_sql_find_semicolon(script->text->str, &script->searched);
    if (!is_whole && !script->has_ended) break;
    g_autofree char *text = take_text(script, is_whole ? script->searched : script->text->len);
    if (ps_sql_is_blank(text)) continue;
    script->n_statements++;
    return g_steal_pointer(&text);
  }
  script->may_have_statement = FALSE;
  return NULL;
}

gboolean ps_script_is_open(const PsScript *script) {
  return !ps_sql_is_blank(script->text->str + script->start);
}

void ps_script_blame(const PsScript *script, GError **error) {
  ps_place_shift(script->n_lines_before, error);
  if (script->n_statements > 1)
    g_prefix_error(error, "statement %" G_GUINT64_FORMAT ": ", script->n_statements);
}
