#include "storage/cells/ps-family-reader.h"

void ps_family_reader_init(PsFamilyReader *reader, PsLiveIterator *iterator) {
  *reader = (PsFamilyReader){
      .family_key = g_string_new(NULL),
      .packs = g_array_new(FALSE, FALSE, sizeof(PsEntry)),
      .cells = g_array_new(FALSE, FALSE, sizeof(PsPackedCell)),
      .iterator = iterator,
      .pack_bytes = g_string_new(NULL),
      .column = g_string_new(NULL),
      .escaped = g_string_new(NULL),
  };
}

void ps_family_reader_clear(PsFamilyReader *reader) {
  GString *strings[] = {reader->family_key, reader->pack_bytes, reader->column, reader->escaped};
  for (gsize i = 0; i < G_N_ELEMENTS(strings); i++) g_string_free(strings[i], TRUE);
  g_array_unref(reader->packs);
  g_array_unref(reader->cells);
}

static gboolean stop_damaged(PsFamilyReader *reader) {
  reader->is_damaged = TRUE;
  reader->has_stored = FALSE;
  reader->iterator->key = (PsBlob){0};
  return FALSE;
}

/* Looks at where the iterator now is. */
static gboolean read_stored(PsFamilyReader *reader) {
  PsBlob key = reader->iterator->key, family = ps_blob_of_string(reader->family_key);
  reader->has_given_stored = FALSE;
  reader->has_stored = ps_blob_has_prefix(key, family);
  return reader->has_stored &&
         (ps_entry_read((PsBlob){key.bytes + family.length, key.length - family.length},
                        ps_live_iterator_value(reader->iterator), reader->escaped,
                        &reader->stored) ||
          stop_damaged(reader));
}

static gboolean step(PsFamilyReader *reader) {
  ps_live_iterator_next(reader->iterator);
  return read_stored(reader);
}

/* Goes to the family's key, as the caller has lengthened it from @family_length. */
static void advance(PsFamilyReader *reader, gsize family_length) {
  ps_live_iterator_advance(reader->iterator, ps_blob_of_string(reader->family_key));
  g_string_truncate(reader->family_key, family_length);
  read_stored(reader);
}

gboolean ps_family_reader_start(PsFamilyReader *reader) {
  reader->entry.kind = 0;
  reader->packed = NULL;
  if (!read_stored(reader)) advance(reader, reader->family_key->len);
  return reader->has_stored;
}

static gboolean is_same_version(const PsEntry *a, const PsEntry *b) {
  return a->timestamp == b->timestamp && a->kind == b->kind;
}

gboolean ps_family_reader_next_marker(PsFamilyReader *reader) {
  if (reader->has_given_stored) step(reader);
  if (!reader->has_stored || ps_entry_section(reader->stored.kind) != PS_SECTION_MARKERS)
    return FALSE;
  reader->is_overwritten = is_same_version(&reader->entry, &reader->stored);
  reader->entry = reader->stored;
  reader->has_given_stored = TRUE;
  return TRUE;
}

static int compare_qualifiers(gconstpointer a, gconstpointer b) {
  return ps_blob_compare(((const PsPackedCell *)a)->qualifier,
                         ((const PsPackedCell *)b)->qualifier);
}

static int compare_timestamps(gconstpointer a, gconstpointer b) {
  gint64 first = ((const PsEntry *)a)->timestamp, second = ((const PsEntry *)b)->timestamp;
  return (first < second) - (first > second);
}

/* Packs come last written first, and both sorts are stable, so a column's versions end in order. */
static void list_packed_cells(PsFamilyReader *reader) {
  GArray *cells = reader->cells;
  const guint8 *bytes = (const guint8 *)reader->pack_bytes->str;
  for (guint i = 0; i < reader->packs->len; i++) {
    PsEntry *pack = &g_array_index(reader->packs, PsEntry, i);
    pack->value.bytes = bytes;
    bytes += pack->value.length;
  }
  if (reader->packs->len > 1) g_array_sort(reader->packs, compare_timestamps);
  for (guint i = 0; i < reader->packs->len; i++) {
    const PsEntry *pack = &g_array_index(reader->packs, PsEntry, i);
    guint n_cells = cells->len;
    g_array_set_size(cells, n_cells + PS_MAX_PACK_CELLS);
    for (PsBlob rest = pack->value; rest.length > 0 && !reader->is_damaged; n_cells++) {
      PsPackedCell cell = {.pack = i};
      if (n_cells == cells->len || !ps_pack_take(&rest, &cell.qualifier, &cell.value))
        stop_damaged(reader);
      else
        g_array_index(cells, PsPackedCell, n_cells) = cell;
    }
    g_array_set_size(cells, reader->is_damaged ? 0 : n_cells);
  }
  if (reader->packs->len > 1) g_array_sort(cells, compare_qualifiers);
}

