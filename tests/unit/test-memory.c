/* The cap on memory is found in both versions of control groups, at any level. */
#include "storage/shard/ps-files.h"
#include "storage/value/ps-memory.h"

static void put(const char *root, const char *file, const char *text) {
  g_autofree char *path = g_build_filename(root, file, NULL);
  g_autofree char *folder = g_path_get_dirname(path);
  g_mkdir_with_parents(folder, 0700);
  g_assert_true(g_file_set_contents(path, text, -1, NULL));
}

static void test_second_version(void) {
  g_autofree char *root = g_dir_make_tmp("promsel-memory-XXXXXX", NULL);
  const char *membership = "0::/system.slice/promsel.service\n";
  put(root, "system.slice/promsel.service/memory.max", "max\n");
  g_assert_cmpuint(ps_memory_read_cap(membership, root), ==, G_MAXSIZE);
  put(root, "system.slice/memory.max", "3000\n");
  g_assert_cmpuint(ps_memory_read_cap(membership, root), ==, 3000);
  put(root, "system.slice/promsel.service/memory.max", "2000\n");
  put(root, "system.slice/other.service/memory.max", "10\n");
  g_assert_cmpuint(ps_memory_read_cap(membership, root), ==, 2000);
  put(root, "memory.max", "1000\n");
  g_assert_cmpuint(ps_memory_read_cap("0::/\n", root), ==, 1000);
  g_assert_cmpuint(ps_memory_read_cap("", root), ==, G_MAXSIZE);
  ps_remove_tree(root);
}

static void test_first_version(void) {
  g_autofree char *root = g_dir_make_tmp("promsel-memory-XXXXXX", NULL);
  const char *membership = "5:cpu:/other\n4:memory:/docker/1f\n0::/\n";
  put(root, "memory/memory.limit_in_bytes", "5000\n"); /* all that a container sees */
  g_assert_cmpuint(ps_memory_read_cap(membership, root), ==, 5000);
  put(root, "memory/docker/1f/memory.limit_in_bytes", "4000\n");
  g_assert_cmpuint(ps_memory_read_cap(membership, root), ==, 4000);
  ps_remove_tree(root);
}

int main(int argc, char **argv) {
  g_test_init(&argc, &argv, NULL);
  g_test_add_func("/memory/second-version", test_second_version);
  g_test_add_func("/memory/first-version", test_first_version);
  return g_test_run();
}
