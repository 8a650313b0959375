/* `promsel create` and `promsel alter`: two ways to fill in one definition. */
#include "server/cli/ps-command.h"
#include "server/cli/ps-quantity.h"
#include "server/reading/ps-load-options.h"

/* The options of both commands, as typed. */
typedef struct {
  GStrv add, drop, rename, widen, roles, multi, key, cluster_by;
  char *keep_versions, *shards;
  PsDefinition *definition; /* takes the others directly */
} Options;

static void options_clear(Options *options) {
  GStrv lists[] = {options->add,   options->drop,  options->rename, options->widen,
                   options->roles, options->multi, options->key,    options->cluster_by};
  for (gsize i = 0; i < G_N_ELEMENTS(lists); i++) g_strfreev(lists[i]);
  g_free(options->keep_versions);
  g_free(options->shards);
  ps_definition_free(options->definition);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, options_clear)

/* Parses a command's @own options, and after them those that the two share. */
static gboolean parse(PsInvocation *invocation, const GOptionEntry *own, guint n_own,
                      Options *options, GError **error) {
  const GOptionEntry shared[] = {
      {"role", 0, 0, G_OPTION_ARG_STRING_ARRAY, &options->roles,
       "Make a new column an attribute or a measure; repeatable", "COL=ROLE"},
      {"multi", 0, 0, G_OPTION_ARG_STRING_ARRAY, &options->multi,
       "Let a new column hold several values; repeatable", "COL"},
      {"cluster-by", 0, 0, G_OPTION_ARG_STRING_ARRAY, &options->cluster_by,
       "Store together the records that share these values", "COL,..."},
      {"retention", 0, 0, G_OPTION_ARG_STRING, &options->definition->retention,
       "How far back --as-of reads between writes (at first 7d)", "TIME"},
      {"expire-after", 0, 0, G_OPTION_ARG_STRING, &options->definition->expire_after,
       "Drop partitions older than this, such as 90d (at first never)", "TIME|never"},
      {"keep-versions", 0, 0, G_OPTION_ARG_STRING, &options->keep_versions,
       "How many versions stay for rollback (at first 8)", "N"},
  };
  g_autoptr(GArray) entries = g_array_new(TRUE, TRUE, sizeof(GOptionEntry));
  g_array_append_vals(entries, own, n_own);
  g_array_append_vals(entries, shared, G_N_ELEMENTS(shared));
  return ps_invocation_parse(invocation, (const GOptionEntry *)entries->data, error) &&
         ps_parse_count("keep-versions", options->keep_versions, 1, G_MAXINT32,
                        &options->definition->keep_versions, error);
}

/* Cuts each of @values at its last "=". @form is what a failure asks for. */
static gboolean add_pairs(GPtrArray *pairs, GStrv values, const char *form, GError **error) {
  for (; values != NULL && *values != NULL; values++) {
    g_autofree char *name = g_utf8_make_valid(*values, -1);
    char *equals = strrchr(name, '=');
    if (equals == NULL || equals == name || equals[1] == '\0' || !g_str_equal(name, *values))
      return ps_fail(error, PS_ERROR_USAGE, "expected %s, not \"%s\"", form, name);
    *equals = '\0';
    ps_text_pairs_add(pairs, name, equals + 1);
  }
  return TRUE;
}

static void add_names(GPtrArray *names, GStrv lists) {
  for (; lists != NULL && *lists != NULL; lists++) {
    g_auto(GStrv) listed = g_strsplit(*lists, ",", -1);
    if (listed[0] == NULL) g_ptr_array_add(names, g_strdup(""));
    for (GStrv name = listed; *name != NULL; name++) g_ptr_array_add(names, g_strdup(*name));
  }
}

static PsColumnDefinition *find_new_column(const PsDefinition *definition, const char *option,
                                           const char *name, GError **error) {
  for (guint i = 0; i < definition->add->len; i++) {
    PsColumnDefinition *column = definition->add->pdata[i];
    if (ps_names_differ_only_by_case(column->name, name)) return column;
  }
  ps_set_error(error, PS_ERROR_USAGE,
               "--%s names \"%s\", which is not among the new columns; it applies only to those",
               option, name);
  return NULL;
}

static gboolean add_columns(const Options *options, GStrv typed, GError **error) {
  PsDefinition *definition = options->definition;
  g_autoptr(GPtrArray) types = ps_text_pairs_new();
  g_autoptr(GPtrArray) roles = ps_text_pairs_new();
  if (!add_pairs(types, typed, "COL=TYPE, such as 'price=decimal(2)'", error) ||
      !add_pairs(roles, options->roles, "--role COL=attribute or COL=measure", error))
    return FALSE;
  for (guint i = 0; i < types->len; i++) {
    const PsTextPair *pair = types->pdata[i];
    ps_definition_add_column(definition,
                             &(PsColumnDefinition){.name = pair->from, .type = pair->to});
  }
  for (guint i = 0; i < roles->len; i++) {
    const PsTextPair *pair = roles->pdata[i];
    PsColumnDefinition *column = find_new_column(definition, "role", pair->from, error);
    if (column == NULL) return FALSE;
    g_free(column->role);
    column->role = g_strdup(pair->to);
  }
  for (GStrv name = options->multi; name != NULL && *name != NULL; name++) {
    PsColumnDefinition *column = find_new_column(definition, "multi", *name, error);
    if (column == NULL) return FALSE;
    column->multi = TRUE;
  }
  return TRUE;
}

