/* The small columns of a panel's facets, packed into one word for each record.
 *
 * A click that matches a few records in a hundred reads nearly every line of each column, and waits
 * on memory. From a bundle it reads at most one line for each match. Bundles are kept with the
 * decoded data, and are made only for a set of columns that keeps being asked for.
 * Ownership, failure and threads: as in ps-worker.h. */
#pragma once
#include "compute/scan/ps-matches.h"

enum { PS_BUNDLE_HALVES = 2, PS_HALF_BITS = 32 };

/* Where a column's code is in the word. */
typedef struct {
  guint input; /* the plan's */
  PsSegmentColumn column;
  guint half, shift, n_bits;
} PsField;

typedef struct {
  guint64 name; /* of its fields */
  guint n_fields;
  PsField fields[PS_BUNDLE_HALVES * PS_HALF_BITS];
} PsBundle;

/* Returns: the bundle from which @pass had best read its keys for @matches, or NULL. */
const PsBundle *ps_bundle_choose(PsWorker *worker, const PsPass *pass, const PsMatches *matches);

/* Returns: NULL if the plan's @input is not in @bundle. */
const PsField *ps_bundle_find(const PsBundle *bundle, guint input);

/* Returns: the words of one block's records, or NULL. */
const guint64 *ps_bundle_block(const PsBundle *bundle, PsWorker *worker, guint32 block);
