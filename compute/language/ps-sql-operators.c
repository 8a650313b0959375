/* Operators, by precedence climbing. The levels are PostgreSQL's. */
#include "compute/language/ps-sql-parser.h"

typedef enum {
  NO_OPERATOR,
  LEVEL_OR,
  LEVEL_AND,
  LEVEL_NOT,
  LEVEL_IS,
  LEVEL_COMPARISON,
  LEVEL_MATCH, /* BETWEEN, IN, LIKE */
  LEVEL_CONCATENATION,
  LEVEL_SUM,
  LEVEL_PRODUCT,
  LEVEL_SIGN,
  LEVEL_CAST,
} Level;

static const PsSqlNode *read_from(PsSqlParser *parser, Level lowest);

static Level operator_level(const PsSqlParser *parser) {
  static const guint8 of_symbols[PS_TOKEN_PREFIXED_STRING + 1] = {
      [PS_TOKEN_COMPARISON] = LEVEL_COMPARISON,
      [PS_TOKEN_BARS] = LEVEL_CONCATENATION,
      [PS_TOKEN_PLUS] = LEVEL_SUM,
      [PS_TOKEN_MINUS] = LEVEL_SUM,
      [PS_TOKEN_STAR] = LEVEL_PRODUCT,
      [PS_TOKEN_DIVISION] = LEVEL_PRODUCT,
      [PS_TOKEN_COLONS] = LEVEL_CAST,
  };
  static const guint8 of_words[PS_N_WORDS] = {
      [PS_WORD_OR] = LEVEL_OR,         [PS_WORD_AND] = LEVEL_AND,
      [PS_WORD_IS] = LEVEL_IS,         [PS_WORD_ISNULL] = LEVEL_IS,
      [PS_WORD_NOTNULL] = LEVEL_IS,    [PS_WORD_NOT] = LEVEL_MATCH,
      [PS_WORD_BETWEEN] = LEVEL_MATCH, [PS_WORD_IN] = LEVEL_MATCH,
      [PS_WORD_LIKE] = LEVEL_MATCH,    [PS_WORD_ILIKE] = LEVEL_MATCH,
      [PS_WORD_REGEXP] = LEVEL_MATCH,  [PS_WORD_RLIKE] = LEVEL_MATCH,
  };
  return parser->token.kind == PS_TOKEN_WORD ? of_words[parser->token.keyword]
                                             : of_symbols[parser->token.kind];
}

static const PsSqlNode *invert(PsSqlParser *parser, PsSqlToken first, const PsSqlNode *condition) {
  return ps_sql_apply(parser, PS_SQL_NOT, ps_sql_since(parser, first), NULL, condition, NULL, NULL);
}

const PsSqlNode *ps_sql_negate(PsSqlParser *parser, PsPlace place, const PsSqlNode *value) {
  if (value->kind != PS_SQL_NUMBER)
    return ps_sql_apply(parser, PS_SQL_CALL, place, "-", value, NULL, NULL);
  const char *text = value->text + 1;
  if (value->text[0] != '-') {
    char *signed_text = ps_pool_take(parser->pool, strlen(value->text) + 2);
    g_stpcpy(g_stpcpy(signed_text, "-"), value->text);
    text = signed_text;
  }
  PsSqlNode *number = ps_sql_leaf(parser, PS_SQL_NUMBER, place, text);
  number->is_parameter = value->is_parameter;
  return number;
}

static const PsSqlNode *read_prefixed(PsSqlParser *parser) {
  PsSqlToken first = parser->token;
  if (ps_sql_take_keyword(parser, PS_WORD_NOT))
    return invert(parser, first, read_from(parser, LEVEL_NOT));
  if (!ps_sql_take(parser, PS_TOKEN_MINUS) && !ps_sql_take(parser, PS_TOKEN_PLUS))
    return ps_sql_read_term(parser);
  const PsSqlNode *value = ps_sql_require_value(parser, read_from(parser, LEVEL_SIGN));
  return first.kind == PS_TOKEN_PLUS ? value
                                     : ps_sql_negate(parser, ps_sql_since(parser, first), value);
}

