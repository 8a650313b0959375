/* `promsel serve`: opens the data directory, starts every port, and waits for a signal. */
#include <malloc.h>
#include <signal.h>

#include "server/cli/ps-command.h"
#include "server/cli/ps-config.h"
#include "server/cli/ps-quantity.h"
#include "server/hbase/ps-gateway.h"
#include "server/http/ps-http-server.h"
#include "server/thrift/ps-thrift-client.h"
#include "server/thrift/ps-thrift-server.h"

enum { N_HBASE_PORTS = 2, DEFAULT_HBASE_PORT = 9090, DEFAULT_HBASE2_PORT = 9091 };
enum { DEFAULT_TIMEOUT_MS = 60000, SHUTDOWN_GRACE_US = 5 * G_USEC_PER_SEC };

/* What both the command line and the configuration file can set. */
typedef enum {
  LISTEN,
  THRIFT_PORT,
  HTTP_PORT,
  HBASE_PORT,
  HBASE2_PORT,
  CACHE_MEMORY,
  QUERY_MEMORY,
  THREADS,
  TIMEOUT,
  LOAD_LEASE,
  SCANNER_LEASE,
  SHARDS,
  DAMAGED_LOG,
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
    [CACHE_MEMORY] = {"cache-memory", "SIZE", "For decoded data (default a quarter of memory)"},
    [QUERY_MEMORY] = {"query-memory", "SIZE", "The most that one query may use (default 1GiB)"},
    [THREADS] = {"threads", "N", "For each query (default all cores)"},
    [TIMEOUT] = {"timeout", "TIME", "For each query (default 60s; 0 for none)"},
    [LOAD_LEASE] = {"load-lease", "TIME", "Abandon a load that is silent this long (default 60s)"},
    [SCANNER_LEASE] = {"scanner-lease", "TIME", "End an HBase scanner this idle (default 120s)"},
    [SHARDS] = {"shards", "N", "For a new data directory (default 2)"},
    [DAMAGED_LOG] = {"damaged-log", "refuse|truncate",
                     "Truncating gives up the plain tables' writes from the damage on"},
};

/* One source's options, as typed; NULL where not given. */
typedef struct {
  char *texts[N_OPTIONS];
  char *path; /* on the command line, --config; in that file, data */
  GOptionEntry entries[N_OPTIONS + 2];
} Typed;

