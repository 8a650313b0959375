/* etcd's requests and replies as JSON. It ignores a field that is misspelled, even a guard. */
#include "compute/result/ps-json-writer.h"
#include "server/cluster/ps-etcd-gateway.h"

static void write_bytes(PsJsonWriter *writer, const char *field, gconstpointer data, gsize size) {
  g_autofree char *text = g_base64_encode(data, size);
  ps_json_text_field(writer, field, text);
}

/* As text, because the gateway may read a number through a double. */
static void write_number(PsJsonWriter *writer, const char *field, gint64 number) {
  char text[24];
  g_snprintf(text, sizeof text, "%" G_GINT64_FORMAT, number);
  ps_json_text_field(writer, field, text);
}

static void write_keys(PsJsonWriter *writer, const char *key, gboolean is_prefix) {
  gsize length = strlen(key);
  write_bytes(writer, "key", key, length);
  if (!is_prefix) return;
  g_autofree guchar *end = (guchar *)g_strdup(key);
  while (length > 0 && end[length - 1] == 0xff) length--;
  g_assert(length > 0);
  end[length - 1]++;
  write_bytes(writer, "range_end", end, length);
}

static void write_guard(PsJsonWriter *writer, const PsEtcdGuard *guard) {
  ps_json_begin_object(writer);
  write_keys(writer, guard->key, FALSE);
  ps_json_text_field(writer, "target", "MOD");
  ps_json_text_field(writer, "result", "EQUAL");
  write_number(writer, "mod_revision", guard->mod_revision);
  ps_json_end_object(writer);
}

static void write_step(PsJsonWriter *writer, const PsEtcdStep *step) {
  static const char *const requests[] = {
      [PS_ETCD_GET] = "request_range",
      [PS_ETCD_LIST] = "request_range",
      [PS_ETCD_PUT] = "request_put",
      [PS_ETCD_DELETE] = "request_delete_range",
  };
  ps_json_begin_object(writer);
  ps_json_begin_object_field(writer, requests[step->verb]);
  write_keys(writer, step->key, step->is_prefix);
  if (step->verb == PS_ETCD_LIST) ps_json_boolean_field(writer, "keys_only", TRUE);
  if (step->min_mod_revision > 0) write_number(writer, "min_mod_revision", step->min_mod_revision);
  if (step->value != NULL)
    write_bytes(writer, "value", g_bytes_get_data(step->value, NULL),
                g_bytes_get_size(step->value));
  if (step->lease != 0) write_number(writer, "lease", step->lease);
  ps_json_end_object(writer);
  ps_json_end_object(writer);
}

static GBytes *write_transaction(const PsEtcdGuard *guards, gsize n_guards, const PsEtcdStep *steps,
                                 gsize n_steps) {
  g_autoptr(PsJsonWriter) writer = ps_json_writer_new();
  ps_json_begin_object(writer);
  ps_json_key(writer, "compare");
  ps_json_begin_array(writer);
  for (gsize i = 0; i < n_guards; i++) write_guard(writer, &guards[i]);
  ps_json_end_array(writer);
  ps_json_key(writer, "success");
  ps_json_begin_array(writer);
  for (gsize i = 0; i < n_steps; i++) write_step(writer, &steps[i]);
  ps_json_end_array(writer);
  ps_json_end_object(writer);
  return ps_json_writer_finish(writer);
}

static GBytes *read_bytes(const PsJsonNode *object, const char *field) {
  gsize size = 0;
  guchar *data = g_base64_decode(ps_json_find_text(object, field), &size);
  return g_bytes_new_take(data, size);
}

static void clear_entry(gpointer data) {
  PsEtcdEntry *entry = data;
  g_free(entry->key);
  g_bytes_unref(entry->value);
}

static GArray *read_entries(const PsJsonNode *response) {
  const PsJsonNode *pairs = ps_json_find(ps_json_find(response, "response_range"), "kvs");
  GArray *entries =
      g_array_sized_new(FALSE, FALSE, sizeof(PsEtcdEntry), ps_json_count_items(pairs));
  g_array_set_clear_func(entries, clear_entry);
  for (guint i = 0; i < ps_json_count_items(pairs); i++) {
    const PsJsonNode *pair = pairs->children->pdata[i];
    g_autoptr(GBytes) key = read_bytes(pair, "key");
    PsEtcdEntry entry = {
        .key = g_strndup(g_bytes_get_data(key, NULL), g_bytes_get_size(key)),
        .value = read_bytes(pair, "value"),
        .mod_revision = ps_json_find_integer(pair, "mod_revision"),
        .lease = ps_json_find_integer(pair, "lease"),
    };
    g_array_append_val(entries, entry);
  }
  return entries;
}

