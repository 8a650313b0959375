/* Functions that look into a text, or give a part of it. Places count characters, from 1. */
#include "compute/expression/ps-draft.h"

#include "storage/value/ps-words.h"

/* Beyond every text, yet safe to add to. */
static gint64 clamp_place(PsScalar scalar) {
  return (gint64)CLAMP(scalar.number, -((gint64)1 << 61), (gint64)1 << 61);
}

static gboolean give_part(PsCall *call, const char *start, const char *end, PsScalar *result) {
  result->text = start;
  return *end == '\0' || ps_call_give_text(call, start, (gsize)(end - start), result);
}

/* Characters @from up to @to, counted from 0, of those that there are. */
static gboolean give_range(PsCall *call, const char *text, gint64 from, gint64 to,
                           PsScalar *result) {
  const char *start = ps_text_skip(text, from);
  return give_part(call, start, ps_text_skip(start, to - MAX(from, 0)), result);
}

static gboolean compute_length(G_GNUC_UNUSED PsCall *call, const PsScalar *args, PsScalar *result) {
  result->number = g_utf8_strlen(args[0].text, -1);
  return TRUE;
}

static gboolean compute_substring(PsCall *call, const PsScalar *args, PsScalar *result) {
  gint64 place = clamp_place(args[1]);
  gint64 from = place < 0 ? g_utf8_strlen(args[0].text, -1) + place : place - 1;
  gint64 to = call->n_args > 2 ? from + clamp_place(args[2]) : MAX(from, G_MAXINT32);
  return give_range(call, args[0].text, MIN(from, to), MAX(from, to), result);
}

static gboolean compute_left(PsCall *call, const PsScalar *args, PsScalar *result) {
  gint64 n = clamp_place(args[1]);
  return give_range(call, args[0].text, 0, n < 0 ? g_utf8_strlen(args[0].text, -1) + n : n, result);
}

static gboolean compute_right(G_GNUC_UNUSED PsCall *call, const PsScalar *args, PsScalar *result) {
  gint64 n = clamp_place(args[1]);
  result->text = ps_text_skip(args[0].text, n < 0 ? -n : g_utf8_strlen(args[0].text, -1) - n);
  return TRUE;
}

enum { TRIMS_START = 1 << 0, TRIMS_END = 1 << 1 };

/* @characters is NULL for every kind of space. */
static gboolean is_among(const char *at, const char *characters) {
  gunichar character = g_utf8_get_char(at);
  return characters != NULL ? g_utf8_strchr(characters, -1, character) != NULL
                            : g_unichar_type(character) == G_UNICODE_SPACE_SEPARATOR;
}

static gboolean compute_trim(PsCall *call, const PsScalar *args, PsScalar *result) {
  const char *start = args[0].text, *end = start + strlen(start);
  const char *characters = call->n_args > 1 ? args[1].text : NULL;
  int ends = ps_call_variant(call);
  for (; ends & TRIMS_START && start < end && is_among(start, characters);
       start = g_utf8_next_char(start))
    if (!ps_evaluation_step(call->evaluation)) return FALSE;
  for (; ends & TRIMS_END && start < end && is_among(g_utf8_prev_char(end), characters);
       end = g_utf8_prev_char(end))
    if (!ps_evaluation_step(call->evaluation)) return FALSE;
  return give_part(call, start, end, result);
}

static gboolean compute_strpos(G_GNUC_UNUSED PsCall *call, const PsScalar *args, PsScalar *result) {
  const char *found = strstr(args[0].text, args[1].text);
  result->number = found != NULL ? g_utf8_pointer_to_offset(args[0].text, found) + 1 : 0;
  return TRUE;
}

static gboolean compute_contains(G_GNUC_UNUSED PsCall *call, const PsScalar *args,
                                 PsScalar *result) {
  result->number = strstr(args[0].text, args[1].text) != NULL;
  return TRUE;
}

static gboolean compute_starts_with(G_GNUC_UNUSED PsCall *call, const PsScalar *args,
                                    PsScalar *result) {
  result->number = g_str_has_prefix(args[0].text, args[1].text);
  return TRUE;
}

static gboolean compute_ends_with(G_GNUC_UNUSED PsCall *call, const PsScalar *args,
                                  PsScalar *result) {
  result->number = g_str_has_suffix(args[0].text, args[1].text);
  return TRUE;
}

/* Returns: the separator after @part, or NULL. An empty one is between any two characters. */
static const char *find_separator(const char *part, const char *separator) {
  if (*separator != '\0') return strstr(part, separator);
  return *ps_text_skip(part, 1) != '\0' ? ps_text_skip(part, 1) : NULL;
}

static gboolean compute_split_part(PsCall *call, const PsScalar *args, PsScalar *result) {
  const char *part = args[0].text, *separator = args[1].text, *end;
  gsize width = strlen(separator);
  gint64 place = clamp_place(args[2]);
  if (place < 0) {
    place += 2;
    for (const char *at = part; (end = find_separator(at, separator)) != NULL; at = end + width)
      place++;
  }
  for (; (end = find_separator(part, separator)) != NULL && place > 1; place--) part = end + width;
  result->text = place == 1 ? part : "";
  return place != 1 || end == NULL || give_part(call, part, end, result);
}

const PsScalarFunction ps_text_functions[] = {
    {"length", "length(text)", "t", PS_INTEGER, .compute = compute_length},
    {"substring", "substring(text, start[, length])", "ti|i", PS_TEXT,
     .compute = compute_substring},
    {"left", "left(text, count)", "ti", PS_TEXT, .compute = compute_left},
    {"right", "right(text, count)", "ti", PS_TEXT, .compute = compute_right},
    {"trim", "trim(text[, characters])", "t|t", PS_TEXT, .compute = compute_trim,
     .variant = TRIMS_START | TRIMS_END},
    {"ltrim", "ltrim(text[, characters])", "t|t", PS_TEXT, .compute = compute_trim,
     .variant = TRIMS_START},
    {"rtrim", "rtrim(text[, characters])", "t|t", PS_TEXT, .compute = compute_trim,
     .variant = TRIMS_END},
    {"strpos", "strpos(text, part)", "tt", PS_INTEGER, .compute = compute_strpos},
    {"contains", "contains(text, part)", "tt", PS_BOOLEAN, .compute = compute_contains},
    {"starts_with", "starts_with(text, prefix)", "tt", PS_BOOLEAN, .compute = compute_starts_with},
    {"ends_with", "ends_with(text, suffix)", "tt", PS_BOOLEAN, .compute = compute_ends_with},
    {"split_part", "split_part(text, separator, number)", "tti", PS_TEXT,
     .compute = compute_split_part},
    {0},
};
