#include "server/replication/ps-digest.h"

#include <xxhash.h>

struct PsDigest {
  PsLiveIterator iterator; /* the thread's */
  GThread *thread;
  guint64 hash;
  _Atomic gboolean has_ended, is_cancelled;
};

/* Every key lies between these. */
static const PsBlob least = {(const guint8 *)"", 0},
                    past_all = {(const guint8 *)"\xff\xff\xff\xff\xff", 5};

static gpointer read_all(gpointer data) {
  PsDigest *self = data;
  PsLiveIterator *iterator = &self->iterator;
  guint64 hash = 0;
  for (ps_live_iterator_seek(iterator, least); iterator->key.bytes != NULL && !self->is_cancelled;
       ps_live_iterator_next(iterator)) {
    PsBlob value = ps_live_iterator_value(iterator);
    hash = XXH3_64bits_withSeed(iterator->key.bytes, iterator->key.length, hash);
    hash = XXH3_64bits_withSeed(value.bytes, value.length, hash);
  }
  self->hash = ps_live_iterator_close(iterator, NULL) ? MAX(hash, 1) : 0;
  self->has_ended = TRUE;
  return NULL;
}

PsDigest *ps_digest_start(PsLive *live) {
  PsDigest *self = g_new0(PsDigest, 1);
  ps_live_iterator_open(&self->iterator, live, least, past_all, PS_LIVE_SWEEP);
  self->thread = g_thread_new("digest", read_all, self);
  return self;
}

void ps_digest_free(PsDigest *self) {
  self->is_cancelled = TRUE;
  g_thread_join(self->thread);
  g_free(self);
}

gboolean ps_digest_poll(const PsDigest *self, guint64 *hash) {
  if (!self->has_ended) return FALSE;
  *hash = self->hash;
  return TRUE;
}
