#include "server/access/ps-guard.h"

#include <gio/gio.h>
#include <openssl/crypto.h>
#include <sys/socket.h>

#include "server/access/ps-secret.h"

typedef struct {
  guint8 digest[PS_SECRET_DIGEST_BYTES]; /* of one length, so that comparing tells none */
  PsLevel level;
} Token;

struct PsGuard {
  GArray *tokens;
  GPtrArray *networks; /* GInetAddressMask */
  gboolean wants_certificates;
  PsLevel hbase_level; /* of the clients that those two admit */
  GHashTable *hosts;   /* names, or "*" */
};

const char *ps_level_name(PsLevel level) {
  static const char *const names[] = {"none", "read", "write", "admin"};
  return names[level];
}

static PsLevel level_named(const char *name) {
  PsLevel level = PS_LEVEL_ADMIN;
  while (level > PS_LEVEL_NONE && !g_str_equal(name, ps_level_name(level))) level--;
  return level;
}

static PsLevel level_of_token(const PsGuard *guard, const char *secret) {
  guint8 digest[PS_SECRET_DIGEST_BYTES];
  ps_secret_digest(secret, digest);
  guint level = PS_LEVEL_NONE;
  for (guint i = 0; i < guard->tokens->len; i++) {
    const Token *token = &g_array_index(guard->tokens, Token, i);
    level |= token->level * (CRYPTO_memcmp(token->digest, digest, sizeof digest) == 0);
  }
  return (PsLevel)level;
}

static gboolean add_token(PsGuard *guard, const char *line, GError **error) {
  g_auto(GStrv) words = g_regex_split_simple("\\s+", line, 0, 0);
  Token token = {.level = level_named(words[0])};
  if (token.level == PS_LEVEL_NONE || words[1] == NULL || *words[1] == '#' ||
      (words[2] != NULL && *words[2] != '#'))
    return ps_fail(error, PS_ERROR_USAGE, "write read, write or admin, a space, and the token");
  if (!ps_secret_check(words[1], error)) return FALSE;
  if (level_of_token(guard, words[1]) != PS_LEVEL_NONE)
    return ps_fail(error, PS_ERROR_USAGE, "an earlier line has the same token; remove one");
  ps_secret_digest(words[1], token.digest);
  g_array_append_val(guard->tokens, token);
  return TRUE;
}

static gboolean read_tokens(PsGuard *guard, const char *path, GError **error) {
  g_autofree char *text = ps_secret_read_file("tokens", path, error);
  if (text == NULL) return FALSE;
  g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
  for (guint i = 0; lines[i] != NULL; i++) {
    const char *line = g_strstrip(lines[i]);
    if (*line == '\0' || *line == '#' || add_token(guard, line, error)) continue;
    g_prefix_error(error, "line %u of the file of --tokens: ", i + 1);
    return FALSE;
  }
  return guard->tokens->len > 0 ||
         ps_fail(error, PS_ERROR_USAGE,
                 "the file of --tokens has none; add a line such as \"admin TOKEN\"");
}

/* An empty list has one empty item, so that it is refused like any other. */
static GStrv split_list(const char *list) {
  GStrv items = g_strsplit(*list != '\0' ? list : " ", ",", -1);
  for (char **item = items; *item != NULL; item++) g_strstrip(*item);
  return items;
}

static gboolean read_networks(PsGuard *guard, const char *list, GError **error) {
  g_auto(GStrv) items = split_list(list);
  for (char **item = items; *item != NULL; item++) {
    GInetAddressMask *network = g_inet_address_mask_new_from_string(*item, NULL);
    if (network == NULL)
      return ps_fail(error, PS_ERROR_USAGE,
                     "--hbase-allow takes addresses and networks such as 10.0.0.7,10.1.0.0/16, "
                     "with zeros past the prefix, not \"%s\"",
                     *item);
    g_ptr_array_add(guard->networks, network);
  }
  return TRUE;
}

