/* The filter language:
 *
 *   any  = all {"OR" all}
 *   all  = term {"AND" term}
 *   term = "SKIP" term | "WHILE" term | "(" any ")" | name "(" {argument} ")" */
#include "compute/cells/filters/ps-filter-call.h"
#include "compute/cells/filters/ps-filter-kinds.h"

enum { END = -1, EXCERPT_BYTES = 30 };

typedef struct {
  PsCellFilter *owner;
  PsBlob text;
  gsize at;     /* after a failure, its place */
  guint8 *room; /* for one call's arguments; as long as @text */
  guint depth;
  gboolean ends_in_two_wrappers; /* the last term, as in SKIP WHILE x */
  GError **error;
} Parser;

static gboolean refuse(Parser *parser, const char *message) {
  return ps_cell_fail(parser->error, PS_CELL_ERROR_ILLEGAL_ARGUMENT, "%s", message);
}

static PsFilterNode *fail(Parser *parser, const char *message) {
  refuse(parser, message);
  return NULL;
}

static int byte_at(const Parser *parser, gsize at) {
  return at < parser->text.length ? parser->text.bytes[at] : END;
}

static gboolean is_space(int byte) {
  return byte != END && g_ascii_isspace(byte);
}

/* Returns: the next byte that is not a space. */
static int peek(Parser *parser) {
  while (is_space(byte_at(parser, parser->at))) parser->at++;
  return byte_at(parser, parser->at);
}

static gboolean accept(Parser *parser, char sign) {
  if (peek(parser) != sign) return FALSE;
  parser->at++;
  return TRUE;
}

static PsBlob peek_word(Parser *parser) {
  if (peek(parser) == END) return (PsBlob){0};
  gsize end = parser->at;
  while (end < parser->text.length && g_ascii_isalnum(parser->text.bytes[end])) end++;
  return (PsBlob){parser->text.bytes + parser->at, end - parser->at};
}

static gboolean accept_word(Parser *parser, const char *word) {
  if (!ps_blob_equal(peek_word(parser), ps_blob_of_text(word))) return FALSE;
  parser->at += strlen(word);
  return TRUE;
}

static gboolean is_in_any_case(PsBlob word, const char *keyword) {
  return word.length == strlen(keyword) &&
         g_ascii_strncasecmp((const char *)word.bytes, keyword, word.length) == 0;
}

static gboolean ends_argument(int byte) {
  return byte == END || byte == ',' || byte == ')' || is_space(byte);
}

/* Undoubles the quotes into @room, and moves that on. */
static gboolean read_quoted(Parser *parser, guint8 **room) {
  gsize at = parser->at + 1;
  for (; byte_at(parser, at) != '\'' || byte_at(parser, ++at) == '\''; at++) {
    if (at == parser->text.length)
      return refuse(parser, "the quote is never closed; add ', and write '' for one within text");
    *(*room)++ = parser->text.bytes[at];
  }
  parser->at = at;
  return ends_argument(byte_at(parser, at)) ||
         refuse(parser, "a comma or ) must follow text; write '' for a quote within it");
}

/* After the parenthesis. */
static gboolean read_arguments(Parser *parser, GArray *arguments) {
  guint8 *room = parser->room;
  while (!accept(parser, ')')) {
    if (accept(parser, ',')) continue;
    int first = peek(parser);
    if (first == END) return refuse(parser, "the arguments are never closed; add )");
    if (first == '"') return refuse(parser, "text takes single quotes; write ' for \"");
    PsFilterArgument argument = {.text.bytes = room, .is_quoted = first == '\'', .at = parser->at};
    if (argument.is_quoted && !read_quoted(parser, &room)) return FALSE;
    while (!ends_argument(byte_at(parser, parser->at))) *room++ = parser->text.bytes[parser->at++];
    argument.text.length = room - argument.text.bytes;
    g_array_append_val(arguments, argument);
  }
  return TRUE;
}

