/* promsel backup and promsel restore: their arguments and results. server/backup/ does the work. */
#include "server/backup/ps-backup.h"
#include "server/cli/ps-command-load.h"
#include "server/cli/ps-quantity.h"

/* Each record is read once, so the cache need only hold the segment at hand. */
enum { CACHE_BYTES = 512 << 20 };

static void print_tables(const PsManifest *manifest, PsFormat format) {
  g_autoptr(PsRows) rows = ps_rows_new();
  ps_rows_add_column(rows, "table", PS_TEXT);
  ps_rows_add_column(rows, "kind", PS_TEXT);
  ps_rows_add_column(rows, "records", PS_INTEGER);
  ps_rows_add_column(rows, "cells", PS_INTEGER);
  ps_rows_add_column(rows, "bytes", PS_INTEGER);
  for (guint i = 0; i < manifest->items->len; i++) {
    const PsItem *item = manifest->items->pdata[i];
    if (item->kind == PS_ITEM_NAMESPACE) continue;
    PsValue count = ps_value_integer(item->count), none = {0};
    const PsValue cells[] = {
        ps_value_text(item->name), ps_value_text(ps_item_kind_name(item->kind)),
        item->kind == PS_ITEM_SELECTOR ? count : none, item->kind == PS_ITEM_PLAIN ? count : none,
        ps_value_integer(item->n_bytes)};
    for (gsize k = 0; k < G_N_ELEMENTS(cells); k++) ps_rows_add_cell(rows, &cells[k]);
  }
  ps_print_rows(rows, format);
}

static gboolean run_backup(PsInvocation *invocation, GError **error) {
  g_auto(GStrv) tables = NULL;
  const GOptionEntry entries[] = {
      {"table", 0, 0, G_OPTION_ARG_STRING_ARRAY, &tables, "Back up only this table; repeatable",
       "NAME"},
      G_OPTION_ENTRY_NULL,
  };
  if (!ps_invocation_parse(invocation, entries, error)) return FALSE;
  PsCoordinatorOptions opening = {.access = PS_ACCESS_READ, .cache_bytes = CACHE_BYTES};
  g_autoptr(PsService) service = ps_invocation_open(invocation, &opening, error);
  if (service == NULL) return FALSE;
  PsBackupTask task = {service, .monitor = ps_watch_terminal()};
  g_autoptr(PsManifest) manifest = ps_backup_run(&task, invocation->operands[0], tables, error);
  ps_monitor_erase(task.monitor);
  if (manifest != NULL) print_tables(manifest, invocation->format);
  return manifest != NULL;
}

static gboolean restore(const PsInvocation *invocation, guint n_shards, const char *temp_dir,
                        PsManifest *manifest, PsMonitor *monitor, GError **error) {
  PsCoordinatorOptions opening = {
      .access = PS_ACCESS_CREATE, .n_shards = n_shards, .cache_bytes = CACHE_BYTES};
  g_autoptr(PsService) service = ps_invocation_open(invocation, &opening, error);
  if (temp_dir == NULL && invocation->server != NULL) temp_dir = g_get_tmp_dir();
  return service != NULL &&
         ps_restore_run(&(PsBackupTask){service, monitor, temp_dir}, manifest, error);
}

static gboolean run_restore(PsInvocation *invocation, GError **error) {
  g_auto(GStrv) tables = NULL;
  g_autofree char *shards = NULL, *temp_dir = NULL;
  gboolean is_dry_run = FALSE;
  const GOptionEntry entries[] = {
      {"table", 0, 0, G_OPTION_ARG_STRING_ARRAY, &tables, "Restore only this table; repeatable",
       "NAME"},
      {"shards", 0, 0, G_OPTION_ARG_STRING, &shards,
       "The shards of a new data directory (default 2)", "N"},
      {"temp-dir", 0, 0, G_OPTION_ARG_FILENAME, &temp_dir,
       "Where to build segments (default: the data directory, or $TMPDIR with --server)", "DIR"},
      {"dry-run", 0, 0, G_OPTION_ARG_NONE, &is_dry_run,
       "Only check the backup's files, and list its tables", NULL},
      G_OPTION_ENTRY_NULL,
  };
  gint64 n_shards = 0;
  if (!ps_invocation_parse(invocation, entries, error) ||
      !ps_parse_count("shards", shards, 1, PS_MAX_SHARDS, &n_shards, error))
    return FALSE;
  if (shards != NULL && invocation->server != NULL)
    return ps_fail(error, PS_ERROR_USAGE,
                   "a server has its shards already; give --shards only with --data");
  g_autoptr(PsManifest) manifest = ps_manifest_read(invocation->operands[0], error);
  if (manifest == NULL || !ps_manifest_choose(manifest, tables, error)) return FALSE;
  ps_print_message("the backup was begun at %s", manifest->time);

  PsMonitor *monitor = ps_watch_terminal();
  gboolean is_done =
      ps_backup_check(manifest, monitor, error) &&
      (is_dry_run || restore(invocation, (guint)n_shards, temp_dir, manifest, monitor, error));
  ps_monitor_erase(monitor);
  if (is_done && is_dry_run) ps_print_message("dry run: the backup is sound; nothing was changed");
  if (is_done) print_tables(manifest, invocation->format);
  return is_done;
}

const PsCommand ps_command_backup = {
    .name = "backup",
    .operands = "DEST",
    .summary = "Copy tables into a folder, while they are in use",
    .details =
        "DEST is a new or empty folder on this machine.\n\n"
        "Example:\n  promsel backup /backups/2025-11-14 --server db1",
    .min_operands = 1,
    .max_operands = 1,
    .run = run_backup,
};

const PsCommand ps_command_restore = {
    .name = "restore",
    .operands = "SOURCE",
    .summary = "Make tables from a backup",
    .details =
        "No table is overwritten. After an interruption, run the same command again.\n\n"
        "Example:\n  promsel restore /backups/2025-11-14 --data new-data --shards 8",
    .min_operands = 1,
    .max_operands = 1,
    .run = run_restore,
};
