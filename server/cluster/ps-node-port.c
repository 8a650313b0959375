#include "server/cluster/ps-node-port.h"

#include "server/cluster/ps-node-wire.h"
#include "server/cluster/ps-roster.h"
#include "server/net/ps-port.h"
#include "server/watch/ps-client.h"
#include "storage/catalog/ps-holdings.h"

enum { FIRST_WORKERS = 8, MOST_WORKERS = 4096, STALL_TIMEOUT_MS = 60000, STOP_TIMEOUT_MS = 1000 };
enum { VERSION_BYTES_PER_MANIFEST_BYTE = 4 };
#define MAX_HELD_BYTES ((gsize)4 << 30)

struct PsNodePort {
  PsStore *store;
  const GArray *offers;
  PsMethod *methods; /* in the same order */
  PsPort *port;
};

typedef struct {
  PsBlob node, shards;
} Leg;

typedef struct {
  PsWireNumber protocol;
  PsBlob cluster, member, question, version, manifest, shards;
  PsWireNumber timeout_ms;
  PsList route;
  PsBlob positions;
} Call;

typedef struct {
  Call call;
} Arguments;

static const PsShape leg_shape =
    PS_STRUCT(Leg, PS_REQUIRED(Leg, node, PS_BLOB), PS_REQUIRED(Leg, shards, PS_BLOB));
static const PsShape call_shape =
    PS_STRUCT(Call, PS_REQUIRED(Call, protocol, PS_I32), PS_REQUIRED(Call, cluster, PS_BLOB),
              PS_REQUIRED(Call, member, PS_BLOB), PS_OPTIONAL(Call, question, PS_BLOB),
              PS_OPTIONAL(Call, version, PS_BLOB), PS_OPTIONAL(Call, manifest, PS_BLOB),
              PS_OPTIONAL(Call, shards, PS_BLOB), PS_OPTIONAL(Call, timeout_ms, PS_I64),
              PS_OPTIONAL(Call, route, PS_LIST(&leg_shape)), PS_OPTIONAL(Call, positions, PS_BLOB));
static const PsShape arguments_shape =
    PS_STRUCT(Arguments, PS_REQUIRED(Arguments, call, &call_shape));

static gboolean write_failure(PsCall *call, const GError *error) {
  ps_write_struct_field(&call->writer, PS_NODE_FAILURE_FIELD);
  ps_write_string_field(&call->writer, PS_FAILURE_DOMAIN, g_quark_to_string(error->domain));
  ps_write_i32_field(&call->writer, PS_FAILURE_CODE, error->code);
  ps_write_string_field(&call->writer, PS_FAILURE_MESSAGE, error->message);
  ps_write_struct_end(&call->writer);
  return TRUE;
}

static gboolean check_addressee(const PsStore *store, const Call *call, GError **error) {
  gboolean is_this_cluster = ps_blob_equal(call->cluster, ps_blob_of_text(store->cluster_id));
  if (!is_this_cluster || !ps_blob_equal(call->member, ps_blob_of_text(store->member_name))) {
    g_set_error(error, g_quark_from_static_string(PS_WRONG_MEMBER), 0,
                "%s%s answers there; check --advertise", store->member_name,
                is_this_cluster ? "" : " of another cluster");
    return FALSE;
  }
  return call->protocol.value == PS_NODE_PROTOCOL || ps_fail_unreadable(error);
}

static PsShardSet read_shards(const PsStore *store, PsBlob blob) {
  PsShardSet shards = {0};
  if (blob.length == sizeof shards) memcpy(&shards, blob.bytes, sizeof shards);
  return ps_shards_common(shards, ps_shards_all(store->n_shards));
}

static const PsRoute *read_route(const PsStore *store, PsList list, PsWirePool *pool) {
  if (list.items == NULL) return NULL;
  PsLeg *legs = ps_wire_pool_new(pool, PsLeg, list.length);
  for (guint i = 0; i < list.length; i++) {
    const Leg *leg = (const Leg *)list.items + i;
    legs[i].node =
        memcpy(ps_wire_pool_alloc(pool, leg->node.length + 1), leg->node.bytes, leg->node.length);
    legs[i].shards = read_shards(store, leg->shards);
  }
  PsRoute *route = ps_wire_pool_new(pool, PsRoute, 1);
  *route = (PsRoute){legs, list.length};
  return route;
}

/* Leaves @version NULL if it is unknown, and has not been sent. */
static gboolean find_version(const PsStore *store, const Call *call, PsPins *pins,
                             const PsVersion **version, GError **error) {
  XXH128_hash_t digest;
  if (call->version.length != sizeof digest) return ps_fail_unreadable(error);
  memcpy(&digest, call->version.bytes, sizeof digest);
  PsCacheKey key = {digest.low64, digest.high64, .kind = PS_CACHED_VERSION};
  *version = ps_cache_find(pins, &key);
  if (*version != NULL || call->manifest.bytes == NULL) return TRUE;
  g_autoptr(GBytes) manifest = g_bytes_new(call->manifest.bytes, call->manifest.length);
  PsVersion *read = ps_version_from_bytes(manifest, store->n_shards, error);
  if (read == NULL) return FALSE;
  *version = ps_cache_add(pins, &key, read, call->manifest.length * VERSION_BYTES_PER_MANIFEST_BYTE,
                          (GDestroyNotify)ps_version_unref);
  return TRUE;
}

