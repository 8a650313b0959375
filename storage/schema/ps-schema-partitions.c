/* The names of partitions. */
#include "storage/schema/ps-schema.h"
#include "storage/value/ps-time.h"

PsType ps_schema_partition_type(const PsSchema *schema) {
  if (schema->partition_by == 0) return (PsType){PS_TEXT, 0};
  PsType type = ps_schema_column(schema, schema->partition_by)->type;
  return type.kind == PS_TIMESTAMP ? (PsType){PS_DATE, 0} : type;
}

int ps_schema_compare_partitions(const PsSchema *schema, const char *a, const char *b) {
  /* ISO dates, and "false" and "true", sort as text. */
  if (ps_schema_partition_type(schema).kind != PS_INTEGER) return strcmp(a, b);
  gint64 x = g_ascii_strtoll(a, NULL, 10), y = g_ascii_strtoll(b, NULL, 10);
  return (x > y) - (x < y);
}

char *ps_schema_parse_partition(const PsSchema *schema, const char *text, GError **error) {
  if (schema->partition_by == 0) {
    ps_set_error(error, PS_ERROR_INVALID_ARGUMENT,
                 "the table has no partitions; leave out --partition, or create it with "
                 "--partition-by");
    return NULL;
  }
  PsType type = ps_schema_partition_type(schema);
  g_autofree char *normal = g_utf8_validate(text, -1, NULL) ? ps_text_normalize(text) : NULL;
  PsValue value;
  if (normal != NULL && ps_value_parse(type.kind, normal, &value)) return ps_value_to_text(&value);
  ps_set_error(error, PS_ERROR_INVALID_ARGUMENT,
               "\"%.200s\" does not name a partition; write %s of column \"%s\"", text,
               type.kind == PS_DATE ? "a date, as YYYY-MM-DD," : "a value",
               ps_schema_column(schema, schema->partition_by)->name);
  return NULL;
}

char *ps_schema_first_unexpired(const PsSchema *schema, gint64 now_us) {
  if (schema->expire_after_days == 0) return NULL;
  GString *name = g_string_new(NULL);
  ps_date_append(ps_instant_to_date(now_us, schema->zone) - schema->expire_after_days, name);
  return g_string_free(name, FALSE);
}
