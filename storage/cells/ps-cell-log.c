/* A command is applied in *steps*, each one write with a receipt for its outcome, and the last with
 * the position too. Steps that have a receipt are passed over, be it after a crash between two of
 * them, or because the request is in the log twice. */
#include <xxhash.h>

#include "storage/cells/ps-cells-private.h"
#include "storage/cells/ps-own-keys.h"
#include "storage/cells/ps-upkeep.h"
#include "storage/journal/ps-journal.h"

typedef enum { MUTATE = 1, JOURNAL, SWEEP, DROP, ERASURE, SURVEY, PART } Kind;

/* A request is refused before its receipts can have gone. */
enum { PERIOD_MS = 10 * 60 * 1000, RECEIPT_PERIODS = 6, REQUEST_PERIODS = 5 };

G_STATIC_ASSERT(sizeof(PsLogRequest) == 24);
G_STATIC_ASSERT(sizeof(PsLogPosition) == 64);

PsLogRequest ps_log_request_new(void) {
  PsLogRequest request = {.issued_ms = g_get_real_time() / 1000};
  for (gsize i = 0; i < G_N_ELEMENTS(request.id); i++)
    request.id[i] = (guint64)g_random_int() << 32 | g_random_int();
  return request;
}

void ps_put_mutate_command(GString *out, const PsCellTable *table) {
  ps_put_u8(out, MUTATE);
  ps_put_cell_table(out, table);
}

void ps_put_journal_command(GString *out, PsBlob operation) {
  ps_put_u8(out, JOURNAL);
  ps_blob_append(out, operation);
}

void ps_put_erasure_command(GString *out) {
  ps_put_u8(out, ERASURE);
}

void ps_put_survey_command(GString *out, guint64 survey) {
  ps_put_u8(out, SURVEY);
  ps_put_u64(out, survey);
}

void ps_put_part_command(GString *out, guint32 number, gboolean is_last, PsBlob part) {
  ps_put_u8(out, PART);
  ps_put_u32(out, number);
  ps_put_u8(out, (guint8)is_last);
  ps_blob_append(out, part);
}

static gboolean submit(PsCellShard *shard, const GString *command, GString *outcome,
                       GError **error) {
  PsLogRequest request = ps_log_request_new();
  if (shard->log->submit(shard->log, &request, command, outcome, error)) return TRUE;
  if (error != NULL && g_error_matches(*error, PS_ERROR, PS_ERROR_IN_DOUBT))
    (*error)->code = PS_ERROR_UNAVAILABLE; /* as each of these can be repeated */
  return FALSE;
}

gboolean ps_cell_log_stake(PsCellShard *shard, const PsCellTable *table, GError **error) {
  g_autoptr(GString) command = g_string_new(NULL);
  ps_put_mutate_command(command, table);
  return submit(shard, command, NULL, error);
}

gboolean ps_cell_log_drop(PsCellShard *shard, guint32 id, GError **error) {
  g_autoptr(GString) command = g_string_new(NULL);
  ps_put_u8(command, DROP);
  ps_put_u32(command, id);
  return submit(shard, command, NULL, error);
}

/* The step is tried here first, so that one that would remove nothing is not logged. */
gboolean ps_cell_log_sweep(PsCellShard *shard, PsSweep *sweep, const PsCellTable *table,
                           guint64 n_applied, GError **error) {
  g_autoptr(GString) command = g_string_new(NULL), outcome = g_string_new(NULL);
  ps_put_u8(command, SWEEP);
  ps_put_cell_table(command, table);
  ps_put_u64(command, n_applied);
  ps_put_u8(command, (guint8)sweep->depth);
  ps_put_blob(command, ps_blob_of_string(sweep->next_row));
  g_autoptr(PsLiveBatch) trial = ps_live_batch_new();
  if (!ps_sweep_judge(sweep, shard->live, table, g_get_real_time() / 1000, (PsBlob){0}, trial,
                      error))
    return FALSE;
  if (ps_live_batch_is_empty(trial)) return TRUE;
  ps_put_blob(command, sweep->is_done ? ps_blob_of_text("") : ps_blob_of_string(sweep->next_row));
  return submit(shard, command, outcome, error) &&
         (outcome->str[0] != 0 ||
          ps_fail(error, PS_ERROR_CONFLICT, "%s was altered during its sweep", table->name));
}

