#include "server/cluster/ps-visit.h"

#include <gio/gio.h>

#include "thrift/runtime/ps-dispatch.h"

enum {
  FIRST_PING_US = 100000,
  LONGEST_PING_PERIOD_US = G_USEC_PER_SEC,
  PINGS_PER_WAIT = 4,
  /* A member without a lease is probably gone, and is called only as a last resort. */
  GRACE_WITHOUT_LEASE_US = G_USEC_PER_SEC,
  LONGEST_POLL_US = 50000,
};

static PsBlob blob_of_shards(const PsShardSet *shards) {
  return (PsBlob){(const guint8 *)shards, sizeof *shards};
}

/* Leaves the Call open. */
static PsWriter begin_call(const PsVisit *visit, const char *method, GString *out) {
  PsWriter writer = {.out = out, .wire = PS_WIRE_BINARY};
  ps_write_header(&writer, method, T_CALL, 0); /* a connection carries one call at a time */
  ps_write_struct(&writer);
  ps_write_struct_field(&writer, PS_NODE_CALL_FIELD);
  ps_write_i32_field(&writer, PS_CALL_PROTOCOL, PS_NODE_PROTOCOL);
  ps_write_string_field(&writer, PS_CALL_CLUSTER, visit->roster->settings.id);
  ps_write_string_field(&writer, PS_CALL_MEMBER, visit->member->name);
  return writer;
}

static void end_call(PsWriter *writer) {
  ps_write_struct_end(writer);
  ps_write_struct_end(writer);
  ps_frame_message(writer->out);
}

static void write_route(PsWriter *writer, const PsRoute *route) {
  ps_write_list_field(writer, PS_CALL_ROUTE, T_STRUCT, route->n_legs);
  for (guint i = 0; i < route->n_legs; i++) {
    ps_write_struct(writer);
    ps_write_string_field(writer, PS_LEG_NODE, route->legs[i].node);
    ps_write_blob_field(writer, PS_LEG_SHARDS, blob_of_shards(&route->legs[i].shards));
    ps_write_struct_end(writer);
  }
}

static void write_version(PsWriter *writer, const PsVersion *version, gboolean with_manifest) {
  const GArray *positions = version->positions;
  if (positions != NULL)
    ps_write_blob_field(writer, PS_CALL_POSITIONS,
                        (PsBlob){(const guint8 *)positions->data, positions->len * sizeof(gint64)});
  version = ps_version_base(version);
  XXH128_hash_t digest = ps_version_digest(version);
  ps_write_blob_field(writer, PS_CALL_VERSION, (PsBlob){(const guint8 *)&digest, sizeof digest});
  if (!with_manifest) return;
  g_autoptr(GBytes) manifest = ps_version_to_bytes(version);
  ps_write_blob_field(writer, PS_CALL_MANIFEST, ps_blob_of_bytes(manifest));
}

static void send_call(PsVisit *visit) {
  const PsPurpose *purpose = &visit->purpose;
  g_clear_pointer(&visit->trip, ps_trip_free);
  PsWriter writer = begin_call(visit, purpose->method, g_string_truncate(visit->request, 0));
  ps_write_blob_field(&writer, PS_CALL_QUESTION, ps_blob_of_string(purpose->question));
  if (purpose->version != NULL) write_version(&writer, purpose->version, visit->sends_manifest);
  ps_write_blob_field(&writer, PS_CALL_SHARDS, blob_of_shards(&purpose->shards));
  ps_write_i64_field(&writer, PS_CALL_TIMEOUT_MS, purpose->timeout_ms);
  if (purpose->route != NULL) write_route(&writer, purpose->route);
  end_call(&writer);
  visit->trip =
      ps_trip_start(visit->peers, visit->member->address, visit->request, purpose->is_repeatable);
}

static void fail_to_reach(PsVisit *visit, const char *cause) {
  ps_set_error(&visit->error, PS_ERROR_UNAVAILABLE, "%s cannot be reached at %s: %s",
               visit->member->name, visit->member->address, cause);
  visit->has_ended = TRUE;
  visit->is_in_doubt = visit->trip->is_delivered && !visit->is_refused;
  ps_peers_suspect(visit->peers, visit->member->address);
}

