#include "server/cluster/ps-mirror.h"
#include "server/cluster/ps-roster-private.h"
#include "server/cluster/ps-variant-text.h"
#include "storage/value/ps-words.h"

/* Takes the floating @value. */
static GBytes *print(GVariant *value) {
  g_autoptr(GVariant) owned = g_variant_ref_sink(value);
  char *text = g_variant_print(owned, FALSE);
  return g_bytes_new_take(text, strlen(text));
}

static GVariant *new_text(const char *text) {
  return g_variant_new_take_string(g_utf8_make_valid(ps_or_empty(text), -1));
}

static GVariant *new_shards(PsShardSet set) {
  return g_variant_new_take_string(ps_shards_to_text(set));
}

static void add(GVariantBuilder *fields, const char *key, GVariant *value) {
  g_variant_builder_add(fields, "{sv}", key, value);
}

static gboolean lookup_shards(GVariant *fields, const char *key, guint n_shards, PsShardSet *set) {
  const char *text = NULL;
  if (!g_variant_lookup(fields, key, "&s", &text)) return FALSE;
  g_auto(GStrv) runs = g_strsplit(text, ",", -1);
  for (char **run = runs; *run != NULL; run++) {
    char *dash = strchr(*run, '-');
    if (dash != NULL) *dash = '\0';
    guint64 first = 0, last = 0;
    if (!g_ascii_string_to_unsigned(*run, 10, 0, n_shards - 1, &first, NULL) ||
        !g_ascii_string_to_unsigned(dash ? dash + 1 : *run, 10, first, n_shards - 1, &last, NULL))
      return FALSE;
    for (guint64 shard = first; shard <= last; shard++) ps_shards_add(set, (guint)shard);
  }
  return TRUE;
}

static gboolean lookup_count(GVariant *fields, const char *key, gint32 min, gint32 max,
                             guint *count) {
  gint32 number = 0;
  if (!g_variant_lookup(fields, key, "i", &number) || number < min || number > max) return FALSE;
  *count = (guint)number;
  return TRUE;
}

GBytes *ps_cluster_settings_to_bytes(const PsClusterSettings *settings) {
  return print(g_variant_new_parsed(
      "{'format': <%i>, 'id': <%s>, 'shards': <%i>, 'replicas': <%i>, 'fan_out': <%i>, "
      "'lease_s': <%i>, 'repair_after_s': <%i>}",
      PS_CLUSTER_FORMAT, settings->id, settings->n_shards, settings->n_replicas, settings->fan_out,
      settings->lease_s, settings->repair_after_s));
}

PsRoster *ps_roster_from_settings(GBytes *value, GError **error) {
  g_autoptr(GVariant) fields = ps_variant_from_text("a{sv}", value);
  PsClusterSettings settings = {0};
  guint format = 0;
  if (fields != NULL && lookup_count(fields, "format", 1, G_MAXINT32, &format) &&
      format > PS_CLUSTER_FORMAT) {
    ps_set_error(error, PS_ERROR_UNSUPPORTED,
                 "the cluster has format %u, and this release reads up to %d; upgrade promsel",
                 format, PS_CLUSTER_FORMAT);
    return NULL;
  }
  if (format > 0 && g_variant_lookup(fields, "id", "&s", &settings.id) &&
      lookup_count(fields, "shards", 1, PS_MAX_SHARDS, &settings.n_shards) &&
      lookup_count(fields, "replicas", 1, PS_MAX_REPLICAS, &settings.n_replicas) &&
      lookup_count(fields, "fan_out", 2, G_MAXINT32, &settings.fan_out) &&
      lookup_count(fields, "lease_s", 2, G_MAXINT32, &settings.lease_s) &&
      lookup_count(fields, "repair_after_s", 0, G_MAXINT32, &settings.repair_after_s))
    return ps_roster_new(&settings);
  ps_set_error(error, PS_ERROR_CORRUPT,
               "the cluster's settings in etcd are damaged; restore " PS_SETTINGS_KEY
               " from a backup");
  return NULL;
}

