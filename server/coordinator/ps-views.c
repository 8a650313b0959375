#include "server/coordinator/ps-views.h"

#include "server/coordinator/ps-view-private.h"

#define RECORDS_SUFFIX ".records"

static PsCellTable *view_new(const char *table, PsCellTableKind kind) {
  static const char *const pair_families[] = {PS_DATA_FAMILY, PS_INDEX_FAMILY, PS_STATS_FAMILY,
                                              NULL};
  static const char *const record_families[] = {PS_RECORD_FAMILY, NULL};
  gboolean is_records = kind == PS_TABLE_RECORDS;
  g_autofree char *name = g_strconcat(table, is_records ? RECORDS_SUFFIX : "", NULL);
  PsCellTable *view = ps_cell_table_new(name);
  view->kind = kind;
  for (const char *const *family = is_records ? record_families : pair_families; *family != NULL;
       family++)
    g_ptr_array_add(view->families, ps_cell_family_new(ps_blob_of_text(*family), NULL));
  ps_cell_table_seal(view, NULL);
  return view;
}

/* HBase's replies cannot be marked as unconfirmed, so the last catalog serves either way. */
static PsCatalog *catalog_of(PsService *service) {
  PsCoordinator *coordinator = ps_coordinator_of(service);
  ps_coordinator_confirm(coordinator);
  return coordinator->catalog;
}

void ps_views_list(PsService *coordinator, GPtrArray *tables) {
  g_autoptr(GPtrArray) names = ps_catalog_names(catalog_of(coordinator));
  for (guint i = 0; i < names->len; i++) {
    g_ptr_array_add(tables, view_new(names->pdata[i], PS_TABLE_PAIRS));
    g_ptr_array_add(tables, view_new(names->pdata[i], PS_TABLE_RECORDS));
  }
}

char *ps_views_table_of(const char *name) {
  gsize n_cut = g_str_has_suffix(name, RECORDS_SUFFIX) ? strlen(RECORDS_SUFFIX) : 0;
  return g_strndup(name, strlen(name) - n_cut);
}

PsCellTable *ps_views_find(PsService *coordinator, const char *name) {
  g_autofree char *table = ps_views_table_of(name);
  g_autoptr(PsVersion) version = NULL;
  /* A table whose manifest is damaged is still there, and reading it says what is wrong. */
  if (ps_catalog_current(catalog_of(coordinator), table, &version, NULL) && version == NULL)
    return NULL;
  return view_new(table, g_str_equal(table, name) ? PS_TABLE_PAIRS : PS_TABLE_RECORDS);
}

PsVersion *ps_views_version(PsService *coordinator, const PsCellTable *view, GError **error) {
  g_autofree char *table = ps_views_table_of(view->name);
  PsVersion *version;
  if (!ps_catalog_current(catalog_of(coordinator), table, &version, error)) return NULL;
  if (version != NULL) return version;
  g_set_error(error, PS_CELL_ERROR, PS_CELL_ERROR_TABLE_NOT_FOUND,
              "%s has been dropped; load it again", view->name);
  return NULL;
}

PsVersion *ps_views_snapshot(PsService *coordinator, const PsCellTable *view, GError **error) {
  g_autoptr(PsVersion) version = ps_views_version(coordinator, view, error);
  if (version == NULL || !ps_version_is_live(version)) return g_steal_pointer(&version);
  g_autofree char *table = ps_views_table_of(view->name);
  gboolean is_stale = FALSE;
  return ps_coordinator_read_view(ps_coordinator_of(coordinator), table, NULL, FALSE, &is_stale,
                                  error);
}

static PsViewScan *scan_new(PsService *coordinator, const PsCellTable *view, GError **error) {
  PsVersion *version = ps_views_snapshot(coordinator, view, error);
  return version != NULL ? ps_view_scan_new(version, view->kind) : NULL;
}

PsCellCursor *ps_views_open(PsService *coordinator, const PsCellTable *view,
                            const PsCellRange *range, GError **error) {
  PsCellMemo *memo = range->memo;
  PsViewScan *scan =
      memo != NULL && memo->data != NULL ? memo->data : scan_new(coordinator, view, error);
  if (scan == NULL) return NULL;
  if (memo != NULL) *memo = (PsCellMemo){.data = scan, .free = (GDestroyNotify)ps_view_scan_free};
  return ps_view_cursor_new(ps_coordinator_of(coordinator), scan, range);
}