static void advance_to_section(PsFamilyReader *reader, PsSection section) {
  if (!reader->has_stored || ps_entry_section(reader->stored.kind) >= section) return;
  g_string_append_c(reader->family_key, (char)section);
  advance(reader, reader->family_key->len - 1);
}

void ps_family_reader_enter_columns(PsFamilyReader *reader) {
  advance_to_section(reader, PS_SECTION_PACKS);
  reader->has_column = FALSE;
  reader->next_cell = 0;
  g_array_set_size(reader->packs, 0);
  g_array_set_size(reader->cells, 0);
  g_string_truncate(reader->pack_bytes, 0);
  for (; reader->has_stored && reader->stored.kind == PS_ENTRY_PACK; step(reader)) {
    g_array_append_val(reader->packs, reader->stored);
    ps_blob_append(reader->pack_bytes, reader->stored.value);
  }
  reader->has_fence = reader->has_stored && reader->stored.kind == PS_ENTRY_FENCE;
  if (reader->has_fence) reader->fence = reader->stored;
  advance_to_section(reader, PS_SECTION_COLUMNS);
  list_packed_cells(reader);
}

static gboolean comes_first(const PsEntry *a, const PsEntry *b) {
  int order = ps_blob_compare(a->qualifier, b->qualifier);
  if (order != 0) return order < 0;
  if (a->timestamp != b->timestamp) return a->timestamp > b->timestamp;
  return a->kind != b->kind ? a->kind < b->kind : a->written > b->written;
}

static void give(PsFamilyReader *reader, const PsEntry *next) {
  PsBlob column = reader->entry.qualifier;
  reader->starts_column = !reader->has_column || !ps_blob_equal(column, next->qualifier);
  reader->is_overwritten = !reader->starts_column && is_same_version(&reader->entry, next);
  reader->has_column = TRUE;
  if (reader->starts_column && reader->packed != NULL) {
    column = next->qualifier;
  } else if (reader->starts_column) {
    ps_blob_assign(reader->column, next->qualifier); /* the iterator's would not last */
    column = ps_blob_of_string(reader->column);
  }
  reader->entry = *next;
  reader->entry.qualifier = column;
}

gboolean ps_family_reader_next(PsFamilyReader *reader) {
  if (reader->has_given_stored) step(reader);
  if (reader->next_cell < reader->cells->len) {
    reader->packed = &g_array_index(reader->cells, PsPackedCell, reader->next_cell);
    PsEntry put = ps_family_reader_unpack(reader, reader->packed);
    if (!reader->has_stored || comes_first(&put, &reader->stored)) {
      reader->next_cell++;
      give(reader, &put);
      return TRUE;
    }
  }
  reader->packed = NULL;
  if (!reader->has_stored) return FALSE;
  reader->has_given_stored = TRUE;
  give(reader, &reader->stored);
  return TRUE;
}

void ps_family_reader_skip(PsFamilyReader *reader, PsBlob qualifier, gboolean is_past) {
  int least_order = is_past ? 1 : 0;
  const PsPackedCell *cells = (const PsPackedCell *)reader->cells->data;
  while (reader->next_cell < reader->cells->len &&
         ps_blob_compare(cells[reader->next_cell].qualifier, qualifier) < least_order)
    reader->next_cell++;
  if (!reader->has_stored || ps_blob_compare(reader->stored.qualifier, qualifier) >= least_order)
    return;
  gsize family_length = reader->family_key->len;
  g_string_append_c(reader->family_key, PS_SECTION_COLUMNS);
  ps_entry_key_add_ended(reader->family_key, qualifier);
  if (is_past) ps_entry_key_pass(reader->family_key);
  advance(reader, family_length);
}
