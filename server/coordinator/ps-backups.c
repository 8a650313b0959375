/* The coordinator's side of a backup: the steps of server/backup/ps-steps.h.
 *
 * A reading of a selector table holds one version, whose segments therefore stay. A reading of a
 * plain one holds only its descriptor, and each page has the rows as they are then. */
#include "server/backup/ps-definitions.h"
#include "server/backup/ps-steps.h"
#include "server/coordinator/ps-live-private.h"
#include "storage/cells/ps-cell-export.h"

enum { MAX_READINGS = 1024 };

/* Shared by reference. It has one of the two tables. */
typedef struct {
  PsVersion *version;
  PsCellTable *table;
  gint64 lapse_us; /* by the monotonic clock; under the lock */
} Reading;

struct PsBackups {
  GMutex lock;
  GHashTable *readings; /* by id */
  PsCells *cells;       /* if the coordinator, being read-only, has none; made on first use */
};

static void reading_clear(gpointer data) {
  Reading *reading = data;
  g_clear_pointer(&reading->version, ps_version_unref);
  g_clear_pointer(&reading->table, ps_cell_table_unref);
}

static void reading_unref(gpointer reading) {
  g_atomic_rc_box_release_full(reading, reading_clear);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Reading, reading_unref)

PsBackups *ps_backups_new(void) {
  PsBackups *backups = g_new0(PsBackups, 1);
  backups->readings = g_hash_table_new_full(NULL, NULL, NULL, reading_unref);
  return backups;
}

void ps_backups_free(PsBackups *backups) {
  g_hash_table_unref(backups->readings);
  g_clear_pointer(&backups->cells, ps_cells_free);
  g_free(backups);
}

static gboolean has_lapsed(G_GNUC_UNUSED gpointer id, gpointer reading, gpointer now_us) {
  return ((Reading *)reading)->lapse_us < *(gint64 *)now_us;
}

void ps_backups_sweep(PsBackups *backups, gint64 now_us) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&backups->lock);
  g_hash_table_foreach_remove(backups->readings, has_lapsed, &now_us);
}

static void renew(const PsCoordinator *coordinator, Reading *reading) {
  reading->lapse_us =
      g_get_monotonic_time() + (gint64)coordinator->options.load_lease_s * G_USEC_PER_SEC;
}

/* Returns: its id, which no earlier process is likely to have given; or 0. */
static guint64 keep_reading(PsCoordinator *coordinator, Reading *reading, GError **error) {
  PsBackups *backups = coordinator->backups;
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&backups->lock);
  if (g_hash_table_size(backups->readings) >= MAX_READINGS)
    return ps_fail(error, PS_ERROR_UNAVAILABLE,
                   "%d backups are already running; try again when one has ended", MAX_READINGS);
  guint64 id = (guint64)g_random_int() << 32 | g_random_int() | 1;
  renew(coordinator, reading);
  g_hash_table_insert(backups->readings, GSIZE_TO_POINTER(id), g_atomic_rc_box_acquire(reading));
  return id;
}

/* Returns: (transfer full). */
static Reading *find_reading(PsCoordinator *coordinator, guint64 id, GError **error) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&coordinator->backups->lock);
  Reading *reading = g_hash_table_lookup(coordinator->backups->readings, GSIZE_TO_POINTER(id));
  if (reading == NULL) {
    ps_set_error(error, PS_ERROR_CONFLICT,
                 "the backup paused for too long, or the server restarted; run it again");
    return NULL;
  }
  renew(coordinator, reading);
  return g_atomic_rc_box_acquire(reading);
}

/* Returns: (transfer none): the plain tables, or NULL. */
static PsCells *cells_of(PsCoordinator *coordinator, GError **error) {
  if (coordinator->cells != NULL) return coordinator->cells;
  PsBackups *backups = coordinator->backups;
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&backups->lock);
  if (backups->cells == NULL)
    backups->cells = ps_cells_open_to_export(coordinator->store, coordinator->catalog, error);
  return backups->cells;
}

static gboolean is_worth_listing(const PsNamespace *space) {
  return g_tree_nnodes(space->configuration) > 0 ||
         !(g_str_equal(space->name, PS_DEFAULT_NAMESPACE) ||
           g_str_equal(space->name, PS_SYSTEM_NAMESPACE));
}

/* A process that only reads sees the catalog as it was at its start, but a journal as it is on
 * first use. A backup may be long in coming to that, and must not replay what followed a later
 * load. */
static gboolean catch_up(PsCoordinator *coordinator, GError **error) {
  if (coordinator->cluster != NULL) return ps_cluster_refresh(coordinator->cluster, error);
  PsJournalHead heads[PS_MAX_SHARDS];
  return ps_journals_read_heads(coordinator->journals, 0,
                                ps_shards_all(coordinator->store->n_shards), PS_UP_TO_DATE, 0,
                                heads, NULL, error);
}

