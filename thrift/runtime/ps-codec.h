/* Reads and writes generated structs in memory, in either protocol and within limits.
 * Threads: one at a time; keep one for each worker or connection.
 * Errors: THRIFT_PROTOCOL_ERROR_SIZE_LIMIT past a limit; any other means a malformed message. */
#pragma once
#include <string.h>

#include "thrift/runtime/ps-writer.h"

/* Like g_autoptr(), for a pointer to any generated struct. */
#define ps_autounref __attribute__((cleanup(ps_unref_pointee)))
static inline void ps_unref_pointee(void *variable) {
  gpointer object;
  memcpy(&object, variable, sizeof object);
  if (object != NULL) g_object_unref(object);
}

typedef struct PsCodec PsCodec;

/* The limits are for each message read. They bound its memory, which its size does not: an empty
 * struct is one byte on the wire and hundreds once decoded. */
PsCodec *ps_codec_new(guint max_list_items, guint max_structs);
void ps_codec_free(PsCodec *codec);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsCodec, ps_codec_free)

typedef struct {
  const char *method; /* the codec's, until the next message */
  ThriftMessageType type;
  gint32 sequence;
} PsMessageHeader;

/* Starts on a message, whose bytes it borrows until the body has been read. */
gboolean ps_codec_read_header(PsCodec *codec, const guint8 *bytes, gsize length,
                              PsMessageHeader *header, GError **error);

/* Reads the rest of the message. Returns: (transfer full): a generated struct of @type, or NULL. */
gpointer ps_codec_read_body(PsCodec *codec, GType type, GError **error);

/* Appends the generated struct @object to what @writer has written. */
void ps_codec_write(PsCodec *codec, PsWriter *writer, gpointer object);
