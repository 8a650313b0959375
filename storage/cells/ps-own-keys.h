/* The keys under which a shard keeps notes of its own. They follow the claims, under the table id
 * 0. Threads: plain data. Private to this folder. */
#pragma once
#include "storage/shard/ps-live.h"

typedef enum {
  PS_OWN_CLIENT_RECEIPT = 'c', /* by day: the outcome of a mutation that had a request id */
  PS_OWN_PART = 'f',           /* by period: a part of a command too large for one record */
  PS_OWN_POSITION = 'p',
  PS_OWN_RECEIPT = 'r', /* by period: the outcome of a step of a command */
} PsOwnTag;

typedef struct {
  guint8 prefix[5], tag;
  guint8 period[8]; /* big-endian, so that old ones can go at once */
  guint8 request[16], number[4];
} PsOwnKey;

static inline PsOwnKey ps_own_key(PsOwnTag tag, guint64 period) {
  PsOwnKey key = {{0, 0, 0, 0, 0xff}, .tag = (guint8)tag};
  memcpy(key.period, &(guint64){GUINT64_TO_BE(period)}, sizeof key.period);
  return key;
}

static inline PsOwnKey ps_own_key_for(PsOwnTag tag, guint64 period, const guint64 request[2],
                                      guint32 number) {
  PsOwnKey key = ps_own_key(tag, period);
  memcpy(key.request, request, sizeof key.request);
  memcpy(key.number, &number, sizeof key.number);
  return key;
}

static inline gboolean ps_is_own_key(PsBlob key) {
  PsOwnKey any = ps_own_key(0, 0);
  return ps_blob_has_prefix(key, PS_BLOB_OF(any.prefix));
}

static inline void ps_own_keys_delete_before(PsLiveBatch *batch, PsOwnTag tag, guint64 period) {
  PsOwnKey first = ps_own_key(tag, 0), end = ps_own_key(tag, period);
  if (period > 0) ps_live_batch_delete_range(batch, PS_BLOB_OF(first), PS_BLOB_OF(end));
}
