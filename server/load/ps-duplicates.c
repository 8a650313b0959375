#include "server/load/ps-duplicates.h"

#include "storage/segment/ps-key.h"
#include "storage/value/ps-words.h"

/* The record that holds an identity for now. */
typedef struct {
  guint64 nth; /* in the bucket */
  gint64 number;
} Holder;

typedef struct {
  const PsRouting *routing;
  gboolean keeps_first, keeps_last;
  GArray *column_ids; /* the record number, the partition's index, then the key */
  PsColumnBuilder identities;
  GArray *holders; /* Holder, by the code of the identity */
  guint64 n_seen;
  PsDropped *dropped;
} Search;

enum { NUMBER, PARTITION, FIRST_OF_KEY };

static void drop(Search *search, guint64 nth, gint64 partition_index) {
  static const guint8 zeros[64];
  while (search->dropped->len <= nth / 8) g_byte_array_append(search->dropped, zeros, sizeof zeros);
  search->dropped->data[nth / 8] |= 1 << nth % 8;
  PsLoadPartition *partition = search->routing->buckets->partitions->pdata[partition_index];
  partition->n_records--;
}

static gboolean fail_repeated(const Search *search, const PsColumnValues *const *columns,
                              guint32 nth, gint64 earlier_number, GError **error) {
  const PsRouting *routing = search->routing;
  const PsSchema *schema = routing->buckets->schema;
  gint64 base = ps_record_number(routing->serial, 0);
  PsInputLine earlier, later;
  if (!ps_intake_locate(routing->intake, (guint64)(earlier_number - base), &earlier, error) ||
      !ps_intake_locate(routing->intake, (guint64)(columns[NUMBER]->ordinals[nth] - base), &later,
                        error))
    return FALSE;
  g_autoptr(GString) key = g_string_new(NULL);
  for (guint i = FIRST_OF_KEY; i < search->column_ids->len; i++) {
    g_assert(columns[i] != NULL); /* records without a key were rejected */
    g_autofree char *value = ps_spell_value(schema, columns[i], nth);
    g_autofree char *excerpt = ps_excerpt(value);
    g_string_append_printf(key, "%s%s=%s", key->len > 0 ? ", " : "",
                           ps_schema_column(schema, columns[i]->column_id)->name, excerpt);
  }
  return ps_fail(error, PS_ERROR_BAD_INPUT,
                 PS_PLACE_FORMAT ": duplicate key %s, first seen at " PS_PLACE_FORMAT
                                 "; remove one, or choose with --on-duplicate first or last",
                 PS_PLACE_ARGUMENTS(later), key->str, PS_PLACE_ARGUMENTS(earlier));
}

static gboolean search_piece(gpointer context, const char *packed, gsize length, GError **error) {
  Search *search = context;
  g_autoptr(PsPiece) piece = ps_piece_unpack(packed, length, search->column_ids);
  guint n_columns = search->column_ids->len;
  g_autofree const PsColumnValues **columns = g_new0(const PsColumnValues *, n_columns);
  g_assert(n_columns > FIRST_OF_KEY);
  for (guint i = 0; i < n_columns; i++)
    columns[i] = ps_piece_find(piece, g_array_index(search->column_ids, guint32, i));

  g_autoptr(GString) identity = g_string_new(NULL);
  for (guint32 i = 0; i < columns[NUMBER]->n_values; i++) {
    g_string_truncate(identity, 0);
    for (guint j = PARTITION; j < n_columns; j++) ps_append_to_key(columns[j], i, identity);
    guint32 code =
        ps_column_builder_intern(&search->identities, PS_CELL_BARE, identity->str, identity->len);
    Holder comer = {search->n_seen++, columns[NUMBER]->ordinals[i]};
    if (code == search->holders->len) {
      g_array_append_val(search->holders, comer);
      continue;
    }
    Holder *holder = &g_array_index(search->holders, Holder, code);
    if (!search->keeps_first && !search->keeps_last)
      return fail_repeated(search, columns, i, holder->number, error);
    drop(search, search->keeps_last ? holder->nth : comer.nth, columns[PARTITION]->ordinals[i]);
    if (search->keeps_last) *holder = comer;
  }
  return TRUE;
}

PsDropped *ps_duplicates_find(const PsRouting *routing, guint bucket, GError **error) {
  static const guint32 own_ids[] = {
      [NUMBER] = PS_RECORD_NUMBER_COLUMN, [PARTITION] = PS_PARTITION_INDEX_COLUMN};
  const GArray *key = routing->buckets->schema->key;
  g_autoptr(GByteArray) dropped = g_byte_array_new();
  if (key->len == 0) return g_steal_pointer(&dropped);

  g_autoptr(GArray) column_ids = g_array_new(FALSE, FALSE, sizeof(guint32));
  g_array_append_vals(column_ids, own_ids, G_N_ELEMENTS(own_ids));
  g_array_append_vals(column_ids, key->data, key->len);
  guint32 n_expected = g_array_index(routing->buckets->buckets, PsBucket, bucket).n_expected;
  g_autoptr(GArray) holders = g_array_sized_new(FALSE, FALSE, sizeof(Holder), n_expected);
  const char *rule = ps_option_text(routing->context->options, PS_OPTION_ON_DUPLICATE);
  Search search = {.routing = routing,
                   .keeps_first = rule != NULL && ps_is_one_of(rule, "first"),
                   .keeps_last = rule != NULL && ps_is_one_of(rule, "last"),
                   .column_ids = column_ids,
                   .holders = holders,
                   .dropped = dropped};
  ps_column_builder_reserve_cells(&search.identities, n_expected);
  gboolean is_done = ps_spill_visit(routing->spill, bucket, search_piece, &search, error);
  ps_column_builder_clear(&search.identities);
  return is_done ? g_steal_pointer(&dropped) : NULL;
}
