/* Numbers as people write them: 1,234.50, 1.234,50, $-2, (20.25), 20.25-, 1.5E+03.
 * Threads: any. */
#pragma once
#include "storage/value/ps-value.h"

/* Room for any double without an exponent. */
enum { PS_MAX_NUMBER_BYTES = 400 };

typedef struct {
  guint64 digits; /* the value is digits * 10^exponent, unless @is_cut */
  int exponent;
  int scale;        /* decimals as written, trailing zeros included */
  guint32 currency; /* the bytes of its sign or code, padded with zeros */
  gboolean is_negative;
  gboolean is_cut;       /* it has more significant digits than @digits holds */
  gboolean is_padded;    /* 007 or +4930123456: as a number it would lose its spelling */
  gboolean has_mark;     /* a point or a comma, so the other decimal mark would read it otherwise */
  gboolean has_exponent; /* as written */
  char plain[PS_MAX_NUMBER_BYTES + 1]; /* the magnitude, spelled for strtod() */
} PsNumber;

/* Reads trimmed UTF-8 @text, whose @decimal_mark is '.' or ','; the other groups thousands. */
gboolean ps_number_parse(const char *text, char decimal_mark, PsNumber *number);

/* Whether @text, but for case, is a currency's sign or code. */
gboolean ps_is_currency(const char *text);

/* The decimals that the value needs: 1 for 2.50. */
int ps_number_needed_scale(const PsNumber *number);

/* The value times 10^@scale. Returns FALSE unless that is whole and fits. */
gboolean ps_number_scale(const PsNumber *number, int scale, PsInt128 *scaled);

/* The nearest double, which may be infinite. */
double ps_number_to_double(const PsNumber *number);

/* Whether it is written out in full, and so large that a double could miss it by one or more. */
gboolean ps_number_outgrows_double(const PsNumber *number);

/* Whether the nearest double, printed to as many digits, is the same number. */
gboolean ps_number_survives_double(const PsNumber *number);

/* Returns FALSE if the exact number type @type cannot hold it unchanged. A double takes the nearest
 * value, if that is finite. */
gboolean ps_number_to_ordinal(const PsNumber *number, PsType type, gint64 *ordinal);
