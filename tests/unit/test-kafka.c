/* The Kafka client, against a real broker that the tests share. */
#include <librdkafka/rdkafka.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "assertions.h"
#include "etcd-server.h"
#include "server/kafka/ps-kafka.h"

#define N_PARTITIONS 3
#define MAX_RECORD_BYTES (70 << 20)
#define N_WRITERS 6
#define N_EACH 100

static struct {
  Scratch *folder;
  char *url, *controller_url;
  const char *address;
  GSubprocess *process;
} broker;

static gint64 after_ms(gint64 ms) {
  return g_get_monotonic_time() + ms * G_TIME_SPAN_MILLISECOND;
}

#define PATIENTLY after_ms(90000) /* only so that a hang ends */
#define BRIEFLY after_ms(300)

static void die_with_parent(G_GNUC_UNUSED gpointer data) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
}

/* Does not wait for it: clients must. */
static void start_broker(void) {
  const char *jars = g_getenv("PROMSEL_KAFKA");
  if (jars == NULL) jars = SOURCE_DIR "/build/venv/kafka";
  if (!g_file_test(jars, G_FILE_TEST_IS_DIR))
    g_error("Kafka is not in %s; run `make test`, or set PROMSEL_KAFKA to VENV/kafka", jars);
  g_autoptr(GSubprocessLauncher) launcher = g_subprocess_launcher_new(
      G_SUBPROCESS_FLAGS_STDOUT_SILENCE | G_SUBPROCESS_FLAGS_STDERR_MERGE);
  g_subprocess_launcher_set_child_setup(launcher, die_with_parent, NULL, NULL);
  broker.process = g_subprocess_launcher_spawn(
      launcher, NULL, SOURCE_DIR "/scripts/kafka.sh", jars, broker.folder, broker.address,
      strrchr(broker.controller_url, ':') + 1, "auto.create.topics.enable=true", NULL);
  g_assert_nonnull(broker.process);
}

static void kill_broker(void) {
  g_subprocess_force_exit(broker.process);
  g_subprocess_wait(broker.process, NULL, NULL);
  g_clear_object(&broker.process);
}

static void signal_broker(int number, int awaited_state) {
  pid_t pid = (pid_t)g_ascii_strtoll(g_subprocess_get_identifier(broker.process), NULL, 10);
  siginfo_t info;
  kill(pid, number);
  waitid(P_PID, (id_t)pid, &info, awaited_state);
}

static PsKafka *open_topic(const char *name, guint n_partitions, gsize max_record_bytes) {
  return ps_kafka_new(broker.address, NULL,
                      &(PsKafkaTopic){name, n_partitions, max_record_bytes, 0}, NULL);
}

static PsKafka *new_topic(const char *name) {
  PsKafka *kafka = open_topic(name, N_PARTITIONS, MAX_RECORD_BYTES);
  g_autoptr(GError) error = NULL;
  ps_kafka_prepare(kafka, PATIENTLY, &error);
  g_assert_no_error(error);
  return kafka;
}

/* Returns: its offset, or -1. */
static gint64 try_append(PsKafka *kafka, guint partition, const char *text, gint64 deadline_us,
                         GError **error) {
  g_autoptr(GBytes) record = g_bytes_new(text, strlen(text) + 1);
  gint64 offset = -1;
  ps_kafka_append(kafka, partition, record, deadline_us, &offset, error);
  return offset;
}

static gint64 append(PsKafka *kafka, guint partition, const char *text) {
  g_autoptr(GError) error = NULL;
  gint64 offset = try_append(kafka, partition, text, PATIENTLY, &error);
  g_assert_no_error(error);
  return offset;
}

static gint64 end_of(PsKafka *kafka, guint partition) {
  gint64 end;
  g_assert_true(ps_kafka_ends(kafka, &partition, 1, PATIENTLY, &end, NULL));
  return end;
}

/* A NULL @text expects to be told that the offset is missing. */
static void expect(PsKafkaFollower *follower, guint partition, gint64 offset, const char *text) {
  PsKafkaEvent event;
  g_assert_true(ps_kafka_next(follower, PATIENTLY, &event));
  g_autoptr(GBytes) record = event.record;
  g_assert_cmpuint(event.partition, ==, partition);
  g_assert_cmpint(event.offset, ==, offset);
  g_assert_cmpstr(record != NULL ? g_bytes_get_data(record, NULL) : NULL, ==, text);
}

