#include "server/write/ps-encode-edits.h"

#include "server/write/ps-nesting.h"
#include "storage/schema/ps-fields.h"
#include "storage/segment/ps-key.h"
#include "storage/value/ps-time.h"

#define NO_FIELD G_MAXUINT32

/* A field that the edits name, and what the latest edit to name it has there. */
typedef struct {
  PsFieldRules rules;
  gboolean is_key, is_partition;
  gboolean names_record; /* it is one of those, or a group with one in it */
  const PsRecordEdit *edit;
  guint32 first_field, last_field; /* counted within the edit */
  gsize cells_from, cells_to;
} Target;

typedef struct {
  gint64 ordinal;
  char *name;
} Partition;

typedef struct {
  const PsEdits *edits;
  const PsSchema *schema;
  guint n_shards;
  PsNumberer *numberer;
  PsEncodedEdits *encoded;

  PsFieldReader *reader;
  PsNesting *nesting;  /* NULL in a flat table */
  GHashTable *targets; /* by column */
  Target **named;      /* by the index of a name; NULL if there is no such column */
  GPtrArray *keys;     /* Target */
  Target *partition;   /* nullable */
  gboolean has_key, stores_numbers;
  GHashTable *partitions;
  gint64 next_number, end_number;
  GArray *spare_numbers[PS_MAX_SHARDS];
  gsize n_bytes;

  /* Of the current edit. */
  GArray *next_fields; /* guint32: for each field, the next of the same column */
  GString *cells, *key;
  GArray *naming; /* const Target *: those that only say which record an update means, in order */
} Encoder;

static Target *target_of(Encoder *encoder, const PsColumn *column) {
  Target *target = g_hash_table_lookup(encoder->targets, column);
  if (target != NULL) return target;
  target = g_new0(Target, 1);
  target->rules = ps_field_reader_rules(encoder->reader, column);
  g_hash_table_insert(encoder->targets, (gpointer)column, target);
  return target;
}

static void mark_naming(Encoder *encoder, const Target *target) {
  for (const PsColumn *field = target->rules.column; field != NULL; field = field->parent)
    target_of(encoder, field)->names_record = TRUE;
}

static void find_targets(Encoder *encoder) {
  const PsSchema *schema = encoder->schema;
  const PsColumn *number = ps_schema_column(schema, PS_RECORD_NUMBER_COLUMN);
  for (guint i = 0; i < MAX(schema->key->len, 1); i++) {
    guint32 id = encoder->has_key ? g_array_index(schema->key, guint32, i) : number->id;
    Target *key = target_of(encoder, ps_schema_column(schema, id));
    key->is_key = TRUE;
    mark_naming(encoder, key);
    g_ptr_array_add(encoder->keys, key);
  }
  if (schema->partition_by != 0) {
    encoder->partition = target_of(encoder, ps_schema_column(schema, schema->partition_by));
    encoder->partition->is_partition = TRUE;
    mark_naming(encoder, encoder->partition);
  }
  for (guint i = 0; i < encoder->edits->names->len; i++) {
    const char *name = encoder->edits->names->pdata[i];
    const PsColumn *column = ps_schema_find_field(schema, name, NULL);
    if (column == NULL && !encoder->has_key && g_str_equal(name, number->name)) column = number;
    encoder->named[i] = column != NULL ? target_of(encoder, column) : NULL;
  }
}

static void partition_free(gpointer partition) {
  g_free(((Partition *)partition)->name);
  g_free(partition);
}

static void encoder_start(Encoder *encoder) {
  encoder->reader = ps_field_reader_new(encoder->schema, encoder->edits->is_as_answered);
  if (ps_schema_is_nested(encoder->schema))
    encoder->nesting = ps_nesting_new(encoder->schema, encoder->reader);
  encoder->targets = g_hash_table_new_full(NULL, NULL, NULL, g_free);
  encoder->named = g_new(Target *, encoder->edits->names->len);
  encoder->keys = g_ptr_array_new();
  encoder->has_key = encoder->schema->key->len > 0;
  encoder->stores_numbers = ps_schema_record_id_column(encoder->schema) == PS_RECORD_NUMBER_COLUMN;
  encoder->partitions = g_hash_table_new_full(g_int64_hash, g_int64_equal, partition_free, NULL);
  encoder->next_fields = g_array_new(FALSE, FALSE, sizeof(guint32));
  encoder->cells = g_string_new(NULL);
  encoder->key = g_string_new(NULL);
  encoder->naming = g_array_new(FALSE, FALSE, sizeof(Target *));
  find_targets(encoder);
}

