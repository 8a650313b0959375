/* Pages of a plain table for a backup, from the home of a shard or one of its replicas. */
#include "server/cells/ps-cluster-cells-private.h"
#include "storage/cells/ps-cell-export.h"

gboolean ps_serve_export_cells(G_GNUC_UNUSED const PsServedCall *call, PsReader *question,
                               GString *reply, gpointer data, GError **error) {
  g_auto(PsGuest) guest = {.host = data};
  if (!ps_guest_admit(&guest, question, error)) return FALSE;
  PsBlob after = ps_take_blob(question);
  if (!ps_reader_is_done(question)) return ps_fail_unreadable(error);
  return ps_cells_export(guest.host->cells, ps_shards_next(&guest.shards, 0), guest.table, after,
                         reply, error);
}

gboolean ps_cluster_cells_export(PsClusterCells *self, guint shard, const PsCellTable *table,
                                 PsBlob after, GString *out, GError **error) {
  g_auto(PsHomeCalls) plan = {self, table, .method = "export_cells"};
  while (ps_home_calls_plan(&plan, ps_shards_one(shard), error)) {
    PsHomeCall *call = &plan.calls[0];
    ps_put_blob(call->question, after);
    ps_home_calls_make(&plan, call->shards);
    if (call->call.error == NULL) {
      ps_blob_append(out, ps_blob_of_bytes(call->call.reply));
      return TRUE;
    }
    if (!ps_home_calls_are_stale(&plan, call)) return ps_home_call_fail(&plan, call, error);
  }
  return FALSE;
}
