#include "server/reading/ps-number.h"

#include <float.h>
#include <math.h>

enum { MINUS_SIGN = 0x2212, YUAN = 0x5143, YEN = 0x5186, SHORTEST_PHONE_NUMBER = 8 };
#define MOST_DIGITS_BEFORE_ANOTHER G_GUINT64_CONSTANT(999999999999999999)

static const guint32 small_powers[PS_MAX_SCALE + 1] = {
    1, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000, 1000000000};

/* Returns: the length of the currency sign or code at @text, or 0. */
static gsize currency_length(const char *text) {
  static const char codes[][4] = {"USD", "EUR", "GBP", "CHF", "JPY", "CNY", "RMB",
                                  "CAD", "AUD", "INR", "SEK", "NOK", "DKK", "PLN",
                                  "BRL", "US$", "HK$", "R$",  "A$",  "C$"};
  if ((guchar)*text >= 0x80) {
    gunichar sign = g_utf8_get_char(text);
    gboolean is_sign =
        g_unichar_type(sign) == G_UNICODE_CURRENCY_SYMBOL || sign == YUAN || sign == YEN;
    return is_sign ? (gsize)(g_utf8_next_char(text) - text) : 0;
  }
  if (!g_ascii_isupper(*text)) return *text == '$';
  for (gsize i = 0; i < G_N_ELEMENTS(codes); i++) {
    if (codes[i][0] != *text || !g_str_has_prefix(text, codes[i])) continue;
    /* USD100 is more likely a product than a price. */
    if (g_ascii_isupper(codes[i][2]) && g_ascii_isalnum(text[3])) return 0;
    return strlen(codes[i]);
  }
  return 0;
}

gboolean ps_is_currency(const char *text) {
  g_autofree char *upper = g_ascii_strup(text, -1);
  return *upper != '\0' && currency_length(upper) == strlen(upper);
}

/* Copies @text with full-width forms and typographic signs as ASCII. FALSE if it is too long. */
static gboolean narrow(const char *text, char out[PS_MAX_NUMBER_BYTES + 8]) {
  gsize length = 0;
  for (; *text != '\0' && length <= PS_MAX_NUMBER_BYTES; text = g_utf8_next_char(text)) {
    gunichar c = g_utf8_get_char(text);
    if (c >= 0xFF01 && c <= 0xFF5E) c -= 0xFF01 - '!';
    if (c == MINUS_SIGN || c == 0x2013) c = '-';
    if (c == 0x2019) c = '\'';
    if (c == 0x2009) c = ' ';
    if (c == 0xFFE5) c = 0xA5;
    length += (gsize)g_unichar_to_utf8(c, out + length);
  }
  out[length] = '\0';
  return length <= PS_MAX_NUMBER_BYTES;
}

typedef struct {
  const char *at;
  PsNumber *number;
  gsize n_plain;
  char sign; /* '+', '-', '(' or 0 */
} Parser;

static guint take_digits(Parser *parser, gboolean is_fraction) {
  PsNumber *number = parser->number;
  const char *start = parser->at, *at = start;
  guint64 digits = number->digits;
  int exponent = number->exponent;
  char *plain = number->plain + parser->n_plain;
  for (; *at >= '0' && *at <= '9'; at++) {
    *plain++ = *at;
    if (digits <= MOST_DIGITS_BEFORE_ANOTHER) {
      digits = digits * 10 + (guint64)(*at - '0');
      exponent -= is_fraction;
    } else {
      exponent += !is_fraction;
      number->is_cut |= *at != '0';
    }
  }
  number->digits = digits;
  number->exponent = exponent;
  parser->n_plain += (gsize)(at - start);
  parser->at = at;
  return (guint)(at - start);
}

/* Takes what follows the first @n_leading digits in 1,234,567, or in India's 12,34,567. */
static gboolean take_groups(Parser *parser, guint n_leading, char decimal_mark) {
  char separator = *parser->at;
  gboolean is_mark = separator == (decimal_mark == '.' ? ',' : '.');
  if (!(is_mark || separator == ' ' || separator == '\'') || !g_ascii_isdigit(parser->at[1]))
    return TRUE;
  if (n_leading == 0 || n_leading > 3 || parser->number->plain[0] == '0') return FALSE;
  parser->number->has_mark |= is_mark;
  guint n_digits = 3, n_groups = 1;
  for (; *parser->at == separator && g_ascii_isdigit(parser->at[1]); n_groups++) {
    if (n_digits != 3 && !(n_digits == 2 && separator == ',' && n_leading < 3)) return FALSE;
    parser->at++;
    n_digits = take_digits(parser, FALSE);
  }
  if (n_digits != 3) return FALSE;
  gboolean is_ip_address = separator == '.' && n_groups == 4 && *parser->at == '\0';
  for (guint64 rest = parser->number->digits; is_ip_address && rest > 0; rest /= 1000)
    is_ip_address = rest % 1000 < 256;
  return !is_ip_address;
}

