#include "compute/scan/ps-crew.h"

#include <stdatomic.h>

/* A helper usually ends within this time of its caller, and sleeping would take as long again. */
enum { SPIN_US = 100 };

struct PsCrew {
  guint n_cores, n_turns;
  _Atomic guint n_callers, n_queued;
  _Atomic guint n_running; /* callers, helpers, and helpers on their way */
  GMutex lock;             /* the rest, and each job's n_wanted */
  GCond has_job, has_left, has_turn;
  GQueue jobs; /* those that want helpers */
  GPtrArray *threads;
  gboolean is_closing;
};

static gpointer serve(gpointer data) {
  PsCrew *crew = data;
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&crew->lock);
  while (!crew->is_closing) {
    PsJob *job = g_queue_peek_head(&crew->jobs);
    if (job == NULL) {
      g_cond_wait(&crew->has_job, &crew->lock);
      continue;
    }
    if (--job->n_wanted == 0) g_queue_unlink(&crew->jobs, &job->link);
    job->n_helping++;
    g_mutex_unlock(&crew->lock);
    job->help(job->data);
    g_mutex_lock(&crew->lock);
    crew->n_running--;
    job->n_helping--; /* the job may now be gone */
    g_cond_broadcast(&crew->has_left);
  }
  return NULL;
}

PsCrew *ps_crew_new(guint n_cores) {
  PsCrew *crew = g_new0(PsCrew, 1);
  crew->n_cores = n_cores;
  crew->n_turns = G_MAXUINT;
  crew->threads = g_ptr_array_new();
  return crew;
}

void ps_crew_free(PsCrew *crew) {
  g_mutex_lock(&crew->lock);
  crew->is_closing = TRUE;
  g_cond_broadcast(&crew->has_job);
  g_mutex_unlock(&crew->lock);
  for (guint i = 0; i < crew->threads->len; i++) g_thread_join(crew->threads->pdata[i]);
  g_ptr_array_unref(crew->threads);
  g_free(crew);
}

void ps_crew_limit_turns(PsCrew *crew, guint n_turns) {
  crew->n_turns = n_turns;
}

static gboolean take_turn(PsCrew *crew) {
  for (guint n_callers = crew->n_callers; n_callers < crew->n_turns;)
    if (atomic_compare_exchange_weak(&crew->n_callers, &n_callers, n_callers + 1)) return TRUE;
  return FALSE;
}

static gboolean await_turn(PsCrew *crew, gint64 until_us) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&crew->lock);
  crew->n_queued++;
  gboolean has_turn, has_time = TRUE;
  while (!(has_turn = take_turn(crew)) && has_time)
    has_time = g_cond_wait_until(&crew->has_turn, &crew->lock, until_us);
  crew->n_queued--;
  return has_turn;
}

gboolean ps_crew_enter(PsCrew *crew, gint64 until_us) {
  if (!take_turn(crew) && !await_turn(crew, until_us)) return FALSE;
  crew->n_running++;
  return TRUE;
}

void ps_crew_recruit(PsCrew *crew, PsJob *job, guint n_wanted) {
  if (n_wanted == 0 || crew->n_running >= crew->n_cores) return;
  g_mutex_lock(&crew->lock);
  guint n_running = crew->n_running;
  n_wanted = job->n_wanted > 0 || n_running >= crew->n_cores
                 ? 0
                 : MIN(n_wanted, crew->n_cores - n_running);
  if (n_wanted > 0) {
    crew->n_running += job->n_wanted = n_wanted;
    job->link.data = job;
    g_queue_push_tail_link(&crew->jobs, &job->link);
    while (crew->threads->len < crew->n_cores - 1)
      g_ptr_array_add(crew->threads, g_thread_new("scan", serve, crew));
  }
  g_mutex_unlock(&crew->lock);
  while (n_wanted-- > 0) g_cond_signal(&crew->has_job);
}

static void dismiss(PsCrew *crew, PsJob *job) {
  g_mutex_lock(&crew->lock);
  if (job->n_wanted > 0) g_queue_unlink(&crew->jobs, &job->link);
  crew->n_running -= job->n_wanted;
  g_mutex_unlock(&crew->lock);

  for (gint64 until_us = g_get_monotonic_time() + SPIN_US; g_get_monotonic_time() < until_us;)
    if (job->n_helping == 0) return;
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&crew->lock);
  while (job->n_helping > 0) g_cond_wait(&crew->has_left, &crew->lock);
}

void ps_crew_leave(PsCrew *crew, PsJob *job) {
  if (job->link.data != NULL) dismiss(crew, job);
  crew->n_running--;
  crew->n_callers--;
  if (crew->n_queued == 0) return;
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&crew->lock);
  g_cond_signal(&crew->has_turn);
}

gboolean ps_crew_is_crowded(const PsCrew *crew) {
  return crew->n_running > crew->n_cores;
}
