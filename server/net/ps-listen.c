#include "server/net/ps-listen.h"

#include <errno.h>
#include <gio/gio.h>
#include <netdb.h>
#include <unistd.h>

#include "storage/value/ps-error.h"

int ps_listen(const char *host, guint16 *port, GError **error) {
  g_autofree char *service = g_strdup_printf("%u", *port);
  struct addrinfo *found = NULL;
  int status = getaddrinfo(host, service, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
  if (status != 0) {
    ps_set_error(error, PS_ERROR_INVALID_ARGUMENT, "cannot listen on %s: %s", host,
                 gai_strerror(status));
    return -1;
  }
  struct sockaddr_in6 bound = {0}; /* has its port where sockaddr_in does */
  int fd = socket(found->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){TRUE}, sizeof(int)) != 0 ||
      bind(fd, found->ai_addr, found->ai_addrlen) != 0 || listen(fd, SOMAXCONN) != 0 ||
      getsockname(fd, (struct sockaddr *)&bound, &(socklen_t){sizeof bound}) != 0) {
    ps_set_error(error, errno == EADDRINUSE ? PS_ERROR_UNAVAILABLE : PS_ERROR_IO,
                 "cannot listen on %s port %u: %s; choose another", host, *port, g_strerror(errno));
    if (fd >= 0) close(fd);
    fd = -1;
  }
  freeaddrinfo(found);
  *port = g_ntohs(bound.sin6_port);
  return fd;
}

gboolean ps_listen_is_loopback(const char *host) {
  struct addrinfo *found = NULL;
  if (getaddrinfo(host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found) != 0)
    return TRUE;
  gboolean is_loopback = TRUE;
  for (const struct addrinfo *each = found; each != NULL; each = each->ai_next) {
    g_autoptr(GSocketAddress) address =
        g_socket_address_new_from_native(each->ai_addr, each->ai_addrlen);
    is_loopback &= g_inet_address_get_is_loopback(
        g_inet_socket_address_get_address(G_INET_SOCKET_ADDRESS(address)));
  }
  freeaddrinfo(found);
  return is_loopback;
}
