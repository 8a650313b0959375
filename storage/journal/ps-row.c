#include "storage/journal/ps-row.h"

#include <xxhash.h>

#include "storage/schema/ps-schema.h"

/* A cell names its column, which may be that of levels, in 24 bits. */
G_STATIC_ASSERT(2 * PS_LEVELS_ID_BIT - 1 <= PS_MAX_ROW_COLUMN_ID);

gboolean ps_row_change_take(PsReader *changes, PsRowChange *change) {
  if (changes->n_left == 0 || changes->failed) return FALSE;
  PsReader body = *changes;
  guint32 n_bytes = ps_take_u32(&body);
  changes->failed = n_bytes <= PS_ROW_HEAD_BYTES || n_bytes > changes->n_left;
  if (changes->failed) return FALSE;
  body.n_left = n_bytes - sizeof n_bytes;
  change->verb = ps_take_u8(&body);
  change->key_bytes = ps_take_u32(&body);
  change->key = (const char *)body.next;
  if (ps_reader_has(&body, change->key_bytes, 1)) {
    body.next += change->key_bytes;
    body.n_left -= change->key_bytes;
  }
  change->partition = ps_take_text(&body);
  change->cells = body;
  changes->next += n_bytes;
  changes->n_left -= n_bytes;
  changes->failed = body.failed || change->verb < PS_VERB_UPSERT || change->verb > PS_VERB_MERGE;
  return !changes->failed;
}

void ps_row_change_put(GString *out, const PsRowChange *change) {
  gsize start =
      ps_row_change_begin(out, change->verb, change->partition, change->key, change->key_bytes);
  if (change->cells.n_left > 0) ps_put(out, change->cells.next, change->cells.n_left);
  ps_row_change_end(out, start);
}

PsRecordHash ps_record_hash(const char *partition, const char *key, gsize key_bytes) {
  XXH128_hash_t hash =
      XXH3_128bits_withSeed(key, key_bytes, XXH3_64bits(partition, strlen(partition)));
  return (PsRecordHash){hash.low64, hash.high64};
}

int ps_record_hash_compare(const void *a, const void *b) {
  return memcmp(a, b, sizeof(PsRecordHash));
}