static void encoder_clear(Encoder *encoder) {
  g_clear_pointer(&encoder->nesting, ps_nesting_free);
  ps_field_reader_free(encoder->reader);
  g_hash_table_unref(encoder->targets);
  g_free(encoder->named);
  g_ptr_array_unref(encoder->keys);
  g_hash_table_unref(encoder->partitions);
  for (guint i = 0; i < encoder->n_shards; i++)
    g_clear_pointer(&encoder->spare_numbers[i], g_array_unref);
  g_array_unref(encoder->next_fields);
  g_string_free(encoder->cells, TRUE);
  g_string_free(encoder->key, TRUE);
  g_array_unref(encoder->naming);
}

static const PsEditField *fields_of(const PsEdits *edits, const PsRecordEdit *edit) {
  return edit->n_fields > 0 ? &g_array_index(edits->fields, PsEditField, edit->first_field) : NULL;
}

static guint64 hash_content(const PsEdits *edits) {
  g_autofree guint64 *names = g_new(guint64, edits->names->len);
  for (guint i = 0; i < edits->names->len; i++)
    names[i] = XXH3_64bits(edits->names->pdata[i], strlen(edits->names->pdata[i]));
  guint64 hash = 0;
  for (guint i = 0; i < edits->edits->len; i++) {
    const PsRecordEdit *edit = &g_array_index(edits->edits, PsRecordEdit, i);
    const PsEditField *fields = fields_of(edits, edit);
    hash = ps_mix_bits(hash + edit->verb);
    for (guint32 j = 0; j < edit->n_fields; j++) {
      guint64 value = fields[j].text != NULL ? XXH3_64bits(fields[j].text, fields[j].length) : 0;
      hash = ps_mix_bits(hash ^ names[fields[j].name]) + value;
    }
  }
  return hash;
}

static gboolean fail_unknown(const Encoder *encoder, guint32 name, GError **error) {
  g_autoptr(GError) unknown = NULL;
  g_autofree char *valid = g_utf8_make_valid(encoder->edits->names->pdata[name], -1);
  ps_schema_find_field(encoder->schema, valid, &unknown);
  g_autofree char *cause = g_utf8_make_valid(unknown != NULL ? unknown->message : valid, -1);
  return ps_fail(error, PS_ERROR_INVALID_ARGUMENT, "%s (`promsel alter --add` adds a column)",
                 cause);
}

/* Chains the fields of each column. Those that a delete ignores are left out. */
static gboolean group_fields(Encoder *encoder, const PsRecordEdit *edit, GError **error) {
  const PsEditField *fields = fields_of(encoder->edits, edit);
  guint32 *next = (guint32 *)g_array_set_size(encoder->next_fields, edit->n_fields)->data;
  for (guint32 i = 0; i < edit->n_fields; i++) {
    Target *target = encoder->named[fields[i].name];
    if (edit->verb == PS_VERB_DELETE && (target == NULL || !target->names_record)) continue;
    if (target == NULL) return fail_unknown(encoder, fields[i].name, error);
    if (target->edit != edit) {
      target->edit = edit;
      target->first_field = i;
    } else if (target->rules.column->multi) {
      next[target->last_field] = i;
    } else {
      return ps_fail(error, PS_ERROR_INVALID_ARGUMENT, PS_SEVERAL_VALUES_FORMAT,
                     target->rules.column->name);
    }
    target->last_field = i;
    next[i] = NO_FIELD;
  }
  return TRUE;
}

/* The cells from @target's cells_from on are all its own. */
static void end_column(Encoder *encoder, const PsRecordEdit *edit, Target *target) {
  const PsColumn *column = target->rules.column;
  target->cells_to = encoder->cells->len;
  gboolean has_value = target->cells_from < target->cells_to;
  if (encoder->nesting != NULL) ps_nesting_add_column(encoder->nesting, column, has_value);
  if (!has_value) {
    if (edit->verb == PS_VERB_UPDATE || edit->verb == PS_VERB_MERGE)
      ps_row_put_cell(encoder->cells, (PsRowCell){.column = column->id});
  } else if (target->names_record && edit->verb == PS_VERB_UPDATE) {
    gboolean is_bare_date = target->is_partition && column->type.kind == PS_TIMESTAMP &&
                            ps_field_was_bare_date(encoder->reader, &target->rules);
    if (target->is_key || is_bare_date) g_array_append_val(encoder->naming, target);
  }
}

