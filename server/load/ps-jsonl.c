#include "server/load/ps-jsonl.h"

#include <yajl/yajl_parse.h>

/* An object or array that is open; or, at the bottom, what is around them all. */
typedef struct {
  PsSheetColumn *column; /* that the next value belongs to */
  PsSheetColumn *group;  /* of an object's keys; NULL at the top */
  const char *start;     /* of an array */
  gboolean is_array, is_in_pairs;
  gboolean has_groups; /* among an array's items */
} Frame;

/* A field takes an array and an object. Then come the bottom, the record, and pairs with an array.
 */
enum { MAX_FRAMES = 2 * PS_MAX_DEPTH + 4 };

struct PsJsonl {
  PsSheet *sheet;
  yajl_handle parser; /* kept from line to line, until one fails */
  const char *text;
  Frame frames[MAX_FRAMES], *top;
  gboolean is_complete;
  const char *whole_start; /* of the group that is being kept whole, */
  gsize n_open_in_whole;   /* and its open objects and arrays, which have no frames */
};

static gboolean begin_value(PsJsonl *jsonl) {
  if (!jsonl->is_complete && jsonl->top->column != NULL) return TRUE;
  ps_sheet_fail(jsonl->sheet, "%s; put one on each line",
                jsonl->is_complete ? "more follows the JSON value" : "this is not a JSON object");
  return FALSE;
}

static int on_null(void *context) {
  PsJsonl *jsonl = context;
  if (!begin_value(jsonl)) return FALSE;
  if (jsonl->n_open_in_whole == 0) ps_sheet_add_null(jsonl->sheet, jsonl->top->column);
  return TRUE;
}