/* One entry on its way into a shard, whose lock is held. */
typedef struct {
  PsCells *cells;
  PsCellShard *shard;
  PsLogEntry *entry;
  PsLogPosition position; /* after it */
  PsLiveBatch *batch;
  guint32 n_steps;
  guint64 written_clock; /* the shard's, without what the batch has */
} Applier;

static gboolean fail_unknown(GError **error) {
  return ps_fail(error, PS_ERROR_UNSUPPORTED,
                 "the log has a command that cannot be read; run the same release on every member");
}

static guint64 period_of(gint64 time_ms) {
  return (guint64)MAX(time_ms, 0) / PERIOD_MS + RECEIPT_PERIODS;
}

static PsOwnKey key_for(const Applier *applier, PsOwnTag tag, guint32 number) {
  const PsLogRequest *request = &applier->entry->request;
  return ps_own_key_for(tag, period_of(request->issued_ms), request->id, number);
}

/* Adds a step's changes to the batch, and appends its @outcome. A PS_CELL_ERROR is a refusal. */
typedef gboolean (*StepFunc)(Applier *applier, gconstpointer data, GString *outcome,
                             GError **error);

/* A receipt is 0 and the outcome, or else a refusal's code + 1 and its message. */
static GBytes *make_receipt(Applier *applier, StepFunc step, gconstpointer data, GError **error) {
  g_autoptr(GString) receipt = g_string_new(NULL);
  g_autoptr(GError) failure = NULL;
  ps_put_u8(receipt, 0);
  if (!step(applier, data, receipt, &failure)) {
    if (failure->domain != PS_CELL_ERROR) {
      g_propagate_error(error, g_steal_pointer(&failure));
      return NULL;
    }
    ps_live_batch_empty(applier->batch);
    ps_put_u8(g_string_truncate(receipt, 0), (guint8)(failure->code + 1));
    ps_put_text(receipt, failure->message);
  }
  return g_string_free_to_bytes(g_steal_pointer(&receipt));
}

static gboolean take_step(Applier *applier, StepFunc step, gconstpointer data, GError **error) {
  PsLive *live = applier->shard->live;
  PsOwnKey key = key_for(applier, PS_OWN_RECEIPT, applier->n_steps++);
  g_autoptr(GBytes) receipt = NULL;
  if (!ps_live_write(live, applier->batch, error)) return FALSE;
  applier->written_clock = applier->shard->clock;
  if (!ps_live_get(live, PS_BLOB_OF(key), &receipt, error)) return FALSE;
  ps_live_batch_empty(applier->batch);
  if (receipt == NULL) {
    if ((receipt = make_receipt(applier, step, data, error)) == NULL) return FALSE;
    ps_live_batch_put(applier->batch, PS_BLOB_OF(key), ps_blob_of_bytes(receipt), (PsBlob){0});
  }
  PsReader reader = ps_reader_of_bytes(receipt);
  guint8 verdict = ps_take_u8(&reader);
  if (verdict == 0)
    ps_blob_append(applier->entry->outcome, ps_blob_of_rest(&reader));
  else
    g_set_error_literal(&applier->entry->refusal, PS_CELL_ERROR, verdict - 1,
                        ps_take_text(&reader));
  return TRUE;
}

/* @data is a GPtrArray of mutations. */
static gboolean mutate_step(Applier *applier, gconstpointer data, GString *outcome,
                            GError **error) {
  const GPtrArray *mutations = data;
  PsCellShard *shard = applier->shard;
  guint64 n_bytes = 0;
  if (!ps_cell_shard_stake(shard, shard->last_table, error) ||
      !ps_cell_shard_stage(shard, shard->last_table, (PsMutation *const *)mutations->pdata,
                           mutations->len, applier->entry->time_ms, applier->batch, &n_bytes,
                           error))
    return FALSE;
  for (guint i = 0; i < mutations->len; i++) ps_put_outcome(outcome, mutations->pdata[i]);
  if (n_bytes > 0) ps_upkeep_note_writes(applier->cells->upkeep, shard->last_table, n_bytes);
  return TRUE;
}

