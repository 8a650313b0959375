/* Types, and values in their two forms.
 *
 * Stored, anything but text is an *ordinal*: a 64-bit integer that sorts as the value does.
 *   integer  itself          decimal    the value times 10^scale
 *   boolean  0 or 1          double     ps_ordinal_from_double(); always finite
 *   date     days from 1970  timestamp  microseconds from 1970, UTC
 * Text is valid UTF-8 without NUL, in composed form (NFC), and sorts by its bytes.
 *
 * In results a value is a PsValue, which is wide enough for any sum.
 * Threads: plain data. A PsValue borrows its text and items. */
#pragma once
#include <glib.h>
#include <string.h>

__extension__ typedef __int128 PsInt128;
__extension__ typedef unsigned __int128 PsUint128;

/* The numbers are part of the disk format. */
typedef enum {
  PS_NULL = 0, /* values only: missing */
  PS_TEXT = 1,
  PS_INTEGER = 2,
  PS_DECIMAL = 3,
  PS_DOUBLE = 4,
  PS_BOOLEAN = 5,
  PS_DATE = 6,
  PS_TIMESTAMP = 7,
  PS_LIST = 8, /* values only: a cell of a multi-valued column */
  PS_JSON = 9, /* groups only: a nested field, as JSON in the value's text */
} PsKind;

enum { PS_MAX_SCALE = 9 };

typedef struct {
  guint8 kind;  /* PsKind */
  guint8 scale; /* digits after the point; 0 unless a decimal */
} PsType;

typedef struct PsValue PsValue;
struct PsValue {
  PsType type;         /* a result's scale may exceed PS_MAX_SCALE */
  gint32 utc_offset_s; /* timestamps: the offset to show it at */
  union {
    PsInt128 number; /* as the ordinal, for every kind but the three below */
    double real;
    const char *text;
    struct {
      const PsValue *items;
      guint n_items;
    };
  };
};

static inline gboolean ps_type_equal(PsType a, PsType b) {
  return a.kind == b.kind && a.scale == b.scale;
}

/* Whether a value of this type is in its @text. */
static inline gboolean ps_type_has_text(PsType type) {
  return type.kind == PS_TEXT || type.kind == PS_JSON;
}

static inline gboolean ps_type_is_exact_number(PsType type) {
  return type.kind == PS_INTEGER || type.kind == PS_DECIMAL;
}

static inline gboolean ps_type_is_number(PsType type) {
  return ps_type_is_exact_number(type) || type.kind == PS_DOUBLE;
}

/* "text", "integer", "decimal(2)", "double", "boolean", "date" or "timestamp"; static. */
const char *ps_type_name(PsType type);
gboolean ps_type_parse(const char *name, PsType *type);

/* Whether @to is @from, or a number type with more room: more decimals, or a double. */
gboolean ps_type_widens_to(PsType from, PsType to);

/* Restates @ordinal in the wider type @to. Returns FALSE if that would change its value. */
gboolean ps_ordinal_widen(gint64 ordinal, PsType from, PsType to, gint64 *widened);

static inline gint64 ps_ordinal_from_double(double real) {
  gint64 bits;
  memcpy(&bits, &real, sizeof bits);
  return bits < 0 ? G_MININT64 - bits : bits; /* both zeros become 0 */
}

static inline double ps_ordinal_to_double(gint64 ordinal) {
  gint64 bits = ordinal < 0 ? G_MININT64 - ordinal : ordinal;
  double real;
  memcpy(&real, &bits, sizeof real);
  return real;
}

/* 10^@exponent, up to 10^38. */
PsInt128 ps_power_of_ten(guint exponent);

/* @zone (nullable: UTC) sets the offset at which a timestamp is shown. */
PsValue ps_value_from_ordinal(PsType type, gint64 ordinal, GTimeZone *zone);

static inline PsValue ps_value_text(const char *text) {
  return (PsValue){.type = {PS_TEXT, 0}, .text = text};
}

static inline PsValue ps_value_integer(PsInt128 number) {
  return (PsValue){.type = {PS_INTEGER, 0}, .number = number};
}

static inline PsValue ps_value_double(double real) {
  return (PsValue){.type = {PS_DOUBLE, 0}, .real = real};
}

/* Orders two values of one kind, which is not a list. Null comes after everything. */
int ps_value_compare(const PsValue *a, const PsValue *b);

/* Appends the one spelling that every output uses: exact digits, the shortest double that reads
 * back, true and false, ISO dates and times. Null is empty, and a list's items are joined by "|".
 */
void ps_value_append(const PsValue *value, GString *out);

/* Returns: (transfer full): that spelling. */
char *ps_value_to_text(const PsValue *value);

/* Reads that spelling back, but not a list. Text borrows @text. Returns FALSE if it is not one. */
gboolean ps_value_parse(PsKind kind, const char *text, PsValue *value);

/* Returns: (transfer full): valid UTF-8 @text as it is stored and compared, which is composed
 * (NFC), with no-break spaces as plain ones and no space at either end. */
char *ps_text_normalize(const char *text);
