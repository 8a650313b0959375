/* The user's settings for librdkafka. No message shows a value, which may be a password. */
#include "server/access/ps-secret.h"
#include "server/kafka/ps-kafka-private.h"

/* Any other setting could undo what keeps the log from losing records. */
#define SETTING \
  "^(security\\.protocol|(?:ssl|sasl|enable\\.ssl|enable\\.sasl)\\.[a-z0-9._]+)\\s*=\\s*(.*)$"

enum { REASON_BYTES = 512 };

static gboolean add_setting(const char *line, rd_kafka_conf_t *trial, GStrvBuilder *settings,
                            GError **error) {
  g_autoptr(GRegex) pattern = g_regex_new(SETTING, 0, 0, NULL);
  g_autoptr(GMatchInfo) match = NULL;
  if (!g_regex_match(pattern, line, 0, &match))
    return ps_fail(error, PS_ERROR_USAGE,
                   "write NAME=VALUE, for librdkafka's security.protocol, ssl.* or sasl.*");
  g_autofree char *name = g_match_info_fetch(match, 1), *value = g_match_info_fetch(match, 2);
  char reason[REASON_BYTES];
  rd_kafka_conf_res_t outcome = rd_kafka_conf_set(trial, name, value, reason, sizeof reason);
  if (outcome != RD_KAFKA_CONF_OK)
    return ps_fail(error, PS_ERROR_USAGE, "librdkafka %s %s; see its list of properties",
                   outcome == RD_KAFKA_CONF_UNKNOWN ? "has no setting" : "refuses the value of",
                   name);
  g_strv_builder_add_many(settings, name, value, NULL);
  return TRUE;
}

static gboolean add_settings(const char *text, rd_kafka_conf_t *trial, GStrvBuilder *settings,
                             GError **error) {
  g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
  for (guint i = 0; lines[i] != NULL; i++) {
    const char *line = g_strstrip(lines[i]);
    if (*line == '\0' || *line == '#' || add_setting(line, trial, settings, error)) continue;
    g_prefix_error(error, "line %u of the file of --kafka-config: ", i + 1);
    return FALSE;
  }
  return TRUE;
}

/* librdkafka's @reason may quote a path, in whose place a key may have been pasted. */
static gboolean fail_to_start(GStrv settings, const char *reason, GError **error) {
  for (; *settings != NULL; settings += 2)
    if (g_str_has_suffix(settings[0], ".location") && !g_str_equal(settings[1], "probe") &&
        ps_secret_may_be_in_path(settings[1]))
      return ps_fail(error, PS_ERROR_USAGE,
                     "%s in --kafka-config names no file; give it a file's path", settings[0]);
  return ps_fail(error, PS_ERROR_USAGE, "librdkafka cannot start with --kafka-config: %s", reason);
}

/* A client without brokers calls nobody, but reads the files that the settings name. */
static gboolean try_out(const rd_kafka_conf_t *trial, GStrv settings, GError **error) {
  char reason[REASON_BYTES];
  rd_kafka_conf_t *conf = rd_kafka_conf_dup(trial);
  rd_kafka_conf_set_log_cb(conf, NULL);
  rd_kafka_t *handle = rd_kafka_new(RD_KAFKA_PRODUCER, conf, reason, sizeof reason);
  if (handle == NULL) {
    rd_kafka_conf_destroy(conf);
    return fail_to_start(settings, reason, error);
  }
  rd_kafka_destroy(handle);
  return TRUE;
}

GStrv ps_kafka_read_security(const char *path, GError **error) {
  g_autofree char *text = ps_secret_read_file("kafka-config", path, error);
  if (text == NULL) return NULL;
  g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
  rd_kafka_conf_t *trial = rd_kafka_conf_new();
  g_auto(GStrv) settings =
      add_settings(text, trial, builder, error) ? g_strv_builder_end(builder) : NULL;
  gboolean is_usable = settings != NULL && try_out(trial, settings, error);
  rd_kafka_conf_destroy(trial);
  return is_usable ? g_steal_pointer(&settings) : NULL;
}
