/* What to say when the parser cannot go on. SQL that promsel lacks is refused by its name. */
#include "compute/language/ps-sql-parser.h"

enum { MAX_SHOWN_CHARACTERS = 40, MAX_REFUSED_BYTES = 15 };

typedef struct {
  const char *tokens;  /* that begin it, parted by spaces */
  const char *feature; /* NULL if it goes by that token */
  const char *remedy;
} Refusal;

/* What may come after a value or a table in other dialects. None of it is an alias without AS. */
static const Refusal sequels[] = {
    {"JOIN INNER LEFT RIGHT FULL CROSS NATURAL OUTER LATERAL ASOF SEMI ANTI POSITIONAL "
     "STRAIGHT_JOIN",
     "JOIN", "query one table, or declare a view that joins tables"},
    {"OVER WINDOW", "a window function (OVER)", "use GROUP BY, or WITHIN for a nested field"},
    {"QUALIFY", NULL, "filter with WHERE or HAVING"},
    {"INTERSECT", NULL, "put both conditions in one WHERE"},
    {"EXCEPT MINUS", NULL, "use AND NOT in one WHERE"},
    {"COLLATE", NULL, "text sorts by its bytes; use lower() to ignore case"},
    {"AT", "AT TIME ZONE", "timestamps are read and shown in their table's time zone"},
    {"SIMILAR", "SIMILAR TO", "use LIKE or REGEXP"},
    {"GLOB MATCH", NULL, "use LIKE or REGEXP"},
    {"OVERLAPS", NULL, "compare the starts and the ends"},
    {"DIV", NULL, "use //"},
    {"MOD", NULL, "use %"},
    {"XOR", NULL, "use <> between the two conditions"},
    {"INTO", "SELECT INTO", "save the answer with --format csv, and use promsel load"},
    {"FOR", "FOR UPDATE or FOR SYSTEM_TIME", "reads take no locks; give as_of to read the past"},
    {"TABLESAMPLE USING", NULL, "remove it; WHERE and LIMIT choose rows"},
    {"PIVOT UNPIVOT", NULL, "use aggregates with FILTER, or UNION ALL"},
    {"IGNORE RESPECT", "IGNORE NULLS or RESPECT NULLS", "aggregates always skip nulls"},
    {"PERCENT", "a LIMIT in percent", "give a number of rows"},
    {"FINAL PREWHERE SETTINGS", NULL, "remove it"},
    {"WITH", "WITH ROLLUP, WITH TIES or any other WITH", "remove it"},
    {"~ !~", "the operator ~", "use REGEXP or NOT REGEXP"},
    {"^ **", "a power operator (^ or **)", "use power(x, y)"},
    {"& | << >>", "a bit operator", "use arithmetic, AND and OR, or || to join texts"},
    {"&&", NULL, "use AND"},
    {"!", "the operator !", "use NOT"},
    {"<=>", NULL, "use IS NOT DISTINCT FROM"},
    {"->", "the operator ->", "name a nested field by its dotted path"},
    {"[", "a subscript or a list in brackets",
     "name a repeated field by its dotted path, use IN (...), or put a name in double quotes"},
    {"{", "a struct or a selector in braces", "put conditions in WHERE"},
    {"@", "a variable", "use a placeholder: ?, $1 or :name"},
    {"$$", "a dollar-quoted string", "use single quotes"},
    {"#", "a comment after #", "use --"},
    {0},
};

static const Refusal verbs[] = {
    {"WITH", NULL, "write one SELECT on one table"},
    {"INSERT UPDATE UPSERT MERGE REPLACE", NULL,
     "SQL only reads, so use promsel write or promsel load"},
    {"DELETE TRUNCATE", NULL, "SQL only reads, so use promsel delete"},
    {"CREATE", NULL, "SQL only reads, so use promsel create or promsel load"},
    {"ALTER RENAME", NULL, "SQL only reads, so use promsel alter"},
    {"DROP", NULL, "SQL only reads, so use promsel drop"},
    {"COPY LOAD IMPORT EXPORT", NULL, "use promsel load, or save an answer with --format csv"},
    {"VACUUM OPTIMIZE", NULL, "use promsel compact"},
    {"BEGIN START COMMIT ROLLBACK SAVEPOINT", "a transaction",
     "each statement reads one version, and so does a batch"},
    {"PREPARE EXECUTE", NULL, "send the statement together with its parameters"},
    {"FROM TABLE", "a statement without SELECT", "write SELECT * FROM the table"},
    {"VALUES", NULL, "use SELECT without FROM, and UNION ALL"},
    {"SET RESET USE PRAGMA CALL GRANT REVOKE ATTACH ANALYZE SUMMARIZE PIVOT UNPIVOT", NULL,
     "the statements are SELECT, EXPLAIN, SHOW TABLES and DESCRIBE"},
    {0},
};

