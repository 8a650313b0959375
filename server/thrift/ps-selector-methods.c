#include "server/thrift/ps-selector-methods.h"

#include "server/thrift/ps-idl-catalog.h"
#include "server/thrift/ps-idl-fields.h"
#include "server/thrift/ps-idl-query.h"
#include "server/thrift/ps-thrift-limits.h"

static PsService *service_of(const PsCall *call) {
  return ((PsSelectorContext *)call->context)->service;
}

static PsUploads *uploads_of(const PsCall *call) {
  return ((PsSelectorContext *)call->context)->uploads;
}

static gboolean write_failure(PsCall *call, const GError *error) {
  PsIdlSelectorError *failure = g_object_new(PS_IDL_TYPE_SELECTOR_ERROR, NULL);
  failure->message = g_utf8_make_valid(error->message, -1);
  failure->code = g_strdup(ps_error_name(error));
  failure->retryable = ps_error_is_transient(error);
  ps_call_write_struct(call, PS_IDL_FAILURE_FIELD, failure);
  return TRUE;
}

/* The return_*() functions take what they are given, which is NULL after a failure. */
static gboolean return_struct(PsCall *call, gpointer object) {
  if (object != NULL) ps_call_write_struct(call, PS_RESULT_FIELD, object);
  return object != NULL;
}

static gboolean return_change(PsCall *call, PsChange *given) {
  g_autoptr(PsChange) change = given;
  return change != NULL && return_struct(call, ps_change_to_idl(change));
}

static gboolean return_list(PsCall *call, GPtrArray *given, GCopyFunc to_idl) {
  g_autoptr(GPtrArray) items = given;
  if (items == NULL) return FALSE;
  ps_write_list_field(&call->writer, PS_RESULT_FIELD, T_STRUCT, items->len);
  for (guint i = 0; i < items->len; i++) {
    ps_autounref gpointer item = to_idl(items->pdata[i], NULL);
    ps_codec_write(call->codec, &call->writer, item);
  }
  return TRUE;
}

static gboolean write_answer(PsCall *call, const PsResult *result, GError **error) {
  ps_result_write(result, &call->writer);
  return call->writer.out->len < PS_THRIFT_MAX_REPLY_BYTES ||
         ps_fail(error, PS_ERROR_LIMIT,
                 "the answer is larger than %d MiB; fetch it in pages, with a limit and an offset",
                 PS_THRIFT_MAX_REPLY_BYTES >> 20);
}

static gboolean ping(PsCall *call, gpointer arguments, G_GNUC_UNUSED GError **error) {
  const PsIdlSelectorPingArgs *args = arguments;
  ps_write_string_field(&call->writer, PS_RESULT_FIELD, ps_idl_text(args->text));
  return TRUE;
}

static gboolean query(PsCall *call, G_GNUC_UNUSED gpointer arguments, GError **error) {
  PsWireReader *reader = &call->reader;
  g_autoptr(PsRequest) request = ps_request_new();
  for (PsWireField field = ps_read_struct(reader); ps_read_field(reader, &field);) {
    if (field.id != PS_IDL_FIRST_ARGUMENT) {
      ps_read_skip_field(reader, &field);
      continue;
    }
    ps_read_struct_field(reader, &field);
    if (!ps_request_read(reader, request, error)) return FALSE;
  }
  if (!ps_read_end(reader, error)) return FALSE;
  g_autoptr(PsResult) result = ps_service_query_one(service_of(call), request, error);
  if (result == NULL) return FALSE;
  ps_write_field(&call->writer, PS_RESULT_FIELD, T_STRUCT);
  return write_answer(call, result, error);
}

static gboolean read_requests(PsWireReader *reader, const PsWireField *field, GPtrArray *requests,
                              GError **error) {
  guint n_requests = requests->len + ps_read_list_field(reader, field, T_STRUCT);
  if (n_requests > PS_MAX_BATCH_QUERIES)
    return ps_fail(error, PS_ERROR_LIMIT, "a batch can have %d queries, not %u; split it",
                   PS_MAX_BATCH_QUERIES, n_requests);
  while (requests->len < n_requests) {
    PsRequest *request = ps_request_new();
    g_ptr_array_add(requests, request);
    if (ps_request_read(reader, request, error)) continue;
    if (n_requests > 1) g_prefix_error(error, "query %u: ", requests->len);
    return FALSE;
  }
  return TRUE;
}

