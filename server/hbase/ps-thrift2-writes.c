/* thrift2's puts, deletes, counters and conditions. */
#include "server/hbase/ps-attributes.h"
#include "server/hbase/ps-thrift2.h"

/* A TColumnValue, or a TColumnIncrement. */
typedef struct {
  PsBlob family, qualifier, value;
  PsWireNumber timestamp, amount;
} Column;

/* A TPut, a TDelete, a TIncrement or a TAppend. */
typedef struct {
  PsBlob row, visibility;
  PsList columns; /* of a TDelete, PsColumnChoice */
  PsList attributes;
  PsWireNumber timestamp, durability, delete_type, returns_results;
} Change;

typedef struct {
  Change put, delete; /* the one that is set has a row */
} PutOrDelete;

typedef struct {
  PsBlob row;
  PsList mutations;
} RowMutations;

typedef struct {
  PsBlob table, row, family, qualifier, value;
  PsWireNumber compare;
  PutOrDelete one;
  Change update;
  PsList puts, deletes;
  RowMutations many;
} Arguments;

static const PsShape value_shape = PS_STRUCT(
    Column, [1] = PS_REQUIRED(Column, family, PS_BLOB),
    [2] = PS_REQUIRED(Column, qualifier, PS_BLOB), [3] = PS_REQUIRED(Column, value, PS_BLOB),
    [4] = PS_OPTIONAL(Column, timestamp, PS_I64));

static const PsShape amount_shape = PS_STRUCT(
    Column, [1] = PS_REQUIRED(Column, family, PS_BLOB),
    [2] = PS_REQUIRED(Column, qualifier, PS_BLOB), [3] = PS_OPTIONAL(Column, amount, PS_I64));

static const PsShape visibility_shape = PS_STRUCT(Change, PS_OPTIONAL(Change, visibility, PS_BLOB));

#define KEY PS_REQUIRED(Change, row, PS_BLOB)
#define COLUMNS(shape) PS_REQUIRED(Change, columns, PS_LIST(shape))
#define TIMESTAMP PS_OPTIONAL(Change, timestamp, PS_I64)
#define ATTRIBUTES PS_OPTIONAL(Change, attributes, PS_BLOB_MAP)
#define DURABILITY PS_OPTIONAL(Change, durability, PS_I32)
#define RETURNS_RESULTS PS_OPTIONAL(Change, returns_results, PS_BOOL)
#define VISIBILITY \
  { &visibility_shape, 0, NULL }

static const PsShape put_shape = PS_STRUCT(Change, KEY, COLUMNS(&value_shape), TIMESTAMP,
                                           PS_SKIPPED, ATTRIBUTES, DURABILITY, VISIBILITY);
static const PsShape delete_shape = PS_STRUCT(
    Change, KEY, PS_OPTIONAL(Change, columns, PS_LIST(&ps_column_choice_shape)), TIMESTAMP,
    PS_OPTIONAL(Change, delete_type, PS_I32), PS_SKIPPED, ATTRIBUTES, DURABILITY);
static const PsShape increment_shape =
    PS_STRUCT(Change, KEY, COLUMNS(&amount_shape), PS_SKIPPED, ATTRIBUTES, DURABILITY, VISIBILITY,
              RETURNS_RESULTS);
static const PsShape append_shape = PS_STRUCT(Change, KEY, COLUMNS(&value_shape), ATTRIBUTES,
                                              DURABILITY, VISIBILITY, RETURNS_RESULTS);

static const PsShape either_shape =
    PS_STRUCT(PutOrDelete, PS_OPTIONAL(PutOrDelete, put, &put_shape),
              PS_OPTIONAL(PutOrDelete, delete, &delete_shape));
static const PsShape row_mutations_shape =
    PS_STRUCT(RowMutations, PS_REQUIRED(RowMutations, row, PS_BLOB),
              PS_REQUIRED(RowMutations, mutations, PS_LIST(&either_shape)));

/* A mutation, and the room for the edits that are added to it. */
typedef struct {
  PsMutation mutation;
  PsEdit *edits;
} Draft;

