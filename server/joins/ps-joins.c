#include "server/cache/ps-memo.h"
#include "server/joins/ps-fetcher.h"
#include "server/watch/ps-client.h"
#include "storage/value/ps-suggest.h"

enum { MIN_QUERIES_AT_ONCE = 8 };

static void input_free(gpointer data) {
  PsInput *input = data;
  input->clear(input);
  g_ptr_array_unref(input->parameters);
  g_free(input->name);
  g_free(input);
}

static const PsInputKind *kind_of_source(const PsConfigSection *section, GError **error) {
  if (ps_section_get(section, "url") != NULL) return &ps_input_http;
  if (ps_section_get(section, "hbase") != NULL) return &ps_input_hbase;
  if (ps_section_get(section, "selector") != NULL || ps_section_get(section, "table") != NULL)
    return &ps_input_query;
  ps_set_error(error, PS_ERROR_USAGE, "it names nothing to read; add selector, url or hbase");
  return NULL;
}

static gboolean add_input(PsJoins *joins, const PsConfigSection *section, GError **error) {
  if (ps_joins_find(joins, section->name, FALSE, NULL) != NULL)
    return ps_fail(error, PS_ERROR_USAGE, "a source and a view have this name; rename one");
  const PsInputKind *kind =
      g_str_equal(section->kind, "view") ? &ps_input_view : kind_of_source(section, error);
  if (kind == NULL) return FALSE;
  PsInput *input = g_malloc0(kind->size);
  *input = (PsInput){.name = g_strdup(section->name), .parameters = g_ptr_array_new()};
  g_ptr_array_add(joins->inputs, input);
  return kind->init(input, joins, section, error);
}

static gboolean add_parameter(PsJoins *joins, const PsConfigSection *section, GError **error) {
  if (g_str_equal(section->name, "key") || g_str_equal(section->name, "keys"))
    return ps_fail(error, PS_ERROR_USAGE, "$%s stands for a join's keys; choose another name",
                   section->name);
  PsViewParameter *parameter = ps_parameter_new(section->name, section, error);
  if (parameter != NULL) g_ptr_array_add(joins->parameters, parameter);
  return parameter != NULL;
}

/* Adds either the parameters or the rest. */
static gboolean add_sections(PsJoins *joins, const GPtrArray *sections, gboolean parameters,
                             GError **error) {
  for (guint i = 0; sections != NULL && i < sections->len; i++) {
    const PsConfigSection *section = sections->pdata[i];
    if (g_str_equal(section->kind, "parameter") != parameters) continue;
    g_autoptr(PsConfigSection) plain = ps_section_unescape(section, error);
    if (plain != NULL && (parameters ? add_parameter : add_input)(joins, plain, error)) continue;
    g_prefix_error(error, "[%s %s]: ", section->kind, section->name);
    return FALSE;
  }
  return TRUE;
}

static gboolean link_views(PsJoins *joins, GError **error) {
  for (guint i = 0; i < joins->inputs->len; i++) {
    PsInput *input = joins->inputs->pdata[i];
    if (input->is_view && !ps_recipe_link(input, joins, error)) return FALSE;
  }
  return TRUE;
}

PsJoins *ps_joins_new(const GPtrArray *sections, GError **error) {
  g_autoptr(PsJoins) joins = g_new(PsJoins, 1);
  *joins = (PsJoins){
      .parameters = g_ptr_array_new_with_free_func((GDestroyNotify)ps_parameter_free),
      .inputs = g_ptr_array_new_with_free_func(input_free),
      .fetchers = g_ptr_array_new(),
      .turns = g_async_queue_new(),
  };
  for (guint n = MAX(MIN_QUERIES_AT_ONCE, 2 * g_get_num_processors()); n > 0; n--)
    g_async_queue_push(joins->turns, joins);
  g_autoptr(GError) cause = NULL;
  if (add_sections(joins, sections, TRUE, &cause) && add_sections(joins, sections, FALSE, &cause) &&
      link_views(joins, &cause))
    return g_steal_pointer(&joins);
  ps_set_error(error, PS_ERROR_USAGE, "%s", cause->message);
  return NULL;
}

void ps_joins_free(PsJoins *joins) {
  g_ptr_array_unref(joins->inputs);
  g_ptr_array_unref(joins->fetchers);
  g_ptr_array_unref(joins->parameters);
  g_async_queue_unref(joins->turns);
  g_free(joins);
}

void ps_joins_start(PsJoins *joins, PsService *coordinator) {
  joins->service = coordinator;
  for (guint i = 0; i < joins->fetchers->len; i++) ps_fetcher_start(joins->fetchers->pdata[i]);
  if (!joins->reads_own_tables) return;
  joins->hbase = ps_hbase_new(coordinator);
  joins->gateway = ps_gateway_new(joins->hbase, PS_DEFAULT_SCANNER_LEASE_MS);
}

