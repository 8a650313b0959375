/* Which columns were met must outlast an interruption, so each gets a remark in the spool. */
#include "server/import/ps-extract.h"

#include "server/load/ps-rejects.h"
#include "server/terminal/ps-terminal.h"

/* A remark is one of these and what --column named, */
#define MET "+"
#define NOT_DIGITS "#"
/* or this and a column. */
#define LEFT_OUT "-"

enum {
  MAX_RECORD_BYTES = 31 << 20, /* leaves the loader room for the label */
  MAX_LEFT_OUT = 1000,         /* that are told apart; qualifiers may be data, and endless */
  MAX_LISTED = 20,
  SHOWN_BYTES = 40,
};

typedef struct {
  const PsExtraction *extraction;
  PsSpool *spool;
  GString *label, *record, *fault, *column, *remark;
  GHashTable *given; /* the named columns that the row has */
  guint n_left_out;
} Extractor;

static void start_member(GString *record, const char *name) {
  g_string_append_c(record, record->len == 0 ? '{' : ',');
  ps_append_json_string(ps_blob_of_text(name), record);
  g_string_append_c(record, ':');
}

static void add_value(Extractor *extractor, const PsMapped *mapped, const char *name,
                      PsBlob bytes) {
  if (extractor->fault->len > 0) return;
  g_hash_table_add(extractor->given, (gpointer)mapped);
  start_member(extractor->record, name);
  if (!ps_encoding_decode(mapped->encoding, bytes, extractor->record)) {
    gboolean is_key = mapped->source == NULL;
    g_autofree char *shown =
        ps_blob_printable((PsBlob){bytes.bytes, MIN(bytes.length, SHOWN_BYTES)});
    g_string_printf(
        extractor->fault,
        "%s%s has the %zu-byte value \"%s%s\", which does not fit its encoding, %s (%s); "
        "correct it, or give another with %s",
        is_key ? "the row key" : "column ", is_key ? "" : extractor->column->str, bytes.length,
        shown, bytes.length > SHOWN_BYTES ? "..." : "", mapped->encoding->name,
        mapped->encoding->form, is_key ? "--row-key NAME=ENCODING" : "--column");
  } else if (extractor->record->len > MAX_RECORD_BYTES) {
    g_string_printf(extractor->fault, "at column %s the record passes %d MiB; name fewer columns",
                    extractor->column->str, MAX_RECORD_BYTES >> 20);
  }
}

static void start_row(gpointer data, PsBlob row) {
  Extractor *extractor = data;
  ps_spell_bytes(row, g_string_truncate(extractor->label, 0));
  g_string_truncate(extractor->record, 0);
  g_string_truncate(extractor->fault, 0);
  g_hash_table_remove_all(extractor->given);
  const PsMapped *key = extractor->extraction->mapping->row_key;
  if (key != NULL) add_value(extractor, key, key->name, row);
}

static const char *spell_remark(Extractor *extractor, const char *kind, const char *column) {
  return g_string_append(g_string_assign(extractor->remark, kind), column)->str;
}

static gboolean has_remark(Extractor *extractor, const char *kind, const char *column) {
  return g_hash_table_contains(extractor->spool->remarks, spell_remark(extractor, kind, column));
}

static gboolean add_remark(Extractor *extractor, const char *kind, const char *column,
                           GError **error) {
  return ps_spool_add_remark(extractor->spool, spell_remark(extractor, kind, column), error);
}

/* Text such as 20250101 has the width of a long, and would pass for one. */
static gboolean is_digits(PsBlob value) {
  for (gsize i = 0; i < value.length; i++)
    if (!g_ascii_isdigit(value.bytes[i]) && value.bytes[i] != '.' && value.bytes[i] != '-')
      return FALSE;
  return TRUE;
}

static gboolean add_cell(gpointer data, const PsCell *cell, GError **error) {
  Extractor *extractor = data;
  ps_spell_column(cell, extractor->column);
  const char *name, *column = extractor->column->str;
  const PsMapped *mapped = ps_mapping_find(extractor->extraction->mapping, column, &name);
  if (mapped != NULL) {
    add_value(extractor, mapped, name, cell->value);
    return add_remark(extractor, MET, mapped->source, error) &&
           (mapped->encoding->width == 0 || is_digits(cell->value) ||
            add_remark(extractor, NOT_DIGITS, mapped->source, error));
  }
  if (extractor->n_left_out == MAX_LEFT_OUT || has_remark(extractor, LEFT_OUT, column)) return TRUE;
  extractor->n_left_out++;
  return add_remark(extractor, LEFT_OUT, column, error);
}

