#include "sample.h"

#include "random-table.h"

#define SAMPLE_SCHEMA                                                                        \
  "id integer key, day date partition, kind text cluster, seller integer, tags text multi, " \
  "rare boolean, price decimal(2) measure, ratio double measure, at timestamp no-pairs"

/* An append brings the ids from FIRST_APPENDED again, and a few more. */
enum { N_SHARDS = 2, N_LOADED = 300, FIRST_APPENDED = 296, N_RECORDS = 302 };

static void append_line(GString *lines, int id, gboolean is_appended) {
  static const char *const kinds[] = {"laptop", "phone", "écran", ""};
  static const char *const tags[] = {"new|sale|new", "", "sale", "", "", "used|gift", ""};
  g_string_append_printf(lines, "%s%d,2025-11-%d,%s,%d,%s,%s,", lines->len > 0 ? "\n" : "", id - 9,
                         14 + id / 200, id == 50 ? "oven" : kinds[id % 4],
                         id % 5 > 0 ? 0 : id / 10 - 7, tags[id % 7], id % 40 == 0 ? "true" : "");
  if (id % 11 != 0)
    g_string_append_printf(lines, "%d.%02d", is_appended ? 900 : id % 9 - 2, id % 97);
  g_string_append_printf(lines, ",%s,%s",
                         id % 30 == 0   ? "-0.125"
                         : id % 30 == 1 ? "1e9"
                                        : "",
                         id % 50 == 0 ? "2025-11-14T23:30:00Z" : "");
}

/* The ids in [@from, @to), as the append has them from @appended_from on. */
static Records *make_records(int from, int to, int appended_from) {
  g_autoptr(GString) lines = g_string_new(NULL);
  for (int id = from; id < to; id++) append_line(lines, id, id >= appended_from);
  return records_parse(SAMPLE_SCHEMA, lines->str);
}

void sample_load(PsService *service) {
  g_autoptr(Records) loaded = make_records(0, N_LOADED, N_LOADED);
  g_autoptr(Records) appended = make_records(FIRST_APPENDED, N_RECORDS, FIRST_APPENDED);
  records_load(loaded, service, RANDOM_TABLE, N_LOADED, FALSE);
  records_load(appended, service, RANDOM_TABLE, N_LOADED, TRUE);
}

void sample_store(const char *directory) {
  g_autoptr(PsService) service =
      service_open((PsCoordinatorOptions){directory, PS_ACCESS_CREATE, .n_shards = N_SHARDS});
  sample_load(service);
}

Records *sample_records(void) {
  return make_records(0, N_RECORDS, FIRST_APPENDED);
}
