/* Values, the calendar, moments and the byte encoding. */
#include <float.h>
#include <math.h>
#include <time.h>

#include "storage/value/ps-moments.h"
#include "storage/value/ps-time.h"
#include "storage/value/ps-units.h"

static void test_spellings_read_back(void) {
  static const struct {
    PsKind kind;
    const char *text;
  } cases[] = {
      {PS_INTEGER, "0"},
      {PS_INTEGER, "-170141183460469231731687303715884105728"},
      {PS_INTEGER, "170141183460469231731687303715884105727"},
      {PS_DECIMAL, "-0.05"},
      {PS_DECIMAL, "18446744073709551616.500"},
      {PS_DOUBLE, "0.1"},
      {PS_DOUBLE, "0.30000000000000004"},
      {PS_DOUBLE, "-1.7976931348623157e+308"},
      {PS_BOOLEAN, "false"},
      {PS_DATE, "0001-01-01"},
      {PS_DATE, "1969-12-31"},
      {PS_DATE, "9999-12-31"},
      {PS_TIMESTAMP, "1969-12-31T23:59:59.999999Z"},
      {PS_TIMESTAMP, "2024-02-29T08:30:00.250+05:45"},
      {PS_TIMESTAMP, "1890-01-01T00:00:00-03:06:28"},
  };
  for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
    PsValue value;
    g_assert_true(ps_value_parse(cases[i].kind, cases[i].text, &value));
    g_autofree char *text = ps_value_to_text(&value);
    g_assert_cmpstr(text, ==, cases[i].text);
  }
}

static void test_misspellings_are_refused(void) {
  static const struct {
    PsKind kind;
    const char *text;
  } cases[] = {
      {PS_INTEGER, ""},
      {PS_INTEGER, "1.0"},
      {PS_INTEGER, "170141183460469231731687303715884105728"},
      {PS_DECIMAL, "1.2.3"},
      {PS_DOUBLE, "1e999"},
      {PS_DOUBLE, "nan"},
      {PS_BOOLEAN, "2"},
      {PS_DATE, "1900-02-29"},
      {PS_DATE, "0000-01-01"},
      {PS_DATE, "2025-1-14"},
      {PS_DATE, "2025-11-14T00:00"},
      {PS_TIMESTAMP, "2025-11-14T24:00"},
      {PS_TIMESTAMP, "2025-11-14T08:30:00.0000001Z"},
      {PS_TIMESTAMP, "2025-11-14T08:30+1"},
      {PS_TIMESTAMP, "2025-11-14T08:30Zx"},
  };
  PsValue value;
  for (gsize i = 0; i < G_N_ELEMENTS(cases); i++)
    g_assert_false(ps_value_parse(cases[i].kind, cases[i].text, &value));
}

static void test_doubles_sort_as_ordinals(void) {
  static const double ascending[] = {-DBL_MAX, -1, -DBL_TRUE_MIN, 0, DBL_TRUE_MIN, 0.1, 1, DBL_MAX};
  gint64 last = G_MININT64;
  for (gsize i = 0; i < G_N_ELEMENTS(ascending); i++) {
    gint64 ordinal = ps_ordinal_from_double(ascending[i]);
    g_assert_cmpint(ordinal, >, last);
    g_assert_cmpfloat(ps_ordinal_to_double(ordinal), ==, ascending[i]);
    last = ordinal;
  }
  g_assert_cmpint(ps_ordinal_from_double(-0.0), ==, 0);
}

static void test_widening(void) {
  static const struct {
    gint64 ordinal;
    const char *from, *to, *widened; /* NULL if it would lose digits */
  } cases[] = {
      {-7, "integer", "decimal(2)", "-7.00"},
      {125, "decimal(2)", "decimal(9)", "1.250000000"},
      {922337203685477580, "integer", "decimal(1)", "922337203685477580.0"},
      {922337203685477581, "integer", "decimal(1)", NULL},
      {1999, "decimal(2)", "double", "19.99"},
      {9007199254740992, "integer", "double", "9007199254740992"},
      {9007199254740993, "integer", "double", NULL},
      {-9007199254740991, "decimal(3)", "double", NULL},
  };
  for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
    PsType from = {0}, to = {0};
    gint64 ordinal;
    g_assert_true(ps_type_parse(cases[i].from, &from) && ps_type_parse(cases[i].to, &to));
    g_assert_true(ps_type_widens_to(from, to) && !ps_type_widens_to(to, from));
    gboolean fits = ps_ordinal_widen(cases[i].ordinal, from, to, &ordinal);
    PsValue value = ps_value_from_ordinal(to, ordinal, NULL);
    g_autofree char *text = fits ? ps_value_to_text(&value) : NULL;
    g_assert_cmpstr(text, ==, cases[i].widened);
  }
}

