#include "server/cli/ps-serve-settings.h"

#include "server/access/ps-secret.h"
#include "server/cli/ps-config.h"
#include "server/cli/ps-quantity.h"
#include "server/hbase/ps-gateway.h"
#include "server/http/ps-http-cors.h"
#include "server/http/ps-http-server.h"
#include "server/kafka/ps-kafka.h"
#include "server/thrift/ps-link.h"
#include "server/thrift/ps-thrift-client.h"
#include "storage/value/ps-memory.h"

enum { DEFAULT_HBASE_PORT = 9090, DEFAULT_HBASE2_PORT = 9091 };
enum { DEFAULT_TIMEOUT_MS = 60000, DEFAULT_ETCD_WAIT_MS = 30000 };
enum { DEFAULT_RESULT_CACHE_BYTES = 256 << 20, RESULT_CACHE_SHARE_OF_CAP = 16 };
enum { DEFAULT_MAX_PENDING = 2048, MOST_PENDING = 16384, DEFAULT_SLOW_QUERY_MS = 1000 };

/* What both the command line and the configuration file can set. */
typedef enum {
  LISTEN,
  THRIFT_PORT,
  HTTP_PORT,
  HBASE_PORT,
  HBASE2_PORT,
  CORS_ORIGIN,
  ALLOW_HOST,
  TOKENS,
  HBASE_ALLOW,
  HBASE_CLIENT_CA,
  HBASE_LEVEL,
  TLS_CERT,
  TLS_KEY,
  INSECURE,
  CACHE_MEMORY,
  RESULT_CACHE,
  QUERY_MEMORY,
  TOTAL_QUERY_MEMORY,
  WRITE_MEMORY,
  COMPACTION_SHARE,
  THREADS,
  TIMEOUT,
  MAX_PENDING,
  SLOW_QUERY,
  LOG_FORMAT,
  LOAD_LEASE,
  SCANNER_LEASE,
  SHARDS,
  DAMAGED_LOG,
  ETCD,
  ROLE, /* this and the rest need ETCD */
  NAME,
  NODE_PORT,
  ADVERTISE,
  ETCD_WAIT,
  KAFKA,
  KAFKA_CONFIG,
  CLUSTER_KEY,
  CLUSTER_CA,
  ETCD_CA,
  ETCD_CERT,
  ETCD_KEY,
  N_OPTIONS,
} Option;

