/* promsel write: sends the batches that server/load/ps-supply.h makes, and sums up what they did.
 */
#include "server/cli/ps-command-load.h"
#include "server/cli/ps-quantity.h"
#include "server/cli/ps-sending.h"
#include "server/load/ps-supply.h"

enum { DEFAULT_BATCH = 10000, MAX_TOLD_SKIPS = 20, MAX_LISTED_SKIPS = 100000 };

typedef struct {
  PsService *service;
  const PsSending *sending;
  PsVerb verb;
  guint64 n_batches, n_sent; /* that are applied */
  guint64 n_repeated;        /* of those records, by an earlier run */
  guint64 n_skipped;
  PsWriteReport sums;
  GArray *skipped; /* PsInputLine; the first ones */
} Writer;

static PsWriteReport *send_edits(PsService *service, gconstpointer edits, GError **error) {
  return service->write(service, edits, error);
}

/* A server names a bad edit as "upsert[3]: ", which means nothing to someone with a file. */
static void blame_line(const PsEdits *edits, const PsInputLine *places, GError **error) {
  guint32 index;
  if (ps_edits_take_blame(edits, *error, &index))
    g_prefix_error(error, PS_PLACE_FORMAT ": ", PS_PLACE_ARGUMENTS(places[index]));
}

static void explain_failure(const Writer *writer, const PsEdits *edits, const PsInputLine *places,
                            GError **error) {
  blame_line(edits, places, error);
  g_autoptr(GString) message = g_string_new((*error)->message);
  gboolean is_in_doubt = g_error_matches(*error, PS_ERROR, PS_ERROR_IN_DOUBT);
  if (writer->n_sent > 0)
    g_string_append_printf(
        message, "\nThe %" G_GUINT64_FORMAT " records before " PS_PLACE_FORMAT " were applied.",
        writer->n_sent, PS_PLACE_ARGUMENTS(places[0]));
  else if (!is_in_doubt && !g_str_has_prefix(message->str, "nothing was written"))
    g_string_append(message, "\nNothing was written.");
  if (is_in_doubt)
    g_string_append_printf(message,
                           "\nThe outcome of the %u from " PS_PLACE_FORMAT " on is unknown.",
                           edits->edits->len, PS_PLACE_ARGUMENTS(places[0]));
  g_free((*error)->message);
  (*error)->message = g_strdup(message->str);
  if (writer->n_sent > 0 || is_in_doubt) ps_sending_advise(writer->sending, error);
}

static void note_skipped(Writer *writer, PsInputLine place) {
  if (writer->n_skipped < MAX_TOLD_SKIPS)
    ps_monitor_note(
        writer->sending->monitor, PS_PLACE_FORMAT ": skipped, because %s",
        PS_PLACE_ARGUMENTS(place),
        writer->verb == PS_VERB_INSERT ? "the record exists" : "there is no such record");
  if (writer->n_skipped++ < MAX_LISTED_SKIPS) g_array_append_val(writer->skipped, place);
}

static void add_up(Writer *writer, const PsWriteReport *report, const PsInputLine *places,
                   guint n_edits) {
  writer->n_batches++;
  writer->n_sent += n_edits;
  writer->n_repeated += report->is_repeated ? n_edits : 0;
  writer->sums.n_inserted += report->n_inserted;
  writer->sums.n_replaced += report->n_replaced;
  writer->sums.n_updated += report->n_updated;
  writer->sums.n_deleted += report->n_deleted;
  writer->sums.version = report->version;
  for (guint i = 0; i < report->skipped->len; i++)
    if (g_array_index(report->skipped, guint32, i) < n_edits)
      note_skipped(writer, places[g_array_index(report->skipped, guint32, i)]);
  ps_monitor_advance(writer->sending->monitor, n_edits);
}