static void test_brokers_are_hosts_with_ports(void) {
  g_assert_true(ps_kafka_check_brokers("a:9092,10.0.0.1:1,[::1]:9092", NULL));
  const char *const wrong[] = {"", "a", "a:", ":1", "a:1,", "a:x", "http://a:1", "a:1, b:1"};
  for (gsize i = 0; i < G_N_ELEMENTS(wrong); i++) {
    g_autoptr(GError) error = NULL;
    g_assert_false(ps_kafka_check_brokers(wrong[i], &error));
    assert_says(error, PS_ERROR_USAGE, "write HOST:PORT");
  }
}

static void test_only_prepare_creates_the_topic(void) {
  g_autoptr(PsKafka) other = new_topic("once-the-broker-is-up");
  g_autoptr(PsKafka) kafka = open_topic("late", N_PARTITIONS, 100);
  g_autoptr(PsKafkaFollower) follower = ps_kafka_follower_new(kafka);
  g_autoptr(GError) error = NULL;
  ps_kafka_follow(follower, 1, 0);
  try_append(kafka, 1, "early", BRIEFLY, &error);
  assert_says(error, PS_ERROR_UNAVAILABLE, broker.address);
  g_autoptr(PsKafka) creator = new_topic("late");
  g_assert_true(ps_kafka_prepare(kafka, PATIENTLY, NULL));
  g_assert_cmpint(append(kafka, 1, "first"), ==, 0);
  expect(follower, 1, 0, "first");
}

static void create_as_an_operator(const char *name, const char *value) {
  rd_kafka_conf_t *conf = rd_kafka_conf_new();
  rd_kafka_conf_set(conf, "bootstrap.servers", broker.address, NULL, 0);
  rd_kafka_t *handle = rd_kafka_new(RD_KAFKA_PRODUCER, conf, NULL, 0);
  rd_kafka_queue_t *queue = rd_kafka_queue_new(handle);
  rd_kafka_NewTopic_t *topic = rd_kafka_NewTopic_new(name, N_PARTITIONS, 1, NULL, 0);
  rd_kafka_NewTopic_set_config(topic, name, value);
  rd_kafka_CreateTopics(handle, &topic, 1, NULL, queue);
  rd_kafka_event_destroy(rd_kafka_queue_poll(queue, -1));
  rd_kafka_NewTopic_destroy(topic);
  rd_kafka_queue_destroy(queue);
  rd_kafka_destroy(handle);
}

static void test_a_topic_that_could_lose_records_is_refused(void) {
  g_autoptr(PsKafka) sound = new_topic("sound");
  g_autoptr(PsKafka) wider = open_topic("sound", N_PARTITIONS + 1, 100);
  g_autoptr(GError) error = NULL;
  g_assert_false(ps_kafka_prepare(wider, PATIENTLY, &error));
  assert_says(error, PS_ERROR_USAGE, "has 3 partitions, not 4");

  const char *const cases[][3] = {
      {"cleanup.policy", "compact,delete", "--add-config cleanup.policy=delete"},
      {"unclean.leader.election.enable", "true", "election.enable=false"},
      {"max.message.bytes", "100000", "--add-config max.message.bytes=101024"},
  };
  for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
    create_as_an_operator(cases[i][0], cases[i][1]);
    g_autoptr(PsKafka) kafka = open_topic(cases[i][0], N_PARTITIONS, 100000);
    g_assert_false(ps_kafka_prepare(kafka, PATIENTLY, &error));
    assert_says(error, PS_ERROR_USAGE, cases[i][2]);
  }
}

typedef struct {
  PsKafka *kafka;
  guint number;
  gint64 offsets[N_EACH];
} Writer;

static gpointer write_and_look_up(gpointer data) {
  Writer *writer = data;
  for (guint i = 0; i < N_EACH; i++) {
    g_autofree char *text = g_strdup_printf("%u %u", writer->number, i);
    writer->offsets[i] = append(writer->kafka, i % N_PARTITIONS, text);
    g_assert_cmpint(end_of(writer->kafka, i % N_PARTITIONS), >, writer->offsets[i]);
  }
  return NULL;
}