/* A named column is in the table even if no row has it. */
static void close_record(Extractor *extractor) {
  const GPtrArray *entries = extractor->extraction->mapping->entries;
  GString *record = extractor->record;
  for (guint i = 0; i < entries->len; i++) {
    const PsMapped *mapped = entries->pdata[i];
    if (mapped->name == NULL || g_hash_table_contains(extractor->given, mapped)) continue;
    start_member(record, mapped->name);
    g_string_append(record, "null");
  }
  g_string_append(record, record->len == 0 ? "{}" : "}");
}

static gboolean end_row(gpointer data, GError **error) {
  Extractor *extractor = data;
  const PsExtraction *extraction = extractor->extraction;
  const char *label = extractor->label->str;
  if (extractor->fault->len == 0) {
    close_record(extractor);
    return ps_spool_add_row(extractor->spool, label, extractor->record->str, error);
  }
  if (extractor->spool->n_bad_rows < extraction->max_rejects)
    return ps_spool_add_row(extractor->spool, label, extractor->fault->str, error);
  ps_rejects_refuse(extraction->max_rejects, extractor->fault->str, error);
  g_prefix_error(error, "%s, row \"%s\": ", extraction->origin->name, label);
  return FALSE;
}

/* Returns: (transfer container): the columns that were left out, in order. */
static GList *list_left_out(const PsSpool *spool) {
  GList *columns = NULL;
  GHashTableIter iterator;
  g_hash_table_iter_init(&iterator, spool->remarks);
  for (gpointer remark; g_hash_table_iter_next(&iterator, &remark, NULL);)
    if (g_str_has_prefix(remark, LEFT_OUT))
      columns = g_list_prepend(columns, (char *)remark + strlen(LEFT_OUT));
  return g_list_sort(columns, (GCompareFunc)strcmp);
}

static void report_left_out(const Extractor *extractor) {
  g_autoptr(GList) columns = list_left_out(extractor->spool);
  g_autoptr(GString) list = g_string_new(NULL);
  guint n_listed = 0, n_columns = extractor->n_left_out;
  for (GList *item = columns; item != NULL && n_listed < MAX_LISTED; item = item->next)
    g_string_append_printf(list, "%s%s", n_listed++ > 0 ? ", " : "", (const char *)item->data);
  if (n_columns > n_listed)
    g_string_append_printf(list, " and %s%u more", n_columns == MAX_LEFT_OUT ? "at least " : "",
                           n_columns - n_listed);
  if (n_columns > 0)
    ps_print_message("note: columns that no --column names, and are left out: %s", list->str);
}

static gboolean report_named(Extractor *extractor, GError **error) {
  const PsExtraction *extraction = extractor->extraction;
  gboolean has_met_any = FALSE;
  for (guint i = 0; i < extraction->mapping->entries->len; i++) {
    const PsMapped *mapped = extraction->mapping->entries->pdata[i];
    if (mapped->source == NULL) continue;
    gboolean is_met = has_remark(extractor, MET, mapped->source);
    has_met_any |= is_met;
    if (!is_met)
      ps_print_message("note: no row that was read has the %s %s",
                       mapped->name != NULL ? "column" : "family", mapped->source);
    else if (mapped->encoding->width > 0 && !has_remark(extractor, NOT_DIGITS, mapped->source))
      ps_print_message(
          "note: %s is read as a binary %s, but every cell is written in digits; if "
          "it is text, leave out the encoding and give it a --type",
          mapped->source, mapped->encoding->name);
  }
  return has_met_any || ps_fail(error, PS_ERROR_REFUSED,
                                "%s has nothing that --column names; --dry-run without --column "
                                "lists what it has",
                                extraction->origin->table);
}

gboolean ps_extract(const PsExtraction *extraction, PsSpool *spool, PsScanPosition *position,
                    GError **error) {
  static const PsRowVisitor visitor = {start_row, add_cell, end_row};
  g_autoptr(GString) label = g_string_new(NULL), record = g_string_new(NULL),
                     fault = g_string_new(NULL), column = g_string_new(NULL),
                     remark = g_string_new(NULL);
  g_autoptr(GHashTable) given = g_hash_table_new(NULL, NULL);
  g_autoptr(GList) left_out = list_left_out(spool);
  Extractor extractor = {
      extraction, spool, label, record, fault, column, remark, given, g_list_length(left_out)};
  PsOriginScan scan = {extraction->origin, NULL, extraction->max_rows, &visitor, &extractor};
  if (!ps_origin_scan(&scan, position, error) || !ps_spool_flush(spool, error)) return FALSE;
  report_left_out(&extractor);
  return report_named(&extractor, error);
}
