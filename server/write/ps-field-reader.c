#include "server/write/ps-field-reader.h"

#include "server/reading/ps-findings.h"

struct PsFieldReader {
  const PsSchema *schema;
  PsLoadOptions options;
  GHashTable *findings;
  GPtrArray *nulls; /* the words of --null */
  gboolean keeps_blanks, is_as_answered;
  GString *cell; /* the latest, as in ps-cell.h */
};

PsFieldReader *ps_field_reader_new(const PsSchema *schema, gboolean is_as_answered) {
  PsFieldReader *reader = g_new(PsFieldReader, 1);
  *reader = (PsFieldReader){.schema = schema,
                            .findings = g_hash_table_new(g_str_hash, g_str_equal),
                            .nulls = g_ptr_array_new_with_free_func(g_free),
                            .is_as_answered = is_as_answered,
                            .cell = g_string_new(NULL)};
  ps_load_options_recall(&reader->options, schema->load_options);
  for (guint i = 0; i < schema->load_options->len; i++)
    g_hash_table_add(reader->findings, schema->load_options->pdata[i]);
  const char *const *nulls = ps_option_values(&reader->options, PS_OPTION_NULL);
  reader->keeps_blanks = !g_strv_contains(nulls, "");
  if (is_as_answered && !reader->keeps_blanks) g_ptr_array_add(reader->nulls, g_strdup(""));
  for (; !is_as_answered && *nulls != NULL; nulls++)
    g_ptr_array_add(reader->nulls, ps_text_normalize(*nulls));
  return reader;
}

void ps_field_reader_free(PsFieldReader *reader) {
  ps_load_options_clear(&reader->options);
  g_hash_table_unref(reader->findings);
  g_ptr_array_unref(reader->nulls);
  g_string_free(reader->cell, TRUE);
  g_free(reader);
}

PsFieldRules ps_field_reader_rules(const PsFieldReader *reader, const PsColumn *column) {
  PsFieldRules rules = {
      .column = column,
      .reading = ps_recall_reading(&reader->options, reader->findings, column),
      .is_untyped = ps_findings_have(reader->findings, PS_UNTYPED_OPTION, column->name),
  };
  rules.reading.zone = reader->schema->zone;
  if (column->multi)
    rules.separator = ps_option_for_column(&reader->options, PS_OPTION_MULTI, column->name);
  if (rules.separator != NULL && *rules.separator == '\0') rules.separator = "|";
  return rules;
}

/* Returns: (transfer full): what is wrong with a @number that @column cannot hold, and the cure. */
static char *advise_on_number(const PsColumn *column, const PsNumber *number, gboolean is_padded) {
  int scale = ps_number_needed_scale(number);
  if (is_padded) return g_strdup("leave out its leading zero or plus, which would be lost");
  if (column->type.kind == PS_DOUBLE) return g_strdup("it is too large; correct it");
  g_autofree char *type = scale > column->type.scale && scale <= PS_MAX_SCALE
                              ? g_strdup_printf("decimal(%d)", scale)
                              : g_strdup("double");
  return g_strdup_printf("it %s; correct it, or make room with `promsel alter --widen '%s=%s'`",
                         scale > column->type.scale ? "would have to be rounded" : "is too large",
                         column->name, type);
}

static gboolean fail_unfit(const PsFieldRules *rules, const char *cell, GError **error) {
  const PsReading *reading = &rules->reading;
  const char *text = ps_cell_text(cell);
  PsNumber number;
  g_autofree char *advice = NULL;
  if (ps_type_is_number(reading->type) &&
      ((*cell != PS_CELL_NUMBER && ps_number_parse(text, reading->decimal_mark, &number)) ||
       ps_number_parse(text, '.', &number)))
    advice = advise_on_number(rules->column, &number, number.is_padded && !reading->allows_padding);
  const char *example = reading->type.kind == PS_DATE        ? "write it like 2025-11-14"
                        : reading->type.kind == PS_TIMESTAMP ? "write it like 2025-11-14T09:30:00Z"
                        : reading->type.kind == PS_BOOLEAN   ? "write true or false"
                                                             : "write a number";
  g_autofree char *excerpt = ps_excerpt(text);
  return ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                 "column \"%s\" has %s, which does not fit its type, %s; %s", rules->column->name,
                 excerpt, ps_type_name(reading->type), advice != NULL ? advice : example);
}

/* In a table that was loaded with decimal commas, 1.5 can only be a program's spelling, whereas
 * 1.500 may be that or the files'. */
static gboolean settle_mark(const PsFieldRules *rules, char *cell, GError **error) {
  const char *text = ps_cell_text(cell);
  PsNumber number;
  if (strchr(text, '.') == NULL || !ps_number_parse(text, '.', &number)) return TRUE;
  *cell = PS_CELL_NUMBER;
  return !ps_number_parse(text, ',', &number) ||
         ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                 "column \"%s\" has \"%s\", which is ambiguous in a table with decimal commas; "
                 "leave out the thousands point, or write a decimal comma",
                 rules->column->name, text);
}

static gboolean starts_as_iso_date(const char *text, gsize length) {
  return length >= strlen("2025-03-04") && text[4] == '-' && text[7] == '-';
}

