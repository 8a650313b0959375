#include "server/load/ps-dialect.h"
#include "server/load/ps-sheet-private.h"

/* After so many records, a column whose cells hardly repeat stops looking for repeats. */
enum { TRIAL_RECORDS = 2048 };

typedef struct {
  PsSheetColumn *column;
  char *value;
  gboolean must_be_absent; /* from the record itself */
} Constant;

static void fault_clear(gpointer fault) {
  g_free(((PsFault *)fault)->reason);
}

static void constant_clear(gpointer constant) {
  g_free(((Constant *)constant)->value);
}

static void list_nulls(PsSheet *sheet) {
  const char *const *given = ps_option_values(sheet->options, PS_OPTION_NULL);
  sheet->nulls = g_ptr_array_new_with_free_func(g_free);
  sheet->keeps_quoted_blanks = !g_strv_contains(given, "");
  if (sheet->keeps_quoted_blanks) {
    g_ptr_array_add(sheet->nulls, g_strdup("NULL"));
    g_ptr_array_add(sheet->nulls, g_strdup("\\N"));
  }
  sheet->n_default_nulls = sheet->nulls->len;
  for (; *given != NULL; given++) g_ptr_array_add(sheet->nulls, ps_text_normalize(*given));
  for (guint i = 0; i < sheet->nulls->len; i++)
    sheet->may_begin_null[*(const guchar *)sheet->nulls->pdata[i]] = TRUE;
}

PsSheet *ps_sheet_new(const PsLoadOptions *options) {
  PsSheet *sheet = g_new0(PsSheet, 1);
  sheet->options = options;
  sheet->attempt = 1;
  sheet->columns = g_ptr_array_new_with_free_func((GDestroyNotify)ps_sheet_column_free);
  sheet->spans = g_array_new(FALSE, FALSE, sizeof(PsSpan));
  sheet->faults = g_array_new(FALSE, FALSE, sizeof(PsFault));
  g_array_set_clear_func(sheet->faults, fault_clear);
  sheet->by_identity = g_hash_table_new(g_str_hash, g_str_equal);
  sheet->members.columns = g_ptr_array_new();
  sheet->constants = g_array_new(FALSE, FALSE, sizeof(Constant));
  g_array_set_clear_func(sheet->constants, constant_clear);
  list_nulls(sheet);
  return sheet;
}

void ps_sheet_free(PsSheet *sheet) {
  g_ptr_array_unref(sheet->columns);
  g_array_unref(sheet->spans);
  g_array_unref(sheet->faults);
  g_free(sheet->fault);
  g_hash_table_unref(sheet->by_identity);
  ps_sheet_members_clear(&sheet->members);
  g_array_unref(sheet->constants);
  g_ptr_array_unref(sheet->nulls);
  g_free(sheet);
}

gboolean ps_sheet_fail(PsSheet *sheet, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  if (sheet->fault == NULL) sheet->fault = g_strdup_vprintf(format, arguments);
  va_end(arguments);
  return FALSE;
}

gboolean ps_sheet_add_header(PsSheet *sheet, char *const *names, GError **error) {
  for (; *names != NULL; names++) {
    PsSheetColumn *column = ps_sheet_column(sheet, NULL, *names, strlen(*names), FALSE);
    if (column == NULL)
      return ps_fail(error, PS_ERROR_BAD_INPUT, "in the header, %s", sheet->fault);
    column->first_attempt = 0;
    column->field_attempt = G_MAXUINT32;
  }
  return TRUE;
}

static PsSheetColumn *find_in_header(const PsSheet *sheet, const char *name) {
  for (guint i = 0; i < sheet->columns->len; i++) {
    PsSheetColumn *column = sheet->columns->pdata[i];
    if (ps_names_differ_only_by_case(column->name, name)) return column;
  }
  return NULL;
}

gboolean ps_sheet_set_constants(PsSheet *sheet, const PsInput *input, GError **error) {
  const char *const *given = ps_option_values(sheet->options, PS_OPTION_SET);
  guint n_given = g_strv_length((GStrv)given), n_folders = input->path_columns->len;
  /* The first to name a column wins: --set, then the folders from the innermost out. */
  for (guint i = 0; i < n_given + n_folders; i++) {
    const char *value,
        *text = i < n_given ? given[i] : input->path_columns->pdata[n_given + n_folders - 1 - i];
    g_autofree char *name = ps_option_split(PS_OPTION_SET, text, &value);
    if (find_in_header(sheet, name) == NULL) {
      Constant constant = {ps_sheet_find_or_add(sheet, NULL, name), g_strdup(value), i < n_given};
      constant.column->shape |= PS_SHAPE_FIELD;
      constant.column->is_real = TRUE;
      g_array_append_val(sheet->constants, constant);
    } else if (i < n_given) {
      return ps_fail(error, PS_ERROR_BAD_INPUT,
                     "it has a column \"%s\" of its own; leave out --set, or set another name",
                     name);
    }
  }
  return TRUE;
}

