/* The names of types, and intervals, which exist only to be added to a time. */
#include "compute/language/ps-sql-parser.h"

enum { MAX_PRECISION = 38, MICROSECOND_DIGITS = 6 };

static const char *const type_names[] = {
    [PS_NULL] = "TIME TIMETZ INTERVAL BLOB BYTEA BYTES BINARY BIT JSON JSONB UUID ARRAY STRUCT MAP",
    [PS_TEXT] = "TEXT VARCHAR STRING CHAR CHARACTER NVARCHAR",
    [PS_INTEGER] =
        "INT INTEGER BIGINT SMALLINT TINYINT HUGEINT INT2 INT4 INT8 INT32 INT64 LONG SIGNED",
    [PS_DECIMAL] = "DECIMAL NUMERIC DEC",
    [PS_DOUBLE] = "DOUBLE REAL FLOAT FLOAT4 FLOAT8 FLOAT64",
    [PS_BOOLEAN] = "BOOLEAN BOOL",
    [PS_DATE] = "DATE",
    [PS_TIMESTAMP] = "TIMESTAMP TIMESTAMPTZ DATETIME",
};
static const char type_advice[] =
    "the types are TEXT, INTEGER, DECIMAL(p, s), DOUBLE, BOOLEAN, DATE and TIMESTAMP";

/* Its address marks an interval: a CALL of an amount and a unit. */
static const char interval_mark[] = "interval";

/* Sets *@kind to PS_NULL for a type that promsel lacks. */
static gboolean find_type(const PsSqlParser *parser, PsSqlToken token, PsKind *kind) {
  for (*kind = PS_TIMESTAMP; !ps_sql_is_among(parser, token, type_names[*kind]); --*kind)
    if (*kind == PS_NULL) return FALSE;
  return TRUE;
}

static guint read_size(PsSqlParser *parser, const char *noun, guint least, guint most) {
  PsSqlToken token = parser->token;
  guint64 size = least;
  ps_sql_expect(parser, PS_TOKEN_NUMBER, "a number");
  if (!g_ascii_string_to_unsigned(ps_sql_token_text(parser, token), 10, least, most, &size, NULL))
    ps_sql_fail(parser, ps_sql_place(parser, token), PS_ERROR_INVALID_ARGUMENT,
                "the %s must be a whole number from %u to %u", noun, least, most);
  return size;
}

static void read_sizes(PsSqlParser *parser, PsSqlNode *cast) {
  PsSqlToken first = parser->token;
  if (cast->type.kind == PS_DECIMAL) {
    cast->precision = read_size(parser, "precision", 1, MAX_PRECISION);
    cast->type.scale =
        ps_sql_take(parser, PS_TOKEN_COMMA) ? read_size(parser, "scale", 0, cast->precision) : 0;
  } else if (cast->type.kind == PS_TEXT) {
    cast->precision = read_size(parser, "length", 1, G_MAXINT);
  } else if (read_size(parser, "size", 0, G_MAXINT) < MICROSECOND_DIGITS &&
             cast->type.kind == PS_TIMESTAMP) {
    ps_sql_refuse(parser, ps_sql_place(parser, first), "a TIMESTAMP of less precision",
                  "use date_trunc()");
  }
  ps_sql_expect(parser, PS_TOKEN_CLOSE, ")");
}

static void read_type(PsSqlParser *parser, PsSqlNode *cast) {
  PsSqlToken name = parser->token;
  PsKind kind = PS_NULL;
  ps_sql_expect(parser, PS_TOKEN_WORD, "a type");
  gboolean is_known = find_type(parser, name, &kind);
  if (!is_known || kind == PS_NULL) {
    ps_sql_fail(parser, ps_sql_place(parser, name),
                is_known ? PS_ERROR_UNSUPPORTED : PS_ERROR_INVALID_ARGUMENT,
                is_known ? "the type %.40s is not supported; %s" : "there is no type %.40s; %s",
                ps_sql_token_text(parser, name), type_advice);
    return;
  }
  cast->type = (PsType){kind, kind == PS_DECIMAL ? PS_SQL_OWN_SCALE : 0};
  if (kind == PS_DOUBLE) ps_sql_take_word(parser, "PRECISION");
  if (kind == PS_TEXT) ps_sql_take_word(parser, "VARYING");
  if (ps_sql_take(parser, PS_TOKEN_OPEN)) read_sizes(parser, cast);
  if (kind == PS_TIMESTAMP && ps_sql_take_word(parser, "WITH WITHOUT") &&
      !(ps_sql_take_word(parser, "TIME") && ps_sql_take_word(parser, "ZONE")))
    ps_sql_unexpected(parser, "TIME ZONE");
  if (ps_sql_is_among(parser, parser->token, "ARRAY UNSIGNED"))
    ps_sql_refuse(parser, ps_sql_place(parser, parser->token), "an ARRAY or UNSIGNED type",
                  type_advice);
}

static PsSqlNode *make_cast(PsSqlParser *parser, PsSqlToken first, const PsSqlNode *value,
                            const PsSqlNode *typed) {
  PsSqlNode *cast =
      ps_sql_apply(parser, PS_SQL_CAST, ps_sql_since(parser, first), NULL, value, NULL, NULL);
  cast->type = typed->type;
  cast->precision = typed->precision;
  return cast;
}

PsSqlNode *ps_sql_read_cast_type(PsSqlParser *parser, PsSqlToken first, const PsSqlNode *value) {
  PsSqlNode typed = {0};
  read_type(parser, &typed);
  return make_cast(parser, first, value, &typed);
}

