/* The options of a socket that carries calls. Threads: any. */
#pragma once

/* Makes it send at once, and notice within three minutes a peer that has vanished. A listening
 * socket passes both on to those that it accepts. */
void ps_socket_tune(int socket);
