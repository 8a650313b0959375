/* Functions that make new text. Each knows the length before it takes the memory, or stops building
 * once the text is too long. */
#include "compute/expression/ps-draft.h"

enum { SHARP_S = 0xdf, CAPITAL_SHARP_S = 0x1e9e };

static gboolean give_built(PsCall *call, const GString *text, PsScalar *result) {
  return ps_call_give_text(call, text->str, text->len, result);
}

/* A character at a time, so that the length stays and no locale matters. */
static gboolean compute_case(PsCall *call, const PsScalar *args, PsScalar *result) {
  gboolean raises = ps_call_variant(call);
  GString *text = ps_call_scratch(call);
  for (const char *at = args[0].text; *at != '\0'; at = g_utf8_next_char(at)) {
    if ((guchar)*at < 0x80) {
      g_string_append_c(text, raises ? g_ascii_toupper(*at) : g_ascii_tolower(*at));
      continue;
    }
    gunichar letter = g_utf8_get_char(at);
    if (raises && letter == SHARP_S) letter = CAPITAL_SHARP_S;
    g_string_append_unichar(text, raises ? g_unichar_toupper(letter) : g_unichar_tolower(letter));
  }
  return give_built(call, text, result);
}

/* Joins the arguments from @first on that are not null. */
static gboolean join(PsCall *call, const PsScalar *args, guint first, const char *separator,
                     PsScalar *result) {
  GString *text = ps_call_scratch(call);
  const char *before = "";
  for (guint i = first; i < call->n_args && text->len <= PS_MAX_TEXT_BYTES; i++) {
    if (ps_call_arg_is_null(call, i)) continue;
    g_string_append(g_string_append(text, before), args[i].text);
    before = separator;
  }
  return give_built(call, text, result);
}

static gboolean compute_concat(PsCall *call, const PsScalar *args, PsScalar *result) {
  return join(call, args, 0, "", result);
}

static gboolean compute_concat_ws(PsCall *call, const PsScalar *args, PsScalar *result) {
  return ps_call_arg_is_null(call, 0) ? ps_call_give_null(call)
                                      : join(call, args, 1, args[0].text, result);
}

static gboolean compute_replace(PsCall *call, const PsScalar *args, PsScalar *result) {
  const char *rest = args[0].text, *old = args[1].text, *found = strstr(rest, old);
  result->text = rest;
  if (*old == '\0' || found == NULL) return TRUE;
  GString *text = ps_call_scratch(call);
  for (; found != NULL && text->len <= PS_MAX_TEXT_BYTES; found = strstr(rest, old)) {
    g_string_append(g_string_append_len(text, rest, found - rest), args[2].text);
    rest = found + strlen(old);
  }
  return give_built(call, g_string_append(text, rest), result);
}

/* Enough to be too long, yet safe to multiply. */
static gsize clamp_count(PsScalar count) {
  return (gsize)CLAMP(count.number, 0, PS_MAX_TEXT_BYTES + 1);
}

/* Writes @n_bytes of @piece, over and over. */
static char *fill_with(char *out, const char *piece, gsize n_bytes) {
  gsize n_done = strnlen(piece, n_bytes);
  memcpy(out, piece, n_done);
  for (; n_done < n_bytes; n_done *= 2) memcpy(out + n_done, out, MIN(n_done, n_bytes - n_done));
  return out + n_bytes;
}

static gboolean compute_repeat(PsCall *call, const PsScalar *args, PsScalar *result) {
  gsize n_bytes = strlen(args[0].text) * clamp_count(args[1]);
  char *out = ps_call_take_text(call, n_bytes, result);
  if (out != NULL) fill_with(out, args[0].text, n_bytes);
  return out != NULL;
}

static gsize n_bytes_of_first(const char *text, gsize n_characters) {
  return (gsize)(g_utf8_offset_to_pointer(text, (glong)n_characters) - text);
}

