#include "storage/shard/ps-files.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

#include "storage/value/ps-error.h"

enum { OPEN_FOLDERS = 16 };

static int remove_entry(const char *path, const struct stat *status G_GNUC_UNUSED,
                        int kind G_GNUC_UNUSED, struct FTW *walk G_GNUC_UNUSED) {
  (void)remove(path);
  return 0;
}

void ps_remove_tree(const char *path) {
  nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

gboolean ps_sync_folder(const char *path, GError **error) {
  int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  gboolean is_synced = (folder >= 0 && fsync(folder) == 0) || ps_fail_errno(error, "sync", path);
  if (folder >= 0) close(folder);
  return is_synced;
}

gboolean ps_fail_errno(GError **error, const char *verb, const char *path) {
  return ps_fail(error, PS_ERROR_IO, "cannot %s %s: %s", verb, path, g_strerror(errno));
}
