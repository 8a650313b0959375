#include "server/load/ps-stream.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>
#include <xxhash.h>
#include <zlib.h>
#include <zstd.h>

#include "storage/shard/ps-files.h"
#include "storage/value/ps-error.h"

enum { BUFFER_BYTES = 1 << 17, MAGIC_BYTES = 16, POLL_MS = 100, GZIP_ONLY = 16 + MAX_WBITS };

typedef struct {
  char *at, *end; /* what is not yet used */
  char bytes[BUFFER_BYTES];
} Buffer;

/* Each stage returns how many bytes it made, 0 at the end, or -1. */
typedef gssize (*Stage)(PsStream *stream, char *out, gsize room, GError **error);

struct PsStream {
  int fd;
  PsMonitor *monitor;
  Stage unpack;
  Buffer packed, unpacked;
  z_stream gzip;
  ZSTD_DStream *zstd;
  gboolean is_mid_frame;
  const char *encoding;
  GIConv converter; /* NULL for UTF-8 */
  gboolean is_marked_utf8;
  XXH3_state_t *digest;
};

static gssize read_file(PsStream *stream, char *out, gsize room, GError **error) {
  while (ps_monitor_check(stream->monitor, error)) {
    /* A silent pipe must not keep a signal from stopping the load. */
    if (poll(&(struct pollfd){.fd = stream->fd, .events = POLLIN}, 1, POLL_MS) <= 0) continue;
    gssize n_read = read(stream->fd, out, room);
    if (n_read >= 0) {
      ps_monitor_advance(stream->monitor, (guint64)n_read);
      return n_read;
    }
    if (errno == EINTR || errno == EAGAIN) continue;
    ps_fail_errno(error, "read", "it");
    break;
  }
  return -1;
}

static gsize unused(const Buffer *buffer) {
  return (gsize)(buffer->end - buffer->at);
}

/* Adds to @buffer's unused bytes. */
static gssize refill(PsStream *stream, Buffer *buffer, Stage stage, GError **error) {
  gsize n_kept = unused(buffer);
  buffer->at = memmove(buffer->bytes, buffer->at, n_kept);
  gssize n_added = stage(stream, buffer->bytes + n_kept, BUFFER_BYTES - n_kept, error);
  buffer->end = buffer->bytes + n_kept + MAX(n_added, 0);
  return n_added;
}

static gssize read_plain(PsStream *stream, char *out, gsize room, GError **error) {
  gsize n_buffered = MIN(room, unused(&stream->packed));
  if (n_buffered == 0) return read_file(stream, out, room, error);
  memcpy(out, stream->packed.at, n_buffered);
  stream->packed.at += n_buffered;
  return (gssize)n_buffered;
}

static gssize fail_archive(const char *fault, GError **error) {
  ps_set_error(error, PS_ERROR_BAD_INPUT, "the archive is damaged (%s); copy or export it again",
               fault);
  return -1;
}

static gssize inflate_some(PsStream *stream, char *out, gsize room, GError **error) {
  z_stream *gzip = &stream->gzip;
  gzip->next_in = (Bytef *)stream->packed.at;
  gzip->avail_in = (uInt)unused(&stream->packed);
  gzip->next_out = (Bytef *)out;
  gzip->avail_out = (uInt)room;
  int status = inflate(gzip, Z_NO_FLUSH);
  if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR)
    return fail_archive(gzip->msg != NULL ? gzip->msg : zError(status), error);
  stream->packed.at = (char *)gzip->next_in;
  stream->is_mid_frame = status != Z_STREAM_END;
  if (status == Z_STREAM_END) inflateReset(gzip); /* another member may follow */
  return (gssize)(room - gzip->avail_out);
}

static gssize unzstd_some(PsStream *stream, void *out, gsize room, GError **error) {
  ZSTD_inBuffer from = {stream->packed.at, unused(&stream->packed), 0};
  ZSTD_outBuffer to = {out, room, 0};
  gsize status = ZSTD_decompressStream(stream->zstd, &to, &from);
  if (ZSTD_isError(status)) return fail_archive(ZSTD_getErrorName(status), error);
  stream->packed.at += from.pos;
  stream->is_mid_frame = status != 0;
  return (gssize)to.pos;
}

