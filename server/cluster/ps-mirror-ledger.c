#include "server/cluster/ps-mirror-ledger.h"

#include "server/cluster/ps-mirror.h"

PsLedger ps_ledger_next(const PsLedger *ledger) {
  PsLedger next = {.generation = ledger->generation + 1,
                   .n_tokens = MIN(ledger->n_tokens + 1, PS_LEDGER_LENGTH),
                   .tokens = {(guint64)g_random_int() << 32 | g_random_int() | 1}};
  memcpy(next.tokens + 1, ledger->tokens, (next.n_tokens - 1) * sizeof *next.tokens);
  return next;
}

guint64 ps_ledger_token(const PsLedger *ledger, guint64 generation) {
  if (generation > ledger->generation || ledger->generation - generation >= ledger->n_tokens)
    return 0;
  return ledger->tokens[ledger->generation - generation];
}

GBytes *ps_ledger_to_bytes(const PsLedger *ledger) {
  GString *text = g_string_new(NULL);
  g_string_printf(text, "%" G_GUINT64_FORMAT, ledger->generation);
  for (guint i = 0; i < ledger->n_tokens; i++)
    g_string_append_printf(text, " %" G_GINT64_MODIFIER "x", ledger->tokens[i]);
  return g_string_free_to_bytes(text);
}

static gboolean parse(GBytes *value, PsLedger *ledger) {
  if (g_bytes_get_size(value) == 0) return FALSE;
  g_autofree char *text = g_strndup(g_bytes_get_data(value, NULL), g_bytes_get_size(value));
  g_auto(GStrv) words = g_strsplit(text, " ", -1);
  if (words[0] == NULL ||
      !g_ascii_string_to_unsigned(words[0], 10, 0, G_MAXINT64, &ledger->generation, NULL))
    return FALSE;
  ledger->n_tokens = MIN(g_strv_length(words) - 1, PS_LEDGER_LENGTH);
  for (guint i = 0; i < ledger->n_tokens; i++)
    if (!g_ascii_string_to_unsigned(words[i + 1], 16, 1, G_MAXUINT64, &ledger->tokens[i], NULL))
      return FALSE;
  return TRUE;
}

gboolean ps_ledger_read(const PsEtcdEntry *entry, PsLedger *ledger, GError **error) {
  if (entry == NULL || !parse(entry->value, ledger))
    return ps_fail(error, PS_ERROR_CORRUPT,
                   PS_GENERATION_KEY " in etcd is missing or damaged; restore etcd from a backup");
  ledger->mod_revision = entry->mod_revision;
  return TRUE;
}
