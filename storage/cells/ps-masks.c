#include "storage/cells/ps-masks.h"

static gboolean is_that_version(PsMarker entry, PsMarker marker) {
  return entry.timestamp == marker.timestamp && entry.written <= marker.written;
}

static gboolean is_covered(const PsMasks *masks, PsMarker entry) {
  return entry.timestamp < MAX(masks->family.timestamp, masks->column.timestamp) ||
         is_that_version(entry, masks->family) || is_that_version(entry, masks->column);
}

void ps_masks_add(PsMasks *masks, const PsEntry *marker) {
  PsMarker added = {marker->timestamp, marker->written};
  if (marker->kind == PS_ENTRY_DELETE_VERSION) {
    masks->version = added;
  } else if (marker->kind == PS_ENTRY_DELETE_FAMILY_VERSION) {
    if (masks->family_versions == NULL)
      masks->family_versions = g_array_new(FALSE, FALSE, sizeof(PsMarker));
    g_array_append_val(masks->family_versions, added);
  } else {
    PsMarker *widest = marker->kind == PS_ENTRY_DELETE_FAMILY ? &masks->family : &masks->column;
    if (widest->timestamp < 0) *widest = added;
  }
}

gboolean ps_masks_cover(const PsMasks *masks, const PsEntry *marker) {
  return is_covered(masks, (PsMarker){marker->timestamp, marker->written});
}

static int compare_falling(gconstpointer a, gconstpointer b) {
  gint64 first = ((const PsMarker *)a)->timestamp, second = ((const PsMarker *)b)->timestamp;
  return (first < second) - (first > second);
}

PsMask ps_masks_hide(const PsMasks *masks, const PsEntry *put) {
  PsMarker cell = {put->timestamp, put->is_clocked ? put->written : 0};
  if (is_covered(masks, cell)) return PS_MASK_OLDER_TOO;
  guint found;
  gboolean is_hidden =
      is_that_version(cell, masks->version) ||
      (masks->family_versions != NULL &&
       g_array_binary_search(masks->family_versions, &cell, compare_falling, &found) &&
       is_that_version(cell, g_array_index(masks->family_versions, PsMarker, found)));
  return is_hidden ? PS_MASK_THIS_VERSION : PS_MASK_NONE;
}

void ps_masks_clear(PsMasks *masks) {
  g_clear_pointer(&masks->family_versions, g_array_unref);
}
