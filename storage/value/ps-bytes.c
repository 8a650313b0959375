#include "storage/value/ps-bytes.h"

#include <string.h>

void ps_put(GString *out, const void *bytes, gsize n_bytes) {
  g_string_append_len(out, bytes, (gssize)n_bytes);
}

void ps_put_u8(GString *out, guint8 number) {
  g_string_append_c(out, (char)number);
}

void ps_put_u32(GString *out, guint32 number) {
  ps_put(out, &number, sizeof number);
}

void ps_put_u64(GString *out, guint64 number) {
  ps_put(out, &number, sizeof number);
}

void ps_put_text(GString *out, const char *text) {
  ps_put(out, text, strlen(text) + 1);
}

static guint8 *extend(GString *out, gsize n_bytes) {
  g_string_set_size(out, out->len + n_bytes);
  return (guint8 *)out->str + out->len - n_bytes;
}

void ps_put_planes64(GString *out, const guint64 *elements, gsize n_elements, guint width) {
  guint8 *restrict plane = extend(out, n_elements * width);
  for (guint shift = 0; shift < width * 8; shift += 8, plane += n_elements)
    for (gsize i = 0; i < n_elements; i++) plane[i] = (guint8)(elements[i] >> shift);
}

void ps_put_planes32(GString *out, const guint32 *elements, gsize n_elements) {
  guint8 *restrict plane = extend(out, n_elements * sizeof *elements);
  for (guint shift = 0; shift < 32; shift += 8, plane += n_elements)
    for (gsize i = 0; i < n_elements; i++) plane[i] = (guint8)(elements[i] >> shift);
}

gboolean ps_reader_has(PsReader *reader, guint64 n_elements, gsize width) {
  if (n_elements > reader->n_left / width) *reader = (PsReader){reader->next, 0, TRUE};
  return !reader->failed;
}

static const guint8 *advance(PsReader *reader, gsize n_bytes) {
  reader->n_left -= n_bytes;
  reader->next += n_bytes;
  return reader->next - n_bytes;
}

void ps_take(PsReader *reader, void *bytes, gsize n_bytes) {
  if (n_bytes == 0) return;
  if (ps_reader_has(reader, n_bytes, 1))
    memcpy(bytes, advance(reader, n_bytes), n_bytes);
  else
    memset(bytes, 0, n_bytes);
}

guint8 ps_take_u8(PsReader *reader) {
  guint8 number;
  ps_take(reader, &number, sizeof number);
  return number;
}

guint32 ps_take_u32(PsReader *reader) {
  guint32 number;
  ps_take(reader, &number, sizeof number);
  return number;
}

guint64 ps_take_u64(PsReader *reader) {
  guint64 number;
  ps_take(reader, &number, sizeof number);
  return number;
}

const char *ps_take_text(PsReader *reader) {
  gsize n_bytes = strnlen((const char *)reader->next, reader->n_left) + 1;
  return ps_reader_has(reader, n_bytes, 1) ? (const char *)advance(reader, n_bytes) : "";
}

/* Inlined for each width, so that the compiler sees a fixed interleaving to vectorize. */
G_ALWAYS_INLINE static inline void interleave(guint8 *restrict elements,
                                              const guint8 *restrict planes, gsize n_elements,
                                              guint width) {
  for (gsize i = 0; i < n_elements; i++)
    for (guint byte = 0; byte < width; byte++)
      elements[i * width + byte] = planes[byte * n_elements + i];
}

void ps_take_planes(PsReader *reader, void *elements, gsize n_elements, guint width) {
  if (width == 1 || !ps_reader_has(reader, n_elements, width)) {
    ps_take(reader, elements, n_elements * width);
    return;
  }
  const guint8 *planes = advance(reader, n_elements * width);
  if (width == 2)
    interleave(elements, planes, n_elements, 2);
  else if (width == 4)
    interleave(elements, planes, n_elements, 4);
  else
    interleave(elements, planes, n_elements, 8);
}

void ps_put_part(GString *out, const GString *part) {
  ps_put_u32(out, (guint32)part->len);
  ps_put(out, part->str, part->len);
}

PsReader ps_take_part(PsReader *reader) {
  guint32 n_bytes = ps_take_u32(reader);
  if (!ps_reader_has(reader, n_bytes, 1)) n_bytes = 0;
  PsReader part = {reader->next, n_bytes, reader->failed};
  reader->next += n_bytes;
  reader->n_left -= n_bytes;
  return part;
}
