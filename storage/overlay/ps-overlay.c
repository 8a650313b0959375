/* Replaying a journal: finding the record that each change means, and killing and adding rows. */
#include "storage/overlay/ps-nested-update.h"
#include "storage/overlay/ps-overlay-private.h"
#include "storage/segment/ps-column-reader.h"

enum { FIRST_SLOTS = 64, LOOK_AHEAD = 4, AHEAD_BYTES = 1024, MERGED_CHUNK_BYTES = 64 << 10 };

/* What one call needs to find records. */
typedef struct {
  PsOverlay *overlay;
  PsPins pins;
  const PsShelf *shelf; /* the last that was wanted */
} Search;

/* Where a record is. */
typedef struct {
  gboolean exists;
  PsKill place;
  guint32 hash, *slot; /* that has its last row, or is free for its first */
} Finding;

static void shelf_free(gpointer data) {
  g_free(((PsShelf *)data)->name);
  g_free(data);
}

static void piece_clear(gpointer data) {
  PsPiece *piece = data;
  g_free(piece->dead);
  g_clear_pointer(&piece->shown, g_bytes_unref);
}

static PsShelf *add_shelf(PsOverlay *overlay, const char *name) {
  PsShelf shelf = {g_strdup(name), overlay->pieces->len, 0,
                   overlay->scope.ranges != NULL &&
                       !ps_ranges_have(overlay->scope.ranges, overlay->edition->schema, name)};
  PsShelf *added = g_memdup2(&shelf, sizeof shelf);
  g_hash_table_insert(overlay->shelves, added->name, added);
  return added;
}

static void add_pieces(PsOverlay *overlay, const PsPartition *partition) {
  PsShelf *shelf = NULL;
  for (guint i = 0; i < partition->slices->len; i++) {
    const PsSlice *slice = &g_array_index(partition->slices, PsSlice, i);
    if (slice->shard != overlay->shard) continue;
    if (shelf == NULL) shelf = add_shelf(overlay, partition->name);
    g_array_append_vals(overlay->pieces, &(PsPiece){*slice, shelf, .shown_slice = *slice}, 1);
    shelf->n_pieces++;
  }
}

PsOverlay *ps_overlay_new(const PsOverlaySource *source, const PsVersion *edition, guint shard,
                          PsReplayScope scope) {
  if (scope.ranges != NULL) g_ptr_array_ref(scope.ranges);
  PsOverlay *overlay = g_atomic_rc_box_new(PsOverlay);
  *overlay = (PsOverlay){
      *source,
      ps_version_ref(edition),
      shard,
      scope,
      .reached_us = edition->live.folded_us,
      .shelves = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, shelf_free),
      .pieces = g_array_new(FALSE, FALSE, sizeof(PsPiece)),
      .rows = g_array_new(FALSE, FALSE, sizeof(PsOverlayRow)),
      .kills = g_array_new(FALSE, FALSE, sizeof(PsKill)),
      .steps = g_array_new(FALSE, FALSE, sizeof(PsStep)),
      .slots = g_new0(guint32, FIRST_SLOTS),
      .n_slots = FIRST_SLOTS,
      .entries = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref),
      .merged = g_string_chunk_new(MERGED_CHUNK_BYTES),
      .runs = ps_runs_new(),
  };
  g_array_set_clear_func(overlay->pieces, piece_clear);
  for (guint i = 0; i < edition->partitions->len; i++)
    add_pieces(overlay, edition->partitions->pdata[i]);
  return overlay;
}

PsOverlay *ps_overlay_ref(PsOverlay *overlay) {
  return g_atomic_rc_box_acquire(overlay);
}

static void overlay_clear(gpointer data) {
  PsOverlay *overlay = data;
  g_ptr_array_unref(overlay->runs);
  g_string_chunk_free(overlay->merged);
  g_ptr_array_unref(overlay->entries);
  g_free(overlay->slots);
  g_array_unref(overlay->steps);
  g_array_unref(overlay->kills);
  g_array_unref(overlay->rows);
  g_array_unref(overlay->pieces);
  g_hash_table_unref(overlay->shelves);
  g_clear_error(&overlay->failure);
  g_clear_pointer(&overlay->scope.ranges, g_ptr_array_unref);
  ps_version_unref(overlay->edition);
}

void ps_overlay_unref(PsOverlay *overlay) {
  g_atomic_rc_box_release_full(overlay, overlay_clear);
}

