/* A view's pages and chunks, as a PsCellCursor. Every column has one version. */
#include "server/coordinator/ps-view-private.h"

typedef struct {
  PsCellCursor cursor;
  PsViewCall call;
  PsViewScan *scan;
  PsCellRange walk; /* what is left of the range */
  GString *first;   /* the walk's, once it has moved */
  gboolean has_ended;
  GError *error;

  const PsViewRow *row;
  guint family;         /* among the range's choices */
  guint32 next_text;    /* on the page */
  PsViewChunks *chunks; /* nullable; of that family */
  GString *least;       /* no qualifier below it is wanted of them */
  gsize n_chunk_bytes;  /* given of the row, which the reader holds whole */
  PsFoundCell found;
} Cursor;

static gboolean has_chunks(const PsFamilyChoice *choice) {
  return g_str_equal(choice->family->name, PS_INDEX_FAMILY) ||
         g_str_equal(choice->family->name, PS_DATA_FAMILY);
}

static void enter_family(Cursor *self, guint family) {
  self->family = family;
  g_clear_pointer(&self->chunks, ps_view_chunks_free);
  g_string_truncate(self->least, 0);
}

static void move_first(Cursor *self, PsBlob row, gboolean is_excluded) {
  ps_blob_assign(self->first, row);
  self->walk.first = ps_blob_of_string(self->first);
  self->walk.excludes_first = is_excluded;
}

static const PsViewRow *find_first_row(Cursor *self) {
  if (!ps_view_scan_begin(self->scan, &self->walk, &self->error)) return NULL;
  for (guint i = 0; i < self->walk.n_families; i++) {
    const PsFamilyChoice *choice = &self->walk.families[i];
    if (!has_chunks(choice) && ps_view_scan_shows(self->scan, &self->walk, choice))
      self->call.texts = choice;
  }
  return ps_view_scan_seek(self->scan, &self->call, &self->walk, &self->error);
}

static const PsViewRow *find_next_row(Cursor *self) {
  const PsViewRow *row = ps_view_page_step(self->scan->page, self->row, self->walk.is_reversed);
  if (row != NULL && ps_range_place(&self->walk, ps_blob_of_text(row->key)) >= 0) return row;
  PsBlob passed = ps_blob_of_text(self->row->key);
  if (ps_range_place(&self->walk, passed) >= 0) move_first(self, passed, TRUE);
  return ps_view_scan_seek(self->scan, &self->call, &self->walk, &self->error);
}

static PsBlob next_row(PsCellCursor *cursor) {
  Cursor *self = (Cursor *)cursor;
  if (self->has_ended || self->error != NULL) return (PsBlob){0};
  enter_family(self, 0);
  self->row = self->row == NULL ? find_first_row(self) : find_next_row(self);
  PsBlob key = self->row != NULL ? ps_blob_of_text(self->row->key) : (PsBlob){0};
  self->has_ended = self->row == NULL || ps_range_place(&self->walk, key) > 0;
  if (self->has_ended) return (PsBlob){0};
  self->next_text = self->row->first_cell;
  self->n_chunk_bytes = 0;
  return key;
}

static gboolean take_text(Cursor *self) {
  if (self->next_text == 0) return FALSE;
  const PsViewPage *page = self->scan->page;
  const PsViewCell *cell = ps_view_page_cell(page, self->next_text);
  self->found.cell.qualifier = g_array_index(page->qualifiers, PsBlob, cell->qualifier);
  self->found.cell.value = cell->value;
  self->next_text = cell->next;
  return TRUE;
}

static gboolean take_chunk(Cursor *self, const PsFamilyChoice *choice) {
  if (self->chunks == NULL)
    self->chunks =
        ps_view_chunks_new(&self->call, self->scan, self->row->key, choice, &self->error);
  if (self->chunks == NULL ||
      !ps_view_chunks_next(self->chunks, ps_blob_of_string(self->least), &self->found.cell,
                           &self->error) ||
      self->found.cell.qualifier.bytes == NULL)
    return FALSE;
  self->n_chunk_bytes += self->found.cell.value.length;
  return self->n_chunk_bytes <= self->call.limits.memory_bytes ||
         ps_fail(&self->error, PS_ERROR_LIMIT,
                 "a row needs more memory than a query may have; read it in parts, with a narrower "
                 "selector or a ColumnPrefixFilter, or raise --query-memory");
}

