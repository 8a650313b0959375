/* What the files of the SQL parser share; others use ps-sql-syntax.h.
 *
 * It descends recursively, with two tokens in view. The first error is kept, and from then on every
 * token is the end, so that loops stop, no function returns NULL, and one check covers everything.
 * Threads: one at a time. */
#pragma once
#include "compute/language/ps-sql-lexer.h"
#include "compute/language/ps-sql-syntax.h"

typedef struct {
  const GPtrArray *given; /* PsParameter */
  const char **texts;     /* of each that was used, checked and composed */
  GHashTable *numbers;    /* from each name to its position, counted from 1; NULL without names */
  PsPlace first;          /* placeholder; the others must be of its style */
  guint n_marks;          /* question marks so far */
} PsSqlBindings;

typedef struct {
  PsPool *pool;
  const char *text;
  PsSqlToken previous, token, next;
  GError *error;
  guint n_open;     /* levels of recursion */
  guint n_repeated; /* nodes that a walk meets again, because they are shared */
  gboolean reads_clock;
  PsSqlBindings bindings;
} PsSqlParser;

typedef struct {
  const PsSqlNode **nodes;
  guint n;
} PsSqlList;

/* ---- Tokens: ps-sql-parser.c */

/* Makes @token the current one. */
void ps_sql_resume(PsSqlParser *parser, PsSqlToken token);
/* Returns: the token that was current. */
PsSqlToken ps_sql_advance(PsSqlParser *parser);

static inline gboolean ps_sql_take(PsSqlParser *parser, PsSqlTokenKind kind) {
  if (parser->token.kind != kind) return FALSE;
  ps_sql_advance(parser);
  return TRUE;
}

static inline gboolean ps_sql_take_keyword(PsSqlParser *parser, PsSqlKeyword keyword) {
  return parser->token.keyword == keyword && ps_sql_take(parser, PS_TOKEN_WORD);
}

/* For the rarer words. Whether @token is one of @words, which are parted by spaces. */
gboolean ps_sql_is_among(const PsSqlParser *parser, PsSqlToken token, const char *words);
gboolean ps_sql_take_word(PsSqlParser *parser, const char *words);

/* Take it, or fail. */
void ps_sql_expect(PsSqlParser *parser, PsSqlTokenKind kind, const char *wanted);
void ps_sql_expect_keyword(PsSqlParser *parser, PsSqlKeyword keyword);

static inline PsPlace ps_sql_place(const PsSqlParser *parser, PsSqlToken token) {
  return (PsPlace){parser->text, token.start, token.end};
}

/* From @first to the last token that was taken. */
static inline PsPlace ps_sql_since(const PsSqlParser *parser, PsSqlToken first) {
  return (PsPlace){parser->text, first.start, MAX(first.end, parser->previous.end)};
}

/* These return text in the pool, composed. A token's is without its quotes. */
const char *ps_sql_compose(PsSqlParser *parser, const char *text);
const char *ps_sql_token_text(PsSqlParser *parser, PsSqlToken token);

/* Counts a level of recursion, which the caller takes off n_open again. */
void ps_sql_descend(PsSqlParser *parser);

/* ---- Nodes: ps-sql-parser.c */

/* Returns: @items, or a larger copy, with room for one after the first @n_items. */
gpointer ps_sql_make_room(PsSqlParser *parser, gpointer items, guint n_items, gsize item_size);
void ps_sql_list_add(PsSqlParser *parser, PsSqlList *list, const PsSqlNode *node);

PsSqlNode *ps_sql_leaf(PsSqlParser *parser, PsSqlKind kind, PsPlace place, const char *text);
/* Keeps @args' array. */
PsSqlNode *ps_sql_branch(PsSqlParser *parser, PsSqlKind kind, PsPlace place, const char *text,
                         PsSqlList args);
/* The same for one to three arguments, the absent ones NULL. */
PsSqlNode *ps_sql_apply(PsSqlParser *parser, PsSqlKind kind, PsPlace place, const char *text,
                        const PsSqlNode *first, const PsSqlNode *second, const PsSqlNode *third);
/* Counts @child, which is no argument, towards @parent's depth. Returns: @child. */
const PsSqlNode *ps_sql_attach(PsSqlParser *parser, PsSqlNode *parent, const PsSqlNode *child);
/* Notes one more use of @node in the tree. Returns: @node. */
const PsSqlNode *ps_sql_repeat(PsSqlParser *parser, const PsSqlNode *node);
/* Fails for a star or an interval, which are not values. Returns: @node. */
const PsSqlNode *ps_sql_require_value(PsSqlParser *parser, const PsSqlNode *node);

