#include "storage/value/ps-event.h"

static PsEventSink *current_sink;

void ps_event_set_sink(PsEventSink *sink) {
  current_sink = sink;
}

gboolean ps_event_has_sink(void) {
  return current_sink != NULL;
}

void ps_event_emit(const PsEvent *event) {
  if (current_sink != NULL)
    current_sink(event);
  else if (event->severity > PS_INFO)
    g_printerr("promsel: %s\n", event->message);
}

void ps_tell(PsSeverity severity, const char *name, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  g_autofree char *message = g_strdup_vprintf(format, arguments);
  va_end(arguments);
  ps_event_emit(&(PsEvent){.severity = severity, .name = name, .message = message});
}
