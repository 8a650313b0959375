/* A key is the prefix, the table's id, a tag and a suffix. docs/disk-format.md has the values. */
#include "storage/journal/ps-journal.h"

#include <xxhash.h>

#include "storage/journal/ps-journal-wire.h"

typedef enum {
  CONDEMNED = 'c', /* a purge's serial, and a hash of the value */
  ENTRY = 'e',     /* its position */
  HEAD = 'h',
  RECEIPT = 'r', /* the day, and a request's id */
} Tag;

enum {
  PREFIX_BYTES = sizeof PS_JOURNAL_PREFIX - 1,
  TAG_AT = PREFIX_BYTES + 8,
  ANSWER_BYTES = 4 << 20,
};

typedef struct {
  guint8 bytes[TAG_AT + 1 + 3 * 8];
  gsize length;
} Key;

/* One table's journal, as an operation or a question finds it. */
typedef struct {
  PsLive *live;
  guint64 table;
  PsJournalHead head;
  PsLiveBatch *batch;
} Journal;

static Key key_with(Key key, guint64 number) {
  guint64 big_endian = GUINT64_TO_BE(number);
  memcpy(key.bytes + key.length, &big_endian, sizeof big_endian);
  key.length += sizeof big_endian;
  return key;
}

static Key key_of(guint64 table, Tag tag) {
  Key key = key_with((Key){PS_JOURNAL_PREFIX, PREFIX_BYTES}, table);
  key.bytes[key.length++] = (guint8)tag;
  return key;
}

/* The least key of an entry after @time_us. */
static Key key_after(const Journal *journal, gint64 time_us) {
  return key_with(key_of(journal->table, ENTRY), (guint64)time_us + 1);
}

static PsBlob blob(const Key *key) {
  return (PsBlob){key->bytes, key->length};
}

static guint64 number_in(PsBlob key, gsize at) {
  guint64 big_endian = 0;
  if (key.length >= at + sizeof big_endian) memcpy(&big_endian, key.bytes + at, sizeof big_endian);
  return GUINT64_FROM_BE(big_endian);
}

static PsReader value_of(const PsLiveIterator *iterator) {
  return ps_reader_of_blob(ps_live_iterator_value(iterator));
}

static void open_at(PsLiveIterator *iterator, const Journal *journal, const Key *from,
                    const Key *to) {
  ps_live_iterator_open(iterator, journal->live, blob(from), blob(to), PS_LIVE_SWEEP);
  ps_live_iterator_seek(iterator, blob(from));
}

static gboolean fail_damaged(GError **error) {
  return ps_fail(error, PS_ERROR_CORRUPT,
                 "a shard's journal of writes is damaged; restore it from a backup");
}

static gboolean read_head(Journal *journal, GError **error) {
  Key key = key_of(journal->table, HEAD);
  g_autoptr(GBytes) stored = NULL;
  if (journal->live != NULL && !ps_live_get(journal->live, blob(&key), &stored, error))
    return FALSE;
  if (stored == NULL) return TRUE;
  PsReader reader = ps_reader_of_bytes(stored);
  ps_take(&reader, &journal->head, sizeof journal->head);
  return ps_reader_is_done(&reader) || fail_damaged(error);
}

static void put(const Journal *journal, Key key, const void *head, gsize head_bytes, PsBlob tail) {
  ps_live_batch_put(journal->batch, blob(&key), (PsBlob){head, head_bytes}, tail);
}

static void write_head(const Journal *journal) {
  put(journal, key_of(journal->table, HEAD), &journal->head, sizeof journal->head, (PsBlob){0});
}

static void delete_range(const Journal *journal, Key from, Key to) {
  ps_live_batch_delete_range(journal->batch, blob(&from), blob(&to));
}

/* Receipts are filed by day, so that those of a day can go at once. */
static guint64 day_of(gint64 time_us) {
  return (guint64)time_us / G_TIME_SPAN_DAY + 1;
}

static Key receipt_key(const Journal *journal, guint64 day, const PsRequestMark *request) {
  return key_with(key_with(key_with(key_of(journal->table, RECEIPT), day), request->id[0]),
                  request->id[1]);
}

static gboolean find_receipt(const Journal *journal, guint64 today, const PsRequestMark *request,
                             GBytes **receipt, GError **error) {
  for (guint age = 0; age < 2 && *receipt == NULL; age++) {
    Key key = receipt_key(journal, today - age, request);
    if (!ps_live_get(journal->live, blob(&key), receipt, error)) return FALSE;
  }
  return TRUE;
}

