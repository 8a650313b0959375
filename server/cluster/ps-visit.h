/* One call to another member, from the caller's side. While its reply is awaited, the member is
 * pinged on a second connection, so that one that is busy can be told from one that is gone.
 * Threads: one at a time. Private to this folder. */
#pragma once
#include "server/cluster/ps-node-wire.h"
#include "server/cluster/ps-peers.h"
#include "server/cluster/ps-roster.h"

/* All is borrowed for the length of the visit. */
typedef struct {
  const char *method;
  const GString *question;
  const PsVersion *version; /* nullable */
  PsShardSet shards;
  gint64 timeout_ms;
  const PsRoute *route; /* nullable */
  gboolean is_repeatable;
} PsPurpose;

typedef struct {
  const PsMember *member;
  gint64 start_us;

  /* Once it has ended, it has an answer or an error. */
  gboolean has_ended;
  GBytes *answer;
  GError *error;
  gboolean is_answered; /* so that the error, if any, is the member's own */
  gboolean is_refused;  /* nothing listens there, or somebody else does */
  gboolean is_in_doubt;
  PsTraffic traffic; /* of the member and those below it */

  /* private */
  PsPeers *peers;
  PsRoster *roster;
  PsPurpose purpose;
  GString *request, *ping_request;
  gboolean sends_manifest;
  PsTrip *trip, *ping;
  gint64 ping_due_us, checked_us;
  gint64 silent_since_us; /* 0 while no ping is unanswered */
} PsVisit;

/* @member is @roster's. Returns: (transfer full): a visit, which may have ended already. */
PsVisit *ps_visit_start(PsPeers *peers, const PsRoster *roster, const PsMember *member,
                        const PsPurpose *purpose);
void ps_visit_free(PsVisit *visit);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsVisit, ps_visit_free)

/* Moves @visits on, and returns at @until_us, when one has ended, or sooner. */
void ps_visits_wait(PsVisit *const *visits, guint n_visits, gint64 until_us);

/* How long a ping has been unanswered. */
static inline gint64 ps_visit_silence_us(const PsVisit *visit, gint64 now_us) {
  return visit->silent_since_us != 0 ? now_us - visit->silent_since_us : 0;
}
