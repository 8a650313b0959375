/* The handles, and what is known of the brokers' health. */
#include <gio/gio.h>
#include <syslog.h>

#include "server/access/ps-secret.h"
#include "server/kafka/ps-kafka-private.h"
#include "storage/value/ps-event.h"

#define LONGEST_WAIT_MS 2000
#define PAUSE_US (50 * G_TIME_SPAN_MILLISECOND)

static const PsKafkaSetting common_settings[] = {
    {"client.id", "promsel"},
    {"allow.auto.create.topics", "false"},
    {"socket.nagle.disable", "true"},
    {"socket.keepalive.enable", "true"},
    {"socket.timeout.ms", "8000"}, /* until then, a frozen leader is not left for its successor */
    {"reconnect.backoff.ms", "50"},
    {"reconnect.backoff.max.ms", "500"},
    {"topic.metadata.refresh.fast.interval.ms", "50"},
    /* Also how soon a client that has been told "no such topic" asks again. */
    {"topic.metadata.refresh.interval.ms", "10000"},
    {0},
};

/* librdkafka repeats itself at every try. What matters also comes as an event or a failed call. */
static void on_log(const rd_kafka_t *handle G_GNUC_UNUSED, int level,
                   const char *facility G_GNUC_UNUSED, const char *text) {
  if (level <= LOG_CRIT) ps_tell(PS_ALARM, "kafka_trouble", "Kafka client: %s", text);
}

static void note_trouble(PsKafka *self, rd_kafka_event_t *event) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);
  self->is_answering = FALSE;
  if (rd_kafka_event_error(event) == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) return; /* says not why */
  g_free(self->trouble);
  self->trouble = g_strdup(rd_kafka_event_error_string(event));
}

/* Runs on a thread of librdkafka's. */
static void on_event(rd_kafka_t *handle G_GNUC_UNUSED, rd_kafka_event_t *event, void *data) {
  if (rd_kafka_event_type(event) == RD_KAFKA_EVENT_ERROR) note_trouble(data, event);
  if (rd_kafka_event_type(event) == RD_KAFKA_EVENT_DR) {
    for (const rd_kafka_message_t *report; (report = rd_kafka_event_message_next(event)) != NULL;)
      ps_kafka_deliver(data, report);
  }
  rd_kafka_event_destroy(event);
}

static void configure(rd_kafka_conf_t *conf, const PsKafkaSetting *settings) {
  char reason[256];
  for (; settings != NULL && settings->name != NULL; settings++) {
    if (rd_kafka_conf_set(conf, settings->name, settings->value, reason, sizeof reason) !=
        RD_KAFKA_CONF_OK)
      g_error("librdkafka refuses a setting: %s", reason);
  }
}

PsKafkaClient *ps_kafka_client_new(PsKafka *self, rd_kafka_type_t type,
                                   const PsKafkaSetting *settings, GError **error) {
  rd_kafka_conf_t *conf = rd_kafka_conf_new();
  configure(conf, (PsKafkaSetting[]){{"bootstrap.servers", self->brokers}, {0}});
  configure(conf, common_settings);
  configure(conf, settings);
  for (char **pair = self->security; pair != NULL && *pair != NULL; pair += 2)
    configure(conf, (PsKafkaSetting[]){{pair[0], pair[1]}, {0}});
  rd_kafka_conf_set_opaque(conf, self);
  rd_kafka_conf_set_log_cb(conf, on_log);
  rd_kafka_conf_set_events(
      conf, RD_KAFKA_EVENT_ERROR | (type == RD_KAFKA_PRODUCER ? RD_KAFKA_EVENT_DR : 0));
  rd_kafka_conf_set_background_event_cb(conf, on_event);

  char reason[256];
  rd_kafka_t *handle = rd_kafka_new(type, conf, reason, sizeof reason);
  if (handle == NULL) {
    rd_kafka_conf_destroy(conf);
    ps_set_error(error, PS_ERROR_UNAVAILABLE,
                 "cannot start a Kafka client: %s; check the files that --kafka-config names",
                 reason);
    return NULL;
  }
  PsKafkaClient *client = g_atomic_rc_box_new0(PsKafkaClient);
  client->handle = handle;
  g_autoptr(rd_kafka_queue_t) events = rd_kafka_queue_get_main(client->handle);
  g_autoptr(rd_kafka_queue_t) background = rd_kafka_queue_get_background(client->handle);
  rd_kafka_queue_forward(events, background);
  client->topic = rd_kafka_topic_new(client->handle, self->topic.name, NULL);
  return client;
}

PsKafkaClient *ps_kafka_client_ref(PsKafkaClient *client) {
  return g_atomic_rc_box_acquire(client);
}