static gboolean read_target(Encoder *encoder, const PsRecordEdit *edit, Target *target,
                            GError **error) {
  const PsEditField *fields = fields_of(encoder->edits, edit);
  const PsColumn *column = target->rules.column;
  gboolean is_group = ps_field_is_group(column);
  target->cells_from = encoder->cells->len;
  for (guint32 i = target->first_field; i != NO_FIELD;
       i = g_array_index(encoder->next_fields, guint32, i))
    if (!(is_group
              ? ps_nesting_add_group(encoder->nesting, column, &fields[i], error)
              : ps_field_read(encoder->reader, &target->rules, &fields[i], encoder->cells, error)))
      return FALSE;
  if (!is_group) end_column(encoder, edit, target);
  return TRUE;
}

/* Reads a key or partition column from the group that it is in, if @edit gives it there. */
static gboolean read_from_group(Encoder *encoder, const PsRecordEdit *edit, Target *target,
                                GError **error) {
  GString *cells = encoder->cells;
  gsize from = cells->len;
  PsEditField value = ps_nesting_find(encoder->nesting, target->rules.column);
  if (!ps_field_read(encoder->reader, &target->rules, &value, cells, error)) return FALSE;
  if (cells->len == from) return TRUE;
  if (target->edit != edit) {
    target->edit = edit;
    target->cells_from = from;
    end_column(encoder, edit, target);
    return TRUE;
  }
  gboolean agrees =
      cells->len - from == target->cells_to - target->cells_from &&
      memcmp(cells->str + from, cells->str + target->cells_from, cells->len - from) == 0;
  g_string_truncate(cells, from);
  return agrees ||
         ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                 "column \"%s\" has one value by itself and another in its group; remove one",
                 target->rules.column->name);
}

static gboolean read_nested(Encoder *encoder, const PsRecordEdit *edit, GError **error) {
  for (guint i = 0; i < encoder->keys->len; i++)
    if (!read_from_group(encoder, edit, encoder->keys->pdata[i], error)) return FALSE;
  return (encoder->partition == NULL ||
          read_from_group(encoder, edit, encoder->partition, error)) &&
         ps_nesting_finish(encoder->nesting, encoder->cells, error);
}

static gboolean read_cells(Encoder *encoder, const PsRecordEdit *edit, GError **error) {
  const PsEditField *fields = fields_of(encoder->edits, edit);
  g_string_truncate(encoder->cells, 0);
  g_array_set_size(encoder->naming, 0);
  if (encoder->nesting != NULL) ps_nesting_begin(encoder->nesting, edit->verb);
  for (guint32 i = 0; i < edit->n_fields; i++) {
    Target *target = encoder->named[fields[i].name];
    if (target != NULL && target->edit == edit && target->first_field == i &&
        !read_target(encoder, edit, target, error))
      return FALSE;
  }
  return encoder->nesting == NULL || read_nested(encoder, edit, error);
}

/* Finds @edit's value of a key or partition column. Text borrows from the cells. */
static gboolean require(const Encoder *encoder, const PsRecordEdit *edit, const Target *target,
                        PsRowCell *cell, GError **error) {
  if (target->edit == edit) {
    PsReader cells = {.next = (const guint8 *)encoder->cells->str + target->cells_from,
                      .n_left = target->cells_to - target->cells_from};
    if (ps_row_take_cell(&cells, cell) && (cell->type.kind != PS_TEXT || *cell->datum.text != '\0'))
      return TRUE;
  }
  return ps_fail(error, PS_ERROR_INVALID_ARGUMENT, "column \"%s\" has no value, but %s; fill it in",
                 target->rules.column->name,
                 target->is_partition ? "is the partition column"
                 : encoder->has_key   ? "is part of the key"
                                      : "that number names a record in a table without a key");
}

