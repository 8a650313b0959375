/* Each text is read as numbers and single characters, whatever it is compared with, which keeps the
 * order transitive. The C library's strverscmp() would put 1.4 before 1.37. */
#include "compute/state/ps-natural.h"

#include <glib.h>
#include <string.h>

#define DIGITS "0123456789"

typedef struct {
  const char *whole, *fraction;
  gsize n_digits, n_fraction; /* the first are those of @whole, without its commas */
  gboolean is_negative;
} Number;

/* A minus is a sign only at the start: i5-7200U and 10-20 have hyphens. */
static gboolean begins_number(const char *text, const char *at) {
  return g_ascii_isdigit(at[at == text && *at == '-']);
}

static gboolean is_thousands(const char *at) {
  return *at == ',' && strspn(at + 1, DIGITS) == 3;
}

static gboolean is_dotted(const char *at) {
  return at[0] == '.' && g_ascii_isdigit(at[1]);
}

/* Among two points or more, as in a version or a date, none begins a fraction. */
static Number take_number(const char *text, const char **at) {
  gboolean follows_point = *at - text >= 2 && (*at)[-1] == '.' && g_ascii_isdigit((*at)[-2]);
  gboolean is_negative = **at == '-';
  *at += is_negative;
  *at += strspn(*at, "0");
  Number number = {*at, "", strspn(*at, DIGITS), 0, is_negative};
  *at += number.n_digits;
  gboolean may_be_grouped = number.n_digits >= 1 && number.n_digits <= 3;
  for (; may_be_grouped && is_thousands(*at); *at += strlen(",000")) number.n_digits += 3;
  if (follows_point || !is_dotted(*at)) return number;
  gsize n_fraction = strspn(*at + 1, DIGITS);
  if (is_dotted(*at + 1 + n_fraction)) return number;
  number.fraction = *at + 1;
  number.n_fraction = n_fraction;
  *at += 1 + n_fraction;
  return number;
}

static int fraction_digit(const Number *number, gsize index) {
  return index < number->n_fraction ? number->fraction[index] : '0';
}

static int take_digit(const char **at) {
  *at += **at == ',';
  return *(*at)++;
}

static int compare_magnitudes(Number a, Number b) {
  int order = (a.n_digits > b.n_digits) - (a.n_digits < b.n_digits);
  for (gsize i = 0; order == 0 && i < a.n_digits; i++)
    order = take_digit(&a.whole) - take_digit(&b.whole);
  for (gsize i = 0; order == 0 && i < MAX(a.n_fraction, b.n_fraction); i++)
    order = fraction_digit(&a, i) - fraction_digit(&b, i);
  return order;
}

static int compare_numbers(Number a, Number b) {
  if (a.is_negative != b.is_negative) return b.is_negative - a.is_negative;
  return a.is_negative ? compare_magnitudes(b, a) : compare_magnitudes(a, b);
}

/* Beside other characters, every number counts as a digit. */
static int take_character(const char *text, const char **at) {
  gunichar character = begins_number(text, *at) ? '0' : g_utf8_get_char(*at);
  *at = g_utf8_next_char(*at);
  return (int)g_unichar_tolower(character);
}

int ps_natural_compare(const char *a, const char *b) {
  const char *in_a = a, *in_b = b;
  while (*in_a != '\0' && *in_b != '\0') {
    int order = begins_number(a, in_a) && begins_number(b, in_b)
                    ? compare_numbers(take_number(a, &in_a), take_number(b, &in_b))
                    : take_character(a, &in_a) - take_character(b, &in_b);
    if (order != 0) return order;
  }
  return *in_a != *in_b ? (*in_a != '\0') - (*in_b != '\0') : strcmp(a, b);
}
