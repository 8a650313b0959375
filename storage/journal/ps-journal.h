/* A shard's journal: the online writes to its records, table by table and in order. It lives in the
 * shard's live database, beside the cells, under keys that begin with PS_JOURNAL_PREFIX.
 *
 * This is the side of whoever keeps that database, to whom operations and questions are only bytes.
 * The same operations, applied in the same order, leave the same keys and give the same outcomes.
 * Threads: any, but one operation at a time for a database, from applying it to writing its batch.
 */
#pragma once
#include "storage/shard/ps-live.h"

/* No plain table has this id. */
#define PS_JOURNAL_PREFIX "\xff\xff\xff\xff"

enum { PS_MAX_JOURNAL_OPERATION_BYTES = 33 << 20 };

/* Adds what @operation changes to @batch, and appends to @outcome. Applying one twice does no harm.
 * A malformed one changes nothing, and its outcome says so. It fails only if @live cannot be read.
 */
gboolean ps_journal_apply(PsLive *live, PsBlob operation, PsLiveBatch *batch, GString *outcome,
                          GError **error);

/* Appends to @answer, which stays within a few MiB more than one operation. A NULL @live is taken
 * for an empty database. */
gboolean ps_journal_answer(PsLive *live, PsBlob question, GString *answer, GError **error);

/* Each returns the table whose earlier writes it depends on, or 0 if it does on none. */
guint64 ps_journal_operation_table(PsBlob operation);
guint64 ps_journal_question_table(PsBlob question);

/* Whether a key under the prefix, and its value, can be read. */
gboolean ps_journal_is_sound(PsBlob key, PsBlob value);

/* Rewrites @live's files and log without what has been deleted from its journal. It can take long.
 */
gboolean ps_journal_erase_traces(PsLive *live, GError **error);
