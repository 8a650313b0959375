#include "server/load/ps-jsonl.h"

#include <yajl/yajl_parse.h>

struct PsJsonl {
  PsSheet *sheet;
  yajl_handle parser;    /* kept from line to line, until one fails */
  PsSheetColumn *column; /* that the next value belongs to */
  guint depth;
  gboolean is_in_array, is_in_pairs;
  gboolean is_complete;
  /* An object that --pairs does not name is passed over, and the advice to name it is kept for the
   * end of the line: worse may follow, which that would not cure. */
  gboolean is_passing_over;
  GString *advice;
};

static gboolean begin_value(PsJsonl *jsonl) {
  if (!jsonl->is_complete && jsonl->column != NULL) return TRUE;
  ps_sheet_fail(jsonl->sheet, "%s; put one on each line",
                jsonl->is_complete ? "more follows the JSON value" : "this is not a JSON object");
  return FALSE;
}

static int on_null(void *context) {
  return begin_value(context);
}

static int add_scalar(PsJsonl *jsonl, PsCellKind kind, const char *text, gsize length) {
  if (!begin_value(jsonl)) return FALSE;
  if (jsonl->is_passing_over) return TRUE;
  gboolean is_one_value = jsonl->is_in_array && !(jsonl->column->shape & PS_SHAPE_PAIRS);
  return (is_one_value ? ps_sheet_add_value : ps_sheet_add)(jsonl->sheet, jsonl->column, kind, text,
                                                            length, TRUE);
}

static int on_boolean(void *context, int truth) {
  const char *text = truth ? "true" : "false";
  return add_scalar(context, PS_CELL_BARE, text, strlen(text));
}

static int on_number(void *context, const char *digits, size_t length) {
  if (memchr(digits, 'E', length) == NULL)
    return add_scalar(context, PS_CELL_NUMBER, digits, length);
  g_autofree char *lower = g_ascii_strdown(digits, (gssize)length); /* else 12E3 would be a code */
  return add_scalar(context, PS_CELL_NUMBER, lower, length);
}

static int on_string(void *context, const unsigned char *text, size_t length) {
  return add_scalar(context, PS_CELL_STRING, (const char *)text, length);
}

static int fail_nested(PsJsonl *jsonl, const char *what) {
  return ps_sheet_fail(
      jsonl->sheet,
      "\"%s\" holds %s, but records must be flat; flatten or remove it first, as jq can",
      jsonl->column->name, what);
}

static void advise_pairs(PsJsonl *jsonl) {
  if (jsonl->advice->len == 0)
    g_string_printf(jsonl->advice,
                    "\"%s\" holds an object, but records must be flat; make a column of each "
                    "of its members with",
                    jsonl->column->name);
  g_string_append_printf(jsonl->advice, " --pairs %s", jsonl->column->name);
}

static int on_object(void *context) {
  PsJsonl *jsonl = context;
  gboolean is_record = jsonl->depth++ == 0 && jsonl->column == NULL && !jsonl->is_complete;
  if (is_record) return TRUE;
  if (!begin_value(jsonl)) return FALSE;
  if (jsonl->is_in_array) return fail_nested(jsonl, "an array of objects");
  if (jsonl->is_in_pairs) return fail_nested(jsonl, "an object within an object");
  jsonl->is_in_pairs = TRUE;
  jsonl->is_passing_over = !(jsonl->column->shape & PS_SHAPE_PAIRS);
  if (jsonl->is_passing_over) advise_pairs(jsonl);
  return TRUE;
}

static int on_key(void *context, const unsigned char *name, size_t length) {
  PsJsonl *jsonl = context;
  if (jsonl->is_passing_over) return TRUE;
  jsonl->column = ps_sheet_column(jsonl->sheet, (const char *)name, length, jsonl->is_in_pairs);
  return jsonl->column != NULL;
}

