/* Counts the groups of several nodes, each group once, when not all of them travel.
 *
 * Nodes that have the same groups prove it with a digest. Otherwise they list their keys alone.
 * All zeros is empty. Threads: one at a time. */
#pragma once
#include "compute/state/ps-groups.h"
#include "compute/state/ps-set.h"

typedef struct {
  guint64 n_keys, digest[2];
} PsKeyDigest;

typedef struct {
  guint64 n_summed;    /* the count, if no group is on two nodes */
  gboolean has_digest; /* some keys are known only by @digest, */
  gboolean has_others; /* and others may not be among them */
  PsKeyDigest digest;  /* of the first node that gave one */
  PsSet numbers;       /* listed: the keys that are one number, */
  GString *texts;      /* and (nullable) the rest, spelt, sorted and front-coded */
  guint64 n_texts;
} PsCensus;

void ps_census_clear(PsCensus *census);

/* Each node's groups are entered in one of these ways. The first is for those that are counted by
 * other means. */
void ps_census_note(PsCensus *census, const PsGroups *groups);
void ps_census_digest(PsCensus *census, const PsGroups *groups);
void ps_census_list(PsCensus *census, const PsGroups *groups);

void ps_census_put(const PsCensus *census, GString *out);
/* Merges in what ps_census_put() wrote. */
void ps_census_take(PsCensus *census, PsReader *reader, PsBudget *budget);

/* Counts what was listed or digested. Returns: FALSE if the digests leave that open. */
gboolean ps_census_count(const PsCensus *census, guint64 *n_groups);
