/* What members ask of one another for the views, as bytes. */
#include "assertions.h"
#include "records.h"
#include "scratch.h"
#include "server/coordinator/ps-view-private.h"

enum { N_SHARDS = 5, N_RECORDS = 2000, N_COLUMNS = 4, N_PARTITIONS = 2 };
enum { N_SLICES = N_SHARDS * N_PARTITIONS };

static PsCoordinator *coordinator;
static PsVersion *version;

static const PsBlob two_columns[] = {{(const guint8 *)"amount", 6}, {(const guint8 *)"tag", 3}};

typedef struct {
  const char *name;
  PsViewMethod method;
  guint n_rows;
  PsViewQuestion question;
} Case;

static const Case cases[] = {
    {"record", PS_READ_RECORD, 1, {.key = "2025-11-11/7"}},
    {"records",
     PS_READ_RECORDS,
     N_RECORDS / 2,
     {"2025-11-10", .n_records = N_RECORDS / 2, .qualifiers = two_columns, .n_qualifiers = 2}},
    {"records-reversed",
     PS_READ_RECORDS,
     N_RECORDS / 2,
     {"2025-11-11", .n_records = N_RECORDS / 2, .range.is_reversed = TRUE}},
    {"values", PS_READ_VALUES, 301, {.column = 2}},
    {"values-reversed", PS_READ_VALUES, 301, {.column = 2, .range.is_reversed = TRUE}},
    {"chunks", PS_READ_CHUNKS, N_SLICES, {.key = "{amount>3}", .is_data = TRUE}},
};

static GString *bytes_of(PsViewQuestion question, guint most_rows) {
  question.most_rows = most_rows;
  question.most_bytes = question.memory_bytes = 1 << 24;
  GString *bytes = g_string_new(NULL);
  ps_view_question_write(&question, bytes);
  return bytes;
}

static GString *serve(PsViewMethod method, const GString *question, PsShardSet shards,
                      GError **error) {
  PsServedCall call = {.version = version, .shards = shards};
  PsReader reader = ps_reader_of_string(question);
  g_autoptr(GString) reply = g_string_new(NULL);
  gboolean is_served = ps_view_errands[method].serve(&call, &reader, reply, coordinator, error);
  return is_served ? g_steal_pointer(&reply) : NULL;
}

static PsViewPage *page_of(const GString *reply) {
  PsReader reader = ps_reader_of_string(reply);
  return ps_view_page_read(&reader);
}

static PsViewPage *ask(PsViewMethod method, const GString *question, PsShardSet shards) {
  g_autoptr(GError) error = NULL;
  g_autoptr(GString) reply = serve(method, question, shards, &error);
  g_assert_no_error(error);
  return page_of(reply);
}

static PsViewPage *ask_each_shard(PsViewMethod method, PsViewQuestion question, guint most_rows,
                                  guint *n_rows_sent) {
  g_autoptr(GString) bytes = bytes_of(question, most_rows);
  g_autoptr(GArray) parts = ps_view_parts_new();
  for (guint shard = 0; shard < N_SHARDS; shard++) {
    PsViewPart part = {ps_shards_one(shard), ask(method, bytes, ps_shards_one(shard))};
    g_array_append_val(parts, part);
    *n_rows_sent += part.page->rows->len;
  }
  return ps_view_page_merge(parts, question.range.is_reversed, most_rows, G_MAXSIZE);
}

static void list_rows(const PsViewPage *page, gboolean is_reversed, GString *out) {
  for (const PsViewRow *row = ps_view_page_seek(page, &(PsCellRange){.is_reversed = is_reversed});
       row != NULL; row = ps_view_page_step(page, row, is_reversed)) {
    ps_put_text(out, row->key);
    for (guint32 next = row->first_cell; next != 0; next = ps_view_page_cell(page, next)->next) {
      const PsViewCell *cell = ps_view_page_cell(page, next);
      ps_view_put_blob(out, g_array_index(page->qualifiers, PsBlob, cell->qualifier));
      ps_view_put_blob(out, cell->value);
    }
  }
}

/* Returns: how many rows the shards sent. */
static guint walk_in_parts(const Case *row, guint most_rows, GString *out) {
  PsViewQuestion question = row->question;
  g_autoptr(GString) first = g_string_new(NULL);
  for (guint n_rows_sent = 0;;) {
    g_autoptr(PsViewPage) page = ask_each_shard(row->method, question, most_rows, &n_rows_sent);
    g_assert_cmpuint(page->rows->len, <=, most_rows);
    list_rows(page, question.range.is_reversed, out);
    if (page->through == NULL) return n_rows_sent;
    g_string_assign(first, page->through);
    if (row->method == PS_READ_CHUNKS) g_string_append_c(first, '\0');
    question.range.first = ps_blob_of_string(first);
    question.range.excludes_first = TRUE;
  }
}

