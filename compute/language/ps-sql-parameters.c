/* Placeholders become literals in the tree, so a parameter's text is never read as SQL. */
#include "compute/language/ps-sql-parser.h"

typedef enum { STYLE_MARK, STYLE_NUMBERED, STYLE_NAMED } Style;

static const PsPlace nowhere = {0};

static const PsParameter *given_at(const PsSqlBindings *bindings, guint index) {
  return bindings->given->pdata[index];
}

static guint count_given(const PsSqlBindings *bindings) {
  return bindings->given != NULL ? bindings->given->len : 0;
}

static void blame_parameter(PsSqlParser *parser, PsPlace place, guint index, const char *flaw) {
  const char *name = given_at(&parser->bindings, index)->name;
  if (name != NULL)
    ps_sql_fail(parser, place, PS_ERROR_INVALID_ARGUMENT, "parameter \"%.100s\" %s", name, flaw);
  else
    ps_sql_fail(parser, place, PS_ERROR_INVALID_ARGUMENT, "parameter %u %s", index + 1, flaw);
}

static void add_name(PsSqlParser *parser, guint index) {
  const char *name = given_at(&parser->bindings, index)->name;
  if (!g_utf8_validate(name, -1, NULL))
    blame_parameter(parser, nowhere, index, "has a name that is not UTF-8; convert it");
  else if (!g_hash_table_insert(parser->bindings.numbers, (gpointer)ps_sql_compose(parser, name),
                                GUINT_TO_POINTER(index + 1)))
    blame_parameter(parser, nowhere, index, "is given twice; remove one");
}

void ps_sql_bind(PsSqlParser *parser, const GPtrArray *given) {
  PsSqlBindings *bindings = &parser->bindings;
  bindings->given = given;
  if (count_given(bindings) == 0) return;
  bindings->texts = ps_pool_new0(parser->pool, const char *, given->len);
  gboolean has_names = given_at(bindings, 0)->name != NULL;
  if (has_names)
    bindings->numbers = ps_pool_adopt(parser->pool, g_hash_table_new(g_str_hash, g_str_equal),
                                      (GDestroyNotify)g_hash_table_unref);
  for (guint i = 0; i < given->len && parser->error == NULL; i++) {
    if (has_names != (given_at(bindings, i)->name != NULL))
      ps_sql_fail(parser, nowhere, PS_ERROR_INVALID_ARGUMENT,
                  "some parameters have names and some do not; name all of them, or none");
    else if (has_names)
      add_name(parser, i);
  }
}

/* Returns: its text as the tree holds it. */
static const char *check_parameter(PsSqlParser *parser, PsPlace place, guint index) {
  const PsParameter *parameter = given_at(&parser->bindings, index);
  const char *text = parameter->text;
  switch (parameter->kind) {
    case PS_PARAMETER_NULL:
      return "";
    case PS_PARAMETER_TEXT:
      if (g_utf8_validate(text, -1, NULL)) break;
      blame_parameter(parser, place, index, "is not UTF-8; convert it");
      return "";
    case PS_PARAMETER_NUMBER:
      if (!ps_sql_is_number(text + (*text == '-' || *text == '+'))) {
        blame_parameter(parser, place, index, "is not a number; give digits, or send it as text");
        return "0";
      }
      text += *text == '+';
      break;
    case PS_PARAMETER_BOOLEAN:
      if (g_ascii_strcasecmp(text, "true") == 0) return "true";
      if (g_ascii_strcasecmp(text, "false") != 0)
        blame_parameter(parser, place, index, "is not a boolean; give true or false");
      return "false";
  }
  return ps_sql_compose(parser, ps_pool_copy_text(parser->pool, text, strlen(text)));
}

static Style style_at(PsPlace place) {
  const char *placeholder = place.statement + place.start;
  if (*placeholder == '?') return STYLE_MARK;
  return g_ascii_isdigit(placeholder[1]) ? STYLE_NUMBERED : STYLE_NAMED;
}

/* These return the position of a placeholder's parameter, counted from 1, or fail. */
static guint find_by_name(PsSqlParser *parser, PsPlace place, const char *name) {
  GHashTable *numbers = parser->bindings.numbers;
  guint number = numbers != NULL ? GPOINTER_TO_UINT(g_hash_table_lookup(numbers, name)) : 0;
  if (number == 0)
    ps_sql_fail(parser, place, PS_ERROR_INVALID_ARGUMENT,
                "this placeholder has no value; give a parameter named \"%.100s\"", name);
  return number;
}

static guint find_by_position(PsSqlParser *parser, PsPlace place, const char *digits) {
  PsSqlBindings *bindings = &parser->bindings;
  guint64 number = 0;
  if (*digits == '\0')
    number = ++bindings->n_marks;
  else if (!g_ascii_string_to_unsigned(digits, 10, 1, G_MAXUINT, &number, NULL))
    ps_sql_fail(parser, place, PS_ERROR_INVALID_ARGUMENT,
                "this is no placeholder; write ?, $1, $2 and so on, or :name");
  if (bindings->numbers != NULL)
    ps_sql_fail(parser, place, PS_ERROR_INVALID_ARGUMENT,
                "this placeholder goes by position, but the parameters have names; write :name");
  if (number > count_given(bindings))
    ps_sql_fail(parser, place, PS_ERROR_INVALID_ARGUMENT,
                "this placeholder needs parameter %u, but the statement came with %u; give a value "
                "for each",
                (guint)number, count_given(bindings));
  return number;
}

const PsSqlNode *ps_sql_read_placeholder(PsSqlParser *parser) {
  static const PsSqlKind kinds[] = {[PS_PARAMETER_NULL] = PS_SQL_NULL,
                                    [PS_PARAMETER_TEXT] = PS_SQL_STRING,
                                    [PS_PARAMETER_NUMBER] = PS_SQL_NUMBER,
                                    [PS_PARAMETER_BOOLEAN] = PS_SQL_BOOLEAN};
  PsSqlBindings *bindings = &parser->bindings;
  PsSqlToken token = ps_sql_advance(parser);
  PsPlace place = ps_sql_place(parser, token);
  if (bindings->first.statement == NULL) bindings->first = place;
  if (style_at(place) != style_at(bindings->first))
    return ps_sql_fail(parser, place, PS_ERROR_INVALID_ARGUMENT,
                       "placeholders of two styles are mixed; use only ?, only $1, or only :name");
  const char *label = ps_sql_token_text(parser, token) + 1;
  guint number = style_at(place) == STYLE_NAMED ? find_by_name(parser, place, label)
                                                : find_by_position(parser, place, label);
  if (parser->error != NULL) return ps_sql_leaf(parser, PS_SQL_NULL, place, NULL);

  const char **text = &bindings->texts[number - 1];
  if (*text == NULL) *text = check_parameter(parser, place, number - 1);
  PsSqlKind kind = kinds[given_at(bindings, number - 1)->kind];
  PsSqlNode *literal = ps_sql_leaf(parser, kind, place, kind != PS_SQL_NULL ? *text : NULL);
  literal->is_parameter = TRUE;
  return literal;
}

void ps_sql_check_all_used(PsSqlParser *parser) {
  for (guint i = 0; i < count_given(&parser->bindings) && parser->error == NULL; i++)
    if (parser->bindings.texts[i] == NULL)
      blame_parameter(parser, nowhere, i,
                      "has no placeholder; add one, outside quotes, or remove the parameter");
}