static const struct {
  const char *name, *value, *help;
} known[N_OPTIONS] = {
    [LISTEN] = {"listen", "ADDRESS", "Accept connections here (default 127.0.0.1)"},
    [THRIFT_PORT] = {"thrift-port", "PORT", "Default 9190; 0 for any free port"},
    [HTTP_PORT] = {"http-port", "PORT", "Default 9180; 0 for any free port"},
    [HBASE_PORT] = {"hbase-port", "PORT", "For HBase's thrift1 clients (default 9090), or off"},
    [HBASE2_PORT] = {"hbase2-port", "PORT", "For its thrift2 clients (default 9091), or off"},
    [CORS_ORIGIN] = {"cors-origin", "ORIGIN,...", "Let these sites' pages call the API; * for all"},
    [ALLOW_HOST] = {"allow-host", "NAME,...", "More names of this server or its proxy; * for all"},
    [TOKENS] = {"tokens", "FILE", "Ask clients for one of these \"read|write|admin TOKEN\" lines"},
    [HBASE_ALLOW] = {"hbase-allow", "NETWORK,...", "Admit HBase clients only from these"},
    [HBASE_CLIENT_CA] = {"hbase-client-ca", "FILE", "Admit only those that this has certified"},
    [HBASE_LEVEL] = {"hbase-level", "read|write|admin", "What those may do (default admin)"},
    [TLS_CERT] = {"tls-cert", "FILE", "Use TLS on every port, with this certificate"},
    [TLS_KEY] = {"tls-key", "FILE", "Its key"},
    [INSECURE] = {"insecure", "true|false", "Allow --listen beyond loopback without --tokens"},
    [CACHE_MEMORY] = {"cache-memory", "SIZE", "For decoded data (default a quarter of memory)"},
    [RESULT_CACHE] = {"result-cache", "SIZE", "For answers (default 256MiB; 0 for none)"},
    [QUERY_MEMORY] = {"query-memory", "SIZE", "The most that one query may use (default 1GiB)"},
    [TOTAL_QUERY_MEMORY] = {"total-query-memory", "SIZE",
                            "For all that run at once (default a quarter of memory)"},
    [WRITE_MEMORY] = {"write-memory", "SIZE", "For a table's unfolded writes (default 512MiB)"},
    [COMPACTION_SHARE] = {"compaction-share", "PERCENT",
                          "Of the time, for compaction (default 25)"},
    [THREADS] = {"threads", "N", "For each query (default all cores)"},
    [TIMEOUT] = {"timeout", "TIME", "For each query (default 60s; 0 for none)"},
    [MAX_PENDING] = {"max-pending", "N", "Refuse requests past so many on a port (default 2048)"},
    [SLOW_QUERY] = {"slow-query", "TIME", "Log reads that take this long (default 1s; 0 for none)"},
    [LOG_FORMAT] = {"log-format", "text|json", "Of the lines on stderr (default text)"},
    [LOAD_LEASE] = {"load-lease", "TIME", "Abandon a load that is silent this long (default 60s)"},
    [SCANNER_LEASE] = {"scanner-lease", "TIME", "End an HBase scanner this idle (default 120s)"},
    [SHARDS] = {"shards", "N", "For a new data directory (default 2)"},
    [DAMAGED_LOG] = {"damaged-log", "refuse|truncate",
                     "Truncating gives up the plain tables' writes from the damage on"},
    [ETCD] = {"etcd", "URL,...", "Join the cluster that this etcd holds"},
    [ROLE] = {"role", "both|node|coordinator", "Hold shards, answer clients, or both (default)"},
    [NAME] = {"name", "NAME", "In the cluster (default the directory's, or HOST:THRIFT_PORT)"},
    [NODE_PORT] = {"node-port", "PORT", "For other members (default any free port)"},
    [ADVERTISE] = {"advertise", "HOST[:PORT]", "Where they reach it (default as it listens)"},
    [ETCD_WAIT] = {"etcd-wait", "TIME", "Wait this long for etcd and its cluster (default 30s)"},
    [KAFKA] = {"kafka", "HOST:PORT,...", "Replicate writes through these brokers"},
    [KAFKA_CONFIG] = {"kafka-config", "FILE", "librdkafka's settings for TLS and SASL"},
    [CLUSTER_KEY] = {"cluster-key", "FILE", "Members know one another by this shared secret"},
    [CLUSTER_CA] = {"cluster-ca", "FILE", "Or by this authority's signature on their --tls-cert"},
    [ETCD_CA] = {"etcd-ca", "FILE", "Has signed etcd's certificate"},
    [ETCD_CERT] = {"etcd-cert", "FILE", "The certificate to show to etcd"},
    [ETCD_KEY] = {"etcd-key", "FILE", "Its key"},
};

/* One source's options, as typed; NULL where not given. */
typedef struct {
  char *texts[N_OPTIONS];
  char *path;           /* on the command line, --config; in that file, data */
  gboolean is_insecure; /* only the file gives that option a value */
  GOptionEntry entries[N_OPTIONS + 2];
} Typed;

static void typed_init(Typed *typed, const char *path_option, const char *path_help) {
  for (gsize i = 0; i < N_OPTIONS; i++)
    typed->entries[i] = (GOptionEntry){
        .long_name = known[i].name,
        .arg = g_str_equal(known[i].value, "FILE") ? G_OPTION_ARG_FILENAME : G_OPTION_ARG_STRING,
        .arg_data = &typed->texts[i],
        .description = known[i].help,
        .arg_description = known[i].value,
    };
  typed->entries[N_OPTIONS] =
      (GOptionEntry){path_option, 0, 0, G_OPTION_ARG_FILENAME, &typed->path, path_help, "FILE"};
}

static void typed_clear(Typed *typed) {
  for (gsize i = 0; i < N_OPTIONS; i++) g_free(typed->texts[i]);
  g_free(typed->path);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Typed, typed_clear)

