/* thrift1's puts, deletes, counters and conditions. */
#include "server/hbase/ps-attributes.h"
#include "server/hbase/ps-gateway-private.h"

typedef struct {
  PsBlob column, value;
  PsWireNumber is_delete, writes_to_log;
} Mutation;

typedef struct {
  PsBlob row;
  PsList mutations;
} RowBatch;

typedef struct {
  PsBlob table, row, column;
  PsWireNumber amount;
} Increment;

typedef struct {
  PsBlob table, row, column, value;
  PsList mutations, batches, increments, columns, values, attributes;
  PsWireNumber timestamp, amount;
  Mutation put;
  Increment increment;
} Arguments;

static const PsShape mutation_shape = PS_STRUCT(
    Mutation, [1] = PS_OPTIONAL(Mutation, is_delete, PS_BOOL),
    [2] = PS_REQUIRED(Mutation, column, PS_BLOB), [3] = PS_OPTIONAL(Mutation, value, PS_BLOB),
    [4] = PS_OPTIONAL(Mutation, writes_to_log, PS_BOOL));

static const PsShape batch_shape =
    PS_STRUCT(RowBatch, [1] = PS_REQUIRED(RowBatch, row, PS_BLOB),
              [2] = PS_REQUIRED(RowBatch, mutations, PS_LIST(&mutation_shape)));

static const PsShape increment_shape = PS_STRUCT(
    Increment, [1] = PS_REQUIRED(Increment, table, PS_BLOB),
    [2] = PS_REQUIRED(Increment, row, PS_BLOB), [3] = PS_REQUIRED(Increment, column, PS_BLOB),
    [4] = PS_OPTIONAL(Increment, amount, PS_I64));

static gboolean parse_one_column(PsBlob text, PsColumnName *column, GError **error) {
  *column = ps_column_name_parse(text);
  if (column->qualifier.bytes != NULL) return TRUE;
  g_autofree char *shown = ps_blob_printable(text);
  return ps_illegal_argument(error, "the column \"%s\" has no colon; write family:qualifier",
                             shown);
}

static PsEdit edit_of(PsEditKind kind, PsColumnName column, PsBlob value, gint64 timestamp) {
  if (kind == PS_EDIT_DELETE_COLUMN && column.qualifier.bytes == NULL) kind = PS_EDIT_DELETE_FAMILY;
  return (PsEdit){.kind = kind, .cell = {column.family, column.qualifier, value, timestamp}};
}

static PsDurability durability_of(const Mutation *mutation) {
  return ps_wire_number_or(mutation->writes_to_log, TRUE) ? PS_DURABILITY_SYNC_WAL
                                                          : PS_DURABILITY_SKIP_WAL;
}

/* The mutations of one call, as they are gathered. */
typedef struct {
  PsMutation *mutations;
  guint n_mutations;
  PsEdit *next_edit;
  gint64 timestamp, ttl_ms;
  PsBlob request_id;
} Plan;

static gboolean plan_start(Plan *plan, PsCall *call, const Arguments *args, const RowBatch *batches,
                           guint n_batches, GError **error) {
  gsize n_edits = 0;
  plan->timestamp = ps_wire_number_or(args->timestamp, PS_LATEST);
  for (guint i = 0; i < n_batches; i++) {
    if (!ps_check_row(batches[i].row, error) || !ps_check_timestamp(plan->timestamp, error))
      return FALSE;
    n_edits += batches[i].mutations.length;
  }
  plan->mutations = ps_wire_pool_new(&call->pool, PsMutation, MIN(n_edits, 2 * (gsize)n_batches));
  plan->next_edit = ps_wire_pool_new(&call->pool, PsEdit, n_edits);
  plan->request_id = ps_attributes_request_id(args->attributes);
  return ps_attributes_read_for_write(args->attributes, &plan->ttl_ms, error);
}

/* Adds the puts of @batch, or its deletes, as one mutation. A put to a bare family is left out. */
static void plan_add(Plan *plan, const RowBatch *batch, PsEditKind kind) {
  PsMutation gathered = {
      .row = batch->row, .edits = plan->next_edit, .request_id = plan->request_id};
  const Mutation *mutations = batch->mutations.items;
  for (const Mutation *m = mutations; m < mutations + batch->mutations.length; m++) {
    if ((kind != PS_EDIT_PUT) != m->is_delete.value) continue;
    PsColumnName column = ps_column_name_parse(m->column);
    if (kind == PS_EDIT_PUT && column.qualifier.bytes == NULL) continue;
    PsEdit edit =
        edit_of(kind, column, kind == PS_EDIT_PUT ? m->value : (PsBlob){0}, plan->timestamp);
    if (kind == PS_EDIT_PUT) edit.ttl_ms = plan->ttl_ms;
    *plan->next_edit++ = edit;
    gathered.n_edits++;
    gathered.durability = MAX(gathered.durability, durability_of(m));
  }
  if (gathered.n_edits > 0) plan->mutations[plan->n_mutations++] = gathered;
}

