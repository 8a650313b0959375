/* Numbers and dates as people write them. */
#include "server/reading/ps-cell.h"

typedef struct {
  const char *text, *type;
  const char *setting; /* a decimal mark or a date format */
  const char *value;   /* "" if it is missing; NULL if it does not fit */
} CellCase;

static const CellCase numbers[] = {
    {"12", "integer", ".", "12"},
    {"-12.0", "integer", ".", "-12"},
    {"12.5", "integer", ".", NULL},
    {"+7", "integer", ".", "7"},
    {"007", "integer", ".", NULL},
    {"+4930123456", "integer", ".", NULL},
    {"9223372036854775807", "integer", ".", "9223372036854775807"},
    {"-9223372036854775808", "integer", ".", "-9223372036854775808"},
    {"9223372036854775808", "integer", ".", NULL},
    {"100000000000000000000", "integer", ".", NULL},
    {"1,234,567.50", "decimal(2)", ".", "1234567.50"},
    {"12,34,567", "integer", ".", "1234567"},
    {"1.234.567,5", "decimal(2)", ",", "1234567.50"},
    {"1 234,5", "decimal(1)", ",", "1234.5"},
    {"1'234.5", "decimal(1)", ".", "1234.5"},
    {"1,23", "integer", ".", NULL},
    {"1234,567", "integer", ".", NULL},
    {"0,123", "integer", ".", NULL},
    {"192.168.100.200", "integer", ",", NULL},
    {"1.2.3", "decimal(2)", ".", NULL},
    {".5", "decimal(1)", ".", "0.5"},
    {"0.125", "decimal(2)", ".", NULL},
    {"$2.39", "decimal(2)", ".", "2.39"},
    {"-$2", "integer", ".", "-2"},
    {"$-2", "integer", ".", "-2"},
    {"($20.25)", "decimal(2)", ".", "-20.25"},
    {"$ -", "decimal(2)", ".", "0.00"},
    {"$-", "double", ".", "0"},
    {"-   €", "integer", ",", "0"},
    {"$", "integer", ".", NULL},
    {"$ -x", "integer", ".", NULL},
    {"20.25-", "decimal(2)", ".", "-20.25"},
    {"−3", "integer", ".", "-3"},
    {"--3", "integer", ".", NULL},
    {"(3", "integer", ".", NULL},
    {"12,50 €", "decimal(2)", ",", "12.50"},
    {"EUR 5", "integer", ".", "5"},
    {"USD100", "integer", ".", NULL},
    {"１２．５", "decimal(1)", ".", "12.5"},
    {"8GB", "integer", ".", NULL},
    {"12%", "integer", ".", NULL},
    {"1.5E+03", "integer", ".", "1500"},
    {"2.5e-2", "decimal(3)", ".", "0.025"},
    {"12E3", "integer", ".", NULL},
    {"0.1234567890123", "double", ".", "0.1234567890123"},
    {"1e300", "double", ".", "1e+300"},
    {"1e999", "double", ".", NULL},
    {"9007199254740993", "double", ".", "9007199254740992"},
    {"9890135699498370.0", "double", ".", "9.89013569949837e+15"},
    {"1E20", "double", ".", "1e+20"},
    {"-5.", "double", ".", "-5"},
    {"1-2", "double", ".", NULL},
    {"Infinity", "double", ".", NULL},
    {"NA", "integer", ".", ""},
    {"#N/A", "double", ".", ""},
    {"-", "integer", ".", ""},
};