typedef struct {
  PsBlob answer;
  PsWireNumber n_nodes, n_levels, n_retries, n_bytes;
} Reply;

typedef struct {
  PsBlob domain, message;
  PsWireNumber code;
} Failure;

static const PsShape reply_shape =
    PS_STRUCT(Reply, PS_OPTIONAL(Reply, answer, PS_BLOB), PS_OPTIONAL(Reply, n_nodes, PS_I32),
              PS_OPTIONAL(Reply, n_levels, PS_I32), PS_OPTIONAL(Reply, n_retries, PS_I32),
              PS_OPTIONAL(Reply, n_bytes, PS_I64));
static const PsShape failure_shape =
    PS_STRUCT(Failure, PS_REQUIRED(Failure, domain, PS_BLOB), PS_REQUIRED(Failure, code, PS_I32),
              PS_REQUIRED(Failure, message, PS_BLOB));

static void take_failure(PsVisit *visit, const Failure *failure) {
  g_autofree char *domain = g_strdup_printf("%.*s", PS_BLOB_FORMAT(failure->domain));
  g_autofree char *message =
      failure->message.length > 0
          ? g_utf8_make_valid((const char *)failure->message.bytes, (gssize)failure->message.length)
          : g_strdup("a member failed, and gave no reason; see its log");
  visit->is_refused = g_str_equal(domain, PS_WRONG_MEMBER);
  if (visit->is_refused) {
    fail_to_reach(visit, message);
    return;
  }
  visit->error =
      g_error_new_literal(g_quark_from_string(domain), (int)failure->code.value, message);
  visit->has_ended = visit->is_answered = TRUE;
}

static void take_reply(PsVisit *visit, const Reply *reply) {
  if (reply->answer.bytes == NULL && !visit->sends_manifest) {
    visit->sends_manifest = TRUE;
    send_call(visit);
    return;
  }
  visit->answer = g_bytes_new_with_free_func(reply->answer.bytes, reply->answer.length, g_free,
                                             g_steal_pointer(&visit->trip->reply));
  visit->traffic.n_nodes = (guint)ps_wire_number_or(reply->n_nodes, 1);
  visit->traffic.n_levels = (guint)ps_wire_number_or(reply->n_levels, 1);
  visit->traffic.n_retries = (guint)reply->n_retries.value;
  visit->traffic.n_bytes += (guint64)reply->n_bytes.value;
  visit->has_ended = visit->is_answered = TRUE;
}

static void read_result(PsVisit *visit) {
  const PsTrip *trip = visit->trip;
  visit->traffic.n_bytes += visit->request->len + trip->reply_bytes;
  PsMessageHeader header;
  PsWireReader reader =
      ps_read_message(trip->reply + PS_WIRE_FRAME_PREFIX_BYTES,
                      trip->reply_bytes - PS_WIRE_FRAME_PREFIX_BYTES, PS_WIRE_UNLIMITED, &header);
  g_auto(PsWirePool) pool = {0};
  PsWireField field = ps_read_struct(&reader);
  gboolean has_field = header.type == T_REPLY && ps_read_field(&reader, &field);
  gboolean is_reply = field.id == PS_RESULT_FIELD;
  ps_read_struct_field(&reader, &field);
  gconstpointer result = ps_read_shape(&reader, is_reply ? &reply_shape : &failure_shape, &pool);
  if (!has_field || reader.fault != NULL)
    fail_to_reach(visit,
                  "it did not understand the call; run the same release on every member, with the "
                  "same --cluster-key or --cluster-ca");
  else if (is_reply)
    take_reply(visit, result);
  else
    take_failure(visit, result);
}

static void settle(PsVisit *visit) {
  while (!visit->has_ended && visit->trip->has_ended) {
    const GError *error = visit->trip->error;
    visit->is_refused = g_error_matches(error, G_IO_ERROR, G_IO_ERROR_CONNECTION_REFUSED);
    if (error != NULL)
      fail_to_reach(visit, error->message);
    else
      read_result(visit);
  }
}