/* In these, @left began at @first, and the operator is the current token. */
static const PsSqlNode *read_chain(PsSqlParser *parser, PsSqlToken first, const PsSqlNode *left,
                                   Level level) {
  PsSqlKeyword link = parser->token.keyword;
  PsSqlList parts = {0};
  ps_sql_list_add(parser, &parts, left);
  while (ps_sql_take_keyword(parser, link))
    ps_sql_list_add(parser, &parts, read_from(parser, level + 1));
  return ps_sql_branch(parser, level == LEVEL_OR ? PS_SQL_OR : PS_SQL_AND,
                       ps_sql_since(parser, first), NULL, parts);
}

static const PsSqlNode *read_is(PsSqlParser *parser, PsSqlToken first, const PsSqlNode *left) {
  PsSqlKeyword verb = ps_sql_advance(parser).keyword;
  gboolean is_inverted =
      verb == PS_WORD_IS ? ps_sql_take_keyword(parser, PS_WORD_NOT) : verb == PS_WORD_NOTNULL;
  const char *function = NULL;
  const PsSqlNode *right = NULL;
  if (verb == PS_WORD_IS && ps_sql_take_word(parser, "TRUE FALSE")) {
    function = parser->previous.keyword == PS_WORD_TRUE ? "is_true" : "is_false";
  } else if (verb == PS_WORD_IS && ps_sql_take_keyword(parser, PS_WORD_DISTINCT)) {
    ps_sql_expect_keyword(parser, PS_WORD_FROM);
    function = "is_distinct";
    right = read_from(parser, LEVEL_IS + 1);
  } else if (verb == PS_WORD_IS && !ps_sql_take_word(parser, "NULL UNKNOWN")) {
    return ps_sql_unexpected(parser, "NULL, TRUE, FALSE or DISTINCT FROM");
  }
  const PsSqlNode *test = ps_sql_apply(parser, function != NULL ? PS_SQL_CALL : PS_SQL_IS_NULL,
                                       ps_sql_since(parser, first), function, left, right, NULL);
  return is_inverted ? invert(parser, first, test) : test;
}

static const PsSqlNode *read_comparison(PsSqlParser *parser, PsSqlToken first,
                                        const PsSqlNode *left) {
  const char *sign = ps_sql_token_text(parser, ps_sql_advance(parser));
  if (sign[0] == '!') sign = "<>";
  if (sign[0] == '=') sign = "=";
  const PsSqlNode *right = read_from(parser, LEVEL_COMPARISON + 1);
  if (parser->token.kind == PS_TOKEN_COMPARISON)
    return ps_sql_fail(parser, ps_sql_place(parser, parser->token), PS_ERROR_INVALID_ARGUMENT,
                       "comparisons cannot be chained; join them with AND, or use BETWEEN");
  return ps_sql_apply(parser, PS_SQL_COMPARE, ps_sql_since(parser, first), sign, left, right, NULL);
}

static const PsSqlNode *read_between(PsSqlParser *parser, PsSqlToken first, const PsSqlNode *left) {
  if (ps_sql_is_among(parser, parser->token, "SYMMETRIC") && parser->next.keyword != PS_WORD_AND)
    return ps_sql_refuse(parser, ps_sql_place(parser, parser->token), "BETWEEN SYMMETRIC",
                         "put the lower bound first");
  const PsSqlNode *low = ps_sql_read_operand(parser);
  ps_sql_expect_keyword(parser, PS_WORD_AND);
  const PsSqlNode *high = ps_sql_read_operand(parser);
  return ps_sql_apply(parser, PS_SQL_BETWEEN, ps_sql_since(parser, first), NULL, left, low, high);
}

static const PsSqlNode *read_in(PsSqlParser *parser, PsSqlToken first, const PsSqlNode *left) {
  PsSqlList args = {0};
  ps_sql_list_add(parser, &args, left);
  if (parser->token.keyword == PS_WORD_UNNEST)
    return ps_sql_refuse(parser, ps_sql_place(parser, parser->token), "IN UNNEST",
                         "compare the repeated field itself, as in tags = 'x'");
  ps_sql_expect(parser, PS_TOKEN_OPEN, "a list in parentheses");
  ps_sql_read_values(parser, &args);
  ps_sql_expect(parser, PS_TOKEN_CLOSE, "a comma or )");
  return ps_sql_branch(parser, PS_SQL_IN, ps_sql_since(parser, first), NULL, args);
}