static const CellCase moments[] = {
    {"2025-03-04", "date", NULL, "2025-03-04"},
    {"2016/11/5", "date", NULL, "2016-11-05"},
    {"2016年11月5日", "date", NULL, "2016-11-05"},
    {"04.03.2025", "date", NULL, "2025-03-04"},
    {"04.03.2025", "date", "dmy", "2025-03-04"},
    {"04.03.2025", "date", "%m/%d/%Y", "2025-03-04"},
    {"03.04.2025", "date", "mdy", "2025-03-04"},
    {"03.04.2025 10:00", "timestamp", "%m.%d.%Y", "2025-03-04T10:00:00Z"},
    {"25.12.2025", "date", "mdy", NULL},
    {"03/04/2025", "date", NULL, NULL},
    {"03/04/2025", "date", "dmy", "2025-04-03"},
    {"03/04/2025", "date", "mdy", "2025-03-04"},
    {"03/04/25", "date", "mdy", "2025-03-04"},
    {"13/04/2025", "date", "mdy", NULL},
    {"03/04/2025 10:00", "timestamp", "%d/%m/%Y", "2025-04-03T10:00:00Z"},
    {"4th March, 2025", "date", NULL, "2025-03-04"},
    {"Mar 4, 2025", "date", NULL, "2025-03-04"},
    {"04-Mar-25", "date", NULL, "2025-03-04"},
    {"20250304", "date", NULL, "2025-03-04"},
    {"2024-02-29", "date", NULL, "2024-02-29"},
    {"2025-02-29", "date", NULL, NULL},
    {"1.2.10", "date", NULL, NULL},
    {"1969-12-31", "date", NULL, "1969-12-31"},
    {"2025-03-04 00:00:00", "date", NULL, "2025-03-04"},
    {"2025-03-04 00:00:01", "date", NULL, NULL},
    {"2025-03-04T13:05:06.25+02:00", "timestamp", NULL, "2025-03-04T11:05:06.250Z"},
    {"2025-03-04 12:05 AM", "timestamp", NULL, "2025-03-04T00:05:00Z"},
    {"2025-03-04 1:05 pm UTC", "timestamp", NULL, "2025-03-04T13:05:00Z"},
    {"2025-03-04 24:00", "timestamp", NULL, NULL},
    {"2025|063", "date", "%Y|%j", "2025-03-04"},
    {"536365", "date", "%Y%m%d", NULL},
    {"45720", "date", "serial", "2025-03-04"},
    {"40513.3513888889", "timestamp", "serial", "2010-12-01T08:26:00Z"},
    {"N/A", "date", NULL, ""},
};

static void check_cases(const CellCase *cases, gsize n_cases) {
  for (const CellCase *row = cases; row < cases + n_cases; row++) {
    PsReading reading = {.decimal_mark = g_strcmp0(row->setting, ",") == 0 ? ',' : '.'};
    g_assert_true(ps_type_parse(row->type, &reading.type));
    ps_reading_set_date_format(&reading, row->setting);
    g_autofree char *cell = g_strdup_printf("%c%s", PS_CELL_BARE, row->text);
    gint64 ordinal = 0;
    PsCellOutcome outcome = ps_cell_convert(cell, &reading, &ordinal);
    PsValue value = outcome == PS_CELL_VALUE ? ps_value_from_ordinal(reading.type, ordinal, NULL)
                                             : (PsValue){0};
    g_autofree char *spelled = outcome != PS_CELL_UNFIT ? ps_value_to_text(&value) : NULL;
    g_test_message("%s as %s", row->text, row->type);
    g_assert_cmpstr(spelled, ==, row->value);
  }
}

static void test_numbers(void) {
  check_cases(numbers, G_N_ELEMENTS(numbers));
}

static void test_moments(void) {
  check_cases(moments, G_N_ELEMENTS(moments));
}

static void test_doubles_agree_with_strtod(void) {
  g_autoptr(GRand) random = g_rand_new_with_seed(1);
  for (guint i = 0; i < 100000; i++) {
    g_autofree char *text = g_strdup_printf(
        "%u.%0*u", g_rand_int(random) >> g_rand_int_range(random, 0, 32),
        g_rand_int_range(random, 1, 16), g_rand_int(random) >> g_rand_int_range(random, 0, 32));
    PsNumber number;
    g_assert_true(ps_number_parse(text, '.', &number));
    g_assert_cmpfloat(ps_number_to_double(&number), ==, g_ascii_strtod(text, NULL));
  }
}

static void test_dates_agree_with_glib(void) {
  static const char *const spellings[] = {"%Y-%m-%d %H:%M:%S", "%d/%m/%Y %H:%M:%S", "%-d.%-m.%Y %T",
                                          "%b %-d, %Y %I:%M:%S %p", "%d %B %Y %T"};
  g_autoptr(GRand) random = g_rand_new_with_seed(2);
  for (guint i = 0; i < 20000; i++) {
    gint64 seconds = (gint64)g_rand_int(random) * 3 - G_MAXUINT32;
    g_autoptr(GDateTime) time = g_date_time_new_from_unix_utc(seconds);
    g_autofree char *text = g_date_time_format(time, spellings[i % G_N_ELEMENTS(spellings)]);
    PsMoment moment;
    g_assert_true(ps_moment_parse(text, PS_DAY_FIRST, &moment));
    g_assert_cmpint(moment.time.wall, ==, seconds * G_USEC_PER_SEC);
  }
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  g_test_add_func("/cells/numbers", test_numbers);
  g_test_add_func("/cells/moments", test_moments);
  g_test_add_func("/cells/doubles-agree-with-strtod", test_doubles_agree_with_strtod);
  g_test_add_func("/cells/dates-agree-with-glib", test_dates_agree_with_glib);
  return g_test_run();
}
