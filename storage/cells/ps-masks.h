/* The delete markers in force at a point in the walk over one family of one row.
 * Threads: one at a time. Private to this folder. */
#pragma once
#include "storage/cells/ps-entry.h"

/* Zeroed at first, and started on a family before any other use. */
typedef struct {
  PsStamp family, column, version;
  GArray *family_versions; /* PsStamp, falling; NULL until one is met */
} PsMasks;

typedef enum { PS_MASK_NONE, PS_MASK_THIS_VERSION, PS_MASK_OLDER_TOO } PsMask;

#define PS_NO_STAMP ((PsStamp){-1, 0})

static inline void ps_masks_start_column(PsMasks *masks) {
  masks->column = masks->version = PS_NO_STAMP;
}

static inline void ps_masks_start_family(PsMasks *masks) {
  masks->family = PS_NO_STAMP;
  if (masks->family_versions != NULL) g_array_set_size(masks->family_versions, 0);
}

/* Markers are added in key order. */
void ps_masks_add_to_family(PsMasks *masks, const PsEntry *marker);
void ps_masks_add_to_column(PsMasks *masks, const PsEntry *marker);

PsMask ps_masks_hide(const PsMasks *masks, PsStamp put);

/* Whether an earlier marker hides all that @marker does. */
gboolean ps_masks_cover(const PsMasks *masks, const PsEntry *marker);

void ps_masks_clear(PsMasks *masks);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PsMasks, ps_masks_clear)
