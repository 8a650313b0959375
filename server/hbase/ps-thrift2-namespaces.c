/* thrift2's calls on namespaces. */
#include "server/hbase/ps-descriptors.h"
#include "server/hbase/ps-gateway-private.h"

typedef struct {
  PsBlob name;
  PsNamespaceDescriptor descriptor;
} Arguments;

static gboolean list_names(PsCall *call, G_GNUC_UNUSED gpointer arguments,
                           G_GNUC_UNUSED GError **error) {
  g_autoptr(GPtrArray) spaces = ps_cells_namespaces(ps_front_cells(call));
  ps_write_list_field(&call->writer, PS_RESULT_FIELD, T_STRING, spaces->len);
  for (guint i = 0; i < spaces->len; i++)
    ps_write_string(&call->writer, ((const PsNamespace *)spaces->pdata[i])->name);
  return TRUE;
}

static gboolean list_descriptors(PsCall *call, G_GNUC_UNUSED gpointer arguments,
                                 G_GNUC_UNUSED GError **error) {
  g_autoptr(GPtrArray) spaces = ps_cells_namespaces(ps_front_cells(call));
  ps_write_list_field(&call->writer, PS_RESULT_FIELD, T_STRUCT, spaces->len);
  for (guint i = 0; i < spaces->len; i++)
    ps_write_namespace_descriptor(&call->writer, spaces->pdata[i]);
  return TRUE;
}

static gboolean get_descriptor(PsCall *call, gpointer arguments, GError **error) {
  g_autoptr(PsNamespace) space =
      ps_cells_namespace(ps_front_cells(call), ((Arguments *)arguments)->name, error);
  if (space == NULL) return FALSE;
  ps_write_field(&call->writer, PS_RESULT_FIELD, T_STRUCT);
  ps_write_namespace_descriptor(&call->writer, space);
  return TRUE;
}

static gboolean create_namespace(PsCall *call, gpointer arguments, GError **error) {
  g_autoptr(PsNamespace) space =
      ps_namespace_of_descriptor(&((Arguments *)arguments)->descriptor, error);
  return space != NULL && ps_cells_create_namespace(ps_front_cells(call), space, error);
}

static gboolean modify_namespace(PsCall *call, gpointer arguments, GError **error) {
  g_autoptr(PsNamespace) space =
      ps_namespace_of_descriptor(&((Arguments *)arguments)->descriptor, error);
  return space != NULL && ps_cells_modify_namespace(ps_front_cells(call), space, error);
}

static gboolean delete_namespace(PsCall *call, gpointer arguments, GError **error) {
  return ps_cells_delete_namespace(ps_front_cells(call), ((Arguments *)arguments)->name, error);
}

#define NAME PS_ARGUMENT(name, PS_BLOB)
#define DESCRIPTOR PS_ARGUMENT(descriptor, &ps_namespace_descriptor_shape)

const PsMethod ps_thrift2_namespaces[] = {
    PS_METHOD("listNamespaces", list_names, PS_SKIPPED),
    PS_METHOD("listNamespaceDescriptors", list_descriptors, PS_SKIPPED),
    PS_METHOD("getNamespaceDescriptor", get_descriptor, NAME),
    PS_METHOD("createNamespace", create_namespace, DESCRIPTOR),
    PS_METHOD("modifyNamespace", modify_namespace, DESCRIPTOR),
    PS_METHOD("deleteNamespace", delete_namespace, NAME),
    {0},
};
