/* A whole statement: its selects, and what a union of them adds. */
#include "compute/sql/ps-binder.h"

static PsSqlQuery *query_new(const PsExprMaker *maker, const PsSqlStatement *statement) {
  PsSqlQuery *query = ps_pool_new0(maker->pool, PsSqlQuery, 1);
  *query = (PsSqlQuery){maker->pool, ps_pool_new0(maker->pool, PsSelect, statement->n_selects),
                        statement->n_selects, .now_us = maker->now_us};
  return ps_bind_bounds(maker, &statement->page, &query->page) ? query : NULL;
}

static gboolean bind_select(const PsExprMaker *maker, const PsSqlStatement *statement,
                            const PsSchema *schema, PsSqlQuery *query, guint index) {
  PsPage *page = &query->selects[index].page;
  if (!ps_bind_select(maker, &statement->selects[index], schema, &query->selects[index]))
    return FALSE;
  /* The first rows of a union that is in no order are among the first of its parts. */
  gint64 most = query->page.limit + query->page.offset;
  if (statement->page.n_sorts == 0 && query->page.limit != PS_NO_LIMIT &&
      (page->limit == PS_NO_LIMIT || page->limit > most))
    page->limit = most;
  return TRUE;
}

static gboolean is_list(const PsSelect *select, guint column) {
  return select->fetched != NULL &&
         ps_expr_scope(g_array_index(select->fetched, PsOutput, column).value) != NULL;
}

static gboolean unify_column(const PsExprMaker *maker, const PsSqlQuery *query, guint column) {
  const PsExpr *values[PS_MAX_SQL_SELECTS] = {ps_select_output(query->selects, column)->value};
  PsType type = {PS_NULL, 0};
  gboolean are_alike = TRUE;
  for (guint i = 0; i < query->n_selects; i++) {
    values[i] = ps_select_output(&query->selects[i], column)->value;
    if (type.kind == PS_NULL) type = values[i]->type;
    are_alike &= ps_type_equal(values[i]->type, type) || values[i]->type.kind == PS_NULL;
  }
  if (are_alike && ps_type_equal(values[0]->type, type)) return TRUE;
  if (type.kind == PS_JSON && are_alike) {
    /* A NULL takes that type, which no cast gives. */
    PsExpr null = {PS_EXPR_CONSTANT, type, values[0]->place, .is_null = TRUE};
    g_array_index(query->selects->outputs, PsOutput, column).value = ps_expr_new(maker, &null);
    return TRUE;
  }
  if (!ps_exprs_unify(maker, values, query->n_selects, "the parts of a UNION ALL")) return FALSE;
  for (guint i = 0; i < query->n_selects; i++) {
    if (values[i]->kind != PS_EXPR_SLOT && is_list(&query->selects[i], column))
      return ps_fail_at(values[i]->place, maker->error, PS_ERROR_INVALID_ARGUMENT,
                        "a list must have the type of the other parts of a UNION ALL; CAST it");
    g_array_index(query->selects[i].outputs, PsOutput, column).value = values[i];
  }
  return TRUE;
}

static gboolean unify_selects(const PsExprMaker *maker, const PsSqlStatement *statement,
                              const PsSqlQuery *query) {
  guint n_columns = query->selects->outputs->len;
  for (guint i = 1; i < query->n_selects; i++)
    if (query->selects[i].outputs->len != n_columns)
      return ps_fail_at(statement->selects[i].place, maker->error, PS_ERROR_INVALID_ARGUMENT,
                        "this part of the UNION ALL has %u columns, and the first has %u; give "
                        "them the same, with NULL for any that one lacks",
                        query->selects[i].outputs->len, n_columns);
  for (guint k = 0; k < n_columns; k++)
    if (!unify_column(maker, query, k)) return FALSE;
  return TRUE;
}

static gboolean sort_union(const PsExprMaker *maker, const PsSqlSort *term, PsSqlQuery *query) {
  PsBinder binder = {*maker, .clause = "ORDER BY"};
  PsPlace place = term->value->place;
  guint column;
  if (!ps_bind_output_term(&binder, query->selects->outputs, term->value, FALSE, &column))
    return FALSE;
  if (column == PS_NO_OUTPUT)
    return ps_bind_fail(&binder, place,
                        "a UNION ALL is ordered by the names or positions of its columns; select "
                        "this, and name it with AS");
  PsType type = ps_select_output(query->selects, column)->value->type;
  for (guint i = 0; i < query->n_selects; i++)
    if (type.kind == PS_JSON || is_list(&query->selects[i], column))
      return ps_bind_fail(&binder, place,
                          "this column has several values in a row; order by another");
  PsSort sort = {ps_bind_slot(&binder, place, type, column), term->is_descending,
                 term->has_nulls_first};
  g_array_append_val(query->page.sorts, sort);
  return TRUE;
}

