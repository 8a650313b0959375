/* Reads the inputs in order, and cuts them into pieces of whole records that can be parsed apart.
 * Threads: one at a time. What it hands out may be read by any. */
#pragma once
#include "server/load/ps-dialect.h"

typedef struct {
  const PsInput *input;
  const PsDialect *dialect;   /* lives as long as the chunker */
  GString *text;              /* padded for ps-csv.h */
  gsize start;                /* of the records in @text */
  gboolean is_first, is_last; /* of its input */
  /* If set, reading ended at the end of @text, which then holds whole records only. The message
   * names the input only if there is no @text. */
  GError *error;
} PsPassage;

void ps_passage_free(PsPassage *passage);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsPassage, ps_passage_free)

typedef struct PsChunker PsChunker;

/* Borrows its arguments. */
PsChunker *ps_chunker_new(const GPtrArray *inputs, const PsLoadOptions *options,
                          PsMonitor *monitor);
void ps_chunker_free(PsChunker *chunker);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsChunker, ps_chunker_free)

/* Returns: (transfer full): the next piece, at least one for each input; NULL after the last, or
 * after one with an error. */
PsPassage *ps_chunker_next(PsChunker *chunker);

/* Returns: (transfer full): for each input read to its end, a digest of its bytes. */
GPtrArray *ps_chunker_digests(const PsChunker *chunker);
