/* A cluster of one member, put together without etcd, threads or a port. It is the home of every
 * shard of a coordinator's directory, and each call that it makes, to anyone, it serves itself
 * through a tap. Threads: one. */
#pragma once
#include "server/cells/ps-cluster-cells-private.h"
#include "server/cluster/ps-cluster-private.h"
#include "server/cluster/ps-mirror-private.h"
#include "server/service/ps-service.h"
#include "tap.h"

#define LONE_NAME "a"
#define LONE_COPY_ID "0123456789abcdef-00000000-01234567"

typedef struct {
  PsCluster cluster;
  PsClusterCells home;
  Tap *tap;
  /* Private. */
  PsMirror mirror;
  PsStore name_only;
  GPtrArray *offers;
} LoneMember;

/* Borrows both. The cluster's store has only the member's name, until the caller replaces it. */
LoneMember *lone_member_new(PsService *service, Tap *tap);
void lone_member_free(LoneMember *member);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LoneMember, lone_member_free)

void lone_member_offer(LoneMember *member, const char *method, PsServeFunc serve, gpointer data);

/* Returns: whether the call succeeded. */
gboolean lone_member_call(LoneMember *member, const char *method, const GString *question);