static int on_array(void *context) {
  PsJsonl *jsonl = context;
  if (!begin_value(jsonl)) return FALSE;
  if (jsonl->is_in_array) return fail_nested(jsonl, "an array of arrays");
  if (!jsonl->is_passing_over) jsonl->column->shape |= PS_SHAPE_MULTI | PS_SHAPE_SPLIT;
  jsonl->is_in_array = TRUE;
  jsonl->depth++;
  return TRUE;
}

static int on_end(void *context) {
  PsJsonl *jsonl = context;
  if (!jsonl->is_in_array) jsonl->is_in_pairs = jsonl->is_passing_over = FALSE;
  jsonl->is_in_array = FALSE;
  jsonl->is_complete = --jsonl->depth == 0;
  return TRUE;
}

PsJsonl *ps_jsonl_new(PsSheet *sheet) {
  PsJsonl *jsonl = g_new0(PsJsonl, 1);
  jsonl->sheet = sheet;
  jsonl->advice = g_string_new(NULL);
  return jsonl;
}

void ps_jsonl_free(PsJsonl *jsonl) {
  g_clear_pointer(&jsonl->parser, yajl_free);
  g_string_free(jsonl->advice, TRUE);
  g_free(jsonl);
}

static yajl_handle parser_new(PsJsonl *jsonl) {
  static const yajl_callbacks callbacks = {
      .yajl_null = on_null,
      .yajl_boolean = on_boolean,
      .yajl_number = on_number,
      .yajl_string = on_string,
      .yajl_start_map = on_object,
      .yajl_map_key = on_key,
      .yajl_end_map = on_end,
      .yajl_start_array = on_array,
      .yajl_end_array = on_end,
  };
  yajl_handle parser = yajl_alloc(&callbacks, NULL, jsonl);
  yajl_config(parser, yajl_allow_multiple_values, 1);
  yajl_config(parser, yajl_dont_validate_strings, 1); /* the sheet is stricter */
  return parser;
}

static void fail_syntax(PsJsonl *jsonl) {
  g_autofree char *where = jsonl->column != NULL && !jsonl->is_complete
                               ? g_strdup_printf(" at or after \"%s\"", jsonl->column->name)
                               : g_strdup("");
  unsigned char *cause = yajl_get_error(jsonl->parser, FALSE, NULL, 0);
  ps_sheet_fail(jsonl->sheet, "this is not valid JSON%s (%s); correct it", where,
                g_strchomp((char *)cause));
  yajl_free_error(jsonl->parser, cause);
}

gboolean ps_jsonl_read(PsJsonl *jsonl, PsSheetColumn *column, const char *text, gsize length) {
  *jsonl = (PsJsonl){.sheet = jsonl->sheet,
                     .parser = jsonl->parser,
                     .column = column,
                     .advice = g_string_truncate(jsonl->advice, 0)};
  if (jsonl->parser == NULL) jsonl->parser = parser_new(jsonl);
  /* An escape can spell anything in ASCII. */
  gboolean is_ascii = jsonl->sheet->is_ascii;
  jsonl->sheet->is_ascii = is_ascii && memchr(text, '\\', length) == NULL;
  /* The line end makes the parser act on a token that it would hold back for the next line. */
  yajl_status status = yajl_parse(jsonl->parser, (const unsigned char *)text, length);
  if (status == yajl_status_ok) status = yajl_parse(jsonl->parser, (const unsigned char *)"\n", 1);
  jsonl->sheet->is_ascii = is_ascii;
  if (status == yajl_status_ok && jsonl->is_complete)
    return jsonl->advice->len == 0 || ps_sheet_fail(jsonl->sheet, "%s", jsonl->advice->str);

  if (status == yajl_status_error) fail_syntax(jsonl);
  g_clear_pointer(&jsonl->parser, yajl_free);
  return ps_sheet_fail(jsonl->sheet,
                       "the JSON is cut short; put a whole object on each line, as jq -c does");
}
