/* What the makers of expressions share: typing, and the library of functions. Private to this
 * folder. Like the public makers, these return NULL for an expression that is NULL.
 * Threads: that of the maker. */
#pragma once
#include "compute/expression/ps-call.h"

#define PS_TYPE(kind) ((PsType){(kind), 0})

/* Sets the maker's error, and is NULL. */
#define ps_refuse(maker, place, ...) \
  (ps_place_set_error(place, (maker)->error, PS_ERROR_INVALID_ARGUMENT, __VA_ARGS__), NULL)

static inline gboolean ps_type_is_time(PsType type) {
  return type.kind == PS_DATE || type.kind == PS_TIMESTAMP;
}

static inline gboolean ps_expr_is_known(const PsExpr *expr) {
  return expr->kind == PS_EXPR_CONSTANT && !expr->is_null;
}

/* "text", "an integer" and so on; static. */
const char *ps_type_phrase(PsType type);

/* Returns: a copy of @args in the pool, or NULL if one of them is NULL. */
const PsExpr **ps_exprs_copy(const PsExprMaker *maker, const PsExpr *const *args, guint n_args);

/* Returns: a node like @shape, whose arguments are in the pool; or the constant that it comes to.
 */
const PsExpr *ps_expr_finish(const PsExprMaker *maker, const PsExpr *shape);

/* @scalar is NULL for a null. Its text is borrowed. */
const PsExpr *ps_expr_new_scalar(const PsExprMaker *maker, PsPlace place, PsType type,
                                 const PsScalar *scalar);

/* Fails for a group, which has no value to compute with. */
gboolean ps_expr_check_plain(const PsExprMaker *maker, const PsExpr *value);

/* Returns: a quoted literal read as a constant that suits @type, such as any number for an integer;
 * any other @value as it is. */
const PsExpr *ps_expr_read_literal(const PsExprMaker *maker, const PsExpr *value, PsType type);

/* An implicit cast. */
const PsExpr *ps_expr_convert(const PsExprMaker *maker, const PsExpr *value, PsType type);
/* The same to a type with more room, for a comparison, which must not overflow. */
const PsExpr *ps_expr_convert_to_compare(const PsExprMaker *maker, const PsExpr *value,
                                         PsType type);

/* Finds the type that holds all of @values, and reads the literals among them. */
gboolean ps_exprs_find_type(const PsExprMaker *maker, const PsExpr **values, guint n_values,
                            const char *what, PsType *type);

/* Brings the two to one type, changing a constant rather than the other where that is exact. It may
 * change the @outcomes that are sought, to keep the answer. */
gboolean ps_exprs_make_comparable(const PsExprMaker *maker, const PsExpr **pair,
                                  PsOutcomes *outcomes);

/* Casts to anything but text. Returns FALSE if the value has no such form. */
gboolean ps_scalar_cast(PsScalar scalar, PsType from, PsType to, GTimeZone *zone, PsScalar *cast);

/* A call whose arguments suit its function's parameters, and which its maker may still change. */
struct PsDraft {
  const PsExprMaker *maker;
  const PsExpr **args; /* those of @shape */
  PsExpr shape;
};

/* Returns: the call, with a result of @type. */
const PsExpr *ps_draft_finish(PsDraft *draft, PsType type);

/* Returns: NULL, with an error that shows the types given and the function's form. */
const PsExpr *ps_draft_refuse_types(const PsDraft *draft);

/* Each list ends with a function that has no name. */
extern const PsScalarFunction ps_operators[], ps_math_functions[], ps_choice_functions[],
    ps_text_functions[], ps_text_building_functions[], ps_pattern_functions[], ps_time_functions[],
    ps_time_text_functions[];
