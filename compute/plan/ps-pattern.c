#include "compute/plan/ps-pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "storage/schema/ps-schema.h"
#include "storage/value/ps-bits.h"

enum {
  MAX_PATTERN_BYTES = 16 * 1024,
  MATCH_LIMIT = 2 * PS_MAX_TEXT_BYTES, /* lets .* back out of the longest value */
  MESSAGE_BYTES = 256,
};

struct PsPattern {
  char *source;
  pcre2_code *code;
  pcre2_match_context *limits;
};

PsPattern *ps_pattern_new(const char *source, GError **error) {
  if (strlen(source) > MAX_PATTERN_BYTES) {
    ps_set_error(error, PS_ERROR_LIMIT, "a pattern can have %d bytes; use a list of values",
                 MAX_PATTERN_BYTES);
    return NULL;
  }
  g_autofree char *composed = g_utf8_normalize(source, -1, G_NORMALIZE_NFC);
  int failure;
  PCRE2_SIZE offset;
  pcre2_code *code = pcre2_compile((PCRE2_SPTR)composed, PCRE2_ZERO_TERMINATED,
                                   PCRE2_ANCHORED | PCRE2_ENDANCHORED | PCRE2_UTF | PCRE2_UCP |
                                       PCRE2_DOTALL | PCRE2_NEVER_BACKSLASH_C,
                                   &failure, &offset, NULL);
  if (code == NULL) {
    PCRE2_UCHAR message[MESSAGE_BYTES];
    pcre2_get_error_message(failure, message, sizeof message);
    ps_set_error(
        error, PS_ERROR_INVALID_ARGUMENT,
        "pattern \"%.200s\" is not a regular expression: %s, at byte %zu; write .* for any "
        "text, and \\ before a sign that stands for itself",
        source, (const char *)message, offset);
    return NULL;
  }
  pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);
  PsPattern *pattern = g_new(PsPattern, 1);
  *pattern = (PsPattern){g_steal_pointer(&composed), code, pcre2_match_context_create(NULL)};
  pcre2_set_match_limit(pattern->limits, MATCH_LIMIT);
  return pattern;
}

void ps_pattern_free(PsPattern *pattern) {
  pcre2_match_context_free(pattern->limits);
  pcre2_code_free(pattern->code);
  g_free(pattern->source);
  g_free(pattern);
}

const char *ps_pattern_source(const PsPattern *pattern) {
  return pattern->source;
}

gboolean ps_pattern_match(const PsPattern *pattern, const PsDatum *texts, guint32 from, guint32 to,
                          guint64 *matches, GError **error) {
  pcre2_match_data *data = pcre2_match_data_create(1, NULL);
  int outcome = PCRE2_ERROR_NOMATCH;
  for (; from < to && outcome >= PCRE2_ERROR_NOMATCH; from++) {
    const char *text = texts[from].text;
    outcome =
        pcre2_match(pattern->code, (PCRE2_SPTR)text, strlen(text), 0, 0, data, pattern->limits);
    if (outcome >= 0) ps_bits_set(matches, from);
  }
  pcre2_match_data_free(data);
  return outcome >= PCRE2_ERROR_NOMATCH ||
         ps_fail(error, PS_ERROR_LIMIT,
                 "pattern \"%.200s\" takes too many steps on \"%.60s\"; use fewer repeats, such as "
                 ".*, and none within another",
                 pattern->source, texts[from - 1].text);
}