/* Returns: (transfer none): the name of @edit's partition, or NULL. */
static const char *find_partition(Encoder *encoder, const PsRecordEdit *edit, GError **error) {
  PsRowCell cell;
  if (encoder->partition == NULL) return "";
  if (!require(encoder, edit, encoder->partition, &cell, error)) return NULL;
  if (cell.type.kind == PS_TEXT) return cell.datum.text;
  gint64 ordinal = cell.type.kind == PS_TIMESTAMP
                       ? ps_instant_to_date(cell.datum.ordinal, encoder->schema->zone)
                       : cell.datum.ordinal;
  Partition *partition = g_hash_table_lookup(encoder->partitions, &ordinal);
  if (partition == NULL) {
    PsValue value = ps_value_from_ordinal(ps_schema_partition_type(encoder->schema), ordinal, NULL);
    partition = g_new(Partition, 1);
    *partition = (Partition){ordinal, ps_value_to_text(&value)};
    g_hash_table_add(encoder->partitions, partition);
  }
  return partition->name;
}

static gboolean spell_key(Encoder *encoder, const PsRecordEdit *edit, GError **error) {
  g_string_truncate(encoder->key, 0);
  for (guint i = 0; i < encoder->keys->len; i++) {
    PsRowCell cell;
    if (!require(encoder, edit, encoder->keys->pdata[i], &cell, error)) return FALSE;
    if (cell.type.kind == PS_TEXT)
      ps_key_append_text(encoder->key, cell.datum.text);
    else
      ps_key_append_ordinal(encoder->key, cell.datum.ordinal);
  }
  return TRUE;
}

static guint shard_of_key(const Encoder *encoder) {
  return ps_key_shard(ps_key_hash(encoder->key), encoder->n_shards);
}

static gboolean take_number(Encoder *encoder, guint index, gint64 *number, GError **error) {
  if (encoder->next_number == encoder->end_number) {
    guint n_wanted =
        encoder->edits->edits->len - index + (encoder->has_key ? 0 : encoder->n_shards);
    if (!encoder->numberer->take(encoder->numberer, n_wanted, &encoder->next_number, error))
      return FALSE;
    encoder->end_number = encoder->next_number + n_wanted;
  }
  *number = encoder->next_number++;
  return TRUE;
}

static void use_number_as_key(Encoder *encoder, gint64 number) {
  ps_key_append_ordinal(g_string_truncate(encoder->key, 0), number);
}

/* Finds a number that hashes to the shard which the edits alone choose. Those that hash elsewhere
 * are kept for later records. */
static gboolean invent_key(Encoder *encoder, guint index, gint64 *number, GError **error) {
  guint shard = ps_key_shard(ps_mix_bits(encoder->encoded->content + index), encoder->n_shards);
  GArray **spare = encoder->spare_numbers;
  while (spare[shard] == NULL || spare[shard]->len == 0) {
    if (!take_number(encoder, index, number, error)) return FALSE;
    use_number_as_key(encoder, *number);
    guint home = shard_of_key(encoder);
    if (spare[home] == NULL) spare[home] = g_array_new(FALSE, FALSE, sizeof *number);
    g_array_append_val(spare[home], *number);
  }
  *number = g_array_index(spare[shard], gint64, spare[shard]->len - 1);
  g_array_set_size(spare[shard], spare[shard]->len - 1);
  use_number_as_key(encoder, *number);
  return TRUE;
}

/* Sets the key, and gives a record that may be new its number, if it needs one. */
static gboolean identify(Encoder *encoder, const PsRecordEdit *edit, guint index, GError **error) {
  gboolean is_whole = edit->verb == PS_VERB_UPSERT || edit->verb == PS_VERB_INSERT;
  gint64 number;
  if (encoder->has_key || !is_whole) {
    if (!spell_key(encoder, edit, error)) return FALSE;
    gboolean may_be_new = is_whole || edit->verb == PS_VERB_MERGE;
    if (!encoder->has_key || !encoder->stores_numbers || !may_be_new) return TRUE;
    if (!take_number(encoder, index, &number, error)) return FALSE;
  } else if (((Target *)encoder->keys->pdata[0])->edit == edit) {
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                   "the table has no key, so this adds a record, which gets a number of its own; "
                   "leave out \"_record\", or send an update");
  } else if (!invent_key(encoder, index, &number, error)) {
    return FALSE;
  }
  ps_row_put_cell(encoder->cells,
                  (PsRowCell){PS_RECORD_NUMBER_COLUMN, {PS_INTEGER, 0}, {.ordinal = number}});
  return TRUE;
}

