/* The tables of a store and their kept versions. Publishing is one compare-and-swap of a table's
 * pointer, so a change is whole or absent whenever the process dies.
 * Threads: any. Looking up a current version never waits for a change to reach the disk. */
#pragma once
#include "storage/catalog/ps-version.h"
#include "storage/shard/ps-store.h"

typedef struct PsCatalog PsCatalog;

/* @store must outlive the catalog. */
PsCatalog *ps_catalog_open(PsStore *store, GError **error);
void ps_catalog_free(PsCatalog *catalog);

/* Returns: (transfer full): the tables' names, in order. */
GPtrArray *ps_catalog_names(PsCatalog *catalog);

/* Returns: (transfer full): version @number of @table, or its current one for 0. If there is none,
 * the error is PS_ERROR_NOT_FOUND and says what there is. */
PsVersion *ps_catalog_version(PsCatalog *catalog, const char *table, guint64 number,
                              GError **error);

/* Sets @current, which the caller frees, to NULL if there is no such table. */
gboolean ps_catalog_current(PsCatalog *catalog, const char *table, PsVersion **current,
                            GError **error);

/* Returns: (transfer full): the kept versions, newest first. */
GPtrArray *ps_catalog_history(PsCatalog *catalog, const char *table, GError **error);

/* Selector tables share their names with the plain tables, which are stored under this prefix, and
 * each takes its name with this suffix too. */
#define PS_PLAIN_TABLE_PREFIX "cells/table/"
#define PS_RECORDS_SUFFIX ".records"

/* Returns: (transfer full): the plain tables' names, in order, or NULL. */
GPtrArray *ps_catalog_plain_names(PsCatalog *catalog, GError **error);

/* Whether @name is taken by a selector table. */
gboolean ps_catalog_takes_name(PsCatalog *catalog, const char *name);

/* Refuses a selector table's name if a plain table is in its way. */
gboolean ps_catalog_check_name(PsCatalog *catalog, const char *table, GError **error);

/* Returns: (transfer full): a lock under which no selector table appears. */
GMutexLocker *ps_catalog_hold_names(PsCatalog *catalog);

/* Returns: a number, for a load or a table, that is never given again; 0 on failure. */
guint64 ps_catalog_next_serial(PsCatalog *catalog, GError **error);

/* Makes the sealed @next current, and gives it its number and time, if @base (NULL for a new table)
 * still is; otherwise fails with PS_ERROR_CONFLICT. A NULL @next drops the table. */
gboolean ps_catalog_swap(PsCatalog *catalog, const char *table, const PsVersion *base,
                         PsVersion *next, GError **error);

/* Removes the segments that no kept or leased version reads, except those of the loads in
 * @open_serials, a set of GSIZE_TO_POINTER() numbers. No load may begin and no swap run
 * meanwhile. Sets @is_incomplete if a lease held some back. */
gboolean ps_catalog_collect(PsCatalog *catalog, GHashTable *open_serials, gboolean *is_incomplete,
                            GError **error);
