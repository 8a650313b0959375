/* Creating, checking and trimming the topic. Each is safe to repeat, and so is simply tried again
 * until it works, is refused for good, or runs out of time. */
#include "server/kafka/ps-kafka-private.h"

#define MOST_COPIES 3
#define POLL_MS 100

typedef const rd_kafka_metadata_t Metadata;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Metadata, rd_kafka_metadata_destroy)

/* One try. It sets @error only for a failure that another would not mend. */
typedef rd_kafka_resp_err_t (*Attempt)(PsKafka *self, gconstpointer data, gint64 deadline_us,
                                       GError **error);

static gboolean persist(PsKafka *self, Attempt attempt, gconstpointer data, gint64 deadline_us,
                        GError **error) {
  for (;;) {
    GError *refusal = NULL;
    rd_kafka_resp_err_t outcome = attempt(self, data, deadline_us, &refusal);
    if (refusal != NULL) {
      g_propagate_error(error, refusal);
      return FALSE;
    }
    if (outcome == RD_KAFKA_RESP_ERR_NO_ERROR) return TRUE;
    if (!ps_kafka_pause(self, deadline_us))
      return ps_kafka_give_up(self, PS_ERROR_UNAVAILABLE, outcome, error);
  }
}

/* Sets @reply to the one that comes to @queue. */
static rd_kafka_resp_err_t await_reply(PsKafka *self, rd_kafka_queue_t *queue, gint64 deadline_us,
                                       rd_kafka_event_t **reply) {
  for (int patience_ms; (patience_ms = ps_kafka_patience_ms(self, deadline_us)) > 0;) {
    *reply = rd_kafka_queue_poll(queue, MIN(patience_ms, POLL_MS));
    if (*reply != NULL) return rd_kafka_event_error(*reply);
  }
  return RD_KAFKA_RESP_ERR__TIMED_OUT;
}

/* With fewer, one broker's loss could take an acknowledged record with it. */
static int copies_to_acknowledge(int n_copies) {
  return MIN(n_copies, 2);
}

static gint64 message_bytes(const PsKafka *self) {
  return (gint64)self->topic.max_record_bytes + PS_KAFKA_FRAMING_BYTES;
}

static void set_number(rd_kafka_NewTopic_t *topic, const char *name, gint64 number) {
  g_autofree char *text = g_strdup_printf("%" G_GINT64_FORMAT, number);
  rd_kafka_NewTopic_set_config(topic, name, text);
}

static void request_creation(PsKafka *self, int n_copies, rd_kafka_queue_t *queue) {
  rd_kafka_NewTopic_t *topic =
      rd_kafka_NewTopic_new(self->topic.name, (int)self->topic.n_partitions, n_copies, NULL, 0);
  rd_kafka_NewTopic_set_config(topic, "cleanup.policy", "delete");
  rd_kafka_NewTopic_set_config(topic, "unclean.leader.election.enable", "false");
  rd_kafka_NewTopic_set_config(topic, "message.timestamp.type", "LogAppendTime");
  /* Kafka leaves it to its other copies to outlast a power cut. */
  if (n_copies == 1) set_number(topic, "flush.messages", 1);
  set_number(topic, "segment.ms", G_TIME_SPAN_HOUR / 1000);
  set_number(topic, "min.insync.replicas", copies_to_acknowledge(n_copies));
  set_number(topic, "max.message.bytes", message_bytes(self));
  /* Trimming frees only whole segments, which are 1 GiB by default. */
  set_number(topic, "segment.bytes", MAX(message_bytes(self), 128 << 20));
  set_number(topic, "retention.ms", self->topic.retention_ms > 0 ? self->topic.retention_ms : -1);
  set_number(topic, "retention.bytes", -1);
  rd_kafka_CreateTopics(self->asker->handle, &topic, 1, NULL, queue);
  rd_kafka_NewTopic_destroy(topic);
}

