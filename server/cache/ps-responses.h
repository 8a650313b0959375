/* The cache of whole responses. A key names what was read, so no entry can go stale; this decides
 * only how long one is worth its room. docs/caching.md gives the whole picture.
 * Threads: any. */
#pragma once
#include "compute/result/ps-result.h"
#include "server/cache/ps-memo.h"
#include "storage/catalog/ps-catalog.h"

#define PS_BRIEF_LIFETIME_US (5 * G_TIME_SPAN_MINUTE)

typedef struct PsResponses PsResponses;

/* @catalog must outlive it. */
PsResponses *ps_responses_new(PsCatalog *catalog, gsize budget_bytes);
void ps_responses_free(PsResponses *responses);

/* Returns: (transfer none). Its keys start with a ps_query_key_prefix(). */
PsMemo *ps_responses_memo(PsResponses *responses);

/* Says that @version was read as @table's current one. Its entries are forgotten at the first such
 * call after it no longer is, so that they do not push out those that can still be asked for. */
void ps_responses_follow(PsResponses *responses, const char *table, const PsVersion *version);

/* Returns: what to remember of @result, whose rows it shares. */
PsMemoOutcome ps_responses_outcome(const PsResult *result);
