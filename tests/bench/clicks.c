/* Posts the queries on stdin, one to a line, over keep-alive HTTP connections on one thread.
 *
 * With a rate, each is due at its own moment whatever became of the earlier ones; without one, it
 * is due when a connection is free. It parses no JSON, so that the cores go to the server. For each
 * reply it prints the query's number, when that was due, sent and answered in microseconds of the
 * monotonic clock, the version, 1 if it was cached, and now and then the body. */
#include <glib.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "bench.h"

enum { READ_BYTES = 256 * 1024 };

typedef struct {
  guint number;
  gint64 due_us, sent_us; /* 0 while the connection is free */
  GString *reply;
} Call;

typedef struct {
  int port, rate, n_connections, sample;
  GPtrArray *requests;
  struct pollfd *sockets;
  Call *calls; /* by socket */
  guint n_sent, n_answered;
  gint64 start_us;
  GString *report;
} Job;

static GPtrArray *read_requests(void) {
  GPtrArray *requests = g_ptr_array_new_with_free_func(g_free);
  g_autofree char *line = NULL;
  for (gsize room = 0; getline(&line, &room, stdin) > 0;)
    g_ptr_array_add(requests,
                    g_strdup_printf("POST /v1/query HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: "
                                    "application/json\r\nContent-Length: %zu\r\n\r\n%s",
                                    strlen(line), line));
  return requests;
}

/* Returns: how long until another is due, or -1 if only a reply can change anything. */
static gint64 send_due(Job *job) {
  for (int i = 0; i < job->n_connections && job->n_sent < job->requests->len; i++) {
    Call *call = &job->calls[i];
    if (call->sent_us != 0) continue;
    gint64 now_us = g_get_monotonic_time();
    gint64 due_us =
        job->rate > 0 ? job->start_us + (gint64)job->n_sent * G_USEC_PER_SEC / job->rate : now_us;
    if (due_us > now_us) return due_us - now_us;
    *call = (Call){job->n_sent++, due_us, now_us, g_string_truncate(call->reply, 0)};
    const char *request = job->requests->pdata[call->number];
    if (write(job->sockets[i].fd, request, strlen(request)) != (gssize)strlen(request))
      fail("sending", g_strerror(errno));
  }
  return -1;
}

static guint64 number_after(const char *text, const char *label) {
  const char *at = strstr(text, label);
  if (at == NULL) fail(label, "the reply has none");
  return g_ascii_strtoull(at + strlen(label), NULL, 10);
}

static void receive(Job *job, int socket, Call *call) {
  static char bytes[READ_BYTES];
  gssize n_read = read(socket, bytes, sizeof bytes);
  if (n_read <= 0) fail("receiving", n_read == 0 ? "the server hung up" : g_strerror(errno));
  char *head = g_string_append_len(call->reply, bytes, n_read)->str;
  char *body = strstr(head, "\r\n\r\n");
  if (body == NULL) return;
  body += strlen("\r\n\r\n");
  if (call->reply->len < (gsize)(body - head) + number_after(head, "Content-Length:")) return;
  if (!g_str_has_prefix(head, "HTTP/1.1 200")) fail("a failed query", head);

  g_string_append_printf(job->report,
                         "%u %" G_GINT64_FORMAT " %" G_GINT64_FORMAT " %" G_GINT64_FORMAT
                         " %" G_GUINT64_FORMAT " %d %s\n",
                         call->number, call->due_us, call->sent_us, g_get_monotonic_time(),
                         number_after(body, "\"version\":"),
                         strstr(body, "\"cached\":true") != NULL,
                         call->number % job->sample == 0 ? g_strchomp(body) : "");
  call->sent_us = 0;
  job->n_answered++;
}

static void run(Job *job) {
  job->start_us = g_get_monotonic_time();
  while (job->n_answered < job->requests->len) {
    gint64 wait_us = send_due(job);
    struct timespec wait = {wait_us / G_USEC_PER_SEC, wait_us % G_USEC_PER_SEC * 1000};
    if (ppoll(job->sockets, job->n_connections, wait_us >= 0 ? &wait : NULL, NULL) < 0)
      fail("waiting", g_strerror(errno));
    for (int i = 0; i < job->n_connections; i++)
      if (job->sockets[i].revents != 0) receive(job, job->sockets[i].fd, &job->calls[i]);
  }
}

int main(int argc, char **argv) {
  static Job job = {.n_connections = 1, .sample = 100};
  const GOptionEntry options[] = {
      {"port", 0, 0, G_OPTION_ARG_INT, &job.port, "The server's, on loopback", "PORT"},
      {"connections", 0, 0, G_OPTION_ARG_INT, &job.n_connections, "How many (1)", "N"},
      {"rate", 0, 0, G_OPTION_ARG_INT, &job.rate, "Queries a second (no pause)", "N"},
      {"sample", 0, 0, G_OPTION_ARG_INT, &job.sample, "Print one body in so many (100)", "N"},
      G_OPTION_ENTRY_NULL,
  };
  g_autoptr(GOptionContext) context = g_option_context_new("< QUERIES");
  g_option_context_add_main_entries(context, options, NULL);
  if (!g_option_context_parse(context, &argc, &argv, NULL) || argc != 1 || job.n_connections < 1 ||
      job.sample < 1)
    fail("usage", "clicks --port PORT [--connections N] [--rate N] [--sample N] < QUERIES");
  job.requests = read_requests();
  job.report = g_string_new(NULL);
  job.sockets = g_new(struct pollfd, job.n_connections);
  job.calls = g_new(Call, job.n_connections);
  for (int i = 0; i < job.n_connections; i++) {
    job.sockets[i] = (struct pollfd){connect_to(job.port), POLLIN, 0};
    job.calls[i] = (Call){.reply = g_string_new(NULL)};
  }
  run(&job);
  return fputs(job.report->str, stdout) < 0 || fflush(stdout) != 0;
}
