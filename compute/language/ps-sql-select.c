/* The clauses of one SELECT. */
#include "compute/language/ps-sql-parser.h"

static void refuse_here(PsSqlParser *parser, const char *feature, const char *remedy) {
  ps_sql_refuse(parser, ps_sql_place(parser, parser->token), feature, remedy);
}

static gboolean ends_item(PsSqlToken token) {
  return token.kind == PS_TOKEN_COMMA || token.keyword == PS_WORD_FROM;
}

/* Some dialects read `t + 1 month` as an interval. */
static gboolean may_be_amount(const PsSqlNode *value) {
  return value->kind == PS_SQL_CALL && (value->text[0] == '+' || value->text[0] == '-' ||
                                        g_str_equal(value->text, "add_interval"));
}

static const char *read_item_alias(PsSqlParser *parser, const PsSqlNode *value) {
  PsSqlToken word = parser->token, next = parser->next;
  if (word.keyword == PS_WORD_AS && next.keyword != PS_WORD_FROM &&
      (next.kind == PS_TOKEN_WORD || (next.kind == PS_TOKEN_STRING && next.end - next.start > 2))) {
    ps_sql_advance(parser);
    return ps_sql_token_text(parser, ps_sql_advance(parser));
  }
  if (word.kind == PS_TOKEN_WORD && word.keyword != PS_WORD_AS && !ends_item(word)) {
    if (may_be_amount(value) && ps_sql_find_unit(parser, word) != NULL)
      ps_sql_fail(parser, ps_sql_place(parser, word), PS_ERROR_INVALID_ARGUMENT,
                  "this could be a unit or an alias; write INTERVAL before the amount, or AS "
                  "before the alias");
    else if (ends_item(next) && !ps_sql_at_bare_alias(parser))
      ps_sql_fail(parser, ps_sql_place(parser, word), PS_ERROR_INVALID_ARGUMENT,
                  "%s is a keyword; to make it an alias, write AS before it",
                  ps_sql_token_text(parser, word));
  }
  return ps_sql_read_alias(parser);
}

static PsSqlItem read_item(PsSqlParser *parser) {
  const PsSqlNode *value = ps_sql_read_expression(parser);
  if (value->kind != PS_SQL_STAR)
    return (PsSqlItem){ps_sql_require_value(parser, value), read_item_alias(parser, value)};
  if (ps_sql_is_among(parser, parser->token, "EXCLUDE EXCEPT REPLACE RENAME"))
    refuse_here(parser, "SELECT * with EXCLUDE, EXCEPT, REPLACE or RENAME", "name the columns");
  return (PsSqlItem){value, NULL};
}

static void read_items(PsSqlParser *parser, PsSqlSelect *select) {
  select->is_distinct = ps_sql_take_keyword(parser, PS_WORD_DISTINCT);
  if (!select->is_distinct && !ends_item(parser->next)) ps_sql_take_keyword(parser, PS_WORD_ALL);
  if (select->is_distinct && parser->next.kind == PS_TOKEN_OPEN &&
      ps_sql_is_among(parser, parser->token, "ON"))
    refuse_here(parser, "DISTINCT ON", "use GROUP BY, with min() or max()");
  if (parser->token.keyword == PS_WORD_TOP &&
      (parser->next.kind == PS_TOKEN_NUMBER || parser->next.kind == PS_TOKEN_PLACEHOLDER))
    refuse_here(parser, "TOP", "use ORDER BY and LIMIT");
  PsSqlItem *items = NULL;
  do {
    items = ps_sql_make_room(parser, items, select->n_items, sizeof *items);
    items[select->n_items++] = read_item(parser);
  } while (ps_sql_take(parser, PS_TOKEN_COMMA));
  select->items = items;
}

const PsSqlNode *ps_sql_read_table(PsSqlParser *parser) {
  PsSqlToken name = ps_sql_table_token(parser->text, parser->token);
  if (name.kind != parser->token.kind || name.end != parser->token.end) ps_sql_resume(parser, name);
  return ps_sql_require_value(parser, ps_sql_read_name(parser, "a table"));
}

static gboolean at_join_with_unnest(const PsSqlParser *parser) {
  PsSqlToken token = parser->token;
  while (ps_sql_is_among(parser, token, ", CROSS INNER LEFT OUTER JOIN LATERAL"))
    token = ps_sql_next_token(parser->text, token);
  return token.keyword == PS_WORD_UNNEST && token.start != parser->token.start;
}

static void read_source(PsSqlParser *parser, PsSqlSelect *select) {
  if (parser->token.kind == PS_TOKEN_OPEN)
    refuse_here(parser, "a subquery or a join in FROM", "name one table");
  if (parser->token.kind == PS_TOKEN_STRING)
    refuse_here(parser, "a file in FROM",
                "name a table without single quotes; promsel load makes one from a file");
  select->table = ps_sql_read_table(parser);
  if (parser->token.kind == PS_TOKEN_OPEN)
    ps_sql_refuse(parser, select->table->place, "a function in FROM", "name a table");
  if (parser->token.keyword == PS_WORD_AS && ps_sql_is_among(parser, parser->next, "OF"))
    refuse_here(parser, "AS OF", "give as_of, or --as-of, beside the statement");
  select->table_alias = ps_sql_read_alias(parser);
  if (at_join_with_unnest(parser))
    refuse_here(parser, "a JOIN with UNNEST",
                "name the leaves of a repeated field by their dotted paths, or use EXISTS");
  else if (parser->token.kind == PS_TOKEN_COMMA)
    refuse_here(parser, "a JOIN of tables parted by commas",
                "query one table, or declare a view that joins tables");
}

