/* Borrowed bytes, which may hold anything: a row key, a qualifier, a value. Threads: plain data. */
#pragma once
#include <glib.h>
#include <string.h>

#include "storage/value/ps-bytes.h"

typedef struct {
  const guint8 *bytes; /* NULL if absent, which differs from empty only where a header says so */
  gsize length;
} PsBlob;

/* For printf's "%.*s". Use ps_blob_printable() for bytes that a client chose. */
#define PS_BLOB_FORMAT(blob) (int)(blob).length, (const char *)(blob).bytes

static inline PsBlob ps_blob_of_text(const char *text) {
  return (PsBlob){(const guint8 *)text, strlen(text)};
}

static inline PsBlob ps_blob_of_string(const GString *string) {
  return (PsBlob){(const guint8 *)string->str, string->len};
}

/* The bytes of a variable, as they are in memory. */
#define PS_BLOB_OF(variable) ((PsBlob){(const guint8 *)&(variable), sizeof(variable)})

/* What @reader has yet to read. */
static inline PsBlob ps_blob_of_rest(const PsReader *reader) {
  return (PsBlob){reader->next, reader->n_left};
}

static inline PsReader ps_reader_of_blob(PsBlob blob) {
  return (PsReader){blob.bytes, blob.length, FALSE};
}

/* By unsigned bytes, which is HBase's order. */
static inline int ps_blob_compare(PsBlob a, PsBlob b) {
  gsize n_shared = MIN(a.length, b.length);
  int order = n_shared > 0 ? memcmp(a.bytes, b.bytes, n_shared) : 0;
  return order != 0 ? order : (a.length > b.length) - (a.length < b.length);
}

static inline gboolean ps_blob_has_prefix(PsBlob blob, PsBlob prefix) {
  return blob.length >= prefix.length &&
         (prefix.length == 0 || memcmp(blob.bytes, prefix.bytes, prefix.length) == 0);
}

static inline gboolean ps_blob_equal(PsBlob a, PsBlob b) {
  return a.length == b.length && ps_blob_has_prefix(a, b);
}

static inline void ps_blob_append(GString *string, PsBlob blob) {
  if (blob.length > 0) g_string_append_len(string, (const char *)blob.bytes, (gssize)blob.length);
}

static inline void ps_blob_assign(GString *string, PsBlob blob) {
  ps_blob_append(g_string_truncate(string, 0), blob);
}

/* Never absent, even if @bytes is empty. */
PsBlob ps_blob_of_bytes(GBytes *bytes);

/* Returns: (transfer full): the start of @blob for a message, with \xNN for all but plain ASCII. */
char *ps_blob_printable(PsBlob blob);
