/* A SQL statement as it was written, with its parameters filled in. No name has been looked up.
 * Threads: immutable. All of it is in the pool that it was parsed into, and it borrows the
 * statement's text. */
#pragma once
#include "compute/language/ps-place.h"
#include "compute/language/ps-pool.h"
#include "compute/request/ps-request.h"
#include "storage/value/ps-value.h"

enum {
  PS_MAX_SQL_BYTES = 16 << 20,
  PS_MAX_SQL_DEPTH = 200, /* of a tree, counted in nodes, so that any walk may recurse */
  PS_MAX_SQL_SELECTS = 256,
  PS_SQL_OWN_SCALE = G_MAXUINT8, /* of a bare DECIMAL, which keeps the digits that a value has */
};

typedef enum {
  PS_SQL_NULL,
  PS_SQL_BOOLEAN, /* @text: "true" or "false" */
  PS_SQL_NUMBER,  /* @text: digits, perhaps with a sign, a point and an exponent */
  PS_SQL_STRING,  /* @text: composed (NFC), not trimmed */
  PS_SQL_NAME,    /* @text: its parts, unquoted, composed and joined by "." */
  PS_SQL_STAR,    /* an item of a SELECT; @text: NULL, or what comes before ".*" */
  PS_SQL_CALL,    /* @text: a function in lower case, or + - * / // % ||; one argument negates */
  PS_SQL_CAST,    /* @args[0] as @type; DATE '...' and x::type too */
  PS_SQL_AND,     /* two or more @args */
  PS_SQL_OR,      /* two or more @args */
  PS_SQL_NOT,     /* also from NOT IN, NOT LIKE, NOT BETWEEN, IS NOT NULL */
  PS_SQL_IS_NULL, /* of @args[0] */
  PS_SQL_COMPARE, /* @text: = <> < <= > >= */
  PS_SQL_BETWEEN, /* @args: value, low, high */
  PS_SQL_IN,      /* @args: value, then the list */
  PS_SQL_CASE,    /* @args: a condition and a result for each WHEN, then any ELSE */
  PS_SQL_EXISTS,  /* @text: a repeated field; @args: its condition, if any */
} PsSqlKind;

/* Other spellings become these calls:
 *   x LIKE p [ESCAPE e]      like(x, p[, e])     x REGEXP p, x RLIKE p   regexp_matches(x, p)
 *   x ILIKE p [ESCAPE e]     ilike(x, p[, e])    EXTRACT(u FROM t)       date_part('u', t)
 *   x IS DISTINCT FROM y     is_distinct(x, y)   POSITION(a IN b)        strpos(b, a)
 *   x IS TRUE, x IS FALSE    is_true(x), is_false(x)
 *   t + INTERVAL n u         add_interval(t, n, 'u'), with u in the singular; minus negates n
 *   SUBSTRING(x FROM a FOR n)  substring(x, a, n)    TRIM(LEADING c FROM x)  ltrim(x, c)
 *   count(*)                 count()             CURRENT_DATE, CURRENT_TIMESTAMP  today(), now()
 *   percentile_cont(q) WITHIN GROUP (ORDER BY x)   quantile(x, q)
 * CASE x WHEN a becomes CASE WHEN x = a, sharing the node of x. */

typedef struct PsSqlNode PsSqlNode;
struct PsSqlNode {
  PsSqlKind kind;
  PsPlace place; /* all of it, without enclosing parentheses */
  const char *text;
  const PsSqlNode *const *args;
  guint n_args;
  gboolean is_parameter; /* so a number is no column's position */

  /* CAST. */
  PsType type;
  guint precision;     /* of DECIMAL(p, s) or VARCHAR(p); otherwise 0 */
  gboolean is_lenient; /* TRY_CAST */

  /* CALL. */
  gboolean is_distinct;
  const PsSqlNode *filter; /* nullable */
  gboolean is_within;
  const PsSqlNode *within; /* a NAME, or NULL for WITHIN RECORD */

  const char *alias; /* EXISTS: what the condition calls the item; nullable */
};

typedef struct {
  const PsSqlNode *value;
  const char *alias; /* nullable */
} PsSqlItem;

typedef struct {
  const PsSqlNode *value;
  gboolean is_descending, has_nulls_first;
} PsSqlSort;

/* ORDER BY, LIMIT and OFFSET. */
typedef struct {
  const PsSqlSort *sorts;
  guint n_sorts;
  const PsSqlNode *limit, *offset; /* nullable */
} PsSqlPage;

typedef struct {
  PsPlace place;
  gboolean is_distinct;
  const PsSqlItem *items;
  guint n_items;
  const PsSqlNode *table;  /* a NAME; NULL without FROM */
  const char *table_alias; /* nullable */
  const PsSqlNode *where;  /* nullable */
  const PsSqlNode *const *group_by;
  guint n_group_by;
  gboolean groups_by_all;
  const PsSqlNode *having; /* nullable */
  PsSqlPage page;
} PsSqlSelect;

typedef enum { PS_SQL_QUERY, PS_SQL_EXPLAIN, PS_SQL_SHOW_TABLES, PS_SQL_DESCRIBE } PsSqlVerb;

typedef struct {
  PsSqlVerb verb;
  const PsSqlSelect *selects; /* several are a UNION ALL */
  guint n_selects;
  PsSqlPage page;         /* of a union. A lone SELECT has its own */
  const PsSqlNode *table; /* DESCRIBE: a NAME */
  gboolean reads_clock;   /* it calls now() or today() */
} PsSqlStatement;

/* Reads one statement, with or without a closing semicolon. @parameters are PsParameter, and must
 * all be used. Returns: NULL with an error that points at the place; PS_ERROR_UNSUPPORTED names SQL
 * that promsel lacks. */
const PsSqlStatement *ps_sql_parse(PsPool *pool, const char *text, const GPtrArray *parameters,
                                   GError **error);
