/* A source that is a query. Its selector is parsed at the start, so that a parameter can only ever
 * be a condition's value. Nothing is remembered here: the coordinator's caches are exact. */
#include "compute/language/ps-selector.h"
#include "compute/language/ps-syntax.h"
#include "server/coordinator/ps-queries.h"
#include "server/joins/ps-input.h"
#include "server/json/ps-json-request.h"

typedef struct {
  PsInput input;
  PsRequest *request; /* with a table and no selector, and with placeholders */
  PsRowCount limit, offset;
  gint64 lifetime_us;
} Query;

static void clear(PsInput *input) {
  g_clear_pointer(&((Query *)input)->request, ps_request_free);
}

static char *bind(const char *text, const PsJoinRun *run) {
  g_autofree char *name = ps_whole_placeholder(text);
  if (name != NULL) return g_strdup(ps_join_run_value(run, name));
  char *literal = g_strdup(text);
  if (literal != NULL) ps_make_literal(&literal, NULL);
  return literal;
}

static void bind_conditions(const GPtrArray *from, GPtrArray *to, const PsJoinRun *run) {
  for (guint i = 0; i < from->len; i++) {
    const PsCondition *model = from->pdata[i];
    PsCondition *condition = ps_conditions_add(to, model->column, model->op);
    condition->has_bare_number = model->has_bare_number;
    for (guint j = 0; j < model->values->len; j++)
      g_ptr_array_add(condition->values, bind(model->values->pdata[j], run));
  }
}

static gboolean can_hold(const PsColumn *column, const char *key) {
  if (column->type.kind == PS_INTEGER)
    return g_ascii_string_to_signed(key, 10, G_MININT64, G_MAXINT64, NULL, NULL);
  PsValue value;
  return *key != '\0' && ps_value_parse(column->type.kind, key, &value);
}

/* Adds conditions that leave out only rows that the join would. @request has no page.
 * Returns: FALSE if that is all of them. */
static gboolean narrow(PsRequest *request, const PsJoinOn *on, PsService *service) {
  g_autoptr(PsTableInfo) table = service->describe(service, request->table, NULL);
  for (char **name = on->right_keys; table != NULL && *name != NULL; name++) {
    const PsColumn *column = ps_schema_find(table->schema, *name, NULL);
    if (column == NULL ||
        (column->type.kind != PS_TEXT && column->type.kind != PS_INTEGER &&
         column->type.kind != PS_DATE) ||
        (request->records == NULL &&
         !g_ptr_array_find_with_equal_func(request->group_by, *name, g_str_equal, NULL)))
      continue;
    g_autoptr(GPtrArray) keys = ps_join_on_keys(on, *name);
    for (guint i = keys->len; i > 0; i--)
      if (!can_hold(column, keys->pdata[i - 1])) g_ptr_array_remove_index_fast(keys, i - 1);
    if (keys->len == 0) return FALSE;
    g_ptr_array_extend_and_steal(ps_conditions_add(request->conditions, *name, "=")->values,
                                 g_steal_pointer(&keys));
  }
  return TRUE;
}

/* Returns: (transfer full): the as_of that reads just what @result did. */
static char *moment_of(const PsResult *result) {
  return result->snapshot != NULL ? g_strdup(result->snapshot)
                                  : g_strdup_printf("%" G_GUINT64_FORMAT, result->version);
}

/* A version's number comes again once its table is dropped and made anew. */
static gboolean check_identity(PsJoinRun *run, const char *table, guint64 id, GError **error) {
  const guint64 *known = g_hash_table_lookup(run->table_ids, table);
  if (known == NULL)
    g_hash_table_insert(run->table_ids, g_strdup(table), g_memdup2(&id, sizeof id));
  return known == NULL || *known == id ||
         ps_fail(error, PS_ERROR_UNAVAILABLE,
                 "table \"%s\" was dropped and made again while the view was read; try again",
                 table);
}

