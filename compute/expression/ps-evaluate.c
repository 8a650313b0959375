/* Walks the tree, a node at a time for all its rows. AND, OR, CASE and coalesce keep a list of the
 * rows that are still open, and ask each argument about those alone. */
#include "compute/expression/ps-call.h"

static gboolean evaluate(PsEvaluation *evaluation, const PsExpr *expr, PsSelection rows,
                         PsOperand *out);

/* A result that is being filled in. */
typedef struct {
  PsScalar *values;
  guint8 *nulls;
} Sheet;

static Sheet take_sheet(PsEvaluation *evaluation) {
  PsScalar *values = ps_evaluation_take_block(evaluation);
  return (Sheet){values, (guint8 *)(values + evaluation->n_rows)};
}

static PsOperand operand_of(Sheet sheet, guint32 n) {
  return (PsOperand){sheet.values, memchr(sheet.nulls, 1, n) != NULL ? sheet.nulls : NULL,
                     G_MAXUINT32, sheet.values};
}

static gboolean read_input(PsEvaluation *evaluation, const PsExpr *input, PsSelection rows,
                           PsOperand *out) {
  PsVector all;
  if (!evaluation->evaluator->read(evaluation->evaluator, input, rows, &all)) return FALSE;
  *out = (PsOperand){all.values, all.nulls, G_MAXUINT32, NULL};
  if (rows.numbers == NULL) return TRUE;
  Sheet sheet = take_sheet(evaluation);
  for (guint32 i = 0; i < rows.n; i++) sheet.values[i] = all.values[rows.numbers[i]];
  for (guint32 i = 0; all.nulls != NULL && i < rows.n; i++)
    sheet.nulls[i] = all.nulls[rows.numbers[i]];
  *out =
      (PsOperand){sheet.values, all.nulls != NULL ? sheet.nulls : NULL, G_MAXUINT32, sheet.values};
  return TRUE;
}

static gboolean evaluate_call(PsEvaluation *evaluation, const PsExpr *expr,
                              const PsScalarFunction *function, PsSelection rows, PsOperand *out) {
  PsOperand few[4];
  g_autofree PsOperand *many =
      expr->n_args > G_N_ELEMENTS(few) ? g_new(PsOperand, expr->n_args) : NULL;
  PsOperand *args = many != NULL ? many : few;
  for (guint i = 0; i < expr->n_args; i++)
    if (!evaluate(evaluation, expr->args[i], rows, &args[i])) return FALSE;
  Sheet sheet = take_sheet(evaluation);
  PsCall call = {.evaluation = evaluation,
                 .expr = expr,
                 .args = args,
                 .n_args = expr->n_args,
                 .zone = evaluation->evaluator->zone,
                 .n_rows = rows.n,
                 .values = sheet.values,
                 .nulls = sheet.nulls};
  if (!ps_call_run(&call, function)) return FALSE;
  for (guint i = 0; i < expr->n_args; i++) ps_evaluation_give_back(evaluation, args[i].block);
  *out = operand_of(sheet, rows.n);
  return TRUE;
}

/* Some of a node's rows. */
typedef struct {
  guint32 *places; /* in the node's result; it begins a block */
  guint32 *numbers;
  guint32 n;
} Subset;

static Subset take_subset(PsEvaluation *evaluation) {
  guint32 *block = ps_evaluation_take_block(evaluation);
  return (Subset){block, block + evaluation->n_rows, 0};
}

static Subset take_whole(PsEvaluation *evaluation, PsSelection rows) {
  Subset whole = take_subset(evaluation);
  whole.n = rows.n;
  for (guint32 i = 0; i < rows.n; i++) whole.places[i] = i;
  return whole;
}

static gboolean evaluate_subset(PsEvaluation *evaluation, const PsExpr *expr, PsSelection rows,
                                Subset subset, PsOperand *out) {
  if (subset.n == rows.n) return evaluate(evaluation, expr, rows, out);
  for (guint32 i = 0; rows.numbers != NULL && i < subset.n; i++)
    subset.numbers[i] = rows.numbers[subset.places[i]];
  return evaluate(evaluation, expr,
                  (PsSelection){rows.numbers != NULL ? subset.numbers : subset.places, subset.n},
                  out);
}