GBytes *ps_roster_nodes_to_bytes(const PsRoster *roster) {
  GVariantBuilder nodes = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
  for (guint i = 0; i < roster->members->len; i++) {
    const PsMember *member = ps_roster_member(roster, i);
    if (!member->is_listed) continue;
    g_variant_builder_open(&nodes, G_VARIANT_TYPE_VARDICT);
    add(&nodes, "name", new_text(member->name));
    add(&nodes, "address", new_text(member->listed_address));
    add(&nodes, "assigned", new_shards(member->assigned));
    add(&nodes, "draining", g_variant_new_boolean(member->is_draining));
    if (member->removed_lease != 0)
      add(&nodes, "removed_lease", g_variant_new_int64(member->removed_lease));
    g_variant_builder_close(&nodes);
  }
  return print(g_variant_builder_end(&nodes));
}

static gboolean read_node(PsRoster *roster, GVariant *fields) {
  const char *name = NULL;
  if (!g_variant_lookup(fields, "name", "&s", &name) || !ps_member_name_check(name, NULL))
    return FALSE;
  PsMember *member = ps_roster_edit(roster, name);
  if (member->is_listed || !g_variant_lookup(fields, "address", "s", &member->listed_address))
    return FALSE;
  member->is_listed = TRUE;
  if (member->address == NULL) member->address = g_strdup(member->listed_address);
  g_variant_lookup(fields, "removed_lease", "x", &member->removed_lease);
  return g_variant_lookup(fields, "draining", "b", &member->is_draining) &&
         lookup_shards(fields, "assigned", roster->settings.n_shards, &member->assigned);
}

gboolean ps_roster_read_nodes(PsRoster *roster, GBytes *value, GError **error) {
  g_autoptr(GVariant) nodes = ps_variant_from_text("aa{sv}", value);
  gboolean is_sound = nodes != NULL;
  for (gsize i = 0; is_sound && i < g_variant_n_children(nodes); i++) {
    g_autoptr(GVariant) fields = g_variant_get_child_value(nodes, i);
    is_sound = read_node(roster, fields);
  }
  return is_sound || ps_fail(error, PS_ERROR_CORRUPT,
                             "the list of nodes in etcd is damaged; restore " PS_STATE_PREFIX
                             "registry/" PS_NODES_KEY " from a backup");
}

#define COPY "(uuuxtttx)"

static GVariant *new_copies(const GArray *copies) {
  GVariantBuilder list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a" COPY));
  for (guint i = 0; i < copies->len; i++) {
    const PsReplicaReport *copy = &g_array_index(copies, PsReplicaReport, i);
    g_variant_builder_add(&list, COPY, copy->shard, copy->run, copy->state, copy->offset, copy->lag,
                          copy->survey, copy->digest, copy->survey_offset);
  }
  return g_variant_builder_end(&list);
}

static GArray *lookup_copies(GVariant *fields) {
  g_autoptr(GVariantIter) list = NULL;
  if (!g_variant_lookup(fields, "copies", "a" COPY, &list)) return NULL;
  GArray *copies = g_array_new(FALSE, FALSE, sizeof(PsReplicaReport));
  for (PsReplicaReport copy;
       g_variant_iter_next(list, COPY, &copy.shard, &copy.run, &copy.state, &copy.offset, &copy.lag,
                           &copy.survey, &copy.digest, &copy.survey_offset);) {
    copy.state = MIN(copy.state, PS_COPY_BROKEN);
    g_array_append_val(copies, copy);
  }
  return copies;
}

