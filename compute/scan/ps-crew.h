/* Spare threads that join a query while cores are free.
 *
 * Waking a thread takes longer than a small query does, so a query starts on its caller's thread
 * and asks for help only once it has proved slow. Under load nobody helps, and each query keeps to
 * one core, which costs least in all. Threads: any. */
#pragma once
#include <glib.h>

typedef struct PsCrew PsCrew;

typedef struct {
  void (*help)(gpointer data);
  gpointer data;
  /* Private. */
  guint n_wanted;
  _Atomic guint n_helping;
  GList link;
} PsJob;

/* Keeps to @n_cores running threads, callers included. */
PsCrew *ps_crew_new(guint n_cores);
/* No job may be open. */
void ps_crew_free(PsCrew *crew);

/* Before any caller enters: only @n_turns may work at once, as each holds scratch memory that no
 * budget counts. By default any number may. */
void ps_crew_limit_turns(PsCrew *crew, guint n_turns);

/* A caller works between these two. Entering is FALSE if no turn came by @until_us. Leaving waits
 * for those who joined @job. */
gboolean ps_crew_enter(PsCrew *crew, gint64 until_us);
void ps_crew_leave(PsCrew *crew, PsJob *job);

/* Has up to @n_wanted threads call job->help(), if cores are free and none is on its way. */
void ps_crew_recruit(PsCrew *crew, PsJob *job, guint n_wanted);

/* Whether a helper should stop, because other queries need its core. */
gboolean ps_crew_is_crowded(const PsCrew *crew);
