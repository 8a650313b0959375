#include "server/hbase/ps-attributes.h"

#include "server/hbase/ps-failure.h"

static PsBlob find(PsList attributes, const char *name) {
  const PsBlobEntry *entries = attributes.items;
  for (guint i = attributes.length; i-- > 0;)
    if (ps_blob_equal(entries[i].key, ps_blob_of_text(name))) return entries[i].value;
  return (PsBlob){0};
}

PsBlob ps_attributes_request_id(PsList attributes) {
  return find(attributes, PS_REQUEST_ID_NAME);
}

gboolean ps_attributes_refuse_protection(const char *what, GError **error) {
  return ps_cell_fail(error, PS_CELL_ERROR_DO_NOT_RETRY,
                      "the write has %s, but this server shows every cell to every client; nothing "
                      "was written; leave it out if that is acceptable",
                      what);
}

gboolean ps_attributes_read_for_write(PsList attributes, gint64 *ttl_ms, GError **error) {
  *ttl_ms = 0;
  if (find(attributes, "VISIBILITY").bytes != NULL)
    return ps_attributes_refuse_protection("a visibility label", error);
  if (find(attributes, "acl").bytes != NULL)
    return ps_attributes_refuse_protection("an ACL", error);
  PsBlob ttl = find(attributes, "_ttl");
  if (ttl.bytes == NULL) return TRUE;
  gint64 ms = 0;
  if (ttl.length != sizeof ms)
    return ps_cell_fail(error, PS_CELL_ERROR_DO_NOT_RETRY,
                        "the attribute _ttl has %zu bytes; give milliseconds as 8 big-endian bytes",
                        ttl.length);
  memcpy(&ms, ttl.bytes, sizeof ms);
  ms = GINT64_FROM_BE(ms);
  if (ms != G_MAXINT64) *ttl_ms = ms > 0 ? ms : -1;
  return TRUE;
}

gboolean ps_attributes_check_scan(PsList attributes, GError **error) {
  PsBlob raw = find(attributes, "_raw_");
  if (raw.length == 0 || raw.bytes[0] == 0) return TRUE;
  return ps_cell_fail(error, PS_CELL_ERROR_DO_NOT_RETRY,
                      "a raw scan would show delete markers, which this server keeps to itself; "
                      "leave out the attribute _raw_");
}
