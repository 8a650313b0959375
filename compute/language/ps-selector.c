#include "compute/language/ps-selector.h"

#include <string.h>

#include "compute/language/ps-syntax.h"

typedef struct {
  const char *start, *at;
  GError **error;
} Parser;

static void skip_space(Parser *parser) {
  while (g_unichar_isspace(g_utf8_get_char(parser->at))) parser->at = g_utf8_next_char(parser->at);
}

static gboolean take(Parser *parser, const char *token) {
  skip_space(parser);
  gsize n_bytes = strlen(token);
  if (strncmp(parser->at, token, n_bytes) != 0) return FALSE;
  parser->at += n_bytes;
  return TRUE;
}

static gboolean is_curly_quote(gunichar character) {
  return character >= 0x2018 && character <= 0x201F;
}

static gboolean expected(const Parser *parser, const char *what) {
  enum { EXCERPT_CHARS = 24 };
  if (*parser->at == '\0')
    return ps_fail(parser->error, PS_ERROR_INVALID_ARGUMENT,
                   "the selector ends too soon; expected %s", what);
  g_autofree char *excerpt =
      g_utf8_substring(parser->at, 0, MIN(g_utf8_strlen(parser->at, -1), EXCERPT_CHARS));
  return ps_fail(
      parser->error, PS_ERROR_INVALID_ARGUMENT,
      "cannot read the selector at character %ld, `%s`; expected %s",
      g_utf8_pointer_to_offset(parser->start, parser->at) + 1, excerpt,
      is_curly_quote(g_utf8_get_char(parser->at)) ? "straight quotes, not curly ones" : what);
}

static gboolean is_word_character(gunichar character) {
  if (character < 0x80)
    return character > ' ' && strchr("{}[](),;=!<>~\"'|&*", (int)character) == NULL;
  return !g_unichar_isspace(character) && !is_curly_quote(character) &&
         character != 0xFF0C; /* a wide comma */
}

/* A name or a value: quoted, or a bare word. */
static char *take_word(Parser *parser, const char *what, gboolean *is_bare) {
  skip_space(parser);
  const char *start = parser->at;
  *is_bare = *start != '"' && *start != '\'';
  if (!*is_bare) {
    char *text = ps_syntax_take_quoted(&parser->at);
    if (text == NULL) expected(parser, "a closing quote, and only valid \\u escapes before it");
    return text;
  }
  while (is_word_character(g_utf8_get_char(parser->at))) parser->at = g_utf8_next_char(parser->at);
  if (parser->at > start) return g_strndup(start, (gsize)(parser->at - start));
  expected(parser, what);
  return NULL;
}

static gboolean take_value(Parser *parser, PsCondition *condition) {
  gboolean is_bare;
  char *value =
      take_word(parser, "a value, such as \"text\", 12.5, null or [\"a\", \"b\"]", &is_bare);
  if (value == NULL) return FALSE;
  condition->has_bare_number |= is_bare && value[1 + strspn(value + 1, "0123456789.")] == '\0' &&
                                strchr("0123456789.+-", *value) != NULL;
  if (is_bare && g_ascii_strcasecmp(value, "null") == 0) g_clear_pointer(&value, g_free);
  g_ptr_array_add(condition->values, value);
  return TRUE;
}

static gboolean take_values(Parser *parser, PsCondition *condition) {
  if (!take(parser, "[")) return take_value(parser, condition);
  while (!take(parser, "]")) {
    if (!take_value(parser, condition)) return FALSE;
    if (!take(parser, ",")) return take(parser, "]") || expected(parser, "a comma or ]");
  }
  return TRUE;
}

static const char *take_operator(Parser *parser) {
  /* Longer spellings first. */
  static const char *const spellings[][2] = {{"=~", "=~"}, {"!~", "!~"}, {"!=", "!="}, {"<>", "!="},
                                             {"<=", "<="}, {">=", ">="}, {"==", "="},  {"=", "="},
                                             {"<", "<"},   {">", ">"}};
  for (gsize i = 0; i < G_N_ELEMENTS(spellings); i++)
    if (take(parser, spellings[i][0])) return spellings[i][1];
  expected(parser,
           "=, !=, <, <=, >, >=, =~ or !~ (a name with spaces or signs goes in double quotes)");
  return NULL;
}