/* Returns: (transfer full). */
static PsVersion *read_snapshot(const PsStore *store, const PsVersion *edition, PsBlob sent) {
  gint64 positions[PS_MAX_SHARDS] = {0};
  memcpy(positions, sent.bytes, MIN(sent.length, sizeof positions));
  return ps_version_at(edition, positions, store->n_shards);
}

static gboolean serve(const PsNodePort *port, const PsOffer *offer, const PsServedCall *served,
                      PsBlob question, PsWriter *writer, GError **error) {
  if (offer->reads == PS_READS_HELD_VERSION && served->route == NULL &&
      !ps_store_check_holds(port->store, served->version, served->shards, error))
    return FALSE;
  PsReader reader = {question.bytes, question.length, FALSE};
  g_autoptr(GString) answer = g_string_new(NULL);
  if (!offer->serve(served, &reader, answer, offer->data, error)) return FALSE;
  if (answer->len > PS_NODE_MAX_MESSAGE_BYTES - PS_NODE_ENVELOPE_BYTES)
    return ps_fail(error, PS_ERROR_LIMIT,
                   "one node's part of the answer is larger than 1 GiB; ask for less");
  ps_write_blob_field(writer, PS_REPLY_ANSWER, ps_blob_of_string(answer));
  if (served->route == NULL) return TRUE;
  ps_write_i32_field(writer, PS_REPLY_NODES, (gint32)served->traffic->n_nodes);
  ps_write_i32_field(writer, PS_REPLY_LEVELS, (gint32)served->traffic->n_levels);
  ps_write_i32_field(writer, PS_REPLY_RETRIES, (gint32)served->traffic->n_retries);
  ps_write_i64_field(writer, PS_REPLY_BYTES, (gint64)served->traffic->n_bytes);
  return TRUE;
}

/* Whether a call may stop once its caller has left. */
static gboolean only_reads(const char *method) {
  return g_str_has_prefix(method, "read_") ||
         g_strv_contains((const char *const[]){"scan", "fetch", NULL}, method);
}

static gboolean answer(PsCall *thrift, gpointer arguments, GError **error) {
  const PsNodePort *port = thrift->context;
  const PsOffer *offer = &g_array_index(port->offers, PsOffer, thrift->method - port->methods);
  const Call *call = &((Arguments *)arguments)->call;
  ps_client_set_reading(only_reads(offer->method));
  g_auto(PsPins) pins = ps_pins_init(port->store->cache);
  PsServedCall served = {NULL,
                         read_shards(port->store, call->shards),
                         call->timeout_ms.value,
                         read_route(port->store, call->route, &thrift->pool),
                         &(PsTraffic){0},
                         offer->method};
  gboolean names_version = offer->reads != PS_READS_NOTHING;
  if (!check_addressee(port->store, call, error) ||
      (names_version && !find_version(port->store, call, &pins, &served.version, error)))
    return FALSE;
  g_autoptr(PsVersion) snapshot = served.version != NULL && call->positions.bytes != NULL
                                      ? read_snapshot(port->store, served.version, call->positions)
                                      : NULL;
  if (snapshot != NULL) served.version = snapshot;

  ps_write_struct_field(&thrift->writer, PS_RESULT_FIELD);
  gboolean wants_manifest = names_version && served.version == NULL;
  if (!wants_manifest && !serve(port, offer, &served, call->question, &thrift->writer, error))
    return FALSE;
  ps_write_struct_end(&thrift->writer);
  return TRUE;
}

PsNodePort *ps_node_port_open(int listener, PsStore *store, const GArray *offers, const PsTls *tls,
                              GError **error) {
  PsNodePort *port = g_new(PsNodePort, 1);
  *port = (PsNodePort){store, offers, g_new0(PsMethod, offers->len + 1), NULL};
  for (guint i = 0; i < offers->len; i++)
    port->methods[i] =
        (PsMethod){g_array_index(offers, PsOffer, i).method, answer, NULL, &arguments_shape};
  PsDispatcher dispatcher = {.service = "Node",
                             .methods = port->methods,
                             .write_failure = write_failure,
                             .conclude = ps_conclude_call,
                             .context = port,
                             .budget = {PS_MAX_NODES, 2 * PS_MAX_NODES}};
  PsPortLimits limits = {.n_workers = FIRST_WORKERS,
                         .most_workers = MOST_WORKERS,
                         .max_connections = ps_raise_open_file_limit() / 2,
                         .max_message_bytes = PS_NODE_MAX_MESSAGE_BYTES,
                         .max_held_bytes = MAX_HELD_BYTES,
                         .stall_timeout_ms = STALL_TIMEOUT_MS,
                         .stop_timeout_ms = STOP_TIMEOUT_MS,
                         .tls = tls};
  port->port = ps_port_open(listener, &dispatcher, &limits, error);
  if (port->port == NULL) g_clear_pointer(&port, ps_node_port_close);
  return port;
}

void ps_node_port_close(PsNodePort *port) {
  g_clear_pointer(&port->port, ps_port_close);
  g_free(port->methods);
  g_free(port);
}
