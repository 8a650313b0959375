/* A key holds the request as Thrift carries it, which every field must be for a cluster's nodes.
 * So a new field is part of the key unless it is taken out here. */
#include "server/cache/ps-query-key.h"

#include "server/thrift/ps-idl-query.h"

/* The manifest has the table's id, the version's number and time, and its segments. The id and
 * number alone would come again after etcd was restored. Snapshots share their edition's prefix. */
static GString *begin_key(const PsVersion *version) {
  XXH128_hash_t digest = ps_version_digest(ps_version_base(version));
  return g_string_new_len((const char *)&digest, sizeof digest);
}

GBytes *ps_query_key_prefix(const PsVersion *version) {
  return g_string_free_to_bytes(begin_key(version));
}

static int compare_texts(gconstpointer a, gconstpointer b) {
  return g_strcmp0(*(char *const *)a, *(char *const *)b);
}

static int compare_conditions(gconstpointer a, gconstpointer b) {
  const PsCondition *x = *(PsCondition *const *)a, *y = *(PsCondition *const *)b;
  int order = g_strcmp0(x->column, y->column);
  if (order == 0) order = g_strcmp0(x->op, y->op);
  if (order == 0) order = (x->values->len > y->values->len) - (x->values->len < y->values->len);
  for (guint i = 0; order == 0 && i < x->values->len; i++)
    order = g_strcmp0(x->values->pdata[i], y->values->pdata[i]);
  return order != 0 ? order : x->has_bare_number - y->has_bare_number;
}

static void borrower_free(gpointer data) {
  PsCondition *condition = data;
  g_ptr_array_unref(condition->values);
  g_free(condition);
}

static void borrow_conditions(GPtrArray *borrowers, const GPtrArray *conditions) {
  for (guint i = 0; i < conditions->len; i++) {
    const PsCondition *condition = conditions->pdata[i];
    PsCondition *borrower = g_memdup2(condition, sizeof *condition);
    borrower->values = g_ptr_array_sized_new(condition->values->len);
    g_ptr_array_extend(borrower->values, condition->values, NULL, NULL);
    g_ptr_array_sort(borrower->values, compare_texts);
    borrower->has_bare_number &= condition->op != NULL && strpbrk(condition->op, "<>") != NULL;
    g_ptr_array_add(borrowers, borrower);
  }
}

/* Returns: (transfer full): both lists in one, in order. @more may be NULL. */
static GPtrArray *sort_conditions(const GPtrArray *conditions, const GPtrArray *more) {
  GPtrArray *sorted = g_ptr_array_new_with_free_func(borrower_free);
  borrow_conditions(sorted, conditions);
  if (more != NULL) borrow_conditions(sorted, more);
  g_ptr_array_sort(sorted, compare_conditions);
  return sorted;
}

/* Thrift has no bare numbers, and comparing text with one is an error. */
static void append_bare_numbers(GString *key, const GPtrArray *conditions) {
  for (guint i = 0; i < conditions->len; i++)
    g_string_append_c(key, (char)((const PsCondition *)conditions->pdata[i])->has_bare_number);
}

GBytes *ps_query_key(const PsRequest *request, const PsRequest *selected,
                     const PsVersion *const *versions, guint n_versions) {
  g_autoptr(GPtrArray) conditions =
      sort_conditions(request->conditions, selected != NULL ? selected->conditions : NULL);
  g_autoptr(GPtrArray) scope = sort_conditions(request->scope, NULL);
  PsRequest normal = *request;
  normal.conditions = conditions;
  normal.scope = scope;
  normal.selector = normal.table = normal.as_of = NULL; /* they chose the version */
  normal.timeout_ms = 0;
  normal.no_cache = normal.allow_stale = FALSE;

  g_autoptr(GString) key = begin_key(versions[0]);
  ps_request_write(&normal, &(PsWriter){.out = key, .wire = PS_WIRE_COMPACT});
  append_bare_numbers(key, conditions);
  append_bare_numbers(key, scope);
  for (guint i = versions[0]->base == NULL; i < n_versions; i++) {
    XXH128_hash_t digest = ps_version_digest(versions[i]);
    ps_put(key, &digest, sizeof digest);
  }
  return g_bytes_new(key->str, key->len);
}

PsRequest *ps_query_key_read(GBytes *key) {
  gsize length = g_bytes_get_size(key), start = sizeof(XXH128_hash_t);
  g_autofree guint8 *bytes = g_malloc(length + 1); /* the reader writes in them, and one beyond */
  memcpy(bytes, g_bytes_get_data(key, NULL), length);
  if (length <= start || bytes[start] == 0) return NULL;
  PsWireReader wire = {{bytes, length, start}, PS_WIRE_COMPACT, PS_WIRE_UNLIMITED, NULL};
  g_autoptr(PsRequest) request = ps_request_new();
  if (!ps_request_read(&wire, request, NULL) || wire.fault != NULL || request->sql != NULL)
    return NULL;

  guint n_conditions = request->conditions->len, n_all = n_conditions + request->scope->len;
  if (wire.cursor.offset + n_all > length) return NULL;
  const guint8 *flags = (const guint8 *)g_bytes_get_data(key, NULL) + wire.cursor.offset;
  for (guint i = 0; i < n_all; i++) {
    PsCondition *condition =
        i < n_conditions ? request->conditions->pdata[i] : request->scope->pdata[i - n_conditions];
    condition->has_bare_number = flags[i];
  }
  return g_steal_pointer(&request);
}
