/* A restored selector table is a load. Its records come partition by partition, are dealt into a
 * temporary file for each shard, and leave that as a segment once it has enough of them. */
#include <glib/gstdio.h>

#include "server/backup/ps-backup-private.h"
#include "server/backup/ps-definitions.h"
#include "server/backup/ps-record-pages.h"
#include "server/coordinator/ps-coordinator.h"
#include "server/load/ps-buckets.h"
#include "server/load/ps-lease.h"
#include "server/load/ps-workspace.h"
#include "storage/journal/ps-row.h"
#include "storage/segment/ps-key.h"
#include "storage/segment/ps-segment-draft.h"
#include "storage/shard/ps-files.h"

enum { BUFFER_BYTES = 256 << 10 };

/* The records of a shard's next segment. */
typedef struct {
  char *path;
  GString *buffer; /* those that are not yet in the file */
  guint32 n_records;
  gsize n_bytes;
} Hand;

typedef struct {
  const PsBackupTask *task;
  const PsItem *item;
  const PsLoadTicket *ticket;
  const char *folder;
  PsLoad *load;
  Hand *hands; /* by shard */
  guint32 n_segments;
  guint64 n_records, last_number;

  GArray *key_ids; /* guint32 */
  PsRowCell *key_cells;
  GString *key;
} Dealer;

static void dealer_start(Dealer *dealer) {
  dealer->hands = g_new(Hand, dealer->ticket->n_shards);
  for (guint i = 0; i < dealer->ticket->n_shards; i++)
    dealer->hands[i] =
        (Hand){g_strdup_printf("%s/%u.records", dealer->folder, i), .buffer = g_string_new(NULL)};
  dealer->key_ids = g_array_copy(dealer->load->schema->key);
  if (dealer->key_ids->len == 0)
    g_array_append_vals(dealer->key_ids, &(guint32){PS_RECORD_NUMBER_COLUMN}, 1);
  dealer->key_cells = g_new(PsRowCell, dealer->key_ids->len);
  dealer->key = g_string_new(NULL);
}

static void dealer_clear(Dealer *dealer) {
  for (guint i = 0; i < dealer->ticket->n_shards; i++) {
    g_free(dealer->hands[i].path);
    g_string_free(dealer->hands[i].buffer, TRUE);
  }
  g_free(dealer->hands);
  g_array_unref(dealer->key_ids);
  g_free(dealer->key_cells);
  g_string_free(dealer->key, TRUE);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Dealer, dealer_clear)

static gboolean fail_malformed(const Dealer *dealer, GError **error) {
  return ps_fail_damaged(dealer->item->path, "its records do not match its definition", error);
}

static gboolean spill(Hand *hand, GError **error) {
  FILE *file = fopen(hand->path, "abe");
  if (file == NULL) return ps_fail_errno(error, "create", hand->path);
  gboolean is_written = fwrite(hand->buffer->str, 1, hand->buffer->len, file) == hand->buffer->len;
  g_string_truncate(hand->buffer, 0);
  return (fclose(file) == 0 && is_written) || ps_fail_errno(error, "write", hand->path);
}

static gboolean add_draft(Dealer *dealer, guint shard, PsSegmentDraft *draft, GError **error) {
  if (dealer->n_segments == PS_MAX_LOAD_SEGMENTS)
    return ps_fail(error, PS_ERROR_LIMIT, "a restore can make %d segments; use fewer shards",
                   PS_MAX_LOAD_SEGMENTS);
  guint32 nth = dealer->n_segments++;
  g_autofree char *index = g_strdup_printf("%s/%u-index.sst", dealer->folder, nth);
  g_autofree char *data = g_strdup_printf("%s/%u-data.sst", dealer->folder, nth);
  const char *const paths[PS_N_FAMILIES] = {index, data};
  PsService *service = dealer->task->service;
  guint64 serial = dealer->ticket->serial;
  PsSegmentInput input = ps_segment_draft_input(draft, ps_segment_id(serial, nth));
  gboolean is_added = ps_segment_write(&input, paths, error) &&
                      service->add_segment(service, serial, shard, input.id, paths, error);
  for (guint i = 0; i < PS_N_FAMILIES; i++) g_unlink(paths[i]);
  return is_added;
}

