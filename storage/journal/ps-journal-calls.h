/* What can be asked of the journals, for one table.
 *
 * An entry is one request's changes to one shard. Its *position* is a time in microseconds: when it
 * was written, or just after the shard's clock if that is later. So positions ascend, and one time
 * that has been *sealed* divides every shard's writes into before and after, whatever clocks say.
 * Threads: any. */
#pragma once
#include "storage/journal/ps-journals.h"
#include "storage/journal/ps-row.h"

typedef struct {
  gint64 last_us;    /* the last entry's position; 0 if there has been none */
  gint64 clock_us;   /* later entries come after this */
  gint64 trimmed_us; /* the position of the last entry that has been removed */
  guint64 weight;    /* of all entries ever; about the memory that replaying them takes */
  guint64 purge;     /* the serial of the last purge whose records were taken out */
  gint64 purge_us;   /* up to where */
  gint64 fence_us;   /* a write must have been checked against an edition folded this far */
} PsJournalHead;

/* Fills @heads and, unless it is NULL, @weights with that of the entries after @since_us. Both go
 * by shard. */
gboolean ps_journals_read_heads(PsJournals *journals, guint64 table, PsShardSet shards,
                                PsFreshness freshness, gint64 since_us, PsJournalHead *heads,
                                guint64 *weights, GError **error);

enum { PS_CHANGE_WEIGHT = 96 }; /* beside its bytes */

/* The latest of all shards' heads, as to each time. */
gboolean ps_journals_read_latest(PsJournals *journals, guint n_shards, guint64 table,
                                 PsJournalHead *latest, GError **error);

/* An entry is this, and then its changes. */
typedef struct {
  gint64 position_us;
  guint64 weight; /* of the entries up to it */
} PsEntryHead;

/* Returns: (transfer full): the first few entries in (@after_us, @until_us], for
 * ps_entries_take(), or none if there are none; NULL on failure. Sets @head. The shard's clock must
 * have reached @until_us. */
GBytes *ps_journals_read_entries(PsJournals *journals, guint64 table, guint shard, gint64 after_us,
                                 gint64 until_us, PsJournalHead *head, GError **error);

/* Returns: FALSE at the end, or with @entries failed. */
gboolean ps_entries_take(PsReader *entries, PsEntryHead *head, PsReader *changes);

/* By which a request is known again, for a day at least. */
typedef struct {
  guint64 id[2];
  guint64 content;
} PsRequestMark;

typedef struct {
  guint64 table;
  gint64 after_us;  /* the entry that must still be the last */
  gint64 folded_us; /* of the edition that it was checked against */
  PsRequestMark request;
  const GString *changes;
  guint32 more_weight; /* beside their bytes */
  GString *report; /* for the request's sender. If it is a repeat, the first one's replaces it */
} PsAppend;

/* The numbers are in outcomes. */
typedef enum {
  PS_APPENDED = 1,
  PS_REPEATED = 2,
  PS_OVERTAKEN = 3,  /* by another entry */
  PS_MISMARKED = 4,  /* its id has been used for other content */
  PS_FENCED_OFF = 5, /* its edition is older than the fence */
} PsAppendVerdict;

/* It is not yet synced. */
gboolean ps_journals_append(PsJournals *journals, guint shard, const PsAppend *append,
                            PsAppendVerdict *verdict, GError **error);

/* The rest act on every shard, and sync. */

/* Sets @sealed_us to a time, later than @least_us, that every write acknowledged so far is at or
 * before, and every write that begins from now on is after. If it @fences, those must
 * also be checked against an edition that is folded up to it. */
gboolean ps_journals_seal(PsJournals *journals, guint n_shards, guint64 table, gint64 least_us,
                          gboolean fences, gint64 *sealed_us, GError **error);

/* Notes which of @shard's records purge @serial is about to remove. Nothing is removed yet. */
gboolean ps_journals_condemn(PsJournals *journals, guint shard, guint64 table, guint64 serial,
                             const PsRecordHash *records, gsize n_records, GError **error);

/* Removes the entries up to @until_us, and from those up to @purge_us the changes to the records
 * that purge @purge condemned. */
gboolean ps_journals_trim(PsJournals *journals, guint n_shards, guint64 table, gint64 until_us,
                          guint64 purge, gint64 purge_us, GError **error);

gboolean ps_journals_drop(PsJournals *journals, guint n_shards, guint64 table, GError **error);

/* Returns: (transfer full): the set of the ids, as by GSIZE_TO_POINTER(), of the tables that have
 * a journal; or NULL. */
GHashTable *ps_journals_list_tables(PsJournals *journals, guint n_shards, GError **error);
