#include "server/load/ps-inputs.h"

#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>

#include "storage/shard/ps-files.h"
#include "storage/value/ps-error.h"

typedef struct {
  GPtrArray *inputs;
  GHashTable *seen; /* "device:inode", which also stops loops of links */
} Listing;

static void input_free(gpointer data) {
  PsInput *input = data;
  g_free(input->path);
  g_free(input->name);
  g_ptr_array_unref(input->path_columns);
  g_free(input);
}

static void add_path_column(GPtrArray *columns, const char *folder) {
  const char *equals = strchr(folder, '=');
  if (equals == NULL || equals == folder) return;
  for (const char *at = folder; at < equals; at++)
    if (g_ascii_ispunct(*at) ? strchr("_-.", *at) == NULL
                             : !g_ascii_isalnum(*at) && (guchar)*at < 0x80)
      return;
  g_autofree char *decoded = g_uri_unescape_string(folder, NULL);
  char *column = g_utf8_make_valid(decoded != NULL ? decoded : folder, -1);
  if (g_str_equal(equals, "=__HIVE_DEFAULT_PARTITION__")) strchr(column, '=')[1] = '\0';
  g_ptr_array_add(columns, column);
}

static void add_file(Listing *listing, const char *path, guint64 size) {
  PsInput *input = g_new(PsInput, 1);
  *input = (PsInput){
      .path = g_strdup(path),
      .name = g_utf8_make_valid(g_str_equal(path, "-") ? "standard input" : path, -1),
      .size = size,
      .path_columns = g_ptr_array_new_with_free_func(g_free),
  };
  g_auto(GStrv) parts = g_strsplit(path, "/", -1);
  for (guint i = 0; parts[i] != NULL && parts[i + 1] != NULL; i++)
    add_path_column(input->path_columns, parts[i]);
  g_ptr_array_add(listing->inputs, input);
}

static int compare_descending(gconstpointer a, gconstpointer b) {
  return strcmp(*(char *const *)b, *(char *const *)a);
}

/* Pushes the folder's entries on @pending so that they pop in name order. */
static gboolean push_entries(GPtrArray *pending, const char *path, GError **error) {
  g_autoptr(GDir) folder = g_dir_open(path, 0, error);
  if (folder == NULL) return FALSE;
  g_autoptr(GPtrArray) entries = g_ptr_array_new();
  for (const char *name; (name = g_dir_read_name(folder)) != NULL;)
    if (*name != '_' && *name != '.') g_ptr_array_add(entries, g_build_filename(path, name, NULL));
  g_ptr_array_sort(entries, compare_descending);
  g_ptr_array_extend(pending, entries, NULL, NULL);
  return TRUE;
}

static gboolean add_tree(Listing *listing, const char *root, GError **error) {
  g_autoptr(GPtrArray) pending = g_ptr_array_new_with_free_func(g_free);
  g_ptr_array_add(pending, g_strdup(root));
  while (pending->len > 0) {
    g_autofree char *path = g_ptr_array_steal_index(pending, pending->len - 1);
    struct stat status = {0};
    if (!g_str_equal(path, "-") && stat(path, &status) != 0)
      return ps_fail_errno(error, "read", path);
    if (!g_hash_table_add(listing->seen, g_strdup_printf("%ju:%ju", (uintmax_t)status.st_dev,
                                                         (uintmax_t)status.st_ino)))
      return ps_fail(error, PS_ERROR_USAGE,
                     "%s is named twice, directly or through a link, which would double its "
                     "records; name it once",
                     path);
    if (!S_ISDIR(status.st_mode))
      add_file(listing, path, S_ISREG(status.st_mode) ? (guint64)status.st_size : G_MAXUINT64);
    else if (!push_entries(pending, path, error))
      return FALSE;
  }
  return TRUE;
}

GPtrArray *ps_inputs_list(char *const *arguments, GError **error) {
  g_autoptr(GPtrArray) inputs = g_ptr_array_new_with_free_func(input_free);
  g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  for (; *arguments != NULL; arguments++) {
    guint n_before = inputs->len;
    if (!add_tree(&(Listing){inputs, seen}, *arguments, error)) return NULL;
    if (inputs->len > n_before) continue;
    ps_set_error(error, PS_ERROR_BAD_INPUT,
                 "%s holds no files to load (names that begin with _ or . are skipped); check that "
                 "the export has finished",
                 *arguments);
    return NULL;
  }
  return g_steal_pointer(&inputs);
}

GPtrArray *ps_inputs_labelled(const char *path, const char *name, guint64 size,
                              const char *digest) {
  PsInput *input = g_new(PsInput, 1);
  *input = (PsInput){g_strdup(path),    g_strdup(name),      size,
                     g_ptr_array_new(), .is_labelled = TRUE, digest};
  GPtrArray *inputs = g_ptr_array_new_with_free_func(input_free);
  g_ptr_array_add(inputs, input);
  return inputs;
}

/* Returns: (transfer full): the label, or NULL if it cannot be read. */
static char *read_label(PsInputLine place) {
  FILE *file = fopen(place.input->path, "re");
  if (file == NULL) return NULL;
  g_autofree char *line = NULL;
  gsize capacity = 0;
  guint64 n_read = 0;
  while (n_read < place.line && getline(&line, &capacity, file) > 0) n_read++;
  fclose(file);
  return line != NULL && n_read == place.line ? g_strndup(line, strcspn(line, "\t")) : NULL;
}

PsPlaceName ps_place_name(PsInputLine place) {
  PsPlaceName name;
  g_autofree char *label = place.input->is_labelled ? read_label(place) : NULL;
  if (label != NULL)
    g_snprintf(name.text, sizeof name.text, "row \"%.200s\"", label);
  else
    g_snprintf(name.text, sizeof name.text, "line %" G_GUINT64_FORMAT, place.line);
  return name;
}

guint64 ps_inputs_size(const GPtrArray *inputs) {
  guint64 total = 0;
  for (guint i = 0; i < inputs->len; i++) {
    const PsInput *input = inputs->pdata[i];
    if (input->size == G_MAXUINT64) return 0;
    total += input->size;
  }
  return total;
}
