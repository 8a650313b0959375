/* The `index` and `data` cells of a pair or selector: its records in each slice, cut into chunks.
 *
 * Within a partition, each slice has as many chunk numbers as it would need if all its records
 * matched. That leaves gaps, but any chunk can be found without counting those before it. */
#include "compute/view/ps-data-layout.h"
#include "server/coordinator/ps-view-private.h"
#include "storage/segment/ps-column-reader.h"

enum { MOST_CHUNK_BYTES = 1 << 20, ID_BYTES = 8, LEAST_DIGITS = 6 };

struct PsViewChunks {
  const PsViewCall *call;
  const GArray *partitions;
  gboolean is_data;
  PsDataLayout *layout;
  guint32 chunk_records; /* the same for both families, so that their chunks pair up */
  PsPlan *plan;
  PsRun *run;

  guint partition, slice;
  int n_digits;         /* of the partition's numbers */
  guint64 first_number; /* the slice's */
  gboolean is_located;
  GArray *positions; /* of its matches, once located */
  guint32 next;      /* among its chunks */
  GString *name, *value;
};

PsViewChunks *ps_view_chunks_new(const PsViewCall *call, const GArray *partitions, const char *key,
                                 gboolean is_data, GError **error) {
  gsize n_bytes;
  g_autoptr(PsRequest) request = ps_view_key_parse(call->schema, key, &n_bytes, error);
  PsPlan *plan = request != NULL ? ps_plan_new(request, NULL, call->schema, error) : NULL;
  if (plan == NULL) return NULL;
  PsDataLayout *layout = ps_data_layout_new(call->schema);
  gboolean is_empty = request->group_by->len > 0 || (is_data && layout->row_bytes == 0);
  PsViewChunks *chunks = g_new(PsViewChunks, 1);
  *chunks = (PsViewChunks){
      .call = call,
      .partitions = partitions,
      .is_data = is_data,
      .layout = layout,
      .chunk_records = MOST_CHUNK_BYTES / MAX(layout->row_bytes, ID_BYTES),
      .plan = plan,
      .run = ps_run_new(plan, call->view, call->coordinator->kernels, &call->limits),
      .partition = is_empty ? partitions->len : 0,
      .positions = g_array_new(FALSE, FALSE, sizeof(guint32)),
      .name = g_string_new(NULL),
      .value = g_string_new(NULL),
  };
  return chunks;
}

void ps_view_chunks_free(PsViewChunks *chunks) {
  ps_run_free(chunks->run);
  ps_plan_free(chunks->plan);
  ps_data_layout_free(chunks->layout);
  g_array_unref(chunks->positions);
  g_string_free(chunks->name, TRUE);
  g_string_free(chunks->value, TRUE);
  g_free(chunks);
}

static const PsViewSection *current_section(const PsViewChunks *chunks) {
  return &g_array_index(chunks->partitions, PsViewSection, chunks->partition);
}

static const PsSlice *slice_at(const PsViewChunks *chunks, guint index) {
  return &g_array_index(current_section(chunks)->partition->slices, PsSlice, index);
}

static guint32 count_chunks(const PsViewChunks *chunks, guint32 n_records) {
  return (n_records + chunks->chunk_records - 1) / chunks->chunk_records;
}

/* Numbers of one width sort as their bytes do. */
static int count_digits(const PsViewChunks *chunks) {
  guint64 n_numbers = 0;
  for (guint i = 0; i < current_section(chunks)->partition->slices->len; i++)
    n_numbers += count_chunks(chunks, slice_at(chunks, i)->n_records);
  int n_digits = LEAST_DIGITS;
  while (n_numbers > ps_power_of_ten((guint)n_digits)) n_digits++;
  return n_digits;
}

static PsBlob name_chunk(PsViewChunks *chunks, guint32 nth) {
  if (chunks->n_digits == 0) chunks->n_digits = count_digits(chunks);
  g_string_printf(chunks->name, "%s%0*" G_GUINT64_FORMAT, current_section(chunks)->prefix,
                  chunks->n_digits, chunks->first_number + nth);
  return ps_blob_of_string(chunks->name);
}