static gssize read_archive(PsStream *stream, char *out, gsize room, GError **error) {
  for (;;) {
    if (unused(&stream->packed) == 0 && refill(stream, &stream->packed, read_file, error) < 0)
      return -1;
    gboolean is_at_end = unused(&stream->packed) == 0;
    if (is_at_end && !stream->is_mid_frame) return 0;
    gssize n_made = stream->zstd != NULL ? unzstd_some(stream, out, room, error)
                                         : inflate_some(stream, out, room, error);
    if (n_made != 0) return n_made;
    if (is_at_end && stream->is_mid_frame) return fail_archive("it is truncated", error);
  }
}

static gssize read_unpacked(PsStream *stream, char *out, gsize room, GError **error) {
  gssize n_made = stream->unpack(stream, out, room, error);
  if (n_made > 0) XXH3_128bits_update(stream->digest, out, (gsize)n_made);
  return n_made;
}

/* @room must hold any one character. */
static gssize read_converted(PsStream *stream, char *out, gsize room, GError **error) {
  for (;;) {
    char *to = out;
    gsize n_left = unused(&stream->unpacked), room_left = room;
    gboolean is_invalid =
        g_iconv(stream->converter, &stream->unpacked.at, &n_left, &to, &room_left) == (gsize)-1 &&
        errno == EILSEQ;
    if (to > out) return to - out;
    gssize n_added = is_invalid ? 0 : refill(stream, &stream->unpacked, read_unpacked, error);
    if (n_added > 0) continue;
    if (n_added < 0 || n_left == 0) return n_added;
    ps_set_error(error, PS_ERROR_BAD_INPUT,
                 "these bytes are not %s; give the file's character set with --encoding",
                 stream->encoding);
    return -1;
  }
}

gboolean ps_stream_fill(PsStream *stream, GString *out, gsize length, GError **error) {
  enum { CHARACTER_BYTES = 16 };
  Stage stage = stream->converter != NULL ? read_converted : read_unpacked;
  gsize filled = out->len, room = length + (stream->converter != NULL ? CHARACTER_BYTES : 0);
  g_string_set_size(out, MAX(filled, room));
  gssize n_made = 1;
  while (filled < length && (n_made = stage(stream, out->str + filled, room - filled, error)) > 0)
    filled += (gsize)n_made;
  g_string_truncate(out, filled);
  return n_made >= 0;
}

static gboolean begins_with(const Buffer *buffer, const char *magic) {
  return unused(buffer) >= strlen(magic) && memcmp(buffer->at, magic, strlen(magic)) == 0;
}

static gboolean refuse_foreign_format(const PsInput *input, const Buffer *start, GError **error) {
  static const char to_csv[] = "save the sheet as CSV, or run: soffice --headless --convert-to csv";
  static const struct {
    const char *magic, *what, *remedy;
  } formats[] = {
      {"PK\3\4", "an Excel workbook (xlsx) or another zip archive", "unzip it, or %s FILE"},
      {"\xD0\xCF\x11\xE0", "an Excel workbook (xls)", "%s FILE"},
      {"PAR1\x15", "Parquet",
       "convert it with: duckdb -c \"COPY (FROM read_parquet('FILE')) TO 'out.csv'\""},
      {"BZh91AY", "compressed with bzip2", "pipe it in: bzcat FILE | promsel load TABLE -"},
      {"\xFD\x37zXZ", "compressed with xz", "pipe it in: xzcat FILE | promsel load TABLE -"},
  };
  for (gsize i = 0; i < G_N_ELEMENTS(formats); i++) {
    gboolean is_named =
        g_str_equal(formats[i].what, "Parquet") && g_str_has_suffix(input->path, ".parquet");
    if (!is_named && !begins_with(start, formats[i].magic)) continue;
    g_autoptr(GString) remedy = g_string_new(formats[i].remedy);
    g_string_replace(remedy, "%s", to_csv, 1);
    /* A name that would need quoting is left for the user to fill in. */
    if (g_regex_match_simple("^[\\w./=][\\w./=-]*$", input->path, 0, 0))
      g_string_replace(remedy, "FILE", input->path, 1);
    return ps_fail(error, PS_ERROR_UNSUPPORTED, "%s is %s, which promsel does not read; %s",
                   input->name, formats[i].what, remedy->str);
  }
  return TRUE;
}