static gboolean is_null(const PsSheet *sheet, const char *text, gsize length, gboolean is_quoted) {
  gboolean is_literal = is_quoted && !sheet->quotes_everything;
  for (guint i = is_literal ? sheet->n_default_nulls : 0; i < sheet->nulls->len; i++) {
    const char *null = sheet->nulls->pdata[i];
    if (strlen(null) == length && memcmp(null, text, length) == 0) return TRUE;
  }
  return FALSE;
}

static inline void add_cell(PsSheet *sheet, PsSheetColumn *column, PsCellKind kind,
                            const char *text, gsize length) {
  guint32 code = ps_column_builder_intern(&column->builder, kind, text, length);
  ps_column_builder_add_code(&column->builder, sheet->n_records, code);
  if (G_UNLIKELY(column->parent != NULL)) ps_sheet_add_owner(sheet, column);
}

void ps_sheet_add_null(PsSheet *sheet, PsSheetColumn *column) {
  if (sheet->options->keeps_nulls && !(column->shape & PS_SHAPE_PAIRS))
    add_cell(sheet, column, PS_CELL_NULL, "", 0);
}

static gboolean fail_too_long(PsSheet *sheet, const PsSheetColumn *column) {
  return ps_sheet_fail(sheet, "column \"%s\" holds more than 1 MiB; shorten it", column->name);
}

static gboolean check_utf8(PsSheet *sheet, const PsSheetColumn *column, const char *text,
                           gsize length) {
  const char *end;
  return g_utf8_validate_len(text, length, &end) ||
         ps_sheet_fail(sheet, "column \"%s\" has the byte 0x%02X, which is not UTF-8 text; %s",
                       column->name, (guchar)*end,
                       *end != '\0' ? PS_ENCODING_REMEDY : "remove that NUL");
}

gboolean ps_sheet_add_json(PsSheet *sheet, PsSheetColumn *column, const char *text, gsize length) {
  if (length > PS_MAX_TEXT_BYTES) return fail_too_long(sheet, column);
  if (!check_utf8(sheet, column, text, length)) return FALSE;
  ps_column_builder_undo(&column->builder, sheet->n_records);
  add_cell(sheet, column, PS_CELL_JSON, text, length);
  return TRUE;
}

static inline gboolean add_normal(PsSheet *sheet, PsSheetColumn *column, PsCellKind kind,
                                  const char *text, gsize length, gboolean is_quoted) {
  if (length == 0) {
    if (!is_quoted || !sheet->keeps_quoted_blanks) return TRUE;
    if (sheet->quotes_everything) column->shape |= PS_SHAPE_DOUBTFUL_BLANK;
  } else if (sheet->may_begin_null[(guchar)*text] && is_null(sheet, text, length, is_quoted)) {
    ps_sheet_add_null(sheet, column);
    return TRUE;
  }
  if (G_UNLIKELY(length > PS_MAX_TEXT_BYTES)) return fail_too_long(sheet, column);
  add_cell(sheet, column, kind, text, length);
  return TRUE;
}

static gboolean add_unchecked(PsSheet *sheet, PsSheetColumn *column, PsCellKind kind,
                              const char *text, gsize length, gboolean is_quoted) {
  if (!check_utf8(sheet, column, text, length)) return FALSE;
  if (ps_is_plainly_normal(text, length))
    return add_normal(sheet, column, kind, text, length, is_quoted);
  g_autofree char *copy = g_strndup(text, length);
  g_autofree char *normal = ps_text_normalize(copy);
  return add_normal(sheet, column, kind, normal, strlen(normal), is_quoted);
}

gboolean ps_sheet_add_value(PsSheet *sheet, PsSheetColumn *column, PsCellKind kind,
                            const char *text, gsize length, gboolean is_quoted) {
  ps_trim(&text, &length);
  if (!sheet->is_ascii && !ps_is_plain_ascii(text, length))
    return add_unchecked(sheet, column, kind, text, length, is_quoted);
  return add_normal(sheet, column, kind, text, length, is_quoted);
}

