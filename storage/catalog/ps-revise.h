/* Works out a table's next version from its current one, or why the change is refused. Nothing is
 * published here. A result whose change is marked `unchanged` must not be.
 * Threads: any. Results are sealed and belong to the caller. */
#pragma once
#include "storage/catalog/ps-version.h"

/* What a revision asks of the segments themselves, wherever they are. */
typedef struct PsInspector PsInspector;
struct PsInspector {
  /* As ps_upsert(), for every shard. */
  gboolean (*upsert)(PsInspector *self, const PsVersion *overlap, guint64 serial, GArray *changed,
                     GError **error);
  /* Sets @fits to whether all the stored values of @column in @version keep their value in its
   * type.
   */
  gboolean (*check_fit)(PsInspector *self, const PsVersion *version, const PsColumn *column,
                        gboolean *fits, GError **error);
};

/* @current is NULL for a new table. @loaded is a sealed version of only the load's own records.
 * Records that an append replaces are marked dead, in files stored under @serial; if that is 0, as
 * in a preview, they are left uncounted and @loaded's segments are not read. */
PsVersion *ps_revise_by_load(PsInspector *inspector, const PsVersion *current, const PsLoad *load,
                             const PsVersion *loaded, guint64 serial, GError **error);

/* Restores what @earlier held: all of it, with its schema, or only @partition if not NULL.
 * @editions are all that the table keeps. */
PsVersion *ps_revise_by_rollback(PsInspector *inspector, const PsVersion *current,
                                 const PsVersion *earlier, const GPtrArray *editions,
                                 const char *partition, GError **error);

/* Returns: the number of the version in @history (newest first) that undoes @partition's last
 * change that has not been undone, or 0 if none is kept. */
guint64 ps_revise_find_partition_undo(const GPtrArray *history, const char *partition);

PsVersion *ps_revise_by_drop(const PsVersion *current, const char *partition, GError **error);

/* Drops the partitions that sort before the name @first_kept. */
PsVersion *ps_revise_by_drop_before(const PsVersion *current, const char *first_kept);

/* The same records under the sealed @schema. @current is NULL for a new, empty table. */
PsVersion *ps_revise_by_schema(PsInspector *inspector, const PsVersion *current,
                               const PsSchema *schema, const char *action, const char *detail,
                               GError **error);

/* Counts anew how @next differs from @current, for a live table, where slices do not tell. A
 * partition that other loads filled counts whole. */
void ps_revise_recount(PsVersion *next, const PsVersion *current);
