/* Deleting a range of a live database's keys. */
#include "scratch.h"
#include "storage/shard/ps-live.h"

static gsize no_group(G_GNUC_UNUSED PsBlob key) {
  return 0;
}

static gboolean has(PsLive *live, const char *key) {
  g_autoptr(GBytes) value = NULL;
  g_assert_true(ps_live_get(live, ps_blob_of_text(key), &value, NULL));
  return value != NULL;
}

static void test_a_backward_range_is_empty(void) {
  g_autoptr(Scratch) folder = scratch_new();
  g_autofree char *path = g_build_filename(folder, "live", NULL);
  PsLiveOptions options = {TRUE, FALSE, -1, 1 << 20, 1 << 20, no_group, "none", FALSE};
  PsLive *live = ps_live_open(path, &options, NULL);
  PsBlob a = ps_blob_of_text("a"), b = ps_blob_of_text("b"), c = ps_blob_of_text("c");
  g_autoptr(PsLiveBatch) batch = ps_live_batch_new();
  ps_live_batch_put(batch, a, a, (PsBlob){0});
  ps_live_batch_put(batch, b, b, (PsBlob){0});
  ps_live_batch_delete_range(batch, c, a);
  ps_live_batch_delete_range(batch, a, b);
  g_assert_true(ps_live_write(live, batch, NULL));
  ps_live_close(live);

  live = ps_live_open(path, &options, NULL);
  g_assert_nonnull(live);
  g_assert_false(has(live, "a"));
  g_assert_true(has(live, "b"));
  ps_live_close(live);
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  g_test_add_func("/ranges/backward", test_a_backward_range_is_empty);
  return g_test_run();
}
