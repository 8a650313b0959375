/* A change to one row, applied whole and with one reading of the clock. It borrows all it holds.
 * Threads: plain data. */
#pragma once
#include "storage/cells/ps-cell-table.h"

typedef enum {
  PS_EDIT_PUT,
  PS_EDIT_INCREMENT,      /* by @amount, at the server's time */
  PS_EDIT_APPEND,         /* at the server's time */
  PS_EDIT_DELETE_VERSION, /* the one at the timestamp or, for PS_LATEST, the newest */
  /* The next three delete up to and including the timestamp. */
  PS_EDIT_DELETE_COLUMN,
  PS_EDIT_DELETE_FAMILY,
  PS_EDIT_DELETE_ROW,            /* names no family */
  PS_EDIT_DELETE_FAMILY_VERSION, /* every column's version at the timestamp */
} PsEditKind;

typedef struct {
  PsEditKind kind;
  PsCell cell; /* what the kind needs of it */
  gint64 amount;
  gint64 ttl_ms; /* of the cell that is written, if not 0; a negative one has already run out */
} PsEdit;

/* Holds if "@value @compare stored" does. An empty @value stands for a missing or empty cell: then
 * PS_COMPARE_NOT_EQUAL asks for a cell with bytes in it, and every other operator for none. */
typedef struct {
  PsBlob family, qualifier, value;
  PsCompare compare;
} PsCellCheck;

typedef struct {
  PsBlob row;
  const PsEdit *edits;
  guint n_edits;
  PsDurability durability;
  const PsCellCheck *check; /* nullable; on the same row */
  PsRow *result;       /* nullable; gets the cells that increments and appends wrote, in order */
  gboolean is_applied; /* set by applying: FALSE if @check did not hold */
  /* Unless it is empty, the same mutation with this id is applied once, and has the first result.
   */
  PsBlob request_id;
} PsMutation;

/* Whether @table could take @mutation: its row key, families, timestamps and sizes. */
gboolean ps_mutation_validate(const PsMutation *mutation, const PsCellTable *table, GError **error);

/* The same for all those of one call. */
gboolean ps_mutations_validate(const PsCellTable *table, const PsMutation *mutations,
                               guint n_mutations, GError **error);

/* Whether what it writes depends on what is stored. */
gboolean ps_mutation_reads(const PsMutation *mutation);

/* Whether it can fail on what is stored: it has an increment or an append. */
gboolean ps_mutation_accumulates(const PsMutation *mutation);

/* Fails with @code if @cell is past PS_MAX_CELL_BYTES. */
gboolean ps_cell_check_size(PsBlob row, const PsCell *cell, PsCellError code, GError **error);

/* Fails if @n_bytes is past PS_MAX_WRITE_BYTES. */
gboolean ps_mutations_check_size(guint64 n_bytes, GError **error);
