#include "storage/cells/ps-cell-walk.h"

/* A seek costs about as much as this many steps, so stepping first at most doubles the work. */
enum { STEPS_BEFORE_SEEKING = 8 };

static GString *row_bound(guint32 table_id, PsBlob row, gboolean is_past) {
  GString *key = g_string_new(NULL);
  ps_entry_key_add_table(key, row.length == 0 && is_past ? table_id + 1 : table_id);
  if (row.length > 0) {
    ps_entry_key_add_ended(key, row);
    if (is_past) ps_entry_key_pass(key);
  }
  return key;
}

void ps_cell_walk_open(PsCellWalk *walk, PsLive *live, const PsCellTable *table,
                       const PsCellRange *range, gint64 now_ms) {
  gboolean is_reversed = range->is_reversed;
  PsBlob low = is_reversed ? range->last : range->first;
  PsBlob high = is_reversed ? range->first : range->last;
  gboolean has_low = is_reversed ? range->includes_last : !range->excludes_first;
  gboolean has_high = is_reversed ? !range->excludes_first : range->includes_last;
  *walk = (PsCellWalk){
      .table = table,
      .range = range,
      .now_ms = now_ms,
      .from = row_bound(table->id, low, !has_low && low.length > 0),
      .to = row_bound(table->id, high, has_high || high.length == 0),
      .place = g_string_new(NULL),
      .target = g_string_new(NULL),
      .row_buffer = g_string_new(NULL),
      .qualifier_buffer = g_string_new(NULL),
  };
  if (ps_blob_compare(ps_blob_of_string(walk->from), ps_blob_of_string(walk->to)) >= 0) {
    walk->has_started = TRUE; /* and so ended; RocksDB does not expect crossed bounds */
    ps_blob_assign(walk->to, ps_blob_of_string(walk->from));
  }
  ps_live_iterator_open(&walk->iterator, live, ps_blob_of_string(walk->from),
                        ps_blob_of_string(walk->to),
                        ps_cell_range_is_one_row(range) ? PS_LIVE_ONE_GROUP : PS_LIVE_RANGE);
}

gboolean ps_cell_walk_close(PsCellWalk *walk, GError **error) {
  gboolean is_whole = ps_live_iterator_close(&walk->iterator, error) &&
                      (!walk->is_damaged || ps_entry_fail_damaged(walk->table, error));
  GString *strings[] = {walk->from,   walk->to,         walk->place,
                        walk->target, walk->row_buffer, walk->qualifier_buffer};
  for (gsize i = 0; i < G_N_ELEMENTS(strings); i++) g_string_free(strings[i], TRUE);
  ps_masks_clear(&walk->masks);
  return is_whole;
}

static gboolean stop_damaged(PsCellWalk *walk) {
  walk->is_damaged = TRUE;
  walk->iterator.key = (PsBlob){0};
  return FALSE;
}

static inline gboolean is_within(const PsCellWalk *walk, gsize place_length) {
  PsBlob key = walk->iterator.key;
  return key.length > place_length && memcmp(key.bytes, walk->place->str, place_length) == 0;
}

static GString *aim_within(PsCellWalk *walk, gsize place_length) {
  ps_blob_assign(walk->target, (PsBlob){(const guint8 *)walk->place->str, place_length});
  return walk->target;
}

/* Moves forward to the first key at or above the target. */
static void advance(PsCellWalk *walk) {
  PsLiveIterator *iterator = &walk->iterator;
  PsBlob target = ps_blob_of_string(walk->target);
  walk->is_on_found = FALSE;
  for (guint n_steps = 0; iterator->key.bytes != NULL && ps_blob_compare(iterator->key, target) < 0;
       n_steps++) {
    if (n_steps < STEPS_BEFORE_SEEKING)
      ps_live_iterator_next(iterator);
    else
      ps_live_iterator_seek(iterator, target);
  }
}

static void advance_in_family(PsCellWalk *walk, guint8 part) {
  g_string_append_c(aim_within(walk, walk->family_length), (char)part);
  advance(walk);
}

static void advance_to_column(PsCellWalk *walk, PsBlob qualifier) {
  ps_entry_key_add_column(aim_within(walk, walk->family_length), qualifier);
  advance(walk);
}

/* Reads of a time before a marker see what it deleted, if the family keeps that. */
static gboolean is_in_force(const PsCellWalk *walk, const PsEntry *marker) {
  const PsFamilyChoice *choice = walk->found.choice;
  return choice->family->keep_deleted == PS_KEEP_DELETED_NEVER ||
         marker->stamp.timestamp < choice->time.max;
}

static gboolean read_entry(PsCellWalk *walk) {
  return ps_entry_read(walk->iterator.key, ps_live_iterator_value(&walk->iterator), &walk->entry) ||
         stop_damaged(walk);
}

