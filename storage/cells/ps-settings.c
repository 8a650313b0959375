#include "storage/cells/ps-cell-table.h"

static int compare_names(gconstpointer a, gconstpointer b, G_GNUC_UNUSED gpointer data) {
  return ps_blob_compare(ps_blob_of_bytes((GBytes *)a), ps_blob_of_bytes((GBytes *)b));
}

PsSettings *ps_settings_new(void) {
  return g_tree_new_full(compare_names, NULL, (GDestroyNotify)g_bytes_unref,
                         (GDestroyNotify)g_bytes_unref);
}

static gboolean share_setting(gpointer name, gpointer value, gpointer copy) {
  g_tree_insert(copy, g_bytes_ref(name), g_bytes_ref(value));
  return FALSE;
}

PsSettings *ps_settings_copy(PsSettings *settings) {
  PsSettings *copy = ps_settings_new();
  g_tree_foreach(settings, share_setting, copy);
  return copy;
}

void ps_settings_set(PsSettings *settings, PsBlob name, PsBlob value) {
  g_autoptr(GBytes) key = g_bytes_new(name.bytes, name.length);
  if (value.bytes == NULL)
    g_tree_remove(settings, key);
  else
    g_tree_insert(settings, g_bytes_ref(key), g_bytes_new(value.bytes, value.length));
}

void ps_settings_set_text(PsSettings *settings, const char *name, const char *value) {
  ps_settings_set(settings, ps_blob_of_text(name),
                  value != NULL ? ps_blob_of_text(value) : (PsBlob){0});
}

PsBlob ps_settings_get(PsSettings *settings, const char *name) {
  g_autoptr(GBytes) key = g_bytes_new_static(name, strlen(name));
  GBytes *value = g_tree_lookup(settings, key);
  return value != NULL ? ps_blob_of_bytes(value) : (PsBlob){0};
}
