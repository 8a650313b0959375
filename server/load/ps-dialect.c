#include "server/load/ps-dialect.h"

#include "server/load/ps-csv.h"
#include "server/reading/ps-cell.h"
#include "storage/value/ps-words.h"

enum { SAMPLE_ROWS = 100, SAMPLE_BYTES = 1 << 17, MAX_TITLE_ROWS = 30, COMPARED_ROWS = 10 };
/* In percent of rows: a reading that skips no title may have a few more rows at fault. */
enum { UNTITLED_BONUS = 5 };

typedef struct {
  const PsInput *input;
  const PsLoadOptions *options;
  PsMonitor *monitor;
  const char *text, *at, *end; /* @at is past all that is settled */
} Source;

typedef struct {
  GStrv cells;
  guint n_fields, n_filled;
  guint extent; /* the fields up to the last that is filled */
  const char *start, *end;
  gboolean follows_blank, has_broken_quote;
} Row;

typedef enum { LOOKS_EMPTY, LOOKS_LIKE_NAME, LOOKS_LIKE_NUMBER, LOOKS_LIKE_DATE } Look;

void ps_dialect_free(PsDialect *dialect) {
  g_strfreev(dialect->names);
  g_free(dialect->header);
  g_free(dialect);
}

static guint line_of(const Source *source, const char *at) {
  return ps_count_line_ends(source->text, at) + 1;
}

static gboolean fail_at(const Source *source, const char *at, const char *fault, GError **error) {
  return ps_fail(error, PS_ERROR_BAD_INPUT, "%s, line %u: %s", source->input->name,
                 line_of(source, at), fault);
}

static void row_free(gpointer data) {
  g_strfreev(((Row *)data)->cells);
  g_free(data);
}

/* Returns: (transfer full): the first rows that are not blank. */
static GPtrArray *sample_rows(const Source *source, char delimiter) {
  GPtrArray *rows = g_ptr_array_new_with_free_func(row_free);
  g_auto(PsCsv) csv;
  ps_csv_init(&csv, source->at, (gsize)(source->end - source->at), delimiter, PS_MAX_COLUMNS + 1);
  csv.ignores_quotes = ps_option_ignores_quotes(source->options);
  gboolean follows_blank = FALSE;
  while (rows->len < SAMPLE_ROWS && (rows->len < 4 || csv.at - source->at < SAMPLE_BYTES) &&
         ps_csv_next(&csv)) {
    if (ps_csv_is_blank(&csv)) {
      follows_blank = TRUE;
      continue;
    }
    Row *row = g_new(Row, 1);
    *row = (Row){.cells = ps_csv_texts(&csv),
                 .n_fields = MIN(csv.n_fields, csv.capacity),
                 .start = csv.record,
                 .end = csv.record_end,
                 .follows_blank = follows_blank,
                 .has_broken_quote = csv.has_broken_quote};
    for (guint i = 0; i < row->n_fields; i++) {
      row->n_filled += *row->cells[i] != '\0';
      if (*row->cells[i] != '\0') row->extent = i + 1;
    }
    g_ptr_array_add(rows, row);
    follows_blank = FALSE;
  }
  return rows;
}

/* Returns: the commonest number of fields, the larger of equals, and how many rows have it. */
static guint usual_width(const GPtrArray *rows, guint *n_rows) {
  guint width = 0;
  *n_rows = 0;
  for (guint i = 0; i < rows->len; i++) {
    guint n_fields = ((const Row *)rows->pdata[i])->n_fields, n_alike = 0;
    for (guint j = 0; j < rows->len; j++) {
      const Row *other = rows->pdata[j];
      n_alike += other->n_fields == n_fields && !other->has_broken_quote;
    }
    if (n_alike < *n_rows || (n_alike == *n_rows && n_fields < width)) continue;
    *n_rows = n_alike;
    width = n_fields;
  }
  return width;
}

