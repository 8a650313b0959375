/* What protects a server's ports, and the rules for which options go together.
 * Threads: the main thread makes it; it is then immutable. */
#pragma once
#include "server/access/ps-guard.h"
#include "server/access/ps-tls.h"

/* The options of `promsel serve`, as typed; NULL where not given. */
typedef struct {
  PsGuardOptions guard;
  const char *tls_cert, *tls_key, *hbase_client_ca, *cluster_key, *cluster_ca; /* paths */
  gboolean is_member, is_insecure;
} PsProtectionOptions;

typedef struct {
  PsGuard *guard;
  PsTls *http_tls, *thrift_tls, *member_tls; /* NULL for none */
  gboolean exposes_tokens;                   /* they cross a network unencrypted */
} PsProtection;

/* Fills the zeroed @protection; clear it whether or not that succeeds. Options that would leave a
 * port open by mistake are PS_ERROR_USAGE, like every other failure. */
gboolean ps_protection_load(PsProtection *protection, const PsProtectionOptions *options,
                            GError **error);
void ps_protection_clear(PsProtection *protection);
