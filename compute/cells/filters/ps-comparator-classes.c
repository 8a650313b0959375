/* The comparators that arrive as protobuf. */
#include "compute/cells/filters/ps-filter-decoder.h"

static PsBlob given_of(const Ps__Pb__Given *message) {
  return ps_blob_of_field(message->given->value);
}

static gpointer make_binary(PsDecoder *decoder, gconstpointer message) {
  return ps_comparator_binary(decoder->owner, given_of(message));
}

static gpointer make_binary_prefix(PsDecoder *decoder, gconstpointer message) {
  return ps_comparator_part(decoder->owner, given_of(message), 0);
}

static gpointer make_component(PsDecoder *decoder, gconstpointer message) {
  const Ps__Pb__Component *component = message;
  return ps_comparator_part(decoder->owner, ps_blob_of_field(component->given), component->offset);
}

static gpointer make_long(PsDecoder *decoder, gconstpointer message) {
  return ps_comparator_long(decoder->owner, given_of(message), decoder->error);
}

static gpointer make_decimal(PsDecoder *decoder, gconstpointer message) {
  return ps_comparator_decimal(decoder->owner, given_of(message), decoder->error);
}

static gpointer make_null(PsDecoder *decoder, G_GNUC_UNUSED gconstpointer message) {
  return ps_comparator_null(decoder->owner);
}

static gpointer make_bits(PsDecoder *decoder, gconstpointer message) {
  gint32 bit_operator = ((const Ps__Pb__Given *)message)->bit_operator;
  if (bit_operator < PS_BITS_AND || bit_operator > PS_BITS_XOR)
    return ps_decoder_fail(decoder, "the operator is %d; give 1 for AND, 2 for OR or 3 for XOR",
                           bit_operator);
  return ps_comparator_bits(decoder->owner, given_of(message), bit_operator);
}

static gpointer make_substring(PsDecoder *decoder, gconstpointer message) {
  return ps_comparator_substring(decoder->owner,
                                 ps_blob_of_field(((const Ps__Pb__Bytes *)message)->value));
}

static gpointer make_regex(PsDecoder *decoder, gconstpointer message) {
  static const char *const charsets[] = {[PS_CHARSET_UTF_8] = "UTF-8",
                                         [PS_CHARSET_ISO_8859_1] = "ISO-8859-1",
                                         [PS_CHARSET_US_ASCII] = "US-ASCII"};
  const Ps__Pb__Regex *regex = message;
  g_autofree char *engine = ps_blob_printable(ps_blob_of_field(regex->engine));
  if (regex->has_engine && !g_str_equal(engine, "JAVA"))
    return ps_decoder_fail(decoder, "the engine %s is not supported; use JAVA", engine);
  g_autofree char *charset = ps_blob_printable(ps_blob_of_field(regex->charset));
  for (gsize i = 0; i < G_N_ELEMENTS(charsets); i++)
    if (*charset == '\0' || g_ascii_strcasecmp(charset, charsets[i]) == 0)
      return ps_comparator_regex(decoder->owner, ps_blob_of_field(regex->pattern), regex->flags, i,
                                 decoder->error);
  return ps_decoder_fail(
      decoder, "the charset %s is not supported; use UTF-8, ISO-8859-1 or US-ASCII", charset);
}

const PsJavaClass ps_comparator_classes[] = {
    {"BinaryComparator", &ps__pb__given__descriptor, make_binary},
    {"BinaryPrefixComparator", &ps__pb__given__descriptor, make_binary_prefix},
    {"BinaryComponentComparator", &ps__pb__component__descriptor, make_component},
    {"LongComparator", &ps__pb__given__descriptor, make_long},
    {"BigDecimalComparator", &ps__pb__given__descriptor, make_decimal},
    {"NullComparator", &ps__pb__nothing__descriptor, make_null},
    {"BitComparator", &ps__pb__given__descriptor, make_bits},
    {"SubstringComparator", &ps__pb__bytes__descriptor, make_substring},
    {"RegexStringComparator", &ps__pb__regex__descriptor, make_regex},
    {0},
};
