/* Turns a protobuf Object into the filter or comparator that its Java class stands for.
 * Threads: one at a time. */
#pragma once
#include "compute/cells/filters/ps-filter-kinds.h"
#include "ps-filters.pb-c.h"

typedef struct {
  PsCellFilter *owner;
  guint depth;
  gsize n_unpacked_bytes; /* of the objects that are open; each level copies all below it */
  gboolean is_failure_placed;
  GError **error;
} PsDecoder;

typedef struct {
  const char *name; /* without its package; NULL ends a list */
  const ProtobufCMessageDescriptor *layout;
  /* Returns: what the decoder's owner frees, or NULL with the decoder's error set. */
  gpointer (*make)(PsDecoder *decoder, gconstpointer message);
} PsJavaClass;

extern const PsJavaClass ps_comparator_classes[];

/* Returns: what one of @classes, which @plural_noun describes, makes of @object; or NULL. */
gpointer ps_decoder_make(PsDecoder *decoder, const Ps__Pb__Object *object,
                         const PsJavaClass *classes, const char *plural_noun);

/* Sets the decoder's error. Returns: NULL. */
gpointer ps_decoder_fail(PsDecoder *decoder, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Never absent. */
static inline PsBlob ps_blob_of_field(ProtobufCBinaryData field) {
  return field.len > 0 ? (PsBlob){field.data, field.len} : ps_blob_of_text("");
}
