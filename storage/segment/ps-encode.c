#include "storage/segment/ps-encode.h"

#include <stdlib.h>

#include "storage/value/ps-time.h"

enum {
  RADIX_BITS = 11,
  LIST_DENSITY = 8,  /* a column that fewer than one record in this many has is a list */
  FEW_VALUES = 1024, /* so few distinct values are never "nearly unique" */
};

/* A column's distinct values in order, and each value's index among them. */
typedef struct {
  PsDatum *sorted;
  guint32 n_distinct;
  guint32 *ranks;
} Ranking;

static void ranking_clear(Ranking *ranking) {
  g_clear_pointer(&ranking->sorted, g_free);
  g_clear_pointer(&ranking->ranks, g_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Ranking, ranking_clear)

typedef struct {
  guint64 lead; /* settles most comparisons without following a pointer */
  PsDatum datum;
  guint32 first_seen;
} Distinct;

static int compare_distinct(const void *left, const void *right) {
  const Distinct *a = left, *b = right;
  if (a->lead != b->lead) return a->lead < b->lead ? -1 : 1;
  return strcmp(a->datum.text, b->datum.text); /* distinct ordinals never share a lead */
}

static guint64 lead_of(PsType type, PsDatum datum) {
  if (type.kind != PS_TEXT) return (guint64)datum.ordinal ^ (guint64)1 << 63;
  guint64 lead = 0;
  memcpy(&lead, datum.text, strnlen(datum.text, sizeof lead));
  return GUINT64_FROM_BE(lead);
}

static guint hash_ordinal(gconstpointer ordinal) {
  return (guint)ps_mix_bits(*(const guint64 *)ordinal);
}

/* Numbers values in the order they are first seen. */
typedef struct {
  PsType type;
  GHashTable *seen; /* text, or pointer to an ordinal -> number + 1 */
  GArray *distinct;
} Census;

static guint32 census_add(Census *census, gconstpointer key, PsDatum datum) {
  guint32 known = GPOINTER_TO_UINT(g_hash_table_lookup(census->seen, key));
  if (known != 0) return known - 1;
  Distinct distinct = {lead_of(census->type, datum), datum, census->distinct->len};
  g_array_append_val(census->distinct, distinct);
  g_hash_table_insert(census->seen, (gpointer)key, GUINT_TO_POINTER(census->distinct->len));
  return distinct.first_seen;
}

static void number_texts(Census *census, const PsColumnValues *values, guint32 *numbers) {
  g_autofree guint32 *known = g_new0(guint32, values->n_texts);
  for (guint32 i = 0; i < values->n_values; i++) {
    guint32 code = values->codes[i];
    if (known[code] == 0)
      known[code] =
          1 + census_add(census, values->texts[code], (PsDatum){.text = values->texts[code]});
    numbers[i] = known[code] - 1;
  }
}

static void number_ordinals(Census *census, const PsColumnValues *values, guint32 give_up_above,
                            guint32 *numbers) {
  const gint64 *ordinals = values->ordinals;
  for (guint32 i = 0; i < values->n_values && census->distinct->len <= give_up_above; i++)
    numbers[i] = i > 0 && ordinals[i] == ordinals[i - 1]
                     ? numbers[i - 1]
                     : census_add(census, &ordinals[i], (PsDatum){.ordinal = ordinals[i]});
}

/* Leaves @ranking empty if there are more than @give_up_above distinct ordinals. */
static void rank_values(PsType type, const PsColumnValues *values, guint32 give_up_above,
                        Ranking *ranking) {
  gboolean is_text = type.kind == PS_TEXT;
  g_autoptr(GHashTable) seen = is_text ? g_hash_table_new(g_str_hash, g_str_equal)
                                       : g_hash_table_new(hash_ordinal, g_int64_equal);
  g_autoptr(GArray) distinct = g_array_new(FALSE, FALSE, sizeof(Distinct));
  g_autofree guint32 *ranks = g_new(guint32, values->n_values);
  Census census = {type, seen, distinct};
  if (is_text)
    number_texts(&census, values, ranks);
  else
    number_ordinals(&census, values, give_up_above, ranks);
  if (!is_text && distinct->len > give_up_above) return;

  qsort(distinct->data, distinct->len, sizeof(Distinct), compare_distinct);
  g_autofree guint32 *rank_of = g_new(guint32, distinct->len);
  ranking->sorted = g_new(PsDatum, distinct->len);
  ranking->n_distinct = distinct->len;
  for (guint32 rank = 0; rank < distinct->len; rank++) {
    const Distinct *entry = &g_array_index(distinct, Distinct, rank);
    ranking->sorted[rank] = entry->datum;
    rank_of[entry->first_seen] = rank;
  }
  for (guint32 i = 0; i < values->n_values; i++) ranks[i] = rank_of[ranks[i]];
  ranking->ranks = g_steal_pointer(&ranks);
}

static guint32 *count_up(guint32 n) {
  guint32 *numbers = g_new(guint32, n);
  for (guint32 i = 0; i < n; i++) numbers[i] = i;
  return numbers;
}

/* Stably sorts @order, a list of indexes into @keys, by their keys. */
static void radix_sort(guint32 *order, guint32 n, const guint32 *keys, guint32 greatest_key) {
  g_autofree guint32 *unsorted = g_new(guint32, n);
  const guint32 mask = (1 << RADIX_BITS) - 1;
  for (guint shift = 0; shift < 32 && greatest_key >> shift != 0; shift += RADIX_BITS) {
    guint32 next[(1 << RADIX_BITS) + 1] = {0};
    for (guint32 i = 0; i < n; i++) next[(keys[i] >> shift & mask) + 1]++;
    for (guint32 digit = 0; digit < mask; digit++) next[digit + 1] += next[digit];
    memcpy(unsorted, order, n * sizeof *order);
    for (guint32 i = 0; i < n; i++) order[next[keys[unsorted[i]] >> shift & mask]++] = unsorted[i];
  }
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

static void sort_by_cluster_column(const PsSegmentInput *input, guint32 id, guint32 *order) {
  const PsColumnValues *values = ps_input_column(input, id);
  if (values == NULL) return;
  g_auto(Ranking) ranking = {0};
  rank_values(ps_schema_column(input->schema, id)->type, values, G_MAXUINT32, &ranking);
  g_autofree guint32 *keys = g_new(guint32, input->n_records);
  for (guint32 i = 0; i < input->n_records; i++) keys[i] = ranking.n_distinct;
  for (guint32 i = 0; i < values->n_values; i++) keys[record_of(values, i)] = ranking.ranks[i];
  radix_sort(order, input->n_records, keys, ranking.n_distinct);
}

static void sort_by_partition(const PsSegmentInput *input, guint32 *order,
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
  g_auto(Ranking) ranking = {0};
  rank_values(type, &values, G_MAXUINT32, &ranking);
  radix_sort(order, input->n_records, ranking.ranks, ranking.n_distinct - 1);

  header->n_ranges = ranking.n_distinct;
  header->ranges = g_new0(PsSegmentRange, ranking.n_distinct);
  for (guint32 i = 0; i < input->n_records; i++) header->ranges[ranking.ranks[i]].n_records++;
  for (guint32 i = 0; i < ranking.n_distinct; i++) {
    PsValue name = ps_datum_to_value(type, ranking.sorted[i], NULL);
    header->ranges[i].partition = ps_value_to_text(&name);
  }
}

guint32 *ps_encode_order(const PsSegmentInput *input, PsSegmentHeader *header) {
  g_autofree guint32 *order = count_up(input->n_records);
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
    position_of[order[position]] = position;
  return position_of;
}

/* Text always has a dictionary; other values have one only to serve their pair rows. */
static void choose_coding(const PsColumn *column, const PsColumnValues *values,
                          PsStoredColumn *stored, Ranking *ranking) {
  gboolean wants_pairs = column->role == PS_ROLE_ATTRIBUTE && column->pairs != PS_PAIRS_NONE;
  guint32 most_pairs =
      column->pairs == PS_PAIRS_ALWAYS ? G_MAXUINT32 : MAX(values->n_values / 2, FEW_VALUES);
  if (column->type.kind == PS_TEXT || wants_pairs)
    rank_values(column->type, values, most_pairs, ranking);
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
  encoded->n_codes = n_records;
  encoded->codes = g_new(guint64, n_records);
  if (values->n_values < n_records)
    for (guint32 i = 0; i < n_records; i++) encoded->codes[i] = encoded->stored.max_code + 1;
  for (guint32 i = 0; i < values->n_values; i++)
    encoded->codes[position_of[record_of(values, i)]] = code_of(encoded, values, ranks, i);
  encoded->stored.filled_blocks = (2u << (n_records - 1) / PS_BLOCK_RECORDS) - 1;
}

static void arrange_list(PsEncodedColumn *encoded, const PsColumnValues *values,
                         const guint32 *ranks, const guint32 *position_of, guint32 n_records) {
  guint32 n = values->n_values;
  g_autofree guint32 *unsorted = g_new(guint32, n);
  g_autofree guint32 *order = count_up(n);
  for (guint32 i = 0; i < n; i++) unsorted[i] = position_of[record_of(values, i)];
  radix_sort(order, n, unsorted, n_records - 1);

  encoded->n_codes = n;
  encoded->codes = g_new(guint64, n);
  encoded->positions = g_new(guint32, n);
  for (guint32 i = 0; i < n; i++) {
    encoded->codes[i] = code_of(encoded, values, ranks, order[i]);
    encoded->positions[i] = unsorted[order[i]];
    encoded->stored.filled_blocks |= 1u << encoded->positions[i] / PS_BLOCK_RECORDS;
  }
}

PsEncodedColumn *ps_encode_column(const PsColumn *column, const PsColumnValues *values,
                                  const guint32 *position_of, guint32 n_records) {
  PsEncodedColumn *encoded = g_new0(PsEncodedColumn, 1);
  encoded->stored =
      (PsStoredColumn){.id = column->id, .type = column->type, .n_values = values->n_values};
  g_auto(Ranking) ranking = {0};
  choose_coding(column, values, &encoded->stored, &ranking);
  choose_shape(values, n_records, &encoded->stored);
  if (encoded->stored.flags & PS_STORED_LIST)
    arrange_list(encoded, values, ranking.ranks, position_of, n_records);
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