/* Returns: (transfer full): the name in HOST[:PORT], in lower case and without a last dot. */
static char *name_in(const char *host) {
  char *name = g_ascii_strdown(host, (gssize)strcspn(host, ":"));
  if (g_str_has_suffix(name, ".")) name[strlen(name) - 1] = '\0';
  return name;
}

static gboolean read_hosts(PsGuard *guard, const char *list, GError **error) {
  g_auto(GStrv) items = split_list(list);
  for (char **item = items; *item != NULL; item++) {
    if (!g_regex_match_simple("^(\\*|[-_.A-Za-z0-9]+)\\z", *item, 0, 0))
      return ps_fail(error, PS_ERROR_USAGE,
                     "--allow-host takes * or names such as sales.example.com, with no scheme or "
                     "port and with commas between them");
    g_hash_table_add(guard->hosts, name_in(*item));
  }
  return TRUE;
}

static gboolean has_hbase_rules(const PsGuard *guard) {
  return guard->networks->len > 0 || guard->wants_certificates;
}

static gboolean read_hbase_level(PsGuard *guard, const char *name, GError **error) {
  if ((guard->hbase_level = level_named(name)) == PS_LEVEL_NONE)
    return ps_fail(error, PS_ERROR_USAGE, "--hbase-level takes read, write or admin, not \"%s\"",
                   name);
  return has_hbase_rules(guard) ||
         ps_fail(error, PS_ERROR_USAGE,
                 "--hbase-level is for the clients that --hbase-allow or --hbase-client-ca admits; "
                 "add one of those");
}

PsGuard *ps_guard_new(const PsGuardOptions *options, GError **error) {
  g_autoptr(PsGuard) guard = g_new(PsGuard, 1);
  *guard = (PsGuard){
      .tokens = g_array_new(FALSE, FALSE, sizeof(Token)),
      .networks = g_ptr_array_new_with_free_func(g_object_unref),
      .wants_certificates = options->wants_hbase_certificates,
      .hbase_level = PS_LEVEL_ADMIN,
      .hosts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
  };
  const char *own_names[] = {g_get_host_name(), options->listen, options->advertise};
  for (gsize i = 0; i < G_N_ELEMENTS(own_names); i++)
    if (own_names[i] != NULL && *own_names[i] != '*')
      g_hash_table_add(guard->hosts, name_in(own_names[i]));
  if ((options->tokens != NULL && !read_tokens(guard, options->tokens, error)) ||
      (options->hbase_allow != NULL && !read_networks(guard, options->hbase_allow, error)) ||
      (options->hbase_level != NULL && !read_hbase_level(guard, options->hbase_level, error)) ||
      (options->allow_host != NULL && !read_hosts(guard, options->allow_host, error)))
    return NULL;
  return g_steal_pointer(&guard);
}

void ps_guard_free(PsGuard *guard) {
  g_array_unref(guard->tokens);
  g_ptr_array_unref(guard->networks);
  g_hash_table_unref(guard->hosts);
  g_free(guard);
}

gboolean ps_guard_has_tokens(const PsGuard *guard) {
  return guard != NULL && guard->tokens->len > 0;
}

/* A site can point its own name at this machine, and its page is then of the server's origin. That
 * takes a name in the public DNS, which has a dot; and it gets the page no token. */
gboolean ps_guard_check_host(const PsGuard *guard, const char *header, GError **error) {
  if (guard == NULL || header == NULL || *header == '[' || ps_guard_has_tokens(guard)) return TRUE;
  g_autofree char *name = name_in(header);
  return strcspn(header, ".") >= strcspn(header, ":") || g_hostname_is_ip_address(name) ||
         g_str_equal(name, "localhost") || g_str_has_suffix(name, ".localhost") ||
         g_hash_table_contains(guard->hosts, name) || g_hash_table_contains(guard->hosts, "*") ||
         ps_fail(error, PS_ERROR_REFUSED,
                 "this server is not known as %.200s; if that is its name or its proxy's, start it "
                 "with that name in --allow-host",
                 name);
}