static Look look_of(const Row *row, guint field) {
  if (field >= row->n_fields || ps_is_placeholder(row->cells[field])) return LOOKS_EMPTY;
  const char *text = row->cells[field];
  PsNumber number;
  PsMoment moment;
  if (ps_number_parse(text, '.', &number) || ps_number_parse(text, ',', &number))
    return LOOKS_LIKE_NUMBER;
  if (ps_moment_parse(text, PS_DAY_FIRST, &moment) ||
      ps_moment_parse(text, PS_MONTH_FIRST, &moment))
    return LOOKS_LIKE_DATE;
  return LOOKS_LIKE_NAME;
}

static gboolean has_only_names(const Row *row) {
  for (guint i = 0; i < row->extent; i++)
    if (look_of(row, i) > LOOKS_LIKE_NAME) return FALSE;
  return TRUE;
}

/* Whether row @nth has a name where the rows below have numbers or dates, as no record would. */
static gboolean stands_out(const GPtrArray *rows, guint nth) {
  const Row *row = rows->pdata[nth];
  for (guint i = 0; i < row->extent; i++) {
    guint n_values = 0, n_names = 0;
    for (guint j = nth + 1; j < MIN(rows->len, nth + 1 + COMPARED_ROWS); j++) {
      Look below = look_of(rows->pdata[j], i);
      n_values += below > LOOKS_LIKE_NAME;
      n_names += below == LOOKS_LIKE_NAME;
    }
    if (n_values > n_names && look_of(row, i) == LOOKS_LIKE_NAME) return TRUE;
  }
  return FALSE;
}

/* Returns: the header's index: past titles and export details, if a header clearly follows them. */
static guint find_header(const GPtrArray *rows) {
  guint n_usual, width = usual_width(rows, &n_usual);
  gboolean is_set_off = FALSE, are_bare_titles = width > 2;
  for (guint i = 0; i < MIN(rows->len, MAX_TITLE_ROWS) && width > 1; i++) {
    const Row *row = rows->pdata[i];
    is_set_off |= i > 0 && row->follows_blank;
    gboolean is_remark = *row->cells[0] == '#' && row->n_fields != width;
    gboolean is_full = row->n_filled * 2 > width && row->n_fields + 1 >= width && !is_remark &&
                       !g_str_has_suffix(row->cells[0], ":");
    if (is_full && has_only_names(row))
      return is_set_off || are_bare_titles || stands_out(rows, i) ? i : 0;
    /* This may be a record, so that the first row was the header after all. */
    if (is_full && row->n_filled > 2) return 0;
    if (is_full && (i + 1 == rows->len || !((const Row *)rows->pdata[i + 1])->follows_blank))
      return 0;
    are_bare_titles &= row->extent == 1 || is_remark;
  }
  return 0;
}

/* The delimiter is the one under which the header and most rows have the same several fields. */
static char detect_delimiter(const Source *source, guint n_named) {
  char best = g_str_has_suffix(source->input->path, ".tsv") ? '\t' : ',', rival = 0;
  guint best_score = 0, best_width = 0;
  for (const char *delimiter = "\1\t;|,"; *delimiter != '\0'; delimiter++) {
    if (memchr(source->at, *delimiter, (gsize)(source->end - source->at)) == NULL) continue;
    g_autoptr(GPtrArray) rows = sample_rows(source, *delimiter);
    if (rows->len == 0) continue;
    guint n_titles = n_named > 0 ? 0 : find_header(rows);
    const Row *header = rows->pdata[n_titles];
    guint width = n_named > 0 ? n_named : header->n_fields, score = 0;
    if (width < 2) continue;
    for (guint i = 0; i < rows->len; i++) {
      const Row *row = rows->pdata[i];
      score += row->n_fields >= width && row->extent <= width && !row->has_broken_quote;
    }
    /* Samples of long rows are cut short, so scores are shares. */
    score = score * 100 / rows->len + (n_titles == 0 ? UNTITLED_BONUS : 1);
    if (score == best_score && width == best_width) rival = *delimiter;
    if (score < best_score || (score == best_score && (width <= best_width || best < ' ')))
      continue;
    best = *delimiter;
    best_score = score;
    best_width = width;
    rival = 0;
  }
  if (rival != 0 && best > ' ')
    ps_monitor_note(source->monitor,
                    "%s splits as evenly at \"%c\" as at \"%c\"; took the latter, which "
                    "--delimiter changes",
                    source->input->name, rival, best);
  return best;
}

