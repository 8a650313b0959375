#include "compute/cells/filters/ps-filter-decoder.h"

enum { MAX_UNPACKED_BYTES = 8 * PS_MAX_FILTER_BYTES };

#define PACKAGE "org.apache.hadoop.hbase.filter."

gpointer ps_decoder_fail(PsDecoder *decoder, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  g_propagate_error(
      decoder->error,
      g_error_new_valist(PS_CELL_ERROR, PS_CELL_ERROR_ILLEGAL_ARGUMENT, format, arguments));
  va_end(arguments);
  return NULL;
}

static const PsJavaClass *find_class(PsDecoder *decoder, PsBlob name, const PsJavaClass *classes,
                                     const char *plural_noun) {
  PsBlob bare = {0};
  if (ps_blob_has_prefix(name, ps_blob_of_text(PACKAGE)))
    bare = (PsBlob){name.bytes + strlen(PACKAGE), name.length - strlen(PACKAGE)};
  for (const PsJavaClass *class = classes; class->name != NULL; class ++)
    if (ps_blob_equal(bare, ps_blob_of_text(class->name))) return class;

  g_autoptr(GString) names = g_string_new(classes->name);
  for (const PsJavaClass *class = classes + 1; class->name != NULL; class ++)
    g_string_append_printf(names, ", %s", class->name);
  g_autofree char *printable = ps_blob_printable(name);
  return ps_decoder_fail(decoder, "the class %s is not supported; use HBase's own %s: %s",
                         printable, plural_noun, names->str);
}

static gpointer unpack_and_make(PsDecoder *decoder, const PsJavaClass *class, PsBlob body) {
  if (decoder->depth > PS_MAX_FILTER_DEPTH || decoder->n_unpacked_bytes > MAX_UNPACKED_BYTES)
    return ps_decoder_fail(decoder,
                           "filters are nested too deeply; put them side by side in one "
                           "FilterList");
  ProtobufCMessage *message =
      protobuf_c_message_unpack(class->layout, NULL, body.length, body.bytes);
  if (message == NULL)
    return ps_decoder_fail(decoder, "its fields are malformed; send what its toByteArray() gives");
  gpointer made = class->make(decoder, message);
  protobuf_c_message_free_unpacked(message, NULL);
  return made;
}

gpointer ps_decoder_make(PsDecoder *decoder, const Ps__Pb__Object *object,
                         const PsJavaClass *classes, const char *plural_noun) {
  const PsJavaClass *class =
      find_class(decoder, ps_blob_of_field(object->class_name), classes, plural_noun);
  if (class == NULL) return NULL;
  decoder->depth++;
  decoder->n_unpacked_bytes += object->body.len;
  gpointer made = unpack_and_make(decoder, class, ps_blob_of_field(object->body));
  decoder->n_unpacked_bytes -= object->body.len;
  decoder->depth--;
  if (made == NULL && !decoder->is_failure_placed) {
    g_prefix_error(decoder->error, "in a %s, ", class->name);
    decoder->is_failure_placed = TRUE;
  }
  return made;
}