static gboolean batch(PsCall *call, G_GNUC_UNUSED gpointer arguments, GError **error) {
  PsWireReader *reader = &call->reader;
  g_autoptr(GPtrArray) requests = g_ptr_array_new_with_free_func((GDestroyNotify)ps_request_free);
  for (PsWireField field = ps_read_struct(reader); ps_read_field(reader, &field);) {
    if (field.id != PS_IDL_FIRST_ARGUMENT)
      ps_read_skip_field(reader, &field);
    else if (!read_requests(reader, &field, requests, error))
      return FALSE;
  }
  if (!ps_read_end(reader, error)) return FALSE;
  g_autoptr(GPtrArray) results = service_of(call)->query(service_of(call), requests, error);
  if (results == NULL) return FALSE;
  ps_write_list_field(&call->writer, PS_RESULT_FIELD, T_STRUCT, results->len);
  for (guint i = 0; i < results->len; i++)
    if (!write_answer(call, results->pdata[i], error)) return FALSE;
  return TRUE;
}

static gpointer table_item(gconstpointer info, G_GNUC_UNUSED gpointer data) {
  return ps_table_info_to_idl(info);
}

static gboolean tables(PsCall *call, G_GNUC_UNUSED gpointer arguments, GError **error) {
  PsService *service = service_of(call);
  return return_list(call, service->tables(service, error), table_item);
}

static gboolean plain_tables(PsCall *call, G_GNUC_UNUSED gpointer arguments, GError **error) {
  PsService *service = service_of(call);
  g_autoptr(GPtrArray) names = service->plain_tables(service, error);
  if (names == NULL) return FALSE;
  ps_write_list_field(&call->writer, PS_RESULT_FIELD, T_STRING, names->len);
  for (guint i = 0; i < names->len; i++) ps_write_string(&call->writer, names->pdata[i]);
  return TRUE;
}

static gboolean describe(PsCall *call, gpointer arguments, GError **error) {
  const PsIdlSelectorDescribeArgs *args = arguments;
  PsService *service = service_of(call);
  g_autoptr(PsTableInfo) info = service->describe(service, ps_idl_text(args->table), error);
  return info != NULL && return_struct(call, ps_table_info_to_idl(info));
}

static gpointer change_item(gconstpointer change, G_GNUC_UNUSED gpointer data) {
  return ps_change_to_idl(change);
}

static gboolean history(PsCall *call, gpointer arguments, GError **error) {
  const PsIdlSelectorHistoryArgs *args = arguments;
  PsService *service = service_of(call);
  return return_list(call, service->history(service, ps_idl_text(args->table), error), change_item);
}

static gboolean rollback(PsCall *call, gpointer arguments, GError **error) {
  const PsIdlRollback *request = ((PsIdlSelectorRollbackArgs *)arguments)->request;
  if (request->__isset_to && request->to < 1)
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                   "versions count from 1; leave \"to\" out to undo the last change");
  PsService *service = service_of(call);
  return return_change(call, service->rollback(service, ps_idl_text(request->table),
                                               (guint64)request->to, request->partition, error));
}

static gboolean drop_partition(PsCall *call, gpointer arguments, GError **error) {
  const PsIdlSelectorDropPartitionArgs *args = arguments;
  if (args->partition == NULL) /* to the service, that means the whole table */
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT, "no partition is named; name one");
  PsService *service = service_of(call);
  return return_change(call,
                       service->drop(service, ps_idl_text(args->table), args->partition, error));
}

static gboolean drop_table(PsCall *call, gpointer arguments, GError **error) {
  const PsIdlSelectorDropTableArgs *args = arguments;
  PsService *service = service_of(call);
  return return_change(call, service->drop(service, ps_idl_text(args->table), NULL, error));
}

