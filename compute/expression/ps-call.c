#include "compute/expression/ps-call.h"

#include <math.h>

#include "compute/expression/ps-calendar.h"
#include "storage/value/ps-words.h"

enum {
  STEPS_BETWEEN_CHECKS = 32,
  TEXT_BYTES_BETWEEN_CHECKS = 16 * 1024,
  SHOWN_CHARACTERS = 60,
  SHOWN_ARGS = 6,
};

gpointer ps_evaluation_take_block(PsEvaluation *evaluation) {
  gpointer *block = evaluation->spare_blocks;
  if (block == NULL)
    return ps_arena_take(evaluation->evaluator->arena, (sizeof(PsScalar) + 1) * evaluation->n_rows);
  evaluation->spare_blocks = *block;
  return block;
}

void ps_evaluation_give_back(PsEvaluation *evaluation, gpointer block) {
  if (block == NULL) return;
  *(gpointer *)block = evaluation->spare_blocks;
  evaluation->spare_blocks = block;
}

gboolean ps_evaluation_step(PsEvaluation *evaluation) {
  gsize n_text_bytes = evaluation->n_text_bytes;
  if (++evaluation->n_steps < STEPS_BETWEEN_CHECKS && n_text_bytes < TEXT_BYTES_BETWEEN_CHECKS)
    return TRUE;
  evaluation->n_steps = evaluation->n_text_bytes = 0;
  PsEvaluator *evaluator = evaluation->evaluator;
  return evaluator->may_go_on == NULL || evaluator->may_go_on(evaluator, n_text_bytes);
}

static void inherit_nulls(PsCall *call) {
  guint8 *restrict nulls = call->nulls;
  guint32 n_rows = call->n_rows;
  for (const PsOperand *arg = call->args; arg < call->args + call->n_args; arg++) {
    const guint8 *restrict own = arg->nulls;
    if (own == NULL) continue;
    if (arg->index_mask != 0)
      for (guint32 i = 0; i < n_rows; i++) nulls[i] |= own[i];
    else if (own[0])
      memset(nulls, 1, n_rows);
  }
}

/* The first row that had each value of the only argument that varies. Texts go by their address,
 * as those of a column are in its dictionary. */
typedef struct {
  PsOperand arg;
  PsType type;
  guint32 *slots; /* 0, or a row and 1 */
  guint n_bits;
} Memo;

static gboolean start_memo(const PsCall *call, Memo *memo) {
  guint n_varying = 0;
  for (guint i = 0; i < call->n_args; i++) {
    if (call->args[i].index_mask == 0) continue;
    *memo = (Memo){call->args[i], ps_call_arg_type(call, i), NULL, g_bit_storage(call->n_rows) + 1};
    n_varying++;
  }
  if (n_varying != 1) return FALSE;
  memo->slots =
      memset(ps_evaluation_take_block(call->evaluation), 0, sizeof(guint32) << memo->n_bits);
  return TRUE;
}

static inline PsInt128 identity_at(const Memo *memo, guint32 row) {
  const PsScalar *value = &memo->arg.values[row];
  if (ps_type_has_text(memo->type)) return (guintptr)value->text;
  return memo->type.kind == PS_DOUBLE ? ps_ordinal_from_double(value->real) : value->number;
}

static guint32 first_row_like(const Memo *memo, guint32 row) {
  if (ps_operand_is_null(memo->arg, row)) return row;
  PsInt128 identity = identity_at(memo, row);
  guint64 slot =
      ((guint64)identity ^ (guint64)(identity >> 64)) * PS_GOLDEN_RATIO >> (64 - memo->n_bits);
  for (; memo->slots[slot] != 0; slot = (slot + 1) & (((guint64)1 << memo->n_bits) - 1))
    if (identity_at(memo, memo->slots[slot] - 1) == identity) return memo->slots[slot] - 1;
  memo->slots[slot] = row + 1;
  return row;
}

static gboolean compute_rows(PsCall *call, const PsScalarFunction *function, const Memo *memo) {
  PsScalar args[PS_MAX_CALL_ARGS];
  for (guint32 row = 0; row < call->n_rows; row++) {
    if (call->nulls[row]) continue;
    guint32 first = memo != NULL ? first_row_like(memo, row) : row;
    if (first != row) {
      call->values[row] = call->values[first];
      call->nulls[row] = call->nulls[first];
      continue;
    }
    for (guint i = 0; i < call->n_args; i++) args[i] = ps_operand_at(call->args[i], row);
    call->row = row;
    if (!function->compute(call, args, &call->values[row])) return FALSE;
    if (!function->is_cheap && !ps_evaluation_step(call->evaluation)) return FALSE;
  }
  return TRUE;
}

