/* Who may do what on the clients' ports. docs/access.md has the rules.
 * Threads: a guard is immutable. A caller belongs to its connection or request. */
#pragma once
#include "storage/value/ps-error.h"

/* Each includes those before it. */
typedef enum { PS_LEVEL_NONE, PS_LEVEL_READ, PS_LEVEL_WRITE, PS_LEVEL_ADMIN } PsLevel;

const char *ps_level_name(PsLevel level);

typedef struct PsGuard PsGuard;

/* The options of `promsel serve`, as typed; NULL where not given. */
typedef struct {
  const char *tokens; /* a path */
  const char *hbase_allow, *hbase_level, *allow_host;
  gboolean wants_hbase_certificates;
  const char *listen, *advertise; /* also names of this server */
} PsGuardOptions;

/* Every failure is PS_ERROR_USAGE. Returns: (transfer full): the guard, or NULL. */
PsGuard *ps_guard_new(const PsGuardOptions *options, GError **error);
void ps_guard_free(PsGuard *guard);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsGuard, ps_guard_free)

/* From here on, a NULL guard or caller stands for one that may do anything. Every refusal is
 * PS_ERROR_REFUSED. */
gboolean ps_guard_has_tokens(const PsGuard *guard);

/* Refuses the Host @header (nullable) if it has a name that another site may have pointed here. */
gboolean ps_guard_check_host(const PsGuard *guard, const char *header, GError **error);

/* What is known of a client. */
typedef struct {
  const PsGuard *guard;
  PsLevel token_level;
  gboolean has_wrong_token;
  gboolean is_listed;    /* its address is in --hbase-allow */
  gboolean is_certified; /* by --hbase-client-ca */
} PsCaller;

/* The client at the other end of @socket, before it has shown a token or a certificate. */
PsCaller ps_caller_at(const PsGuard *guard, int socket);

/* Replaces any earlier token. It takes as long whichever token matches, and however nearly. */
void ps_caller_show_token(PsCaller *caller, const char *token);
/* The same for the value of an Authorization header, or NULL. */
void ps_caller_show_header(PsCaller *caller, const char *authorization);

/* What it may do over HTTP and in the Selector service. */
PsLevel ps_caller_level(const PsCaller *caller);
/* @action names what was asked, for the message. */
gboolean ps_caller_check(const PsCaller *caller, PsLevel needed, const char *action,
                         GError **error);

/* The same in HBase's services. */
PsLevel ps_caller_hbase_level(const PsCaller *caller);
gboolean ps_caller_check_hbase(const PsCaller *caller, PsLevel needed, const char *action,
                               GError **error);
