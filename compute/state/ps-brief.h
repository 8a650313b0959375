/* What a coordinator asks of the nodes in one round. Private to ps-inquiry.h.
 * Threads: one at a time. It borrows its run. */
#pragma once
#include "compute/state/ps-groups.h"

typedef enum {
  PS_ASK_NOTHING,
  PS_ASK_BEST,   /* all groups, or about @depth if they are many and can be cut */
  PS_ASK_ALL,    /* all groups */
  PS_ASK_NAMED,  /* the @named groups */
  PS_ASK_CLOSER, /* their quantiles' values, within the bins that their states hold */
} PsAskKind;

typedef enum {
  PS_COUNT_NOT,
  PS_COUNT_CHEAPLY, /* in whatever way is likely to do */
  PS_COUNT_BY_LIST,
} PsCounting;

/* For one grouping. */
typedef struct {
  PsAskKind kind;
  PsCounting counting;
  guint64 depth;
  PsGroups *named; /* NULL for the first three kinds */
} PsAsk;

/* Changes the kind, and starts with no named groups. */
void ps_ask_set(PsAsk *ask, PsAskKind kind, PsRun *run, const PsGrouping *grouping);

static inline gboolean ps_ask_is_open(const PsAsk *ask) {
  return ask->kind == PS_ASK_BEST || ask->kind == PS_ASK_ALL;
}

typedef struct {
  PsRun *run;
  gboolean is_first; /* so records and the counts of work are wanted too */
  guint32 n_bins;
  PsAsk *asks; /* by grouping */
} PsBrief;

/* It asks nothing. */
void ps_brief_init(PsBrief *brief, PsRun *run);
void ps_brief_clear(PsBrief *brief);

void ps_brief_put(const PsBrief *brief, GString *out);
void ps_brief_take(PsBrief *brief, PsReader *reader);

/* Fails as corrupt, unless the run is past a limit, which also stops reading. */
gboolean ps_brief_fail(const PsBrief *brief, GError **error);
