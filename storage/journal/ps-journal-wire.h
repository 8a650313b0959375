/* The bytes of the journal's operations and questions, which both sides agree on. Operations are
 * part of the disk format, as a log may hold them. Each begins with its kind and `u64` table id.
 * Private to this folder. */
#pragma once
#include "storage/journal/ps-journal-calls.h"

typedef enum {
  PS_DO_APPEND = 1,  /* PsAppendHead, the report, the changes. Outcome: a verdict, the report */
  PS_DO_SEAL = 2,    /* a time, and whether it is a fence */
  PS_DO_CONDEMN = 3, /* a purge's serial, and PsRecordHashes */
  PS_DO_TRIM = 4,    /* a time; the serial and time of the last purge */
  PS_DO_DROP = 5,
} PsJournalOperation;

typedef enum {
  PS_ASK_HEAD = 1,    /* a time. Answer: PsJournalHead, and the weight up to that time */
  PS_ASK_ENTRIES = 2, /* two times. Answer: PsJournalHead, and entries after their lengths */
  PS_ASK_TABLES = 3,  /* Answer: ids */
} PsJournalQuestion;

typedef struct {
  gint64 now_us, after_us, folded_us;
  PsRequestMark request;
  guint32 more_weight, report_bytes;
} PsAppendHead;
G_STATIC_ASSERT(sizeof(PsAppendHead) == 56);
G_STATIC_ASSERT(sizeof(PsJournalHead) == 56);
G_STATIC_ASSERT(sizeof(PsEntryHead) == 16);
