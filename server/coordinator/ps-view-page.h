/* Some neighbouring rows of a view, with their cells of text: those of `d`, or of `stats`.
 * Threads: filled in by one, then immutable and shared by reference. */
#pragma once
#include "compute/view/ps-shortlist.h"

typedef struct {
  PsBlob qualifier, value;
  guint32 next; /* the row's next cell; 0 after its last */
} PsViewCell;

typedef struct {
  const char *key;
  guint32 first_cell, last_cell; /* 0 if it has none */
} PsViewRow;

typedef struct {
  GArray *rows;  /* PsViewRow, ascending whichever way the scan goes */
  GArray *cells; /* PsViewCell, from 1 */
  /* The scan has no other rows up to and including this key. NULL if it has none at all. */
  const char *through;
  gsize n_bytes;
  GStringChunk *texts;
} PsViewPage;

PsViewPage *ps_view_page_new(void);
PsViewPage *ps_view_page_ref(PsViewPage *page);
void ps_view_page_unref(PsViewPage *page);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsViewPage, ps_view_page_unref)

/* Returns: a copy of @text, with a NUL after it, that lasts as long as @page. */
PsBlob ps_view_page_keep(PsViewPage *page, PsBlob text);

/* Returns: the new row's index. */
guint ps_view_page_add_row(PsViewPage *page, const char *key);

/* Copies @value, but not @qualifier, which the page keeps already and is the row's greatest. */
void ps_view_page_add_cell(PsViewPage *page, guint row, PsBlob qualifier, PsBlob value);

/* For rows that were not added in order. */
void ps_view_page_sort(PsViewPage *page);

void ps_view_page_end_at(PsViewPage *page, const char *through);

/* Returns: the first row that a walk of @range does not meet too early, or NULL. */
const PsViewRow *ps_view_page_seek(const PsViewPage *page, const PsCellRange *range);

/* Returns: the row that a walk meets after @row, or NULL. */
const PsViewRow *ps_view_page_step(const PsViewPage *page, const PsViewRow *row,
                                   gboolean is_reversed);
