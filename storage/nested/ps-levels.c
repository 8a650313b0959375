#include "storage/nested/ps-levels.h"

enum { ZERO = '0', ENTRY_BYTES = 2 };

static void append_entry(GString *out, guint repetition, guint definition) {
  g_string_append_c(out, (char)(ZERO + repetition));
  g_string_append_c(out, (char)(ZERO + definition));
}

static guint repetition_of(const char *entry) {
  return (guint)(entry[0] - ZERO);
}

static guint definition_of(const char *entry) {
  return (guint)(entry[1] - ZERO);
}

static gboolean is_entry(const char *entry) {
  return entry[0] != '\0' && entry[1] != '\0';
}

void ps_levels_extend(const char *parent_levels, guint depth, const guint32 *counts, GString *out) {
  for (const char *entry = parent_levels; is_entry(entry); entry += ENTRY_BYTES) {
    guint32 count = definition_of(entry) == depth - 1 ? *counts++ : 0;
    append_entry(out, repetition_of(entry), count > 0 ? depth : definition_of(entry));
    for (guint32 i = 1; i < count; i++) append_entry(out, depth, depth);
  }
}

void ps_levels_count(const char *levels, guint depth, GArray *counts) {
  guint first = counts->len;
  for (const char *entry = levels; is_entry(entry); entry += ENTRY_BYTES) {
    if (definition_of(entry) < depth - 1) continue;
    guint32 count = definition_of(entry) == depth;
    if (repetition_of(entry) == depth && counts->len > first)
      g_array_index(counts, guint32, counts->len - 1) += count;
    else
      g_array_append_val(counts, count);
  }
}

guint32 ps_levels_total(const char *levels, guint depth) {
  guint32 n_items = 0;
  for (const char *entry = levels; is_entry(entry); entry += ENTRY_BYTES)
    n_items += definition_of(entry) == depth;
  return n_items;
}

void ps_levels_imply(const char *parent_levels, guint depth, guint32 n_values, GString *out) {
  if (n_values == 0) g_string_append(out, parent_levels);
  for (guint32 i = 0; i < n_values; i++) append_entry(out, i > 0 ? depth : 0, depth);
}

void ps_levels_describe(const char *levels, const PsColumn *field, GString *out) {
  for (const char *entry = levels; is_entry(entry); entry += ENTRY_BYTES) {
    guint repetition = 0, definition = 0;
    for (const PsColumn *step = field; step != NULL; step = step->parent) {
      repetition += ps_field_depth(step) <= repetition_of(entry) && ps_field_is_repeated(step);
      definition += ps_field_depth(step) <= definition_of(entry) && !step->is_required;
    }
    g_string_append_printf(out, "%s%u,%u", entry > levels ? " " : "", repetition, definition);
  }
}
