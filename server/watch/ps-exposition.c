#include "server/watch/ps-exposition.h"

#include <sys/resource.h>
#include <unistd.h>

#include "server/watch/ps-event-log.h"
#include "server/watch/ps-meters.h"

static void start_family(PsExposition *page, const char *name, const char *type, const char *help) {
  page->family = name;
  g_string_append_printf(page->text, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

void ps_expose_family(PsExposition *page, const char *name, const char *help) {
  start_family(page, name, g_str_has_suffix(name, "_total") ? "counter" : "gauge", help);
}

static void append_label(GString *text, const char *name, const char *value) {
  g_string_append_printf(text, "%s=\"", name);
  for (const char *next = value; *next != '\0'; next++) {
    if (strchr("\\\"\n", *next) != NULL) g_string_append_c(text, '\\');
    g_string_append_c(text, *next == '\n' ? 'n' : *next);
  }
  g_string_append_c(text, '"');
}

static void add_sample(PsExposition *page, const char *suffix, const char *const *labels,
                       double value) {
  g_string_append_printf(page->text, "%s%s", page->family, suffix);
  for (const char *const *label = labels; label != NULL && *label != NULL; label += 2) {
    g_string_append_c(page->text, label == labels ? '{' : ',');
    append_label(page->text, label[0], label[1]);
  }
  g_string_append_printf(page->text, "%s %.16g\n", labels != NULL ? "}" : "", value);
}

void ps_expose_sample(PsExposition *page, const char *const *labels, double value) {
  add_sample(page, "", labels, value);
}

void ps_expose(PsExposition *page, const char *name, const char *help, double value) {
  ps_expose_family(page, name, help);
  ps_expose_sample(page, NULL, value);
}

static double seconds(guint64 us) {
  return (double)us / G_USEC_PER_SEC;
}

static void expose_outcomes(PsExposition *page, const PsCallMeter *meter) {
  for (guint outcome = 0; outcome < PS_N_OUTCOMES; outcome++)
    if (meter->n_by_outcome[outcome] > 0 || outcome == PS_OUTCOME_OK)
      ps_expose_sample(
          page,
          PS_LABELS("api", meter->api, "call", meter->call, "outcome", ps_outcome_name(outcome)),
          (double)meter->n_by_outcome[outcome]);
}

static void expose_durations(PsExposition *page, const PsCallMeter *meter) {
  guint64 n_so_far = 0;
  for (guint i = 0; i <= PS_N_DURATION_BOUNDS; i++) {
    char bound[G_ASCII_DTOSTR_BUF_SIZE] = "+Inf";
    if (i < PS_N_DURATION_BOUNDS)
      g_ascii_formatd(bound, sizeof bound, "%g", seconds(ps_duration_bounds_us[i]));
    n_so_far += meter->n_by_duration[i];
    add_sample(page, "_bucket", PS_LABELS("api", meter->api, "call", meter->call, "le", bound),
               (double)n_so_far);
  }
  const char *const *labels = PS_LABELS("api", meter->api, "call", meter->call);
  add_sample(page, "_sum", labels, seconds(meter->total_us));
  add_sample(page, "_count", labels, (double)n_so_far);
}

static void expose_requests(PsExposition *page) {
  g_autoptr(GPtrArray) meters = ps_meters_list_calls();
  ps_expose_family(page, "promsel_requests_total", "Requests that have ended.");
  for (guint i = 0; i < meters->len; i++) expose_outcomes(page, meters->pdata[i]);
  start_family(page, "promsel_request_duration_seconds", "histogram",
               "From a whole request until its reply is ready.");
  for (guint i = 0; i < meters->len; i++) expose_durations(page, meters->pdata[i]);
  ps_expose(page, "promsel_requests_pending", "Requests that are waiting or running.",
            (double)ps_meters.n_requests);
  ps_expose(page, "promsel_requests_shed_total", "Requests refused for overload.",
            (double)ps_meters.n_shed_requests);
  ps_expose_family(page, "promsel_queries_total", "Queries answered, by the answer's source.");
  ps_expose_sample(page, PS_LABELS("source", "computed"), (double)ps_meters.n_computed_queries);
  ps_expose_sample(page, PS_LABELS("source", "cache"), (double)ps_meters.n_cached_queries);
  ps_expose(page, "promsel_slow_queries_total", "Reads that took longer than --slow-query.",
            (double)ps_meters.n_slow_queries);
}

static void expose_connections(PsExposition *page) {
  ps_expose_family(page, "promsel_connections", "Open connections to this server.");
  ps_expose_sample(page, PS_LABELS("protocol", "http"), (double)ps_meters.n_http_connections);
  ps_expose_sample(page, PS_LABELS("protocol", "thrift"), (double)ps_meters.n_thrift_connections);
  ps_expose(page, "promsel_connections_refused_total", "Connections closed for lack of room.",
            (double)ps_meters.n_refused_connections);
  ps_expose(page, "promsel_scanners", "Open HBase scanners.", (double)ps_meters.n_scanners);
}

static void expose_log(PsExposition *page) {
  ps_expose_family(page, "promsel_log_events_total", "Events for the log, dropped or not.");
  for (PsSeverity severity = 0; severity < PS_N_SEVERITIES; severity++)
    ps_expose_sample(page, PS_LABELS("level", ps_severity_name(severity)),
                     (double)ps_meters.n_log_lines[severity]);
  ps_expose(page, "promsel_log_events_dropped_total", "Events that came too fast to be logged.",
            (double)ps_meters.n_dropped_log_lines);
}

static guint count_entries(const char *path) {
  g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
  guint count = 0;
  while (folder != NULL && g_dir_read_name(folder) != NULL) count++;
  return count;
}

static double resident_bytes(void) {
  g_autofree char *sizes = NULL;
  const char *second =
      g_file_get_contents("/proc/self/statm", &sizes, NULL, NULL) ? strchr(sizes, ' ') : NULL;
  return second != NULL ? g_ascii_strtod(second, NULL) * (double)sysconf(_SC_PAGESIZE) : 0;
}

/* Under the names that every Prometheus client gives them. */
static void expose_resources(PsExposition *page) {
  struct timespec used = {0};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
  struct rlimit files = {0};
  getrlimit(RLIMIT_NOFILE, &files);
  ps_expose(page, "process_cpu_seconds_total", "Processor time, user and system.",
            (double)used.tv_sec + seconds(used.tv_nsec / 1000));
  ps_expose(page, "process_resident_memory_bytes", "Resident memory.", resident_bytes());
  ps_expose(page, "process_open_fds", "Open descriptors.", count_entries("/proc/self/fd"));
  ps_expose(page, "process_max_fds", "The limit on descriptors.", (double)files.rlim_cur);
  ps_expose(page, "process_threads", "Threads.", count_entries("/proc/self/task"));
}

void ps_expose_process(PsExposition *page) {
  ps_expose_family(page, "promsel_build_info", "Always 1.");
  ps_expose_sample(page, PS_LABELS("version", PS_VERSION), 1);
  expose_requests(page);
  expose_connections(page);
  expose_log(page);
  expose_resources(page);
}
