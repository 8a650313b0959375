#include "storage/cells/ps-cell-walk.h"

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
      .is_one_row = ps_cell_range_is_one_row(range),
      .from = row_bound(table->id, low, !has_low && low.length > 0),
      .to = row_bound(table->id, high, has_high || high.length == 0),
      .row_buffer = g_string_new(NULL),
  };
  if (ps_blob_compare(ps_blob_of_string(walk->from), ps_blob_of_string(walk->to)) >= 0) {
    walk->has_started = TRUE; /* and so ended; RocksDB does not expect crossed bounds */
    ps_blob_assign(walk->to, ps_blob_of_string(walk->from));
  }
  ps_live_iterator_open(&walk->iterator, live, ps_blob_of_string(walk->from),
                        ps_blob_of_string(walk->to),
                        walk->is_one_row ? PS_LIVE_ONE_GROUP : PS_LIVE_RANGE);
  ps_family_reader_init(&walk->family, &walk->iterator);
}

gboolean ps_cell_walk_close(PsCellWalk *walk, GError **error) {
  gboolean is_whole = ps_live_iterator_close(&walk->iterator, error) &&
                      (!walk->family.is_damaged || ps_entry_fail_damaged(walk->table, error));
  g_string_free(walk->from, TRUE);
  g_string_free(walk->to, TRUE);
  g_string_free(walk->row_buffer, TRUE);
  ps_family_reader_clear(&walk->family);
  ps_masks_clear(&walk->masks);
  return is_whole;
}

/* Notes a marker, unless the family keeps what it deleted and the read is of a time before it.
 * Returns: whether older ones could still hide more. */
static gboolean heed_marker(PsCellWalk *walk) {
  const PsEntry *marker = &walk->family.entry;
  const PsFamilyChoice *choice = walk->found.choice;
  if (!walk->family.is_overwritten && (choice->family->keep_deleted == PS_KEEP_DELETED_NEVER ||
                                       marker->timestamp < choice->time.max))
    ps_masks_add(&walk->masks, marker);
  return MAX(walk->masks.family.timestamp, walk->masks.column.timestamp) <= marker->timestamp;
}

static void start_family(PsCellWalk *walk, const PsFamilyChoice *choice) {
  walk->found.choice = choice;
  walk->found.cell.family = ps_blob_of_text(choice->family->name);
  walk->next_qualifier = 0;
  gint64 ttl_ms = ps_family_ttl_ms(choice->family);
  walk->oldest_alive_ms = ttl_ms != 0 ? walk->now_ms - ttl_ms : 0;
  ps_masks_start_family(&walk->masks);
  while (ps_family_reader_next_marker(&walk->family) && heed_marker(walk)) continue;
  ps_family_reader_enter_columns(&walk->family);
}

static gboolean is_in_row(const PsCellWalk *walk) {
  return ps_blob_has_prefix(walk->iterator.key, ps_cell_walk_row_order(walk));
}

/* Moves to the next of the chosen families that has an entry in this row. */
static gboolean enter_family(PsCellWalk *walk) {
  walk->is_in_family = FALSE;
  while (!walk->is_in_family && walk->next_family < walk->range->n_families && is_in_row(walk)) {
    const PsFamilyChoice *choice = &walk->range->families[walk->next_family++];
    ps_entry_key_add_family(g_string_truncate(walk->family.family_key, walk->row_length),
                            choice->family);
    walk->is_in_family = ps_family_reader_start(&walk->family);
    if (walk->is_in_family) start_family(walk, choice);
  }
  return walk->is_in_family;
}

/* From a key in a row that is yet to be walked, to the start of that row. */
static gboolean enter_row(PsCellWalk *walk) {
  PsLiveIterator *iterator = &walk->iterator;
  walk->next_family = 0;
  walk->row_length = iterator->key.bytes != NULL ? ps_entry_key_row_length(iterator->key) : 0;
  if (walk->row_length == 0) {
    walk->family.is_damaged |= iterator->key.bytes != NULL;
    return FALSE;
  }
  ps_blob_assign(walk->family.family_key, (PsBlob){iterator->key.bytes, walk->row_length});
  if (walk->range->is_reversed && !walk->is_one_row)
    ps_live_iterator_seek(iterator, ps_cell_walk_row_order(walk));
  return TRUE;
}

