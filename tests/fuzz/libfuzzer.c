/* libFuzzer's way in. $FUZZ_TARGET names the target; without it, the program lists them. The seeds
 * are written to the folder $FUZZ_CORPUS, if that is set. */
#include <stdlib.h>

#include "fuzz.h"

static const FuzzTarget *target;

static void write_seeds(const char *folder) {
  g_autoptr(GPtrArray) seeds = fuzz_seeds(target);
  for (guint i = 0; i < seeds->len; i++) {
    PsBlob seed = ps_blob_of_bytes(seeds->pdata[i]);
    g_autofree char *path = g_strdup_printf("%s/seed-%u", folder, i);
    g_assert_true(g_file_set_contents(path, fuzz_text(seed), (gssize)seed.length, NULL));
  }
}

int LLVMFuzzerInitialize(G_GNUC_UNUSED const int *argc, G_GNUC_UNUSED char ***argv) {
  const char *name = g_getenv("FUZZ_TARGET"), *corpus = g_getenv("FUZZ_CORPUS");
  for (const FuzzTarget *const *each = fuzz_targets; *each != NULL; each++) {
    if (name == NULL) g_print("%s\n", (*each)->name);
    if (g_strcmp0(name, (*each)->name) == 0) target = *each;
  }
  if (name == NULL) exit(EXIT_SUCCESS);
  if (target == NULL) {
    g_printerr("no fuzz target is called \"%s\"; run without FUZZ_TARGET to list them\n", name);
    exit(EXIT_FAILURE);
  }
  g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL | G_LOG_LEVEL_WARNING);
  if (corpus != NULL) write_seeds(corpus);
  return 0;
}

int LLVMFuzzerTestOneInput(const guint8 *bytes, size_t length) {
  fuzz_run(target, (PsBlob){bytes, length});
  return 0;
}
