/* How applications spell values as bytes: as text, or as Java's Bytes.toBytes() does.
 * Threads: any. */
#pragma once
#include "storage/cells/ps-blob.h"

typedef struct {
  const char *name;
  const char *type; /* the column's, as for --type */
  const char *form; /* what its bytes must be, for messages */
  gsize width;      /* 0 for any */
  gboolean (*append_json)(PsBlob bytes, GString *out);
} PsEncoding;

#define PS_ENCODING_NAMES \
  "text, hex, long, int, short, float, double, boolean, bigdecimal or millis"

/* Returns: (transfer none): the encoding of that name in any case, or NULL. */
const PsEncoding *ps_encoding_find(const char *name);

/* Appends the value of @bytes as JSON. Returns FALSE, with @out as it was, if they have none. */
gboolean ps_encoding_decode(const PsEncoding *encoding, PsBlob bytes, GString *out);

/* Returns: a bit for each encoding that @bytes could well be in. */
guint ps_encodings_plausible(PsBlob bytes);
/* Returns: (transfer full): the names for such bits, as "long or double"; "hex" for none. */
char *ps_encodings_describe(guint bits);

/* Appends UTF-8 @text as a JSON string. */
void ps_append_json_string(PsBlob text, GString *out);
