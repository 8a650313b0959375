#include "server/load/ps-stripe.h"

#include "storage/nested/ps-levels.h"
#include "storage/schema/ps-fields.h"
#include "storage/value/ps-bits.h"

/* Every field of a repeated group has levels for each item, so many of both would multiply. */
enum { MAX_RECORD_LEVEL_BYTES = 16 * PS_MAX_TEXT_BYTES, ENTRY_BYTES = 2 };

/* The records that have items of one group. */
typedef struct {
  guint32 n_records;
  guint32 *records, *n_items;
  const char **levels;
} Items;

typedef struct {
  PsTyped *typed;
  GHashTable *columns;    /* the piece's, by id */
  guint32 *n_level_bytes; /* by record */
  GArray *counts;         /* guint32, for each item of a parent */
  GString *levels, *implied;
} Striper;

static Items items_new(PsPiece *piece, guint32 capacity) {
  return (Items){.records = ps_piece_allocate(piece, capacity, sizeof(guint32)),
                 .n_items = ps_piece_allocate(piece, capacity, sizeof(guint32)),
                 .levels = ps_piece_allocate(piece, capacity, sizeof(char *))};
}

static void items_add(Items *items, guint32 record, guint32 n_items, const char *levels) {
  items->records[items->n_records] = record;
  items->n_items[items->n_records] = n_items;
  items->levels[items->n_records++] = levels;
}

static void reject_absence(const Striper *striper, const PsColumn *field, guint32 record) {
  ps_typed_reject(
      striper->typed, record,
      "\"%s\" is required, but is missing; fill it in, or declare it optional with --schema",
      field->name);
}

/* Counts the values or items [@from, @to) of @run for each of the @n_owners items of the parent. */
static void count_by_owner(Striper *striper, const PsColumn *field, const PsColumnValues *run,
                           guint32 from, guint32 to, guint32 n_owners) {
  g_array_set_size(g_array_set_size(striper->counts, 0), n_owners);
  guint32 *counts = (guint32 *)striper->counts->data, record = ps_column_record(run, from);
  guint32 n_filled = 0;
  for (guint32 i = from; i < to; i++)
    n_filled += counts[field->parent != NULL ? run->ordinals[i] : 0]++ == 0;
  if (field->is_required && n_filled < n_owners) reject_absence(striper, field, record);
  if (!ps_field_is_repeated(field) && n_filled < to - from)
    ps_typed_reject(striper->typed, record,
                    "\"%s\" is given more than once, but is %s; keep one, or declare it repeated "
                    "with --schema",
                    field->name, ps_field_mode_names[ps_field_mode(field)]);
}

/* Returns: whether the levels that it has made need storing, and can be stored. */
static gboolean make_levels(Striper *striper, const PsColumn *field, guint32 record,
                            const char *parent_levels, guint32 n_values) {
  guint depth = ps_field_depth(field);
  GString *levels = g_string_truncate(striper->levels, 0);
  ps_levels_extend(parent_levels, depth, (const guint32 *)striper->counts->data, levels);
  if (!ps_field_is_group(field)) {
    ps_levels_imply(parent_levels, depth, n_values, g_string_truncate(striper->implied, 0));
    if (g_string_equal(levels, striper->implied)) return FALSE;
  }
  if (levels->len > PS_MAX_TEXT_BYTES)
    ps_typed_reject(striper->typed, record,
                    "\"%s\" has more than %d items and gaps in one record; split the record",
                    field->name, PS_MAX_TEXT_BYTES / ENTRY_BYTES);
  else if ((striper->n_level_bytes[record] += levels->len) > MAX_RECORD_LEVEL_BYTES)
    ps_typed_reject(striper->typed, record,
                    "the record's fields have more than %d items and gaps in all; split it, and "
                    "check that no keys in \"%s\" are really values",
                    MAX_RECORD_LEVEL_BYTES / ENTRY_BYTES,
                    field->parent != NULL ? field->parent->name : field->name);
  return !ps_typed_is_rejected(striper->typed, record);
}

static gpointer keep(PsPiece *piece, gconstpointer items, gsize n_items, gsize item_bytes) {
  gpointer copy = ps_piece_allocate(piece, n_items, item_bytes);
  return n_items > 0 ? memcpy(copy, items, n_items * item_bytes) : copy;
}

