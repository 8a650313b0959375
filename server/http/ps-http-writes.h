/* The routes that change a table. Each writes its answer to @writer.
 * Threads: any that may block. */
#pragma once
#include "compute/result/ps-json-writer.h"
#include "server/http/ps-http-routes.h"

/* @table is the path's, or NULL if that names none. */
typedef gboolean PsHttpChange(PsService *service, const PsHttpCall *call, const char *table,
                              PsJsonWriter *writer, GError **error);

PsHttpChange ps_http_create, ps_http_alter, ps_http_write, ps_http_delete, ps_http_compact;

/* Whether ps_http_delete() would purge. */
gboolean ps_http_asks_to_purge(const PsHttpCall *call);
