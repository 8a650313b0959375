/* Upserts random existing records of `trades`, whole and in batches, from writers that never pause.
 *
 * Stdin is a CSV file of that table. An upsert gives a record the values of one of its lines, which
 * are encoded beforehand so that the cores go to the server. Each writer has records of its own, so
 * the outcome is known: the log has, for each record, the line that it got last, or 0, as a 32-bit
 * number. It prints the records sent, the microseconds, the slowest batch's, and the retries. */
#include <libsoup/soup.h>
#include <stdio.h>

#include "ps_idl_promsel_types.h"
#include "server/thrift/ps-channel.h"
#include "storage/value/ps-error.h"
#include "storage/value/ps-time.h"

enum { N_NAMING_COLUMNS = 2, N_NUMBER_COLUMNS = 4, RETRY_DELAY_US = 20000 };

typedef struct {
  char *address, *url, *table, *log_path;
  int n_records, n_days, n_writers, batch_records, n_to_change;
  double seconds;
  GStrv columns;
  GPtrArray *days;
  GPtrArray *tails; /* GString: each line's values after the key and the day, encoded */
  guint32 *log;
  gint64 end_us;
} Job;

typedef struct {
  const Job *job;
  int number;
  GThread *thread;
  PsChannel *channel; /* either this, */
  SoupSession *session;
  GRand *rand;
  GString *rows;
  char *request_id;
  PsIdlSelectorWriteResult *reply;
  gint64 n_sent, n_changed, n_retries, slowest_us;
} Writer;

G_NORETURN static void fail(const char *why) {
  g_printerr("upserts: %s\n", why);
  exit(1);
}

static GString *encode_tail(const Job *job, GStrv values) {
  GString *tail = g_string_new(NULL);
  guint n_columns = g_strv_length(job->columns);
  for (guint i = N_NAMING_COLUMNS; i < n_columns; i++) {
    const char *quote = i + N_NUMBER_COLUMNS < n_columns ? "\"" : "";
    if (job->url != NULL)
      g_string_append_printf(tail, ",\"%s\":%s%s%s", job->columns[i], quote, values[i], quote);
    else
      ps_write_string(&(PsWriter){.out = tail, .wire = PS_WIRE_BINARY}, values[i]);
  }
  return tail;
}

static void read_lines(Job *job) {
  job->tails = g_ptr_array_new();
  g_autofree char *line = NULL;
  for (gsize room = 0; getline(&line, &room, stdin) > 0;) {
    g_auto(GStrv) values = g_strsplit(g_strchomp(line), ",", -1);
    if (job->columns == NULL)
      job->columns = g_steal_pointer(&values);
    else
      g_ptr_array_add(job->tails, encode_tail(job, values));
  }
  if (job->tails->len == 0) fail("stdin has no records");
}

/* As in generate.c. */
static void name_days(Job *job) {
  gint64 first = 0;
  ps_date_from_civil(2025, 11, 1, &first);
  job->days = g_ptr_array_new();
  for (int i = 0; i < job->n_days; i++) {
    GString *day = g_string_new(NULL);
    ps_date_append(first + i, day);
    g_ptr_array_add(job->days, g_string_free(day, FALSE));
  }
}

static void add_row(Writer *writer) {
  const Job *job = writer->job;
  gint64 record = g_rand_int_range(writer->rand, 0, job->n_records / job->n_writers);
  record = record * job->n_writers + writer->number;
  writer->n_changed += job->log[record] == 0;
  job->log[record] = g_rand_int_range(writer->rand, 0, (gint32)job->tails->len) + 1;

  const GString *tail = job->tails->pdata[job->log[record] - 1];
  const char *day = job->days->pdata[record * job->n_days / job->n_records];
  char key[64];
  GString *rows = writer->rows;
  if (job->url != NULL) {
    snprintf(key, sizeof key, "%s{\"trade_id\":%d,\"day\":\"%s\"", rows->len > 0 ? "," : "",
             (int)record + 1, day);
    g_string_append_c(g_string_append_len(g_string_append(rows, key), tail->str, (gssize)tail->len),
                      '}');
    return;
  }
  PsWriter wire = {.out = rows, .wire = PS_WIRE_BINARY};
  snprintf(key, sizeof key, "%d", (int)record + 1);
  ps_write_list(&wire, T_STRING, g_strv_length(job->columns));
  ps_write_string(&wire, key);
  ps_write_string(&wire, day);
  g_string_append_len(rows, tail->str, (gssize)tail->len);
}

