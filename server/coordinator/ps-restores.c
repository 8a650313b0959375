/* The coordinator's side of a restore: the steps of server/backup/ps-steps.h. */
#include "server/backup/ps-definitions.h"
#include "server/backup/ps-steps.h"
#include "server/coordinator/ps-live-private.h"
#include "storage/cells/ps-cell-export.h"
#include "storage/cells/ps-cell-router.h"

/* With a plain table's name, the key of the last one of that name to be restored. */
#define RESTORED_PREFIX "cells/restored/"

static gboolean fail_taken(GError **error) {
  return ps_fail(
      error, PS_ERROR_REFUSED,
      "a table of that name was made meanwhile, and a restore never overwrites; drop it, "
      "or choose the others with --table");
}

static gboolean is_taken(PsCoordinator *coordinator, PsItemKind kind, const char *name) {
  g_autoptr(PsCellTable) plain = ps_cells_table(coordinator->cells, name, NULL);
  return plain != NULL || ps_catalog_takes_name(coordinator->catalog, name) ||
         (kind == PS_ITEM_SELECTOR && !ps_catalog_check_name(coordinator->catalog, name, NULL));
}

/* Returns: (transfer full): what that key holds. */
static GBytes *receipt_for(const PsCellTable *table, const char *backup_id) {
  char *text =
      g_strdup_printf("%u %" G_GINT64_FORMAT " %s", table->id, table->created_ms, backup_id);
  return g_bytes_new_take(text, strlen(text));
}

static gboolean has_plain_from(PsCoordinator *coordinator, const char *name,
                               const char *backup_id) {
  g_autoptr(PsCellTable) table = ps_cells_table(coordinator->cells, name, NULL);
  g_autofree char *key = g_strconcat(RESTORED_PREFIX, name, NULL);
  g_autoptr(GBytes) stored = NULL, expected = table != NULL ? receipt_for(table, backup_id) : NULL;
  return table != NULL && coordinator->registry->get(coordinator->registry, key, &stored, NULL) &&
         stored != NULL && g_bytes_equal(stored, expected);
}

static gboolean has_selector_from(PsCoordinator *coordinator, const char *name,
                                  const char *backup_id) {
  g_autoptr(PsVersion) first = ps_catalog_version(coordinator->catalog, name, 1, NULL);
  g_autofree char *detail = g_strconcat(PS_RESTORE_DETAIL, backup_id, NULL);
  return first != NULL && g_str_equal(first->change.action, PS_RESTORE_ACTION) &&
         g_str_equal(first->change.detail, detail);
}

static PsNameState state_of(PsCoordinator *coordinator, PsItemKind kind, const char *name,
                            const char *backup_id) {
  if (kind == PS_ITEM_NAMESPACE || !is_taken(coordinator, kind, name)) return PS_NAME_FREE;
  return (kind == PS_ITEM_PLAIN ? has_plain_from : has_selector_from)(coordinator, name, backup_id)
             ? PS_NAME_RESTORED
             : PS_NAME_TAKEN;
}

static gboolean check_names(PsCoordinator *coordinator, PsReader *question, GString *reply,
                            GError **error) {
  if (coordinator->cluster != NULL && !ps_cluster_refresh(coordinator->cluster, error))
    return FALSE;
  const char *backup_id = ps_take_text(question);
  while (question->n_left > 0 && !question->failed) {
    PsItemKind kind;
    const char *name = ps_take_item(question, &kind);
    ps_put_u8(reply, (guint8)state_of(coordinator, kind, name, backup_id));
  }
  return ps_step_check_read(question, error);
}

/* One that exists keeps its settings, if it has any. */
static gboolean restore_namespace(PsCells *cells, PsReader *question, GError **error) {
  const char *name = ps_take_text(question);
  PsBlob definition = ps_take_blob(question);
  g_autoptr(PsNamespace) space =
      ps_step_check_read(question, error) ? ps_defined_namespace(name, definition, error) : NULL;
  if (space == NULL) return FALSE;
  g_autoptr(PsNamespace) present = ps_cells_namespace(cells, ps_blob_of_text(name), NULL);
  if (present == NULL) return ps_cells_create_namespace(cells, space, error);
  return g_tree_nnodes(present->configuration) > 0 ||
         ps_cells_modify_namespace(cells, space, error);
}

/* Record numbers hold serials, so those that the table brings must never be given here. */
static gboolean claim_load(PsCoordinator *coordinator, PsReader *question, GError **error) {
  guint64 serial = ps_take_u64(question);
  guint64 last_serial = ps_take_u64(question) / (guint64)ps_record_number(1, 0);
  PsBlob loads = ps_take_blob(question);
  g_autoptr(GBytes) kept = g_bytes_new(loads.bytes, loads.length);
  if (!ps_step_check_read(question, error) ||
      !ps_ticket_mark_restore(coordinator, serial, kept, error))
    return FALSE;
  g_autoptr(PsRegistryLock) writing = ps_registry_lock(coordinator->registry, error);
  return writing != NULL &&
         ps_catalog_pass_serials(coordinator->catalog,
                                 MAX(last_serial, ps_defined_loads_last_serial(loads)), error);
}