static gboolean take_exponent(Parser *parser, gboolean has_fraction) {
  const char *start = parser->at;
  if (*start != 'e' && *start != 'E') return TRUE;
  gboolean has_sign = start[1] == '-' || start[1] == '+';
  const char *digits = start + 1 + has_sign, *at = digits;
  int power = 0;
  for (; g_ascii_isdigit(*at) && at < digits + 3; at++) power = power * 10 + (*at - '0');
  if (at == digits) return TRUE;                                 /* 12EUR */
  if (*start == 'E' && !has_sign && !has_fraction) return FALSE; /* 12E3 is a code */
  if (start[1] == '-') power = -power;

  PsNumber *number = parser->number;
  number->has_exponent = TRUE;
  number->exponent += power;
  number->scale = MAX(0, number->scale - power);
  memcpy(number->plain + parser->n_plain, start, (gsize)(at - start));
  parser->n_plain += (gsize)(at - start);
  parser->at = at;
  return TRUE;
}

static gboolean take_magnitude(Parser *parser, char decimal_mark) {
  PsNumber *number = parser->number;
  guint n_whole = take_digits(parser, FALSE);
  number->is_padded = (n_whole > 1 && number->plain[0] == '0') ||
                      (parser->sign == '+' && n_whole >= SHORTEST_PHONE_NUMBER && !*parser->at);
  if (*parser->at == '\0') return n_whole > 0;
  if (!take_groups(parser, n_whole, decimal_mark)) return FALSE;
  gboolean is_grouped = parser->n_plain > n_whole; /* as 2.016E+03 never is */
  /* ",5" is a fragment of a list more often than a half. */
  gboolean has_fraction = *parser->at == decimal_mark && g_ascii_isdigit(parser->at[1]) &&
                          (n_whole > 0 || decimal_mark == '.');
  if (has_fraction) {
    parser->at++;
    number->plain[parser->n_plain++] = '.';
    number->has_mark = TRUE;
    number->scale = (int)take_digits(parser, TRUE);
  }
  return (n_whole > 0 || has_fraction) && (is_grouped || take_exponent(parser, has_fraction));
}

/* Takes at most one sign out of @signs and one currency, in either order. */
static void take_affixes(Parser *parser, const char *signs) {
  while (*parser->at != '\0' && !g_ascii_isdigit(*parser->at)) {
    const char *at = parser->at + (*parser->at == ' ');
    gsize length = parser->number->currency == 0 ? currency_length(at) : 0;
    if (length > 0) {
      memcpy(&parser->number->currency, at, length);
      parser->at = at + length + (at[length] == ' ');
    } else if (parser->sign == 0 && strchr(signs, *parser->at) != NULL) {
      parser->sign = *parser->at++;
    } else {
      return;
    }
  }
}

/* Takes the rest of "$ -" or "-   €", which is how a spreadsheet's accounting format shows zero. */
static gboolean take_dash_for_zero(Parser *parser) {
  if (parser->n_plain > 0 || (parser->sign == 0 && parser->number->currency == 0)) return FALSE;
  parser->at += strspn(parser->at, " ");
  take_affixes(parser, "-");
  if (parser->sign != '-' || parser->number->currency == 0) return FALSE;
  memcpy(parser->number->plain, "0", sizeof "0");
  return *parser->at == '\0';
}

/* The commonest spelling, -12.50, read in one pass. */
static gboolean parse_plain(const char *text, char decimal_mark, PsNumber *number) {
  enum { MAX_PLAIN_BYTES = 18 };
  const char *start = text + (*text == '-');
  int length = 0, mark_at = -1;
  guint64 digits = 0;
  for (char c; (c = start[length]) != '\0' && length < MAX_PLAIN_BYTES; length++) {
    if (c >= '0' && c <= '9') {
      digits = digits * 10 + (guint64)(c - '0');
      number->plain[length] = c;
    } else if (c == decimal_mark && mark_at < 0) {
      number->plain[mark_at = length] = '.';
    } else {
      return FALSE;
    }
  }
  if (start[length] != '\0' || mark_at == 0 || mark_at == length - 1) return FALSE;
  memset(number, 0, offsetof(PsNumber, plain));
  number->plain[length] = '\0';
  number->digits = digits;
  number->has_mark = mark_at > 0;
  number->scale = mark_at > 0 ? length - 1 - mark_at : 0;
  number->exponent = -number->scale;
  number->is_negative = start != text;
  number->is_padded = *start == '0' && length > 1 && mark_at != 1;
  return TRUE;
}

