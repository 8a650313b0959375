#include "log-sample.h"

#include "dump.h"
#include "server/coordinator/ps-coordinator.h"
#include "server/replication/ps-log-record.h"
#include "storage/cells/ps-cell-bytes.h"
#include "storage/journal/ps-journal-calls.h"
#include "storage/journal/ps-journal.h"

enum { TABLE_ID = 77 };
#define TIME_MS G_GINT64_CONSTANT(1700000000000)

/* Returns: (transfer full): the outcome, in hex. */
static char *apply(PsCells *cells, PsBlob record, GString *outcome) {
  PsLogHead head = {0};
  PsBlob command = ps_log_record_open(record, &head);
  g_assert_nonnull(command.bytes);
  PsLogEntry entry = {head.request, TIME_MS, command, outcome, NULL};
  g_assert_true(ps_cells_apply_entry(cells, 0, &entry, head.checksum, NULL));
  g_assert_no_error(entry.refusal);
  return dump_hex(outcome->str, outcome->len);
}

static void print_record(PsCells *cells, const GString *command, GString *outcome) {
  PsLogHead head = {.request = ps_log_request_new()};
  head.request.issued_ms = TIME_MS;
  g_autoptr(GBytes) record = ps_log_record_new(&head, ps_blob_of_string(command));
  PsBlob bytes = ps_blob_of_bytes(record);
  g_autofree char *hex = dump_hex(bytes.bytes, bytes.length),
                  *result = apply(cells, bytes, outcome);
  g_print("%s %s\n", hex, result);
}

/* Journals that print what is submitted to them. */
typedef struct {
  PsJournals journals;
  PsCells *cells;
} Printer;

static gboolean submit(PsJournals *self, G_GNUC_UNUSED guint shard, const GString *operation,
                       GString *outcome, G_GNUC_UNUSED GError **error) {
  g_autoptr(GString) command = g_string_new(NULL);
  ps_put_journal_command(command, ps_blob_of_string(operation));
  print_record(((Printer *)self)->cells, command, outcome);
  return TRUE;
}

static gboolean sync_nothing(G_GNUC_UNUSED PsJournals *self, G_GNUC_UNUSED PsShardSet shards,
                             G_GNUC_UNUSED GError **error) {
  return TRUE;
}

static gboolean ask_as_if_empty(G_GNUC_UNUSED PsJournals *self, G_GNUC_UNUSED PsShardSet shards,
                                const GString *question, G_GNUC_UNUSED PsFreshness freshness,
                                GString *const *answers, GError **error) {
  return ps_journal_answer(NULL, ps_blob_of_string(question), answers[0], error);
}

/* Its appends come to each verdict in turn, which shows that the other operations took effect. */
static void print_journal(PsCells *cells) {
  Printer printer = {{.submit = submit, .sync = sync_nothing, .ask = ask_as_if_empty}, cells};
  PsJournals *journals = &printer.journals;
  g_autoptr(GString) changes = g_string_new(NULL), report = g_string_new("report");
  ps_row_change_put(changes, &(PsRowChange){PS_VERB_DELETE, "day", "key", .key_bytes = 4});
  PsAppend append = {TABLE_ID, 0, 0, {{1, 2}, 3}, changes, PS_CHANGE_WEIGHT, report};
  PsAppendVerdict verdict;
  gint64 sealed_us;
  PsRecordHash record = ps_record_hash("day", "key", 4);
  for (PsAppendVerdict wanted = PS_APPENDED; wanted <= PS_FENCED_OFF; wanted++) {
    append.request.id[0] = wanted == PS_OVERTAKEN || wanted == PS_FENCED_OFF ? wanted : 1;
    append.request.content += wanted == PS_MISMARKED;
    if (wanted == PS_FENCED_OFF) ps_journals_seal(journals, 1, TABLE_ID, 0, TRUE, &sealed_us, NULL);
    g_assert_true(ps_journals_append(journals, 0, &append, &verdict, NULL));
    g_assert_cmpint(verdict, ==, wanted);
  }
  ps_journals_condemn(journals, 0, TABLE_ID, 9, &record, 1, NULL);
  ps_journals_trim(journals, 1, TABLE_ID, 0, 9, sealed_us, NULL);
  ps_journals_drop(journals, 1, TABLE_ID, NULL);
  g_assert_true(ps_journals_append(journals, 0, &append, &verdict, NULL));
  g_assert_cmpint(verdict, ==, PS_APPENDED);
}

static void print_mutation(PsCells *cells, const PsMutation *mutation) {
  g_autoptr(PsCellTable) table = ps_cells_table(cells, "shop:carts", NULL);
  g_autoptr(GString) command = g_string_new(NULL), outcome = g_string_new(NULL);
  ps_put_mutate_command(command, table);
  ps_put_mutation(command, mutation);
  print_record(cells, command, outcome);
}

void log_sample_print(PsService *coordinator) {
  PsCells *cells = ps_coordinator_cells(coordinator);
  const PsBlob f = ps_blob_of_text("f"), q = ps_blob_of_text("q"), row = ps_blob_of_text("logged"),
               word = ps_blob_of_text("word");
  PsEdit put = {PS_EDIT_PUT, .cell = {f, q, word, PS_LATEST}};
  PsEdit sums[] = {{PS_EDIT_APPEND, .cell = {f, q, word, PS_LATEST}},
                   {PS_EDIT_INCREMENT, {f, word, .timestamp = PS_LATEST}, .amount = 5}};
  PsCellCheck is_absent = {f, q, ps_blob_of_text(""), PS_COMPARE_EQUAL};
  g_auto(PsRow) result = {0};
  for (guint i = 0; i < 2; i++) {
    print_mutation(cells, &(PsMutation){row, &put, 1, .check = &is_absent});
    print_mutation(cells, &(PsMutation){row, sums, 2, .result = &result, .request_id = word});
  }
  print_journal(cells);
}

void log_sample_assert_applies(PsService *coordinator, const char *lines) {
  g_auto(GStrv) words = g_strsplit_set(lines, " \n", -1);
  g_assert_cmpuint(g_strv_length(words), >, 2);
  for (char **word = words; word[0] != NULL && word[1] != NULL; word += 2) {
    g_autoptr(GString) record = dump_from_hex(word[0]), outcome = g_string_new(NULL);
    g_autofree char *hex =
        apply(ps_coordinator_cells(coordinator), ps_blob_of_string(record), outcome);
    g_assert_cmpstr(hex, ==, word[1]);
  }
}