/* Sets the rows of @subset to @expr. */
static gboolean fill(PsEvaluation *evaluation, const PsExpr *expr, PsSelection rows, Subset subset,
                     Sheet sheet) {
  PsOperand part;
  if (subset.n == 0) return TRUE;
  if (!evaluate_subset(evaluation, expr, rows, subset, &part)) return FALSE;
  for (guint32 i = 0; i < subset.n; i++) {
    sheet.values[subset.places[i]] = ps_operand_at(part, i);
    sheet.nulls[subset.places[i]] = (guint8)ps_operand_is_null(part, i);
  }
  ps_evaluation_give_back(evaluation, part.block);
  return TRUE;
}

static inline guint8 is_true(PsOperand operand, guint32 row) {
  guint8 is_present = !ps_operand_is_null(operand, row);
  return is_present & (guint8)ps_operand_at(operand, row).number;
}

static gboolean evaluate_junction(PsEvaluation *evaluation, const PsExpr *expr, PsSelection rows,
                                  Subset open, Sheet sheet) {
  guint8 decisive = expr->kind == PS_EXPR_OR;
  memset(sheet.nulls, 0, rows.n);
  for (guint arg = 0; arg < expr->n_args && open.n > 0; arg++) {
    PsOperand term;
    if (!evaluate_subset(evaluation, expr->args[arg], rows, open, &term)) return FALSE;
    guint32 n_open = 0;
    for (guint32 i = 0; i < open.n; i++) {
      guint32 place = open.places[i];
      guint8 is_null = (guint8)ps_operand_is_null(term, i), truth = is_true(term, i);
      guint8 stays_open = is_null | (truth ^ decisive);
      sheet.values[place].number = truth;
      sheet.nulls[place] = (sheet.nulls[place] | is_null) & stays_open;
      open.places[n_open] = place;
      n_open += stays_open;
    }
    open.n = n_open;
    ps_evaluation_give_back(evaluation, term.block);
  }
  return TRUE;
}

/* Moves the rows for which @condition is true from @open to @taken. */
static void split(PsOperand condition, Subset *open, Subset *taken) {
  guint32 n_open = 0, n_taken = 0, n = open->n, *kept = open->places, *moved = taken->places;
  for (guint32 i = 0; i < n; i++) {
    guint8 truth = is_true(condition, i);
    moved[n_taken] = kept[n_open] = kept[i];
    n_taken += truth;
    n_open += !truth;
  }
  open->n = n_open;
  taken->n = n_taken;
}

static gboolean evaluate_case(PsEvaluation *evaluation, const PsExpr *expr, PsSelection rows,
                              Subset open, Sheet sheet) {
  Subset taken = take_subset(evaluation);
  memset(sheet.nulls, 1, rows.n);
  for (guint arg = 0; arg + 1 < expr->n_args && open.n > 0; arg += 2) {
    PsOperand condition;
    if (!evaluate_subset(evaluation, expr->args[arg], rows, open, &condition)) return FALSE;
    split(condition, &open, &taken);
    ps_evaluation_give_back(evaluation, condition.block);
    if (!fill(evaluation, expr->args[arg + 1], rows, taken, sheet)) return FALSE;
  }
  ps_evaluation_give_back(evaluation, taken.places);
  return expr->n_args % 2 == 0 || fill(evaluation, expr->args[expr->n_args - 1], rows, open, sheet);
}

static gboolean evaluate_coalesce(PsEvaluation *evaluation, const PsExpr *expr, PsSelection rows,
                                  Subset open, Sheet sheet) {
  for (guint arg = 0; arg < expr->n_args; arg++) {
    if (!fill(evaluation, expr->args[arg], rows, open, sheet)) return FALSE;
    guint32 n_open = 0;
    for (guint32 i = 0; i < open.n; i++) {
      guint32 place = open.places[n_open] = open.places[i];
      n_open += sheet.nulls[place];
    }
    open.n = n_open;
  }
  return TRUE;
}

