/* A selector table's records as *pages*. A page is *runs*, each of some records of one partition,
 * and a record is the cells of ps-row.h. docs/backup.md has the bytes. Threads: any. */
#pragma once
#include "storage/catalog/ps-version.h"
#include "storage/cells/ps-cell-bytes.h"
#include "storage/shard/ps-store.h"

typedef struct {
  const char *partition;
  guint64 n_in_partition; /* in all of its runs, which follow one another */
  guint32 n_records;
  PsReader records; /* each is a blob */
} PsRecordRun;

/* Returns: FALSE at the end, or with @page failed. */
gboolean ps_record_run_take(PsReader *page, PsRecordRun *run);

/* Appends a run of a few megabytes: the live records of @slice, which is one of @partition's, from
 * the @n_passed-th of its positions on. Moves @n_passed past them. */
gboolean ps_record_run_put(GString *out, PsStore *store, const PsSchema *schema,
                           const PsPartition *partition, const PsSlice *slice, guint32 *n_passed,
                           GError **error);
