/* promsel import-hbase: its arguments, its three modes and their results. server/import/ does the
 * work. */
#include "server/cli/ps-command-load.h"
#include "server/cli/ps-import-options.h"
#include "server/hbase/ps-gateway.h"
#include "server/import/ps-admin.h"
#include "server/import/ps-copy.h"
#include "server/import/ps-extract.h"
#include "server/import/ps-survey.h"
#include "server/load/ps-schema-file.h"
#include "server/thrift/ps-thrift-client.h"
#include "storage/value/ps-words.h"

/* All that the command holds, in the order in which it is made. */
typedef struct {
  const PsInvocation *invocation;
  PsImportOptions options;
  PsSchema *declared;
  PsOrigin *origin;
  PsService *service;
  PsHbase *hbase; /* these four only with --data */
  PsGateway *gateway;
  PsDispatcher thrift1;
  const PsDispatcher *neighbours[2];
  PsChannel *channel; /* only with --server */
  PsRemote *destination;
} Import;

static void import_clear(Import *import) {
  g_clear_pointer(&import->destination, ps_remote_free);
  g_clear_pointer(&import->channel, ps_channel_free);
  g_clear_pointer(&import->gateway, ps_gateway_free);
  g_clear_pointer(&import->hbase, ps_hbase_free);
  g_clear_pointer(&import->service, ps_service_free);
  g_clear_pointer(&import->origin, ps_origin_free);
  g_clear_pointer(&import->declared, ps_schema_unref);
  ps_import_options_clear(&import->options);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Import, import_clear)

static gboolean open_destination(Import *import, GError **error) {
  const PsInvocation *invocation = import->invocation;
  if (!ps_open_for_load(invocation, &import->options.load, &import->service, error)) return FALSE;
  if (invocation->server == NULL) {
    import->hbase = ps_hbase_new(import->service);
    import->gateway = ps_gateway_new(import->hbase, PS_DEFAULT_SCANNER_LEASE_MS);
    PsDispatcher dispatcher = ps_gateway_dispatcher(import->gateway, PS_THRIFT2);
    import->thrift1 = ps_gateway_dispatcher(import->gateway, PS_THRIFT1);
    import->neighbours[0] = &import->thrift1;
    dispatcher.neighbours = import->neighbours;
    dispatcher.serves_neighbours = TRUE;
    import->destination = ps_remote_new_in_process(&dispatcher, "the data directory");
    return TRUE;
  }
  if ((import->channel = ps_invocation_connect(invocation, error)) == NULL) return FALSE;
  PsRemoteOptions options = {.role = "the server",
                             .default_port = PS_DEFAULT_THRIFT_PORT,
                             .transport = PS_REMOTE_FRAMED,
                             .wire = PS_WIRE_BINARY,
                             .method_prefix = "THBaseService:",
                             .timeout_ms = import->options.remote.timeout_ms,
                             .max_retries = import->options.remote.max_retries,
                             .channel = import->channel};
  import->destination = ps_remote_new(invocation->server, &options, error);
  return import->destination != NULL;
}

static gboolean survey(const Import *import, GError **error) {
  g_autoptr(PsRows) rows = ps_survey(import->origin, import->options.n_sampled, error);
  if (rows != NULL) ps_print_rows(rows, import->invocation->format);
  return rows != NULL;
}

/* Returns: (transfer full): what a repeat did not do. */
static char *explain_repeat(const Import *import, const PsValue *started) {
  g_autofree char *time = ps_value_to_text(started);
  return g_strdup_printf(
      "nothing was copied: %s was already imported from %s, starting at %s. It was not compared "
      "with the source, and either may have changed since; to copy it again, truncate or delete it "
      "first, or name another table with --to",
      import->options.table, import->origin->name, time);
}

