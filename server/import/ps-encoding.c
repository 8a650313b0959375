#include "server/import/ps-encoding.h"

#include <float.h>
#include <math.h>

#include "storage/value/ps-time.h"
#include "storage/value/ps-value.h"

enum { SCALE_BYTES = 4, MAX_SCALE = 38 };

#define FIRST_MILLIS G_GINT64_CONSTANT(-62135596800000) /* of the year 1 */
#define LAST_MILLIS G_GINT64_CONSTANT(253402300799999)  /* of 9999 */
#define MILLIS_2000 G_GINT64_CONSTANT(946684800000)
#define MILLIS_2100 G_GINT64_CONSTANT(4102444800000)

/* Big-endian two's complement, of 1 to 16 bytes. */
static PsInt128 to_integer(PsBlob bytes) {
  PsUint128 bits = bytes.bytes[0] & 0x80 ? ~(PsUint128)0 : 0;
  for (gsize i = 0; i < bytes.length; i++) bits = bits << 8 | bytes.bytes[i];
  return (PsInt128)bits;
}

/* Of 4 or 8 bytes. */
static double to_real(PsBlob bytes) {
  union {
    guint32 narrow_bits;
    float narrow;
    guint64 wide_bits;
    double wide;
  } number;
  if (bytes.length == sizeof number.narrow) {
    number.narrow_bits = (guint32)to_integer(bytes);
    return number.narrow;
  }
  number.wide_bits = (guint64)to_integer(bytes);
  return number.wide;
}

static gboolean append_value(PsValue value, GString *out) {
  ps_value_append(&value, out);
  return TRUE;
}

void ps_append_json_string(PsBlob text, GString *out) {
  g_string_append_c(out, '"');
  for (gsize i = 0; i < text.length; i++) {
    guint8 byte = text.bytes[i];
    if (byte == '"' || byte == '\\') g_string_append_c(out, '\\');
    if (byte < ' ')
      g_string_append_printf(out, "\\u%04x", byte);
    else
      g_string_append_c(out, (char)byte);
  }
  g_string_append_c(out, '"');
}

static gboolean append_text(PsBlob bytes, GString *out) {
  if (!g_utf8_validate_len((const char *)bytes.bytes, bytes.length, NULL)) return FALSE;
  ps_append_json_string(bytes, out);
  return TRUE;
}

static gboolean append_hex(PsBlob bytes, GString *out) {
  g_string_append_c(out, '"');
  for (gsize i = 0; i < 2 * bytes.length; i++)
    g_string_append_c(out, "0123456789abcdef"[bytes.bytes[i / 2] >> (i % 2 == 0 ? 4 : 0) & 0xF]);
  g_string_append_c(out, '"');
  return TRUE;
}

static gboolean append_integer(PsBlob bytes, GString *out) {
  return append_value(ps_value_integer(to_integer(bytes)), out);
}

/* By the fewest digits that are that float, so that 0.1f stays 0.1. */
static gboolean append_float(PsBlob bytes, GString *out) {
  double real = to_real(bytes), shortest = real;
  char digits[G_ASCII_DTOSTR_BUF_SIZE], format[] = "%.?g";
  if (!isfinite(real)) return FALSE;
  for (int n_digits = FLT_DIG; n_digits <= FLT_DECIMAL_DIG; n_digits++) {
    format[2] = (char)('0' + n_digits);
    shortest = g_ascii_strtod(g_ascii_formatd(digits, sizeof digits, format, real), NULL);
    if ((float)shortest == (float)real) break;
  }
  return append_value(ps_value_double(shortest), out);
}

static gboolean append_double(PsBlob bytes, GString *out) {
  return isfinite(to_real(bytes)) && append_value(ps_value_double(to_real(bytes)), out);
}

/* Java reads any byte but 0 as true, which would go for the text "0" too. */
static gboolean append_boolean(PsBlob bytes, GString *out) {
  PsInt128 number = to_integer(bytes);
  return number >= -1 && number <= 1 &&
         append_value((PsValue){.type = {PS_BOOLEAN, 0}, .number = number != 0}, out);
}

