/* promsel load: its arguments, its signals and its summary. server/load/ does the work. */
#include <malloc.h>
#include <signal.h>
#include <unistd.h>

#include "server/cli/ps-command-load.h"
#include "server/json/ps-json-reply.h"
#include "server/load/ps-schema-file.h"
#include "storage/value/ps-words.h"

static PsMonitor monitor; /* static, for the signal handler */

static void interrupt(G_GNUC_UNUSED int signal_number) {
  monitor.is_interrupted = TRUE;
}

PsMonitor *ps_watch_terminal(void) {
  static const int signals[] = {SIGINT, SIGTERM, SIGHUP};
  const struct sigaction action = {.sa_handler = interrupt, .sa_flags = SA_RESETHAND | SA_RESTART};
  for (gsize i = 0; i < G_N_ELEMENTS(signals); i++) {
    struct sigaction inherited;
    if (sigaction(signals[i], NULL, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
      sigaction(signals[i], &action, NULL);
  }
  monitor.draws_bar = isatty(STDERR_FILENO) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
  return &monitor;
}

/* A load allocates and frees the same few megabytes thousands of times. Handing them back to the
 * kernel each time would cost a page fault for every page. */
static void keep_freed_memory(void) {
  mallopt(M_MMAP_THRESHOLD, 16 << 20);
  mallopt(M_TRIM_THRESHOLD, 64 << 20);
}

gboolean ps_open_for_load(const PsInvocation *invocation, const PsLoadOptions *options,
                          PsService **service, GError **error) {
  PsCoordinatorOptions opening = {.access = options->dry_run ? PS_ACCESS_READ : PS_ACCESS_CREATE,
                                  .n_shards = ps_option_number(options, PS_OPTION_SHARDS, 0)};
  g_autoptr(GError) cause = NULL;
  *service = ps_invocation_open(invocation, &opening, &cause);
  if (*service != NULL ||
      (options->dry_run && g_error_matches(cause, PS_ERROR, PS_ERROR_NOT_FOUND)))
    return TRUE;
  g_propagate_error(error, g_steal_pointer(&cause));
  return FALSE;
}

void ps_print_rejects(guint64 count, const char *path, const char *first) {
  if (count == 0) return;
  g_autofree char *name = path != NULL ? g_filename_display_name(path) : NULL;
  ps_print_message("%" G_GUINT64_FORMAT " row%s rejected%s%s; the first is %s", count,
                   ps_plural(count), name != NULL ? ", and saved in " : "", ps_or_empty(name),
                   first);
}

static void print_summary(const PsLoadTask *task, const PsLoadReport *report, gint64 elapsed_us) {
  const PsInput *first = task->inputs->pdata[0];
  g_autofree char *files =
      g_strdup_printf("%u file%s", task->inputs->len, ps_plural(task->inputs->len));
  g_autoptr(GString) line = g_string_new(NULL);
  g_string_printf(
      line, "read %" G_GUINT64_FORMAT " row%s from %s in %.1f s: %" G_GUINT64_FORMAT " %s",
      report->n_read, ps_plural(report->n_read), first->is_labelled ? first->name : files,
      (double)elapsed_us / G_USEC_PER_SEC, report->n_loaded,
      task->options->dry_run || report->change->unchanged ? "valid" : "loaded");
  if (report->n_partitions > 0)
    g_string_append_printf(line, " in %u partition%s", report->n_partitions,
                           ps_plural(report->n_partitions));
  g_string_append_printf(line, ", %" G_GUINT64_FORMAT " rejected", report->n_rejected);
  if (report->n_duplicates > 0)
    g_string_append_printf(line, ", %" G_GUINT64_FORMAT " duplicate%s dropped",
                           report->n_duplicates, ps_plural(report->n_duplicates));
  ps_print_message("%s", line->str);
}

static void write_outcome(PsJsonWriter *writer, const char *table, const PsLoadReport *report) {
  ps_json_begin_object(writer);
  ps_json_text_field(writer, "table", table);
  ps_json_write_change_fields(writer, report->change);
  ps_json_integer_field(writer, "read", report->n_read);
  ps_json_integer_field(writer, "loaded", report->n_loaded);
  ps_json_integer_field(writer, "rejected", report->n_rejected);
  ps_json_integer_field(writer, "duplicates", report->n_duplicates);
  ps_json_text_field(writer, "rejects_file", report->rejects_path);
  ps_json_end_object(writer);
}

static void print_dry_run(const PsLoadTask *task, const PsLoadReport *report, PsFormat format) {
  const PsChange *change = report->change;
  if (change->unchanged)
    ps_print_message("dry run: this load is already in effect, so %s would stay as it is",
                     task->table);
  else
    ps_print_message("dry run: %s would have %" G_GUINT64_FORMAT
                     " record%s added and %" G_GUINT64_FORMAT " removed%s; nothing was changed",
                     task->table, change->n_added, ps_plural(change->n_added), change->n_removed,
                     task->options->append && report->schema->key->len > 0
                         ? ", besides those with the same keys"
                         : "");
  if (ps_option_text(task->options, PS_OPTION_EXPECT) != NULL)
    ps_print_message("dry run: --expect is checked only by a real load");
  if (format != PS_FORMAT_JSON) {
    g_autofree char *document = ps_schema_file_format(report->schema);
    ps_print_text("%s", document);
    return;
  }
  g_autoptr(PsJsonWriter) writer = ps_json_writer_new();
  ps_json_begin_object(writer);
  ps_schema_file_write_fields(writer, report->schema);
  ps_json_key(writer, "change");
  write_outcome(writer, task->table, report);
  ps_json_end_object(writer);
  ps_print_json(writer);
}

gboolean ps_load_and_report(const PsInvocation *invocation, PsLoadTask *task, GError **error) {
  keep_freed_memory();
  task->monitor = ps_watch_terminal();
  task->is_in_process = invocation->server == NULL;
  PsFormat format = invocation->format;
  gint64 start_us = g_get_monotonic_time();
  g_auto(PsLoadReport) report = {0};
  gboolean is_done = ps_loader_run(task, &report, error);
  ps_print_rejects(report.n_rejected, report.rejects_path, report.first_reject);
  if (!is_done) return FALSE;
  print_summary(task, &report, g_get_monotonic_time() - start_us);
  if (task->options->dry_run) {
    print_dry_run(task, &report, format);
  } else if (format == PS_FORMAT_JSON) {
    g_autoptr(PsJsonWriter) writer = ps_json_writer_new();
    write_outcome(writer, task->table, &report);
    ps_print_json(writer);
  } else {
    ps_print_change(task->table, report.change, format);
  }
  return TRUE;
}

static gboolean run(PsInvocation *invocation, GError **error) {
  g_auto(PsLoadOptions) options = {0};
  g_autofree GOptionEntry *entries = ps_load_options_entries(&options);
  if (!ps_invocation_parse(invocation, entries, error) || !ps_load_options_check(&options, error) ||
      !ps_table_name_check(invocation->operands[0], error))
    return FALSE;
  g_autoptr(GPtrArray) inputs = ps_inputs_list(invocation->operands + 1, error);
  if (inputs == NULL) return FALSE;
  const char *schema_path = ps_option_text(&options, PS_OPTION_SCHEMA);
  g_autoptr(PsSchema) declared =
      schema_path != NULL ? ps_schema_file_read(schema_path, error) : NULL;
  if (schema_path != NULL && declared == NULL) return FALSE;

  g_autoptr(PsService) service = NULL;
  if (!ps_open_for_load(invocation, &options, &service, error)) return FALSE;
  PsLoadTask task = {.table = invocation->operands[0],
                     .inputs = inputs,
                     .options = &options,
                     .declared = declared,
                     .service = service};
  return ps_load_and_report(invocation, &task, error);
}

const PsCommand ps_command_load = {
    .name = "load",
    .operands = "TABLE FILE|DIR|-...",
    .summary = "Load CSV, TSV or JSON Lines files into a table, all or nothing",
    .details =
        "A first load creates the table and infers its types, and the table remembers how it was\n"
        "loaded. A load replaces the partitions in its input, or the whole of a table without "
        "any.\n"
        "Files may be compressed with gzip or zstd.\n\n"
        "Examples:\n"
        "  promsel load laptops laptops.csv\n"
        "  promsel load sales exports/ --key order_id --partition-by day --cluster-by category\n"
        "  promsel load sales late.csv.gz --append --expect 'sum(amount)=123.45'\n"
        "  promsel load sales sales.csv --dry-run > sales.schema.json",
    .min_operands = 2,
    .max_operands = G_MAXUINT,
    .run = run,
};
