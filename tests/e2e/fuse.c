/* Preloaded into promsel by fuse.py, to kill it at a chosen step or to fail its disk.
 *
 * A step is a call that syncs, names or removes a file, or sends to a socket. Each burns one byte
 * off the file that $FUSE names, and the one that finds it empty is never made: the process gets
 * SIGKILL. While there is no such file, nothing happens.
 *
 * While the file that $FAULT names exists, the disk fails. It holds "CALL ERRNO PART": `read`,
 * `write` or `sync` then fails so for each file that has PART in its path.
 *
 * The thread that $SLOW_READER names pauses before each read, so that it loses its races. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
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

static int fails(const char *call, int fd) {
  const char *path = getenv("FAULT");
  int saved_errno = errno, file = path != NULL ? open(path, O_RDONLY | O_CLOEXEC) : -1;
  char fault[4096] = "", link[32], target[4096] = "", *part = NULL;
  long code = 0;
  if (file >= 0 && read(file, fault, sizeof fault - 1) > 0 &&
      strncmp(fault, call, strlen(call)) == 0)
    code = strtol(fault + strlen(call), &part, 10);
  if (file >= 0) close(file);
  int is_hit = code != 0 && snprintf(link, sizeof link, "/proc/self/fd/%d", fd) > 0 &&
               readlink(link, target, sizeof target - 1) > 0 && strstr(target, part + 1) != NULL;
  errno = is_hit ? (int)code : saved_errno;
  return is_hit;
}

static void dawdle(void) {
  const char *slow = getenv("SLOW_READER");
  char name[16] = "";
  if (slow != NULL && prctl(PR_GET_NAME, name) == 0 && strcmp(name, slow) == 0) usleep(200000);
}

#define REAL(name, ...) (((__typeof__(name) *)dlsym(RTLD_NEXT, #name))(__VA_ARGS__))
#define STEP(name, ...) (burn(), REAL(name, __VA_ARGS__))

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved */
int fdatasync(int fd) {
  return fails("sync", fd) ? -1 : STEP(fdatasync, fd);
}

int fsync(int fd) {
  return fails("sync", fd) ? -1 : REAL(fsync, fd);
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

ssize_t pread(int fd, void *bytes, size_t n_bytes, off_t offset) {
  dawdle();
  return fails("read", fd) ? -1 : REAL(pread, fd, bytes, n_bytes, offset);
}

ssize_t write(int fd, const void *bytes, size_t n_bytes) {
  return fails("write", fd) ? -1 : REAL(write, fd, bytes, n_bytes);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
