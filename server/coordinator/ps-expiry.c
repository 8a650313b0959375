/* Dropping partitions by their age. */
#include "server/coordinator/ps-coordinator-private.h"

/* Returns: (transfer full): the oldest partition to keep, if @version has any that is older. */
static char *find_due(const PsVersion *version) {
  if (version->partitions->len == 0) return NULL;
  g_autofree char *first_kept = ps_schema_first_unexpired(version->schema, g_get_real_time());
  const PsPartition *oldest = version->partitions->pdata[0];
  gboolean is_due = first_kept != NULL &&
                    ps_schema_compare_partitions(version->schema, oldest->name, first_kept) < 0;
  return is_due ? g_steal_pointer(&first_kept) : NULL;
}

static PsVersion *revise(PsInspector *inspector, const PsVersion *current,
                         G_GNUC_UNUSED gpointer data, GError **error) {
  /* The table may have changed while this waited for the lock. */
  g_autofree char *first_kept = find_due(current);
  if (first_kept == NULL)
    return ps_revise_by_schema(inspector, current, current->schema, "expire", "", error);
  PsVersion *next = ps_revise_by_drop_before(current, first_kept);
  /* A plain rollback means the last change that somebody made. Undoing this one would only have it
   * made again. */
  next->undo_to = current->undo_to;
  return next;
}

gboolean ps_coordinator_expire(PsCoordinator *coordinator, const char *table,
                               const PsVersion *current, GError **error) {
  g_autofree char *first_kept = find_due(current);
  if (first_kept == NULL) return TRUE;
  g_autoptr(PsChange) change = ps_coordinator_change(coordinator, table, revise, NULL, error);
  return change != NULL;
}

gboolean ps_expiry_check_restorable(const PsSchema *schema, const char *partition, GError **error) {
  g_autofree char *first_kept = ps_schema_first_unexpired(schema, g_get_real_time());
  return first_kept == NULL || ps_schema_compare_partitions(schema, partition, first_kept) >= 0 ||
         ps_fail(error, PS_ERROR_REFUSED,
                 "partition %s is more than %u days old, so it would expire again at once; first "
                 "give the table a longer life with `promsel alter --expire-after`",
                 partition, schema->expire_after_days);
}
