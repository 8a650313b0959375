#include "server/cli/ps-config.h"

#include <string.h>

#include "storage/value/ps-error.h"
#include "storage/value/ps-suggest.h"

#define SECTION "serve"

static const GOptionEntry *find_option(const GOptionEntry *options, const char *key,
                                       GError **error) {
  g_autofree char *name = g_strdelimit(g_strdup(key + strspn(key, "-")), "_", '-');
  g_autoptr(GPtrArray) names = g_ptr_array_new_null_terminated(1, NULL, TRUE);
  for (const GOptionEntry *option = options; option->long_name != NULL; option++) {
    if (g_ascii_strcasecmp(option->long_name, name) == 0) return option;
    if (!(option->flags & G_OPTION_FLAG_HIDDEN))
      g_ptr_array_add(names, (gpointer)option->long_name);
  }
  g_autofree char *advice = ps_suggest(name, (const char *const *)names->pdata, "settings");
  ps_set_error(error, PS_ERROR_USAGE, "unknown setting \"%s\"; %s", key, advice);
  return NULL;
}

/* @text is read as a shell would, so it may be quoted and followed by a comment. */
static gboolean set_option(const GOptionEntry *option, const char *text, const char *folder,
                           GError **error) {
  g_auto(GStrv) words = NULL;
  if (!g_shell_parse_argv(text, NULL, &words, NULL) || *words[0] == '\0')
    return ps_fail(error, PS_ERROR_USAGE, "%s has no value, or an unclosed quote",
                   option->long_name);
  char **target = option->arg_data;
  if (*target != NULL)
    return ps_fail(error, PS_ERROR_USAGE, "%s is given twice; remove one", option->long_name);
  g_autofree char *value = g_strjoinv(" ", words);
  *target = option->arg == G_OPTION_ARG_FILENAME ? g_canonicalize_filename(value, folder)
                                                 : g_steal_pointer(&value);
  return TRUE;
}

static GKeyFile *load(const char *path, GError **error) {
  g_autoptr(GError) cause = NULL;
  g_autofree char *text = NULL;
  gsize length = 0;
  if (!g_file_get_contents(path, &text, &length, &cause)) {
    ps_set_error(error, PS_ERROR_USAGE, "%s", cause->message);
    return NULL;
  }
  if (!g_utf8_validate_len(text, length, NULL)) {
    ps_set_error(error, PS_ERROR_USAGE, "the file is not UTF-8 text; save it as UTF-8");
    return NULL;
  }
  g_autofree char *headed =
      g_strconcat("[" SECTION "]\n", text + (g_str_has_prefix(text, "\xef\xbb\xbf") ? 3 : 0), NULL);
  g_autoptr(GKeyFile) file = g_key_file_new();
  if (g_key_file_load_from_data(file, headed, strlen(headed), G_KEY_FILE_NONE, &cause))
    return g_steal_pointer(&file);
  ps_set_error(error, PS_ERROR_USAGE, "%s; write name = value, or # before a comment",
               cause->message);
  return NULL;
}

gboolean ps_config_read(const char *path, const GOptionEntry *options, GError **error) {
  g_autoptr(GKeyFile) file = load(path, error);
  if (file == NULL) return FALSE;
  g_auto(GStrv) sections = g_key_file_get_groups(file, NULL);
  if (sections[1] != NULL)
    return ps_fail(error, PS_ERROR_USAGE, "unknown section [%s]; the only one is [" SECTION "]",
                   sections[1]);

  g_autofree char *absolute = g_canonicalize_filename(path, NULL);
  g_autofree char *folder = g_path_get_dirname(absolute);
  g_auto(GStrv) keys = g_key_file_get_keys(file, SECTION, NULL, NULL);
  for (char **key = keys; *key != NULL; key++) {
    const GOptionEntry *option = find_option(options, *key, error);
    g_autofree char *text = g_key_file_get_value(file, SECTION, *key, NULL);
    if (option == NULL || !set_option(option, text, folder, error)) return FALSE;
  }
  return TRUE;
}
