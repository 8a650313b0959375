#include "storage/cells/ps-cell-table.h"

enum {
  MAX_FAMILIES = 1000,
  DEFAULT_REGION_BYTES = 256 << 20,
  MIN_REGION_BYTES = 2 << 20,
};

PsCellFamily *ps_cell_family_new(PsBlob name, GError **error) {
  if (!ps_cell_family_name_check(name, error)) return NULL;
  PsCellFamily *family = g_new(PsCellFamily, 1);
  *family = (PsCellFamily){g_strndup((const char *)name.bytes, name.length), ps_settings_new(),
                           .configuration = ps_settings_new()};
  return family;
}

PsCellFamily *ps_cell_family_copy(const PsCellFamily *family) {
  PsCellFamily *copy = g_memdup2(family, sizeof *family);
  copy->name = g_strdup(family->name);
  copy->attributes = ps_settings_copy(family->attributes);
  copy->configuration = ps_settings_copy(family->configuration);
  return copy;
}

void ps_cell_family_free(PsCellFamily *family) {
  g_free(family->name);
  g_tree_unref(family->attributes);
  g_tree_unref(family->configuration);
  g_free(family);
}

PsCellTable *ps_cell_table_new(const char *name) {
  PsCellTable *table = g_new(PsCellTable, 1);
  *table = (PsCellTable){
      .name = g_strdup(name),
      .families = g_ptr_array_new_with_free_func((GDestroyNotify)ps_cell_family_free),
      .attributes = ps_settings_new(),
      .splits = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref),
      .is_enabled = TRUE,
  };
  g_atomic_ref_count_init(&table->references);
  return table;
}

PsCellTable *ps_cell_table_copy(const PsCellTable *table) {
  PsCellTable *copy = ps_cell_table_new(table->name);
  for (guint i = 0; i < table->families->len; i++)
    g_ptr_array_add(copy->families, ps_cell_family_copy(table->families->pdata[i]));
  g_tree_unref(copy->attributes);
  copy->attributes = ps_settings_copy(table->attributes);
  for (guint i = 0; i < table->splits->len; i++)
    g_ptr_array_add(copy->splits, g_bytes_ref(table->splits->pdata[i]));
  copy->kind = table->kind;
  copy->is_enabled = table->is_enabled;
  copy->id = table->id;
  copy->last_family_id = table->last_family_id;
  copy->created_ms = table->created_ms;
  return copy;
}

PsCellTable *ps_cell_table_ref(const PsCellTable *table) {
  PsCellTable *shared = (PsCellTable *)table;
  g_atomic_ref_count_inc(&shared->references);
  return shared;
}

void ps_cell_table_unref(const PsCellTable *table) {
  PsCellTable *shared = (PsCellTable *)table;
  if (!g_atomic_ref_count_dec(&shared->references)) return;
  g_free(shared->name);
  g_ptr_array_unref(shared->families);
  g_tree_unref(shared->attributes);
  g_ptr_array_unref(shared->splits);
  g_free(shared);
}

static gboolean refuse_setting(const char *name, PsBlob value, const char *allowed,
                               GError **error) {
  g_autofree char *shown = ps_blob_printable(value);
  return ps_cell_fail(error, PS_CELL_ERROR_DO_NOT_RETRY, "%s is \"%s\"; it must be %s", name, shown,
                      allowed);
}

/* These two leave @setting as it is if @name is not set. */
static gboolean read_number(PsSettings *settings, const char *name, gint64 min, gint64 max,
                            gint64 *setting, GError **error) {
  PsBlob value = ps_settings_get(settings, name);
  if (value.bytes == NULL) return TRUE;
  g_autofree char *text = ps_blob_printable(value);
  if (g_ascii_string_to_signed(text, 10, min, max, setting, NULL)) return TRUE;
  g_autofree char *allowed =
      g_strdup_printf("a whole number from %" G_GINT64_FORMAT " to %" G_GINT64_FORMAT, min, max);
  return refuse_setting(name, value, allowed, error);
}

static gboolean read_choice(PsSettings *settings, const char *name, const char *const *choices,
                            gint64 *setting, GError **error) {
  PsBlob value = ps_settings_get(settings, name);
  if (value.bytes == NULL) return TRUE;
  g_autofree char *text = ps_blob_printable(value);
  for (*setting = 0; choices[*setting] != NULL; ++*setting)
    if (g_ascii_strcasecmp(text, choices[*setting]) == 0) return TRUE;
  g_autofree char *allowed = g_strjoinv(" or ", (char **)choices);
  return refuse_setting(name, value, allowed, error);
}

static gboolean seal_family(PsCellFamily *family, GError **error) {
  static const char *const keep_choices[] = {"FALSE", "TRUE", "TTL", NULL};
  PsSettings *settings = family->attributes;
  gint64 max_versions = 1, min_versions = 0, ttl_s = PS_TTL_FOREVER, keep = PS_KEEP_DELETED_NEVER;
  if (!read_number(settings, "VERSIONS", 1, G_MAXINT32, &max_versions, error) ||
      !read_number(settings, "MIN_VERSIONS", 0, max_versions, &min_versions, error) ||
      !read_number(settings, "TTL", 1, G_MAXINT32, &ttl_s, error) ||
      !read_choice(settings, "KEEP_DELETED_CELLS", keep_choices, &keep, error)) {
    g_autofree char *shown = ps_blob_printable(ps_blob_of_text(family->name));
    g_prefix_error(error, "column family %s: ", shown);
    return FALSE;
  }
  family->max_versions = (gint32)max_versions;
  family->min_versions = (gint32)min_versions;
  family->ttl_s = (gint32)ttl_s;
  family->keep_deleted = (PsKeepDeleted)keep;
  return TRUE;
}

