/* Building a roster, and reading and writing its parts as etcd has them. Each is a dictionary, or a
 * list of them, in which a reader skips the fields of later releases. Damage is PS_ERROR_CORRUPT.
 * Threads: one at a time, until the roster is shared. */
#pragma once
#include "server/cluster/ps-roster.h"

/* These return (transfer full). The first has no members, and copies @settings. */
PsRoster *ps_roster_new(const PsClusterSettings *settings);
PsRoster *ps_roster_copy(const PsRoster *roster);

/* Returns: (transfer none): the member, which is added, down and unlisted, if it is new. */
PsMember *ps_roster_edit(PsRoster *roster, const char *name);

/* Has @member up, with a copy of @report. */
void ps_member_set_report(PsMember *member, const PsMemberReport *report, gint64 lease,
                          gint64 revision);

GBytes *ps_cluster_settings_to_bytes(const PsClusterSettings *settings);
/* Returns: (transfer full): a roster with the settings in @value and no members, or NULL. */
PsRoster *ps_roster_from_settings(GBytes *value, GError **error);

/* The value of PS_NODES_KEY: the members that are listed. */
GBytes *ps_roster_nodes_to_bytes(const PsRoster *roster);
gboolean ps_roster_read_nodes(PsRoster *roster, GBytes *value, GError **error);

gboolean ps_roster_read_report(PsRoster *roster, const char *name, GBytes *value, gint64 lease,
                               gint64 revision, GError **error);