PsSqlNode *ps_sql_fail(PsSqlParser *parser, PsPlace place, PsError code, const char *format, ...) {
  if (parser->error == NULL) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    ps_place_set_error(place, &parser->error, code, "%s", message);
    parser->token = parser->next = (PsSqlToken){.start = place.end, .end = place.end};
  }
  return ps_sql_leaf(parser, PS_SQL_NULL, place, NULL);
}

PsSqlNode *ps_sql_refuse(PsSqlParser *parser, PsPlace place, const char *feature,
                         const char *remedy) {
  return ps_sql_fail(parser, place, PS_ERROR_UNSUPPORTED, "%s is not supported; %s", feature,
                     remedy);
}

PsSqlNode *ps_sql_refuse_subquery(PsSqlParser *parser, PsPlace place) {
  return ps_sql_refuse(parser, place, "a subquery",
                       "run it first, and give its answer as parameters");
}

static const Refusal *find_refusal(const PsSqlParser *parser, PsSqlToken token,
                                   const Refusal *refusals) {
  for (const Refusal *refusal = refusals; refusal->tokens != NULL; refusal++)
    if (ps_sql_is_among(parser, token, refusal->tokens)) return refusal;
  return NULL;
}

static gpointer index_sequels(G_GNUC_UNUSED gpointer data) {
  GHashTable *index = g_hash_table_new(g_str_hash, g_str_equal);
  for (const Refusal *refusal = sequels; refusal->tokens != NULL; refusal++) {
    g_autofree char **tokens = g_strsplit(refusal->tokens, " ", -1);
    for (char **token = tokens; *token != NULL; token++) g_hash_table_add(index, *token);
  }
  return index;
}

/* Every alias without AS comes here, so it must be quick. */
gboolean ps_sql_is_refused(const PsSqlParser *parser, PsSqlToken token) {
  static GOnce once = G_ONCE_INIT;
  char capitals[MAX_REFUSED_BYTES + 1] = "";
  if (token.end - token.start > MAX_REFUSED_BYTES) return FALSE;
  for (guint32 at = token.start; at < token.end; at++)
    capitals[at - token.start] = g_ascii_toupper(parser->text[at]);
  return g_hash_table_contains(g_once(&once, index_sequels, NULL), capitals);
}

static PsSqlNode *refuse_token(PsSqlParser *parser, const Refusal *refusal) {
  PsPlace place = ps_sql_place(parser, parser->token);
  g_autofree char *token = g_ascii_strup(parser->text + place.start, place.end - place.start);
  return ps_sql_refuse(parser, place, refusal->feature != NULL ? refusal->feature : token,
                       refusal->remedy);
}

/* Returns: (transfer full): the start of the current token's first line. */
static char *show_token(const PsSqlParser *parser) {
  const char *start = parser->text + parser->token.start, *end = start;
  const char *limit = parser->text + parser->token.end;
  for (guint n = 0; n < MAX_SHOWN_CHARACTERS && end < limit && !g_ascii_iscntrl(*end); n++)
    end = g_utf8_next_char(end);
  return g_strdup_printf("%.*s%s", (int)(end - start), start, end < limit ? "..." : "");
}

static PsSqlNode *blame_unclosed(PsSqlParser *parser, PsPlace place) {
  const char *opening = strpbrk(parser->text + place.start, "'\"`/");
  const char *message =
      *opening == '/' ? "this comment is never closed; end it with */"
      : *opening == '\''
          ? "this text is never closed; end it with ', and write '' for a quote within it"
          : "this name is never closed; end it with the quote that began it";
  return ps_sql_fail(parser, place, PS_ERROR_INVALID_ARGUMENT, "%s", message);
}

