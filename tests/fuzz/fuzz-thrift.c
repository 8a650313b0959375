/* Thrift's two protocols, the Selector service, and what its client reads. Each input is a message.
 */
#include <sys/socket.h>
#include <unistd.h>

#include "entries.h"
#include "server/json/ps-json-reply.h"
#include "server/net/ps-exchange.h"
#include "server/thrift/ps-idl-catalog.h"
#include "server/thrift/ps-idl-query.h"
#include "server/thrift/ps-idl-writes.h"
#include "server/thrift/ps-link.h"
#include "server/thrift/ps-selector-methods.h"
#include "site.h"
#include "thrift-notation.h"
#include "thrift/runtime/ps-walker.h"
#include "unit/records.h"

enum { MAX_BYTES = 1 << 16 };

/* How a message is cut into packets changes nothing. */
static gboolean walk(PsBlob input) {
  if (input.length == 0 || input.length > MAX_BYTES) return FALSE;
  PsWalker whole = {0}, slow = {0};
  PsWalk outcome = PS_WALK_INCOMPLETE;
  for (gsize n = 1; n <= input.length && outcome == PS_WALK_INCOMPLETE; n++)
    outcome = ps_walker_walk(&slow, input.bytes, n, MAX_BYTES);
  g_assert_cmpint(ps_walker_walk(&whole, input.bytes, input.length, MAX_BYTES), ==, outcome);
  if (outcome != PS_WALK_COMPLETE) return FALSE;
  g_assert_cmpuint(whole.offset, ==, slow.offset);
  g_assert_cmpuint(whole.offset, <=, input.length);
  return TRUE;
}

static gboolean call_selector(PsBlob input) {
  PsSelectorContext context = {site_service(), ps_uploads_new(site_service()),
                               .joins = site_joins()};
  PsDispatcher dispatcher = ps_selector_dispatcher(&context);
  dispatcher.neighbours = (const PsDispatcher *[]){&dispatcher, NULL};
  gboolean is_answered = thrift_call(&dispatcher, input);
  ps_uploads_free(context.uploads);
  return is_answered;
}

static void sow_calls(GPtrArray *seeds) {
  thrift_sow(seeds,
             (const char *[]){"ping{1:'a' 9:[{1:[L1] 2:T}]}", "query{1:{1:'things{id>1}'}}",
                              "sql{1:'SELECT 1'}", "batch{1:[{1:'orders'} {1:'things'}]}",
                              "describe{1:'orders'}", "history{1:'things'}", "views{}", NULL});
}

/* Returns: (transfer full): the replies to all the requests that were answered. */
static GString *exchange_in_steps(PsBlob input, gsize step_bytes) {
  PsResponder responder = {.dispatcher = &(PsDispatcher){"None", .methods = &(PsMethod){0}},
                           .max_message_bytes = MAX_BYTES};
  PsExchange exchange = {0};
  g_autofree guint8 *bytes = g_memdup2(input.bytes, input.length);
  GString *replies = g_string_new(NULL);
  g_autoptr(GString) out = g_string_new(NULL);
  for (gsize start = 0, end = 0, n_used = 0;; g_string_truncate(out, 0)) {
    PsExchangeOutcome outcome =
        ps_exchange_advance(&exchange, &responder, bytes + start, end - start, &n_used, out);
    if (outcome == PS_EXCHANGE_ANSWERED) {
      g_assert_true(n_used > 0 && n_used <= end - start);
      ps_blob_append(replies, ps_blob_of_string(out));
      start += n_used;
    } else if (outcome == PS_EXCHANGE_LAST || end == input.length) {
      return replies;
    } else {
      end = MIN(end + step_bytes, input.length);
    }
  }
}

/* All that a connection brings, in any mix of transports. Nor do packets matter here. */
static gboolean exchange(PsBlob input) {
  if (input.length == 0) return FALSE;
  g_autoptr(GString) whole = exchange_in_steps(input, input.length),
                     slow = exchange_in_steps(input, 1);
  g_assert_cmpmem(whole->str, whole->len, slow->str, slow->len);
  return whole->len > 0;
}

