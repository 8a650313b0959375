#include "storage/cells/ps-packing.h"

#include <xxhash.h>

enum { PACKS_PER_CHANCE_REVIEW = 256, MAX_PACKS = 8 };

static int compare_edits(gconstpointer a, gconstpointer b, G_GNUC_UNUSED gpointer data) {
  return ps_cell_compare_columns(&(*(const PsEdit *const *)a)->cell,
                                 &(*(const PsEdit *const *)b)->cell);
}

void ps_packing_sort(const PsEdit **edits, guint n_edits) {
  guint n_sorted = 1;
  while (n_sorted < n_edits && compare_edits(&edits[n_sorted - 1], &edits[n_sorted], NULL) <= 0)
    n_sorted++;
  if (n_sorted < n_edits)
    g_qsort_with_data(edits, (gint)n_edits, sizeof(const PsEdit *), compare_edits, NULL);
}

gboolean ps_packing_fill(const PsEdit *const *edits, guint n_edits, GString *pack) {
  if (n_edits < 2 || n_edits > PS_MAX_PACK_CELLS) return FALSE;
  gsize n_bytes = 0;
  for (guint i = 0; i < n_edits; i++) {
    const PsEdit *edit = edits[i];
    n_bytes += edit->cell.qualifier.length + edit->cell.value.length;
    if (edit->kind != PS_EDIT_PUT || edit->cell.timestamp != edits[0]->cell.timestamp ||
        edit->ttl_ms != edits[0]->ttl_ms || n_bytes > PS_MAX_PACK_BYTES)
      return FALSE;
  }
  g_string_truncate(pack, 0);
  for (guint i = 0; i < n_edits; i++) {
    const PsCell *cell = &edits[i]->cell;
    if (i + 1 == n_edits || !ps_blob_equal(cell->qualifier, edits[i + 1]->cell.qualifier))
      ps_pack_add(pack, cell->qualifier, cell->value);
  }
  return TRUE;
}

gboolean ps_packing_count(PsPackTally *tally, PsBlob family_key, guint64 written) {
  guint64 hash = XXH3_64bits(family_key.bytes, family_key.length);
  struct PsPackSlot *slot = &tally->slots[hash % G_N_ELEMENTS(tally->slots)];
  guint16 owner = (guint16)(hash >> 48);
  slot->n_packs = slot->owner == owner ? slot->n_packs % (MAX_PACKS + 1) + 1 : 1;
  slot->owner = owner;
  /* Hashed, or rows that are written in turn could always fall between the chances. */
  return slot->n_packs > MAX_PACKS ||
         XXH3_64bits(&written, sizeof written) % PACKS_PER_CHANCE_REVIEW == 0;
}

gboolean ps_packing_draw(guint64 written) {
  return XXH3_64bits(&written, sizeof written) % MAX_PACKS == 0;
}

static void break_up(PsFamilyReader *reader, PsLiveBatch *batch) {
  PsEntry fence = {.kind = PS_ENTRY_FENCE};
  for (guint i = 0; i < reader->packs->len; i++) {
    const PsEntry *pack = &g_array_index(reader->packs, PsEntry, i);
    fence.written = MAX(fence.written, pack->written);
    ps_entry_delete(batch, reader->family_key, pack);
  }
  if (reader->has_fence) ps_entry_delete(batch, reader->family_key, &reader->fence);
  ps_entry_write(batch, reader->family_key, &fence);
  for (guint i = 0; i < reader->cells->len; i++) {
    const PsPackedCell *cell = &g_array_index(reader->cells, PsPackedCell, i);
    PsEntry put = ps_family_reader_unpack(reader, cell);
    if (!cell->is_dead) ps_entry_write(batch, reader->family_key, &put);
  }
}

static void rewrite_pack(PsFamilyReader *reader, guint number, PsLiveBatch *batch) {
  g_autoptr(GString) alive = g_string_new(NULL);
  for (guint i = 0; i < reader->cells->len; i++) {
    const PsPackedCell *cell = &g_array_index(reader->cells, PsPackedCell, i);
    if (cell->pack == number && !cell->is_dead) ps_pack_add(alive, cell->qualifier, cell->value);
  }
  PsEntry pack = g_array_index(reader->packs, PsEntry, number);
  pack.value = ps_blob_of_string(alive);
  ps_entry_write(batch, reader->family_key, &pack);
}

void ps_packing_tidy(PsFamilyReader *reader, PsLiveBatch *batch) {
  enum { HAS_LIVING = 1, HAS_DEAD = 2 };
  g_autofree guint8 *states = g_new0(guint8, reader->packs->len + 1);
  guint n_left = 0;
  for (guint i = 0; i < reader->cells->len; i++) {
    const PsPackedCell *cell = &g_array_index(reader->cells, PsPackedCell, i);
    n_left += !cell->is_dead && !(states[cell->pack] & HAS_LIVING);
    states[cell->pack] |= cell->is_dead ? HAS_DEAD : HAS_LIVING;
  }
  if (n_left > MAX_PACKS) {
    break_up(reader, batch);
    return;
  }
  for (guint i = 0; i < reader->packs->len; i++) {
    if (states[i] == HAS_DEAD)
      ps_entry_delete(batch, reader->family_key, &g_array_index(reader->packs, PsEntry, i));
    else if (states[i] & HAS_DEAD)
      rewrite_pack(reader, i, batch);
  }
}

void ps_packing_review(PsLive *live, PsBlob family_key, PsLiveBatch *batch) {
  g_autoptr(GString) end = g_string_new(NULL);
  ps_blob_append(end, family_key);
  g_string_append_c(end, PS_SECTION_COLUMNS);
  PsLiveIterator iterator;
  ps_live_iterator_open(&iterator, live, family_key, ps_blob_of_string(end), PS_LIVE_ONE_GROUP);
  ps_live_iterator_seek(&iterator, family_key);
  g_auto(PsFamilyReader) reader;
  ps_family_reader_init(&reader, &iterator);
  ps_blob_assign(reader.family_key, family_key);
  ps_family_reader_start(&reader);
  ps_family_reader_enter_columns(&reader);
  if (ps_live_iterator_close(&iterator, NULL) && !reader.is_damaged)
    ps_packing_tidy(&reader, batch);
}
