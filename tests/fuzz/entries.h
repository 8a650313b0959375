/* The entries that have a file of their own, named for their target. */
#pragma once
#include "fuzz.h"

/* fuzz-cluster-cells.c */
gboolean forge_cell_call(PsBlob input);
void sow_cell_calls(GPtrArray *seeds);

/* fuzz-cluster-envelope.c */
gboolean forge_envelope(PsBlob input);
void sow_envelopes(GPtrArray *seeds);

/* fuzz-cluster-etcd.c */
gboolean follow_etcd(PsBlob input);
void sow_etcd_replies(GPtrArray *seeds);
gboolean keep_etcd_lease(PsBlob input);
gboolean read_etcd_urls(PsBlob input);

/* fuzz-hbase-import.c */
gboolean import_replies(PsBlob input);
void sow_imports(GPtrArray *seeds);

/* fuzz-queries-errands.c */
gboolean forge_errand(PsBlob input);
void sow_errands(GPtrArray *seeds);

/* fuzz-stored-journal.c */
gboolean replay_changes(PsBlob input);
void sow_journal_entries(GPtrArray *seeds);

/* fuzz-thrift-client.c */
gboolean answer_client(PsBlob input);
void sow_replies(GPtrArray *seeds);
