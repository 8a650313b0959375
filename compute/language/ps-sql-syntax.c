/* Whole statements, and unions of SELECTs. */
#include "compute/language/ps-sql-parser.h"

typedef struct {
  PsSqlSelect *selects;
  guint n_selects;
} Union;

static PsSqlPage read_union(PsSqlParser *parser, Union *all);

static gboolean is_cut(const PsSqlPage *page) {
  return page->limit != NULL || page->offset != NULL;
}

static gboolean is_given(const PsSqlPage *page) {
  return page->n_sorts > 0 || is_cut(page);
}

static void add_select(PsSqlParser *parser, Union *all) {
  if (all->n_selects == PS_MAX_SQL_SELECTS)
    ps_sql_fail(parser, ps_sql_place(parser, parser->token), PS_ERROR_LIMIT,
                "a statement can have %d SELECTs; split it", PS_MAX_SQL_SELECTS);
  all->selects = ps_sql_make_room(parser, all->selects, all->n_selects, sizeof *all->selects);
  ps_sql_read_select(parser, &all->selects[all->n_selects++]);
}

/* Adds a SELECT, or those in parentheses. Returns: the page that is inside the parentheses. */
static PsSqlPage read_member(PsSqlParser *parser, Union *all) {
  if (!ps_sql_take(parser, PS_TOKEN_OPEN)) {
    add_select(parser, all);
    return (PsSqlPage){0};
  }
  ps_sql_descend(parser);
  PsSqlPage page = read_union(parser, all);
  parser->n_open--;
  ps_sql_expect(parser, PS_TOKEN_CLOSE, ")");
  return page;
}

/* Gives @page to the member that was just read, which began with SELECT number @first. */
static void settle_member(PsSqlParser *parser, Union *all, guint first, PsSqlPage page) {
  if (all->n_selects == first + 1)
    all->selects[first].page = page;
  else if (is_given(&page))
    ps_sql_refuse(parser, ps_sql_place(parser, parser->previous),
                  "ORDER BY or LIMIT on a union within a union",
                  "put it on one SELECT, or on the whole statement");
}

static gboolean take_union_all(PsSqlParser *parser) {
  PsSqlToken first = parser->token;
  if (!ps_sql_take_keyword(parser, PS_WORD_UNION)) return FALSE;
  if (!ps_sql_take_keyword(parser, PS_WORD_ALL))
    ps_sql_refuse(parser, ps_sql_place(parser, first), "UNION without ALL",
                  "use UNION ALL, or one SELECT DISTINCT with OR");
  else if (parser->token.keyword == PS_WORD_BY)
    ps_sql_refuse(parser, ps_sql_since(parser, first), "UNION ALL BY NAME",
                  "list the columns in the same order");
  return TRUE;
}

/* Reads the page that follows parentheses with @inner in them. Returns: both as one. */
static PsSqlPage read_outer_page(PsSqlParser *parser, PsSqlPage inner) {
  PsSqlToken first = parser->token;
  PsSqlPage outer = ps_sql_read_page(parser);
  if (!is_given(&outer)) return inner;
  if (is_cut(&inner) || (inner.n_sorts > 0 && outer.n_sorts > 0))
    ps_sql_refuse(parser, ps_sql_since(parser, first),
                  "a second ORDER BY or LIMIT on the same rows", "keep one");
  if (inner.n_sorts == 0) return outer;
  return (PsSqlPage){inner.sorts, inner.n_sorts, outer.limit, outer.offset};
}

/* Adds one or more members. Returns: the page of them all. */
static PsSqlPage read_union(PsSqlParser *parser, Union *all) {
  guint first = all->n_selects;
  PsSqlPage page = read_member(parser, all);
  if (parser->token.keyword == PS_WORD_UNION) {
    settle_member(parser, all, first, page);
    while (take_union_all(parser)) {
      first = all->n_selects;
      settle_member(parser, all, first, read_member(parser, all));
    }
    page = (PsSqlPage){0};
  }
  page = read_outer_page(parser, page);
  if (parser->token.keyword == PS_WORD_UNION)
    ps_sql_fail(parser, ps_sql_place(parser, parser->token), PS_ERROR_INVALID_ARGUMENT,
                "ORDER BY and LIMIT end a union; put a SELECT that has its own in parentheses");
  return page;
}