static void start_family(PsCellWalk *walk, const PsFamilyChoice *choice) {
  walk->found.choice = choice;
  walk->found.cell.family = ps_blob_of_text(choice->family->name);
  walk->next_qualifier = 0;
  gint64 ttl_ms = ps_family_ttl_ms(choice->family);
  walk->oldest_alive_ms = ttl_ms != 0 ? walk->now_ms - ttl_ms : 0;
  ps_masks_start_family(&walk->masks);
  while (is_within(walk, walk->family_length) &&
         walk->iterator.key.bytes[walk->family_length] == PS_ENTRY_MARKERS && read_entry(walk)) {
    if (is_in_force(walk, &walk->entry)) ps_masks_add_to_family(&walk->masks, &walk->entry);
    if (walk->masks.family.timestamp > walk->entry.stamp.timestamp)
      advance_in_family(walk, PS_ENTRY_COLUMNS); /* older markers hide nothing more */
    else
      ps_live_iterator_next(&walk->iterator);
  }
}

/* Moves to the next of the chosen families that has an entry in this row. */
static gboolean enter_family(PsCellWalk *walk) {
  while (walk->next_family < walk->range->n_families && is_within(walk, walk->row_length)) {
    const PsFamilyChoice *choice = &walk->range->families[walk->next_family++];
    ps_entry_key_add_family(g_string_truncate(walk->place, walk->row_length), choice->family);
    walk->family_length = walk->place->len;
    if (!is_within(walk, walk->family_length)) advance_in_family(walk, PS_ENTRY_MARKERS);
    if (is_within(walk, walk->family_length)) {
      start_family(walk, choice);
      return TRUE;
    }
  }
  walk->family_length = 0;
  return FALSE;
}

/* From a key in a row that is yet to be walked, to the start of that row or of a further one. */
static gboolean enter_row(PsCellWalk *walk) {
  PsLiveIterator *iterator = &walk->iterator;
  walk->row_length = walk->family_length = walk->next_family = 0;
  walk->is_on_found = FALSE;
  if (iterator->key.bytes == NULL) return FALSE;
  walk->row_length = ps_entry_key_row_length(iterator->key);
  if (walk->row_length == 0) return stop_damaged(walk);
  ps_blob_assign(walk->place, (PsBlob){iterator->key.bytes, walk->row_length});
  if (walk->range->is_reversed && !ps_cell_range_is_one_row(walk->range))
    ps_live_iterator_seek(iterator, ps_blob_of_string(walk->place));
  return TRUE;
}

static void leave_row(PsCellWalk *walk) {
  if (ps_cell_range_is_one_row(walk->range) || walk->is_damaged) {
    walk->iterator.key = (PsBlob){0};
  } else if (walk->range->is_reversed) {
    ps_live_iterator_seek_back(&walk->iterator, ps_cell_walk_row_order(walk));
  } else if (is_within(walk, walk->row_length)) {
    ps_entry_key_pass(aim_within(walk, walk->row_length));
    advance(walk);
  }
}

/* As in HBase, a row with nothing in the chosen families is not shown even to filters. */
static gboolean find_row(PsCellWalk *walk) {
  for (; enter_row(walk); leave_row(walk))
    if (enter_family(walk)) return TRUE;
  return FALSE;
}

gboolean ps_cell_walk_next_row(PsCellWalk *walk) {
  if (walk->row_length > 0)
    leave_row(walk);
  else if (walk->has_started)
    return FALSE;
  else if (walk->range->is_reversed && !ps_cell_range_is_one_row(walk->range))
    ps_live_iterator_seek_back(&walk->iterator, ps_blob_of_string(walk->to));
  else
    ps_live_iterator_seek(&walk->iterator, ps_blob_of_string(walk->from));
  walk->has_started = TRUE;
  return find_row(walk);
}

gboolean ps_cell_walk_skip_to_row(PsCellWalk *walk, PsBlob row) {
  if (walk->row_length == 0) return FALSE;
  GString *target = aim_within(walk, PS_ENTRY_TABLE_BYTES);
  ps_entry_key_add_ended(target, row);
  int order = ps_blob_compare(ps_cell_walk_row_order(walk), ps_blob_of_string(target));
  if (walk->range->is_reversed ? order <= 0 : order >= 0) return TRUE;
  if (ps_cell_range_is_one_row(walk->range)) return ps_cell_walk_next_row(walk);
  if (walk->range->is_reversed) {
    ps_entry_key_pass(target);
    ps_live_iterator_seek_back(&walk->iterator, ps_blob_of_string(target));
  } else {
    advance(walk);
  }
  return find_row(walk);
}

