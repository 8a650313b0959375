#include "server/import/ps-origin.h"

#include "server/hbase/ps-descriptors.h"
#include "server/hbase/ps-gateway.h"
#include "server/import/ps-admin.h"

enum { TABLE_ARGUMENT = 1 };

/* A TRegionInfo, or a THRegionLocation. */
typedef struct {
  PsBlob start;
} Region;

static const PsShape region1 = PS_STRUCT(Region, PS_OPTIONAL(Region, start, PS_BLOB));
static const PsShape region2 = PS_STRUCT(Region, [3] = PS_OPTIONAL(Region, start, PS_BLOB));
static const PsShape location2 = PS_STRUCT(Region, [2] = PS_REQUIRED(Region, start, &region2));

typedef struct {
  PsBlob name;
  PsColumnDescriptor descriptor;
} Family;

static const PsShape family1 =
    PS_STRUCT(Family, PS_REQUIRED(Family, name, PS_BLOB),
              PS_REQUIRED(Family, descriptor, &ps_column_descriptor_shape));

static gconstpointer ask(PsOrigin *origin, const char *method, const PsShape *shape,
                         GError **error) {
  ps_remote_start(origin->remote, method);
  return ps_remote_call(origin->remote, shape, error);
}

static gconstpointer ask_about_table(PsOrigin *origin, const char *method, const PsShape *shape,
                                     GError **error) {
  ps_write_string_field(ps_remote_start(origin->remote, method), TABLE_ARGUMENT, origin->table);
  return ps_remote_call(origin->remote, shape, error);
}

static const PsList *list_regions(PsOrigin *origin, GError **error) {
  return origin->is_thrift2
             ? ask_about_table(origin, "getAllRegionLocations", PS_LIST(&location2), error)
             : ask_about_table(origin, "getTableRegions", PS_LIST(&region1), error);
}

/* Returns: TRUE if @cause (transfer full) is only that the server lacks the method. */
static gboolean excuse(GError *cause, GError **error) {
  if (!ps_remote_lacks_method(cause)) {
    g_propagate_error(error, cause);
    return FALSE;
  }
  g_error_free(cause);
  return TRUE;
}

/* Before HBase 2.2 a gateway does not say which it is, but only thrift1 has getTableNames. */
static gboolean find_service(PsOrigin *origin, GError **error) {
  GError *cause = NULL;
  const PsWireNumber *type = ask(origin, "getThriftServerType", PS_I32, &cause);
  if (type == NULL && !excuse(g_steal_pointer(&cause), error)) return FALSE;
  origin->is_thrift2 =
      type != NULL ? type->value == PS_THRIFT2 : ask(origin, "getTableNames", NULL, &cause) == NULL;
  return cause == NULL || excuse(cause, error);
}

static gboolean find_name(PsOrigin *origin, GError **error) {
  GError *cause = NULL;
  const PsBlob *id = ask(origin, "getClusterId", PS_BLOB, &cause);
  g_autofree char *cluster =
      id != NULL ? ps_blob_printable(*id) : g_strdup(ps_remote_address(origin->remote));
  origin->name = g_strconcat(origin->table, "@", cluster, NULL);
  return id != NULL || excuse(cause, error);
}

static gboolean ask_thrift1(PsOrigin *origin, gboolean *exists, gboolean *is_enabled,
                            GError **error) {
  const PsList *regions = list_regions(origin, error);
  if (regions == NULL) return FALSE;
  *exists = regions->length > 0;
  if (!*exists) return TRUE;
  const PsWireNumber *answer = ask_about_table(origin, "isTableEnabled", PS_BOOL, error);
  *is_enabled = answer != NULL && answer->value;
  return answer != NULL;
}