static gboolean append_big_decimal(PsBlob bytes, GString *out) {
  if (bytes.length <= SCALE_BYTES || bytes.length >= SCALE_BYTES + sizeof(PsInt128)) return FALSE;
  PsInt128 scale = to_integer((PsBlob){bytes.bytes, SCALE_BYTES});
  PsInt128 digits = to_integer((PsBlob){bytes.bytes + SCALE_BYTES, bytes.length - SCALE_BYTES});
  if (scale < -MAX_SCALE || scale > MAX_SCALE) return FALSE;
  /* Arithmetic in Java leaves zeros at the end that no type has places for. */
  for (; scale > PS_MAX_SCALE && digits % 10 == 0; scale--) digits /= 10;
  append_value((PsValue){.type = {PS_DECIMAL, (guint8)MAX(scale, 0)}, .number = digits}, out);
  for (; scale < 0 && digits != 0; scale++) g_string_append_c(out, '0');
  return TRUE;
}

static gboolean append_millis(PsBlob bytes, GString *out) {
  gint64 millis = (gint64)to_integer(bytes);
  if (millis < FIRST_MILLIS || millis > LAST_MILLIS) return FALSE;
  ps_instant_append(millis * G_TIME_SPAN_MILLISECOND, 0, g_string_append_c(out, '"'));
  g_string_append_c(out, '"');
  return TRUE;
}

enum { TEXT, MILLIS, LONG, DOUBLE, INT, FLOAT, SHORT, BOOLEAN, BIG_DECIMAL, HEX, N_ENCODINGS };

static const PsEncoding encodings[N_ENCODINGS] = {
    [TEXT] = {"text", "text", "UTF-8 without NUL", 0, append_text},
    [MILLIS] = {"millis", "timestamp", "8 bytes, within the years 1 to 9999", 8, append_millis},
    [LONG] = {"long", "integer", "8 bytes", 8, append_integer},
    [DOUBLE] = {"double", "double", "8 bytes, finite", 8, append_double},
    [INT] = {"int", "integer", "4 bytes", 4, append_integer},
    [FLOAT] = {"float", "double", "4 bytes, finite", 4, append_float},
    [SHORT] = {"short", "integer", "2 bytes", 2, append_integer},
    [BOOLEAN] = {"boolean", "boolean", "one byte: 00, 01 or FF", 1, append_boolean},
    [BIG_DECIMAL] = {"bigdecimal", "decimal", "a scale of -38 to 38 in 4 bytes, then 1 to 15 bytes",
                     0, append_big_decimal},
    [HEX] = {"hex", "text", "any bytes", 0, append_hex},
};

const PsEncoding *ps_encoding_find(const char *name) {
  for (guint i = 0; i < N_ENCODINGS; i++)
    if (g_ascii_strcasecmp(name, encodings[i].name) == 0) return &encodings[i];
  return NULL;
}

gboolean ps_encoding_decode(const PsEncoding *encoding, PsBlob bytes, GString *out) {
  return (encoding->width == 0 || bytes.length == encoding->width) &&
         encoding->append_json(bytes, out);
}

static gboolean is_everyday(double real) {
  return real == 0 || (fabs(real) > 1e-9 && fabs(real) < 1e15);
}

guint ps_encodings_plausible(PsBlob bytes) {
  g_autoptr(GString) ignored = g_string_new(NULL);
  guint bits = 0;
  for (guint i = 0; i < HEX; i++) bits |= ps_encoding_decode(&encodings[i], bytes, ignored) << i;
  for (gsize i = 0; i < bytes.length; i++)
    if (g_ascii_iscntrl(bytes.bytes[i]) && !g_ascii_isspace(bytes.bytes[i])) bits &= ~(1U << TEXT);
  if (bits & (1 << DOUBLE | 1 << FLOAT) && !is_everyday(to_real(bytes)))
    bits &= ~(1U << DOUBLE | 1U << FLOAT);
  if (bits & 1 << MILLIS && (to_integer(bytes) < MILLIS_2000 || to_integer(bytes) > MILLIS_2100))
    bits &= ~(1U << MILLIS);
  return bits;
}

char *ps_encodings_describe(guint bits) {
  GString *names = g_string_new(NULL);
  for (guint i = 0; i < N_ENCODINGS; i++)
    if (bits & 1U << i || (bits == 0 && i == HEX))
      g_string_append_printf(names, "%s%s", names->len > 0 ? " or " : "", encodings[i].name);
  return g_string_free(names, FALSE);
}
