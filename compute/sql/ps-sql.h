/* A SELECT, or a UNION ALL of them, checked against its tables and broken into *scans*. Each scan
 * is an ordinary plan. What a plan cannot say, such as HAVING, is done to the merged results.
 * Threads: one at a time. It is in the statement's pool, and borrows the schemas. */
#pragma once
#include "compute/language/ps-sql-syntax.h"
#include "compute/state/ps-partial.h"

typedef struct PsSqlQuery PsSqlQuery;

/* @schemas has the table of each of the statement's selects, or NULL for one without. Those of one
 * table are the same object. */
PsSqlQuery *ps_sql_query_new(PsPool *pool, const PsSqlStatement *statement,
                             const PsSchema *const *schemas, gint64 now_us, GError **error);

/* For a node: a query with only the scan that ps_sql_query_put_scan() wrote to @scan. */
PsSqlQuery *ps_sql_query_take_scan(PsPool *pool, const PsSqlStatement *statement,
                                   const PsSchema *schema, PsReader *scan, GError **error);
void ps_sql_query_put_scan(const PsSqlQuery *query, guint scan, GString *out);

guint ps_sql_query_count_scans(const PsSqlQuery *query);

/* Returns: the index of a select whose table @scan reads. */
guint ps_sql_query_select_of(const PsSqlQuery *query, guint scan);

/* Returns: (transfer full): a plan that must not outlive the pool. */
PsPlan *ps_sql_query_plan(const PsSqlQuery *query, guint scan);

/* Returns: (transfer full): the answer, from each scan's merged partial; or NULL. */
PsRows *ps_sql_query_finish(const PsSqlQuery *query, PsPartial *const *partials,
                            const PsLimits *limits, GError **error);

/* Appends lines for people on what is done after the scans. */
void ps_sql_query_explain(const PsSqlQuery *query, GString *out);
