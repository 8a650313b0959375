/* The field ids of thrift/node.thrift, and what both ends of a call share. Private to this folder.
 */
#pragma once
#include "server/cluster/ps-errand.h"

/* Raised whenever a question or an answer is laid out differently. */
enum { PS_NODE_PROTOCOL = 2 };
enum { PS_NODE_MAX_MESSAGE_BYTES = (1 << 30) - 1, PS_NODE_ENVELOPE_BYTES = 1 << 20 };

enum { PS_NODE_CALL_FIELD = 1, PS_NODE_FAILURE_FIELD = 1 };
enum {
  PS_CALL_PROTOCOL = 1,
  PS_CALL_CLUSTER,
  PS_CALL_MEMBER,
  PS_CALL_QUESTION,
  PS_CALL_VERSION,
  PS_CALL_MANIFEST,
  PS_CALL_SHARDS,
  PS_CALL_TIMEOUT_MS,
  PS_CALL_ROUTE,
  PS_CALL_POSITIONS,
};
enum { PS_LEG_NODE = 1, PS_LEG_SHARDS };
enum { PS_REPLY_ANSWER = 1, PS_REPLY_NODES, PS_REPLY_LEVELS, PS_REPLY_RETRIES, PS_REPLY_BYTES };
enum { PS_FAILURE_DOMAIN = 1, PS_FAILURE_CODE, PS_FAILURE_MESSAGE };

/* The domain of the failure of a call that has reached somebody else. */
#define PS_WRONG_MEMBER "promsel-wrong-member"

typedef struct {
  const char *node;
  PsShardSet shards;
} PsLeg;

/* It borrows all it holds. */
struct PsRoute {
  const PsLeg *legs;
  guint n_legs;
};