gboolean ps_call_run(PsCall *call, const PsScalarFunction *function) {
  memset(call->nulls, 0, call->n_rows);
  if (!function->sees_nulls) inherit_nulls(call);
  if (function->compute_all != NULL && function->compute_all(call)) return TRUE;
  Memo memo = {0};
  gboolean remembers = !function->is_cheap && call->n_rows > 1 && start_memo(call, &memo);
  gboolean is_done = compute_rows(call, function, remembers ? &memo : NULL);
  ps_evaluation_give_back(call->evaluation, memo.slots);
  return is_done;
}

void ps_scalar_append_shown(PsScalar scalar, PsType type, GTimeZone *zone, GString *out) {
  if (!ps_type_has_text(type)) {
    PsValue value = ps_scalar_to_value(scalar, type, zone);
    ps_value_append(&value, out);
    return;
  }
  const char *end = ps_text_skip(scalar.text, SHOWN_CHARACTERS);
  g_string_append_printf(out, "'%.*s%s'", (int)(end - scalar.text), scalar.text,
                         *end != '\0' ? "..." : "");
}

static void append_call(const PsCall *call, GString *out) {
  const char *name = call->expr->function->name;
  gboolean is_infix = !g_ascii_isalpha(*name) && call->n_args == 2;
  if (!is_infix) g_string_append_printf(out, "%s(", name);
  for (guint i = 0; i < MIN(call->n_args, SHOWN_ARGS); i++) {
    if (i > 0) g_string_append_printf(out, is_infix ? " %s " : ", ", name);
    if (ps_call_arg_is_null(call, i))
      g_string_append(out, "NULL");
    else
      ps_scalar_append_shown(ps_operand_at(call->args[i], call->row), ps_call_arg_type(call, i),
                             call->zone, out);
  }
  if (!is_infix) g_string_append(out, call->n_args > SHOWN_ARGS ? ", ...)" : ")");
}

gboolean ps_call_fail(PsCall *call, PsError code, const char *problem) {
  g_autoptr(GString) shown = g_string_new(NULL);
  append_call(call, shown);
  return ps_fail_at(call->expr->place, call->evaluation->evaluator->error, code, "%s %s",
                    shown->str, problem);
}

gboolean ps_call_blame(PsCall *call) {
  ps_place_blame(call->expr->place, call->evaluation->evaluator->error);
  return FALSE;
}

gboolean ps_call_give_double(PsCall *call, double real, PsScalar *result) {
  result->real = real + 0.0; /* which makes -0 into 0 */
  if (isfinite(real)) return TRUE;
  return ps_call_fail(call, PS_ERROR_INVALID_ARGUMENT,
                      isnan(real) ? "is not a real number; leave such values out with CASE or WHERE"
                                  : "is beyond the range of doubles; leave such values out with "
                                    "CASE or WHERE");
}

gboolean ps_call_give_time(PsCall *call, PsInt128 time, PsScalar *result) {
  result->number = time;
  gboolean is_in_range = call->expr->type.kind == PS_DATE
                             ? ps_date_is_in_range(time)
                             : ps_instant_is_in_range(time, call->zone);
  return is_in_range ||
         ps_call_fail(call, PS_ERROR_INVALID_ARGUMENT,
                      "is outside the years 1 to 9999; leave such values out with CASE or WHERE");
}

gboolean ps_call_fail_as_inexact(PsCall *call) {
  return ps_call_fail(call, PS_ERROR_INVALID_ARGUMENT,
                      "has more than 38 digits; cast to DOUBLE first for an approximate result");
}

char *ps_call_take_text(PsCall *call, PsInt128 n_bytes, PsScalar *result) {
  G_STATIC_ASSERT(PS_MAX_TEXT_BYTES == 1 << 20);
  if (n_bytes > PS_MAX_TEXT_BYTES) {
    ps_call_fail(call, PS_ERROR_LIMIT,
                 "is longer than the 1 MiB that a text can be; make it shorter");
    return NULL;
  }
  call->evaluation->n_text_bytes += (gsize)n_bytes + 1;
  if (!ps_evaluation_step(call->evaluation)) return NULL;
  char *text = ps_arena_take(call->evaluation->evaluator->arena, (gsize)n_bytes + 1);
  text[(gsize)n_bytes] = '\0';
  result->text = text;
  return text;
}

gboolean ps_call_give_text(PsCall *call, const char *bytes, gsize n_bytes, PsScalar *result) {
  char *text = ps_call_take_text(call, n_bytes, result);
  if (text != NULL) memcpy(text, bytes, n_bytes);
  return text != NULL;
}

GString *ps_call_scratch(PsCall *call) {
  PsEvaluation *evaluation = call->evaluation;
  if (evaluation->scratch == NULL) evaluation->scratch = g_string_new(NULL);
  return g_string_truncate(evaluation->scratch, 0);
}