static gboolean put_ordinal(PsFieldReader *reader, const PsFieldRules *rules, PsFieldForm form,
                            const char *text, gsize length, GString *cells, GError **error) {
  if (rules->reading.date_pattern != NULL && reader->is_as_answered &&
      starts_as_iso_date(text, length))
    form = PS_FORM_NUMBER;
  if (reader->cell->len < length + 1) g_string_set_size(reader->cell, length + 1);
  char *cell = reader->cell->str;
  *cell = form == PS_FORM_NUMBER ? PS_CELL_NUMBER : PS_CELL_STRING;
  memcpy(cell + 1, text, length);
  cell[length + 1] = '\0';
  if (form == PS_FORM_NUMBER) {
    char *exponent = memchr(cell + 1, 'E', length); /* else 12E3 would be a code */
    if (exponent != NULL) *exponent = 'e';
  } else if (rules->reading.decimal_mark == ',' && ps_type_is_number(rules->reading.type) &&
             !settle_mark(rules, cell, error)) {
    return FALSE;
  }
  PsRowCell value = {.column = rules->column->id, .type = rules->column->type};
  PsCellOutcome outcome = ps_cell_convert(cell, &rules->reading, &value.datum.ordinal);
  if (outcome == PS_CELL_VALUE) ps_row_put_cell(cells, value);
  return outcome != PS_CELL_UNFIT || fail_unfit(rules, cell, error);
}

static gboolean is_word(const char *text, gsize length, const char *word) {
  return strlen(word) == length && memcmp(text, word, length) == 0;
}

/* A field counts as quoted, but what is split off one does not. */
static gboolean is_missing(const PsFieldReader *reader, const char *text, gsize length,
                           gboolean is_split) {
  for (guint i = 0; i < reader->nulls->len; i++)
    if (is_word(text, length, reader->nulls->pdata[i])) return TRUE;
  return is_split && reader->keeps_blanks &&
         (length == 0 || is_word(text, length, "NULL") || is_word(text, length, "\\N"));
}

static gboolean check_text(const PsFieldRules *rules, const char *text, gsize length,
                           GError **error) {
  const char *end;
  if (length > PS_MAX_TEXT_BYTES)
    return ps_fail(error, PS_ERROR_LIMIT, "column \"%s\" holds more than 1 MiB; shorten it",
                   rules->column->name);
  return g_utf8_validate_len(text, length, &end) ||
         ps_fail(error, PS_ERROR_INVALID_ARGUMENT,
                 "column \"%s\" has the byte 0x%02X, which is not UTF-8 text; %s",
                 rules->column->name, (guchar)*end,
                 *end != '\0' ? "convert it to UTF-8" : "remove that NUL");
}

static gboolean read_value(PsFieldReader *reader, const PsFieldRules *rules, PsFieldForm form,
                           const char *text, gsize length, GString *cells, GError **error) {
  g_autofree char *normal = NULL;
  gboolean is_plain = length <= PS_MAX_TEXT_BYTES && ps_is_plain_ascii(text, length);
  if (!is_plain && !check_text(rules, text, length, error)) return FALSE;
  ps_trim(&text, &length);
  if (!is_plain && !ps_is_plainly_normal(text, length)) {
    g_autofree char *copy = g_strndup(text, length);
    normal = ps_text_normalize(copy);
    text = normal;
    length = strlen(normal);
    if (!check_text(rules, text, length, error)) return FALSE;
  }
  if (is_missing(reader, text, length, form == PS_FORM_CELL && rules->separator != NULL))
    return TRUE;
  /* A load may still give it any type, which would strand what had been written as text. */
  if (G_UNLIKELY(rules->is_untyped))
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT, PS_UNTYPED_FORMAT, rules->column->name,
                   rules->column->name);
  if (rules->column->type.kind != PS_TEXT)
    return put_ordinal(reader, rules, form, text, length, cells, error);
  ps_row_put_text(cells, rules->column->id, text, length);
  return TRUE;
}

gboolean ps_field_read(PsFieldReader *reader, const PsFieldRules *rules, const PsEditField *field,
                       GString *cells, GError **error) {
  if (field->text == NULL) return TRUE;
  if (G_UNLIKELY(field->form == PS_FORM_JSON))
    return ps_fail(error, PS_ERROR_INVALID_ARGUMENT, PS_NOT_A_GROUP_FORMAT, rules->column->name);
  gboolean splits = rules->separator != NULL && field->form == PS_FORM_CELL;
  for (const char *text = field->text, *end = text + field->length;;) {
    const char *next =
        splits ? memmem(text, (gsize)(end - text), rules->separator, strlen(rules->separator))
               : NULL;
    gsize length = (gsize)((next != NULL ? next : end) - text);
    if (!read_value(reader, rules, field->form, text, length, cells, error)) return FALSE;
    if (next == NULL) return TRUE;
    text = next + strlen(rules->separator);
  }
}

gboolean ps_field_was_bare_date(const PsFieldReader *reader, const PsFieldRules *rules) {
  return ps_cell_is_bare_date(reader->cell->str, &rules->reading);
}
