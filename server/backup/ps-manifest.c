#include "server/backup/ps-manifest.h"

#include "server/backup/ps-blocks.h"
#include "storage/shard/ps-files.h"
#include "storage/value/ps-suggest.h"

#define MANIFEST_FILE "MANIFEST"
#define HEAD_GROUP "promsel-backup"
#define LAST_LINE "# checksum "

static const char *const kind_names[PS_N_ITEM_KINDS] = {"namespace", "selector", "plain"};

const char *ps_item_kind_name(PsItemKind kind) {
  return kind_names[kind];
}

static void item_free(gpointer data) {
  PsItem *item = data;
  g_free(item->name);
  g_free(item->path);
  g_free(item->checksum);
  g_free(item);
}

static PsManifest *manifest_new(const char *folder) {
  PsManifest manifest = {g_strdup(folder), .items = g_ptr_array_new_with_free_func(item_free)};
  return g_memdup2(&manifest, sizeof manifest);
}

PsManifest *ps_manifest_new(const char *folder) {
  g_autoptr(GDateTime) now = g_date_time_new_now_utc();
  PsManifest *manifest = manifest_new(folder);
  manifest->id = g_uuid_string_random();
  manifest->time = g_date_time_format_iso8601(now);
  return manifest;
}

void ps_manifest_free(PsManifest *manifest) {
  g_free(manifest->folder);
  g_free(manifest->id);
  g_free(manifest->time);
  g_ptr_array_unref(manifest->items);
  g_free(manifest);
}

static PsItem *add_item(PsManifest *manifest, PsItemKind kind, const char *name, const char *file) {
  PsItem item = {kind, g_strdup(name), .path = g_build_filename(manifest->folder, file, NULL)};
  g_ptr_array_add(manifest->items, g_memdup2(&item, sizeof item));
  return manifest->items->pdata[manifest->items->len - 1];
}

/* Not named after the item, as some file systems take "Sales" for "sales", or refuse a colon. */
PsItem *ps_manifest_add(PsManifest *manifest, PsItemKind kind, const char *name) {
  g_autofree char *file = g_strdup_printf("%04u.%s", manifest->items->len + 1, kind_names[kind]);
  return add_item(manifest, kind, name, file);
}

static void put_item(GKeyFile *keys, const PsItem *item) {
  g_autofree char *file = g_path_get_basename(item->path);
  g_key_file_set_string(keys, file, "kind", kind_names[item->kind]);
  g_key_file_set_string(keys, file, "name", item->name);
  g_key_file_set_uint64(keys, file, "count", item->count);
  g_key_file_set_uint64(keys, file, "bytes", item->n_bytes);
  g_key_file_set_string(keys, file, "checksum", item->checksum);
}

/* Returns: (transfer full): the line that follows @text. */
static char *last_line_after(const char *text, gsize length) {
  g_autofree char *checksum = ps_checksum_to_text(XXH3_128bits(text, length));
  return g_strconcat(LAST_LINE, checksum, "\n", NULL);
}

gboolean ps_manifest_write(const PsManifest *manifest, GError **error) {
  g_autoptr(GKeyFile) keys = g_key_file_new();
  g_key_file_set_integer(keys, HEAD_GROUP, "format", PS_BACKUP_FORMAT);
  g_key_file_set_string(keys, HEAD_GROUP, "id", manifest->id);
  g_key_file_set_string(keys, HEAD_GROUP, "time", manifest->time);
  for (guint i = 0; i < manifest->items->len; i++) put_item(keys, manifest->items->pdata[i]);
  g_autofree char *body = g_key_file_to_data(keys, NULL, NULL);
  g_autofree char *last_line = last_line_after(body, strlen(body));
  g_autofree char *text = g_strconcat(body, last_line, NULL);
  g_autofree char *path = g_build_filename(manifest->folder, MANIFEST_FILE, NULL);
  return ps_sync_folder(manifest->folder, error) &&
         g_file_set_contents_full(path, text, -1,
                                  G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                  0666, error) &&
         ps_sync_folder(manifest->folder, error);
}

static gboolean is_sound(const char *text, gsize length) {
  const char *last = strlen(text) == length ? g_strrstr(text, LAST_LINE) : NULL;
  g_autofree char *expected = last != NULL ? last_line_after(text, (gsize)(last - text)) : NULL;
  return last != NULL && g_str_equal(last, expected);
}