static gboolean take_count(const Typed *typed, Option option, guint min, guint max, guint *setting,
                           GError **error) {
  gint64 count = *setting;
  if (!ps_parse_count(known[option].name, typed->texts[option], min, max, &count, error))
    return FALSE;
  *setting = (guint)count;
  return TRUE;
}

static gboolean take_size_or_zero(const Typed *typed, Option option, gsize *bytes, GError **error) {
  if (g_strcmp0(typed->texts[option], "0") != 0)
    return ps_parse_size(known[option].name, typed->texts[option], bytes, error);
  *bytes = 0;
  return TRUE;
}

static gboolean take_lease(const Typed *typed, Option option, gint64 *ms, GError **error) {
  const char *name = known[option].name, *text = typed->texts[option];
  if (text == NULL) return TRUE;
  if (!ps_parse_duration(name, text, ms, error)) return FALSE;
  return (*ms >= 1000 && *ms <= G_TIME_SPAN_DAY / 1000) ||
         ps_fail(error, PS_ERROR_USAGE, "--%s takes from 1s to 24h, not \"%s\"", name, text);
}

static gboolean take_port(const Typed *typed, Option option, PsPortSetting *port, GError **error) {
  const char *text = typed->texts[option];
  port->option = known[option].name;
  if (text == NULL) return TRUE;
  port->is_given = TRUE;
  port->is_off = (option == HBASE_PORT || option == HBASE2_PORT) && g_str_equal(text, "off");
  return port->is_off || take_count(typed, option, 0, G_MAXUINT16, &port->number, error);
}

static gboolean take_text(const Typed *typed, Option option, const char *example,
                          GStringChunk *texts, const char **setting, GError **error) {
  const char *text = typed->texts[option];
  if (text == NULL) return TRUE;
  *setting = g_string_chunk_insert(texts, text);
  return *text != '\0' ||
         ps_fail(error, PS_ERROR_USAGE, "--%s is empty; give %s", known[option].name, example);
}

static gboolean take_log_policy(const char *text, gboolean *truncates, GError **error) {
  if (text == NULL) return TRUE;
  *truncates = g_str_equal(text, "truncate");
  return *truncates || g_str_equal(text, "refuse") ||
         ps_fail(error, PS_ERROR_USAGE, "--damaged-log takes refuse or truncate, not \"%s\"", text);
}

static gboolean take_log_format(const char *text, PsLogFormat *format, GError **error) {
  if (text == NULL) return TRUE;
  *format = g_str_equal(text, "json") ? PS_LOG_JSON : PS_LOG_TEXT;
  return *format == PS_LOG_JSON || g_str_equal(text, "text") ||
         ps_fail(error, PS_ERROR_USAGE, "--log-format takes text or json, not \"%s\"", text);
}

static gboolean take_origins(const char *text, GStrv *origins, GError **error) {
  if (text == NULL) return TRUE;
  g_strfreev(*origins);
  return (*origins = ps_http_cors_parse(text, error)) != NULL;
}

static gboolean take_role(const char *text, PsClusterRole *role, GError **error) {
  if (text == NULL) return TRUE;
  for (*role = PS_ROLE_NODE; *role <= PS_ROLE_BOTH; (*role)++)
    if (g_str_equal(text, ps_cluster_role_name(*role))) return TRUE;
  return ps_fail(error, PS_ERROR_USAGE, "--role takes both, node or coordinator, not \"%s\"", text);
}

static gboolean check_advertised(const char *text, GError **error) {
  if (text == NULL) return TRUE;
  g_autoptr(GSocketConnectable) address = ps_link_parse_address(text, PS_DEFAULT_THRIFT_PORT, NULL);
  if (address == NULL)
    return ps_fail(error, PS_ERROR_USAGE, "--advertise takes HOST or HOST:PORT, not \"%s\"", text);
  g_autoptr(GInetAddress) number =
      g_inet_address_new_from_string(g_network_address_get_hostname(G_NETWORK_ADDRESS(address)));
  return number == NULL || !g_inet_address_get_is_any(number) ||
         ps_fail(error, PS_ERROR_USAGE,
                 "--advertise %s leads each member to its own machine; give this one's name or "
                 "address",
                 text);
}