static gboolean make_segment(Dealer *dealer, guint shard, GError **error) {
  Hand *hand = &dealer->hands[shard];
  if (hand->n_records == 0) return TRUE;
  if (!ps_backup_check_wanted(dealer->task->monitor, error) || !spill(hand, error)) return FALSE;
  g_autoptr(GMappedFile) file = g_mapped_file_new(hand->path, FALSE, error);
  if (file == NULL) return FALSE;
  if (g_unlink(hand->path) != 0) return ps_fail_errno(error, "remove", hand->path);
  hand->n_records = 0;
  hand->n_bytes = 0;

  g_autoptr(GBytes) bytes = g_mapped_file_get_bytes(file);
  g_autoptr(PsSegmentDraft) draft = ps_segment_draft_new(dealer->load->schema, NULL);
  const PsColumn *unfit;
  for (PsReader records = ps_reader_of_bytes(bytes); records.n_left > 0;)
    if (!ps_segment_draft_add_row(draft, ps_reader_of_blob(ps_take_blob(&records)), &unfit) ||
        records.failed)
      return fail_malformed(dealer, error);
  return add_draft(dealer, shard, draft, error);
}

/* Sets the dealer's key to that of @record, and notes its number. Returns: FALSE if it has none. */
static gboolean read_key(Dealer *dealer, PsBlob record) {
  const guint32 *ids = (const guint32 *)dealer->key_ids->data;
  guint n_ids = dealer->key_ids->len;
  memset(dealer->key_cells, 0, n_ids * sizeof(PsRowCell));
  PsReader cells = ps_reader_of_blob(record);
  for (PsRowCell cell; ps_row_take_cell(&cells, &cell);) {
    if (cell.column == PS_RECORD_NUMBER_COLUMN)
      dealer->last_number = MAX(dealer->last_number, (guint64)cell.datum.ordinal);
    for (guint i = 0; i < n_ids; i++)
      if (ids[i] == cell.column) dealer->key_cells[i] = cell;
  }
  g_string_truncate(dealer->key, 0);
  for (const PsRowCell *cell = dealer->key_cells; cell < dealer->key_cells + n_ids; cell++) {
    if (cell->type.kind == PS_NULL) return FALSE;
    if (cell->type.kind == PS_TEXT)
      ps_key_append_text(dealer->key, cell->datum.text);
    else
      ps_key_append_ordinal(dealer->key, cell->datum.ordinal);
  }
  return ps_reader_is_done(&cells);
}

static gboolean deal_record(Dealer *dealer, PsBlob record, GError **error) {
  if (!read_key(dealer, record)) return fail_malformed(dealer, error);
  guint shard = ps_key_shard(ps_key_hash(dealer->key), dealer->ticket->n_shards);
  Hand *hand = &dealer->hands[shard];
  ps_put_blob(hand->buffer, record);
  hand->n_bytes += record.length;
  dealer->n_records++;
  if (++hand->n_records == PS_MAX_SEGMENT_RECORDS || hand->n_bytes >= PS_SEGMENT_BUDGET_BYTES)
    return make_segment(dealer, shard, error);
  return hand->buffer->len < BUFFER_BYTES || spill(hand, error);
}