static gboolean is_year(const char *text) {
  return g_ascii_string_to_unsigned(text, 10, 1900, 2100, NULL, NULL);
}

/* Whether the first row has numbers or dates just where the second has. Years may be names. */
static gboolean looks_like_a_record(const GPtrArray *rows) {
  const Row *first = rows->pdata[0], *second = rows->pdata[MIN(1, rows->len - 1)];
  gboolean has_value = FALSE;
  for (guint i = 0; i < first->extent; i++) {
    Look look = look_of(first, i), below = look_of(second, i);
    if (look != LOOKS_EMPTY && below != LOOKS_EMPTY && look != below) return FALSE;
    has_value |= look > LOOKS_LIKE_NAME && (!is_year(first->cells[i]) ||
                                            is_year(second->cells[MIN(i, second->n_fields - 1)]));
  }
  return has_value;
}

static gboolean has_only_numbers_below(const GPtrArray *rows, guint nth, guint field) {
  gboolean has_number = FALSE;
  for (guint i = nth + 1; i < rows->len; i++) {
    Look look = look_of(rows->pdata[i], field);
    if (look != LOOKS_EMPTY && look != LOOKS_LIKE_NUMBER) return FALSE;
    has_number |= look == LOOKS_LIKE_NUMBER;
  }
  return has_number;
}

/* Whether row @nth holds nothing but units, such as kg or [EUR], above columns of numbers. A bare
 * letter or a dash may stand beside those, but proves nothing: L is a size as well. A wide row of
 * dashes alone would be a record without any value. */
static gboolean is_row_of_units(const GPtrArray *rows, guint nth) {
  static const char *const symbols[] = {"%",  "pcs", "kg",  "mm",  "cm",  "km",
                                        "ml", "ms",  "min", "kWh", "kwh", NULL};
  const Row *row = rows->pdata[nth];
  gboolean has_proof = FALSE, has_unit = FALSE;
  for (guint i = 0; i < row->extent; i++) {
    const char *cell = row->cells[i];
    if (*cell == '\0' || g_str_equal(cell, "-")) continue; /* the unit of a count */
    g_autofree char *unit = g_strstrip(g_strdelimit(g_strdup(cell), "[]()", ' '));
    gboolean is_symbol = ps_is_currency(unit) || g_strv_contains(symbols, unit);
    if (!(is_symbol || ps_is_one_of(unit, "g m l h")) || !has_only_numbers_below(rows, nth, i))
      return FALSE;
    has_unit = TRUE;
    has_proof |= is_symbol || *cell == '[' || *cell == '(';
  }
  return has_unit ? has_proof && row->n_fields > 1 : row->extent > 0 && row->n_fields > 2;
}

static GStrv distinct_names(const Source *source, const Row *header, guint n_names) {
  GStrv names = g_new0(char *, n_names + 1);
  g_autoptr(GHashTable) written = g_hash_table_new(g_str_hash, g_str_equal);
  g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
  for (guint i = 0; i < n_names; i++) g_hash_table_add(written, header->cells[i]);
  for (guint i = 0; i < n_names; i++) {
    g_autofree char *name = ps_name_normalize(header->cells[i]);
    names[i] = g_strdup(name);
    for (guint suffix = *name == '\0' ? i + 1 : 2;
         *names[i] == '\0' || g_hash_table_contains(taken, names[i]) ||
         (!g_str_equal(names[i], name) && g_hash_table_contains(written, names[i]));
         suffix++) {
      g_free(names[i]);
      names[i] = g_strdup_printf("%s_%u", *name != '\0' ? name : "column", suffix);
    }
    if (!g_str_equal(names[i], name))
      ps_monitor_note(source->monitor, "%s: column %u has %s name, so it is called \"%s\"",
                      source->input->name, i + 1, *name != '\0' ? "an earlier one's" : "no",
                      names[i]);
    g_hash_table_add(taken, names[i]);
  }
  return names;
}

