#include "server/joins/ps-section.h"

#include <string.h>

#include "compute/language/ps-syntax.h"
#include "server/joins/ps-placeholder.h"
#include "storage/value/ps-suggest.h"
#include "storage/value/ps-units.h"

void ps_section_free(PsConfigSection *section) {
  g_free(section->kind);
  g_free(section->name);
  g_strfreev(section->keys);
  g_strfreev(section->values);
  g_free(section);
}

static gboolean is_key(const char *typed, const char *key) {
  if (g_str_has_suffix(key, " ")) return g_ascii_strncasecmp(typed, key, strlen(key)) == 0;
  g_autofree char *plain = g_strdelimit(g_strdup(typed), "-", '_');
  return g_ascii_strcasecmp(plain, key) == 0;
}

static const char *find_key(const char *typed, const char *const *keys) {
  while (*keys != NULL && !is_key(typed, *keys)) keys++;
  return *keys;
}

/* Beside a URL, what looks like a key may be the wrapped end of a secret. */
static char *name_key(const PsConfigSection *section, gsize index) {
  const char *typed = section->keys[index];
  if (ps_section_get(section, "url") != NULL) return g_strdup_printf("key number %zu", index + 1);
  return g_strdup_printf("key \"%.*s\"", (int)strcspn(typed, " \t:"), typed);
}

static gboolean unescape_line(char **key, char **value, GError **error) {
  static const char *const with_syntax[] = {
      "selector", "conditions", "scope", "metrics",    "group_by",    "order_by", "records",
      "columns",  "default",    "join ", "left join ", "inner join ", NULL};
  static const char *const with_parameters[] = {
      "selector", "conditions", "scope", "as_of", "limit", "offset", "url", "prefix", NULL};
  if (find_key(*key, with_syntax) == NULL) {
    g_autofree char *quoted = *value;
    *value = ps_syntax_unquote(quoted);
  }
  return find_key(*key, with_parameters) != NULL ||
         (ps_make_literal(key, error) && ps_make_literal(value, error));
}

PsConfigSection *ps_section_unescape(const PsConfigSection *section, GError **error) {
  g_autoptr(PsConfigSection) copy = g_new(PsConfigSection, 1);
  *copy = (PsConfigSection){g_strdup(section->kind), g_strdup(section->name),
                            g_strdupv(section->keys), g_strdupv(section->values)};
  for (gsize i = 0; copy->keys[i] != NULL; i++) {
    if (unescape_line(&copy->keys[i], &copy->values[i], error)) continue;
    g_autofree char *name = name_key(section, i);
    g_prefix_error(error, "%s: ", name);
    return NULL;
  }
  return g_steal_pointer(&copy);
}

gboolean ps_section_check_keys(const PsConfigSection *section, const char *const *known,
                               GError **error) {
  for (gsize i = 0; section->keys[i] != NULL; i++) {
    const char *typed = section->keys[i], *key = find_key(typed, known);
    if (key == NULL) {
      g_autofree char *name = name_key(section, i), *advice = ps_suggest(typed, known, "keys");
      return ps_fail(error, PS_ERROR_USAGE, "unknown %s; %s", name, advice);
    }
    if (g_str_has_suffix(key, " ")) { /* the file's reader has kept only the last of the values */
      if (!g_strv_contains((const char *const *)section->keys + i + 1, typed)) continue;
      return ps_fail(error, PS_ERROR_USAGE, "two %slines start alike; remove one", key);
    }
    if (*section->values[i] == '\0')
      return ps_fail(error, PS_ERROR_USAGE, "%s has no value; give one, or remove the line", key);
    if (ps_section_get(section, key) != section->values[i])
      return ps_fail(error, PS_ERROR_USAGE, "%s is given twice; remove one", key);
  }
  return TRUE;
}

const char *ps_section_get(const PsConfigSection *section, const char *key) {
  for (gsize i = 0; section->keys[i] != NULL; i++)
    if (is_key(section->keys[i], key)) return section->values[i];
  return NULL;
}

