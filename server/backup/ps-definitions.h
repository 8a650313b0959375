/* All that a backup says of a namespace or a table, apart from its records or cells.
 * docs/backup.md has the bytes. Readers fail with PS_ERROR_CORRUPT, and return (transfer full).
 * Threads: any. */
#pragma once
#include "storage/catalog/ps-version.h"
#include "storage/cells/ps-cell-bytes.h"

void ps_define_namespace(GString *out, const PsNamespace *space);
PsNamespace *ps_defined_namespace(const char *name, PsBlob definition, GError **error);

void ps_define_plain_table(GString *out, const PsCellTable *table);
/* Returns: a draft. */
PsCellTable *ps_defined_plain_table(const char *name, PsBlob definition, GError **error);

/* @version is an edition, or a snapshot that is resolved for all shards. */
void ps_define_selector_table(GString *out, const PsVersion *version);
/* Points @loads at the part that tells which loads are in effect. */
PsSchema *ps_defined_schema(PsBlob definition, PsBlob *loads, GError **error);

/* Returns: the greatest serial that the next function may give to @loads. */
guint64 ps_defined_loads_last_serial(PsBlob loads);
/* Returns: a sealed copy of @restored, whose slices are those of load @serial, that knows a repeat
 * of one of @loads for what it is. */
PsVersion *ps_defined_loads_recall(PsBlob loads, const PsVersion *restored, guint64 serial,
                                   GError **error);