static PsFilterNode *parse_call(Parser *parser) {
  PsBlob name = peek_word(parser);
  if (is_in_any_case(name, "SKIP") || is_in_any_case(name, "WHILE"))
    return fail(parser, "keywords are in capitals; write SKIP or WHILE");
  if (is_in_any_case(name, "NOT"))
    return fail(parser, "there is no NOT; use the opposite operator, such as !=");
  if (name.length == 0 || is_in_any_case(name, "AND") || is_in_any_case(name, "OR"))
    return fail(parser, "a filter is missing; write one such as PrefixFilter('a')");
  PsFilterCall call = {.owner = parser->owner, .name = name, .at = parser->at};
  parser->at += name.length;
  if (!accept(parser, '('))
    return fail(parser, "a filter's name needs ( after it, even with no arguments");
  g_autoptr(GArray) arguments = g_array_new(FALSE, FALSE, sizeof(PsFilterArgument));
  if (!read_arguments(parser, arguments)) return NULL;
  call.arguments = (const PsFilterArgument *)arguments->data;
  call.n_arguments = arguments->len;
  PsFilterNode *filter = ps_filter_call(&call, parser->error);
  if (filter == NULL) parser->at = call.at;
  return filter;
}

static PsFilterNode *fail_after_term(Parser *parser) {
  PsBlob word = peek_word(parser);
  if (peek(parser) == ')') return fail(parser, "this ) closes nothing; remove it");
  if (is_in_any_case(word, "AND") || is_in_any_case(word, "OR"))
    return fail(parser, "keywords are in capitals; write AND or OR");
  return fail(parser, "the filter before this is complete; join filters with AND or OR");
}

static PsFilterNode *parse_any(Parser *parser);

/* After the parenthesis. As in HBase, the end of the text closes it too. */
static PsFilterNode *parse_group(Parser *parser) {
  PsFilterNode *filter = parse_any(parser);
  if (filter == NULL || peek(parser) == END) return filter;
  if (peek(parser) != ')') return fail_after_term(parser);
  if (parser->ends_in_two_wrappers)
    return fail(parser,
                "HBase loses one of two SKIPs or WHILEs in a row before a ); write "
                "SKIP (WHILE ...)");
  parser->at++;
  return filter;
}

static PsFilterNode *parse_term(Parser *parser, guint n_wrappers) {
  if (++parser->depth > PS_MAX_FILTER_DEPTH)
    return fail(parser, "filters are nested too deeply; write A OR B OR C, not (A OR B) OR C");
  PsFilterNode *filter;
  gboolean is_skip = accept_word(parser, "SKIP");
  if (is_skip || accept_word(parser, "WHILE")) {
    filter = parse_term(parser, n_wrappers + 1);
    if (filter != NULL)
      filter = (is_skip ? ps_filter_skip : ps_filter_while)(parser->owner, filter);
  } else {
    filter = accept(parser, '(') ? parse_group(parser) : parse_call(parser);
    parser->ends_in_two_wrappers = n_wrappers >= 2;
  }
  parser->depth--;
  return filter;
}

static PsFilterNode *parse_list(Parser *parser, gboolean is_any) {
  g_autoptr(GPtrArray) parts = g_ptr_array_new();
  do {
    PsFilterNode *part = is_any ? parse_list(parser, FALSE) : parse_term(parser, 0);
    if (part == NULL) return NULL;
    g_ptr_array_add(parts, part);
  } while (accept_word(parser, is_any ? "OR" : "AND"));
  if (parts->len == 1) return parts->pdata[0];
  return (is_any ? ps_filter_any_of : ps_filter_all_of)(parser->owner,
                                                        (PsFilterNode **)parts->pdata, parts->len);
}

static PsFilterNode *parse_any(Parser *parser) {
  return parse_list(parser, TRUE);
}

static void point_at_failure(const Parser *parser) {
  gsize n_left = parser->text.length - parser->at;
  if (n_left == 0) {
    g_prefix_error(parser->error, "Incorrect filter string, at its end: ");
    return;
  }
  g_autofree char *excerpt =
      ps_blob_printable((PsBlob){parser->text.bytes + parser->at, MIN(n_left, EXCERPT_BYTES)});
  g_prefix_error(parser->error, "Incorrect filter string, at byte %zu (%s%s): ", parser->at + 1,
                 excerpt, n_left > EXCERPT_BYTES ? "..." : "");
}

PsCellFilter *ps_cell_filter_parse(PsBlob text, GError **error) {
  if (!ps_filter_check_length(text, error)) return NULL;
  g_autoptr(PsCellFilter) filter = ps_cell_filter_new();
  filter->source = ps_cell_filter_keep(filter, text);
  g_autofree guint8 *room = g_malloc(text.length + 1);
  Parser parser = {.owner = filter, .text = text, .room = room, .error = error};
  filter->root = parse_any(&parser);
  if (filter->root != NULL && peek(&parser) != END) filter->root = fail_after_term(&parser);
  if (filter->root != NULL) return g_steal_pointer(&filter);
  point_at_failure(&parser);
  return NULL;
}
