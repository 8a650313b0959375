#include "server/backup/ps-backup-private.h"

gboolean ps_restore_tell(const PsBackupTask *task, const GString *question, GError **error) {
  g_autoptr(GString) reply = task->service->restore(task->service, question, error);
  return reply != NULL;
}

static gboolean restore_namespace(const PsBackupTask *task, const PsItem *item, PsBlob definition,
                                  GError **error) {
  g_autoptr(GString) question = ps_step_new(PS_RESTORE_NAMESPACE);
  ps_put_text(question, item->name);
  ps_put_blob(question, definition);
  return ps_restore_tell(task, question, error);
}

static GString *stage_step_new(PsRestoreStep step, const PsItem *item, guint32 stage) {
  GString *question = ps_step_new(step);
  ps_put_text(question, item->name);
  ps_put_u32(question, stage);
  return question;
}

static gboolean fill_stage(const PsBackupTask *task, const PsItem *item, guint32 stage,
                           PsBlockFile *file, GError **error) {
  ps_monitor_begin(task->monitor, "restoring", 0);
  for (PsBlob page;
       ps_backup_check_wanted(task->monitor, error) && ps_block_file_read(file, &page, error);) {
    if (page.bytes == NULL) return TRUE;
    g_autoptr(GString) question = stage_step_new(PS_RESTORE_FILL, item, stage);
    ps_put_blob(question, page);
    if (!ps_restore_tell(task, question, error)) return FALSE;
    ps_monitor_advance(task->monitor, page.length);
  }
  return FALSE;
}

static gboolean restore_cells(const PsBackupTask *task, const char *backup_id, const PsItem *item,
                              PsBlob definition, PsBlockFile *file, GError **error) {
  g_autoptr(GString) staging = ps_step_new(PS_RESTORE_STAGE);
  ps_put_text(staging, item->name);
  ps_put_blob(staging, definition);
  g_autoptr(GString) reply = task->service->restore(task->service, staging, error);
  if (reply == NULL) return FALSE;
  PsReader reader = ps_reader_of_string(reply);
  guint32 stage = ps_take_u32(&reader);

  g_autoptr(GString) publishing = stage_step_new(PS_RESTORE_PUBLISH, item, stage);
  ps_put_blob(publishing, definition);
  ps_put_text(publishing, backup_id);
  if (ps_step_check_read(&reader, error) && fill_stage(task, item, stage, file, error) &&
      ps_restore_tell(task, publishing, error))
    return TRUE;
  g_autoptr(GString) discarding = stage_step_new(PS_RESTORE_DISCARD, item, stage);
  ps_restore_tell(task, discarding, NULL);
  return FALSE;
}

static gboolean restore_item(const PsBackupTask *task, const char *backup_id, const PsItem *item,
                             GError **error) {
  g_autoptr(PsBlockFile) file = ps_block_file_open(item, error);
  PsBlob first;
  if (file == NULL || !ps_block_file_read(file, &first, error)) return FALSE;
  g_autoptr(GBytes) kept = g_bytes_new(first.bytes, first.length);
  PsBlob definition = ps_blob_of_bytes(kept);
  if (item->kind == PS_ITEM_NAMESPACE) return restore_namespace(task, item, definition, error);
  return (item->kind == PS_ITEM_SELECTOR ? ps_restore_records : restore_cells)(
      task, backup_id, item, definition, file, error);
}

/* Returns: (transfer full): a PsNameState for each item, or NULL. */
static GString *ask_for_states(PsService *service, const PsManifest *manifest, GError **error) {
  g_autoptr(GString) question = ps_step_new(PS_RESTORE_CHECK);
  ps_put_text(question, manifest->id);
  for (guint i = 0; i < manifest->items->len; i++) {
    const PsItem *item = manifest->items->pdata[i];
    ps_put_item(question, item->kind, item->name);
  }
  g_autoptr(GString) states = service->restore(service, question, error);
  if (states == NULL) return NULL;
  if (states->len == manifest->items->len) return g_steal_pointer(&states);
  ps_step_fail_unreadable(error);
  return NULL;
}

/* Returns: (transfer full): the names of the tables in @state, with commas between. */
static char *list_tables_in(PsNameState state, const PsManifest *manifest, const GString *states) {
  GString *names = g_string_new(NULL);
  for (guint i = 0; i < manifest->items->len; i++) {
    const PsItem *item = manifest->items->pdata[i];
    if (item->kind != PS_ITEM_NAMESPACE && (guint8)states->str[i] == state)
      g_string_append_printf(names, "%s%s", names->len > 0 ? ", " : "", item->name);
  }
  return g_string_free(names, FALSE);
}

/* Tables from this same backup are passed over only if there is more to do, as after a failure. */
static gboolean leave_out_restored(const PsBackupTask *task, PsManifest *manifest, GError **error) {
  g_autoptr(GString) states = ask_for_states(task->service, manifest, error);
  if (states == NULL) return FALSE;
  g_autofree char *missing = list_tables_in(PS_NAME_FREE, manifest, states);
  g_autofree char *taken = list_tables_in(PS_NAME_TAKEN, manifest, states);
  g_autofree char *restored = list_tables_in(PS_NAME_RESTORED, manifest, states);
  if (*taken != '\0')
    return ps_fail(error, PS_ERROR_REFUSED,
                   "a restore never overwrites, and these tables exist: %s; drop them first (a "
                   "plain table with an HBase client), or "
                   "choose the others with --table",
                   taken);
  if (*restored != '\0' && *missing == '\0')
    return ps_fail(error, PS_ERROR_REFUSED,
                   "a restore never overwrites, and these tables exist, already restored from this "
                   "backup: %s; drop them to restore them again",
                   restored);
  if (*restored != '\0')
    ps_monitor_note(task->monitor, "already restored from this backup, and left as they are: %s",
                    restored);
  for (guint i = manifest->items->len; i-- > 0;)
    if (states->str[i] == PS_NAME_RESTORED) g_ptr_array_remove_index(manifest->items, i);
  return TRUE;
}

gboolean ps_restore_run(const PsBackupTask *task, PsManifest *manifest, GError **error) {
  if (!leave_out_restored(task, manifest, error)) return FALSE;
  for (guint i = 0; i < manifest->items->len; i++) {
    const PsItem *item = manifest->items->pdata[i];
    if (!restore_item(task, manifest->id, item, error)) {
      g_prefix_error(error, "cannot restore %s: ", item->name);
      return FALSE;
    }
    ps_item_report(item, task->monitor, "restored");
  }
  return TRUE;
}
