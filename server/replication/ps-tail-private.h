/* What a tail's thread shares with its callers. Private to this folder. */
#pragma once
#include "server/replication/ps-digest.h"
#include "server/replication/ps-log-record.h"
#include "server/replication/ps-tail.h"

enum { PS_REMEMBERED_CHAINS = 1024 };

/* A caller that has written a record, and awaits its outcome. */
typedef struct {
  guint64 checksum;
  gboolean is_applied;
  GString *outcome; /* nullable */
  GError *refusal;
} PsTailWaiter;

struct PsTail {
  PsShardLog methods;
  PsLog *log;
  PsCells *cells;
  guint shard;
  guint64 line;
  PsKafkaFollower *follower;
  GThread *thread;

  /* The thread's: the chain at each of the latest offsets, from @first_chain on. */
  guint64 chains[PS_REMEMBERED_CHAINS];
  gint64 first_chain;

  GMutex lock; /* the rest, which only the thread changes, down to the blank line */
  GCond changed;
  PsLogPosition position;
  PsCopyState state;
  GError *trouble;  /* why the state is neither of the two good ones, or NULL */
  gint64 old_end;   /* the log's, a second or more ago */
  PsDigest *digest; /* nullable; as of the position's survey */
  gint64 digest_offset;

  GPtrArray *waiters;
  gboolean is_contradicted;
  _Atomic gboolean is_stopping;
};

/* In ps-tail-thread.c. @data is the tail. */
gpointer ps_tail_run(gpointer data);
