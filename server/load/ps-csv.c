#include "server/load/ps-csv.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "storage/schema/ps-schema.h"

/* The longest text with every byte a doubled quote. An open quote swallows no more than this. */
enum { MAX_QUOTED_BYTES = 2 * PS_MAX_TEXT_BYTES + 2 };

static inline gboolean is_line_end(char c) {
  return c == '\n' || c == '\r';
}

/* Returns: the first @delimiter or line end from @at on, or @end. */
static inline const char *find_field_end(const char *at, const char *end, char delimiter) {
#ifdef __SSE2__
  for (; at < end; at += sizeof(__m128i)) {
    __m128i bytes = _mm_loadu_si128((const __m128i *)at);
    __m128i line_ends = _mm_or_si128(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('\n')),
                                     _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\r')));
    __m128i delimiters = _mm_cmpeq_epi8(bytes, _mm_set1_epi8(delimiter));
    guint hits = (guint)_mm_movemask_epi8(_mm_or_si128(line_ends, delimiters));
    if (hits != 0) return MIN(at + __builtin_ctz(hits), end);
  }
  return end;
#else
  while (at < end && *at != delimiter && !is_line_end(*at)) at++;
  return at;
#endif
}

const char *ps_line_end(const char *at, const char *end) {
  return find_field_end(at, end, '\n');
}

guint32 ps_count_line_ends(const char *at, const char *end) {
  guint32 n_ends = 0;
  for (; (at = ps_line_end(at, end)) < end; at = ps_next_line(at, end)) n_ends++;
  return n_ends;
}

static inline const char *skip_spaces(const char *at, const char *end, char delimiter) {
  while (at < end && *at == ' ' && delimiter != ' ') at++;
  return at;
}

/* Reads the field that @quote opens. Returns: where it ends, or NULL if its quotes are broken.
 * @ran_out says whether text beyond @end could change the verdict. */
static const char *read_quoted(const char *quote, const char *end, char delimiter, PsField *field,
                               gboolean *ran_out) {
  const char *limit = end - quote > MAX_QUOTED_BYTES ? quote + MAX_QUOTED_BYTES : end;
  const char *close = quote + 1;
  *field = (PsField){.text = quote + 1, .is_quoted = TRUE};
  for (;; close += 2) {
    close = close < limit ? memchr(close, '"', (gsize)(limit - close)) : NULL;
    *ran_out = limit == end;
    if (close == NULL) return NULL;
    if (close + 1 == end || close[1] != '"') break;
    field->has_doubled_quotes = TRUE;
  }
  field->length = (guint32)(close - field->text);
  const char *after = skip_spaces(close + 1, end, delimiter);
  *ran_out = after == end;
  return after == end || *after == delimiter || is_line_end(*after) ? after : NULL;
}

/* Reads the field at @at, which begins with a quote or a space. Returns: where it ends. */
static const char *read_rare_field(PsCsv *csv, const char *at, PsField *field) {
  const char *quote = skip_spaces(at, csv->end, csv->delimiter), *after;
  gboolean ran_out, is_quoted = !csv->ignores_quotes && quote < csv->end && *quote == '"';
  if (is_quoted && (after = read_quoted(quote, csv->end, csv->delimiter, field, &ran_out))) {
    csv->n_lines += ps_count_line_ends(quote, after);
    return after;
  }
  csv->has_broken_quote = is_quoted && csv->delimiter != '\t';
  after = csv->has_broken_quote ? ps_line_end(at, csv->end)
                                : find_field_end(at, csv->end, csv->delimiter);
  *field = (PsField){.text = at, .length = (guint32)(after - at)};
  return after;
}

void ps_csv_init(PsCsv *csv, const char *text, gsize length, char delimiter, guint capacity) {
  /* The fields beyond the capacity all land in one spare slot. */
  *csv = (PsCsv){.at = text,
                 .end = text + length,
                 .delimiter = delimiter,
                 .fields = g_new(PsField, capacity + 1),
                 .capacity = capacity};
}

void ps_csv_clear(PsCsv *csv) {
  g_clear_pointer(&csv->fields, g_free);
}