static void write_arguments(gpointer data, G_GNUC_UNUSED PsCodec *codec, PsWriter *wire) {
  enum { REQUEST = 1, TABLE = 1, EDITS, REQUEST_ID, VERB = 1, COLUMNS, ROWS };
  const Writer *writer = data;
  const Job *job = writer->job;
  ps_write_struct(wire);
  ps_write_struct_field(wire, REQUEST);
  ps_write_string_field(wire, TABLE, job->table);
  ps_write_string_field(wire, REQUEST_ID, writer->request_id);
  ps_write_list_field(wire, EDITS, T_STRUCT, 1);
  ps_write_struct(wire);
  ps_write_i32_field(wire, VERB, PS_IDL_VERB_UPSERT);
  ps_write_list_field(wire, COLUMNS, T_STRING, g_strv_length(job->columns));
  for (char **column = job->columns; *column != NULL; column++) ps_write_string(wire, *column);
  ps_write_list_field(wire, ROWS, T_LIST, job->batch_records);
  g_string_append_len(wire->out, writer->rows->str, (gssize)writer->rows->len);
  while (wire->depth > 0) ps_write_struct_end(wire);
}

static gboolean read_result(gpointer data, PsCodec *codec, PsWireReader *reader, GError **error) {
  Writer *writer = data;
  writer->reply = ps_codec_read_rest(codec, reader, PS_IDL_TYPE_SELECTOR_WRITE_RESULT, error);
  return writer->reply != NULL;
}

/* Both return FALSE if the server asks for the batch to be sent again. */
static gboolean send_by_thrift(Writer *writer) {
  g_autoptr(GError) error = NULL;
  PsChannelCall call = {"write", PS_CALL_WRITE, write_arguments, read_result, writer};
  if (!ps_channel_run(writer->channel, &call, &error)) fail(error->message);
  ps_autounref PsIdlSelectorWriteResult *reply = g_steal_pointer(&writer->reply);
  if (reply->failure != NULL && !reply->failure->retryable) fail(reply->failure->message);
  if (reply->failure != NULL) return FALSE;
  if (reply->success->replaced != writer->job->batch_records) fail("a record was not replaced");
  return TRUE;
}

