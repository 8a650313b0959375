/* Typed expressions with SQL's null logic. Making one checks its arguments' types, casts them as
 * needed, and folds what is constant. Nothing else is rearranged, so equal spellings stay equal.
 *
 * Integers and decimals are exact to 38 digits; past that, or past the range of doubles or of the
 * calendar, is an error. A type of PS_NULL is that of a bare NULL, and suits any other.
 * Threads: immutable. An expression is in its maker's pool, and may share its arguments. */
#pragma once
#include "compute/language/ps-place.h"
#include "compute/language/ps-pool.h"
#include "compute/plan/ps-pattern.h"
#include "storage/schema/ps-schema.h"
#include "storage/value/ps-time.h"

enum {
  PS_MAX_EXPR_SCALE = 18,     /* a result with more decimals is a double */
  PS_MAX_EXPR_NODES = 100000, /* with a shared one counted at each use; an IN list counts once */
  PS_MAX_EXPR_DEPTH = 1000,
};

/* A value whose type is known. Booleans, dates and timestamps are numbers, as their ordinals. */
typedef union {
  PsInt128 number;
  double real;
  const char *text;
} PsScalar;

PsScalar ps_scalar_of_value(const PsValue *value);
PsValue ps_scalar_to_value(PsScalar scalar, PsType type, GTimeZone *zone);

typedef enum {
  PS_EXPR_CONSTANT,
  PS_EXPR_CALL,
  PS_EXPR_CAST,
  PS_EXPR_AND,
  PS_EXPR_OR,
  PS_EXPR_NOT,
  PS_EXPR_IS_NULL,
  PS_EXPR_COMPARE, /* two @args of one type */
  PS_EXPR_IN,      /* @args[0] among the constant @list */
  PS_EXPR_MATCH,   /* @args[0] against the constant @pattern */
  PS_EXPR_CASE,
  /* The rest are *inputs*, whose values the caller of ps_evaluate() supplies. */
  PS_EXPR_COLUMN,   /* @column's values */
  PS_EXPR_SLOT,     /* key or aggregate @index of a group */
  PS_EXPR_WITHIN,   /* the metric @index of @args[0], in each item of @column or each record */
  PS_EXPR_PRESENCE, /* TRUE for each item of @column, a group */
  PS_EXPR_LEVELS,   /* @column's repetition and definition levels, as text */
  PS_EXPR_ASSEMBLY, /* JSON of @column, a group, with @args as its members called @names */
} PsExprKind;

typedef enum {
  PS_LESS = 1 << 0,
  PS_EQUAL = 1 << 1,
  PS_GREATER = 1 << 2,
} PsOutcomes;

typedef struct PsScalarFunction PsScalarFunction;

typedef struct PsExpr PsExpr;
struct PsExpr {
  PsExprKind kind;
  PsType type;
  PsPlace place;
  const PsExpr *const *args;
  guint n_args;
  guint n_nodes, depth;
  gboolean is_fixed; /* it has no input, though it may have failed to fold */

  /* CONSTANT. A quoted literal is text, but is read as another type where that is wanted. */
  gboolean is_null, is_literal;
  PsScalar constant;

  PsOutcomes outcomes;  /* COMPARE: those for which it is true */
  const PsScalar *list; /* IN: ascending and distinct, in the type of @args[0] */
  guint n_listed;
  gboolean lists_null;
  const PsPattern *pattern;

  /* CALL and CAST; private. */
  const PsScalarFunction *function;
  gconstpointer prepared;
  guint precision;
  gboolean is_lenient;
  gboolean saturates; /* a cast for a comparison, in which too large a number is +-10^38 */

  /* Inputs. */
  const PsColumn *column;
  guint64 index;
  const char *const *names;
};

static inline gboolean ps_expr_is_input(const PsExpr *expr) {
  return expr->kind >= PS_EXPR_COLUMN;
}

typedef struct {
  PsPool *pool;
  GTimeZone *zone; /* of the calendar and of times without an offset; NULL for UTC */
  gint64 now_us;
  GError **error; /* set, pointing at the place, when a maker returns NULL */
} PsExprMaker;

/* Every maker copies the array @args, and returns NULL if one of them is NULL. */

/* Returns: a copy of @shape, with its nodes counted. It is not checked or folded. */
const PsExpr *ps_expr_new(const PsExprMaker *maker, const PsExpr *shape);

const PsExpr *ps_expr_new_constant(const PsExprMaker *maker, PsPlace place, PsValue value);
/* Borrows @text. */
const PsExpr *ps_expr_new_literal(const PsExprMaker *maker, PsPlace place, const char *text);
/* An integer, a decimal or, with an exponent or too many digits, a double. */
const PsExpr *ps_expr_new_number(const PsExprMaker *maker, PsPlace place, const char *digits);

/* @name is as in PS_SQL_CALL. An unknown one fails with a suggestion, from @other_names too. */
const PsExpr *ps_expr_new_call(const PsExprMaker *maker, PsPlace place, const char *name,
                               const PsExpr *const *args, guint n_args,
                               const char *const *other_names);

/* @precision is the most digits, or the characters that a text is cut to; 0 for any. A decimal's
 * scale may be PS_SQL_OWN_SCALE. Where a cast fails, one that @is_lenient is null. */
const PsExpr *ps_expr_new_cast(const PsExprMaker *maker, PsPlace place, const PsExpr *value,
                               PsType type, guint precision, gboolean is_lenient);

/* @kind is AND, OR, NOT or IS_NULL. */
const PsExpr *ps_expr_new_logic(const PsExprMaker *maker, PsPlace place, PsExprKind kind,
                                const PsExpr *const *args, guint n_args);
const PsExpr *ps_expr_new_comparison(const PsExprMaker *maker, PsPlace place, PsOutcomes outcomes,
                                     const PsExpr *left, const PsExpr *right);
/* @args are as in PS_SQL_IN. Unless the list is constant, the result is an OR. */
const PsExpr *ps_expr_new_in(const PsExprMaker *maker, PsPlace place, const PsExpr *const *args,
                             guint n_args);
/* @args are as in PS_SQL_CASE. */
const PsExpr *ps_expr_new_case(const PsExprMaker *maker, PsPlace place, const PsExpr *const *args,
                               guint n_args);

/* Returns: @value as a boolean, or NULL if it is none. @clause names what wanted one. */
const PsExpr *ps_expr_as_condition(const PsExprMaker *maker, const PsExpr *value,
                                   const char *clause);

/* Casts each of @values to the one type that holds them all. @what names them for the error. */
gboolean ps_exprs_unify(const PsExprMaker *maker, const PsExpr **values, guint n_values,
                        const char *what);

/* Returns: the unit to which @expr truncates its last argument, if it gives just what
 * ps_time_truncate() does; else PS_UNIT_NONE. */
PsTimeUnit ps_expr_time_unit(const PsExpr *expr);

/* Whether both compute the same, wherever they were written. */
gboolean ps_expr_equal(const PsExpr *a, const PsExpr *b);

/* Appends bytes that are the same just for equal expressions. A column goes by its id and type. */
void ps_expr_put(const PsExpr *expr, GString *out);