static gboolean write_batch(PsEdits *edits, const PsInputLine *places, gpointer data,
                            GError **error) {
  Writer *writer = data;
  edits->request_id =
      g_strdup_printf("%s/%" G_GUINT64_FORMAT, writer->sending->request_id, writer->n_batches + 1);
  g_autoptr(PsWriteReport) report = NULL;
  if (writer->sending->monitor->is_interrupted)
    ps_set_error(error, PS_ERROR_UNAVAILABLE, "the write was interrupted");
  else
    report = ps_send(writer->sending, send_edits, writer->service, edits, error);
  if (report != NULL)
    add_up(writer, report, places, edits->edits->len);
  else
    explain_failure(writer, edits, places, error);
  return report != NULL;
}

static void write_skipped(PsJsonWriter *json, const GArray *places) {
  ps_json_key(json, "skipped_at");
  ps_json_begin_array(json);
  for (guint i = 0; i < places->len; i++) {
    ps_json_begin_object(json);
    ps_json_text_field(json, "file", g_array_index(places, PsInputLine, i).input->name);
    ps_json_integer_field(json, "line", g_array_index(places, PsInputLine, i).line);
    ps_json_end_object(json);
  }
  ps_json_end_array(json);
}

static void print_outcome(const Writer *writer, const PsSupplyTask *task, PsFormat format) {
  const PsWriteReport *sums = &writer->sums;
  const PsFigure figures[] = {{"inserted", sums->n_inserted}, {"replaced", sums->n_replaced},
                              {"updated", sums->n_updated},   {"deleted", sums->n_deleted},
                              {"skipped", writer->n_skipped}, {"rejected", task->rejects->count}};
  PsOutcome outcome = {task->table, figures, G_N_ELEMENTS(figures), sums->version,
                       .is_repeated = writer->n_sent > 0 && writer->n_repeated == writer->n_sent};
  if (writer->n_skipped > MAX_TOLD_SKIPS && format != PS_FORMAT_JSON)
    ps_print_message("%" G_GUINT64_FORMAT " more were skipped; --format json lists their lines",
                     writer->n_skipped - MAX_TOLD_SKIPS);
  if (writer->n_repeated > 0 && !outcome.is_repeated)
    ps_print_message("an earlier run had applied %" G_GUINT64_FORMAT
                     " of the records, which are counted as they were then",
                     writer->n_repeated);
  if (format != PS_FORMAT_JSON) {
    ps_print_outcome(&outcome, format);
    return;
  }
  g_autoptr(PsJsonWriter) json = ps_json_writer_new();
  ps_json_begin_object(json);
  ps_write_outcome_fields(json, &outcome);
  write_skipped(json, writer->skipped);
  ps_json_text_field(json, "rejects_file", task->rejects->path);
  ps_json_end_object(json);
  ps_print_json(json);
}

static gboolean write_all(Writer *writer, const PsSupplyTask *task, guint max_edits,
                          PsFormat format, GError **error) {
  g_autoptr(PsSupply) supply = ps_supply_read(task, error);
  ps_monitor_erase(task->monitor);
  ps_print_rejects(task->rejects->count, task->rejects->path, task->rejects->first);
  if (supply == NULL) {
    g_prefix_error(error, "nothing was written: ");
    return FALSE;
  }
  if (task->options->dry_run) {
    const PsFigure figures[] = {{"valid", ps_supply_count(supply)},
                                {"rejected", task->rejects->count}};
    ps_print_message("dry run: nothing was written");
    ps_print_outcome(
        &(PsOutcome){task->table, figures, G_N_ELEMENTS(figures), .version = writer->sums.version},
        format);
    return TRUE;
  }
  ps_monitor_begin(task->monitor, "writing", ps_supply_count(supply));
  gboolean is_done = ps_supply_run(supply, max_edits, write_batch, writer, error);
  ps_monitor_erase(task->monitor);
  if (is_done) print_outcome(writer, task, format);
  return is_done;
}

typedef struct {
  PsLoadOptions reading;
  PsSending sending;
  PsVerb verb;
  gint64 max_edits;
} Options;

static void options_clear(Options *options) {
  ps_load_options_clear(&options->reading);
  ps_sending_clear(&options->sending);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, options_clear)

