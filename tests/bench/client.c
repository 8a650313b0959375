/* Times a server over Thrift, on open connections, from encoding a request to freeing its reply.
 *
 * Reads requests from stdin, one to a line, as POST /v1/query takes them. Each client first sends
 * them all once, untimed, and then for the clock. For every timed call it prints the request's
 * index, the nanoseconds that the client saw and the microseconds that the server reported. */
#include <pthread.h>
#include <stdio.h>

#include "bench.h"
#include "server/json/ps-json-reply.h"
#include "server/json/ps-json-request.h"
#include "server/thrift/ps-thrift-client.h"

typedef struct {
  char *address;
  int n_clients;
  double seconds;
  int pause_us;
  gboolean prints_answers;
  GPtrArray *requests;
  pthread_barrier_t warmed_up;
  gint n_started; /* atomic */
} Job;

static void exit_on_error(const GError *error) {
  if (error == NULL) return;
  g_printerr("client: %s\n", error->message);
  exit(1);
}

static GPtrArray *read_requests(void) {
  GPtrArray *requests = g_ptr_array_new_with_free_func((GDestroyNotify)ps_request_free);
  g_autofree char *line = NULL;
  gsize capacity = 0;
  for (gssize length; (length = getline(&line, &capacity, stdin)) > 0;) {
    g_autoptr(GError) error = NULL;
    g_ptr_array_add(requests, ps_json_read_request(line, length, &error));
    exit_on_error(error);
  }
  return requests;
}

static PsResult *ask(PsService *service, const PsRequest *request) {
  g_autoptr(GError) error = NULL;
  PsResult *result = ps_service_query_one(service, request, &error);
  exit_on_error(error);
  return result;
}

static void append_answer(const PsResult *result, GString *out) {
  g_autoptr(PsJsonWriter) writer = ps_json_writer_new();
  ps_json_write_result(writer, result);
  g_autoptr(GBytes) json = ps_json_writer_finish(writer);
  g_string_append_len(out, g_bytes_get_data(json, NULL), (gssize)g_bytes_get_size(json));
}

/* Returns: (transfer full): a GString of what to print. */
static gpointer run_client(gpointer data) {
  Job *job = data;
  const GPtrArray *requests = job->requests;
  g_assert(requests->len > 0);
  g_autoptr(GError) error = NULL;
  g_autoptr(PsService) service = ps_thrift_client_new(job->address, &error);
  exit_on_error(error);

  GString *out = g_string_new(NULL);
  for (guint i = 0; i < requests->len; i++) {
    g_autoptr(PsResult) result = ask(service, requests->pdata[i]);
    if (job->prints_answers) append_answer(result, out);
  }
  if (job->prints_answers) return out;
  pthread_barrier_wait(&job->warmed_up);

  guint first = g_atomic_int_add(&job->n_started, 1); /* so that clients differ in what they ask */
  gint64 end_ns = now_ns() + (gint64)(job->seconds * 1e9);
  for (guint i = 0; job->seconds > 0 ? now_ns() < end_ns : i < requests->len; i++) {
    guint index = (first + i) % requests->len;
    gint64 start_ns = now_ns();
    PsResult *result = ask(service, requests->pdata[index]);
    gint64 server_us = result->elapsed_us;
    ps_result_free(result);
    g_string_append_printf(out, "%u %" G_GINT64_FORMAT " %" G_GINT64_FORMAT "\n", index,
                           now_ns() - start_ns, server_us);
    if (job->pause_us > 0) g_usleep(job->pause_us);
  }
  return out;
}

int main(int argc, char **argv) {
  Job job = {.n_clients = 1};
  const GOptionEntry options[] = {
      {"clients", 0, 0, G_OPTION_ARG_INT, &job.n_clients, "How many at once (1)", "N"},
      {"seconds", 0, 0, G_OPTION_ARG_DOUBLE, &job.seconds, "Repeat for this long (once)", "S"},
      {"pause-us", 0, 0, G_OPTION_ARG_INT, &job.pause_us, "Wait between calls (0)", "US"},
      {"answers", 0, 0, G_OPTION_ARG_NONE, &job.prints_answers, "Print replies, not times", NULL},
      G_OPTION_ENTRY_NULL,
  };
  g_autoptr(GOptionContext) context = g_option_context_new("HOST:PORT <REQUESTS");
  g_option_context_add_main_entries(context, options, NULL);
  gboolean is_valid = g_option_context_parse(context, &argc, &argv, NULL) && argc == 2;
  g_autoptr(GPtrArray) requests = is_valid && job.n_clients > 0 ? read_requests() : NULL;
  if (requests == NULL || requests->len == 0) {
    g_autofree char *help = g_option_context_get_help(context, TRUE, NULL);
    g_printerr("%s", help);
    return 2;
  }

  job.address = argv[1];
  job.requests = requests;
  pthread_barrier_init(&job.warmed_up, NULL, job.n_clients);
  g_autofree GThread **clients = g_new(GThread *, job.n_clients);
  for (int i = 0; i < job.n_clients; i++) clients[i] = g_thread_new("client", run_client, &job);
  for (int i = 0; i < job.n_clients; i++) {
    g_autoptr(GString) out = g_thread_join(clients[i]);
    fputs(out->str, stdout);
  }
  pthread_barrier_destroy(&job.warmed_up);
  return fflush(stdout) != 0;
}
