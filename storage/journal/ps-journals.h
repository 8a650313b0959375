/* The journals of all shards, wherever they are: in this directory, at each shard's home, or on
 * replicas that follow a log. ps-journal-calls.h has what can be asked of them.
 * Threads: any. Every method may block. */
#pragma once
#include "storage/shard/ps-shard-set.h"
#include "storage/value/ps-error.h"

typedef enum {
  PS_UP_TO_DATE,  /* with every operation that has been acknowledged, or seen by any reader */
  PS_HOWEVER_OLD, /* from any copy, as it is. This works while the log is out of reach */
} PsFreshness;

typedef struct PsJournals PsJournals;
struct PsJournals {
  /* Must succeed before a table's first operation. Needs the registry's lock. It says why if this
   * directory or cluster cannot take online writes. */
  gboolean (*prepare)(PsJournals *self, GError **error);

  /* Has ps_journal_apply() run on @operation after all that came before, and appends its @outcome.
   * If it may yet be applied, the error is PS_ERROR_IN_DOUBT. */
  gboolean (*submit)(PsJournals *self, guint shard, const GString *operation, GString *outcome,
                     GError **error);
  /* Waits until what submit() has returned for @shards is on disk. */
  gboolean (*sync)(PsJournals *self, PsShardSet shards, GError **error);

  /* Has ps_journal_answer() append to @answers[shard] for each of @shards, side by side. Journals
   * that were never prepared are empty, and say so without any call to a log. */
  gboolean (*ask)(PsJournals *self, PsShardSet shards, const GString *question,
                  PsFreshness freshness, GString *const *answers, GError **error);

  /* Has ps_journal_erase_traces() run on every copy, and trims any log up to now. A copy whose node
   * is down follows when that returns. */
  gboolean (*erase_traces)(PsJournals *self, GError **error);
};
