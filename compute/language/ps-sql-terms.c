/* What operators apply to: literals, names, CASE, and whatever is in parentheses. */
#include "compute/language/ps-sql-parser.h"

static const char *join_parts(PsSqlParser *parser, const char *const *parts, guint n_parts) {
  gsize size = n_parts;
  for (guint i = 0; i < n_parts; i++) size += strlen(parts[i]);
  char *path = ps_pool_take(parser->pool, size), *end = g_stpcpy(path, parts[0]);
  for (guint i = 1; i < n_parts; i++) end = g_stpcpy(g_stpcpy(end, "."), parts[i]);
  return path;
}

const PsSqlNode *ps_sql_read_name(PsSqlParser *parser, const char *wanted) {
  if (!ps_sql_token_is_name(parser->token)) return ps_sql_unexpected_name(parser, wanted);
  PsSqlToken first = ps_sql_advance(parser);
  const char *head = ps_sql_token_text(parser, first);
  if (parser->token.kind != PS_TOKEN_DOT)
    return ps_sql_leaf(parser, PS_SQL_NAME, ps_sql_place(parser, first), head);

  const char **parts = ps_sql_make_room(parser, NULL, 0, sizeof *parts);
  guint n_parts = 0;
  parts[n_parts++] = head;
  PsSqlKind kind = PS_SQL_NAME;
  while (kind == PS_SQL_NAME && ps_sql_take(parser, PS_TOKEN_DOT)) {
    if (ps_sql_take(parser, PS_TOKEN_STAR)) {
      kind = PS_SQL_STAR;
    } else if (ps_sql_token_is_name(parser->token)) {
      parts = ps_sql_make_room(parser, parts, n_parts, sizeof *parts);
      parts[n_parts++] = ps_sql_token_text(parser, ps_sql_advance(parser));
    } else {
      return ps_sql_unexpected(parser, "a name after the dot");
    }
  }
  return ps_sql_leaf(parser, kind, ps_sql_since(parser, first), join_parts(parser, parts, n_parts));
}

gboolean ps_sql_at_bare_alias(const PsSqlParser *parser) {
  PsSqlToken token = parser->token;
  return token.kind == PS_TOKEN_QUOTED_NAME ||
         (token.kind == PS_TOKEN_WORD && token.keyword < PS_FOLLOWING_WORDS_START &&
          !ps_sql_is_refused(parser, token));
}

const char *ps_sql_read_alias(PsSqlParser *parser) {
  if (ps_sql_take_keyword(parser, PS_WORD_AS)) {
    if (!ps_sql_token_is_name(parser->token)) ps_sql_unexpected_name(parser, "an alias");
  } else if (!ps_sql_at_bare_alias(parser)) {
    return NULL;
  }
  return ps_sql_token_text(parser, ps_sql_advance(parser));
}

static const PsSqlNode *take_leaf(PsSqlParser *parser, PsSqlKind kind, const char *text) {
  return ps_sql_leaf(parser, kind, ps_sql_place(parser, ps_sql_advance(parser)), text);
}

static const PsSqlNode *read_string(PsSqlParser *parser) {
  if (parser->next.kind == PS_TOKEN_STRING)
    return ps_sql_refuse(parser, ps_sql_place(parser, parser->next), "a string next to another",
                         "put a comma or || between them");
  return take_leaf(parser, PS_SQL_STRING, ps_sql_token_text(parser, parser->token));
}

static const PsSqlNode *read_clock(PsSqlParser *parser, const char *function) {
  PsSqlToken first = ps_sql_advance(parser);
  if (ps_sql_take(parser, PS_TOKEN_OPEN)) ps_sql_expect(parser, PS_TOKEN_CLOSE, ")");
  parser->reads_clock = TRUE;
  return ps_sql_leaf(parser, PS_SQL_CALL, ps_sql_since(parser, first), function);
}

