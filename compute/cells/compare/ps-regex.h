/* A Java regular expression, run by PCRE2 at a bounded cost. Threads: one at a time. */
#pragma once
#include "compute/cells/compare/ps-java-regex.h"

typedef struct PsRegex PsRegex;
typedef enum { PS_REGEX_FOUND, PS_REGEX_NOT_FOUND, PS_REGEX_TOO_COSTLY } PsRegexOutcome;

/* Returns: (transfer full): the expression, or NULL with PS_CELL_ERROR_ILLEGAL_ARGUMENT. */
PsRegex *ps_regex_new(PsBlob pattern, PsRegexFlags flags, GError **error);
void ps_regex_free(PsRegex *regex);
gsize ps_regex_bytes(const PsRegex *regex);

/* Looks anywhere in @text, which is valid UTF-8 and not absent. */
PsRegexOutcome ps_regex_find(PsRegex *regex, PsBlob text);
