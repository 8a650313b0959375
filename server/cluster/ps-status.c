#include "server/cluster/ps-status.h"

#include "compute/result/ps-json-writer.h"
#include "server/cluster/ps-placement.h"
#include "server/cluster/ps-problems.h"
#include "server/cluster/ps-replica-status.h"
#include "server/replication/ps-log.h"

typedef struct {
  const PsRoster *roster;
  const PsHomes *homes;
  PsJsonWriter *writer;
  guint64 survey; /* 0 for none */
} Status;

static gboolean is_following(PsCopyState state) {
  return state == PS_COPY_FOLLOWING;
}

static gboolean has_all_followers(const Status *status) {
  for (guint shard = 0; shard < ps_homes_count_logged(status->homes); shard++)
    if (ps_replicas_count(status->roster, status->homes, shard, is_following) <
        status->roster->settings.n_replicas)
      return FALSE;
  return TRUE;
}

static gboolean has_damage(const Status *status) {
  for (guint i = 0; i < status->roster->members->len; i++) {
    const PsMember *member = ps_roster_member(status->roster, i);
    if (!ps_shards_are_none(member->report.damaged) ||
        !ps_shards_are_none(ps_member_broken_cells(status->homes, member)))
      return TRUE;
  }
  return !ps_shards_are_none(ps_homes_given_up(status->homes));
}

static const char *judge_health(const Status *status) {
  const PsRoster *roster = status->roster;
  if (!ps_shards_are_none(ps_roster_scarce_shards(roster, 1))) return "unavailable";
  gboolean is_whole =
      ps_shards_are_none(ps_roster_scarce_shards(roster, roster->settings.n_replicas)) &&
      status->homes != NULL &&
      ps_shards_are_none(ps_roster_homeless_shards(roster, status->homes)) && !has_damage(status) &&
      has_all_followers(status);
  return is_whole ? "ok" : "degraded";
}

static gboolean is_settled(const Status *status) {
  const PsRoster *roster = status->roster;
  if (!ps_shards_are_none(ps_roster_scarce_shards(roster, roster->settings.n_replicas)))
    return FALSE;
  for (guint i = 0; i < roster->members->len; i++) {
    const PsMember *member = ps_roster_member(roster, i);
    PsShardSet serving = ps_member_serving(member);
    if (memcmp(&serving, &member->assigned, sizeof serving) != 0 ||
        !ps_shards_are_within(ps_member_cells(status->homes, member), member->assigned))
      return FALSE;
  }
  for (guint shard = 0; shard < ps_homes_count_logged(status->homes); shard++)
    if (!ps_replicas_are_in_place(roster, status->homes, shard)) return FALSE;
  /* All may be at rest only because no member has yet acted on a join or a drain. */
  g_autofree guint *down_s = g_new0(guint, roster->members->len + 1);
  g_autoptr(GBytes) revision = ps_placement_revise(roster, down_s);
  return revision == NULL;
}

static void write_shard_set(PsJsonWriter *writer, const char *key, PsShardSet set) {
  ps_json_key(writer, key);
  ps_json_begin_array(writer);
  PS_FOR_EACH_SHARD (shard, &set) {
    PsValue number = ps_value_integer(shard);
    ps_json_value(writer, &number);
  }
  ps_json_end_array(writer);
}

static guint64 log_lag_of(const PsMemberReport *report) {
  guint64 lag = 0;
  for (guint i = 0; report->copies != NULL && i < report->copies->len; i++)
    lag += g_array_index(report->copies, PsReplicaReport, i).lag;
  return lag;
}

static void write_member(const Status *status, const PsMember *member) {
  static const char *const states[] = {
      [PS_MEMBER_UP] = "up",
      [PS_MEMBER_CATCHING_UP] = "catching-up",
      [PS_MEMBER_DRAINING] = "draining",
      [PS_MEMBER_DRAINED] = "drained",
      [PS_MEMBER_DOWN] = "down",
  };
  const PsMemberReport *report = &member->report;
  guint64 n_bytes = 0, n_missing_files = 0, generation = status->roster->generation;
  for (guint shard = 0; shard < status->roster->settings.n_shards; shard++) {
    n_bytes += report->n_bytes[shard];
    n_missing_files += report->n_missing_files[shard];
  }
  PsJsonWriter *writer = status->writer;
  ps_json_begin_object(writer);
  ps_json_text_field(writer, "name", member->name);
  ps_json_text_field(writer, "role", ps_cluster_role_name(report->role));
  ps_json_text_field(writer, "state",
                     states[ps_member_state(status->roster, status->homes, member)]);
  ps_json_text_field(writer, "address", member->address);
  ps_json_text_field(writer, "client_address", report->client_address);
  write_shard_set(writer, "assigned", member->assigned);
  write_shard_set(writer, "serving", ps_member_serving(member));
  write_shard_set(writer, "cells", ps_member_cells(status->homes, member));
  ps_json_integer_field(writer, "bytes", n_bytes);
  ps_json_integer_field(
      writer, "lag",
      ps_member_is_up(member) ? generation - MIN(report->generation, generation) : 0);
  ps_json_integer_field(writer, "missing_files", n_missing_files);
  ps_json_integer_field(writer, "log_lag", log_lag_of(report));
  ps_json_end_object(writer);
}

