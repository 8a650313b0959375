/* SQL's LIKE, on valid UTF-8. Only ps-pattern.c uses it. Threads: any. */
#pragma once
#include "storage/value/ps-error.h"

typedef enum { PS_LIKE_DIFFERS, PS_LIKE_MATCHES, PS_LIKE_GAVE_UP } PsLikeOutcome;

/* Returns: (transfer full): @source in the form that is matched, or NULL. */
char *ps_like_compile(const char *source, const char *escape, gboolean ignores_case,
                      GError **error);

/* It gives up only if a long stretch with "_" nearly matches all along a very long @text. */
PsLikeOutcome ps_like_match(const char *compiled, gboolean ignores_case, const char *text);
