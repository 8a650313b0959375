#include "server/import/ps-checkpoint.h"

#include "server/import/ps-mapping.h"

enum { RUN, N_ROWS, N_CELLS, LAST_ROW, N_WORDS };

void ps_checkpoint_write(PsCellTable *draft, const char *run, const PsScanPosition *position) {
  g_autoptr(GString) text = g_string_new(NULL);
  g_string_printf(text, "%s %" G_GUINT64_FORMAT " %" G_GUINT64_FORMAT " ", run, position->n_rows,
                  position->n_cells);
  ps_spell_bytes(ps_blob_of_string(position->last_row), text);
  ps_settings_set_text(draft->attributes, PS_ATTRIBUTE_PROGRESS, text->str);
}

/* Returns: (transfer full): the attribute's @n_words, or NULL if it has fewer. */
static GStrv read_words(const PsCellTable *table, const char *attribute, guint n_words) {
  PsBlob record = ps_settings_get(table->attributes, attribute);
  g_autofree char *text = g_strdup_printf("%.*s", PS_BLOB_FORMAT(record));
  g_auto(GStrv) words = g_strsplit(text, " ", (int)n_words);
  return g_strv_length(words) == n_words ? g_steal_pointer(&words) : NULL;
}

void ps_checkpoint_read(const PsCellTable *table, PsScanPosition *position) {
  g_auto(GStrv) words = read_words(table, PS_ATTRIBUTE_PROGRESS, N_WORDS);
  if (words == NULL) return;
  position->n_rows = g_ascii_strtoull(words[N_ROWS], NULL, 10);
  position->n_cells = g_ascii_strtoull(words[N_CELLS], NULL, 10);
  ps_unspell_bytes(words[LAST_ROW], position->last_row);
}

void ps_checkpoint_write_start(PsCellTable *draft, PsCopyStart start) {
  g_autofree char *text =
      g_strdup_printf("%" G_GINT64_FORMAT " %" G_GINT64_FORMAT, start.time_s, start.generation);
  ps_settings_set_text(draft->attributes, PS_ATTRIBUTE_START, text);
}

gboolean ps_checkpoint_read_start(const PsCellTable *table, PsCopyStart *start) {
  g_auto(GStrv) words = read_words(table, PS_ATTRIBUTE_START, 2);
  return words != NULL &&
         g_ascii_string_to_signed(words[0], 10, 0, G_MAXUINT32, &start->time_s, NULL) &&
         g_ascii_string_to_signed(words[1], 10, 0, G_MAXINT64, &start->generation, NULL);
}

gboolean ps_checkpoint_is_by(const PsCellTable *table, const char *run) {
  return ps_blob_has_prefix(ps_settings_get(table->attributes, PS_ATTRIBUTE_PROGRESS),
                            ps_blob_of_text(run));
}
