/* Bytes as the text that Java makes of them, which decides what HBase's comparators match. GLib's
 * decoding differs: it refuses NUL, and counts malformed bytes in another way. Threads: any. */
#pragma once
#include "storage/cells/ps-blob.h"

typedef enum { PS_CHARSET_UTF_8, PS_CHARSET_ISO_8859_1, PS_CHARSET_US_ASCII } PsCharset;

/* Both return valid UTF-8, with U+FFFD for what was malformed. It is never absent, and is either
 * @bytes or in @room. */
PsBlob ps_java_decode(PsBlob bytes, PsCharset charset, GString *room);
PsBlob ps_java_lower_case(PsBlob utf8, GString *room);