static void typed_init(Typed *typed, const char *path_option, const char *path_help) {
  for (gsize i = 0; i < N_OPTIONS; i++)
    typed->entries[i] = (GOptionEntry){
        .long_name = known[i].name,
        .arg = G_OPTION_ARG_STRING,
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

typedef struct {
  Option option;
  PsThriftService service;
  guint number;
  gboolean is_given, is_off;
} HbasePort;

typedef struct {
  const char *host;
  guint thrift_port, http_port;
  HbasePort hbase[N_HBASE_PORTS];
  gint64 scanner_lease_ms;
  PsCoordinatorOptions coordinator;
} Settings;

static gboolean take_count(const Typed *typed, Option option, guint min, guint max, guint *setting,
                           GError **error) {
  gint64 count = *setting;
  if (!ps_parse_count(known[option].name, typed->texts[option], min, max, &count, error))
    return FALSE;
  *setting = (guint)count;
  return TRUE;
}

static gboolean take_lease(const Typed *typed, Option option, gint64 *ms, GError **error) {
  const char *name = known[option].name, *text = typed->texts[option];
  if (text == NULL) return TRUE;
  if (!ps_parse_duration(name, text, ms, error)) return FALSE;
  return (*ms >= 1000 && *ms <= G_TIME_SPAN_DAY / 1000) ||
         ps_fail(error, PS_ERROR_USAGE, "--%s takes from 1s to 24h, not \"%s\"", name, text);
}

static gboolean take_hbase_port(const Typed *typed, HbasePort *port, GError **error) {
  const char *text = typed->texts[port->option];
  if (text == NULL) return TRUE;
  port->is_given = TRUE;
  port->is_off = g_str_equal(text, "off");
  return port->is_off || take_count(typed, port->option, 0, G_MAXUINT16, &port->number, error);
}

static gboolean take_log_policy(const char *text, gboolean *truncates, GError **error) {
  if (text == NULL) return TRUE;
  *truncates = g_str_equal(text, "truncate");
  return *truncates || g_str_equal(text, "refuse") ||
         ps_fail(error, PS_ERROR_USAGE, "--damaged-log takes refuse or truncate, not \"%s\"", text);
}

/* Overrides @settings, which then borrow from @typed. */
static gboolean apply(const Typed *typed, Settings *settings, GError **error) {
  char *const *texts = typed->texts;
  PsCoordinatorOptions *options = &settings->coordinator;
  if (texts[LISTEN] != NULL) settings->host = texts[LISTEN];
  if (*settings->host == '\0')
    return ps_fail(error, PS_ERROR_USAGE, "--listen is empty; give an address such as 127.0.0.1");
  gint64 load_lease_ms = options->load_lease_s * (gint64)1000;
  if (!take_lease(typed, LOAD_LEASE, &load_lease_ms, error)) return FALSE;
  options->load_lease_s = (guint)((load_lease_ms + 999) / 1000);
  return take_count(typed, THRIFT_PORT, 0, G_MAXUINT16, &settings->thrift_port, error) &&
         take_count(typed, HTTP_PORT, 0, G_MAXUINT16, &settings->http_port, error) &&
         take_hbase_port(typed, &settings->hbase[0], error) &&
         take_hbase_port(typed, &settings->hbase[1], error) &&
         take_count(typed, THREADS, 1, PS_MAX_THREADS, &options->n_threads, error) &&
         take_count(typed, SHARDS, 1, PS_MAX_SHARDS, &options->n_shards, error) &&
         ps_parse_size(known[CACHE_MEMORY].name, texts[CACHE_MEMORY], &options->cache_bytes,
                       error) &&
         ps_parse_size(known[QUERY_MEMORY].name, texts[QUERY_MEMORY], &options->query_memory_bytes,
                       error) &&
         ps_parse_duration(known[TIMEOUT].name, texts[TIMEOUT], &options->timeout_ms, error) &&
         take_log_policy(texts[DAMAGED_LOG], &options->truncates_logs, error) &&
         take_lease(typed, SCANNER_LEASE, &settings->scanner_lease_ms, error);
}

static gboolean apply_file(const char *path, Typed *file, Settings *settings, GError **error) {
  typed_init(file, "data", NULL);
  if (ps_config_read(path, file->entries, error) && apply(file, settings, error)) return TRUE;
  g_autofree char *name = g_filename_display_name(path);
  g_prefix_error(error, "%s: ", name);
  return FALSE;
}

typedef struct {
  PsService *coordinator;
  PsThriftServer *thrift;
  PsHttpServer *http;
  GAsyncQueue *stopped; /* gets an item as each server stops */
} Daemon;

static gpointer stop_thrift(gpointer data) {
  Daemon *daemon = data;
  g_clear_pointer(&daemon->thrift, ps_thrift_server_stop);
  g_async_queue_push(daemon->stopped, daemon);
  return NULL;
}

static gpointer stop_http(gpointer data) {
  Daemon *daemon = data;
  g_clear_pointer(&daemon->http, ps_http_server_stop);
  g_async_queue_push(daemon->stopped, daemon);
  return NULL;
}

/* All ports close at once. Queries get a moment to finish, and are then cancelled. */
static void daemon_stop(Daemon *daemon) {
  if (daemon->coordinator == NULL) return;
  daemon->stopped = g_async_queue_new();
  GThread *threads[] = {g_thread_new("stop-thrift", stop_thrift, daemon),
                        g_thread_new("stop-http", stop_http, daemon)};
  gint64 deadline_us = g_get_monotonic_time() + SHUTDOWN_GRACE_US;
  for (gsize i = 0; i < G_N_ELEMENTS(threads); i++) {
    gint64 left_us = deadline_us - g_get_monotonic_time();
    g_async_queue_timeout_pop(daemon->stopped, MAX(left_us, 0));
  }
  ps_coordinator_cancel_queries(daemon->coordinator);
  for (gsize i = 0; i < G_N_ELEMENTS(threads); i++) g_thread_join(threads[i]);
  g_async_queue_unref(daemon->stopped);
  ps_service_free(daemon->coordinator);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Daemon, daemon_stop)

/* Names the options to change: a port that is taken is not the address's fault. */
static gboolean fail_to_listen(Option port, GError **error) {
  gboolean is_taken = g_error_matches(*error, PS_ERROR, PS_ERROR_UNAVAILABLE);
  g_prefix_error(error, "%s--%s: ", is_taken ? "" : "--listen or ", known[port].name);
  return FALSE;
}

static gboolean listen_for_hbase(const Daemon *daemon, const HbasePort *port, GError **error) {
  return port->is_off ||
         ps_thrift_server_listen(daemon->thrift, port->service, (guint16)port->number, error) ||
         fail_to_listen(port->option, error);
}

/* Ports that were asked for choose first. One that was not is done without, and added to @notes. */
static gboolean listen_on_hbase_ports(const Daemon *daemon, const HbasePort *ports, GString *notes,
                                      GError **error) {
  for (gsize i = 0; i < N_HBASE_PORTS; i++)
    if (ports[i].is_given && !listen_for_hbase(daemon, &ports[i], error)) return FALSE;
  for (gsize i = 0; i < N_HBASE_PORTS; i++) {
    g_autoptr(GError) cause = NULL;
    if (!ports[i].is_given && !listen_for_hbase(daemon, &ports[i], &cause))
      g_string_append_printf(notes, "\npromsel: note: going on without %s", cause->message);
  }
  return TRUE;
}

static char *format_address(const char *host, guint16 port) {
  if (port == 0) return g_strdup("off");
  return g_strdup_printf(strchr(host, ':') != NULL ? "[%s]:%u" : "%s:%u", host, port);
}

/* In one write, so that whoever has seen the first line can read them all. */
static void announce(const Daemon *daemon, const char *host, const char *notes) {
  const PsThriftServer *server = daemon->thrift;
  g_autofree char *thrift = format_address(host, ps_thrift_server_port(server, PS_SERVES_SELECTOR));
  g_autofree char *thrift1 = format_address(host, ps_thrift_server_port(server, PS_SERVES_THRIFT1));
  g_autofree char *thrift2 = format_address(host, ps_thrift_server_port(server, PS_SERVES_THRIFT2));
  g_autofree char *http = format_address(host, ps_http_server_port(daemon->http));
  ps_print_message("ready thrift=%s http=%s\npromsel: hbase thrift1=%s thrift2=%s%s", thrift, http,
                   thrift1, thrift2, notes);
}

static gboolean daemon_start(Daemon *daemon, const Settings *settings, GError **error) {
  const char *host = settings->host;
  daemon->coordinator = ps_coordinator_open(&settings->coordinator, error);
  if (daemon->coordinator == NULL) return FALSE;
  daemon->thrift = ps_thrift_server_new(daemon->coordinator, host, settings->scanner_lease_ms);
  if (!ps_thrift_server_listen(daemon->thrift, PS_SERVES_SELECTOR, settings->thrift_port, error))
    return fail_to_listen(THRIFT_PORT, error);
  daemon->http = ps_http_server_start(daemon->coordinator, host, settings->http_port, error);
  if (daemon->http == NULL) return fail_to_listen(HTTP_PORT, error);
  g_autoptr(GString) notes = g_string_new(NULL);
  if (!listen_on_hbase_ports(daemon, settings->hbase, notes, error) ||
      !ps_thrift_server_start(daemon->thrift, error))
    return FALSE;
  announce(daemon, host, notes->str);
  return TRUE;
}

/* By default there are eight heaps for each core, and each keeps what was freed in it. The limits
 * are those that glibc would itself work up to; below them, buffers are reused and not faulted in.
 */
static void tune_allocator(void) {
  mallopt(M_ARENA_MAX, (int)g_get_num_processors());
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
}

static gboolean serve(const Settings *settings, GError **error) {
  /* Blocked before any thread starts, so that all inherit that, and only sigwait() takes them. */
  sigset_t stop_signals;
  sigemptyset(&stop_signals);
  sigaddset(&stop_signals, SIGTERM);
  sigaddset(&stop_signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &stop_signals, NULL);
  (void)signal(SIGPIPE, SIG_IGN);
  tune_allocator();

  g_auto(Daemon) daemon = {0};
  if (!daemon_start(&daemon, settings, error)) return FALSE;
  int received = 0;
  sigwait(&stop_signals, &received);
  ps_print_message("stopping");
  return TRUE;
}

static gboolean run_serve(PsInvocation *invocation, GError **error) {
  Settings settings = {
      .host = "127.0.0.1",
      .thrift_port = PS_DEFAULT_THRIFT_PORT,
      .http_port = PS_DEFAULT_HTTP_PORT,
      .hbase = {{.option = HBASE_PORT, .service = PS_SERVES_THRIFT1, .number = DEFAULT_HBASE_PORT},
                {.option = HBASE2_PORT,
                 .service = PS_SERVES_THRIFT2,
                 .number = DEFAULT_HBASE2_PORT}},
      .scanner_lease_ms = PS_DEFAULT_SCANNER_LEASE_MS,
      .coordinator = {.access = PS_ACCESS_CREATE, .timeout_ms = DEFAULT_TIMEOUT_MS},
  };
  g_auto(Typed) flags = {0};
  g_auto(Typed) file = {0};
  typed_init(&flags, "config", "Read these options from a file too");
  if (!ps_invocation_parse(invocation, flags.entries, error) ||
      (flags.path != NULL && !apply_file(flags.path, &file, &settings, error)) ||
      !apply(&flags, &settings, error))
    return FALSE;
  if (settings.http_port != 0 && settings.http_port == settings.thrift_port)
    return ps_fail(error, PS_ERROR_USAGE, "--thrift-port and --http-port are both %u; change one",
                   settings.http_port);
  if (invocation->data == NULL) invocation->data = g_steal_pointer(&file.path);
  settings.coordinator.directory = ps_invocation_directory(invocation);
  return serve(&settings, error);
}

const PsCommand ps_command_serve = {
    .name = "serve",
    .summary = "Answer queries and take loads over Thrift and HTTP, and serve HBase's clients",
    .details =
        "The configuration file has a line such as \"http-port = 8080\" for each option; the\n"
        "command line overrides it. SIGTERM or Ctrl-C stops the server cleanly. There is no\n"
        "authentication: whoever can reach a Thrift port can change and drop tables.\n\n"
        "Example:\n"
        "  promsel serve --data /var/lib/promsel --cache-memory 8GiB &\n"
        "  curl localhost:9180/v1/query -d '{\"selector\": \"sales\", \"group_by\": [\"city\"]}'",
    .is_daemon = TRUE,
    .run = run_serve,
};
