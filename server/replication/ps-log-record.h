/* A record of the log: a head, and then a command (storage/cells/ps-cell-log.h).
 * Threads: plain data. Private to this folder. */
#pragma once
#include <xxhash.h>

#include "storage/cells/ps-cell-log.h"

typedef struct {
  guint64 checksum; /* of all that follows, seeded with the format */
  guint64 line;     /* a hash of the copy's id and the run; records of others are passed over */
  PsLogRequest request;
  /* The position of the replica that wrote it. A log that has lost records, and given their offsets
   * to others, thus contradicts itself. */
  gint64 next;
  guint64 chain;
} PsLogHead;

enum { PS_LOG_FORMAT = 1, PS_LOG_HEAD_BYTES = 56 };
G_STATIC_ASSERT(sizeof(PsLogHead) == PS_LOG_HEAD_BYTES);

static inline guint64 ps_log_record_checksum(PsBlob record) {
  return XXH3_64bits_withSeed(record.bytes + sizeof(guint64), record.length - sizeof(guint64),
                              PS_LOG_FORMAT);
}

/* Sets @head's checksum. Returns: (transfer full). */
static inline GBytes *ps_log_record_new(PsLogHead *head, PsBlob command) {
  gsize length = sizeof *head + command.length;
  guint8 *bytes = g_malloc(length);
  memcpy(bytes, head, sizeof *head);
  memcpy(bytes + sizeof *head, command.bytes, command.length);
  head->checksum = ps_log_record_checksum((PsBlob){bytes, length});
  memcpy(bytes, &head->checksum, sizeof head->checksum);
  return g_bytes_new_take(bytes, length);
}

/* Returns: the command, within @record; absent if that is damaged. */
static inline PsBlob ps_log_record_open(PsBlob record, PsLogHead *head) {
  if (record.length <= sizeof *head) return (PsBlob){0};
  memcpy(head, record.bytes, sizeof *head);
  if (head->checksum != ps_log_record_checksum(record)) return (PsBlob){0};
  return (PsBlob){record.bytes + sizeof *head, record.length - sizeof *head};
}