static guint count_edits(const Change *change) {
  return MAX(change->columns.length, 1);
}

static Draft draft_new(PsCall *call, PsBlob row, gsize max_edits) {
  PsEdit *edits = ps_wire_pool_new(&call->pool, PsEdit, max_edits);
  return (Draft){{.row = row, .edits = edits}, edits};
}

static gboolean add_edit(Draft *draft, PsEdit edit, GError **error) {
  draft->edits[draft->mutation.n_edits++] = edit;
  return ps_check_timestamp(edit.cell.timestamp, error);
}

/* Takes what every kind of change has. A mutation made of several gets their firmest durability. */
static gboolean add_options(Draft *draft, const Change *change, gint64 *ttl_ms, GError **error) {
  if (!ps_check_row(change->row, error)) return FALSE;
  if (!ps_blob_equal(change->row, draft->mutation.row))
    return ps_failure(error, PS_FAILURE_WRONG_ROW,
                      "a mutation's row doesn't match the original one; send a call for each row");
  if (change->visibility.length > 0)
    return ps_attributes_refuse_protection("a visibility label", error);
  gint64 asked = change->durability.value;
  if (asked > PS_DURABILITY_FSYNC_WAL || asked < 0) asked = PS_DURABILITY_DEFAULT;
  PsDurability *own = &draft->mutation.durability;
  if (draft->mutation.n_edits == 0 || asked >= PS_DURABILITY_SYNC_WAL ||
      (asked == PS_DURABILITY_DEFAULT && *own < PS_DURABILITY_SYNC_WAL))
    *own = (PsDurability)asked;
  PsBlob request_id = ps_attributes_request_id(change->attributes);
  if (request_id.length > 0) draft->mutation.request_id = request_id;
  return ps_attributes_read_for_write(change->attributes, ttl_ms, error);
}

static gboolean add_values(Draft *draft, const Change *change, PsEditKind kind, GError **error) {
  gint64 ttl_ms = 0, timestamp = ps_wire_number_or(change->timestamp, PS_LATEST);
  if (!add_options(draft, change, &ttl_ms, error) || !ps_check_timestamp(timestamp, error))
    return FALSE;
  const Column *columns = change->columns.items;
  for (guint i = 0; i < change->columns.length; i++) {
    const Column *column = &columns[i];
    PsEdit edit = {kind,
                   {column->family, column->qualifier, column->value, timestamp},
                   ps_wire_number_or(column->amount, 1),
                   ttl_ms};
    if (kind == PS_EDIT_PUT) edit.cell.timestamp = ps_wire_number_or(column->timestamp, timestamp);
    if (!add_edit(draft, edit, error)) return FALSE;
  }
  return TRUE;
}

static gboolean add_put(Draft *draft, const Change *put, GError **error) {
  return add_values(draft, put, PS_EDIT_PUT, error) &&
         (put->columns.length > 0 ||
          ps_illegal_argument(error, "No columns to insert; give the put a column value"));
}

/* If a family is to be deleted twice, only the later timestamp in the list counts. */
static gboolean add_family_deletes(Draft *draft, PsList list, GError **error) {
  g_autoptr(GHashTable) seen =
      g_hash_table_new_full(g_bytes_hash, g_bytes_equal, (GDestroyNotify)g_bytes_unref, NULL);
  const PsColumnChoice *columns = list.items;
  for (guint i = list.length; i-- > 0;) {
    PsCell cell = {.family = columns[i].family,
                   .timestamp = ps_wire_number_or(columns[i].timestamp, PS_LATEST)};
    if (!ps_check_timestamp(cell.timestamp, error)) return FALSE;
    if (g_hash_table_add(seen, g_bytes_new_static(cell.family.bytes, cell.family.length)) &&
        !add_edit(draft, (PsEdit){.kind = PS_EDIT_DELETE_FAMILY, .cell = cell}, error))
      return FALSE;
  }
  return TRUE;
}