static gboolean check_header(const Source *source, const GPtrArray *rows, GError **error) {
  const Row *header = rows->pdata[0];
  if (header->has_broken_quote)
    return fail_at(source, header->start, "a quote in the header is not closed; close it", error);
  if (header->n_fields > PS_MAX_COLUMNS)
    return fail_at(source, header->start, "a table can have 65536 columns; split the file", error);
  if (ps_option_text(source->options, PS_OPTION_SKIP_LINES) != NULL) return TRUE;
  if (looks_like_a_record(rows))
    return fail_at(source, header->start,
                   "this looks like a record, not a header; name the columns with --columns, or "
                   "confirm that it is the header with --skip-lines 0",
                   error);
  if (rows->len > 1 && header->n_filled * 2 < ((const Row *)rows->pdata[1])->extent &&
      header->n_filled < header->n_fields)
    return fail_at(source, header->start,
                   "most columns have no name here; say how many lines stand above the header "
                   "with --skip-lines",
                   error);
  return TRUE;
}

static gboolean read_header(Source *source, GPtrArray *rows, PsDialect *dialect, GError **error) {
  gboolean may_skip = ps_option_text(source->options, PS_OPTION_SKIP_LINES) == NULL;
  guint nth = may_skip ? find_header(rows) : 0;
  g_ptr_array_remove_range(rows, 0, nth);
  const Row *header = rows->pdata[0];
  gsize length = (gsize)(header->end - header->start);
  if (!g_utf8_validate_len(header->start, length, NULL))
    return fail_at(source, header->start, "the header is not UTF-8 text; " PS_ENCODING_REMEDY,
                   error);
  if (!check_header(source, rows, error)) return FALSE;
  if (nth > 0)
    ps_monitor_note(source->monitor,
                    "%s: took line %u for the header and skipped what is above it; --skip-lines "
                    "chooses another",
                    source->input->name, line_of(source, header->start));

  guint n_names = header->extent;
  for (guint i = 1; i < rows->len; i++)
    n_names = MAX(n_names, MIN(((const Row *)rows->pdata[i])->extent, header->n_fields));
  dialect->names = distinct_names(source, header, n_names);
  dialect->max_fields = header->n_fields;
  if (stands_out(rows, 0)) dialect->header = g_strndup(header->start, length);

  guint n_above = may_skip && rows->len > 2 && is_row_of_units(rows, 1) ? 2 : 1;
  const Row *last = rows->pdata[n_above - 1];
  if (n_above > 1)
    ps_monitor_note(
        source->monitor, "%s: skipped line %u, which holds units; --skip-lines %u keeps it",
        source->input->name, line_of(source, last->start), line_of(source, header->start) - 1);
  source->at = ps_next_line(last->end, source->end);
  g_ptr_array_remove_range(rows, 0, n_above);
  return TRUE;
}

/* Takes the names from --columns. A first row that spells them is a header all the same. */
static gboolean adopt_names(Source *source, GPtrArray *rows, PsDialect *dialect, GError **error) {
  dialect->names = ps_option_names(source->options, PS_OPTION_COLUMNS);
  dialect->max_fields = g_strv_length(dialect->names);
  const Row *first = rows->pdata[0];
  gboolean is_header = first->extent == dialect->max_fields;
  g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
  for (guint i = 0; i < dialect->max_fields; i++) {
    if (*dialect->names[i] == '\0' || !g_hash_table_add(taken, dialect->names[i]))
      return ps_fail(error, PS_ERROR_USAGE,
                     "name %u in --columns is empty or repeated; give each column its own", i + 1);
    is_header = is_header && ps_names_differ_only_by_case(dialect->names[i], first->cells[i]);
  }
  if (is_header) source->at = ps_next_line(first->end, source->end);
  return TRUE;
}

