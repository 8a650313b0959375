/* What etcd answers. The program is linked to take each reply from the input, and to send nothing.
 * Replies are parted by form feeds, one that opens with "!" has a failing status, and `text` stands
 * for a JSON string of its base64. */
#include <libsoup/soup.h>
#include <stdlib.h>
#include <xxhash.h>

#include "entries.h"
#include "server/cluster/ps-mirror-pages.h"
#include "server/cluster/ps-mirror-private.h"

static PsEtcd *etcd;
static PsBlob replies;
static SoupStatus status;

static PsBlob take_until(PsBlob *input, char end) {
  PsBlob taken = {input->bytes, 0};
  while (input->length > 0 && fuzz_take_byte(input) != (guint8)end) taken.length++;
  return taken;
}

__typeof__(soup_session_send_and_read) __wrap_soup_session_send_and_read;
__typeof__(soup_message_get_status) __wrap_soup_message_get_status;

GBytes *__wrap_soup_session_send_and_read(G_GNUC_UNUSED SoupSession *session,
                                          G_GNUC_UNUSED SoupMessage *message,
                                          G_GNUC_UNUSED GCancellable *cancellable,
                                          G_GNUC_UNUSED GError **error) {
  PsBlob reply = take_until(&replies, '\f');
  status = ps_blob_has_prefix(reply, ps_blob_of_text("!")) ? SOUP_STATUS_NOT_FOUND : SOUP_STATUS_OK;
  if (status != SOUP_STATUS_OK) fuzz_take_byte(&reply);
  GString *json = g_string_new(NULL);
  while (ps_blob_append(json, take_until(&reply, '`')), reply.length > 0) {
    PsBlob plain = take_until(&reply, '`');
    g_autofree char *encoded = g_base64_encode(plain.bytes, plain.length);
    g_string_append_printf(json, "\"%s\"", encoded);
  }
  return g_string_free_to_bytes(json);
}

SoupStatus __wrap_soup_message_get_status(G_GNUC_UNUSED SoupMessage *message) {
  return status;
}

static void close_etcd(void) {
  ps_etcd_free(etcd);
}

static void answer_with(PsBlob input) {
  replies = input;
  if (etcd != NULL) return;
  etcd = ps_etcd_new("etcd.invalid", NULL);
  g_assert_cmpint(atexit(close_etcd), ==, 0);
}

/* A mirror never goes back, and has a value for each key that it lists. */
gboolean follow_etcd(PsBlob input) {
  answer_with(input);
  GError *error = NULL;
  g_autoptr(PsMirror) mirror = ps_mirror_open(etcd, &error);
  if (!fuzz_outcome(mirror != NULL, &error)) return FALSE;
  g_autoptr(PsRoster) before = ps_mirror_roster(mirror);
  gboolean is_refreshed = fuzz_outcome(ps_mirror_refresh(mirror, &error), &error);
  g_autoptr(PsRoster) after = ps_mirror_roster(mirror);
  g_assert_true(is_refreshed ? after->generation >= before->generation : after == before);
  g_autoptr(GPtrArray) keys = ps_mirror_list(mirror, "");
  for (guint i = 0; i < keys->len; i++) {
    g_autoptr(GBytes) value = ps_mirror_get(mirror, keys->pdata[i]);
    g_assert_nonnull(value);
  }
  return is_refreshed;
}

#define REPLY(ranges) "{\"header\":{\"revision\":\"9\"},\"responses\":[" ranges "]}\f"
#define RANGE(pairs) "{\"response_range\":{\"kvs\":[" pairs "]}}"
#define PAIR(key, value) "{\"key\":`" key "`,\"mod_revision\":7,\"lease\":5,\"value\":`" value "`}"
#define LISTED(key) RANGE(PAIR(key, "")) ","
#define SETTINGS                                                                                 \
  RANGE(PAIR(PS_SETTINGS_KEY,                                                                    \
             "{'format':<1>,'id':<'c'>,'shards':<1>,'replicas':<1>,'fan_out':<2>,'lease_s':<2>," \
             "'repair_after_s':<9>}"))
#define START(ledger) SETTINGS "," RANGE(PAIR(PS_GENERATION_KEY, ledger)) "," LISTED(PS_LOCK_KEY)

/* A member and a value in pages, and then a generation that has neither. */
void sow_etcd_replies(GPtrArray *seeds) {
  static const guint8 zstd_of_v[] = {0x28, 0xb5, 0x2f, 0xfd, 0x20, 1, 9, 0, 0, 'v'};
  g_autofree char *page = g_base64_encode(zstd_of_v, sizeof zstd_of_v);
  g_autoptr(GBytes) report = ps_member_report_to_bytes(
      &(PsMemberReport){PS_ROLE_BOTH, "a.invalid:1", .client_address = "a.invalid:2"}, 1);
  g_autoptr(GString) seed = g_string_new(NULL);
  g_string_printf(
      seed,
      REPLY(START("1 a") LISTED(PS_MEMBER_PREFIX "a")
                RANGE(PAIR(PS_MEMBER_PREFIX "a", "%.*s")) "," LISTED(PS_REGISTRY_PREFIX "k")
                    RANGE(PAIR(PS_REGISTRY_PREFIX "k", "@pages p 1 1 %" G_GINT64_MODIFIER "x"))),
      PS_BLOB_FORMAT(ps_blob_of_bytes(report)), XXH3_64bits("v", 1));
  g_string_append_printf(seed, REPLY(RANGE("{\"key\":`" PS_PAGES_PREFIX "p/0`,\"value\":\"%s\"}")),
                         page);
  g_string_append(seed, REPLY(START("2 b a") "{},{}") REPLY(START("2 b a") "{},{},{},{}"));
  fuzz_sow(seeds, ps_blob_of_string(seed));
}

gboolean keep_etcd_lease(PsBlob input) {
  answer_with(input);
  GError *error = NULL;
  gint64 lease = ps_etcd_grant(etcd, 2, &error);
  gboolean is_alive = FALSE;
  return fuzz_outcome(lease != 0, &error) &&
         fuzz_outcome(ps_etcd_renew(etcd, lease, &is_alive, &error), &error) && is_alive &&
         fuzz_outcome(ps_etcd_revoke(etcd, lease, &error), &error);
}

gboolean read_etcd_urls(PsBlob input) {
  GError *error = NULL;
  g_autoptr(PsEtcd) client = ps_etcd_new(fuzz_text(input), &error);
  return fuzz_outcome(client != NULL, &error);
}
