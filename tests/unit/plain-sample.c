#include "plain-sample.h"

#include "compute/cells/ps-cell-read.h"
#include "server/coordinator/ps-coordinator.h"

#define BLOB(literal) ((PsBlob){(const guint8 *)(literal), sizeof(literal) - 1})
#define NAME "shop:carts"
#define CENTURIES_MS G_GINT64_CONSTANT(10000000000000)

static void apply(PsCells *cells, PsBlob row, PsEditKind kind, PsCell cell, gint64 ttl_ms) {
  g_autoptr(PsCellTable) table = ps_cells_table(cells, NAME, NULL);
  PsMutation mutation = {row, &(PsEdit){kind, cell, .ttl_ms = ttl_ms}, .n_edits = 1};
  g_assert_true(ps_cells_mutate(cells, table, &mutation, 1, NULL));
}

static void create(PsCells *cells) {
  g_autoptr(PsNamespace) space = ps_namespace_new(BLOB("shop"), NULL);
  ps_settings_set_text(space->configuration, "owner", "sales");
  g_assert_true(ps_cells_create_namespace(cells, space, NULL));
  g_autoptr(PsCellTable) draft = ps_cell_table_new(NAME);
  PsCellFamily *family = ps_cell_family_new(BLOB("f"), NULL);
  ps_settings_set_text(family->attributes, "VERSIONS", "5");
  ps_settings_set_text(family->configuration, "note", "");
  g_ptr_array_add(draft->families, family);
  g_ptr_array_add(draft->families, ps_cell_family_new(BLOB("g"), NULL));
  ps_settings_set_text(draft->attributes, "DURABILITY", "ASYNC_WAL");
  g_ptr_array_add(draft->splits, g_bytes_new("m\0", 2));
  g_assert_true(ps_cells_create_table(cells, draft, NULL));
}

void plain_sample_store(PsService *coordinator) {
  PsCells *cells = ps_coordinator_cells(coordinator);
  create(cells);
  const PsBlob f = BLOB("f"), g = BLOB("g"), q = BLOB("q\0"), none = {0};
  const PsBlob rows[] = {BLOB("a\0b"), BLOB("b"), BLOB("c"), BLOB("d"), BLOB("e"), BLOB("\xff")};
  for (gsize i = 0; i < G_N_ELEMENTS(rows); i++)
    for (gint64 timestamp = 1; timestamp <= 3; timestamp++)
      apply(cells, rows[i], PS_EDIT_PUT, (PsCell){f, q, rows[i], timestamp}, 0);
  apply(cells, rows[1], PS_EDIT_DELETE_VERSION, (PsCell){f, q, none, 2}, 0);
  apply(cells, rows[2], PS_EDIT_DELETE_COLUMN, (PsCell){f, q, none, 2}, 0);
  apply(cells, rows[3], PS_EDIT_DELETE_FAMILY_VERSION, (PsCell){f, none, none, 3}, 0);
  apply(cells, rows[4], PS_EDIT_DELETE_FAMILY, (PsCell){f, none, none, PS_LATEST}, 0);
  apply(cells, rows[5], PS_EDIT_PUT, (PsCell){f, q, BLOB("expired"), 4}, 1);
  apply(cells, rows[5], PS_EDIT_PUT, (PsCell){f, q, BLOB(""), 5}, CENTURIES_MS);
  apply(cells, rows[5], PS_EDIT_PUT, (PsCell){g, q, BLOB("of a dropped family"), 1}, 0);
  PsEdit packed[] = {{PS_EDIT_PUT, .cell = {f, q, BLOB("second"), 7}},
                     {PS_EDIT_PUT, .cell = {f, BLOB(""), BLOB("first"), 7}}};
  g_autoptr(PsCellTable) table = ps_cells_table(cells, NAME, NULL);
  g_assert_true(
      ps_cells_mutate(cells, table, &(PsMutation){rows[2], packed, .n_edits = 2}, 1, NULL));
  g_autoptr(PsCellFamily) again = ps_cell_family_new(g, NULL);
  g_assert_true(ps_cells_delete_family(cells, NAME, g, NULL));
  g_assert_true(ps_cells_add_family(cells, NAME, again, NULL));
}

static void assert_row(PsCells *cells, const PsCellTable *table, PsBlob key, const char *wanted) {
  PsCellQuery query = PS_CELL_QUERY_INIT;
  query.max_versions = G_MAXINT32;
  g_auto(PsRow) row = {0};
  g_assert_true(ps_cell_get(ps_cells_source(cells), table, key, &query, NULL, &row, NULL));
  g_autoptr(GString) text = g_string_new(NULL);
  for (const PsCell *cell = row.cells; cell != NULL && cell < row.cells + row.n_cells; cell++) {
    if (!ps_blob_equal(cell->qualifier, BLOB("q\0")))
      g_string_append_printf(text, "(%.*s) ", PS_BLOB_FORMAT(cell->qualifier));
    g_autofree char *value = ps_blob_printable(cell->value);
    g_string_append_printf(text, "%" G_GINT64_FORMAT "=%s ", cell->timestamp, value);
  }
  g_assert_cmpstr(text->str, ==, wanted);
}

void plain_sample_assert_stored(PsService *coordinator) {
  PsCells *cells = ps_coordinator_cells(coordinator);
  g_autoptr(PsNamespace) space = ps_cells_namespace(cells, BLOB("shop"), NULL);
  g_assert_true(ps_blob_equal(ps_settings_get(space->configuration, "owner"), BLOB("sales")));
  g_autoptr(PsCellTable) table = ps_cells_table(cells, NAME, NULL);
  g_assert_cmpint(table->durability, ==, PS_DURABILITY_ASYNC_WAL);
  g_assert_true(ps_blob_equal(ps_blob_of_bytes(table->splits->pdata[0]), BLOB("m\0")));
  const PsCellFamily *family = ps_cell_table_family(table, BLOB("f"), NULL);
  g_assert_nonnull(ps_settings_get(family->configuration, "note").bytes);
  assert_row(cells, table, BLOB("a\0b"), "3=a\\x00b 2=a\\x00b 1=a\\x00b ");
  assert_row(cells, table, BLOB("b"), "3=b 1=b ");
  assert_row(cells, table, BLOB("c"), "() 7=first 7=second 3=c ");
  assert_row(cells, table, BLOB("d"), "2=d 1=d ");
  assert_row(cells, table, BLOB("e"), "");
  assert_row(cells, table, BLOB("\xff"), "5= 3=\\xFF 2=\\xFF 1=\\xFF ");
}
