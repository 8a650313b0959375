/* Rows are written in key order: column by column, with the header last. */
#include "storage/segment/ps-segment-writer.h"

#include "storage/segment/ps-encode.h"
#include "storage/shard/ps-database.h"
#include "storage/value/ps-bits.h"

enum {
  BROAD_SHARE = 64,           /* a pair that more than one record in this many has is a bitmap */
  PAGE_BYTES = 16 * 1024,     /* of a page of tiny pairs, in the larger of the two families */
  TINY_PAIR_BYTES = 4 * 1024, /* larger pairs get a row, and a summary, of their own */
  LOOK_AHEAD = 16,            /* records to prefetch */
};

typedef struct {
  guint64 id;
  PsSegmentHeader *header;
  PsRowFunc put;
  gpointer data;
  PsStoredColumn carried[PS_MAX_CARRIED_MEASURES];
  /* By position, then measure. Every attribute visits the records in an order of its own, and so
   * misses the cache once a record rather than once a measure. */
  guint64 *carried_codes;
  GString *key, *value;
} Writer;

static void flush_row(Writer *writer, PsFamily family) {
  writer->put(family, writer->key, writer->value, writer->data);
  g_string_truncate(writer->value, 0);
}

static void write_blocks(Writer *writer, const PsEncodedColumn *column) {
  const PsStoredColumn *stored = &column->stored;
  for (guint32 block = 0, from = 0; from < column->n_codes; block++) {
    guint32 start = block * PS_BLOCK_RECORDS, end = start + PS_BLOCK_RECORDS;
    guint32 to = column->positions != NULL
                     ? ps_positions_seek(column->positions, from, column->n_codes, end)
                     : MIN(end, column->n_codes);
    if (to == from) continue;
    ps_put_u32(writer->value, to - from);
    if (column->positions != NULL)
      ps_put_planes32(writer->value, column->positions + from, to - from);
    ps_put_planes64(writer->value, column->codes + from, to - from, stored->width);
    ps_row_key(writer->key, writer->id, stored->id, PS_ROW_BLOCK, block);
    flush_row(writer, PS_FAMILY_DATA);
    from = to;
  }
}

static inline const guint64 *carried_at(const Writer *writer, guint32 position) {
  return writer->carried_codes + (gsize)position * writer->header->n_carried;
}

/* Summarises each carried measure over the records at @positions, or the first @n if that is NULL.
 * A double's summary is empty. */
static void summarise(const Writer *writer, const guint32 *positions, guint32 n,
                      PsMoments *summaries) {
  guint32 n_carried = writer->header->n_carried;
  PsCodeMoments narrow[PS_MAX_CARRIED_MEASURES];
  for (guint32 m = 0; m < n_carried; m++) {
    summaries[m] = (PsMoments){0};
    narrow[m] = PS_NO_CODE_MOMENTS;
  }
  for (guint32 i = 0; i < n && n_carried > 0; i++) {
    if (positions != NULL && i + LOOK_AHEAD < n)
      __builtin_prefetch(carried_at(writer, positions[i + LOOK_AHEAD]));
    const guint64 *codes = carried_at(writer, positions != NULL ? positions[i] : i);
    for (guint32 m = 0; m < n_carried; m++) {
      const PsStoredColumn *measure = &writer->carried[m];
      if (codes[m] > measure->max_code || measure->type.kind == PS_DOUBLE) continue;
      if (G_LIKELY(codes[m] <= G_MAXUINT32))
        ps_code_moments_add(&narrow[m], (guint32)codes[m]);
      else
        ps_moments_add(&summaries[m], (gint64)((guint64)measure->min + codes[m]));
    }
  }
  for (guint32 m = 0; m < n_carried; m++)
    ps_moments_add_codes(&summaries[m], writer->carried[m].min, &narrow[m]);
}

/* A column turned inside out: the positions of code c are positions[starts[c] .. starts[c + 1]). */
typedef struct {
  guint32 *starts, *positions;
} Postings;

