/* Loads in progress, and the janitor that clears up after those that never finish. */
#include <glib/gstdio.h>

#include "server/coordinator/ps-live-private.h"
#include "storage/shard/ps-files.h"
#include "storage/shard/ps-inventory.h"
#include "storage/value/ps-event.h"

enum { MAX_OPEN_LOADS = 1024, JANITOR_PERIOD_US = G_USEC_PER_SEC };

static void ticket_free(gpointer data) {
  PsTicket *ticket = data;
  g_free(ticket->table);
  g_clear_pointer(&ticket->schema, ps_schema_unref);
  g_hash_table_unref(ticket->segments);
  g_clear_pointer(&ticket->restored_loads, g_bytes_unref);
  g_free(ticket);
}

static gint64 next_lapse_us(const PsCoordinator *coordinator) {
  return g_get_monotonic_time() + (gint64)coordinator->options.load_lease_s * G_USEC_PER_SEC;
}

/* Needs the tickets lock. */
static PsTicket *find_and_renew(PsCoordinator *coordinator, guint64 serial, GError **error) {
  PsTicket *ticket = g_hash_table_lookup(coordinator->tickets, GSIZE_TO_POINTER(serial));
  if (ticket != NULL) {
    ticket->lapse_us = next_lapse_us(coordinator);
    return ticket;
  }
  ps_set_error(
      error, PS_ERROR_CONFLICT,
      "load %" G_GUINT64_FORMAT
      " is not open: it ended, its lease lapsed or the server restarted; run the load again",
      serial);
  return NULL;
}

/* The ticket stays valid while the change lock is held, or until it is ended if @claim. */
static PsTicket *find_unclaimed(PsCoordinator *coordinator, guint64 serial, gboolean claim,
                                GError **error) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&coordinator->tickets_lock);
  PsTicket *ticket = find_and_renew(coordinator, serial, error);
  if (ticket == NULL) return NULL;
  if (ticket->is_claimed) {
    ps_set_error(error, PS_ERROR_CONFLICT,
                 "load %" G_GUINT64_FORMAT " is already ending; run the load again", serial);
    return NULL;
  }
  ticket->is_claimed = claim;
  return ticket;
}

const PsTicket *ps_ticket_claim(PsCoordinator *coordinator, guint64 serial, GError **error) {
  g_autoptr(GMutexLocker) changing = g_mutex_locker_new(&coordinator->change_lock);
  return find_unclaimed(coordinator, serial, TRUE, error);
}

gboolean ps_ticket_mark_restore(PsCoordinator *coordinator, guint64 serial, GBytes *loads,
                                GError **error) {
  g_autoptr(GMutexLocker) changing = g_mutex_locker_new(&coordinator->change_lock);
  PsTicket *ticket = find_unclaimed(coordinator, serial, FALSE, error);
  if (ticket != NULL && ticket->restored_loads == NULL) ticket->restored_loads = g_bytes_ref(loads);
  return ticket != NULL;
}

void ps_ticket_end(PsCoordinator *coordinator, const PsTicket *ticket) {
  g_autofree char *staging = ps_store_staging_folder(coordinator->store, ticket->serial);
  if (coordinator->cluster != NULL) ps_cluster_unpin(coordinator->cluster, ticket->pin);
  g_mutex_lock(&coordinator->tickets_lock);
  g_hash_table_remove(coordinator->tickets, GSIZE_TO_POINTER(ticket->serial));
  g_mutex_unlock(&coordinator->tickets_lock);
  ps_remove_tree(staging);
  ps_coordinator_collect(coordinator);
}

static GHashTable *list_open_serials(PsCoordinator *coordinator) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&coordinator->tickets_lock);
  GHashTable *serials = g_hash_table_new(NULL, NULL);
  GHashTableIter next;
  g_hash_table_iter_init(&next, coordinator->tickets);
  for (gpointer serial; g_hash_table_iter_next(&next, &serial, NULL);)
    g_hash_table_add(serials, serial);
  return serials;
}

gint64 ps_tickets_first_begun(PsCoordinator *coordinator, guint64 table_id) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&coordinator->tickets_lock);
  gint64 first_us = G_MAXINT64;
  GHashTableIter next;
  g_hash_table_iter_init(&next, coordinator->tickets);
  for (gpointer value; g_hash_table_iter_next(&next, NULL, &value);) {
    const PsTicket *ticket = value;
    if (ticket->table_id == table_id || ticket->table_id == 0)
      first_us = MIN(first_us, ticket->begun_us);
  }
  return first_us;
}

