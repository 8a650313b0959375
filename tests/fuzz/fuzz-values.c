/* Times, numbers, units and texts, as programs and as people write them. */
#include "compute/cells/compare/ps-big-decimal.h"
#include "fuzz.h"
#include "server/import/ps-encoding.h"
#include "server/json/ps-json-tree.h"
#include "server/reading/ps-cell.h"
#include "storage/value/ps-units.h"

/* A digit for the kind, and a value's spelling. */
static gboolean rewrite_value(PsBlob input, GString *out) {
  guint8 digit = fuzz_take_byte(&input);
  PsValue value;
  if (digit < '0' + PS_TEXT || digit > '0' + PS_TIMESTAMP ||
      !ps_value_parse(digit - '0', fuzz_text(input), &value))
    return FALSE;
  ps_value_append(&value, g_string_append_c(out, (char)digit));
  return TRUE;
}

static gboolean rewrite_type(PsBlob input, GString *out) {
  PsType type;
  if (!ps_type_parse(fuzz_text(input), &type)) return FALSE;
  g_string_append(out, ps_type_name(type));
  return TRUE;
}

static gboolean normalize(PsBlob input, GString *out) {
  g_autofree char *normal = ps_text_normalize(fuzz_text(input));
  if (ps_is_plainly_normal(fuzz_text(input), input.length)) {
    g_autofree char *composed = g_utf8_normalize(fuzz_text(input), -1, G_NORMALIZE_NFC);
    g_assert_cmpstr(composed, ==, fuzz_text(input));
  }
  g_string_append(out, normal);
  return TRUE;
}

/* Whatever reads as a cell must be a value that can be printed, and read again. */
static gboolean convert(const char *cell, const PsReading *reading) {
  gint64 ordinal = 0;
  if (ps_cell_convert(cell, reading, &ordinal) != PS_CELL_VALUE) return FALSE;
  PsValue value = ps_value_from_ordinal(reading->type, ordinal, reading->zone), again;
  g_autofree char *text = ps_value_to_text(&value);
  if (!ps_value_parse(reading->type.kind, text, &again)) g_error("cannot read back %s", text);
  g_assert_cmpint(ps_value_compare(&value, &again), ==, 0);
  return TRUE;
}

/* A --date-format, and on another line a cell. */
static gboolean convert_cell(PsBlob input) {
  static const PsType types[] = {{PS_INTEGER, 0}, {PS_DECIMAL, 3}, {PS_DOUBLE, 0},
                                 {PS_BOOLEAN, 0}, {PS_DATE, 0},    {PS_TIMESTAMP, 0}};
  g_autofree char *format = fuzz_take_line(&input), *text = ps_text_normalize(fuzz_text(input)),
                  *cell = g_strdup_printf("%c%s", PS_CELL_BARE, text);
  gboolean is_accepted = FALSE;
  for (gsize i = 0; i < G_N_ELEMENTS(types); i++)
    for (const char *mark = ".,"; *mark != '\0'; mark++) {
      PsReading reading = {types[i], .decimal_mark = *mark};
      ps_reading_set_date_format(&reading, format);
      is_accepted |= convert(cell, &reading);
    }
  return is_accepted;
}

/* Where the C library reads all of a number too, both must get the same. */
static gboolean read_number(PsBlob input) {
  g_autofree char *text = ps_text_normalize(fuzz_text(input));
  PsNumber number;
  if (!ps_number_parse(text, '.', &number)) return FALSE;
  char *end = NULL;
  double expected = g_ascii_strtod(text, &end), real = ps_number_to_double(&number);
  if (*end == '\0') g_assert_cmpfloat(real, ==, expected);
  PsInt128 whole = 0;
  if (ps_number_scale(&number, 0, &whole)) g_assert_cmpfloat((double)whole, ==, real);
  ps_number_survives_double(&number);
  return TRUE;
}

static gboolean read_units(PsBlob input) {
  const char *text = fuzz_text(input);
  GError *error = NULL;
  gint64 count = 0, ms = 0;
  gsize n_bytes = 1;
  gboolean is_accepted = fuzz_outcome(ps_units_parse_count(text, 0, 99, &count, &error), &error);
  is_accepted |= fuzz_outcome(ps_units_parse_size(text, &n_bytes, &error), &error);
  is_accepted |= fuzz_outcome(ps_units_parse_duration(text, &ms, &error), &error);
  g_assert_true(count >= 0 && count <= 99 && n_bytes > 0 && ms >= 0);
  return is_accepted;
}

/* The bytes of an imported cell, in each encoding. */
static gboolean decode_cell(PsBlob input) {
  g_auto(GStrv) names = g_regex_split_simple(", | or ", PS_ENCODING_NAMES, 0, 0);
  ps_encodings_plausible(input);
  for (char **name = names; *name != NULL; name++) {
    g_autoptr(GString) json = g_string_new(NULL);
    if (!ps_encoding_decode(ps_encoding_find(*name), input, json)) continue;
    g_autoptr(GError) error = NULL;
    g_autoptr(PsJsonNode) node = ps_json_parse(json->str, json->len, &error);
    if (memchr(input.bytes, '\0', input.length) == NULL || !g_str_equal(*name, "text"))
      g_assert_no_error(error);
  }
  return TRUE;
}

static gboolean compare_big_decimals(PsBlob input) {
  PsBlob a = {input.bytes, input.length / 2}, b = {a.bytes + a.length, input.length - a.length};
  if (!ps_is_big_decimal(a) || !ps_is_big_decimal(b)) return FALSE;
  int order = ps_big_decimal_compare(a, b), reverse = ps_big_decimal_compare(b, a);
  g_assert_true((order < 0) == (reverse > 0) && (order > 0) == (reverse < 0));
  g_assert_cmpint(ps_big_decimal_compare(a, a), ==, 0);
  return TRUE;
}

static void sow_big_decimals(GPtrArray *seeds) {
  static const guint8 one_twice[] = {0, 0, 0, 1, 10, 0, 0, 0, 2, 100};
  fuzz_sow(seeds, (PsBlob){one_twice, sizeof one_twice});
}

static const FuzzEntry entries[] = {
    {'v', .rewrite = rewrite_value, .is_text = TRUE,
     SEEDS("2-12", "31.50", "41e-7", "5true", "62024-02-29", "72024-03-10T04:30:00.25+05:30")},
    {'t', .rewrite = rewrite_type, .is_text = TRUE, SEEDS("decimal(2)", "timestamp")},
    {'x', .rewrite = normalize, .is_text = TRUE, SEEDS(" e\xcc\x81\xc2\xa0\xd0\xb9\xe4\xb8\xad ")},
    {'c', .read = convert_cell, .is_text = TRUE,
     SEEDS("\n$-1,234.50", "\n(1.234,5)", "\nyes", "\nMar 4, 2025 1:05 PM", "\n14.03.2025",
           "\n2025/3/4 13:05:01.123456789 +0100", "%d %b %Y %z\n4 Mar 2025 +0100",
           "excel\n45000.5")},
    {'n', .read = read_number, .is_text = TRUE,
     SEEDS("-1.5E+03", "12345678901234567890.125", "20.25-")},
    {'u', .read = read_units, .is_text = TRUE, SEEDS("42", "1.5GiB", "250ms")},
    {'e', .read = decode_cell, SEEDS("text", "8 bytes!"), .sow = sow_big_decimals},
    {'b', .read = compare_big_decimals, .sow = sow_big_decimals},
    {0},
};

const FuzzTarget fuzz_values = {"values", entries};