/* A mutation that reads must see those before it, and one that is refused stops those after it. */
static gboolean mutate(Applier *applier, PsReader *command, GError **error) {
  g_auto(PsMutationList) list = {0};
  if (!ps_take_cell_table(command, &applier->shard->last_table)) return fail_unknown(error);
  ps_take_mutations(command, &list);
  if (command->failed) return fail_unknown(error);
  if (list.length > 0 && !ps_mutations_validate(applier->shard->last_table, list.items, list.length,
                                                &applier->entry->refusal))
    return TRUE;
  g_autoptr(GPtrArray) step = g_ptr_array_new();
  guint next = 0;
  do {
    g_ptr_array_set_size(step, 0);
    while (next < list.length && (step->len == 0 || !ps_mutation_reads(&list.items[next])))
      g_ptr_array_add(step, &list.items[next++]);
    if (!take_step(applier, mutate_step, step, error)) return FALSE;
  } while (next < list.length && applier->entry->refusal == NULL);
  return TRUE;
}

static gboolean journal_step(Applier *applier, gconstpointer data, GString *outcome,
                             GError **error) {
  return ps_journal_apply(applier->shard->live, ps_blob_of_rest(data), applier->batch, outcome,
                          error);
}

/* Its outcome is whether it was carried out. */
static gboolean sweep(Applier *applier, PsReader *command, GError **error) {
  PsCellShard *shard = applier->shard;
  if (!ps_take_cell_table(command, &shard->last_table)) return fail_unknown(error);
  guint64 n_applied = ps_take_u64(command);
  g_auto(PsSweep) progress;
  ps_sweep_init(&progress);
  progress.depth = ps_take_u8(command);
  ps_blob_assign(progress.next_row, ps_take_blob(command));
  PsBlob end = ps_take_blob(command);
  if (!ps_reader_is_done(command)) return fail_unknown(error);
  gboolean is_safe = FALSE;
  if (!ps_cell_shard_check_unaltered(shard, shard->last_table, n_applied, &is_safe, error) ||
      (is_safe && !ps_sweep_judge(&progress, shard->live, shard->last_table,
                                  applier->entry->time_ms, end, applier->batch, error)))
    return FALSE;
  shard->n_swept_bytes += progress.n_removed_bytes;
  shard->n_swept_entries += progress.n_tombstones;
  ps_upkeep_note_writes(applier->cells->upkeep, shard->last_table, 0);
  ps_put_u8(applier->entry->outcome, (guint8)is_safe);
  return TRUE;
}

/* It is written at once, as upkeep is about to compact its range. Twice does no harm. */
static gboolean drop(Applier *applier, PsReader *command, GError **error) {
  PsCellShard *shard = applier->shard;
  guint32 id = ps_take_u32(command);
  if (id == 0 || id > G_MAXINT32) return fail_unknown(error);
  if (!ps_cell_shard_stage_drop(shard, id, applier->batch, error) ||
      !ps_live_write(shard->live, applier->batch, error))
    return FALSE;
  ps_live_batch_empty(applier->batch);
  g_async_queue_push(shard->dropped, GUINT_TO_POINTER(id));
  ps_upkeep_note_dropped(applier->cells->upkeep);
  return TRUE;
}

static gboolean carry_out(Applier *applier, PsReader command, GError **error) {
  switch (ps_take_u8(&command)) {
    case MUTATE:
      return mutate(applier, &command, error);
    case JOURNAL:
      return take_step(applier, journal_step, &command, error);
    case SWEEP:
      return sweep(applier, &command, error);
    case DROP:
      return drop(applier, &command, error);
    case ERASURE:
      applier->position.n_erasures++;
      return TRUE;
    case SURVEY:
      applier->position.survey = ps_take_u64(&command);
      return TRUE;
    default:
      return fail_unknown(error);
  }
}

/* Parts stay as long as receipts do, as the last may come again. */
static gboolean take_part(Applier *applier, PsReader *command, GError **error) {
  guint32 number = ps_take_u32(command);
  gboolean is_last = ps_take_u8(command) != 0;
  PsBlob part = ps_blob_of_rest(command);
  if (!is_last) {
    PsOwnKey key = key_for(applier, PS_OWN_PART, number);
    ps_live_batch_put(applier->batch, PS_BLOB_OF(key), part, (PsBlob){0});
    return TRUE;
  }
  g_autoptr(GString) whole = g_string_new(NULL);
  for (guint32 i = 0; i < number; i++) {
    PsOwnKey key = key_for(applier, PS_OWN_PART, i);
    g_autoptr(GBytes) earlier = NULL;
    if (!ps_live_get(applier->shard->live, PS_BLOB_OF(key), &earlier, error)) return FALSE;
    if (earlier == NULL) return fail_unknown(error);
    ps_blob_append(whole, ps_blob_of_bytes(earlier));
  }
  ps_blob_append(whole, part);
  return carry_out(applier, ps_reader_of_string(whole), error);
}

