#include <glib/gstdio.h>

#include "server/backup/ps-backup-private.h"
#include "server/backup/ps-record-pages.h"
#include "server/terminal/ps-terminal.h"
#include "storage/cells/ps-cell-export.h"
#include "storage/shard/ps-files.h"
#include "storage/value/ps-words.h"

gboolean ps_backup_check_wanted(const PsMonitor *monitor, GError **error) {
  return !monitor->is_interrupted ||
         ps_fail(error, PS_ERROR_UNAVAILABLE, "interrupted; run the same command again");
}

void ps_item_report(const PsItem *item, PsMonitor *monitor, const char *done) {
  ps_monitor_erase(monitor);
  if (item->kind != PS_ITEM_NAMESPACE)
    ps_print_message("%s %s: %" G_GUINT64_FORMAT " %s%s", done, item->name, item->count,
                     item->kind == PS_ITEM_SELECTOR ? "record" : "cell", ps_plural(item->count));
}

static gboolean count_page(PsItem *item, PsBlob page, GError **error) {
  PsReader reader = ps_reader_of_blob(page);
  if (item->kind == PS_ITEM_SELECTOR)
    for (PsRecordRun run; ps_record_run_take(&reader, &run);) item->count += run.n_records;
  else
    for (PsExportedCell cell; ps_exported_cell_take(&reader, &cell);) item->count++;
  return ps_step_check_read(&reader, error);
}

static gboolean copy_pages(const PsBackupTask *task, guint64 reading, PsItem *item,
                           PsBlockFile *file, GError **error) {
  g_autoptr(GString) place = g_string_new(NULL);
  while (ps_backup_check_wanted(task->monitor, error)) {
    g_autoptr(GString) question = ps_step_new(PS_BACKUP_READ);
    ps_put_u64(question, reading);
    ps_put_blob(question, ps_blob_of_string(place));
    g_autoptr(GString) reply = task->service->backup(task->service, question, error);
    if (reply == NULL) return FALSE;
    PsReader reader = ps_reader_of_string(reply);
    PsBlob page = ps_take_blob(&reader), next = ps_take_blob(&reader);
    guint64 n_before = item->count;
    if (!ps_step_check_read(&reader, error) || !count_page(item, page, error) ||
        (page.length > 0 && !ps_block_file_write(file, page, error)))
      return FALSE;
    ps_monitor_advance(task->monitor,
                       item->kind == PS_ITEM_SELECTOR ? item->count - n_before : page.length);
    if (next.bytes == NULL) return TRUE;
    ps_blob_assign(place, next);
  }
  return FALSE;
}

/* If the call is lost, the reading lapses. */
static void close_reading(PsService *service, guint64 reading) {
  g_autoptr(GString) question = ps_step_new(PS_BACKUP_CLOSE);
  ps_put_u64(question, reading);
  GString *reply = service->backup(service, question, NULL);
  if (reply != NULL) g_string_free(reply, TRUE);
}

/* Adds to @manifest only an item whose file it has made. */
static gboolean write_item(const PsBackupTask *task, PsManifest *manifest, const PsItem *listed,
                           PsBlob definition, guint64 reading, GError **error) {
  PsItem *item = ps_manifest_add(manifest, listed->kind, listed->name);
  g_autoptr(PsBlockFile) file = ps_block_file_create(item, error);
  if (file == NULL) {
    g_ptr_array_remove(manifest->items, item);
    return FALSE;
  }
  if (!ps_block_file_write(file, definition, error) ||
      (reading != 0 && !copy_pages(task, reading, item, file, error)) ||
      !ps_block_file_finish(file, item, error))
    return FALSE;
  ps_item_report(item, task->monitor, "backed up");
  return TRUE;
}

static gboolean copy_item(const PsBackupTask *task, PsManifest *manifest, const PsItem *listed,
                          gboolean may_be_gone, GError **error) {
  g_autoptr(GString) question = ps_step_new(PS_BACKUP_OPEN);
  ps_put_item(question, listed->kind, listed->name);
  g_autoptr(GError) cause = NULL;
  g_autoptr(GString) reply = task->service->backup(task->service, question, &cause);
  if (may_be_gone && g_error_matches(cause, PS_ERROR, PS_ERROR_NOT_FOUND)) {
    ps_monitor_note(task->monitor, "%s has been dropped since the backup began", listed->name);
    return TRUE;
  }
  if (reply == NULL) {
    g_propagate_error(error, g_steal_pointer(&cause));
    return FALSE;
  }
  PsReader reader = ps_reader_of_string(reply);
  PsBlob definition = ps_take_blob(&reader);
  guint64 reading = ps_take_u64(&reader);
  ps_monitor_begin(task->monitor, "copying", ps_take_u64(&reader));
  gboolean is_copied = ps_step_check_read(&reader, error) &&
                       write_item(task, manifest, listed, definition, reading, error);
  if (reading != 0) close_reading(task->service, reading);
  return is_copied;
}

