#include "server/cluster/ps-mirror-pages.h"

#include <xxhash.h>
#include <zstd.h>

enum { COMPRESSION_LEVEL = 3 };

typedef struct {
  char *prefix;
  guint64 n_pages, size, checksum;
} Head;

static guint64 checksum_of(GBytes *value) {
  return XXH3_64bits(g_bytes_get_data(value, NULL), g_bytes_get_size(value));
}

static gboolean begins_with(GBytes *value, const char *start) {
  return g_bytes_get_size(value) >= strlen(start) &&
         memcmp(g_bytes_get_data(value, NULL), start, strlen(start)) == 0;
}

GBytes *ps_pages_small_head(GBytes *value) {
  if (!begins_with(value, "@")) return g_bytes_ref(value);
  GString *head = g_string_new("@");
  g_string_append_len(head, g_bytes_get_data(value, NULL), (gssize)g_bytes_get_size(value));
  return g_string_free_to_bytes(head);
}

static GBytes *compress(GBytes *value) {
  gsize size = g_bytes_get_size(value), capacity = ZSTD_compressBound(size);
  void *packed = g_malloc(capacity);
  size = ZSTD_compress(packed, capacity, g_bytes_get_data(value, NULL), size, COMPRESSION_LEVEL);
  g_assert(!ZSTD_isError(size));
  return g_bytes_new_take(packed, size);
}

GBytes *ps_pages_write(PsEtcd *etcd, GBytes *value, const PsEtcdGuard *guard, char **pages,
                       GError **error) {
  g_autofree char *id = g_uuid_string_random();
  g_autoptr(GBytes) packed = compress(value);
  gsize size = g_bytes_get_size(packed);
  guint n_pages = 0;
  for (gsize at = 0; at < size; at += PS_PAGE_BYTES) {
    g_autofree char *key = g_strdup_printf(PS_PAGES_PREFIX "%s/%u", id, n_pages++);
    g_autoptr(GBytes) page = g_bytes_new_from_bytes(packed, at, MIN(PS_PAGE_BYTES, size - at));
    PsEtcdStep put = {.verb = PS_ETCD_PUT, .key = key, .value = page};
    g_auto(PsEtcdOutcome) outcome = {0};
    if (!ps_etcd_transact(etcd, guard, 1, &put, 1, &outcome, error)) return NULL;
    if (!outcome.is_applied) {
      ps_set_error(error, PS_ERROR_CONFLICT, "this member lost the cluster's lock; try again");
      return NULL;
    }
  }
  *pages = g_strconcat(PS_PAGES_PREFIX, id, "/", NULL);
  char *head = g_strdup_printf("@pages %s %u %zu %" G_GINT64_MODIFIER "x", id, n_pages,
                               g_bytes_get_size(value), checksum_of(value));
  return g_bytes_new_take(head, strlen(head));
}

static gboolean parse_head(GBytes *value, Head *head) {
  g_autofree char *text = g_strndup(g_bytes_get_data(value, NULL), g_bytes_get_size(value));
  g_auto(GStrv) words = g_strsplit(text, " ", -1);
  if (g_strv_length(words) != 5 || !g_str_equal(words[0], "@pages") ||
      !g_ascii_string_to_unsigned(words[2], 10, 1, G_MAXUINT, &head->n_pages, NULL) ||
      !g_ascii_string_to_unsigned(words[3], 10, 1, G_MAXUINT, &head->size, NULL) ||
      !g_ascii_string_to_unsigned(words[4], 16, 0, G_MAXUINT64, &head->checksum, NULL))
    return FALSE;
  head->prefix = g_strconcat(PS_PAGES_PREFIX, words[1], "/", NULL);
  return TRUE;
}

static gboolean append_page(PsEtcd *etcd, const Head *head, guint index, GByteArray *packed,
                            GError **error) {
  g_autofree char *key = g_strdup_printf("%s%u", head->prefix, index);
  g_auto(PsEtcdOutcome) outcome = {0};
  PsEtcdStep get = {.verb = PS_ETCD_GET, .key = key};
  if (!ps_etcd_transact(etcd, NULL, 0, &get, 1, &outcome, error)) return FALSE;
  const PsEtcdEntry *page = ps_etcd_entry(&outcome, 0);
  if (page == NULL)
    return ps_fail(error, PS_ERROR_NOT_FOUND, "%s is missing from etcd; restore it from a backup",
                   key);
  g_byte_array_append(packed, g_bytes_get_data(page->value, NULL), g_bytes_get_size(page->value));
  return TRUE;
}

static GBytes *decompress(const Head *head, const GByteArray *packed) {
  if (ZSTD_getFrameContentSize(packed->data, packed->len) != head->size) return NULL;
  void *data = g_malloc(head->size);
  gsize size = ZSTD_decompress(data, head->size, packed->data, packed->len);
  g_autoptr(GBytes) value = g_bytes_new_take(data, head->size);
  return size == head->size && checksum_of(value) == head->checksum ? g_steal_pointer(&value)
                                                                    : NULL;
}

GBytes *ps_pages_read(PsEtcd *etcd, const PsEtcdEntry *entry, char **pages, GError **error) {
  if (!begins_with(entry->value, "@")) return g_bytes_ref(entry->value);
  if (begins_with(entry->value, "@@"))
    return g_bytes_new_from_bytes(entry->value, 1, g_bytes_get_size(entry->value) - 1);
  GBytes *value = NULL;
  Head head = {0};
  if (parse_head(entry->value, &head)) {
    *pages = head.prefix;
    g_autoptr(GByteArray) packed = g_byte_array_new();
    for (guint i = 0; i < head.n_pages; i++)
      if (!append_page(etcd, &head, i, packed, error)) return NULL;
    value = decompress(&head, packed);
  }
  if (value == NULL)
    ps_set_error(error, PS_ERROR_CORRUPT, "%s in etcd is damaged; restore etcd from a backup",
                 entry->key);
  return value;
}
