/* The files that a load's arguments name. Threads: immutable once listed. */
#pragma once
#include <glib.h>

typedef struct {
  char *path;   /* "-" for standard input */
  char *name;   /* for messages; valid UTF-8 */
  guint64 size; /* G_MAXUINT64 for a pipe */
  /* NAME=VALUE for each such folder in its path. An empty value is missing. */
  GPtrArray *path_columns;
} PsInput;

typedef struct {
  const PsInput *input;
  guint64 line; /* from 1 */
} PsPlace;

/* For printf(): "sales.csv, line 7". */
#define PS_PLACE_FORMAT "%s, line %" G_GUINT64_FORMAT
#define PS_PLACE_ARGUMENTS(place) (place).input->name, (place).line

/* Expands directories in name order, leaving out what begins with "_" or ".".
 * Returns: (transfer full): PsInput, at least one. */
GPtrArray *ps_inputs_list(char *const *arguments, GError **error);

/* Returns: the bytes to read, or 0 if that is unknown. */
guint64 ps_inputs_size(const GPtrArray *inputs);
