/* What a table remembers of its loads, in its schema's load options: first the options, in the
 * order of PsOption, and then the findings, sorted. Both name columns, so they have to follow when
 * those change. Threads: the one that is filling in the schema. */
#pragma once
#include "server/reading/ps-load-options.h"

/* Returns: (transfer full): the set of @schema's findings. */
GHashTable *ps_remembered_findings(const PsSchema *schema);

/* Replaces all that @schema remembers. */
void ps_remembered_set(PsSchema *schema, const PsLoadOptions *options, GHashTable *findings);

/* Call each just after the change, with the name that the column had. */
void ps_remembered_follow_add(PsSchema *schema, const PsColumn *column);
void ps_remembered_follow_rename(PsSchema *schema, const PsColumn *column, const char *old_name);
void ps_remembered_follow_drop(PsSchema *schema, guint32 id, const char *old_name);
