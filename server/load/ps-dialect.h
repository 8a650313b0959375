/* How one input is written, as told from its first lines: JSON Lines or delimited text, and for the
 * latter the delimiter, the header, and what stands above and below that. Threads: any. */
#pragma once
#include "server/load/ps-inputs.h"
#include "server/load/ps-monitor.h"
#include "server/reading/ps-load-options.h"

typedef struct {
  char delimiter;   /* 0 for JSON Lines, and for an empty input */
  GStrv names;      /* distinct; empty for JSON Lines */
  guint max_fields; /* a row may have empty fields after the named ones, up to this many in all */
  char *header;     /* the header line, if no record could look like it; else NULL */
  gsize data_start; /* in bytes */
} PsDialect;

/* @text is the start of @input, padded for ps-csv.h. Lines that are passed over get a note. */
PsDialect *ps_dialect_detect(const PsInput *input, const char *text, gsize length,
                             const PsLoadOptions *options, PsMonitor *monitor, GError **error);
void ps_dialect_free(PsDialect *dialect);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsDialect, ps_dialect_free)

/* How to load bytes that are not UTF-8, for the end of a message. */
#define PS_ENCODING_REMEDY \
  "give the file's character set with --encoding, such as windows-1252, GBK or UTF-16"
