#include "server/joins/ps-relation.h"

#include <math.h>

#include "storage/value/ps-error.h"
#include "storage/value/ps-suggest.h"

PsWorkbench ps_workbench_start(void) {
  return (PsWorkbench){.tables = g_ptr_array_new_with_free_func((GDestroyNotify)ps_rows_free)};
}

void ps_workbench_clear(PsWorkbench *bench) {
  g_ptr_array_unref(bench->tables);
}

PsRows *ps_workbench_keep(PsWorkbench *bench, PsRows *rows) {
  g_ptr_array_add(bench->tables, rows);
  return rows;
}

gboolean ps_workbench_reserve(PsWorkbench *bench, gsize n_cells, GError **error) {
  bench->n_cells += n_cells;
  return bench->n_cells <= PS_MAX_JOIN_CELLS ||
         ps_fail(error, PS_ERROR_LIMIT,
                 "the view needs over %d cells; give its sources a limit, or fewer columns",
                 PS_MAX_JOIN_CELLS);
}

gboolean ps_relation_find(const PsRows *rows, const char *name, guint *column, GError **error) {
  if (g_ptr_array_find_with_equal_func(rows->names, name, g_str_equal, column)) return TRUE;
  if (error == NULL) return FALSE;
  g_autoptr(GPtrArray) names = g_ptr_array_copy(rows->names, NULL, NULL);
  g_ptr_array_add(names, NULL);
  g_autofree char *advice = ps_suggest(name, (const char *const *)names->pdata, "columns");
  return ps_fail(error, PS_ERROR_INVALID_ARGUMENT, "there is no column \"%s\"; %s", name, advice);
}

gboolean ps_relation_spell_key(const PsValue *value, GString *out) {
  PsValue key = *value;
  if (key.type.kind == PS_DOUBLE && key.real == trunc(key.real) && fabs(key.real) < 0x1p126)
    key = ps_value_integer((PsInt128)key.real);
  for (; key.type.kind == PS_DECIMAL && key.type.scale > 0 && key.number % 10 == 0;
       key.type.scale--)
    key.number /= 10;
  key.utc_offset_s = 0;
  ps_value_append(&key, out);
  return key.type.kind != PS_NULL;
}

static PsKind kind_for_both(PsKind a, PsKind b) {
  if (a == b || b == PS_NULL) return a;
  if (a == PS_NULL) return b;
  gboolean are_numbers = ps_type_is_number((PsType){a, 0}) && ps_type_is_number((PsType){b, 0});
  return !are_numbers ? PS_TEXT : a == PS_DOUBLE || b == PS_DOUBLE ? PS_DOUBLE : PS_DECIMAL;
}

static PsKind kind_of(const PsValue *value) {
  if (value->type.kind != PS_LIST) return value->type.kind;
  PsKind kind = PS_NULL;
  for (guint i = 0; i < value->n_items; i++) kind = kind_for_both(kind, value->items[i].type.kind);
  return kind;
}

/* Items may be another's, so they are copied before they change. */
static void convert(PsRows *rows, PsValue *value, PsKind kind) {
  if (value->type.kind == PS_NULL || value->type.kind == kind) return;
  if (value->type.kind == PS_LIST) {
    PsValue *items = g_memdup2(value->items, value->n_items * sizeof *items);
    g_ptr_array_add(rows->lists, items);
    for (guint i = 0; i < value->n_items; i++) convert(rows, &items[i], kind);
    value->items = items;
  } else if (kind == PS_DECIMAL) {
    value->type.kind = PS_DECIMAL;
  } else {
    g_autoptr(GString) text = g_string_new(NULL);
    ps_relation_spell_key(value, text); /* so that it still matches what it did */
    ps_value_parse(kind, g_string_chunk_insert(rows->texts, text->str), value);
  }
}

void ps_relation_settle_kinds(PsRows *rows) {
  guint n_rows = ps_rows_count(rows);
  for (guint column = 0; column < rows->names->len; column++) {
    PsKind kind = PS_NULL;
    for (guint row = 0; row < n_rows; row++)
      kind = kind_for_both(kind, kind_of(ps_rows_cell(rows, row, column)));
    if (kind == PS_NULL) continue;
    g_array_index(rows->kinds, PsKind, column) = kind;
    for (guint row = 0; row < n_rows; row++)
      convert(rows, (PsValue *)ps_rows_cell(rows, row, column), kind);
  }
}

const PsRows *ps_relation_union(PsWorkbench *bench, const GPtrArray *parts, GError **error) {
  PsRows *all = ps_workbench_keep(bench, ps_rows_new());
  for (guint i = 0; i < parts->len; i++) {
    const PsRows *part = parts->pdata[i];
    all->n_total += ps_rows_count(part);
    for (guint column = 0; column < part->names->len; column++)
      if (!ps_relation_find(all, part->names->pdata[column], NULL, NULL))
        ps_rows_add_column(all, part->names->pdata[column],
                           g_array_index(part->kinds, PsKind, column));
  }
  guint width = all->names->len, first_row = 0;
  if (!ps_workbench_reserve(bench, all->n_total * width, error)) return NULL;
  g_array_set_size(all->cells, (guint)all->n_total * width);
  for (guint i = 0; i < parts->len; i++) {
    const PsRows *part = parts->pdata[i];
    for (guint to = 0, from = 0; to < width; to++) {
      gboolean has_it = ps_relation_find(part, all->names->pdata[to], &from, NULL);
      for (guint row = 0; row < ps_rows_count(part); row++)
        *(PsValue *)ps_rows_cell(all, first_row + row, to) =
            has_it ? *ps_rows_cell(part, row, from) : (PsValue){.type = {PS_NULL, 0}};
    }
    first_row += ps_rows_count(part);
  }
  ps_relation_settle_kinds(all);
  return all;
}

static gsize measure_text(const PsValue *value) {
  gsize n_bytes = ps_type_has_text(value->type) ? strlen(value->text) : 0;
  for (guint i = 0; value->type.kind == PS_LIST && i < value->n_items; i++)
    n_bytes += sizeof *value + measure_text(&value->items[i]);
  return n_bytes;
}

PsRows *ps_relation_copy(const PsRows *rows, GError **error) {
  g_autoptr(PsRows) copy = ps_rows_new();
  copy->n_total = rows->n_total;
  for (guint i = 0; i < rows->names->len; i++)
    ps_rows_add_column(copy, rows->names->pdata[i], g_array_index(rows->kinds, PsKind, i));
  gsize n_bytes = 0;
  for (guint i = 0; i < rows->cells->len; i++) {
    const PsValue *cell = &g_array_index(rows->cells, PsValue, i);
    n_bytes += measure_text(cell);
    if (n_bytes > PS_MAX_JOIN_TEXT_BYTES) {
      ps_set_error(error, PS_ERROR_LIMIT, "the view has over %d MiB of text; give it a limit",
                   PS_MAX_JOIN_TEXT_BYTES >> 20);
      return NULL;
    }
    ps_rows_add_cell(copy, cell);
  }
  return g_steal_pointer(&copy);
}
