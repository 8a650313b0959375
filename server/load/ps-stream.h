/* The bytes of one input, decompressed and as UTF-8. Compression is told by content, not by name.
 * Threads: one at a time. */
#pragma once
#include "server/load/ps-inputs.h"
#include "server/load/ps-monitor.h"

typedef struct PsStream PsStream;

/* @encoding is NULL for UTF-8, which is passed through unchecked. Bytes read advance @monitor. */
PsStream *ps_stream_open(const PsInput *input, const char *encoding, PsMonitor *monitor,
                         GError **error);
void ps_stream_free(PsStream *stream);

/* Whether bytes that are to be converted begin with UTF-8's byte order mark. */
gboolean ps_stream_is_marked_utf8(const PsStream *stream);

/* Returns: (transfer full): a digest of the bytes so far: decompressed, but not converted, so that
 * a file is the same file in whichever character set it is read. */
char *ps_stream_digest(const PsStream *stream);

/* Appends to @out until it is @length long, or the input ends. On failure, @out holds all that
 * came before the fault, and the message does not name the input. */
gboolean ps_stream_fill(PsStream *stream, GString *out, gsize length, GError **error);
