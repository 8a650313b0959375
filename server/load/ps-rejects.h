/* The rows that a load sets aside, up to --max-rejects. Each becomes a line of JSON, with "file",
 * "line", "reason" and "text", in a file that is created with the first. A labelled input has "row"
 * in place of "line". Threads: one at a time. */
#pragma once
#include <stdio.h>

#include "server/load/ps-inputs.h"
#include "server/reading/ps-load-options.h"

typedef struct {
  guint64 limit, count;
  char *first; /* its place and reason */
  char *path;  /* NULL while there is no file */
  /* Private. */
  const char *table;
  const PsLoadOptions *options;
  FILE *file;
} PsRejects;

/* Borrows @table and @options. Refuses to write over one of @inputs. */
gboolean ps_rejects_init(PsRejects *rejects, const char *table, const PsLoadOptions *options,
                         const GPtrArray *inputs, GError **error);
void ps_rejects_clear(PsRejects *rejects);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PsRejects, ps_rejects_clear)

/* Sets @error to say that a row, bad for @reason, is one more than @limit. */
void ps_rejects_refuse(guint64 limit, const char *reason, GError **error);

/* Fails with @place and @reason if this row is one too many. */
gboolean ps_rejects_add(PsRejects *rejects, PsInputLine place, const char *reason, const char *text,
                        gsize length, GError **error);

/* Closes the file, making sure that it holds every row. */
gboolean ps_rejects_finish(PsRejects *rejects, GError **error);