PsVisit *ps_visit_start(PsPeers *peers, const PsRoster *roster, const PsMember *member,
                        const PsPurpose *purpose) {
  gint64 now_us = g_get_monotonic_time();
  PsVisit *visit = g_new(PsVisit, 1);
  *visit = (PsVisit){.member = member,
                     .start_us = now_us,
                     .peers = peers,
                     .roster = ps_roster_ref(roster),
                     .purpose = *purpose,
                     .request = g_string_sized_new(purpose->question->len + 512),
                     .ping_due_us = now_us + FIRST_PING_US};
  send_call(visit);
  settle(visit);
  return visit;
}

void ps_visit_free(PsVisit *visit) {
  g_clear_pointer(&visit->trip, ps_trip_free);
  g_clear_pointer(&visit->ping, ps_trip_free);
  g_string_free(visit->request, TRUE);
  if (visit->ping_request != NULL) g_string_free(visit->ping_request, TRUE);
  g_clear_pointer(&visit->answer, g_bytes_unref);
  g_clear_error(&visit->error);
  ps_roster_unref(visit->roster);
  g_free(visit);
}

static void send_ping(PsVisit *visit, gint64 now_us) {
  if (visit->ping_request == NULL) {
    PsWriter writer = begin_call(visit, "ping", visit->ping_request = g_string_new(NULL));
    end_call(&writer);
  }
  visit->ping = ps_trip_start(visit->peers, visit->member->address, visit->ping_request, TRUE);
  if (visit->silent_since_us == 0) visit->silent_since_us = now_us;
}

static void check_pulse(PsVisit *visit, gint64 now_us) {
  if (visit->ping == NULL && now_us >= visit->ping_due_us) send_ping(visit, now_us);
  if (visit->ping != NULL && visit->ping->has_ended) {
    if (visit->ping->error == NULL) visit->silent_since_us = 0;
    g_clear_pointer(&visit->ping, ps_trip_free);
    gint64 period_us = (now_us - visit->start_us) / PINGS_PER_WAIT;
    visit->ping_due_us = now_us + CLAMP(period_us, FIRST_PING_US, LONGEST_PING_PERIOD_US);
  }
  gint64 grace_us = ps_member_is_up(visit->member)
                        ? visit->roster->settings.lease_s * (gint64)G_USEC_PER_SEC
                        : GRACE_WITHOUT_LEASE_US;
  if (ps_visit_silence_us(visit, now_us) > grace_us) fail_to_reach(visit, "it does not answer");
}

static struct pollfd awaits(const PsVisit *visit, const PsTrip *trip) {
  return trip != NULL && !visit->has_ended ? ps_trip_awaits(trip) : (struct pollfd){.fd = -1};
}

/* Time for which this process was itself held up is not the member's silence. */
static void forgive_pause(PsVisit *visit, gint64 now_us) {
  if (visit->silent_since_us != 0 && now_us - visit->checked_us > GRACE_WITHOUT_LEASE_US / 2)
    visit->silent_since_us += now_us - visit->checked_us;
  visit->checked_us = now_us;
}

void ps_visits_wait(PsVisit *const *visits, guint n_visits, gint64 until_us) {
  g_autofree struct pollfd(*events)[2] = g_malloc_n(n_visits, sizeof *events);
  for (guint i = 0; i < n_visits; i++) {
    events[i][0] = awaits(visits[i], visits[i]->trip);
    events[i][1] = awaits(visits[i], visits[i]->ping);
  }
  gint64 wait_us = CLAMP(until_us - g_get_monotonic_time(), 0, LONGEST_POLL_US);
  ppoll((struct pollfd *)events, 2 * (nfds_t)n_visits, &(struct timespec){0, wait_us * 1000}, NULL);

  gint64 now_us = g_get_monotonic_time();
  for (guint i = 0; i < n_visits; i++) {
    PsVisit *visit = visits[i];
    if (events[i][0].revents != 0) {
      ps_trip_advance(visit->trip);
      visit->silent_since_us = 0;
      settle(visit);
    }
    if (events[i][1].revents != 0) ps_trip_advance(visit->ping);
    forgive_pause(visit, now_us);
    if (!visit->has_ended) check_pulse(visit, now_us);
  }
}