static void invert_dense(const PsEncodedColumn *column, guint32 *starts, guint32 *positions) {
  for (guint32 i = 0; i < column->n_codes; i++) starts[column->codes[i] + 2]++;
  for (guint64 code = 0; code <= column->stored.max_code; code++)
    starts[code + 2] += starts[code + 1];
  for (guint32 i = 0; i < column->n_codes; i++) positions[starts[column->codes[i] + 1]++] = i;
}

/* A record that repeats a value is listed once. */
static void invert_list(const PsEncodedColumn *column, guint32 *starts, guint32 *positions) {
  invert_dense(column, starts, positions);
  guint32 n_kept = 0, from = 0;
  for (guint64 code = 0; code <= column->stored.max_code; code++) {
    for (; from < starts[code + 1]; from++) {
      guint32 position = column->positions[positions[from]];
      if (n_kept == starts[code] || positions[n_kept - 1] != position)
        positions[n_kept++] = position;
    }
    starts[code + 1] = n_kept;
  }
}

static Postings invert(const PsEncodedColumn *column) {
  /* The code for missing has a run of its own, at the end, which nothing reads. */
  Postings postings = {g_new0(guint32, column->stored.max_code + 4),
                       g_new(guint32, column->n_codes)};
  (column->positions != NULL ? invert_list : invert_dense)(column, postings.starts,
                                                           postings.positions);
  return postings;
}

static gboolean is_broad(const Writer *writer, guint32 n_positions) {
  return n_positions > writer->header->n_records / BROAD_SHARE;
}

static void put_bitmap(GString *out, const guint32 *positions, guint32 n, guint32 n_records) {
  g_autofree guint64 *bits = g_new0(guint64, ps_bits_n_words(n_records));
  for (guint32 i = 0; i < n; i++) ps_bits_set(bits, positions[i]);
  ps_put(out, bits, ps_bits_n_words(n_records) * sizeof *bits);
}

static void put_summaries(Writer *writer, const guint32 *positions, guint32 n) {
  PsMoments summaries[PS_MAX_CARRIED_MEASURES];
  summarise(writer, positions, n, summaries);
  for (guint32 m = 0; m < writer->header->n_carried; m++)
    ps_put_moments(writer->value, &summaries[m]);
}

static void put_copies(Writer *writer, const guint32 *positions, guint32 n) {
  g_autofree guint64 *codes = g_new(guint64, n);
  for (guint32 m = 0; m < writer->header->n_carried; m++) {
    for (guint32 i = 0; i < n; i++) codes[i] = carried_at(writer, positions[i])[m];
    ps_put_planes64(writer->value, codes, n, writer->carried[m].width);
  }
}

/* Writes the row, in both families, of the pairs with codes [@from, @to). */
static void write_page(Writer *writer, const PsEncodedColumn *column, const Postings *postings,
                       guint32 from, guint32 to, guint32 page) {
  const guint32 *positions = postings->positions + postings->starts[from];
  guint32 n = postings->starts[to] - postings->starts[from];
  gboolean is_alone = to - from == 1, as_bitmap = is_alone && is_broad(writer, n);
  ps_pair_row_key(writer->key, writer->id, &column->stored, column->dictionary[from], page);

  ps_put_data(writer->value, column->stored.type, column->dictionary + from, to - from);
  g_autofree guint32 *counts = g_new(guint32, to - from);
  for (guint32 code = from; code < to; code++)
    counts[code - from] = postings->starts[code + 1] - postings->starts[code];
  ps_put_planes32(writer->value, counts, to - from);
  ps_put_u8(writer->value, (guint8)as_bitmap);
  if (as_bitmap)
    put_bitmap(writer->value, positions, n, writer->header->n_records);
  else
    ps_put_planes32(writer->value, positions, n);
  flush_row(writer, PS_FAMILY_INDEX);

  if (is_alone) put_summaries(writer, positions, n);
  if (!as_bitmap && (column->stored.flags & PS_STORED_COPIES)) put_copies(writer, positions, n);
  if (writer->value->len > 0) flush_row(writer, PS_FAMILY_DATA);
}