static void leave_row(PsCellWalk *walk) {
  if (walk->is_one_row || walk->family.is_damaged) {
    walk->iterator.key = (PsBlob){0};
  } else if (walk->range->is_reversed) {
    ps_live_iterator_seek_back(&walk->iterator, ps_cell_walk_row_order(walk));
  } else if (is_in_row(walk)) {
    GString *past = g_string_truncate(walk->family.family_key, walk->row_length);
    ps_entry_key_pass(past);
    ps_live_iterator_advance(&walk->iterator, ps_blob_of_string(past));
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
  else if (walk->range->is_reversed && !walk->is_one_row)
    ps_live_iterator_seek_back(&walk->iterator, ps_blob_of_string(walk->to));
  else
    ps_live_iterator_seek(&walk->iterator, ps_blob_of_string(walk->from));
  walk->has_started = TRUE;
  return find_row(walk);
}

gboolean ps_cell_walk_skip_to_row(PsCellWalk *walk, PsBlob row) {
  if (walk->row_length == 0) return FALSE;
  gboolean is_reversed = walk->range->is_reversed;
  g_autoptr(GString) target = row_bound(walk->table->id, row, is_reversed && row.length > 0);
  int order = ps_blob_compare(ps_cell_walk_row_order(walk), ps_blob_of_string(target));
  if (is_reversed ? order <= 0 : order >= 0) return TRUE;
  if (walk->is_one_row || walk->family.is_damaged) return ps_cell_walk_next_row(walk);
  if (is_reversed)
    ps_live_iterator_seek_back(&walk->iterator, ps_blob_of_string(target));
  else
    ps_live_iterator_advance(&walk->iterator, ps_blob_of_string(target));
  return find_row(walk);
}

PsBlob ps_cell_walk_row(PsCellWalk *walk) {
  PsBlob key = ps_cell_walk_row_order(walk);
  PsBlob ended = {key.bytes + PS_ENTRY_TABLE_BYTES, key.length - PS_ENTRY_TABLE_BYTES};
  PsBlob row = ps_entry_key_unescape(ended, walk->row_buffer);
  if (row.bytes != ended.bytes) return row;
  ps_blob_assign(walk->row_buffer, row); /* the family's key may move as it grows */
  return ps_blob_of_string(walk->row_buffer);
}

/* Returns: FALSE, having moved on, if the range does not want the column that has just begun. */
static gboolean enter_column(PsCellWalk *walk) {
  const PsFamilyChoice *choice = walk->found.choice;
  walk->has_given_column = FALSE;
  ps_masks_start_column(&walk->masks);
  for (; walk->next_qualifier < choice->n_qualifiers; walk->next_qualifier++) {
    PsBlob wanted = choice->qualifiers[walk->next_qualifier];
    int order = ps_blob_compare(walk->family.entry.qualifier, wanted);
    if (order < 0) ps_family_reader_skip(&walk->family, wanted, FALSE);
    if (order <= 0) return order == 0;
  }
  return walk->is_in_family = choice->n_qualifiers == 0;
}

/* Whether the entry that was just read is a cell to give. */
static gboolean judge_entry(PsCellWalk *walk) {
  const PsEntry *entry = &walk->family.entry;
  if (entry->kind != PS_ENTRY_PUT) {
    if (!heed_marker(walk)) ps_cell_walk_skip_column(walk);
    return FALSE;
  }
  if (walk->family.is_overwritten) return FALSE;
  PsMask mask = ps_masks_hide(&walk->masks, entry);
  walk->found.is_expired = entry->timestamp < walk->oldest_alive_ms;
  if (mask == PS_MASK_OLDER_TOO ||
      (walk->found.is_expired && walk->found.choice->family->min_versions == 0)) {
    ps_cell_walk_skip_column(walk);
    return FALSE;
  }
  return mask == PS_MASK_NONE && ps_last_alive_ms(entry->timestamp, entry->ttl_ms) >= walk->now_ms;
}

const PsFoundCell *ps_cell_walk_next_cell(PsCellWalk *walk) {
  for (;;) {
    if (!walk->is_in_family || !ps_family_reader_next(&walk->family)) {
      if (!enter_family(walk)) return NULL;
    } else if ((!walk->family.starts_column || enter_column(walk)) && judge_entry(walk)) {
      break;
    }
  }
  const PsEntry *entry = &walk->family.entry;
  walk->found.cell.qualifier = entry->qualifier;
  walk->found.cell.value = entry->value;
  walk->found.cell.timestamp = entry->timestamp;
  walk->found.starts_column = !walk->has_given_column;
  walk->has_given_column = TRUE;
  return &walk->found;
}

void ps_cell_walk_skip_to_column(PsCellWalk *walk, PsBlob qualifier) {
  if (qualifier.bytes == NULL)
    walk->is_in_family = FALSE;
  else
    ps_family_reader_skip(&walk->family, qualifier, FALSE);
}
