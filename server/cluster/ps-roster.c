#include "server/cluster/ps-roster-private.h"

enum { MAX_NAME_LENGTH = 100 };

const char *ps_cluster_role_name(PsClusterRole role) {
  return role == PS_ROLE_BOTH ? "both" : role == PS_ROLE_COORDINATOR ? "coordinator" : "node";
}

gboolean ps_member_name_check(const char *name, GError **error) {
  gsize length = strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS ".-_:[]");
  if (length > 0 && length <= MAX_NAME_LENGTH && name[length] == '\0') return TRUE;
  return ps_fail(error, PS_ERROR_USAGE,
                 "\"%s\" cannot name a member; use 1 to %d ASCII letters, digits and .-_:[]", name,
                 MAX_NAME_LENGTH);
}

static void free_member(gpointer data) {
  PsMember *member = data;
  g_free(member->name);
  g_free(member->address);
  g_free(member->listed_address);
  g_free(member->report.address);
  g_free(member->report.client_address);
  g_clear_pointer(&member->report.copies, g_array_unref);
  g_free(member);
}

static PsMember *copy_member(const PsMember *member) {
  PsMember *copy = g_memdup2(member, sizeof *member);
  copy->name = g_strdup(member->name);
  copy->address = g_strdup(member->address);
  copy->listed_address = g_strdup(member->listed_address);
  copy->report.address = g_strdup(member->report.address);
  copy->report.client_address = g_strdup(member->report.client_address);
  if (copy->report.copies != NULL) g_array_ref(copy->report.copies);
  return copy;
}

void ps_member_set_report(PsMember *member, const PsMemberReport *report, gint64 lease,
                          gint64 revision) {
  PsMemberReport copy = *report;
  copy.address = g_strdup(report->address);
  copy.client_address = g_strdup(report->client_address);
  g_free(member->report.address);
  g_free(member->report.client_address);
  g_free(member->address);
  if (copy.copies != NULL) g_array_ref(copy.copies);
  g_clear_pointer(&member->report.copies, g_array_unref);
  member->report = copy;
  member->address = g_strdup(copy.address);
  member->lease = lease;
  member->report_revision = revision;
}

PsRoster *ps_roster_new(const PsClusterSettings *settings) {
  PsRoster *roster = g_atomic_rc_box_new0(PsRoster);
  roster->settings = *settings;
  roster->settings.id = g_strdup(settings->id);
  roster->members = g_ptr_array_new_with_free_func(free_member);
  return roster;
}

PsRoster *ps_roster_copy(const PsRoster *roster) {
  PsRoster *copy = ps_roster_new(&roster->settings);
  copy->generation = roster->generation;
  copy->lock_revision = roster->lock_revision;
  copy->lock_lease = roster->lock_lease;
  for (guint i = 0; i < roster->members->len; i++)
    g_ptr_array_add(copy->members, copy_member(ps_roster_member(roster, i)));
  return copy;
}

PsRoster *ps_roster_ref(const PsRoster *roster) {
  return g_atomic_rc_box_acquire((PsRoster *)roster);
}

static void clear_roster(gpointer data) {
  PsRoster *roster = data;
  g_free(roster->settings.id);
  g_ptr_array_unref(roster->members);
}

void ps_roster_unref(PsRoster *roster) {
  g_atomic_rc_box_release_full(roster, clear_roster);
}

/* Sets @index to where @name is, or else belongs. */
static gboolean locate(const PsRoster *roster, const char *name, guint *index) {
  guint low = 0, high = roster->members->len;
  while (low < high) {
    *index = low + (high - low) / 2;
    int order = strcmp(ps_roster_member(roster, *index)->name, name);
    if (order == 0) return TRUE;
    if (order < 0)
      low = *index + 1;
    else
      high = *index;
  }
  *index = low;
  return FALSE;
}

const PsMember *ps_roster_find(const PsRoster *roster, const char *name) {
  guint index = 0;
  return locate(roster, name, &index) ? ps_roster_member(roster, index) : NULL;
}

PsMember *ps_roster_edit(PsRoster *roster, const char *name) {
  guint index = 0;
  if (locate(roster, name, &index)) return roster->members->pdata[index];
  PsMember *member = g_new0(PsMember, 1);
  member->name = g_strdup(name);
  g_ptr_array_insert(roster->members, (gint)index, member);
  return member;
}