GBytes *ps_member_report_to_bytes(const PsMemberReport *report, guint n_shards) {
  GVariantBuilder sizes = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a(utu)"));
  for (guint shard = 0; shard < n_shards; shard++)
    if (report->n_bytes[shard] > 0 || report->n_missing_files[shard] > 0)
      g_variant_builder_add(&sizes, "(utu)", shard, report->n_bytes[shard],
                            report->n_missing_files[shard]);
  GVariantBuilder fields = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);
  add(&fields, "role", new_text(ps_cluster_role_name(report->role)));
  add(&fields, "address", new_text(report->address));
  add(&fields, "client_address", new_text(report->client_address));
  add(&fields, "serving", new_shards(ps_shards_common(report->serving, ps_shards_all(n_shards))));
  add(&fields, "generation", g_variant_new_uint64(report->generation));
  add(&fields, "floor", g_variant_new_uint64(report->floor));
  add(&fields, "shard_bytes_missing", g_variant_builder_end(&sizes));
  add(&fields, "directory", g_variant_new_uint64(report->directory));
  add(&fields, "damaged", new_shards(report->damaged));
  add(&fields, "broken_cells", new_shards(report->broken_cells));
  add(&fields, "lost", new_text(report->lost));
  if (report->copies != NULL) add(&fields, "copies", new_copies(report->copies));
  return print(g_variant_builder_end(&fields));
}

static gboolean lookup_role(GVariant *fields, PsClusterRole *role) {
  const char *name = NULL;
  if (!g_variant_lookup(fields, "role", "&s", &name)) return FALSE;
  for (*role = PS_ROLE_NODE; *role <= PS_ROLE_BOTH; ++*role)
    if (g_str_equal(name, ps_cluster_role_name(*role))) return TRUE;
  return FALSE;
}

static gboolean lookup_sizes(GVariant *fields, guint n_shards, PsMemberReport *report) {
  g_autoptr(GVariantIter) sizes = NULL;
  if (!g_variant_lookup(fields, "shard_bytes_missing", "a(utu)", &sizes)) return FALSE;
  guint32 shard = 0, n_missing_files = 0;
  guint64 n_bytes = 0;
  while (g_variant_iter_next(sizes, "(utu)", &shard, &n_bytes, &n_missing_files)) {
    if (shard >= n_shards) return FALSE;
    report->n_bytes[shard] = n_bytes;
    report->n_missing_files[shard] = n_missing_files;
  }
  return TRUE;
}

gboolean ps_roster_read_report(PsRoster *roster, const char *name, GBytes *value, gint64 lease,
                               gint64 revision, GError **error) {
  g_autoptr(GVariant) fields = ps_variant_from_text("a{sv}", value);
  guint n_shards = roster->settings.n_shards;
  PsMemberReport report = {0};
  const char *lost = NULL;
  if (fields == NULL || lease == 0 || !ps_member_name_check(name, NULL) ||
      !lookup_role(fields, &report.role) ||
      !g_variant_lookup(fields, "address", "&s", &report.address) ||
      !g_variant_lookup(fields, "client_address", "&s", &report.client_address) ||
      !lookup_shards(fields, "serving", n_shards, &report.serving) ||
      !g_variant_lookup(fields, "generation", "t", &report.generation) ||
      !g_variant_lookup(fields, "floor", "t", &report.floor) ||
      !g_variant_lookup(fields, "directory", "t", &report.directory) ||
      !lookup_shards(fields, "damaged", n_shards, &report.damaged) ||
      !lookup_shards(fields, "broken_cells", n_shards, &report.broken_cells) ||
      !g_variant_lookup(fields, "lost", "&s", &lost) || !lookup_sizes(fields, n_shards, &report))
    return ps_fail(error, PS_ERROR_CORRUPT,
                   "the record of member \"%s\" in etcd is damaged; remove it with "
                   "`etcdctl del " PS_MEMBER_PREFIX "%s`",
                   name, name);
  g_strlcpy(report.lost, lost, sizeof report.lost);
  g_autoptr(GArray) copies = lookup_copies(fields);
  report.copies = copies;
  ps_member_set_report(ps_roster_edit(roster, name), &report, lease, revision);
  return TRUE;
}