/* GIO gives an IPv4 client of an IPv6 socket its IPv4 address. */
static gboolean is_listed(const PsGuard *guard, int socket) {
  struct sockaddr_storage native;
  socklen_t length = sizeof native;
  if (getpeername(socket, (struct sockaddr *)&native, &length) != 0) return FALSE;
  g_autoptr(GSocketAddress) peer = g_socket_address_new_from_native(&native, length);
  if (!G_IS_INET_SOCKET_ADDRESS(peer)) return FALSE;
  GInetAddress *address = g_inet_socket_address_get_address(G_INET_SOCKET_ADDRESS(peer));
  for (guint i = 0; i < guard->networks->len; i++)
    if (g_inet_address_mask_matches(guard->networks->pdata[i], address)) return TRUE;
  return FALSE;
}

PsCaller ps_caller_at(const PsGuard *guard, int socket) {
  return (PsCaller){
      guard, .is_listed = guard != NULL && guard->networks->len > 0 && is_listed(guard, socket)};
}

void ps_caller_show_token(PsCaller *caller, const char *token) {
  if (caller == NULL || !ps_guard_has_tokens(caller->guard)) return;
  caller->token_level = level_of_token(caller->guard, token);
  caller->has_wrong_token = caller->token_level == PS_LEVEL_NONE;
}

void ps_caller_show_header(PsCaller *caller, const char *authorization) {
  static const char scheme[] = "Bearer ";
  caller->token_level = PS_LEVEL_NONE;
  caller->has_wrong_token = FALSE;
  if (authorization == NULL || g_ascii_strncasecmp(authorization, scheme, strlen(scheme)) != 0)
    return;
  const char *token = authorization + strlen(scheme);
  ps_caller_show_token(caller, token + strspn(token, " "));
}

PsLevel ps_caller_level(const PsCaller *caller) {
  return caller != NULL && ps_guard_has_tokens(caller->guard) ? caller->token_level
                                                              : PS_LEVEL_ADMIN;
}

gboolean ps_caller_check(const PsCaller *caller, PsLevel needed, const char *action,
                         GError **error) {
  PsLevel level = ps_caller_level(caller);
  if (level >= needed) return TRUE;
  if (level > PS_LEVEL_NONE)
    return ps_fail(error, PS_ERROR_REFUSED,
                   "%s needs the %s level, and this token has only %s; use another", action,
                   ps_level_name(needed), ps_level_name(level));
  if (caller->has_wrong_token)
    return ps_fail(error, PS_ERROR_REFUSED,
                   "this server does not know that token; use one from its --tokens file");
  return ps_fail(error, PS_ERROR_REFUSED,
                 "this server needs a token; give promsel --token-file or PROMSEL_TOKEN, send the "
                 "header \"Authorization: Bearer TOKEN\", or in Thrift call authenticate first");
}

PsLevel ps_caller_hbase_level(const PsCaller *caller) {
  if (caller == NULL || caller->guard == NULL || !has_hbase_rules(caller->guard))
    return ps_caller_level(caller);
  const PsGuard *guard = caller->guard;
  gboolean is_admitted = (guard->networks->len == 0 || caller->is_listed) &&
                         (!guard->wants_certificates || caller->is_certified);
  return is_admitted ? MAX(guard->hbase_level, caller->token_level) : caller->token_level;
}

gboolean ps_caller_check_hbase(const PsCaller *caller, PsLevel needed, const char *action,
                               GError **error) {
  PsLevel level = ps_caller_hbase_level(caller);
  if (level >= needed) return TRUE;
  if (level > PS_LEVEL_NONE)
    return ps_fail(error, PS_ERROR_REFUSED,
                   "%s needs the %s level, and this client has only %s; raise the server's "
                   "--hbase-level, or use another token",
                   action, ps_level_name(needed), ps_level_name(level));
  if (caller->guard->wants_certificates && !caller->is_certified)
    return ps_fail(error, PS_ERROR_REFUSED,
                   "this client showed no certificate; give it one that the server's "
                   "--hbase-client-ca has signed");
  return ps_fail(error, PS_ERROR_REFUSED,
                 "this client is not admitted; add its address to the server's --hbase-allow");
}