static gboolean remove_unused(PsCoordinator *coordinator, GError **error) {
  g_autoptr(GHashTable) open_serials = list_open_serials(coordinator);
  g_autoptr(GPtrArray) versions = ps_catalog_kept(coordinator->catalog, error);
  if (versions == NULL) return FALSE;
  GPtrArray *retired = ps_catalog_retired(coordinator->catalog);
  coordinator->has_garbage = retired->len > 0;
  g_ptr_array_extend_and_steal(versions, retired);
  g_autoptr(GHashTable) files = g_hash_table_new(NULL, NULL);
  for (guint i = 0; i < versions->len; i++) ps_version_list_files(versions->pdata[i], files);
  g_autoptr(GHashTable) unused = ps_store_list(coordinator->store);
  GHashTableIter next;
  g_hash_table_iter_init(&next, unused);
  for (gpointer id; g_hash_table_iter_next(&next, &id, NULL);)
    if (g_hash_table_contains(files, id) ||
        g_hash_table_contains(open_serials,
                              GSIZE_TO_POINTER(ps_segment_serial(GPOINTER_TO_SIZE(id)))))
      g_hash_table_iter_remove(&next);
  return ps_store_remove(coordinator->store, unused, error);
}

gboolean ps_coordinator_try_to_collect(PsCoordinator *coordinator, GError **error) {
  if (coordinator->cluster != NULL) return TRUE; /* each node sees to its own */
  g_autoptr(GMutexLocker) changing = g_mutex_locker_new(&coordinator->change_lock);
  if (remove_unused(coordinator, error)) return TRUE;
  coordinator->has_garbage = FALSE;
  return FALSE;
}

/* A failure wastes space but loses nothing, and the next change tries again. */
void ps_coordinator_collect(PsCoordinator *coordinator) {
  g_autoptr(GError) error = NULL;
  if (!ps_coordinator_try_to_collect(coordinator, &error))
    ps_tell(PS_WARNING, "upkeep_failed", "cannot free unused space: %s", error->message);
}

static gboolean has_room(PsCoordinator *coordinator, GError **error) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&coordinator->tickets_lock);
  return g_hash_table_size(coordinator->tickets) < MAX_OPEN_LOADS ||
         ps_fail(error, PS_ERROR_UNAVAILABLE,
                 "%d loads are already open; try again when one has ended", MAX_OPEN_LOADS);
}

PsLoadTicket *ps_coordinator_begin_load(PsService *service, const char *table, GError **error) {
  PsCoordinator *coordinator = ps_coordinator_of(service);
  g_autoptr(PsVersion) current = NULL;
  if (!ps_coordinator_check_writable(coordinator, error) || !ps_table_name_check(table, error))
    return NULL;
  g_autoptr(PsRegistryLock) writing = ps_registry_lock(coordinator->registry, error);
  if (writing == NULL || !ps_catalog_check_name(coordinator->catalog, table, error) ||
      !ps_catalog_current(coordinator->catalog, table, &current, error))
    return NULL;
  gint64 begun_us = 0;
  if (current != NULL && ps_version_is_live(current) &&
      !ps_journals_seal(coordinator->journals, coordinator->store->n_shards, current->table_id, 0,
                        FALSE, &begun_us, error))
    return NULL;
  guint64 pin = coordinator->cluster != NULL ? ps_cluster_pin(coordinator->cluster) : 0;
  guint64 serial =
      has_room(coordinator, error) ? ps_coordinator_take_serial(coordinator, error) : 0;
  if (serial == 0 && coordinator->cluster != NULL) ps_cluster_unpin(coordinator->cluster, pin);
  if (serial == 0) return NULL;

  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&coordinator->tickets_lock);
  PsTicket *ticket = g_new(PsTicket, 1);
  *ticket = (PsTicket){serial,
                       g_strdup(table),
                       current != NULL ? current->table_id : 0,
                       current != NULL ? ps_schema_ref(current->schema) : NULL,
                       begun_us,
                       current != NULL ? current->live.purge : 0,
                       g_hash_table_new(NULL, NULL),
                       pin,
                       next_lapse_us(coordinator),
                       FALSE,
                       NULL};
  g_hash_table_insert(coordinator->tickets, GSIZE_TO_POINTER(serial), ticket);
  PsLoadTicket given = {serial, coordinator->store->n_shards, coordinator->options.load_lease_s,
                        current != NULL ? ps_schema_ref(current->schema) : NULL};
  return g_memdup2(&given, sizeof given);
}

gboolean ps_coordinator_renew_load(PsService *service, guint64 serial, GError **error) {
  PsCoordinator *coordinator = ps_coordinator_of(service);
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&coordinator->tickets_lock);
  return find_and_renew(coordinator, serial, error) != NULL;
}

char *ps_coordinator_staging_folder(PsService *service, guint64 serial, GError **error) {
  PsCoordinator *coordinator = ps_coordinator_of(service);
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&coordinator->tickets_lock);
  if (find_and_renew(coordinator, serial, error) == NULL) return NULL;
  g_autofree char *folder = ps_store_staging_folder(coordinator->store, serial);
  if (g_mkdir_with_parents(folder, 0777) != 0 && !ps_fail_errno(error, "create", folder))
    return NULL;
  return g_steal_pointer(&folder);
}

