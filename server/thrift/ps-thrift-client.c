#include "server/thrift/ps-thrift-client.h"

#include <stdio.h>
#include <zlib.h>

#include "server/thrift/ps-channel.h"
#include "server/thrift/ps-idl-catalog.h"
#include "server/thrift/ps-idl-fields.h"
#include "server/thrift/ps-idl-query.h"
#include "server/thrift/ps-idl-writes.h"
#include "storage/shard/ps-files.h"
#include "thrift/runtime/ps-dispatch.h"

enum { CHUNK_BYTES = 1 << 20 };

typedef struct {
  PsService service;
  PsChannel *channel;
} Client;

/* The generated names of a method's two structs follow from its own. */
#define NEW_ARGS(method) g_object_new(ps_idl_selector_##method##_args_get_type(), NULL)
#define CALL(self, method, args, policy, error)               \
  ps_channel_call(((Client *)(self))->channel, #method, args, \
                  ps_idl_selector_##method##_result_get_type(), policy, error)

/* Whether a call got a result that holds no failure; the first is for methods that are not void. */
#define HAS_VALUE(result, error) \
  ((result) != NULL && check_outcome((result)->__isset_success, (result)->failure, error))
#define SUCCEEDED(result, error) ((result) != NULL && check_outcome(TRUE, (result)->failure, error))

static gboolean check_outcome(gboolean has_value, const PsIdlSelectorError *failure,
                              GError **error) {
  if (failure != NULL) return ps_channel_fail_as_told(failure->code, failure->message, error);
  return has_value || ps_fail(error, PS_ERROR_UNSUPPORTED,
                              "the server's reply is empty; use the same release as the server");
}

typedef struct {
  const GPtrArray *requests;
  GPtrArray *results;
  PsIdlSelectorError *failure;
} Batch;

static void write_batch(gpointer data, G_GNUC_UNUSED PsCodec *codec, PsWriter *writer) {
  const GPtrArray *requests = ((Batch *)data)->requests;
  ps_write_struct(writer);
  ps_write_list_field(writer, PS_IDL_FIRST_ARGUMENT, T_STRUCT, requests->len);
  for (guint i = 0; i < requests->len; i++) ps_request_write(requests->pdata[i], writer);
  ps_write_struct_end(writer);
}

static gboolean read_batch(gpointer data, PsCodec *codec, PsWireReader *reader, GError **error) {
  Batch *batch = data;
  for (PsWireField field = ps_read_struct(reader); ps_read_field(reader, &field);) {
    if (field.id == PS_RESULT_FIELD) {
      for (guint n = ps_read_list_field(reader, &field, T_STRUCT); n > 0; n--)
        g_ptr_array_add(batch->results, ps_result_read(reader));
    } else if (field.id == PS_IDL_FAILURE_FIELD && batch->failure == NULL) {
      ps_read_struct_field(reader, &field);
      batch->failure = ps_codec_read(codec, reader, PS_IDL_TYPE_SELECTOR_ERROR, error);
      if (batch->failure == NULL) return FALSE;
    } else {
      ps_read_skip_field(reader, &field);
    }
  }
  return TRUE;
}

static GPtrArray *query(PsService *self, const GPtrArray *requests, GError **error) {
  g_autoptr(GPtrArray) results = g_ptr_array_new_with_free_func((GDestroyNotify)ps_result_free);
  Batch batch = {requests, results, NULL};
  PsChannelCall call = {"batch", PS_CALL_REPEATABLE, write_batch, read_batch, &batch};
  gboolean is_answered = ps_channel_run(((Client *)self)->channel, &call, error) &&
                         check_outcome(results->len == requests->len, batch.failure, error);
  g_clear_object(&batch.failure);
  return is_answered ? g_steal_pointer(&results) : NULL;
}

static GPtrArray *tables(PsService *self, GError **error) {
  ps_autounref PsIdlSelectorTablesResult *reply =
      CALL(self, tables, NEW_ARGS(tables), PS_CALL_REPEATABLE, error);
  if (!HAS_VALUE(reply, error)) return NULL;
  g_autoptr(GPtrArray) infos = g_ptr_array_new_with_free_func((GDestroyNotify)ps_table_info_free);
  for (guint i = 0; i < reply->success->len; i++) {
    PsTableInfo *info = ps_table_info_from_idl(reply->success->pdata[i], error);
    if (info == NULL) return NULL;
    g_ptr_array_add(infos, info);
  }
  return g_steal_pointer(&infos);
}

static GPtrArray *plain_tables(PsService *self, GError **error) {
  ps_autounref PsIdlSelectorPlainTablesResult *reply =
      CALL(self, plain_tables, NEW_ARGS(plain_tables), PS_CALL_REPEATABLE, error);
  return HAS_VALUE(reply, error) ? g_ptr_array_ref(reply->success) : NULL;
}

static PsTableInfo *describe(PsService *self, const char *table, GError **error) {
  PsIdlSelectorDescribeArgs *args = NEW_ARGS(describe);
  args->table = g_strdup(table);
  ps_autounref PsIdlSelectorDescribeResult *reply =
      CALL(self, describe, args, PS_CALL_REPEATABLE, error);
  return HAS_VALUE(reply, error) ? ps_table_info_from_idl(reply->success, error) : NULL;
}

static GPtrArray *history(PsService *self, const char *table, GError **error) {
  PsIdlSelectorHistoryArgs *args = NEW_ARGS(history);
  args->table = g_strdup(table);
  ps_autounref PsIdlSelectorHistoryResult *reply =
      CALL(self, history, args, PS_CALL_REPEATABLE, error);
  if (!HAS_VALUE(reply, error)) return NULL;
  GPtrArray *changes = g_ptr_array_new_with_free_func((GDestroyNotify)ps_change_free);
  for (guint i = 0; i < reply->success->len; i++)
    g_ptr_array_add(changes, ps_change_from_idl(reply->success->pdata[i]));
  return changes;
}

static PsChange *rollback(PsService *self, const char *table, guint64 to, const char *partition,
                          GError **error) {
  PsIdlSelectorRollbackArgs *args = NEW_ARGS(rollback);
  args->request->table = g_strdup(table);
  if (to != 0) PS_IDL_SET(args->request, to, (gint64)to);
  PS_IDL_SET_TEXT(args->request, partition, partition);
  ps_autounref PsIdlSelectorRollbackResult *reply = CALL(self, rollback, args, PS_CALL_ONCE, error);
  return HAS_VALUE(reply, error) ? ps_change_from_idl(reply->success) : NULL;
}

static PsChange *drop_table(PsService *self, const char *table, GError **error) {
  PsIdlSelectorDropTableArgs *args = NEW_ARGS(drop_table);
  args->table = g_strdup(table);
  ps_autounref PsIdlSelectorDropTableResult *reply =
      CALL(self, drop_table, args, PS_CALL_ONCE, error);
  return HAS_VALUE(reply, error) ? ps_change_from_idl(reply->success) : NULL;
}

static PsChange *drop(PsService *self, const char *table, const char *partition, GError **error) {
  if (partition == NULL) return drop_table(self, table, error);
  PsIdlSelectorDropPartitionArgs *args = NEW_ARGS(drop_partition);
  args->table = g_strdup(table);
  args->partition = g_strdup(partition);
  ps_autounref PsIdlSelectorDropPartitionResult *reply =
      CALL(self, drop_partition, args, PS_CALL_ONCE, error);
  return HAS_VALUE(reply, error) ? ps_change_from_idl(reply->success) : NULL;
}

static PsChange *create(PsService *self, const char *table, const PsDefinition *definition,
                        GError **error) {
  PsIdlSelectorCreateArgs *args = NEW_ARGS(create);
  args->table = g_strdup(table);
  ps_definition_to_idl(definition, args->definition);
  ps_autounref PsIdlSelectorCreateResult *reply =
      CALL(self, create, args, PS_CALL_REPEATABLE, error);
  return HAS_VALUE(reply, error) ? ps_change_from_idl(reply->success) : NULL;
}

static PsChange *alter(PsService *self, const char *table, const PsDefinition *definition,
                       GError **error) {
  PsIdlSelectorAlterArgs *args = NEW_ARGS(alter);
  args->table = g_strdup(table);
  ps_definition_to_idl(definition, args->definition);
  ps_autounref PsIdlSelectorAlterResult *reply = CALL(self, alter, args, PS_CALL_ONCE, error);
  return HAS_VALUE(reply, error) ? ps_change_from_idl(reply->success) : NULL;
}

/* A call of write or, without edits, of delete_where, whose result is the same. */
typedef struct {
  const PsEdits *edits;
  PsDeletion deletion; /* its id is that of either */
  PsIdlSelectorWriteResult *reply;
} Writing;

static void write_writing(gpointer data, G_GNUC_UNUSED PsCodec *codec, PsWriter *writer) {
  const Writing *writing = data;
  ps_write_struct(writer);
  ps_write_field(writer, PS_IDL_FIRST_ARGUMENT, T_STRUCT);
  if (writing->edits != NULL)
    ps_edits_write(writing->edits, writing->deletion.request_id, writer);
  else
    ps_deletion_write(&writing->deletion, writer);
  ps_write_struct_end(writer);
}

static gboolean read_writing(gpointer data, PsCodec *codec, PsWireReader *reader, GError **error) {
  Writing *writing = data;
  writing->reply = ps_codec_read_rest(codec, reader, PS_IDL_TYPE_SELECTOR_WRITE_RESULT, error);
  return writing->reply != NULL;
}

static PsWriteReport *send_writing(PsService *self, const char *method, Writing writing,
                                   GError **error) {
  g_autofree char *own_id = g_uuid_string_random();
  if (writing.deletion.request_id == NULL) writing.deletion.request_id = own_id;
  PsChannelCall call = {method, PS_CALL_WRITE, write_writing, read_writing, &writing};
  g_autoptr(GError) cause = NULL;
  gboolean is_answered = ps_channel_run(((Client *)self)->channel, &call, &cause);
  ps_autounref PsIdlSelectorWriteResult *reply = writing.reply;
  if (is_answered && HAS_VALUE(reply, &cause)) return ps_write_report_from_idl(reply->success);
  if (g_error_matches(cause, PS_ERROR, PS_ERROR_IN_DOUBT))
    g_prefix_error(&cause, "request %s: ", writing.deletion.request_id);
  g_propagate_error(error, g_steal_pointer(&cause));
  return NULL;
}

static PsWriteReport *write_records(PsService *self, const PsEdits *edits, GError **error) {
  Writing writing = {.edits = edits, .deletion.request_id = edits->request_id};
  return send_writing(self, "write", writing, error);
}

static PsWriteReport *delete_where(PsService *self, const PsDeletion *deletion, GError **error) {
  return send_writing(self, "delete_where", (Writing){.deletion = *deletion}, error);
}

static gboolean compact(PsService *self, const char *table, GError **error) {
  PsIdlSelectorCompactArgs *args = NEW_ARGS(compact);
  args->table = g_strdup(table);
  ps_autounref PsIdlSelectorCompactResult *reply =
      CALL(self, compact, args, PS_CALL_REPEATABLE, error);
  return SUCCEEDED(reply, error);
}

static PsLoadTicket *begin_load(PsService *self, const char *table, GError **error) {
  PsIdlSelectorBeginLoadArgs *args = NEW_ARGS(begin_load);
  args->table = g_strdup(table);
  ps_autounref PsIdlSelectorBeginLoadResult *reply =
      CALL(self, begin_load, args, PS_CALL_REPEATABLE, error);
  return HAS_VALUE(reply, error) ? ps_load_ticket_from_idl(reply->success, error) : NULL;
}

static gboolean renew_load(PsService *self, guint64 serial, GError **error) {
  PsIdlSelectorRenewLoadArgs *args = NEW_ARGS(renew_load);
  args->serial = (gint64)serial;
  ps_autounref PsIdlSelectorRenewLoadResult *reply =
      CALL(self, renew_load, args, PS_CALL_REPEATABLE, error);
  return SUCCEEDED(reply, error);
}

static PsChange *preview_load(PsService *self, const char *table, const PsLoad *load,
                              GError **error) {
  PsIdlSelectorPreviewLoadArgs *args = NEW_ARGS(preview_load);
  args->table = g_strdup(table);
  ps_load_to_idl(load, args->load);
  ps_autounref PsIdlSelectorPreviewLoadResult *reply =
      CALL(self, preview_load, args, PS_CALL_REPEATABLE, error);
  return HAS_VALUE(reply, error) ? ps_change_from_idl(reply->success) : NULL;
}

/* Sends @content (transfer full) as the next bytes of a file, of which @sent is the digest so far.
 */
static gboolean upload_chunk(PsService *self, PsIdlSegment *segment, PsFamily family,
                             GByteArray *content, PsIdlFileDigest *sent, GError **error) {
  PsIdlSelectorUploadArgs *args = NEW_ARGS(upload);
  g_set_object(&args->chunk->segment, segment);
  args->chunk->family = (PsIdlFamily)family;
  args->chunk->offset = sent->size;
  args->chunk->content = content;
  args->chunk->crc32 = (gint64)crc32(0, content->data, content->len);
  sent->crc32 = (gint64)crc32_combine(sent->crc32, args->chunk->crc32, content->len);
  sent->size += content->len;
  ps_autounref PsIdlSelectorUploadResult *reply =
      CALL(self, upload, args, PS_CALL_REPEATABLE, error);
  return HAS_VALUE(reply, error);
}

static gboolean upload_file(PsService *self, PsIdlSegment *segment, PsFamily family,
                            const char *path, PsIdlFileDigest *digest, GError **error) {
  FILE *file = fopen(path, "rbe");
  if (file == NULL) return ps_fail_errno(error, "open", path);
  gboolean is_sent = TRUE;
  while (is_sent && !feof(file)) {
    GByteArray *content = g_byte_array_sized_new(CHUNK_BYTES);
    g_byte_array_set_size(content, (guint)fread(content->data, 1, CHUNK_BYTES, file));
    if (ferror(file)) {
      is_sent = ps_fail_errno(error, "read", path);
      g_byte_array_unref(content);
    } else {
      is_sent = upload_chunk(self, segment, family, content, digest, error);
    }
  }
  fclose(file);
  return is_sent;
}

static gboolean add_segment(PsService *self, guint64 serial, guint shard, guint64 segment_id,
                            const char *const paths[PS_N_FAMILIES], GError **error) {
  ps_autounref PsIdlSelectorAddSegmentArgs *args = NEW_ARGS(add_segment);
  args->segment->serial = (gint64)serial;
  args->segment->shard = (gint32)shard;
  args->segment->id = (gint64)segment_id;
  PsIdlFileDigest *const digests[PS_N_FAMILIES] = {args->index_file, args->data_file};
  for (PsFamily family = 0; family < PS_N_FAMILIES; family++)
    if (!upload_file(self, args->segment, family, paths[family], digests[family], error))
      return FALSE;
  ps_autounref PsIdlSelectorAddSegmentResult *reply =
      CALL(self, add_segment, g_steal_pointer(&args), PS_CALL_REPEATABLE, error);
  return SUCCEEDED(reply, error);
}

static PsChange *publish_load(PsService *self, guint64 serial, const PsLoad *load, GError **error) {
  PsIdlSelectorPublishLoadArgs *args = NEW_ARGS(publish_load);
  args->serial = (gint64)serial;
  ps_load_to_idl(load, args->load);
  ps_autounref PsIdlSelectorPublishLoadResult *reply =
      CALL(self, publish_load, args, PS_CALL_REPEATABLE, error);
  return HAS_VALUE(reply, error) ? ps_change_from_idl(reply->success) : NULL;
}

/* If the call is lost, the lease lapses. */
static void abort_load(PsService *self, guint64 serial) {
  PsIdlSelectorAbortLoadArgs *args = NEW_ARGS(abort_load);
  args->serial = (gint64)serial;
  gpointer reply = CALL(self, abort_load, args, PS_CALL_ONCE, NULL);
  if (reply != NULL) g_object_unref(reply);
}

static GByteArray *step_to_idl(const GString *question) {
  return g_byte_array_append(g_byte_array_new(), (const guint8 *)question->str,
                             (guint)question->len);
}

static GString *step_from_idl(const GByteArray *reply) {
  return reply != NULL ? g_string_new_len((const char *)reply->data, reply->len)
                       : g_string_new(NULL);
}

static GString *backup(PsService *self, const GString *question, GError **error) {
  PsIdlSelectorBackupArgs *args = NEW_ARGS(backup);
  args->step = step_to_idl(question);
  ps_autounref PsIdlSelectorBackupResult *reply =
      CALL(self, backup, args, PS_CALL_REPEATABLE, error);
  return HAS_VALUE(reply, error) ? step_from_idl(reply->success) : NULL;
}

static GString *restore(PsService *self, const GString *question, GError **error) {
  PsIdlSelectorRestoreArgs *args = NEW_ARGS(restore);
  args->step = step_to_idl(question);
  ps_autounref PsIdlSelectorRestoreResult *reply =
      CALL(self, restore, args, PS_CALL_REPEATABLE, error);
  return HAS_VALUE(reply, error) ? step_from_idl(reply->success) : NULL;
}

static GBytes *cluster_status(PsService *self, GError **error) {
  ps_autounref PsIdlSelectorClusterStatusResult *reply =
      CALL(self, cluster_status, NEW_ARGS(cluster_status), PS_CALL_REPEATABLE, error);
  return HAS_VALUE(reply, error) ? g_bytes_new(reply->success, strlen(reply->success)) : NULL;
}

static GBytes *verify(PsService *self, const char *table, GError **error) {
  PsIdlSelectorVerifyArgs *args = NEW_ARGS(verify);
  args->table = g_strdup(table != NULL ? table : "");
  ps_autounref PsIdlSelectorVerifyResult *reply =
      CALL(self, verify, args, PS_CALL_REPEATABLE, error);
  return HAS_VALUE(reply, error) ? g_bytes_new(reply->success, strlen(reply->success)) : NULL;
}

static void client_free(PsService *self) {
  ps_channel_free(((Client *)self)->channel);
  g_free(self);
}

PsService *ps_thrift_client_new(const char *address, GError **error) {
  PsChannel *channel = ps_channel_new(address, error);
  return channel != NULL ? ps_thrift_client_new_over(channel) : NULL;
}

PsService *ps_thrift_client_new_over(PsChannel *channel) {
  Client *client = g_new(Client, 1);
  client->channel = channel;
  client->service = (PsService){
      .query = query,
      .tables = tables,
      .plain_tables = plain_tables,
      .describe = describe,
      .history = history,
      .rollback = rollback,
      .drop = drop,
      .create = create,
      .alter = alter,
      .write = write_records,
      .delete_where = delete_where,
      .compact = compact,
      .begin_load = begin_load,
      .renew_load = renew_load,
      .preview_load = preview_load,
      .add_segment = add_segment,
      .publish_load = publish_load,
      .abort_load = abort_load,
      .backup = backup,
      .restore = restore,
      .cluster_status = cluster_status,
      .verify = verify,
      .free = client_free,
  };
  return &client->service;
}
