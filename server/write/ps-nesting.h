/* What an edit of a nested table needs beyond its columns' own cells: its groups, striped; the
 * groups around what it names by a dotted path; and a check of the required fields.
 * Threads: one at a time. */
#pragma once
#include "server/write/ps-field-reader.h"

typedef struct PsNesting PsNesting;

/* Both outlive it. */
PsNesting *ps_nesting_new(const PsSchema *schema, PsFieldReader *reader);
void ps_nesting_free(PsNesting *nesting);

/* Forgets the last edit. */
void ps_nesting_begin(PsNesting *nesting, PsVerb verb);

/* The edit names @group, with the JSON text in @value. */
gboolean ps_nesting_add_group(PsNesting *nesting, const PsColumn *group, const PsEditField *value,
                              GError **error);

/* The edit names @column, whose cells the caller makes. */
void ps_nesting_add_column(PsNesting *nesting, const PsColumn *column, gboolean has_value);

/* Returns: what the edit's groups have for @column, a key or partition column. Its text is NULL if
 * that is nothing, and lasts until the next edit. */
PsEditField ps_nesting_find(const PsNesting *nesting, const PsColumn *column);

/* Appends the edit's remaining cells to @cells. */
gboolean ps_nesting_finish(PsNesting *nesting, GString *cells, GError **error);
