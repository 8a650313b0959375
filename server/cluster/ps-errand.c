#include "server/cluster/ps-errand.h"

gint64 ps_errand_time_left_ms(const PsErrand *errand) {
  const PsLimits *limits = errand->limits;
  if (limits->timeout_ms == 0) return 0;
  gint64 used_ms = (g_get_monotonic_time() - limits->start_us) / G_TIME_SPAN_MILLISECOND;
  return MAX(limits->timeout_ms - used_ms, 1);
}

gboolean ps_errand_run_here(PsErrand *errand, PsShardSet shards, PsServeFunc serve, gpointer data,
                            GError **error) {
  if (errand->do_here != NULL) return errand->do_here(errand, shards, error);
  PsServedCall call = {errand->version, shards, .timeout_ms = ps_errand_time_left_ms(errand),
                       .method = errand->method};
  PsReader question = ps_reader_of_string(errand->question);
  g_autoptr(GString) reply = g_string_new(NULL);
  if (!serve(&call, &question, reply, data, error)) return FALSE;
  PsReader reader = ps_reader_of_string(reply);
  return errand->take(errand, shards, &reader, error);
}