/* The deletes go first, so a put replaces what they clear. */
static gboolean mutate_row(PsCall *call, gpointer arguments, GError **error) {
  const Arguments *args = arguments;
  RowBatch batch = {args->row, args->mutations};
  Plan plan = {0};
  if (!plan_start(&plan, call, args, &batch, 1, error)) return ps_failure_declare_argument(error);
  plan_add(&plan, &batch, PS_EDIT_DELETE_COLUMN);
  plan_add(&plan, &batch, PS_EDIT_PUT);
  return ps_front_mutate(call, args->table, plan.mutations, plan.n_mutations, error) ||
         ps_failure_declare_argument(error);
}

static gboolean check_puts_name_columns(const RowBatch *batch, GError **error) {
  const Mutation *mutations = batch->mutations.items;
  PsColumnName column;
  for (guint i = 0; i < batch->mutations.length; i++)
    if (!mutations[i].is_delete.value && !parse_one_column(mutations[i].column, &column, error))
      return FALSE;
  return TRUE;
}

/* Here, as in HBase, it is the other way round: every put goes before any delete. */
static gboolean mutate_rows(PsCall *call, gpointer arguments, GError **error) {
  const Arguments *args = arguments;
  const RowBatch *batches = args->batches.items;
  guint n_batches = args->batches.length;
  Plan plan = {0};
  if (!plan_start(&plan, call, args, batches, n_batches, error)) return FALSE;
  for (guint i = 0; i < n_batches; i++) {
    if (!check_puts_name_columns(&batches[i], error)) return FALSE;
    plan_add(&plan, &batches[i], PS_EDIT_PUT);
  }
  for (guint i = 0; i < n_batches; i++) plan_add(&plan, &batches[i], PS_EDIT_DELETE_COLUMN);
  return ps_front_mutate(call, args->table, plan.mutations, plan.n_mutations, error) ||
         ps_failure_declare_argument(error) || ps_failure_in_batch(error);
}

static gboolean delete_all(PsCall *call, gpointer arguments, GError **error) {
  const Arguments *args = arguments;
  PsEdit edit = edit_of(args->column.bytes != NULL ? PS_EDIT_DELETE_COLUMN : PS_EDIT_DELETE_ROW,
                        ps_column_name_parse(args->column), (PsBlob){0},
                        ps_wire_number_or(args->timestamp, PS_LATEST));
  PsMutation mutation = {.row = args->row,
                         .edits = &edit,
                         .n_edits = 1,
                         .request_id = ps_attributes_request_id(args->attributes)};
  gint64 unused_ttl_ms = 0;
  return ps_check_timestamp(edit.cell.timestamp, error) &&
         ps_attributes_read_for_write(args->attributes, &unused_ttl_ms, error) &&
         ps_front_mutate(call, args->table, &mutation, 1, error);
}

static PsMutation increment_of(PsBlob row, PsColumnName column, gint64 amount, PsEdit *edit) {
  *edit = edit_of(PS_EDIT_INCREMENT, column, (PsBlob){0}, PS_LATEST);
  edit->amount = amount;
  return (PsMutation){.row = row, .edits = edit, .n_edits = 1};
}

static gboolean atomic_increment(PsCall *call, gpointer arguments, GError **error) {
  const Arguments *args = arguments;
  PsEdit edit;
  PsMutation mutation =
      increment_of(args->row, ps_column_name_parse(args->column), args->amount.value, &edit);
  g_auto(PsRow) result = {0};
  mutation.result = &result;
  if (!ps_front_mutate(call, args->table, &mutation, 1, error)) return FALSE;
  gint64 count = 0;
  memcpy(&count, result.cells[0].value.bytes, sizeof count);
  ps_write_i64_field(&call->writer, PS_RESULT_FIELD, GINT64_FROM_BE(count));
  return TRUE;
}

/* Those before a failure stay applied. Neighbours on one table share a trip to the disk. */
static gboolean increment_rows(PsCall *call, gpointer arguments, GError **error) {
  const Arguments *args = arguments;
  PsList list = args->increments.items != NULL ? args->increments : (PsList){&args->increment, 1};
  const Increment *increments = list.items;
  PsMutation *mutations = ps_wire_pool_new(&call->pool, PsMutation, list.length);
  PsEdit *edits = ps_wire_pool_new(&call->pool, PsEdit, list.length);
  for (guint first = 0, end = 0; first < list.length; first = end) {
    PsBlob name = increments[first].table;
    g_autoptr(PsCellTable) table = NULL;
    g_autoptr(GError) invalid = NULL;
    for (; end < list.length && ps_blob_equal(increments[end].table, name); end++) {
      const Increment *increment = &increments[end];
      PsColumnName column;
      if (!ps_check_row(increment->row, &invalid) ||
          !parse_one_column(increment->column, &column, &invalid))
        break;
      if (table == NULL) table = ps_front_enabled_table(call, name, &invalid);
      mutations[end] = increment_of(increment->row, column, increment->amount.value, &edits[end]);
      if (table == NULL || !ps_mutation_validate(&mutations[end], table, &invalid)) break;
    }
    if (end > first &&
        !ps_hbase_mutate(ps_front(call)->hbase, table, mutations + first, end - first, error))
      return FALSE;
    if (invalid == NULL) continue;
    g_propagate_error(error, g_steal_pointer(&invalid));
    return FALSE;
  }
  return TRUE;
}