void ps_joins_cancel(PsJoins *joins) {
  for (guint i = 0; i < joins->fetchers->len; i++) ps_fetcher_cancel(joins->fetchers->pdata[i]);
}

void ps_joins_finish(PsJoins *joins) {
  for (guint i = 0; i < joins->fetchers->len; i++) ps_fetcher_finish(joins->fetchers->pdata[i]);
  g_clear_pointer(&joins->gateway, ps_gateway_free);
  g_clear_pointer(&joins->hbase, ps_hbase_free);
  joins->service = NULL;
}

GPtrArray *ps_joins_list(const PsJoins *joins) {
  GPtrArray *infos = ps_join_infos_new();
  for (guint i = 0; i < joins->inputs->len; i++) {
    const PsInput *input = joins->inputs->pdata[i];
    if (!input->is_view) continue;
    PsJoinInfo *info = ps_join_infos_add(infos, input->name);
    for (guint j = 0; j < input->parameters->len; j++) {
      const PsViewParameter *parameter = input->parameters->pdata[j];
      ps_named_texts_add(info->types, parameter->name, ps_parameter_type_name(parameter));
      if (parameter->fallback != NULL)
        ps_named_texts_add(info->defaults, parameter->name, parameter->fallback);
    }
  }
  return infos;
}

static gboolean check_arguments(const PsInput *view, const GPtrArray *arguments, GError **error) {
  g_autoptr(GPtrArray) known = g_ptr_array_new_null_terminated(1, NULL, TRUE);
  for (guint i = 0; i < view->parameters->len; i++)
    g_ptr_array_add(known, ((PsViewParameter *)view->parameters->pdata[i])->name);
  for (guint i = 0; i < arguments->len; i++) {
    const PsNamedText *argument = arguments->pdata[i];
    if (!g_ptr_array_find_with_equal_func(known, argument->name, g_str_equal, NULL)) {
      g_autofree char *advice =
          known->len > 0
              ? ps_suggest(argument->name, (const char *const *)known->pdata, "parameters")
              : g_strdup("it takes none");
      return ps_fail(error, PS_ERROR_INVALID_ARGUMENT, "%s has no parameter \"%.100s\"; %s",
                     view->name, argument->name, advice);
    }
    if (ps_named_texts_find(arguments, argument->name) != argument->text)
      return ps_fail(error, PS_ERROR_INVALID_ARGUMENT, "%s is given twice; remove one",
                     argument->name);
  }
  return TRUE;
}

static gboolean settle_parameters(const PsInput *view, PsJoinRun *run, GError **error) {
  for (guint i = 0; i < view->parameters->len; i++) {
    const PsViewParameter *parameter = view->parameters->pdata[i];
    const char *given = ps_named_texts_find(run->call->arguments, parameter->name);
    gint64 now_us = g_get_monotonic_time(), life_us = run->lapse_us - now_us;
    g_autofree char *value =
        ps_parameter_settle(parameter, given, run->joins->service, &life_us, error);
    if (value == NULL) return FALSE;
    run->lapse_us = now_us + life_us;
    ps_named_texts_add(run->answer->parameters, parameter->name, value);
  }
  return TRUE;
}

PsJoinAnswer *ps_joins_answer(PsJoins *joins, const PsJoinCall *call, GError **error) {
  PsInput *view = ps_joins_find(joins, call->view, TRUE, error);
  if (view == NULL || !check_arguments(view, call->arguments, error)) return NULL;
  g_autoptr(PsJoinAnswer) answer = ps_join_answer_new();
  g_autoptr(GHashTable) finished = g_hash_table_new(NULL, NULL);
  g_autoptr(GPtrArray) held = g_ptr_array_new_with_free_func((GDestroyNotify)ps_memo_entry_unref);
  g_autoptr(GPtrArray) moments = ps_named_texts_new();
  g_autoptr(GHashTable) table_ids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
  PsJoinRun run = {joins,   call,      answer, ps_workbench_start(), finished,
                   moments, table_ids, held,   PS_MEMO_FOREVER};
  const PsRows *rows =
      settle_parameters(view, &run, error) ? view->read(view, &run, NULL, error) : NULL;
  if (rows != NULL) answer->rows = ps_relation_copy(rows, error);
  ps_workbench_clear(&run.bench);
  ps_client_note_question("view %s", view->name);
  if (answer->rows == NULL) return NULL;
  answer->no_store |= call->no_store || answer->unconfirmed || answer->failures->len > 0;
  if (!answer->no_store)
    answer->max_age_s = MAX(run.lapse_us - g_get_monotonic_time(), 0) / G_USEC_PER_SEC;
  return g_steal_pointer(&answer);
}
