#include "server/cli/ps-import-options.h"

#include "server/cli/ps-quantity.h"
#include "storage/cells/ps-cell-table.h"

enum {
  HBASE_PORT = 9090,
  DEFAULT_TIMEOUT_MS = 120000, /* a gateway may itself retry for a minute */
  DEFAULT_RETRIES = 5,
  MAX_RETRIES = 1000,
  DEFAULT_SAMPLE = 1000,
};

/* The command's own options, as they were given. */
typedef struct {
  char *to, *transport, *protocol, *timeout, *retries, *sample, *row_key;
  GStrv columns, renames;
} Given;

static void given_clear(Given *given) {
  char *texts[] = {given->to,      given->transport, given->protocol, given->timeout,
                   given->retries, given->sample,    given->row_key};
  for (gsize i = 0; i < G_N_ELEMENTS(texts); i++) g_free(texts[i]);
  g_strfreev(given->columns);
  g_strfreev(given->renames);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Given, given_clear)

void ps_import_options_clear(PsImportOptions *options) {
  g_free(options->source);
  g_free(options->table);
  g_clear_pointer(&options->mapping, ps_mapping_free);
  ps_load_options_clear(&options->load);
}

static gboolean parse_entries(Given *given, PsLoadOptions *load, PsInvocation *invocation,
                              GError **error) {
  const GOptionEntry own[] = {
      {"to", 0, 0, G_OPTION_ARG_STRING, &given->to, "The new table's name (default TABLE)", "NAME"},
      {"transport", 0, 0, G_OPTION_ARG_STRING, &given->transport,
       "The gateway's: buffered (the default), framed or http", "NAME"},
      {"protocol", 0, 0, G_OPTION_ARG_STRING, &given->protocol,
       "The gateway's: binary (the default) or compact", "NAME"},
      {"timeout", 0, 0, G_OPTION_ARG_STRING, &given->timeout,
       "How long to wait for a reply (default 2m)", "TIME"},
      {"retries", 0, 0, G_OPTION_ARG_STRING, &given->retries,
       "Failures in a row to ride out (default 5)", "N"},
      {"dry-run", 0, 0, G_OPTION_ARG_NONE, &load->dry_run,
       "Show a sample's columns or, with --column, its schema; change nothing", NULL},
      {"sample", 0, 0, G_OPTION_ARG_STRING, &given->sample,
       "The rows that --dry-run reads (default 1000)", "N"},
      {"column", 0, 0, G_OPTION_ARG_STRING_ARRAY, &given->columns,
       "Take a column, or a whole family, into a selector table", "F[:Q][=ENCODING]"},
      {"rename", 0, 0, G_OPTION_ARG_STRING_ARRAY, &given->renames,
       "A column's new name (default: its qualifier)", "F:Q=NAME"},
      {"row-key", 0, 0, G_OPTION_ARG_STRING, &given->row_key,
       "The row key's column (default row_key); '' for none", "NAME[=ENCODING]"},
  };
  static const char *const left_out[] = {"dry-run", "encoding",   "delimiter", "quoting",
                                         "columns", "skip-lines", NULL};
  g_autoptr(GArray) entries = g_array_new(TRUE, TRUE, sizeof(GOptionEntry));
  g_array_append_vals(entries, own, G_N_ELEMENTS(own));
  g_autofree GOptionEntry *of_load = ps_load_options_entries(load);
  for (const GOptionEntry *entry = of_load; entry->long_name != NULL; entry++)
    if (!g_strv_contains(left_out, entry->long_name)) g_array_append_vals(entries, entry, 1);
  return ps_invocation_parse(invocation, (const GOptionEntry *)entries->data, error);
}