static gboolean blame(const char *key, GError **error) {
  g_prefix_error(error, "%s ", key);
  return FALSE;
}

gboolean ps_section_count(const PsConfigSection *section, const char *key, gint64 min, gint64 max,
                          gint64 *count, GError **error) {
  return ps_units_parse_count(ps_section_get(section, key), min, max, count, error) ||
         blame(key, error);
}

gboolean ps_section_size(const PsConfigSection *section, const char *key, gsize *bytes,
                         GError **error) {
  return ps_units_parse_size(ps_section_get(section, key), bytes, error) || blame(key, error);
}

gboolean ps_section_time(const PsConfigSection *section, const char *key, gint64 *us,
                         GError **error) {
  gint64 ms = *us / G_TIME_SPAN_MILLISECOND;
  if (!ps_units_parse_duration(ps_section_get(section, key), &ms, error)) return blame(key, error);
  *us = ms * G_TIME_SPAN_MILLISECOND;
  return TRUE;
}

gboolean ps_section_choice(const PsConfigSection *section, const char *key,
                           const char *const *words, int *choice, GError **error) {
  const char *text = ps_section_get(section, key);
  if (text == NULL) return TRUE;
  for (*choice = 0; words[*choice] != NULL; (*choice)++)
    if (g_ascii_strcasecmp(text, words[*choice]) == 0) return TRUE;
  g_autofree char *choices = g_strjoinv(" or ", (char **)words);
  return ps_fail(error, PS_ERROR_USAGE, "%s takes %s, not \"%s\"", key, choices, text);
}

gboolean ps_section_flag(const PsConfigSection *section, const char *key, gboolean *flag,
                         GError **error) {
  static const char *const words[] = {"true", "false", "yes", "no", NULL};
  int choice = *flag ? 0 : 1;
  if (!ps_section_choice(section, key, words, &choice, error)) return FALSE;
  *flag = choice % 2 == 0;
  return TRUE;
}

GStrv ps_split_outside_quotes(const char *text, const char *separator) {
  GPtrArray *pieces = g_ptr_array_new_null_terminated(1, NULL, TRUE);
  int depth = 0;
  for (const char *start = text, *at = text; at != NULL;) {
    if (*at == '\0' || (depth == 0 && g_ascii_strncasecmp(at, separator, strlen(separator)) == 0)) {
      g_ptr_array_add(pieces, g_strstrip(g_strndup(start, (gsize)(at - start))));
      start = at = *at != '\0' ? at + strlen(separator) : NULL;
      continue;
    }
    g_autofree char *quoted = *at == '"' || *at == '\'' ? ps_syntax_take_quoted(&at) : NULL;
    if (quoted != NULL) continue;
    depth += (*at == '(') - (*at == ')');
    at++;
  }
  return (GStrv)g_ptr_array_free(pieces, FALSE);
}

static void item_free(gpointer data) {
  PsColumnItem *item = data;
  g_free(item->what);
  g_free(item->name);
  g_free(item);
}

GPtrArray *ps_section_columns(const PsConfigSection *section, GError **error) {
  g_autoptr(GPtrArray) items = g_ptr_array_new_with_free_func(item_free);
  g_auto(GStrv) texts = ps_split_outside_quotes(ps_section_get(section, "columns"), ",");
  for (char **text = texts; *text != NULL; text++) {
    g_auto(GStrv) halves = ps_split_outside_quotes(*text, " as ");
    if (*halves[0] == '\0' || g_strv_length(halves) > 2) {
      ps_set_error(error, PS_ERROR_USAGE,
                   "cannot read the column \"%s\"; write columns = a, b as c", *text);
      return NULL;
    }
    PsColumnItem *item = g_new(PsColumnItem, 1);
    *item =
        (PsColumnItem){ps_syntax_unquote(halves[0]),
                       halves[1] != NULL ? ps_syntax_unquote(halves[1]) : NULL, *halves[0] == '\''};
    g_ptr_array_add(items, item);
  }
  return g_steal_pointer(&items);
}
