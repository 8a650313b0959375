/* The files that a load's arguments name. Threads: immutable once listed. */
#pragma once
#include <glib.h>

typedef struct {
  char *path;   /* "-" for standard input */
  char *name;   /* for messages; valid UTF-8 */
  guint64 size; /* G_MAXUINT64 for a pipe */
  /* NAME=VALUE for each such folder in its path. An empty value is missing. */
  GPtrArray *path_columns;
  /* Written by a program, for rows that people know by a key and not by a line. Each line is a
   * label, a tab, and a JSON object or else the reason why the row is bad. A line with an empty
   * label is a remark. Options about how files are written do not apply. */
  gboolean is_labelled;
  const char *digest; /* nullable, borrowed: identifies the content in place of its bytes */
} PsInput;

typedef struct {
  const PsInput *input;
  guint64 line; /* from 1 */
} PsInputLine;

typedef struct {
  char text[256];
} PsPlaceName;

/* "line 7", or "row" and the start of its label, for which the input is read again. */
PsPlaceName ps_place_name(PsInputLine place);

/* For printf(): "sales.csv, line 7". */
#define PS_PLACE_FORMAT "%s, %s"
#define PS_PLACE_ARGUMENTS(place) (place).input->name, ps_place_name(place).text

/* Expands directories in name order, leaving out what begins with "_" or ".".
 * Returns: (transfer full): PsInput, at least one. */
GPtrArray *ps_inputs_list(char *const *arguments, GError **error);

/* Returns: (transfer full): the one labelled PsInput at @path, which messages call @name. */
GPtrArray *ps_inputs_labelled(const char *path, const char *name, guint64 size, const char *digest);

/* Returns: the bytes to read, or 0 if that is unknown. */
guint64 ps_inputs_size(const GPtrArray *inputs);
