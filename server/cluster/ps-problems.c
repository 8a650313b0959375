#include "server/cluster/ps-problems.h"

#include "server/cluster/ps-replica-status.h"

typedef struct {
  const PsRoster *roster;
  const PsHomes *homes;
  PsJsonWriter *writer;
} Status;

G_GNUC_PRINTF(2, 3) static void say(const Status *status, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  g_autofree char *sentence = g_strdup_vprintf(format, arguments);
  va_end(arguments);
  ps_json_text(status->writer, sentence);
}

static void explain_down(const Status *status, const PsMember *member) {
  const char *name = member->name;
  PsShardSet stranded =
      ps_shards_common(ps_member_stranded_shards(status->roster, member), member->assigned);
  g_autofree char *shards = ps_shards_to_phrase(stranded);
  if (!ps_shards_are_none(stranded))
    say(status, "%s is down, and no running node has its %s; start it again.", name, shards);
  else if (!ps_shards_are_none(ps_member_sole_copies(status->roster, status->homes, member)))
    say(status,
        "%s is down, and has the only copy of some rows of plain tables or online writes; start it "
        "again.",
        name);
  else if (!ps_shards_are_none(member->assigned))
    say(status,
        "%s is down; start it again, or its shards are copied to other nodes once it has been down "
        "for %u s.",
        name, status->roster->settings.repair_after_s);
  else
    say(status, "%s is down and has no shards; start it again, or run `promsel cluster remove %s`.",
        name, name);
}

static void explain_files(const Status *status, const PsMember *member) {
  const PsMemberReport *report = &member->report;
  PsShardSet broken = ps_member_broken_cells(status->homes, member);
  g_autofree char *broken_shards = ps_shards_to_phrase(broken);
  g_autofree char *damaged_shards = ps_shards_to_phrase(report->damaged);
  if (!ps_shards_are_none(broken))
    say(status, "%s cannot open the only copy of the rows of plain tables in %s; see its log.",
        member->name, broken_shards);
  if (!ps_shards_are_none(report->damaged))
    say(status, "%s has damaged files in %s; start a node that has them, and check its disk.",
        member->name, damaged_shards);
  if (*report->lost != '\0')
    say(status,
        "%s lacks files of %s, which no running node has; start the node that has them or, if it "
        "is lost, roll back, load again or drop each table whose current version that is.",
        member->name, report->lost);
}

static void explain_copies(const Status *status, const PsMember *member) {
  static const struct {
    const char *fault, *remedy;
  } states[] = {
      [PS_COPY_ABSENT] = {"has no copy yet of the writes to",
                          "if that lasts, start the other replicas"},
      [PS_COPY_CATCHING_UP] = {"is catching up with the log of", "if that lasts, see its log"},
      [PS_COPY_CUT_OFF] = {"cannot read the log of", "check Kafka, and see its log"},
      [PS_COPY_NO_TOPIC] =
          {"finds no topic for",
           "check its --kafka or, if the topic is gone, run `promsel cluster restart-log`"},
      [PS_COPY_OUTRUN] = {"has been left behind by the trimmed log of",
                          "start a replica that is further on or, if all are lost, run `promsel "
                          "cluster restart-log`"},
      [PS_COPY_LOG_LOST] = {"finds that Kafka has lost or changed records of",
                            "run `promsel cluster restart-log`"},
      [PS_COPY_BROKEN] = {"cannot apply the log of", "see its log"},
  };
  if (ps_homes_count_logged(status->homes) == 0 || !ps_member_is_running_node(member)) return;
  PsShardSet held = ps_shards_union(member->assigned, ps_member_cells(status->homes, member));
  PsShardSet by_state[G_N_ELEMENTS(states)] = {0};
  PS_FOR_EACH_SHARD (shard, &held)
    ps_shards_add(&by_state[ps_replica_state(member, status->homes, shard)], shard);
  for (gsize i = 0; i < G_N_ELEMENTS(states); i++) {
    g_autofree char *shards = ps_shards_to_phrase(by_state[i]);
    if (states[i].fault != NULL && !ps_shards_are_none(by_state[i]))
      say(status, "%s %s %s; %s.", member->name, states[i].fault, shards, states[i].remedy);
  }
}

