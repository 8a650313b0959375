/* Opens a port. Threads: any. */
#pragma once
#include <glib.h>

/* Listens on @host (a name or an address) and *@port, which is updated if it was 0, for any free
 * one. A port that is taken is PS_ERROR_UNAVAILABLE. Returns: a non-blocking socket, or -1. */
int ps_listen(const char *host, guint16 *port, GError **error);

/* Whether only this machine could reach a port on @host. One that does not resolve counts as such.
 */
gboolean ps_listen_is_loopback(const char *host);
