/* A plain table with the families f and g in a data directory of its own, read through a spy that
 * counts what is read and can misbehave. */
#pragma once
#include "compute/cells/ps-cell-read.h"
#include "scratch.h"
#include "server/coordinator/ps-coordinator.h"

typedef struct {
  PsCellSource spy;
  Scratch *folder;
  PsService *service;
  PsCellTable *table;

  guint n_rows_read, n_cells_read;
  gboolean ignores_hints;
  gboolean fails_on_close;
  PsBlob false_value; /* unless it is absent, what every cell seems to hold */
} CellStore;

/* The arguments are the families' settings, as names and values that end in NULL. */
CellStore *cell_store_new(const char *setting, ...) G_GNUC_NULL_TERMINATED;
void cell_store_free(CellStore *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CellStore, cell_store_free)

/* Stores cells that are written as answers are: "row(family:qualifier@timestamp=value ...) ...". */
void cell_store_put(CellStore *store, const char *rows);
/* Four rows, in which a column has up to three versions. */
CellStore *cell_store_new_sample(void);

/* Appends a result to the GString @answer. Returns: FALSE, so that scans resume after each. */
gboolean cell_store_write_result(const PsScanResult *result, gpointer answer);

/* Takes over the nullable @filter. @options are words: get=ROW, start=ROW, stop=ROW, reversed,
 * columns=F,F:Q, time=MIN-MAX, g-time=MIN-MAX, versions=N, limit=N, offset=N, batch=N, rows=N, and
 * stepwise for one result a call. Returns: (transfer full): the answer, or NULL. */
char *cell_store_read(CellStore *store, const char *options, PsCellFilter *filter, GError **error);

/* A filter is text, or a protobuf as cell_filter_encode() spells it. NULL is none. */
PsCellFilter *cell_filter_new(const char *filter, GError **error);
/* Object = Class{fields}, and a field is NUMBER: then an integer, 'text', #hex, {fields} or an
 * Object. Returns: (transfer full): the protobuf. */
GString *cell_filter_encode(const char *object);

typedef struct {
  const char *name, *options, *filter, *answer;
} ReadCase;

/* Adds a test for each case, of the sample. It is read stepwise and without hints too. */
void add_read_cases(const char *path, const ReadCase *cases, gsize n_cases);
void assert_answer(CellStore *store, const char *options, const char *filter, const char *answer);

/* That @error is the PS_CELL_ERROR @code with a message that contains @words. It is then cleared.
 */
void assert_cell_error(GError **error, PsCellError code, const char *words);
