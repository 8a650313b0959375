/* The calls of both services on regions and region servers. A region is the rows between two of a
 * table's split keys: something to scan in parallel. This server holds them all. */
#include "server/hbase/ps-gateway-private.h"

enum { REGION_VERSION = 1 };

typedef struct {
  PsBlob table, row, name;
  PsList servers;
} Arguments;

static guint count_regions(const PsCellTable *table) {
  return table->splits->len + 1;
}

/* Where @region starts, and the one before it ends. Empty at the table's edges. */
static PsBlob boundary(const PsCellTable *table, guint region) {
  if (region == 0 || region == count_regions(table)) return ps_blob_of_text("");
  return ps_blob_of_bytes(table->splits->pdata[region - 1]);
}

guint ps_region_of_row(const PsCellTable *table, PsBlob row) {
  guint low = 0, high = count_regions(table);
  while (high - low > 1) {
    guint middle = low + (high - low) / 2;
    if (ps_blob_compare(boundary(table, middle), row) <= 0)
      low = middle;
    else
      high = middle;
  }
  return low;
}

/* "table,start,id.hash." */
static GString *region_name(const PsCellTable *table, guint region) {
  GString *name = g_string_append_c(g_string_new(table->name), ',');
  ps_blob_append(name, boundary(table, region));
  g_string_append_printf(name, ",%" G_GINT64_FORMAT, table->created_ms);
  g_autofree char *hash =
      g_compute_checksum_for_string(G_CHECKSUM_MD5, name->str, (gssize)name->len);
  g_string_append_printf(name, ".%s.", hash);
  return name;
}

typedef void (*RegionWriter)(PsCall *call, const PsCellTable *table, guint region);

static void write_region_info(PsCall *call, const PsCellTable *table, guint region) {
  PsWriter *writer = &call->writer;
  g_autoptr(GString) name = region_name(table, region);
  ps_write_struct(writer);
  ps_write_blob_field(writer, 1, boundary(table, region));
  ps_write_blob_field(writer, 2, boundary(table, region + 1));
  ps_write_i64_field(writer, 3, table->created_ms);
  ps_write_blob_field(writer, 4, ps_blob_of_string(name));
  ps_write_byte_field(writer, 5, REGION_VERSION);
  ps_write_string_field(writer, 6, ps_front(call)->host);
  ps_write_i32_field(writer, 7, ps_front(call)->port);
  ps_write_struct_end(writer);
}

static void write_region_location(PsCall *call, const PsCellTable *table, guint region) {
  PsWriter *writer = &call->writer;
  ps_write_struct(writer);
  ps_write_struct_field(writer, 1);
  ps_write_string_field(writer, 1, ps_front(call)->host);
  ps_write_i32_field(writer, 2, ps_front(call)->port);
  ps_write_i64_field(writer, 3, ps_front(call)->started_ms);
  ps_write_struct_end(writer);
  ps_write_struct_field(writer, 2);
  ps_write_i64_field(writer, 1, 0); /* the id, which HBase leaves so in this service */
  ps_write_string_field(writer, 2, table->name);
  ps_write_blob_field(writer, 3, boundary(table, region));
  ps_write_blob_field(writer, 4, boundary(table, region + 1));
  ps_write_bool_field(writer, 5, FALSE); /* offline */
  ps_write_bool_field(writer, 6, FALSE); /* split */
  ps_write_i32_field(writer, 7, 0);      /* replica */
  ps_write_struct_end(writer);
  ps_write_struct_end(writer);
}

static RegionWriter region_writer(const PsCall *call) {
  return ps_front(call)->service == PS_THRIFT1 ? write_region_info : write_region_location;
}

/* A missing table has none. */
static gboolean get_regions(PsCall *call, gpointer arguments, GError **error) {
  g_autoptr(PsCellTable) table = ps_front_table(call, ((Arguments *)arguments)->table, error);
  if (table == NULL && !g_error_matches(*error, PS_CELL_ERROR, PS_CELL_ERROR_TABLE_NOT_FOUND))
    return FALSE;
  g_clear_error(error);
  guint n_regions = table != NULL ? count_regions(table) : 0;
  ps_write_list_field(&call->writer, PS_RESULT_FIELD, T_STRUCT, n_regions);
  for (guint i = 0; i < n_regions; i++) region_writer(call)(call, table, i);
  return TRUE;
}

