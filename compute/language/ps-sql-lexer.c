#include "compute/language/ps-sql-lexer.h"

#include <string.h>

enum { ZERO_WIDTH_SPACE = 0x200B, BYTE_ORDER_MARK = 0xFEFF, REPLACEMENT_CHARACTER = 0xFFFD };

static gboolean is_ascii(char byte) {
  return (guchar)byte < 0x80;
}

/* Moves past a character, or past one byte of what is not UTF-8. */
static gunichar take_character(const char **at) {
  gunichar character = g_utf8_get_char_validated(*at, -1);
  gboolean is_valid = g_unichar_validate(character);
  *at = is_valid ? g_utf8_next_char(*at) : *at + 1;
  return is_valid ? character : REPLACEMENT_CHARACTER;
}

/* Each skip_*() returns the end of what it is named for, or @at if that is not there. */
static const char *skip_wide_space(const char *at) {
  const char *end = at;
  gunichar character = take_character(&end);
  gboolean is_unseen = character == ZERO_WIDTH_SPACE || character == BYTE_ORDER_MARK;
  return is_unseen || g_unichar_isspace(character) ? end : at;
}

static const char *skip_wide_letter(const char *at) {
  const char *end = at;
  gunichar character = take_character(&end);
  return g_unichar_isalnum(character) || g_unichar_ismark(character) ? end : at;
}

/* They nest, as the standard has it. */
static const char *skip_block_comment(const char *at) {
  guint depth = 0;
  for (const char *end = at; *end != '\0';) {
    gboolean opens = end[0] == '/' && end[1] == '*', closes = end[0] == '*' && end[1] == '/';
    end += opens || closes ? 2 : 1;
    depth += opens - closes;
    if (depth == 0) return end;
  }
  return at;
}

static const char *skip_blanks(const char *at) {
  for (const char *end;; at = end) {
    while (g_ascii_isspace(*at)) at++;
    if (at[0] == '-' && at[1] == '-')
      end = at + strcspn(at, "\r\n");
    else if (at[0] == '/' && at[1] == '*')
      end = skip_block_comment(at);
    else
      end = is_ascii(*at) ? at : skip_wide_space(at);
    if (end == at) return at;
  }
}

static const char *skip_word(const char *at) {
  for (const char *end;; at = end) {
    while (g_ascii_isalnum(*at) || *at == '_' || *at == '$') at++;
    end = is_ascii(*at) ? at : skip_wide_letter(at);
    if (end == at) return at;
  }
}

static const char *skip_digits(const char *at) {
  while (g_ascii_isdigit(*at)) at++;
  return at;
}

static const char *skip_number(const char *at) {
  if (!g_ascii_isdigit(at[*at == '.'])) return at;
  at = skip_digits(at);
  if (*at == '.') at = skip_digits(at + 1);
  if (*at != 'e' && *at != 'E') return at;
  const char *exponent = at + 1 + (at[1] == '+' || at[1] == '-');
  return g_ascii_isdigit(*exponent) ? skip_digits(exponent) : at;
}

/* Each scan_*() moves past a token, and returns its kind. */
static PsSqlTokenKind scan_as(const char **at, gsize length, PsSqlTokenKind kind) {
  *at += length;
  return kind;
}

static PsSqlTokenKind scan_quoted(const char **at, PsSqlTokenKind kind) {
  char quote = **at;
  do {
    const char *closing = strchr(*at + 1, quote);
    if (closing == NULL) return scan_as(at, strlen(*at), PS_TOKEN_UNCLOSED);
    *at = closing + 1;
  } while (**at == quote);
  return kind;
}

static PsSqlTokenKind scan_number(const char **at) {
  const char *end = skip_number(*at);
  *at = skip_word(*end == '.' ? end + 1 : end);
  return *at == end ? PS_TOKEN_NUMBER : PS_TOKEN_BAD_NUMBER;
}

static PsSqlTokenKind scan_word(const char **at) {
  const char *start = *at;
  *at = skip_word(start);
  if (*at == start) {
    take_character(at);
    return PS_TOKEN_STRAY;
  }
  if (**at == '\'' && *at == start + 1) return scan_quoted(at, PS_TOKEN_PREFIXED_STRING);
  return PS_TOKEN_WORD;
}

static PsSqlTokenKind scan_placeholder(const char **at) {
  const char *name = *at + 1;
  if (*name == '$') return scan_as(at, 2, PS_TOKEN_STRAY);
  *at = skip_word(name);
  return *at > name ? PS_TOKEN_PLACEHOLDER : PS_TOKEN_STRAY;
}