static void explain_member(const Status *status, const PsMember *member) {
  const char *name = member->name;
  if (member->removed_lease != 0) {
    if (member->lease == member->removed_lease)
      say(status, "%s has been removed and is still running; stop it.", name);
    return;
  }
  PsMemberState state = ps_member_state(status->roster, status->homes, member);
  PsShardSet awaited = ps_shards_without(member->assigned, member->report.serving);
  g_autofree char *shards = ps_shards_to_phrase(awaited);
  explain_files(status, member);
  explain_copies(status, member);
  if (state == PS_MEMBER_DOWN) explain_down(status, member);
  if (state == PS_MEMBER_CATCHING_UP && !ps_shards_are_none(awaited))
    say(status, "%s is copying %s; if that does not end, see its log.", name, shards);
  if (state == PS_MEMBER_DRAINING)
    say(status, "%s is handing over its shards; keep it running until it is drained.", name);
  if (state == PS_MEMBER_DRAINED)
    say(status, "%s is drained; stop it, and run `promsel cluster remove %s`.", name, name);
}

static void explain_shards(const Status *status) {
  const PsRoster *roster = status->roster;
  guint n_nodes = 0, n_coordinators = 0, n_replicas = roster->settings.n_replicas;
  gboolean has_node = FALSE;
  for (guint i = 0; i < roster->members->len; i++) {
    const PsMember *member = ps_roster_member(roster, i);
    has_node |= member->is_listed || ps_member_is_running_node(member);
    n_nodes += ps_member_is_running_node(member) && !member->is_draining;
    n_coordinators += (member->report.role & PS_ROLE_COORDINATOR) != 0;
  }
  if (!has_node) {
    say(status, "The cluster has no node; start one with `promsel serve --etcd URL`.");
    return;
  }
  PsShardSet unserved = ps_roster_scarce_shards(roster, 1),
             given_up = ps_homes_given_up(status->homes);
  PsShardSet homeless =
      ps_shards_without(ps_roster_homeless_shards(roster, status->homes), given_up);
  g_autofree char *given_up_shards = ps_shards_to_phrase(given_up);
  g_autofree char *unserved_shards = ps_shards_to_phrase(unserved);
  g_autofree char *homeless_shards = ps_shards_to_phrase(homeless);
  if (!ps_shards_are_none(unserved))
    say(status,
        "No running node serves %s, so queries and loads may fail; start every node that may have "
        "the files.",
        unserved_shards);
  if (!ps_shards_are_none(homeless))
    say(status, "The rows of plain tables in %s are on no running node; start their node.",
        homeless_shards);
  if (!ps_shards_are_none(given_up))
    say(status,
        "Plain tables lost their rows in %s when a node was removed; truncate or delete each one "
        "that is older than that.",
        given_up_shards);
  if (n_nodes < n_replicas)
    say(status, "Too few nodes are at work for %u %s of each shard; start %u more.", n_replicas,
        n_replicas == 1 ? "copy" : "copies", n_replicas - n_nodes);
  if (n_coordinators == 0 && n_nodes > 0)
    say(status, "No running member takes queries; start one with --role coordinator or both.");
}

void ps_problems_write(const PsRoster *roster, const PsHomes *homes, gboolean is_confirmed,
                       PsJsonWriter *writer) {
  const Status *status = &(Status){roster, homes, writer};
  ps_json_begin_array(status->writer);
  if (!is_confirmed)
    say(status, "This member is out of touch with etcd, so all this may be old; check etcd.");
  if (status->homes == NULL)
    say(status, "The homes of plain tables are damaged in etcd; restore it from a backup.");
  explain_shards(status);
  for (guint i = 0; i < status->roster->members->len; i++)
    explain_member(status, ps_roster_member(status->roster, i));
  ps_json_end_array(status->writer);
}
