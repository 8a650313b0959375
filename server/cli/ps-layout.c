#include "server/cli/ps-layout.h"

#include "server/terminal/ps-terminal.h"

enum {
  COLUMN_GAP = 2,
  MAX_PADDED_WIDTH = 80, /* so that one huge cell does not pad every other row to its length */
};

/* Both layouts count the header as line 0, and row n as line n + 1. */
static PsValue cell_on_line(const PsRows *rows, guint line, guint column) {
  return line == 0 ? ps_value_text(rows->names->pdata[column])
                   : *ps_rows_cell(rows, line - 1, column);
}

static void spell(const PsValue *value, GString *out) {
  ps_value_append(value, g_string_truncate(out, 0));
}

static void write_line(GString *text, const char *ending, FILE *stream) {
  g_string_append(text, ending);
  (void)fwrite(text->str, 1, text->len, stream);
  g_string_truncate(text, 0);
}

/* Sets @shown to a cell as a table shows it, and returns its width. */
static gsize show_cell(const PsRows *rows, guint line, guint column, GString *shown) {
  PsValue value = cell_on_line(rows, line, column);
  g_autofree char *text = ps_value_to_text(&value);
  return ps_append_visible(value.type.kind == PS_NULL ? "null" : text, g_string_truncate(shown, 0));
}

static void append_repeated(char character, gsize count, GString *out) {
  for (gsize i = 0; i < count; i++) g_string_append_c(out, character);
}

static void write_rule(const gsize *widths, guint n_columns, FILE *stream) {
  g_autoptr(GString) text = g_string_new(NULL);
  for (guint column = 0; column < n_columns; column++) {
    append_repeated(' ', column > 0 ? COLUMN_GAP : 0, text);
    append_repeated('-', widths[column], text);
  }
  write_line(text, "\n", stream);
}

void ps_layout_table(const PsRows *rows, FILE *stream) {
  guint n_columns = rows->names->len, n_rows = ps_rows_count(rows);
  g_autoptr(GString) shown = g_string_new(NULL);
  g_autofree gsize *widths = g_new0(gsize, n_columns);
  for (guint line = 0; line <= n_rows; line++) {
    for (guint column = 0; column < n_columns; column++) {
      gsize width = show_cell(rows, line, column, shown);
      widths[column] = MAX(widths[column], MIN(width, MAX_PADDED_WIDTH));
    }
  }

  g_autoptr(GString) text = g_string_new(NULL);
  for (guint line = 0; line <= n_rows && !ferror(stream); line++) {
    gsize owed = 0; /* spaces wait for something to follow them, so that none ends a line */
    for (guint column = 0; column < n_columns; column++) {
      gsize width = show_cell(rows, line, column, shown);
      gsize padding = widths[column] - MIN(width, widths[column]);
      PsType type = {(guint8)g_array_index(rows->kinds, PsKind, column), 0};
      gsize before = ps_type_is_number(type) ? padding : 0;
      owed += before;
      if (shown->len > 0) {
        append_repeated(' ', owed, text);
        g_string_append(text, shown->str);
        owed = 0;
      }
      owed += padding - before + COLUMN_GAP;
    }
    write_line(text, "\n", stream);
    if (line == 0) write_rule(widths, n_columns, stream);
  }
}

/* A sign before nothing but digits and points, as in "-5" or "-", computes nothing. */
static gboolean is_formula(const char *text) {
  if (*text == '\t' || *text == '\r') return TRUE;
  text += strspn(text, " \n");
  if (*text == '+' || *text == '-') return text[1 + strspn(text + 1, "0123456789.")] != '\0';
  return *text == '=' || *text == '@';
}

/* Beyond what RFC 4180 demands, this covers other delimiters and what reads as missing. */
static gboolean needs_quotes(const GString *text) {
  return text->len == 0 || strpbrk(text->str, ",\"\r\n;\t") != NULL ||
         g_ascii_strcasecmp(text->str, "null") == 0;
}

static void append_csv_text(GString *text, guint flags, GString *out) {
  if ((flags & PS_CSV_GUARD_FORMULAS) && is_formula(text->str)) g_string_prepend_c(text, '\'');
  if (flags & PS_CSV_FOR_TERMINAL) {
    g_autofree char *raw = g_strdup(text->str);
    ps_append_visible(raw, g_string_truncate(text, 0));
  }
  if (!needs_quotes(text)) {
    g_string_append(out, text->str);
    return;
  }
  g_string_append_c(out, '"');
  for (gsize i = 0; i < text->len; i++)
    append_repeated(text->str[i], text->str[i] == '"' ? 2 : 1, out);
  g_string_append_c(out, '"');
}

void ps_layout_csv(const PsRows *rows, guint flags, FILE *stream) {
  g_autoptr(GString) text = g_string_new(NULL);
  g_autoptr(GString) cell = g_string_new(NULL);
  for (guint line = 0; line <= ps_rows_count(rows) && !ferror(stream); line++) {
    for (guint column = 0; column < rows->names->len; column++) {
      if (column > 0) g_string_append_c(text, ',');
      PsValue value = cell_on_line(rows, line, column);
      spell(&value, cell);
      if (ps_type_has_text(value.type) || value.type.kind == PS_LIST)
        append_csv_text(cell, flags, text);
      else
        g_string_append(text, cell->str);
    }
    /* Readers skip blank lines, so a row of one missing value has to say so. */
    write_line(text, text->len == 0 ? "NULL\n" : "\n", stream);
  }
}
