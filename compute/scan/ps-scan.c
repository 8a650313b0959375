#include "compute/scan/ps-scan.h"

#include "compute/scan/ps-notes.h"
#include "compute/scan/ps-passes.h"

/* Help is asked for once the work left looks like taking this long. */
enum { WORTH_HELP_US = 100, LEAST_SAMPLE_US = 10 };

/* Some neighbouring slices of one segment. */
typedef struct {
  const PsPlacedSlice *slices;
  guint n_slices;
} Task;

typedef struct {
  PsRun *run;
  PsCrew *crew;
  PsJob job;
  gint64 start_us;
  gboolean uses_notes;
  XXH128_hash_t digest;
  Task *tasks;
  guint n_tasks;
  _Atomic guint n_taken;
  _Atomic gboolean has_failed;
  GError *error; /* of the worker that set @has_failed */
  GMutex lock;   /* @partials */
  GSList *partials;
} Scan;

typedef struct {
  PsWorker worker;
  Scan *scan;
  gboolean is_helper;
  PsNotes notes;
} Hand;

static gboolean can_prune(const PsPlan *plan, const PsConjunct *conjunct) {
  if (conjunct->column == NULL || conjunct->column->id != plan->schema->partition_by) return FALSE;
  for (guint i = 0; i < plan->passes->len; i++)
    if (!ps_pass_obeys(&g_array_index(plan->passes, PsPass, i), conjunct)) return FALSE;
  return TRUE;
}

/* Returns: a bit for each partition in which nothing can match. */
static const guint64 *prune_partitions(const PsRun *run, PsArena *arena) {
  const GPtrArray *partitions = run->view.version->partitions;
  guint64 *pruned = ps_arena_new0(arena, guint64, ps_bits_n_words(partitions->len));
  for (guint i = 0; i < run->plan->conjuncts->len; i++) {
    const PsConjunct *conjunct = &g_array_index(run->plan->conjuncts, PsConjunct, i);
    if (!can_prune(run->plan, conjunct)) continue;
    for (guint k = 0; k < partitions->len; k++) {
      const PsPartition *partition = partitions->pdata[k];
      if (!ps_filter_may_select(conjunct->filter, conjunct->column, partition->least,
                                partition->greatest))
        ps_bits_set(pruned, k);
    }
  }
  return pruned;
}

/* Returns: how many segments were pruned. */
static guint list_tasks(Scan *scan, const guint64 *shards, PsArena *arena) {
  const GArray *placed = scan->run->view.version->placed;
  const guint64 *pruned = prune_partitions(scan->run, arena);
  scan->tasks = ps_arena_new(arena, Task, placed->len);
  guint n_segments = 0;
  Task *task = NULL;
  for (guint i = 0; i < placed->len; i++) {
    const PsPlacedSlice *next = &g_array_index(placed, PsPlacedSlice, i);
    if (shards != NULL && !ps_bits_get(shards, next->slice.shard)) continue;
    if (i == 0 || next[-1].slice.segment != next->slice.segment) {
      n_segments++;
      task = NULL;
    }
    if (ps_bits_get(pruned, next->partition)) continue;
    if (task == NULL) *(task = &scan->tasks[scan->n_tasks++]) = (Task){next, 0};
    task->n_slices = (guint)(next - task->slices) + 1;
  }
  return n_segments - scan->n_tasks;
}

static void seek_help(Scan *scan, gint64 now_us) {
  guint n_taken = scan->n_taken;
  gint64 elapsed_us = now_us - scan->start_us;
  if (n_taken >= scan->n_tasks || elapsed_us < LEAST_SAMPLE_US) return;
  guint n_left = scan->n_tasks - n_taken;
  if (elapsed_us * n_left >= (gint64)WORTH_HELP_US * n_taken)
    ps_crew_recruit(scan->crew, &scan->job, n_left);
}

static gboolean may_go_on(PsWorker *worker) {
  const Hand *hand = (Hand *)worker;
  if (worker->pins.error != NULL || hand->scan->has_failed) return FALSE;
  gint64 now_us = g_get_monotonic_time();
  if (!hand->is_helper) seek_help(hand->scan, now_us);
  return ps_run_check(worker->run, now_us, &worker->pins.error);
}

