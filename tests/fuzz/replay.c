/* Gives each fuzz target its seeds, and every input that once found a fault. It needs no fuzzer. */
#include "fuzz.h"

static void test_seeds(gconstpointer target) {
  g_autoptr(GPtrArray) seeds = fuzz_seeds(target);
  for (guint i = 0; i < seeds->len; i++) {
    PsBlob seed = ps_blob_of_bytes(seeds->pdata[i]);
    g_autofree char *shown = ps_blob_printable(seed);
    if (!fuzz_run(target, seed)) g_test_fail_printf("a seed was refused: %s", shown);
  }
}

static char *found_folder(const FuzzTarget *target) {
  return g_build_filename(TESTS_DIR, "fuzz", "found", target->name, NULL);
}

static void test_found(gconstpointer target) {
  g_autofree char *folder = found_folder(target);
  g_autoptr(GDir) files = g_dir_open(folder, 0, NULL);
  for (const char *name; (name = g_dir_read_name(files)) != NULL;) {
    g_autofree char *path = g_build_filename(folder, name, NULL), *bytes = NULL;
    gsize length = 0;
    g_test_message("%s", name);
    g_assert_true(g_file_get_contents(path, &bytes, &length, NULL));
    PsBlob input = {(const guint8 *)bytes, length};
    g_assert_nonnull(fuzz_find_entry(target, input));
    fuzz_run(target, input);
  }
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  for (const FuzzTarget *const *target = fuzz_targets; *target != NULL; target++) {
    g_autofree char *seeds = g_strdup_printf("/fuzz/%s/seeds", (*target)->name),
                    *found = g_strdup_printf("/fuzz/%s/found", (*target)->name),
                    *folder = found_folder(*target);
    g_test_add_data_func(seeds, *target, test_seeds);
    if (g_file_test(folder, G_FILE_TEST_IS_DIR)) g_test_add_data_func(found, *target, test_found);
  }
  return g_test_run();
}
