#include "server/load/ps-proposal.h"

#include "storage/value/ps-arrays.h"

enum { MAX_NAMED_INPUTS = 3 };

static gboolean add_range(PsLoad *load, const char *text, GError **error) {
  g_auto(GStrv) ends = g_strsplit(text, "..", 2);
  guint n_ends = g_strv_length(ends);
  for (guint i = 0; i < 2; i++) {
    char *name = ps_schema_parse_partition(load->schema, n_ends == 2 ? ends[i] : text, error);
    if (name == NULL) return FALSE;
    g_ptr_array_add(load->ranges, name);
  }
  char **added = (char **)load->ranges->pdata + load->ranges->len - 2;
  return ps_schema_compare_partitions(load->schema, added[0], added[1]) <= 0 ||
         ps_fail(error, PS_ERROR_USAGE, "--partition %s runs backwards; put the earlier end first",
                 text);
}

static char *name_inputs(const GPtrArray *inputs) {
  GString *names = g_string_new(NULL);
  for (guint i = 0; i < MIN(inputs->len, MAX_NAMED_INPUTS); i++)
    g_string_append_printf(names, "%s%s", i > 0 ? ", " : "",
                           ((const PsInput *)inputs->pdata[i])->name);
  if (inputs->len > MAX_NAMED_INPUTS)
    g_string_append_printf(names, " and %u more", inputs->len - MAX_NAMED_INPUTS);
  return g_string_free(names, FALSE);
}

static void digest_text(GChecksum *checksum, const char *label, const char *text) {
  g_checksum_update(checksum, (const guchar *)label, (gssize)strlen(label) + 1);
  g_checksum_update(checksum, (const guchar *)text, (gssize)strlen(text) + 1);
}

static void digest_option(GChecksum *checksum, const PsLoadOptions *options, PsOption option) {
  for (const char *const *value = ps_option_values(options, option); *value != NULL; value++)
    digest_text(checksum, ps_option_name(option), *value);
}

static void digest_declarations(GChecksum *checksum, const PsLoadTask *task,
                                const PsSchema *schema) {
  g_autoptr(GPtrArray) remembered = g_ptr_array_new_with_free_func(g_free);
  ps_load_options_remember(task->options, remembered);
  g_ptr_array_sort(remembered, ps_order_texts);
  for (guint i = 0; i < remembered->len; i++) digest_text(checksum, "option", remembered->pdata[i]);
  digest_option(checksum, task->options, PS_OPTION_TYPE);
  digest_option(checksum, task->options, PS_OPTION_ROLE);
  digest_option(checksum, task->options, PS_OPTION_COLUMNS); /* whose order matters */
  for (guint i = 0; i < schema->cluster_by->len; i++)
    digest_text(checksum, "cluster-by",
                ps_schema_column(schema, g_array_index(schema->cluster_by, guint32, i))->name);
  /* The same file fills a column that was dropped and added again, so it is no repeat. */
  for (guint i = 0; i < schema->columns->len; i++) {
    const PsColumn *column = schema->columns->pdata[i];
    if (ps_schema_former_id(schema, column->name) != 0)
      g_checksum_update(checksum, (const guchar *)&column->id, sizeof column->id);
  }
  if (task->declared == NULL) return;
  g_autoptr(GVariant) declared = g_variant_ref_sink(ps_schema_to_variant(task->declared));
  g_checksum_update(checksum, g_variant_get_data(declared), (gssize)g_variant_get_size(declared));
}

static void digest_inputs(GChecksum *checksum, const GPtrArray *inputs, const GPtrArray *digests,
                          gboolean in_any_order) {
  g_autoptr(GPtrArray) contents = g_ptr_array_new_with_free_func(g_free);
  for (guint i = 0; i < inputs->len; i++) {
    const PsInput *input = inputs->pdata[i];
    const GPtrArray *columns = input->path_columns;
    GString *content = g_string_new(input->digest != NULL ? input->digest : digests->pdata[i]);
    for (guint k = 0; k < columns->len; k++)
      g_string_append_printf(content, " %zu:%s", strlen(columns->pdata[k]),
                             (char *)columns->pdata[k]);
    g_ptr_array_add(contents, g_string_free(content, FALSE));
  }
  if (in_any_order) g_ptr_array_sort(contents, ps_order_texts);
  for (guint i = 0; i < contents->len; i++) digest_text(checksum, "input", contents->pdata[i]);
}

/* Only a choice among equal keys lets the order of the files change which records a load adds. */
static gboolean is_order_free(const PsLoadOptions *options, const PsLoad *load) {
  const char *rule = ps_option_text(options, PS_OPTION_ON_DUPLICATE);
  return load->append &&
         (load->schema->key->len == 0 || rule == NULL || g_ascii_strcasecmp(rule, "error") == 0);
}

/* It leaves out what other loads can change, so that a retry after them is still known. An append
 * also leaves out how the files are read: adding the same rows twice is the greater harm. */
static char *fingerprint(const PsLoadTask *task, const PsLoad *load, const GPtrArray *digests) {
  g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
  digest_text(checksum, "action", load->append ? "append" : "replace");
  digest_inputs(checksum, task->inputs, digests, is_order_free(task->options, load));
  digest_option(checksum, task->options, PS_OPTION_SET);
  for (guint i = 0; i < load->ranges->len; i++)
    digest_text(checksum, "range", load->ranges->pdata[i]);
  if (!load->append) digest_declarations(checksum, task, load->schema);
  return g_strdup(g_checksum_get_string(checksum));
}

PsLoad *ps_propose_load(const PsLoadTask *task, const PsSchema *schema, const GPtrArray *digests,
                        GError **error) {
  const PsLoadOptions *options = task->options;
  g_autoptr(PsLoad) load = ps_load_new();
  load->schema = ps_schema_ref(schema);
  load->append = options->append;
  load->force = options->force;
  load->load_id = g_strdup(ps_option_text(options, PS_OPTION_LOAD_ID));
  load->source = name_inputs(task->inputs);
  for (const char *const *text = ps_option_values(options, PS_OPTION_EXPECT); *text != NULL; text++)
    g_ptr_array_add(load->expectations, g_strdup(*text));
  for (const char *const *text = ps_option_values(options, PS_OPTION_PARTITION); *text != NULL;
       text++)
    if (!add_range(load, *text, error)) return NULL;
  load->fingerprint = fingerprint(task, load, digests);
  return g_steal_pointer(&load);
}
