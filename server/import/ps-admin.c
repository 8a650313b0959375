#include "server/import/ps-admin.h"

#include "server/hbase/ps-descriptors.h"

enum { FIRST_ARGUMENT = 1, SPLITS_ARGUMENT };

/* A TRegionInfo of thrift1. */
typedef struct {
  PsWireNumber id;
} Region;

static const PsShape region = PS_STRUCT(Region, [3] = PS_OPTIONAL(Region, id, PS_I64));

/* Returns: the writer, at a first argument that is a struct. */
static PsWriter *start(PsRemote *remote, const char *method) {
  PsWriter *writer = ps_remote_start(remote, method);
  ps_write_field(writer, FIRST_ARGUMENT, T_STRUCT);
  return writer;
}

gboolean ps_admin_ask(PsRemote *remote, const char *method, const char *table, gboolean *answer,
                      GError **error) {
  ps_write_table_name(start(remote, method), table);
  const PsWireNumber *truth = ps_remote_call(remote, PS_BOOL, error);
  if (truth != NULL) *answer = truth->value != 0;
  return truth != NULL;
}

PsCellTable *ps_admin_describe(PsRemote *remote, const char *table, GError **error) {
  ps_write_table_name(start(remote, "getTableDescriptor"), table);
  const PsTableDescriptor *descriptor = ps_remote_call(remote, &ps_table_descriptor_shape, error);
  return descriptor != NULL ? ps_table_of_descriptor(descriptor, error) : NULL;
}

gboolean ps_admin_ensure_table(PsRemote *remote, const PsCellTable *table, GError **error) {
  PsWriter *writer = start(remote, "createTable");
  ps_write_table_descriptor(writer, table);
  if (table->splits->len > 0)
    ps_write_list_field(writer, SPLITS_ARGUMENT, T_STRING, table->splits->len);
  for (guint i = 0; i < table->splits->len; i++)
    ps_write_blob(writer, ps_blob_of_bytes(table->splits->pdata[i]));
  if (ps_remote_call(remote, NULL, error) != NULL) return TRUE;
  gboolean exists = FALSE;
  ps_admin_ask(remote, "tableExists", table->name, &exists, NULL);
  if (exists) g_clear_error(error);
  return exists;
}

gboolean ps_admin_modify(PsRemote *remote, const PsCellTable *table, GError **error) {
  ps_write_table_descriptor(start(remote, "modifyTable"), table);
  return ps_remote_call(remote, NULL, error) != NULL;
}

/* Asks thrift1, as thrift2 gives every region the id 0. */
gboolean ps_admin_generation(PsRemote *remote, const char *table, gint64 *generation,
                             GError **error) {
  ps_write_string_field(ps_remote_start_with_prefix(remote, "Hbase:", "getTableRegions"),
                        FIRST_ARGUMENT, table);
  const PsList *regions = ps_remote_call(remote, PS_LIST(&region), error);
  if (regions == NULL) return FALSE;
  if (regions->length == 0)
    return ps_fail(error, PS_ERROR_CONFLICT, "%s was deleted meanwhile; run the command again",
                   table);
  *generation = ((const Region *)regions->items)->id.value;
  return TRUE;
}

PsNamespace *ps_admin_describe_namespace(PsRemote *remote, PsBlob name, GError **error) {
  ps_write_blob_field(ps_remote_start(remote, "getNamespaceDescriptor"), FIRST_ARGUMENT, name);
  const PsNamespaceDescriptor *descriptor =
      ps_remote_call(remote, &ps_namespace_descriptor_shape, error);
  return descriptor != NULL ? ps_namespace_of_descriptor(descriptor, error) : NULL;
}

gboolean ps_admin_ensure_namespace(PsRemote *remote, const PsNamespace *space, GError **error) {
  ps_write_namespace_descriptor(start(remote, "createNamespace"), space);
  if (ps_remote_call(remote, NULL, error) != NULL) return TRUE;
  g_autoptr(PsNamespace) found =
      ps_admin_describe_namespace(remote, ps_blob_of_text(space->name), NULL);
  if (found != NULL) g_clear_error(error);
  return found != NULL;
}
