#include "server/coordinator/ps-statements.h"

#include "storage/schema/ps-fields.h"

static gboolean has_selector_parts(const PsRequest *request) {
  return request->selector != NULL || request->table != NULL || request->records != NULL ||
         request->limit != PS_NO_LIMIT || request->offset != 0 ||
         request->conditions->len + request->scope->len + request->metrics->len +
                 request->group_by->len + request->order_by->len + request->facets->len >
             0;
}

static guint find_table(const PsStatement *statement, const PsSqlNode *name) {
  guint index = 0;
  while (index < statement->tables->len &&
         !g_str_equal(ps_statement_table(statement, index)->text, name->text))
    index++;
  return index;
}

static void add_table(PsStatement *statement, const PsSqlNode *name) {
  if (name != NULL && find_table(statement, name) == statement->tables->len)
    g_ptr_array_add(statement->tables, (gpointer)name);
}

PsStatement *ps_statement_new(const PsRequest *request, GError **error) {
  if (has_selector_parts(request)) {
    ps_set_error(error, PS_ERROR_INVALID_ARGUMENT,
                 "a statement has its own table, conditions, metrics, groups, order and limit, and "
                 "no facets or records; leave those fields out");
    return NULL;
  }
  g_autoptr(PsStatement) statement = g_new(PsStatement, 1);
  *statement = (PsStatement){request, ps_pool_new(), NULL, g_ptr_array_new()};
  const PsSqlStatement *syntax = statement->syntax =
      ps_sql_parse(statement->pool, request->sql, request->parameters, error);
  if (syntax == NULL) return NULL;
  add_table(statement, syntax->table);
  for (guint i = 0; i < syntax->n_selects; i++) add_table(statement, syntax->selects[i].table);
  return g_steal_pointer(&statement);
}

void ps_statement_free(PsStatement *statement) {
  g_ptr_array_unref(statement->tables);
  ps_pool_free(statement->pool);
  g_free(statement);
}

gboolean ps_statement_is_repeatable(const PsStatement *statement) {
  const PsSqlStatement *syntax = statement->syntax;
  return statement->tables->len > 0 && syntax->verb != PS_SQL_EXPLAIN && !syntax->reads_clock;
}

static void add_text(PsRows *rows, const char *text) {
  PsValue value = text != NULL ? ps_value_text(text) : (PsValue){0};
  ps_rows_add_cell(rows, &value);
}

static PsRows *show_tables(PsCoordinator *coordinator, GError **error) {
  g_autoptr(GPtrArray) tables = ps_coordinator_tables(&coordinator->service, error);
  if (tables == NULL) return NULL;
  PsRows *rows = ps_rows_new();
  ps_rows_add_column(rows, "name", PS_TEXT);
  ps_rows_add_column(rows, "records", PS_INTEGER);
  ps_rows_add_column(rows, "version", PS_INTEGER);
  for (guint i = 0; i < tables->len; i++) {
    const PsTableInfo *table = tables->pdata[i];
    const PsValue cells[] = {ps_value_text(table->name), ps_value_integer(table->n_records),
                             ps_value_integer(table->version)};
    for (gsize k = 0; k < G_N_ELEMENTS(cells); k++) ps_rows_add_cell(rows, &cells[k]);
  }
  return rows;
}

static void describe_fields(const GPtrArray *fields, PsRows *rows) {
  for (guint i = 0; i < fields->len; i++) {
    const PsColumn *field = fields->pdata[i];
    add_text(rows, field->name);
    add_text(rows, ps_type_name(field->type));
    add_text(rows, ps_field_mode_names[ps_field_mode(field)]);
    add_text(rows, ps_field_is_group(field)         ? NULL
                   : field->role == PS_ROLE_MEASURE ? "measure"
                                                    : "attribute");
    if (ps_field_is_group(field)) describe_fields(field->members, rows);
  }
}

static PsRows *describe(const PsVersion *version) {
  static const char *const names[] = {"column", "type", "mode", "role"};
  PsRows *rows = ps_rows_new();
  for (gsize k = 0; k < G_N_ELEMENTS(names); k++) ps_rows_add_column(rows, names[k], PS_TEXT);
  describe_fields(version->schema->fields, rows);
  return rows;
}

static PsRows *list_lines(const GString *text) {
  PsRows *rows = ps_rows_new();
  ps_rows_add_column(rows, "plan", PS_TEXT);
  g_auto(GStrv) lines = g_strsplit(text->str, "\n", -1);
  for (char **line = lines; *line != NULL; line++)
    if (**line != '\0') add_text(rows, *line);
  return rows;
}

