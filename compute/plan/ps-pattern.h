/* A regular expression that must match a whole value, within a bounded effort.
 * Threads: a pattern is immutable. */
#pragma once
#include "storage/value/ps-datum.h"
#include "storage/value/ps-error.h"

typedef struct PsPattern PsPattern;

PsPattern *ps_pattern_new(const char *source, GError **error);
void ps_pattern_free(PsPattern *pattern);
const char *ps_pattern_source(const PsPattern *pattern);

/* Sets bit i of @matches for each i in [@from, @to) at which @texts matches. */
gboolean ps_pattern_match(const PsPattern *pattern, const PsDatum *texts, guint32 from, guint32 to,
                          guint64 *matches, GError **error);