/* Unframed, framed and posted. */
static void sow_transports(GPtrArray *seeds) {
  g_autoptr(GPtrArray) calls = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref);
  thrift_sow(calls, (const char *[]){"ping{1:'a'}", "views{}", NULL});
  for (guint i = 0; i < calls->len; i++) {
    PsBlob call = ps_blob_of_bytes(calls->pdata[i]);
    GString *bytes = g_string_new_len(fuzz_text(call), (gssize)call.length);
    ps_frame_message(bytes);
    if (i > 0) g_string_prepend_len(bytes, fuzz_text(call), (gssize)call.length);
    g_string_append_printf(bytes, "POST / HTTP/1.1\r\nContent-Length: %zu\r\n\r\n", call.length);
    ps_blob_append(bytes, call);
    g_ptr_array_add(seeds, g_string_free_to_bytes(bytes));
  }
}

static gboolean receive(PsBlob input, gboolean is_framed) {
  int ends[2];
  g_assert_no_errno(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends));
  g_assert_no_errno((int)write(ends[1], input.bytes, input.length));
  close(ends[1]);
  /* With so little room, it has to grow. */
  g_autoptr(PsLink) link = g_new(PsLink, 1);
  *link = (PsLink){.socket.fd = ends[0],
                   .codec = ps_codec_new(),
                   .is_framed = is_framed,
                   .max_reply_bytes = MAX_BYTES,
                   .frame = g_malloc(1),
                   .capacity = 1};
  GError *error = NULL;
  if (!fuzz_outcome(ps_link_exchange(link, &(GString){0}, &error), &error)) return FALSE;
  g_assert_true(ps_blob_has_prefix(input, (PsBlob){link->frame, link->frame_bytes}));
  ps_link_read_reply(link, &(PsMessageHeader){0});
  return TRUE;
}

/* As a client's connection does, in either transport. */
static gboolean receive_reply(PsBlob input) {
  gboolean is_message = receive(input, FALSE);
  if (input.length <= MAX_BYTES) g_assert_cmpint(is_message, ==, walk(input));
  return receive(input, TRUE) || is_message;
}

/* A message that is being read, and one that is being written. */
typedef struct {
  guint8 *bytes;
  PsWireReader reader;
  PsWriter writer;
} Relay;

static PsWriter start_message(GString *out) {
  PsWriter writer = {.out = out, .wire = PS_WIRE_COMPACT};
  ps_write_header(&writer, "m", T_CALL, 1);
  return writer;
}

static Relay relay_start(PsBlob input, GString *out) {
  Relay relay = {g_malloc0(MAX(input.length, 1)), .writer = start_message(out)};
  memcpy(relay.bytes, input.bytes, input.length);
  relay.reader = ps_read_message(relay.bytes, MAX(input.length, 1), (PsWireBudget){10000, 1000},
                                 &(PsMessageHeader){0});
  return relay;
}

static void relay_clear(Relay *relay) {
  g_free(relay->bytes);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Relay, relay_clear)

static gboolean rewrite_request(PsBlob input, GString *out) {
  g_auto(Relay) relay = relay_start(input, out);
  g_autoptr(PsRequest) request = ps_request_new();
  if (!ps_request_read(&relay.reader, request, NULL) || !ps_read_end(&relay.reader, NULL))
    return FALSE;
  ps_request_write(request, &relay.writer);
  return TRUE;
}

static PsRequest *sample_request(void) {
  PsRequest *request = ps_request_new();
  request->table = g_strdup("things");
  g_ptr_array_add(ps_conditions_add(request->conditions, "id", "<")->values, g_strdup("-7"));
  g_ptr_array_add(request->metrics, g_strdup("avg(price)"));
  ps_facet_requests_add(request->facets, "price")->buckets = 2;
  ps_request_want_records(request);
  return request;
}

static void sow_request(GPtrArray *seeds) {
  g_autoptr(GString) message = g_string_new(NULL);
  g_autoptr(PsRequest) request = sample_request();
  PsWriter writer = start_message(message);
  ps_request_write(request, &writer);
  fuzz_sow(seeds, ps_blob_of_string(message));
}

static gboolean read_result(PsBlob input) {
  g_autoptr(GString) out = g_string_new(NULL);
  g_auto(Relay) relay = relay_start(input, out);
  g_autoptr(PsResult) result = ps_result_read(&relay.reader);
  if (!ps_read_end(&relay.reader, NULL)) return FALSE;
  g_autoptr(PsJsonWriter) json = ps_json_writer_new();
  ps_json_write_result(json, result);
  return TRUE;
}

static void sow_result(GPtrArray *seeds) {
  g_autoptr(GString) message = g_string_new(NULL);
  g_autoptr(PsRequest) request = sample_request();
  g_autoptr(PsResult) result = ps_service_query_one(site_service(), request, NULL);
  PsWriter writer = start_message(message);
  ps_result_write(result, &writer);
  fuzz_sow(seeds, ps_blob_of_string(message));
}