static PsResult *ask(const Query *query, PsJoinRun *run, const PsJoinOn *on, GError **error) {
  const PsRequest *model = query->request;
  g_autoptr(PsRequest) bound = ps_request_new(); /* owns what differs from the model */
  bind_conditions(model->conditions, bound->conditions, run);
  bind_conditions(model->scope, bound->scope, run);
  const char *moment = ps_named_texts_find(run->moments, model->table);
  bound->as_of = model->as_of != NULL ? bind(model->as_of, run) : g_strdup(moment);

  PsRequest request = *model;
  request.conditions = bound->conditions;
  request.scope = bound->scope;
  request.as_of = bound->as_of;
  request.no_cache |= run->call->max_age_us == 0;
  gint64 limit = 0, offset = 0;
  if (!ps_row_count_get(&query->limit, run, &limit, error) ||
      !ps_row_count_get(&query->offset, run, &offset, error))
    return NULL;
  if (on != NULL && limit == PS_NO_LIMIT && offset == 0 && model->as_of == NULL &&
      !narrow(&request, on, run->joins->service))
    limit = 0;

  PsRecordsRequest records;
  if (model->records != NULL) {
    records = *model->records;
    records.limit = (gint64)MIN((guint64)limit, PS_MAX_JOIN_CELLS + 1); /* enough to be refused */
    records.offset = offset;
    request.records = &records;
  } else {
    request.limit = limit;
    request.offset = offset;
  }
  guint64 id;
  g_autoptr(PsResult) result = ps_queries_answer_one(run->joins->service, &request, &id, error);
  if (result == NULL || !check_identity(run, model->table, id, error)) return NULL;
  return g_steal_pointer(&result);
}

static const PsRows *read_query(PsInput *input, PsJoinRun *run, const PsJoinOn *on,
                                GError **error) {
  const Query *query = (Query *)input;
  const char *table = query->request->table;
  gpointer turn = g_async_queue_pop(run->joins->turns);
  g_autoptr(PsResult) result = ask(query, run, on, error);
  g_async_queue_push(run->joins->turns, turn);
  if (result == NULL) {
    g_prefix_error(error, "source \"%s\": ", input->name);
    return NULL;
  }
  if (query->request->as_of == NULL && ps_named_texts_find(run->answer->versions, table) == NULL) {
    g_autofree char *version = g_strdup_printf("%" G_GUINT64_FORMAT, result->version);
    ps_named_texts_add(run->answer->versions, table, version);
    g_autofree char *moment = moment_of(result);
    ps_named_texts_add(run->moments, table, moment);
  }
  run->answer->unconfirmed |= result->unconfirmed;
  run->lapse_us = MIN(run->lapse_us, g_get_monotonic_time() + query->lifetime_us);
  const PsRows *rows =
      ps_workbench_keep(&run->bench, result->records != NULL ? g_steal_pointer(&result->records)
                                                             : g_steal_pointer(&result->rows));
  return ps_workbench_reserve(&run->bench, rows->cells->len, error) ? rows : NULL;
}

static void append_field(GString *fields, const char *key, const char *value) {
  g_string_append_uri_escaped(g_string_append_c(g_string_append(fields, key), '='), value, NULL,
                              FALSE);
  g_string_append_c(fields, '&');
}

/* Has the reader of URLs do all that both spell alike. */
static PsRequest *read_fields(const PsConfigSection *section, GError **error) {
  static const char *const plain[] = {"table",    "as_of",      "timeout_ms", "no_cache",
                                      "no_total", "conditions", "scope"};
  static const char *const lists[] = {"metrics", "group_by", "order_by"};
  g_autoptr(GString) fields = g_string_new(NULL);
  for (gsize i = 0; i < G_N_ELEMENTS(plain); i++) {
    const char *value = ps_section_get(section, plain[i]);
    gboolean has_conditions = g_str_equal(plain[i], "conditions") || g_str_equal(plain[i], "scope");
    if (value != NULL && (!has_conditions || *value == '[')) append_field(fields, plain[i], value);
  }
  for (gsize i = 0; i < G_N_ELEMENTS(lists); i++) {
    const char *value = ps_section_get(section, lists[i]);
    if (value != NULL && *value == '[') {
      append_field(fields, lists[i], value);
      continue;
    }
    g_auto(GStrv) items = ps_split_outside_quotes(value, ",");
    for (char **item = items; *item != NULL; item++) append_field(fields, lists[i], *item);
  }
  return ps_json_read_parameters(fields->str, error);
}

/* A bare word of a selector has no braces. Returns: (transfer full): @text, each ${name} quoted. */
static char *quote_placeholders(const char *text) {
  GString *out = g_string_new(NULL);
  for (const char *at = text; *at != '\0';) {
    const char *start = at;
    g_autofree char *name = g_str_has_prefix(at, "${") ? ps_take_placeholder(&at) : NULL;
    if (name != NULL) {
      g_string_append_printf(out, "\"${%s}\"", name);
      continue;
    }
    g_autofree char *quoted = *at == '"' || *at == '\'' ? ps_syntax_take_quoted(&at) : NULL;
    if (quoted == NULL) at += g_str_has_prefix(at, "$$") ? 2 : 1;
    g_string_append_len(out, start, at - start);
  }
  return g_string_free(out, FALSE);
}

