/* This process as a member of a cluster: its lease, the registry in etcd, the port on which members
 * call one another, and the shards that it holds.
 * Threads: any, once it has started. It has threads of its own. */
#pragma once
#include "server/access/ps-tls.h"
#include "server/cluster/ps-errand.h"
#include "server/cluster/ps-roster.h"
#include "storage/catalog/ps-catalog.h"

typedef struct {
  const char *etcd; /* "URL,..."; NULL for no cluster */
  PsClusterRole role;
  const char *name;      /* NULL for the directory's own or, in a new one, HOST:SELECTOR_PORT */
  const char *listen;    /* a name or an address */
  guint16 port;          /* for other members; 0 for any free one */
  const char *advertise; /* HOST or HOST:PORT, by which they reach it; NULL for @listen's */
  const char *kafka;     /* "HOST:PORT,..."; NULL for the brokers that etcd names, if any */
  GStrv kafka_security;  /* from ps_kafka_read_security(), or NULL */
  PsTlsFiles etcd_tls;
  const PsTls *tls; /* between members; NULL for none */
} PsClusterOptions;

typedef struct PsCluster PsCluster;

/* Reads the cluster from etcd, and opens or creates the member's store in @directory. A directory
 * of another cluster, or of none, is refused. An etcd that cannot be reached is PS_ERROR_TIMEOUT,
 * and one without a cluster PS_ERROR_NOT_FOUND. Nothing runs yet. Returns: (transfer full): the
 * member, or NULL. */
PsCluster *ps_cluster_open(const PsClusterOptions *options, const char *directory,
                           gsize cache_bytes, GError **error);

/* Joins, and starts to answer other members. @catalog is over this member's registry, and must last
 * until ps_cluster_stop(). A name that a running member has is PS_ERROR_REFUSED. */
gboolean ps_cluster_start(PsCluster *cluster, PsCatalog *catalog, guint16 selector_port,
                          GError **error);

/* Leaves the cluster, and waits for the calls of other members. It may not have started. */
void ps_cluster_stop(PsCluster *cluster);
void ps_cluster_free(PsCluster *cluster);

/* These return (transfer none). */
PsStore *ps_cluster_store(PsCluster *cluster);
PsRegistry *ps_cluster_registry(PsCluster *cluster);
const PsClusterOptions *ps_cluster_options(const PsCluster *cluster);
const char *ps_cluster_name(const PsCluster *cluster);

/* Returns: (transfer full): the latest that this member has seen. */
PsRoster *ps_cluster_roster(PsCluster *cluster);

/* Catches up with etcd now, for a caller that has reason to think that it is behind. */
gboolean ps_cluster_refresh(PsCluster *cluster, GError **error);

/* Whether the registry here has every change that has ended anywhere. Ask before reading it. If the
 * lease has only just lapsed, as after a pause, this waits a moment for it to be renewed. */
gboolean ps_cluster_is_confirmed(PsCluster *cluster);

/* The same without waiting, for metrics. */
gboolean ps_cluster_is_in_touch(const PsCluster *cluster);

/* Fails, with PS_ERROR_UNAVAILABLE and the reason, while this node is catching up. It never waits.
 */
gboolean ps_cluster_check_ready(PsCluster *cluster, GError **error);

/* Has the status say that this node cannot open its plain tables' rows in @shards. */
void ps_cluster_report_broken_cells(PsCluster *cluster, PsShardSet shards);

/* Has it say how this node's replicas do. @copies has PsCopyReports, and is not changed again. */
void ps_cluster_report_copies(PsCluster *cluster, GArray *copies);

/* Calls between members. Each is a method of thrift/node.thrift. */

/* Has @serve answer @method, a static string, for other members. Call it before starting. */
void ps_cluster_offer(PsCluster *cluster, const char *method, PsServeFunc serve, gpointer data);
/* The same for an errand's method. */
void ps_cluster_offer_errand(PsCluster *cluster, const char *method, PsServeFunc serve,
                             gpointer data);

typedef struct {
  const PsMember *member; /* it may be this one, which is then called without a socket */
  const char *method;
  const GString *question;
  /* Set by the call: one or the other. */
  GBytes *reply;
  GError *error; /* the member's own, with its domain; or PS_ERROR_UNAVAILABLE */
  /* The question went out and no answer came, so the member may have acted on it. */
  gboolean is_in_doubt;
} PsMemberCall;

void ps_member_call_clear(PsMemberCall *call);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PsMemberCall, ps_member_call_clear)

/* Makes all of @calls at once, each no more than once, and waits for them. A call may take any
 * time, and is given up once its member has been silent to pings for a lease's length. */
void ps_cluster_call(PsCluster *cluster, PsMemberCall *calls, guint n_calls);

/* Has @errand done once for each of its shards, by whichever replica answers. */
gboolean ps_cluster_run(PsCluster *cluster, PsErrand *errand, GError **error);

/* Has @tend called on the thread that copies shards: soon after every change in etcd, and about
 * once a second. It may take long, but not once @is_stopping is set. Call it before starting. */
typedef void (*PsTendFunc)(const PsRoster *roster, const _Atomic gboolean *is_stopping,
                           gpointer data);
void ps_cluster_add_chore(PsCluster *cluster, PsTendFunc tend, gpointer data);

/* Loads. */

/* Must succeed before this process takes a serial. Needs the registry's lock. */
gboolean ps_cluster_begin_era(PsCluster *cluster, GError **error);

/* Keeps the files of loads that begin from now on, until the result is given back. */
guint64 ps_cluster_pin(PsCluster *cluster);
void ps_cluster_unpin(PsCluster *cluster, guint64 pin);

/* Has every running node of @shard copy segment @id from @paths. */
gboolean ps_cluster_spread(PsCluster *cluster, guint shard, guint64 id,
                           const char *const paths[PS_N_FAMILIES], GError **error);

/* Must succeed before this node stores any file of load @serial. */
gboolean ps_cluster_expect_files(PsCluster *cluster, guint64 serial, GError **error);

/* Unless segment @id is here, copies it from whichever running node has a sound copy. */
gboolean ps_cluster_obtain(PsCluster *cluster, guint shard, guint64 id, GError **error);

/* Has every running node copy what it lacks of @version. Fails unless each shard then has a node
 * with all of it. If the registry is locked, that holds until after the next write.
 * Sets @n_bytes to the size of one copy. */
gboolean ps_cluster_secure(PsCluster *cluster, const PsVersion *version, guint64 *n_bytes,
                           GError **error);