static PsSqlNode *blame_stray(PsSqlParser *parser, PsPlace place) {
  gunichar character = g_utf8_get_char(parser->text + place.start);
  if (g_utf8_strchr("‘’‚“”„", -1, character) != NULL)
    return ps_sql_fail(
        parser, place, PS_ERROR_INVALID_ARGUMENT,
        "this is a curly quote, as word processors make; type ' around text, and \" around a name");
  gunichar plain = 0;
  if (g_unichar_iswide(character) && g_unichar_fully_decompose(character, TRUE, &plain, 1) == 1 &&
      plain < 0x80)
    return ps_sql_fail(parser, place, PS_ERROR_INVALID_ARGUMENT,
                       "this is a full-width character; type %c instead", (char)plain);
  g_autofree char *shown =
      g_unichar_isgraph(character) ? show_token(parser) : g_strdup_printf("U+%04X", character);
  return ps_sql_fail(
      parser, place, PS_ERROR_INVALID_ARGUMENT,
      "%s has no meaning in SQL; remove it, or put the name that has it in double quotes", shown);
}

static PsSqlNode *blame_number(PsSqlParser *parser, PsPlace place) {
  const char *number = parser->text + place.start;
  if (number[0] == '0' && strchr("xXbBoO", number[1]) != NULL)
    return ps_sql_refuse(parser, place, "a hexadecimal, binary or octal number",
                         "write it in decimal");
  const char *after_digits = number + strspn(number, G_CSET_DIGITS ".");
  if (after_digits[0] == '_' && g_ascii_isdigit(after_digits[1]))
    return ps_sql_refuse(parser, place, "_ in a number",
                         "write only its digits, or put a name in double quotes");
  g_autofree char *shown = show_token(parser);
  return ps_sql_fail(
      parser, place, PS_ERROR_UNSUPPORTED,
      "%s is neither a number nor a name; add a space, or put the name in double quotes", shown);
}

PsSqlNode *ps_sql_unexpected(PsSqlParser *parser, const char *wanted) {
  PsPlace place = ps_sql_place(parser, parser->token);
  const Refusal *refusal = find_refusal(parser, parser->token, sequels);
  if (refusal != NULL) return refuse_token(parser, refusal);
  switch (parser->token.kind) {
    case PS_TOKEN_END:
      place.start = place.end = parser->previous.end;
      return ps_sql_fail(parser, place, PS_ERROR_INVALID_ARGUMENT,
                         "expected %s, but the statement ends", wanted);
    case PS_TOKEN_UNCLOSED:
      return blame_unclosed(parser, place);
    case PS_TOKEN_STRAY:
      return blame_stray(parser, place);
    case PS_TOKEN_BAD_NUMBER:
      return blame_number(parser, place);
    case PS_TOKEN_PREFIXED_STRING:
      return ps_sql_refuse(parser, place, "a string with a prefix, such as E'...' or X'...',",
                           "write the characters themselves in plain quotes, or use a parameter");
    default: {
      g_autofree char *shown = show_token(parser);
      return ps_sql_fail(parser, place, PS_ERROR_INVALID_ARGUMENT, "expected %s, not %s", wanted,
                         shown);
    }
  }
}

PsSqlNode *ps_sql_unexpected_name(PsSqlParser *parser, const char *wanted) {
  if (parser->token.keyword < PS_RESERVED_WORDS_START) return ps_sql_unexpected(parser, wanted);
  g_autofree char *word = show_token(parser);
  return ps_sql_fail(parser, ps_sql_place(parser, parser->token), PS_ERROR_INVALID_ARGUMENT,
                     "expected %s, not the reserved word %s; if it is a name, quote it: \"%s\"",
                     wanted, word, word);
}

void ps_sql_unexpected_verb(PsSqlParser *parser) {
  const Refusal *refusal = find_refusal(parser, parser->token, verbs);
  if (refusal != NULL)
    refuse_token(parser, refusal);
  else
    ps_sql_unexpected(
        parser, parser->previous.end == 0 ? "SELECT, EXPLAIN, SHOW TABLES or DESCRIBE" : "SELECT");
}
