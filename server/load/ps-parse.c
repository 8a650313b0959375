#include "server/load/ps-parse.h"

#include "server/load/ps-csv.h"
#include "server/load/ps-jsonl.h"
#include "storage/value/ps-words.h"

typedef struct {
  const PsPassage *passage;
  PsSheet *sheet;
  PsJsonl *jsonl;
  GString *unescaped;
  guint n_names;
  gboolean has_given_names, ignores_quotes;
  gsize header_length;
  guint64 max_faults;
  PsLines lines;
} Parser;

static PsSpan span_of(const Parser *parser, guint32 line, const char *start, const char *end) {
  return (PsSpan){line, (guint32)(start - parser->passage->text->str), (guint32)(end - start)};
}

static gboolean is_blank(const char *at, const char *end) {
  while (at < end && (g_ascii_isspace(*at) || *at == '\0')) at++;
  return at == end;
}

/* Returns: FALSE if the line is no record. */
static gboolean read_json_line(Parser *parser, const char *at, const char *end) {
  if (parser->passage->input->is_labelled) {
    const char *tab = memchr(at, '\t', (gsize)(end - at));
    if (tab == at) return FALSE;
    if (tab != NULL) at = tab + 1;
    if (*at != '{') {
      ps_sheet_fail(parser->sheet, "%.*s", (int)(end - at), at);
      return TRUE;
    }
  }
  if (is_blank(at, end)) return FALSE;
  ps_jsonl_read(parser->jsonl, NULL, at, (gsize)(end - at));
  return TRUE;
}

static void parse_json_lines(Parser *parser, const char *at, const char *end) {
  while (at < end && parser->sheet->faults->len <= parser->max_faults) {
    const char *line_end = ps_line_end(at, end);
    if (read_json_line(parser, at, line_end))
      ps_sheet_end_record(parser->sheet, span_of(parser, parser->lines.count, at, line_end));
    parser->lines.count += line_end < end;
    at = ps_next_line(line_end, end);
  }
}

/* Whether this is the file's last row, with a label such as Total and otherwise only numbers. */
static gboolean is_row_of_totals(const Parser *parser, const PsCsv *csv) {
  if (!parser->passage->is_last) return FALSE;
  for (const char *at = csv->at; at < csv->end; at++)
    if (*at != csv->delimiter && *at != '"' && !g_ascii_isspace(*at)) return FALSE;
  g_auto(GStrv) cells = ps_csv_texts(csv);
  char **cell = cells;
  while (*cell != NULL && **cell == '\0') cell++;
  if (*cell == NULL || !g_regex_match_simple("^((grand )?totals?|sum|summe|gesamt|合计|总计):?$",
                                             *cell, G_REGEX_CASELESS, 0))
    return FALSE;
  guint n_numbers = 0;
  for (PsNumber number; *++cell != NULL; n_numbers += **cell != '\0')
    if (**cell != '\0' && !ps_number_parse(*cell, '.', &number) &&
        !ps_number_parse(*cell, ',', &number))
      return FALSE;
  return n_numbers > 0;
}

static gboolean check_row(const Parser *parser, const PsCsv *csv) {
  const PsDialect *dialect = parser->passage->dialect;
  if (csv->has_broken_quote)
    return ps_sheet_fail(
        parser->sheet,
        "the quote that opens field %u does not close at the field's end; close "
        "it and double any quote inside, or make quotes plain text with --quoting off",
        csv->n_fields);
  gboolean is_too_wide = csv->n_fields > dialect->max_fields;
  for (guint i = parser->n_names; i < csv->n_fields && !is_too_wide; i++)
    is_too_wide = !is_blank(csv->fields[i].text, csv->fields[i].text + csv->fields[i].length);
  const char *remedy =
      is_too_wide
          ? "quote any value that holds the delimiter, or name the right one with --delimiter"
          : "complete it, or check that the file is whole";
  if (is_too_wide || csv->n_fields < parser->n_names)
    return ps_sheet_fail(parser->sheet, "the row has %u field%s for %u column%s%s; %s",
                         csv->n_fields, ps_plural(csv->n_fields), parser->n_names,
                         ps_plural(parser->n_names), parser->has_given_names ? " in --columns" : "",
                         remedy);
  if (dialect->header != NULL && (gsize)(csv->record_end - csv->record) == parser->header_length &&
      memcmp(csv->record, dialect->header, parser->header_length) == 0)
    return ps_sheet_fail(parser->sheet,
                         "the header is repeated; name each file instead of joining them");
  return !is_row_of_totals(parser, csv) ||
         ps_sheet_fail(parser->sheet,
                       "the last row looks like totals, which would double every sum; remove it "
                       "or, if it is a record, move it up");
}

