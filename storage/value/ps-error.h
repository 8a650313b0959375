/* The one error domain. A message gives the cause, then the remedy. */
#pragma once
#include <glib.h>

#define PS_ERROR (ps_error_quark())

typedef enum {
  PS_ERROR_USAGE,            /* options that are unknown, malformed or contradict each other */
  PS_ERROR_INVALID_ARGUMENT, /* a selector, metric, column or value that makes no sense */
  PS_ERROR_NOT_FOUND,        /* no such table, version or partition */
  PS_ERROR_BAD_INPUT,        /* a file to load is malformed or ambiguous */
  PS_ERROR_REFUSED,          /* a safety check stopped a change; nothing was altered */
  PS_ERROR_LIMIT,            /* past a stated limit */
  PS_ERROR_TIMEOUT,
  PS_ERROR_CONFLICT,    /* another change came first */
  PS_ERROR_UNAVAILABLE, /* busy, locked, unreachable or shutting down */
  PS_ERROR_IO,
  PS_ERROR_CORRUPT,
  PS_ERROR_UNSUPPORTED,
  PS_ERROR_IN_DOUBT, /* a write may or may not be applied; sending it again with its id is safe */
} PsError;

GQuark ps_error_quark(void);

/* Sets @error. */
void ps_set_error(GError **error, PsError code, const char *format, ...) G_GNUC_PRINTF(3, 4);

/* Sets @error and is FALSE, for `return ps_fail(...)`. */
#define ps_fail(...) (ps_set_error(__VA_ARGS__), FALSE)

/* The code as clients see it, such as "invalid_argument". Errors of other domains are "io". */
const char *ps_error_name(const GError *error);

/* The reverse; a name from a newer release is PS_ERROR_UNSUPPORTED. */
PsError ps_error_from_name(const char *name);

/* Whether the same call may work later, unchanged. */
gboolean ps_error_is_transient(const GError *error);
