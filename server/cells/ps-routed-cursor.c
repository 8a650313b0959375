/* A cursor that merges the pages of the homes. Like any other it lasts for one call, so a scanner
 * holds no rows between its calls, and sees the writes that are made meanwhile. */
#include "server/cells/ps-cell-pages.h"

enum {
  ALL_PAGES_BYTES = 16 << 20,
  MIN_PAGE_BYTES = 256 << 10,
  MAX_PAGE_ROWS = 1 << 20,
  SPARE_SHARE = 4, /* rows are not spread evenly, and a second round costs more than a few spares */
};

/* What is left of one home's page. */
typedef struct {
  PsHomeCall *call;
  gsize request_bytes; /* of its question */
  guint32 max_rows;
  PsReader page;
  PsBlob key, cells; /* of its next row; absent once there is none */
  /* Then: the last row that the home has looked at, absent before the first page. */
  PsBlob reached;
  gboolean has_ended;
} Stream;

typedef struct {
  PsCellCursor cursor;
  const PsCellRange *range;
  PsHomeCalls plan;
  Stream *streams;           /* one for each call */
  GString *position;         /* rows before it are done with; empty at the table's edge */
  gboolean is_past_position; /* and so is that one */
  GError *error;

  PsReader cells; /* of the row that was given last */
  PsFoundCell found;
  gboolean skips_column, skips_family;
} Routed;

static int order_of(const Routed *self, PsBlob a, PsBlob b) {
  return self->range->is_reversed ? ps_blob_compare(b, a) : ps_blob_compare(a, b);
}

static gboolean is_done_with(const Routed *self, PsBlob key) {
  if (self->position->len == 0) return FALSE;
  int order = order_of(self, key, ps_blob_of_string(self->position));
  return order < 0 || (order == 0 && self->is_past_position);
}

static void advance(Routed *self, Stream *stream) {
  stream->key = ps_take_blob(&stream->page);
  /* A scan would never get past a row without a key. */
  if (stream->key.bytes != NULL && stream->key.length == 0) {
    stream->key = (PsBlob){0};
    stream->page.failed = TRUE;
  }
  if (stream->key.bytes != NULL) {
    stream->cells = ps_take_blob(&stream->page);
    return;
  }
  stream->reached = ps_take_blob(&stream->page);
  stream->has_ended = stream->reached.bytes == NULL;
  if (!ps_reader_is_done(&stream->page) && self->error == NULL) ps_fail_unreadable(&self->error);
}

static void start_streams(Routed *self) {
  PsClusterCells *owner = self->plan.owner;
  guint n_shards = owner->store->n_shards;
  PsShardSet shards = ps_cell_range_is_one_row(self->range)
                          ? ps_shards_one(ps_cells_shard_of(owner->cells, self->range->first))
                          : ps_shards_all(n_shards);
  if (!ps_home_calls_plan(&self->plan, shards, &self->error)) return;
  g_free(self->streams);
  self->streams = g_new(Stream, self->plan.n_calls);
  guint n_expected = CLAMP(self->range->request->n_rows_expected, 1, MAX_PAGE_ROWS);
  for (guint i = 0; i < self->plan.n_calls; i++) {
    PsHomeCall *call = &self->plan.calls[i];
    ps_put_page_request(call->question, self->range);
    guint share = n_expected * ps_shards_count(call->shards) / n_shards;
    self->streams[i] =
        (Stream){call, call->question->len,
                 .max_rows = MIN(n_expected, share + share / SPARE_SHARE + SPARE_SHARE)};
  }
}

static void ask_for_page(const Routed *self, Stream *stream) {
  PsPageBounds bounds = {ps_blob_of_string(self->position), self->is_past_position,
                         stream->max_rows,
                         MAX(ALL_PAGES_BYTES / self->plan.n_calls, MIN_PAGE_BYTES)};
  if (stream->reached.bytes != NULL && !is_done_with(self, stream->reached)) {
    bounds.first = stream->reached;
    bounds.excludes_first = TRUE;
  }
  ps_put_page_bounds(g_string_truncate(stream->call->question, stream->request_bytes), &bounds);
  stream->max_rows = MIN(2 * stream->max_rows, MAX_PAGE_ROWS);
}

/* Whether @stream has run dry, and could still have a row before the nullable @nearest. */
static gboolean holds_up(const Routed *self, const Stream *stream, const Stream *nearest) {
  return stream->key.bytes == NULL && !stream->has_ended &&
         (nearest == NULL || stream->reached.bytes == NULL ||
          order_of(self, stream->reached, nearest->key) < 0);
}

/* Returns: whether any stream needed a page. */
static gboolean fetch_pages(Routed *self, const Stream *nearest) {
  PsShardSet asked = {0};
  gboolean has_asked = FALSE;
  Stream *end = self->streams + self->plan.n_calls;
  for (Stream *stream = self->streams; stream < end; stream++) {
    if (!holds_up(self, stream, nearest)) continue;
    ask_for_page(self, stream);
    asked = ps_shards_union(asked, stream->call->shards);
    has_asked = TRUE;
  }
  if (!has_asked || !ps_cells_check_running(self->plan.owner->cells, &self->error))
    return has_asked;
  ps_home_calls_make(&self->plan, asked);
  for (Stream *stream = self->streams; stream < end && self->error == NULL; stream++) {
    if (!ps_shards_are_within(stream->call->shards, asked)) continue;
    if (stream->call->call.error == NULL) {
      stream->page = ps_reader_of_bytes(stream->call->call.reply);
      advance(self, stream);
    } else if (ps_home_calls_are_stale(&self->plan, stream->call)) {
      start_streams(self);
      break;
    } else {
      ps_home_call_fail(&self->plan, stream->call, &self->error);
    }
  }
  return TRUE;
}

