#include "storage/verify/ps-verify-private.h"

char *ps_verify_cause(const GError *error) {
  const char *remedy = error->code == PS_ERROR_CORRUPT ? strstr(error->message, "; ") : NULL;
  return remedy != NULL ? g_strndup(error->message, (gsize)(remedy - error->message))
                        : g_strdup(error->message);
}

void ps_verify_report(const PsVerification *self, PsHarmed harmed, const char *table,
                      const char *file, const GError *error) {
  g_autofree char *cause = ps_verify_cause(error);
  self->report(&(PsProblem){harmed, cause, table, .file = file}, self->data);
}

static gboolean check_catalog(PsStore *store, GError **error) {
  if (store->catalog == NULL) return TRUE;
  g_autoptr(PsDatabase) catalog = ps_store_open_catalog_afresh(store, error);
  g_autoptr(GString) first = g_string_new(NULL), last = g_string_new("\xff");
  return catalog != NULL && ps_database_verify(catalog, 0, first, last, error);
}

static void check_file(const PsVerification *self, const char *name,
                       gboolean (*check)(PsStore *store, GError **error)) {
  g_autofree char *path = g_build_filename(self->store->directory, name, NULL);
  g_autoptr(GError) error = NULL;
  if (!check(self->store, &error)) ps_verify_report(self, PS_HARMED_FILES, NULL, path, error);
}

static void table_clear(gpointer data) {
  PsVerifiedTable *table = data;
  g_free(table->name);
  g_ptr_array_unref(table->editions);
}

static GArray *lease_tables(const PsVerification *self) {
  GArray *tables = g_array_new(FALSE, FALSE, sizeof(PsVerifiedTable));
  g_array_set_clear_func(tables, table_clear);
  g_autoptr(GPtrArray) names = ps_catalog_names(self->catalog);
  for (guint i = 0; i < names->len; i++) {
    const char *name = names->pdata[i];
    if (self->table != NULL && !g_str_equal(self->table, name)) continue;
    g_autoptr(GError) error = NULL;
    GPtrArray *editions = ps_catalog_editions(self->catalog, name, &error);
    if (editions != NULL)
      g_array_append_vals(tables, &(PsVerifiedTable){g_strdup(name), editions}, 1);
    else if (!g_error_matches(error, PS_ERROR, PS_ERROR_NOT_FOUND)) /* dropped meanwhile */
      ps_verify_report(self, PS_HARMED_FILES, name, NULL, error);
  }
  return tables;
}

gboolean ps_verify(PsVerification *verification, GError **error) {
  static GMutex one_at_a_time; /* bounds the memory and descriptors of all together */
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&one_at_a_time);
  check_file(verification, "FORMAT", ps_store_check_format);
  check_file(verification, "catalog", check_catalog);
  g_autoptr(GArray) tables = lease_tables(verification);
  ps_verify_segments(verification, tables);
  ps_verify_cells(verification, tables);
  return !*verification->is_cancelled ||
         ps_fail(error, PS_ERROR_UNAVAILABLE, "the server is shutting down; try again later");
}
