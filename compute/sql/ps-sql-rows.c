/* From merged groups and fetched records to a statement's rows. */
#include <math.h>

#include "compute/expression/ps-evaluate.h"
#include "compute/sql/ps-select.h"
#include "compute/state/ps-overflow.h"
#include "compute/state/ps-ranking.h"

enum { CHUNK_ROWS = 1024, BYTES_BETWEEN_CHECKS = 1 << 18 };

typedef struct {
  const PsLimits *limits;
  gsize n_bytes; /* of all the rows made so far */
  GError **error;
} Watch;

static gboolean watch_check(const Watch *watch) {
  const PsLimits *limits = watch->limits;
  if (limits->held_bytes + watch->n_bytes + ps_arena_spilled_bytes(ps_arena_get()) <=
      limits->memory_bytes)
    return ps_limits_check_time(limits, g_get_monotonic_time(), watch->error);
  g_autofree char *size = g_format_size_full(limits->memory_bytes, G_FORMAT_SIZE_IEC_UNITS);
  return ps_fail(watch->error, PS_ERROR_LIMIT,
                 "the answer needs more than the query's %s of memory; add a LIMIT, narrow the "
                 "WHERE, or raise --query-memory",
                 size);
}

static gboolean add_cell(Watch *watch, PsRows *rows, const PsValue *value) {
  gsize n_steps = watch->n_bytes / BYTES_BETWEEN_CHECKS;
  ps_rows_add_cell(rows, value);
  watch->n_bytes += ps_values_measure(value, 1);
  return watch->n_bytes / BYTES_BETWEEN_CHECKS == n_steps || watch_check(watch);
}

/* Some rows of a select's slots. With neither groups nor records, it has no table. */
typedef struct {
  PsEvaluator evaluator;
  Watch *watch;
  const PsGroups *groups;
  const guint32 *indexes; /* of the groups, by row */
  const PsRows *records;
  guint first_row;
} Chunk;

static gboolean read_slot(const Chunk *chunk, const PsExpr *slot, guint row, PsValue *value) {
  row += chunk->first_row;
  if (chunk->records != NULL)
    *value = *ps_rows_cell(chunk->records, row, (guint)slot->index);
  else if (slot->index >= PS_FIRST_KEY_SLOT)
    *value = ps_groups_key_value(chunk->groups, chunk->indexes[row],
                                 (guint)slot->index - PS_FIRST_KEY_SLOT);
  else
    *value = ps_groups_metric_value(chunk->groups, chunk->indexes[row], (guint)slot->index);
  if (slot->type.kind == PS_DOUBLE) *value = ps_value_restate(*value, slot->type);
  return !ps_value_has_overflowed(value) ||
         ps_fail_at(slot->place, chunk->watch->error, PS_ERROR_LIMIT, "this" PS_OVERFLOW_MESSAGE);
}

static gboolean read_vector(PsEvaluator *evaluator, const PsExpr *slot, PsSelection wanted,
                            PsVector *vector) {
  PsScalar *values = ps_arena_new0(evaluator->arena, PsScalar, evaluator->n_rows);
  guint8 *nulls = ps_arena_new0(evaluator->arena, guint8, evaluator->n_rows);
  for (guint32 k = 0; k < wanted.n; k++) {
    guint32 i = ps_selection_at(wanted, k);
    PsValue value;
    if (!read_slot((Chunk *)evaluator, slot, i, &value)) return FALSE;
    value = ps_value_restate(value, slot->type);
    nulls[i] = value.type.kind == PS_NULL;
    if (!nulls[i]) values[i] = ps_scalar_of_value(&value);
  }
  *vector = (PsVector){values, nulls};
  return TRUE;
}

static gboolean may_go_on(PsEvaluator *evaluator, G_GNUC_UNUSED gsize n_text_bytes) {
  return watch_check(((Chunk *)evaluator)->watch);
}

/* Sets @kept to the rows that meet @having (nullable). */
static gboolean keep_rows(Chunk *chunk, const PsExpr *having, guint32 *kept, guint32 *n_kept) {
  PsVector truths;
  guint32 n_rows = chunk->evaluator.n_rows;
  if (having != NULL && !ps_evaluate(&chunk->evaluator, having, NULL, n_rows, &truths))
    return FALSE;
  *n_kept = 0;
  for (guint32 i = 0; i < n_rows; i++)
    if (having == NULL || ps_vector_is_true(&truths, i)) kept[(*n_kept)++] = i;
  return TRUE;
}