/* Leaves out of an update the cells that only say which record is meant. */
static void put_updated_cells(const Encoder *encoder, GString *out) {
  gsize from = 0;
  for (guint i = 0; i < encoder->naming->len; i++) {
    const Target *target = g_array_index(encoder->naming, const Target *, i);
    ps_put(out, encoder->cells->str + from, target->cells_from - from);
    from = target->cells_to;
  }
  ps_put(out, encoder->cells->str + from, encoder->cells->len - from);
}

static void put_change(Encoder *encoder, const PsRecordEdit *edit, guint32 index,
                       const char *partition) {
  PsEncodedEdits *encoded = encoder->encoded;
  guint shard = shard_of_key(encoder);
  if (encoded->changes[shard] == NULL) {
    ps_shards_add(&encoded->shards, shard);
    encoded->changes[shard] = g_string_new(NULL);
    encoded->indexes[shard] = g_array_new(FALSE, FALSE, sizeof index);
  }
  GString *out = encoded->changes[shard];
  gsize start =
      ps_row_change_begin(out, edit->verb, partition, encoder->key->str, encoder->key->len);
  if (edit->verb == PS_VERB_UPDATE)
    put_updated_cells(encoder, out);
  else if (edit->verb != PS_VERB_DELETE)
    ps_put(out, encoder->cells->str, encoder->cells->len);
  ps_row_change_end(out, start);
  g_array_append_val(encoded->indexes[shard], index);
  encoder->n_bytes += out->len - start;
}

static gboolean encode_edit(Encoder *encoder, guint32 index, GError **error) {
  const PsRecordEdit *edit = &g_array_index(encoder->edits->edits, PsRecordEdit, index);
  if (!group_fields(encoder, edit, error) || !read_cells(encoder, edit, error) ||
      !identify(encoder, edit, index, error))
    return FALSE;
  const char *partition = find_partition(encoder, edit, error);
  if (partition != NULL) put_change(encoder, edit, index, partition);
  return partition != NULL;
}

static gboolean encode_all(Encoder *encoder, GError **error) {
  for (guint32 i = 0; i < encoder->edits->edits->len; i++) {
    if (!encode_edit(encoder, i, error)) {
      ps_edits_blame(encoder->edits, i, error);
      return FALSE;
    }
    if (encoder->n_bytes > PS_MAX_EDITS_BYTES)
      return ps_fail(error, PS_ERROR_LIMIT, "a write may hold at most %d MiB; send it in parts",
                     PS_MAX_EDITS_BYTES >> 20);
  }
  return TRUE;
}

gboolean ps_encode_edits(const PsEdits *edits, const PsSchema *schema, guint n_shards,
                         PsNumberer *numberer, PsEncodedEdits *encoded, GError **error) {
  if (!ps_edits_check_size(edits, error) || !ps_request_id_check(edits->request_id, error))
    return FALSE;
  encoded->content = hash_content(edits);
  Encoder encoder = {.edits = edits,
                     .schema = schema,
                     .n_shards = n_shards,
                     .numberer = numberer,
                     .encoded = encoded};
  encoder_start(&encoder);
  gboolean is_encoded = encode_all(&encoder, error);
  encoder_clear(&encoder);
  return is_encoded;
}

/* Numbers do not matter to a check. */
static gboolean take_any_numbers(G_GNUC_UNUSED PsNumberer *self, G_GNUC_UNUSED guint64 n_numbers,
                                 gint64 *first, G_GNUC_UNUSED GError **error) {
  *first = 0;
  return TRUE;
}

void ps_check_edits(const PsEdits *edits, const PsSchema *schema, PsEditFaultFunc *report,
                    gpointer data) {
  g_auto(PsEncodedEdits) encoded = {0};
  Encoder encoder = {edits, schema, 1, &(PsNumberer){take_any_numbers}, .encoded = &encoded};
  encoder_start(&encoder);
  for (guint32 i = 0; i < edits->edits->len; i++) {
    g_autoptr(GError) fault = NULL;
    if (!encode_edit(&encoder, i, &fault)) report(i, fault->message, data);
    if (encoded.changes[0] != NULL) g_string_truncate(encoded.changes[0], 0);
  }
  encoder_clear(&encoder);
}

void ps_encoded_edits_clear(PsEncodedEdits *encoded) {
  for (guint i = 0; i < PS_MAX_SHARDS; i++) {
    if (encoded->changes[i] == NULL) continue;
    g_string_free(encoded->changes[i], TRUE);
    g_clear_pointer(&encoded->indexes[i], g_array_unref);
  }
  *encoded = (PsEncodedEdits){0};
}
