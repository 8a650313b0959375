/* Leaving out the groups that cannot make a limit, and proving that they could not.
 *
 * A group's *score* is its first ordering metric, signed so that more is better. A node that cuts
 * sends the groups that score above some *ceiling*, so whatever it left out scores that at most.
 * Threads: one at a time. */
#pragma once
#include "compute/state/ps-ranking.h"

/* Of several nodes. */
typedef struct {
  double highest;
  double sum; /* of those above 0 */
} PsCeilings;

/* What is known of the groups that some nodes left out. All zeros means that none did. */
typedef struct {
  guint32 n_cuts;
  PsCeilings ceilings;
  PsCeilings deeper; /* had the nodes sent PS_DEEPER times as many groups */
} PsGroupCuts;

enum { PS_DEEPER = 16 };

void ps_group_cuts_put(const PsGroupCuts *cuts, GString *out);
/* Merges in what ps_group_cuts_put() wrote. */
void ps_group_cuts_take(PsGroupCuts *cuts, PsReader *reader);

/* Whether each group's records all lie in one shard. */
gboolean ps_groups_are_disjoint(const PsGroups *groups);

/* Whether there are enough of them to be worth cutting to @depth. */
static inline gboolean ps_groups_are_many(const PsGroups *groups, guint64 depth) {
  return groups->n_groups / 2 > depth;
}

/* Whether a node can tell alone which of its groups may be wanted, so that a cut needs no proof. */
gboolean ps_cut_is_safe(const PsGroups *groups);

/* Chooses about @depth of one node's groups, which is more than are wanted, and notes in @cuts.
 * Returns: (transfer full): their guint32 indexes, or NULL if all had better be sent. */
GArray *ps_cut_choose(PsGroups *groups, guint64 depth, PsGroupCuts *cuts);

typedef enum {
  PS_VERDICT_PROVEN,    /* the wanted groups are among the chosen, which are complete */
  PS_VERDICT_LIKELY,    /* they should be, but some of the chosen lack a node's part */
  PS_VERDICT_GO_DEEPER, /* a group that nobody sent may be wanted, but a deeper cut should do */
  PS_VERDICT_NO_CUT,
} PsCutVerdict;

/* Judges the merged @groups of all nodes. For the first two verdicts, adds guint32 indexes to
 * @chosen, and sets @rest to a score that no other group exceeds. */
PsCutVerdict ps_cut_judge(const PsGroups *groups, const PsGroupCuts *cuts, GArray *chosen,
                          double *rest);

/* Whether as many of the complete @groups as are wanted score above @rest. */
gboolean ps_cut_confirm(const PsGroups *groups, double rest);
