/* LIKE, regular expressions, and Java's. An input is a digit of flags and a pattern, and then on
 * another line the text to match. */
#include "compute/cells/compare/ps-regex.h"
#include "compute/plan/ps-pattern.h"
#include "fuzz.h"

/* The definition of LIKE. After each step, ends[i] says whether the first i characters match. */
static gboolean is_like(const char *pattern, gunichar escape, const char *text) {
  glong length = 0;
  g_autofree gunichar *characters = g_utf8_to_ucs4_fast(text, -1, &length);
  g_autofree gboolean *ends = g_new0(gboolean, length + 1);
  ends[0] = TRUE;
  for (const char *at = pattern; *at != '\0'; at = g_utf8_next_char(at)) {
    gboolean is_escaped = g_utf8_get_char(at) == escape;
    if (is_escaped) at = g_utf8_next_char(at);
    gunichar wanted = g_utf8_get_char(at);
    if (wanted == '%' && !is_escaped) {
      for (glong i = 1; i <= length; i++) ends[i] |= ends[i - 1];
      continue;
    }
    for (glong i = length; i > 0; i--)
      ends[i] = ends[i - 1] && (characters[i - 1] == wanted || (wanted == '_' && !is_escaped));
    ends[0] = FALSE;
  }
  return ends[length];
}

static gboolean match(const PsPattern *pattern, const char *text, gboolean *is_match) {
  GError *error = NULL;
  guint64 bits = 0;
  gboolean is_known = ps_pattern_match(pattern, &(PsDatum){.text = text}, 0, 1, &bits, &error);
  *is_match = bits != 0;
  return fuzz_outcome(is_known, &error);
}

static gboolean match_like(PsBlob input) {
  enum { ESCAPES = 1, ANY_CASE = 2 };
  guint8 flags = fuzz_take_byte(&input);
  if (!g_ascii_isdigit(flags)) return FALSE;
  g_autofree char *source = fuzz_take_line(&input);
  const char *escape = flags & ESCAPES ? "!" : "", *text = fuzz_text(input);
  GError *error = NULL;
  g_autoptr(PsPattern) pattern = ps_pattern_new_like(source, escape, flags & ANY_CASE, &error);
  gboolean is_match = FALSE;
  if (!fuzz_outcome(pattern != NULL, &error) || !match(pattern, text, &is_match)) return FALSE;
  if (!(flags & ANY_CASE)) g_assert_cmpint(is_match, ==, is_like(source, *escape, text));
  return TRUE;
}

static gboolean match_regexp(PsBlob input) {
  guint8 flags = fuzz_take_byte(&input);
  if (!g_ascii_isxdigit(flags)) return FALSE;
  g_autofree char *source = fuzz_take_line(&input);
  GError *error = NULL;
  g_autoptr(PsPattern) pattern =
      ps_pattern_new_regexp(source, g_ascii_xdigit_value((char)flags), &error);
  if (!fuzz_outcome(pattern != NULL, &error)) return FALSE;
  const char *text = fuzz_text(input);
  gboolean is_match = FALSE;
  PsPatternMatch found;
  if (!match(pattern, text, &is_match) ||
      !fuzz_outcome(ps_pattern_find(pattern, text, input.length, 0, &found, &error), &error))
    return FALSE;
  g_assert_cmpint(found.is_found, ==, is_match);
  for (guint i = 0; is_match && i <= MIN(ps_pattern_n_groups(pattern), PS_MAX_PATTERN_GROUP); i++) {
    gsize start = found.groups[i].start, end = found.groups[i].end;
    g_assert_true(start <= end && end <= input.length);
    g_assert_true(g_utf8_validate_len(text + start, end - start, NULL));
  }
  return TRUE;
}

/* A selector's has no flags. */
static gboolean match_whole(PsBlob input) {
  g_autofree char *source = fuzz_take_line(&input);
  GError *error = NULL;
  g_autoptr(PsPattern) pattern = ps_pattern_new(source, &error);
  return fuzz_outcome(pattern != NULL, &error) && match(pattern, fuzz_text(input), &(gboolean){0});
}

/* Its flags are a whole byte, and its text may be any bytes. */
static gboolean match_java(PsBlob input) {
  PsRegexFlags flags = fuzz_take_byte(&input);
  g_autofree char *source = fuzz_take_line(&input);
  g_autoptr(GString) room = g_string_new(NULL), lower_room = g_string_new(NULL);
  PsBlob text = ps_java_decode(input, PS_CHARSET_UTF_8, room);
  ps_java_lower_case(text, lower_room);
  GError *error = NULL;
  PsRegex *regex = ps_regex_new(ps_blob_of_text(source), flags, &error);
  if (!fuzz_outcome(regex != NULL, &error)) return FALSE;
  PsRegexOutcome outcome = ps_regex_find(regex, text);
  ps_regex_free(regex);
  if (flags == PS_REGEX_LITERAL && outcome != PS_REGEX_TOO_COSTLY &&
      g_utf8_validate(source, -1, NULL))
    g_assert_cmpint(outcome == PS_REGEX_FOUND, ==,
                    memmem(text.bytes, text.length, source, strlen(source)) != NULL);
  return TRUE;
}

static const FuzzEntry entries[] = {
    {'l', .read = match_like, .is_text = TRUE,
     SEEDS("0a%b_c%\naxb\xc3\xa9"
           "c",
           "1%!%_\n5%x", "2\xc3\x89%\ne")},
    {'r', .read = match_regexp, .is_text = TRUE, SEEDS("0(a+)(?:b|\\d{2,})$\nxaa12", "b.[\n.[")},
    {'w', .read = match_whole, .is_text = TRUE, SEEDS("(?i)[a-c]\\w*|x\nAb")},
    {'j', .read = match_java,
     SEEDS("\x20^(?i:a|[^b-d\\s])+?\\b\\p{Alpha}\\x41\\u00e9\\Q.\\E$\nab",
           "\x4a(?<n>a)(?<=a)(?!b)\\R{1,2}+\\h\\07\\cA\na\r\n", "\x10.*\na.*\xff")},
    {0},
};

const FuzzTarget fuzz_patterns = {"patterns", entries};
