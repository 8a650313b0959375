/* What the members of a cluster say to each other about one query, so that little is sent.
 *
 * A query takes one round or more. In each, the coordinator sends a *brief* to the nodes. They scan
 * afresh, keeping nothing between rounds, and cut their partials down to what the brief asks for.
 * The cut partials merge at any depth, as bytes. The coordinator then either knows the exact answer
 * or writes the next brief. From round to round, shards may be shared out differently.
 * Threads: one at a time. */
#pragma once
#include "compute/state/ps-partial.h"

/* The coordinator's side. */
typedef struct PsInquiry PsInquiry;

/* Borrows @run. */
PsInquiry *ps_inquiry_new(PsRun *run);
/* The same, with other thresholds. A node that cuts sends @n_spare_groups beyond twice the limit,
 * and at first sums up a quantile's values in @n_bins, from 2 to 65536. */
PsInquiry *ps_inquiry_new_tuned(PsRun *run, guint32 n_spare_groups, guint32 n_bins);
void ps_inquiry_free(PsInquiry *inquiry);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsInquiry, ps_inquiry_free)

/* Appends the next round's brief. */
void ps_inquiry_put_brief(const PsInquiry *inquiry, GString *out);

/* What some shards have said in one round. Every member that takes part has one. */
typedef struct PsFindings PsFindings;

/* Borrows @run, and reads what ps_inquiry_put_brief() wrote. Returns: (transfer full): or NULL. */
PsFindings *ps_findings_new(PsRun *run, PsReader *brief, GError **error);
void ps_findings_free(PsFindings *findings);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsFindings, ps_findings_free)

/* Takes over @scanned, from ps_scan() of the same run. */
void ps_findings_add(PsFindings *findings, PsPartial *scanned);

/* Appends what a parent needs, in values, never this node's ids. */
void ps_findings_put(PsFindings *findings, GString *out);
/* Merges in all of @reply, which ps_findings_put() wrote for the same brief. After a failure,
 * @findings are fit only to be freed. */
gboolean ps_findings_take(PsFindings *findings, PsReader *reply, GError **error);

/* Takes over the @findings of all shards, made with the same run as @inquiry. Sets @conclusion,
 * which the caller frees, to a partial that finishes with the exact answer; or to NULL if another
 * round is needed. */
gboolean ps_inquiry_conclude(PsInquiry *inquiry, PsFindings *findings, PsPartial **conclusion,
                             GError **error);