static void test_threads_append_and_see_their_records_in_the_ends(void) {
  g_autoptr(PsKafka) kafka = new_topic("threads");
  Writer writers[N_WRITERS];
  GThread *threads[N_WRITERS];
  for (guint i = 0; i < N_WRITERS; i++) {
    writers[i] = (Writer){.kafka = kafka, .number = i};
    threads[i] = g_thread_new("writer", write_and_look_up, &writers[i]);
  }
  for (guint i = 0; i < N_WRITERS; i++) g_thread_join(threads[i]);

  gint64 ends[N_PARTITIONS];
  g_assert_true(ps_kafka_ends(kafka, (guint[]){2, 0, 1}, N_PARTITIONS, PATIENTLY, ends, NULL));
  g_assert_cmpmem(ends, sizeof ends, ((gint64[]){198, 204, 198}), sizeof ends);
  g_autoptr(PsKafkaFollower) follower = ps_kafka_follower_new(kafka);
  for (guint i = 0; i < N_PARTITIONS; i++) ps_kafka_follow(follower, i, 0);
  for (guint n = 0; n < N_WRITERS * N_EACH; n++) {
    PsKafkaEvent event;
    g_assert_true(ps_kafka_next(follower, PATIENTLY, &event));
    g_autoptr(GBytes) record = event.record;
    char *rest;
    guint64 number = g_ascii_strtoull(g_bytes_get_data(record, NULL), &rest, 10);
    guint64 i = g_ascii_strtoull(rest, NULL, 10);
    g_assert_cmpuint(event.partition, ==, i % N_PARTITIONS);
    g_assert_cmpint(event.offset, ==, writers[number].offsets[i]);
  }
}

static void test_the_largest_record_comes_back(void) {
  g_autoptr(PsKafka) kafka = new_topic("large");
  guint8 *data = g_malloc(MAX_RECORD_BYTES + 1);
  for (gsize i = 0; i <= MAX_RECORD_BYTES; i++) data[i] = (guint8)(i % 251);
  g_autoptr(GBytes) too_large = g_bytes_new_take(data, MAX_RECORD_BYTES + 1);
  g_autoptr(GBytes) largest = g_bytes_new_from_bytes(too_large, 0, MAX_RECORD_BYTES);
  g_autoptr(GError) error = NULL;
  gint64 offset;
  g_assert_false(ps_kafka_append(kafka, 0, too_large, PATIENTLY, &offset, &error));
  assert_says(error, PS_ERROR_LIMIT, "split it");
  g_assert_true(ps_kafka_append(kafka, 0, largest, PATIENTLY, &offset, NULL));

  g_autoptr(PsKafkaFollower) follower = ps_kafka_follower_new(kafka);
  ps_kafka_follow(follower, 0, 0);
  PsKafkaEvent event;
  g_assert_true(ps_kafka_next(follower, PATIENTLY, &event));
  g_assert_true(g_bytes_equal(event.record, largest));
  g_bytes_unref(event.record);
}

static void test_a_follower_moves_and_hands_over(void) {
  g_autoptr(PsKafka) kafka = new_topic("moves");
  for (guint i = 0; i < 2; i++) {
    append(kafka, i, "a");
    append(kafka, i, "b");
    append(kafka, i, "c");
  }
  g_autoptr(PsKafkaFollower) first = ps_kafka_follower_new(kafka);
  g_autoptr(PsKafkaFollower) second = ps_kafka_follower_new(kafka);
  ps_kafka_follow(first, 0, 1);
  expect(first, 0, 1, "b");
  ps_kafka_follow(first, 0, 0);
  expect(first, 0, 0, "a");
  ps_kafka_unfollow(first, 0);
  ps_kafka_follow(first, 1, 2);
  ps_kafka_follow(second, 0, 3);
  append(kafka, 0, "d");
  expect(first, 1, 2, "c");
  expect(second, 0, 3, "d");

  PsKafkaEvent event;
  g_assert_false(ps_kafka_next(first, 0, &event));
  ps_kafka_follower_wake(first);
  g_assert_false(ps_kafka_next(first, G_MAXINT64, &event));
}

static void test_a_missing_offset_is_told_and_never_skipped(void) {
  g_autoptr(PsKafka) kafka = new_topic("trimmed");
  append(kafka, 0, "a");
  append(kafka, 0, "b");
  append(kafka, 0, "c");
  g_autoptr(GError) error = NULL;
  g_assert_false(ps_kafka_trim(kafka, 0, 4, PATIENTLY, &error));
  assert_says(error, PS_ERROR_USAGE, "past its end");
  g_assert_true(ps_kafka_trim(kafka, 0, 2, PATIENTLY, NULL));
  g_assert_true(ps_kafka_trim(kafka, 0, 1, PATIENTLY, NULL));
  gint64 start;
  g_assert_true(ps_kafka_start(kafka, 0, PATIENTLY, &start, NULL));
  g_assert_cmpint(start, ==, 2);

  g_autoptr(PsKafkaFollower) follower = ps_kafka_follower_new(kafka);
  ps_kafka_follow(follower, 0, 1);
  expect(follower, 0, 1, NULL);
  ps_kafka_follow(follower, 0, 4);
  expect(follower, 0, 4, NULL);
  ps_kafka_follow(follower, 0, 2);
  expect(follower, 0, 2, "c");
}

