/* The calls that read an origin's cells, in either service. None is repeated if it fails: a scanner
 * may have moved on although its reply was lost. Threads: one at a time. */
#pragma once
#include "server/import/ps-batch.h"
#include "server/import/ps-origin.h"

/* Starts at row @first. A row comes in runs of at most @run_cells. Thrift1 gives only the newest
 * version, whatever @wants_versions says. */
gboolean ps_scanner_open(PsOrigin *origin, PsBlob first, gboolean wants_versions, guint run_cells,
                         gint32 *id, GError **error);

/* Reads whole rows that start with the UTF-8 @prefix: the newest of the @columns that are named. */
gboolean ps_scanner_open_prefix(PsOrigin *origin, const char *prefix, const PsRow *columns,
                                gint32 *id, GError **error);

/* Replaces @batch with those columns of each row of @keys (GBytes) that has any. */
gboolean ps_fetch_by_keys(PsOrigin *origin, const GPtrArray *keys, const PsRow *columns,
                          PsBatch *batch, GError **error);

/* Replaces @batch with up to @n_runs; with none at the table's end. */
gboolean ps_scanner_fetch(PsOrigin *origin, gint32 id, guint n_runs, PsBatch *batch,
                          GError **error);

/* A scanner that cannot be closed lapses. */
void ps_scanner_close(PsOrigin *origin, gint32 id);

/* Thrift1 only. Replaces @versions with the values and timestamps of up to @n_versions of a column
 * that are older than @before, newest first. Without a qualifier, those of each column of the
 * family in turn. */
gboolean ps_fetch_versions(PsOrigin *origin, PsBlob row, PsBlob family, PsBlob qualifier,
                           gint64 before, guint n_versions, PsRow *versions, GError **error);
