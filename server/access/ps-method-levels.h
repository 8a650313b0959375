/* The level that each Thrift method needs. One that is not listed needs admin.
 * Threads: any. */
#pragma once
#include "server/access/ps-guard.h"
#include "thrift/runtime/ps-dispatch.h"

/* Each is a PsDispatcher's admit, for calls whose caller is a PsCaller. It also tells this
 * thread's PsClient whether the call only reads, and the first sheds what its port has no room for.
 */
gboolean ps_admit_to_selector(const PsCall *call, GError **error);
gboolean ps_admit_to_hbase(const PsCall *call, GError **error);
