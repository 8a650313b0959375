#include "server/thrift/ps-selector-methods.h"

#include "server/access/ps-method-levels.h"
#include "server/coordinator/ps-role.h"
#include "server/thrift/ps-idl-catalog.h"
#include "server/thrift/ps-idl-fields.h"
#include "server/thrift/ps-idl-joins.h"
#include "server/thrift/ps-idl-query.h"
#include "server/thrift/ps-idl-writes.h"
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

static gboolean return_report(PsCall *call, PsWriteReport *given) {
  g_autoptr(PsWriteReport) report = given;
  return report != NULL && return_struct(call, ps_write_report_to_idl(report));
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

static gboolean return_answer(PsCall *call, PsRequest *request, GError **error) {
  g_autoptr(PsResult) result = ps_service_query_one(service_of(call), request, error);
  if (result == NULL) return FALSE;
  ps_write_field(&call->writer, PS_RESULT_FIELD, T_STRUCT);
  return write_answer(call, result, error);
}

static gboolean ping(PsCall *call, gpointer arguments, G_GNUC_UNUSED GError **error) {
  const PsIdlSelectorPingArgs *args = arguments;
  ps_write_string_field(&call->writer, PS_RESULT_FIELD, ps_idl_text(args->text));
  return TRUE;
}

static gboolean authenticate(PsCall *call, gpointer arguments, GError **error) {
  const PsIdlSelectorAuthenticateArgs *args = arguments;
  ps_caller_show_token(call->caller, ps_idl_text(args->token));
  ps_write_string_field(&call->writer, PS_RESULT_FIELD,
                        ps_level_name(ps_caller_level(call->caller)));
  return ps_caller_check(call->caller, PS_LEVEL_READ, call->method->name, error);
}

/* Goes on to a method's only argument, a struct. Returns: FALSE at the end of the arguments. */
static gboolean find_argument(PsWireReader *reader, PsWireField *field) {
  while (ps_read_field(reader, field)) {
    if (field->id == PS_IDL_FIRST_ARGUMENT) {
      ps_read_struct_field(reader, field);
      return TRUE;
    }
    ps_read_skip_field(reader, field);
  }
  return FALSE;
}

static gboolean query(PsCall *call, G_GNUC_UNUSED gpointer arguments, GError **error) {
  PsWireReader *reader = &call->reader;
  g_autoptr(PsRequest) request = ps_request_new();
  for (PsWireField field = ps_read_struct(reader); find_argument(reader, &field);)
    if (!ps_request_read(reader, request, error)) return FALSE;
  return ps_read_end(reader, error) && return_answer(call, request, error);
}

static gboolean sql(PsCall *call, G_GNUC_UNUSED gpointer arguments, GError **error) {
  enum { STATEMENT = PS_IDL_FIRST_ARGUMENT, PARAMETERS };
  PsWireReader *reader = &call->reader;
  g_autoptr(PsRequest) request = ps_request_new();
  request->sql = g_strdup("");
  for (PsWireField field = ps_read_struct(reader); ps_read_field(reader, &field);) {
    if (field.id == STATEMENT)
      ps_text_read_field(reader, &field, &request->sql);
    else if (field.id != PARAMETERS)
      ps_read_skip_field(reader, &field);
    else if (!ps_parameters_read_field(reader, &field, request, error))
      return FALSE;
  }
  return ps_read_end(reader, error) && return_answer(call, request, error);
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

static gboolean create(PsCall *call, gpointer arguments, GError **error) {
  const PsIdlSelectorCreateArgs *args = arguments;
  PsService *service = service_of(call);
  g_autoptr(PsDefinition) definition = ps_definition_from_idl(args->definition, error);
  return definition != NULL &&
         return_change(call, service->create(service, ps_idl_text(args->table), definition, error));
}

static gboolean alter(PsCall *call, gpointer arguments, GError **error) {
  const PsIdlSelectorAlterArgs *args = arguments;
  PsService *service = service_of(call);
  g_autoptr(PsDefinition) definition = ps_definition_from_idl(args->definition, error);
  return definition != NULL &&
         return_change(call, service->alter(service, ps_idl_text(args->table), definition, error));
}

static gboolean write_records(PsCall *call, G_GNUC_UNUSED gpointer arguments, GError **error) {
  PsWireReader *reader = &call->reader;
  g_autoptr(PsEdits) edits = ps_edits_new("");
  for (PsWireField field = ps_read_struct(reader); find_argument(reader, &field);)
    if (!ps_edits_read(reader, edits, error)) return FALSE;
  return ps_read_end(reader, error) &&
         return_report(call, service_of(call)->write(service_of(call), edits, error));
}

static gboolean delete_where(PsCall *call, G_GNUC_UNUSED gpointer arguments, GError **error) {
  PsWireReader *reader = &call->reader;
  g_autoptr(PsRequest) which = ps_request_new();
  PsDeletion deletion = {.which = which};
  for (PsWireField field = ps_read_struct(reader); find_argument(reader, &field);)
    if (!ps_deletion_read(reader, which, &deletion, error)) return FALSE;
  return ps_read_end(reader, error) && ps_deletion_check(&deletion, error) &&
         (!deletion.purges || ps_caller_check(call->caller, PS_LEVEL_ADMIN, "a purge", error)) &&
         return_report(call, service_of(call)->delete_where(service_of(call), &deletion, error));
}

static gboolean compact(PsCall *call, gpointer arguments, GError **error) {
  const PsIdlSelectorCompactArgs *args = arguments;
  return service_of(call)->compact(service_of(call), ps_idl_text(args->table), error);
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

static gboolean take_step(PsCall *call, GString *(*take)(PsService *, const GString *, GError **),
                          const GByteArray *step, GError **error) {
  g_autoptr(GString) question =
      step != NULL ? g_string_new_len((const char *)step->data, step->len) : g_string_new(NULL);
  g_autoptr(GString) reply = take(service_of(call), question, error);
  if (reply != NULL) ps_write_blob_field(&call->writer, PS_RESULT_FIELD, ps_blob_of_string(reply));
  return reply != NULL;
}

static gboolean backup(PsCall *call, gpointer arguments, GError **error) {
  const PsIdlSelectorBackupArgs *args = arguments;
  return take_step(call, service_of(call)->backup, args->step, error);
}

static gboolean restore(PsCall *call, gpointer arguments, GError **error) {
  const PsIdlSelectorRestoreArgs *args = arguments;
  return take_step(call, service_of(call)->restore, args->step, error);
}

/* Takes over the nullable @document. */
static gboolean return_document(PsCall *call, GBytes *document) {
  if (document == NULL) return FALSE;
  g_autofree char *text = g_strndup(g_bytes_get_data(document, NULL), g_bytes_get_size(document));
  g_bytes_unref(document);
  ps_write_string_field(&call->writer, PS_RESULT_FIELD, text);
  return TRUE;
}

static gboolean verify(PsCall *call, gpointer arguments, GError **error) {
  const char *table = ps_idl_text(((const PsIdlSelectorVerifyArgs *)arguments)->table);
  return return_document(
      call, service_of(call)->verify(service_of(call), *table != '\0' ? table : NULL, error));
}

static gboolean cluster_status(PsCall *call, G_GNUC_UNUSED gpointer arguments, GError **error) {
  return return_document(call, service_of(call)->cluster_status(service_of(call), error));
}

static const PsMethod methods[] = {
    {"query", query, NULL, NULL},
    {"sql", sql, NULL, NULL},
    {"batch", batch, NULL, NULL},
    {"write", write_records, NULL, NULL},
    {"views", ps_serve_views, ps_idl_selector_views_args_get_type, NULL},
    {"view", ps_serve_view, ps_idl_selector_view_args_get_type, NULL},
    {"ping", ping, ps_idl_selector_ping_args_get_type, NULL},
    {"authenticate", authenticate, ps_idl_selector_authenticate_args_get_type, NULL},
    {"tables", tables, ps_idl_selector_tables_args_get_type, NULL},
    {"plain_tables", plain_tables, ps_idl_selector_plain_tables_args_get_type, NULL},
    {"describe", describe, ps_idl_selector_describe_args_get_type, NULL},
    {"history", history, ps_idl_selector_history_args_get_type, NULL},
    {"rollback", rollback, ps_idl_selector_rollback_args_get_type, NULL},
    {"drop_partition", drop_partition, ps_idl_selector_drop_partition_args_get_type, NULL},
    {"drop_table", drop_table, ps_idl_selector_drop_table_args_get_type, NULL},
    {"create", create, ps_idl_selector_create_args_get_type, NULL},
    {"alter", alter, ps_idl_selector_alter_args_get_type, NULL},
    {"delete_where", delete_where, NULL, NULL},
    {"compact", compact, ps_idl_selector_compact_args_get_type, NULL},
    {"verify", verify, ps_idl_selector_verify_args_get_type, NULL},
    {"preview_load", preview_load, ps_idl_selector_preview_load_args_get_type, NULL},
    {"begin_load", begin_load, ps_idl_selector_begin_load_args_get_type, NULL},
    {"renew_load", renew_load, ps_idl_selector_renew_load_args_get_type, NULL},
    {"upload", upload, ps_idl_selector_upload_args_get_type, NULL},
    {"add_segment", add_segment, ps_idl_selector_add_segment_args_get_type, NULL},
    {"publish_load", publish_load, ps_idl_selector_publish_load_args_get_type, NULL},
    {"abort_load", abort_load, ps_idl_selector_abort_load_args_get_type, NULL},
    {"backup", backup, ps_idl_selector_backup_args_get_type, NULL},
    {"restore", restore, ps_idl_selector_restore_args_get_type, NULL},
    {"cluster_status", cluster_status, ps_idl_selector_cluster_status_args_get_type, NULL},
    {0},
};

static gboolean refuse_as_node(PsCall *call, G_GNUC_UNUSED gpointer arguments, GError **error) {
  return ps_coordinator_check_takes_clients(service_of(call), error);
}

static gpointer make_node_methods(G_GNUC_UNUSED gpointer data) {
  static PsMethod table[G_N_ELEMENTS(methods)];
  for (gsize i = 0; methods[i].name != NULL; i++) {
    gboolean is_kept = methods[i].run == ping || methods[i].run == authenticate ||
                       methods[i].run == cluster_status;
    table[i] = is_kept ? methods[i] : (PsMethod){.name = methods[i].name, .run = refuse_as_node};
  }
  return table;
}

PsDispatcher ps_selector_dispatcher(PsSelectorContext *context) {
  static GOnce node_methods = G_ONCE_INIT;
  gboolean takes_clients = ps_coordinator_check_takes_clients(context->service, NULL);
  return (PsDispatcher){
      .service = "Selector",
      .methods = takes_clients ? methods : g_once(&node_methods, make_node_methods, NULL),
      .serves_neighbours = takes_clients,
      .write_failure = write_failure,
      .admit = ps_admit_to_selector,
      .context = context,
      .budget = {PS_THRIFT_MAX_LIST_ITEMS, PS_THRIFT_MAX_STRUCTS},
  };
}
