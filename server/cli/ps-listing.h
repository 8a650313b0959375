/* What the service returns, as rows for a table or CSV.
 * Threads: any. Results belong to the caller. */
#pragma once
#include "server/cli/ps-print.h"
#include "server/service/ps-service.h"

/* @tables: PsTableInfo. */
PsRows *ps_list_tables(const GPtrArray *tables);

PsRows *ps_list_columns(const PsSchema *schema);

/* @changes: PsChange. */
PsRows *ps_list_changes(const GPtrArray *changes);

PsRows *ps_list_outcome(const PsOutcome *outcome);

/* The rows and facets of @result in one rectangle: "facet" and "value", which only facets fill,
 * then the group columns, which only the rows fill, then the metrics. */
PsRows *ps_list_with_facets(const PsResult *result);