static void print_copy(const Import *import, const PsCopyReport *report) {
  const char *table = import->options.table, *origin = import->origin->name;
  const PsValue started = ps_scan_start_time(report->started_s), none = {0};
  gboolean is_copied = !report->was_complete;
  g_autofree char *note = is_copied ? NULL : explain_repeat(import, &started);
  const char *const names[] = {"table", "source", "copied", "rows", "cells", "started", "note"};
  const PsKind kinds[] = {PS_TEXT,    PS_TEXT,      PS_BOOLEAN, PS_INTEGER,
                          PS_INTEGER, PS_TIMESTAMP, PS_TEXT};
  const PsValue values[] = {ps_value_text(table),
                            ps_value_text(origin),
                            {.type = {PS_BOOLEAN, 0}, .number = is_copied},
                            is_copied ? ps_value_integer(report->n_rows) : none,
                            is_copied ? ps_value_integer(report->n_cells) : none,
                            started,
                            is_copied ? none : ps_value_text(note)};
  PsFormat format = import->invocation->format;
  if (format == PS_FORMAT_JSON) {
    g_autoptr(PsJsonWriter) writer = ps_json_writer_new();
    ps_json_begin_object(writer);
    for (gsize i = 0; i < G_N_ELEMENTS(names); i++) {
      ps_json_key(writer, names[i]);
      ps_json_value(writer, &values[i]);
    }
    ps_json_end_object(writer);
    ps_print_json(writer);
  } else if (format != PS_FORMAT_TABLE) {
    g_autoptr(PsRows) rows = ps_rows_new();
    for (gsize i = 0; i < G_N_ELEMENTS(names); i++) ps_rows_add_column(rows, names[i], kinds[i]);
    for (gsize i = 0; i < G_N_ELEMENTS(names); i++) ps_rows_add_cell(rows, &values[i]);
    ps_print_rows(rows, format);
  } else if (!is_copied) {
    ps_print_text("%s\n", note);
  } else {
    ps_print_text("%s is a copy of %s\n", table, origin);
  }
}

static gboolean copy_as_it_is(Import *import, GError **error) {
  gint64 start_us = g_get_monotonic_time();
  PsCopyReport report;
  if (!open_destination(import, error) ||
      !ps_copy_table(import->origin, import->destination, import->options.table, &report, error))
    return FALSE;
  if (!report.was_complete)
    ps_print_message(
        "copied %" G_GUINT64_FORMAT " row%s and %" G_GUINT64_FORMAT " cell%s; this run took %.1f s",
        report.n_rows, ps_plural(report.n_rows), report.n_cells, ps_plural(report.n_cells),
        (double)(g_get_monotonic_time() - start_us) / G_USEC_PER_SEC);
  print_copy(import, &report);
  return TRUE;
}

/* A load replaces what it finds, so unless it appends it may only follow one from the same origin.
 */
static gboolean check_replaceable(const Import *import, GError **error) {
  const char *table = import->options.table;
  gboolean exists;
  if (!ps_admin_ask(import->destination, "tableExists", table, &exists, error)) return FALSE;
  if (!exists) return TRUE;
  g_autoptr(GError) cause = NULL;
  g_autoptr(GPtrArray) history = import->service->history(import->service, table, &cause);
  if (g_error_matches(cause, PS_ERROR, PS_ERROR_NOT_FOUND))
    return ps_fail(error, PS_ERROR_REFUSED,
                   "a plain table is called %s; choose another name with --to", table);
  if (history == NULL) {
    g_propagate_error(error, g_steal_pointer(&cause));
    return FALSE;
  }
  const PsChange *newest = history->pdata[0];
  gboolean is_ours =
      g_str_equal(newest->detail, import->origin->name) && g_str_equal(newest->action, "load");
  return is_ours || import->options.load.append ||
         ps_fail(
             error, PS_ERROR_REFUSED,
             "the table %s exists, and has more to it than an import of %s; choose another name "
             "with --to, or add to it with --append",
             table, import->origin->name);
}

static PsSpool *open_spool(const Import *import, PsScanPosition *position, GError **error) {
  const PsImportOptions *options = &import->options;
  const char *folder = ps_option_text(&options->load, PS_OPTION_TEMP_DIR);
  if (folder == NULL)
    folder = import->hbase != NULL ? ps_invocation_directory(import->invocation) : g_get_tmp_dir();
  g_autofree char *mapping = ps_mapping_describe(options->mapping);
  g_autofree char *identity = g_strjoin("\n", import->origin->name, options->table, mapping, NULL);
  return ps_spool_open(folder, options->load.dry_run ? NULL : identity, position, error);
}

