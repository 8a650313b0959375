/* One node of an expression being computed for some rows, as its function sees it. Private to this
 * folder. Threads: that of the evaluator. */
#pragma once
#include "compute/expression/ps-evaluate.h"

/* Values for some rows, or one value that stands for all of them. */
typedef struct {
  const PsScalar *values;
  const guint8 *nulls; /* nullable */
  guint32 index_mask;  /* 0 for the one value; else all ones */
  gpointer block;      /* nullable: the evaluation's memory that it occupies */
} PsOperand;

static inline PsScalar ps_operand_at(PsOperand operand, guint32 row) {
  return operand.values[row & operand.index_mask];
}

static inline gboolean ps_operand_is_null(PsOperand operand, guint32 row) {
  return operand.nulls != NULL && operand.nulls[row & operand.index_mask];
}

/* What lasts for one ps_evaluate(). */
typedef struct {
  PsEvaluator *evaluator;
  guint32 n_rows;
  gpointer spare_blocks; /* each begins with a pointer to the next */
  GString *scratch;      /* nullable */
  gsize n_text_bytes;    /* since may_go_on() was last asked */
  guint n_steps;         /* likewise */
} PsEvaluation;

/* A block has room for a value and a null flag for each row. Blocks are used again, as the arena
 * cannot take them back: it may have given the evaluator's inputs out since. */
gpointer ps_evaluation_take_block(PsEvaluation *evaluation);
void ps_evaluation_give_back(PsEvaluation *evaluation, gpointer block);

/* Counts a piece of work, and now and then asks whether to go on. */
gboolean ps_evaluation_step(PsEvaluation *evaluation);

typedef struct {
  PsEvaluation *evaluation;
  const PsExpr *expr;
  const PsOperand *args;
  guint n_args;
  GTimeZone *zone;
  guint32 n_rows;
  guint32 row; /* that is being computed */

  /* The result. It begins as null wherever an argument is, unless the function sees nulls. */
  PsScalar *values;
  guint8 *nulls;
} PsCall;

typedef struct PsDraft PsDraft;

enum { PS_MAX_CALL_ARGS = 256 };

struct PsScalarFunction {
  const char *name;
  const char *form; /* for messages */

  /* A letter for each. Those after "|" are optional, and "*" repeats the last.
   *   t text       x anything, as text   k constant text   a anything         b boolean
   *   i integer    r number, as double   n number          w date or timestamp
   *   d the same, as a date              s the same, as a timestamp */
  const char *parameters;
  PsKind result;
  int variant; /* tells apart functions that share their code */

  /* Nullable. Finishes a call that needs more than that; see ps-draft.h. */
  const PsExpr *(*make)(PsDraft *draft);

  /* Nullable. Computes all the rows in a tight loop, or returns FALSE to leave them to @compute. */
  gboolean (*compute_all)(PsCall *call);
  gboolean (*compute)(PsCall *call, const PsScalar *args, PsScalar *result);

  gboolean sees_nulls;
  gboolean is_cheap; /* so that remembering results would cost more */
};

/* Sets the result of @call, whose arguments and result have their places. */
gboolean ps_call_run(PsCall *call, const PsScalarFunction *function);

/* The rest are for @compute. Those that end a row return what it should. */

static inline gboolean ps_call_give_null(PsCall *call) {
  call->nulls[call->row] = 1;
  return TRUE;
}

static inline gboolean ps_call_arg_is_null(const PsCall *call, guint index) {
  return ps_operand_is_null(call->args[index], call->row);
}

static inline PsType ps_call_arg_type(const PsCall *call, guint index) {
  return call->expr->args[index]->type;
}

static inline int ps_call_variant(const PsCall *call) {
  return call->expr->function->variant;
}

/* Sets an error that points at the call, and begins with it and this row's arguments:
 * "sqrt(-1) " and then @problem. */
gboolean ps_call_fail(PsCall *call, PsError code, const char *problem);

/* Points the error that has been set at the call. */
gboolean ps_call_blame(PsCall *call);

/* Fails unless the number is in the range of its type. */
gboolean ps_call_give_double(PsCall *call, double real, PsScalar *result);
gboolean ps_call_give_time(PsCall *call, PsInt128 time, PsScalar *result);
gboolean ps_call_fail_as_inexact(PsCall *call);

/* Returns: room for @n_bytes and a NUL, which is there; or NULL if that is past a limit. */
char *ps_call_take_text(PsCall *call, PsInt128 n_bytes, PsScalar *result);
gboolean ps_call_give_text(PsCall *call, const char *bytes, gsize n_bytes, PsScalar *result);

/* Returns: (transfer none): an empty string in which to build a text. */
GString *ps_call_scratch(PsCall *call);

/* Appends a value as a message shows it, which for text is quoted and cut short. */
void ps_scalar_append_shown(PsScalar scalar, PsType type, GTimeZone *zone, GString *out);

static inline int ps_scalar_compare(PsType type, PsScalar a, PsScalar b) {
  if (type.kind == PS_TEXT) return a.text == b.text ? 0 : strcmp(a.text, b.text);
  if (type.kind == PS_DOUBLE) return (a.real > b.real) - (a.real < b.real);
  return (a.number > b.number) - (a.number < b.number);
}

/* What computes the kinds of node other than calls. */
extern const PsScalarFunction ps_cast_function, ps_not_function, ps_is_null_function,
    ps_compare_function, ps_in_function, ps_match_function;

/* The evaluator computes this one itself, as it skips arguments. */
extern const PsScalarFunction ps_coalesce_function;
