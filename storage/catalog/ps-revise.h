/* Works out a table's next version from its current one, or why the change is refused. Nothing is
 * published here. A result whose change is marked `unchanged` must not be.
 * Threads: any. Results are sealed and belong to the caller. */
#pragma once
#include "storage/catalog/ps-version.h"
#include "storage/shard/ps-store.h"

/* @current is NULL for a new table. @loaded is a sealed version of only the load's own records.
 * Records that an append replaces are marked dead, in files stored under @serial; if that is 0, as
 * in a preview, they are left uncounted and @loaded's segments are not read. */
PsVersion *ps_revise_by_load(PsStore *store, const PsVersion *current, const PsLoad *load,
                             const PsVersion *loaded, guint64 serial, GError **error);

/* Restores what @earlier held: all of it, with its schema, or only @partition if not NULL. */
PsVersion *ps_revise_by_rollback(PsStore *store, const PsVersion *current, const PsVersion *earlier,
                                 const char *partition, GError **error);

/* Returns: the number of the version in @history (newest first) that undoes @partition's last
 * change that has not been undone, or 0 if none is kept. */
guint64 ps_revise_find_partition_undo(const GPtrArray *history, const char *partition);

PsVersion *ps_revise_by_drop(const PsVersion *current, const char *partition, GError **error);
