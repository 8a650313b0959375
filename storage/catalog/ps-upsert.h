/* Marks as dead the stored records whose keys an append brings again.
 * Threads: one at a time. It borrows its store and schema. */
#pragma once
#include "storage/segment/ps-slice.h"
#include "storage/shard/ps-store.h"

typedef struct PsUpsert PsUpsert;

PsUpsert *ps_upsert_new(PsStore *store, const PsSchema *schema, guint64 serial);
void ps_upsert_free(PsUpsert *upsert);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsUpsert, ps_upsert_free)

/* Gives a new mask to each of @stored that has a key of @added. Both are one partition's PsSlices.
 */
gboolean ps_upsert_partition(PsUpsert *upsert, GArray *stored, const GArray *added, GError **error);

/* Stores the new masks. */
gboolean ps_upsert_finish(PsUpsert *upsert, GError **error);
