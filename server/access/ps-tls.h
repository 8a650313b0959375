/* What one end of TLS connections shows, and whom it trusts. The only user of OpenSSL's handshakes,
 * with server/net/ps-socket.c.
 * Threads: immutable, so any number of connections may share it. */
#pragma once
#include "storage/value/ps-error.h"

typedef struct PsTls PsTls;

/* Paths of PEM files; NULL where not given. */
typedef struct {
  const char *certificate; /* followed by its chain */
  const char *key;
  const char *authority; /* who has signed the other end's certificate */
} PsTlsFiles;

/* These fail with PS_ERROR_USAGE, and return (transfer full) the settings, or NULL. */

/* For a server. With an authority, clients are asked for certificates, but need not have one. */
PsTls *ps_tls_new_server(const PsTlsFiles *files, GError **error);
/* For a client that trusts @authority or, if that is NULL, the system's authorities. */
PsTls *ps_tls_new_client(const char *authority, GError **error);
/* For both ends, each of which must have a certificate from the authority. */
PsTls *ps_tls_new_mutual(const PsTlsFiles *files, GError **error);
/* For both ends, each of which proves that it has @secret without sending it. It cannot fail. */
PsTls *ps_tls_new_shared(const char *secret);

void ps_tls_free(PsTls *tls);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsTls, ps_tls_free)

/* Returns: (transfer full): OpenSSL's state for a new connection: a client's, of the server that
 * must prove to be @host, or if that is NULL a server's. */
struct ssl_st *ps_tls_begin(const PsTls *tls, const char *host);

/* Returns: (transfer none): the cause of this thread's last failure in OpenSSL, then forgotten. */
const char *ps_tls_take_failure(void);
