/* The last pass of a load: it settles each bucket's duplicates, joins its pieces into a segment,
 * and hands that to the service. Threads: it starts its own, as many as fit in memory. */
#pragma once
#include "server/load/ps-route.h"
#include "server/service/ps-service.h"

/* With a NULL @service it only settles the duplicates. */
gboolean ps_assemble(const PsRouting *routing, PsService *service, GError **error);