static gboolean list_items(PsCoordinator *coordinator, GString *reply, GError **error) {
  PsCells *cells = catch_up(coordinator, error) ? cells_of(coordinator, error) : NULL;
  if (cells == NULL) return FALSE;
  g_autoptr(GPtrArray) tables = ps_cells_tables(cells), spaces = ps_cells_namespaces(cells);
  g_autoptr(GPtrArray) names = ps_catalog_names(coordinator->catalog);
  for (guint i = 0; i < spaces->len; i++) {
    const PsNamespace *space = spaces->pdata[i];
    if (is_worth_listing(space)) ps_put_item(reply, PS_ITEM_NAMESPACE, space->name);
  }
  for (guint i = 0; i < names->len; i++) ps_put_item(reply, PS_ITEM_SELECTOR, names->pdata[i]);
  for (guint i = 0; i < tables->len; i++) {
    const char *name = ((const PsCellTable *)tables->pdata[i])->name;
    if (!g_str_has_prefix(name, PS_STAGE_PREFIX)) ps_put_item(reply, PS_ITEM_PLAIN, name);
  }
  return TRUE;
}

/* Returns: (transfer full): @table with every write so far, in slices that will not change.
 * Replicas each replay writes into segments of their own, so in a cluster they are folded first. */
static PsVersion *hold_still(PsCoordinator *coordinator, const char *table, GError **error) {
  if (coordinator->cluster != NULL) {
    g_auto(PsChanging) changing = {0};
    return ps_changing_begin(&changing, coordinator, table, FALSE, error) &&
                   ps_changing_fold(&changing, error)
               ? ps_version_ref(changing.current)
               : NULL;
  }
  g_autoptr(PsVersion) snapshot =
      ps_coordinator_read_view(coordinator, table, NULL, FALSE, NULL, error);
  return snapshot != NULL ? ps_coordinator_census(coordinator, snapshot, error) : NULL;
}

static gboolean define_item(PsCoordinator *coordinator, PsItemKind kind, const char *name,
                            Reading *reading, GString *out, GError **error) {
  if (kind == PS_ITEM_SELECTOR) {
    reading->version = hold_still(coordinator, name, error);
    if (reading->version != NULL) ps_define_selector_table(out, reading->version);
    return reading->version != NULL;
  }
  PsCells *cells = cells_of(coordinator, error);
  if (cells == NULL) return FALSE;
  g_autoptr(PsNamespace) space =
      kind == PS_ITEM_NAMESPACE ? ps_cells_namespace(cells, ps_blob_of_text(name), NULL) : NULL;
  reading->table = kind == PS_ITEM_PLAIN ? ps_cells_table(cells, name, NULL) : NULL;
  if (space != NULL) ps_define_namespace(out, space);
  if (reading->table != NULL) ps_define_plain_table(out, reading->table);
  return space != NULL || reading->table != NULL ||
         ps_fail(error, PS_ERROR_NOT_FOUND, "it has been deleted; leave it out");
}

static gboolean open_item(PsCoordinator *coordinator, PsReader *question, GString *reply,
                          GError **error) {
  PsItemKind kind;
  const char *name = ps_take_item(question, &kind);
  g_autoptr(Reading) reading = g_atomic_rc_box_new0(Reading);
  gsize start = ps_put_blob_start(reply);
  if (!ps_step_check_read(question, error) ||
      !define_item(coordinator, kind, name, reading, reply, error))
    return FALSE;
  ps_put_blob_end(reply, start);
  guint64 id = 0;
  if (kind != PS_ITEM_NAMESPACE && (id = keep_reading(coordinator, reading, error)) == 0)
    return FALSE;
  ps_put_u64(reply, id);
  ps_put_u64(reply, reading->version != NULL ? reading->version->change.n_records : 0);
  return TRUE;
}

static gboolean read_page(PsCoordinator *coordinator, PsReader *question, GString *reply,
                          GError **error) {
  guint64 id = ps_take_u64(question);
  PsReader after = ps_reader_of_blob(ps_take_blob(question));
  g_autoptr(Reading) reading =
      ps_step_check_read(question, error) ? find_reading(coordinator, id, error) : NULL;
  if (reading == NULL) return FALSE;
  if (reading->version != NULL)
    return ps_backup_read_records(coordinator, reading->version, &after, reply, error);
  PsCells *cells = cells_of(coordinator, error);
  return cells != NULL &&
         ps_backup_read_cells(coordinator, cells, reading->table, &after, reply, error);
}

static gboolean close_reading(PsBackups *backups, PsReader *question, GError **error) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&backups->lock);
  g_hash_table_remove(backups->readings, GSIZE_TO_POINTER(ps_take_u64(question)));
  return ps_step_check_read(question, error);
}

static gboolean take_step(PsCoordinator *coordinator, PsReader *question, GString *reply,
                          GError **error) {
  switch (ps_take_u8(question)) {
    case PS_BACKUP_LIST:
      return list_items(coordinator, reply, error);
    case PS_BACKUP_OPEN:
      return open_item(coordinator, question, reply, error);
    case PS_BACKUP_READ:
      return read_page(coordinator, question, reply, error);
    case PS_BACKUP_CLOSE:
      return close_reading(coordinator->backups, question, error);
    default:
      return ps_step_fail_unreadable(error);
  }
}

GString *ps_coordinator_backup(PsService *service, const GString *question, GError **error) {
  PsReader reader = ps_reader_of_string(question);
  g_autoptr(GString) reply = g_string_new(NULL);
  return take_step(ps_coordinator_of(service), &reader, reply, error) ? g_steal_pointer(&reply)
                                                                      : NULL;
}
