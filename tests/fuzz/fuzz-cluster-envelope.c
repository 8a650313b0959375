/* A call to a node port and its reply, as each end reads them. The program is linked to pass them
 * through here, in place of a socket. */
#include <gio/gio.h>

#include "entries.h"
#include "server/cluster/ps-node-port.h"
#include "server/cluster/ps-roster-private.h"
#include "server/cluster/ps-visit.h"
#include "server/net/ps-exchange.h"
#include "server/net/ps-port.h"
#include "site.h"
#include "tap.h"

enum { PLAIN, WITH_VERSION, WITH_SNAPSHOT, FAILING, N_SCRIPTS };
enum { CACHE_BYTES = 1 << 20, MAX_MESSAGE_BYTES = 1 << 20 };

static Tap *wire_tap;
static PsDispatcher node;

__typeof__(ps_port_open) __wrap_ps_port_open;
__typeof__(ps_port_close) __wrap_ps_port_close;
__typeof__(ps_trip_start) __wrap_ps_trip_start;

PsPort *__wrap_ps_port_open(G_GNUC_UNUSED int listener, const PsDispatcher *dispatcher,
                            G_GNUC_UNUSED const PsPortLimits *limits,
                            G_GNUC_UNUSED GError **error) {
  node = *dispatcher;
  return (PsPort *)&node;
}

void __wrap_ps_port_close(G_GNUC_UNUSED PsPort *port) {}

/* The frame is kept right, whatever is in it. */
static void pass_frame(GString *frame) {
  PsBlob message = {(guint8 *)frame->str + PS_WIRE_FRAME_PREFIX_BYTES,
                    frame->len - PS_WIRE_FRAME_PREFIX_BYTES};
  if (!tap_reading(wire_tap, message)) return;
  ps_blob_assign(frame, wire_tap->forgery);
  ps_frame_message(frame);
}

PsTrip *__wrap_ps_trip_start(G_GNUC_UNUSED PsPeers *peers, G_GNUC_UNUSED const char *address,
                             const GString *request, G_GNUC_UNUSED gboolean is_repeatable) {
  g_autoptr(GString) call = g_string_new_len(request->str, (gssize)request->len),
                     reply = g_string_new(NULL);
  pass_frame(call);
  PsTrip *trip = g_new(PsTrip, 1);
  *trip = (PsTrip){.has_ended = TRUE, .is_delivered = TRUE, .socket.fd = -1};
  g_autofree guint8 *bytes = g_memdup2(call->str, call->len);
  PsResponder responder = {.dispatcher = &node, .max_message_bytes = MAX_MESSAGE_BYTES};
  if (ps_exchange_advance(&(PsExchange){0}, &responder, bytes, call->len, &(gsize){0}, reply) !=
          PS_EXCHANGE_ANSWERED ||
      reply->str[0] != 0) {
    trip->error = g_error_new(G_IO_ERROR, G_IO_ERROR_CLOSED, "it closed the connection");
    return trip;
  }
  pass_frame(reply);
  trip->reply = g_memdup2(reply->str, reply->len);
  trip->reply_bytes = reply->len;
  return trip;
}

/* The answer spells out the call. */
static gboolean describe(const PsServedCall *call, PsReader *question, GString *reply,
                         G_GNUC_UNUSED gpointer data, GError **error) {
  if (question->n_left == 0) return ps_fail_unreadable(error);
  g_assert_true(ps_shards_are_within(call->shards, ps_shards_all(SITE_N_SHARDS)));
  g_string_printf(reply, "%s %u", ps_take_text(question), ps_shards_count(call->shards));
  if (call->version != NULL)
    g_string_append(reply, call->version->positions != NULL ? " snapshot" : " edition");
  for (guint i = 0; call->route != NULL && i < call->route->n_legs; i++)
    g_string_append_printf(reply, " %s", call->route->legs[i].node);
  return TRUE;
}

static gboolean check_outcome(PsVisit *visit, const char *expected) {
  g_assert_true(visit->has_ended);
  if (visit->error != NULL) g_assert_nonnull(ps_error_name(visit->error));
  if (!fuzz_outcome(visit->answer != NULL, &visit->error))
    return expected == NULL && visit->is_answered;
  return expected != NULL &&
         ps_blob_equal(ps_blob_of_bytes(visit->answer), ps_blob_of_text(expected));
}

static gboolean visit_node(guint script) {
  static const char *const answers[N_SCRIPTS] = {"q 2", "q 2 edition b", "q 2 snapshot b"};
  g_autoptr(GString) question = g_string_new(NULL);
  if (script != FAILING) ps_put_text(question, "q");
  PsPurpose purpose = {"plain", question, .shards = ps_shards_all(SITE_N_SHARDS), .timeout_ms = 9};
  g_autoptr(PsVersion) edition = ps_version_copy(site_reader(SITE_FLAT)->version);
  edition->live.since_us = 1;
  ps_version_seal(edition);
  g_autoptr(PsVersion) snapshot =
      ps_version_at(edition, (gint64[SITE_N_SHARDS]){1, 2}, SITE_N_SHARDS);
  PsRoute route = {&(PsLeg){"b", purpose.shards}, 1};
  if (script == WITH_VERSION || script == WITH_SNAPSHOT) {
    purpose.method = "errand";
    purpose.version = script == WITH_VERSION ? edition : snapshot;
    purpose.route = &route;
  }
  g_autoptr(PsRoster) roster = ps_roster_new(&(PsClusterSettings){"id", .n_shards = SITE_N_SHARDS});
  PsMember member = {"a", .address = "nowhere"};
  PsPeers *peers = ps_peers_new(NULL);
  g_autoptr(PsVisit) visit = ps_visit_start(peers, roster, &member, &purpose);
  ps_peers_free(peers);
  return check_outcome(visit, answers[script]);
}

static gboolean play(Tap *tap) {
  if (tap->script >= N_SCRIPTS) return FALSE;
  static const PsOffer offered[] = {{"plain", describe, NULL, PS_READS_NOTHING},
                                    {"errand", describe, NULL, PS_READS_ANY_VERSION}};
  g_autoptr(GArray) offers = g_array_new(FALSE, FALSE, sizeof(PsOffer));
  g_array_append_vals(offers, offered, G_N_ELEMENTS(offered));
  PsStore store = {.n_shards = SITE_N_SHARDS,
                   .cache = ps_cache_new(CACHE_BYTES),
                   .cluster_id = "id",
                   .member_name = "a"};
  PsNodePort *port = ps_node_port_open(-1, &store, offers, NULL, NULL);
  wire_tap = tap;
  gboolean is_as_expected = visit_node(tap->script);
  wire_tap = NULL;
  ps_node_port_close(port);
  ps_cache_free(store.cache);
  return is_as_expected;
}

gboolean forge_envelope(PsBlob input) {
  return tap_forge(play, input);
}

void sow_envelopes(GPtrArray *seeds) {
  tap_sow(play, N_SCRIPTS, seeds);
}
