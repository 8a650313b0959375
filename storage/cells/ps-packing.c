#include "storage/cells/ps-packing.h"

#include <xxhash.h>

#include "storage/cells/ps-family-reader.h"

enum { PACKS_PER_REVIEW = 16, MAX_PACKS = 8 };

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

/* Hashed, or rows that are written in turn could always fall between the looks. */
gboolean ps_packing_is_sampled(guint64 written) {
  return XXH3_64bits(&written, sizeof written) % PACKS_PER_REVIEW == 0;
}

static void unpack(PsFamilyReader *reader, guint64 clock, PsLiveBatch *batch) {
  if (reader->has_fence) ps_entry_delete(batch, reader->family_key, &reader->fence);
  ps_entry_write(batch, reader->family_key, &(PsEntry){PS_ENTRY_FENCE, .written = clock});
  for (guint i = 0; i < reader->packs->len; i++)
    ps_entry_delete(batch, reader->family_key, &g_array_index(reader->packs, PsEntry, i));
  for (guint i = 0; i < reader->cells->len; i++) {
    PsEntry put = ps_family_reader_unpack(reader, &g_array_index(reader->cells, PsPackedCell, i));
    ps_entry_write(batch, reader->family_key, &put);
  }
}

void ps_packing_review(PsLive *live, PsBlob family_key, guint64 clock) {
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
  if (!ps_live_iterator_close(&iterator, NULL) || reader.is_damaged ||
      reader.packs->len <= MAX_PACKS)
    return;
  g_autoptr(PsLiveBatch) batch = ps_live_batch_new();
  unpack(&reader, clock, batch);
  ps_live_write(live, batch, NULL);
}
