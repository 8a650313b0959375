#include "server/cells/ps-homes.h"

#include "server/cluster/ps-variant-text.h"

#define HOME "(ssustuxbas)"
#define HOMES "(sba" HOME ")"

/* An id is LINE-MOVES-CHANCE in hex. The last tells apart the tries at one move. */
enum { LINE_LENGTH = 16, MOVES_AT = LINE_LENGTH + 1 };

static guint32 count_moves(const char *id) {
  return (guint32)g_ascii_strtoull(id + MOVES_AT, NULL, 16);
}

char *ps_copy_id_new(const char *parent) {
  if (parent == NULL)
    return g_strdup_printf("%08x%08x-%08x-%08x", g_random_int(), g_random_int(), 0, g_random_int());
  return g_strdup_printf("%.*s-%08x-%08x", LINE_LENGTH, parent, count_moves(parent) + 1,
                         g_random_int());
}

gboolean ps_copy_id_is_valid(const char *id) {
  return g_regex_match_simple("^[0-9a-f]{16}(-[0-9a-f]{8}){2}\\z", id, G_REGEX_RAW, 0);
}

gboolean ps_copy_id_is_later(const char *id, const char *other) {
  return other != NULL && strncmp(id, other, LINE_LENGTH) == 0 &&
         count_moves(id) > count_moves(other);
}

gboolean ps_home_is_at(const PsHome *home, const char *node) {
  if (home->replicas == NULL || home->replicas[0] == NULL) return g_strcmp0(home->node, node) == 0;
  return g_strv_contains((const char *const *)home->replicas, node);
}

static gboolean take_homes(GVariant *list, PsHomes *homes) {
  if (g_variant_n_children(list) > PS_MAX_SHARDS) return FALSE;
  for (guint shard = 0; shard < g_variant_n_children(list); shard++) {
    PsHome home;
    g_variant_get_child(list, shard, "(&s&su&stuxb^a&s)", &home.node, &home.copy, &home.first_table,
                        &home.lost_with, &home.first_journal, &home.run, &home.origin,
                        &home.starts_empty, &home.replicas);
    ps_homes_set(homes, shard, home);
    g_free(home.replicas);
    if (ps_home_is_lost(&home) ? home.first_table != G_MAXUINT32 : !ps_copy_id_is_valid(home.copy))
      return FALSE;
  }
  return TRUE;
}

static PsHomes *homes_new(const char *brokers, gboolean has_journals) {
  PsHomes *homes = g_atomic_rc_box_new0(PsHomes);
  homes->brokers = g_strdup(brokers);
  homes->has_journals = has_journals;
  return homes;
}

PsHomes *ps_homes_parse(GBytes *value) {
  if (value == NULL) return homes_new("", FALSE);
  g_autoptr(GVariant) whole = ps_variant_from_text(HOMES, value);
  if (whole == NULL) return NULL;
  const char *brokers;
  gboolean has_journals;
  g_autoptr(GVariant) list = NULL;
  g_variant_get(whole, "(&sb@a" HOME ")", &brokers, &has_journals, &list);
  g_autoptr(PsHomes) homes = homes_new(brokers, has_journals);
  return take_homes(list, homes) ? g_steal_pointer(&homes) : NULL;
}

GBytes *ps_homes_to_bytes(const PsHomes *homes) {
  if (homes->n_shards == 0 && !ps_homes_have_log(homes)) return NULL;
  GVariantBuilder list;
  g_variant_builder_init(&list, G_VARIANT_TYPE("a" HOME));
  for (const PsHome *home = homes->of; home < homes->of + homes->n_shards; home++)
    g_variant_builder_add(&list, "(ssustuxb^as)", home->node, home->copy, home->first_table,
                          home->lost_with, home->first_journal, home->run, home->origin,
                          home->starts_empty, home->replicas);
  g_autoptr(GVariant) whole =
      g_variant_ref_sink(g_variant_new(HOMES, homes->brokers, homes->has_journals, &list));
  return g_string_free_to_bytes(g_variant_print_string(whole, NULL, FALSE));
}

PsHomes *ps_homes_copy(const PsHomes *homes) {
  PsHomes *draft = homes_new(homes->brokers, homes->has_journals);
  for (guint shard = 0; shard < homes->n_shards; shard++)
    ps_homes_set(draft, shard, homes->of[shard]);
  return draft;
}

static void clear_home(PsHome *home) {
  g_free(home->node);
  g_free(home->copy);
  g_free(home->lost_with);
  g_strfreev(home->replicas);
}

void ps_homes_set(PsHomes *draft, guint shard, PsHome home) {
  home.node = g_strdup(home.node);
  home.copy = g_strdup(home.copy);
  home.lost_with = g_strdup(home.lost_with);
  home.replicas = home.replicas != NULL ? g_strdupv(home.replicas) : g_new0(char *, 1);
  clear_home(&draft->of[shard]);
  draft->of[shard] = home;
  draft->n_shards = MAX(draft->n_shards, shard + 1);
}

void ps_homes_set_brokers(PsHomes *draft, const char *brokers) {
  g_free(draft->brokers);
  draft->brokers = g_strdup(brokers);
}

void ps_homes_set_replica(PsHomes *draft, guint shard, const char *node, gboolean is_replica) {
  PsHome home = draft->of[shard];
  g_autoptr(GPtrArray) names = g_ptr_array_new_null_terminated(1, NULL, TRUE);
  for (char **name = home.replicas; *name != NULL; name++)
    if (!g_str_equal(*name, node)) g_ptr_array_add(names, *name);
  if (is_replica) g_ptr_array_add(names, (char *)node);
  if (!is_replica && g_str_equal(home.node, node)) home.node = "";
  home.replicas = (char **)names->pdata;
  ps_homes_set(draft, shard, home);
}

/* Records that the last copy of @shard, which was on @node, is gone. */
static void give_up(PsHomes *draft, guint shard, const char *node) {
  ps_homes_set(draft, shard,
               (PsHome){"", "", G_MAXUINT32, (char *)node,
                        .first_journal = draft->has_journals ? G_MAXUINT64 : 0});
}

PsHomes *ps_homes_ref(const PsHomes *homes) {
  return g_atomic_rc_box_acquire((PsHomes *)homes);
}

static void clear_homes(gpointer data) {
  PsHomes *homes = data;
  for (guint shard = 0; shard < homes->n_shards; shard++) clear_home(&homes->of[shard]);
  g_free(homes->brokers);
}

void ps_homes_unref(PsHomes *homes) {
  g_atomic_rc_box_release_full(homes, clear_homes);
}

PsHomes *ps_homes_without(const PsHomes *homes, const char *node) {
  PsHomes *draft = ps_homes_copy(homes);
  PsShardSet held = ps_homes_at(homes, node);
  PS_FOR_EACH_SHARD (shard, &held) {
    ps_homes_set_replica(draft, shard, node, FALSE);
    if (draft->of[shard].replicas[0] == NULL) give_up(draft, shard, node);
  }
  return draft;
}

PsShardSet ps_homes_at(const PsHomes *homes, const char *node) {
  PsShardSet shards = {0};
  for (guint shard = 0; shard < homes->n_shards; shard++)
    if (ps_home_is_at(&homes->of[shard], node)) ps_shards_add(&shards, shard);
  return shards;
}

PsShardSet ps_homes_lost(const PsHomes *homes) {
  PsShardSet shards = {0};
  for (guint shard = 0; shard < homes->n_shards; shard++)
    if (ps_home_is_lost(&homes->of[shard])) ps_shards_add(&shards, shard);
  return shards;
}