static void test_text_is_normalized(void) {
  static const char *const cases[][2] = {{"  a  b\t", "a  b"},
                                         {"e\u0301", "\u00e9"},
                                         {"\u00a08\u00a0GB\u3000", "8 GB"},
                                         {"\u00a0", ""}};
  for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
    g_autofree char *text = ps_text_normalize(cases[i][0]);
    g_assert_cmpstr(text, ==, cases[i][1]);
  }
}

static void test_calendar_agrees_with_libc(void) {
  enum { FIRST_DATE = -719162, LAST_DATE = 2932896, STRIDE = 37 };
  for (gint64 date = FIRST_DATE; date <= LAST_DATE; date += STRIDE) {
    struct tm civil;
    gmtime_r(&(time_t){date * 86400}, &civil);
    gint64 found;
    g_assert_true(
        ps_date_from_civil(civil.tm_year + 1900, civil.tm_mon + 1, civil.tm_mday, &found));
    g_assert_cmpint(found, ==, date);
    g_assert_cmpint(ps_date_truncate(date, PS_UNIT_WEEK), ==, date - (civil.tm_wday + 6) % 7);
    g_assert_cmpint(ps_date_truncate(date, PS_UNIT_MONTH), ==, date - civil.tm_mday + 1);
    g_assert_cmpint(ps_instant_to_date(date * G_TIME_SPAN_DAY - 1, NULL), ==, date - 1);
  }
}

static void assert_instant(gint64 instant, GTimeZone *zone, const char *wanted) {
  g_autoptr(GString) text = g_string_new(NULL);
  ps_instant_append(instant, ps_instant_offset_s(instant, zone), text);
  g_assert_cmpstr(text->str, ==, wanted);
}

static void test_wall_times(void) {
  static const struct {
    const char *zone, *written, *shown, *hour;
  } cases[] = {
      {"Europe/Berlin", "2025-07-01 08:30", "2025-07-01T08:30:00+02:00",
       "2025-07-01T08:00:00+02:00"},
      {"Europe/Berlin", "2025-03-30 02:30", "2025-03-30T03:30:00+02:00",
       "2025-03-30T03:00:00+02:00"},
      {"Europe/Berlin", "2025-10-26 02:30", "2025-10-26T02:30:00+02:00",
       "2025-10-26T02:00:00+02:00"},
      {"Europe/Berlin", "2025-10-26T01:30Z", "2025-10-26T02:30:00+01:00",
       "2025-10-26T02:00:00+01:00"},
      {"America/Sao_Paulo", "2017-10-15", "2017-10-15T01:00:00-02:00", "2017-10-15T01:00:00-02:00"},
      {"Asia/Kathmandu", "2025-01-01T00:00-0100", "2025-01-01T06:45:00+05:45",
       "2025-01-01T06:00:00+05:45"},
      {"-08:00", "1969-12-31 15:59:59.5", "1969-12-31T15:59:59.500-08:00",
       "1969-12-31T15:00:00-08:00"},
  };
  for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
    g_autoptr(GTimeZone) zone = g_time_zone_new_identifier(cases[i].zone);
    g_assert_nonnull(zone);
    PsIsoTime time;
    g_assert_true(ps_iso_time_parse(cases[i].written, &time));
    gint64 instant = ps_iso_time_to_instant(&time, zone);
    assert_instant(instant, zone, cases[i].shown);
    assert_instant(ps_instant_truncate_to_hour(instant, zone), zone, cases[i].hour);
  }
}

static void assert_moments_equal(const PsMoments *a, const PsMoments *b) {
  g_assert_cmpuint(a->count, ==, b->count);
  g_assert_cmpint(a->min, ==, b->min);
  g_assert_cmpint(a->max, ==, b->max);
  g_assert_true(a->sum == b->sum);
  g_assert_cmpmem(&a->squares, sizeof a->squares, &b->squares, sizeof b->squares);
}

/* The same codes have the same spread, to the last bit, whatever base they are added to. */
static void test_moments_do_not_cancel(void) {
  static const gint64 bases[] = {0, -2, 1000000000000, G_MININT64, G_MAXINT64 - 9};
  static const guint32 codes[] = {2, 4, 4, 4, 5, 5, 7, 9};
  for (gsize i = 0; i < G_N_ELEMENTS(bases); i++) {
    PsMoments one_by_one = {0}, at_once = {0};
    PsCodeMoments narrow = PS_NO_CODE_MOMENTS;
    for (gsize k = 0; k < G_N_ELEMENTS(codes); k++) {
      ps_moments_add(&one_by_one, bases[i] + codes[k]);
      ps_code_moments_add(&narrow, codes[k]);
    }
    ps_moments_add_codes(&at_once, bases[i], &narrow);
    assert_moments_equal(&at_once, &one_by_one);
    g_assert_true(at_once.sum == (PsInt128)bases[i] * 8 + 40);
    g_assert_cmpfloat(ps_moments_spread(&at_once), ==, 32);
  }
}