/* Never succeeds: the next try finds the topic, ours or a rival's, and checks it. */
static rd_kafka_resp_err_t create(PsKafka *self, int n_brokers, gint64 deadline_us,
                                  GError **error) {
  g_autoptr(rd_kafka_queue_t) queue = rd_kafka_queue_new(self->asker->handle);
  g_autoptr(rd_kafka_event_t) reply = NULL;
  request_creation(self, CLAMP(n_brokers, 1, MOST_COPIES), queue);
  rd_kafka_resp_err_t outcome = await_reply(self, queue, deadline_us, &reply);
  if (outcome != RD_KAFKA_RESP_ERR_NO_ERROR) return outcome;
  size_t n_results;
  const rd_kafka_topic_result_t *result = rd_kafka_CreateTopics_result_topics(reply, &n_results)[0];
  outcome = rd_kafka_topic_result_error(result);
  if (outcome == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED ||
      outcome == RD_KAFKA_RESP_ERR_POLICY_VIOLATION ||
      outcome == RD_KAFKA_RESP_ERR_INVALID_CONFIG || outcome == RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION)
    ps_set_error(
        error, PS_ERROR_USAGE,
        "Kafka refuses to create the topic \"%s\" (%s); create it with kafka-topics.sh and "
        "--partitions %u",
        self->topic.name, rd_kafka_topic_result_error_string(result), self->topic.n_partitions);
  return outcome != RD_KAFKA_RESP_ERR_NO_ERROR ? outcome : RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
}

typedef struct {
  const char *name;
  const char *text; /* what it must be, or NULL for a number */
  gint64 least;
  const char *risk;
} Rule;

static gboolean check_rule(const PsKafka *self, const Rule *rule, const char *value,
                           GError **error) {
  if (rule->text != NULL ? g_str_equal(value, rule->text)
                         : g_ascii_strtoll(value, NULL, 10) >= rule->least)
    return TRUE;
  g_autofree char *least = g_strdup_printf("%" G_GINT64_FORMAT, rule->least);
  return ps_fail(error, PS_ERROR_USAGE,
                 "the Kafka topic \"%s\" has %s=%s, which %s; run kafka-configs.sh "
                 "--bootstrap-server %s --alter --topic %s --add-config %s=%s",
                 self->topic.name, rule->name, value, rule->risk, self->brokers, self->topic.name,
                 rule->name, rule->text != NULL ? rule->text : least);
}

static void check_rules(const PsKafka *self, const rd_kafka_ConfigResource_t *resource,
                        int n_copies, GError **error) {
  const Rule rules[] = {
      {"cleanup.policy", "delete", 0, "drops records from the middle of the log"},
      {"unclean.leader.election.enable", "false", 0, "can lose acknowledged writes"},
      {"min.insync.replicas", NULL, copies_to_acknowledge(n_copies),
       "can lose acknowledged writes"},
      {"max.message.bytes", NULL, message_bytes(self), "is less than the largest write"},
      {"segment.bytes", NULL, message_bytes(self), "is less than the largest write"},
      {"message.timestamp.type", "LogAppendTime", 0, "dates writes by many clocks"},
  };
  size_t n_entries;
  const rd_kafka_ConfigEntry_t **entries = rd_kafka_ConfigResource_configs(resource, &n_entries);
  for (gsize r = 0; r < G_N_ELEMENTS(rules); r++) {
    for (gsize e = 0; e < n_entries; e++) {
      const char *value = rd_kafka_ConfigEntry_value(entries[e]);
      if (value != NULL && g_str_equal(rd_kafka_ConfigEntry_name(entries[e]), rules[r].name) &&
          !check_rule(self, &rules[r], value, error))
        return;
    }
  }
}

static rd_kafka_resp_err_t check_settings(PsKafka *self, int n_copies, gint64 deadline_us,
                                          GError **error) {
  g_autoptr(rd_kafka_queue_t) queue = rd_kafka_queue_new(self->asker->handle);
  g_autoptr(rd_kafka_event_t) reply = NULL;
  rd_kafka_ConfigResource_t *topic =
      rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, self->topic.name);
  rd_kafka_DescribeConfigs(self->asker->handle, &topic, 1, NULL, queue);
  rd_kafka_ConfigResource_destroy(topic);
  rd_kafka_resp_err_t outcome = await_reply(self, queue, deadline_us, &reply);
  if (outcome != RD_KAFKA_RESP_ERR_NO_ERROR) return outcome;
  size_t n_results;
  const rd_kafka_ConfigResource_t *result =
      rd_kafka_DescribeConfigs_result_resources(reply, &n_results)[0];
  check_rules(self, result, n_copies, error);
  return rd_kafka_ConfigResource_error(result);
}

