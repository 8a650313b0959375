#include "server/load/ps-monitor.h"

#include <stdio.h>

#include "server/terminal/ps-terminal.h"
#include "storage/value/ps-error.h"

enum { BAR_WIDTH = 30, REDRAW_US = 100000 };

static void erase_locked(PsMonitor *monitor) {
  if (monitor->drawn_us != 0) (void)fputs("\r\033[K", stderr);
  monitor->drawn_us = 0;
}

void ps_monitor_erase(PsMonitor *monitor) {
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&monitor->lock);
  erase_locked(monitor);
}

void ps_monitor_note(PsMonitor *monitor, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  g_autofree char *note = g_strdup_vprintf(format, arguments);
  va_end(arguments);
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&monitor->lock);
  erase_locked(monitor);
  ps_print_message("note: %s", note);
}

void ps_monitor_begin(PsMonitor *monitor, const char *stage, guint64 total) {
  g_mutex_lock(&monitor->lock);
  erase_locked(monitor);
  monitor->stage = stage;
  monitor->done = 0;
  monitor->total = total;
  g_mutex_unlock(&monitor->lock);
  ps_monitor_advance(monitor, 0);
}

void ps_monitor_advance(PsMonitor *monitor, guint64 amount) {
  if (!monitor->draws_bar) return;
  g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&monitor->lock);
  monitor->done += amount;
  gint64 now_us = g_get_monotonic_time();
  if (monitor->drawn_us != 0 && now_us - monitor->drawn_us < REDRAW_US) return;
  monitor->drawn_us = now_us;
  if (monitor->total == 0) {
    g_autofree char *size = g_format_size(monitor->done);
    (void)fprintf(stderr, "\r%-9s %s\033[K", monitor->stage, size);
    return;
  }
  guint64 percent = MIN(monitor->done * 100 / monitor->total, 100);
  g_autofree char *bar = g_strnfill(percent * BAR_WIDTH / 100, '#');
  (void)fprintf(stderr, "\r%-9s [%-*s] %3u%%", monitor->stage, BAR_WIDTH, bar, (guint)percent);
}

gboolean ps_monitor_check(PsMonitor *monitor, GError **error) {
  return !monitor->is_interrupted ||
         ps_fail(error, PS_ERROR_UNAVAILABLE, "the load was interrupted; nothing was changed");
}