static void read_groups(PsSqlParser *parser, PsSqlSelect *select) {
  ps_sql_expect_keyword(parser, PS_WORD_BY);
  select->groups_by_all = ps_sql_take_keyword(parser, PS_WORD_ALL);
  if (select->groups_by_all) return;
  PsSqlList groups = {0};
  do {
    if ((parser->token.keyword == PS_WORD_GROUPING &&
         ps_sql_is_among(parser, parser->next, "SETS")) ||
        (parser->token.kind == PS_TOKEN_OPEN && parser->next.kind == PS_TOKEN_CLOSE))
      refuse_here(parser, "GROUPING SETS",
                  "write a SELECT for each grouping, with UNION ALL between them");
    ps_sql_list_add(parser, &groups, ps_sql_read_value(parser));
  } while (ps_sql_take(parser, PS_TOKEN_COMMA));
  select->group_by = groups.nodes;
  select->n_group_by = groups.n;
}

void ps_sql_read_select(PsSqlParser *parser, PsSqlSelect *select) {
  PsSqlToken first = parser->token;
  if (!ps_sql_take_keyword(parser, PS_WORD_SELECT)) ps_sql_unexpected_verb(parser);
  read_items(parser, select);
  if (ps_sql_take_keyword(parser, PS_WORD_FROM)) read_source(parser, select);
  if (ps_sql_take_keyword(parser, PS_WORD_WHERE)) select->where = ps_sql_read_value(parser);
  if (ps_sql_take_keyword(parser, PS_WORD_GROUP)) read_groups(parser, select);
  if (ps_sql_take_keyword(parser, PS_WORD_HAVING)) select->having = ps_sql_read_value(parser);
  select->place = ps_sql_since(parser, first);
}

static PsSqlSort read_sort(PsSqlParser *parser) {
  PsSqlSort sort = {.value = ps_sql_read_value(parser)};
  if (!ps_sql_take_keyword(parser, PS_WORD_ASC))
    sort.is_descending = ps_sql_take_keyword(parser, PS_WORD_DESC);
  if (ps_sql_take_keyword(parser, PS_WORD_NULLS)) {
    sort.has_nulls_first = ps_sql_take_word(parser, "FIRST");
    if (!sort.has_nulls_first && !ps_sql_take_word(parser, "LAST"))
      ps_sql_unexpected(parser, "FIRST or LAST");
  }
  return sort;
}

static void read_sorts(PsSqlParser *parser, PsSqlPage *page) {
  ps_sql_expect_keyword(parser, PS_WORD_BY);
  if (parser->token.keyword == PS_WORD_ALL)
    refuse_here(parser, "ORDER BY ALL", "list the columns, or their positions");
  PsSqlSort *sorts = NULL;
  do {
    sorts = ps_sql_make_room(parser, sorts, page->n_sorts, sizeof *sorts);
    sorts[page->n_sorts++] = read_sort(parser);
  } while (ps_sql_take(parser, PS_TOKEN_COMMA));
  page->sorts = sorts;
}

static const PsSqlNode *read_fetch(PsSqlParser *parser) {
  if (!ps_sql_take_word(parser, "FIRST NEXT")) return ps_sql_unexpected(parser, "FIRST or NEXT");
  const PsSqlNode *count =
      ps_sql_is_among(parser, parser->token, "ROW ROWS")
          ? ps_sql_leaf(parser, PS_SQL_NUMBER, ps_sql_place(parser, parser->token), "1")
          : ps_sql_read_value(parser);
  if (!ps_sql_take_word(parser, "ROW ROWS") || !ps_sql_take_word(parser, "ONLY"))
    ps_sql_unexpected(parser, "ROWS ONLY");
  return count;
}

/* Returns: whether there was a LIMIT or a FETCH. */
static gboolean read_limit(PsSqlParser *parser, PsSqlPage *page) {
  if (ps_sql_take_keyword(parser, PS_WORD_FETCH)) {
    page->limit = read_fetch(parser);
    return TRUE;
  }
  if (!ps_sql_take_keyword(parser, PS_WORD_LIMIT)) return FALSE;
  if (!ps_sql_take_keyword(parser, PS_WORD_ALL)) page->limit = ps_sql_read_value(parser);
  if (parser->token.kind == PS_TOKEN_COMMA)
    refuse_here(parser, "LIMIT a, b", "write LIMIT b OFFSET a");
  return TRUE;
}

PsSqlPage ps_sql_read_page(PsSqlParser *parser) {
  PsSqlPage page = {0};
  if (ps_sql_take_keyword(parser, PS_WORD_ORDER)) read_sorts(parser, &page);
  gboolean has_limit = read_limit(parser, &page);
  if (ps_sql_take_keyword(parser, PS_WORD_OFFSET)) {
    page.offset = ps_sql_read_value(parser);
    ps_sql_take_word(parser, "ROW ROWS");
    if (!has_limit) read_limit(parser, &page);
  }
  return page;
}
