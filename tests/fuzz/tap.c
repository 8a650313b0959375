#include "tap.h"

enum { MAX_SEED_BYTES = 1500 };

gboolean tap_forge(TapPlay *play, PsBlob input) {
  Tap tap = {.script = fuzz_take_byte(&input)};
  tap.victim = fuzz_take_byte(&input);
  tap.forgery = input;
  return play(&tap);
}

void tap_sow(TapPlay *play, guint n_scripts, GPtrArray *seeds) {
  for (guint script = 0; script < n_scripts; script++) {
    Tap tap = {(guint8)script, .seeds = seeds};
    if (!play(&tap)) g_error("script %u fails; G_MESSAGES_DEBUG=all may show why", script);
    if (tap.n_readings == 0) g_error("nothing in script %u passes the tap", script);
  }
}

gboolean tap_reading(Tap *tap, PsBlob genuine) {
  guint reading = tap->n_readings++;
  if (tap->seeds != NULL && reading <= G_MAXUINT8 && genuine.length <= MAX_SEED_BYTES) {
    g_autoptr(GString) seed = g_string_new(NULL);
    ps_put_u8(seed, tap->script);
    ps_put_u8(seed, (guint8)reading);
    ps_blob_append(seed, genuine);
    fuzz_sow(tap->seeds, ps_blob_of_string(seed));
  }
  return tap->forgery.bytes != NULL && reading == tap->victim;
}

/* Returns: (transfer full): a copy of whichever is to be read, with nothing readable after it. */
static GBytes *tap_pass(Tap *tap, PsBlob genuine) {
  PsBlob read = tap_reading(tap, genuine) ? tap->forgery : genuine;
  return read.length > 0 ? g_bytes_new(read.bytes, read.length) : g_bytes_new_static("", 0);
}

gboolean tap_serve(Tap *tap, PsServeFunc serve, const PsServedCall *call, PsReader *question,
                   GString *reply, gpointer data, GError **error) {
  g_autoptr(GBytes) asked = tap_pass(tap, ps_blob_of_rest(question));
  PsReader reader = ps_reader_of_bytes(asked);
  if (!serve(call, &reader, reply, data, error)) return FALSE;
  if (tap_reading(tap, ps_blob_of_string(reply))) ps_blob_assign(reply, tap->forgery);
  return TRUE;
}

static _Thread_local Tap *errand_tap;

__typeof__(ps_errand_run_here) __real_ps_errand_run_here, __wrap_ps_errand_run_here;

gboolean __wrap_ps_errand_run_here(PsErrand *errand, PsShardSet shards, PsServeFunc serve,
                                   gpointer data, GError **error) {
  if (errand_tap == NULL) return __real_ps_errand_run_here(errand, shards, serve, data, error);
  if (errand_tap->questions != NULL) {
    GString *seed = g_string_append_c(g_string_new(errand->method), '\n');
    ps_blob_append(seed, ps_blob_of_string(errand->question));
    g_ptr_array_add(errand_tap->questions, g_string_free_to_bytes(seed));
  }
  PsServedCall call = {errand->version, shards, .traffic = &(PsTraffic){0},
                       .method = errand->method};
  PsReader question = ps_reader_of_string(errand->question);
  g_autoptr(GString) reply = g_string_new(NULL);
  if (!tap_serve(errand_tap, serve, &call, &question, reply, data, error)) return FALSE;
  g_autofree guint8 *bytes = g_memdup2(reply->str, MAX(reply->len, 1));
  return errand->take(errand, shards, &(PsReader){bytes, reply->len, FALSE}, error);
}

void tap_errands(Tap *tap) {
  errand_tap = tap;
}
