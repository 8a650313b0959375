#include "storage/value/ps-error.h"

/* G_DEFINE_QUARK() would keep it in a plain variable, on which threads race. */
GQuark ps_error_quark(void) {
  static _Atomic GQuark quark;
  if (quark == 0) quark = g_quark_from_static_string("promsel");
  return quark;
}

static const char *const names[] = {
    [PS_ERROR_USAGE] = "usage",
    [PS_ERROR_INVALID_ARGUMENT] = "invalid_argument",
    [PS_ERROR_NOT_FOUND] = "not_found",
    [PS_ERROR_BAD_INPUT] = "bad_input",
    [PS_ERROR_REFUSED] = "refused",
    [PS_ERROR_LIMIT] = "limit",
    [PS_ERROR_TIMEOUT] = "timeout",
    [PS_ERROR_CONFLICT] = "conflict",
    [PS_ERROR_UNAVAILABLE] = "unavailable",
    [PS_ERROR_IO] = "io",
    [PS_ERROR_CORRUPT] = "corrupt",
    [PS_ERROR_UNSUPPORTED] = "unsupported",
    [PS_ERROR_IN_DOUBT] = "outcome_unknown",
};

void ps_set_error(GError **error, PsError code, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  g_autofree char *message = g_strdup_vprintf(format, arguments);
  va_end(arguments);
  /* Messages quote what users sent, and travel in JSON and Thrift strings. */
  g_autofree char *valid = g_utf8_make_valid(message, -1);
  g_set_error_literal(error, PS_ERROR, (int)code, valid);
}

const char *ps_error_name(const GError *error) {
  /* A member of a later release may send a code that this one lacks. */
  gboolean is_known = error->domain == PS_ERROR && (guint)error->code < G_N_ELEMENTS(names);
  return names[is_known ? error->code : PS_ERROR_IO];
}

PsError ps_error_from_name(const char *name) {
  for (gsize code = 0; code < G_N_ELEMENTS(names); code++)
    if (g_str_equal(names[code], name)) return (PsError)code;
  return PS_ERROR_UNSUPPORTED;
}

gboolean ps_error_is_transient(const GError *error) {
  return g_error_matches(error, PS_ERROR, PS_ERROR_TIMEOUT) ||
         g_error_matches(error, PS_ERROR, PS_ERROR_IN_DOUBT) ||
         g_error_matches(error, PS_ERROR, PS_ERROR_CONFLICT) ||
         g_error_matches(error, PS_ERROR, PS_ERROR_UNAVAILABLE);
}