static gboolean take_command(Applier *applier, GError **error) {
  PsLogEntry *entry = applier->entry;
  if (period_of(entry->request.issued_ms) + REQUEST_PERIODS < period_of(entry->time_ms)) {
    g_set_error(&entry->refusal, PS_CELL_ERROR, PS_CELL_ERROR_IN_DOUBT,
                "the write may or may not have been applied before, as it reached the log an hour "
                "late; check the clocks of the members and the brokers");
    return TRUE;
  }
  PsReader command = ps_reader_of_blob(entry->command), rest = command;
  return ps_take_u8(&rest) == PART ? take_part(applier, &rest, error)
                                   : carry_out(applier, command, error);
}

static gboolean write_position(PsCellShard *shard, PsLiveBatch *batch, PsLogPosition position,
                               GError **error) {
  PsOwnKey key = ps_own_key(PS_OWN_POSITION, 0);
  ps_live_batch_put(batch, PS_BLOB_OF(key), PS_BLOB_OF(position), (PsBlob){0});
  if (!ps_live_write(shard->live, batch, error)) return FALSE;
  shard->position = position;
  return TRUE;
}

static gboolean apply_entry(Applier *applier, guint64 checksum, GError **error) {
  const PsLogEntry *entry = applier->entry;
  PsLiveBatch *batch = applier->batch;
  if (entry->command.bytes != NULL && !take_command(applier, error)) return FALSE;
  PsLogPosition *position = &applier->position;
  position->next++;
  position->n_applied++;
  position->last = checksum;
  position->chain = XXH3_64bits_withSeed(&checksum, sizeof checksum, position->chain);
  if (position->period != period_of(entry->time_ms)) {
    position->period = period_of(entry->time_ms);
    ps_own_keys_delete_before(batch, PS_OWN_PART, position->period - RECEIPT_PERIODS);
    ps_own_keys_delete_before(batch, PS_OWN_RECEIPT, position->period - RECEIPT_PERIODS);
  }
  return write_position(applier->shard, batch, *position, error);
}

gboolean ps_cells_apply_entry(PsCells *cells, guint shard, PsLogEntry *entry, guint64 checksum,
                              GError **error) {
  PsCellShard *replica = cells->shards[shard];
  g_autoptr(PsLiveBatch) batch = ps_live_batch_new();
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&replica->lock);
  Applier applier = {
      cells, replica, entry, replica->position, .batch = batch, .written_clock = replica->clock};
  if (apply_entry(&applier, checksum, error)) return TRUE;
  replica->clock = applier.written_clock; /* so that the next try stamps cells as the others did */
  return FALSE;
}

PsLogPosition ps_cells_position(PsCells *cells, guint shard) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&cells->shards[shard]->lock);
  return cells->shards[shard]->position;
}

gboolean ps_cells_begin_run(PsCells *cells, guint shard, guint64 run, gint64 origin,
                            GError **error) {
  PsCellShard *replica = cells->shards[shard];
  g_autoptr(PsLiveBatch) batch = ps_live_batch_new();
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&replica->lock);
  /* It counts as a record, so that the writes before it are before any sweep. */
  PsLogPosition position = {run, origin, .n_applied = replica->position.n_applied + 1,
                            .n_erasures = replica->position.n_erasures};
  return write_position(replica, batch, position, error) && ps_live_sync(replica->live, error);
}

gboolean ps_cell_shard_take_log(PsCellShard *shard, PsShardLog *log, GError **error) {
  PsOwnKey key = ps_own_key(PS_OWN_POSITION, 0);
  g_autoptr(GBytes) stored = NULL;
  shard->log = log;
  if (!ps_live_get(shard->live, PS_BLOB_OF(key), &stored, error)) return FALSE;
  if (stored == NULL) return TRUE;
  if (log == NULL)
    return ps_fail(error, PS_ERROR_REFUSED,
                   "it follows a log of which etcd has no record, as after a restore; start the "
                   "members with --kafka");
  PsReader reader = ps_reader_of_bytes(stored);
  ps_take(&reader, &shard->position, sizeof shard->position);
  return ps_reader_is_done(&reader) ||
         ps_fail(error, PS_ERROR_CORRUPT, "its place in the log is damaged; have it copied anew");
}