/* Returns: the stream that has the next row, or NULL at the end or on failure. */
static Stream *find_next(Routed *self) {
  while (self->error == NULL) {
    Stream *nearest = NULL;
    for (Stream *stream = self->streams; stream < self->streams + self->plan.n_calls; stream++) {
      while (stream->key.bytes != NULL && is_done_with(self, stream->key)) advance(self, stream);
      if (stream->key.bytes != NULL &&
          (nearest == NULL || order_of(self, stream->key, nearest->key) < 0))
        nearest = stream;
    }
    if (self->error == NULL && !fetch_pages(self, nearest)) return nearest;
  }
  return NULL;
}

static void check_cells(Routed *self) {
  if (self->cells.failed && self->error == NULL) ps_fail_unreadable(&self->error);
}

static PsBlob next_row(PsCellCursor *cursor) {
  Routed *self = (Routed *)cursor;
  const Stream *stream = find_next(self);
  if (stream == NULL) return (PsBlob){0};
  ps_blob_assign(self->position, stream->key);
  self->is_past_position = TRUE;
  self->cells = ps_reader_of_blob(stream->cells);
  self->found.choice = NULL;
  return stream->key;
}

/* Returns: NULL for a family that was added after the range was made. */
static const PsFamilyChoice *find_choice(const PsCellRange *range, PsBlob family) {
  for (guint i = 0; i < range->n_families; i++)
    if (ps_blob_equal(family, ps_blob_of_text(range->families[i].family->name)))
      return &range->families[i];
  return NULL;
}

static const PsFoundCell *next_cell(PsCellCursor *cursor) {
  Routed *self = (Routed *)cursor;
  PsFoundCell *found = &self->found;
  while (self->cells.n_left > 0 && self->error == NULL) {
    guint8 flags = ps_take_u8(&self->cells);
    if (flags & PS_PAGE_STARTS_FAMILY) {
      found->cell.family = ps_take_blob(&self->cells);
      found->choice = find_choice(self->range, found->cell.family);
      self->skips_family = FALSE;
    }
    found->starts_column = (flags & PS_PAGE_STARTS_COLUMN) != 0;
    if (found->starts_column) {
      found->cell.qualifier = ps_take_blob(&self->cells);
      self->skips_column = FALSE;
    }
    found->is_expired = (flags & PS_PAGE_IS_EXPIRED) != 0;
    found->cell.timestamp = (gint64)ps_take_u64(&self->cells);
    found->cell.value = ps_take_blob(&self->cells);
    check_cells(self);
    if (self->error == NULL && found->choice != NULL && !self->skips_family && !self->skips_column)
      return found;
  }
  return NULL;
}

static void skip_column(PsCellCursor *cursor) {
  ((Routed *)cursor)->skips_column = TRUE;
}

static void skip_to_column(PsCellCursor *cursor, PsBlob qualifier) {
  ((Routed *)cursor)->skips_family |= qualifier.bytes == NULL;
}

static void skip_to_row(PsCellCursor *cursor, PsBlob row) {
  Routed *self = (Routed *)cursor;
  if (row.length == 0 || is_done_with(self, row)) return;
  ps_blob_assign(self->position, row);
  self->is_past_position = FALSE;
}

static void take_answer(PsCellCursor *cursor, PsRow *row) {
  Routed *self = (Routed *)cursor;
  ps_take_cells(&self->cells, row);
  check_cells(self);
}

static gboolean close_cursor(PsCellCursor *cursor, GError **error) {
  g_autofree Routed *self = (Routed *)cursor;
  ps_home_calls_clear(&self->plan);
  g_free(self->streams);
  g_string_free(self->position, TRUE);
  if (self->error == NULL) return TRUE;
  g_propagate_error(error, self->error);
  return FALSE;
}

PsCellCursor *ps_route_cursor(PsCellSource *source, const PsCellTable *table,
                              const PsCellRange *range, GError **error) {
  Routed *self = g_new(Routed, 1);
  *self = (Routed){
      .cursor = {next_row, next_cell, skip_column, skip_to_column, skip_to_row, close_cursor,
                 ps_pages_hold_answers(range->request) ? take_answer : NULL},
      .range = range,
      .plan = {(PsClusterCells *)source, table, .method = "read_cells"},
      .position = g_string_new(NULL),
      .is_past_position = range->excludes_first,
  };
  ps_blob_assign(self->position, range->first);
  start_streams(self);
  /* A scan that fails here has not moved, so its scanner outlives a home's absence. */
  find_next(self);
  if (self->error == NULL) return &self->cursor;
  close_cursor(&self->cursor, error);
  return NULL;
}