static gboolean parse_remote(const Given *given, PsRemoteOptions *remote, GError **error) {
  *remote = (PsRemoteOptions){.role = "HBase",
                              .default_port = HBASE_PORT,
                              .transport = PS_REMOTE_BUFFERED,
                              .wire = PS_WIRE_BINARY,
                              .timeout_ms = DEFAULT_TIMEOUT_MS};
  const char *transport = given->transport != NULL ? given->transport : "buffered";
  const char *protocol = given->protocol != NULL ? given->protocol : "binary";
  if (g_ascii_strcasecmp(transport, "framed") == 0)
    remote->transport = PS_REMOTE_FRAMED;
  else if (g_ascii_strcasecmp(transport, "http") == 0)
    remote->transport = PS_REMOTE_HTTP;
  else if (g_ascii_strcasecmp(transport, "buffered") != 0)
    return ps_fail(error, PS_ERROR_USAGE, "--transport takes buffered, framed or http, not \"%s\"",
                   transport);
  if (g_ascii_strcasecmp(protocol, "compact") == 0)
    remote->wire = PS_WIRE_COMPACT;
  else if (g_ascii_strcasecmp(protocol, "binary") != 0)
    return ps_fail(error, PS_ERROR_USAGE, "--protocol takes binary or compact, not \"%s\"",
                   protocol);
  gint64 n_retries = DEFAULT_RETRIES;
  if (!ps_parse_count("retries", given->retries, 0, MAX_RETRIES, &n_retries, error)) return FALSE;
  remote->max_retries = (guint)n_retries;
  return ps_parse_duration("timeout", given->timeout, &remote->timeout_ms, error);
}

/* Returns: an option that was given, but means nothing to a copy as it is; or NULL. */
static const char *find_selector_option(const Given *given, const PsLoadOptions *load) {
  for (PsOption option = 0; option < PS_N_OPTIONS; option++)
    if (option != PS_OPTION_SHARDS && load->n_given[option] > 0) return ps_option_name(option);
  if (given->renames != NULL) return "rename";
  if (given->row_key != NULL) return "row-key";
  if (load->append) return "append";
  return load->force ? "force" : NULL;
}

static gboolean parse_mapping(const Given *given, PsImportOptions *options, GError **error) {
  if (given->columns == NULL) {
    const char *stray = find_selector_option(given, &options->load);
    return stray == NULL ||
           ps_fail(error, PS_ERROR_USAGE,
                   "--%s is for a selector table; name its columns too, as in --column d:price "
                   "--type price=decimal, or --column d:count=long",
                   stray);
  }
  options->mapping = ps_mapping_new(given->columns, given->renames, given->row_key, error);
  if (options->mapping == NULL ||
      !ps_mapping_check_options(options->mapping, &options->load, error))
    return FALSE;
  ps_mapping_complete_options(options->mapping, &options->load);
  return TRUE;
}

static gboolean parse_names(const Given *given, const char *source, PsImportOptions *options,
                            GError **error) {
  g_autoptr(GError) cause = NULL;
  options->source = ps_cell_table_name_parse(ps_blob_of_text(source), &cause);
  if (options->source == NULL) return ps_fail(error, PS_ERROR_USAGE, "%s", cause->message);
  const char *table = given->to != NULL ? given->to : options->source;
  if (options->mapping == NULL)
    options->table = ps_cell_table_name_parse(ps_blob_of_text(table), &cause);
  else if (ps_table_name_check(table, &cause))
    options->table = g_strdup(table);
  return options->table != NULL ||
         ps_fail(error, PS_ERROR_USAGE, "%s; --to gives the new table its name", cause->message);
}

gboolean ps_import_options_parse(PsImportOptions *options, PsInvocation *invocation,
                                 GError **error) {
  g_auto(Given) given = {0};
  options->n_sampled = DEFAULT_SAMPLE;
  if (!parse_entries(&given, &options->load, invocation, error)) return FALSE;
  if (given.sample != NULL && !options->load.dry_run)
    return ps_fail(error, PS_ERROR_USAGE, "--sample is for --dry-run; an import takes every row");
  return ps_load_options_check(&options->load, error) &&
         parse_remote(&given, &options->remote, error) &&
         ps_parse_count("sample", given.sample, 1, G_MAXINT64, &options->n_sampled, error) &&
         parse_mapping(&given, options, error) &&
         parse_names(&given, invocation->operands[1], options, error);
}