static void test_a_frozen_broker_leaves_one_write_in_doubt(void) {
  g_autoptr(PsKafka) kafka = new_topic("frozen");
  PsKafka *closing = new_topic("frozen");
  g_autoptr(PsKafkaFollower) follower = ps_kafka_follower_new(kafka);
  g_autoptr(GError) error = NULL;
  ps_kafka_follow(follower, 0, 0);
  append(kafka, 0, "before");
  append(closing, 1, "before");

  signal_broker(SIGSTOP, WSTOPPED);
  try_append(kafka, 0, "late", BRIEFLY, &error);
  assert_says(error, PS_ERROR_IN_DOUBT, "may or may not");
  try_append(kafka, 0, "never", BRIEFLY, &error);
  assert_says(error, PS_ERROR_UNAVAILABLE, "does not answer");
  g_assert_false(ps_kafka_prepare(kafka, BRIEFLY, &error));
  assert_says(error, PS_ERROR_UNAVAILABLE, "does not answer");
  g_assert_false(ps_kafka_trim(kafka, 2, 0, BRIEFLY, &error));
  assert_says(error, PS_ERROR_UNAVAILABLE, "does not answer");
  try_append(closing, 1, "abandoned", BRIEFLY, NULL);
  ps_kafka_interrupt(closing);
  try_append(closing, 1, "never", G_MAXINT64, &error);
  assert_says(error, PS_ERROR_UNAVAILABLE, "stopping");
  ps_kafka_free(closing);
  signal_broker(SIGCONT, WCONTINUED);

  expect(follower, 0, 0, "before");
  expect(follower, 0, 1, "late");
  g_assert_cmpint(append(kafka, 0, "after"), ==, 2);
  expect(follower, 0, 2, "after");
}

static void test_clients_ride_out_a_crash(void) {
  g_autoptr(PsKafka) kafka = new_topic("crash");
  g_autoptr(PsKafkaFollower) follower = ps_kafka_follower_new(kafka);
  g_autoptr(GError) error = NULL;
  ps_kafka_follow(follower, 0, 0);
  append(kafka, 0, "before");
  expect(follower, 0, 0, "before");

  kill_broker();
  gint64 end;
  g_assert_false(ps_kafka_ends(kafka, (guint[]){0}, 1, BRIEFLY, &end, &error));
  assert_says(error, PS_ERROR_UNAVAILABLE, broker.address);
  try_append(kafka, 0, "never", BRIEFLY, &error);
  assert_says(error, PS_ERROR_UNAVAILABLE, broker.address);
  start_broker();

  g_assert_cmpint(end_of(kafka, 0), ==, 1);
  g_assert_cmpint(append(kafka, 0, "after"), ==, 1);
  expect(follower, 0, 1, "after");
}

static void test_a_key_that_has_gone_is_an_error(void) {
  char *security[] = {"security.protocol", "ssl", "ssl.key.location", "/gone/key.pem", NULL};
  g_autoptr(GError) error = NULL;
  g_assert_null(ps_kafka_new(broker.address, security, &(PsKafkaTopic){"t", 1, 100, 0}, &error));
  assert_says(error, PS_ERROR_UNAVAILABLE, "--kafka-config");
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  g_test_add_func("/kafka/brokers", test_brokers_are_hosts_with_ports);
  g_test_add_func("/kafka/gone-key", test_a_key_that_has_gone_is_an_error);
  g_test_add_func("/kafka/creation", test_only_prepare_creates_the_topic);
  g_test_add_func("/kafka/settings", test_a_topic_that_could_lose_records_is_refused);
  g_test_add_func("/kafka/threads", test_threads_append_and_see_their_records_in_the_ends);
  g_test_add_func("/kafka/largest", test_the_largest_record_comes_back);
  g_test_add_func("/kafka/moves", test_a_follower_moves_and_hands_over);
  g_test_add_func("/kafka/missing", test_a_missing_offset_is_told_and_never_skipped);
  g_test_add_func("/kafka/frozen", test_a_frozen_broker_leaves_one_write_in_doubt);
  g_test_add_func("/kafka/crash", test_clients_ride_out_a_crash);

  g_autoptr(Scratch) folder = broker.folder = scratch_new();
  g_autoptr(GSocket) port = reserve_port(&broker.url);
  g_autoptr(GSocket) controller_port = reserve_port(&broker.controller_url);
  broker.address = broker.url + strlen("http://");
  start_broker();
  int status = g_test_run();
  kill_broker();
  return status;
}
