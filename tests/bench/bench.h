/* What the benchmarks' programs share. */
#pragma once
#include <arpa/inet.h>
#include <errno.h>
#include <glib.h>
#include <netinet/tcp.h>
#include <time.h>

G_NORETURN static inline void fail(const char *what, const char *why) {
  g_printerr("%s: %s: %s\n", program_invocation_short_name, what, why);
  exit(1);
}

static inline gint64 now_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Returns: a socket to @port on loopback. */
static inline int connect_to(int port) {
  struct sockaddr_in address = {
      .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
  int fd = socket(AF_INET, SOCK_STREAM, 0);
  if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) != 0 ||
      setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) != 0)
    fail("connecting", g_strerror(errno));
  return fd;
}