static rd_kafka_resp_err_t try_prepare(PsKafka *self, gconstpointer creates, gint64 deadline_us,
                                       GError **error) {
  g_autoptr(Metadata) metadata = NULL;
  rd_kafka_resp_err_t outcome =
      rd_kafka_metadata(self->asker->handle, FALSE, self->asker->topic, &metadata,
                        ps_kafka_patience_ms(self, deadline_us));
  if (outcome != RD_KAFKA_RESP_ERR_NO_ERROR) return outcome;
  /* A broker that is starting may list nothing yet. */
  if (metadata->topic_cnt == 0 || metadata->broker_cnt == 0)
    return RD_KAFKA_RESP_ERR_BROKER_NOT_AVAILABLE;
  const rd_kafka_metadata_topic_t *topic = &metadata->topics[0];
  if (topic->err == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART && *(const gboolean *)creates)
    return create(self, metadata->broker_cnt, deadline_us, error);
  if (topic->err != RD_KAFKA_RESP_ERR_NO_ERROR) return topic->err;
  if ((guint)topic->partition_cnt != self->topic.n_partitions) {
    ps_set_error(error, PS_ERROR_USAGE,
                 "the Kafka topic \"%s\" has %d partitions, not %u; if nothing else uses it, "
                 "delete it with kafka-topics.sh",
                 self->topic.name, topic->partition_cnt, self->topic.n_partitions);
    return RD_KAFKA_RESP_ERR_INVALID_PARTITIONS;
  }
  return check_settings(self, topic->partitions[0].replica_cnt, deadline_us, error);
}

gboolean ps_kafka_prepare(PsKafka *self, gint64 deadline_us, GError **error) {
  return persist(self, try_prepare, &(gboolean){TRUE}, deadline_us, error);
}

gboolean ps_kafka_check(PsKafka *self, gint64 deadline_us, GError **error) {
  return persist(self, try_prepare, &(gboolean){FALSE}, deadline_us, error);
}

static rd_kafka_resp_err_t try_trim(PsKafka *self, gconstpointer list, gint64 deadline_us,
                                    GError **error) {
  g_autoptr(rd_kafka_queue_t) queue = rd_kafka_queue_new(self->asker->handle);
  g_autoptr(rd_kafka_event_t) reply = NULL;
  rd_kafka_DeleteRecords_t *request = rd_kafka_DeleteRecords_new(list);
  rd_kafka_DeleteRecords(self->asker->handle, &request, 1, NULL, queue);
  rd_kafka_DeleteRecords_destroy(request);
  rd_kafka_resp_err_t outcome = await_reply(self, queue, deadline_us, &reply);
  if (outcome != RD_KAFKA_RESP_ERR_NO_ERROR) return outcome;
  const rd_kafka_topic_partition_t *result = rd_kafka_DeleteRecords_result_offsets(reply)->elems;
  if (result->err == RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE)
    ps_set_error(error, PS_ERROR_USAGE,
                 "partition %d of the Kafka topic \"%s\" cannot be trimmed past its end",
                 result->partition, self->topic.name);
  return result->err;
}

gboolean ps_kafka_trim(PsKafka *self, guint partition, gint64 offset, gint64 deadline_us,
                       GError **error) {
  g_assert(offset >= 0); /* -1 would mean everything */
  g_autoptr(rd_kafka_topic_partition_list_t) list = rd_kafka_topic_partition_list_new(1);
  rd_kafka_topic_partition_list_add(list, self->topic.name, (gint32)partition)->offset = offset;
  return persist(self, try_trim, list, deadline_us, error);
}
