/* What the parts of a frame share. Private to compute/nested. */
#pragma once
#include "compute/nested/ps-frame.h"

enum { PS_UNFOLDED_CHAINS = 64 };

typedef struct PsUnfolded PsUnfolded;

struct PsFrame {
  PsRun *run;
  const PsSegment *segment;
  PsPins *pins;
  PsArena *arena;
  const guint32 *positions;
  PsItems records;
  PsFrame *whole;                           /* NULL unless this one is pruned */
  PsUnfolded *unfolded[PS_UNFOLDED_CHAINS]; /* by the field's id */
};

/* Fails if the query is past a limit, with what the arena holds counted in. */
gboolean ps_frame_may_go_on(PsFrame *frame);

const char *ps_frame_keep_text(PsFrame *frame, const GString *text);

/* As ps_frame_cells(), for only some @items of @field. */
gboolean ps_frame_cells_of(PsFrame *frame, const PsExpr *expr, const PsColumn *field,
                           PsSelection items, const PsColumn *outer, PsScanCells *cells);

/* ps-stripes.c: reading what is stored. */

/* Whether none of the records has a value of @column, which is quicker to tell than its items. */
gboolean ps_stripe_is_empty(PsFrame *frame, const PsColumn *column);

/* The value in each record of a @column that has at most one. */
gboolean ps_stripe_read_flat(PsFrame *frame, const PsColumn *column, PsVector *vector);
gboolean ps_stripe_unfold(PsFrame *frame, const PsColumn *field, PsItems *items);
gboolean ps_stripe_describe(PsFrame *frame, const PsColumn *field, PsVector *vector);

/* ps-within.c and ps-assembly.c: the value of an input in each item of its scope. */

/* @is_wanted (nullable) has a 0 for each item whose value is not needed, and so must not fail. */
gboolean ps_frame_aggregate(PsFrame *frame, const PsExpr *within, const guint8 *is_wanted,
                            PsVector *vector);
gboolean ps_frame_assemble(PsFrame *frame, const PsExpr *assembly, PsVector *vector);