/* One that is too old to be asked will tell at the first read. */
static gboolean ask_thrift2(PsOrigin *origin, gboolean *exists, gboolean *is_enabled,
                            GError **error) {
  GError *cause = NULL;
  if (ps_admin_ask(origin->remote, "tableExists", origin->table, exists, &cause) && *exists)
    ps_admin_ask(origin->remote, "isTableEnabled", origin->table, is_enabled, &cause);
  return cause == NULL || excuse(cause, error);
}

static gboolean check_readable(PsOrigin *origin, GError **error) {
  gboolean exists = TRUE, is_enabled = TRUE;
  if (!(origin->is_thrift2 ? ask_thrift2 : ask_thrift1)(origin, &exists, &is_enabled, error))
    return FALSE;
  if (!exists)
    return ps_fail(error, PS_ERROR_NOT_FOUND,
                   "%s has no table %s; one outside the default namespace is NAMESPACE:TABLE",
                   ps_remote_name(origin->remote), origin->table);
  return is_enabled || ps_fail(error, PS_ERROR_REFUSED, "the table %s is disabled in %s; enable it",
                               origin->table, ps_remote_name(origin->remote));
}

PsOrigin *ps_origin_open(const char *address, const PsRemoteOptions *options, const char *table,
                         GError **error) {
  g_autoptr(PsOrigin) origin = g_new(PsOrigin, 1);
  *origin = (PsOrigin){.remote = ps_remote_new(address, options, error), .table = g_strdup(table)};
  gboolean is_open = origin->remote != NULL && find_service(origin, error) &&
                     find_name(origin, error) && check_readable(origin, error);
  return is_open ? g_steal_pointer(&origin) : NULL;
}

void ps_origin_free(PsOrigin *origin) {
  g_clear_pointer(&origin->remote, ps_remote_free);
  g_free(origin->table);
  g_free(origin->name);
  g_free(origin);
}

static PsCellTable *describe_by_thrift1(PsOrigin *origin, GError **error) {
  const PsList *map =
      ask_about_table(origin, "getColumnDescriptors", PS_CONTAINER(T_MAP, &family1), error);
  if (map == NULL) return NULL;
  g_autoptr(PsCellTable) table = ps_cell_table_new(origin->table);
  for (guint i = 0; i < map->length; i++) {
    const Family *entry = (const Family *)map->items + i;
    PsCellFamily *family = ps_family_of_column_descriptor(&entry->descriptor, error);
    if (family == NULL) return NULL;
    g_ptr_array_add(table->families, family);
  }
  return g_steal_pointer(&table);
}

static PsCellTable *describe_by_thrift2(PsOrigin *origin, GError **error) {
  GError *cause = NULL;
  PsCellTable *table = ps_admin_describe(origin->remote, origin->table, &cause);
  if (table == NULL && excuse(cause, error))
    ps_set_error(error, PS_ERROR_UNSUPPORTED,
                 "%s cannot describe tables: it is no HBase gateway, or a thrift2 one from before "
                 "HBase 2.2; name a thrift1 gateway",
                 ps_remote_name(origin->remote));
  return table;
}

static gboolean add_splits(PsOrigin *origin, PsCellTable *table, GError **error) {
  const PsList *regions = list_regions(origin, error);
  if (regions == NULL) return FALSE;
  /* A region is listed once for each of its replicas. */
  g_autoptr(GHashTable) seen =
      g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
  for (guint i = 0; i < regions->length; i++) {
    PsBlob start = ((const Region *)regions->items)[i].start;
    if (start.length == 0) continue;
    GBytes *key = g_bytes_new(start.bytes, start.length);
    if (g_hash_table_add(seen, key)) g_ptr_array_add(table->splits, g_bytes_ref(key));
  }
  return TRUE;
}

PsCellTable *ps_origin_describe(PsOrigin *origin, GError **error) {
  g_autoptr(PsCellTable) table =
      (origin->is_thrift2 ? describe_by_thrift2 : describe_by_thrift1)(origin, error);
  if (table == NULL || !add_splits(origin, table, error) || !ps_cell_table_seal(table, error))
    return NULL;
  return g_steal_pointer(&table);
}