static gboolean apply_to_ports(const Typed *typed, PsServeSettings *settings, GError **error) {
  return take_text(typed, LISTEN, "an address such as 127.0.0.1", settings->texts, &settings->host,
                   error) &&
         take_port(typed, THRIFT_PORT, &settings->thrift, error) &&
         take_port(typed, HTTP_PORT, &settings->http, error) &&
         take_port(typed, HBASE_PORT, &settings->hbase[0], error) &&
         take_port(typed, HBASE2_PORT, &settings->hbase[1], error) &&
         take_port(typed, NODE_PORT, &settings->node, error) &&
         take_origins(typed->texts[CORS_ORIGIN], &settings->cors_origins, error) &&
         take_count(typed, MAX_PENDING, 1, MOST_PENDING, &settings->max_pending, error) &&
         take_lease(typed, SCANNER_LEASE, &settings->scanner_lease_ms, error);
}

static gboolean apply_to_coordinator(const Typed *typed, PsCoordinatorOptions *options,
                                     GError **error) {
  char *const *texts = typed->texts;
  gint64 load_lease_ms = options->load_lease_s * (gint64)1000;
  if (!take_lease(typed, LOAD_LEASE, &load_lease_ms, error)) return FALSE;
  options->load_lease_s = (guint)((load_lease_ms + 999) / 1000);
  return take_count(typed, THREADS, 1, PS_MAX_THREADS, &options->n_threads, error) &&
         take_count(typed, SHARDS, 1, PS_MAX_SHARDS, &options->n_shards, error) &&
         ps_parse_size(known[CACHE_MEMORY].name, texts[CACHE_MEMORY], &options->cache_bytes,
                       error) &&
         take_size_or_zero(typed, RESULT_CACHE, &options->result_cache_bytes, error) &&
         ps_parse_size(known[QUERY_MEMORY].name, texts[QUERY_MEMORY], &options->query_memory_bytes,
                       error) &&
         ps_parse_size(known[TOTAL_QUERY_MEMORY].name, texts[TOTAL_QUERY_MEMORY],
                       &options->total_query_memory_bytes, error) &&
         ps_parse_size(known[WRITE_MEMORY].name, texts[WRITE_MEMORY], &options->write_memory_bytes,
                       error) &&
         take_count(typed, COMPACTION_SHARE, 1, 100, &options->compaction_percent, error) &&
         ps_parse_duration(known[TIMEOUT].name, texts[TIMEOUT], &options->timeout_ms, error) &&
         take_log_policy(texts[DAMAGED_LOG], &options->truncates_logs, error);
}

static gboolean apply_to_cluster(const Typed *typed, PsServeSettings *settings, GError **error) {
  PsClusterOptions *cluster = &settings->coordinator.cluster;
  GStringChunk *texts = settings->texts;
  return take_text(typed, ETCD, "a URL such as http://127.0.0.1:2379", texts, &cluster->etcd,
                   error) &&
         take_role(typed->texts[ROLE], &cluster->role, error) &&
         take_text(typed, NAME, "a name such as node1", texts, &cluster->name, error) &&
         (cluster->name == NULL || ps_member_name_check(cluster->name, error)) &&
         take_text(typed, ADVERTISE, "a host", texts, &cluster->advertise, error) &&
         check_advertised(typed->texts[ADVERTISE], error) &&
         take_text(typed, KAFKA, "brokers such as 127.0.0.1:9092", texts, &cluster->kafka, error) &&
         (cluster->kafka == NULL || ps_kafka_check_brokers(cluster->kafka, error)) &&
         ps_parse_duration(known[ETCD_WAIT].name, typed->texts[ETCD_WAIT], &settings->etcd_wait_ms,
                           error);
}

/* Overrides @settings. */
static gboolean apply(const Typed *typed, PsServeSettings *settings, GError **error) {
  return take_log_format(typed->texts[LOG_FORMAT], &settings->log_format, error) &&
         ps_parse_duration(known[SLOW_QUERY].name, typed->texts[SLOW_QUERY],
                           &settings->slow_query_ms, error) &&
         apply_to_ports(typed, settings, error) &&
         apply_to_coordinator(typed, &settings->coordinator, error) &&
         apply_to_cluster(typed, settings, error);
}