static gboolean rewrite_edits(PsBlob input, GString *out) {
  g_auto(Relay) relay = relay_start(input, out);
  g_autoptr(PsEdits) edits = ps_edits_new("");
  if (!ps_edits_read(&relay.reader, edits, NULL) || !ps_read_end(&relay.reader, NULL)) return FALSE;
  ps_edits_write(edits, edits->request_id != NULL ? edits->request_id : "r", &relay.writer);
  return TRUE;
}

static void sow_edits(GPtrArray *seeds) {
  g_autoptr(GString) message = g_string_new(NULL);
  g_autoptr(PsEdits) edits = ps_edits_new("orders");
  ps_edits_add(edits, PS_VERB_UPSERT);
  ps_edits_add_field(edits, ps_edits_name(edits, "id"), "7", 1);
  ps_edits_add_field(edits, ps_edits_name(edits, "items"), NULL, 0);
  PsWriter writer = start_message(message);
  ps_edits_write(edits, "r", &writer);
  fuzz_sow(seeds, ps_blob_of_string(message));
}

static void write_generated(PsWriter *writer, gpointer object) {
  g_autoptr(PsCodec) codec = ps_codec_new();
  ps_codec_write(codec, writer, object);
  g_object_unref(object);
}

static gpointer read_generated(Relay *relay, GType type) {
  g_autoptr(PsCodec) codec = ps_codec_new();
  g_autoptr(GError) error = NULL;
  return ps_codec_read_rest(codec, &relay->reader, type, &error);
}

static gboolean rewrite_table(PsBlob input, GString *out) {
  g_auto(Relay) relay = relay_start(input, out);
  ps_autounref PsIdlTable *table = read_generated(&relay, ps_idl_table_get_type());
  g_autoptr(PsTableInfo) info = table != NULL ? ps_table_info_from_idl(table, NULL) : NULL;
  if (info != NULL) write_generated(&relay.writer, ps_table_info_to_idl(info));
  return info != NULL;
}

static void sow_tables(GPtrArray *seeds) {
  g_autoptr(GPtrArray) tables = site_service()->tables(site_service(), NULL);
  for (guint i = 0; i < tables->len; i++) {
    g_autoptr(GString) message = g_string_new(NULL);
    PsWriter writer = start_message(message);
    write_generated(&writer, ps_table_info_to_idl(tables->pdata[i]));
    fuzz_sow(seeds, ps_blob_of_string(message));
  }
}

static void write_load(PsWriter *writer, const PsLoad *load) {
  PsIdlLoad *generated = g_object_new(ps_idl_load_get_type(), NULL);
  ps_load_to_idl(load, generated);
  write_generated(writer, generated);
}

static gboolean rewrite_load(PsBlob input, GString *out) {
  g_auto(Relay) relay = relay_start(input, out);
  ps_autounref PsIdlLoad *generated = read_generated(&relay, ps_idl_load_get_type());
  g_autoptr(PsLoad) load = generated != NULL ? ps_load_from_idl(generated, NULL) : NULL;
  if (load != NULL) write_load(&relay.writer, load);
  return load != NULL;
}

static void sow_load(GPtrArray *seeds) {
  PsService *service = site_service();
  g_autoptr(Records) records = records_parse("id integer key, day date partition", "1,2025-11-14");
  guint64 serial = 0;
  g_autoptr(PsLoad) load = records_stage(records, service, "staged", 1, &serial);
  service->abort_load(service, serial);
  g_autoptr(GString) message = g_string_new(NULL);
  PsWriter writer = start_message(message);
  write_load(&writer, load);
  fuzz_sow(seeds, ps_blob_of_string(message));
}

static const FuzzEntry entries[] = {
    {'w', .read = walk, .sow = sow_calls},
    {'c', .read = call_selector, .sow = sow_calls},
    {'q', .rewrite = rewrite_request, .sow = sow_request},
    {'a', .read = read_result, .sow = sow_result},
    {'e', .rewrite = rewrite_edits, .sow = sow_edits},
    {'t', .rewrite = rewrite_table, .sow = sow_tables},
    {'l', .rewrite = rewrite_load, .sow = sow_load},
    {'x', .read = exchange, .sow = sow_transports},
    {'r', .read = receive_reply, .sow = sow_transports},
    {'k', .read = answer_client, .sow = sow_replies},
    {0},
};

const FuzzTarget fuzz_thrift = {"thrift", entries};
