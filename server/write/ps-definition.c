#include "server/write/ps-definition.h"

static void column_free(gpointer data) {
  PsColumnDefinition *column = data;
  g_free(column->name);
  g_free(column->type);
  g_free(column->role);
  g_free(column);
}

static void pair_free(gpointer data) {
  PsTextPair *pair = data;
  g_free(pair->from);
  g_free(pair->to);
  g_free(pair);
}

GPtrArray *ps_text_pairs_new(void) {
  return g_ptr_array_new_with_free_func(pair_free);
}

PsDefinition *ps_definition_new(void) {
  PsDefinition *definition = g_new(PsDefinition, 1);
  *definition = (PsDefinition){
      .drop = g_ptr_array_new_with_free_func(g_free),
      .rename = ps_text_pairs_new(),
      .add = g_ptr_array_new_with_free_func(column_free),
      .widen = ps_text_pairs_new(),
      .key = g_ptr_array_new_with_free_func(g_free),
      .cluster_by = g_ptr_array_new_with_free_func(g_free),
  };
  return definition;
}

void ps_definition_free(PsDefinition *definition) {
  g_ptr_array_unref(definition->drop);
  g_ptr_array_unref(definition->rename);
  g_ptr_array_unref(definition->add);
  g_ptr_array_unref(definition->widen);
  g_ptr_array_unref(definition->key);
  g_ptr_array_unref(definition->cluster_by);
  g_free(definition->partition_by);
  g_free(definition->timezone);
  g_free(definition->retention);
  g_free(definition->expire_after);
  g_free(definition);
}

void ps_definition_add_column(PsDefinition *definition, const PsColumnDefinition *column) {
  PsColumnDefinition copy = {g_strdup(column->name), g_strdup(column->type), g_strdup(column->role),
                             column->multi};
  g_ptr_array_add(definition->add, g_memdup2(&copy, sizeof copy));
}

void ps_text_pairs_add(GPtrArray *pairs, const char *from, const char *to) {
  PsTextPair pair = {g_strdup(from), g_strdup(to)};
  g_ptr_array_add(pairs, g_memdup2(&pair, sizeof pair));
}
