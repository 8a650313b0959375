/* The records of one passage, collected by column. A parser adds a record's cells one by one and
 * then either keeps it or rejects it. The sheet trims and normalises cells, drops missing ones, and
 * splits those that hold several values or pairs.
 *
 * Each key of nested JSON has a column for its values and, if it ever holds them, one for its
 * objects and one for its arrays in arrays. Those two are *groups*, and have items instead of
 * values. Which of the three the table gets is settled later. Threads: one at a time. */
#pragma once
#include "server/load/ps-column.h"
#include "server/load/ps-inputs.h"
#include "server/reading/ps-cell.h"
#include "server/reading/ps-load-options.h"

/* What the shape of its cells has shown about a column. */
typedef enum {
  PS_SHAPE_FIELD = 1 << 0, /* named by a header or a record's own key, not only by pairs */
  PS_SHAPE_MULTI = 1 << 1,
  PS_SHAPE_PAIRS = 1 << 2,           /* its cells went to other columns */
  PS_SHAPE_SPLIT = 1 << 3,           /* a cell had the separator of --multi, */
  PS_SHAPE_OTHER_SEPARATOR = 1 << 4, /* or a comma or a semicolon */
  PS_SHAPE_DOUBTFUL_BLANK = 1 << 5,  /* "" in a row that quotes every field */
  PS_SHAPE_OBJECTS = 1 << 6,         /* a group of these, */
  PS_SHAPE_ARRAYS = 1 << 7,          /* or of these, which has one member: */
  PS_SHAPE_ANONYMOUS = 1 << 8,
  PS_SHAPE_GROUP = PS_SHAPE_OBJECTS | PS_SHAPE_ARRAYS,
} PsShape;

/* The columns of a record or of a group, by their names as written. */
typedef struct {
  PsColumnBuilder spellings;
  GPtrArray *columns; /* by the code of a spelling; NULL for one that cannot be a name */
} PsSheetMembers;

typedef struct PsSheetColumn PsSheetColumn;
struct PsSheetColumn {
  PsColumnBuilder builder;
  char *name;            /* its whole path */
  PsSheetColumn *parent; /* the group that it is in, or NULL */
  guint shape;           /* PsShape */
  const char *separator; /* NULL without --multi */
  gboolean is_real;      /* FALSE if only rejected records have named it */
  /* Private. Attempts count the records, rejected ones too. */
  guint32 first_attempt; /* to name it; 0 for a header or an option */
  guint32 field_attempt,
      pair_attempt; /* the last attempt, or item of its group, to give it each way */

  /* For each of its values or items, an ordinal: which of the record's items of @parent has it.
   * Empty for values at the top. */
  PsColumnBuilder owners;
  char *identity;     /* unique, as @name need not be, and the same in every sheet */
  PsSheetColumn *key; /* of a group: the column of the same key's values */
  /* Private. */
  guint depth;
  PsSheetColumn *objects, *arrays;
  PsSheetMembers members;
  guint32 n_items, first_item, item_attempt; /* in all; before the latest attempt with any; that */
};

/* Where a record is in its passage. Lines count from 0. */
typedef struct {
  guint32 line, offset, length;
} PsSpan;

typedef struct {
  PsSpan span;
  char *reason;
} PsFault;

typedef struct {
  GPtrArray *columns; /* PsSheetColumn, in order of appearance */
  guint32 n_records;
  GArray *spans;  /* PsSpan, for each record */
  GArray *faults; /* PsFault, for each rejected one */
  /* The parser may set this if it knows that every cell is ASCII without NUL. */
  gboolean is_ascii;
  /* And this for a record whose every field is quoted, so that "NULL" is missing like NULL. */
  gboolean quotes_everything;
  /* Private. */
  const PsLoadOptions *options;
  guint32 attempt;
  char *fault;
  GHashTable *by_identity;
  PsSheetMembers members;
  GArray *constants;
  GPtrArray *nulls;
  guint n_default_nulls;
  gboolean keeps_quoted_blanks;
  guint8 may_begin_null[256];
} PsSheet;

PsSheet *ps_sheet_new(const PsLoadOptions *options);
void ps_sheet_free(PsSheet *sheet);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsSheet, ps_sheet_free)

/* Makes @names the first columns, and fields of every record. */
gboolean ps_sheet_add_header(PsSheet *sheet, char *const *names, GError **error);

/* Has every record that lacks them take the values of --set and of @input's path. Call it once the
 * header's columns are there. */
gboolean ps_sheet_set_constants(PsSheet *sheet, const PsInput *input, GError **error);

/* Each of the next five returns FALSE or NULL if the record is at fault. */

/* Finds or adds the column that the current record gives, as a field or as one of some pairs: at
 * the top or, unless that is NULL, in the latest item of @group. */
PsSheetColumn *ps_sheet_column(PsSheet *sheet, PsSheetColumn *group, const char *name, gsize length,
                               gboolean is_pair);

/* Gives @column's key an item that is an array in an array.
 * Returns: the column of that array's own items. */
PsSheetColumn *ps_sheet_add_array(PsSheet *sheet, PsSheetColumn *column);

/* Gives @column a PS_CELL_JSON, in place of what the record has given it so far. */
gboolean ps_sheet_add_json(PsSheet *sheet, PsSheetColumn *column, const char *text, gsize length);

gboolean ps_sheet_add(PsSheet *sheet, PsSheetColumn *column, PsCellKind kind, const char *text,
                      gsize length, gboolean is_quoted);

/* As ps_sheet_add(), for a cell that is one value whatever the options say. */
gboolean ps_sheet_add_value(PsSheet *sheet, PsSheetColumn *column, PsCellKind kind,
                            const char *text, gsize length, gboolean is_quoted);

/* Gives @column's key an item that is an object. Returns: its group. */
PsSheetColumn *ps_sheet_add_object(PsSheet *sheet, PsSheetColumn *column);

/* Notes that @column's value is spelled out as missing, if the options keep such cells. */
void ps_sheet_add_null(PsSheet *sheet, PsSheetColumn *column);

/* Says what is wrong with the current record: the cause, then the remedy. */
gboolean ps_sheet_fail(PsSheet *sheet, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Ends the current record, which is rejected if anything failed. */
void ps_sheet_end_record(PsSheet *sheet, PsSpan span);
