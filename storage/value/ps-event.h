/* What a running process has to tell its operator. docs/monitoring.md lists the events.
 * Threads: any, once the sink is set. An event borrows all that it points to. */
#pragma once
#include <glib.h>

typedef enum { PS_INFO, PS_WARNING, PS_ALARM, PS_N_SEVERITIES } PsSeverity;

/* One that is no number and has no text is left out. */
typedef struct {
  const char *name, *text;
  gboolean is_number;
  gint64 number;
} PsFact;

static inline PsFact ps_text_fact(const char *name, const char *text) {
  return (PsFact){.name = name, .text = text};
}

static inline PsFact ps_number_fact(const char *name, gint64 number) {
  return (PsFact){.name = name, .is_number = TRUE, .number = number};
}

typedef struct {
  PsSeverity severity;
  const char *name; /* static; programs match on it, so it never changes */
  const char *message;
  const PsFact *facts;
  gsize n_facts;
} PsEvent;

void ps_event_emit(const PsEvent *event);

/* The same for one without facts. */
void ps_tell(PsSeverity severity, const char *name, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Until there is a sink, warnings and alarms are printed and the rest is dropped. */
typedef void PsEventSink(const PsEvent *event);
void ps_event_set_sink(PsEventSink *sink);

/* Returns: whether a sink has been set. */
gboolean ps_event_has_sink(void);