/* Gathers enough in @buffer to tell how it begins. */
static gboolean peek(PsStream *stream, Buffer *buffer, Stage stage, GError **error) {
  gssize n_added = 1;
  while (n_added > 0 && unused(buffer) < MAGIC_BYTES)
    n_added = refill(stream, buffer, stage, error);
  return n_added >= 0;
}

static gboolean start_converting(PsStream *stream, const PsInput *input, GError **error) {
  GIConv converter = g_iconv_open("UTF-8", stream->encoding);
  if ((gintptr)converter == -1)
    return ps_fail(error, PS_ERROR_USAGE,
                   "unknown encoding \"%s\"; `iconv -l` lists them, such as windows-1252 and GBK",
                   stream->encoding);
  stream->converter = converter;
  if (!peek(stream, &stream->unpacked, read_unpacked, error)) {
    g_prefix_error(error, "%s: ", input->name);
    return FALSE;
  }
  stream->is_marked_utf8 = begins_with(&stream->unpacked, "\xEF\xBB\xBF");
  return TRUE;
}

static gboolean start_reading(PsStream *stream, const PsInput *input, GError **error) {
  if (stream->fd < 0) return ps_fail_errno(error, "read", input->name);
  if (!peek(stream, &stream->packed, read_file, error) ||
      !refuse_foreign_format(input, &stream->packed, error))
    return FALSE;

  stream->unpack = read_archive;
  if (begins_with(&stream->packed, "\x28\xB5\x2F\xFD") ||
      begins_with(&stream->packed, "\x50\x2A\x4D\x18"))
    stream->zstd = ZSTD_createDStream();
  else if (begins_with(&stream->packed, "\x1F\x8B"))
    inflateInit2(&stream->gzip, GZIP_ONLY);
  else if (unused(&stream->packed) < 2 &&
           (g_str_has_suffix(input->path, ".gz") || g_str_has_suffix(input->path, ".zst")))
    return ps_fail(error, PS_ERROR_BAD_INPUT, "%s is truncated; copy or export it again",
                   input->name);
  else
    stream->unpack = read_plain;

  return stream->encoding == NULL || start_converting(stream, input, error);
}

PsStream *ps_stream_open(const PsInput *input, const char *encoding, PsMonitor *monitor,
                         GError **error) {
  PsStream *stream = g_new0(PsStream, 1);
  stream->monitor = monitor;
  stream->encoding = encoding;
  stream->digest = XXH3_createState();
  XXH3_128bits_reset(stream->digest);
  stream->packed.at = stream->packed.end = stream->packed.bytes;
  stream->unpacked.at = stream->unpacked.end = stream->unpacked.bytes;
  stream->fd =
      g_str_equal(input->path, "-") ? dup(STDIN_FILENO) : open(input->path, O_RDONLY | O_CLOEXEC);
  if (start_reading(stream, input, error)) return stream;
  ps_stream_free(stream);
  return NULL;
}

void ps_stream_free(PsStream *stream) {
  if (stream->fd >= 0) close(stream->fd);
  if (stream->converter != NULL) g_iconv_close(stream->converter);
  inflateEnd(&stream->gzip);
  ZSTD_freeDStream(stream->zstd);
  XXH3_freeState(stream->digest);
  g_free(stream);
}

gboolean ps_stream_is_marked_utf8(const PsStream *stream) {
  return stream->is_marked_utf8;
}

char *ps_stream_digest(const PsStream *stream) {
  XXH128_hash_t hash = XXH3_128bits_digest(stream->digest);
  return g_strdup_printf("%016jx%016jx", (uintmax_t)hash.high64, (uintmax_t)hash.low64);
}