static gboolean send_by_http(const Writer *writer) {
  g_autoptr(SoupMessage) message = soup_message_new("POST", writer->job->url);
  char *json = g_strconcat("{\"request_id\":\"", writer->request_id, "\",\"upsert\":[",
                           writer->rows->str, "]}", NULL);
  g_autoptr(GBytes) body = g_bytes_new_take(json, strlen(json));
  soup_message_set_request_body_from_bytes(message, "application/json", body);
  g_autoptr(GError) error = NULL;
  g_autoptr(GBytes) bytes = soup_session_send_and_read(writer->session, message, NULL, &error);
  if (bytes == NULL) fail(error->message);
  if (soup_message_get_status(message) == SOUP_STATUS_SERVICE_UNAVAILABLE) return FALSE;
  g_autofree char *reply = g_strndup(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
  g_autofree char *wanted = g_strdup_printf("\"replaced\":%d,", writer->job->batch_records);
  if (strstr(reply, wanted) == NULL) fail(reply);
  return TRUE;
}

static void send_batch(Writer *writer) {
  g_string_truncate(writer->rows, 0);
  for (int i = 0; i < writer->job->batch_records; i++) add_row(writer);
  g_autofree char *request_id = writer->request_id = g_uuid_string_random();
  gint64 start_us = g_get_monotonic_time();
  while (!(writer->session != NULL ? send_by_http(writer) : send_by_thrift(writer))) {
    writer->n_retries++;
    g_usleep(RETRY_DELAY_US);
  }
  writer->slowest_us = MAX(writer->slowest_us, g_get_monotonic_time() - start_us);
  writer->n_sent += writer->job->batch_records;
}

static gpointer run_writer(gpointer data) {
  Writer *writer = data;
  const Job *job = writer->job;
  g_autoptr(GRand) rand = writer->rand = g_rand_new_with_seed(writer->number);
  g_autoptr(GString) rows = writer->rows = g_string_new(NULL);
  g_autoptr(GError) error = NULL;
  if (job->url != NULL)
    writer->session = soup_session_new_with_options("proxy-resolver", NULL, "timeout", 0, NULL);
  else if ((writer->channel = ps_channel_new(job->address, &error)) == NULL)
    fail(error->message);
  while (g_get_monotonic_time() < job->end_us ||
         writer->n_changed * job->n_writers < job->n_to_change)
    send_batch(writer);
  g_clear_object(&writer->session);
  g_clear_pointer(&writer->channel, ps_channel_free);
  return NULL;
}

static void run(Job *job) {
  g_autofree Writer *writers = g_new0(Writer, job->n_writers);
  gint64 start_us = g_get_monotonic_time(), n_sent = 0, n_retries = 0, slowest_us = 0;
  job->end_us = start_us + (gint64)(job->seconds * G_USEC_PER_SEC);
  for (int i = 0; i < job->n_writers; i++) {
    writers[i] = (Writer){.job = job, .number = i};
    writers[i].thread = g_thread_new("writer", run_writer, &writers[i]);
  }
  for (int i = 0; i < job->n_writers; i++) {
    g_thread_join(writers[i].thread);
    n_sent += writers[i].n_sent;
    n_retries += writers[i].n_retries;
    slowest_us = MAX(slowest_us, writers[i].slowest_us);
  }
  printf("%" G_GINT64_FORMAT " %" G_GINT64_FORMAT " %" G_GINT64_FORMAT " %" G_GINT64_FORMAT "\n",
         n_sent, g_get_monotonic_time() - start_us, slowest_us, n_retries);
}

int main(int argc, char **argv) {
  static Job job = {.table = "t", .n_days = 10, .n_writers = 2, .batch_records = 5000};
  const GOptionEntry options[] = {
      {"thrift", 0, 0, G_OPTION_ARG_STRING, &job.address, "The server", "HOST:PORT"},
      {"http", 0, 0, G_OPTION_ARG_STRING, &job.url, "Or the table's records there", "URL"},
      {"table", 0, 0, G_OPTION_ARG_STRING, &job.table, "Its name, for Thrift (t)", "NAME"},
      {"records", 0, 0, G_OPTION_ARG_INT, &job.n_records, "How many it has", "N"},
      {"days", 0, 0, G_OPTION_ARG_INT, &job.n_days, "Over how many days (10)", "N"},
      {"writers", 0, 0, G_OPTION_ARG_INT, &job.n_writers, "How many at once (2)", "N"},
      {"batch", 0, 0, G_OPTION_ARG_INT, &job.batch_records, "Records in each (5000)", "N"},
      {"seconds", 0, 0, G_OPTION_ARG_DOUBLE, &job.seconds, "Go on for this long", "S"},
      {"change", 0, 0, G_OPTION_ARG_INT, &job.n_to_change, "Or until so many have changed", "N"},
      {"log", 0, 0, G_OPTION_ARG_FILENAME, &job.log_path, "Where the outcome goes", "FILE"},
      G_OPTION_ENTRY_NULL,
  };
  g_autoptr(GOptionContext) context = g_option_context_new("< CSV");
  g_option_context_add_main_entries(context, options, NULL);
  if (!g_option_context_parse(context, &argc, &argv, NULL) || argc != 1 || job.log_path == NULL ||
      (job.address == NULL) == (job.url == NULL) || job.n_writers < 1 || job.n_days < 1 ||
      job.batch_records < 1 || job.n_records < job.n_writers || job.n_to_change > job.n_records / 2)
    fail(g_option_context_get_help(context, TRUE, NULL));
  read_lines(&job);
  name_days(&job);
  job.log = g_new0(guint32, job.n_records);
  run(&job);
  g_autoptr(GError) error = NULL;
  if (!g_file_set_contents(job.log_path, (char *)job.log, (gssize)(job.n_records * sizeof *job.log),
                           &error))
    fail(error->message);
  return fflush(stdout) != 0;
}