static void close_client(gpointer data) {
  PsKafkaClient *client = data;
  if (rd_kafka_type(client->handle) == RD_KAFKA_PRODUCER) {
    /* Abandoned appends are freed by their reports, which the purge brings about at once. */
    rd_kafka_purge(client->handle, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
    rd_kafka_flush(client->handle, LONGEST_WAIT_MS);
  }
  rd_kafka_topic_destroy(client->topic);
  rd_kafka_destroy(client->handle);
}

void ps_kafka_client_unref(PsKafkaClient *client) {
  g_atomic_rc_box_release_full(client, close_client);
}

static gboolean is_host_and_port(const char *text) {
  g_autoptr(GSocketConnectable) address = g_network_address_parse(text, 0, NULL);
  return address != NULL && strpbrk(text, "/ @") == NULL && text[0] != ':' &&
         g_network_address_get_port(G_NETWORK_ADDRESS(address)) != 0;
}

gboolean ps_kafka_check_brokers(const char *brokers, GError **error) {
  g_auto(GStrv) each = g_strsplit(brokers, ",", -1);
  gboolean is_valid = each[0] != NULL;
  for (gsize i = 0; is_valid && each[i] != NULL; i++) is_valid = is_host_and_port(each[i]);
  g_autofree char *shown = ps_secret_hide_in_address(brokers);
  if (!is_valid)
    ps_set_error(error, PS_ERROR_USAGE,
                 "\"%s\" is not a list of Kafka brokers; write HOST:PORT,HOST:PORT", shown);
  return is_valid;
}

PsKafka *ps_kafka_new(const char *brokers, GStrv security, const PsKafkaTopic *topic,
                      GError **error) {
  if (!ps_kafka_check_brokers(brokers, error)) return NULL;
  g_autoptr(PsKafka) self = g_new0(PsKafka, 1);
  self->brokers = g_strdup(brokers);
  self->security = g_strdupv(security);
  self->topic = *topic;
  self->topic.name = g_strdup(topic->name);
  self->appends = g_hash_table_new(NULL, NULL);
  g_mutex_init(&self->lock);
  g_cond_init(&self->looked_up);
  /* Not a producer, whose mere questions can make a broker create the topic. */
  self->asker = ps_kafka_client_new(self, RD_KAFKA_CONSUMER, NULL, error);
  if (self->asker != NULL) self->consumer = ps_kafka_consumer_new(self, error);
  return self->consumer != NULL ? g_steal_pointer(&self) : NULL;
}

void ps_kafka_interrupt(PsKafka *self) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);
  self->is_interrupted = TRUE;
  g_cond_broadcast(&self->looked_up);
  ps_kafka_wake_appends(self);
}

void ps_kafka_free(PsKafka *self) {
  if (self == NULL) return;
  g_clear_pointer(&self->producer, ps_kafka_client_unref);
  g_clear_pointer(&self->consumer, ps_kafka_client_unref);
  g_clear_pointer(&self->asker, ps_kafka_client_unref);
  ps_kafka_drop_lookup(self);
  g_hash_table_unref(self->appends);
  g_cond_clear(&self->looked_up);
  g_mutex_clear(&self->lock);
  g_free(self->trouble);
  g_free((char *)self->topic.name);
  g_strfreev(self->security);
  g_free(self->brokers);
  g_free(self);
}

int ps_kafka_patience_ms(PsKafka *self, gint64 deadline_us) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);
  gint64 left_ms = (deadline_us - g_get_monotonic_time()) / G_TIME_SPAN_MILLISECOND;
  return self->is_interrupted ? 0 : (int)CLAMP(left_ms, 0, LONGEST_WAIT_MS);
}

gboolean ps_kafka_pause(PsKafka *self, gint64 deadline_us) {
  if (ps_kafka_patience_ms(self, deadline_us - PAUSE_US) == 0) return FALSE;
  g_usleep(PAUSE_US);
  return TRUE;
}

void ps_kafka_note_answer(PsKafka *self) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);
  if (self->is_reported) ps_tell(PS_INFO, "kafka_back", "in touch with Kafka again");
  self->is_reported = self->lacks_topic = FALSE;
  self->is_answering = TRUE;
  g_clear_pointer(&self->trouble, g_free);
}

static gboolean is_for_lack_of_topic(rd_kafka_resp_err_t cause) {
  return cause == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART ||
         cause == RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION || cause == RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC;
}

gboolean ps_kafka_lacks_topic(PsKafka *self) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);
  return self->lacks_topic;
}

static char *describe_failure(const PsKafka *self, rd_kafka_resp_err_t cause) {
  if (self->is_interrupted) return g_strdup("this server is stopping; try another");
  if (is_for_lack_of_topic(cause))
    return g_strdup_printf(
        "Kafka at %s lacks the topic \"%s\" or a partition of it; check that "
        "these are the cluster's brokers",
        self->brokers, self->topic.name);
  return g_strdup_printf("Kafka at %s does not answer (%s); check its brokers and try again",
                         self->brokers,
                         self->trouble != NULL ? self->trouble : rd_kafka_err2str(cause));
}

gboolean ps_kafka_give_up(PsKafka *self, PsError code, rd_kafka_resp_err_t cause, GError **error) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self->lock);
  g_autofree char *message = describe_failure(self, cause);
  if (!self->is_reported && !self->is_interrupted) ps_tell(PS_WARNING, "kafka_lost", "%s", message);
  self->is_reported = TRUE;
  self->lacks_topic |= is_for_lack_of_topic(cause); /* a later time-out does not bring it back */
  self->is_answering = FALSE;
  return ps_fail(error, code, "%s%s",
                 code == PS_ERROR_IN_DOUBT ? "the write may or may not take effect: " : "",
                 message);
}
