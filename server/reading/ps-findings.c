#include "server/reading/ps-findings.h"

static char *finding(const char *fact, const char *column) {
  return g_strconcat(fact, "=", column, NULL);
}

gboolean ps_findings_have(GHashTable *findings, const char *fact, const char *column) {
  g_autofree char *entry = finding(fact, column);
  return g_hash_table_contains(findings, entry);
}

void ps_findings_set(GHashTable *findings, const char *fact, const char *column, gboolean holds) {
  g_autofree char *entry = finding(fact, column);
  if (holds)
    g_hash_table_add(findings, g_steal_pointer(&entry));
  else
    g_hash_table_remove(findings, entry);
}

char ps_findings_mark(GHashTable *findings) {
  return ps_findings_have(findings, PS_FOUND_COMMA, "")   ? ','
         : ps_findings_have(findings, PS_FOUND_POINT, "") ? '.'
                                                          : '\0';
}

PsReading ps_recall_reading(const PsLoadOptions *options, GHashTable *findings,
                            const PsColumn *column) {
  PsReading reading = {.type = column->type, .decimal_mark = '.'};
  if (column->type.kind == PS_TEXT) return reading;
  char mark = ps_option_decimal_mark(options);
  if (mark == 0) mark = ps_findings_mark(findings);
  if (mark != 0) reading.decimal_mark = mark;
  if (ps_type_is_number(column->type)) {
    reading.allows_padding = ps_findings_have(findings, PS_FOUND_PADDING, column->name);
    return reading;
  }
  ps_reading_set_date_format(&reading, ps_date_format_of(options, column->name));
  if (reading.knows_order) return reading;
  gboolean is_month_first = ps_findings_have(findings, PS_FOUND_MONTH_FIRST, column->name);
  reading.knows_order =
      is_month_first || ps_findings_have(findings, PS_FOUND_DAY_FIRST, column->name);
  reading.order = is_month_first ? PS_MONTH_FIRST : PS_DAY_FIRST;
  return reading;
}
