/* Where a cluster keeps each shard's cells and journal, which are in one database, its *copy*.
 * Without a log that is on one node, its *home*. With a log, each of its *replicas* has one.
 * The registry has them all under one key, as GVariant text, and lacks that key while there is
 * nothing to say.
 * Threads: immutable once it is shared, which is by reference. */
#pragma once
#include "storage/shard/ps-shard-set.h"

#define PS_HOMES_KEY "cells/homes"

enum { PS_UNKNOWN_OFFSET = -1 };

typedef struct {
  /* The home. With a log: the replica whose copy is what the run starts from, until it has
   * started; otherwise empty. */
  char *node;
  /* Its id, which is also in the name of the database's folder; a move changes it. It is empty from
   * the loss of the last copy until the shard is given a new one. */
  char *copy;
  /* Plain tables with lower ids had this shard's cells on the node @lost_with, which was removed.
   * That is emptied once none of them is left. */
  guint32 first_table;
  char *lost_with;
  guint64 first_journal; /* likewise for the journals of selector tables */

  /* Counts the times that the copies have been started on the log; 0 without one. */
  guint32 run;
  gint64 origin; /* the offset at which this run begins; PS_UNKNOWN_OFFSET until it is known */
  gboolean starts_empty; /* so that an empty database is a copy as of @origin */
  GStrv replicas;        /* the nodes that have a copy or are getting one; NULL counts as none */
} PsHome;

typedef struct {
  guint n_shards; /* the cluster's, or 0 if there are no homes */
  char *brokers;  /* of the log; empty without one */
  gboolean has_journals;
  PsHome of[PS_MAX_SHARDS];
} PsHomes;

static inline gboolean ps_homes_have_log(const PsHomes *homes) {
  return *homes->brokers != '\0';
}

static inline gboolean ps_home_is_lost(const PsHome *home) {
  return *home->copy == '\0';
}

/* Whether @node is its home, or one of its replicas. */
gboolean ps_home_is_at(const PsHome *home, const char *node);

/* A copy's id says of which *line* it is, which began with an empty copy, and after how many moves.
 * Returns: (transfer full): the id of a copy of @parent, or for NULL of the first of a line. */
char *ps_copy_id_new(const char *parent);
gboolean ps_copy_id_is_valid(const char *id);
/* Whether @id is of @other's line, and from a later move. */
gboolean ps_copy_id_is_later(const char *id, const char *other);

/* @value is that of PS_HOMES_KEY, or NULL for none.
 * Returns: (transfer full): the homes, or NULL if it is damaged. */
PsHomes *ps_homes_parse(GBytes *value);
/* Returns: (transfer full): NULL if there is nothing to say. */
GBytes *ps_homes_to_bytes(const PsHomes *homes);

/* Returns: (transfer full): a draft, for ps_homes_set(). */
PsHomes *ps_homes_copy(const PsHomes *homes);
/* Copies @home. A draft without homes must be given one for every shard. */
void ps_homes_set(PsHomes *draft, guint shard, PsHome home);

void ps_homes_set_brokers(PsHomes *draft, const char *brokers);
/* Makes @node one of @shard's replicas, or none of them. */
void ps_homes_set_replica(PsHomes *draft, guint shard, const char *node, gboolean is_replica);

PsHomes *ps_homes_ref(const PsHomes *homes);
void ps_homes_unref(PsHomes *homes);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsHomes, ps_homes_unref)

/* Gives up the copies on @node. Returns: (transfer full): the homes without them. */
PsHomes *ps_homes_without(const PsHomes *homes, const char *node);

/* Returns: the shards of which @node is the home or a replica. */
PsShardSet ps_homes_at(const PsHomes *homes, const char *node);
/* Returns: the shards that have no copy. */
PsShardSet ps_homes_lost(const PsHomes *homes);
