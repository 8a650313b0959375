/* Functions and aggregates, and the forms that look like them but have keywords inside. */
#include "compute/language/ps-sql-parser.h"

static const char close_wanted[] = "a comma or )";

static const char *read_lower_case(PsSqlParser *parser, PsSqlToken token) {
  char *text = ps_pool_copy_text(parser->pool, parser->text + token.start, token.end - token.start);
  for (char *at = text; *at != '\0'; at++) *at = g_ascii_tolower(*at);
  return text;
}

/* Below, @name and the opening parenthesis have been taken. */
static PsSqlNode *close_call(PsSqlParser *parser, PsSqlToken name, const char *function,
                             PsSqlList args) {
  if (parser->token.keyword == PS_WORD_ORDER)
    return ps_sql_refuse(parser, ps_sql_place(parser, parser->token),
                         "ORDER BY inside an aggregate",
                         "remove it, as no aggregate here depends on order");
  ps_sql_expect(parser, PS_TOKEN_CLOSE, close_wanted);
  return ps_sql_branch(parser, PS_SQL_CALL, ps_sql_since(parser, name), function, args);
}

static const PsSqlNode *read_cast(PsSqlParser *parser, PsSqlToken name) {
  const PsSqlNode *value = ps_sql_read_value(parser);
  ps_sql_expect_keyword(parser, PS_WORD_AS);
  PsSqlNode *cast = ps_sql_read_cast_type(parser, name, value);
  ps_sql_expect(parser, PS_TOKEN_CLOSE, ")");
  cast->place = ps_sql_since(parser, name);
  cast->is_lenient = name.keyword == PS_WORD_TRY_CAST;
  return cast;
}

static const PsSqlNode *read_extract(PsSqlParser *parser, PsSqlToken name) {
  if (parser->token.keyword == PS_WORD_FROM ||
      (parser->token.kind != PS_TOKEN_WORD && parser->token.kind != PS_TOKEN_STRING))
    return ps_sql_unexpected(parser, "a part of a date, such as YEAR");
  PsSqlToken part = ps_sql_advance(parser);
  const char *text =
      part.kind == PS_TOKEN_WORD ? read_lower_case(parser, part) : ps_sql_token_text(parser, part);
  PsSqlList args = {0};
  ps_sql_list_add(parser, &args,
                  ps_sql_leaf(parser, PS_SQL_STRING, ps_sql_place(parser, part), text));
  ps_sql_expect_keyword(parser, PS_WORD_FROM);
  ps_sql_list_add(parser, &args, ps_sql_read_value(parser));
  return close_call(parser, name, "date_part", args);
}

static const PsSqlNode *read_position(PsSqlParser *parser, PsSqlToken name) {
  const PsSqlNode *sought = ps_sql_read_operand(parser);
  ps_sql_expect_keyword(parser, PS_WORD_IN);
  PsSqlList args = {0};
  ps_sql_list_add(parser, &args, ps_sql_read_operand(parser));
  ps_sql_list_add(parser, &args, sought);
  return close_call(parser, name, "strpos", args);
}

static const PsSqlNode *read_substring(PsSqlParser *parser, PsSqlToken name) {
  PsSqlList args = {0};
  ps_sql_read_values(parser, &args);
  if (args.n == 1) {
    const PsSqlNode *start =
        ps_sql_take_keyword(parser, PS_WORD_FROM) ? ps_sql_read_value(parser) : NULL;
    gboolean has_length = ps_sql_take_word(parser, "FOR");
    if (start == NULL && has_length)
      start = ps_sql_leaf(parser, PS_SQL_NUMBER, args.nodes[0]->place, "1");
    if (start != NULL) ps_sql_list_add(parser, &args, start);
    if (has_length) ps_sql_list_add(parser, &args, ps_sql_read_value(parser));
  }
  return close_call(parser, name, "substring", args);
}

static const PsSqlNode *read_trim(PsSqlParser *parser, PsSqlToken name) {
  const char *function = "trim";
  if (parser->next.kind != PS_TOKEN_CLOSE && parser->next.kind != PS_TOKEN_COMMA) {
    if (ps_sql_take_word(parser, "LEADING"))
      function = "ltrim";
    else if (ps_sql_take_word(parser, "TRAILING"))
      function = "rtrim";
    else
      ps_sql_take_word(parser, "BOTH");
  }
  PsSqlList before = {0}, args = {0};
  if (parser->token.keyword != PS_WORD_FROM) ps_sql_read_values(parser, &before);
  if (before.n > 1 || !ps_sql_take_keyword(parser, PS_WORD_FROM))
    return close_call(parser, name, function, before);
  ps_sql_list_add(parser, &args, ps_sql_read_value(parser));
  if (before.n == 1) ps_sql_list_add(parser, &args, before.nodes[0]);
  return close_call(parser, name, function, args);
}

/* Returns: the field in `SELECT 1 FROM UNNEST(field)`. An aggregate in place of the 1 would always
 * make a row. */