static gboolean check_segment(const PsStore *store, guint64 serial, guint shard, guint64 id,
                              GError **error) {
  if (shard >= store->n_shards)
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                   "there is no shard %u; the ticket says how many there are", shard);
  return (id >= ps_segment_id(serial, 0) && id < ps_segment_id(serial, PS_MAX_LOAD_SEGMENTS)) ||
         ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                 "segment %" G_GUINT64_FORMAT " is not one of load %" G_GUINT64_FORMAT
                 "'s; number it from the ticket's serial",
                 id, serial);
}

static gboolean has_segment(PsCoordinator *coordinator, guint64 serial, guint64 id) {
  g_autoptr(GMutexLocker) changing = g_mutex_locker_new(&coordinator->change_lock);
  const PsTicket *ticket = find_unclaimed(coordinator, serial, FALSE, NULL);
  return ticket != NULL && g_hash_table_contains(ticket->segments, GSIZE_TO_POINTER(id));
}

gboolean ps_coordinator_add_segment(PsService *service, guint64 serial, guint shard,
                                    guint64 segment_id, const char *const paths[PS_N_FAMILIES],
                                    GError **error) {
  PsCoordinator *coordinator = ps_coordinator_of(service);
  if (!ps_coordinator_renew_load(service, serial, error) ||
      !check_segment(coordinator->store, serial, shard, segment_id, error))
    return FALSE;
  /* Segments spread side by side. Should the ticket end meanwhile, the nodes collect this one. */
  if (coordinator->cluster != NULL && !has_segment(coordinator, serial, segment_id) &&
      !ps_cluster_spread(coordinator->cluster, shard, segment_id, paths, error))
    return FALSE;

  g_autoptr(GMutexLocker) changing = g_mutex_locker_new(&coordinator->change_lock);
  const PsTicket *ticket = find_unclaimed(coordinator, serial, FALSE, error);
  if (ticket == NULL) return FALSE;
  if (g_hash_table_contains(ticket->segments, GSIZE_TO_POINTER(segment_id))) return TRUE;
  if (coordinator->cluster == NULL &&
      !ps_store_ingest(coordinator->store, shard, segment_id, paths, error))
    return FALSE;
  g_hash_table_insert(ticket->segments, GSIZE_TO_POINTER(segment_id), GUINT_TO_POINTER(shard));
  for (guint family = 0; coordinator->cluster != NULL && family < PS_N_FAMILIES; family++)
    g_unlink(paths[family]);
  return TRUE;
}

void ps_coordinator_abort_load(PsService *service, guint64 serial) {
  const PsTicket *ticket = ps_ticket_claim(ps_coordinator_of(service), serial, NULL);
  if (ticket != NULL) ps_ticket_end(ps_coordinator_of(service), ticket);
}

static gboolean has_lapsed(G_GNUC_UNUSED gpointer serial, gpointer ticket, gpointer now_us) {
  return !((PsTicket *)ticket)->is_claimed && ((PsTicket *)ticket)->lapse_us < *(gint64 *)now_us;
}

/* Ends the loads and backups whose leases run out before @now_us. */
static void sweep(PsCoordinator *coordinator, gint64 now_us) {
  for (;;) {
    g_mutex_lock(&coordinator->tickets_lock);
    const PsTicket *lapsed = g_hash_table_find(coordinator->tickets, has_lapsed, &now_us);
    guint64 serial = lapsed != NULL ? lapsed->serial : 0;
    g_mutex_unlock(&coordinator->tickets_lock);
    if (serial == 0) break;
    ps_coordinator_abort_load(&coordinator->service, serial);
  }
  ps_backups_sweep(coordinator->backups, now_us);
  if (coordinator->has_garbage) ps_coordinator_collect(coordinator);
}

static gpointer keep_tidy(gpointer data) {
  PsCoordinator *coordinator = data;
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&coordinator->tickets_lock);
  while (!coordinator->is_closing) {
    if (g_cond_wait_until(&coordinator->is_closing_changed, &coordinator->tickets_lock,
                          g_get_monotonic_time() + JANITOR_PERIOD_US))
      continue;
    g_mutex_unlock(&coordinator->tickets_lock);
    sweep(coordinator, g_get_monotonic_time());
    g_mutex_lock(&coordinator->tickets_lock);
  }
  return NULL;
}

void ps_tickets_open(PsCoordinator *coordinator) {
  coordinator->tickets = g_hash_table_new_full(NULL, NULL, NULL, ticket_free);
  coordinator->announced = g_hash_table_new(NULL, NULL);
  if (!coordinator->store->is_writable) return;
  ps_coordinator_collect(coordinator);
  coordinator->janitor = g_thread_new("janitor", keep_tidy, coordinator);
}

void ps_tickets_close(PsCoordinator *coordinator) {
  g_mutex_lock(&coordinator->tickets_lock);
  coordinator->is_closing = TRUE;
  g_cond_signal(&coordinator->is_closing_changed);
  g_mutex_unlock(&coordinator->tickets_lock);
  g_clear_pointer(&coordinator->janitor, g_thread_join);
  sweep(coordinator, G_MAXINT64);
  g_hash_table_unref(coordinator->tickets);
  g_hash_table_unref(coordinator->announced);
}
