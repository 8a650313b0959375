/* Rewrites a Java regular expression for PCRE2. The two look alike, but differ on line ends, case,
 * word boundaries, escapes and classes. So nothing is passed through: each part is either spelled
 * out with Java's meaning or refused. Threads: any. */
#pragma once
#include "compute/cells/compare/ps-java-text.h"

/* With the numbers of java.util.regex.Pattern. */
typedef enum {
  PS_REGEX_UNIX_LINES = 1,
  PS_REGEX_CASE_INSENSITIVE = 2,
  PS_REGEX_MULTILINE = 8,
  PS_REGEX_LITERAL = 16,
  PS_REGEX_DOTALL = 32,
  PS_REGEX_UNICODE_CASE = 64,
} PsRegexFlags;

/* Returns: (transfer full): a pattern for PCRE2_UTF | PCRE2_DOTALL with a callout at each choice,
 * or NULL with PS_CELL_ERROR_ILLEGAL_ARGUMENT. */
char *ps_java_regex_translate(PsBlob pattern, PsRegexFlags flags, GError **error);
