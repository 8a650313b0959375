/* A hash join. It keeps the left side's order, and within one left row the right side's. */
#include "server/joins/ps-relation.h"
#include "storage/value/ps-error.h"

static GArray *find_keys(const PsRows *rows, GStrv names, GError **error) {
  g_autoptr(GArray) columns = g_array_new(FALSE, FALSE, sizeof(guint));
  for (guint column = 0; *names != NULL; names++) {
    if (!ps_relation_find(rows, *names, &column, error)) return NULL;
    g_array_append_val(columns, column);
    for (guint row = 0; row < ps_rows_count(rows); row++) {
      if (ps_rows_cell(rows, row, column)->type.kind != PS_LIST) continue;
      ps_set_error(error, PS_ERROR_INVALID_ARGUMENT,
                   "\"%s\" has several values in a row, so it is no key; group by it first",
                   *names);
      return NULL;
    }
  }
  return g_steal_pointer(&columns);
}

gboolean ps_join_on_check(const PsJoinOn *on, GError **error) {
  g_autoptr(GArray) columns = find_keys(on->left, on->left_keys, error);
  return columns != NULL;
}

GPtrArray *ps_join_on_keys(const PsJoinOn *on, const char *column) {
  if (on == NULL) return NULL;
  guint nth = 0, left_column = 0;
  while (on->right_keys[nth] != NULL && !g_str_equal(on->right_keys[nth], column)) nth++;
  if (on->right_keys[nth] == NULL ||
      !ps_relation_find(on->left, on->left_keys[nth], &left_column, NULL))
    return NULL;
  GPtrArray *keys = g_ptr_array_new_with_free_func(g_free);
  g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
  g_autoptr(GString) key = g_string_new(NULL);
  for (guint row = 0; row < ps_rows_count(on->left); row++) {
    if (!ps_relation_spell_key(ps_rows_cell(on->left, row, left_column),
                               g_string_truncate(key, 0)) ||
        g_hash_table_contains(seen, key->str))
      continue;
    g_ptr_array_add(keys, g_strdup(key->str));
    g_hash_table_add(seen, keys->pdata[keys->len - 1]);
  }
  return keys;
}

static gboolean spell_keys(const PsRows *rows, guint row, const GArray *columns, GString *out) {
  g_string_truncate(out, 0);
  for (guint i = 0; i < columns->len; i++) {
    if (!ps_relation_spell_key(ps_rows_cell(rows, row, g_array_index(columns, guint, i)), out))
      return FALSE;
    g_string_append_c(out, '\xff'); /* which no UTF-8 has */
  }
  return TRUE;
}

/* Rows count from 1 here, so that 0 ends a chain. Returns: the first row of each key. */
static GHashTable *chain_rows(const PsRows *rows, const GArray *columns, guint *next) {
  GHashTable *first = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  g_autoptr(GString) key = g_string_new(NULL);
  for (guint row = ps_rows_count(rows); row > 0; row--) {
    if (!spell_keys(rows, row - 1, columns, key)) continue;
    next[row] = GPOINTER_TO_UINT(g_hash_table_lookup(first, key->str));
    g_hash_table_insert(first, g_strdup(key->str), GUINT_TO_POINTER(row));
  }
  return first;
}

static gboolean is_shared_key(const PsJoinOn *on, const char *name) {
  for (guint i = 0; on->left_keys[i] != NULL; i++)
    if (g_str_equal(on->left_keys[i], name) && g_str_equal(on->right_keys[i], name)) return TRUE;
  return FALSE;
}

/* Returns: (transfer full): the columns of @right that @joined got. */
static GArray *name_columns(PsRows *joined, const PsJoinOn *on, const PsRows *right,
                            const char *right_name) {
  for (guint i = 0; i < on->left->names->len; i++)
    ps_rows_add_column(joined, on->left->names->pdata[i],
                       g_array_index(on->left->kinds, PsKind, i));
  GArray *taken = g_array_new(FALSE, FALSE, sizeof(guint));
  g_autoptr(GString) name = g_string_new(NULL);
  for (guint i = 0; i < right->names->len; i++) {
    if (is_shared_key(on, right->names->pdata[i])) continue;
    g_string_assign(name, right->names->pdata[i]);
    while (ps_relation_find(joined, name->str, NULL, NULL))
      g_string_prepend(g_string_prepend_c(name, '.'), right_name);
    ps_rows_add_column(joined, name->str, g_array_index(right->kinds, PsKind, i));
    g_array_append_val(taken, i);
  }
  return taken;
}

const PsRows *ps_relation_join(PsWorkbench *bench, const PsJoinOn *on, const PsRows *right,
                               const char *right_name, gboolean keeps_unmatched, GError **error) {
  static const PsValue null = {.type = {PS_NULL, 0}};
  const PsRows *left = on->left;
  g_autoptr(GArray) left_keys = find_keys(left, on->left_keys, error);
  g_autoptr(GArray) right_keys = left_keys != NULL ? find_keys(right, on->right_keys, error) : NULL;
  if (right_keys == NULL) return NULL;
  PsRows *joined = ps_workbench_keep(bench, ps_rows_new());
  g_autoptr(GArray) taken = name_columns(joined, on, right, right_name);
  g_autofree guint *next = g_new0(guint, ps_rows_count(right) + 1);
  g_autoptr(GHashTable) first = chain_rows(right, right_keys, next);

  g_autoptr(GString) key = g_string_new(NULL);
  for (guint row = 0; row < ps_rows_count(left); row++) {
    guint match = spell_keys(left, row, left_keys, key)
                      ? GPOINTER_TO_UINT(g_hash_table_lookup(first, key->str))
                      : 0;
    if (match == 0 && !keeps_unmatched) continue;
    do {
      if (!ps_workbench_reserve(bench, joined->names->len, error)) return NULL;
      g_array_append_vals(joined->cells, ps_rows_cell(left, row, 0), left->names->len);
      for (guint i = 0; i < taken->len; i++)
        g_array_append_vals(
            joined->cells,
            match > 0 ? ps_rows_cell(right, match - 1, g_array_index(taken, guint, i)) : &null, 1);
      match = next[match];
    } while (match > 0);
  }
  return joined;
}