PsBlob ps_cell_walk_row(PsCellWalk *walk) {
  /* @place is rewritten, and may move, as the walk goes through the row. */
  PsBlob ended = {(const guint8 *)walk->place->str + PS_ENTRY_TABLE_BYTES,
                  walk->row_length - PS_ENTRY_TABLE_BYTES};
  PsBlob row = ps_entry_key_unescape(ended, walk->row_buffer);
  if (row.bytes != ended.bytes) return row;
  ps_blob_assign(walk->row_buffer, row);
  return ps_blob_of_string(walk->row_buffer);
}

/* Returns: FALSE, having moved on, if the range does not want the column that the iterator is on.
 */
static gboolean is_chosen(PsCellWalk *walk, PsBlob qualifier) {
  const PsFamilyChoice *choice = walk->found.choice;
  for (; walk->next_qualifier < choice->n_qualifiers; walk->next_qualifier++) {
    PsBlob wanted = choice->qualifiers[walk->next_qualifier];
    int order = ps_blob_compare(qualifier, wanted);
    if (order < 0) advance_to_column(walk, wanted);
    if (order <= 0) return order == 0;
  }
  if (choice->n_qualifiers > 0) walk->family_length = 0;
  return choice->n_qualifiers == 0;
}

static gboolean enter_column(PsCellWalk *walk) {
  PsBlob key = walk->iterator.key;
  gsize start = walk->family_length + 1;
  if (key.length < start + PS_ENTRY_END_BYTES + PS_ENTRY_VERSION_BYTES) return stop_damaged(walk);
  gsize end = key.length - PS_ENTRY_VERSION_BYTES;
  if (G_LIKELY(end < walk->place->allocated_len))
    walk->place->len = end; /* GString's own calls are slow enough to show here */
  else
    g_string_set_size(walk->place, end);
  guint8 *place = (guint8 *)walk->place->str;
  memcpy(place + start - 1, key.bytes + start - 1, end - start + 1);
  walk->found.cell.qualifier =
      ps_entry_key_unescape((PsBlob){place + start, end - start}, walk->qualifier_buffer);
  walk->is_column_over = walk->has_given_column = FALSE;
  ps_masks_start_column(&walk->masks);
  return is_chosen(walk, walk->found.cell.qualifier);
}

/* Whether the entry that was just read is a cell to give. */
static gboolean judge_entry(PsCellWalk *walk) {
  const PsEntry *entry = &walk->entry;
  if (entry->kind != PS_ENTRY_PUT) {
    if (is_in_force(walk, entry)) ps_masks_add_to_column(&walk->masks, entry);
    walk->is_column_over = walk->masks.column.timestamp > entry->stamp.timestamp;
    return FALSE;
  }
  gint64 timestamp = entry->stamp.timestamp;
  PsMask mask = ps_masks_hide(&walk->masks, entry->stamp);
  walk->found.is_expired = timestamp < walk->oldest_alive_ms;
  walk->is_column_over = mask == PS_MASK_OLDER_TOO ||
                         (walk->found.is_expired && walk->found.choice->family->min_versions == 0);
  return !walk->is_column_over && mask == PS_MASK_NONE &&
         ps_last_alive_ms(timestamp, entry->span_ms) >= walk->now_ms;
}

static gboolean is_in_column(const PsCellWalk *walk) {
  gsize length = walk->place->len;
  return length > walk->family_length &&
         walk->iterator.key.length == length + PS_ENTRY_VERSION_BYTES && is_within(walk, length);
}

const PsFoundCell *ps_cell_walk_next_cell(PsCellWalk *walk) {
  if (walk->is_on_found) ps_live_iterator_next(&walk->iterator);
  walk->is_on_found = FALSE;
  for (;;) {
    if (walk->family_length == 0 || !is_within(walk, walk->family_length)) {
      if (!enter_family(walk)) return NULL;
    } else if (is_in_column(walk) ? walk->is_column_over : !enter_column(walk)) {
      if (walk->family_length == 0 || !is_in_column(walk)) continue;
      ps_entry_key_pass(aim_within(walk, walk->place->len));
      advance(walk);
    } else if (read_entry(walk)) {
      if (judge_entry(walk)) break;
      ps_live_iterator_next(&walk->iterator);
    }
  }
  walk->found.cell.value = walk->entry.value;
  walk->found.cell.timestamp = walk->entry.stamp.timestamp;
  walk->found.starts_column = !walk->has_given_column;
  walk->is_on_found = walk->has_given_column = TRUE;
  return &walk->found;
}

void ps_cell_walk_skip_to_column(PsCellWalk *walk, PsBlob qualifier) {
  if (walk->family_length == 0) return;
  if (qualifier.bytes == NULL)
    walk->family_length = 0;
  else if (ps_blob_compare(qualifier, walk->found.cell.qualifier) > 0)
    advance_to_column(walk, qualifier);
}
