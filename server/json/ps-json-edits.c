#include "server/json/ps-json-edits.h"

#include "server/json/ps-json-tree.h"
#include "storage/value/ps-suggest.h"

/* What the next token is inside of. */
typedef enum { OUTSIDE, IN_REQUEST, IN_LIST, IN_RECORD, IN_VALUES, IN_GROUP } Depth;

enum { REQUEST_ID = 0 }; /* among the members, the rest of which are at their verbs */

static const char *const members[] = {
    [REQUEST_ID] = "request_id", [PS_VERB_UPSERT] = "upsert", [PS_VERB_UPDATE] = "update",
    [PS_VERB_DELETE] = "delete", [PS_VERB_INSERT] = "insert", NULL};

typedef struct {
  PsEdits *edits;
  Depth depth;
  guint member, seen_members; /* the latest, and a bit for each */
  guint32 name;               /* of the latest column */
  guint n_fields_before_values;
  /* A column's value that proves to be nested is passed on as it was spelled. */
  PsJsonPlace place;
  const char *value_start;
  guint n_open; /* its brackets and braces */
  GError **error;
} Parser;

static gboolean fail_shape(const Parser *parser) {
  if (parser->depth == OUTSIDE)
    return ps_fail(parser->error, PS_ERROR_INVALID_ARGUMENT,
                   "the request must be an object, such as {\"upsert\": [{...}]}");
  return ps_fail(parser->error, PS_ERROR_INVALID_ARGUMENT, "%s must be %s", members[parser->member],
                 parser->member == REQUEST_ID ? "a string" : "an array of objects, [{...}]");
}

static gboolean add_value(Parser *parser, PsFieldForm form, const char *text, gsize length) {
  if (parser->depth < IN_RECORD) return fail_shape(parser);
  if (parser->depth == IN_GROUP) return TRUE;
  ps_edits_add_value(parser->edits, parser->name, form, text, length);
  return parser->edits->fields->len <= PS_MAX_EDIT_FIELDS ||
         ps_edits_check_size(parser->edits, parser->error);
}

static int on_null(void *data) {
  Parser *parser = data;
  return parser->depth == IN_REQUEST || add_value(parser, PS_FORM_ITEM, NULL, 0);
}

static int on_boolean(void *parser, int truth) {
  const char *text = truth ? "true" : "false";
  return add_value(parser, PS_FORM_ITEM, text, strlen(text));
}

static int on_number(void *parser, const char *digits, size_t length) {
  return add_value(parser, PS_FORM_NUMBER, digits, length);
}

static int on_string(void *data, const guchar *text, size_t length) {
  Parser *parser = data;
  if (parser->depth != IN_REQUEST || parser->member != REQUEST_ID)
    return add_value(parser, parser->depth == IN_VALUES ? PS_FORM_ITEM : PS_FORM_CELL,
                     (const char *)text, length);
  parser->edits->request_id = g_strndup((const char *)text, length);
  return TRUE;
}

static gboolean find_member(Parser *parser, const char *key) {
  guint member = 0;
  while (members[member] != NULL && !g_str_equal(members[member], key)) member++;
  if (members[member] == NULL) {
    g_autofree char *advice = ps_suggest(key, members, "fields");
    return ps_fail(parser->error, PS_ERROR_INVALID_ARGUMENT, "unknown field \"%.100s\"; %s", key,
                   advice);
  }
  if (parser->seen_members & 1u << member)
    return ps_fail(parser->error, PS_ERROR_INVALID_ARGUMENT, "%s is given twice; remove one", key);
  parser->seen_members |= 1u << member;
  parser->member = member;
  return TRUE;
}

/* Most records name their columns in the same order as the first did. */
static gboolean guess_name(Parser *parser, const char *key, gsize length) {
  const GPtrArray *names = parser->edits->names;
  parser->name = parser->name + 1 < names->len ? parser->name + 1 : 0;
  const char *guess = names->len > 0 ? names->pdata[parser->name] : NULL;
  return guess != NULL && strncmp(guess, key, length) == 0 && guess[length] == '\0';
}

static int on_key(void *data, const guchar *text, size_t length) {
  Parser *parser = data;
  if (parser->depth == IN_GROUP) return TRUE;
  if (parser->depth == IN_RECORD && guess_name(parser, (const char *)text, length)) return TRUE;
  g_autofree char *key = g_strndup((const char *)text, length);
  if (parser->depth == IN_REQUEST) return find_member(parser, key);
  parser->name = ps_edits_name(parser->edits, key);
  return ps_edits_check_size(parser->edits, parser->error);
}

/* Notes a bracket or brace that opens in a record. */
static gboolean open_value(Parser *parser, gboolean is_array) {
  if (parser->n_open++ == 0) {
    parser->value_start = ps_json_place_next(&parser->place) - 1;
    parser->n_fields_before_values = parser->edits->fields->len;
  }
  parser->depth = is_array && parser->n_open == 1 ? IN_VALUES : IN_GROUP;
  return TRUE;
}

static gboolean close_value(Parser *parser) {
  gboolean is_group = parser->depth == IN_GROUP;
  parser->depth = IN_RECORD;
  if (!is_group)
    return parser->edits->fields->len > parser->n_fields_before_values || on_null(parser);
  ps_edits_undo_fields(parser->edits, parser->n_fields_before_values);
  return add_value(parser, PS_FORM_JSON, parser->value_start,
                   (gsize)(ps_json_place_next(&parser->place) - parser->value_start));
}

static int on_object(void *data) {
  Parser *parser = data;
  if (parser->depth >= IN_RECORD) return open_value(parser, FALSE);
  if (parser->depth == IN_REQUEST) return fail_shape(parser);
  if (parser->depth++ == IN_LIST) ps_edits_add(parser->edits, (PsVerb)parser->member);
  return ps_edits_check_size(parser->edits, parser->error);
}

static int on_array(void *data) {
  Parser *parser = data;
  if (parser->depth >= IN_RECORD) return open_value(parser, TRUE);
  if (parser->depth != IN_REQUEST || parser->member == REQUEST_ID) return fail_shape(parser);
  parser->depth++;
  return TRUE;
}

static int on_end(void *data) {
  Parser *parser = data;
  if (parser->n_open > 0) return --parser->n_open > 0 || close_value(parser);
  parser->depth--;
  return TRUE;
}

PsEdits *ps_json_read_edits(const char *table, const char *json, gsize length, GError **error) {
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
  g_autoptr(PsEdits) edits = ps_edits_new(table);
  Parser parser = {.edits = edits, .error = error};
  return ps_json_stream(json, length, &callbacks, &parser, &parser.place, error)
             ? g_steal_pointer(&edits)
             : NULL;
}