static Search search_in(PsOverlay *overlay) {
  return (Search){overlay, ps_pins_init(overlay->source.store->cache), NULL};
}

static void search_clear(Search *search) {
  for (guint32 i = 0; i < search->overlay->pieces->len; i++)
    ps_overlay_piece(search->overlay, i)->keys = NULL;
  ps_pins_clear(&search->pins);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Search, search_clear)

static const PsShelf *find_shelf(Search *search, const char *name) {
  if (search->shelf == NULL || strcmp(search->shelf->name, name) != 0)
    search->shelf = g_hash_table_lookup(search->overlay->shelves, name);
  if (search->shelf == NULL) search->shelf = add_shelf(search->overlay, name);
  return search->shelf;
}

/* Returns: FALSE on failure. */
static gboolean open_piece(Search *search, PsPiece *piece) {
  PsDatabase *database = ps_overlay_database(search->overlay);
  const PsSegment *segment = ps_segment_get(database, piece->slice.segment, &search->pins);
  if (segment != NULL && piece->dead == NULL && piece->slice.n_dead > 0) {
    const guint64 *stored = ps_slice_dead(&piece->slice, database, &search->pins);
    if (stored == NULL) return FALSE;
    piece->dead = g_memdup2(stored, ps_slice_n_words(&piece->slice) * sizeof *stored);
  }
  if (segment != NULL)
    piece->keys = ps_key_index_get(segment, search->overlay->edition->schema, &search->pins);
  return piece->keys != NULL;
}

static gboolean piece_has(Search *search, PsPiece *piece, const PsRowChange *change,
                          guint32 *position) {
  PsSegmentRange range = {NULL, piece->slice.start, piece->slice.n_records};
  return (piece->keys != NULL || open_piece(search, piece)) &&
         ps_key_index_find(piece->keys, &range, change->key, change->key_bytes, position);
}

static void find_stored(Search *search, const PsRowChange *change, Finding *finding) {
  const PsShelf *shelf = search->shelf;
  for (guint32 i = shelf->first_piece; i < shelf->first_piece + shelf->n_pieces; i++) {
    PsPiece *piece = ps_overlay_piece(search->overlay, i);
    guint32 position;
    if (!piece_has(search, piece, change, &position) ||
        (piece->dead != NULL && ps_slice_is_dead(&piece->slice, piece->dead, position)))
      continue;
    finding->exists = TRUE;
    finding->place = (PsKill){i, position};
    return;
  }
}

static guint32 hash_on(const PsShelf *shelf, guint64 key_hash) {
  return (guint32)ps_mix_bits(key_hash + (guintptr)shelf);
}

/* Each table that a search probes is in another part of memory. */
static void expect(Search *search, const PsRowChange *change, gboolean is_imminent) {
  const PsOverlay *overlay = search->overlay;
  const PsShelf *shelf = find_shelf(search, change->partition);
  guint64 key_hash = XXH3_64bits(change->key, change->key_bytes);
  __builtin_prefetch(&overlay->slots[hash_on(shelf, key_hash) & (overlay->n_slots - 1)]);
  for (guint32 i = 0; i < shelf->n_pieces; i++) {
    const PsPiece *piece = ps_overlay_piece(overlay, shelf->first_piece + i);
    if (piece->keys != NULL)
      ps_key_index_expect(piece->keys, &(PsSegmentRange){.start = piece->slice.start}, key_hash,
                          is_imminent);
  }
}

/* Once a record has had a row, what was stored of it is dead. */
static Finding find(Search *search, const PsRowChange *change) {
  const PsOverlay *overlay = search->overlay;
  const PsShelf *shelf = find_shelf(search, change->partition);
  Finding finding = {.hash = hash_on(shelf, XXH3_64bits(change->key, change->key_bytes))};
  for (guint32 at = finding.hash;
       *(finding.slot = &overlay->slots[at & (overlay->n_slots - 1)]) != 0; at++) {
    const PsOverlayRow *row = ps_overlay_row(overlay, *finding.slot - 1);
    if (row->hash != finding.hash || row->shelf != shelf || row->key_bytes != change->key_bytes ||
        memcmp(row->key, change->key, row->key_bytes) != 0)
      continue;
    finding.exists = row->killed_by == G_MAXUINT32;
    finding.place = (PsKill){PS_NO_PIECE, *finding.slot - 1};
    return finding;
  }
  find_stored(search, change, &finding);
  return finding;
}