static void forget_receipts(const Journal *journal, gint64 now_us) {
  Key first = key_of(journal->table, RECEIPT);
  if (day_of(now_us) > day_of(journal->head.last_us) && journal->head.last_us != 0)
    delete_range(journal, first, key_with(first, day_of(now_us) - 1));
}

static gboolean append(Journal *journal, PsReader *operation, GString *outcome, GError **error) {
  PsAppendHead asked;
  ps_take(operation, &asked, sizeof asked);
  if (operation->failed || !ps_reader_has(operation, asked.report_bytes, 1)) return TRUE;
  PsJournalHead *head = &journal->head;
  gint64 position_us = MAX(asked.now_us, head->clock_us + 1);
  g_autoptr(GBytes) receipt = NULL;
  if (!find_receipt(journal, day_of(position_us), &asked.request, &receipt, error)) return FALSE;
  if (receipt != NULL) {
    PsReader earlier = ps_reader_of_bytes(receipt);
    ps_put_u8(outcome, ps_take_u64(&earlier) == asked.request.content ? PS_REPEATED : PS_MISMARKED);
    ps_put(outcome, earlier.next, earlier.n_left);
    return TRUE;
  }
  PsAppendVerdict verdict = asked.folded_us < head->fence_us  ? PS_FENCED_OFF
                            : asked.after_us != head->last_us ? PS_OVERTAKEN
                                                              : PS_APPENDED;
  ps_put_u8(outcome, (guint8)verdict);
  if (verdict != PS_APPENDED) return TRUE;

  PsBlob report = {operation->next, asked.report_bytes},
         changes = {report.bytes + report.length, operation->n_left - report.length};
  forget_receipts(journal, position_us);
  put(journal, receipt_key(journal, day_of(position_us), &asked.request), &asked.request.content,
      sizeof asked.request.content, report);
  head->last_us = head->clock_us = position_us;
  head->weight += changes.length + asked.more_weight;
  put(journal, key_after(journal, position_us - 1), &(PsEntryHead){position_us, head->weight},
      sizeof(PsEntryHead), changes);
  write_head(journal);
  return TRUE;
}

static void condemn(const Journal *journal, PsReader *operation) {
  guint64 serial = ps_take_u64(operation), part = XXH3_64bits(operation->next, operation->n_left);
  put(journal, key_with(key_with(key_of(journal->table, CONDEMNED), serial), part), operation->next,
      operation->n_left, (PsBlob){0});
}

/* Sets @entry to the last at or before @time_us, or leaves it if there is none. */
static gboolean find_last(const Journal *journal, gint64 time_us, PsEntryHead *entry,
                          GError **error) {
  Key from = key_after(journal, journal->head.trimmed_us), to = key_after(journal, time_us);
  if (time_us <= journal->head.trimmed_us) return TRUE;
  PsLiveIterator iterator;
  ps_live_iterator_open(&iterator, journal->live, blob(&from), blob(&to), PS_LIVE_RANGE);
  Key last = key_after(journal, time_us - 1);
  ps_live_iterator_seek_back(&iterator, blob(&last));
  if (iterator.key.bytes != NULL) {
    PsReader value = value_of(&iterator);
    ps_take(&value, entry, sizeof *entry);
  }
  return ps_live_iterator_close(&iterator, error);
}

/* The last entry before the cut stays, without its changes, to tell the weight up to there. */
static gboolean remove_until(Journal *journal, gint64 until_us, GError **error) {
  PsEntryHead last = {0};
  if (!find_last(journal, until_us, &last, error)) return FALSE;
  if (last.position_us == 0) return TRUE;
  Key key = key_after(journal, last.position_us - 1);
  delete_range(journal, key_of(journal->table, ENTRY), key);
  put(journal, key, &last, sizeof last, (PsBlob){0});
  journal->head.trimmed_us = last.position_us;
  return TRUE;
}

