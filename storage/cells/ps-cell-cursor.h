/* Walks the cells of a table that are neither deleted nor expired, in every stored version.
 * Choosing among them by time, column, version count and filter is the reader's job.
 *
 * A cursor pins memory and files, so it lasts for one call, never for a scanner's life. Each row is
 * seen as of one moment.
 * Threads: one at a time. */
#pragma once
#include "storage/cells/ps-cell-table.h"

/* What is read of one family. */
typedef struct {
  const PsCellFamily *family; /* the table's */
  const PsBlob *qualifiers;   /* ascending and distinct; none for the whole family */
  guint n_qualifiers;
  PsTimeRange time;
} PsFamilyChoice;

/* A cursor keeps to the rows and families, and borrows all of this. It may pass over cells outside
 * a choice's qualifiers and time, but need not. */
typedef struct {
  /* An empty @first or @last is the table's edge. In reverse, @first is the greater. */
  PsBlob first, last;
  gboolean excludes_first, includes_last;
  gboolean is_reversed;           /* the rows; a row's cells always ascend */
  const PsFamilyChoice *families; /* by name; one at least */
  guint n_families;

  /* For tables that compute their rows on demand. */
  gboolean names_no_columns; /* so @families is every one */
  /* Room to keep something between the cursors of one scan; NULL for a get. */
  struct PsCellMemo *memo;

  /* For a source that has the choosing done where the rows are. */
  const struct PsCellRequest *request;
} PsCellRange;

typedef struct PsCellMemo {
  gpointer data;
  GDestroyNotify free; /* called on @data, if set, when the scan is freed */
  gsize n_bytes;       /* that @data holds */
} PsCellMemo;

static inline gboolean ps_cell_range_is_one_row(const PsCellRange *range) {
  return range->first.length > 0 && !range->excludes_first && range->includes_last &&
         ps_blob_equal(range->first, range->last);
}

typedef struct {
  PsCell cell;
  const PsFamilyChoice *choice; /* in the range */
  gboolean starts_column;       /* the last cell given had another row, family or qualifier */
  /* Older than the family's TTL, so there only to make up its least number of versions. */
  gboolean is_expired;
} PsFoundCell;

typedef struct PsCellCursor PsCellCursor;
struct PsCellCursor {
  /* Moves to the next row, whatever is left of this one. The row may prove to have no cells.
   * Returns: its key, which lasts until the next move; absent at the end or on failure. */
  PsBlob (*next_row)(PsCellCursor *self);
  /* Returns: the row's next cell, which lasts until any other call; NULL after its last one or on
   * failure. Never call it again on that row after NULL. */
  const PsFoundCell *(*next_cell)(PsCellCursor *self);
  /* Leaves out the older versions of the last cell given. Cheap however many there are. */
  void (*skip_column)(PsCellCursor *self);
  /* A hint: the cells of the last one's family below @qualifier, or all if it is absent, are of no
   * use. */
  void (*skip_to_column)(PsCellCursor *self, PsBlob qualifier);
  /* A hint, before any next_row(): rows that the walk would meet before @row are of no use. */
  void (*skip_to_row)(PsCellCursor *self, PsBlob row);
  /* Frees it. Returns: FALSE if it had failed, and so all that it gave may be incomplete. */
  gboolean (*close)(PsCellCursor *self, GError **error);
  /* NULL unless the range's request has been carried out already. Then it replaces next_cell(), and
   * adds the row's answer to the started @row. */
  void (*take_answer)(PsCellCursor *self, PsRow *row);
};

/* Where cursors come from. */
typedef struct PsCellSource PsCellSource;
struct PsCellSource {
  /* Returns: (transfer full): a cursor before its first row, or NULL. It borrows the arguments. */
  PsCellCursor *(*open)(PsCellSource *self, const PsCellTable *table, const PsCellRange *range,
                        GError **error);
};
