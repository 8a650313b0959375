#include "server/joins/ps-url-template.h"

#include <libsoup/soup.h>

#define KEYS_MARK "\xff" /* where a target's keys go; no UTF-8 has it */

static gboolean is_for_keys(const char *name) {
  return g_str_equal(name, "key") || g_str_equal(name, "keys");
}

static gboolean is_in_path(const GString *before) {
  return strchr(before->str, '?') == NULL;
}

/* Encoding is not enough: servers decode a path, and then resolve its dots and slashes. */
static gboolean check_segment(const char *what, const char *value, PsError code, GError **error) {
  return (value[strspn(value, ".")] != '\0' && strpbrk(value, "/\\;") == NULL) ||
         ps_fail(error, code,
                 "%s is \"%.100s\", which would change the URL's path; it cannot be empty or only "
                 "dots, or have /, \\ or ;",
                 what, value);
}

static gboolean fill_value(gpointer run, const char *name, GString *out, GError **error) {
  if (is_for_keys(name)) {
    g_string_append(out, KEYS_MARK);
    return TRUE;
  }
  const char *value = ps_join_run_value(run, name);
  if (is_in_path(out) && !check_segment(name, value, PS_ERROR_INVALID_ARGUMENT, error))
    return FALSE;
  g_string_append_uri_escaped(out, value, NULL, FALSE);
  return TRUE;
}

gboolean ps_url_template_check_key(const PsUrlTemplate *url, const char *key, GError **error) {
  return !url->has_keys_in_path || check_segment("a key", key, PS_ERROR_IO, error);
}

char *ps_url_template_aim(const PsUrlTemplate *url, const PsJoinRun *run, GError **error) {
  return ps_fill_placeholders(url->text, fill_value, (gpointer)run, error);
}

char *ps_url_template_finish(const PsUrlTemplate *url, const char *target, const GPtrArray *keys) {
  g_autoptr(GString) list = g_string_new(NULL);
  for (guint i = 0; keys != NULL && i < keys->len; i++)
    g_string_append_uri_escaped(g_string_append(list, i > 0 ? url->separator : ""), keys->pdata[i],
                                NULL, FALSE);
  GString *whole = g_string_new(target);
  g_string_replace(whole, KEYS_MARK, list->str, 0);
  return g_string_free(whole, FALSE);
}

typedef struct {
  PsUrlTemplate *url;
  PsInput *source;
  PsJoins *joins;
} Reading;

static gboolean fill_sample(gpointer data, const char *name, GString *out, GError **error) {
  const Reading *reading = data;
  PsUrlTemplate *url = reading->url;
  const char *slashes = strstr(out->str, "://");
  if (slashes == NULL || strpbrk(slashes + strlen("://"), "/?") == NULL)
    return ps_fail(
        error, PS_ERROR_USAGE,
        "a parameter or key could change the url's host; put it after the / that follows the host");
  g_string_append_c(out, 'x');
  if (!is_for_keys(name))
    return ps_input_use(reading->source, reading->joins, name, NULL) != NULL ||
           ps_fail(error, PS_ERROR_USAGE,
                   "the url has a $NAME that is not declared; add a section [parameter NAME], or "
                   "write $$ for a dollar sign");
  if (url->asks_for != PS_URL_WHOLE)
    return ps_fail(error, PS_ERROR_USAGE, "the url has $key or $keys twice; remove one");
  url->asks_for = g_str_equal(name, "key") ? PS_URL_ONE_KEY : PS_URL_MANY_KEYS;
  url->has_keys_in_path = is_in_path(out);
  g_string_append(g_string_append(out, url->separator), "x");
  return TRUE;
}

gboolean ps_url_template_read(PsUrlTemplate *url, PsInput *source, PsJoins *joins,
                              const PsConfigSection *section, GError **error) {
  const char *separator = ps_section_get(section, "separator");
  url->separator = g_strdup(separator != NULL ? separator : ",");
  url->text = g_strdup(ps_section_get(section, "url"));
  g_autofree char *sample =
      ps_fill_placeholders(url->text, fill_sample, &(Reading){url, source, joins}, error);
  if (sample == NULL) return FALSE;
  if (strpbrk(sample, "{}\"") != NULL)
    return ps_fail(error, PS_ERROR_USAGE,
                   "the url has a raw {, } or \"; write $keys, $key or $NAME for what varies, and "
                   "percent-encode the rest");
  g_autoptr(GUri) uri = g_uri_parse(sample, SOUP_HTTP_URI_FLAGS, NULL);
  if (uri == NULL || g_uri_get_host(uri) == NULL || *g_uri_get_host(uri) == '\0' ||
      strpbrk(sample, " \t#") != NULL ||
      !g_strv_contains((const char *const[]){"http", "https", NULL}, g_uri_get_scheme(uri)))
    return ps_fail(error, PS_ERROR_USAGE,
                   "cannot read the url; write http://HOST/PATH or https://HOST/PATH, with any "
                   "space, # or %% percent-encoded");
  return g_uri_get_userinfo(uri) == NULL ||
         ps_fail(error, PS_ERROR_USAGE,
                 "the url has a user's name; write header Authorization = ... in its place");
}

void ps_url_template_clear(PsUrlTemplate *url) {
  g_free(url->text);
  g_free(url->separator);
}