static void add_slots(PsOverlay *overlay) {
  g_autofree guint32 *old = overlay->slots;
  guint32 n_old = overlay->n_slots;
  overlay->slots = g_new0(guint32, overlay->n_slots *= 4);
  for (guint32 i = 0; i < n_old; i++) {
    if (old[i] == 0) continue;
    guint32 at = ps_overlay_row(overlay, old[i] - 1)->hash;
    while (overlay->slots[at & (overlay->n_slots - 1)] != 0) at++;
    overlay->slots[at & (overlay->n_slots - 1)] = old[i];
  }
}

static void kill_at(PsOverlay *overlay, PsKill place) {
  g_array_append_val(overlay->kills, place);
  if (place.piece == PS_NO_PIECE) {
    ps_overlay_row(overlay, place.position)->killed_by = overlay->kills->len;
    return;
  }
  PsPiece *piece = ps_overlay_piece(overlay, place.piece);
  if (piece->dead == NULL) piece->dead = g_new0(guint64, ps_slice_n_words(&piece->slice));
  ps_bits_set(piece->dead, place.position - ps_slice_first_word(&piece->slice) * 64);
}

static void add_row(const Search *search, const PsRowChange *change, const Finding *finding) {
  PsOverlay *overlay = search->overlay;
  PsOverlayRow row = {search->shelf,
                      change->key,
                      change->cells.next,
                      change->key_bytes,
                      (guint32)change->cells.n_left,
                      finding->hash,
                      G_MAXUINT32};
  g_array_append_val(overlay->rows, row);
  overlay->n_records += *finding->slot == 0;
  *finding->slot = overlay->rows->len;
  if (2 * overlay->n_records > overlay->n_slots) add_slots(overlay);
}

static gboolean names_column(PsReader cells, guint32 column) {
  for (PsRowCell cell; ps_row_take_cell(&cells, &cell);)
    if (cell.column == column) return TRUE;
  return FALSE;
}

static void keep_cells_of_row(const PsOverlayRow *row, PsReader changed, GString *cells) {
  PsReader old = {row->cells, row->cell_bytes, FALSE};
  for (PsRowCell cell; ps_row_take_cell(&old, &cell);)
    if (cell.type.kind != PS_NULL && !names_column(changed, cell.column))
      ps_row_put_cell(cells, cell);
}

static void keep_stored_cells(Search *search, PsKill place, PsReader changed, GString *cells) {
  PsPins *pins = &search->pins;
  const PsOverlay *overlay = search->overlay;
  guint mark = ps_pins_mark(pins);
  const PsSegment *segment = ps_segment_get(
      ps_overlay_database(overlay), ps_overlay_piece(overlay, place.piece)->slice.segment, pins);
  for (guint32 i = 0; segment != NULL && i < segment->header.n_columns; i++) {
    const PsColumn *column =
        ps_schema_column(overlay->edition->schema, segment->header.columns[i].id);
    if (column == NULL || names_column(changed, column->id)) continue;
    PsColumnReader reader = ps_column_reader_init(segment, column, pins);
    guint32 n_values = ps_column_reader_seek(&reader, place.position);
    for (guint32 k = 0; k < n_values; k++)
      ps_row_put_cell(cells,
                      (PsRowCell){column->id, column->type, ps_column_reader_datum(&reader, k)});
  }
  ps_pins_release(pins, mark);
}

static void keep_cells(Search *search, PsKill place, PsReader changed, GString *cells) {
  if (place.piece == PS_NO_PIECE)
    keep_cells_of_row(ps_overlay_row(search->overlay, place.position), changed, cells);
  else
    keep_stored_cells(search, place, changed, cells);
}

static void keep_nested_cells(Search *search, PsKill place, PsReader changed, GString *cells) {
  g_autoptr(GString) old = g_string_new(NULL);
  keep_cells(search, place, (PsReader){0}, old);
  ps_nested_update_keep(search->overlay->edition->schema, ps_reader_of_string(old), changed, cells);
}

/* Gives @change, an update of the record at @place, the cells that it leaves as they are. */
static void complete(Search *search, PsKill place, PsRowChange *change) {
  PsOverlay *overlay = search->overlay;
  g_autoptr(GString) cells =
      g_string_new_len((const char *)change->cells.next, (gssize)change->cells.n_left);
  gboolean has_groups = overlay->edition->schema->groups->len > 0;
  (has_groups ? keep_nested_cells : keep_cells)(search, place, change->cells, cells);
  overlay->weight += cells->len;
  change->cells = (PsReader){
      (const guint8 *)g_string_chunk_insert_len(overlay->merged, cells->str, (gssize)cells->len),
      cells->len, FALSE};
}

