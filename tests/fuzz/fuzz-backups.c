/* A backup's manifest, blocks, definitions and pages, and the steps that a server is asked to take.
 */
#include <glib/gstdio.h>

#include "server/backup/ps-blocks.h"
#include "server/backup/ps-definitions.h"
#include "server/backup/ps-record-pages.h"
#include "server/coordinator/ps-coordinator.h"
#include "site.h"
#include "storage/cells/ps-cell-bytes.h"
#include "storage/cells/ps-cell-export.h"

/* The input lacks its last line, which has the checksum. */
static gboolean read_manifest(PsBlob input) {
  g_autofree char *checksum = ps_checksum_to_text(XXH3_128bits(input.bytes, input.length)),
                  *text = g_strdup_printf("%s# checksum %s\n", fuzz_text(input), checksum),
                  *path = site_write_file("MANIFEST", ps_blob_of_text(text)),
                  *folder = g_path_get_dirname(path);
  GError *error = NULL;
  g_autoptr(PsManifest) manifest = ps_manifest_read(folder, &error);
  if (!fuzz_outcome(manifest != NULL, &error)) return FALSE;
  for (guint i = 0; i < manifest->items->len; i++) {
    g_autofree char *parent = g_path_get_dirname(((PsItem *)manifest->items->pdata[i])->path);
    g_assert_cmpstr(parent, ==, folder);
  }
  return TRUE;
}

static gboolean read_blocks(PsBlob input) {
  g_autofree char *path = site_write_file("blocks", input),
                  *checksum = ps_checksum_to_text(XXH3_128bits(input.bytes, input.length));
  PsItem item = {.path = path, .n_bytes = input.length, .checksum = checksum};
  g_autoptr(PsBlockFile) file = ps_block_file_open(&item, NULL);
  GError *error = NULL;
  for (PsBlob block; fuzz_outcome(ps_block_file_read(file, &block, &error), &error);)
    if (block.bytes == NULL) return TRUE;
  return FALSE;
}

static void sow_blocks(GPtrArray *seeds) {
  g_autofree char *path = site_write_file("blocks", ps_blob_of_text("")), *bytes = NULL;
  g_assert_cmpint(g_unlink(path), ==, 0);
  PsItem item = {.path = path};
  PsBlockFile *file = ps_block_file_create(&item, NULL);
  g_assert_true(ps_block_file_write(file, ps_blob_of_text("a block"), NULL));
  ps_block_file_free(file);
  gsize length = 0;
  g_assert_true(g_file_get_contents(path, &bytes, &length, NULL));
  g_ptr_array_add(seeds, g_bytes_new(bytes, length));
}

static gboolean rewrite_plain_table(PsBlob input, GString *out) {
  GError *error = NULL;
  g_autoptr(PsCellTable) table = ps_defined_plain_table("t", input, &error);
  if (!fuzz_outcome(table != NULL, &error) ||
      !fuzz_outcome(ps_cell_table_seal(table, &error), &error))
    return FALSE;
  ps_define_plain_table(out, table);
  return TRUE;
}

static PsCellTable *plain_table(void) {
  return ps_cells_table(ps_coordinator_cells(site_service()), "shop:carts", NULL);
}

static void sow_plain_table(GPtrArray *seeds) {
  g_autoptr(PsCellTable) table = plain_table();
  GString *out = g_string_new(NULL);
  ps_define_plain_table(out, table);
  g_ptr_array_add(seeds, g_string_free_to_bytes(out));
}

static gboolean read_selector_table(PsBlob input) {
  GError *error = NULL;
  PsBlob loads;
  g_autoptr(PsSchema) schema = ps_defined_schema(input, &loads, &error);
  if (!fuzz_outcome(schema != NULL, &error)) return FALSE;
  ps_defined_loads_last_serial(loads);
  g_autoptr(PsVersion) version =
      ps_defined_loads_recall(loads, site_reader(SITE_FLAT)->version, 1, &error);
  return fuzz_outcome(version != NULL, &error);
}

static void sow_selector_table(GPtrArray *seeds) {
  GString *out = g_string_new(NULL);
  ps_define_selector_table(out, site_reader(SITE_FLAT)->version);
  g_ptr_array_add(seeds, g_string_free_to_bytes(out));
}

/* As a page of either kind. */
static gboolean read_page(PsBlob input) {
  g_autoptr(GString) copy = g_string_new(NULL);
  PsReader runs = ps_reader_of_blob(input), cells = runs;
  for (PsRecordRun run; ps_record_run_take(&runs, &run);) {
    g_string_assign(copy, run.partition);
    ps_blob_append(copy, (PsBlob){run.records.next, run.records.n_left});
  }
  for (PsExportedCell exported; ps_exported_cell_take(&cells, &exported);) {
    ps_blob_assign(copy, exported.row);
    ps_blob_append(copy, exported.cell.family);
    ps_blob_append(copy, exported.cell.qualifier);
    ps_blob_append(copy, exported.cell.value);
  }
  return !runs.failed || !cells.failed;
}

static void sow_pages(GPtrArray *seeds) {
  g_autoptr(PsCellTable) table = plain_table();
  for (guint shard = 0; shard < SITE_N_SHARDS; shard++) {
    g_autoptr(GString) out = g_string_new(NULL);
    g_assert_true(ps_cells_export(ps_coordinator_cells(site_service()), shard, table,
                                  ps_blob_of_text(""), out, NULL));
    PsReader reply = ps_reader_of_string(out);
    fuzz_sow(seeds, ps_take_blob(&reply));
  }
}

static gboolean take_step(GString *(*method)(PsService *, const GString *, GError **),
                          PsBlob input) {
  g_autoptr(GString) question = g_string_new_len(fuzz_text(input), (gssize)input.length);
  GError *error = NULL;
  g_autoptr(GString) reply = method(site_service(), question, &error);
  return fuzz_outcome(reply != NULL, &error);
}

static gboolean back_up(PsBlob input) {
  return take_step(site_service()->backup, input);
}

static gboolean restore(PsBlob input) {
  return take_step(site_service()->restore, input);
}

static void sow_backup_step(GPtrArray *seeds) {
  GString *question = ps_step_new(PS_BACKUP_OPEN);
  ps_put_item(question, PS_ITEM_NAMESPACE, "shop");
  g_ptr_array_add(seeds, g_string_free_to_bytes(question));
}

static void sow_restore_step(GPtrArray *seeds) {
  GString *question = ps_step_new(PS_RESTORE_CHECK);
  ps_put_text(question, "id");
  ps_put_item(question, PS_ITEM_PLAIN, "shop:carts");
  g_ptr_array_add(seeds, g_string_free_to_bytes(question));
}

static const FuzzEntry entries[] = {
    {'m', .read = read_manifest, .is_text = TRUE,
     SEEDS("[promsel-backup]\nformat=1\nid=a\ntime=2025-11-14T00:00:00Z\n"
           "[0001.plain]\nkind=plain\nname=t\ncount=1\nbytes=2\nchecksum=3\n")},
    {'b', .read = read_blocks, .sow = sow_blocks},
    {'t', .rewrite = rewrite_plain_table, .sow = sow_plain_table},
    {'s', .read = read_selector_table, .sow = sow_selector_table},
    {'p', .read = read_page, .sow = sow_pages},
    {'B', .read = back_up, .sow = sow_backup_step},
    {'R', .read = restore, .sow = sow_restore_step},
    {0},
};

const FuzzTarget fuzz_backups = {"backups", entries};
