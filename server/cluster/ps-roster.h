/* A cluster's settings and members at one moment, and how they are spelled in etcd: as GVariant
 * text, so that etcdctl shows them readably.
 * Threads: a roster is immutable and shared by reference; the rest is plain data. */
#pragma once
#include "storage/shard/ps-shard-set.h"
#include "storage/value/ps-error.h"

enum {
  PS_CLUSTER_FORMAT = 1,
  PS_MAX_NODES = 1024,
  PS_MAX_REPLICAS = 7,
  PS_VERSIONS_PHRASE_BYTES = 512,
  PS_DEFAULT_FAN_OUT = 16,
  PS_DEFAULT_MEMBER_LEASE_S = 5,
  PS_DEFAULT_REPAIR_AFTER_S = 60,
};

/* In the registry: every node that has joined and not been removed, running or not. */
#define PS_NODES_KEY "cluster/nodes"

typedef struct {
  char *id; /* a UUID */
  guint n_shards, n_replicas;
  guint fan_out;        /* the most members that one calls for a query; 2 at least */
  guint lease_s;        /* a member that is silent this long is down; 2 at least */
  guint repair_after_s; /* the shards of a node that is down this long are copied to others */
} PsClusterSettings;

typedef enum { PS_ROLE_NODE = 1, PS_ROLE_COORDINATOR = 2, PS_ROLE_BOTH = 3 } PsClusterRole;

/* How a replica stands with its shard's log. The numbers are in etcd. */
typedef enum {
  PS_COPY_ABSENT, /* the node has none that it can use */
  PS_COPY_CATCHING_UP,
  PS_COPY_FOLLOWING,
  PS_COPY_CUT_OFF, /* from Kafka */
  PS_COPY_NO_TOPIC,
  PS_COPY_OUTRUN,       /* the log has been trimmed past it */
  PS_COPY_LOG_LOST,     /* the log is not the one that it has applied */
  PS_COPY_CONTRADICTED, /* another replica says that */
  PS_COPY_BROKEN,       /* it cannot apply the next record */
} PsCopyState;

/* Whether it follows the log or, given time and Kafka, will. */
static inline gboolean ps_copy_is_sound(PsCopyState state) {
  return state == PS_COPY_CATCHING_UP || state == PS_COPY_FOLLOWING || state == PS_COPY_CUT_OFF;
}

/* It stays the same while all is well, so that writes cause no traffic in etcd. */
typedef struct {
  guint32 shard, run;
  PsCopyState state;
  gint64 offset; /* of its next record; 0 while it is sound */
  guint64 lag;   /* the records that have waited a second or more */
  /* The last survey that it has ended. The other two are 0 if it missed that. */
  guint64 survey, digest;
  gint64 survey_offset;
} PsReplicaReport;

/* What a running member says of itself. */
typedef struct {
  PsClusterRole role;
  char *address;        /* HOST:PORT, for other members */
  char *client_address; /* of its Selector port, for people */
  guint64 directory;    /* as by ps_gate_identify() */
  /* The shards of which it has every current version, and every older file that a running node can
   * give it. A load waits until it has the new version too. */
  PsShardSet serving;
  guint64 generation; /* of the registry, that it has seen */
  /* No file that was in use at this generation or later may be removed: the member's running
   * queries, scanners and loads may need it. */
  guint64 floor;
  guint64 n_bytes[PS_MAX_SHARDS];         /* of segments, on its disk */
  guint32 n_missing_files[PS_MAX_SHARDS]; /* that it has yet to copy, or to copy anew */
  PsShardSet damaged;      /* in which it has found a file damaged, and not yet replaced it */
  PsShardSet broken_cells; /* of which it is the home, and whose copy it cannot open */
  char lost[PS_VERSIONS_PHRASE_BYTES]; /* the versions with files that no running node has */
  GArray *copies; /* PsReplicaReport; immutable and shared by reference; NULL without a log */
} PsMemberReport;

typedef struct {
  char *name;
  /* From PS_NODES_KEY. A coordinator is never listed there, and a node soon after it first starts.
   */
  gboolean is_listed;
  gboolean is_draining;
  char *address;        /* where it was last; its report's while it is up */
  PsShardSet assigned;  /* that it should hold. It goes on serving others until their nodes do */
  char *listed_address; /* as stored, which may be behind */
  /* If it was removed while running: its lease then. It is listed, draining, until that ends. */
  gint64 removed_lease;
  /* From its leased key; all zero while it is down. */
  gint64 lease;
  gint64 report_revision;
  PsMemberReport report;
} PsMember;

typedef struct {
  PsClusterSettings settings;
  guint64 generation;
  gint64 lock_revision, lock_lease; /* 0 while the lock is free */
  GPtrArray *members;               /* PsMember, by name */
} PsRoster;

static inline gboolean ps_member_is_up(const PsMember *member) {
  return member->lease != 0;
}

static inline const PsMember *ps_roster_member(const PsRoster *roster, guint index) {
  return roster->members->pdata[index];
}

/* Whether it is up, in a role that holds shards. */
static inline gboolean ps_member_is_running_node(const PsMember *member) {
  return ps_member_is_up(member) && (member->report.role & PS_ROLE_NODE) != 0;
}

/* Returns: (transfer none): "node", "coordinator" or "both". */
const char *ps_cluster_role_name(PsClusterRole role);

PsRoster *ps_roster_ref(const PsRoster *roster);
void ps_roster_unref(PsRoster *roster);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsRoster, ps_roster_unref)

/* Returns: (transfer none): NULL if there is none. */
const PsMember *ps_roster_find(const PsRoster *roster, const char *name);

/* A name has 1 to 100 ASCII letters, digits and ".-_:[]". Anything else is PS_ERROR_USAGE. */
gboolean ps_member_name_check(const char *name, GError **error);

/* Returns: (transfer full): the value of a member's key. Equal reports give equal bytes. */
GBytes *ps_member_report_to_bytes(const PsMemberReport *report, guint n_shards);