static gboolean read_condemned(const Journal *journal, guint64 purge, GArray *records,
                               GError **error) {
  Key tag = key_of(journal->table, CONDEMNED), from = key_with(tag, purge),
      to = key_with(tag, purge + 1);
  PsLiveIterator part;
  for (open_at(&part, journal, &from, &to); part.key.bytes != NULL; ps_live_iterator_next(&part)) {
    PsBlob value = ps_live_iterator_value(&part);
    g_array_append_vals(records, value.bytes, (guint)(value.length / sizeof(PsRecordHash)));
  }
  g_array_sort(records, ps_record_hash_compare);
  delete_range(journal, tag, to);
  return ps_live_iterator_close(&part, error);
}

static void scrub_entry(const Journal *journal, const PsLiveIterator *entry, const GArray *records,
                        GString *kept) {
  PsReader changes = value_of(entry);
  gsize n_bytes = changes.n_left;
  ps_take(&changes, g_string_set_size(kept, sizeof(PsEntryHead))->str, sizeof(PsEntryHead));
  for (PsRowChange change; ps_row_change_take(&changes, &change);) {
    PsRecordHash record = ps_record_hash(change.partition, change.key, change.key_bytes);
    if (bsearch(&record, records->data, records->len, sizeof record, ps_record_hash_compare) ==
        NULL)
      ps_row_change_put(kept, &change);
  }
  if (kept->len < n_bytes && !changes.failed)
    ps_live_batch_put(journal->batch, entry->key, ps_blob_of_string(kept), (PsBlob){0});
}

static gboolean scrub(Journal *journal, guint64 purge, gint64 purge_us, GError **error) {
  if (purge <= journal->head.purge) return TRUE;
  journal->head.purge = purge;
  journal->head.purge_us = purge_us;
  g_autoptr(GArray) records = g_array_new(FALSE, FALSE, sizeof(PsRecordHash));
  if (!read_condemned(journal, purge, records, error)) return FALSE;
  if (records->len == 0 || purge_us <= journal->head.trimmed_us) return TRUE;
  Key from = key_after(journal, journal->head.trimmed_us), to = key_after(journal, purge_us);
  g_autoptr(GString) kept = g_string_new(NULL);
  PsLiveIterator entry;
  for (open_at(&entry, journal, &from, &to); entry.key.bytes != NULL; ps_live_iterator_next(&entry))
    scrub_entry(journal, &entry, records, kept);
  return ps_live_iterator_close(&entry, error);
}

static gboolean trim(Journal *journal, PsReader *operation, GError **error) {
  gint64 until_us = (gint64)ps_take_u64(operation);
  guint64 purge = ps_take_u64(operation);
  gint64 purge_us = (gint64)ps_take_u64(operation);
  if (operation->failed) return TRUE;
  if (!remove_until(journal, until_us, error) || !scrub(journal, purge, purge_us, error))
    return FALSE;
  write_head(journal);
  return TRUE;
}

static void seal(Journal *journal, PsReader *operation) {
  gint64 time_us = (gint64)ps_take_u64(operation);
  journal->head.clock_us = MAX(journal->head.clock_us, time_us);
  if (ps_take_u8(operation)) journal->head.fence_us = MAX(journal->head.fence_us, time_us);
  write_head(journal);
}

gboolean ps_journal_apply(PsLive *live, PsBlob operation, PsLiveBatch *batch, GString *outcome,
                          GError **error) {
  PsReader reader = ps_reader_of_blob(operation);
  PsJournalOperation kind = ps_take_u8(&reader);
  Journal journal = {live, ps_take_u64(&reader), .batch = batch};
  if (reader.failed || kind < PS_DO_APPEND || kind > PS_DO_DROP) return TRUE;
  if (!read_head(&journal, error)) return FALSE;
  if (kind == PS_DO_APPEND) return append(&journal, &reader, outcome, error);
  if (kind == PS_DO_SEAL) seal(&journal, &reader);
  if (kind == PS_DO_CONDEMN) condemn(&journal, &reader);
  if (kind == PS_DO_TRIM && !trim(&journal, &reader, error)) return FALSE;
  if (kind == PS_DO_DROP)
    delete_range(&journal, key_of(journal.table, 0), key_of(journal.table + 1, 0));
  if (!reader.failed) ps_put_u8(outcome, PS_APPENDED);
  return TRUE;
}

static gboolean answer_weight(const Journal *journal, PsReader *question, GString *answer,
                              GError **error) {
  gint64 time_us = (gint64)ps_take_u64(question);
  PsEntryHead last = {0, journal->head.weight};
  if (journal->live != NULL && time_us < journal->head.last_us) {
    Journal whole = {journal->live, journal->table, .head = {0}};
    last.weight = 0;
    if (!find_last(&whole, time_us, &last, error)) return FALSE;
  }
  ps_put_u64(answer, last.weight);
  return TRUE;
}

