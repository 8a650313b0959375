/* The part of a plan that lists records: their columns and their order. */
#include "compute/expression/ps-projection.h"
#include "compute/language/ps-syntax.h"
#include "compute/plan/ps-plan-private.h"

void ps_plan_begin_listing(PsPlan *plan, gint64 limit, gint64 offset) {
  plan->records = g_new(PsGrouping, 1);
  ps_grouping_init(plan->records, limit, offset);
  plan->record_columns = g_ptr_array_new();
}

void ps_plan_sort_records(PsPlan *plan, PsKey key, gboolean is_descending) {
  ps_grouping_add_order(plan->records, FALSE, is_descending, plan->records->keys->len);
  ps_plan_add_key(plan, plan->records, key);
}

void ps_plan_end_listing(PsPlan *plan) {
  const PsSchema *schema = plan->schema;
  if (schema->partition_by != 0) {
    const PsColumn *partition = ps_schema_column(schema, schema->partition_by);
    PsTimeUnit unit = partition->type.kind == PS_TIMESTAMP ? PS_UNIT_DAY : PS_UNIT_NONE;
    ps_plan_sort_records(plan, ps_key_of_column(partition, unit), FALSE);
  }
  const PsColumn *id = ps_schema_column(schema, ps_schema_record_id_column(schema));
  ps_plan_sort_records(plan, ps_key_of_column(id, PS_UNIT_NONE), FALSE);
}

/* Without a key, a record can show its number, by which writes name it. */
static const PsColumn *parse_field(const char *text, const PsSchema *schema, GError **error) {
  const PsColumn *field = ps_schema_find_field(schema, text, NULL);
  if (field != NULL) return field;
  const PsColumn *number = ps_schema_column(schema, PS_RECORD_NUMBER_COLUMN);
  if (schema->key->len == 0 && g_str_equal(text, number->name)) return number;
  g_autofree char *name = ps_syntax_unquote(text);
  return ps_schema_find_field(schema, name, error);
}

/* Replaces the fields that the plan lists by the columns that show them. */
static gboolean nest_columns(PsPlan *plan, GError **error) {
  GPtrArray *columns = plan->record_columns;
  PsExprMaker maker = {.pool = plan->pool = ps_pool_new(), .error = error};
  g_autoptr(GArray) outputs = g_array_new(FALSE, FALSE, sizeof(PsOutput));
  for (guint i = 0; i < columns->len; i++) {
    const PsColumn *field = columns->pdata[i];
    PsOutput output = {field->name, ps_expr_of_field(&maker, (PsPlace){0}, field), FALSE};
    if (output.value == NULL) return FALSE;
    g_array_append_val(outputs, output);
  }
  if (!ps_outputs_nest(&maker, outputs)) return FALSE;
  g_ptr_array_set_size(columns, 0);
  for (guint i = 0; i < outputs->len; i++) {
    const PsOutput *output = &g_array_index(outputs, PsOutput, i);
    g_ptr_array_add(columns, (gpointer)ps_plan_derive(plan, output->value, output->name));
  }
  return TRUE;
}

static gboolean add_columns(PsPlan *plan, const GPtrArray *names, GError **error) {
  if (names->len == 0) g_ptr_array_extend(plan->record_columns, plan->schema->fields, NULL, NULL);
  for (guint i = 0; i < names->len; i++) {
    const PsColumn *field = parse_field(names->pdata[i], plan->schema, error);
    if (field == NULL) return FALSE;
    g_ptr_array_add(plan->record_columns, (gpointer)field);
  }
  return plan->schema->groups->len == 0 || nest_columns(plan, error);
}

gboolean ps_plan_add_records(PsPlan *plan, const PsRecordsRequest *request, GError **error) {
  ps_plan_begin_listing(plan, request->limit, request->offset);
  if (!add_columns(plan, request->columns, error)) return FALSE;
  for (guint i = 0; i < request->order_by->len; i++) {
    gboolean is_descending;
    PsKey key;
    if (!ps_key_parse(ps_plan_take_direction(plan, request->order_by->pdata[i], &is_descending),
                      plan->schema, &key, error))
      return FALSE;
    ps_plan_sort_records(plan, key, is_descending);
    if (key.column->multi)
      return ps_fail(
          error, PS_ERROR_INVALID_ARGUMENT,
          "column \"%s\" is multi-valued, so records cannot be ordered by it; choose another",
          key.name);
  }
  ps_plan_end_listing(plan);
  return TRUE;
}
