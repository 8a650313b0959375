#include "storage/segment/ps-encode.h"

#include "storage/segment/ps-rank.h"
#include "storage/value/ps-time.h"

enum {
  LIST_DENSITY = 8,  /* a column that fewer than one record in this many has is a list */
  FEW_VALUES = 1024, /* so few distinct values are never "nearly unique" */
};

/* Stably sorts @order by @keys, which it indexes. */
static void sort_by_keys(PsIndexedKey *order, guint32 n, const guint32 *keys) {
  for (guint32 i = 0; i < n; i++) order[i].key = keys[order[i].index];
  ps_sort_items(order, n);
}

static inline guint32 record_of(const PsColumnValues *values, guint32 index) {
  return values->records != NULL ? values->records[index] : index;
}

const PsColumnValues *ps_input_column(const PsSegmentInput *input, guint32 id) {
  for (guint i = 0; i < input->n_columns; i++)
    if (input->columns[i].column_id == id && input->columns[i].n_values > 0)
      return &input->columns[i];
  return NULL;
}

static void sort_by_cluster_column(const PsSegmentInput *input, guint32 id, PsIndexedKey *order) {
  const PsColumnValues *values = ps_input_column(input, id);
  if (values == NULL) return;
  g_auto(PsRanking) ranking = ps_rank_values(ps_schema_column(input->schema, id)->type, values);
  g_autofree guint32 *keys = g_new(guint32, input->n_records);
  for (guint32 i = 0; i < input->n_records; i++) keys[i] = ranking.n_distinct;
  for (guint32 i = 0; i < values->n_values; i++) keys[record_of(values, i)] = ranking.ranks[i];
  sort_by_keys(order, input->n_records, keys);
}

static void sort_by_partition(const PsSegmentInput *input, PsIndexedKey *order,
                              PsSegmentHeader *header) {
  const PsSchema *schema = input->schema;
  PsColumnValues values = *ps_input_column(input, schema->partition_by);
  g_autofree gint64 *dates = NULL;
  if (ps_schema_column(schema, schema->partition_by)->type.kind == PS_TIMESTAMP) {
    dates = g_new(gint64, values.n_values);
    for (guint32 i = 0; i < values.n_values; i++)
      dates[i] = ps_instant_to_date(values.ordinals[i], schema->zone);
    values.ordinals = dates;
  }
  PsType type = ps_schema_partition_type(schema);
  g_auto(PsRanking) ranking = ps_rank_values(type, &values);
  sort_by_keys(order, input->n_records, ranking.ranks);

  header->n_ranges = ranking.n_distinct;
  header->ranges = g_new0(PsSegmentRange, ranking.n_distinct);
  for (guint32 i = 0; i < input->n_records; i++) header->ranges[ranking.ranks[i]].n_records++;
  for (guint32 i = 0; i < ranking.n_distinct; i++) {
    PsValue name = ps_datum_to_value(type, ranking.sorted[i], NULL);
    header->ranges[i].partition = ps_value_to_text(&name);
    if (i > 0)
      header->ranges[i].start = header->ranges[i - 1].start + header->ranges[i - 1].n_records;
  }
}

guint32 *ps_encode_order(const PsSegmentInput *input, PsSegmentHeader *header) {
  g_autofree PsIndexedKey *order = g_new(PsIndexedKey, input->n_records);
  for (guint32 i = 0; i < input->n_records; i++) order[i].index = i;
  const GArray *cluster_by = input->schema->cluster_by;
  for (guint i = cluster_by->len; i-- > 0;)
    sort_by_cluster_column(input, g_array_index(cluster_by, guint32, i), order);

  header->n_records = input->n_records;
  if (input->schema->partition_by != 0) {
    sort_by_partition(input, order, header);
  } else {
    header->n_ranges = 1;
    header->ranges = g_new(PsSegmentRange, 1);
    header->ranges[0] = (PsSegmentRange){g_strdup(""), 0, input->n_records};
  }
  guint32 *position_of = g_new(guint32, input->n_records);
  for (guint32 position = 0; position < input->n_records; position++)
    position_of[order[position].index] = position;
  return position_of;
}