static gboolean report(const PsInvocation *invocation, const PsChange *change) {
  if (change == NULL) return FALSE;
  const char *table = invocation->operands[0];
  if (invocation->format != PS_FORMAT_TABLE || change->unchanged)
    ps_print_change(table, change, invocation->format);
  else
    ps_print_text("%s is at version %" G_GUINT64_FORMAT ": %s\n", table, change->version,
                  *change->detail != '\0' ? change->detail : "created");
  return TRUE;
}

static gboolean run_create(PsInvocation *invocation, GError **error) {
  g_auto(Options) options = {.definition = ps_definition_new()};
  PsDefinition *definition = options.definition;
  const GOptionEntry own[] = {
      {"key", 0, 0, G_OPTION_ARG_STRING_ARRAY, &options.key,
       "What identifies a record in its partition", "COL,..."},
      {"partition-by", 0, 0, G_OPTION_ARG_STRING, &definition->partition_by,
       "What a load replaces; a timestamp partitions by day", "COL"},
      {"timezone", 0, 0, G_OPTION_ARG_STRING, &definition->timezone,
       "The table's time zone (default UTC)", "ZONE"},
      {"shards", 0, 0, G_OPTION_ARG_STRING, &options.shards,
       "The shards of a new data directory (default 2)", "N"},
  };
  gint64 n_shards = 0;
  if (!parse(invocation, own, G_N_ELEMENTS(own), &options, error) ||
      !ps_parse_count("shards", options.shards, 1, PS_MAX_SHARDS, &n_shards, error) ||
      !add_columns(&options, invocation->operands + 1, error) ||
      !ps_table_name_check(invocation->operands[0], error))
    return FALSE;
  if (n_shards != 0 && invocation->server != NULL)
    return ps_fail(error, PS_ERROR_USAGE, "a server has its own shards; leave out --shards");
  add_names(definition->key, options.key);
  add_names(definition->cluster_by, options.cluster_by);

  PsCoordinatorOptions local = {.access = PS_ACCESS_CREATE, .n_shards = (guint)n_shards};
  g_autoptr(PsService) service = ps_invocation_open(invocation, &local, error);
  g_autoptr(PsChange) change =
      service != NULL ? service->create(service, invocation->operands[0], definition, error) : NULL;
  return report(invocation, change);
}

static gboolean asks_for_nothing(const PsDefinition *definition) {
  return definition->drop->len == 0 && definition->rename->len == 0 && definition->add->len == 0 &&
         definition->widen->len == 0 && definition->cluster_by->len == 0 &&
         definition->retention == NULL && definition->expire_after == NULL &&
         definition->keep_versions == 0;
}

static gboolean run_alter(PsInvocation *invocation, GError **error) {
  g_auto(Options) options = {.definition = ps_definition_new()};
  PsDefinition *definition = options.definition;
  const GOptionEntry own[] = {
      {"drop", 0, 0, G_OPTION_ARG_STRING_ARRAY, &options.drop, "Drop a column; repeatable", "COL"},
      {"rename", 0, 0, G_OPTION_ARG_STRING_ARRAY, &options.rename, "Rename one; repeatable",
       "OLD=NEW"},
      {"add", 0, 0, G_OPTION_ARG_STRING_ARRAY, &options.add, "Add an empty one; repeatable",
       "COL=TYPE"},
      {"widen", 0, 0, G_OPTION_ARG_STRING_ARRAY, &options.widen,
       "Give a number more decimals, or make it a double; repeatable", "COL=TYPE"},
  };
  if (!parse(invocation, own, G_N_ELEMENTS(own), &options, error) ||
      !add_columns(&options, options.add, error) ||
      !add_pairs(definition->rename, options.rename, "--rename OLD=NEW", error) ||
      !add_pairs(definition->widen, options.widen, "--widen COL=TYPE", error))
    return FALSE;
  for (GStrv name = options.drop; name != NULL && *name != NULL; name++)
    g_ptr_array_add(definition->drop, g_strdup(*name));
  add_names(definition->cluster_by, options.cluster_by);
  if (asks_for_nothing(definition))
    return ps_fail(error, PS_ERROR_USAGE, "say what to change; see promsel alter --help");

  g_autoptr(PsService) service = ps_invocation_open_for(invocation, PS_ACCESS_WRITE, error);
  g_autoptr(PsChange) change =
      service != NULL ? service->alter(service, invocation->operands[0], definition, error) : NULL;
  return report(invocation, change);
}

#define TYPES_HELP                                                                                \
  "The types are text, integer, decimal(1) to decimal(9), double, boolean, date and timestamp.\n" \
  "NAME=group makes a group of nested fields, and NAME.MEMBER=TYPE a field in it.\n"

const PsCommand ps_command_create = {
    .name = "create",
    .operands = "TABLE COL=TYPE...",
    .summary = "Make an empty table, to write to or load into",
    .details = TYPES_HELP
    "Creating the same table again changes nothing.\n\n"
    "Example:\n"
    "  promsel create sales day=date id=integer city=text 'amount=decimal(2)' \\\n"
    "    --key id --partition-by day --expire-after 400d",
    .min_operands = 2,
    .max_operands = G_MAXUINT,
    .run = run_create,
};

const PsCommand ps_command_alter = {
    .name = "alter",
    .operands = "TABLE",
    .summary = "Change a table's columns or settings",
    .details = TYPES_HELP
    "It drops, renames, adds and widens, in that order, all in one new version, and rewrites no\n"
    "record. --cluster-by '' ends clustering.\n\n"
    "Example:\n"
    "  promsel alter sales --rename city=town --add tags=text --multi tags",
    .min_operands = 1,
    .max_operands = 1,
    .run = run_alter,
};
