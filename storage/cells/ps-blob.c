#include "storage/cells/ps-blob.h"

enum { MAX_PRINTED_BYTES = 200 };

PsBlob ps_blob_of_bytes(GBytes *bytes) {
  gsize length;
  const guint8 *data = g_bytes_get_data(bytes, &length);
  return length > 0 ? (PsBlob){data, length} : ps_blob_of_text("");
}

char *ps_blob_printable(PsBlob blob) {
  GString *text = g_string_new(NULL);
  for (gsize i = 0; i < MIN(blob.length, MAX_PRINTED_BYTES); i++) {
    if (g_ascii_isprint(blob.bytes[i]) && blob.bytes[i] != '\\')
      g_string_append_c(text, (char)blob.bytes[i]);
    else
      g_string_append_printf(text, "\\x%02X", blob.bytes[i]);
  }
  if (blob.length > MAX_PRINTED_BYTES) g_string_append(text, "...");
  return g_string_free(text, FALSE);
}