/* The head is read again afterwards, so that it tells of any trim that the entries show. */
static gboolean answer_entries(Journal *journal, PsReader *question, GString *answer,
                               GError **error) {
  gint64 after_us = (gint64)ps_take_u64(question), until_us = (gint64)ps_take_u64(question);
  if (journal->live == NULL || after_us >= MIN(until_us, journal->head.last_us) ||
      journal->head.clock_us < until_us)
    return TRUE;
  gsize head_at = answer->len - sizeof journal->head;
  Key from = key_after(journal, after_us), to = key_after(journal, until_us);
  PsLiveIterator entry;
  for (open_at(&entry, journal, &from, &to); entry.key.bytes != NULL && answer->len < ANSWER_BYTES;
       ps_live_iterator_next(&entry)) {
    PsBlob value = ps_live_iterator_value(&entry);
    ps_put_u32(answer, (guint32)value.length);
    ps_blob_append(answer, value);
  }
  journal->head = (PsJournalHead){0};
  if (!ps_live_iterator_close(&entry, error) || !read_head(journal, error)) return FALSE;
  memcpy(answer->str + head_at, &journal->head, sizeof journal->head);
  return TRUE;
}

static gboolean answer_tables(const Journal *journal, GString *answer, GError **error) {
  Key from = key_of(0, 0), to = key_of(G_MAXUINT64, 0);
  PsLiveIterator iterator;
  for (open_at(&iterator, journal, &from, &to); iterator.key.bytes != NULL;) {
    guint64 table = number_in(iterator.key, PREFIX_BYTES);
    ps_put_u64(answer, table);
    Key next = key_of(table + 1, 0);
    ps_live_iterator_seek(&iterator, blob(&next));
  }
  return ps_live_iterator_close(&iterator, error);
}

gboolean ps_journal_answer(PsLive *live, PsBlob question, GString *answer, GError **error) {
  PsReader reader = ps_reader_of_blob(question);
  PsJournalQuestion kind = ps_take_u8(&reader);
  Journal journal = {live, ps_take_u64(&reader), .batch = NULL};
  if (kind == PS_ASK_TABLES) return live == NULL || answer_tables(&journal, answer, error);
  if (kind != PS_ASK_HEAD && kind != PS_ASK_ENTRIES) return TRUE;
  if (!read_head(&journal, error)) return FALSE;
  ps_put(answer, &journal.head, sizeof journal.head);
  return kind == PS_ASK_HEAD ? answer_weight(&journal, &reader, answer, error)
                             : answer_entries(&journal, &reader, answer, error);
}

static guint64 table_unless(PsBlob message, guint8 kind) {
  PsReader reader = ps_reader_of_blob(message);
  return ps_take_u8(&reader) != kind ? ps_take_u64(&reader) : 0;
}

guint64 ps_journal_operation_table(PsBlob operation) {
  return table_unless(operation, PS_DO_DROP);
}

guint64 ps_journal_question_table(PsBlob question) {
  return table_unless(question, PS_ASK_TABLES);
}

gboolean ps_journal_is_sound(PsBlob key, PsBlob value) {
  if (key.length <= TAG_AT) return FALSE;
  if (key.bytes[TAG_AT] == HEAD) return value.length == sizeof(PsJournalHead);
  if (key.bytes[TAG_AT] != ENTRY) return TRUE;
  PsReader changes = ps_reader_of_blob(value);
  PsEntryHead head;
  ps_take(&changes, &head, sizeof head);
  for (PsRowChange change; !changes.failed && ps_row_change_take(&changes, &change);) {
    for (PsRowCell cell; ps_row_take_cell(&change.cells, &cell);) continue;
    changes.failed |= !ps_reader_is_done(&change.cells);
  }
  return !changes.failed && (guint64)head.position_us == number_in(key, TAG_AT + 1);
}

gboolean ps_journal_erase_traces(PsLive *live, GError **error) {
  Key from = key_of(0, 0), to = key_of(G_MAXUINT64, 0);
  return ps_live_flush(live, error) && ps_live_compact(live, blob(&from), blob(&to), error);
}