static const PsSqlNode *read_pattern(PsSqlParser *parser, PsSqlToken first, const PsSqlNode *left) {
  PsSqlKeyword verb = parser->previous.keyword;
  gboolean is_like = verb == PS_WORD_LIKE || verb == PS_WORD_ILIKE;
  const char *function = !is_like ? "regexp_matches" : verb == PS_WORD_LIKE ? "like" : "ilike";
  const PsSqlNode *pattern = ps_sql_read_operand(parser), *escape = NULL;
  if (is_like && ps_sql_take_keyword(parser, PS_WORD_ESCAPE)) escape = ps_sql_read_operand(parser);
  return ps_sql_apply(parser, PS_SQL_CALL, ps_sql_since(parser, first), function, left, pattern,
                      escape);
}

static const PsSqlNode *read_match(PsSqlParser *parser, PsSqlToken first, const PsSqlNode *left) {
  gboolean is_inverted = ps_sql_take_keyword(parser, PS_WORD_NOT);
  if (operator_level(parser) != LEVEL_MATCH || parser->token.keyword == PS_WORD_NOT)
    return ps_sql_unexpected(parser, "IN, BETWEEN, LIKE or REGEXP");
  PsSqlKeyword verb = ps_sql_advance(parser).keyword;
  const PsSqlNode *match = verb == PS_WORD_IN        ? read_in(parser, first, left)
                           : verb == PS_WORD_BETWEEN ? read_between(parser, first, left)
                                                     : read_pattern(parser, first, left);
  return is_inverted ? invert(parser, first, match) : match;
}

static const PsSqlNode *read_arithmetic(PsSqlParser *parser, PsSqlToken first,
                                        const PsSqlNode *left, Level level) {
  PsSqlToken sign = ps_sql_advance(parser);
  const PsSqlNode *right = read_from(parser, level + 1);
  PsPlace place = ps_sql_since(parser, first);
  if (level == LEVEL_SUM && ps_sql_is_interval(right))
    return ps_sql_add_interval(parser, place, left, right, sign.kind == PS_TOKEN_MINUS);
  if (sign.kind == PS_TOKEN_PLUS && ps_sql_is_interval(left))
    return ps_sql_add_interval(parser, place, right, left, FALSE);
  return ps_sql_apply(parser, PS_SQL_CALL, place, ps_sql_token_text(parser, sign), left, right,
                      NULL);
}

static const PsSqlNode *read_operation(PsSqlParser *parser, PsSqlToken first, const PsSqlNode *left,
                                       Level level) {
  switch (level) {
    case LEVEL_OR:
    case LEVEL_AND:
      return read_chain(parser, first, left, level);
    case LEVEL_IS:
      return read_is(parser, first, left);
    case LEVEL_COMPARISON:
      return read_comparison(parser, first, left);
    case LEVEL_MATCH:
      return read_match(parser, first, left);
    case LEVEL_CAST:
      ps_sql_advance(parser);
      return ps_sql_read_cast_type(parser, first, left);
    default:
      return read_arithmetic(parser, first, left, level);
  }
}

/* Reads an expression whose operators, outside parentheses, are of level @lowest or above. */
static const PsSqlNode *read_from(PsSqlParser *parser, Level lowest) {
  ps_sql_descend(parser);
  PsSqlToken first = parser->token;
  const PsSqlNode *left = read_prefixed(parser);
  for (Level level; (level = operator_level(parser)) >= lowest;)
    left = read_operation(parser, first, left, level);
  parser->n_open--;
  return left;
}

const PsSqlNode *ps_sql_read_expression(PsSqlParser *parser) {
  return read_from(parser, LEVEL_OR);
}

const PsSqlNode *ps_sql_read_value(PsSqlParser *parser) {
  return ps_sql_require_value(parser, ps_sql_read_expression(parser));
}

const PsSqlNode *ps_sql_read_operand(PsSqlParser *parser) {
  return read_from(parser, LEVEL_MATCH + 1);
}

void ps_sql_read_values(PsSqlParser *parser, PsSqlList *list) {
  do ps_sql_list_add(parser, list, ps_sql_read_value(parser));
  while (ps_sql_take(parser, PS_TOKEN_COMMA));
}