/* Where the page that starts with code @from ends. */
static guint32 end_of_page(const Writer *writer, const PsEncodedColumn *column,
                           const Postings *postings, guint32 from) {
  gsize copy_bytes = 0, page_bytes = 0;
  for (guint32 i = 0; (column->stored.flags & PS_STORED_COPIES) && i < writer->header->n_carried;
       i++)
    copy_bytes += writer->carried[i].width;

  guint32 code = from;
  for (; code <= column->stored.max_code && page_bytes < PAGE_BYTES; code++) {
    guint32 n = postings->starts[code + 1] - postings->starts[code];
    gsize value_bytes = column->stored.type.kind == PS_TEXT ? strlen(column->dictionary[code].text)
                                                            : sizeof(gint64);
    gsize pair_bytes = MAX(value_bytes + (n + 1) * sizeof(guint32), n * copy_bytes);
    if (pair_bytes >= TINY_PAIR_BYTES || is_broad(writer, n)) return MAX(code, from + 1);
    page_bytes += pair_bytes;
  }
  return code;
}

static void write_pairs(Writer *writer, const PsEncodedColumn *column) {
  g_assert(column->dictionary != NULL);
  Postings postings = invert(column);
  g_autoptr(GArray) directory = g_array_new(FALSE, FALSE, sizeof(PsDatum));
  for (guint32 from = 0, to; from <= column->stored.max_code; from = to) {
    to = end_of_page(writer, column, &postings, from);
    write_page(writer, column, &postings, from, to, directory->len);
    g_array_append_val(directory, column->dictionary[from]);
  }
  ps_put_data(writer->value, column->stored.type, (const PsDatum *)directory->data, directory->len);
  ps_row_key(writer->key, writer->id, column->stored.id, PS_ROW_DIRECTORY, 0);
  flush_row(writer, PS_FAMILY_INDEX);
  g_free(postings.starts);
  g_free(postings.positions);
}

static void write_column(Writer *writer, const PsEncodedColumn *column) {
  write_blocks(writer, column);
  if (column->dictionary != NULL) {
    ps_put_data(writer->value, column->stored.type, column->dictionary,
                (guint32)column->stored.max_code + 1);
    ps_row_key(writer->key, writer->id, column->stored.id, PS_ROW_DICTIONARY, 0);
    flush_row(writer, PS_FAMILY_DATA);
  }
  if (column->stored.flags & PS_STORED_PAIRS) write_pairs(writer, column);
  writer->header->columns[writer->header->n_columns++] = column->stored;
}

static int compare_by_column_id(gconstpointer a, gconstpointer b) {
  guint32 x = (*(const PsColumnValues *const *)a)->column_id;
  guint32 y = (*(const PsColumnValues *const *)b)->column_id;
  return (x > y) - (x < y);
}

static GPtrArray *columns_in_id_order(const PsSegmentInput *input) {
  GPtrArray *columns = g_ptr_array_new();
  for (guint i = 0; i < input->n_columns; i++)
    if (input->columns[i].n_values > 0) g_ptr_array_add(columns, (gpointer)&input->columns[i]);
  g_ptr_array_sort(columns, compare_by_column_id);
  return columns;
}

static PsEncodedColumn *encode(const PsSegmentInput *input, const PsColumnValues *values,
                               const guint32 *position_of) {
  PsColumn column = *ps_schema_column(input->schema, values->column_id);
  if (input->omits_pairs) column.pairs = PS_PAIRS_NONE;
  return ps_encode_column(&column, values, position_of, input->n_records);
}

/* Pair rows carry the first few measures that have one code for each record. */
static void choose_carried(Writer *writer, const PsSegmentInput *input, const GPtrArray *columns,
                           const guint32 *position_of) {
  PsSegmentHeader *header = writer->header;
  g_autoptr(GPtrArray) measures =
      g_ptr_array_new_with_free_func((GDestroyNotify)ps_encoded_column_free);
  for (guint i = 0; i < columns->len && header->n_carried < PS_MAX_CARRIED_MEASURES; i++) {
    const PsColumnValues *values = columns->pdata[i];
    if (ps_schema_column(input->schema, values->column_id)->role != PS_ROLE_MEASURE) continue;
    g_autoptr(PsEncodedColumn) measure = encode(input, values, position_of);
    if (measure->stored.flags & PS_STORED_LIST) continue;
    header->carried[header->n_carried] = i;
    writer->carried[header->n_carried++] = measure->stored;
    g_ptr_array_add(measures, g_steal_pointer(&measure));
  }
  guint64 *code = writer->carried_codes = g_new(guint64, (gsize)input->n_records * measures->len);
  for (guint32 position = 0; position < input->n_records; position++)
    for (guint m = 0; m < measures->len; m++)
      *code++ = ((const PsEncodedColumn *)measures->pdata[m])->codes[position];
  summarise(writer, NULL, input->n_records, header->summary);
}

