/* Join, union and order over rows in memory. Each result borrows its cells from what it was made
 * of, and belongs to a workbench, so that a view copies only its last rows.
 * Threads: one at a time for each workbench. */
#pragma once
#include "compute/result/ps-result.h"

enum { PS_MAX_JOIN_CELLS = 4000000, PS_MAX_JOIN_TEXT_BYTES = 256 << 20 };

typedef struct {
  GPtrArray *tables; /* PsRows */
  gsize n_cells;
} PsWorkbench;

PsWorkbench ps_workbench_start(void);
void ps_workbench_clear(PsWorkbench *bench);

/* Returns: (transfer none): @rows, which it takes. */
PsRows *ps_workbench_keep(PsWorkbench *bench, PsRows *rows);
/* Counts cells that are about to be made, and fails if they are too many. */
gboolean ps_workbench_reserve(PsWorkbench *bench, gsize n_cells, GError **error);

/* A missing column is PS_ERROR_INVALID_ARGUMENT, unless @error is NULL. */
gboolean ps_relation_find(const PsRows *rows, const char *name, guint *column, GError **error);

/* Appends the spelling that equal keys share. Returns FALSE for null. @value is not a list. */
gboolean ps_relation_spell_key(const PsValue *value, GString *out);

/* Gives each column one kind, from its cells, and converts those of another. */
void ps_relation_settle_kinds(PsRows *rows);

/* The left side of a join, and the names of the columns that must be equal. */
typedef struct {
  const PsRows *left;
  GStrv left_keys, right_keys;
} PsJoinOn;

gboolean ps_join_on_check(const PsJoinOn *on, GError **error);

/* Returns: (transfer full): the distinct keys, as spelled above, that the right side's @column must
 * have to match; NULL if @on is NULL or is not on that column. */
GPtrArray *ps_join_on_keys(const PsJoinOn *on, const char *column);

/* The results below are (transfer none), or NULL with @error set. */

/* A name that both sides have gets "@right_name." in front. */
const PsRows *ps_relation_join(PsWorkbench *bench, const PsJoinOn *on, const PsRows *right,
                               const char *right_name, gboolean keeps_unmatched, GError **error);

/* @parts: PsRows. */
const PsRows *ps_relation_union(PsWorkbench *bench, const GPtrArray *parts, GError **error);

typedef struct {
  const GPtrArray *columns; /* PsColumnItem; empty for all */
  GStrv order_by;
  gint64 limit, offset;
} PsArrangement;

const PsRows *ps_relation_arrange(PsWorkbench *bench, const PsRows *rows, const PsArrangement *how,
                                  GError **error);

/* Returns: (transfer full): rows that borrow nothing, or NULL. */
PsRows *ps_relation_copy(const PsRows *rows, GError **error);
