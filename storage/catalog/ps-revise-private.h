/* The steps that every kind of revision shares. Threads: any. */
#pragma once
#include "storage/catalog/ps-revise.h"

/* Returns: (transfer full): a successor of @current (nullable), with no partitions yet. */
PsVersion *ps_revision_start(const PsVersion *current, const PsSchema *schema, const char *action,
                             const char *detail);

/* Returns: @next, which now says that it is the same as @current. */
PsVersion *ps_revision_mark_unchanged(PsVersion *next, const PsVersion *current);

/* Whether what @next keeps of segments written under @older reads the same under its own schema. */
gboolean ps_revision_check_fit(PsInspector *inspector, const PsSchema *older, const PsVersion *next,
                               GError **error);