static gboolean take_conditions(Parser *parser, GPtrArray *conditions) {
  while (!take(parser, "}")) {
    gboolean is_bare;
    g_autofree char *column = take_word(parser, "a column name or }", &is_bare);
    const char *op = column != NULL ? take_operator(parser) : NULL;
    if (op == NULL || !take_values(parser, ps_conditions_add(conditions, column, op))) return FALSE;
    if (!take(parser, ","))
      return take(parser, "}") ||
             expected(parser, "a comma or } (text with spaces or signs goes in double quotes)");
  }
  return TRUE;
}

static gboolean take_selector(Parser *parser, PsRequest *request) {
  gboolean is_bare;
  request->table = take_word(parser, "a table name, as in sales{region=\"north\"}", &is_bare);
  if (request->table == NULL) return FALSE;
  gboolean has_braces = take(parser, "{");
  if (has_braces && !take_conditions(parser, request->conditions)) return FALSE;
  skip_space(parser);
  return *parser->at == '\0' ||
         expected(
             parser,
             has_braces
                 ? "nothing after }"
                 : "conditions in braces; in a shell, put the whole selector in single quotes");
}

PsRequest *ps_selector_parse(const char *selector, GError **error) {
  if (!g_utf8_validate(selector, -1, NULL)) {
    ps_set_error(error, PS_ERROR_INVALID_ARGUMENT, "the selector is not UTF-8; convert it");
    return NULL;
  }
  g_autoptr(PsRequest) request = ps_request_new();
  Parser parser = {selector, selector, error};
  return take_selector(&parser, request) ? g_steal_pointer(&request) : NULL;
}

gboolean ps_selector_parse_conditions(const char *text, GPtrArray *conditions, GError **error) {
  g_autofree char *closed = g_strconcat(text, "}", NULL);
  Parser parser = {closed, closed, error};
  gboolean has_braces = take(&parser, "{");
  if (has_braces) closed[strlen(text)] = '\0';
  if (!take_conditions(&parser, conditions)) return FALSE;
  skip_space(&parser);
  return *parser.at == '\0' || expected(&parser, "nothing after }");
}

/* A column or a function of one, which is kept as it was written for the planner to read. */
static gboolean take_group(Parser *parser, PsRequest *request) {
  skip_space(parser);
  const char *start = parser->at;
  gboolean is_bare;
  g_autofree char *name = take_word(parser, "a column to group by", &is_bare);
  if (name == NULL) return FALSE;
  if (is_bare && take(parser, "(")) {
    g_autofree char *argument = take_word(parser, "a column name", &is_bare);
    if (argument == NULL || !(take(parser, ")") || expected(parser, ")"))) return FALSE;
  }
  g_ptr_array_add(request->group_by, g_strchomp(g_strndup(start, (gsize)(parser->at - start))));
  return TRUE;
}

static gboolean take_groups(Parser *parser, PsRequest *request) {
  if (!(take(parser, "by") || take(parser, "BY")) || !take(parser, "("))
    return expected(parser, "nothing after }, or groups as in {} by (color, size)");
  do {
    if (!take_group(parser, request)) return FALSE;
  } while (take(parser, ","));
  if (!take(parser, ")"))
    return expected(parser, "a comma or ) (a name with spaces or signs goes in double quotes)");
  skip_space(parser);
  return *parser->at == '\0' || *parser->at == '[' || expected(parser, "nothing after )");
}

PsRequest *ps_selector_parse_row_key(const char *key, gsize *n_bytes, GError **error) {
  g_autoptr(PsRequest) request = ps_request_new();
  Parser parser = {key, key, error};
  if (!(take(&parser, "{") || expected(&parser, "{")) ||
      !take_conditions(&parser, request->conditions))
    return NULL;
  skip_space(&parser);
  if (*parser.at != '\0' && !take_groups(&parser, request)) return NULL;
  *n_bytes = (gsize)(parser.at - key);
  return g_steal_pointer(&request);
}
