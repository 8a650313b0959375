/* Where the two sides of a view meet: a question goes to the shards as an errand, and each replica
 * that is chosen replies with a page. */
#include "compute/scan/ps-scan.h"
#include "server/coordinator/ps-view-private.h"

static PsViewPage *read_page(PsViewMethod method, PsViewSource *source, PsReader *bytes,
                             GError **error) {
  static PsViewRead *const reads[] = {[PS_READ_RECORD] = ps_view_read_record,
                                      [PS_READ_RECORDS] = ps_view_read_records,
                                      [PS_READ_VALUES] = ps_view_read_values,
                                      [PS_READ_CHUNKS] = ps_view_read_chunks};
  g_autofree PsViewQuestion *question = ps_view_question_read(bytes);
  if (question == NULL || (method == PS_READ_VALUES &&
                           question->column >= source->view.version->schema->columns->len)) {
    ps_fail_unreadable(error);
    return NULL;
  }
  source->limits.memory_bytes = MIN(source->limits.memory_bytes, question->memory_bytes);
  question->most_bytes = MIN(question->most_bytes, source->limits.memory_bytes);
  return reads[method](source, question, error);
}

static gboolean serve(PsViewMethod method, const PsServedCall *call, PsReader *question,
                      GString *reply, PsCoordinator *coordinator, GError **error) {
  if (call->version == NULL || call->route != NULL) return ps_fail_unreadable(error);
  PsViewSource source = {{coordinator->store, call->version},
                         call->shards,
                         coordinator->kernels,
                         ps_coordinator_read_limits(coordinator, call->timeout_ms)};
  if (!ps_take_turn(coordinator->crew, &source.limits, error)) return FALSE;
  g_autoptr(PsViewPage) page = read_page(method, &source, question, error);
  ps_crew_leave(coordinator->crew, &(PsJob){0});
  if (page != NULL) ps_view_page_write(page, reply);
  return page != NULL;
}

static gboolean serve_record(const PsServedCall *call, PsReader *question, GString *reply,
                             gpointer coordinator, GError **error) {
  return serve(PS_READ_RECORD, call, question, reply, coordinator, error);
}

static gboolean serve_records(const PsServedCall *call, PsReader *question, GString *reply,
                              gpointer coordinator, GError **error) {
  return serve(PS_READ_RECORDS, call, question, reply, coordinator, error);
}

static gboolean serve_values(const PsServedCall *call, PsReader *question, GString *reply,
                             gpointer coordinator, GError **error) {
  return serve(PS_READ_VALUES, call, question, reply, coordinator, error);
}

static gboolean serve_chunks(const PsServedCall *call, PsReader *question, GString *reply,
                             gpointer coordinator, GError **error) {
  return serve(PS_READ_CHUNKS, call, question, reply, coordinator, error);
}

const PsErrandMethod ps_view_errands[] = {
    [PS_READ_RECORD] = {"read_record", serve_record, TRUE},
    [PS_READ_RECORDS] = {"read_records", serve_records, TRUE},
    [PS_READ_VALUES] = {"read_values", serve_values, TRUE},
    [PS_READ_CHUNKS] = {"read_chunks", serve_chunks, TRUE},
    {0},
};

typedef struct {
  PsErrand errand;
  const PsViewCall *call;
  PsViewMethod method;
  GArray *parts;
} Asking;

static gboolean add_part(Asking *asking, PsShardSet shards, PsViewPage *page) {
  if (page != NULL) g_array_append_vals(asking->parts, &(PsViewPart){shards, page}, 1);
  return page != NULL;
}

static gboolean take_reply(PsErrand *errand, PsShardSet shards, PsReader *reply, GError **error) {
  return add_part((Asking *)errand, shards, ps_view_page_read(reply)) || ps_fail_unreadable(error);
}

/* A page that is made here need not be turned into bytes and back. */
static gboolean read_here(PsErrand *errand, PsShardSet shards, GError **error) {
  Asking *asking = (Asking *)errand;
  PsViewSource source = ps_view_source(asking->call, shards);
  PsReader question = ps_reader_of_string(errand->question);
  return add_part(asking, shards, read_page(asking->method, &source, &question, error));
}

gboolean ps_view_ask(const PsViewCall *call, PsViewMethod method, PsViewQuestion question,
                     PsShardSet shards, GArray *parts, GError **error) {
  if (ps_shards_count(shards) == 0) return TRUE;
  g_autoptr(GString) bytes = g_string_new(NULL);
  question.memory_bytes = call->limits.memory_bytes;
  ps_view_question_write(&question, bytes);
  Asking asking = {{.method = ps_view_errands[method].method,
                    .version = call->view.version,
                    .shards = shards,
                    .question = bytes,
                    .limits = &call->limits,
                    .take = take_reply,
                    .do_here = ps_view_has_writes(call) ? NULL : read_here},
                   call,
                   method,
                   parts};
  return ps_coordinator_run(call->coordinator, &asking.errand, error);
}

PsViewPage *ps_view_ask_page(const PsViewCall *call, PsViewMethod method, PsViewQuestion question,
                             PsShardSet shards, GError **error) {
  g_autoptr(GArray) parts = ps_view_parts_new();
  if (!ps_view_ask(call, method, question, shards, parts, error)) return NULL;
  return ps_view_page_merge(parts, question.range.is_reversed, question.most_rows,
                            MIN(question.most_bytes, call->limits.memory_bytes));
}