static gboolean holds_json(const PsSheetColumn *column, const char *text, gsize length) {
  if (length < 2) return FALSE;
  if (column->shape & PS_SHAPE_PAIRS) return *text == '{';
  return column->separator != NULL && *text == '[' && (text[1] == '"' || text[1] == ']');
}

static gboolean add_field(Parser *parser, PsSheetColumn *column, const PsField *field) {
  const char *text = field->text;
  gsize length = field->length;
  if (G_UNLIKELY(field->has_doubled_quotes)) {
    ps_field_unescape(field, parser->unescaped);
    text = parser->unescaped->str;
    length = parser->unescaped->len;
  }
  if (G_LIKELY(!(column->shape & (PS_SHAPE_MULTI | PS_SHAPE_PAIRS))))
    return ps_sheet_add_value(parser->sheet, column, PS_CELL_BARE, text, length, field->is_quoted);
  if (holds_json(column, text, length)) return ps_jsonl_read(parser->jsonl, column, text, length);
  return ps_sheet_add(parser->sheet, column, PS_CELL_BARE, text, length, field->is_quoted);
}

static gboolean quotes_everything(const PsCsv *csv, guint n_names) {
  for (guint i = 0; i < n_names; i++)
    if (!csv->fields[i].is_quoted) return FALSE;
  return n_names > 1;
}

static void parse_table(Parser *parser, const char *start, const char *end) {
  const PsDialect *dialect = parser->passage->dialect;
  PsSheet *sheet = parser->sheet;
  g_auto(PsCsv) csv;
  ps_csv_init(&csv, start, (gsize)(end - start), dialect->delimiter, dialect->max_fields);
  csv.ignores_quotes = parser->ignores_quotes;
  csv.n_lines = parser->lines.count;
  for (guint32 line = csv.n_lines; sheet->faults->len <= parser->max_faults && ps_csv_next(&csv);
       line = csv.n_lines) {
    if (ps_csv_is_blank(&csv)) continue;
    gboolean may_span_lines = csv.n_lines - line > 1 || csv.at == end;
    if (G_UNLIKELY(may_span_lines) && parser->lines.n_swallowed == 0) {
      parser->lines.swallower = line;
      parser->lines.n_swallowed = ps_csv_swallowed_lines(&csv, parser->n_names);
    }
    gboolean is_sound = check_row(parser, &csv);
    sheet->quotes_everything = is_sound && quotes_everything(&csv, parser->n_names);
    for (guint i = 0; is_sound && i < parser->n_names; i++)
      is_sound = add_field(parser, sheet->columns->pdata[i], &csv.fields[i]);
    ps_sheet_end_record(sheet, span_of(parser, line, csv.record, csv.record_end));
  }
  parser->lines.count = csv.n_lines;
}

PsSheet *ps_parse_passage(const PsPassage *passage, const PsLoadOptions *options, PsLines *lines,
                          GError **error) {
  const PsDialect *dialect = passage->dialect;
  g_autoptr(PsSheet) sheet = ps_sheet_new(options);
  if (!ps_sheet_add_header(sheet, dialect->names, error) ||
      !ps_sheet_set_constants(sheet, passage->input, error))
    return NULL;

  const char *text = passage->text->str, *start = text + passage->start;
  const char *end = text + passage->text->len;
  sheet->is_ascii = ps_is_plain_ascii(start, (gsize)(end - start));
  g_autoptr(PsJsonl) jsonl = ps_jsonl_new(sheet);
  g_autoptr(GString) unescaped = g_string_new(NULL);
  Parser parser = {
      .passage = passage,
      .sheet = sheet,
      .jsonl = jsonl,
      .unescaped = unescaped,
      .n_names = g_strv_length(dialect->names),
      .has_given_names = ps_option_text(options, PS_OPTION_COLUMNS) != NULL,
      .header_length = dialect->header != NULL ? strlen(dialect->header) : 0,
      .max_faults = ps_option_number(options, PS_OPTION_MAX_REJECTS, 0),
      .ignores_quotes = ps_option_ignores_quotes(options),
      .lines.count = ps_count_line_ends(text, start),
  };
  (dialect->delimiter != 0 ? parse_table : parse_json_lines)(&parser, start, end);
  *lines = parser.lines;
  return g_steal_pointer(&sheet);
}
