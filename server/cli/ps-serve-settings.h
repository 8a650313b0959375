/* What `promsel serve` was told, on its command line and in its configuration file.
 * Threads: the main thread. */
#pragma once
#include "server/cli/ps-command.h"
#include "server/cli/ps-protection.h"
#include "server/joins/ps-joins.h"
#include "server/thrift/ps-thrift-server.h"
#include "server/watch/ps-event-log.h"

enum { PS_N_HBASE_PORTS = 2 };

typedef struct {
  const char *option; /* its name, without the dashes */
  guint number;       /* 0 for any free one */
  gboolean is_given, is_off;
} PsPortSetting;

typedef struct {
  const char *host;
  PsPortSetting thrift, http, node;
  PsPortSetting hbase[PS_N_HBASE_PORTS]; /* thrift1's, then thrift2's */
  GStrv cors_origins;                    /* nullable */
  GStrv kafka_security;                  /* likewise */
  PsProtection protection;
  gint64 scanner_lease_ms;
  gint64 etcd_wait_ms;
  guint max_pending;
  gint64 slow_query_ms; /* 0 for no log of them */
  PsLogFormat log_format;
  PsJoins *joins;                   /* the views, if any */
  PsCoordinatorOptions coordinator; /* its directory is NULL if a temporary one will do */
  GStringChunk *texts;              /* what the rest points to */
} PsServeSettings;

/* Parses @invocation, as ps_invocation_parse() does, into zeroed @settings. Clear them whether or
 * not it succeeds. */
gboolean ps_serve_settings_read(PsServeSettings *settings, PsInvocation *invocation,
                                GError **error);

void ps_serve_settings_clear(PsServeSettings *settings);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PsServeSettings, ps_serve_settings_clear)
