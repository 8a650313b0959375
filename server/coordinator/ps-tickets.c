/* Loads in progress, and the janitor that clears up after those that never finish. */
#include "server/coordinator/ps-coordinator-private.h"
#include "storage/shard/ps-files.h"

enum { MAX_OPEN_LOADS = 1024, JANITOR_PERIOD_US = G_USEC_PER_SEC };

static void ticket_free(gpointer data) {
  PsTicket *ticket = data;
  g_free(ticket->table);
  g_clear_pointer(&ticket->schema, ps_schema_unref);
  g_hash_table_unref(ticket->segments);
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

void ps_ticket_end(PsCoordinator *coordinator, const PsTicket *ticket) {
  g_autofree char *staging = ps_store_staging_folder(coordinator->store, ticket->serial);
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

/* A failure wastes space but loses nothing, and the next change tries again. */
void ps_coordinator_collect(PsCoordinator *coordinator) {
  g_autoptr(GMutexLocker) changing = g_mutex_locker_new(&coordinator->change_lock);
  g_autoptr(GHashTable) open_serials = list_open_serials(coordinator);
  g_autoptr(GError) error = NULL;
  gboolean is_incomplete = FALSE;
  if (!ps_catalog_collect(coordinator->catalog, open_serials, &is_incomplete, &error))
    g_printerr("promsel: cannot free unused space: %s\n", error->message);
  coordinator->has_garbage = is_incomplete && error == NULL;
}

PsLoadTicket *ps_coordinator_begin_load(PsService *service, const char *table, GError **error) {
  PsCoordinator *coordinator = ps_coordinator_of(service);
  g_autoptr(PsVersion) current = NULL;
  if (!ps_coordinator_check_writable(coordinator, error) || !ps_table_name_check(table, error) ||
      !ps_catalog_check_name(coordinator->catalog, table, error) ||
      !ps_catalog_current(coordinator->catalog, table, &current, error))
    return NULL;
  guint64 serial = ps_catalog_next_serial(coordinator->catalog, error);
  if (serial == 0) return NULL;

  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&coordinator->tickets_lock);
  if (g_hash_table_size(coordinator->tickets) >= MAX_OPEN_LOADS) {
    ps_set_error(error, PS_ERROR_UNAVAILABLE,
                 "%d loads are already open; try again when one has ended", MAX_OPEN_LOADS);
    return NULL;
  }
  PsTicket *ticket = g_new(PsTicket, 1);
  *ticket = (PsTicket){serial,
                       g_strdup(table),
                       current != NULL ? current->table_id : 0,
                       current != NULL ? ps_schema_ref(current->schema) : NULL,
                       g_hash_table_new(NULL, NULL),
                       next_lapse_us(coordinator),
                       FALSE};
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

gboolean ps_coordinator_add_segment(PsService *service, guint64 serial, guint shard,
                                    guint64 segment_id, const char *const paths[PS_N_FAMILIES],
                                    GError **error) {
  PsCoordinator *coordinator = ps_coordinator_of(service);
  g_autoptr(GMutexLocker) changing = g_mutex_locker_new(&coordinator->change_lock);
  const PsTicket *ticket = find_unclaimed(coordinator, serial, FALSE, error);
  if (ticket == NULL || !check_segment(coordinator->store, serial, shard, segment_id, error))
    return FALSE;
  if (g_hash_table_contains(ticket->segments, GSIZE_TO_POINTER(segment_id))) return TRUE;
  if (!ps_store_ingest(coordinator->store, shard, segment_id, paths, error)) return FALSE;
  g_hash_table_insert(ticket->segments, GSIZE_TO_POINTER(segment_id), GUINT_TO_POINTER(shard));
  return TRUE;
}

void ps_coordinator_abort_load(PsService *service, guint64 serial) {
  const PsTicket *ticket = ps_ticket_claim(ps_coordinator_of(service), serial, NULL);
  if (ticket != NULL) ps_ticket_end(ps_coordinator_of(service), ticket);
}

static gboolean has_lapsed(G_GNUC_UNUSED gpointer serial, gpointer ticket, gpointer now_us) {
  return !((PsTicket *)ticket)->is_claimed && ((PsTicket *)ticket)->lapse_us < *(gint64 *)now_us;
}

/* Ends the loads whose leases run out before @now_us. */
static void sweep(PsCoordinator *coordinator, gint64 now_us) {
  for (;;) {
    g_mutex_lock(&coordinator->tickets_lock);
    const PsTicket *lapsed = g_hash_table_find(coordinator->tickets, has_lapsed, &now_us);
    guint64 serial = lapsed != NULL ? lapsed->serial : 0;
    g_mutex_unlock(&coordinator->tickets_lock);
    if (serial == 0) break;
    ps_coordinator_abort_load(&coordinator->service, serial);
  }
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
}
