/* From a statement's syntax to typed expressions. Private to compute/sql.
 * A function that fails returns NULL or FALSE with the maker's error set. Threads: one at a time.
 */
#pragma once
#include "compute/sql/ps-select.h"

/* An EXISTS whose condition is being bound. */
typedef struct PsEnclosure PsEnclosure;
struct PsEnclosure {
  const PsColumn *field;
  const char *alias; /* nullable */
  const PsEnclosure *outer;
};

/* Whether a name may be that of one of the select's outputs. */
typedef enum { PS_ALIASES_NEVER, PS_ALIASES_LAST, PS_ALIASES_FIRST } PsAliasUse;

/* Passed down by pointer, and copied to change it for a part. */
typedef struct {
  PsExprMaker maker;
  const PsSqlSelect *syntax; /* NULL, with @select, where only constants make sense */
  PsSelect *select;
  const char *clause; /* for messages */
  gboolean takes_aggregates;
  PsAliasUse aliases;
  const PsEnclosure *enclosure; /* nullable */
} PsBinder;

/* Both set the error; the first is FALSE, and the second NULL. */
#define ps_bind_fail(binder, place, ...) \
  ps_fail_at(place, (binder)->maker.error, PS_ERROR_INVALID_ARGUMENT, __VA_ARGS__)
#define ps_bind_refuse(binder, place, ...) \
  (ps_place_set_error(place, (binder)->maker.error, PS_ERROR_INVALID_ARGUMENT, __VA_ARGS__), NULL)

/* As ps_bind_fail(), for a statement that is past a limit. */
#define ps_bind_fail_limit(binder, place, ...) \
  ps_fail_at(place, (binder)->maker.error, PS_ERROR_LIMIT, __VA_ARGS__)

/* Sets @scope to where @value repeats. A @value of NULL is the failure that gave it. */
static inline gboolean ps_bind_scope(const PsBinder *binder, const PsExpr *value,
                                     const PsColumn **scope) {
  return value != NULL && ps_expr_find_scope(value, scope, binder->maker.error);
}

static inline GArray *ps_pooled_array_new(PsPool *pool, gsize element_bytes) {
  return ps_pool_adopt(pool, g_array_new(FALSE, FALSE, (guint)element_bytes),
                       (GDestroyNotify)g_array_unref);
}

/* @kind is AND, OR or NOT. */
static inline PsExprKind ps_logic_of(PsSqlKind kind) {
  return kind == PS_SQL_AND ? PS_EXPR_AND : kind == PS_SQL_OR ? PS_EXPR_OR : PS_EXPR_NOT;
}

/* ps-bind-names.c */

/* Looks up a name, which may be qualified by the table or relative to an EXISTS. */
const PsColumn *ps_bind_field(const PsBinder *binder, const char *name, PsPlace place);

/* The same as a value, which may be an output's. */
const PsExpr *ps_bind_name(const PsBinder *binder, const PsSqlNode *name);

#define PS_NO_OUTPUT G_MAXUINT

/* Sets @index to that of the one of @outputs which @term names by position or name, or to
 * PS_NO_OUTPUT. */
gboolean ps_bind_output_term(const PsBinder *binder, const GArray *outputs, const PsSqlNode *term,
                             gboolean needs_alias, guint *index);

const PsExpr *ps_bind_slot(const PsBinder *binder, PsPlace place, PsType type, guint index);
gboolean ps_expr_has_slot(const PsExpr *expr);

/* ps-bind-values.c */

const PsExpr *ps_bind(const PsBinder *binder, const PsSqlNode *node);

/* Returns: TRUE wherever @field is there. */
const PsExpr *ps_bind_presence(const PsBinder *binder, PsPlace place, const PsColumn *field);

/* As ps_bind(), for one who asks only whether it is null. */
const PsExpr *ps_bind_nullable(const PsBinder *binder, const PsSqlNode *node);

/* ps-bind-aggregates.c */

/* Returns: (transfer none): a NULL-terminated list. */
const char *const *ps_aggregate_names(void);

/* @call has one of those names. Returns: its slot or, with WITHIN, its value. */
const PsExpr *ps_bind_aggregate(const PsBinder *binder, const PsSqlNode *call);

/* Returns: the greatest of @value in each item of @scope; of truths, whether some is true. */
const PsExpr *ps_bind_greatest(const PsBinder *binder, const PsExpr *value, const PsColumn *scope);

/* ps-bind-conditions.c */

/* Returns: a condition on each item of @scope. A test of anything that repeats within or beside
 * that item is judged apart, and asks for some value that passes. */
const PsExpr *ps_bind_condition(const PsBinder *binder, const PsSqlNode *node,
                                const PsColumn *scope);
const PsExpr *ps_bind_exists(const PsBinder *binder, const PsSqlNode *node);

/* As ps_bind_condition(), for the FILTER of one of the select's aggregates. */
const PsExpr *ps_bind_filter(const PsBinder *binder, const PsSqlNode *node, const PsColumn *scope);
/* Refuses those that could mean the item of a group, or any item of its record. */
gboolean ps_bind_check_filters(const PsBinder *binder);

/* Adds the select's conditions and prunings. All that it reads must be bound by now. */
gboolean ps_bind_where(const PsBinder *binder, const PsSqlNode *where);

/* ps-bind-select.c */

gboolean ps_bind_select(const PsExprMaker *maker, const PsSqlSelect *syntax, const PsSchema *schema,
                        PsSelect *select);

/* Sets @page's limit and offset, and gives it no sorts yet. */
gboolean ps_bind_bounds(const PsExprMaker *maker, const PsSqlPage *syntax, PsPage *page);
