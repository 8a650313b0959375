#include "compute/plan/ps-pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "compute/plan/ps-like.h"
#include "storage/schema/ps-schema.h"
#include "storage/value/ps-bits.h"
#include "storage/value/ps-words.h"

enum {
  MAX_PATTERN_BYTES = 16 * 1024,
  MATCH_LIMIT = 2 * PS_MAX_TEXT_BYTES, /* lets .* back out of the longest value */
  WINDOW_STEPS = 1 << 28,
  MAX_SEARCH_US = G_USEC_PER_SEC,
  MESSAGE_BYTES = 256,
  SHOWN_OF_PATTERN = 200, /* characters */
  SHOWN_OF_TEXT = 60,
};

struct PsPattern {
  char *source;
  gsize n_tag_bytes;

  /* A regular expression. */
  pcre2_code *code;
  pcre2_match_context *limits;
  gboolean searches; /* so it was compiled to take an offset limit */

  /* Or else LIKE. */
  char *like;
  gboolean ignores_case;
};

/* For "%.*s", which must not cut a character. */
static int n_bytes_shown(const char *text, guint n_characters) {
  return (int)(ps_text_skip(text, n_characters) - text);
}

static const char *without_tag(const PsPattern *pattern) {
  return pattern->source + pattern->n_tag_bytes;
}

static PsPattern *new_tagged(const char *tag, const char *source, GError **error) {
  if (strlen(source) > MAX_PATTERN_BYTES) {
    ps_set_error(error, PS_ERROR_LIMIT, "a pattern can have %d bytes; use a list of values",
                 MAX_PATTERN_BYTES);
    return NULL;
  }
  PsPattern *pattern = g_atomic_rc_box_new0(PsPattern);
  pattern->source = g_strconcat(tag, source, NULL);
  pattern->n_tag_bytes = strlen(tag);
  return pattern;
}

static PsPattern *new_regular(const char *tag, const char *source, guint32 options,
                              GError **error) {
  g_autoptr(PsPattern) pattern = new_tagged(tag, source, error);
  if (pattern == NULL) return NULL;
  int failure;
  PCRE2_SIZE offset;
  pattern->code = pcre2_compile((PCRE2_SPTR)source, PCRE2_ZERO_TERMINATED, options | PCRE2_UTF,
                                &failure, &offset, NULL);
  if (pattern->code == NULL) {
    PCRE2_UCHAR message[MESSAGE_BYTES];
    pcre2_get_error_message(failure, message, sizeof message);
    ps_set_error(error, PS_ERROR_INVALID_ARGUMENT,
                 "pattern \"%.*s\" is not a regular expression: %s, at byte %zu; write .* for any "
                 "text, and \\ before a sign that stands for itself",
                 n_bytes_shown(source, SHOWN_OF_PATTERN), source, (const char *)message, offset);
    return NULL;
  }
  pattern->searches = (options & PCRE2_USE_OFFSET_LIMIT) != 0;
  pcre2_jit_compile(pattern->code, PCRE2_JIT_COMPLETE);
  pattern->limits = pcre2_match_context_create(NULL);
  pcre2_set_match_limit(pattern->limits, MATCH_LIMIT);
  return g_steal_pointer(&pattern);
}

PsPattern *ps_pattern_new(const char *source, GError **error) {
  /* What is too long is refused as it is, since composing can take quadratic time. */
  g_autofree char *composed =
      strlen(source) <= MAX_PATTERN_BYTES ? g_utf8_normalize(source, -1, G_NORMALIZE_NFC) : NULL;
  return new_regular(
      "", composed != NULL ? composed : source,
      PCRE2_ANCHORED | PCRE2_ENDANCHORED | PCRE2_UCP | PCRE2_DOTALL | PCRE2_NEVER_BACKSLASH_C,
      error);
}

PsPattern *ps_pattern_new_regexp(const char *source, PsPatternFlags flags, GError **error) {
  g_autofree char *tag = g_strconcat(
      flags & PS_PATTERN_WHOLE ? "(*WHOLE" : "(*SEARCH", flags & PS_PATTERN_ANY_CASE ? " i" : "",
      flags & PS_PATTERN_DOT_ALL ? " s" : "", flags & PS_PATTERN_LITERAL ? " l" : "", ")", NULL);
  guint32 options = PCRE2_DOLLAR_ENDONLY | PCRE2_NEVER_BACKSLASH_C |
                    (flags & PS_PATTERN_DOT_ALL ? PCRE2_DOTALL : 0);
  if (flags & PS_PATTERN_LITERAL) options = PCRE2_LITERAL;
  options |= flags & PS_PATTERN_WHOLE ? PCRE2_ANCHORED | PCRE2_ENDANCHORED : PCRE2_USE_OFFSET_LIMIT;
  if (flags & PS_PATTERN_ANY_CASE) options |= PCRE2_CASELESS;
  return new_regular(tag, source, options, error);
}

PsPattern *ps_pattern_new_like(const char *source, const char *escape, gboolean ignores_case,
                               GError **error) {
  if (*escape != '\0' && *g_utf8_next_char(escape) != '\0') {
    ps_set_error(error, PS_ERROR_INVALID_ARGUMENT,
                 "ESCAPE has several characters; give it one, such as '\\'");
    return NULL;
  }
  g_autofree char *tag = g_strconcat(ignores_case ? "(*ILIKE" : "(*LIKE",
                                     *escape != '\0' ? " ESCAPE " : "", escape, ")", NULL);
  g_autoptr(PsPattern) pattern = new_tagged(tag, source, error);
  if (pattern == NULL) return NULL;
  pattern->ignores_case = ignores_case;
  pattern->like = ps_like_compile(source, escape, ignores_case, error);
  return pattern->like != NULL ? g_steal_pointer(&pattern) : NULL;
}

