/* The words that steer the SQL parser. Few are reserved, because real columns are called anything.
 * Threads: any. */
#pragma once
#include <glib.h>

/* clang-format off */
/* As a name, one of these needs quotes. */
#define PS_SQL_RESERVED_WORDS(X) \
  X(ALL) X(AND) X(AS) X(CASE) X(CURRENT_DATE) X(CURRENT_TIMESTAMP) X(DISTINCT) X(ELSE) X(FALSE) \
  X(FROM) X(HAVING) X(NOT) X(NULL) X(OR) X(SELECT) X(THEN) X(TRUE) X(WHEN) X(WHERE)

/* These have a meaning after a value or a table, so as an alias they need AS. */
#define PS_SQL_FOLLOWING_WORDS(X) \
  X(ASC) X(BETWEEN) X(BY) X(DESC) X(END) X(ESCAPE) X(FETCH) X(FILTER) X(GROUP) X(ILIKE) X(IN) \
  X(IS) X(ISNULL) X(LIKE) X(LIMIT) X(NOTNULL) X(NULLS) X(OFFSET) X(ORDER) X(REGEXP) X(RLIKE) \
  X(UNION) X(WITHIN)

/* These are names wherever a name makes sense. */
#define PS_SQL_FREE_WORDS(X) \
  X(ANY) X(ARRAY) X(CAST) X(COLUMNS) X(COUNT) X(CUBE) X(DATE_ADD) X(DATE_SUB) X(EXISTS) \
  X(EXTRACT) X(GROUPING) X(INTERVAL) X(NOW) X(POSITION) X(ROLLUP) X(ROW) X(SOME) X(SUBSTRING) \
  X(TODAY) X(TOP) X(TRIM) X(TRY_CAST) X(UNNEST)

#define PS_SQL_ENUMERATE(word) PS_WORD_##word,
typedef enum {
  PS_NO_WORD,
  PS_SQL_FREE_WORDS(PS_SQL_ENUMERATE)
  PS_FOLLOWING_WORDS_START,
  PS_SQL_FOLLOWING_WORDS(PS_SQL_ENUMERATE)
  PS_RESERVED_WORDS_START,
  PS_SQL_RESERVED_WORDS(PS_SQL_ENUMERATE)
  PS_N_WORDS,
} PsSqlKeyword;
/* clang-format on */

/* @word is @length bytes, at least one, in any case. */
PsSqlKeyword ps_sql_keyword_find(const char *word, gsize length);

/* In capitals; static. */
const char *ps_sql_keyword_name(PsSqlKeyword keyword);