static void run_task(Hand *hand, const Task *task) {
  PsWorker *worker = &hand->worker;
  g_auto(PsArenaMark) mark = ps_arena_mark(worker->arena);
  worker->shard = task->slices->slice.shard;
  worker->segment = ps_segment_get(worker->run->view.store->shards[worker->shard],
                                   task->slices->slice.segment, &worker->pins);
  if (worker->segment != NULL && hand->scan->uses_notes)
    ps_notes_run(&hand->notes, worker, task->slices, task->n_slices);
  else if (worker->segment != NULL)
    ps_passes_run(worker, task->slices, task->n_slices);
  ps_pins_release(&worker->pins, 0);
}

static PsPartial *work(Scan *scan, gboolean is_helper) {
  Hand hand = {{scan->run, ps_partial_new(scan->run), ps_arena_get(),
                ps_pins_init(scan->run->view.store->cache), .may_go_on = may_go_on},
               .scan = scan,
               .is_helper = is_helper};
  if (scan->uses_notes) hand.notes = ps_notes_init(scan->run, scan->digest);
  PsWorker *worker = &hand.worker;
  while (may_go_on(worker) && !(is_helper && ps_crew_is_crowded(scan->crew))) {
    guint next = scan->n_taken++;
    if (next >= scan->n_tasks) break;
    run_task(&hand, &scan->tasks[next]);
  }
  if (worker->pins.error != NULL && !atomic_exchange(&scan->has_failed, TRUE))
    scan->error = g_steal_pointer(&worker->pins.error);
  worker->partial->work[PS_WORK_READS] = worker->pins.n_reads;
  worker->partial->work[PS_WORK_BYTES_READ] = worker->pins.n_bytes_read;
  ps_pins_clear(&worker->pins);
  if (scan->uses_notes) ps_notes_clear(&hand.notes);
  return worker->partial;
}

static void help(gpointer data) {
  Scan *scan = data;
  if (scan->n_taken >= scan->n_tasks) return;
  PsPartial *partial = work(scan, TRUE);
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&scan->lock);
  scan->partials = g_slist_prepend(scan->partials, partial);
}

gboolean ps_take_turn(PsCrew *crew, const PsLimits *limits, GError **error) {
  enum { US_BETWEEN_CHECKS = 250000 };
  while (!ps_crew_enter(crew, g_get_monotonic_time() + US_BETWEEN_CHECKS))
    if (!ps_limits_check_time(limits, g_get_monotonic_time(), error)) return FALSE;
  return TRUE;
}

PsPartial *ps_scan(PsRun *run, PsCrew *crew, const guint64 *shards, GError **error) {
  if (!ps_take_turn(crew, &run->limits, error)) return NULL;
  g_auto(PsArenaMark) mark = ps_arena_mark(ps_arena_get());
  Scan scan = {.run = run, .crew = crew, .job = {.help = help, .data = &scan}};
  guint n_pruned = list_tasks(&scan, shards, mark.arena);
  scan.uses_notes = ps_notes_suit(run);
  if (scan.uses_notes) scan.digest = ps_digest_plan(run->plan);
  scan.start_us = g_get_monotonic_time();
  g_autoptr(PsPartial) partial = work(&scan, FALSE);
  ps_crew_leave(crew, &scan.job);

  partial->work[PS_WORK_PRUNED] = n_pruned;
  for (; scan.partials != NULL; scan.partials = g_slist_delete_link(scan.partials, scan.partials)) {
    if (scan.error == NULL && ps_run_check(run, g_get_monotonic_time(), &scan.error))
      ps_partial_merge(partial, scan.partials->data);
    else
      ps_partial_free(scan.partials->data);
  }
  if (scan.error == NULL && ps_partial_sift(partial, &scan.error)) return g_steal_pointer(&partial);
  g_propagate_error(error, scan.error);
  return NULL;
}
