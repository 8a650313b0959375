#include "server/cluster/ps-replica-status.h"

const PsReplicaReport *ps_replica_report(const PsMember *member, const PsHomes *homes,
                                         guint shard) {
  const GArray *copies = member->report.copies;
  if (copies == NULL || !ps_home_is_at(&homes->of[shard], member->name)) return NULL;
  for (guint i = 0; i < copies->len; i++) {
    const PsReplicaReport *report = &g_array_index(copies, PsReplicaReport, i);
    if (report->shard == shard && report->run == homes->of[shard].run) return report;
  }
  return NULL;
}

PsCopyState ps_replica_state(const PsMember *member, const PsHomes *homes, guint shard) {
  const PsReplicaReport *report = ps_replica_report(member, homes, shard);
  return report != NULL ? report->state : PS_COPY_ABSENT;
}

guint ps_replicas_count(const PsRoster *roster, const PsHomes *homes, guint shard,
                        gboolean (*counts)(PsCopyState state)) {
  guint count = 0;
  for (char **name = homes->of[shard].replicas; *name != NULL; name++) {
    const PsMember *member = ps_roster_find(roster, *name);
    count += member != NULL && counts(ps_replica_state(member, homes, shard));
  }
  return count;
}

gboolean ps_replicas_are_in_place(const PsRoster *roster, const PsHomes *homes, guint shard) {
  gboolean has_any = FALSE;
  for (guint i = 0; i < roster->members->len; i++) {
    const PsMember *member = ps_roster_member(roster, i);
    if (!ps_shards_have(&member->assigned, shard)) continue;
    if (ps_replica_state(member, homes, shard) != PS_COPY_FOLLOWING) return FALSE;
    has_any = TRUE;
  }
  return has_any;
}

static PsSurveyVerdict judge_replica(const PsReplicaReport *report, const PsReplicaReport *other,
                                     guint64 survey) {
  if (report == NULL || report->survey != survey) {
    gboolean is_under_way = report == NULL || report->state == PS_COPY_FOLLOWING ||
                            report->state == PS_COPY_CATCHING_UP;
    return is_under_way ? PS_SURVEY_PENDING : PS_SURVEY_STUCK;
  }
  if (report->survey_offset == 0 ||
      (other != NULL && other->survey_offset != report->survey_offset))
    return PS_SURVEY_MISSED;
  return report->digest != 0 && (other == NULL || other->digest == report->digest)
             ? PS_SURVEY_IDENTICAL
             : PS_SURVEY_DIFFERENT;
}

static PsSurveyVerdict judge_shard(const PsRoster *roster, const PsHomes *homes, guint shard,
                                   guint64 survey) {
  PsSurveyVerdict verdict = PS_SURVEY_IDENTICAL;
  const PsReplicaReport *previous = NULL;
  gboolean has_any = FALSE;
  for (char **name = homes->of[shard].replicas; *name != NULL; name++) {
    const PsMember *member = ps_roster_find(roster, *name);
    if (member == NULL || !ps_member_is_running_node(member)) continue;
    const PsReplicaReport *report = ps_replica_report(member, homes, shard);
    verdict = MIN(verdict, judge_replica(report, previous, survey));
    previous = report;
    has_any = TRUE;
  }
  return has_any ? verdict : PS_SURVEY_STUCK;
}

PsSurveyVerdict ps_survey_judge(const PsRoster *roster, const PsHomes *homes, guint64 survey,
                                guint *shard) {
  PsSurveyVerdict verdict = PS_SURVEY_IDENTICAL;
  for (guint i = 0; i < homes->n_shards; i++) {
    PsSurveyVerdict own = judge_shard(roster, homes, i, survey);
    if (own < verdict) *shard = i;
    verdict = MIN(verdict, own);
  }
  return verdict;
}
