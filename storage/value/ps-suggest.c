#include "storage/value/ps-suggest.h"

#include <string.h>

enum { MAX_COMPARED_BYTES = 64, MAX_LISTED = 12 };

static guint edit_distance(const char *a, const char *b) {
  guint n_a = (guint)strnlen(a, MAX_COMPARED_BYTES), n_b = (guint)strnlen(b, MAX_COMPARED_BYTES);
  guint row[MAX_COMPARED_BYTES + 1];
  for (guint j = 0; j <= n_b; j++) row[j] = j;
  for (guint i = 1; i <= n_a; i++) {
    guint diagonal = row[0]++;
    for (guint j = 1; j <= n_b; j++) {
      guint replaced = diagonal + (g_ascii_tolower(a[i - 1]) != g_ascii_tolower(b[j - 1]));
      diagonal = row[j];
      row[j] = MIN(replaced, MIN(row[j], row[j - 1]) + 1);
    }
  }
  return row[n_b];
}

char *ps_suggest(const char *typed, const char *const *candidates, const char *plural_noun) {
  const char *nearest = NULL;
  gsize length = strnlen(typed, MAX_COMPARED_BYTES);
  guint too_far = length < 3 ? 2 : (guint)MAX(length / 3, 2) + 1;
  for (gsize i = 0; candidates[i] != NULL; i++) {
    guint distance = edit_distance(typed, candidates[i]);
    if (length >= 3 && strcasestr(candidates[i], typed) != NULL) distance = MIN(distance, 2);
    if (distance < too_far) {
      too_far = distance;
      nearest = candidates[i];
    }
  }
  if (nearest != NULL) return g_strdup_printf("did you mean \"%s\"?", nearest);
  if (candidates[0] == NULL) return g_strdup_printf("there are no %s", plural_noun);

  GString *list = g_string_new(NULL);
  g_string_printf(list, "the %s are %s", plural_noun, candidates[0]);
  for (gsize i = 1; candidates[i] != NULL && i <= MAX_LISTED; i++)
    g_string_append_printf(list, ", %s", i < MAX_LISTED ? candidates[i] : "...");
  return g_string_free(list, FALSE);
}
