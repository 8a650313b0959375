#include "storage/cells/ps-sweep.h"

#include "storage/cells/ps-masks.h"

enum { STEP_ENTRIES = 2000, STEP_BYTES = 2 << 20 };

/* As long as HBase leaves them, so that they hide writes that arrive late. */
#define MARKER_LIFE_MS (7 * G_TIME_SPAN_DAY / 1000)

typedef struct {
  PsSweep *sweep;
  const PsCellTable *table;
  gint64 now_ms;
  PsFamilyReader reader;
  PsLiveBatch *batch;
  gboolean has_own_end;
  gsize n_entries, n_bytes;     /* judged in this step */
  const PsCellFamily *family;   /* NULL if it was dropped */
  PsMasks erasing;              /* markers whose cells go */
  PsMasks hiding;               /* markers whose cells the family keeps for reads of the past */
  gint64 n_visible, n_versions; /* so far in this column, without and with the hidden ones */
} Judge;

/* Whether @ttl_ms has passed since @timestamp. If not, notes when it will. */
static gboolean has_expired(Judge *judge, gint64 timestamp, gint64 ttl_ms) {
  gint64 last_ms = ps_last_alive_ms(timestamp, ttl_ms);
  if (last_ms < judge->now_ms) return TRUE;
  judge->sweep->next_death_ms = MIN(judge->sweep->next_death_ms, last_ms);
  return FALSE;
}

/* Whether to remove what a deep enough sweep may remove from @due_ms on. */
static gboolean is_surplus(Judge *judge, gint64 due_ms) {
  PsSweep *sweep = judge->sweep;
  if (sweep->depth == PS_SWEEP_ALL_MARKERS ||
      (sweep->depth == PS_SWEEP_SURPLUS && due_ms <= judge->now_ms))
    return TRUE;
  sweep->next_surplus_ms = MIN(sweep->next_surplus_ms, due_ms);
  return FALSE;
}

static gboolean keeps_marker(Judge *judge, const PsEntry *marker) {
  const PsCellFamily *family = judge->family;
  gboolean is_expired = has_expired(judge, marker->timestamp, ps_family_ttl_ms(family));
  gboolean hides_nothing = is_expired && family->min_versions == 0;
  gboolean keeps_cells = family->keep_deleted == PS_KEEP_DELETED_ALWAYS
                             ? !hides_nothing
                             : family->keep_deleted == PS_KEEP_DELETED_TTL && !is_expired;
  PsMasks *masks = keeps_cells ? &judge->hiding : &judge->erasing;
  gboolean is_covered = ps_masks_cover(&judge->erasing, marker);
  ps_masks_add(masks, marker);
  return keeps_cells || (!hides_nothing && !is_covered &&
                         !is_surplus(judge, ps_clock_ms(marker->written) + MARKER_LIFE_MS));
}

static gboolean keeps_put(Judge *judge, const PsEntry *put) {
  const PsCellFamily *family = judge->family;
  gint64 timestamp = put->timestamp;
  if (ps_masks_hide(&judge->erasing, put) != PS_MASK_NONE ||
      has_expired(judge, timestamp, put->ttl_ms))
    return FALSE;
  gboolean is_visible = ps_masks_hide(&judge->hiding, put) == PS_MASK_NONE;
  gint64 n_newer = is_visible ? judge->n_visible++ : judge->n_versions;
  judge->n_versions++;
  if (n_newer < family->min_versions) return TRUE;
  gint64 ttl_ms = ps_family_ttl_ms(family);
  /* Deleting a newer version would bring it back as one of the least number. */
  if (family->min_versions > 0 && has_expired(judge, timestamp, ttl_ms))
    return !is_surplus(judge, judge->now_ms);
  return !has_expired(judge, timestamp, ttl_ms) &&
         (n_newer < family->max_versions || !is_surplus(judge, judge->now_ms));
}

static void start_column(Judge *judge) {
  ps_masks_start_column(&judge->erasing);
  ps_masks_start_column(&judge->hiding);
  judge->n_visible = judge->n_versions = 0;
}

static void start_family(Judge *judge, PsBlob name, guint16 id) {
  const PsCellFamily *family = ps_cell_table_family(judge->table, name, NULL);
  judge->family = family != NULL && family->id == id ? family : NULL;
  ps_masks_start_family(&judge->erasing);
  ps_masks_start_family(&judge->hiding);
}

/* Proposes to halve each region that has outgrown the limit. */
static void measure_regions(PsSweep *sweep, const GPtrArray *splits, PsBlob row_key) {
  g_autoptr(GString) buffer = g_string_new(NULL);
  PsBlob ended = {row_key.bytes + PS_ENTRY_TABLE_BYTES, row_key.length - PS_ENTRY_TABLE_BYTES};
  PsBlob row = ps_entry_key_unescape(ended, buffer);
  for (; sweep->region < splits->len &&
         ps_blob_compare(row, ps_blob_of_bytes(splits->pdata[sweep->region])) >= 0;
       sweep->region++) {
    sweep->region_start = sweep->n_kept_bytes;
    g_string_truncate(sweep->middle_row, 0);
  }
  GString *middle = sweep->middle_row;
  if (sweep->n_kept_bytes - sweep->region_start < sweep->max_region_bytes / 2) return;
  if (middle->len > 0) g_ptr_array_add(sweep->splits, g_bytes_new(middle->str, middle->len));
  ps_blob_assign(middle, row);
  sweep->region_start = sweep->n_kept_bytes;
}