static void read_query(PsSqlParser *parser, PsSqlStatement *statement) {
  Union all = {0};
  PsSqlPage page = read_union(parser, &all);
  if (all.n_selects == 1)
    all.selects[0].page = page;
  else
    statement->page = page;
  statement->selects = all.selects;
  statement->n_selects = all.n_selects;
}

static const PsSqlNode *read_described(PsSqlParser *parser) {
  if (parser->token.keyword == PS_WORD_SELECT || parser->token.kind == PS_TOKEN_OPEN)
    return ps_sql_refuse(parser, ps_sql_place(parser, parser->token), "DESCRIBE of a query",
                         "name a table, or use EXPLAIN");
  PsSqlToken next = parser->next;
  if (next.kind != PS_TOKEN_END && next.kind != PS_TOKEN_SEMICOLON && next.kind != PS_TOKEN_MINUS)
    ps_sql_take_word(parser, "TABLE");
  return ps_sql_read_table(parser);
}

static void read_statement(PsSqlParser *parser, PsSqlStatement *statement) {
  PsSqlToken first = parser->token;
  if (ps_sql_take_word(parser, "SHOW")) {
    statement->verb = PS_SQL_SHOW_TABLES;
    if (!ps_sql_take_word(parser, "TABLES"))
      ps_sql_refuse(parser, ps_sql_place(parser, first), "SHOW without TABLES",
                    "use SHOW TABLES, or DESCRIBE a table");
  } else if (ps_sql_take_word(parser, "DESCRIBE DESC")) {
    statement->verb = PS_SQL_DESCRIBE;
    statement->table = read_described(parser);
  } else {
    statement->verb = ps_sql_take_word(parser, "EXPLAIN") ? PS_SQL_EXPLAIN : PS_SQL_QUERY;
    if (statement->verb == PS_SQL_EXPLAIN) ps_sql_take_word(parser, "ANALYZE ANALYSE");
    read_query(parser, statement);
  }
}

static void read_end(PsSqlParser *parser) {
  if (!ps_sql_take(parser, PS_TOKEN_SEMICOLON)) {
    if (parser->token.kind != PS_TOKEN_END)
      ps_sql_unexpected(parser, "the next clause or the end of the statement");
  } else if (!ps_sql_is_blank(parser->text + parser->previous.end)) {
    ps_sql_refuse(parser, ps_sql_place(parser, parser->token), "more than one statement at a time",
                  "send a batch, or pipe them to promsel sql");
  }
}

static gboolean check_text(const char *text, GError **error) {
  gsize length = strlen(text);
  const char *end = NULL;
  if (length > PS_MAX_SQL_BYTES)
    return ps_fail(error, PS_ERROR_LIMIT, "the statement is longer than %d MiB; split it",
                   PS_MAX_SQL_BYTES >> 20);
  return g_utf8_validate_len(text, length, &end) ||
         ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                 "the statement is not UTF-8 at byte %td; convert it", end - text + 1);
}

const PsSqlStatement *ps_sql_parse(PsPool *pool, const char *text, const GPtrArray *parameters,
                                   GError **error) {
  if (!check_text(text, error)) return NULL;
  PsSqlParser parser = {.pool = pool, .text = text};
  PsSqlStatement *statement = ps_pool_new0(pool, PsSqlStatement, 1);
  ps_sql_bind(&parser, parameters);
  ps_sql_resume(&parser, ps_sql_next_token(text, parser.previous));
  read_statement(&parser, statement);
  read_end(&parser);
  ps_sql_check_all_used(&parser);
  statement->reads_clock = parser.reads_clock;
  if (parser.error == NULL) return statement;
  g_propagate_error(error, parser.error);
  return NULL;
}
