/* The cache keeps to its budget, spares what is pinned, and frees each value once. */
#include "storage/cache/ps-cache.h"

enum {
  VALUE_BYTES = 10000,
  N_FITTING = 10,
  BUDGET_BYTES = N_FITTING * VALUE_BYTES + VALUE_BYTES / 2
};

static _Atomic int n_values;

static void value_free(gpointer value) {
  n_values--;
  *(guint64 *)value = G_MAXUINT64;
  g_free(value);
}

static const guint64 *add(PsPins *pins, guint64 owner) {
  n_values++;
  return ps_cache_add(pins, &(PsCacheKey){.owner = owner}, g_memdup2(&owner, sizeof owner),
                      VALUE_BYTES, value_free);
}

static void add_unpinned(PsCache *cache, guint64 owner) {
  g_auto(PsPins) pins = ps_pins_init(cache);
  add(&pins, owner);
}

static gboolean has(PsCache *cache, guint64 owner) {
  g_auto(PsPins) pins = ps_pins_init(cache);
  return ps_cache_find(&pins, &(PsCacheKey){.owner = owner}) != NULL;
}

static void check_budget(PsCache *cache) {
  for (guint64 owner = 0; owner < 100; owner++) {
    add_unpinned(cache, owner);
    g_assert_cmpuint(ps_cache_used_bytes(cache), <=, BUDGET_BYTES);
    g_assert_true(has(cache, 0)); /* being used, it outlives those that are not */
  }
  g_assert_cmpint(n_values, ==, N_FITTING);
  g_assert_false(has(cache, 1));
}

static void check_churn(PsCache *cache) {
  guint64 owner = 0;
  while (owner < N_FITTING + 1) add_unpinned(cache, owner++);
  g_assert_false(ps_cache_is_churning(cache));
  while (owner < 1000) add_unpinned(cache, owner++);
  g_assert_true(ps_cache_is_churning(cache));
}

static void check_lives(PsCache *cache) {
  enum { N_LIVES = 5 };
  for (guint64 owner = 1; owner <= 2; owner++) {
    g_auto(PsPins) pins = ps_pins_init(cache);
    n_values++;
    ps_cache_add_costly(&pins, &(PsCacheKey){.owner = owner}, g_new(guint64, 1), VALUE_BYTES,
                        value_free, N_LIVES);
  }
  guint64 owner = 100;
  for (guint i = 0; i < (N_LIVES - 2) * N_FITTING; i++) add_unpinned(cache, owner++);
  g_assert_true(has(cache, 1));
  for (guint i = 0; i < 3 * N_FITTING; i++) add_unpinned(cache, owner++);
  g_assert_false(has(cache, 2));
  g_assert_cmpuint(ps_cache_used_bytes(cache), <=, BUDGET_BYTES);
}

static void check_pins(PsCache *cache) {
  g_auto(PsPins) pins = ps_pins_init(cache);
  const guint64 *first = add(&pins, 7);
  guint mark = ps_pins_mark(&pins);
  for (guint64 owner = 100; owner < 130; owner++) add(&pins, owner);
  g_assert_cmpint(n_values, ==, 31);
  g_assert_cmpuint(ps_cache_used_bytes(cache), >, BUDGET_BYTES);

  ps_pins_release(&pins, mark);
  add_unpinned(cache, 200);
  g_assert_cmpint(n_values, ==, N_FITTING);
  g_assert_true(add(&pins, 7) == first);
  g_assert_cmpint(n_values, ==, N_FITTING);
}

static void check_growth(PsCache *cache) {
  for (guint64 owner = 1; owner < N_FITTING; owner++) add_unpinned(cache, owner);
  g_auto(PsPins) pins = ps_pins_init(cache);
  add(&pins, 0);
  ps_cache_resize(cache, &(PsCacheKey){.owner = 0}, (gsize)5 * VALUE_BYTES);
  g_assert_cmpint(n_values, ==, N_FITTING - 4);
  g_assert_true(has(cache, 0));
}

static void check_forgetting(PsCache *cache) {
  g_auto(PsPins) pins = ps_pins_init(cache);
  add(&pins, 1);
  add_unpinned(cache, 2);
  add_unpinned(cache, 3);
  g_autoptr(GHashTable) owners = g_hash_table_new(g_int64_hash, g_int64_equal);
  guint64 ids[] = {1, 2};
  g_hash_table_add(owners, &ids[0]);
  g_hash_table_add(owners, &ids[1]);
  ps_cache_forget(cache, owners);
  g_assert_true(has(cache, 1) && !has(cache, 2) && has(cache, 3));
}

static gpointer churn(gpointer cache) {
  g_auto(PsPins) pins = ps_pins_init(cache);
  for (guint64 i = 0; i < 30000; i++) {
    guint64 owner = i * i % 37;
    const guint64 *value = ps_cache_find(&pins, &(PsCacheKey){.owner = owner});
    if (value == NULL) value = add(&pins, owner);
    add(&pins, owner + 1);
    g_assert_cmpuint(*value, ==, owner);
    ps_pins_release(&pins, 0);
  }
  return NULL;
}

static void check_threads(PsCache *cache) {
  GThread *threads[4];
  for (gsize i = 0; i < G_N_ELEMENTS(threads); i++)
    threads[i] = g_thread_new("churn", churn, cache);
  for (gsize i = 0; i < G_N_ELEMENTS(threads); i++) g_thread_join(threads[i]);
  add_unpinned(cache, 1000);
  g_assert_cmpint(n_values, ==, N_FITTING);
}

typedef struct {
  const char *path;
  void (*check)(PsCache *cache);
} Case;

static void test_cache(gconstpointer data) {
  PsCache *cache = ps_cache_new(BUDGET_BYTES);
  ((const Case *)data)->check(cache);
  ps_cache_free(cache);
  g_assert_cmpint(n_values, ==, 0);
}

int main(int argc, char **argv) {
  static const Case cases[] = {
      {"/cache/keeps-to-its-budget", check_budget},
      {"/cache/tells-when-it-churns", check_churn},
      {"/cache/keeps-what-is-costly-longer", check_lives},
      {"/cache/spares-what-is-pinned", check_pins},
      {"/cache/makes-room-for-growth", check_growth},
      {"/cache/forgets-owners", check_forgetting},
      {"/cache/is-shared-by-threads", check_threads},
  };
  g_test_init(&argc, &argv, NULL);
  for (gsize i = 0; i < G_N_ELEMENTS(cases); i++)
    g_test_add_data_func(cases[i].path, &cases[i], test_cache);
  return g_test_run();
}
