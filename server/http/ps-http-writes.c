#include "server/http/ps-http-writes.h"

#include "server/json/ps-json-edits.h"
#include "server/json/ps-json-reply.h"
#include "server/json/ps-json-request.h"

static gboolean check_body(const PsHttpCall *call, GError **error) {
  return call->body_length > 0 ||
         ps_fail(error, PS_ERROR_INVALID_ARGUMENT, "the body is empty; send the request as JSON");
}

static gboolean define(PsService *service, const PsHttpCall *call, const char *table,
                       gboolean is_new, PsJsonWriter *writer, GError **error) {
  if (!check_body(call, error)) return FALSE;
  g_autoptr(PsDefinition) definition =
      ps_json_read_definition(call->body, call->body_length, is_new, error);
  if (definition == NULL) return FALSE;
  g_autoptr(PsChange) change =
      (is_new ? service->create : service->alter)(service, table, definition, error);
  if (change == NULL) return FALSE;
  ps_json_begin_object(writer);
  ps_json_text_field(writer, "table", table);
  ps_json_write_change_fields(writer, change);
  ps_json_end_object(writer);
  return TRUE;
}

gboolean ps_http_create(PsService *service, const PsHttpCall *call, const char *table,
                        PsJsonWriter *writer, GError **error) {
  return define(service, call, table, TRUE, writer, error);
}

gboolean ps_http_alter(PsService *service, const PsHttpCall *call, const char *table,
                       PsJsonWriter *writer, GError **error) {
  return define(service, call, table, FALSE, writer, error);
}

/* Sets *@request_id, which is the body's or NULL, from the header. */
static gboolean settle_request_id(const PsHttpCall *call, char **request_id, GError **error) {
  if (*request_id == NULL) *request_id = g_strdup(call->idempotency_key);
  if (call->idempotency_key != NULL && !g_str_equal(*request_id, call->idempotency_key))
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                   "request_id and the Idempotency-Key header differ; send one of them");
  return ps_request_id_check(*request_id, error);
}

gboolean ps_http_write(PsService *service, const PsHttpCall *call, const char *table,
                       PsJsonWriter *writer, GError **error) {
  if (!check_body(call, error)) return FALSE;
  g_autoptr(PsEdits) edits = ps_json_read_edits(table, call->body, call->body_length, error);
  if (edits == NULL || !settle_request_id(call, &edits->request_id, error)) return FALSE;
  g_autoptr(PsWriteReport) report = service->write(service, edits, error);
  if (report != NULL) ps_json_write_report(writer, report, edits);
  return report != NULL;
}

gboolean ps_http_delete(PsService *service, const PsHttpCall *call, G_GNUC_UNUSED const char *table,
                        PsJsonWriter *writer, GError **error) {
  g_autoptr(PsRequest) which = ps_request_new();
  g_autofree char *request_id = NULL;
  gboolean purges = FALSE;
  if (!check_body(call, error) ||
      !ps_json_read_deletion(call->body, call->body_length, which, &request_id, &purges, error) ||
      !settle_request_id(call, &request_id, error))
    return FALSE;
  PsDeletion deletion = {which, request_id, purges};
  if (!ps_deletion_check(&deletion, error)) return FALSE;
  g_autoptr(PsWriteReport) report = service->delete_where(service, &deletion, error);
  if (report != NULL) ps_json_write_report(writer, report, NULL);
  return report != NULL;
}

gboolean ps_http_asks_to_purge(const PsHttpCall *call) {
  g_autoptr(PsRequest) which = ps_request_new();
  g_autofree char *request_id = NULL;
  g_autoptr(GError) error = NULL;
  gboolean purges = FALSE;
  return ps_json_read_deletion(call->body, call->body_length, which, &request_id, &purges,
                               &error) &&
         purges;
}

gboolean ps_http_compact(PsService *service, G_GNUC_UNUSED const PsHttpCall *call,
                         const char *table, PsJsonWriter *writer, GError **error) {
  if (!service->compact(service, table, error)) return FALSE;
  ps_json_begin_object(writer);
  ps_json_text_field(writer, "table", table);
  ps_json_end_object(writer);
  return TRUE;
}