static gboolean compute_pad(PsCall *call, const PsScalar *args, PsScalar *result) {
  const char *text = args[0].text, *pad = call->n_args > 2 ? args[2].text : " ";
  gsize n_wanted = clamp_count(args[1]), n_present = (gsize)g_utf8_strlen(text, -1);
  if (n_wanted <= n_present)
    return ps_call_give_text(call, text, n_bytes_of_first(text, n_wanted), result);
  if (*pad == '\0')
    return ps_call_fail(call, PS_ERROR_INVALID_ARGUMENT,
                        "has nothing to pad with; give it a character");
  gsize n_lacking = n_wanted - n_present, n_in_pad = (gsize)g_utf8_strlen(pad, -1);
  gsize n_pad_bytes =
      n_lacking / n_in_pad * strlen(pad) + n_bytes_of_first(pad, n_lacking % n_in_pad);
  gsize n_text_bytes = strlen(text);
  char *out = ps_call_take_text(call, n_text_bytes + n_pad_bytes, result);
  if (out == NULL) return FALSE;
  if (ps_call_variant(call))
    fill_with(fill_with(out, pad, n_pad_bytes), text, n_text_bytes);
  else
    fill_with(fill_with(out, text, n_text_bytes), pad, n_pad_bytes);
  return TRUE;
}

/* Returns: the end of what a reader sees as one character, such as a flag or a letter with marks.
 */
static const char *skip_grapheme(const PsPattern *grapheme, const char *text, gsize length,
                                 const char *at) {
  PsPatternMatch match;
  if (((guchar)at[0] | (guchar)at[1]) >= 0x80 &&
      ps_pattern_find(grapheme, text, length, (gsize)(at - text), &match, NULL) && match.is_found)
    return text + match.groups[0].end;
  return g_utf8_next_char(at);
}

static gpointer new_grapheme_pattern(G_GNUC_UNUSED gpointer unused) {
  return ps_pattern_new_regexp("\\X", 0, NULL);
}

static gboolean compute_reverse(PsCall *call, const PsScalar *args, PsScalar *result) {
  static GOnce once = G_ONCE_INIT;
  const PsPattern *grapheme = g_once(&once, new_grapheme_pattern, NULL);
  const char *text = args[0].text;
  gsize length = strlen(text);
  char *out = ps_call_take_text(call, length, result);
  if (out == NULL) return FALSE;
  for (const char *at = text, *end; *at != '\0'; at = end) {
    end = skip_grapheme(grapheme, text, length, at);
    memcpy(out + length - (end - text), at, (gsize)(end - at));
    if (!ps_evaluation_step(call->evaluation)) return FALSE;
  }
  return TRUE;
}

const PsScalarFunction ps_text_building_functions[] = {
    {"lower", "lower(text)", "t", PS_TEXT, .compute = compute_case, .variant = FALSE},
    {"upper", "upper(text)", "t", PS_TEXT, .compute = compute_case, .variant = TRUE},
    {"||", "value || value", "xx", PS_TEXT, .compute = compute_concat},
    {"concat", "concat(value, ...)", "x*", PS_TEXT, .compute = compute_concat, .sees_nulls = TRUE},
    {"concat_ws", "concat_ws(separator, value, ...)", "tx*", PS_TEXT, .compute = compute_concat_ws,
     .sees_nulls = TRUE},
    {"replace", "replace(text, old, new)", "ttt", PS_TEXT, .compute = compute_replace},
    {"repeat", "repeat(text, count)", "ti", PS_TEXT, .compute = compute_repeat},
    {"lpad", "lpad(text, length[, padding])", "ti|t", PS_TEXT, .compute = compute_pad,
     .variant = TRUE},
    {"rpad", "rpad(text, length[, padding])", "ti|t", PS_TEXT, .compute = compute_pad,
     .variant = FALSE},
    {"reverse", "reverse(text)", "t", PS_TEXT, .compute = compute_reverse},
    {0},
};
