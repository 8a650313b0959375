#include "server/cli/ps-config.h"

#include <string.h>

#include "compute/language/ps-syntax.h"
#include "server/access/ps-secret.h"
#include "storage/value/ps-error.h"
#include "storage/value/ps-suggest.h"

#define SECTION "serve"
#define WORDS "^-*[A-Za-z][a-z]*[0-9]?([-_ ][a-z]+)+$"
#define HEADING "^\\[(parameter|source|view) [A-Za-z][A-Za-z0-9_]*\\]$"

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
  /* A pasted secret that ends in "=" passes for a name. */
  gboolean is_showable =
      strlen(key) < PS_MIN_SECRET_CHARACTERS || g_regex_match_simple(WORDS, key, 0, 0);
  ps_set_error(error, PS_ERROR_USAGE, "unknown setting \"%s\"; %s", is_showable ? key : "***",
               advice);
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

/* GKeyFile would merge a repeated section, and quote a bad line, which may hold a secret. */
static gboolean check_lines(const char *text, GError **error) {
  g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
  g_autoptr(GHashTable) headings = g_hash_table_new(g_str_hash, g_str_equal);
  for (guint i = 0; lines[i] != NULL; i++) {
    char *line = g_strstrip(lines[i]);
    if (*line == '\0' || *line == '#' || g_str_equal(line, "[" SECTION "]")) continue;
    if (*line == '[' && !g_regex_match_simple(HEADING, line, 0, 0))
      return ps_fail(error, PS_ERROR_USAGE,
                     "unknown section %s; write [" SECTION
                     "], [parameter NAME], [source NAME] or "
                     "[view NAME] on a line of its own, with letters, digits and _ in the name",
                     line);
    if (*line == '[' && !g_hash_table_add(headings, line))
      return ps_fail(error, PS_ERROR_USAGE, "%s is there twice; rename or remove one", line);
    if (*line != '[' && (*line == '=' || line[strcspn(line, "=[]")] != '='))
      return ps_fail(error, PS_ERROR_USAGE,
                     "cannot read line %u; write name = value, or # before a comment", i + 1);
  }
  return TRUE;
}

static GKeyFile *load(const char *path, GError **error) {
  g_autoptr(GError) cause = NULL;
  g_autofree char *text = NULL;
  gsize length = 0;
  if (!g_file_get_contents(path, &text, &length, &cause)) {
    ps_set_error(error, PS_ERROR_USAGE, "%s",
                 ps_secret_may_be_in_path(path)
                     ? "there is no such file; give --config a file's path"
                     : cause->message);
    return NULL;
  }
  if (!g_utf8_validate_len(text, length, NULL)) {
    ps_set_error(error, PS_ERROR_USAGE, "the file is not UTF-8 text; save it as UTF-8");
    return NULL;
  }
  const char *start = text + (g_str_has_prefix(text, "\xef\xbb\xbf") ? 3 : 0);
  if (!check_lines(start, error)) return NULL;
  g_autofree char *headed = g_strconcat("[" SECTION "]\n", start, NULL);
  g_autoptr(GKeyFile) file = g_key_file_new();
  if (g_key_file_load_from_data(file, headed, strlen(headed), G_KEY_FILE_NONE, &cause))
    return g_steal_pointer(&file);
  ps_set_error(error, PS_ERROR_USAGE, "%s; write name = value, or # before a comment",
               cause->message);
  return NULL;
}

static gboolean set_options(GKeyFile *file, const char *path, const GOptionEntry *options,
                            GError **error) {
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

/* A comment starts at a "#" after a space, outside quotes. Returns: @text. */
static char *cut_comment(char *text) {
  for (const char *at = text; *at != '\0';) {
    g_autofree char *quoted = *at == '"' || *at == '\'' ? ps_syntax_take_quoted(&at) : NULL;
    if (quoted != NULL) continue;
    if (g_ascii_isspace(*at) && at[1] == '#')
      text[at - text] = '\0';
    else
      at++;
  }
  return g_strstrip(text);
}

static PsConfigSection *section_new(GKeyFile *file, const char *heading) {
  gsize n_keys = 0, kind_length = strcspn(heading, " ");
  PsConfigSection *section = g_new(PsConfigSection, 1);
  section->kind = g_strndup(heading, kind_length);
  section->name = g_strdup(heading + kind_length + 1);
  section->keys = g_key_file_get_keys(file, heading, &n_keys, NULL);
  section->values = g_new0(char *, n_keys + 1);
  for (gsize i = 0; i < n_keys; i++)
    section->values[i] = cut_comment(g_key_file_get_value(file, heading, section->keys[i], NULL));
  return section;
}

GPtrArray *ps_config_read(const char *path, const GOptionEntry *options, GError **error) {
  g_autoptr(GKeyFile) file = load(path, error);
  if (file == NULL || !set_options(file, path, options, error)) return NULL;
  GPtrArray *sections = g_ptr_array_new_with_free_func((GDestroyNotify)ps_section_free);
  g_auto(GStrv) headings = g_key_file_get_groups(file, NULL);
  for (char **heading = headings; *heading != NULL; heading++)
    if (!g_str_equal(*heading, SECTION)) g_ptr_array_add(sections, section_new(file, *heading));
  return sections;
}
