/* Reads and writes generated structs in memory, in either protocol and within limits.
 * Threads: one at a time; keep one for each worker or connection. */
#pragma once
#include <string.h>

#include "thrift/runtime/ps-wire-reader.h"
#include "thrift/runtime/ps-writer.h"

/* Like g_autoptr(), for a pointer to any generated struct. */
#define ps_autounref __attribute__((cleanup(ps_unref_pointee)))
static inline void ps_unref_pointee(void *variable) {
  gpointer object;
  memcpy(&object, variable, sizeof object);
  if (object != NULL) g_object_unref(object);
}

typedef struct PsCodec PsCodec;

PsCodec *ps_codec_new(void);
void ps_codec_free(PsCodec *codec);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsCodec, ps_codec_free)

/* Reads the next struct, within what is left of @reader's budget.
 * Returns: (transfer full): a generated struct of @type, or NULL with a THRIFT_PROTOCOL_ERROR. */
gpointer ps_codec_read(PsCodec *codec, PsWireReader *reader, GType type, GError **error);

/* The same for a struct with which the message must end. */
gpointer ps_codec_read_rest(PsCodec *codec, PsWireReader *reader, GType type, GError **error);

/* Appends the generated struct @object to what @writer has written. */
void ps_codec_write(PsCodec *codec, PsWriter *writer, gpointer object);