static gboolean check_input(const PsSegmentInput *input, GError **error) {
  const PsSchema *schema = input->schema;
  g_autoptr(GArray) required = g_array_copy(schema->key);
  guint32 record_id = ps_schema_record_id_column(schema);
  g_array_append_val(required, record_id);
  if (schema->partition_by != 0) g_array_append_val(required, schema->partition_by);
  for (guint i = 0; i < required->len; i++) {
    guint32 id = g_array_index(required, guint32, i);
    const PsColumnValues *values = ps_input_column(input, id);
    if (values == NULL || values->n_values != input->n_records)
      return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                     "column \"%s\" identifies records, so every record needs a value in it",
                     ps_schema_column(schema, id)->name);
  }
  return input->n_records <= PS_MAX_SEGMENT_RECORDS ||
         ps_fail(error, PS_ERROR_LIMIT, "a segment holds at most %d records",
                 PS_MAX_SEGMENT_RECORDS);
}

void ps_placing_clear(PsPlacing *placing) {
  ps_segment_header_clear(&placing->header);
  g_free(placing->position_of);
}

gboolean ps_segment_emit(const PsSegmentInput *input, PsRowFunc put, gpointer data,
                         PsPlacing *placing, GError **error) {
  if (!check_input(input, error)) return FALSE;
  PsSegmentHeader *header = &placing->header;
  g_autoptr(GString) key = g_string_new(NULL);
  g_autoptr(GString) value = g_string_new(NULL);
  Writer writer = {input->id, header, put, data, .key = key, .value = value};

  /* RocksDB logs each file's first and last key, which must hold no value that may be purged. */
  ps_row_key(key, input->id, 0, PS_ROW_HEADER, 0);
  flush_row(&writer, PS_FAMILY_INDEX);
  const guint32 *position_of = placing->position_of = ps_encode_order(input, header);
  g_autoptr(GPtrArray) columns = columns_in_id_order(input);
  header->columns = g_new(PsStoredColumn, columns->len);
  choose_carried(&writer, input, columns, position_of);
  for (guint i = 0; i < columns->len; i++) {
    g_autoptr(PsEncodedColumn) column = encode(input, columns->pdata[i], position_of);
    write_column(&writer, column);
  }
  g_free(writer.carried_codes);

  ps_put_segment_header(value, header);
  ps_row_key(key, input->id, PS_HEADER_COLUMN, PS_ROW_HEADER, 0);
  flush_row(&writer, PS_FAMILY_INDEX);
  flush_row(&writer, PS_FAMILY_DATA);
  return TRUE;
}

static void put_in_file(PsFamily family, const GString *key, const GString *value, gpointer files) {
  ps_sst_writer_put(((PsSstWriter **)files)[family], key, value);
}

gboolean ps_segment_write_placing(const PsSegmentInput *input,
                                  const char *const paths[PS_N_FAMILIES], PsPlacing *placing,
                                  GError **error) {
  g_autoptr(PsSstWriter) index = ps_sst_writer_new(paths[PS_FAMILY_INDEX]);
  g_autoptr(PsSstWriter) data = ps_sst_writer_new(paths[PS_FAMILY_DATA]);
  PsSstWriter *files[PS_N_FAMILIES] = {index, data};
  return ps_segment_emit(input, put_in_file, files, placing, error) &&
         ps_sst_writer_finish(index, error) && ps_sst_writer_finish(data, error);
}

gboolean ps_segment_write(const PsSegmentInput *input, const char *const paths[PS_N_FAMILIES],
                          GError **error) {
  g_auto(PsPlacing) placing = {0};
  return ps_segment_write_placing(input, paths, &placing, error);
}
