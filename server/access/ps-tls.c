#include "server/access/ps-tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "server/access/ps-secret.h"

#define SHARED_KEY_NAME "promsel member"

struct PsTls {
  SSL_CTX *context;
  guint8 shared_key[PS_SECRET_DIGEST_BYTES];
};

const char *ps_tls_take_failure(void) {
  unsigned long code = ERR_peek_error();
  const char *reason =
      ERR_SYSTEM_ERROR(code) ? g_strerror(ERR_GET_REASON(code)) : ERR_reason_error_string(code);
  ERR_clear_error();
  return reason != NULL ? reason : "no reason is given";
}

/* Nothing is resumed, so nothing arrives on an idle connection but its end. Messages say how long
 * they are, so one that is cut short is noticed without TLS's help. */
static PsTls *tls_new(void) {
  PsTls *tls = g_new0(PsTls, 1);
  SSL_CTX *context = tls->context = SSL_CTX_new(TLS_method());
  if (context == NULL) g_error("cannot start OpenSSL: %s", ps_tls_take_failure());
  SSL_CTX_set_app_data(context, tls);
  if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION)
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_options(context,
                      SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET | SSL_OP_IGNORE_UNEXPECTED_EOF);
  SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                SSL_MODE_RELEASE_BUFFERS);
  SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context, 0);
  SSL_CTX_set_default_passwd_cb_userdata(context, ""); /* or it would ask at the terminal */
  return tls;
}

void ps_tls_free(PsTls *tls) {
  SSL_CTX_free(tls->context);
  g_free(tls);
}

static gboolean fail_to_load(const char *path, const char *wanted, GError **error) {
  g_autofree char *name = ps_secret_hide_in_path(path);
  return ps_fail(error, PS_ERROR_USAGE, "cannot use %s (%s); give a PEM file with %s", name,
                 ps_tls_take_failure(), wanted);
}

static gboolean show(const PsTls *tls, const PsTlsFiles *files, GError **error) {
  if (SSL_CTX_use_certificate_chain_file(tls->context, files->certificate) != 1)
    return fail_to_load(files->certificate, "a certificate, and then its chain", error);
  return (SSL_CTX_use_PrivateKey_file(tls->context, files->key, SSL_FILETYPE_PEM) == 1 &&
          SSL_CTX_check_private_key(tls->context) == 1) ||
         fail_to_load(files->key, "the certificate's key, and no passphrase", error);
}

static gboolean trust(const PsTls *tls, const char *authority, int demands, GError **error) {
  SSL_CTX_set_verify(tls->context, SSL_VERIFY_PEER | demands, NULL);
  if (authority == NULL) SSL_CTX_set_default_verify_paths(tls->context);
  return authority == NULL || SSL_CTX_load_verify_file(tls->context, authority) == 1 ||
         fail_to_load(authority, "the certificates of authorities", error);
}

PsTls *ps_tls_new_server(const PsTlsFiles *files, GError **error) {
  g_autoptr(PsTls) tls = tls_new();
  gboolean is_loaded = show(tls, files, error) &&
                       (files->authority == NULL || trust(tls, files->authority, 0, error));
  return is_loaded ? g_steal_pointer(&tls) : NULL;
}

PsTls *ps_tls_new_client(const char *authority, GError **error) {
  g_autoptr(PsTls) tls = tls_new();
  return trust(tls, authority, 0, error) ? g_steal_pointer(&tls) : NULL;
}

PsTls *ps_tls_new_mutual(const PsTlsFiles *files, GError **error) {
  g_autoptr(PsTls) tls = tls_new();
  gboolean is_loaded = show(tls, files, error) &&
                       trust(tls, files->authority, SSL_VERIFY_FAIL_IF_NO_PEER_CERT, error);
  return is_loaded ? g_steal_pointer(&tls) : NULL;
}

static unsigned find_key(SSL *session, G_GNUC_UNUSED const char *name, unsigned char *key,
                         unsigned capacity) {
  const PsTls *tls = SSL_CTX_get_app_data(SSL_get_SSL_CTX(session));
  if (capacity < sizeof tls->shared_key) return 0;
  memcpy(key, tls->shared_key, sizeof tls->shared_key);
  return sizeof tls->shared_key;
}

static unsigned offer_key(SSL *session, G_GNUC_UNUSED const char *hint, char *name,
                          unsigned name_capacity, unsigned char *key, unsigned capacity) {
  g_strlcpy(name, SHARED_KEY_NAME, name_capacity);
  return find_key(session, name, key, capacity);
}

/* It has no certificate and trusts no authority, so only the key can complete a handshake. */
PsTls *ps_tls_new_shared(const char *secret) {
  PsTls *tls = tls_new();
  ps_secret_digest(secret, tls->shared_key);
  SSL_CTX_set_min_proto_version(tls->context, TLS1_3_VERSION);
  SSL_CTX_set_ciphersuites(tls->context, "TLS_AES_128_GCM_SHA256");
  SSL_CTX_set_psk_server_callback(tls->context, find_key);
  SSL_CTX_set_psk_client_callback(tls->context, offer_key);
  return tls;
}

SSL *ps_tls_begin(const PsTls *tls, const char *host) {
  SSL *session = SSL_new(tls->context);
  if (session == NULL) g_error("cannot start a TLS connection: %s", ps_tls_take_failure());
  if (host == NULL) {
    SSL_set_accept_state(session);
    return session;
  }
  SSL_set_connect_state(session);
  SSL_set_verify(session, SSL_VERIFY_PEER, NULL);
  SSL_set_hostflags(session, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), host) != 1) {
    X509_VERIFY_PARAM_set1_host(SSL_get0_param(session), host, 0);
    SSL_set_tlsext_host_name(session, host);
  }
  return session;
}
