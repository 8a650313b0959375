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

void ps_checkpoint_read(const PsCellTable *table, PsScanPosition *position) {
  PsBlob record = ps_settings_get(table->attributes, PS_ATTRIBUTE_PROGRESS);
  g_autofree char *text = g_strdup_printf("%.*s", PS_BLOB_FORMAT(record));
  g_auto(GStrv) words = g_strsplit(text, " ", N_WORDS);
  if (g_strv_length(words) != N_WORDS) return;
  position->n_rows = g_ascii_strtoull(words[N_ROWS], NULL, 10);
  position->n_cells = g_ascii_strtoull(words[N_CELLS], NULL, 10);
  ps_unspell_bytes(words[LAST_ROW], position->last_row);
}

gboolean ps_checkpoint_is_by(const PsCellTable *table, const char *run) {
  return ps_blob_has_prefix(ps_settings_get(table->attributes, PS_ATTRIBUTE_PROGRESS),
                            ps_blob_of_text(run));
}