typedef gboolean (*LazyWalk)(PsEvaluation *evaluation, const PsExpr *expr, PsSelection rows,
                             Subset open, Sheet sheet);

static gboolean evaluate_lazily(PsEvaluation *evaluation, const PsExpr *expr, LazyWalk walk,
                                PsSelection rows, PsOperand *out) {
  Subset open = take_whole(evaluation, rows);
  Sheet sheet = take_sheet(evaluation);
  if (!walk(evaluation, expr, rows, open, sheet)) return FALSE;
  ps_evaluation_give_back(evaluation, open.places);
  *out = operand_of(sheet, rows.n);
  return TRUE;
}

static gboolean evaluate_node(PsEvaluation *evaluation, const PsExpr *expr, PsSelection rows,
                              PsOperand *out) {
  switch (expr->kind) {
    case PS_EXPR_CALL:
      if (expr->function == &ps_coalesce_function)
        return evaluate_lazily(evaluation, expr, evaluate_coalesce, rows, out);
      return evaluate_call(evaluation, expr, expr->function, rows, out);
    case PS_EXPR_AND:
    case PS_EXPR_OR:
      return evaluate_lazily(evaluation, expr, evaluate_junction, rows, out);
    case PS_EXPR_CASE:
      return evaluate_lazily(evaluation, expr, evaluate_case, rows, out);
    case PS_EXPR_CAST:
      return evaluate_call(evaluation, expr, &ps_cast_function, rows, out);
    case PS_EXPR_NOT:
      return evaluate_call(evaluation, expr, &ps_not_function, rows, out);
    case PS_EXPR_IS_NULL:
      return evaluate_call(evaluation, expr, &ps_is_null_function, rows, out);
    case PS_EXPR_COMPARE:
      return evaluate_call(evaluation, expr, &ps_compare_function, rows, out);
    case PS_EXPR_IN:
      return evaluate_call(evaluation, expr, &ps_in_function, rows, out);
    case PS_EXPR_MATCH:
      return evaluate_call(evaluation, expr, &ps_match_function, rows, out);
    default:
      return read_input(evaluation, expr, rows, out);
  }
}

static gboolean evaluate(PsEvaluation *evaluation, const PsExpr *expr, PsSelection rows,
                         PsOperand *out) {
  static const guint8 null = 1;
  if (expr->kind == PS_EXPR_CONSTANT) {
    *out = (PsOperand){&expr->constant, expr->is_null ? &null : NULL, 0, NULL};
    return TRUE;
  }
  if (expr->is_fixed) rows = (PsSelection){NULL, 1};
  if (!ps_evaluation_step(evaluation) || !evaluate_node(evaluation, expr, rows, out)) return FALSE;
  if (expr->is_fixed) out->index_mask = 0;
  return TRUE;
}

static PsOperand spread(PsEvaluation *evaluation, PsOperand one) {
  Sheet sheet = take_sheet(evaluation);
  for (guint32 i = 0; i < evaluation->n_rows; i++) sheet.values[i] = one.values[0];
  memset(sheet.nulls, ps_operand_is_null(one, 0), evaluation->n_rows);
  return operand_of(sheet, evaluation->n_rows);
}

gboolean ps_evaluate(PsEvaluator *evaluator, const PsExpr *expr, const guint32 *rows, guint32 n,
                     PsVector *vector) {
  static const PsScalar nothing;
  PsEvaluation evaluation = {.evaluator = evaluator,
                             .n_rows = rows != NULL ? n : evaluator->n_rows};
  PsOperand result = {.values = &nothing, .index_mask = G_MAXUINT32};
  PsSelection asked = {rows, evaluation.n_rows};
  gboolean is_done = asked.n == 0 || evaluate(&evaluation, expr, asked, &result);
  if (evaluation.scratch != NULL) g_string_free(evaluation.scratch, TRUE);
  if (!is_done) return FALSE;
  if (result.index_mask == 0) result = spread(&evaluation, result);
  *vector = (PsVector){result.values, result.nulls};
  return evaluation.n_text_bytes == 0 || evaluator->may_go_on == NULL ||
         evaluator->may_go_on(evaluator, evaluation.n_text_bytes);
}