static void test_moments_do_not_overflow(void) {
  PsMoments moments = {0}, read = {0};
  ps_moments_add(&moments, G_MININT64);
  ps_moments_add(&moments, G_MAXINT64);
  while (moments.count < (guint64)1 << 61) {
    PsMoments copy = moments;
    ps_moments_merge(&moments, &copy);
  }
  ps_moments_merge(&moments, &read);
  g_assert_true(moments.sum == -((PsInt128)1 << 60));
  g_assert_cmpfloat_with_epsilon(ps_moments_spread(&moments) / 0x1p187L, 1, 1e-15);

  g_autoptr(GString) bytes = g_string_new(NULL);
  ps_put_moments(bytes, &moments);
  PsReader reader = {(const guint8 *)bytes->str, bytes->len, FALSE};
  ps_take_moments(&reader, &read);
  g_assert_true(ps_reader_is_done(&reader));
  assert_moments_equal(&read, &moments);
}

static void test_planes(void) {
  g_autoptr(GString) bytes = g_string_new(NULL);
  ps_put_planes64(bytes, (const guint64[]){0x0102, 0x0304, 0x0506}, 3, 2);
  g_assert_cmpmem(bytes->str, bytes->len, "\2\4\6\1\3\5", 6);

  guint16 elements[3];
  PsReader reader = {(const guint8 *)bytes->str, bytes->len, FALSE}, cut = reader;
  ps_take_planes(&reader, elements, 3, 2);
  g_assert_true(ps_reader_is_done(&reader));
  g_assert_cmphex(elements[2], ==, 0x0506);

  cut.n_left--;
  ps_take_planes(&cut, elements, 3, 2);
  g_assert_cmphex(elements[2], ==, 0);
  g_assert_cmpstr(ps_take_text(&cut), ==, "");
  g_assert_false(ps_reader_is_done(&cut));
}

static void test_compare_across_scales(void) {
  static const char *const rising[] = {"-99999999999999999999999999999999999999",
                                       "-1.000000000000000000000000001",
                                       "-1",
                                       "-0.5",
                                       "0.000000000000000000000000001",
                                       "99999999999.999999999999999999999999999",
                                       "99999999999999999999999999999999999999"};
  PsValue values[G_N_ELEMENTS(rising)];
  for (int i = 0; i < (int)G_N_ELEMENTS(rising); i++) {
    g_assert_true(ps_value_parse(PS_DECIMAL, rising[i], &values[i]));
    g_autofree char *spelling = ps_value_to_text(&values[i]);
    g_assert_cmpstr(spelling, ==, rising[i]);
    for (int j = 0; j <= i; j++) {
      g_assert_cmpint(ps_value_compare(&values[i], &values[j]), ==, i > j);
      g_assert_cmpint(ps_value_compare(&values[j], &values[i]), ==, -(i > j));
    }
  }
}

static void test_durations_round_up_only_a_rest(void) {
  static const struct {
    const char *text;
    gint64 ms;
  } cases[] = {{"0", 0},       {"0.01ms", 1},     {"1.2ms", 2},
               {"1.1s", 1100}, {"1.1h", 3960000}, {"1125899906842624ms", (gint64)1 << 50}};
  for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
    gint64 ms = -1;
    g_assert_true(ps_units_parse_duration(cases[i].text, &ms, NULL));
    g_assert_cmpint(ms, ==, cases[i].ms);
  }
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  g_test_add_func("/value/spellings-read-back", test_spellings_read_back);
  g_test_add_func("/value/misspellings-are-refused", test_misspellings_are_refused);
  g_test_add_func("/value/doubles-sort-as-ordinals", test_doubles_sort_as_ordinals);
  g_test_add_func("/value/widening", test_widening);
  g_test_add_func("/value/text-is-normalized", test_text_is_normalized);
  g_test_add_func("/time/calendar-agrees-with-libc", test_calendar_agrees_with_libc);
  g_test_add_func("/time/wall-times", test_wall_times);
  g_test_add_func("/moments/do-not-cancel", test_moments_do_not_cancel);
  g_test_add_func("/moments/do-not-overflow", test_moments_do_not_overflow);
  g_test_add_func("/bytes/planes", test_planes);
  g_test_add_func("/value/compare-across-scales", test_compare_across_scales);
  g_test_add_func("/units/durations-round-up-only-a-rest", test_durations_round_up_only_a_rest);
  return g_test_run();
}