static gboolean is_in_scope(Search *search, const PsRowChange *change) {
  const PsShelf *shelf = find_shelf(search, change->partition);
  guint64 serial = search->overlay->scope.serial;
  if (shelf->is_passed_over || serial == 0) return !shelf->is_passed_over;
  for (guint32 i = 0, position; i < shelf->n_pieces; i++) {
    PsPiece *piece = ps_overlay_piece(search->overlay, shelf->first_piece + i);
    if (ps_slice_serial(&piece->slice) == serial && piece_has(search, piece, change, &position))
      return TRUE;
  }
  return FALSE;
}

static void replay_change(Search *search, PsRowChange *change) {
  if (!is_in_scope(search, change)) return;
  Finding finding = find(search, change);
  if (change->verb == PS_VERB_UPDATE && !finding.exists) return;
  if (change->verb == PS_VERB_UPDATE) complete(search, finding.place, change);
  if (finding.exists) kill_at(search->overlay, finding.place);
  if (change->verb != PS_VERB_DELETE) add_row(search, change, &finding);
}

/* Takes changes from @ahead until that is some way past @changes. */
static void look_ahead(Search *search, const PsReader *changes, PsReader *ahead,
                       gboolean is_imminent) {
  gsize n_bytes = is_imminent ? AHEAD_BYTES : 2 * AHEAD_BYTES;
  for (PsRowChange coming;
       ahead->n_left + n_bytes > changes->n_left && ps_row_change_take(ahead, &coming);)
    expect(search, &coming, is_imminent);
}

static gboolean replay(PsOverlay *overlay, PsReader entries, GError **error) {
  g_auto(Search) search = search_in(overlay);
  PsEntryHead head;
  for (PsReader changes; search.pins.error == NULL && ps_entries_take(&entries, &head, &changes);) {
    overlay->weight += changes.n_left + PS_CHANGE_WEIGHT;
    PsReader far = changes, near = changes;
    for (PsRowChange change; ps_row_change_take(&changes, &change);) {
      look_ahead(&search, &changes, &far, FALSE);
      look_ahead(&search, &changes, &near, TRUE);
      replay_change(&search, &change);
      overlay->weight += PS_CHANGE_WEIGHT;
    }
    entries.failed |= changes.failed;
    if (entries.failed) break;
    PsStep step = {head.position_us, overlay->rows->len, overlay->kills->len};
    g_array_append_val(overlay->steps, step);
    overlay->reached_us = head.position_us;
  }
  return ps_pins_check(&search.pins, error) &&
         (!entries.failed ||
          ps_fail(error, PS_ERROR_CORRUPT,
                  "the journal of shard %u is damaged; restore it from a backup", overlay->shard));
}

static gboolean check_history(const PsOverlay *overlay, const PsJournalHead *head, GError **error) {
  if (head->trimmed_us > overlay->reached_us)
    return ps_fail(
        error, PS_ERROR_NOT_FOUND,
        "the writes since that state of the table are older than its retention, and are "
        "gone, so only a later state will do; `promsel alter --retention` keeps more from now on");
  return head->purge <= overlay->edition->live.purge || head->purge_us <= overlay->reached_us ||
         ps_fail(error, PS_ERROR_CONFLICT, "records were purged meanwhile; try again");
}

static gboolean advance_once(PsOverlay *overlay, gint64 position_us, gboolean reads_past,
                             GError **error) {
  if (reads_past && overlay->weight > overlay->source.most_weight)
    return ps_fail(error, PS_ERROR_LIMIT,
                   "too many writes lie between that moment and the last state that is stored "
                   "before it; read as of a version or another time, or raise --write-memory");
  PsJournalHead head;
  g_autoptr(GBytes) entries =
      ps_journals_read_entries(overlay->source.journals, overlay->edition->table_id, overlay->shard,
                               overlay->reached_us, position_us, &head, error);
  if (entries == NULL || !check_history(overlay, &head, error)) return FALSE;
  if (g_bytes_get_size(entries) == 0) {
    overlay->reached_us = position_us;
    return TRUE;
  }
  g_ptr_array_add(overlay->entries, g_bytes_ref(entries));
  overlay->active_us = g_get_monotonic_time();
  return replay(overlay, ps_reader_of_bytes(entries), &overlay->failure);
}

