/* The second pass of a load: it converts the spilled cells, rejects the records that do not fit,
 * and deals the rest out to their buckets, in input order. Threads: it starts its own. */
#pragma once
#include "server/load/ps-buckets.h"

/* Each piece of a bucket begins with PS_RECORD_NUMBER_COLUMN, whether or not the table stores it.
 * With a key it also has this column, which holds the index of each record's partition. */
enum { PS_PARTITION_INDEX_COLUMN = PS_RECORD_NUMBER_COLUMN + 1 };

/* A load whose records are in their buckets. All is borrowed. */
typedef struct {
  const PsLoadContext *context;
  const PsIntake *intake;
  const PsBuckets *buckets;
  guint64 serial; /* of the load */
  PsSpill *spill; /* holds the buckets */
} PsRouting;

/* Fills @routing's spill, which is empty. */
gboolean ps_route(const PsRouting *routing, GError **error);
