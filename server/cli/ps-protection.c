#include "server/cli/ps-protection.h"

#include "server/access/ps-secret.h"
#include "server/net/ps-listen.h"

static gboolean check_tls(const PsProtectionOptions *options, GError **error) {
  if ((options->tls_cert == NULL) != (options->tls_key == NULL))
    return ps_fail(error, PS_ERROR_USAGE, "--tls-cert and --tls-key go together; give both");
  if (options->tls_cert == NULL &&
      (options->hbase_client_ca != NULL || options->cluster_ca != NULL))
    return ps_fail(error, PS_ERROR_USAGE, "--%s needs TLS; add --tls-cert and --tls-key",
                   options->cluster_ca != NULL ? "cluster-ca" : "hbase-client-ca");
  return TRUE;
}

/* Either path may be NULL. */
static gboolean have_same_text(const char *path, const char *other_path) {
  g_autofree char *text = NULL, *other_text = NULL;
  return path != NULL && other_path != NULL && g_file_get_contents(path, &text, NULL, NULL) &&
         g_file_get_contents(other_path, &other_text, NULL, NULL) && g_str_equal(text, other_text);
}

static gboolean check_node_port(const PsProtectionOptions *options, GError **error) {
  if (have_same_text(options->cluster_ca, options->hbase_client_ca))
    return ps_fail(error, PS_ERROR_USAGE,
                   "--cluster-ca is also --hbase-client-ca, so every HBase client could pass for a "
                   "member; use two authorities, or --cluster-key");
  if (options->cluster_key != NULL && options->cluster_ca != NULL)
    return ps_fail(
        error, PS_ERROR_USAGE,
        "--cluster-key and --cluster-ca both say how members know one another; give one");
  gboolean is_wanted = options->guard.tokens != NULL || options->guard.hbase_allow != NULL ||
                       options->tls_cert != NULL;
  return !options->is_member || !is_wanted || options->cluster_key != NULL ||
         options->cluster_ca != NULL ||
         ps_fail(error, PS_ERROR_USAGE,
                 "the port for other members would be a way around the clients' protection; give "
                 "every member the same --cluster-key FILE, or --cluster-ca FILE");
}

/* Tokens close the HBase ports too, and bring the node port's protection with them. */
static gboolean check_exposure(const PsProtectionOptions *options, GError **error) {
  return options->guard.tokens != NULL || options->is_insecure ||
         ps_listen_is_loopback(options->guard.listen) ||
         ps_fail(error, PS_ERROR_USAGE,
                 "--listen %s lets other machines read and drop every table; add --tokens FILE%s, "
                 "with --hbase-allow or --hbase-client-ca for HBase's clients, or add --insecure "
                 "if all who can reach the ports are trusted",
                 options->guard.listen, options->is_member ? " and --cluster-key FILE" : "");
}

/* HTTP has settings of its own, so that no browser is asked for a certificate. */
static gboolean load_clients_tls(PsProtection *protection, const PsProtectionOptions *options,
                                 GError **error) {
  if (options->tls_cert == NULL) return TRUE;
  PsTlsFiles files = {options->tls_cert, options->tls_key, NULL};
  if ((protection->http_tls = ps_tls_new_server(&files, error)) == NULL) return FALSE;
  files.authority = options->hbase_client_ca;
  return (protection->thrift_tls = ps_tls_new_server(&files, error)) != NULL;
}

static gboolean load_members_tls(PsProtection *protection, const PsProtectionOptions *options,
                                 GError **error) {
  if (options->cluster_ca != NULL) {
    PsTlsFiles files = {options->tls_cert, options->tls_key, options->cluster_ca};
    return (protection->member_tls = ps_tls_new_mutual(&files, error)) != NULL;
  }
  if (options->cluster_key == NULL) return TRUE;
  g_autofree char *secret = ps_secret_read("cluster-key", options->cluster_key, error);
  if (secret != NULL) protection->member_tls = ps_tls_new_shared(secret);
  return secret != NULL;
}

gboolean ps_protection_load(PsProtection *protection, const PsProtectionOptions *options,
                            GError **error) {
  protection->exposes_tokens = options->guard.tokens != NULL && options->tls_cert == NULL &&
                               !ps_listen_is_loopback(options->guard.listen);
  return check_tls(options, error) && check_node_port(options, error) &&
         check_exposure(options, error) &&
         (protection->guard = ps_guard_new(&options->guard, error)) != NULL &&
         load_clients_tls(protection, options, error) &&
         load_members_tls(protection, options, error);
}

void ps_protection_clear(PsProtection *protection) {
  g_clear_pointer(&protection->guard, ps_guard_free);
  g_clear_pointer(&protection->http_tls, ps_tls_free);
  g_clear_pointer(&protection->thrift_tls, ps_tls_free);
  g_clear_pointer(&protection->member_tls, ps_tls_free);
}