static void judge_entry(Judge *judge) {
  PsFamilyReader *reader = &judge->reader;
  const PsEntry *entry = &reader->entry;
  gboolean keeps =
      judge->family != NULL && !reader->is_overwritten &&
      (entry->kind == PS_ENTRY_PUT ? keeps_put(judge, entry) : keeps_marker(judge, entry));
  gsize n_bytes = entry->qualifier.length + entry->value.length;
  if (reader->packed != NULL) {
    n_bytes += PS_PACKED_CELL_HEAD_BYTES;
    reader->packed->is_dead = !keeps;
  } else {
    n_bytes += reader->family_key->len;
    if (!keeps) ps_entry_delete(judge->batch, reader->family_key, entry);
    judge->sweep->n_tombstones += keeps ? 0 : 1;
  }
  *(keeps ? &judge->sweep->n_kept_bytes : &judge->sweep->n_removed_bytes) += n_bytes;
  judge->n_bytes += n_bytes;
  judge->n_entries++;
}

/* Judges the family that @key is the first of. */
static void judge_family(Judge *judge, PsBlob key, gsize row_length) {
  PsFamilyReader *reader = &judge->reader;
  guint16 id;
  PsBlob name = ps_entry_key_family(key, row_length, &id);
  if (name.bytes == NULL) {
    reader->is_damaged = TRUE;
    return;
  }
  start_family(judge, name, id);
  ps_blob_assign(reader->family_key,
                 (PsBlob){key.bytes, row_length + name.length + PS_ENTRY_FAMILY_END_BYTES});
  ps_family_reader_start(reader);
  guint64 n_kept_before = judge->sweep->n_kept_bytes;
  while (ps_family_reader_next_marker(reader)) judge_entry(judge);
  ps_family_reader_enter_columns(reader);
  while (ps_family_reader_next(reader)) {
    if (reader->starts_column) start_column(judge);
    judge_entry(judge);
  }
  ps_packing_tidy(reader, judge->batch);
  if (reader->has_fence && judge->sweep->n_kept_bytes == n_kept_before)
    ps_entry_delete(judge->batch, reader->family_key, &reader->fence);
}

static void judge_rows(Judge *judge, const PsLiveIterator *iterator) {
  PsSweep *sweep = judge->sweep;
  while (iterator->key.bytes != NULL && !judge->reader.is_damaged) {
    PsBlob row_key = {iterator->key.bytes, ps_entry_key_row_length(iterator->key)};
    judge->reader.is_damaged = row_key.length == 0;
    if (judge->reader.is_damaged) return;
    if (!ps_blob_has_prefix(ps_blob_of_string(judge->reader.family_key), row_key)) {
      if (!judge->has_own_end &&
          (judge->n_entries >= STEP_ENTRIES || judge->n_bytes >= STEP_BYTES)) {
        ps_blob_assign(sweep->next_row, row_key);
        return;
      }
      if (sweep->max_region_bytes > 0) measure_regions(sweep, judge->table->splits, row_key);
    }
    judge_family(judge, iterator->key, row_key.length);
  }
  sweep->is_done = TRUE;
}

gboolean ps_sweep_judge(PsSweep *sweep, PsLive *live, const PsCellTable *table, gint64 now_ms,
                        PsBlob end, PsLiveBatch *batch, GError **error) {
  if (sweep->next_row->len == 0) ps_entry_key_add_table(sweep->next_row, table->id);
  g_autoptr(GString) from = g_string_new_len(sweep->next_row->str, (gssize)sweep->next_row->len);
  g_autoptr(GString) to = g_string_new(NULL);
  ps_blob_append(to, end);
  if (end.length == 0) ps_entry_key_add_table(to, table->id + 1);
  PsLiveIterator iterator;
  ps_live_iterator_open(&iterator, live, ps_blob_of_string(from), ps_blob_of_string(to),
                        PS_LIVE_SWEEP);
  ps_live_iterator_seek(&iterator, ps_blob_of_string(from));
  Judge judge = {sweep, table, now_ms, .batch = batch, .has_own_end = end.bytes != NULL};
  ps_family_reader_init(&judge.reader, &iterator);
  judge_rows(&judge, &iterator);
  gboolean is_sound = !judge.reader.is_damaged;
  ps_family_reader_clear(&judge.reader);
  ps_masks_clear(&judge.erasing);
  ps_masks_clear(&judge.hiding);
  /* After a failed read, a marker could go while cells that it hides stay. */
  return ps_live_iterator_close(&iterator, error) &&
         (is_sound || ps_entry_fail_damaged(table, error));
}

gboolean ps_sweep_step(PsSweep *sweep, PsLive *live, const PsCellTable *table, gint64 now_ms,
                       GError **error) {
  g_autoptr(PsLiveBatch) batch = ps_live_batch_new();
  return ps_sweep_judge(sweep, live, table, now_ms, (PsBlob){0}, batch, error) &&
         ps_live_write(live, batch, error);
}

void ps_sweep_init(PsSweep *sweep) {
  *sweep = (PsSweep){
      .next_death_ms = PS_LATEST,
      .next_surplus_ms = PS_LATEST,
      .splits = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref),
      .next_row = g_string_new(NULL),
      .middle_row = g_string_new(NULL),
  };
}

void ps_sweep_clear(PsSweep *sweep) {
  g_ptr_array_unref(sweep->splits);
  g_string_free(sweep->next_row, TRUE);
  g_string_free(sweep->middle_row, TRUE);
}
