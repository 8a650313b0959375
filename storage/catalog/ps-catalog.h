/* The tables of a registry and their kept versions. Publishing is one compare-and-swap of a table's
 * pointer, so a change is whole or absent whenever the process dies.
 * Threads: any. Looking up a current version never waits for a change to reach the disk. */
#pragma once
#include "storage/catalog/ps-registry.h"
#include "storage/catalog/ps-version.h"

typedef struct PsCatalog PsCatalog;

/* @registry must outlive the catalog. */
PsCatalog *ps_catalog_open(PsRegistry *registry, guint n_shards, GError **error);
void ps_catalog_free(PsCatalog *catalog);

/* Fails, as every use of a table does, once a newer release has stored what this one cannot read.
 */
gboolean ps_catalog_check_format(PsCatalog *catalog, GError **error);

/* Returns: (transfer none). */
PsRegistry *ps_catalog_registry(PsCatalog *catalog);

/* Returns: (transfer full): the tables' names, in order. */
GPtrArray *ps_catalog_names(PsCatalog *catalog);

/* Returns: (transfer full): version @number of @table as it was published or, for 0, the latest
 * edition of its current one. If there is none, the error is PS_ERROR_NOT_FOUND and says what there
 * is. */
PsVersion *ps_catalog_version(PsCatalog *catalog, const char *table, guint64 number,
                              GError **error);

/* Sets @current, which the caller frees, to NULL if there is no such table. */
gboolean ps_catalog_current(PsCatalog *catalog, const char *table, PsVersion **current,
                            GError **error);

/* Returns: (transfer full): the kept versions as they were published, newest first. */
GPtrArray *ps_catalog_history(PsCatalog *catalog, const char *table, GError **error);

/* Returns: (transfer full): every kept edition of them, newest first. */
GPtrArray *ps_catalog_editions(PsCatalog *catalog, const char *table, GError **error);

/* Whether the manifest with @digest is some table's latest edition. */
gboolean ps_catalog_is_current(PsCatalog *catalog, XXH128_hash_t digest);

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

/* The next four need the registry's lock. */

/* Returns: a number, for a load or a table, that is never given again; 0 on failure. */
guint64 ps_catalog_next_serial(PsCatalog *catalog, GError **error);

/* Sees that no number up to @last is given from now on. */
gboolean ps_catalog_pass_serials(PsCatalog *catalog, guint64 last, GError **error);

/* Makes the sealed @next current, and gives it its number and time, if @base (NULL for a new table)
 * still is; otherwise fails with PS_ERROR_CONFLICT. A NULL @next drops the table. */
gboolean ps_catalog_swap(PsCatalog *catalog, const char *table, const PsVersion *base,
                         PsVersion *next, GError **error);

/* Makes @editions, newest first, all that @table keeps, if @base is still its latest. Each is one
 * that it keeps now, or a sealed new edition of one of its versions. Within a version, the new ones
 * must be the newest. */
gboolean ps_catalog_reissue(PsCatalog *catalog, const char *table, const PsVersion *base,
                            const GPtrArray *editions, PsAudience audience, GError **error);

/* Returns: the last serial that was given. */
guint64 ps_catalog_last_serial(PsCatalog *catalog);

/* Returns: (transfer full): every kept edition of every table, or NULL. */
GPtrArray *ps_catalog_kept(PsCatalog *catalog, GError **error);

/* Returns: (transfer full): the versions that are no longer kept, but still leased. */
GPtrArray *ps_catalog_retired(PsCatalog *catalog);