static int compare_families(gconstpointer a, gconstpointer b) {
  return strcmp((*(PsCellFamily *const *)a)->name, (*(PsCellFamily *const *)b)->name);
}

static gboolean seal_families(GPtrArray *families, GError **error) {
  if (families->len == 0)
    return ps_cell_fail(error, PS_CELL_ERROR_DO_NOT_RETRY,
                        "Table should have at least one column family. Name one, such as \"d\"");
  if (families->len > MAX_FAMILIES)
    return ps_cell_fail(error, PS_CELL_ERROR_DO_NOT_RETRY,
                        "a table can have %d column families; use qualifiers, which are unlimited",
                        MAX_FAMILIES);
  g_ptr_array_sort(families, compare_families);
  for (guint i = 0; i < families->len; i++) {
    PsCellFamily *family = families->pdata[i];
    if (!seal_family(family, error)) return FALSE;
    if (i > 0 && compare_families(&families->pdata[i - 1], &families->pdata[i]) == 0) {
      g_autofree char *shown = ps_blob_printable(ps_blob_of_text(family->name));
      return ps_cell_fail(error, PS_CELL_ERROR_ILLEGAL_ARGUMENT,
                          "Family '%s' already exists so cannot be added; name it once", shown);
    }
  }
  return TRUE;
}

static int compare_splits(gconstpointer a, gconstpointer b) {
  return ps_blob_compare(ps_blob_of_bytes(*(GBytes *const *)a),
                         ps_blob_of_bytes(*(GBytes *const *)b));
}

static gboolean seal_splits(GPtrArray *splits, GError **error) {
  if (splits->len >= PS_MAX_REGIONS)
    return ps_cell_fail(error, PS_CELL_ERROR_ILLEGAL_ARGUMENT,
                        "a table can have %d regions; give fewer split keys, as writes are spread "
                        "evenly without any",
                        PS_MAX_REGIONS);
  g_ptr_array_sort(splits, compare_splits);
  for (guint i = 0; i < splits->len; i++) {
    gsize length = g_bytes_get_size(splits->pdata[i]);
    if (length == 0 || length > PS_MAX_ROW_KEY_BYTES ||
        (i > 0 && g_bytes_equal(splits->pdata[i - 1], splits->pdata[i])))
      return ps_cell_fail(error, PS_CELL_ERROR_ILLEGAL_ARGUMENT,
                          "All split keys must be unique, and have 1 to %d bytes",
                          PS_MAX_ROW_KEY_BYTES);
  }
  return TRUE;
}

gboolean ps_cell_table_seal(PsCellTable *draft, GError **error) {
  static const char *const durabilities[] = {"USE_DEFAULT", "SKIP_WAL",  "ASYNC_WAL",
                                             "SYNC_WAL",    "FSYNC_WAL", NULL};
  static const char *const truths[] = {"false", "true", NULL};
  gint64 durability = PS_DURABILITY_DEFAULT, is_read_only = FALSE;
  gint64 region_bytes = DEFAULT_REGION_BYTES;
  PsSettings *settings = draft->attributes;
  if (!seal_splits(draft->splits, error) || !seal_families(draft->families, error) ||
      !read_choice(settings, "DURABILITY", durabilities, &durability, error) ||
      !read_choice(settings, "READONLY", truths, &is_read_only, error) ||
      !read_number(settings, "MAX_FILESIZE", MIN_REGION_BYTES, G_MAXINT64, &region_bytes, error))
    return FALSE;
  draft->durability = (PsDurability)durability;
  draft->is_read_only = is_read_only != 0;
  draft->max_region_bytes = (guint64)region_bytes;
  return TRUE;
}

const PsCellFamily *ps_cell_table_family(const PsCellTable *table, PsBlob name, GError **error) {
  for (guint i = 0; i < table->families->len; i++) {
    const PsCellFamily *family = table->families->pdata[i];
    if (ps_blob_equal(name, ps_blob_of_text(family->name))) return family;
  }
  if (error == NULL) return NULL;
  g_autoptr(GString) names = g_string_new(NULL);
  for (guint i = 0; i < table->families->len; i++)
    g_string_append_printf(names, "%s%s", i > 0 ? ", " : "",
                           ((PsCellFamily *)table->families->pdata[i])->name);
  g_autofree char *shown = ps_blob_printable(name);
  g_autofree char *known = ps_blob_printable(ps_blob_of_string(names));
  g_set_error(error, PS_CELL_ERROR, PS_CELL_ERROR_NO_SUCH_COLUMN_FAMILY,
              "Column family %s does not exist in region %s; the table's families are %s", shown,
              table->name, known);
  return NULL;
}

PsNamespace *ps_namespace_new(PsBlob name, GError **error) {
  if (!ps_namespace_name_check(name, error)) return NULL;
  PsNamespace space = {g_strndup((const char *)name.bytes, name.length), ps_settings_new()};
  return g_memdup2(&space, sizeof space);
}

PsNamespace *ps_namespace_copy(const PsNamespace *space) {
  PsNamespace copy = {g_strdup(space->name), ps_settings_copy(space->configuration)};
  return g_memdup2(&copy, sizeof copy);
}

void ps_namespace_free(PsNamespace *space) {
  g_free(space->name);
  g_tree_unref(space->configuration);
  g_free(space);
}