/* Moves what @builder has into the piece, as @column and as the levels of @items. */
static void keep_levels(PsPiece *piece, const PsColumnBuilder *builder, Items *items,
                        PsColumnValues *column) {
  const char *bytes = keep(piece, builder->bytes, builder->n_bytes, 1);
  const char **cells = ps_piece_allocate(piece, builder->n_cells, sizeof *cells);
  for (guint32 i = 0; i < builder->n_cells; i++) cells[i] = bytes + builder->entries[i].offset;
  for (guint32 i = 0; i < items->n_records; i++)
    items->levels[i] = ps_cell_text(cells[builder->codes[i]]);
  *column =
      (PsColumnValues){.column_id = column->column_id,
                       .n_values = items->n_records,
                       .records = items->records,
                       .codes = keep(piece, builder->codes, builder->n_values, sizeof(guint32)),
                       .texts = cells,
                       .n_texts = builder->n_cells};
}

/* Passes over @parent's records from its @nth on, which lack @field, up to @record. */
static guint32 pass_over(const Striper *striper, const PsColumn *field, const Items *parent,
                         guint32 nth, guint32 record) {
  guint32 end = ps_positions_seek(parent->records, nth, parent->n_records, record);
  for (; field->is_required && nth < end; nth++)
    reject_absence(striper, field, parent->records[nth]);
  return end;
}

/* @run is @field's owners or, for a column at the top, its values. Returns: its stored levels. */
static Items stripe_field(Striper *striper, const PsColumn *field, const Items *parent,
                          PsColumnValues *run) {
  PsTyped *typed = striper->typed;
  Items items = items_new(typed->piece, MIN(run->n_values, parent->n_records));
  PsColumnBuilder builder = {0};
  guint32 nth = 0;
  for (guint32 from = 0, to = 0; from < run->n_values; from = to) {
    guint32 record = ps_column_record(run, from);
    while (to < run->n_values && ps_column_record(run, to) == record) to++;
    if (ps_typed_is_rejected(typed, record)) continue;
    nth = pass_over(striper, field, parent, nth, record);
    count_by_owner(striper, field, run, from, to, parent->n_items[nth]);
    const char *parent_levels = parent->levels[nth++];
    if (field->levels == NULL || !make_levels(striper, field, record, parent_levels, to - from))
      continue;
    guint32 code = ps_column_builder_intern(&builder, PS_CELL_BARE, striper->levels->str,
                                            (guint32)striper->levels->len);
    ps_column_builder_add_code(&builder, items.n_records, code);
    items_add(&items, record, to - from, NULL);
  }
  pass_over(striper, field, parent, nth, typed->chunk->n_records);
  if (field->levels != NULL) keep_levels(typed->piece, &builder, &items, run);
  ps_column_builder_clear(&builder);
  return items;
}

static void stripe_fields(Striper *striper, const GPtrArray *fields, const Items *parent) {
  for (guint i = 0; i < fields->len; i++) {
    const PsColumn *field = fields->pdata[i];
    guint32 id = field->levels != NULL ? field->levels->id : field->id;
    PsColumnValues *run = g_hash_table_lookup(striper->columns, &id);
    if (run == NULL) {
      pass_over(striper, field, parent, 0, striper->typed->chunk->n_records);
      continue;
    }
    Items items = stripe_field(striper, field, parent, run);
    if (ps_field_is_group(field)) stripe_fields(striper, field->members, &items);
  }
}

void ps_stripe(PsTyped *typed, const PsSchema *schema) {
  if (!ps_schema_is_nested(schema)) return;
  guint32 n_records = typed->chunk->n_records;
  g_autoptr(GHashTable) columns = g_hash_table_new(g_int_hash, g_int_equal);
  for (guint i = 0; i < typed->piece->columns->len; i++) {
    PsColumnValues *column = ps_piece_column(typed->piece, i);
    g_hash_table_insert(columns, &column->column_id, column);
  }
  g_autofree guint32 *n_level_bytes = g_new0(guint32, n_records);
  g_autoptr(GArray) counts = g_array_new(FALSE, TRUE, sizeof(guint32));
  g_autoptr(GString) levels = g_string_new(NULL), implied = g_string_new(NULL);
  Items root = items_new(typed->piece, n_records);
  for (guint32 i = 0; i < n_records; i++) items_add(&root, i, 1, PS_ROOT_LEVELS);
  stripe_fields(&(Striper){typed, columns, n_level_bytes, counts, levels, implied}, schema->fields,
                &root);
}
