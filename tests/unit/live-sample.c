#include "live-sample.h"

#define TABLE "notes"

static const char *const names[] = {"day", "id", "word", "price"};

void live_create(PsService *service) {
  static const char *const types[] = {"integer", "integer", "text", "decimal(2)"};
  g_autoptr(PsDefinition) definition = ps_definition_new();
  for (gsize i = 0; i < G_N_ELEMENTS(names); i++)
    ps_definition_add_column(
        definition, &(PsColumnDefinition){(char *)names[i], (char *)types[i], NULL, FALSE});
  g_ptr_array_add(definition->key, g_strdup("id"));
  definition->partition_by = g_strdup("day");
  definition->retention = g_strdup("36500d");
  g_autoptr(GError) error = NULL;
  g_autoptr(PsChange) change = service->create(service, TABLE, definition, &error);
  g_assert_no_error(error);
}

static PsResult *ask(PsService *service, const char *as_of, gboolean wants_records) {
  g_autoptr(PsRequest) request = ps_request_new();
  request->table = g_strdup(TABLE);
  request->as_of = g_strdup(as_of);
  if (wants_records) ps_request_want_records(request)->limit = 1000;
  g_autoptr(GError) error = NULL;
  PsResult *result = ps_service_query_one(service, request, &error);
  g_assert_no_error(error);
  return result;
}

char *live_write(PsService *service, PsVerb verb, const char *values) {
  g_autoptr(PsEdits) edits = ps_edits_new(TABLE);
  ps_edits_add(edits, verb);
  g_auto(GStrv) texts = g_strsplit(values, " ", G_N_ELEMENTS(names));
  for (gsize i = 0; i < G_N_ELEMENTS(names) && texts[i] != NULL; i++)
    ps_edits_add_field(edits, ps_edits_name(edits, names[i]), texts[i], strlen(texts[i]));
  g_autoptr(GError) error = NULL;
  g_autoptr(PsWriteReport) report = service->write(service, edits, &error);
  g_assert_no_error(error);
  g_autoptr(PsResult) result = ask(service, NULL, FALSE);
  return g_steal_pointer(&result->snapshot);
}

char *live_read(PsService *service, const char *as_of) {
  g_autoptr(PsResult) result = ask(service, as_of, TRUE);
  GString *text = g_string_new(NULL);
  for (guint row = 0; row < ps_rows_count(result->records); row++)
    for (guint column = 0; column < G_N_ELEMENTS(names); column++) {
      g_string_append(text, column > 0 ? " " : row > 0 ? "; " : "");
      ps_value_append(ps_rows_cell(result->records, row, column), text);
    }
  return g_string_free(text, FALSE);
}

void live_sample_store(PsService *service) {
  live_create(service);
  static const char *const first[] = {"1 1 a 1.00", "1 2 b 2.00",      "1 3 c 3.00",
                                      "2 1 d 4.00", "2 2 secret 5.00", "3 1 e 6.00"};
  for (gsize i = 0; i < G_N_ELEMENTS(first); i++)
    g_free(live_write(service, PS_VERB_INSERT, first[i]));
  g_assert_true(service->compact(service, TABLE, NULL));

  g_autoptr(PsRequest) which = ps_request_new();
  which->selector = g_strdup(TABLE "{word=\"secret\"}");
  ps_write_report_free(service->delete_where(service, &(PsDeletion){which, "purge", TRUE}, NULL));
  g_free(live_write(service, PS_VERB_DELETE, "1 3"));
  ps_change_free(service->drop(service, TABLE, "3", NULL));

  g_free(live_write(service, PS_VERB_UPDATE, "1 1 f"));
  g_free(live_write(service, PS_VERB_DELETE, "2 1"));
  g_free(live_write(service, PS_VERB_UPSERT, "4 1 g 7.00"));
}

void live_sample_assert_stored(PsService *service) {
  g_autofree char *now = live_read(service, NULL), *published = live_read(service, "2");
  g_assert_cmpstr(now, ==, "1 1 f 1.00; 1 2 b 2.00; 4 1 g 7.00");
  g_assert_cmpstr(published, ==, "1 1 a 1.00; 1 2 b 2.00; 2 1 d 4.00");

  g_autoptr(PsChange) change = service->rollback(service, TABLE, 0, NULL, NULL);
  g_assert_nonnull(change);
  g_free(live_write(service, PS_VERB_UPDATE, "1 2 h"));
  g_autofree char *restored = live_read(service, NULL);
  g_assert_cmpstr(restored, ==, "1 1 f 1.00; 1 2 h 2.00; 3 1 e 6.00; 4 1 g 7.00");
}
