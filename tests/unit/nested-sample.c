#include "nested-sample.h"

#include "scratch.h"
#include "server/load/ps-loader.h"

#define TABLE "orders"

static void append(PsService *service, const char *lines, const PsSchema *declared) {
  g_autoptr(Scratch) folder = scratch_new();
  g_autofree char *path = g_build_filename(folder, "orders.jsonl", NULL);
  g_assert_true(g_file_set_contents(path, lines, -1, NULL));
  g_autoptr(GPtrArray) inputs = ps_inputs_list((char *[]){path, NULL}, NULL);
  PsInput *input = inputs->pdata[0];
  g_free(input->name);
  input->name = g_path_get_basename(path);
  g_auto(PsLoadOptions) options = {.append = TRUE};
  g_assert_true(ps_load_options_check(&options, NULL));
  ps_load_options_add(&options, PS_OPTION_KEY, "id");
  g_auto(PsLoadReport) report = {0};
  g_autoptr(GError) error = NULL;
  ps_loader_run(&(PsLoadTask){TABLE, inputs, &options, declared, &(PsMonitor){0}, service, TRUE},
                &report, &error);
  g_assert_no_error(error);
}

static void write_items(PsService *service, PsVerb verb, const char *id, const char *items) {
  g_autoptr(PsEdits) edits = ps_edits_new(TABLE);
  ps_edits_add(edits, verb);
  ps_edits_add_field(edits, ps_edits_name(edits, "id"), id, strlen(id));
  ps_edits_add_field(edits, ps_edits_name(edits, "items"), items, strlen(items));
  g_autoptr(GError) error = NULL;
  g_autoptr(PsWriteReport) report = service->write(service, edits, &error);
  g_assert_no_error(error);
}

void nested_sample_store(PsService *service) {
  g_autoptr(PsSchema) declared = ps_schema_new();
  ps_schema_add(declared, &(PsColumn){.name = "id", .type = {PS_INTEGER, 0}, .is_required = TRUE},
                NULL);
  append(service,
         "{\"id\":1,\"to\":{\"tel\":[5,6]},\"items\":[{\"sku\":\"a\"},{},{\"sku\":\"b\"}]}\n"
         "{\"id\":2,\"to\":{},\"items\":{\"sku\":\"c\"},\"grid\":null}\n",
         declared);
  append(service, "{\"id\":3,\"items\":[{},{\"n\":2}],\"grid\":[[1,2],[],[3]]}\n", NULL);
  write_items(service, PS_VERB_UPDATE, "2", "[{\"n\":4},{}]");
  write_items(service, PS_VERB_INSERT, "4", "[{},{\"sku\":\"d\"}]");
}

void nested_sample_assert_stored(PsService *service) {
  g_autoptr(PsRequest) request = ps_request_new();
  request->sql = g_strdup("SELECT *, levels(id), levels(items.sku) FROM " TABLE " ORDER BY id");
  g_autoptr(GError) error = NULL;
  g_autoptr(PsResult) result = ps_service_query_one(service, request, &error);
  g_assert_no_error(error);
  g_autoptr(GString) text = g_string_new(NULL);
  for (guint row = 0; row < ps_rows_count(result->rows); row++)
    for (guint column = 0; column < result->rows->names->len; column++) {
      g_string_append(text, column > 0 ? ";" : row > 0 ? "\n" : "");
      ps_value_append(ps_rows_cell(result->rows, row, column), text);
    }
  g_assert_cmpstr(text->str, ==,
                  "1;{\"tel\":[5,6]};[{\"sku\":\"a\"},{},{\"sku\":\"b\"}];;0,0;0,2 1,1 1,2\n"
                  "2;{};[{\"n\":4},{}];;0,0;0,1 1,1\n"
                  "3;;[{},{\"n\":2}];[[1,2],[],[3]];0,0;0,1 1,1\n"
                  "4;;[{},{\"sku\":\"d\"}];;0,0;0,1 1,2");
}
