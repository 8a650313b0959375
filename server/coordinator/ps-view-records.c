/* The rows of "T.records". A get asks the one shard that its key hashes to, and a page is one
 * question to the shards of its partition. */
#include "compute/view/ps-record-lookup.h"
#include "server/coordinator/ps-view-private.h"

enum { MOST_PAGE_BYTES = 16 << 20 };

static PsViewQuestion ask_for_rows(const PsViewCall *call, guint most_rows) {
  return (PsViewQuestion){.qualifiers = call->texts->qualifiers,
                          .n_qualifiers = call->texts->n_qualifiers,
                          .most_rows = most_rows,
                          .most_bytes = MOST_PAGE_BYTES};
}

static PsViewPage *get_by(const PsViewCall *call, const char *key, gboolean is_by_number,
                          GError **error) {
  PsViewQuestion question = ask_for_rows(call, 1);
  question.key = key;
  question.is_by_number = is_by_number;
  PsShardSet shards = ps_record_shards(call->schema, key, is_by_number, call->view.store->n_shards);
  return ps_view_ask_page(call, PS_READ_RECORD, question, shards, error);
}

PsViewPage *ps_view_record_get(const PsViewCall *call, const char *key, GError **error) {
  g_autoptr(PsViewPage) page = get_by(call, key, FALSE, error);
  /* Then the ids in `index` are not keys, and would otherwise lead nowhere. */
  gboolean has_both = call->schema->key->len > 0 &&
                      ps_schema_record_id_column(call->schema) == PS_RECORD_NUMBER_COLUMN;
  if (page == NULL || page->rows->len > 0 || !has_both) return g_steal_pointer(&page);
  return get_by(call, key, TRUE, error);
}

PsViewPage *ps_view_records_turn(const PsViewCall *call, const PsViewSection *section,
                                 const PsCellRange *range, guint most_rows, GError **error) {
  PsViewQuestion question = ask_for_rows(call, most_rows);
  question.key = section->partition->name;
  question.n_records = section->partition->n_records;
  question.range = *range;
  if (ps_view_has_writes(call))
    return ps_view_ask_page(call, PS_READ_RECORDS, question, ps_view_all_shards(call), error);
  const GArray *slices = section->partition->slices;
  PsShardSet shards = {0};
  for (guint i = 0; i < slices->len; i++)
    ps_shards_add(&shards, g_array_index(slices, PsSlice, i).shard);
  return ps_view_ask_page(call, PS_READ_RECORDS, question, shards, error);
}

struct PsRecordFinder {
  PsService *coordinator;
  const PsCellTable *records;
  PsVersion *version;
  PsVersion *snapshot; /* taken when first needed, which for most writes is never */
};

PsRecordFinder *ps_record_finder_new(PsService *coordinator, const PsCellTable *records,
                                     GError **error) {
  PsRecordFinder finder = {coordinator, records, ps_views_version(coordinator, records, error),
                           NULL};
  return finder.version != NULL ? g_memdup2(&finder, sizeof finder) : NULL;
}

void ps_record_finder_free(PsRecordFinder *finder) {
  g_clear_pointer(&finder->snapshot, ps_version_unref);
  ps_version_unref(finder->version);
  g_free(finder);
}

const PsSchema *ps_record_finder_schema(const PsRecordFinder *finder) {
  return finder->version->schema;
}

gboolean ps_record_finder_find(PsRecordFinder *finder, const char *row, char **cell,
                               GError **error) {
  *cell = NULL;
  if (finder->snapshot == NULL)
    finder->snapshot = ps_views_snapshot(finder->coordinator, finder->records, error);
  if (finder->snapshot == NULL) return FALSE;
  PsViewCall call = ps_view_call(ps_coordinator_of(finder->coordinator), finder->snapshot);
  guint32 column = call.schema->partition_by;
  PsBlob name = ps_blob_of_text(column != 0 ? ps_schema_column(call.schema, column)->name : "");
  call.texts = &(PsFamilyChoice){.qualifiers = &name, .n_qualifiers = 1};
  g_autoptr(PsViewPage) page = get_by(&call, row, FALSE, error);
  if (page == NULL || page->rows->len == 0) return page != NULL;
  guint32 first = ps_view_page_row(page, 0)->first_cell;
  *cell = g_strdup(first != 0 ? (const char *)ps_view_page_cell(page, first)->value.bytes : "");
  return TRUE;
}