static gboolean take_item(PsManifest *manifest, GKeyFile *keys, const char *file) {
  g_autofree char *kind_name = g_key_file_get_string(keys, file, "kind", NULL);
  g_autofree char *name = g_key_file_get_string(keys, file, "name", NULL);
  PsItemKind kind = 0;
  while (kind < PS_N_ITEM_KINDS && g_strcmp0(kind_names[kind], kind_name) != 0) kind++;
  if (kind == PS_N_ITEM_KINDS || name == NULL || strchr(file, G_DIR_SEPARATOR) != NULL)
    return FALSE;
  PsItem *item = add_item(manifest, kind, name, file);
  item->count = g_key_file_get_uint64(keys, file, "count", NULL);
  item->n_bytes = g_key_file_get_uint64(keys, file, "bytes", NULL);
  item->checksum = g_key_file_get_string(keys, file, "checksum", NULL);
  return item->checksum != NULL;
}

static PsManifest *parse(const char *folder, GKeyFile *keys) {
  g_autoptr(PsManifest) manifest = manifest_new(folder);
  manifest->id = g_key_file_get_string(keys, HEAD_GROUP, "id", NULL);
  manifest->time = g_key_file_get_string(keys, HEAD_GROUP, "time", NULL);
  g_auto(GStrv) groups = g_key_file_get_groups(keys, NULL);
  for (char **group = groups; *group != NULL; group++)
    if (!g_str_equal(*group, HEAD_GROUP) && !take_item(manifest, keys, *group)) return NULL;
  return manifest->id != NULL && manifest->time != NULL ? g_steal_pointer(&manifest) : NULL;
}

static gboolean check_finished(const char *folder, const char *path, GError **error) {
  g_autofree char *shown = g_filename_display_name(folder);
  g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
  if (listing == NULL) return ps_fail_errno(error, "open the backup", folder);
  return g_file_test(path, G_FILE_TEST_EXISTS) ||
         ps_fail(error, PS_ERROR_CORRUPT,
                 "%s has no " MANIFEST_FILE
                 ", so it is an unfinished backup, or none; give a folder that `promsel backup` "
                 "has finished",
                 shown);
}

PsManifest *ps_manifest_read(const char *folder, GError **error) {
  g_autofree char *path = g_build_filename(folder, MANIFEST_FILE, NULL), *text = NULL;
  gsize length;
  if (!check_finished(folder, path, error) || !g_file_get_contents(path, &text, &length, error))
    return NULL;
  g_autoptr(GKeyFile) keys = g_key_file_new();
  int format = g_key_file_load_from_data(keys, text, length, G_KEY_FILE_NONE, NULL)
                   ? g_key_file_get_integer(keys, HEAD_GROUP, "format", NULL)
                   : 0;
  if (format > PS_BACKUP_FORMAT) {
    g_autofree char *shown = g_filename_display_name(folder);
    ps_set_error(error, PS_ERROR_UNSUPPORTED,
                 "%s has backup format %d, and this promsel reads up to format %d; restore it with "
                 "a newer release",
                 shown, format, PS_BACKUP_FORMAT);
    return NULL;
  }
  PsManifest *manifest = format > 0 && is_sound(text, length) ? parse(folder, keys) : NULL;
  if (manifest == NULL) ps_fail_damaged(path, "it does not match its checksum", error);
  return manifest;
}

static gboolean is_chosen(const PsItem *item, char **tables) {
  if (item->kind != PS_ITEM_NAMESPACE) return g_strv_contains((const char **)tables, item->name);
  g_autofree char *prefix = g_strconcat(item->name, ":", NULL);
  for (; *tables != NULL; tables++)
    if (g_str_has_prefix(*tables, prefix)) return TRUE;
  return FALSE;
}

gboolean ps_manifest_choose(PsManifest *manifest, char **tables, GError **error) {
  if (tables == NULL) return TRUE;
  g_autoptr(GPtrArray) names = g_ptr_array_new_null_terminated(1, NULL, TRUE);
  for (guint i = 0; i < manifest->items->len; i++) {
    PsItem *item = manifest->items->pdata[i];
    if (item->kind != PS_ITEM_NAMESPACE) g_ptr_array_add(names, item->name);
  }
  for (char **table = tables; *table != NULL; table++) {
    if (g_ptr_array_find_with_equal_func(names, *table, g_str_equal, NULL)) continue;
    g_autofree char *advice = ps_suggest(*table, (const char *const *)names->pdata, "tables");
    return ps_fail(error, PS_ERROR_NOT_FOUND, "there is no table \"%s\"; %s", *table, advice);
  }
  for (guint i = manifest->items->len; i-- > 0;)
    if (!is_chosen(manifest->items->pdata[i], tables)) g_ptr_array_remove_index(manifest->items, i);
  return TRUE;
}
