#include "server/service/ps-service.h"

void ps_table_info_free(PsTableInfo *info) {
  g_free(info->name);
  g_clear_pointer(&info->schema, ps_schema_unref);
  g_clear_pointer(&info->partitions, g_array_unref);
  g_free(info);
}

void ps_load_ticket_free(PsLoadTicket *ticket) {
  g_clear_pointer(&ticket->schema, ps_schema_unref);
  g_free(ticket);
}

void ps_service_free(PsService *service) {
  service->free(service);
}

PsResult *ps_service_query_one(PsService *service, const PsRequest *request, GError **error) {
  g_autoptr(GPtrArray) requests = g_ptr_array_new();
  g_ptr_array_add(requests, (gpointer)request);
  g_autoptr(GPtrArray) results = service->query(service, requests, error);
  return results != NULL ? g_ptr_array_steal_index(results, 0) : NULL;
}
