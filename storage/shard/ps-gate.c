#include "storage/shard/ps-gate.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "storage/shard/ps-files.h"

/* Bytes of the lock file. Whoever waits for the gate holds the turnstile, so that a stream of
 * overlapping readers cannot keep the writer out for ever. */
enum { WRITER_BYTE, TURNSTILE_BYTE, GATE_BYTE };

struct PsGate {
  int fd;
  short lock_type;
  GMutex threads; /* a file lock does not tell one process's threads apart */
};

static gboolean set_lock(int fd, int command, short type, off_t byte) {
  struct flock lock = {.l_type = type, .l_whence = SEEK_SET, .l_start = byte, .l_len = 1};
  return TEMP_FAILURE_RETRY(fcntl(fd, command, &lock)) == 0;
}

PsGate *ps_gate_open(const char *directory, gboolean as_writer, GError **error) {
  g_autofree char *path = g_build_filename(directory, PS_GATE_FILE, NULL);
  int fd = open(path, O_CLOEXEC | O_CREAT | (as_writer ? O_RDWR : O_RDONLY), 0666);
  if (fd < 0) {
    ps_fail_errno(error, "open", path);
    return NULL;
  }
  if (as_writer && !set_lock(fd, F_OFD_SETLK, F_WRLCK, WRITER_BYTE)) {
    if (errno == EAGAIN || errno == EACCES)
      ps_set_error(error, PS_ERROR_UNAVAILABLE,
                   "another promsel is writing to %s; if it is a server, use --server in place of "
                   "--data (a second server needs a directory of its own), and otherwise try again "
                   "when it has finished",
                   directory);
    else
      ps_fail_errno(error, "lock", path);
    close(fd);
    return NULL;
  }
  PsGate *gate = g_new0(PsGate, 1);
  gate->fd = fd;
  gate->lock_type = as_writer ? F_WRLCK : F_RDLCK;
  return gate;
}

void ps_gate_free(PsGate *gate) {
  close(gate->fd);
  g_free(gate);
}

guint64 ps_gate_identify(const PsGate *gate) {
  g_autofree char *boot = NULL;
  struct stat status;
  if (!g_file_get_contents("/proc/sys/kernel/random/boot_id", &boot, NULL, NULL) ||
      fstat(gate->fd, &status) != 0)
    return (guint64)g_random_int() << 32 | g_random_int();
  const guint64 file[] = {status.st_dev, status.st_ino};
  return XXH3_64bits_withSeed(file, sizeof file, XXH3_64bits(boot, strlen(boot)));
}

PsGatePass *ps_gate_enter(PsGate *gate) {
  g_mutex_lock(&gate->threads);
  set_lock(gate->fd, F_OFD_SETLKW, gate->lock_type, TURNSTILE_BYTE);
  set_lock(gate->fd, F_OFD_SETLKW, gate->lock_type, GATE_BYTE);
  set_lock(gate->fd, F_OFD_SETLK, F_UNLCK, TURNSTILE_BYTE);
  return gate;
}

void ps_gate_leave(PsGatePass *pass) {
  set_lock(pass->fd, F_OFD_SETLK, F_UNLCK, GATE_BYTE);
  g_mutex_unlock(&pass->threads);
}