static PsShardSet assigned_of(const PsMember *member) {
  return member->assigned;
}

static void write_holders(const Status *status, const char *key, guint shard,
                          PsShardSet (*shards_of)(const PsMember *member)) {
  ps_json_key(status->writer, key);
  ps_json_begin_array(status->writer);
  for (guint i = 0; i < status->roster->members->len; i++) {
    const PsMember *member = ps_roster_member(status->roster, i);
    PsShardSet shards = shards_of(member);
    if (ps_shards_have(&shards, shard)) ps_json_text(status->writer, member->name);
  }
  ps_json_end_array(status->writer);
}

static void write_digests(const Status *status, guint shard) {
  ps_json_key(status->writer, "digests");
  ps_json_begin_array(status->writer);
  for (guint i = 0; i < status->roster->members->len; i++) {
    const PsMember *member = ps_roster_member(status->roster, i);
    const PsReplicaReport *report = ps_replica_report(member, status->homes, shard);
    if (report == NULL) continue;
    g_autofree char *digest = g_strdup_printf("%016" G_GINT64_MODIFIER "x", report->digest);
    ps_json_begin_object(status->writer);
    ps_json_text_field(status->writer, "node", member->name);
    ps_json_integer_field(status->writer, "offset", (guint64)report->survey_offset);
    ps_json_text_field(status->writer, "digest", digest);
    ps_json_end_object(status->writer);
  }
  ps_json_end_array(status->writer);
}

static void write_log(const Status *status) {
  g_autofree char *topic = ps_log_topic_of(status->roster->settings.id);
  ps_json_text_field(status->writer, "kafka", status->homes->brokers);
  ps_json_text_field(status->writer, "topic", topic);
  guint shard;
  if (status->survey != 0)
    ps_json_boolean_field(status->writer, "identical",
                          ps_survey_judge(status->roster, status->homes, status->survey, &shard) ==
                              PS_SURVEY_IDENTICAL);
}

static void write_shard(const Status *status, guint shard) {
  guint64 n_bytes = 0, n_missing_files = 0;
  for (guint i = 0; i < status->roster->members->len; i++) {
    const PsMemberReport *report = &ps_roster_member(status->roster, i)->report;
    n_bytes = MAX(n_bytes, report->n_bytes[shard]);
    n_missing_files += report->n_missing_files[shard];
  }
  ps_json_begin_object(status->writer);
  ps_json_integer_field(status->writer, "shard", shard);
  write_holders(status, "assigned", shard, assigned_of);
  write_holders(status, "serving", shard, ps_member_serving);
  ps_json_integer_field(status->writer, "bytes", n_bytes);
  ps_json_integer_field(status->writer, "missing_files", n_missing_files);
  if (status->survey != 0) write_digests(status, shard);
  ps_json_end_object(status->writer);
}

static GBytes *write_status(const PsRoster *roster, const PsHomes *homes, gboolean is_confirmed,
                            guint64 survey) {
  g_autoptr(PsJsonWriter) writer = ps_json_writer_new();
  const Status status = {roster, homes, writer, survey};
  ps_json_begin_object(writer);
  ps_json_text_field(writer, "id", roster->settings.id);
  ps_json_integer_field(writer, "shards", roster->settings.n_shards);
  ps_json_integer_field(writer, "replicas", roster->settings.n_replicas);
  ps_json_integer_field(writer, "fan_out", roster->settings.fan_out);
  ps_json_integer_field(writer, "lease_s", roster->settings.lease_s);
  ps_json_integer_field(writer, "repair_after_s", roster->settings.repair_after_s);
  ps_json_integer_field(writer, "generation", roster->generation);
  if (ps_homes_count_logged(homes) > 0) write_log(&status);
  ps_json_text_field(writer, "health", judge_health(&status));
  ps_json_boolean_field(writer, "settled", is_settled(&status));
  if (!is_confirmed) ps_json_boolean_field(writer, "unconfirmed", TRUE);
  ps_json_key(writer, "problems");
  ps_problems_write(roster, homes, is_confirmed, writer);

  ps_json_key(writer, "nodes");
  ps_json_begin_array(writer);
  for (guint i = 0; i < roster->members->len; i++) {
    const PsMember *member = ps_roster_member(roster, i);
    if (member->removed_lease == 0) write_member(&status, member);
  }
  ps_json_end_array(writer);

  ps_json_key(writer, "shard_map");
  ps_json_begin_array(writer);
  for (guint shard = 0; shard < roster->settings.n_shards; shard++) write_shard(&status, shard);
  ps_json_end_array(writer);
  ps_json_end_object(writer);
  return ps_json_writer_finish(writer);
}

GBytes *ps_cluster_status(const PsRoster *roster, const PsHomes *homes, gboolean is_confirmed) {
  return write_status(roster, homes, is_confirmed, 0);
}

GBytes *ps_cluster_survey_status(const PsRoster *roster, const PsHomes *homes, guint64 survey) {
  return write_status(roster, homes, TRUE, survey);
}
