#include "server/access/ps-method-levels.h"
#include "server/hbase/ps-gateway-private.h"
#include "server/watch/ps-client.h"

struct PsGateway {
  PsScanners *scanners;
  PsFront thrift1, thrift2;
};

typedef struct {
  char none;
} Arguments;

static gboolean get_server_type(PsCall *call, G_GNUC_UNUSED gpointer arguments,
                                G_GNUC_UNUSED GError **error) {
  ps_write_i32_field(&call->writer, PS_RESULT_FIELD, (gint32)ps_front(call)->service);
  return TRUE;
}

static gboolean get_cluster_id(PsCall *call, G_GNUC_UNUSED gpointer arguments, GError **error) {
  g_autofree char *id = ps_cells_cluster_id(ps_front_cells(call), error);
  if (id == NULL) return ps_failure_recast(error, PS_FAILURE_UNDECLARED);
  ps_write_string_field(&call->writer, PS_RESULT_FIELD, id);
  return TRUE;
}

static const PsMethod identity[] = {
    PS_METHOD("getThriftServerType", get_server_type, PS_SKIPPED),
    PS_METHOD("getClusterId", get_cluster_id, PS_SKIPPED),
    {0},
};

static const PsMethod *const thrift1_methods[] = {
    ps_thrift1_reads, ps_thrift1_writes, ps_thrift1_tables, ps_thrift1_regions, identity, NULL};
static const PsMethod *const thrift2_methods[] = {ps_thrift2_reads,
                                                  ps_thrift2_writes,
                                                  ps_thrift2_tables,
                                                  ps_thrift2_namespaces,
                                                  ps_thrift2_regions,
                                                  identity,
                                                  NULL};

static PsFront front_new(PsHbaseService service, const PsMethod *const *tables, PsHbase *hbase,
                         PsScanners *scanners) {
  PsFront front = {
      .service = service,
      .hbase = hbase,
      .scanners = scanners,
      .methods = g_array_new(TRUE, FALSE, sizeof(PsMethod)),
      .host = g_strdup(g_get_host_name()),
      .started_ms = g_get_real_time() / G_TIME_SPAN_MILLISECOND,
  };
  for (; *tables != NULL; tables++)
    for (const PsMethod *method = *tables; method->name != NULL; method++)
      g_array_append_vals(front.methods, method, 1);
  return front;
}

static void front_clear(PsFront *front) {
  g_array_unref(front->methods);
  g_free(front->host);
}

static PsFront *front_of(PsGateway *gateway, PsHbaseService service) {
  return service == PS_THRIFT1 ? &gateway->thrift1 : &gateway->thrift2;
}

PsGateway *ps_gateway_new(PsHbase *hbase, gint64 scanner_lease_ms) {
  PsGateway *gateway = g_new0(PsGateway, 1);
  gateway->scanners = ps_scanners_new(scanner_lease_ms);
  gateway->thrift1 = front_new(PS_THRIFT1, thrift1_methods, hbase, gateway->scanners);
  gateway->thrift2 = front_new(PS_THRIFT2, thrift2_methods, hbase, gateway->scanners);
  return gateway;
}

void ps_gateway_free(PsGateway *gateway) {
  front_clear(&gateway->thrift1);
  front_clear(&gateway->thrift2);
  ps_scanners_free(gateway->scanners);
  g_free(gateway);
}

void ps_gateway_set_address(PsGateway *gateway, PsHbaseService service, const char *host,
                            guint16 port) {
  PsFront *front = front_of(gateway, service);
  g_free(front->host);
  front->host = g_strdup(host);
  front->port = port;
}

static gboolean admit(const PsCall *call, GError **error) {
  return (ps_admit_to_hbase(call, error) || ps_failure_recast(error, PS_FAILURE_ACCESS_DENIED)) &&
         ps_client_check_room(error);
}

PsDispatcher ps_gateway_dispatcher(PsGateway *gateway, PsHbaseService service) {
  PsFront *front = front_of(gateway, service);
  return (PsDispatcher){
      .service = service == PS_THRIFT1 ? "Hbase" : "THBaseService",
      .methods = &g_array_index(front->methods, PsMethod, 0),
      .write_failure = ps_failure_write,
      .admit = admit,
      .context = front,
      .budget = {PS_HBASE_MAX_REQUEST_ITEMS, PS_HBASE_MAX_REQUEST_ITEMS},
  };
}

PsCellTable *ps_front_table(const PsCall *call, PsBlob name, GError **error) {
  g_autofree char *parsed = ps_cell_table_name_parse(name, error);
  return parsed != NULL ? ps_hbase_table(ps_front(call)->hbase, parsed, error) : NULL;
}

PsCellTable *ps_front_enabled_table(const PsCall *call, PsBlob name, GError **error) {
  g_autofree char *parsed = ps_cell_table_name_parse(name, error);
  return parsed != NULL ? ps_hbase_enabled_table(ps_front(call)->hbase, parsed, error) : NULL;
}

gboolean ps_check_table_name(PsBlob name, GError **error) {
  g_autofree char *parsed = ps_cell_table_name_parse(name, error);
  return parsed != NULL;
}

gboolean ps_check_row(PsBlob row, GError **error) {
  return (row.length > 0 && row.length <= PS_MAX_ROW_KEY_BYTES) ||
         ps_illegal_argument(error, "Row length is %zu; a row key has from 1 to %d bytes",
                             row.length, PS_MAX_ROW_KEY_BYTES);
}

gboolean ps_check_timestamp(gint64 timestamp, GError **error) {
  return timestamp >= 0 ||
         ps_illegal_argument(error,
                             "Timestamp cannot be negative; give 0 or more, not %" G_GINT64_FORMAT,
                             timestamp);
}

gboolean ps_front_mutate(const PsCall *call, PsBlob table, PsMutation *mutations, guint n_mutations,
                         GError **error) {
  for (guint i = 0; i < n_mutations; i++)
    if (!ps_check_row(mutations[i].row, error)) return FALSE;
  if (n_mutations == 0) return ps_check_table_name(table, error);
  g_autoptr(PsCellTable) found = ps_front_enabled_table(call, table, error);
  return found != NULL &&
         ps_hbase_mutate(ps_front(call)->hbase, found, mutations, n_mutations, error);
}

static int compare_columns(gconstpointer left, gconstpointer right, G_GNUC_UNUSED gpointer data) {
  const PsCell *a = left, *b = right;
  int order = ps_blob_compare(a->family, b->family);
  return order != 0 ? order : ps_blob_compare(a->qualifier, b->qualifier);
}

gboolean ps_front_update(const PsCall *call, PsBlob table, PsMutation *mutation, PsRow *result,
                         GError **error) {
  if (!ps_check_row(mutation->row, error)) return FALSE;
  if (mutation->n_edits == 0)
    return ps_illegal_argument(error, "zero columns specified; name one or more");
  mutation->result = result;
  if (!ps_front_mutate(call, table, mutation, 1, error)) return FALSE;
  g_qsort_with_data(result->cells, (int)result->n_cells, sizeof(PsCell), compare_columns, NULL);
  return TRUE;
}

PsColumnName ps_column_name_parse(PsBlob column) {
  const guint8 *colon = column.length > 0 ? memchr(column.bytes, ':', column.length) : NULL;
  if (colon == NULL) return (PsColumnName){.family = column};
  gsize length = (gsize)(colon - column.bytes);
  return (PsColumnName){{column.bytes, length}, {colon + 1, column.length - length - 1}};
}