static void test_parts_make_the_whole(gconstpointer data) {
  const Case *row = data;
  g_autoptr(GString) question = bytes_of(row->question, PS_MOST_PAGE_ROWS);
  g_autoptr(PsViewPage) whole = ask(row->method, question, ps_shards_all(N_SHARDS));
  g_assert_cmpuint(whole->rows->len, ==, row->n_rows);
  g_autoptr(GString) expected = g_string_new(NULL);
  list_rows(whole, row->question.range.is_reversed, expected);
  for (guint most_rows = 1; most_rows < 1000; most_rows *= 7) {
    g_autoptr(GString) found = g_string_new(NULL);
    walk_in_parts(row, most_rows, found);
    g_assert_cmpmem(found->str, found->len, expected->str, expected->len);
  }
}

static void test_few_records_are_sent_in_vain(void) {
  g_autoptr(GString) found = g_string_new(NULL);
  g_assert_cmpuint(walk_in_parts(&cases[1], 250, found), <, cases[1].n_rows * 3 / 2);
}

static void assert_unreadable(PsViewMethod method, const GString *question) {
  g_autoptr(GError) error = NULL;
  g_assert_null(serve(method, question, ps_shards_all(N_SHARDS), &error));
  assert_says(error, PS_ERROR_UNSUPPORTED, "cannot be read");
}

/* A changed byte may still make sense, so all that is asked is an answer or a failure. */
static void test_malformed_question(gconstpointer data) {
  const Case *row = data;
  g_autoptr(GString) question = bytes_of(row->question, 3);
  for (gsize i = 0; i < question->len; i++) {
    g_autoptr(GString) cut = g_string_new_len(question->str, (gssize)i);
    assert_unreadable(row->method, cut);
    for (guint bit = 0; bit < 8; bit++) {
      g_autoptr(GString) changed = g_string_new_len(question->str, (gssize)question->len);
      changed->str[i] = (char)(changed->str[i] ^ 1 << bit);
      g_autoptr(GError) error = NULL;
      g_autoptr(GString) reply = serve(row->method, changed, ps_shards_all(N_SHARDS), &error);
      g_assert_true((reply == NULL) == (error != NULL));
    }
  }
  assert_unreadable(row->method, g_string_append_c(question, 0));
}

static void test_malformed_reply(gconstpointer data) {
  const Case *row = data;
  g_autoptr(GString) question = bytes_of(row->question, 1);
  g_autoptr(GString) reply = serve(row->method, question, ps_shards_all(N_SHARDS), NULL);
  for (gsize i = 0; i < reply->len; i++) {
    g_autoptr(GString) changed = g_string_new_len(reply->str, (gssize)i);
    g_assert_null(page_of(changed));
    ps_put_u8(changed, G_MAXINT8);
    ps_put(changed, reply->str + i + 1, reply->len - i - 1);
    g_autoptr(PsViewPage) page = page_of(changed);
    if (page != NULL) list_rows(page, FALSE, changed);
  }
}

static void test_senseless_questions(void) {
  const PsBlob descending[] = {two_columns[1], two_columns[0]};
  const Case senseless[] = {
      {"column", PS_READ_VALUES, 1, {.column = N_COLUMNS}},
      {"no rows", PS_READ_RECORDS, 0, {0}},
      {"too many", PS_READ_VALUES, PS_MOST_PAGE_ROWS + 1, {0}},
      {"not text", PS_READ_CHUNKS, 1, {.key = "tag=\xff"}},
      {"order", PS_READ_RECORDS, 1, {.qualifiers = descending, .n_qualifiers = 2}},
  };
  for (gsize i = 0; i < G_N_ELEMENTS(senseless); i++) {
    g_test_message("%s", senseless[i].name);
    g_autoptr(GString) question = bytes_of(senseless[i].question, senseless[i].n_rows);
    assert_unreadable(senseless[i].method, question);
  }
}

static void load_table(PsService *service) {
  g_autoptr(GString) lines = g_string_new(NULL);
  for (guint i = 0; i < N_RECORDS; i++)
    g_string_append_printf(lines, "%s%u,2025-11-1%u,t%u,%u", i > 0 ? "\n" : "", i, i % N_PARTITIONS,
                           i % 301, i % 10);
  g_autoptr(Records) records = records_parse(
      "id integer key, day date partition, tag text, amount integer measure", lines->str);
  records_load(records, service, "t", PS_MAX_SEGMENT_RECORDS, FALSE);
}

static void add_cases(const char *group, GTestDataFunc test) {
  for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
    g_autofree char *path = g_strdup_printf("/view-errands/%s/%s", group, cases[i].name);
    g_test_add_data_func(path, &cases[i], test);
  }
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  add_cases("parts-make-the-whole", test_parts_make_the_whole);
  add_cases("malformed-question", test_malformed_question);
  add_cases("malformed-reply", test_malformed_reply);
  g_test_add_func("/view-errands/senseless-questions", test_senseless_questions);
  g_test_add_func("/view-errands/few-records-are-sent-in-vain", test_few_records_are_sent_in_vain);

  g_autoptr(Scratch) directory = scratch_new();
  PsService *service = service_open((PsCoordinatorOptions){
      .directory = directory, .access = PS_ACCESS_CREATE, .n_shards = N_SHARDS});
  load_table(service);
  coordinator = ps_coordinator_of(service);
  version = ps_catalog_version(coordinator->catalog, "t", 0, NULL);
  int status = g_test_run();
  ps_version_unref(version);
  ps_service_free(service);
  return status;
}
