#include "server/watch/ps-event-log.h"

#include <limits.h>
#include <poll.h>
#include <unistd.h>

#include "compute/result/ps-json-writer.h"
#include "server/watch/ps-meters.h"

enum { MOST_LINES_A_SECOND = 100, MIDLINE_PATIENCE_MS = 100 };

typedef struct {
  gint64 second;
  guint n_lines;
} Allowance;

static PsLogFormat log_format;
static GMutex lock;            /* the rest, and stderr */
static GHashTable *allowances; /* an event's name -> Allowance */
static gboolean is_midline;

const char *ps_severity_name(PsSeverity severity) {
  static const char *const names[PS_N_SEVERITIES] = {"info", "warning", "error"};
  return names[severity];
}

/* No client's text can start a line, or steer a terminal. */
static void append_escaped(GString *line, const char *text, gboolean is_quoted) {
  g_autofree char *valid = g_utf8_make_valid(text, -1);
  for (const char *next = valid; *next != '\0'; next = g_utf8_next_char(next)) {
    gunichar character = g_utf8_get_char(next);
    if (is_quoted && (character == '"' || character == '\\')) g_string_append_c(line, '\\');
    if (character == '\n')
      g_string_append(line, "\\n");
    else if (g_unichar_iscntrl(character))
      g_string_append_printf(line, "\\u%04x", character);
    else
      g_string_append_unichar(line, character);
  }
}

static gboolean is_bare(const char *text) {
  return *text != '\0' &&
         text[strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_-./:[]")] == '\0';
}

static GBytes *format_text(const PsEvent *event) {
  GString *line = g_string_new("promsel: ");
  append_escaped(line, event->message, FALSE);
  for (gsize i = 0; i < event->n_facts; i++) {
    const PsFact *fact = &event->facts[i];
    if (fact->is_number)
      g_string_append_printf(line, " %s=%" G_GINT64_FORMAT, fact->name, fact->number);
    if (fact->text == NULL) continue;
    const char *quote = is_bare(fact->text) ? "" : "\"";
    g_string_append_printf(line, " %s=%s", fact->name, quote);
    append_escaped(line, fact->text, TRUE);
    g_string_append(line, quote);
  }
  return g_string_free_to_bytes(g_string_append_c(line, '\n'));
}

static GBytes *format_json(const PsEvent *event) {
  g_autoptr(GDateTime) now = g_date_time_new_now_utc();
  g_autofree char *time = g_date_time_format(now, "%Y-%m-%dT%H:%M:%S.%fZ");
  g_autoptr(PsJsonWriter) writer = ps_json_writer_new();
  ps_json_begin_object(writer);
  ps_json_text_field(writer, "time", time);
  ps_json_text_field(writer, "level", ps_severity_name(event->severity));
  ps_json_text_field(writer, "event", event->name);
  ps_json_text_field(writer, "message", event->message);
  for (gsize i = 0; i < event->n_facts; i++) {
    const PsFact *fact = &event->facts[i];
    if (fact->is_number) ps_json_integer_field(writer, fact->name, fact->number);
    if (fact->text != NULL) ps_json_text_field(writer, fact->name, fact->text);
  }
  ps_json_end_object(writer);
  return ps_json_writer_finish(writer);
}

static gboolean is_allowed(const char *name) {
  Allowance *allowance = g_hash_table_lookup(allowances, name);
  if (allowance == NULL)
    g_hash_table_insert(allowances, (gpointer)name, allowance = g_new0(Allowance, 1));
  gint64 second = g_get_monotonic_time() / G_USEC_PER_SEC;
  if (second != allowance->second) *allowance = (Allowance){second, 0};
  return allowance->n_lines++ < MOST_LINES_A_SECOND;
}

/* A pipe that poll() calls writable takes PIPE_BUF bytes without blocking. */
static gboolean write_line(const char *bytes, gsize length) {
  for (int patience_ms = 0; length > 0; patience_ms = MIDLINE_PATIENCE_MS) {
    if (poll(&(struct pollfd){STDERR_FILENO, POLLOUT, 0}, 1, patience_ms) != 1) return FALSE;
    gssize n_written = write(STDERR_FILENO, bytes, MIN(length, PIPE_BUF));
    if (n_written <= 0) return FALSE;
    bytes += n_written;
    length -= n_written;
    is_midline = length > 0;
  }
  return TRUE;
}

static void log_event(const PsEvent *event) {
  ps_meters.n_log_lines[event->severity]++;
  g_autoptr(GBytes) line = (log_format == PS_LOG_JSON ? format_json : format_text)(event);
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&lock);
  if (!is_allowed(event->name) || (is_midline && !write_line("\n", 1)) ||
      !write_line(g_bytes_get_data(line, NULL), g_bytes_get_size(line)))
    ps_meters.n_dropped_log_lines++;
}

static void log_for_library(const char *domain, GLogLevelFlags level, const char *message,
                            G_GNUC_UNUSED gpointer data) {
  if (level & (G_LOG_LEVEL_INFO | G_LOG_LEVEL_DEBUG)) return;
  gboolean is_grave = level & (G_LOG_LEVEL_ERROR | G_LOG_LEVEL_CRITICAL);
  ps_tell(is_grave ? PS_ALARM : PS_WARNING, "library", "%s-%s: %s",
          domain != NULL ? domain : "GLib", is_grave ? "CRITICAL" : "WARNING", message);
}

void ps_event_log_open(PsLogFormat format) {
  log_format = format;
  allowances = g_hash_table_new(g_str_hash, g_str_equal);
  ps_event_set_sink(log_event);
  g_log_set_default_handler(log_for_library, NULL);
}
