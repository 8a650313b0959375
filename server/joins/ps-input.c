#include "server/joins/ps-input.h"

#include "storage/value/ps-suggest.h"

PsViewParameter *ps_input_use(PsInput *input, PsJoins *joins, const char *name, GError **error) {
  for (guint i = 0; i < joins->parameters->len; i++) {
    PsViewParameter *parameter = joins->parameters->pdata[i];
    if (!g_str_equal(parameter->name, name)) continue;
    if (!g_ptr_array_find(input->parameters, parameter, NULL))
      g_ptr_array_add(input->parameters, parameter);
    return parameter;
  }
  ps_set_error(error, PS_ERROR_USAGE,
               "$%s is not declared; add a section [parameter %s], or write $$ for a dollar sign",
               name, name);
  return NULL;
}

gboolean ps_row_count_read(PsRowCount *count, PsInput *input, PsJoins *joins,
                           const PsConfigSection *section, const char *key, GError **error) {
  g_autofree char *name = ps_whole_placeholder(ps_section_get(section, key));
  if (name == NULL) return ps_section_count(section, key, 0, G_MAXINT64, &count->number, error);
  count->parameter = ps_input_use(input, joins, name, error);
  return count->parameter != NULL &&
         (count->parameter->type == PS_VIEW_PARAMETER_INTEGER ||
          ps_fail(error, PS_ERROR_USAGE, "%s takes a number; give [parameter %s] type = integer",
                  key, name));
}

gboolean ps_row_count_get(const PsRowCount *count, const PsJoinRun *run, gint64 *number,
                          GError **error) {
  *number = count->number;
  if (count->parameter == NULL) return TRUE;
  const char *name = count->parameter->name;
  return g_ascii_string_to_signed(ps_join_run_value(run, name), 10, 0, G_MAXINT64, number, NULL) ||
         ps_fail(error, PS_ERROR_INVALID_ARGUMENT, "%s counts rows; give 0 or more", name);
}

PsInput *ps_joins_find(const PsJoins *joins, const char *name, gboolean only_views,
                       GError **error) {
  g_autoptr(GPtrArray) names = g_ptr_array_new_null_terminated(1, NULL, TRUE);
  for (guint i = 0; i < joins->inputs->len; i++) {
    PsInput *input = joins->inputs->pdata[i];
    if (only_views && !input->is_view) continue;
    if (g_str_equal(input->name, name)) return input;
    g_ptr_array_add(names, input->name);
  }
  g_autofree char *advice = names->len > 0 ? ps_suggest(name, (const char *const *)names->pdata,
                                                        only_views ? "views" : "names")
                                           : g_strdup("declare one in the file of serve --config");
  ps_set_error(error, PS_ERROR_NOT_FOUND, "there is no %s \"%.100s\"; %s",
               only_views ? "view" : "source or view", name, advice);
  return NULL;
}