static PsManifest *list_items(PsService *service, const char *folder, GError **error) {
  g_autoptr(GString) question = ps_step_new(PS_BACKUP_LIST);
  g_autoptr(GString) reply = service->backup(service, question, error);
  if (reply == NULL) return NULL;
  g_autoptr(PsManifest) listed = ps_manifest_new(folder);
  PsReader reader = ps_reader_of_string(reply);
  while (reader.n_left > 0 && !reader.failed) {
    PsItemKind kind;
    const char *name = ps_take_item(&reader, &kind);
    ps_manifest_add(listed, kind, name);
  }
  return ps_step_check_read(&reader, error) ? g_steal_pointer(&listed) : NULL;
}

static gboolean prepare_folder(const char *folder, GError **error) {
  g_autofree char *parent = g_build_filename(folder, "..", NULL);
  gboolean is_new = !g_file_test(folder, G_FILE_TEST_EXISTS);
  if (g_mkdir_with_parents(folder, 0777) != 0) return ps_fail_errno(error, "create", folder);
  g_autoptr(GDir) listing = g_dir_open(folder, 0, error);
  if (listing == NULL || (is_new && !ps_sync_folder(parent, error))) return FALSE;
  g_autofree char *shown = g_filename_display_name(folder);
  return g_dir_read_name(listing) == NULL ||
         ps_fail(error, PS_ERROR_REFUSED,
                 "%s is not empty, and a backup overwrites nothing; give a new or empty folder",
                 shown);
}

static gboolean copy_items(const PsBackupTask *task, const PsManifest *listed, gboolean are_named,
                           PsManifest *manifest, GError **error) {
  for (guint i = 0; i < listed->items->len; i++) {
    const PsItem *item = listed->items->pdata[i];
    if (copy_item(task, manifest, item, !are_named, error)) continue;
    g_prefix_error(error, "cannot back up %s: ", item->name);
    return FALSE;
  }
  return TRUE;
}

PsManifest *ps_backup_run(const PsBackupTask *task, const char *folder, char **tables,
                          GError **error) {
  g_autoptr(PsManifest) manifest = ps_manifest_new(folder);
  g_autoptr(PsManifest) listed = list_items(task->service, folder, error);
  if (listed == NULL || !ps_manifest_choose(listed, tables, error) ||
      !prepare_folder(folder, error))
    return NULL;
  if (copy_items(task, listed, tables != NULL, manifest, error) &&
      ps_manifest_write(manifest, error))
    return g_steal_pointer(&manifest);
  for (guint i = 0; i < manifest->items->len; i++)
    g_unlink(((const PsItem *)manifest->items->pdata[i])->path);
  return NULL;
}

static gboolean check_item(const PsItem *item, PsMonitor *monitor, GError **error) {
  g_autoptr(PsBlockFile) file = ps_block_file_open(item, error);
  for (gsize n_bytes; file != NULL && ps_backup_check_wanted(monitor, error) &&
                      ps_block_file_pass(file, &n_bytes, error);) {
    if (n_bytes == 0) return TRUE;
    ps_monitor_advance(monitor, n_bytes);
  }
  g_prefix_error(error, "cannot restore %s: ", item->name);
  return FALSE;
}

gboolean ps_backup_check(const PsManifest *manifest, PsMonitor *monitor, GError **error) {
  guint64 n_bytes = 0;
  for (guint i = 0; i < manifest->items->len; i++)
    n_bytes += ((const PsItem *)manifest->items->pdata[i])->n_bytes;
  ps_monitor_begin(monitor, "checking", n_bytes);
  for (guint i = 0; i < manifest->items->len; i++)
    if (!check_item(manifest->items->pdata[i], monitor, error)) return FALSE;
  return TRUE;
}
