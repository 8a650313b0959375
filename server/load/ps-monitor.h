/* A load's line to its user: remarks and a progress bar on stderr, and a request to stop.
 * Threads: any. */
#pragma once
#include <glib.h>

typedef struct {
  _Atomic gboolean is_interrupted; /* a signal handler may set it */
  gboolean draws_bar;
  /* Private, under @lock. */
  GMutex lock;
  const char *stage;
  guint64 done, total;
  gint64 drawn_us; /* 0 while no bar is showing */
} PsMonitor;

/* Tells the user of a choice that the loader made, or of something odd that it let pass. */
void ps_monitor_note(PsMonitor *monitor, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Starts the bar afresh. A @total of 0 is unknown, and progress is then shown as bytes. */
void ps_monitor_begin(PsMonitor *monitor, const char *stage, guint64 total);
void ps_monitor_advance(PsMonitor *monitor, guint64 amount);
void ps_monitor_erase(PsMonitor *monitor);

/* Fails once the user has asked to stop. */
gboolean ps_monitor_check(PsMonitor *monitor, GError **error);
