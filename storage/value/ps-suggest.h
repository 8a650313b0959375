/* "Did you mean": the candidate nearest to a mistyped name. Threads: any. */
#pragma once
#include <glib.h>

/* Returns: (transfer full): `did you mean "x"?` if one of the NULL-terminated @candidates is near
 * @typed, else "the @plural_noun are a, b, c" with the first few. */
char *ps_suggest(const char *typed, const char *const *candidates, const char *plural_noun);
