#include "server/load/ps-deal.h"

/* The indexes of a column's values, sorted by hand. */
typedef struct {
  guint32 *order;
  guint32 *hands; /* that have any, in the order of their runs in @order */
  guint32 *ends;  /* of those runs */
  guint32 n_hands;
} Sorting;

typedef struct {
  const guint32 *hand_of;
  guint32 *position_of; /* each record's, in its hand */
  guint32 *sizes;       /* of the hands, in records */
  guint32 *cursors;     /* for each hand; zero between uses */
  GPtrArray *packed;
  /* Room for one hand's share of a column. */
  guint32 *records, *codes, *old_codes;
  gint64 *ordinals;
  const char **cells;
  guint32 *new_codes; /* by old code, plus one; zero between uses */
} Dealer;

static void sort_by_hand(Dealer *dealer, const PsColumnValues *column, Sorting *sorting) {
  sorting->n_hands = 0;
  for (guint32 i = 0; i < column->n_values; i++) {
    guint32 hand = dealer->hand_of[ps_column_record(column, i)];
    if (hand != PS_NO_HAND && dealer->cursors[hand]++ == 0)
      sorting->hands[sorting->n_hands++] = hand;
  }
  for (guint32 i = 0, start = 0; i < sorting->n_hands; start = sorting->ends[i++]) {
    sorting->ends[i] = start + dealer->cursors[sorting->hands[i]];
    dealer->cursors[sorting->hands[i]] = start;
  }
  for (guint32 i = 0; i < column->n_values; i++) {
    guint32 hand = dealer->hand_of[ps_column_record(column, i)];
    if (hand != PS_NO_HAND) sorting->order[dealer->cursors[hand]++] = i;
  }
  for (guint32 i = 0; i < sorting->n_hands; i++) dealer->cursors[sorting->hands[i]] = 0;
}

/* Gives @share a dictionary of only the cells that it uses. */
static void gather_cells(Dealer *dealer, const PsColumnValues *column, const guint32 *indexes,
                         PsColumnValues *share) {
  guint32 n_cells = 0;
  for (guint32 i = 0; i < share->n_values; i++) {
    guint32 code = column->codes[indexes[i]];
    if (dealer->new_codes[code] == 0) {
      dealer->old_codes[n_cells] = code;
      dealer->cells[n_cells] = column->texts[code];
      dealer->new_codes[code] = ++n_cells;
    }
    dealer->codes[i] = dealer->new_codes[code] - 1;
  }
  for (guint32 i = 0; i < n_cells; i++) dealer->new_codes[dealer->old_codes[i]] = 0;
  share->codes = dealer->codes;
  share->texts = dealer->cells;
  share->n_texts = n_cells;
}

static void pack_share(Dealer *dealer, const PsColumnValues *column, guint32 hand,
                       const guint32 *indexes, guint32 n_values) {
  PsColumnValues share = {.column_id = column->column_id, .n_values = n_values};
  gboolean is_dense = n_values == dealer->sizes[hand];
  for (guint32 i = 0; column->records != NULL && i < n_values; i++) {
    dealer->records[i] = dealer->position_of[column->records[indexes[i]]];
    is_dense &= dealer->records[i] == i;
  }
  if (!is_dense) share.records = dealer->records;
  if (column->n_texts > 0) {
    gather_cells(dealer, column, indexes, &share);
  } else {
    for (guint32 i = 0; i < n_values; i++) dealer->ordinals[i] = column->ordinals[indexes[i]];
    share.ordinals = dealer->ordinals;
  }
  if (dealer->packed->pdata[hand] == NULL) dealer->packed->pdata[hand] = g_string_new(NULL);
  ps_piece_pack(&share, dealer->packed->pdata[hand]);
}

static guint32 *new_indexes(PsPiece *scratch, gsize length, gboolean are_zero) {
  guint32 *indexes = ps_piece_allocate(scratch, length, sizeof *indexes);
  return are_zero ? memset(indexes, 0, length * sizeof *indexes) : indexes;
}

static Sorting new_sorting(PsPiece *scratch, gsize n_values, guint n_hands) {
  return (Sorting){.order = new_indexes(scratch, n_values, FALSE),
                   .hands = new_indexes(scratch, n_hands, FALSE),
                   .ends = new_indexes(scratch, n_hands, FALSE)};
}

static void packed_free(gpointer packed) {
  if (packed != NULL) g_string_free(packed, TRUE);
}

GPtrArray *ps_deal(const PsPiece *piece, const guint32 *hand_of, guint32 n_records, guint n_hands) {
  gsize most = n_records; /* values or cells of any column */
  for (guint i = 0; i < piece->columns->len; i++)
    most = MAX(most, MAX(ps_piece_column(piece, i)->n_values, ps_piece_column(piece, i)->n_texts));
  g_autoptr(PsPiece) scratch = ps_piece_new();
  Dealer dealer = {
      .hand_of = hand_of,
      .position_of = new_indexes(scratch, n_records, FALSE),
      .sizes = new_indexes(scratch, n_hands, TRUE),
      .cursors = new_indexes(scratch, n_hands, TRUE),
      .packed = g_ptr_array_new_full(n_hands, packed_free),
      .records = new_indexes(scratch, most, FALSE),
      .codes = new_indexes(scratch, most, FALSE),
      .old_codes = new_indexes(scratch, most, FALSE),
      .ordinals = ps_piece_allocate(scratch, most, sizeof(gint64)),
      .cells = ps_piece_allocate(scratch, most, sizeof(char *)),
      .new_codes = new_indexes(scratch, most, TRUE),
  };
  g_ptr_array_set_size(dealer.packed, (gint)n_hands);
  for (guint32 i = 0; i < n_records; i++)
    if (hand_of[i] != PS_NO_HAND) dealer.position_of[i] = dealer.sizes[hand_of[i]]++;

  Sorting dense = new_sorting(scratch, n_records, n_hands);
  Sorting sparse = new_sorting(scratch, most, n_hands);
  sort_by_hand(&dealer, &(PsColumnValues){.n_values = n_records}, &dense);
  for (guint i = 0; i < piece->columns->len; i++) {
    const PsColumnValues *column = ps_piece_column(piece, i);
    if (column->records != NULL) sort_by_hand(&dealer, column, &sparse);
    const Sorting *sorting = column->records != NULL ? &sparse : &dense;
    for (guint32 j = 0, start = 0; j < sorting->n_hands; start = sorting->ends[j++])
      pack_share(&dealer, column, sorting->hands[j], sorting->order + start,
                 sorting->ends[j] - start);
  }
  return dealer.packed;
}