/* Text always has a dictionary; other values have one only to serve their pair rows. */
static void choose_coding(const PsColumn *column, const PsColumnValues *values,
                          PsStoredColumn *stored, PsRanking *ranking) {
  gboolean wants_pairs = column->role == PS_ROLE_ATTRIBUTE && column->pairs != PS_PAIRS_NONE;
  guint32 most_pairs =
      column->pairs == PS_PAIRS_ALWAYS ? G_MAXUINT32 : MAX(values->n_values / 2, FEW_VALUES);
  if (column->type.kind == PS_TEXT || wants_pairs) *ranking = ps_rank_values(column->type, values);
  if (column->type.kind != PS_TEXT && ranking->n_distinct > most_pairs) ps_ranking_clear(ranking);
  if (ranking->sorted != NULL) stored->flags |= PS_STORED_DICTIONARY;
  if (ranking->sorted != NULL && wants_pairs && ranking->n_distinct <= most_pairs)
    stored->flags |= PS_STORED_PAIRS | (column->pairs == PS_PAIRS_NO_COPIES ? 0 : PS_STORED_COPIES);

  if (column->type.kind != PS_TEXT) {
    gint64 min = G_MAXINT64, max = G_MININT64;
    for (guint32 i = 0; i < values->n_values; i++) {
      min = MIN(min, values->ordinals[i]);
      max = MAX(max, values->ordinals[i]);
    }
    stored->min = min;
    stored->max = max;
  }
  stored->max_code = ranking->sorted != NULL ? ranking->n_distinct - 1
                                             : (guint64)stored->max - (guint64)stored->min;
}

static void choose_shape(const PsColumnValues *values, guint32 n_records, PsStoredColumn *stored) {
  for (guint32 i = 1; values->records != NULL && i < values->n_values; i++)
    if (values->records[i] == values->records[i - 1])
      stored->flags |= PS_STORED_LIST | PS_STORED_REPEATS;
  gboolean has_no_spare_code = values->n_values < n_records && stored->max_code == G_MAXUINT64;
  if (values->n_values < n_records / LIST_DENSITY || has_no_spare_code)
    stored->flags |= PS_STORED_LIST;
  stored->width = (guint8)ps_width_for(stored->max_code + ps_stored_has_gaps(stored, n_records));
}

static inline guint64 code_of(const PsEncodedColumn *encoded, const PsColumnValues *values,
                              const guint32 *ranks, guint32 index) {
  return ranks != NULL ? ranks[index]
                       : (guint64)values->ordinals[index] - (guint64)encoded->stored.min;
}

static void arrange_dense(PsEncodedColumn *encoded, const PsColumnValues *values,
                          const guint32 *ranks, const guint32 *position_of, guint32 n_records) {
  g_assert(n_records > 0 && n_records <= PS_MAX_SEGMENT_RECORDS);
  encoded->n_codes = n_records;
  encoded->codes = g_new(guint64, n_records);
  if (values->n_values < n_records)
    for (guint32 i = 0; i < n_records; i++) encoded->codes[i] = encoded->stored.max_code + 1;
  for (guint32 i = 0; i < values->n_values; i++)
    encoded->codes[position_of[record_of(values, i)]] = code_of(encoded, values, ranks, i);
  encoded->stored.filled_blocks = (2u << (n_records - 1) / PS_BLOCK_RECORDS) - 1;
}

static void arrange_list(PsEncodedColumn *encoded, const PsColumnValues *values,
                         const guint32 *ranks, const guint32 *position_of) {
  guint32 n = values->n_values;
  g_autofree PsIndexedKey *order = g_new(PsIndexedKey, n);
  for (guint32 i = 0; i < n; i++) order[i] = (PsIndexedKey){position_of[record_of(values, i)], i};
  ps_sort_items(order, n);

  encoded->n_codes = n;
  encoded->codes = g_new(guint64, n);
  encoded->positions = g_new(guint32, n);
  for (guint32 i = 0; i < n; i++) {
    encoded->codes[i] = code_of(encoded, values, ranks, order[i].index);
    encoded->positions[i] = (guint32)order[i].key;
    encoded->stored.filled_blocks |= 1u << encoded->positions[i] / PS_BLOCK_RECORDS;
  }
}

PsEncodedColumn *ps_encode_column(const PsColumn *column, const PsColumnValues *values,
                                  const guint32 *position_of, guint32 n_records) {
  PsEncodedColumn *encoded = g_new0(PsEncodedColumn, 1);
  encoded->stored =
      (PsStoredColumn){.id = column->id, .type = column->type, .n_values = values->n_values};
  g_auto(PsRanking) ranking = {0};
  choose_coding(column, values, &encoded->stored, &ranking);
  choose_shape(values, n_records, &encoded->stored);
  if (encoded->stored.flags & PS_STORED_LIST)
    arrange_list(encoded, values, ranking.ranks, position_of);
  else
    arrange_dense(encoded, values, ranking.ranks, position_of, n_records);
  encoded->dictionary = g_steal_pointer(&ranking.sorted);
  return encoded;
}

void ps_encoded_column_free(PsEncodedColumn *encoded) {
  g_free(encoded->dictionary);
  g_free(encoded->codes);
  g_free(encoded->positions);
  g_free(encoded);
}