static gboolean check_insecure(const char *text, GError **error) {
  return text == NULL || g_str_equal(text, "true") || g_str_equal(text, "false") ||
         ps_fail(error, PS_ERROR_USAGE, "insecure takes true or false, not \"%s\"", text);
}

static gboolean apply_file(const char *path, Typed *file, PsServeSettings *settings,
                           GError **error) {
  typed_init(file, "data", NULL);
  g_autoptr(GPtrArray) sections = ps_config_read(path, file->entries, error);
  if (sections != NULL && apply(file, settings, error) &&
      check_insecure(file->texts[INSECURE], error) &&
      (settings->joins = ps_joins_new(sections, error)) != NULL)
    return TRUE;
  g_autofree char *name = ps_secret_hide_in_path(path);
  g_prefix_error(error, "%s: ", name);
  return FALSE;
}

static gboolean check_ports_differ(const PsServeSettings *settings, GError **error) {
  const PsPortSetting *ports[] = {&settings->thrift, &settings->http, &settings->node};
  for (gsize i = 0; i < G_N_ELEMENTS(ports); i++)
    for (gsize j = i + 1; j < G_N_ELEMENTS(ports); j++)
      if (ports[i]->number != 0 && ports[i]->number == ports[j]->number)
        return ps_fail(error, PS_ERROR_USAGE, "--%s and --%s are both %u; change one",
                       ports[i]->option, ports[j]->option, ports[i]->number);
  return TRUE;
}

static gboolean check_alone(const Typed *flags, const Typed *file, GError **error) {
  for (Option option = ROLE; option < N_OPTIONS; option++)
    if (flags->texts[option] != NULL || file->texts[option] != NULL)
      return ps_fail(error, PS_ERROR_USAGE,
                     "--%s is for a member of a cluster; add --etcd URL, or remove it",
                     known[option].name);
  return TRUE;
}

static gboolean turn_off_for_node(PsPortSetting *port, GError **error) {
  if (port->is_given && !port->is_off)
    return ps_fail(error, PS_ERROR_USAGE,
                   "--role node serves no HBase clients; remove --%s, or use --role both",
                   port->option);
  port->is_off = TRUE;
  return TRUE;
}

static gboolean complete_member(PsServeSettings *settings, GError **error) {
  PsClusterOptions *cluster = &settings->coordinator.cluster;
  cluster->listen = settings->host;
  cluster->port = (guint16)settings->node.number;
  if (settings->coordinator.n_shards != 0)
    return ps_fail(error, PS_ERROR_USAGE,
                   "a cluster's shards are set by `promsel cluster init`; remove --shards");
  return cluster->role != PS_ROLE_NODE || (turn_off_for_node(&settings->hbase[0], error) &&
                                           turn_off_for_node(&settings->hbase[1], error));
}

/* Returns: the command line's text, or else the file's, or NULL. It lasts as long as @settings. */
static const char *keep(const Typed *flags, const Typed *file, Option option,
                        PsServeSettings *settings) {
  const char *text = flags->texts[option] != NULL ? flags->texts[option] : file->texts[option];
  return text != NULL ? g_string_chunk_insert(settings->texts, text) : NULL;
}

