/* JSON over HTTP to whichever of etcd's endpoints answers. Only ps-etcd.c uses it.
 * Threads: any number of calls at once. */
#pragma once
#include "server/cluster/ps-etcd.h"
#include "server/json/ps-json-tree.h"

/* Posts @request to /v3/@method. etcd's "not found", which it says only of leases, is
 * PS_ERROR_CONFLICT. Sets @is_in_doubt, which may be NULL, if a try may have gone unanswered.
 * Returns: (transfer full): the reply, out of any "result" around it, or NULL. */
PsJsonNode *ps_etcd_post(PsEtcd *etcd, const char *method, GBytes *request, gboolean *is_in_doubt,
                         GError **error);

/* Likewise for an endless reply, calling @wake as each part of it comes. */
void ps_etcd_stream(PsEtcd *etcd, const char *method, GBytes *request, void (*wake)(gpointer data),
                    gpointer data, GCancellable *cancellable);
