/* Replays recorded calls to a server, and stops at any reply that is not the recorded one.
 *
 * It encodes and decodes nothing, so that the cores go to the server. The script, which
 * hbase_script.py writes, is a series of exchanges: a header, a request and its reply. Clients take
 * turns at the script's operations. It prints how many were done, in how many seconds. */
#include <glib.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "bench.h"

enum { ID_BYTES = 4, CHUNK_BYTES = 256 * 1024 };

typedef struct {
  guint32 request_length, reply_length;
  /* Where a scanner's id goes in the request, and comes in the reply; 0 if nowhere. */
  guint32 request_id_offset, reply_id_offset;
  guint32 ends_operation;
} Header;

typedef struct {
  int port;
  double seconds;
  GPtrArray *operations; /* the first header of each */
  gint64 end_us;
  gint n_taken; /* atomic */
} Job;

typedef struct {
  int socket;
  char scanner_id[ID_BYTES];
  char chunk[CHUNK_BYTES];
} Client;

static Header read_header(const char **script) {
  Header header;
  memcpy(&header, *script, sizeof header);
  *script += sizeof header;
  return header;
}

static GPtrArray *index_operations(GMappedFile *file) {
  GPtrArray *operations = g_ptr_array_new();
  const char *script = g_mapped_file_get_contents(file);
  const char *end = script + g_mapped_file_get_length(file);
  for (gboolean begins = TRUE; script < end;) {
    if (begins) g_ptr_array_add(operations, (gpointer)script);
    Header header = read_header(&script);
    script += header.request_length + header.reply_length;
    begins = header.ends_operation != 0;
  }
  return operations;
}

static void send_request(Client *client, const Header *header, const char *request) {
  if (header->request_id_offset != 0) {
    request = memcpy(client->chunk, request, header->request_length);
    memcpy(client->chunk + header->request_id_offset, client->scanner_id, ID_BYTES);
  }
  if (write(client->socket, request, header->request_length) != header->request_length) {
    fail("sending", g_strerror(errno));
  }
}

static void expect_reply(Client *client, const Header *header, const char *reply) {
  gboolean has_id = header->reply_id_offset != 0;
  for (gsize done = 0; done < header->reply_length;) {
    gsize n_wanted = MIN(header->reply_length - done, CHUNK_BYTES);
    gssize n_read = recv(client->socket, client->chunk, n_wanted, has_id ? MSG_WAITALL : 0);
    if (n_read <= 0) fail("receiving", n_read == 0 ? "the server hung up" : g_strerror(errno));
    if (has_id) {
      memcpy(client->scanner_id, client->chunk + header->reply_id_offset, ID_BYTES);
      memcpy(client->chunk + header->reply_id_offset, reply + header->reply_id_offset, ID_BYTES);
    }
    if (memcmp(client->chunk, reply + done, n_read) != 0) {
      for (gssize i = 0; i < n_read; i++) {
        if (!g_ascii_isprint(client->chunk[i])) client->chunk[i] = '.';
      }
      fail("a wrong reply", g_strndup(client->chunk, MIN(n_read, 400)));
    }
    done += n_read;
  }
}

static void perform(Client *client, const char *script) {
  Header header;
  do {
    header = read_header(&script);
    send_request(client, &header, script);
    expect_reply(client, &header, script + header.request_length);
    script += header.request_length + header.reply_length;
  } while (!header.ends_operation);
}

/* Returns: how many operations it performed. */
static gpointer run_client(gpointer data) {
  Job *job = data;
  g_autofree Client *client = g_new0(Client, 1);
  client->socket = connect_to(job->port);
  guint n_done = 0;
  for (;; n_done++) {
    guint next = g_atomic_int_add(&job->n_taken, 1);
    if (job->seconds > 0 ? g_get_monotonic_time() > job->end_us : next >= job->operations->len)
      break;
    perform(client, job->operations->pdata[next % job->operations->len]);
  }
  close(client->socket);
  return GUINT_TO_POINTER(n_done);
}

int main(int argc, char **argv) {
  Job job = {0};
  int n_clients = 1;
  const GOptionEntry options[] = {
      {"port", 0, 0, G_OPTION_ARG_INT, &job.port, "The server's, on loopback", "PORT"},
      {"clients", 0, 0, G_OPTION_ARG_INT, &n_clients, "How many at once (1)", "N"},
      {"seconds", 0, 0, G_OPTION_ARG_DOUBLE, &job.seconds, "Repeat for this long (once)", "S"},
      G_OPTION_ENTRY_NULL,
  };
  g_autoptr(GOptionContext) context = g_option_context_new("SCRIPT");
  g_option_context_add_main_entries(context, options, NULL);
  if (!g_option_context_parse(context, &argc, &argv, NULL) || argc != 2 || n_clients < 1) {
    fail("usage", "replay --port PORT [--clients N] [--seconds S] SCRIPT");
  }
  g_autoptr(GError) error = NULL;
  g_autoptr(GMappedFile) file = g_mapped_file_new(argv[1], FALSE, &error);
  if (file == NULL) fail(argv[1], error->message);
  g_autoptr(GPtrArray) operations = index_operations(file);
  if (operations->len == 0) fail(argv[1], "the script is empty");
  job.operations = operations;

  gint64 start_us = g_get_monotonic_time();
  job.end_us = start_us + (gint64)(job.seconds * G_USEC_PER_SEC);
  g_autofree GThread **clients = g_new(GThread *, n_clients);
  for (int i = 0; i < n_clients; i++) clients[i] = g_thread_new("client", run_client, &job);
  guint n_done = 0;
  for (int i = 0; i < n_clients; i++) n_done += GPOINTER_TO_UINT(g_thread_join(clients[i]));
  printf("%u %f\n", n_done, (double)(g_get_monotonic_time() - start_us) / G_USEC_PER_SEC);
  return fflush(stdout) != 0;
}
