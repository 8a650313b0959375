/* The parser's place in the text, and the making of nodes within the limits. */
#include "compute/language/ps-sql-parser.h"

#include "storage/value/ps-words.h"

enum {
  MAX_OPEN = 3 * PS_MAX_SQL_DEPTH, /* parentheses are levels too, but not nodes */
  MAX_REPEATED_NODES = 1000000,
  FIRST_ROOM = 4,
};

/* Every node is the start of one of these. */
typedef struct {
  PsSqlNode node;
  guint depth, n_nodes;
} Subtree;

void ps_sql_resume(PsSqlParser *parser, PsSqlToken token) {
  if (parser->error != NULL) return;
  parser->token = token;
  parser->next = ps_sql_next_token(parser->text, token);
}

PsSqlToken ps_sql_advance(PsSqlParser *parser) {
  parser->previous = parser->token;
  ps_sql_resume(parser, parser->next);
  return parser->previous;
}

gboolean ps_sql_is_among(const PsSqlParser *parser, PsSqlToken token, const char *words) {
  return ps_is_one_of_len(parser->text + token.start, token.end - token.start, words);
}

gboolean ps_sql_take_word(PsSqlParser *parser, const char *words) {
  return ps_sql_is_among(parser, parser->token, words) && ps_sql_take(parser, PS_TOKEN_WORD);
}

void ps_sql_expect(PsSqlParser *parser, PsSqlTokenKind kind, const char *wanted) {
  if (!ps_sql_take(parser, kind)) ps_sql_unexpected(parser, wanted);
}

void ps_sql_expect_keyword(PsSqlParser *parser, PsSqlKeyword keyword) {
  if (!ps_sql_take_keyword(parser, keyword))
    ps_sql_unexpected(parser, ps_sql_keyword_name(keyword));
}

const char *ps_sql_compose(PsSqlParser *parser, const char *text) {
  if (g_str_is_ascii(text)) return text;
  return ps_pool_adopt(parser->pool, g_utf8_normalize(text, -1, G_NORMALIZE_NFC), g_free);
}

static void undouble_quotes(char *text, char quote) {
  char *to = strchr(text, quote);
  if (to == NULL) return;
  for (const char *from = to; *from != '\0'; from += *from == quote ? 2 : 1) *to++ = *from;
  *to = '\0';
}

const char *ps_sql_token_text(PsSqlParser *parser, PsSqlToken token) {
  gsize n_quotes = token.kind == PS_TOKEN_STRING || token.kind == PS_TOKEN_QUOTED_NAME;
  const char *start = parser->text + token.start;
  char *text =
      ps_pool_copy_text(parser->pool, start + n_quotes, token.end - token.start - 2 * n_quotes);
  if (n_quotes > 0) undouble_quotes(text, *start);
  if (token.kind == PS_TOKEN_QUOTED_NAME && *text == '\0')
    ps_sql_fail(parser, ps_sql_place(parser, token), PS_ERROR_INVALID_ARGUMENT,
                "a name cannot be empty; for empty text, write ''");
  return ps_sql_compose(parser, text);
}

static void fail_too_deep(PsSqlParser *parser, PsPlace place) {
  ps_sql_fail(parser, place, PS_ERROR_LIMIT,
              "this is more than %d levels deep, where each + of a + b + c is a level; simplify "
              "it, or put parts of a long chain in parentheses",
              PS_MAX_SQL_DEPTH);
}

void ps_sql_descend(PsSqlParser *parser) {
  if (++parser->n_open > MAX_OPEN) fail_too_deep(parser, ps_sql_place(parser, parser->token));
}

gpointer ps_sql_make_room(PsSqlParser *parser, gpointer items, guint n_items, gsize item_size) {
  if (n_items == 0) return ps_pool_take(parser->pool, FIRST_ROOM * item_size);
  gboolean is_full = n_items >= FIRST_ROOM && (n_items & (n_items - 1)) == 0;
  if (!is_full) return items;
  return memcpy(ps_pool_take(parser->pool, item_size * 2 * n_items), items, item_size * n_items);
}

void ps_sql_list_add(PsSqlParser *parser, PsSqlList *list, const PsSqlNode *node) {
  list->nodes = ps_sql_make_room(parser, list->nodes, list->n, sizeof *list->nodes);
  list->nodes[list->n++] = node;
}

PsSqlNode *ps_sql_leaf(PsSqlParser *parser, PsSqlKind kind, PsPlace place, const char *text) {
  Subtree *leaf = ps_pool_new0(parser->pool, Subtree, 1);
  leaf->node.kind = kind;
  leaf->node.place = place;
  leaf->node.text = text;
  leaf->depth = leaf->n_nodes = 1;
  return &leaf->node;
}

const PsSqlNode *ps_sql_require_value(PsSqlParser *parser, const PsSqlNode *node) {
  if (node->kind == PS_SQL_STAR)
    ps_sql_fail(parser, node->place, PS_ERROR_INVALID_ARGUMENT,
                "* is for a whole item of a SELECT, or count(*); name a column here");
  else if (ps_sql_is_interval(node))
    ps_sql_refuse(parser, node->place, "an INTERVAL as a value",
                  "add it to a date or a timestamp, or subtract it from one");
  return node;
}

const PsSqlNode *ps_sql_attach(PsSqlParser *parser, PsSqlNode *parent, const PsSqlNode *child) {
  Subtree *whole = (Subtree *)parent;
  const Subtree *part = (const Subtree *)ps_sql_require_value(parser, child);
  whole->depth = MAX(whole->depth, part->depth + 1);
  whole->n_nodes += part->n_nodes;
  if (whole->depth > PS_MAX_SQL_DEPTH) fail_too_deep(parser, parent->place);
  return child;
}

const PsSqlNode *ps_sql_repeat(PsSqlParser *parser, const PsSqlNode *node) {
  parser->n_repeated += ((const Subtree *)node)->n_nodes;
  if (parser->n_repeated > MAX_REPEATED_NODES)
    ps_sql_fail(parser, node->place, PS_ERROR_LIMIT,
                "this is too large to compare with each WHEN; simplify the CASE");
  return node;
}

PsSqlNode *ps_sql_branch(PsSqlParser *parser, PsSqlKind kind, PsPlace place, const char *text,
                         PsSqlList args) {
  PsSqlNode *node = ps_sql_leaf(parser, kind, place, text);
  node->args = args.nodes;
  node->n_args = args.n;
  for (guint i = 0; i < args.n; i++) ps_sql_attach(parser, node, args.nodes[i]);
  return node;
}

PsSqlNode *ps_sql_apply(PsSqlParser *parser, PsSqlKind kind, PsPlace place, const char *text,
                        const PsSqlNode *first, const PsSqlNode *second, const PsSqlNode *third) {
  const PsSqlNode *args[] = {first, second, third};
  guint n_args = third != NULL ? 3 : second != NULL ? 2 : 1;
  PsSqlList list = {ps_pool_copy(parser->pool, args, n_args * sizeof *args), n_args};
  return ps_sql_branch(parser, kind, place, text, list);
}
