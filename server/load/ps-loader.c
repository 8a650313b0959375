#include "server/load/ps-loader.h"

#include "server/coordinator/ps-coordinator.h"
#include "server/load/ps-assemble.h"
#include "server/load/ps-draft.h"
#include "server/load/ps-lease.h"
#include "server/load/ps-proposal.h"
#include "server/load/ps-workspace.h"
#include "storage/value/ps-words.h"

/* All that a load holds, in the order in which it is made. */
typedef struct {
  const PsLoadTask *task;
  PsRejects rejects;
  PsLoadTicket *ticket; /* made up, in a dry run */
  PsLease *lease;
  PsWorkspace *workspace;
  PsLoadContext context;
  PsIntake *intake;
  PsLoad *load;
  PsBuckets *buckets;
  PsSpill *spill;
} Loader;

static void loader_clear(Loader *loader) {
  g_clear_pointer(&loader->spill, ps_spill_free);
  g_clear_pointer(&loader->buckets, ps_buckets_free);
  g_clear_pointer(&loader->load, ps_load_free);
  g_clear_pointer(&loader->intake, ps_intake_free);
  g_clear_pointer(&loader->workspace, ps_workspace_free);
  g_clear_pointer(&loader->lease, ps_lease_free);
  g_clear_pointer(&loader->ticket, ps_load_ticket_free);
  ps_rejects_clear(&loader->rejects);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Loader, loader_clear)

void ps_load_report_clear(PsLoadReport *report) {
  g_clear_pointer(&report->schema, ps_schema_unref);
  g_clear_pointer(&report->change, ps_change_free);
  g_free(report->first_reject);
  g_free(report->rejects_path);
}

static gboolean make_up_ticket(Loader *loader, GError **error) {
  PsService *service = loader->task->service;
  loader->ticket = g_new0(PsLoadTicket, 1);
  loader->ticket->n_shards = PS_DEFAULT_SHARDS;
  if (service == NULL) return TRUE;
  g_autoptr(GError) cause = NULL;
  g_autoptr(PsTableInfo) table = service->describe(service, loader->task->table, &cause);
  if (table != NULL) loader->ticket->schema = ps_schema_ref(table->schema);
  if (table != NULL || g_error_matches(cause, PS_ERROR, PS_ERROR_NOT_FOUND)) return TRUE;
  g_propagate_error(error, g_steal_pointer(&cause));
  return FALSE;
}

static gboolean take_ticket(Loader *loader, GError **error) {
  const PsLoadTask *task = loader->task;
  if (task->options->dry_run) return make_up_ticket(loader, error);
  loader->ticket = task->service->begin_load(task->service, task->table, error);
  if (loader->ticket == NULL) return FALSE;
  loader->lease = ps_lease_new(task->service, loader->ticket);
  guint n_shards = loader->ticket->n_shards;
  return ps_option_number(task->options, PS_OPTION_SHARDS, n_shards) == n_shards ||
         ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                 "the server has %u shards, and keeps them; leave out --shards", n_shards);
}

static gboolean make_workspace(Loader *loader, GError **error) {
  const PsLoadTask *task = loader->task;
  g_autofree char *parent = g_strdup(ps_option_text(task->options, PS_OPTION_TEMP_DIR));
  if (parent == NULL && task->is_in_process && !task->options->dry_run)
    parent = ps_coordinator_staging_folder(task->service, loader->ticket->serial, error);
  else if (parent == NULL)
    parent = g_strdup(g_get_tmp_dir());
  loader->workspace = parent != NULL ? ps_workspace_new(parent, error) : NULL;
  return loader->workspace != NULL;
}

static void recall_options(const Loader *loader) {
  const PsLoadTask *task = loader->task;
  if (task->declared != NULL) ps_load_options_recall(task->options, task->declared->load_options);
  if (loader->ticket->schema != NULL)
    ps_load_options_recall(task->options, loader->ticket->schema->load_options);
  ps_note_recalled(task->monitor, task->options);
}

static gboolean prepare(Loader *loader, GError **error) {
  const PsLoadTask *task = loader->task;
  if (!ps_rejects_init(&loader->rejects, task->table, task->options, task->inputs, error) ||
      !take_ticket(loader, error) || !make_workspace(loader, error))
    return FALSE;
  recall_options(loader);
  loader->context = (PsLoadContext){
      .options = task->options,
      .monitor = task->monitor,
      .rejects = &loader->rejects,
      .temp_folder = loader->workspace->path,
      .n_threads = ps_option_threads(task->options),
  };
  return TRUE;
}

