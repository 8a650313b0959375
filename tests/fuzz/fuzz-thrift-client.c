/* The Selector service's client. An input is the number of a call, and the reply that it gets. The
 * seeds are those of a real service, reached without a connection. */
#include "entries.h"
#include "server/backup/ps-steps.h"
#include "server/cli/ps-config.h"
#include "server/joins/ps-join-json.h"
#include "server/json/ps-json-edits.h"
#include "server/json/ps-json-reply.h"
#include "server/thrift/ps-idl-joins.h"
#include "server/thrift/ps-selector-methods.h"
#include "server/thrift/ps-thrift-client.h"
#include "site.h"
#include "unit/plain-sample.h"

#define TABLE SITE_SMALL_TABLE

typedef struct {
  guint8 number;
  PsBlob reply;
  const PsDispatcher *server; /* if set, it replies instead, and its replies go to the seeds */
  GPtrArray *seeds;
  PsChannel *channel;
  PsService *client;
  PsJsonWriter *json; /* all that is read must be printable */
} Talk;

static Talk *current;

__typeof__(ps_link_open) __wrap_ps_link_open;
__typeof__(ps_link_exchange) __real_ps_link_exchange, __wrap_ps_link_exchange;

PsLink *__wrap_ps_link_open(G_GNUC_UNUSED GSocketConnectable *server,
                            G_GNUC_UNUSED const PsTls *tls, G_GNUC_UNUSED GError **error) {
  return g_memdup2(&(PsLink){.socket.fd = -1, .codec = ps_codec_new()}, sizeof(PsLink));
}

static void serve(const Talk *talk, const GString *request, GString *reply) {
  gsize length = request->len - PS_WIRE_FRAME_PREFIX_BYTES;
  g_autofree guint8 *call = g_memdup2(request->str + PS_WIRE_FRAME_PREFIX_BYTES, length);
  g_autoptr(PsCodec) codec = ps_codec_new();
  ps_dispatch(talk->server, codec, call, length, reply);
  g_autoptr(GString) seed = g_string_new(NULL);
  ps_put_u8(seed, talk->number);
  ps_blob_append(seed, ps_blob_of_string(reply));
  fuzz_sow(talk->seeds, ps_blob_of_string(seed));
}

gboolean __wrap_ps_link_exchange(PsLink *link, const GString *request, GError **error) {
  if (current == NULL) return __real_ps_link_exchange(link, request, error);
  g_autoptr(GString) reply = g_string_new(NULL);
  if (current->server != NULL)
    serve(current, request, reply);
  else
    ps_blob_append(reply, current->reply);
  g_free(link->frame);
  link->frame = g_memdup2(reply->str, reply->len);
  link->frame_bytes = link->capacity = reply->len;
  return TRUE;
}

/* Each takes over its nullable result. */

static gboolean print_change(Talk *talk, PsChange *change) {
  if (change == NULL) return FALSE;
  g_autoptr(GPtrArray) changes = g_ptr_array_new_with_free_func((GDestroyNotify)ps_change_free);
  g_ptr_array_add(changes, change);
  ps_json_write_history(talk->json, TABLE, changes);
  return TRUE;
}

static gboolean drop_bytes(GBytes *bytes) {
  g_bytes_unref(bytes);
  return bytes != NULL;
}

static gboolean ask_query(Talk *talk, GError **error) {
  g_autoptr(PsRequest) request = ps_request_new();
  request->table = g_strdup(TABLE);
  g_autoptr(PsResult) result = ps_service_query_one(talk->client, request, error);
  if (result != NULL) ps_json_write_result(talk->json, result);
  return result != NULL;
}

static gboolean ask_tables(Talk *talk, GError **error) {
  g_autoptr(GPtrArray) tables = talk->client->tables(talk->client, error);
  if (tables != NULL) ps_json_write_tables(talk->json, tables);
  return tables != NULL;
}

static gboolean ask_plain_tables(Talk *talk, GError **error) {
  g_autoptr(GPtrArray) names = talk->client->plain_tables(talk->client, error);
  for (guint i = 0; names != NULL && i < names->len; i++) g_assert_nonnull(names->pdata[i]);
  return names != NULL;
}

static gboolean ask_description(Talk *talk, GError **error) {
  g_autoptr(PsTableInfo) table = talk->client->describe(talk->client, TABLE, error);
  if (table != NULL) ps_json_write_description(talk->json, table);
  return table != NULL;
}

static gboolean ask_history(Talk *talk, GError **error) {
  g_autoptr(GPtrArray) changes = talk->client->history(talk->client, TABLE, error);
  if (changes != NULL) ps_json_write_history(talk->json, TABLE, changes);
  return changes != NULL;
}

