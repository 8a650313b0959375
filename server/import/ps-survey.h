/* What the first rows of a table hold, to help with naming its columns. Threads: one at a time. */
#pragma once
#include "compute/result/ps-result.h"
#include "server/import/ps-origin.h"

/* Returns: (transfer full): a row for the row key and one for each column, or NULL. */
PsRows *ps_survey(PsOrigin *origin, guint64 n_rows, GError **error);