static gboolean parse_mode(const char *name, PsVerb *verb, GError **error) {
  if (name == NULL) return TRUE;
  for (*verb = PS_VERB_UPSERT; *verb <= PS_VERB_INSERT; ++*verb)
    if (g_ascii_strcasecmp(name, ps_verb_name(*verb)) == 0) return TRUE;
  return ps_fail(error, PS_ERROR_USAGE, "--mode takes upsert, insert, update or delete, not \"%s\"",
                 name);
}

static gboolean parse(PsInvocation *invocation, Options *options, GError **error) {
  g_autofree char *mode = NULL;
  g_autofree char *batch = NULL;
  const GOptionEntry own[] = {
      {"mode", 0, 0, G_OPTION_ARG_STRING, &mode, "upsert (the default), insert, update or delete",
       "MODE"},
      {"batch", 0, 0, G_OPTION_ARG_STRING, &batch, "Send N records at a time (default 10000)", "N"},
      {"dry-run", 0, 0, G_OPTION_ARG_NONE, &options->reading.dry_run,
       "Check the input; change nothing", NULL},
  };
  g_autoptr(GArray) entries = g_array_new(TRUE, TRUE, sizeof(GOptionEntry));
  g_array_append_vals(entries, own, G_N_ELEMENTS(own));
  ps_load_options_append_reading_entries(&options->reading, entries);
  return ps_sending_parse(&options->sending, invocation, (const GOptionEntry *)entries->data,
                          error) &&
         ps_load_options_check(&options->reading, error) &&
         parse_mode(mode, &options->verb, error) &&
         ps_parse_count("batch", batch, 1, PS_MAX_EDITS, &options->max_edits, error);
}

static gboolean run(PsInvocation *invocation, GError **error) {
  g_auto(Options) options = {.verb = PS_VERB_UPSERT, .max_edits = DEFAULT_BATCH};
  if (!parse(invocation, &options, error)) return FALSE;
  g_autoptr(GPtrArray) inputs = ps_inputs_list(invocation->operands + 1, error);
  if (inputs == NULL) return FALSE;
  PsCoordinatorOptions local = {.access =
                                    options.reading.dry_run ? PS_ACCESS_READ : PS_ACCESS_WRITE};
  g_autoptr(PsService) service = ps_invocation_open(invocation, &local, error);
  g_autoptr(PsTableInfo) table =
      service != NULL ? service->describe(service, invocation->operands[0], error) : NULL;
  g_auto(PsRejects) rejects = {0};
  if (table == NULL || !ps_rejects_init(&rejects, table->name, &options.reading, inputs, error))
    return FALSE;

  PsMonitor *monitor = options.sending.monitor = ps_watch_terminal();
  g_autoptr(GArray) skipped = g_array_new(FALSE, FALSE, sizeof(PsInputLine));
  Writer writer = {service, &options.sending, options.verb, .sums.version = table->version,
                   .skipped = skipped};
  PsSupplyTask task = {table->name,      table->schema, options.verb, inputs,
                       &options.reading, monitor,       &rejects};
  return write_all(&writer, &task, (guint)options.max_edits, invocation->format, error);
}

const PsCommand ps_command_write = {
    .name = "write",
    .operands = "TABLE FILE|DIR|-...",
    .summary = "Add, change or delete single records, from CSV, TSV or JSON Lines files",
    .details =
        "Files are read as `promsel load` reads them, and all is checked before any is sent.\n"
        "  upsert  adds each record, or replaces the whole of the one with its key\n"
        "  insert  adds it, unless it exists\n"
        "  update  changes only the columns that it has, if it exists. An empty cell changes\n"
        "          nothing; NULL, or null in JSON, empties the column\n"
        "  delete  removes it; only its key and partition are read\n\n"
        "Examples:\n"
        "  promsel write sales today.csv --server localhost\n"
        "  echo '{\"day\": \"2025-11-14\", \"id\": 7, \"amount\": 0}' | promsel write sales - "
        "--mode update",
    .min_operands = 2,
    .max_operands = G_MAXUINT,
    .run = run,
};
