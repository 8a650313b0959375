/* A RocksDB database that outlives a failure of its disk.
 *
 * After a failed write RocksDB takes no more, and its C API cannot make it resume. So the next
 * change opens the database anew. Reads never wait for that: they move to a read-only *stand-in*,
 * which needs no space, and stay there until the database has opened for writing again.
 * Threads: any. Private to this folder. */
#pragma once
#include "storage/shard/ps-rocks.h"

typedef struct PsRenewable PsRenewable;

/* Returns: (transfer full): the database opened once more, or NULL. */
typedef PsRocks *(*PsReopenFunc)(gpointer data, gboolean as_stand_in, GError **error);

/* Takes over @rocks, which is open at @path. That must outlive the result. */
PsRenewable *ps_renewable_new(PsRocks *rocks, const char *path, PsReopenFunc reopen, gpointer data);
void ps_renewable_free(PsRenewable *self);

/* Returns: (transfer full): what to read. A renewal fails while a failed opening is being read. */
PsRocks *ps_renewable_read(PsRenewable *self);

/* Begins a change, of which there is one at a time, and first renews the database if it has failed.
 * All that was written before a renewal is then on disk.
 * Returns: (transfer none): what to change; or NULL, and then nothing has begun. */
PsRocks *ps_renewable_begin(PsRenewable *self, GError **error);
/* Ends it. Returns: @has_worked. */
gboolean ps_renewable_end(PsRenewable *self, gboolean has_worked);

/* For work that goes on beside changes. Returns: (transfer full): as ps_renewable_begin(). */
PsRocks *ps_renewable_borrow(PsRenewable *self, GError **error);
/* Has the next change renew it. */
void ps_renewable_fail(PsRenewable *self);