static gboolean add_chunk(Chunk *chunk, const PsExpr *having, const GPtrArray *columns,
                          PsRows *rows) {
  PsEvaluator *evaluator = &chunk->evaluator;
  g_auto(PsArenaMark) mark = ps_arena_mark(evaluator->arena);
  PsVector *vectors = ps_arena_new(evaluator->arena, PsVector, columns->len);
  guint32 kept[CHUNK_ROWS], n_kept;
  if (!keep_rows(chunk, having, kept, &n_kept)) return FALSE;
  for (guint k = 0; n_kept > 0 && k < columns->len; k++) {
    const PsExpr *column = columns->pdata[k];
    if (column->kind != PS_EXPR_SLOT && !ps_evaluate(evaluator, column, kept, n_kept, &vectors[k]))
      return FALSE;
  }
  for (guint32 i = 0; i < n_kept; i++) {
    for (guint k = 0; k < columns->len; k++) {
      const PsExpr *column = columns->pdata[k];
      PsValue value = {0};
      if (column->kind == PS_EXPR_SLOT) {
        if (!read_slot(chunk, column, kept[i], &value)) return FALSE;
      } else if (vectors[k].nulls == NULL || !vectors[k].nulls[i]) {
        value = ps_scalar_to_value(vectors[k].values[i], column->type, evaluator->zone);
      }
      if (!add_cell(chunk->watch, rows, &value)) return FALSE;
    }
  }
  return watch_check(chunk->watch);
}

/* Appends the values of @columns for each of the rows that @select has in @partial (nullable). */
static gboolean compute_rows(Watch *watch, const PsSelect *select, PsPartial *partial,
                             const GPtrArray *columns, PsRows *rows) {
  Chunk chunk = {{read_vector, may_go_on, 0, ps_arena_get(), select->zone, watch->error},
                 .watch = watch};
  g_autoptr(PsRows) records = NULL;
  g_autoptr(GArray) ranked = NULL;
  guint64 from = 0, to = 1;
  if (partial != NULL && select->is_grouped) {
    chunk.groups = &partial->groups[select->grouping];
    ranked = ps_groups_rank(chunk.groups, chunk.groups->grouping->order->len, watch->error);
    if (ranked == NULL) return FALSE;
    chunk.indexes = (const guint32 *)ranked->data;
    from = chunk.groups->grouping->offset;
    to = ranked->len;
  } else if (partial != NULL) {
    chunk.records = records = ps_records_fetch(&partial->records, watch->error);
    if (records == NULL) return FALSE;
    to = ps_rows_count(records);
  }
  for (; from < to; from += CHUNK_ROWS) {
    chunk.first_row = (guint)from;
    chunk.evaluator.n_rows = (guint32)MIN(CHUNK_ROWS, to - from);
    if (!add_chunk(&chunk, select->having, columns, rows)) return FALSE;
  }
  return TRUE;
}

/* How to order and cut rows that have been made. */
typedef struct {
  const PsPage *page;
  const guint *sorted; /* the column of each of its sorts */
  guint n_distinct;    /* rows that are equal in so many first columns count once, unless it is 0 */
} Arrangement;

static int compare_distinct(const Arrangement *how, const PsValue *a, const PsValue *b) {
  int order = 0;
  for (guint k = 0; order == 0 && k < how->n_distinct; k++) order = ps_value_compare(&a[k], &b[k]);
  return order;
}

static int compare_rows(gconstpointer left, gconstpointer right, gpointer data) {
  const Arrangement *how = data;
  const PsValue *a = left, *b = right;
  for (guint i = 0; i < how->page->sorts->len; i++) {
    const PsSort *sort = ps_page_sort(how->page, i);
    const PsValue *x = &a[how->sorted[i]], *y = &b[how->sorted[i]];
    gboolean has_null = x->type.kind == PS_NULL || y->type.kind == PS_NULL;
    int order = (has_null ? sort->has_nulls_first : sort->is_descending) ? ps_value_compare(y, x)
                                                                         : ps_value_compare(x, y);
    if (order != 0) return order;
  }
  int order = compare_distinct(how, a, b);
  return order != 0 ? order : (a > b) - (a < b);
}

