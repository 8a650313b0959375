/* Preloaded into promsel by fuse.py, to kill it at a chosen step.
 *
 * A step is a call that syncs, names or removes a file, or sends to a socket. Each burns one byte
 * off the file that $FUSE names, and the one that finds it empty is never made: the process gets
 * SIGKILL. While there is no such file, nothing happens.
 *
 * While the file that $FULL names exists, the disk is full for RocksDB's logs and tables. */
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

static void burn(void) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  const char *path = getenv("FUSE");
  int saved_errno = errno;
  struct stat fuse;
  pthread_mutex_lock(&lock);
  if (path != NULL && stat(path, &fuse) == 0) {
    if (fuse.st_size == 0) raise(SIGKILL);
    truncate(path, fuse.st_size - 1);
  }
  pthread_mutex_unlock(&lock);
  errno = saved_errno;
}

#define STEP(name, ...) (burn(), ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))(__VA_ARGS__))

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved */
int fdatasync(int fd) {
  return STEP(fdatasync, fd);
}

int link(const char *from, const char *to) {
  return STEP(link, from, to);
}

int rename(const char *from, const char *to) {
  return STEP(rename, from, to);
}

int unlink(const char *path) {
  return STEP(unlink, path);
}

int remove(const char *path) {
  return STEP(remove, path);
}

ssize_t send(int fd, const void *bytes, size_t n_bytes, int flags) {
  return STEP(send, fd, bytes, n_bytes, flags);
}

ssize_t write(int fd, const void *bytes, size_t n_bytes) {
  const char *full = getenv("FULL");
  char link[32], path[4096] = "";
  if (full != NULL && access(full, F_OK) == 0 &&
      snprintf(link, sizeof link, "/proc/self/fd/%d", fd) > 0 &&
      readlink(link, path, sizeof path - 1) > 0 &&
      (strstr(path, ".log") != NULL || strstr(path, ".sst") != NULL)) {
    errno = ENOSPC;
    return -1;
  }
  return ((__typeof__(write) *)dlsym(RTLD_NEXT, "write"))(fd, bytes, n_bytes);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