static gboolean extract_and_load(Import *import, PsSpool *spool, PsScanPosition *position,
                                 GError **error) {
  PsImportOptions *options = &import->options;
  gboolean is_dry = options->load.dry_run;
  PsExtraction extraction = {import->origin, options->mapping, is_dry ? options->n_sampled : 0,
                             ps_option_number(&options->load, PS_OPTION_MAX_REJECTS, 0)};
  if (!ps_extract(&extraction, spool, position, error) ||
      (!is_dry && !check_replaceable(import, error))) /* again, as it may have taken hours */
    return FALSE;
  if (is_dry) ps_print_message("dry run: loading a sample into an empty table");
  g_autoptr(GPtrArray) inputs = ps_inputs_labelled(
      spool->path, import->origin->name, spool->n_bytes, g_checksum_get_string(spool->digest));
  PsLoadTask task = {.table = options->table,
                     .inputs = inputs,
                     .options = &options->load,
                     .declared = import->declared,
                     .service = import->service};
  return ps_load_and_report(import->invocation, &task, error);
}

/* If the rows themselves are at fault, the next run must read them as they have been corrected. */
static gboolean blames_rows(const GError *error) {
  return g_error_matches(error, PS_ERROR, PS_ERROR_BAD_INPUT) ||
         g_error_matches(error, PS_ERROR, PS_ERROR_REFUSED) ||
         g_error_matches(error, PS_ERROR, PS_ERROR_LIMIT);
}

static gboolean load_as_selector_table(Import *import, GError **error) {
  gboolean is_dry = import->options.load.dry_run;
  const char *schema_path = ps_option_text(&import->options.load, PS_OPTION_SCHEMA);
  if (schema_path != NULL) import->declared = ps_schema_file_read(schema_path, error);
  if ((schema_path != NULL && import->declared == NULL) ||
      (!is_dry && (!open_destination(import, error) || !check_replaceable(import, error))))
    return FALSE;
  g_auto(PsScanPosition) position = ps_scan_position_start();
  g_autoptr(PsSpool) spool = open_spool(import, &position, error);
  if (spool == NULL) return FALSE;
  g_autofree char *name = g_filename_display_name(spool->path);
  g_autofree char *discard = g_strconcat("stop this run and delete ", name, NULL);
  ps_scan_warn_of_resumption(&position, discard);
  gboolean is_done = extract_and_load(import, spool, &position, error);
  if (is_done || is_dry || blames_rows(*error)) {
    ps_spool_discard(spool);
  } else if (position.n_rows > 0) {
    ps_print_message("the rows read so far are kept for a run within the next hour, in %s", name);
  }
  return is_done;
}

static gboolean run(PsInvocation *invocation, GError **error) {
  g_auto(Import) import = {.invocation = invocation};
  const PsImportOptions *options = &import.options;
  if (!ps_import_options_parse(&import.options, invocation, error)) return FALSE;
  import.origin = ps_origin_open(invocation->operands[0], &options->remote, options->source, error);
  if (import.origin == NULL) return FALSE;
  if (options->mapping != NULL) return load_as_selector_table(&import, error);
  return options->load.dry_run ? survey(&import, error) : copy_as_it_is(&import, error);
}

const PsCommand ps_command_import = {
    .name = "import-hbase",
    .operands = "HOST[:PORT] TABLE",
    .summary = "Copy a table from HBase, as it is or as a selector table",
    .details =
        "HOST[:PORT] is a thrift1 or thrift2 gateway; the default port is 9090. Without --column "
        "the\n"
        "table is copied as it is, with every version. With --column it becomes a selector table, "
        "and\n"
        "the options of load apply. After an interruption, run the same command again.\n\n"
        "ENCODING is " PS_ENCODING_NAMES
        ".\n"
        "The numbers are binary, as Java's Bytes.toBytes() writes them. For numbers or dates that "
        "are\n"
        "stored as text, use text, which is the default, and give the column a --type.\n\n"
        "Examples:\n"
        "  promsel import-hbase hbase1 shop:orders --server db1\n"
        "  promsel import-hbase hbase1 shop:orders --dry-run\n"
        "  promsel import-hbase hbase1 shop:orders --to orders --column d:city \\\n"
        "    --column d:quantity=int --column d:price --type 'price=decimal(2)'",
    .min_operands = 2,
    .max_operands = 2,
    .run = run,
};
