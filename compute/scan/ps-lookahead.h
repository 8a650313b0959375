/* Fetching the next batch's codes from memory a few lines at a time, between steps of work on this
 * one. Otherwise memory would idle while the processor adds, and then the reverse.
 * Ownership and threads: as in ps-worker.h. */
#pragma once
#include "compute/scan/ps-batch.h"

enum { PS_LINE_BYTES = 64 };

typedef struct {
  guint32 first, n_records; /* in the batch's block */
  guint32 lines_per_step;
  const PsInput *next_input;
  const guint8 *at, *end;
} PsLookahead;

/* It guesses that the next batch is as long as this one, and spreads that over @n_steps. */
static inline PsLookahead ps_lookahead_init(const PsBatch *batch, guint32 n_steps) {
  PsLookahead ahead = {batch->first + batch->n_words * 64, .next_input = batch->read};
  /* With fewer matches than words, most lines would be fetched in vain. */
  if (batch->matches->pair != NULL || batch->n_matches < batch->n_words) return (PsLookahead){0};
  guint32 n_left =
      batch->matches->first + batch->matches->n_tried - batch->block * PS_BLOCK_RECORDS;
  ahead.n_records =
      MIN(ahead.first + batch->n_words * 64, MAX(MIN(n_left, PS_BLOCK_RECORDS), ahead.first)) -
      ahead.first;
  guint64 n_bytes = 0;
  for (const PsInput *input = batch->read; input != NULL; input = input->next_read)
    n_bytes += ps_input_is_flat(input) ? ahead.n_records * input->column.coding.width : 0;
  ahead.lines_per_step = (guint32)(n_bytes / PS_LINE_BYTES / MAX(n_steps, 1) + 1);
  return ahead;
}

static inline void ps_lookahead_step(PsLookahead *ahead) {
  for (guint32 i = 0; i < ahead->lines_per_step; i++, ahead->at += PS_LINE_BYTES) {
    while (ahead->at >= ahead->end) {
      const PsInput *input = ahead->next_input;
      if (input == NULL) return;
      ahead->next_input = input->next_read;
      if (!ps_input_is_flat(input)) continue;
      ahead->at =
          (const guint8 *)input->block->codes + (gsize)ahead->first * input->column.coding.width;
      ahead->end = ahead->at + (gsize)ahead->n_records * input->column.coding.width;
    }
    __builtin_prefetch(ahead->at, 0, 2);
  }
}
