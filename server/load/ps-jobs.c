#include "server/load/ps-jobs.h"

#include "storage/value/ps-error.h"

struct PsJobRun {
  const PsJobs *jobs;
  GMutex start_lock;
  guint n_started; /* under @start_lock */
  GMutex lock;     /* guards the rest */
  GCond changed;
  guint turn;
  guint failed_index;
  GError *error;
};

static gboolean has_failed(PsJobRun *run) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&run->lock);
  return run->error != NULL;
}

static void record_failure(PsJobRun *run, guint index, const GError *error) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&run->lock);
  if (index >= run->failed_index) return;
  g_clear_error(&run->error);
  run->error = g_error_copy(error);
  run->failed_index = index;
  g_cond_broadcast(&run->changed);
}

gboolean ps_job_take_turn(PsJob *job, GError **error) {
  PsJobRun *run = job->run;
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&run->lock);
  while (run->turn != job->index && run->failed_index > job->index)
    g_cond_wait(&run->changed, &run->lock);
  return run->failed_index > job->index ||
         ps_fail(error, PS_ERROR_UNAVAILABLE, "an earlier part of the load failed");
}

void ps_job_end_turn(PsJob *job) {
  if (job->has_ended_turn || !ps_job_take_turn(job, NULL)) return;
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&job->run->lock);
  job->has_ended_turn = TRUE;
  job->run->turn++;
  g_cond_broadcast(&job->run->changed);
}

static gboolean start_job(PsJobRun *run, PsJob *job) {
  const PsJobs *jobs = run->jobs;
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&run->start_lock);
  if (has_failed(run) || !ps_monitor_check(jobs->monitor, NULL)) return FALSE;
  *job = (PsJob){.index = run->n_started, .run = run};
  if (jobs->produce != NULL) job->item = jobs->produce(jobs->context);
  if (job->item == NULL && job->index >= jobs->n_jobs) return FALSE;
  run->n_started++;
  return TRUE;
}

static gpointer run_jobs(gpointer data) {
  PsJobRun *run = data;
  for (PsJob job; start_job(run, &job);) {
    g_autoptr(GError) error = NULL;
    if (!run->jobs->work(run->jobs->context, &job, &error))
      record_failure(run, job.index, error);
    else if (run->jobs->takes_turns)
      ps_job_end_turn(&job);
  }
  return NULL;
}

gboolean ps_jobs_run(const PsJobs *jobs, GError **error) {
  PsJobRun run = {.jobs = jobs, .failed_index = G_MAXUINT};
  guint n_threads = jobs->produce != NULL ? jobs->n_threads : MIN(jobs->n_threads, jobs->n_jobs);
  g_autoptr(GPtrArray) helpers = g_ptr_array_new();
  for (guint i = 1; i < n_threads; i++)
    g_ptr_array_add(helpers, g_thread_new("load", run_jobs, &run));
  run_jobs(&run);
  for (guint i = 0; i < helpers->len; i++) g_thread_join(helpers->pdata[i]);
  g_mutex_clear(&run.start_lock);
  g_mutex_clear(&run.lock);
  g_cond_clear(&run.changed);

  g_autoptr(GError) failure = run.error;
  if (!ps_monitor_check(jobs->monitor, error)) return FALSE;
  if (failure == NULL) return TRUE;
  g_propagate_error(error, g_steal_pointer(&failure));
  return FALSE;
}