/* A statement's scans, which are all kept until its rows are made. */
typedef struct {
  const PsStatement *statement;
  PsCoordinator *coordinator;
  const PsSqlQuery *query;
  PsLimits limits;
  GString *explanation; /* nullable */
} Execution;

static PsPartial *run_scan(Execution *execution, guint scan, const PsVersion *version,
                           GError **error) {
  PsCoordinator *coordinator = execution->coordinator;
  const PsRequest *request = execution->statement->request;
  PsPool *pool = execution->statement->pool;
  const PsVersion *resolved = ps_pool_adopt(
      pool, ps_coordinator_resolve(coordinator, version, error), (GDestroyNotify)ps_version_unref);
  if (resolved == NULL) return NULL;
  const PsPlan *plan =
      ps_pool_adopt(pool, ps_sql_query_plan(execution->query, scan), (GDestroyNotify)ps_plan_free);
  PsRun *run = ps_pool_adopt(
      pool, ps_coordinator_new_run(coordinator, plan, resolved, request, &execution->limits),
      (GDestroyNotify)ps_run_free);
  g_autoptr(GString) subject = coordinator->cluster != NULL ? ps_question_about(request) : NULL;
  if (subject != NULL) ps_sql_query_put_scan(execution->query, scan, subject);
  PsPartial *partial =
      ps_coordinator_scan(coordinator, run, subject, execution->explanation, error);
  execution->limits.held_bytes = (gsize)MAX(run->budget.used_bytes, 0);
  return ps_pool_adopt(pool, partial, (GDestroyNotify)ps_partial_free);
}

static PsRows *execute(Execution *execution, const GPtrArray *versions, GError **error) {
  const PsStatement *statement = execution->statement;
  const PsSqlStatement *syntax = statement->syntax;
  const PsVersion *read[PS_MAX_SQL_SELECTS];
  const PsSchema *schemas[PS_MAX_SQL_SELECTS];
  for (guint i = 0; i < syntax->n_selects; i++) {
    const PsSqlNode *table = syntax->selects[i].table;
    read[i] = table != NULL ? versions->pdata[find_table(statement, table)] : NULL;
    schemas[i] = table != NULL ? read[i]->schema : NULL;
  }
  const PsSqlQuery *query = execution->query =
      ps_sql_query_new(statement->pool, syntax, schemas, g_get_real_time(), error);
  if (query == NULL) return NULL;
  PsPartial *partials[PS_MAX_SQL_SELECTS];
  for (guint i = 0; i < ps_sql_query_count_scans(query); i++) {
    guint select = ps_sql_query_select_of(query, i);
    if (execution->explanation != NULL)
      g_string_append_printf(execution->explanation, "scan: %s\n",
                             syntax->selects[select].table->text);
    if ((partials[i] = run_scan(execution, i, read[select], error)) == NULL) return NULL;
  }
  if (execution->explanation != NULL) {
    ps_sql_query_explain(query, execution->explanation);
    if (syntax->verb == PS_SQL_EXPLAIN) return list_lines(execution->explanation);
  }
  return ps_sql_query_finish(query, partials, &execution->limits, error);
}

PsResult *ps_statement_answer(const PsStatement *parsed, PsCoordinator *coordinator,
                              const GPtrArray *versions, const PsLimits *limits, GError **error) {
  /* What running it takes is freed at once, though the statement may wait for its batch. */
  g_autoptr(PsPool) pool = ps_pool_new();
  PsStatement statement = *parsed;
  statement.pool = pool;
  PsSqlVerb verb = statement.syntax->verb;
  gboolean wants_plan = statement.request->explain;
  g_autoptr(GString) explanation = wants_plan || verb == PS_SQL_EXPLAIN ? g_string_new(NULL) : NULL;
  g_autoptr(PsResult) result = ps_result_new();
  result->rows = verb == PS_SQL_SHOW_TABLES ? show_tables(coordinator, error)
                 : verb == PS_SQL_DESCRIBE
                     ? describe(versions->pdata[0])
                     : execute(&(Execution){&statement, coordinator, NULL, *limits, explanation},
                               versions, error);
  if (result->rows == NULL) return NULL;
  result->rows->n_total = ps_rows_count(result->rows);
  if (wants_plan) result->plan = g_strdup(explanation->str);
  if (versions->len > 0) result->version = ((const PsVersion *)versions->pdata[0])->change.version;
  if (versions->len == 1)
    result->snapshot = ps_snapshot_name(versions->pdata[0], coordinator->store->n_shards);
  return g_steal_pointer(&result);
}
