#include "storage/segment/ps-segment-draft.h"

#include <xxhash.h>

#include "storage/journal/ps-row.h"

enum { FIRST_ROOM = 16 };

/* Most texts are short, and are told apart by their ends and length alone. */
enum { SHORT_TEXT_BYTES = 16 };

typedef struct {
  guint64 ends[2]; /* of a short text; of a longer one, its hash and 0 */
  guint32 length;
  guint32 code; /* plus 1; 0 in a free slot */
} Slot;

typedef struct {
  const PsColumn *column;
  guint32 n_values, room;
  guint32 *records;
  gint64 *ordinals;
  guint32 *codes;
  GPtrArray *texts;
  Slot *slots; /* of the texts that came in rows */
  guint32 n_slots, n_taken;
} Column;

struct PsSegmentDraft {
  const PsSchema *schema;
  PsPins pins; /* the dictionaries whose texts it has */
  guint32 n_records;
  Column **by_id; /* NULL until it has a value; each field's, and then its levels' */
  GPtrArray *columns;
  GArray *values; /* PsColumnValues */
};

static void column_free(gpointer data) {
  Column *column = data;
  g_free(column->records);
  g_free(column->ordinals);
  g_free(column->codes);
  g_free(column->slots);
  g_ptr_array_unref(column->texts);
  g_free(column);
}

PsSegmentDraft *ps_segment_draft_new(const PsSchema *schema, PsCache *cache) {
  PsSegmentDraft *draft = g_new(PsSegmentDraft, 1);
  *draft = (PsSegmentDraft){schema,
                            ps_pins_init(cache),
                            0,
                            g_new0(Column *, 2 * (gsize)schema->next_column_id),
                            g_ptr_array_new_with_free_func(column_free),
                            g_array_new(FALSE, FALSE, sizeof(PsColumnValues))};
  return draft;
}

void ps_segment_draft_free(PsSegmentDraft *draft) {
  ps_pins_clear(&draft->pins);
  g_free(draft->by_id);
  g_ptr_array_unref(draft->columns);
  g_array_unref(draft->values);
  g_free(draft);
}

guint32 ps_segment_draft_count(const PsSegmentDraft *draft) {
  return draft->n_records;
}

static Column *add_column(PsSegmentDraft *draft, guint32 id) {
  const PsColumn *described = ps_schema_column(draft->schema, id);
  if (described == NULL) return NULL;
  Column *column = g_memdup2(&(Column){described, .texts = g_ptr_array_new()}, sizeof *column);
  g_ptr_array_add(draft->columns, column);
  return column;
}

/* Returns: NULL if the schema has none with @id. */
static inline Column *find_column(PsSegmentDraft *draft, guint32 id) {
  gsize field_id = id & ~PS_LEVELS_ID_BIT;
  if (field_id >= draft->schema->next_column_id) return NULL;
  Column **column = &draft->by_id[2 * field_id + (id != field_id)];
  return *column != NULL ? *column : (*column = add_column(draft, id));
}

static void make_room(Column *column) {
  column->room = MAX(2 * column->room, FIRST_ROOM);
  column->records = g_renew(guint32, column->records, column->room);
  if (column->column->type.kind == PS_TEXT)
    column->codes = g_renew(guint32, column->codes, column->room);
  else
    column->ordinals = g_renew(gint64, column->ordinals, column->room);
}

/* Returns: the index of the new value. */
static inline guint32 add_value(Column *column, guint32 record) {
  if (column->n_values == column->room) make_room(column);
  column->records[column->n_values] = record;
  return column->n_values++;
}

static inline Slot slot_for(const char *text, gsize length) {
  Slot slot = {.length = (guint32)length};
  if (length > SHORT_TEXT_BYTES) {
    slot.ends[0] = XXH3_64bits(text, length);
  } else if (length >= sizeof(guint64)) {
    memcpy(&slot.ends[0], text, sizeof(guint64));
    memcpy(&slot.ends[1], text + length - sizeof(guint64), sizeof(guint64));
  } else if (length >= sizeof(guint32)) {
    memcpy(&slot.ends[0], text, sizeof(guint32));
    memcpy(&slot.ends[1], text + length - sizeof(guint32), sizeof(guint32));
  } else {
    for (gsize i = 0; i < length; i++) slot.ends[0] = slot.ends[0] << 8 | (guint8)text[i];
  }
  return slot;
}

static inline guint32 hash_of(const Slot *slot) {
  return (guint32)ps_mix_bits(slot->ends[0] * PS_GOLDEN_RATIO + slot->ends[1]);
}

static void add_slots(Column *column) {
  g_autofree Slot *old = column->slots;
  guint32 n_old = column->n_slots, mask = (column->n_slots = MAX(4 * n_old, FIRST_ROOM)) - 1;
  column->slots = g_new0(Slot, column->n_slots);
  for (guint32 i = 0; i < n_old; i++) {
    if (old[i].code == 0) continue;
    guint32 at = hash_of(&old[i]) & mask;
    while (column->slots[at].code != 0) at = (at + 1) & mask;
    column->slots[at] = old[i];
  }
}