/* ---- Errors: ps-sql-errors.c. Each returns a node to go on with. */

PsSqlNode *ps_sql_fail(PsSqlParser *parser, PsPlace place, PsError code, const char *format, ...)
    G_GNUC_PRINTF(4, 5);
PsSqlNode *ps_sql_refuse(PsSqlParser *parser, PsPlace place, const char *feature,
                         const char *remedy);
PsSqlNode *ps_sql_refuse_subquery(PsSqlParser *parser, PsPlace place);
/* Blames the current token, naming the feature that it begins if there is one. */
PsSqlNode *ps_sql_unexpected(PsSqlParser *parser, const char *wanted);
/* The same where a name, or a statement, could stand. */
PsSqlNode *ps_sql_unexpected_name(PsSqlParser *parser, const char *wanted);
void ps_sql_unexpected_verb(PsSqlParser *parser);
/* Whether @token, after a value or a table, begins something unsupported. */
gboolean ps_sql_is_refused(const PsSqlParser *parser, PsSqlToken token);

/* ---- Operators: ps-sql-operators.c */

const PsSqlNode *ps_sql_read_value(PsSqlParser *parser);
/* Or a star, or an interval. */
const PsSqlNode *ps_sql_read_expression(PsSqlParser *parser);
/* Stops before IN, LIKE and whatever binds more loosely. */
const PsSqlNode *ps_sql_read_operand(PsSqlParser *parser);
/* Adds one or more values that commas part. */
void ps_sql_read_values(PsSqlParser *parser, PsSqlList *list);
const PsSqlNode *ps_sql_negate(PsSqlParser *parser, PsPlace place, const PsSqlNode *value);

/* ---- Terms: ps-sql-terms.c */

const PsSqlNode *ps_sql_read_term(PsSqlParser *parser);
/* A dotted path, or else a star. */
const PsSqlNode *ps_sql_read_name(PsSqlParser *parser, const char *wanted);
/* Whether the current token can be an alias without AS. */
gboolean ps_sql_at_bare_alias(const PsSqlParser *parser);
/* Returns: NULL if there is none. */
const char *ps_sql_read_alias(PsSqlParser *parser);

/* ---- Calls: ps-sql-calls.c. The current token is a word, and the next "(". */

const PsSqlNode *ps_sql_read_call(PsSqlParser *parser);

/* ---- Other databases' functions: ps-sql-foreign.c */

/* @function is @name in lower case. */
void ps_sql_refuse_if_foreign(PsSqlParser *parser, PsSqlToken name, const char *function);

/* ---- Types and intervals: ps-sql-types.c */

/* Reads a type. Returns: a cast of @value, placed from @first to the type. */
PsSqlNode *ps_sql_read_cast_type(PsSqlParser *parser, PsSqlToken first, const PsSqlNode *value);
/* Whether the current word is the type of a literal, as in DATE '2025-11-14'. */
gboolean ps_sql_at_typed_literal(const PsSqlParser *parser);
const PsSqlNode *ps_sql_read_typed_literal(PsSqlParser *parser);

/* Returns: the unit of time that @token names, in the singular, or NULL. */
const char *ps_sql_find_unit(const PsSqlParser *parser, PsSqlToken token);
gboolean ps_sql_at_interval(const PsSqlParser *parser);
/* Returns: a node that is of use only to ps_sql_add_interval(). */
const PsSqlNode *ps_sql_read_interval(PsSqlParser *parser);
gboolean ps_sql_is_interval(const PsSqlNode *node);
const PsSqlNode *ps_sql_add_interval(PsSqlParser *parser, PsPlace place, const PsSqlNode *time,
                                     const PsSqlNode *interval, gboolean is_subtracted);

/* ---- Parameters: ps-sql-parameters.c */

/* @given is nullable. */
void ps_sql_bind(PsSqlParser *parser, const GPtrArray *given);
const PsSqlNode *ps_sql_read_placeholder(PsSqlParser *parser);
void ps_sql_check_all_used(PsSqlParser *parser);

/* ---- Clauses: ps-sql-select.c */

/* Reads from SELECT up to any ORDER BY. */
void ps_sql_read_select(PsSqlParser *parser, PsSqlSelect *select);
PsSqlPage ps_sql_read_page(PsSqlParser *parser);
const PsSqlNode *ps_sql_read_table(PsSqlParser *parser);