PsSqlQuery *ps_sql_query_new(PsPool *pool, const PsSqlStatement *statement,
                             const PsSchema *const *schemas, gint64 now_us, GError **error) {
  PsExprMaker maker = {pool, NULL, now_us, error};
  for (guint i = statement->n_selects; i-- > 0;)
    if (schemas[i] != NULL) maker.zone = schemas[i]->zone;
  PsSqlQuery *query = query_new(&maker, statement);
  if (query == NULL) return NULL;
  for (guint i = 0; i < query->n_selects; i++)
    if (!bind_select(&maker, statement, schemas[i], query, i)) return NULL;
  if (!unify_selects(&maker, statement, query)) return NULL;
  for (guint i = 0; i < statement->page.n_sorts; i++)
    if (!sort_union(&maker, &statement->page.sorts[i], query)) return NULL;
  ps_sql_share_scans(query);
  return query;
}

void ps_sql_query_put_scan(const PsSqlQuery *query, guint scan, GString *out) {
  const GArray *members = query->scans->pdata[scan];
  ps_put_u64(out, (guint64)query->now_us);
  ps_put_u32(out, members->len);
  for (guint i = 0; i < members->len; i++) ps_put_u32(out, g_array_index(members, guint, i));
}

static PsSqlQuery *fail_other_scan(GError **error) {
  ps_set_error(error, PS_ERROR_CORRUPT,
               "two members read the statement differently; run one release on all of them");
  return NULL;
}

PsSqlQuery *ps_sql_query_take_scan(PsPool *pool, const PsSqlStatement *statement,
                                   const PsSchema *schema, PsReader *scan, GError **error) {
  PsExprMaker maker = {pool, NULL, (gint64)ps_take_u64(scan), error};
  PsSqlQuery *query = query_new(&maker, statement);
  if (query == NULL) return NULL;
  for (guint32 n_left = ps_take_u32(scan); n_left > 0; n_left--) {
    guint index = ps_take_u32(scan);
    if (scan->failed || index >= query->n_selects || statement->selects[index].table == NULL)
      return fail_other_scan(error);
    if (!bind_select(&maker, statement, schema, query, index)) return NULL;
  }
  ps_sql_share_scans(query);
  return query->scans->len == 1 ? query : fail_other_scan(error);
}

guint ps_sql_query_count_scans(const PsSqlQuery *query) {
  return query->scans->len;
}

guint ps_sql_query_select_of(const PsSqlQuery *query, guint scan) {
  return g_array_index((const GArray *)query->scans->pdata[scan], guint, 0);
}

static void explain_page(const PsPage *page, GString *out) {
  if (page->sorts->len > 0) g_string_append(out, "; order");
  if (page->limit != PS_NO_LIMIT)
    g_string_append_printf(out, "; limit %" G_GINT64_FORMAT, page->limit);
  if (page->offset != 0) g_string_append_printf(out, "; offset %" G_GINT64_FORMAT, page->offset);
  g_string_append_c(out, '\n');
}

void ps_sql_query_explain(const PsSqlQuery *query, GString *out) {
  for (guint i = 0; i < query->n_selects; i++) {
    const PsSelect *select = &query->selects[i];
    if (select->is_paged_by_scan) continue;
    if (query->n_selects > 1) g_string_append_printf(out, "part %u, ", i + 1);
    g_string_append(out,
                    select->schema != NULL ? "after merging: all groups" : "no table: one row");
    if (select->having != NULL)
      g_string_append_printf(out, "; keep %s", ps_place_text(select->having->place, query->pool));
    if (select->is_distinct) g_string_append(out, "; distinct");
    explain_page(&select->page, out);
  }
  if (query->n_selects == 1) return;
  g_string_append_printf(out, "union: parts %u, scans %u", query->n_selects, query->scans->len);
  explain_page(&query->page, out);
}