PsVersion *ps_changing_restore(PsChanging *changing, const PsTicket *ticket, const PsLoad *load,
                               const PsVersion *loaded, GError **error) {
  if (changing->current != NULL && !fail_taken(error)) return NULL;
  PsCoordinator *coordinator = changing->coordinator;
  PsInspection inspection = ps_inspection_by(coordinator);
  g_autoptr(PsVersion) first =
      ps_revise_by_load(&inspection.inspector, NULL, load, loaded, ticket->serial, error);
  g_autoptr(PsVersion) next =
      first != NULL ? ps_defined_loads_recall(ps_blob_of_bytes(ticket->restored_loads), first,
                                              ticket->serial, error)
                    : NULL;
  /* That raises a directory's format to one that has lineage. */
  if (next == NULL || (ps_version_has_lineage(next) && coordinator->cluster == NULL &&
                       !coordinator->journals->prepare(coordinator->journals, error)))
    return NULL;
  g_free(next->change.action);
  next->change.action = g_strdup(PS_RESTORE_ACTION);
  return g_steal_pointer(&next);
}

/* A plain table on its way. */
typedef struct {
  char *name, *stage_name;
  PsCellTable *stage; /* NULL if there is none */
} Staging;

static void staging_clear(Staging *staging) {
  g_free(staging->name);
  g_free(staging->stage_name);
  g_clear_pointer(&staging->stage, ps_cell_table_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Staging, staging_clear)

static gboolean staging_begin(Staging *staging, PsCells *cells, PsReader *question,
                              GError **error) {
  staging->name = ps_cell_table_name_parse(ps_blob_of_text(ps_take_text(question)), error);
  if (staging->name == NULL) return FALSE;
  staging->stage_name = g_strdup_printf(PS_STAGE_PREFIX "%016" G_GINT64_MODIFIER "x",
                                        XXH3_64bits(staging->name, strlen(staging->name)));
  staging->stage = ps_cells_table(cells, staging->stage_name, NULL);
  return TRUE;
}

static gboolean check_own(const PsCellTable *stage, guint32 id, GError **error) {
  return (stage != NULL && stage->id == id) ||
         ps_fail(error, PS_ERROR_CONFLICT,
                 "another restore of it has begun, or its unfinished copy was deleted; run the "
                 "restore again");
}

static gboolean discard(PsCells *cells, const PsCellTable *stage, GError **error) {
  return (!stage->is_enabled || ps_cells_set_enabled(cells, stage->name, FALSE, error)) &&
         ps_cells_delete_table(cells, stage->name, error);
}

static gboolean make_stage(PsCells *cells, const Staging *staging, PsReader *question,
                           GString *reply, GError **error) {
  g_autoptr(PsCellTable) draft =
      ps_defined_plain_table(staging->stage_name, ps_take_blob(question), error);
  if (draft == NULL || !ps_step_check_read(question, error) ||
      (staging->stage != NULL && !discard(cells, staging->stage, error)))
    return FALSE;
  ps_settings_set(draft->attributes, ps_blob_of_text("READONLY"), (PsBlob){0});
  g_autoptr(PsCellTable) stage =
      ps_cells_create_table(cells, draft, error) ? ps_cells_table(cells, draft->name, error) : NULL;
  if (stage != NULL) ps_put_u32(reply, stage->id);
  return stage != NULL;
}

static gboolean fill_stage(PsCells *cells, const PsCellTable *stage, PsReader *question,
                           GError **error) {
  PsReader page = ps_reader_of_blob(ps_take_blob(question));
  g_autoptr(GArray) edits = g_array_new(FALSE, FALSE, sizeof(PsEdit));
  g_autoptr(GArray) rows = g_array_new(FALSE, FALSE, sizeof(PsMutation));
  for (PsExportedCell given; ps_exported_cell_take(&page, &given);) {
    if (rows->len == 0 ||
        !ps_blob_equal(g_array_index(rows, PsMutation, rows->len - 1).row, given.row))
      g_array_append_vals(rows, &(PsMutation){given.row, .durability = PS_DURABILITY_SYNC_WAL}, 1);
    g_array_index(rows, PsMutation, rows->len - 1).n_edits++;
    g_array_append_vals(edits, &(PsEdit){PS_EDIT_PUT, given.cell, .ttl_ms = given.ttl_ms}, 1);
  }
  PsMutation *mutations = (PsMutation *)rows->data;
  for (guint i = 0, first = 0; i < rows->len; first += mutations[i++].n_edits)
    mutations[i].edits = &g_array_index(edits, PsEdit, first);
  return ps_step_check_read(question, error) && ps_step_check_read(&page, error) &&
         ps_cells_mutate(cells, stage, mutations, rows->len, error);
}

static gboolean check_namespace(PsCells *cells, const char *table, GError **error) {
  PsBlob space_name, own_name;
  ps_cell_table_name_split(table, &space_name, &own_name);
  g_autoptr(PsNamespace) space = ps_cells_namespace(cells, space_name, error);
  return space != NULL;
}

/* Rows go by their table's id, so moving its entry in the catalog moves them all at once. */
static gboolean rename_stage(PsCoordinator *coordinator, const Staging *staging,
                             const char *backup_id, GError **error) {
  PsCells *cells = coordinator->cells;
  g_autoptr(PsRegistryLock) registry = ps_cell_catalog_lock(cells, error);
  g_autoptr(PsCellTable) stage = ps_cells_table(cells, staging->stage_name, NULL);
  if (registry == NULL || !check_own(stage, staging->stage->id, error) ||
      !check_namespace(cells, staging->name, error))
    return FALSE;
  if (is_taken(coordinator, PS_ITEM_PLAIN, staging->name)) return fail_taken(error);
  g_autofree char *from = g_strconcat(PS_PLAIN_TABLE_PREFIX, staging->stage_name, NULL);
  g_autofree char *to = g_strconcat(PS_PLAIN_TABLE_PREFIX, staging->name, NULL);
  g_autofree char *restored = g_strconcat(RESTORED_PREFIX, staging->name, NULL);
  g_autoptr(GBytes) entry = NULL, receipt = receipt_for(stage, backup_id);
  if (!registry->get(registry, from, &entry, error)) return FALSE;
  const PsWrite writes[] = {{to, entry}, {restored, receipt}, {from, NULL}};
  return registry->write(registry, writes, G_N_ELEMENTS(writes), PS_TELL_EVERYONE, error);
}

static gboolean publish_stage(PsCoordinator *coordinator, const Staging *staging, guint32 id,
                              PsReader *question, GError **error) {
  PsCells *cells = coordinator->cells;
  g_autoptr(PsCellTable) draft =
      ps_defined_plain_table(staging->stage_name, ps_take_blob(question), error);
  const char *backup_id = ps_take_text(question);
  if (draft == NULL || !ps_step_check_read(question, error)) return FALSE;
  g_autoptr(PsCellTable) published = ps_cells_table(cells, staging->name, NULL);
  if (published != NULL && published->id == id) return TRUE;
  return check_own(staging->stage, id, error) && ps_cells_modify_table(cells, draft, error) &&
         (!draft->is_enabled == !staging->stage->is_enabled ||
          ps_cells_set_enabled(cells, draft->name, draft->is_enabled, error)) &&
         rename_stage(coordinator, staging, backup_id, error);
}

static gboolean take_plain_step(PsCoordinator *coordinator, guint8 step, PsReader *question,
                                GString *reply, GError **error) {
  PsCells *cells = coordinator->cells;
  g_auto(Staging) staging = {0};
  if (!staging_begin(&staging, cells, question, error)) return FALSE;
  if (step == PS_RESTORE_STAGE) return make_stage(cells, &staging, question, reply, error);
  guint32 id = ps_take_u32(question);
  if (step == PS_RESTORE_PUBLISH) return publish_stage(coordinator, &staging, id, question, error);
  if (step == PS_RESTORE_FILL)
    return check_own(staging.stage, id, error) && fill_stage(cells, staging.stage, question, error);
  return !check_own(staging.stage, id, NULL) || discard(cells, staging.stage, error);
}

static gboolean take_step(PsCoordinator *coordinator, PsReader *question, GString *reply,
                          GError **error) {
  guint8 step = ps_take_u8(question);
  switch (step) {
    case PS_RESTORE_CHECK:
      return check_names(coordinator, question, reply, error);
    case PS_RESTORE_NAMESPACE:
      return restore_namespace(coordinator->cells, question, error);
    case PS_RESTORE_CLAIM:
      return claim_load(coordinator, question, error);
    case PS_RESTORE_STAGE:
    case PS_RESTORE_FILL:
    case PS_RESTORE_PUBLISH:
    case PS_RESTORE_DISCARD:
      return take_plain_step(coordinator, step, question, reply, error);
    default:
      return ps_step_fail_unreadable(error);
  }
}

GString *ps_coordinator_restore(PsService *service, const GString *question, GError **error) {
  PsCoordinator *coordinator = ps_coordinator_of(service);
  PsReader reader = ps_reader_of_string(question);
  g_autoptr(GString) reply = g_string_new(NULL);
  return ps_coordinator_check_writable(coordinator, error) &&
                 take_step(coordinator, &reader, reply, error)
             ? g_steal_pointer(&reply)
             : NULL;
}
