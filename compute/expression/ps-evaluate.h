/* Computing an expression for many rows at a time.
 *
 * A row is asked only what its answer needs: a branch of CASE or coalesce that it does not take, or
 * the rest of an AND or OR that is settled, cannot fail for it.
 * Threads: any, each with its own evaluator. Vectors, and texts that were made, are in the arena.
 */
#pragma once
#include "compute/expression/ps-expr.h"
#include "compute/scan/ps-arena.h"

/* Read-only, as it may be shared. */
typedef struct {
  const PsScalar *values; /* unspecified where null */
  const guint8 *nulls;    /* 1 for each null; NULL if there is none */
} PsVector;

static inline gboolean ps_vector_is_true(const PsVector *vector, guint32 index) {
  return (vector->nulls == NULL || !vector->nulls[index]) && vector->values[index].number != 0;
}

/* Some rows, ascending. */
typedef struct {
  const guint32 *numbers; /* NULL for the first @n */
  guint32 n;
} PsSelection;

static inline guint32 ps_selection_at(PsSelection rows, guint32 index) {
  return rows.numbers != NULL ? rows.numbers[index] : index;
}

typedef struct PsEvaluator PsEvaluator;
struct PsEvaluator {
  /* Sets @vector to the values of @input in all the rows, of which only the @wanted will be used.
   * They last as long as the evaluator, which releases no arena mark. */
  gboolean (*read)(PsEvaluator *self, const PsExpr *input, PsSelection wanted, PsVector *vector);
  /* Nullable. Called now and then with the bytes of text made since, and fails past a limit. */
  gboolean (*may_go_on)(PsEvaluator *self, gsize n_text_bytes);
  guint32 n_rows;
  PsArena *arena;
  GTimeZone *zone;
  GError **error;
};

/* Sets @vector to the value in each of the @n ascending @rows or, if that is NULL, in all. */
gboolean ps_evaluate(PsEvaluator *evaluator, const PsExpr *expr, const guint32 *rows, guint32 n,
                     PsVector *vector);