static gboolean preview_load(PsCall *call, gpointer arguments, GError **error) {
  const PsIdlSelectorPreviewLoadArgs *args = arguments;
  PsService *service = service_of(call);
  g_autoptr(PsLoad) load = ps_load_from_idl(args->load, error);
  return load != NULL &&
         return_change(call, service->preview_load(service, ps_idl_text(args->table), load, error));
}

static gboolean begin_load(PsCall *call, gpointer arguments, GError **error) {
  const PsIdlSelectorBeginLoadArgs *args = arguments;
  PsService *service = service_of(call);
  g_autoptr(PsLoadTicket) ticket = service->begin_load(service, ps_idl_text(args->table), error);
  return ticket != NULL && return_struct(call, ps_load_ticket_to_idl(ticket));
}

static gboolean renew_load(PsCall *call, gpointer arguments, GError **error) {
  const PsIdlSelectorRenewLoadArgs *args = arguments;
  return service_of(call)->renew_load(service_of(call), (guint64)args->serial, error);
}

static gboolean upload(PsCall *call, gpointer arguments, GError **error) {
  const PsIdlSelectorUploadArgs *args = arguments;
  gint64 size = 0;
  if (!ps_uploads_store(uploads_of(call), args->chunk, &size, error)) return FALSE;
  ps_write_i64_field(&call->writer, PS_RESULT_FIELD, size);
  return TRUE;
}

static gboolean add_segment(PsCall *call, gpointer arguments, GError **error) {
  const PsIdlSelectorAddSegmentArgs *args = arguments;
  const PsIdlFileDigest *const digests[PS_N_FAMILIES] = {args->index_file, args->data_file};
  return ps_uploads_add_segment(uploads_of(call), args->segment, digests, error);
}

static gboolean publish_load(PsCall *call, gpointer arguments, GError **error) {
  const PsIdlSelectorPublishLoadArgs *args = arguments;
  guint64 serial = (guint64)args->serial;
  g_autoptr(PsLoad) load = ps_load_from_idl(args->load, error);
  return load != NULL &&
         return_struct(call, ps_uploads_publish(uploads_of(call), serial, load, error));
}

static gboolean abort_load(PsCall *call, gpointer arguments, G_GNUC_UNUSED GError **error) {
  const PsIdlSelectorAbortLoadArgs *args = arguments;
  service_of(call)->abort_load(service_of(call), (guint64)args->serial);
  return TRUE;
}

static const PsMethod methods[] = {
    {"query", query, NULL, NULL},
    {"batch", batch, NULL, NULL},
    {"ping", ping, ps_idl_selector_ping_args_get_type, NULL},
    {"tables", tables, ps_idl_selector_tables_args_get_type, NULL},
    {"plain_tables", plain_tables, ps_idl_selector_plain_tables_args_get_type, NULL},
    {"describe", describe, ps_idl_selector_describe_args_get_type, NULL},
    {"history", history, ps_idl_selector_history_args_get_type, NULL},
    {"rollback", rollback, ps_idl_selector_rollback_args_get_type, NULL},
    {"drop_partition", drop_partition, ps_idl_selector_drop_partition_args_get_type, NULL},
    {"drop_table", drop_table, ps_idl_selector_drop_table_args_get_type, NULL},
    {"preview_load", preview_load, ps_idl_selector_preview_load_args_get_type, NULL},
    {"begin_load", begin_load, ps_idl_selector_begin_load_args_get_type, NULL},
    {"renew_load", renew_load, ps_idl_selector_renew_load_args_get_type, NULL},
    {"upload", upload, ps_idl_selector_upload_args_get_type, NULL},
    {"add_segment", add_segment, ps_idl_selector_add_segment_args_get_type, NULL},
    {"publish_load", publish_load, ps_idl_selector_publish_load_args_get_type, NULL},
    {"abort_load", abort_load, ps_idl_selector_abort_load_args_get_type, NULL},
    {0},
};

PsDispatcher ps_selector_dispatcher(PsSelectorContext *context) {
  return (PsDispatcher){
      .service = "Selector",
      .methods = methods,
      .write_failure = write_failure,
      .context = context,
      .budget = {PS_THRIFT_MAX_LIST_ITEMS, PS_THRIFT_MAX_STRUCTS},
  };
}