static gboolean add_delete(Draft *draft, const Change *delete, GError **error) {
  static const PsEditKind by_type[] = {PS_EDIT_DELETE_VERSION, PS_EDIT_DELETE_COLUMN,
                                       PS_EDIT_DELETE_FAMILY, PS_EDIT_DELETE_FAMILY_VERSION};
  gint64 unused_ttl_ms = 0;
  if (!add_options(draft, delete, &unused_ttl_ms, error)) return FALSE;
  const PsColumnChoice *columns = delete->columns.items;
  if (delete->columns.length == 0) {
    gint64 timestamp =
        columns == NULL ? ps_wire_number_or(delete->timestamp, PS_LATEST) : PS_LATEST;
    return add_edit(draft, (PsEdit){.kind = PS_EDIT_DELETE_ROW, .cell.timestamp = timestamp},
                    error);
  }
  guint64 type = (guint64)ps_wire_number_or(delete->delete_type, 1);
  if (type >= G_N_ELEMENTS(by_type))
    return ps_illegal_argument(error, "there is no deleteType %d; give one from 0 to 3", (int)type);
  PsEditKind kind = by_type[type];
  if (kind == PS_EDIT_DELETE_FAMILY) return add_family_deletes(draft, delete->columns, error);
  for (const PsColumnChoice *column = columns; column < columns + delete->columns.length;
       column++) {
    PsCell cell = {.family = column->family,
                   .timestamp = ps_wire_number_or(column->timestamp, PS_LATEST)};
    if (kind != PS_EDIT_DELETE_FAMILY_VERSION)
      cell.qualifier = column->qualifier;
    else if (!column->timestamp.is_set)
      return ps_illegal_argument(error, "DELETE_FAMILY_VERSION needs a timestamp in each column");
    if (!add_edit(draft, (PsEdit){.kind = kind, .cell = cell}, error)) return FALSE;
  }
  return TRUE;
}

static gboolean draft_row(PsCall *call, const RowMutations *row, Draft *draft, GError **error) {
  const PutOrDelete *first = row->mutations.items, *end = first + row->mutations.length;
  gsize max_edits = 0;
  for (const PutOrDelete *part = first; part < end; part++)
    max_edits += part->put.columns.length + count_edits(&part->delete);
  *draft = draft_new(call, row->row, max_edits);
  for (const PutOrDelete *part = first; part < end; part++)
    if ((part->put.row.bytes != NULL && !add_put(draft, &part->put, error)) ||
        (part->delete.row.bytes != NULL && !add_delete(draft, &part->delete, error)))
      return FALSE;
  return draft->mutation.n_edits > 0 ||
         ps_illegal_argument(error, "there are no mutations; give a put or a delete");
}

static gboolean make_check(const Arguments *args, PsBlob row, PsCellCheck *check, GError **error) {
  gint64 compare = ps_wire_number_or(args->compare, PS_COMPARE_EQUAL);
  if (compare < 0 || compare > PS_COMPARE_NO_OP)
    return ps_illegal_argument(error, "there is no compareOp %d; give one from 0 to 6",
                               (int)compare);
  if (!ps_blob_equal(args->row, row))
    return ps_cell_fail(error, PS_CELL_ERROR_DO_NOT_RETRY,
                        "the row that is checked must match the row that is changed");
  *check = (PsCellCheck){args->family, args->qualifier, args->value, (PsCompare)compare};
  return TRUE;
}

/* Every method that puts to or deletes from one row, on a condition if its arguments have one. */
static gboolean mutate_row(PsCall *call, gpointer arguments, GError **error) {
  const Arguments *args = arguments;
  gboolean is_batch = args->many.row.bytes != NULL, has_check = args->row.bytes != NULL;
  PsBlob row = args->one.put.row.bytes != NULL ? args->one.put.row : args->one.delete.row;
  Draft draft;
  PsCellCheck check;
  RowMutations only = {row, {&args->one, 1}};
  if (!draft_row(call, is_batch ? &args->many : &only, &draft, error)) return FALSE;
  if (has_check) draft.mutation.check = &check;
  if ((has_check && !make_check(args, draft.mutation.row, &check, error)) ||
      !ps_front_mutate(call, args->table, &draft.mutation, 1, error))
    return is_batch && ps_failure_in_batch(error);
  if (has_check) ps_write_bool_field(&call->writer, PS_RESULT_FIELD, draft.mutation.is_applied);
  return TRUE;
}

