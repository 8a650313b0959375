/* The delete markers in force at a point in the walk over one family of one row.
 *
 * As in HBase, a marker also hides a put with its own timestamp, whichever came first; but not a
 * later put that the server stamped.
 * Threads: one at a time. Private to this folder. */
#pragma once
#include "storage/cells/ps-entry.h"

typedef struct {
  gint64 timestamp; /* negative for no marker */
  guint64 written;
} PsMarker;

/* Zeroed at first, and started on a family before any other use. */
typedef struct {
  PsMarker family, column, version;
  GArray *family_versions; /* PsMarker, falling; NULL until one is met */
} PsMasks;

typedef enum { PS_MASK_NONE, PS_MASK_THIS_VERSION, PS_MASK_OLDER_TOO } PsMask;

static inline void ps_masks_start_column(PsMasks *masks) {
  masks->column.timestamp = masks->version.timestamp = -1;
}

static inline void ps_masks_start_family(PsMasks *masks) {
  masks->family.timestamp = -1;
  ps_masks_start_column(masks);
  if (masks->family_versions != NULL) g_array_set_size(masks->family_versions, 0);
}

/* Markers are added in key order, and none that is overwritten. */
void ps_masks_add(PsMasks *masks, const PsEntry *marker);

/* Whether an earlier marker hides all that @marker does. */
gboolean ps_masks_cover(const PsMasks *masks, const PsEntry *marker);

PsMask ps_masks_hide(const PsMasks *masks, const PsEntry *put);

void ps_masks_clear(PsMasks *masks);
