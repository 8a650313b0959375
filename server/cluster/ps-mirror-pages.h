/* How etcd holds a value of the registry. Its own key has the *head*, which is one of:
 *
 *   VALUE                             a small one, unless it begins with "@"
 *   @@REST                            the small one "@REST"
 *   @pages ID COUNT SIZE CHECKSUM     a large one, as zstd, in the keys /promsel/pages/ID/0 and on
 *
 * Pages are written before their head and never change. SIZE and CHECKSUM (XXH3) are the value's.
 * Threads: any. */
#pragma once
#include "server/cluster/ps-etcd.h"

#define PS_PAGES_PREFIX "/promsel/pages/"

enum { PS_PAGE_BYTES = 512 * 1024 };

/* These all return (transfer full), and set @pages to the prefix of the pages' keys, if any. */

GBytes *ps_pages_small_head(GBytes *value);

/* Stores the pages of @value while @guard holds; if it does not, that is PS_ERROR_CONFLICT.
 * Returns: the head, or NULL. */
GBytes *ps_pages_write(PsEtcd *etcd, GBytes *value, const PsEtcdGuard *guard, char **pages,
                       GError **error);

/* A page that has gone is PS_ERROR_NOT_FOUND. Returns: the value that @entry heads, or NULL. */
GBytes *ps_pages_read(PsEtcd *etcd, const PsEtcdEntry *entry, char **pages, GError **error);