typedef gboolean (*Adder)(Draft *draft, const Change *change, GError **error);

static gboolean mutate_rows(PsCall *call, PsBlob table, PsList list, Adder add, GError **error) {
  const Change *changes = list.items;
  PsMutation *mutations = ps_wire_pool_new(&call->pool, PsMutation, list.length);
  for (guint i = 0; i < list.length; i++) {
    Draft draft = draft_new(call, changes[i].row, count_edits(&changes[i]));
    if (!add(&draft, &changes[i], error)) return FALSE;
    mutations[i] = draft.mutation;
  }
  return ps_front_mutate(call, table, mutations, list.length, error) || ps_failure_in_batch(error);
}

static gboolean put_multiple(PsCall *call, gpointer arguments, GError **error) {
  const Arguments *args = arguments;
  return mutate_rows(call, args->table, args->puts, add_put, error);
}

static gboolean delete_multiple(PsCall *call, gpointer arguments, GError **error) {
  const Arguments *args = arguments;
  ps_write_list_field(&call->writer, PS_RESULT_FIELD, T_STRUCT,
                      0); /* those that were not applied */
  return mutate_rows(call, args->table, args->deletes, add_delete, error);
}

static gboolean update(PsCall *call, const Arguments *args, PsEditKind kind, GError **error) {
  const Change *change = &args->update;
  Draft draft = draft_new(call, change->row, count_edits(change));
  g_auto(PsRow) result = {0};
  if (!add_values(&draft, change, kind, error) ||
      !ps_front_update(call, args->table, &draft.mutation, &result, error))
    return FALSE;
  if (!ps_wire_number_or(change->returns_results, TRUE)) result.n_cells = 0;
  ps_write_field(&call->writer, PS_RESULT_FIELD, T_STRUCT);
  ps_thrift2_write_row(&call->writer, &result);
  return TRUE;
}

static gboolean increment(PsCall *call, gpointer arguments, GError **error) {
  return update(call, arguments, PS_EDIT_INCREMENT, error);
}

static gboolean append(PsCall *call, gpointer arguments, GError **error) {
  return update(call, arguments, PS_EDIT_APPEND, error);
}

#define TABLE PS_ARGUMENT(table, PS_BLOB)
#define PUT PS_ARGUMENT(one.put, &put_shape)
#define DELETE PS_ARGUMENT(one.delete, &delete_shape)
#define MANY PS_ARGUMENT(many, &row_mutations_shape)
#define CHECKED_CELL \
  PS_ARGUMENT(row, PS_BLOB), PS_ARGUMENT(family, PS_BLOB), PS_ARGUMENT(qualifier, PS_BLOB)
#define VALUE PS_OPTIONAL_ARGUMENT(value, PS_BLOB)

const PsMethod ps_thrift2_writes[] = {
    PS_METHOD("put", mutate_row, TABLE, PUT),
    PS_METHOD("putMultiple", put_multiple, TABLE, PS_ARGUMENT(puts, PS_LIST(&put_shape))),
    PS_METHOD("deleteSingle", mutate_row, TABLE, DELETE),
    PS_METHOD("deleteMultiple", delete_multiple, TABLE,
              PS_ARGUMENT(deletes, PS_LIST(&delete_shape))),
    PS_METHOD("mutateRow", mutate_row, TABLE, MANY),
    PS_METHOD("increment", increment, TABLE, PS_ARGUMENT(update, &increment_shape)),
    PS_METHOD("append", append, TABLE, PS_ARGUMENT(update, &append_shape)),
    PS_METHOD("checkAndPut", mutate_row, TABLE, CHECKED_CELL, VALUE, PUT),
    PS_METHOD("checkAndDelete", mutate_row, TABLE, CHECKED_CELL, VALUE, DELETE),
    PS_METHOD("checkAndMutate", mutate_row, TABLE, CHECKED_CELL, PS_ARGUMENT(compare, PS_I32),
              VALUE, MANY),
    {0},
};
