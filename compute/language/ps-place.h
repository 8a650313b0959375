/* A stretch of a statement, for a message to point at.
 * Threads: plain data. It borrows the statement, which is valid UTF-8. */
#pragma once
#include "compute/language/ps-pool.h"
#include "storage/value/ps-error.h"

typedef struct {
  const char *statement;
  guint32 start, end; /* bytes */
} PsPlace;

/* Rewrites the error that is set to begin with the line and column, and to end with two more lines:
 * that part of the statement, and marks beneath it. */
void ps_place_blame(PsPlace place, GError **error);

/* For a statement that began @n_lines into a longer text: adds them to the line that @error names,
 * if it names one. */
void ps_place_shift(guint64 n_lines, GError **error);

/* Sets such an error. */
void ps_place_set_error(PsPlace place, GError **error, PsError code, const char *format, ...)
    G_GNUC_PRINTF(4, 5);
#define ps_fail_at(...) (ps_place_set_error(__VA_ARGS__), FALSE)

/* Returns: what is written there, on one line. */
char *ps_place_text(PsPlace place, PsPool *pool);

static inline PsPlace ps_place_span(PsPlace first, PsPlace last) {
  return (PsPlace){first.statement, first.start, last.end};
}