static gboolean append(PsCall *call, gpointer arguments, GError **error) {
  const Arguments *args = arguments;
  guint n_edits = args->columns.length;
  if (n_edits != args->values.length)
    return ps_illegal_argument(error, "there are %u columns and %u values; give one value for each",
                               n_edits, args->values.length);
  const PsBlob *columns = args->columns.items, *values = args->values.items;
  PsEdit *edits = ps_wire_pool_new(&call->pool, PsEdit, n_edits);
  for (guint i = 0; i < n_edits; i++) {
    PsColumnName column;
    if (!parse_one_column(columns[i], &column, error)) return FALSE;
    edits[i] = edit_of(PS_EDIT_APPEND, column, values[i], PS_LATEST);
  }
  g_auto(PsRow) result = {0};
  PsMutation mutation = {.row = args->row, .edits = edits, .n_edits = n_edits};
  if (!ps_front_update(call, args->table, &mutation, &result, error)) return FALSE;
  ps_thrift1_return_cells(&call->writer, result.cells, result.n_cells);
  return TRUE;
}

static gboolean check_and_put(PsCall *call, gpointer arguments, GError **error) {
  const Arguments *args = arguments;
  PsColumnName checked, written;
  if (!ps_check_row(args->row, error)) return ps_failure_declare_argument(error);
  if (!parse_one_column(args->put.column, &written, error) ||
      !parse_one_column(args->column, &checked, error))
    return FALSE;
  PsEdit edit = edit_of(PS_EDIT_PUT, written, args->put.value, PS_LATEST);
  PsCellCheck check = {checked.family, checked.qualifier, args->value, PS_COMPARE_EQUAL};
  PsMutation mutation = {.row = args->row,
                         .edits = &edit,
                         .n_edits = 1,
                         .durability = durability_of(&args->put),
                         .check = &check,
                         .request_id = ps_attributes_request_id(args->attributes)};
  if (!ps_attributes_read_for_write(args->attributes, &edit.ttl_ms, error) ||
      !ps_front_mutate(call, args->table, &mutation, 1, error))
    return ps_failure_declare_argument(error);
  ps_write_bool_field(&call->writer, PS_RESULT_FIELD, mutation.is_applied);
  return TRUE;
}

#define TABLE PS_ARGUMENT(table, PS_BLOB)
#define ROW PS_ARGUMENT(row, PS_BLOB)
#define COLUMN PS_ARGUMENT(column, PS_BLOB)
#define MUTATIONS PS_ARGUMENT(mutations, PS_LIST(&mutation_shape))
#define BATCHES PS_ARGUMENT(batches, PS_LIST(&batch_shape))
#define TIMESTAMP PS_ARGUMENT(timestamp, PS_I64)
#define ATTRIBUTES PS_OPTIONAL_ARGUMENT(attributes, PS_BLOB_MAP)
#define APPEND \
  { &append_shape, 0, "append" }

static const PsShape append_shape =
    PS_STRUCT(Arguments, TABLE, ROW, PS_ARGUMENT(columns, PS_LIST(PS_BLOB)),
              PS_ARGUMENT(values, PS_LIST(PS_BLOB)));

const PsMethod ps_thrift1_writes[] = {
    PS_METHOD("mutateRows", mutate_rows, TABLE, BATCHES, ATTRIBUTES),
    PS_METHOD("mutateRowsTs", mutate_rows, TABLE, BATCHES, TIMESTAMP, ATTRIBUTES),
    PS_METHOD("mutateRow", mutate_row, TABLE, ROW, MUTATIONS, ATTRIBUTES),
    PS_METHOD("mutateRowTs", mutate_row, TABLE, ROW, MUTATIONS, TIMESTAMP, ATTRIBUTES),
    PS_METHOD("deleteAll", delete_all, TABLE, ROW, COLUMN, ATTRIBUTES),
    PS_METHOD("deleteAllTs", delete_all, TABLE, ROW, COLUMN, TIMESTAMP, ATTRIBUTES),
    PS_METHOD("deleteAllRow", delete_all, TABLE, ROW, ATTRIBUTES),
    PS_METHOD("deleteAllRowTs", delete_all, TABLE, ROW, TIMESTAMP, ATTRIBUTES),
    PS_METHOD("atomicIncrement", atomic_increment, TABLE, ROW, COLUMN,
              PS_OPTIONAL_ARGUMENT(amount, PS_I64)),
    PS_METHOD("increment", increment_rows, PS_ARGUMENT(increment, &increment_shape)),
    PS_METHOD("incrementRows", increment_rows, PS_ARGUMENT(increments, PS_LIST(&increment_shape))),
    PS_METHOD("append", append, APPEND),
    PS_METHOD("checkAndPut", check_and_put, TABLE, ROW, COLUMN, PS_SKIPPED,
              PS_OPTIONAL_ARGUMENT(value, PS_BLOB), PS_ARGUMENT(put, &mutation_shape), ATTRIBUTES),
    {0},
};
