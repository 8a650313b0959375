/* `promsel serve`: opens the data directory, starts every port, and waits for a signal. */
#include <malloc.h>
#include <signal.h>

#include "server/cli/ps-daemon.h"
#include "server/watch/ps-client.h"
#include "storage/shard/ps-files.h"

enum { ETCD_RETRY_NS = 250 * 1000 * 1000 };

/* By default there are eight heaps for each core, and each keeps what was freed in it. The limits
 * are those that glibc would itself work up to; below them, buffers are reused and not faulted in.
 */
static void tune_allocator(void) {
  mallopt(M_ARENA_MAX, (int)g_get_num_processors());
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
}

/* Call it before any thread starts, so that all inherit that, and only sigwait() takes them. */
static sigset_t block_stop_signals(void) {
  sigset_t stop_signals;
  sigemptyset(&stop_signals);
  sigaddset(&stop_signals, SIGTERM);
  sigaddset(&stop_signals, SIGINT);
  struct sigaction on_hang_up = {0}; /* which nohup has it ignore */
  sigaction(SIGHUP, NULL, &on_hang_up);
  if (on_hang_up.sa_handler != SIG_IGN) sigaddset(&stop_signals, SIGHUP);
  pthread_sigmask(SIG_BLOCK, &stop_signals, NULL);
  return stop_signals;
}

/* Whether etcd is out of reach or has no cluster yet, as when all are started at once. */
static gboolean is_early(const PsServeSettings *settings, const GError *error) {
  return settings->coordinator.cluster.etcd != NULL &&
         (g_error_matches(error, PS_ERROR, PS_ERROR_TIMEOUT) ||
          g_error_matches(error, PS_ERROR, PS_ERROR_NOT_FOUND));
}

/* Returns: (transfer full): the coordinator, or NULL; without an error if a signal came first. */
static PsService *open_patiently(const PsServeSettings *settings, const sigset_t *stop_signals,
                                 GError **error) {
  gint64 start_us = g_get_monotonic_time();
  for (gboolean is_first = TRUE;; is_first = FALSE) {
    PsService *coordinator = ps_coordinator_open(&settings->coordinator, error);
    if (coordinator != NULL || !is_early(settings, *error) ||
        (g_get_monotonic_time() - start_us) / 1000 >= settings->etcd_wait_ms)
      return coordinator;
    if (is_first)
      ps_tell(PS_WARNING, "etcd_awaited", "waiting up to %gs: %s",
              (double)settings->etcd_wait_ms / 1000, (*error)->message);
    g_clear_error(error);
    if (sigtimedwait(stop_signals, NULL, &(struct timespec){.tv_nsec = ETCD_RETRY_NS}) > 0) {
      ps_tell(PS_INFO, "stopping", "stopping");
      return NULL;
    }
  }
}

static gboolean serve(const PsServeSettings *settings, const sigset_t *stop_signals,
                      GError **error) {
  g_autoptr(PsService) coordinator = open_patiently(settings, stop_signals, error);
  if (coordinator == NULL) return FALSE;
  g_autoptr(PsDaemon) daemon = ps_daemon_start(coordinator, settings, error);
  if (daemon == NULL) return FALSE;
  int received = 0;
  sigwait(stop_signals, &received);
  ps_tell(PS_INFO, "stopping", "stopping");
  return TRUE;
}

/* A coordinator keeps nothing but the files of loads on their way to the nodes. */
static gboolean serve_from_scratch(PsServeSettings settings, const sigset_t *stop_signals,
                                   GError **error) {
  g_autoptr(GError) cause = NULL;
  g_autofree char *scratch = g_dir_make_tmp("promsel-coordinator-XXXXXX", &cause);
  if (scratch == NULL)
    return ps_fail(error, PS_ERROR_IO, "%s; give --data, or set TMPDIR", cause->message);
  settings.coordinator.directory = scratch;
  gboolean has_served = serve(&settings, stop_signals, error);
  ps_remove_tree(scratch);
  return has_served;
}

static gboolean run_serve(PsInvocation *invocation, GError **error) {
  g_auto(PsServeSettings) settings = {0};
  if (!ps_serve_settings_read(&settings, invocation, error)) return FALSE;
  sigset_t stop_signals = block_stop_signals();
  (void)signal(SIGPIPE, SIG_IGN);
  tune_allocator();
  ps_event_log_open(settings.log_format);
  ps_clients_set_slow(settings.slow_query_ms);
  return settings.coordinator.directory != NULL
             ? serve(&settings, &stop_signals, error)
             : serve_from_scratch(settings, &stop_signals, error);
}

const PsCommand ps_command_serve = {
    .name = "serve",
    .summary = "Answer queries and take loads over Thrift and HTTP, and serve HBase's clients",
    .details =
        "The configuration file has a line such as \"http-port = 8080\" for each option; the\n"
        "command line overrides it. SIGTERM or Ctrl-C stops the server cleanly. Without\n"
        "--tokens, whoever can reach a port can read, change and drop tables.\n"
        "With --etcd it joins the cluster that `promsel cluster init` made there.\n\n"
        "Example:\n"
        "  promsel serve --data promsel-data --cache-memory 8GiB &\n"
        "  curl localhost:9180/v1/query -d '{\"selector\": \"sales\", \"group_by\": [\"city\"]}'",
    .is_daemon = TRUE,
    .run = run_serve,
};