static gboolean read_selector(PsRequest *request, const char *selector, GError **error) {
  if ((selector == NULL) == (request->table == NULL))
    return ps_fail(error, PS_ERROR_USAGE, "it has both a selector and a table; remove one");
  if (selector == NULL) return TRUE;
  g_autofree char *quoted = quote_placeholders(selector);
  g_autoptr(PsRequest) selected = ps_selector_parse(quoted, error);
  if (selected == NULL || !ps_make_literal(&selected->table, error)) return FALSE;
  request->table = g_steal_pointer(&selected->table);
  while (selected->conditions->len > 0)
    g_ptr_array_add(request->conditions, g_ptr_array_steal_index(selected->conditions, 0));
  return TRUE;
}

static gboolean read_conditions(const char *text, GPtrArray *conditions, GError **error) {
  if (text == NULL || *text == '[') return TRUE;
  g_autofree char *quoted = quote_placeholders(text);
  return ps_selector_parse_conditions(quoted, conditions, error);
}

static gboolean read_records(PsRequest *request, const char *text, GError **error) {
  if (text == NULL) return TRUE;
  if (request->metrics->len > 0 || request->group_by->len > 0)
    return ps_fail(error, PS_ERROR_USAGE,
                   "a source gives records or groups; remove records, or metrics and group_by");
  if (*text == '{')
    return ps_fail(
        error, PS_ERROR_USAGE,
        "records takes columns or *; give order_by, limit and offset lines of their own");
  PsRecordsRequest *records = ps_request_want_records(request);
  g_auto(GStrv) names = ps_split_outside_quotes(g_str_equal(text, "*") ? NULL : text, ",");
  for (char **name = names; *name != NULL; name++)
    g_ptr_array_add(records->columns, ps_syntax_unquote(*name));
  while (request->order_by->len > 0)
    g_ptr_array_add(records->order_by, g_ptr_array_steal_index(request->order_by, 0));
  return TRUE;
}

static gboolean use_value(Query *query, PsJoins *joins, const char *text, gboolean is_pattern,
                          GError **error) {
  g_autofree char *name = ps_whole_placeholder(text);
  g_autofree char *literal = g_strdup(text);
  if (name == NULL) return literal == NULL || ps_make_literal(&literal, error);
  if (is_pattern)
    return ps_fail(error, PS_ERROR_USAGE,
                   "$%s would be a pattern, not a value; compare it with =", name);
  PsViewParameter *parameter = ps_input_use(&query->input, joins, name, error);
  if (parameter != NULL && parameter->table == NULL)
    parameter->table = g_strdup(query->request->table);
  return parameter != NULL;
}

static gboolean use_values(Query *query, PsJoins *joins, const GPtrArray *conditions,
                           GError **error) {
  for (guint i = 0; i < conditions->len; i++) {
    PsCondition *condition = conditions->pdata[i];
    if (!ps_make_literal(&condition->column, error)) return FALSE;
    for (guint j = 0; j < condition->values->len; j++)
      if (!use_value(query, joins, condition->values->pdata[j], strchr(condition->op, '~') != NULL,
                     error))
        return FALSE;
  }
  return TRUE;
}

static gboolean init(PsInput *input, PsJoins *joins, const PsConfigSection *section,
                     GError **error) {
  static const char *const keys[] = {"selector", "table",    "conditions", "scope",
                                     "metrics",  "group_by", "order_by",   "limit",
                                     "offset",   "records",  "as_of",      "no_cache",
                                     "no_total", "lifetime", "timeout_ms", NULL};
  Query *query = (Query *)input;
  input->read = read_query;
  input->clear = clear;
  query->limit.number = PS_NO_LIMIT;
  if (!ps_section_check_keys(section, keys, error)) return FALSE;
  PsRequest *request = query->request = read_fields(section, error);
  return request != NULL && read_selector(request, ps_section_get(section, "selector"), error) &&
         read_conditions(ps_section_get(section, "conditions"), request->conditions, error) &&
         read_conditions(ps_section_get(section, "scope"), request->scope, error) &&
         read_records(request, ps_section_get(section, "records"), error) &&
         use_values(query, joins, request->conditions, error) &&
         use_values(query, joins, request->scope, error) &&
         use_value(query, joins, request->as_of, FALSE, error) &&
         ps_row_count_read(&query->limit, input, joins, section, "limit", error) &&
         ps_row_count_read(&query->offset, input, joins, section, "offset", error) &&
         ps_section_time(section, "lifetime", &query->lifetime_us, error);
}

const PsInputKind ps_input_query = {sizeof(Query), init};