gboolean ps_overlay_advance(PsOverlay *overlay, gint64 position_us, gboolean reads_past,
                            GError **error) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&overlay->lock);
  while (overlay->failure == NULL && overlay->reached_us < position_us)
    if (!advance_once(overlay, position_us, reads_past, error) && overlay->failure == NULL)
      return FALSE;
  if (overlay->failure != NULL) g_propagate_error(error, g_error_copy(overlay->failure));
  return overlay->failure == NULL;
}

guint64 ps_overlay_weight(PsOverlay *overlay) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&overlay->lock);
  return overlay->weight;
}

gboolean ps_overlay_has_failed(PsOverlay *overlay) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&overlay->lock);
  return overlay->failure != NULL;
}

static gsize measure(Search *search, const PsRowChange *change, GString *scratch) {
  Finding finding = find(search, change);
  if (!finding.exists || change->verb == PS_VERB_UPSERT || change->verb == PS_VERB_DELETE)
    return (gsize)finding.exists;
  if (finding.place.piece == PS_NO_PIECE)
    return ps_overlay_row(search->overlay, finding.place.position)->cell_bytes + (gsize)1;
  keep_stored_cells(search, finding.place, (PsReader){0}, g_string_truncate(scratch, 0));
  return scratch->len + 1;
}

gboolean ps_overlay_look_up(PsOverlay *overlay, const PsRowChange *changes, guint n_changes,
                            gsize *sizes, GError **error) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&overlay->lock);
  g_auto(Search) search = search_in(overlay);
  g_autoptr(GString) scratch = g_string_new(NULL);
  for (guint i = 0; i < n_changes && search.pins.error == NULL; i++) {
    if (i + 2 * LOOK_AHEAD < n_changes) expect(&search, &changes[i + 2 * LOOK_AHEAD], FALSE);
    if (i + LOOK_AHEAD < n_changes) expect(&search, &changes[i + LOOK_AHEAD], TRUE);
    sizes[i] = measure(&search, &changes[i], scratch);
  }
  return ps_pins_check(&search.pins, error);
}

PsStep ps_overlay_step_at(const PsOverlay *overlay, gint64 position_us) {
  guint from = 0, to = overlay->steps->len;
  while (from < to) {
    guint middle = from + (to - from) / 2;
    if (g_array_index(overlay->steps, PsStep, middle).position_us <= position_us)
      from = middle + 1;
    else
      to = middle;
  }
  return from > 0 ? g_array_index(overlay->steps, PsStep, from - 1) : (PsStep){0};
}

gboolean ps_overlay_draft_rows(const PsOverlayRow *rows, guint32 n_rows, PsSegmentDraft *draft,
                               GError **error) {
  enum { LINE_BYTES = 64, MOST_PREFETCHED_BYTES = 512 };
  for (guint32 i = 0; i < n_rows; i++) {
    const PsOverlayRow *row = &rows[i], *coming = &rows[MIN(i + LOOK_AHEAD, n_rows - 1)];
    for (guint32 at = 0; at < MIN(coming->cell_bytes, MOST_PREFETCHED_BYTES); at += LINE_BYTES)
      __builtin_prefetch(coming->cells + at);
    const PsColumn *unfit;
    if (!ps_segment_draft_add_row(draft, (PsReader){row->cells, row->cell_bytes, FALSE}, &unfit) &&
        row->killed_by == G_MAXUINT32)
      return ps_fail(error, PS_ERROR_REFUSED,
                     "column \"%s\" cannot become %s, because a value that has been written to it "
                     "online would lose digits; correct that record, or leave the column as it is",
                     unfit->name, ps_type_name(unfit->type));
  }
  return TRUE;
}

gboolean ps_overlay_view(PsOverlay *overlay, gint64 position_us, PsSliceFunc visit, gpointer data,
                         GPtrArray *held, GError **error) {
  g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&overlay->lock);
  PsStep step = ps_overlay_step_at(overlay, position_us);
  if (!ps_overlay_show_kills(overlay, step.n_kills, error)) return FALSE;
  for (guint32 i = 0; i < overlay->pieces->len; i++) {
    const PsPiece *piece = ps_overlay_piece(overlay, i);
    visit(piece->shelf->name, &piece->shown_slice, data);
    if (piece->shown != NULL) g_ptr_array_add(held, g_bytes_ref(piece->shown));
  }
  return ps_overlay_view_rows(overlay, step, visit, data, held, error);
}
