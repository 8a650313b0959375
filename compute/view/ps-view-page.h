/* Some neighbouring rows of a view, with their cells of one family.
 * Threads: filled in by one, then immutable and shared by reference. */
#pragma once
#include "compute/view/ps-shortlist.h"
#include "storage/shard/ps-shard-set.h"
#include "storage/value/ps-bytes.h"

typedef struct {
  PsBlob value;
  guint32 qualifier; /* index */
  guint32 next;      /* the row's next cell; 0 after its last */
} PsViewCell;

typedef struct {
  const char *key;
  guint32 first_cell, last_cell; /* 0 if it has none */
} PsViewRow;

typedef struct {
  GArray *rows;       /* PsViewRow, ascending whichever way the scan goes */
  GArray *cells;      /* PsViewCell, from 1 */
  GArray *qualifiers; /* PsBlob */
  /* The scan has no other rows up to and including this key. NULL if it has none at all. */
  const char *through;
  gsize n_bytes;
  GStringChunk *texts;
} PsViewPage;

PsViewPage *ps_view_page_new(void);
PsViewPage *ps_view_page_ref(PsViewPage *page);
void ps_view_page_unref(PsViewPage *page);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsViewPage, ps_view_page_unref)

static inline const PsViewRow *ps_view_page_row(const PsViewPage *page, guint index) {
  return &g_array_index(page->rows, PsViewRow, index);
}

static inline const PsViewCell *ps_view_page_cell(const PsViewPage *page, guint index) {
  return &g_array_index(page->cells, PsViewCell, index);
}

/* A page copies what is added to it. These two return the new index. */
guint ps_view_page_add_row(PsViewPage *page, const char *key);
guint ps_view_page_add_qualifier(PsViewPage *page, PsBlob qualifier);

/* The cells of a row must come in the order of their qualifiers' bytes. */
void ps_view_page_add_cell(PsViewPage *page, guint row, guint qualifier, PsBlob value);

/* Returns: the index in @page of the first of them. */
guint ps_view_page_copy_qualifiers(PsViewPage *page, const PsViewPage *from);

/* Adds @row of @from as @key. Its qualifiers were copied to @first_qualifier. */
void ps_view_page_copy_row(PsViewPage *page, const char *key, const PsViewPage *from,
                           const PsViewRow *row, guint first_qualifier);

/* For rows that were not added in order. */
void ps_view_page_sort(PsViewPage *page);

void ps_view_page_end_at(PsViewPage *page, const char *through);

/* Returns: the first row that a walk of @range does not meet too early, or NULL. */
const PsViewRow *ps_view_page_seek(const PsViewPage *page, const PsCellRange *range);

/* Returns: the row with @key, or NULL. */
const PsViewRow *ps_view_page_find(const PsViewPage *page, const char *key);

/* Returns: the row that a walk meets after @row, or NULL. */
const PsViewRow *ps_view_page_step(const PsViewPage *page, const PsViewRow *row,
                                   gboolean is_reversed);

/* ps-view-page-parts.c */

void ps_view_page_write(const PsViewPage *page, GString *out);
/* Returns: (transfer full): NULL if the bytes are malformed. */
PsViewPage *ps_view_page_read(PsReader *reader);

/* What some shards have of a scan's next rows. */
typedef struct {
  PsShardSet shards;
  PsViewPage *page;
} PsViewPart;

/* Returns: (transfer full): an array of PsViewPart, which owns their pages. */
GArray *ps_view_parts_new(void);

/* Joins @parts, as far as the one that ends first. Of rows with one key it keeps one. Several parts
 * are also cut at @most_rows, or once past @most_bytes. Returns: (transfer full). */
PsViewPage *ps_view_page_merge(const GArray *parts, gboolean is_reversed, guint most_rows,
                               gsize most_bytes);