static gboolean add_several(PsSheet *sheet, PsSheetColumn *column, PsCellKind kind,
                            const char *text, gsize length) {
  gsize n_separating = strlen(column->separator);
  if (memchr(text, ',', length) != NULL || memchr(text, ';', length) != NULL)
    column->shape |= PS_SHAPE_OTHER_SEPARATOR;
  for (const char *end = text + length;;) {
    const char *next = memmem(text, (gsize)(end - text), column->separator, n_separating);
    if (!ps_sheet_add_value(sheet, column, kind, text, (gsize)((next != NULL ? next : end) - text),
                            FALSE))
      return FALSE;
    if (next == NULL) return TRUE;
    column->shape |= PS_SHAPE_SPLIT;
    text = next + n_separating;
  }
}

static gboolean add_pair(PsSheet *sheet, const PsSheetColumn *holder, const char *text,
                         gsize length) {
  ps_trim(&text, &length);
  if (length == 0 || is_null(sheet, text, length, FALSE)) return TRUE;
  const char *colon = memchr(text, ':', length);
  if (colon == NULL) colon = memchr(text, '=', length);
  if (colon == NULL) {
    g_autofree char *pair = g_strndup(text, length);
    g_autofree char *excerpt = ps_excerpt(pair);
    return ps_sheet_fail(sheet, "column \"%s\" has %s, which is not a pair; write name:value",
                         holder->name, excerpt);
  }
  PsSheetColumn *column = ps_sheet_column(sheet, holder->parent, text, (gsize)(colon - text), TRUE);
  if (column == NULL) return FALSE;
  length -= (gsize)(colon + 1 - text);
  if (column->shape & PS_SHAPE_PAIRS)
    return ps_sheet_fail(sheet, "\"%s\" holds pairs and is in one; rename it", column->name);
  return ps_sheet_add(sheet, column, PS_CELL_BARE, colon + 1, length, FALSE);
}

static gboolean add_pairs(PsSheet *sheet, const PsSheetColumn *holder, const char *text,
                          gsize length) {
  for (const char *end = text + length;;) {
    const char *next = memchr(text, ';', (gsize)(end - text));
    if (!add_pair(sheet, holder, text, (gsize)((next != NULL ? next : end) - text))) return FALSE;
    if (next == NULL) return TRUE;
    text = next + 1;
  }
}

gboolean ps_sheet_add(PsSheet *sheet, PsSheetColumn *column, PsCellKind kind, const char *text,
                      gsize length, gboolean is_quoted) {
  if (G_UNLIKELY(column->shape & PS_SHAPE_PAIRS)) return add_pairs(sheet, column, text, length);
  if (G_UNLIKELY(column->separator != NULL) && kind != PS_CELL_NUMBER)
    return add_several(sheet, column, kind, text, length);
  return ps_sheet_add_value(sheet, column, kind, text, length, is_quoted);
}

static void add_constants(PsSheet *sheet) {
  gboolean is_ascii = sheet->is_ascii;
  sheet->is_ascii = FALSE;
  for (guint i = 0; i < sheet->constants->len; i++) {
    const Constant *constant = &g_array_index(sheet->constants, Constant, i);
    PsSheetColumn *column = constant->column;
    if (MAX(column->field_attempt, column->pair_attempt) < sheet->attempt)
      ps_sheet_add(sheet, column, PS_CELL_BARE, constant->value, strlen(constant->value), FALSE);
    else if (constant->must_be_absent)
      ps_sheet_fail(sheet, "it has a \"%s\" of its own; leave out --set", column->name);
  }
  sheet->is_ascii = is_ascii;
}

static void reject(PsSheet *sheet, PsSpan span) {
  PsFault fault = {span, g_steal_pointer(&sheet->fault)};
  g_array_append_val(sheet->faults, fault);
  for (guint i = 0; i < sheet->columns->len; i++) {
    PsSheetColumn *column = sheet->columns->pdata[i];
    ps_column_builder_undo(&column->builder, sheet->n_records);
    ps_column_builder_undo(&column->owners, sheet->n_records);
    if (column->first_attempt == sheet->attempt) column->is_real = FALSE;
  }
  sheet->attempt++;
}

void ps_sheet_end_record(PsSheet *sheet, PsSpan span) {
  if (sheet->fault == NULL) add_constants(sheet);
  if (sheet->fault != NULL) {
    reject(sheet, span);
    return;
  }
  sheet->attempt++;
  g_array_append_val(sheet->spans, span);
  if (++sheet->n_records != TRIAL_RECORDS) return;
  for (guint i = 0; i < sheet->columns->len; i++) {
    PsColumnBuilder *builder = &((PsSheetColumn *)sheet->columns->pdata[i])->builder;
    builder->keeps_repeats = builder->n_cells > MAX(TRIAL_RECORDS, builder->n_values) * 0.7;
  }
}
