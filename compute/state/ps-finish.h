/* Writing groups as rows. Private to ps-finish.c and ps-panel.c. */
#pragma once
#include "compute/state/ps-partial.h"

/* Appends the columns of the metrics that are shown. */
void ps_finish_add_metric_columns(const PsPlan *plan, PsRows *rows);

/* Appends a row: the @n_keys @keys, and the metrics of the group at @index. */
gboolean ps_finish_add_row(const PsPartial *partial, const PsValue *keys, guint n_keys,
                           const PsGroups *groups, guint32 index, PsRows *rows, GError **error);

/* Returns: a PsRows's n_total, for @groups and @n_more that were kept apart from them. */
guint64 ps_finish_count(const PsGroups *groups, guint64 n_more);

/* ps-panel.c: appends the PsRows of each facet to @facets. */
gboolean ps_finish_facets(const PsPartial *partial, GPtrArray *facets, GError **error);
