/* The rows of an import so far, in a file that the loader reads as a labelled input. Each row's
 * label is its key, so the file alone says where an interrupted import goes on.
 * Threads: one at a time. */
#pragma once
#include <stdio.h>

#include "server/import/ps-scan.h"

typedef struct {
  char *path;
  guint64 n_bytes;
  guint64 n_bad_rows;
  GHashTable *remarks; /* the set of them */
  GChecksum *digest;   /* of the rows alone, so that a repeat of the import is known for one */
  gint64 started_s;    /* private, as is the rest */
  FILE *file;
} PsSpool;

/* Opens and locks the spool that @identity names in @folder, cuts off what a crash left unfinished,
 * and moves @position past its rows. One that was left for over an hour is emptied, with a note.
 * With a NULL @identity it starts one that is never resumed.
 * Returns: (transfer full): the spool, or NULL. */
PsSpool *ps_spool_open(const char *folder, const char *identity, PsScanPosition *position,
                       GError **error);
/* The file stays, unless it is empty or was discarded. */
void ps_spool_free(PsSpool *spool);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsSpool, ps_spool_free)

/* @text, which is one line, is a JSON object or else says why the row is bad. */
gboolean ps_spool_add_row(PsSpool *spool, const char *label, const char *text, GError **error);
/* Does nothing if @remark is there already. */
gboolean ps_spool_add_remark(PsSpool *spool, const char *remark, GError **error);
gboolean ps_spool_flush(PsSpool *spool, GError **error);
void ps_spool_discard(PsSpool *spool);
