/* Runs numbered jobs on several threads with the outcome that one thread would have: jobs touch
 * shared state in turn, and the error reported is that of the earliest job to fail. */
#pragma once
#include "server/load/ps-monitor.h"

typedef struct PsJobRun PsJobRun;

typedef struct {
  guint index;
  gpointer item; /* from @produce; the job owns it */
  /* Private. */
  PsJobRun *run;
  gboolean has_ended_turn;
} PsJob;

typedef struct {
  /* Either so many jobs, or one for each item until NULL. Only one thread produces at a time. */
  guint n_jobs;
  gpointer (*produce)(gpointer context);
  gboolean (*work)(gpointer context, PsJob *job, GError **error);
  gpointer context;
  gboolean takes_turns;
  guint n_threads;
  PsMonitor *monitor;
} PsJobs;

gboolean ps_jobs_run(const PsJobs *jobs, GError **error);

/* Waits until every earlier job has ended its turn. Fails if one of them failed. */
gboolean ps_job_take_turn(PsJob *job, GError **error);

/* Lets the next job take its turn, ahead of this one's end. */
void ps_job_end_turn(PsJob *job);