/* Some exporters end every record, but not the header, with a delimiter. */
static void allow_closing_delimiter(const GPtrArray *rows, PsDialect *dialect) {
  for (guint i = 0; i < rows->len; i++) {
    const Row *row = rows->pdata[i];
    if (row->n_fields <= dialect->max_fields) return;
  }
  dialect->max_fields += rows->len > 0;
}

static gboolean detect_table(Source *source, PsDialect *dialect, GError **error) {
  const char *line_end = ps_line_end(source->at, source->end);
  gboolean has_hint = line_end - source->at == sizeof "sep=;" - 1 &&
                      g_ascii_strncasecmp(source->at, "sep=", 4) == 0 &&
                      strchr(",;\t|", line_end[-1]) != NULL;
  if (has_hint) source->at = ps_next_line(line_end, source->end);
  g_auto(GStrv) named = ps_option_names(source->options, PS_OPTION_COLUMNS);
  dialect->delimiter = ps_option_delimiter(source->options);
  if (dialect->delimiter == 0)
    dialect->delimiter = has_hint ? line_end[-1] : detect_delimiter(source, g_strv_length(named));

  g_autoptr(GPtrArray) rows = sample_rows(source, dialect->delimiter);
  if (rows->len == 0) return TRUE;
  if (!(*named != NULL ? adopt_names : read_header)(source, rows, dialect, error)) return FALSE;
  allow_closing_delimiter(rows, dialect);
  return TRUE;
}

static const char *skip_white_space(const char *at, const char *end) {
  while (at < end && g_ascii_isspace(*at)) at++;
  return at;
}

/* Whether the text at @at begins with @opener and, after any space, one of @followers. */
static gboolean opens_with(const char *at, const char *end, char opener, const char *followers) {
  if (at == end || *at != opener) return FALSE;
  at = skip_white_space(at + 1, end);
  return at < end && *at != '\0' && strchr(followers, *at) != NULL;
}

PsDialect *ps_dialect_detect(const PsInput *input, const char *text, gsize length,
                             const PsLoadOptions *options, PsMonitor *monitor, GError **error) {
  static const char byte_order_mark[] = "\xEF\xBB\xBF";
  g_autoptr(PsDialect) dialect = g_new0(PsDialect, 1);
  if (input->is_labelled) {
    dialect->names = g_new0(char *, 1);
    return g_steal_pointer(&dialect);
  }
  Source source = {input, options, monitor, text, text, text + length};
  if (g_str_has_prefix(text, byte_order_mark)) source.at += strlen(byte_order_mark);
  for (guint64 n = ps_option_number(options, PS_OPTION_SKIP_LINES, 0); n > 0; n--)
    source.at = ps_next_line(ps_line_end(source.at, source.end), source.end);

  const char *first = skip_white_space(source.at, source.end);
  if (opens_with(first, source.end, '[', "{")) {
    fail_at(&source, first,
            "this is one JSON array, but promsel reads JSON Lines, an object a line; pipe it in: "
            "jq -c '.[]' FILE | promsel load TABLE -",
            error);
    return NULL;
  }
  gboolean is_json =
      opens_with(first, source.end, '{', "\"}") ||
      g_regex_match_simple("\\.(jsonl?|ndjson)(\\.gz|\\.zst)?$", input->name, G_REGEX_CASELESS, 0);
  if (!is_json && first < source.end && !detect_table(&source, dialect, error)) return NULL;
  if (dialect->names == NULL) dialect->names = g_new0(char *, 1);
  dialect->data_start = (gsize)(source.at - text);
  return g_steal_pointer(&dialect);
}
