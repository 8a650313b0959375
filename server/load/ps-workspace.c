#include "server/load/ps-workspace.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "storage/shard/ps-files.h"
#include "storage/value/ps-error.h"

#define PREFIX ".promsel-load-"
enum { MAX_ATTEMPTS = 5 };

/* Returns: a descriptor that holds the lock on the folder, if that is ours and free; else -1. */
static int lock_folder(const char *path) {
  int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
  if (fd < 0) return -1;
  struct stat status;
  if (flock(fd, LOCK_EX | LOCK_NB) == 0 && fstat(fd, &status) == 0 && status.st_nlink > 0 &&
      status.st_uid == geteuid())
    return fd;
  close(fd);
  return -1;
}

static void sweep(const char *parent) {
  g_autoptr(GDir) folder = g_dir_open(parent, 0, NULL);
  for (const char *name; folder != NULL && (name = g_dir_read_name(folder)) != NULL;) {
    if (!g_str_has_prefix(name, PREFIX)) continue;
    g_autofree char *path = g_build_filename(parent, name, NULL);
    int fd = lock_folder(path);
    if (fd < 0) continue;
    ps_remove_tree(path);
    close(fd);
  }
}

PsWorkspace *ps_workspace_new(const char *parent, GError **error) {
  sweep(parent);
  /* Another load may sweep the new folder away before it is locked. */
  for (guint attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
    g_autofree char *path = g_build_filename(parent, PREFIX "XXXXXX", NULL);
    if (g_mkdtemp(path) == NULL) break;
    int fd = lock_folder(path);
    if (fd < 0) continue;
    PsWorkspace *workspace = g_new(PsWorkspace, 1);
    *workspace = (PsWorkspace){g_steal_pointer(&path), fd};
    return workspace;
  }
  ps_set_error(error, PS_ERROR_IO,
               "cannot keep temporary files in %s: %s; choose another folder with --temp-dir",
               parent, g_strerror(errno));
  return NULL;
}

void ps_workspace_free(PsWorkspace *workspace) {
  ps_remove_tree(workspace->path);
  close(workspace->lock_fd);
  g_free(workspace->path);
  g_free(workspace);
}
