#include "storage/cells/ps-masks.h"

static gboolean is_at_or_below(PsStamp put, PsStamp marker) {
  return put.timestamp < marker.timestamp ||
         (put.timestamp == marker.timestamp && put.tick <= marker.tick);
}

static gboolean is_that_version(PsStamp put, PsStamp marker) {
  return put.timestamp == marker.timestamp && put.tick <= marker.tick;
}

void ps_masks_add_to_family(PsMasks *masks, const PsEntry *marker) {
  if (marker->kind == PS_ENTRY_DELETE_VERSION) {
    if (masks->family_versions == NULL)
      masks->family_versions = g_array_new(FALSE, FALSE, sizeof(PsStamp));
    g_array_append_val(masks->family_versions, marker->stamp);
  } else if (masks->family.timestamp < 0) {
    masks->family = marker->stamp;
  }
}

void ps_masks_add_to_column(PsMasks *masks, const PsEntry *marker) {
  if (marker->kind == PS_ENTRY_DELETE_VERSION)
    masks->version = marker->stamp;
  else if (masks->column.timestamp < 0)
    masks->column = marker->stamp;
}

gboolean ps_masks_cover(const PsMasks *masks, const PsEntry *marker) {
  return is_at_or_below(marker->stamp, masks->family) ||
         is_at_or_below(marker->stamp, masks->column);
}

static int compare_falling(gconstpointer a, gconstpointer b) {
  gint64 first = ((const PsStamp *)a)->timestamp, second = ((const PsStamp *)b)->timestamp;
  return (first < second) - (first > second);
}

PsMask ps_masks_hide(const PsMasks *masks, PsStamp put) {
  if (is_at_or_below(put, masks->family) || is_at_or_below(put, masks->column))
    return PS_MASK_OLDER_TOO;
  guint found;
  gboolean is_hidden =
      is_that_version(put, masks->version) ||
      (masks->family_versions != NULL &&
       g_array_binary_search(masks->family_versions, &put, compare_falling, &found) &&
       is_that_version(put, g_array_index(masks->family_versions, PsStamp, found)));
  return is_hidden ? PS_MASK_THIS_VERSION : PS_MASK_NONE;
}

void ps_masks_clear(PsMasks *masks) {
  g_clear_pointer(&masks->family_versions, g_array_unref);
}
