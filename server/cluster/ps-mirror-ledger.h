/* The value of PS_GENERATION_KEY: the generation, then a random token for each of the last commits,
 * newest first. A writer whose reply was lost looks for its token there, and a mirror for the last
 * that it saw, which an etcd restored from a backup lacks.
 * Threads: plain data. */
#pragma once
#include "server/cluster/ps-etcd.h"

enum { PS_LEDGER_LENGTH = 64 };

typedef struct {
  guint64 generation;
  guint n_tokens;
  guint64 tokens[PS_LEDGER_LENGTH];
  gint64 mod_revision; /* of the key, if it was read from there */
} PsLedger;

/* Returns: @ledger after one more commit. */
PsLedger ps_ledger_next(const PsLedger *ledger);

/* Returns: the token of the commit that made @generation, or 0 if that is not on record. */
guint64 ps_ledger_token(const PsLedger *ledger, guint64 generation);

GBytes *ps_ledger_to_bytes(const PsLedger *ledger);
/* @entry is NULL if the key is missing. */
gboolean ps_ledger_read(const PsEtcdEntry *entry, PsLedger *ledger, GError **error);
