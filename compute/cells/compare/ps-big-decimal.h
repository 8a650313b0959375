/* A BigDecimal as HBase stores it: a scale of 4 bytes, then an integer of any length, both signed
 * and big-endian. Its value is integer / 10^scale. Threads: any. */
#pragma once
#include "storage/cells/ps-blob.h"

#define PS_MAX_BIG_DECIMAL_BYTES 1024

static inline gboolean ps_is_big_decimal(PsBlob blob) {
  return blob.length > sizeof(gint32) && blob.length <= PS_MAX_BIG_DECIMAL_BYTES;
}

/* By value, so 1.0 equals 1.00. */
int ps_big_decimal_compare(PsBlob a, PsBlob b);