PsPattern *ps_pattern_ref(const PsPattern *pattern) {
  return g_atomic_rc_box_acquire((PsPattern *)pattern);
}

static void clear_pattern(gpointer data) {
  PsPattern *pattern = data;
  pcre2_match_context_free(pattern->limits);
  pcre2_code_free(pattern->code);
  g_free(pattern->like);
  g_free(pattern->source);
}

void ps_pattern_unref(PsPattern *pattern) {
  g_atomic_rc_box_release_full(pattern, clear_pattern);
}

const char *ps_pattern_source(const PsPattern *pattern) {
  return pattern->source;
}

static gboolean fail_as_too_hard(const PsPattern *pattern, const char *text, GError **error) {
  const char *source = without_tag(pattern);
  return ps_fail(error, PS_ERROR_LIMIT, "pattern \"%.*s\" takes too many steps on \"%.*s\"; %s",
                 n_bytes_shown(source, SHOWN_OF_PATTERN), source,
                 n_bytes_shown(text, SHOWN_OF_TEXT), text,
                 pattern->like != NULL ? "shorten it, or use fewer _"
                                       : "use fewer repeats, such as .*, and none within another");
}

static pcre2_match_data *new_match_data(void) {
  return pcre2_match_data_create(PS_MAX_PATTERN_GROUP + 1, NULL);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pcre2_match_data, pcre2_match_data_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(pcre2_match_context, pcre2_match_context_free)

/* A search may read the rest of the text from each place, and PCRE2 counts none of that as steps.
 * So a long text is searched a window of places at a time, with an eye on the clock. */
static int run(const PsPattern *pattern, const char *text, gsize length, gsize from,
               guint32 options, pcre2_match_data *data) {
  if (!pattern->searches || length * length <= WINDOW_STEPS)
    return pcre2_match(pattern->code, (PCRE2_SPTR)text, length, from, options, data,
                       pattern->limits);
  g_autoptr(pcre2_match_context) limits = pcre2_match_context_copy(pattern->limits);
  gint64 deadline = g_get_monotonic_time() + MAX_SEARCH_US;
  do {
    gsize last = MIN(from + WINDOW_STEPS / length + 1, length);
    while ((text[last] & 0xc0) == 0x80) last++; /* within a character */
    pcre2_set_offset_limit(limits, last);
    int outcome = pcre2_match(pattern->code, (PCRE2_SPTR)text, length, from, options, data, limits);
    if (outcome != PCRE2_ERROR_NOMATCH || last == length) return outcome;
    from = last;
    options |= PCRE2_NO_UTF_CHECK;
  } while (g_get_monotonic_time() < deadline);
  return PCRE2_ERROR_MATCHLIMIT;
}

static gboolean match_like(const PsPattern *pattern, const PsDatum *texts, guint32 from, guint32 to,
                           guint64 *matches, GError **error) {
  for (; from < to; from++) {
    PsLikeOutcome outcome = ps_like_match(pattern->like, pattern->ignores_case, texts[from].text);
    if (outcome == PS_LIKE_GAVE_UP) return fail_as_too_hard(pattern, texts[from].text, error);
    if (outcome == PS_LIKE_MATCHES) ps_bits_set(matches, from);
  }
  return TRUE;
}

gboolean ps_pattern_match(const PsPattern *pattern, const PsDatum *texts, guint32 from, guint32 to,
                          guint64 *matches, GError **error) {
  if (pattern->like != NULL) return match_like(pattern, texts, from, to, matches, error);
  g_autoptr(pcre2_match_data) data = new_match_data();
  for (; from < to; from++) {
    const char *text = texts[from].text;
    int outcome = run(pattern, text, strlen(text), 0, 0, data);
    if (outcome < PCRE2_ERROR_NOMATCH) return fail_as_too_hard(pattern, text, error);
    if (outcome >= 0) ps_bits_set(matches, from);
  }
  return TRUE;
}

guint ps_pattern_n_groups(const PsPattern *pattern) {
  guint32 n_groups = 0;
  pcre2_pattern_info(pattern->code, PCRE2_INFO_CAPTURECOUNT, &n_groups);
  return n_groups;
}

gboolean ps_pattern_find(const PsPattern *pattern, const char *text, gsize length, gsize from,
                         PsPatternMatch *match, GError **error) {
  g_autoptr(pcre2_match_data) data = new_match_data();
  int outcome = run(pattern, text, length, from, PCRE2_NO_UTF_CHECK, data);
  if (outcome < PCRE2_ERROR_NOMATCH) return fail_as_too_hard(pattern, text, error);
  *match = (PsPatternMatch){.is_found = outcome >= 0};
  const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(data);
  int n_groups = outcome == 0 ? PS_MAX_PATTERN_GROUP + 1 : outcome; /* 0: more than were asked */
  for (int i = 0; i < n_groups; i++, bounds += 2) {
    if (bounds[0] == PCRE2_UNSET) continue;
    match->groups[i].start = bounds[0];
    match->groups[i].end = bounds[1];
  }
  return TRUE;
}