/* Reads the input, and settles the schema and where each record goes. */
static gboolean plan(Loader *loader, PsLoadReport *report, GError **error) {
  const PsLoadTask *task = loader->task;
  loader->intake = ps_intake_read(&loader->context, task->inputs, error);
  if (loader->intake == NULL) return FALSE;
  report->n_read = loader->intake->n_records + loader->rejects.count;
  report->schema = ps_draft_schema(&loader->context, loader->intake, loader->ticket->schema,
                                   task->declared, error);
  if (report->schema == NULL) return FALSE;
  loader->load = ps_propose_load(task, report->schema, loader->intake->digests, error);
  if (loader->load == NULL) return FALSE;
  loader->buckets = ps_buckets_plan(&loader->context, loader->intake, report->schema,
                                    loader->load->ranges, loader->ticket->n_shards, error);
  return loader->buckets != NULL;
}

static void count_records(Loader *loader, PsLoadReport *report) {
  report->n_loaded = ps_buckets_list_sizes(loader->buckets, loader->load->partitions);
  report->n_partitions = report->schema->partition_by != 0 ? loader->load->partitions->len : 0;
  report->n_rejected = loader->rejects.count;
  report->n_duplicates = report->n_read - report->n_rejected - report->n_loaded;
}

static gboolean preview(Loader *loader, PsLoadReport *report, GError **error) {
  const PsLoadTask *task = loader->task;
  count_records(loader, report);
  g_clear_pointer(&report->change, ps_change_free);
  if (task->service != NULL) {
    report->change = task->service->preview_load(task->service, task->table, loader->load, error);
    return report->change != NULL;
  }
  if (report->n_loaded == 0 && !task->options->force)
    return ps_fail(
        error, PS_ERROR_REFUSED,
        "the input has no records; check the export, or add --force to create an empty table");
  report->change = g_new(PsChange, 1);
  *report->change = (PsChange){.version = 1,
                               .time_us = g_get_real_time(),
                               .action = g_strdup(loader->load->append ? "append" : "load"),
                               .detail = g_strdup(loader->load->source),
                               .load_id = g_strdup(ps_or_empty(loader->load->load_id)),
                               .n_added = report->n_loaded,
                               .n_records = report->n_loaded};
  return TRUE;
}

static gboolean deliver(Loader *loader, PsLoadReport *report, GError **error) {
  const PsLoadTask *task = loader->task;
  loader->spill = ps_spill_new(loader->context.temp_folder, error);
  PsRouting routing = {&loader->context, loader->intake, loader->buckets, loader->ticket->serial,
                       loader->spill};
  if (loader->spill == NULL || !ps_route(&routing, error) ||
      !ps_rejects_finish(&loader->rejects, error))
    return FALSE;
  if (task->options->dry_run)
    return ps_assemble(&routing, NULL, error) && preview(loader, report, error);

  /* A refusal or a repeat need not wait for segments. Dropping duplicates can only shrink the load
   * further, so it lifts no refusal. */
  if (!preview(loader, report, error)) return FALSE;
  gboolean is_repeat = report->change->unchanged && loader->load->expectations->len == 0;
  if (!ps_assemble(&routing, is_repeat ? NULL : task->service, error)) return FALSE;
  count_records(loader, report);
  if (is_repeat) return TRUE;
  ps_change_free(report->change);
  report->change =
      task->service->publish_load(task->service, loader->ticket->serial, loader->load, error);
  return report->change != NULL;
}

static void explain_repeat(const Loader *loader, const PsLoadReport *report) {
  if (!report->change->unchanged || loader->load->load_id == NULL || report->n_loaded == 0) return;
  g_autofree char *id = ps_excerpt(loader->load->load_id);
  ps_monitor_note(loader->task->monitor,
                  "a load with the id %s is in effect. The id alone decides, and the content was "
                  "not compared; if these are other rows, give them another --load-id",
                  id);
}

static void warn_of_expiry(const Loader *loader) {
  const PsLoad *load = loader->load;
  g_autofree char *first_kept = ps_schema_first_unexpired(load->schema, g_get_real_time());
  guint64 n_expired = 0;
  for (guint i = 0; first_kept != NULL && i < load->partitions->len; i++) {
    const PsPartitionSize *size = &g_array_index(load->partitions, PsPartitionSize, i);
    if (ps_schema_compare_partitions(load->schema, size->name, first_kept) < 0)
      n_expired += size->n_records;
  }
  if (n_expired > 0)
    ps_monitor_note(loader->task->monitor,
                    "partitions before %s have expired, so %" G_GUINT64_FORMAT
                    " of these records will be dropped; `promsel alter --expire-after` keeps more",
                    first_kept, n_expired);
}

gboolean ps_loader_run(const PsLoadTask *task, PsLoadReport *report, GError **error) {
  g_auto(Loader) loader = {.task = task};
  gboolean is_done =
      prepare(&loader, error) && plan(&loader, report, error) && deliver(&loader, report, error);
  ps_monitor_erase(task->monitor);
  if (is_done) explain_repeat(&loader, report);
  if (is_done) warn_of_expiry(&loader);
  report->n_rejected = loader.rejects.count;
  report->first_reject = g_strdup(loader.rejects.first);
  report->rejects_path = g_strdup(loader.rejects.path);
  return is_done;
}
