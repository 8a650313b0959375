/* Sorting and searching GLib's arrays and trees. Orders ascend. Threads: any. */
#pragma once
#include <glib.h>
#include <string.h>

static inline int ps_order_u32s(gconstpointer a, gconstpointer b) {
  return (*(const guint32 *)a > *(const guint32 *)b) - (*(const guint32 *)a < *(const guint32 *)b);
}

static inline int ps_order_u64s(gconstpointer a, gconstpointer b) {
  return (*(const guint64 *)a > *(const guint64 *)b) - (*(const guint64 *)a < *(const guint64 *)b);
}

/* For an array of strings, by their bytes. */
static inline int ps_order_texts(gconstpointer a, gconstpointer b) {
  return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* The same for the keys of a GTree. */
static inline int ps_order_text_keys(gconstpointer a, gconstpointer b,
                                     G_GNUC_UNUSED gpointer data) {
  return strcmp(a, b);
}

/* Whether @id is among the guint32 in @ids. */
static inline gboolean ps_ids_have(const GArray *ids, guint32 id) {
  for (guint i = 0; i < ids->len; i++)
    if (g_array_index(ids, guint32, i) == id) return TRUE;
  return FALSE;
}