gboolean ps_csv_next(PsCsv *csv) {
  const char *at = csv->at, *end = csv->end;
  if (at == end) return FALSE;
  const char delimiter = csv->delimiter;
  guint n_fields = 0;
  csv->record = at;
  csv->has_broken_quote = FALSE;
  for (;; at++) {
    PsField *field = &csv->fields[MIN(n_fields, csv->capacity)];
    n_fields++;
    if (G_UNLIKELY(*at == '"' || *at == ' ')) {
      at = read_rare_field(csv, at, field);
    } else {
      const char *after = find_field_end(at, end, delimiter);
      *field = (PsField){.text = at, .length = (guint32)(after - at)};
      at = after;
    }
    if (at == end || *at != delimiter) break;
  }
  csv->n_fields = n_fields;
  csv->record_end = at;
  csv->n_lines += at < end;
  csv->at = ps_next_line(at, end);
  return TRUE;
}

gboolean ps_csv_is_blank(const PsCsv *csv) {
  for (const char *at = csv->record; at < csv->record_end; at++) {
    if (*at == '"' && csv->n_fields > 1 && !csv->ignores_quotes) continue;
    if (*at != csv->delimiter && *at != '\0' && !g_ascii_isspace(*at)) return FALSE;
  }
  for (guint i = 0; i < MIN(csv->n_fields, csv->capacity); i++)
    if (csv->fields[i].is_quoted && csv->fields[i].length > 0) return FALSE;
  return !csv->has_broken_quote;
}

static gboolean holds_rows(const PsField *field, char delimiter, guint width) {
  guint64 n_delimiters = 0, n_expected = 0;
  for (guint32 i = 0; i < field->length; i++) {
    n_delimiters += field->text[i] == delimiter;
    /* The opening quote precedes the text. Blank lines do not count. */
    const char *at = field->text + i;
    if (is_line_end(*at) && !is_line_end(at[-1])) n_expected += width - 1;
  }
  guint64 slack = n_expected / 4; /* for rows that are too short or too long */
  return n_expected > 0 && n_delimiters + slack >= n_expected && n_delimiters <= n_expected + slack;
}

guint32 ps_csv_swallowed_lines(const PsCsv *csv, guint width) {
  for (guint i = 0; i < MIN(csv->n_fields, csv->capacity); i++) {
    const PsField *field = &csv->fields[i];
    if (field->is_quoted && holds_rows(field, csv->delimiter, width))
      return ps_count_line_ends(csv->record, field->text + field->length);
  }
  return 0;
}

void ps_field_unescape(const PsField *field, GString *out) {
  g_string_truncate(out, 0);
  for (guint32 i = 0; i < field->length; i++) {
    g_string_append_c(out, field->text[i]);
    i += field->has_doubled_quotes && field->text[i] == '"';
  }
}

GStrv ps_csv_texts(const PsCsv *csv) {
  guint n_kept = MIN(csv->n_fields, csv->capacity);
  GStrv texts = g_new0(char *, n_kept + 1);
  g_autoptr(GString) text = g_string_new(NULL);
  for (guint i = 0; i < n_kept; i++) {
    ps_field_unescape(&csv->fields[i], text);
    g_autofree char *valid = g_utf8_make_valid(text->str, -1);
    texts[i] = ps_text_normalize(valid);
  }
  return texts;
}

static gboolean opens_field(const char *start, const char *quote, char delimiter) {
  while (quote > start && quote[-1] == ' ' && delimiter != ' ') quote--;
  return quote == start || quote[-1] == delimiter || is_line_end(quote[-1]);
}

/* Hops from quote to quote, so that text without any costs one memchr(). */
gsize ps_csv_whole_records(const char *text, gsize length, char delimiter) {
  const char *end = text + length, *cut = text;
  if (length > 0 && end[-1] == '\r') end--; /* its LF may be yet to come */
  for (const char *at = text; at < end;) {
    const char *quote = delimiter != 0 ? memchr(at, '"', (gsize)(end - at)) : NULL;
    const char *line = quote != NULL ? quote : end;
    while (line > at && !is_line_end(line[-1])) line--;
    if (line > at) cut = line;
    if (quote == NULL) break;

    at = quote + 1;
    if (!opens_field(text, quote, delimiter)) continue;
    PsField field;
    gboolean ran_out;
    const char *after = read_quoted(quote, end, delimiter, &field, &ran_out);
    if (ran_out) break;
    if (after != NULL)
      at = after;
    else if (delimiter != '\t')
      at = ps_line_end(at, end);
  }
  return (gsize)(cut - text);
}
