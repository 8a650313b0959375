/* The plain data that a view's callers give and get. */
#include "server/joins/ps-joins.h"

static void named_text_free(gpointer data) {
  PsNamedText *item = data;
  g_free(item->name);
  g_free(item->text);
  g_free(item);
}

GPtrArray *ps_named_texts_new(void) {
  return g_ptr_array_new_with_free_func(named_text_free);
}

void ps_named_texts_add(GPtrArray *texts, const char *name, const char *text) {
  PsNamedText *item = g_new(PsNamedText, 1);
  *item = (PsNamedText){g_strdup(name), g_strdup(text)};
  g_ptr_array_add(texts, item);
}

const char *ps_named_texts_find(const GPtrArray *texts, const char *name) {
  for (guint i = 0; i < texts->len; i++) {
    const PsNamedText *item = texts->pdata[i];
    if (g_str_equal(item->name, name)) return item->text;
  }
  return NULL;
}

PsJoinAnswer *ps_join_answer_new(void) {
  PsJoinAnswer *answer = g_new(PsJoinAnswer, 1);
  *answer = (PsJoinAnswer){.parameters = ps_named_texts_new(),
                           .versions = ps_named_texts_new(),
                           .failures = ps_named_texts_new()};
  return answer;
}

void ps_join_answer_free(PsJoinAnswer *answer) {
  g_clear_pointer(&answer->rows, ps_rows_free);
  g_ptr_array_unref(answer->parameters);
  g_ptr_array_unref(answer->versions);
  g_ptr_array_unref(answer->failures);
  g_free(answer);
}

static void info_free(gpointer data) {
  PsJoinInfo *info = data;
  g_free(info->name);
  g_ptr_array_unref(info->types);
  g_ptr_array_unref(info->defaults);
  g_free(info);
}

GPtrArray *ps_join_infos_new(void) {
  return g_ptr_array_new_with_free_func(info_free);
}

PsJoinInfo *ps_join_infos_add(GPtrArray *infos, const char *name) {
  PsJoinInfo *info = g_new(PsJoinInfo, 1);
  *info = (PsJoinInfo){g_strdup(name), ps_named_texts_new(), ps_named_texts_new()};
  g_ptr_array_add(infos, info);
  return info;
}
