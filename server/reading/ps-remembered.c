#include "server/reading/ps-remembered.h"

#include "server/reading/ps-findings.h"

/* The options that say how to read one column's cells. */
static const PsOption column_options[] = {PS_OPTION_MULTI, PS_OPTION_DATE_FORMAT};

static gboolean is_former_name(const char *entry) {
  return g_str_has_prefix(entry, PS_FORMER_NAME_PREFIX);
}

GHashTable *ps_remembered_findings(const PsSchema *schema) {
  GHashTable *findings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  for (guint i = 0; i < schema->load_options->len; i++) {
    const char *entry = schema->load_options->pdata[i];
    if (g_str_has_prefix(entry, "found-") || g_str_has_prefix(entry, PS_UNTYPED_OPTION "=") ||
        is_former_name(entry))
      g_hash_table_add(findings, g_strdup(entry));
  }
  return findings;
}

void ps_remembered_set(PsSchema *schema, const PsLoadOptions *options, GHashTable *findings) {
  g_ptr_array_set_size(schema->load_options, 0);
  ps_load_options_remember(options, schema->load_options);
  GList *sorted = g_list_sort(g_hash_table_get_keys(findings), (GCompareFunc)strcmp);
  for (GList *item = sorted; item != NULL; item = item->next)
    g_ptr_array_add(schema->load_options, g_strdup(item->data));
  g_list_free(sorted);
}

/* What a schema remembers, taken apart to be changed, and put back when it goes out of scope. */
typedef struct {
  PsSchema *schema;
  PsLoadOptions options;
  GHashTable *findings;
} Memory;

static Memory memory_open(PsSchema *schema) {
  Memory memory = {.schema = schema, .findings = ps_remembered_findings(schema)};
  ps_load_options_recall(&memory.options, schema->load_options);
  return memory;
}

static void memory_close(Memory *memory) {
  ps_remembered_set(memory->schema, &memory->options, memory->findings);
  ps_load_options_clear(&memory->options);
  g_hash_table_unref(memory->findings);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Memory, memory_close)

/* Whether an option that says @typed means the column called @name, and no other. */
static gboolean means(const Memory *memory, const char *typed, const char *name) {
  return typed != NULL &&
         (g_str_equal(typed, name) || (ps_names_differ_only_by_case(typed, name) &&
                                       !g_hash_table_contains(memory->schema->by_name, typed)));
}

/* A NULL @setting removes it. */
static void set_option(Memory *memory, PsOption option, const char *name, const char *setting) {
  g_autoptr(GStrvBuilder) values = g_strv_builder_new();
  for (const char *const *value = ps_option_values(&memory->options, option); *value != NULL;
       value++) {
    const char *unused;
    g_autofree char *typed = ps_option_split(option, *value, &unused);
    if (!means(memory, typed, name)) g_strv_builder_add(values, *value);
  }
  if (setting != NULL && strchr(name, '=') == NULL) {
    g_autofree char *value = g_strconcat(name, *setting != '\0' ? "=" : "", setting, NULL);
    g_strv_builder_add(values, value);
  }
  g_strfreev(memory->options.values[option]);
  memory->options.values[option] = g_strv_builder_end(values);
}

/* Gives the findings about column @from to @to or, if that is NULL, forgets them. @from then stands
 * for column @id, and no longer for any earlier one. */
static void retire_name(Memory *memory, guint32 id, const char *from, const char *to) {
  g_autoptr(GHashTable) before = g_steal_pointer(&memory->findings);
  memory->findings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  GHashTableIter next;
  g_hash_table_iter_init(&next, before);
  for (gpointer entry; g_hash_table_iter_next(&next, &entry, NULL);) {
    g_auto(GStrv) parts = g_strsplit(entry, "=", 2);
    if (g_strcmp0(parts[1], from) != 0)
      g_hash_table_add(memory->findings, g_strdup(entry));
    else if (is_former_name(entry) || to != NULL)
      ps_findings_set(memory->findings, parts[0], is_former_name(entry) ? "" : to, TRUE);
  }
  g_hash_table_add(memory->findings, g_strdup_printf(PS_FORMER_NAME_PREFIX "%u=%s", id, from));
}

static void rename_in_header(Memory *memory, const char *from, const char *to) {
  if (memory->options.values[PS_OPTION_COLUMNS] == NULL || strchr(to, ',') != NULL) return;
  g_auto(GStrv) names = ps_option_names(&memory->options, PS_OPTION_COLUMNS);
  for (GStrv name = names; *name != NULL; name++) {
    if (!means(memory, *name, from)) continue;
    g_free(*name);
    *name = g_strdup(to);
  }
  g_autofree char *header = g_strjoinv(",", names);
  g_clear_pointer(&memory->options.values[PS_OPTION_COLUMNS], g_strfreev);
  ps_load_options_add(&memory->options, PS_OPTION_COLUMNS, header);
}

/* What holds pairs is no field, so only its group's rename can tell of its new path. */
static void rename_in_pairs(Memory *memory, const char *from, const char *to) {
  g_autofree char *prefix = g_strconcat(from, ".", NULL);
  g_auto(GStrv) holders = g_strdupv(memory->options.values[PS_OPTION_PAIRS]);
  for (GStrv holder = holders; holder != NULL && *holder != NULL; holder++) {
    if (!g_str_has_prefix(*holder, prefix)) continue;
    g_autofree char *path = g_strconcat(to, *holder + strlen(from), NULL);
    set_option(memory, PS_OPTION_PAIRS, path, "");
  }
}

void ps_remembered_follow_add(PsSchema *schema, const PsColumn *column) {
  /* Spares a table of thousands of columns the work for each. */
  gboolean splits = ps_field_is_repeated(column) && !ps_field_is_group(column);
  if (!splits && ps_schema_former_id(schema, column->name) == 0) return;
  g_auto(Memory) memory = memory_open(schema);
  set_option(&memory, PS_OPTION_MULTI, column->name, splits ? "" : NULL);
  set_option(&memory, PS_OPTION_DATE_FORMAT, column->name, NULL);
}

void ps_remembered_follow_rename(PsSchema *schema, const PsColumn *column, const char *old_name) {
  g_auto(Memory) memory = memory_open(schema);
  /* The old name keeps its options too, for the files that still have it. */
  for (gsize i = 0; i < G_N_ELEMENTS(column_options); i++) {
    g_autofree char *setting =
        g_strdup(ps_option_for_column(&memory.options, column_options[i], old_name));
    set_option(&memory, column_options[i], column->name, setting);
  }
  rename_in_header(&memory, old_name, column->name);
  if (ps_field_is_group(column)) rename_in_pairs(&memory, old_name, column->name);
  retire_name(&memory, column->id, old_name, column->name);
}

void ps_remembered_follow_drop(PsSchema *schema, guint32 id, const char *old_name) {
  g_auto(Memory) memory = memory_open(schema);
  for (gsize i = 0; i < G_N_ELEMENTS(column_options); i++)
    set_option(&memory, column_options[i], old_name, NULL);
  retire_name(&memory, id, old_name, NULL);
}
