/* The matching records that may make the requested page: their sort keys, and where they are
 * stored. Their columns are read in a second round, once the page is known. Threads: one at a time.
 * It borrows its run. */
#pragma once
#include "compute/result/ps-result.h"
#include "compute/state/ps-run.h"
#include "compute/state/ps-top.h"

enum { PS_MAX_SORT_KEYS = PS_MAX_KEYS + 2 };

typedef struct {
  guint64 segment;
  guint32 shard, position;
  guint32 missing; /* a bit for each key */
  PsDatum keys[PS_MAX_SORT_KEYS];
} PsCandidate;

typedef struct {
  PsRun *run;
  PsTop top; /* of PsCandidate, cut short after the plan's keys */
  gsize most_held;
  PsRows *page; /* owned; set if other nodes have read it */
} PsRecords;

void ps_records_init(PsRecords *records, PsRun *run);
void ps_records_clear(PsRecords *records);

/* Copies @candidate and its texts, if it may make the page. */
void ps_records_offer(PsRecords *records, const PsCandidate *candidate);

void ps_records_merge(PsRecords *records, const PsRecords *other);
void ps_records_put(PsRecords *records, GString *out);
void ps_records_take(PsRecords *records, PsReader *reader);

/* Where a record is stored. */
typedef struct {
  guint64 segment;
  guint32 shard, position;
} PsRecordPlace;

/* Returns: (transfer full): the PsRecordPlace of each record on the page, in order. */
GArray *ps_records_list_page(PsRecords *records);

/* Returns: (transfer full): the plan's columns of the records at @places, or NULL. */
PsRows *ps_records_read(PsRun *run, const GArray *places, GError **error);

/* Reads the page, unless that is done. Returns: (transfer full): its rows, without their total, or
 * NULL. */
PsRows *ps_records_fetch(PsRecords *records, GError **error);