static const PsSqlNode *read_unnest(PsSqlParser *parser) {
  PsPlace select = ps_sql_place(parser, ps_sql_advance(parser));
  if (parser->token.keyword == PS_WORD_DISTINCT) return ps_sql_refuse_subquery(parser, select);
  gboolean is_plain = ps_sql_read_expression(parser)->kind <= PS_SQL_STAR;
  if (!is_plain || !ps_sql_take_keyword(parser, PS_WORD_FROM) ||
      !ps_sql_take_keyword(parser, PS_WORD_UNNEST) || !ps_sql_take(parser, PS_TOKEN_OPEN))
    return ps_sql_refuse(parser, select, "a subquery",
                         "EXISTS takes only SELECT 1 FROM UNNEST(a repeated field) WHERE ...");
  const PsSqlNode *field = ps_sql_read_name(parser, "a repeated field");
  ps_sql_expect(parser, PS_TOKEN_CLOSE, ")");
  return field;
}

static const PsSqlNode *read_exists(PsSqlParser *parser, PsSqlToken name) {
  const PsSqlNode *field = parser->token.keyword == PS_WORD_SELECT
                               ? read_unnest(parser)
                               : ps_sql_read_name(parser, "a repeated field");
  ps_sql_require_value(parser, field);
  const char *alias = ps_sql_read_alias(parser);
  if (alias != NULL && ps_sql_take(parser, PS_TOKEN_OPEN)) { /* AS rows(item) */
    alias = ps_sql_require_value(parser, ps_sql_read_name(parser, "a name for the item"))->text;
    ps_sql_expect(parser, PS_TOKEN_CLOSE, ")");
  }
  PsSqlList condition = {0};
  if (ps_sql_take_keyword(parser, PS_WORD_WHERE))
    ps_sql_list_add(parser, &condition, ps_sql_read_value(parser));
  ps_sql_expect(parser, PS_TOKEN_CLOSE, condition.n > 0 ? ")" : "WHERE or )");
  PsSqlNode *exists =
      ps_sql_branch(parser, PS_SQL_EXISTS, ps_sql_since(parser, name), field->text, condition);
  exists->alias = alias;
  return exists;
}

/* From WITHIN GROUP, which follows @call. */
static PsSqlNode *read_ordered_set(PsSqlParser *parser, PsSqlToken name, const PsSqlNode *call) {
  if (!ps_sql_is_among(parser, name, "percentile_cont quantile_cont") || call->n_args != 1 ||
      call->is_distinct)
    return ps_sql_refuse(parser, call->place, "WITHIN GROUP, other than after percentile_cont(q),",
                         "use median(x) or quantile(x, q)");
  ps_sql_advance(parser);
  ps_sql_advance(parser);
  ps_sql_expect(parser, PS_TOKEN_OPEN, "(");
  ps_sql_expect_keyword(parser, PS_WORD_ORDER);
  ps_sql_expect_keyword(parser, PS_WORD_BY);
  const PsSqlNode *value = ps_sql_read_value(parser);
  if (parser->token.keyword == PS_WORD_DESC)
    return ps_sql_refuse(parser, ps_sql_place(parser, parser->token), "DESC in WITHIN GROUP",
                         "subtract the fraction from 1");
  ps_sql_take_keyword(parser, PS_WORD_ASC);
  ps_sql_expect(parser, PS_TOKEN_CLOSE, ")");
  return ps_sql_apply(parser, PS_SQL_CALL, ps_sql_since(parser, name), "quantile", value,
                      call->args[0], NULL);
}

static const PsSqlNode *read_modifiers(PsSqlParser *parser, PsSqlToken name, PsSqlNode *call) {
  if (parser->token.keyword == PS_WORD_WITHIN && parser->next.keyword == PS_WORD_GROUP &&
      ps_sql_next_token(parser->text, parser->next).kind == PS_TOKEN_OPEN)
    call = read_ordered_set(parser, name, call);
  if (parser->next.kind == PS_TOKEN_OPEN && ps_sql_take_keyword(parser, PS_WORD_FILTER)) {
    ps_sql_advance(parser);
    ps_sql_take_keyword(parser, PS_WORD_WHERE);
    call->filter = ps_sql_attach(parser, call, ps_sql_read_value(parser));
    ps_sql_expect(parser, PS_TOKEN_CLOSE, ")");
  }
  call->is_within = ps_sql_take_keyword(parser, PS_WORD_WITHIN);
  if (call->is_within && (parser->next.kind == PS_TOKEN_DOT || !ps_sql_take_word(parser, "RECORD")))
    call->within =
        ps_sql_attach(parser, call, ps_sql_read_name(parser, "RECORD or a repeated field"));
  call->place = ps_sql_since(parser, name);
  return call;
}

