/* The byte encoding of segments and partial states: little-endian numbers, NUL-terminated text, and
 * fixed-width arrays stored as byte planes (every first byte, then every second), which compress
 * far better than whole elements do. Threads: one for each writer or reader. */
#pragma once
#include <glib.h>

G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN);

void ps_put(GString *out, const void *bytes, gsize n_bytes);
void ps_put_u8(GString *out, guint8 number);
void ps_put_u32(GString *out, guint32 number);
void ps_put_u64(GString *out, guint64 number);
void ps_put_text(GString *out, const char *text);
/* Its length, and then @part. */
void ps_put_part(GString *out, const GString *part);
/* Writes the low @width bytes of each element. */
void ps_put_planes64(GString *out, const guint64 *elements, gsize n_elements, guint width);
void ps_put_planes32(GString *out, const guint32 *elements, gsize n_elements);

/* Reading past the end gives zeros and sets @failed, so one check at the end is enough. */
typedef struct {
  const guint8 *next;
  gsize n_left;
  gboolean failed;
} PsReader;

static inline PsReader ps_reader_of_string(const GString *bytes) {
  return (PsReader){(const guint8 *)bytes->str, bytes->len, FALSE};
}

static inline PsReader ps_reader_of_bytes(GBytes *bytes) {
  return (PsReader){g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), FALSE};
}

/* Whether @n_elements of at least @width bytes are left; ask before allocating for them. */
gboolean ps_reader_has(PsReader *reader, guint64 n_elements, gsize width);

/* Whether everything was read, and no more. */
static inline gboolean ps_reader_is_done(const PsReader *reader) {
  return !reader->failed && reader->n_left == 0;
}

void ps_take(PsReader *reader, void *bytes, gsize n_bytes);
guint8 ps_take_u8(PsReader *reader);
guint32 ps_take_u32(PsReader *reader);
guint64 ps_take_u64(PsReader *reader);
/* Returns: (transfer none): text within the input, or "". */
const char *ps_take_text(PsReader *reader);
/* Returns: a reader of what ps_put_part() wrote. */
PsReader ps_take_part(PsReader *reader);
/* Fills @elements, which are @width (1, 2, 4 or 8) bytes wide. */
void ps_take_planes(PsReader *reader, void *elements, gsize n_elements, guint width);