static int add_scalar(PsJsonl *jsonl, PsCellKind kind, const char *text, gsize length) {
  if (!begin_value(jsonl)) return FALSE;
  if (jsonl->n_open_in_whole > 0) return TRUE;
  PsSheetColumn *column = jsonl->top->column;
  gboolean is_one_value = jsonl->top->is_array && !(column->shape & PS_SHAPE_PAIRS);
  return (is_one_value ? ps_sheet_add_value : ps_sheet_add)(jsonl->sheet, column, kind, text,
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

/* Returns: where the bracket is that the parser has just read. */
static const char *bracket(const PsJsonl *jsonl) {
  return jsonl->text + yajl_get_bytes_consumed(jsonl->parser) - 1;
}

static int push(PsJsonl *jsonl, Frame frame) {
  *++jsonl->top = frame;
  return TRUE;
}

static gboolean holds_pairs(const Frame *frame) {
  return frame->is_in_pairs || frame->column->shape & PS_SHAPE_PAIRS;
}

static int fail_in_pairs(PsJsonl *jsonl, const char *what) {
  return ps_sheet_fail(jsonl->sheet,
                       "\"%s\" holds %s, but pairs must be flat; flatten it first, as jq can, or "
                       "load a new table without --pairs",
                       jsonl->top->column->name, what);
}

/* The array that is open, if one is, turns out to be part of the group. */
static int begin_whole(PsJsonl *jsonl) {
  gboolean is_in_array = jsonl->top->is_array;
  jsonl->whole_start = is_in_array ? jsonl->top->start : bracket(jsonl);
  if (is_in_array) jsonl->top--;
  jsonl->n_open_in_whole = is_in_array ? 2 : 1;
  return TRUE;
}

static void note_item(Frame *frame, PsSheetColumn *group) {
  if (frame->is_array) group->shape |= PS_SHAPE_MULTI;
  frame->has_groups = TRUE;
}

static int on_object(void *context) {
  PsJsonl *jsonl = context;
  Frame *top = jsonl->top;
  if (jsonl->n_open_in_whole > 0) return ++jsonl->n_open_in_whole > 0;
  if (top->column == NULL && !jsonl->is_complete) return push(jsonl, (Frame){0});
  if (!begin_value(jsonl)) return FALSE;
  if (holds_pairs(top)) {
    if (top->is_array) return fail_in_pairs(jsonl, "an array of objects");
    if (top->is_in_pairs) return fail_in_pairs(jsonl, "an object within an object");
    return push(jsonl, (Frame){top->column, top->column->parent, .is_in_pairs = TRUE});
  }
  if (jsonl->sheet->options->keeps_groups_whole) return begin_whole(jsonl);
  PsSheetColumn *group = ps_sheet_add_object(jsonl->sheet, top->column);
  note_item(top, group);
  return push(jsonl, (Frame){top->column, .group = group});
}

static int on_key(void *context, const unsigned char *name, size_t length) {
  PsJsonl *jsonl = context;
  Frame *top = jsonl->top;
  if (jsonl->n_open_in_whole > 0) return TRUE;
  top->column =
      ps_sheet_column(jsonl->sheet, top->group, (const char *)name, length, top->is_in_pairs);
  return top->column != NULL;
}

static int on_array(void *context) {
  PsJsonl *jsonl = context;
  Frame *top = jsonl->top;
  if (jsonl->n_open_in_whole > 0) return ++jsonl->n_open_in_whole > 0;
  if (!begin_value(jsonl)) return FALSE;
  PsSheetColumn *column = top->column;
  if (top->is_array) {
    if (holds_pairs(top)) return fail_in_pairs(jsonl, "an array of arrays");
    if (jsonl->sheet->options->keeps_groups_whole) return begin_whole(jsonl);
    column = ps_sheet_add_array(jsonl->sheet, column);
    if (column == NULL) return FALSE;
    note_item(top, column->parent);
  }
  column->shape |= PS_SHAPE_SPLIT;
  ps_sheet_add_null(jsonl->sheet, column); /* in case it is empty */
  return push(jsonl, (Frame){column, .start = bracket(jsonl), .is_array = TRUE,
                             .is_in_pairs = top->is_in_pairs});
}

static int on_end(void *context) {
  PsJsonl *jsonl = context;
  if (jsonl->n_open_in_whole == 0) {
    const Frame *ended = jsonl->top--;
    if (ended->is_array && !ended->has_groups) ended->column->shape |= PS_SHAPE_MULTI;
  } else if (--jsonl->n_open_in_whole > 0) {
    return TRUE;
  } else if (!ps_sheet_add_json(jsonl->sheet, jsonl->top->column, jsonl->whole_start,
                                (gsize)(bracket(jsonl) + 1 - jsonl->whole_start))) {
    return FALSE;
  }
  jsonl->is_complete = jsonl->top == jsonl->frames;
  return TRUE;
}

PsJsonl *ps_jsonl_new(PsSheet *sheet) {
  PsJsonl *jsonl = g_new0(PsJsonl, 1);
  jsonl->sheet = sheet;
  return jsonl;
}

void ps_jsonl_free(PsJsonl *jsonl) {
  g_clear_pointer(&jsonl->parser, yajl_free);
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
  const PsSheetColumn *column = jsonl->top->column;
  g_autofree char *where = column != NULL && !jsonl->is_complete
                               ? g_strdup_printf(" at or after \"%s\"", column->name)
                               : g_strdup("");
  unsigned char *cause = yajl_get_error(jsonl->parser, FALSE, NULL, 0);
  ps_sheet_fail(jsonl->sheet, "this is not valid JSON%s (%s); correct it", where,
                g_strchomp((char *)cause));
  yajl_free_error(jsonl->parser, cause);
}

gboolean ps_jsonl_read(PsJsonl *jsonl, PsSheetColumn *column, const char *text, gsize length) {
  jsonl->text = text;
  jsonl->top = jsonl->frames;
  *jsonl->top = (Frame){.column = column};
  jsonl->is_complete = FALSE;
  jsonl->n_open_in_whole = 0;
  if (jsonl->parser == NULL) jsonl->parser = parser_new(jsonl);
  /* An escape can spell anything in ASCII. */
  gboolean is_ascii = jsonl->sheet->is_ascii;
  jsonl->sheet->is_ascii = is_ascii && memchr(text, '\\', length) == NULL;
  /* The line end makes the parser act on a token that it would hold back for the next line. */
  yajl_status status = yajl_parse(jsonl->parser, (const unsigned char *)text, length);
  if (status == yajl_status_ok) status = yajl_parse(jsonl->parser, (const unsigned char *)"\n", 1);
  jsonl->sheet->is_ascii = is_ascii;
  if (status == yajl_status_ok && jsonl->is_complete) return TRUE;

  if (status == yajl_status_error) fail_syntax(jsonl);
  g_clear_pointer(&jsonl->parser, yajl_free);
  return ps_sheet_fail(jsonl->sheet,
                       "the JSON is cut short; put a whole object on each line, as jq -c does");
}
