/* Cuts SQL into tokens. It takes any bytes, and never fails: what is wrong is a token of its own.
 * Threads: any. Nothing is allocated. A text ends at its NUL, and is shorter than 4 GiB. */
#pragma once
#include "compute/language/ps-sql-keywords.h"

typedef enum {
  PS_TOKEN_END,
  PS_TOKEN_WORD,
  PS_TOKEN_QUOTED_NAME,
  PS_TOKEN_STRING,
  PS_TOKEN_NUMBER,
  PS_TOKEN_PLACEHOLDER,
  PS_TOKEN_OPEN,
  PS_TOKEN_CLOSE,
  PS_TOKEN_COMMA,
  PS_TOKEN_DOT,
  PS_TOKEN_SEMICOLON,
  PS_TOKEN_COLONS,
  PS_TOKEN_PLUS,
  PS_TOKEN_MINUS,
  PS_TOKEN_STAR,
  PS_TOKEN_DIVISION, /* one slash or two, or % */
  PS_TOKEN_BARS,
  PS_TOKEN_COMPARISON,
  /* No statement has these. */
  PS_TOKEN_STRAY,           /* any other operator or character */
  PS_TOKEN_UNCLOSED,        /* a quotation or a comment, and the rest of the text */
  PS_TOKEN_BAD_NUMBER,      /* 1abc, 0x1F */
  PS_TOKEN_PREFIXED_STRING, /* E'...' */
} PsSqlTokenKind;

typedef struct {
  PsSqlTokenKind kind;
  PsSqlKeyword keyword; /* of a word that follows no dot */
  guint32 start, end;
} PsSqlToken;

static inline gboolean ps_sql_token_is_name(PsSqlToken token) {
  return token.kind == PS_TOKEN_QUOTED_NAME ||
         (token.kind == PS_TOKEN_WORD && token.keyword < PS_RESERVED_WORDS_START);
}

/* Returns: the token after @previous, which is zeroed at the start of @text. */
PsSqlToken ps_sql_next_token(const char *text, PsSqlToken previous);

/* Reads @token again as a table's name, which may have hyphens and begin with a digit. */
PsSqlToken ps_sql_table_token(const char *text, PsSqlToken token);

/* Whether all of @text is a number without a sign. */
gboolean ps_sql_is_number(const char *text);

/* Moves *@offset past the semicolon that ends a statement. If there is none, moves it to where the
 * search can go on once @text has more lines. */
gboolean ps_sql_find_semicolon(const char *text, gsize *offset);

/* Whether @text has only spaces, whole comments and semicolons. */
gboolean ps_sql_is_blank(const char *text);