/* The other changes have the same reply. */
static gboolean ask_drop(Talk *talk, GError **error) {
  return print_change(talk, talk->client->drop(talk->client, TABLE, "b", error));
}

static gboolean ask_write(Talk *talk, GError **error) {
  const char *json = "{\"insert\":[{\"id\":1,\"part\":\"a\"},{\"id\":7,\"part\":\"a\"}]}";
  g_autoptr(PsEdits) edits = ps_json_read_edits(TABLE, json, strlen(json), NULL);
  g_autoptr(PsWriteReport) report = talk->client->write(talk->client, edits, error);
  if (report != NULL) ps_json_write_report(talk->json, report, edits);
  return report != NULL;
}

static gboolean ask_ticket(Talk *talk, GError **error) {
  g_autoptr(PsLoadTicket) ticket = talk->client->begin_load(talk->client, TABLE, error);
  if (ticket != NULL) g_assert_true(ticket->n_shards > 0 && ticket->n_shards <= PS_MAX_SHARDS);
  return ticket != NULL;
}

static gboolean ask_backup(Talk *talk, GError **error) {
  g_autoptr(GString) question = g_string_new(NULL);
  ps_put_u8(question, PS_BACKUP_LIST);
  g_autoptr(GString) reply = talk->client->backup(talk->client, question, error);
  return reply != NULL;
}

static gboolean ask_verification(Talk *talk, GError **error) {
  return drop_bytes(talk->client->verify(talk->client, NULL, error));
}

static gboolean ask_views(Talk *talk, GError **error) {
  g_autoptr(GPtrArray) infos = ps_ask_views(talk->channel, error);
  return infos != NULL && drop_bytes(ps_join_infos_to_json(infos));
}

static gboolean ask_view(Talk *talk, GError **error) {
  g_autoptr(GPtrArray) arguments = ps_named_texts_new();
  g_autoptr(PsJoinAnswer) answer =
      ps_ask_view(talk->channel, &(PsJoinCall){"parts", arguments, G_MAXINT64, FALSE}, error);
  return answer != NULL && drop_bytes(ps_join_answer_to_json(answer));
}

static gboolean ask_to_enter(Talk *talk, GError **error) {
  ps_channel_protect(talk->channel, g_strdup("token"), NULL);
  g_autoptr(PsLink) link = __wrap_ps_link_open(NULL, NULL, NULL);
  return ps_channel_protect_link(talk->channel, link, error);
}

static gboolean (*const calls[])(Talk *talk, GError **error) = {
    ask_query,  ask_tables, ask_plain_tables, ask_description, ask_history, ask_drop,     ask_write,
    ask_ticket, ask_backup, ask_verification, ask_views,       ask_view,    ask_to_enter,
};

static gboolean hold(Talk talk) {
  g_autoptr(PsJsonWriter) json = talk.json = ps_json_writer_new();
  talk.channel = ps_channel_new("server.invalid", NULL);
  g_autoptr(PsService) client = talk.client = ps_thrift_client_new_over(talk.channel);
  GError *error = NULL;
  current = &talk;
  gboolean is_answered = calls[talk.number](&talk, &error);
  current = NULL;
  return fuzz_outcome(is_answered, &error);
}

gboolean answer_client(PsBlob input) {
  guint8 number = fuzz_take_byte(&input);
  return number < G_N_ELEMENTS(calls) && input.length > 0 && hold((Talk){number, .reply = input});
}

static PsJoins *start_view(PsService *service) {
  g_autofree char *path = site_write_file(
      "view.conf", ps_blob_of_text("[parameter top]\ntype = integer\ndefault = 2\n"
                                   "[source counts]\nselector = " TABLE "\ngroup_by = part\n"
                                   "limit = $top\n[view parts]\nfrom = counts\n"));
  g_autoptr(GError) error = NULL;
  g_autoptr(GPtrArray) sections = ps_config_read(path, &(GOptionEntry){0}, &error);
  g_assert_no_error(error);
  PsJoins *joins = ps_joins_new(sections, &error);
  g_assert_no_error(error);
  ps_joins_start(joins, service);
  return joins;
}

void sow_replies(GPtrArray *seeds) {
  g_auto(SiteSmall) small = site_small_open();
  plain_sample_store(small.service);
  PsSelectorContext context = {small.service, .joins = start_view(small.service)};
  PsDispatcher server = ps_selector_dispatcher(&context);
  server.neighbours = (const PsDispatcher *[]){NULL};
  for (gsize number = 0; number < G_N_ELEMENTS(calls); number++)
    g_assert_true(hold((Talk){(guint8)number, .server = &server, .seeds = seeds}));
  ps_joins_cancel(context.joins);
  ps_joins_finish(context.joins);
  ps_joins_free(context.joins);
}