static const PsSqlNode *read_date_add(PsSqlParser *parser, PsSqlToken name) {
  const PsSqlNode *time = ps_sql_read_value(parser);
  ps_sql_expect(parser, PS_TOKEN_COMMA, "a comma");
  const PsSqlNode *interval = ps_sql_read_expression(parser);
  if (!ps_sql_is_interval(interval))
    return ps_sql_refuse(parser, ps_sql_place(parser, name), "this form of date_add or date_sub",
                         "give a time and an interval, as in date_add(time, INTERVAL 3 DAY)");
  ps_sql_expect(parser, PS_TOKEN_CLOSE, ")");
  return ps_sql_add_interval(parser, ps_sql_since(parser, name), time, interval,
                             name.keyword == PS_WORD_DATE_SUB);
}

/* Other dialects leave the unit bare, put it last, or have none. The last of @args was just taken.
 */
static void check_unit(PsSqlParser *parser, PsSqlToken name, PsSqlList args) {
  if (args.n < 2 || args.nodes[0]->kind == PS_SQL_STRING ||
      !ps_sql_is_among(parser, name, "DATE_TRUNC DATETRUNC DATE_PART DATEPART DATE_DIFF DATEDIFF"))
    return;
  if (args.nodes[0]->kind == PS_SQL_NAME || (args.nodes[args.n - 1]->kind == PS_SQL_NAME &&
                                             ps_sql_find_unit(parser, parser->previous) != NULL))
    ps_sql_fail(parser, args.nodes[0]->place, PS_ERROR_INVALID_ARGUMENT,
                "the unit goes first, in single quotes; write %s('month', ...)",
                read_lower_case(parser, name));
}

static const PsSqlNode *read_function(PsSqlParser *parser, PsSqlToken name) {
  const char *function =
      name.keyword == PS_WORD_REGEXP ? "regexp_matches" : read_lower_case(parser, name);
  ps_sql_refuse_if_foreign(parser, name, function);
  gboolean is_distinct = ps_sql_take_keyword(parser, PS_WORD_DISTINCT);
  gboolean has_quantifier = is_distinct || ps_sql_take_keyword(parser, PS_WORD_ALL);
  gboolean is_count_of_rows =
      name.keyword == PS_WORD_COUNT && !is_distinct && ps_sql_take(parser, PS_TOKEN_STAR);
  PsSqlList args = {0};
  if (!is_count_of_rows && (has_quantifier || parser->token.kind != PS_TOKEN_CLOSE)) {
    do ps_sql_list_add(parser, &args, ps_sql_read_expression(parser));
    while (ps_sql_take(parser, PS_TOKEN_COMMA));
  }
  check_unit(parser, name, args);
  PsSqlNode *call = close_call(parser, name, function, args);
  call->is_distinct = is_distinct;
  parser->reads_clock |= name.keyword == PS_WORD_NOW || name.keyword == PS_WORD_TODAY;
  return read_modifiers(parser, name, call);
}

const PsSqlNode *ps_sql_read_call(PsSqlParser *parser) {
  PsSqlToken name = ps_sql_advance(parser);
  PsPlace place = ps_sql_place(parser, name);
  ps_sql_advance(parser);
  switch (name.keyword) {
    case PS_WORD_CAST:
    case PS_WORD_TRY_CAST:
      return read_cast(parser, name);
    case PS_WORD_DATE_ADD:
    case PS_WORD_DATE_SUB:
      return read_date_add(parser, name);
    case PS_WORD_EXTRACT:
      return read_extract(parser, name);
    case PS_WORD_POSITION:
      return read_position(parser, name);
    case PS_WORD_SUBSTRING:
      return read_substring(parser, name);
    case PS_WORD_TRIM:
      return read_trim(parser, name);
    case PS_WORD_EXISTS:
      return read_exists(parser, name);
    case PS_WORD_ANY:
    case PS_WORD_SOME:
    case PS_WORD_ALL:
      return ps_sql_refuse(parser, place, "ANY, SOME or ALL",
                           "use IN (...), or compare a repeated field itself");
    case PS_WORD_ROLLUP:
    case PS_WORD_CUBE:
    case PS_WORD_GROUPING:
      return ps_sql_refuse(parser, place, ps_sql_keyword_name(name.keyword),
                           "write a SELECT for each grouping, with UNION ALL between them");
    case PS_WORD_ROW:
      return ps_sql_refuse(parser, place, "a row value", "name or compare its parts one by one");
    case PS_WORD_ARRAY:
    case PS_WORD_UNNEST:
      return ps_sql_refuse(
          parser, place, ps_sql_keyword_name(name.keyword),
          "name the leaves of a repeated field by their dotted paths, or use EXISTS");
    case PS_WORD_COLUMNS:
      return ps_sql_refuse(parser, place, "COLUMNS", "name the columns");
    case PS_WORD_TOP:
      return ps_sql_refuse(parser, place, "TOP", "use ORDER BY and LIMIT");
    default:
      return read_function(parser, name);
  }
}