static const PsSqlNode *read_case(PsSqlParser *parser) {
  PsSqlToken first = ps_sql_advance(parser);
  const PsSqlNode *subject =
      parser->token.keyword != PS_WORD_WHEN ? ps_sql_read_value(parser) : NULL;
  PsSqlList args = {0};
  ps_sql_expect_keyword(parser, PS_WORD_WHEN);
  do {
    const PsSqlNode *condition = ps_sql_read_value(parser);
    if (subject != NULL)
      condition =
          ps_sql_apply(parser, PS_SQL_COMPARE, condition->place, "=",
                       args.n > 0 ? ps_sql_repeat(parser, subject) : subject, condition, NULL);
    ps_sql_list_add(parser, &args, condition);
    ps_sql_expect_keyword(parser, PS_WORD_THEN);
    ps_sql_list_add(parser, &args, ps_sql_read_value(parser));
  } while (ps_sql_take_keyword(parser, PS_WORD_WHEN));
  if (ps_sql_take_keyword(parser, PS_WORD_ELSE))
    ps_sql_list_add(parser, &args, ps_sql_read_value(parser));
  ps_sql_expect_keyword(parser, PS_WORD_END);
  return ps_sql_branch(parser, PS_SQL_CASE, ps_sql_since(parser, first), NULL, args);
}

static const PsSqlNode *read_parenthesized(PsSqlParser *parser) {
  PsSqlToken first = ps_sql_advance(parser);
  const PsSqlNode *inner = ps_sql_read_expression(parser);
  if (inner->kind == PS_SQL_STAR) ps_sql_require_value(parser, inner);
  if (ps_sql_take(parser, PS_TOKEN_COMMA))
    return ps_sql_refuse(parser, ps_sql_since(parser, first), "a row value, such as (a, b),",
                         "name or compare its parts one by one");
  ps_sql_expect(parser, PS_TOKEN_CLOSE, ")");
  return inner;
}

static gboolean at_subquery(const PsSqlParser *parser) {
  if (parser->previous.kind != PS_TOKEN_OPEN) return FALSE;
  if (parser->token.keyword == PS_WORD_SELECT) return TRUE;
  return ps_sql_token_is_name(parser->next) && parser->next.keyword < PS_FOLLOWING_WORDS_START &&
         ps_sql_is_among(parser, parser->token, "WITH FROM");
}

static const PsSqlNode *read_word(PsSqlParser *parser) {
  switch (parser->token.keyword) {
    case PS_WORD_NULL:
      return take_leaf(parser, PS_SQL_NULL, NULL);
    case PS_WORD_TRUE:
      return take_leaf(parser, PS_SQL_BOOLEAN, "true");
    case PS_WORD_FALSE:
      return take_leaf(parser, PS_SQL_BOOLEAN, "false");
    case PS_WORD_CURRENT_DATE:
      return read_clock(parser, "today");
    case PS_WORD_CURRENT_TIMESTAMP:
      return read_clock(parser, "now");
    case PS_WORD_CASE:
      if (parser->next.kind == PS_TOKEN_COMMA || parser->next.kind == PS_TOKEN_COMPARISON ||
          parser->next.keyword == PS_WORD_FROM)
        break;
      return read_case(parser);
    default:
      break;
  }
  if (at_subquery(parser))
    return ps_sql_refuse_subquery(parser, ps_sql_place(parser, parser->token));
  if (ps_sql_at_interval(parser)) return ps_sql_read_interval(parser);
  if (parser->next.kind == PS_TOKEN_OPEN &&
      (ps_sql_token_is_name(parser->token) || parser->token.keyword == PS_WORD_ALL))
    return ps_sql_read_call(parser);
  if (ps_sql_at_typed_literal(parser)) return ps_sql_read_typed_literal(parser);
  return ps_sql_read_name(parser, "a value");
}

const PsSqlNode *ps_sql_read_term(PsSqlParser *parser) {
  switch (parser->token.kind) {
    case PS_TOKEN_WORD:
      return read_word(parser);
    case PS_TOKEN_NUMBER:
      return take_leaf(parser, PS_SQL_NUMBER, ps_sql_token_text(parser, parser->token));
    case PS_TOKEN_STRING:
      return read_string(parser);
    case PS_TOKEN_PLACEHOLDER:
      return ps_sql_read_placeholder(parser);
    case PS_TOKEN_OPEN:
      return read_parenthesized(parser);
    case PS_TOKEN_STAR:
      return take_leaf(parser, PS_SQL_STAR, NULL);
    default:
      return ps_sql_read_name(parser, "a value");
  }
}
