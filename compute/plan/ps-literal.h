/* Reads a condition's value by its column's type. Threads: any. */
#pragma once
#include "storage/schema/ps-schema.h"

/* The ordinals that equal a literal, both ends included. A date covers many instants. A number that
 * the type cannot hold covers none: it lies between @last and @first, which is then the greater. */
typedef struct {
  PsInt128 first, last;
} PsLiteral;

/* @column is not text. */
gboolean ps_literal_parse(const char *text, const PsColumn *column, GTimeZone *zone,
                          PsLiteral *literal, GError **error);

/* Reads digits with an optional sign, point and exponent, times 10^@scale, without rounding.
 * Magnitudes far beyond any ordinal are clamped. */
gboolean ps_literal_parse_number(const char *text, guint scale, PsLiteral *literal);