/* Appends the page of @made, less the columns that @rows lacks. */
static gboolean arrange(Watch *watch, const PsRows *made, Arrangement how, PsRows *rows) {
  guint64 from = (guint64)how.page->offset,
          to = how.page->limit != PS_NO_LIMIT ? from + (guint64)how.page->limit : G_MAXINT64;
  g_auto(PsTop) top = {0};
  ps_top_init(&top, how.n_distinct > 0 ? G_MAXINT64 : to, compare_rows, &how, NULL);
  for (guint i = 0; i < ps_rows_count(made); i++)
    if (ps_top_wants(&top, ps_rows_cell(made, i, 0)))
      ps_top_add(&top, (gpointer)ps_rows_cell(made, i, 0));
  ps_top_settle(&top);
  guint64 n_passed = 0;
  for (guint i = 0; i < top.items->len && n_passed < to; i++) {
    const PsValue *row = top.items->pdata[i];
    if (i > 0 && how.n_distinct > 0 && compare_distinct(&how, top.items->pdata[i - 1], row) == 0)
      continue;
    if (n_passed++ < from) continue;
    for (guint k = 0; k < rows->names->len; k++)
      if (!add_cell(watch, rows, &row[k])) return FALSE;
  }
  return watch_check(watch);
}

static PsRows *name_columns(PsRows *rows, const PsSelect *select) {
  for (guint k = 0; k < select->outputs->len; k++)
    ps_rows_add_column(rows, ps_select_output(select, k)->name,
                       ps_select_output(select, k)->value->type.kind);
  return rows;
}

static gboolean add_select(Watch *watch, const PsSelect *select, PsPartial *partial, PsRows *rows) {
  g_autoptr(GPtrArray) columns = g_ptr_array_sized_new(select->outputs->len);
  for (guint k = 0; k < select->outputs->len; k++)
    g_ptr_array_add(columns, (gpointer)ps_select_output(select, k)->value);
  if (select->is_paged_by_scan) return compute_rows(watch, select, partial, columns, rows);

  g_autoptr(PsRows) made = name_columns(ps_rows_new(), select);
  guint sorted[PS_MAX_KEYS];
  for (guint i = 0; i < select->page.sorts->len; i++) {
    const PsExpr *value = ps_page_sort(&select->page, i)->value;
    sorted[i] = columns->len;
    g_ptr_array_add(columns, (gpointer)value);
    ps_rows_add_column(made, "", value->type.kind);
  }
  return compute_rows(watch, select, partial, columns, made) &&
         arrange(watch, made,
                 (Arrangement){&select->page, sorted, select->is_distinct ? rows->names->len : 0},
                 rows);
}

/* Fetched records are the answer but for their columns' names, which spares a copy of them all. */
static PsRows *fetch_alone(const PsSelect *select, PsPartial *partial, GError **error) {
  PsRows *rows = ps_records_fetch(&partial->records, error);
  if (rows == NULL) return NULL;
  g_ptr_array_set_size(rows->names, 0);
  g_array_set_size(rows->kinds, 0);
  return name_columns(rows, select);
}

static PsRows *unite(const PsSqlQuery *query, PsPartial *const *partials, Watch *watch) {
  g_autoptr(PsRows) all = name_columns(ps_rows_new(), query->selects);
  for (guint i = 0; i < query->n_selects; i++) {
    const PsSelect *select = &query->selects[i];
    if (!add_select(watch, select, select->schema != NULL ? partials[select->scan] : NULL, all))
      return NULL;
  }
  const PsPage *page = &query->page;
  if (page->sorts->len == 0 && page->limit == PS_NO_LIMIT && page->offset == 0)
    return g_steal_pointer(&all);
  guint *sorted = ps_pool_new0(query->pool, guint, page->sorts->len);
  for (guint i = 0; i < page->sorts->len; i++)
    sorted[i] = (guint)ps_page_sort(page, i)->value->index;
  g_autoptr(PsRows) rows = name_columns(ps_rows_new(), query->selects);
  return arrange(watch, all, (Arrangement){page, sorted, 0}, rows) ? g_steal_pointer(&rows) : NULL;
}

PsRows *ps_sql_query_finish(const PsSqlQuery *query, PsPartial *const *partials,
                            const PsLimits *limits, GError **error) {
  return query->n_selects == 1 && !query->selects->is_grouped
             ? fetch_alone(query->selects, partials[0], error)
             : unite(query, partials, &(Watch){limits, 0, error});
}
