#include "scratch.h"

#include "storage/shard/ps-files.h"

Scratch *scratch_new(void) {
  g_autoptr(GError) error = NULL;
  char *path = g_dir_make_tmp("promsel-test-XXXXXX", &error);
  g_assert_no_error(error);
  return path;
}

void scratch_free(Scratch *scratch) {
  ps_remove_tree(scratch);
  g_free(scratch);
}