/* Files are read only once it is known which ones count. */
static gboolean protect(const Typed *flags, const Typed *file, PsServeSettings *settings,
                        GError **error) {
#define GIVEN(option) keep(flags, file, option, settings)
  PsClusterOptions *cluster = &settings->coordinator.cluster;
  const char *insecure = file->texts[INSECURE], *kafka_config = GIVEN(KAFKA_CONFIG);
  PsProtectionOptions options = {
      .guard = {.tokens = GIVEN(TOKENS),
                .hbase_allow = GIVEN(HBASE_ALLOW),
                .hbase_level = GIVEN(HBASE_LEVEL),
                .allow_host = GIVEN(ALLOW_HOST),
                .wants_hbase_certificates = GIVEN(HBASE_CLIENT_CA) != NULL,
                .listen = settings->host,
                .advertise = cluster->advertise},
      .tls_cert = GIVEN(TLS_CERT),
      .tls_key = GIVEN(TLS_KEY),
      .hbase_client_ca = GIVEN(HBASE_CLIENT_CA),
      .cluster_key = GIVEN(CLUSTER_KEY),
      .cluster_ca = GIVEN(CLUSTER_CA),
      .is_member = cluster->etcd != NULL,
      .is_insecure = flags->is_insecure || g_strcmp0(insecure, "true") == 0,
  };
  cluster->etcd_tls = (PsTlsFiles){GIVEN(ETCD_CERT), GIVEN(ETCD_KEY), GIVEN(ETCD_CA)};
#undef GIVEN
  if (!ps_protection_load(&settings->protection, &options, error) ||
      (kafka_config != NULL &&
       (settings->kafka_security = ps_kafka_read_security(kafka_config, error)) == NULL))
    return FALSE;
  cluster->tls = settings->protection.member_tls;
  cluster->kafka_security = settings->kafka_security;
  return TRUE;
}

/* Over Thrift, each has a thread. */
static guint default_max_pending(void) {
  enum { CAP_BYTES_FOR_EACH = 2 << 20, FEWEST = 64 };
  gsize n_pending = ps_memory_within_cap(DEFAULT_MAX_PENDING, CAP_BYTES_FOR_EACH);
  return (guint)MAX(n_pending, FEWEST);
}

gboolean ps_serve_settings_read(PsServeSettings *settings, PsInvocation *invocation,
                                GError **error) {
  *settings = (PsServeSettings){
      .host = "127.0.0.1",
      .thrift.number = PS_DEFAULT_THRIFT_PORT,
      .http.number = PS_DEFAULT_HTTP_PORT,
      .hbase = {{.number = DEFAULT_HBASE_PORT}, {.number = DEFAULT_HBASE2_PORT}},
      .scanner_lease_ms = PS_DEFAULT_SCANNER_LEASE_MS,
      .etcd_wait_ms = DEFAULT_ETCD_WAIT_MS,
      .max_pending = default_max_pending(),
      .slow_query_ms = DEFAULT_SLOW_QUERY_MS,
      .coordinator = {.access = PS_ACCESS_CREATE,
                      .timeout_ms = DEFAULT_TIMEOUT_MS,
                      .result_cache_bytes = ps_memory_within_cap(DEFAULT_RESULT_CACHE_BYTES,
                                                                 RESULT_CACHE_SHARE_OF_CAP),
                      .cluster.role = PS_ROLE_BOTH},
      .texts = g_string_chunk_new(256),
  };
  g_auto(Typed) flags = {0};
  g_auto(Typed) file = {0};
  typed_init(&flags, "config", "Read these options from a file too");
  flags.entries[INSECURE] =
      (GOptionEntry){known[INSECURE].name, .arg = G_OPTION_ARG_NONE, .arg_data = &flags.is_insecure,
                     .description = known[INSECURE].help};
  if (!ps_invocation_parse(invocation, flags.entries, error) ||
      (flags.path != NULL && !apply_file(flags.path, &file, settings, error)) ||
      !apply(&flags, settings, error) || !check_ports_differ(settings, error))
    return FALSE;

  if (settings->joins == NULL) settings->joins = ps_joins_new(NULL, NULL);
  PsCoordinatorOptions *options = &settings->coordinator;
  if (invocation->data == NULL) invocation->data = g_steal_pointer(&file.path);
  if (invocation->data != NULL || options->cluster.role != PS_ROLE_COORDINATOR)
    options->directory =
        g_string_chunk_insert(settings->texts, ps_invocation_directory(invocation));
  return (options->cluster.etcd != NULL ? complete_member(settings, error)
                                        : check_alone(&flags, &file, error)) &&
         protect(&flags, &file, settings, error);
}

void ps_serve_settings_clear(PsServeSettings *settings) {
  g_clear_pointer(&settings->cors_origins, g_strfreev);
  g_clear_pointer(&settings->kafka_security, g_strfreev);
  ps_protection_clear(&settings->protection);
  g_clear_pointer(&settings->joins, ps_joins_free);
  g_clear_pointer(&settings->texts, g_string_chunk_free);
}
