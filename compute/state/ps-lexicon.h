/* Numbers for the texts of one column, so that states merge by number although each segment has a
 * dictionary of its own. Ids start at 1, are given on first use, and mean nothing to other nodes.
 * Threads: any. */
#pragma once
#include "compute/state/ps-budget.h"
#include "storage/catalog/ps-version.h"

typedef struct PsLexicon PsLexicon;

/* Returns: the lexicon that queries of @version share, borrowed from the cache through @pins. */
PsLexicon *ps_lexicon_get(const PsVersion *version, const PsColumn *column, PsPins *pins);

/* Returns: (transfer full): one for the caller alone. */
PsLexicon *ps_lexicon_new(void);
void ps_lexicon_free(PsLexicon *lexicon);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsLexicon, ps_lexicon_free)

/* Tells the cache how much it has grown. */
void ps_lexicon_report_size(PsLexicon *lexicon, PsCache *cache);

/* A new text is charged to @budget. */
guint32 ps_lexicon_id(PsLexicon *lexicon, const char *text, PsBudget *budget);
/* Returns: 0 if @text has no id yet. */
guint32 ps_lexicon_look_up(PsLexicon *lexicon, const char *text);
const char *ps_lexicon_text(const PsLexicon *lexicon, guint32 id);

/* One segment's codes as ids, each looked up once and remembered in the cache. */
typedef struct {
  PsLexicon *lexicon;
  const PsDatum *dictionary;
  _Atomic guint32 *ids; /* 0 until known */
} PsTextIds;

PsTextIds ps_lexicon_ids_for(PsLexicon *lexicon, const PsSegmentColumn *column,
                             const PsDatum *dictionary, PsPins *pins);

static inline guint32 ps_text_id(const PsTextIds *known, guint32 code, PsBudget *budget) {
  guint32 id = atomic_load_explicit(&known->ids[code], memory_order_acquire);
  if (G_LIKELY(id != 0)) return id;
  id = ps_lexicon_id(known->lexicon, known->dictionary[code].text, budget);
  atomic_store_explicit(&known->ids[code], id, memory_order_release);
  return id;
}
