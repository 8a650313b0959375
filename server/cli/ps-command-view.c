/* `promsel view`: asks a server for one of its views, or lists them. */
#include "server/cli/ps-command.h"
#include "server/joins/ps-join-json.h"
#include "server/thrift/ps-idl-joins.h"

static char *describe_parameters(const PsJoinInfo *info) {
  GString *text = g_string_new(NULL);
  for (guint i = 0; i < info->types->len; i++) {
    const char *name = ((PsNamedText *)info->types->pdata[i])->name;
    const char *fallback = ps_named_texts_find(info->defaults, name);
    g_string_append_printf(text, "%s%s", i > 0 ? ", " : "", name);
    if (fallback != NULL) g_string_append_printf(text, "=%s", fallback);
  }
  return g_string_free(text, FALSE);
}

static gboolean list_views(PsChannel *channel, PsFormat format, GError **error) {
  g_autoptr(GPtrArray) infos = ps_ask_views(channel, error);
  if (infos == NULL) return FALSE;
  if (format == PS_FORMAT_JSON) {
    ps_print_document(ps_join_infos_to_json(infos));
    return TRUE;
  }
  g_autoptr(PsRows) rows = ps_rows_new();
  ps_rows_add_column(rows, "view", PS_TEXT);
  ps_rows_add_column(rows, "parameters", PS_TEXT);
  for (guint i = 0; i < infos->len; i++) {
    const PsJoinInfo *info = infos->pdata[i];
    g_autofree char *parameters = describe_parameters(info);
    PsValue cells[] = {ps_value_text(info->name), ps_value_text(parameters)};
    for (gsize j = 0; j < G_N_ELEMENTS(cells); j++) ps_rows_add_cell(rows, &cells[j]);
  }
  ps_print_rows(rows, format);
  return TRUE;
}

static gboolean show_view(PsChannel *channel, const PsJoinCall *call, PsFormat format,
                          GError **error) {
  g_autoptr(PsJoinAnswer) answer = ps_ask_view(channel, call, error);
  if (answer == NULL) return FALSE;
  for (guint i = 0; i < answer->failures->len; i++) {
    const PsNamedText *failure = answer->failures->pdata[i];
    ps_print_message("warning: going on without source \"%s\": %s", failure->name, failure->text);
  }
  if (answer->unconfirmed)
    ps_print_message("warning: the server is out of touch with etcd, so there may be newer data");
  if (format == PS_FORMAT_JSON)
    ps_print_document(ps_join_answer_to_json(answer));
  else
    ps_print_rows(answer->rows, format);
  guint n_rows = ps_rows_count(answer->rows);
  if (format == PS_FORMAT_TABLE && n_rows < answer->rows->n_total)
    ps_print_text("(%u of %" G_GUINT64_FORMAT ")\n", n_rows, answer->rows->n_total);
  return TRUE;
}

static gboolean read_arguments(GStrv texts, GPtrArray *arguments, GError **error) {
  for (; texts != NULL && *texts != NULL; texts++) {
    g_auto(GStrv) halves = g_strsplit(*texts, "=", 2);
    if (g_strv_length(halves) != 2)
      return ps_fail(error, PS_ERROR_USAGE, "--param takes NAME=VALUE, not \"%s\"", *texts);
    ps_named_texts_add(arguments, halves[0], halves[1]);
  }
  return TRUE;
}

static gboolean run_view(PsInvocation *invocation, GError **error) {
  g_auto(GStrv) texts = NULL;
  gboolean no_cache = FALSE;
  const GOptionEntry options[] = {
      {"param", 0, 0, G_OPTION_ARG_STRING_ARRAY, &texts, "Set a parameter; repeatable",
       "NAME=VALUE"},
      {"no-cache", 0, 0, G_OPTION_ARG_NONE, &no_cache, "Ask every source afresh", NULL},
      G_OPTION_ENTRY_NULL,
  };
  g_autoptr(GPtrArray) arguments = ps_named_texts_new();
  if (!ps_invocation_parse(invocation, options, error) || !read_arguments(texts, arguments, error))
    return FALSE;
  if (invocation->server == NULL)
    return ps_fail(error, PS_ERROR_USAGE, "views belong to a running server; give --server HOST");
  PsChannel *channel = ps_invocation_connect(invocation, error);
  if (channel == NULL) return FALSE;
  PsJoinCall call = {invocation->operands[0], arguments, no_cache ? 0 : G_MAXINT64, FALSE};
  gboolean is_shown = call.view != NULL ? show_view(channel, &call, invocation->format, error)
                                        : list_views(channel, invocation->format, error);
  ps_channel_free(channel);
  return is_shown;
}

const PsCommand ps_command_view = {
    .name = "view",
    .operands = "[NAME]",
    .summary = "Show a view that a server's configuration file declares, or list them",
    .details =
        "Example:\n"
        "  promsel view best_sellers --param day=today-7d --param top=5 --server localhost",
    .max_operands = 1,
    .has_no_data = TRUE,
    .run = run_view,
};