static void leave_slice(PsViewChunks *chunks) {
  chunks->first_number += count_chunks(chunks, slice_at(chunks, chunks->slice)->n_records);
  chunks->is_located = FALSE;
  chunks->next = 0;
  if (++chunks->slice < current_section(chunks)->partition->slices->len) return;
  chunks->partition++;
  chunks->slice = 0;
  chunks->first_number = 0;
  chunks->n_digits = 0;
}

/* Moves to the slice's next chunk that is not below @least. Returns: whether it has one. */
static gboolean seek_in_slice(PsViewChunks *chunks, PsBlob least, GError **error) {
  const PsSlice *slice = slice_at(chunks, chunks->slice);
  guint32 n_numbers = count_chunks(chunks, slice->n_records);
  while (least.length > 0 && chunks->next < n_numbers &&
         ps_blob_compare(name_chunk(chunks, chunks->next), least) < 0)
    chunks->next++;
  if (chunks->next == n_numbers) return FALSE;
  if (!chunks->is_located && !ps_locate(chunks->run, slice, chunks->positions, error)) return FALSE;
  chunks->is_located = TRUE;
  return chunks->next < count_chunks(chunks, chunks->positions->len);
}

static void write_ids(const PsViewChunks *chunks, const PsSegment *segment,
                      const guint32 *positions, guint32 n_records, PsPins *pins) {
  const PsSchema *schema = chunks->call->schema;
  PsColumnReader reader = ps_column_reader_init(
      segment, ps_schema_column(schema, ps_schema_record_id_column(schema)), pins);
  char *ids = g_string_set_size(chunks->value, (gsize)n_records * ID_BYTES)->str;
  PsDatum id;
  for (gsize i = 0; i < n_records && ps_column_reader_read_one(&reader, positions[i], &id); i++) {
    guint64 big_endian = GUINT64_TO_BE((guint64)id.ordinal);
    memcpy(ids + i * ID_BYTES, &big_endian, ID_BYTES);
  }
}

static void write_measures(const PsViewChunks *chunks, const PsSegment *segment,
                           const guint32 *positions, guint32 n_records, PsPins *pins) {
  gsize row_bytes = chunks->layout->row_bytes, n_bytes = n_records * row_bytes;
  guint8 *rows = memset(g_string_set_size(chunks->value, n_bytes)->str, 0, n_bytes);
  guint mark = ps_pins_mark(pins);
  for (guint k = 0; k < chunks->layout->measures->len; k++, ps_pins_release(pins, mark)) {
    PsDataField field = ps_data_layout_field(chunks->layout, k);
    PsColumnReader reader = ps_column_reader_init(segment, field.column, pins);
    for (guint32 i = 0; i < n_records; i++) {
      gboolean has_value = ps_column_reader_seek(&reader, positions[i]) > 0;
      PsDatum value = has_value ? ps_column_reader_datum(&reader, 0) : (PsDatum){0};
      ps_data_field_put(&field, has_value ? &value : NULL, rows + i * row_bytes);
    }
  }
}

static gboolean take_chunk(PsViewChunks *chunks, PsCell *cell, GError **error) {
  guint32 first = chunks->next * chunks->chunk_records;
  g_auto(PsPins) pins = ps_pins_init(chunks->call->view.store->cache);
  const PsSegment *segment =
      ps_read_view_segment(chunks->call->view, slice_at(chunks, chunks->slice), &pins);
  if (segment != NULL)
    (chunks->is_data ? write_measures : write_ids)(
        chunks, segment, &g_array_index(chunks->positions, guint32, first),
        MIN(chunks->chunk_records, chunks->positions->len - first), &pins);
  cell->qualifier = name_chunk(chunks, chunks->next++);
  cell->value = ps_blob_of_string(chunks->value);
  return ps_pins_check(&pins, error);
}

gboolean ps_view_chunks_next(PsViewChunks *chunks, PsBlob least, PsCell *cell, GError **error) {
  for (; chunks->partition < chunks->partitions->len; leave_slice(chunks)) {
    g_autoptr(GError) failure = NULL;
    if (seek_in_slice(chunks, least, &failure)) return take_chunk(chunks, cell, error);
    if (failure != NULL) {
      g_propagate_error(error, g_steal_pointer(&failure));
      return FALSE;
    }
  }
  return FALSE;
}