static gboolean return_region(PsCall *call, const PsCellTable *table, PsBlob row) {
  if (table == NULL) return FALSE;
  ps_write_field(&call->writer, PS_RESULT_FIELD, T_STRUCT);
  region_writer(call)(call, table, ps_region_of_row(table, row));
  return TRUE;
}

static gboolean get_region_location(PsCall *call, gpointer arguments, GError **error) {
  const Arguments *args = arguments;
  g_autoptr(PsCellTable) table = ps_front_table(call, args->table, error);
  return return_region(call, table, args->row);
}

/* Splits "table[,row[,anything]]", of which a region's name is one case. */
static PsBlob split_region_name(PsBlob name, PsBlob *row) {
  const guint8 *first = memchr(name.bytes, ',', name.length);
  const guint8 *last = memrchr(name.bytes, ',', name.length);
  *row = (PsBlob){0};
  if (first == NULL) return name;
  const guint8 *end = last > first ? last : name.bytes + name.length;
  *row = (PsBlob){first + 1, (gsize)(end - first - 1)};
  return (PsBlob){name.bytes, (gsize)(first - name.bytes)};
}

static gboolean get_region_info(PsCall *call, gpointer arguments, GError **error) {
  PsBlob row, name = split_region_name(((Arguments *)arguments)->name, &row);
  g_autoptr(PsCellTable) table = ps_front_table(call, name, error);
  return return_region(call, table, row);
}

/* A region has no files of its own, so its whole table is compacted. */
static gboolean compact_table(PsCall *call, const Arguments *args, gboolean is_major,
                              GError **error) {
  PsBlob row;
  g_autofree char *name = ps_cell_table_name_parse(split_region_name(args->name, &row), error);
  return name != NULL && ps_cells_compact(ps_front_cells(call), name, is_major, error);
}

static gboolean compact(PsCall *call, gpointer arguments, GError **error) {
  return compact_table(call, arguments, FALSE, error);
}

static gboolean major_compact(PsCall *call, gpointer arguments, GError **error) {
  return compact_table(call, arguments, TRUE, error);
}

/* No log of slow calls is kept, which is HBase's default too. So it is empty, and always clear. */
static gboolean get_slow_log(PsCall *call, G_GNUC_UNUSED gpointer arguments,
                             G_GNUC_UNUSED GError **error) {
  ps_write_list_field(&call->writer, PS_RESULT_FIELD, T_STRUCT, 0);
  return TRUE;
}

static gboolean clear_slow_log(PsCall *call, gpointer arguments, G_GNUC_UNUSED GError **error) {
  guint n_servers = ((Arguments *)arguments)->servers.length;
  ps_write_list_field(&call->writer, PS_RESULT_FIELD, T_BOOL, n_servers);
  for (guint i = 0; i < n_servers; i++) ps_write_bool_item(&call->writer, TRUE);
  return TRUE;
}

static const PsShape server_shape = PS_STRUCT(char, PS_SKIPPED);

#define TABLE PS_ARGUMENT(table, PS_BLOB)
#define NAME PS_ARGUMENT(name, PS_BLOB)
#define SERVERS PS_OPTIONAL_ARGUMENT(servers, PS_CONTAINER(T_SET, &server_shape))

const PsMethod ps_thrift1_regions[] = {
    PS_METHOD("getTableRegions", get_regions, TABLE),
    PS_METHOD("getRegionInfo", get_region_info, NAME),
    PS_METHOD("compact", compact, NAME),
    PS_METHOD("majorCompact", major_compact, NAME),
    {0},
};

const PsMethod ps_thrift2_regions[] = {
    PS_METHOD("getAllRegionLocations", get_regions, TABLE),
    PS_METHOD("getRegionLocation", get_region_location, TABLE, PS_ARGUMENT(row, PS_BLOB)),
    PS_METHOD("getSlowLogResponses", get_slow_log, SERVERS),
    PS_METHOD("clearSlowLogResponses", clear_slow_log, SERVERS),
    {0},
};
