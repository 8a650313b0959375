/* The first pass of a load: it parses every input, on all threads, and spills the cells as they
 * were written, while it gathers the evidence from which their types are then chosen.
 * Threads: filled by ps_intake_read(), then read-only but for what the schema's draft sets. */
#pragma once
#include "server/load/ps-evidence.h"
#include "server/load/ps-monitor.h"
#include "server/load/ps-rejects.h"
#include "server/load/ps-spill.h"

/* What every stage of a load works with. All is borrowed. */
typedef struct {
  const PsLoadOptions *options;
  PsMonitor *monitor;
  PsRejects *rejects;
  const char *temp_folder;
  guint n_threads;
} PsLoadContext;

/* A column of the input, or a group; see ps-sheet.h. */
typedef struct PsSource PsSource;
struct PsSource {
  char *name;
  /* In the intake, and its id in a spilled chunk. With PS_LEVELS_ID_BIT, it is the id of its
   * owners, which follow its values there. */
  guint32 index;
  PsSource *parent;           /* nullable */
  PsSource *objects, *arrays; /* the groups of the same key; nullable */
  GPtrArray *members;         /* of a group: the PsSource for the values of each key in it */
  guint shape;                /* PsShape */
  PsEvidence evidence;
  char delimiter; /* of the first file in which it has a number like 1,500; 0 for JSON */
  guint64 n_values, n_cells,
      n_cell_bytes; /* a group's items are values; cells count once in each chunk */
  /* Set by ps_draft_schema(). */
  const PsColumn *column; /* NULL if it only holds pairs, or is left out */
  char *misfit; /* why the table cannot take it, so that its records are rejected; or NULL */
  PsReading reading;
  gboolean has_fixed_type; /* no option can change it, as in a write */
};

/* The spilled records of one passage. */
typedef struct {
  PsInputLine start;
  guint64 first_record; /* counting the whole load's */
  guint32 n_records;
  PsExtent columns; /* see ps-piece.h */
  PsExtent spans;   /* empty if record i is on line i, and no text is kept */
  PsExtent text;    /* kept only if rows may be rejected */
} PsChunk;

typedef struct {
  GPtrArray *sources; /* PsSource, in order of appearance */
  GPtrArray *chunks;  /* PsChunk, in input order; none is empty */
  guint64 n_records;  /* without those rejected so far */
  gboolean has_json;
  GPtrArray *digests; /* of each input's bytes, as text */
  PsSpill *spill;
} PsIntake;

PsIntake *ps_intake_read(const PsLoadContext *context, const GPtrArray *inputs, GError **error);
void ps_intake_free(PsIntake *intake);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsIntake, ps_intake_free)

/* Returns: (transfer full): a span for each record of @chunk. */
PsSpan *ps_intake_spans(const PsIntake *intake, const PsChunk *chunk, GError **error);

/* Finds the load's record @nth in its file. */
gboolean ps_intake_locate(const PsIntake *intake, guint64 nth, PsInputLine *place, GError **error);

/* Tells the user which of @options were recalled. */
void ps_note_recalled(PsMonitor *monitor, const PsLoadOptions *options);