/* Partitions share a segment only while it stays small. */
static gboolean enter_partition(Dealer *dealer, const PsRecordRun *run, GError **error) {
  GArray *sizes = dealer->load->partitions;
  if (sizes->len > 0 &&
      g_str_equal(g_array_index(sizes, PsPartitionSize, sizes->len - 1).name, run->partition))
    return TRUE;
  g_array_append_vals(sizes, &(PsPartitionSize){g_strdup(run->partition), run->n_in_partition}, 1);
  guint64 share = run->n_in_partition / dealer->ticket->n_shards;
  for (guint shard = 0; shard < dealer->ticket->n_shards; shard++)
    if (dealer->hands[shard].n_records + share > PS_MAX_SHARED_SEGMENT_RECORDS &&
        !make_segment(dealer, shard, error))
      return FALSE;
  return TRUE;
}

static gboolean deal_page(Dealer *dealer, PsBlob page, GError **error) {
  PsReader runs = ps_reader_of_blob(page);
  for (PsRecordRun run; ps_record_run_take(&runs, &run);) {
    if (!enter_partition(dealer, &run, error)) return FALSE;
    for (guint32 i = 0; i < run.n_records; i++)
      if (!deal_record(dealer, ps_take_blob(&run.records), error)) return FALSE;
    ps_monitor_advance(dealer->task->monitor, run.n_records);
  }
  return !runs.failed || fail_malformed(dealer, error);
}

static gboolean deal_all(Dealer *dealer, PsBlockFile *file, GError **error) {
  ps_monitor_begin(dealer->task->monitor, "restoring", dealer->item->count);
  PsBlob page;
  do {
    if (!ps_backup_check_wanted(dealer->task->monitor, error) ||
        !ps_block_file_read(file, &page, error) || !deal_page(dealer, page, error))
      return FALSE;
  } while (page.bytes != NULL);
  for (guint shard = 0; shard < dealer->ticket->n_shards; shard++)
    if (!make_segment(dealer, shard, error)) return FALSE;
  return dealer->n_records == dealer->item->count || fail_malformed(dealer, error);
}

static gboolean publish(const Dealer *dealer, PsBlob loads, GError **error) {
  PsService *service = dealer->task->service;
  g_autoptr(GString) question = ps_step_new(PS_RESTORE_CLAIM);
  ps_put_u64(question, dealer->ticket->serial);
  ps_put_u64(question, dealer->last_number);
  ps_put_blob(question, loads);
  if (!ps_restore_tell(dealer->task, question, error)) return FALSE;
  g_autoptr(PsChange) change =
      service->publish_load(service, dealer->ticket->serial, dealer->load, error);
  return change != NULL;
}

static PsWorkspace *open_workspace(const PsBackupTask *task, guint64 serial, GError **error) {
  g_autofree char *parent = task->temp_parent != NULL
                                ? g_strdup(task->temp_parent)
                                : ps_coordinator_staging_folder(task->service, serial, error);
  return parent != NULL ? ps_workspace_new(parent, error) : NULL;
}

gboolean ps_restore_records(const PsBackupTask *task, const char *backup_id, const PsItem *item,
                            PsBlob definition, PsBlockFile *file, GError **error) {
  g_autoptr(PsLoad) load = ps_load_new();
  PsBlob loads;
  if ((load->schema = ps_defined_schema(definition, &loads, error)) == NULL) return FALSE;
  load->force = TRUE; /* it may be empty */
  load->fingerprint = g_strdup("");
  load->source = g_strconcat(PS_RESTORE_DETAIL, backup_id, NULL);

  g_autoptr(PsLoadTicket) ticket = task->service->begin_load(task->service, item->name, error);
  if (ticket == NULL) return FALSE;
  if (ticket->n_shards == 0 || ticket->n_shards > PS_MAX_SHARDS)
    return ps_step_fail_unreadable(error);
  G_GNUC_UNUSED g_autoptr(PsLease) lease = ps_lease_new(task->service, ticket);
  g_autoptr(PsWorkspace) workspace = open_workspace(task, ticket->serial, error);
  if (workspace == NULL) return FALSE;
  g_auto(Dealer) dealer = {task, item, ticket, workspace->path, .load = load};
  dealer_start(&dealer);
  return deal_all(&dealer, file, error) && publish(&dealer, loads, error);
}
