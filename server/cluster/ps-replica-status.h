/* How the replicas that follow a log are doing, by what their nodes report. Threads: any. */
#pragma once
#include "server/cells/ps-homes.h"
#include "server/cluster/ps-roster.h"

/* In the registry while replicas are being compared: a `u64` that names that *survey*. */
#define PS_SURVEY_KEY "cells/survey"

/* Returns: (transfer none): NULL unless @member is a running replica of @shard, and has reported on
 * its present run. */
const PsReplicaReport *ps_replica_report(const PsMember *member, const PsHomes *homes, guint shard);
/* That report's state, or PS_COPY_ABSENT. */
PsCopyState ps_replica_state(const PsMember *member, const PsHomes *homes, guint shard);

/* Returns: how many of @shard's replicas are in a state for which @counts holds. */
guint ps_replicas_count(const PsRoster *roster, const PsHomes *homes, guint shard,
                        gboolean (*counts)(PsCopyState state));

/* Whether some nodes are assigned @shard, and each is following its log. */
gboolean ps_replicas_are_in_place(const PsRoster *roster, const PsHomes *homes, guint shard);

typedef enum {
  PS_SURVEY_PENDING,
  PS_SURVEY_STUCK,  /* a running replica cannot follow the log, or none is running */
  PS_SURVEY_MISSED, /* one was restarted or copied after it had begun */
  PS_SURVEY_DIFFERENT,
  PS_SURVEY_IDENTICAL,
} PsSurveyVerdict;

/* Returns: the first of those that holds for any shard, which it sets @shard to. */
PsSurveyVerdict ps_survey_judge(const PsRoster *roster, const PsHomes *homes, guint64 survey,
                                guint *shard);