/* From one of < > = ! */
static PsSqlTokenKind scan_comparison(const char **at) {
  const char *sign = *at;
  gsize length = 1 + strspn(sign + 1, "<>=");
  gboolean is_known = length == 1 ? sign[0] != '!' : sign[1] == '=' || memcmp(sign, "<>", 2) == 0;
  if (length == 1 && memcmp(sign, "!~", 2) == 0) length = 2;
  return scan_as(at, length, is_known && length <= 2 ? PS_TOKEN_COMPARISON : PS_TOKEN_STRAY);
}

static PsSqlTokenKind scan_token(const char **at) {
  char first = **at;
  if (first == '\0') return PS_TOKEN_END;
  char second = (*at)[1];
  switch (first) {
    case '\'':
      return scan_quoted(at, PS_TOKEN_STRING);
    case '"':
    case '`':
      return scan_quoted(at, PS_TOKEN_QUOTED_NAME);
    case '(':
      return scan_as(at, 1, PS_TOKEN_OPEN);
    case ')':
      return scan_as(at, 1, PS_TOKEN_CLOSE);
    case ',':
      return scan_as(at, 1, PS_TOKEN_COMMA);
    case ';':
      return scan_as(at, 1, PS_TOKEN_SEMICOLON);
    case '?':
      return scan_as(at, 1, PS_TOKEN_PLACEHOLDER);
    case '+':
      return scan_as(at, 1, PS_TOKEN_PLUS);
    case '%':
      return scan_as(at, 1, PS_TOKEN_DIVISION);
    case '-':
      return second == '>' ? scan_as(at, 2, PS_TOKEN_STRAY) : scan_as(at, 1, PS_TOKEN_MINUS);
    case '*':
      return second == '*' ? scan_as(at, 2, PS_TOKEN_STRAY) : scan_as(at, 1, PS_TOKEN_STAR);
    case '/':
      if (second == '*') return scan_as(at, strlen(*at), PS_TOKEN_UNCLOSED);
      return scan_as(at, 1 + (second == '/'), PS_TOKEN_DIVISION);
    case '|':
      return second == '|' ? scan_as(at, 2, PS_TOKEN_BARS) : scan_as(at, 1, PS_TOKEN_STRAY);
    case '&':
      return scan_as(at, 1 + (second == '&'), PS_TOKEN_STRAY);
    case '<':
    case '>':
    case '=':
    case '!':
      return scan_comparison(at);
    case ':':
      return second == ':' ? scan_as(at, 2, PS_TOKEN_COLONS) : scan_placeholder(at);
    case '$':
      return scan_placeholder(at);
    case '.':
      return g_ascii_isdigit(second) ? scan_number(at) : scan_as(at, 1, PS_TOKEN_DOT);
    default:
      return g_ascii_isdigit(first) ? scan_number(at) : scan_word(at);
  }
}

PsSqlToken ps_sql_next_token(const char *text, PsSqlToken previous) {
  const char *at = text + previous.end;
  if (*at == '.' && ps_sql_token_is_name(previous))
    return (PsSqlToken){PS_TOKEN_DOT, PS_NO_WORD, previous.end, previous.end + 1};
  const char *start = at = skip_blanks(at);
  if (previous.kind == PS_TOKEN_DOT && (at = skip_word(start)) > start)
    return (PsSqlToken){PS_TOKEN_WORD, PS_NO_WORD, start - text, at - text};
  PsSqlTokenKind kind = scan_token(&at);
  PsSqlKeyword keyword =
      kind == PS_TOKEN_WORD ? ps_sql_keyword_find(start, at - start) : PS_NO_WORD;
  return (PsSqlToken){kind, keyword, start - text, at - text};
}

PsSqlToken ps_sql_table_token(const char *text, PsSqlToken token) {
  const char *start = text + token.start, *end = skip_word(start);
  if (end == start || token.kind == PS_TOKEN_PLACEHOLDER) return token;
  while (end[0] == '-' && end[1] != '-') end = skip_word(end + 1);
  if (token.kind == PS_TOKEN_WORD && end == text + token.end) return token;
  return (PsSqlToken){PS_TOKEN_WORD, PS_NO_WORD, token.start, end - text};
}

gboolean ps_sql_is_number(const char *text) {
  return *text != '\0' && *skip_number(text) == '\0';
}

gboolean ps_sql_find_semicolon(const char *text, gsize *offset) {
  PsSqlToken token = {.end = *offset};
  do token = ps_sql_next_token(text, token);
  while (token.kind != PS_TOKEN_SEMICOLON && token.kind != PS_TOKEN_UNCLOSED &&
         token.kind != PS_TOKEN_END);
  *offset = token.kind == PS_TOKEN_SEMICOLON ? token.end : token.start;
  return token.kind == PS_TOKEN_SEMICOLON;
}

gboolean ps_sql_is_blank(const char *text) {
  PsSqlToken token = {0};
  do token = ps_sql_next_token(text, token);
  while (token.kind == PS_TOKEN_SEMICOLON);
  return token.kind == PS_TOKEN_END;
}