static gboolean is_text_or_placeholder(PsSqlToken token) {
  return token.kind == PS_TOKEN_STRING || token.kind == PS_TOKEN_PLACEHOLDER;
}

gboolean ps_sql_at_typed_literal(const PsSqlParser *parser) {
  PsKind kind;
  PsSqlToken next = parser->next;
  gboolean may_be =
      is_text_or_placeholder(next) || (next.kind == PS_TOKEN_WORD && next.keyword == PS_NO_WORD &&
                                       ps_sql_is_among(parser, next, "WITH WITHOUT"));
  return may_be && find_type(parser, parser->token, &kind);
}

const PsSqlNode *ps_sql_read_typed_literal(PsSqlParser *parser) {
  PsSqlToken first = parser->token;
  PsSqlNode typed = {0};
  read_type(parser, &typed);
  if (!is_text_or_placeholder(parser->token)) return ps_sql_unexpected(parser, "text in quotes");
  return make_cast(parser, first, ps_sql_read_term(parser), &typed);
}

static const char *find_unit(const char *word, gsize length) {
  static const char *const units[] = {"year", "quarter", "month",  "week",        "day",
                                      "hour", "minute",  "second", "millisecond", "microsecond"};
  if (length > 0 && g_ascii_tolower(word[length - 1]) == 's') length--;
  for (gsize i = 0; i < G_N_ELEMENTS(units); i++)
    if (strlen(units[i]) == length && g_ascii_strncasecmp(units[i], word, length) == 0)
      return units[i];
  return NULL;
}

const char *ps_sql_find_unit(const PsSqlParser *parser, PsSqlToken token) {
  return find_unit(parser->text + token.start, token.end - token.start);
}

/* A column may be called interval. */
gboolean ps_sql_at_interval(const PsSqlParser *parser) {
  if (parser->token.keyword != PS_WORD_INTERVAL) return FALSE;
  PsSqlToken amount = parser->next;
  if (is_text_or_placeholder(amount) || amount.kind == PS_TOKEN_NUMBER ||
      amount.kind == PS_TOKEN_OPEN)
    return TRUE;
  if (amount.kind == PS_TOKEN_MINUS) amount = ps_sql_next_token(parser->text, amount);
  gboolean is_amount = amount.kind == PS_TOKEN_NUMBER || amount.kind == PS_TOKEN_PLACEHOLDER ||
                       amount.kind == PS_TOKEN_QUOTED_NAME ||
                       (amount.kind == PS_TOKEN_WORD && amount.keyword < PS_FOLLOWING_WORDS_START);
  return is_amount && ps_sql_find_unit(parser, ps_sql_next_token(parser->text, amount)) != NULL;
}

/* Reads a literal such as 3, '3' or '3 days'. Returns: its number; sets *@unit if it has one. */
static const PsSqlNode *split_amount(PsSqlParser *parser, const PsSqlNode *literal,
                                     const char **unit) {
  char *text = g_strstrip(ps_pool_copy_text(parser->pool, literal->text, strlen(literal->text)));
  char *digits = text + (*text == '-' || *text == '+'),
       *end = digits + strspn(digits, G_CSET_DIGITS);
  const char *rest = end + strspn(end, " ");
  *unit = find_unit(rest, strlen(rest));
  if (end == digits || (*rest != '\0' && *unit == NULL))
    return ps_sql_refuse(parser, literal->place, "this form of INTERVAL",
                         "give a whole number of one unit, as in INTERVAL 90 MINUTE");
  *end = '\0';
  PsSqlNode *number = ps_sql_leaf(parser, PS_SQL_NUMBER, literal->place, text + (*text == '+'));
  number->is_parameter = literal->is_parameter;
  return number;
}

const PsSqlNode *ps_sql_read_interval(PsSqlParser *parser) {
  PsSqlToken first = ps_sql_advance(parser);
  gboolean is_negative = ps_sql_take(parser, PS_TOKEN_MINUS);
  ps_sql_descend(parser);
  const PsSqlNode *amount = ps_sql_read_term(parser);
  parser->n_open--;
  const char *unit = NULL;
  if (amount->kind == PS_SQL_STRING || amount->kind == PS_SQL_NUMBER)
    amount = split_amount(parser, amount, &unit);
  if (is_negative) amount = ps_sql_negate(parser, amount->place, amount);
  if (unit == NULL) {
    unit = ps_sql_find_unit(parser, parser->token);
    if (unit == NULL) return ps_sql_unexpected(parser, "a unit, such as YEAR, MONTH, DAY or HOUR");
    ps_sql_advance(parser);
  }
  if (ps_sql_is_among(parser, parser->token, "TO"))
    return ps_sql_refuse(parser, ps_sql_place(parser, parser->token),
                         "an INTERVAL of several units", "add an interval for each");
  const PsSqlNode *unit_name =
      ps_sql_leaf(parser, PS_SQL_STRING, ps_sql_place(parser, parser->previous), unit);
  return ps_sql_apply(parser, PS_SQL_CALL, ps_sql_since(parser, first), interval_mark, amount,
                      unit_name, NULL);
}

gboolean ps_sql_is_interval(const PsSqlNode *node) {
  return node->text == interval_mark;
}

const PsSqlNode *ps_sql_add_interval(PsSqlParser *parser, PsPlace place, const PsSqlNode *time,
                                     const PsSqlNode *interval, gboolean is_subtracted) {
  const PsSqlNode *amount = interval->args[0];
  if (is_subtracted) amount = ps_sql_negate(parser, amount->place, amount);
  return ps_sql_apply(parser, PS_SQL_CALL, place, "add_interval", time, amount, interval->args[1]);
}