void ps_etcd_outcome_clear(PsEtcdOutcome *outcome) {
  g_clear_pointer(&outcome->entries, g_ptr_array_unref);
  *outcome = (PsEtcdOutcome){0};
}

/* Callers cut the prefix off each key. */
static gboolean are_within(const GArray *entries, const PsEtcdStep *step) {
  for (guint i = 0; i < entries->len; i++) {
    const char *key = g_array_index(entries, PsEtcdEntry, i).key;
    if (key == NULL || !g_str_has_prefix(key, step->key)) return FALSE;
  }
  return TRUE;
}

static gboolean read_responses(const PsJsonNode *responses, const PsEtcdStep *steps, gsize n_steps,
                               PsEtcdOutcome *outcome) {
  if (ps_json_count_items(responses) != n_steps) return FALSE;
  outcome->entries = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
  for (guint i = 0; i < n_steps; i++) {
    g_ptr_array_add(outcome->entries, read_entries(responses->children->pdata[i]));
    if (!are_within(ps_etcd_entries(outcome, i), &steps[i])) return FALSE;
  }
  return TRUE;
}

gboolean ps_etcd_transact(PsEtcd *etcd, const PsEtcdGuard *guards, gsize n_guards,
                          const PsEtcdStep *steps, gsize n_steps, PsEtcdOutcome *outcome,
                          GError **error) {
  g_autoptr(GBytes) request = write_transaction(guards, n_guards, steps, n_steps);
  g_autoptr(PsJsonNode) reply = ps_etcd_post(etcd, "kv/txn", request, &outcome->is_in_doubt, error);
  if (reply == NULL) return FALSE;
  outcome->revision = ps_json_find_integer(ps_json_find(reply, "header"), "revision");
  outcome->is_applied = g_str_equal(ps_json_find_text(reply, "succeeded"), "true");
  if (!outcome->is_applied && n_guards > 0) return TRUE;

  if (read_responses(ps_json_find(reply, "responses"), steps, n_steps, outcome)) return TRUE;
  outcome->is_in_doubt = TRUE;
  return ps_fail(error, PS_ERROR_UNAVAILABLE,
                 "%s did not answer what was asked; check that it is etcd 3.4 or later",
                 ps_etcd_urls(etcd));
}

static PsJsonNode *post_number(PsEtcd *etcd, const char *method, const char *field, gint64 number,
                               GError **error) {
  char *json = g_strdup_printf("{\"%s\":\"%" G_GINT64_FORMAT "\"}", field, number);
  g_autoptr(GBytes) request = g_bytes_new_take(json, strlen(json));
  return ps_etcd_post(etcd, method, request, NULL, error);
}

gint64 ps_etcd_grant(PsEtcd *etcd, guint ttl_s, GError **error) {
  g_autoptr(PsJsonNode) reply = post_number(etcd, "lease/grant", "TTL", ttl_s, error);
  gint64 lease = ps_json_find_integer(reply, "ID");
  if (reply != NULL && lease == 0)
    ps_set_error(error, PS_ERROR_UNAVAILABLE, "etcd at %s granted no lease; see its log",
                 ps_etcd_urls(etcd));
  return lease;
}

gboolean ps_etcd_renew(PsEtcd *etcd, gint64 lease, gboolean *is_alive, GError **error) {
  g_autoptr(PsJsonNode) reply = post_number(etcd, "lease/keepalive", "ID", lease, error);
  if (reply == NULL) return FALSE;
  *is_alive = ps_json_find_integer(reply, "TTL") > 0;
  return TRUE;
}

gboolean ps_etcd_revoke(PsEtcd *etcd, gint64 lease, GError **error) {
  g_autoptr(GError) cause = NULL;
  g_autoptr(PsJsonNode) reply = post_number(etcd, "lease/revoke", "ID", lease, &cause);
  if (reply != NULL || g_error_matches(cause, PS_ERROR, PS_ERROR_CONFLICT)) return TRUE;
  g_propagate_error(error, g_steal_pointer(&cause));
  return FALSE;
}

void ps_etcd_watch(PsEtcd *etcd, const char *prefix, void (*wake)(gpointer data), gpointer data,
                   GCancellable *cancellable) {
  g_autoptr(PsJsonWriter) writer = ps_json_writer_new();
  ps_json_begin_object(writer);
  ps_json_begin_object_field(writer, "create_request");
  write_keys(writer, prefix, TRUE);
  ps_json_end_object(writer);
  ps_json_end_object(writer);
  g_autoptr(GBytes) request = ps_json_writer_finish(writer);
  ps_etcd_stream(etcd, "watch", request, wake, data, cancellable);
}
