/* A hash of all that a database has at one moment, worked out in the background.
 * Threads: one at a time. Private to this folder. */
#pragma once
#include "storage/shard/ps-live.h"

typedef struct PsDigest PsDigest;

/* Of @live as it is now, which must outlive the result. */
PsDigest *ps_digest_start(PsLive *live);
/* It need not have ended. */
void ps_digest_free(PsDigest *self);

/* Returns: whether it has ended, and then sets @hash; to 0 if the database could not be read. */
gboolean ps_digest_poll(const PsDigest *self, guint64 *hash);