static gboolean take_cell(Cursor *self, const PsFamilyChoice *choice) {
  if (choice == self->call.texts) return take_text(self);
  return ps_view_scan_shows(self->scan, &self->walk, choice) && take_chunk(self, choice);
}

static const PsFoundCell *next_cell(PsCellCursor *cursor) {
  Cursor *self = (Cursor *)cursor;
  for (; self->family < self->walk.n_families && self->error == NULL;
       enter_family(self, self->family + 1)) {
    const PsFamilyChoice *choice = &self->walk.families[self->family];
    if (!take_cell(self, choice)) continue;
    self->found.choice = choice;
    self->found.cell.family = ps_blob_of_text(choice->family->name);
    return &self->found;
  }
  return NULL;
}

static void skip_column(G_GNUC_UNUSED PsCellCursor *cursor) {}

static void skip_to_column(PsCellCursor *cursor, PsBlob qualifier) {
  Cursor *self = (Cursor *)cursor;
  if (qualifier.bytes == NULL)
    enter_family(self, self->family + 1);
  else if (ps_blob_compare(qualifier, ps_blob_of_string(self->least)) > 0)
    ps_blob_assign(self->least, qualifier);
}

static void skip_to_row(PsCellCursor *cursor, PsBlob row) {
  Cursor *self = (Cursor *)cursor;
  if (row.length == 0 || ps_cell_range_is_one_row(&self->walk) ||
      ps_range_place(&self->walk, row) < 0)
    return;
  move_first(self, row, FALSE);
}

/* HBase's clients try again, for minutes, unless they are told that it is of no use. */
static void mark_if_hopeless(GError *error) {
  if (!g_error_matches(error, PS_ERROR, PS_ERROR_INVALID_ARGUMENT) &&
      !g_error_matches(error, PS_ERROR, PS_ERROR_LIMIT))
    return;
  error->domain = PS_CELL_ERROR;
  error->code = PS_CELL_ERROR_DO_NOT_RETRY;
}

static gboolean close_cursor(PsCellCursor *cursor, GError **error) {
  g_autofree Cursor *self = (Cursor *)cursor;
  g_clear_pointer(&self->chunks, ps_view_chunks_free);
  g_string_free(self->first, TRUE);
  g_string_free(self->least, TRUE);
  if (self->walk.memo != NULL)
    self->walk.memo->n_bytes = ps_view_scan_bytes(self->scan);
  else
    ps_view_scan_free(self->scan);
  if (self->error == NULL) return TRUE;
  mark_if_hopeless(self->error);
  g_propagate_error(error, self->error);
  return FALSE;
}

static gint64 last_change_us(const PsVersion *version) {
  gint64 time_us = MAX(version->change.time_us, version->live.folded_us);
  for (guint i = 0; version->positions != NULL && i < version->positions->len; i++)
    time_us = MAX(time_us, g_array_index(version->positions, gint64, i));
  return time_us;
}

PsCellCursor *ps_view_cursor_new(PsCoordinator *coordinator, PsViewScan *scan,
                                 const PsCellRange *range) {
  const PsVersion *version = scan->version;
  Cursor *self = g_new(Cursor, 1);
  *self = (Cursor){
      .cursor = {next_row, next_cell, skip_column, skip_to_column, skip_to_row,
                 .close = close_cursor},
      .call = ps_view_call(coordinator, version),
      .scan = scan,
      .walk = *range,
      .first = g_string_new(NULL),
      .least = g_string_new(NULL),
      .found = {.cell.timestamp = last_change_us(version) / G_TIME_SPAN_MILLISECOND,
                .starts_column = TRUE},
  };
  return &self->cursor;
}