gboolean ps_number_parse(const char *text, char decimal_mark, PsNumber *number) {
  if (parse_plain(text, decimal_mark, number)) return TRUE;
  if (g_ascii_islower(*text)) return FALSE;
  gsize length = 0;
  guchar bits = 0;
  for (; text[length] != '\0'; length++) {
    if (length == PS_MAX_NUMBER_BYTES) return FALSE;
    bits |= (guchar)text[length];
  }
  char narrowed[PS_MAX_NUMBER_BYTES + 8];
  if (bits >= 0x80 && !narrow(text, narrowed)) return FALSE;

  memset(number, 0, offsetof(PsNumber, plain));
  Parser parser = {.at = bits >= 0x80 ? narrowed : text, .number = number};
  take_affixes(&parser, "+-(");
  if (!take_magnitude(&parser, decimal_mark)) return take_dash_for_zero(&parser);
  take_affixes(&parser, "-");
  if (parser.sign == '(') {
    if (*parser.at++ != ')') return FALSE;
    take_affixes(&parser, "");
  }
  number->plain[parser.n_plain] = '\0';
  number->is_negative = parser.sign == '-' || parser.sign == '(';
  return *parser.at == '\0';
}

int ps_number_needed_scale(const PsNumber *number) {
  if (number->is_cut) return number->scale;
  if (number->digits == 0) return 0;
  int scale = -number->exponent;
  for (guint64 rest = number->digits; scale > 0 && rest % 10 == 0; rest /= 10) scale--;
  return MAX(scale, 0);
}

gboolean ps_number_scale(const PsNumber *number, int scale, PsInt128 *scaled) {
  int shift = number->digits == 0 ? 0 : number->exponent + scale;
  if (number->is_cut || shift < -19 || shift > 38) return FALSE;
  PsInt128 magnitude = number->digits;
  if (shift >= 0 && shift <= PS_MAX_SCALE) {
    magnitude *= small_powers[shift];
  } else if (shift > 0) {
    if (__builtin_mul_overflow(magnitude, ps_power_of_ten((guint)shift), &magnitude)) return FALSE;
  } else {
    guint64 divisor = (guint64)ps_power_of_ten((guint)-shift);
    if (number->digits % divisor != 0) return FALSE;
    magnitude = number->digits / divisor;
  }
  *scaled = number->is_negative ? -magnitude : magnitude;
  return TRUE;
}

double ps_number_to_double(const PsNumber *number) {
  /* One division of two exact operands rounds correctly. */
  gboolean is_simple = number->digits >> DBL_MANT_DIG == 0 && number->exponent <= 0 &&
                       -number->exponent <= PS_MAX_SCALE;
  double magnitude = is_simple ? (double)number->digits / small_powers[-number->exponent]
                               : g_ascii_strtod(number->plain, NULL);
  return number->is_negative ? -magnitude : magnitude;
}

gboolean ps_number_outgrows_double(const PsNumber *number) {
  const guint64 largest = G_GUINT64_CONSTANT(1) << DBL_MANT_DIG;
  if (number->has_exponent || number->digits <= largest) return FALSE;
  guint64 whole = number->digits;
  for (int i = number->exponent; i < 0 && whole > 0; i++) whole /= 10;
  return whole > largest;
}

/* Leaves in @out the digits of @text before any exponent, without zeros at either end. */
static int significant_digits(const char *text, char *out) {
  int length = 0;
  for (; *text != '\0' && g_ascii_tolower(*text) != 'e'; text++)
    if (g_ascii_isdigit(*text) && (length > 0 || *text != '0')) out[length++] = *text;
  while (length > 0 && out[length - 1] == '0') length--;
  out[length] = '\0';
  return length;
}

gboolean ps_number_survives_double(const PsNumber *number) {
  char written[sizeof number->plain], printed[sizeof number->plain + sizeof ".e+308"];
  int n_digits = significant_digits(number->plain, written);
  g_snprintf(printed, sizeof printed, "%.*e", MAX(n_digits - 1, 0), ps_number_to_double(number));
  significant_digits(printed, printed);
  return g_str_equal(written, printed);
}

gboolean ps_number_to_ordinal(const PsNumber *number, PsType type, gint64 *ordinal) {
  if (type.kind == PS_DOUBLE) {
    double real = ps_number_to_double(number);
    *ordinal = ps_ordinal_from_double(real);
    return isfinite(real);
  }
  PsInt128 scaled;
  if (!ps_number_scale(number, type.scale, &scaled)) return FALSE;
  *ordinal = (gint64)scaled;
  return scaled == *ordinal;
}