static inline guint32 code_of_text(Column *column, const char *text, gsize length) {
  if (2 * column->n_taken >= column->n_slots) add_slots(column);
  Slot sought = slot_for(text, length), *slot;
  for (guint32 at = hash_of(&sought);
       (slot = &column->slots[at & (column->n_slots - 1)])->code != 0; at++)
    if (slot->ends[0] == sought.ends[0] && slot->ends[1] == sought.ends[1] &&
        slot->length == length &&
        (length <= SHORT_TEXT_BYTES || g_str_equal(column->texts->pdata[slot->code - 1], text)))
      return slot->code - 1;
  g_ptr_array_add(column->texts, (gpointer)text);
  sought.code = column->texts->len;
  *slot = sought;
  column->n_taken++;
  return sought.code - 1;
}

gboolean ps_segment_draft_add_row(PsSegmentDraft *draft, PsReader cells, const PsColumn **unfit) {
  guint32 record = draft->n_records++;
  *unfit = NULL;
  for (PsRowCell cell; ps_row_take_cell(&cells, &cell);) {
    Column *column = cell.type.kind != PS_NULL ? find_column(draft, cell.column) : NULL;
    if (column == NULL) continue;
    if (!ps_row_cell_fit(&cell, column->column->type)) {
      *unfit = column->column;
      continue;
    }
    guint32 index = add_value(column, record);
    if (cell.type.kind == PS_TEXT)
      column->codes[index] = code_of_text(column, cell.datum.text,
                                          (gsize)((const char *)cells.next - cell.datum.text) - 1);
    else
      column->ordinals[index] = cell.datum.ordinal;
  }
  return *unfit == NULL;
}

static void add_stored_column(PsSegmentDraft *draft, Column *column, const PsSegmentColumn *stored,
                              const guint32 *positions, guint32 n_positions) {
  PsPins *pins = &draft->pins;
  const PsDatum *dictionary =
      ps_column_has_dictionary(stored) ? ps_column_dictionary(stored, pins) : NULL;
  gboolean is_text = column->column->type.kind == PS_TEXT;
  guint32 first_code = column->texts->len;
  for (guint64 code = 0; is_text && dictionary != NULL && code <= stored->coding.max_code; code++)
    g_ptr_array_add(column->texts, (gpointer)dictionary[code].text);

  guint mark = ps_pins_mark(pins);
  for (guint32 i = 0; i < n_positions && pins->error == NULL; ps_pins_release(pins, mark)) {
    guint32 number = positions[i] / PS_BLOCK_RECORDS, from, to = 0;
    const PsBlock *block = ps_column_block(stored, number, pins);
    for (; block != NULL && i < n_positions && positions[i] / PS_BLOCK_RECORDS == number; i++) {
      ps_block_find(stored, block, positions[i] % PS_BLOCK_RECORDS, &from, &to);
      for (; from < to; from++) {
        guint64 code = ps_code_at(block->codes, stored->coding.width, from);
        guint32 index = add_value(column, draft->n_records + i);
        if (is_text)
          column->codes[index] = first_code + (guint32)code;
        else
          column->ordinals[index] = ps_column_decode(stored, dictionary, code).ordinal;
      }
    }
  }
}

gboolean ps_segment_draft_add_stored(PsSegmentDraft *draft, PsDatabase *shard, guint64 segment_id,
                                     const guint32 *positions, guint32 n_positions,
                                     GError **error) {
  const PsSegment *segment = ps_segment_get(shard, segment_id, &draft->pins);
  for (guint32 i = 0; segment != NULL && i < segment->header.n_columns; i++) {
    Column *column = find_column(draft, segment->header.columns[i].id);
    if (column == NULL) continue;
    PsSegmentColumn stored = ps_segment_column(segment, column->column);
    add_stored_column(draft, column, &stored, positions, n_positions);
  }
  draft->n_records += n_positions;
  return ps_pins_check(&draft->pins, error);
}

PsSegmentInput ps_segment_draft_input(PsSegmentDraft *draft, guint64 id) {
  g_array_set_size(draft->values, 0);
  for (guint i = 0; i < draft->columns->len; i++) {
    const Column *column = draft->columns->pdata[i];
    gboolean has_one_each = !column->column->multi && column->n_values == draft->n_records;
    PsColumnValues values = {
        column->column->id, column->n_values, has_one_each ? NULL : column->records,
        column->ordinals,   column->codes,    (const char *const *)column->texts->pdata,
        column->texts->len};
    g_array_append_val(draft->values, values);
  }
  return (PsSegmentInput){id,
                          draft->schema,
                          draft->n_records,
                          (const PsColumnValues *)draft->values->data,
                          draft->values->len,
                          FALSE};
}
