/* A server's log: a line on stderr for each event, as text or as JSON.
 *
 * A reader that falls behind, or a flood of one event, loses lines and never holds up a request.
 * Threads: open it before any other starts. */
#pragma once
#include "storage/value/ps-event.h"

typedef enum { PS_LOG_TEXT, PS_LOG_JSON } PsLogFormat;

/* Becomes the sink of events, and of GLib's own warnings. */
void ps_event_log_open(PsLogFormat format);

/* "info", "warning" or "error". */
const char *ps_severity_name(PsSeverity severity);
