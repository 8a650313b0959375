/* Damaged data gives an error, and never a crash.
 *
 * RocksDB's checksums catch damage on disk. Behind them, a loader could still send a malformed
 * segment; so this program is linked to alter rows on their way out of ps_database_get(). */
#include "compute/scan/ps-scan.h"
#include "oracle.h"
#include "random-table.h"
#include "sample.h"
#include "scratch.h"
#include "storage/verify/ps-verify.h"

enum { N_QUERIES = 400, HEADER_ROUNDS = 3, TAG_OFFSET = 12, AMPLE_BYTES = 1 << 28 };

typedef enum { HARM_NONE, HARM_REMOVE, HARM_CUT, HARM_EXTEND, HARM_FLIP } HarmKind;

typedef struct {
  guint family;
  GString *key;
  gsize n_bytes;
  GPtrArray *readers; /* Query */
} Row;

static struct {
  GPtrArray *rows;     /* Row: all that were read unharmed */
  const Query *reader; /* nullable: who is reading them */
  const Row *victim;
  HarmKind harm;
  gsize at; /* the bytes to keep, or the bit to flip */
} tap;

static void row_free(gpointer data) {
  Row *row = data;
  g_string_free(row->key, TRUE);
  g_ptr_array_unref(row->readers);
  g_free(row);
}

static gboolean is_row(const Row *row, guint family, const GString *key) {
  return row->family == family && g_string_equal(row->key, key);
}

static void note_read(guint family, const GString *key, gsize n_bytes) {
  guint i = 0;
  while (i < tap.rows->len && !is_row(tap.rows->pdata[i], family, key)) i++;
  if (i == tap.rows->len) {
    Row row = {family, g_string_new_len(key->str, (gssize)key->len), n_bytes, g_ptr_array_new()};
    g_ptr_array_add(tap.rows, g_memdup2(&row, sizeof row));
  }
  g_ptr_array_add(((Row *)tap.rows->pdata[i])->readers, (gpointer)tap.reader);
}

static GBytes *harm(GBytes *value) {
  gsize n_bytes = g_bytes_get_size(value);
  gsize n_kept = tap.harm == HARM_CUT ? tap.at : n_bytes + (tap.harm == HARM_EXTEND);
  guint8 *bytes = g_malloc0(MAX(n_kept, 1));
  memcpy(bytes, g_bytes_get_data(value, NULL), MIN(n_kept, n_bytes));
  if (tap.harm == HARM_FLIP) bytes[tap.at / 8] ^= 1 << tap.at % 8;
  return g_bytes_new_take(bytes, n_kept);
}

__typeof__(ps_database_get) __real_ps_database_get, __wrap_ps_database_get;

gboolean __wrap_ps_database_get(PsDatabase *database, guint family, const GString *key,
                                GBytes **value, GError **error) {
  if (!__real_ps_database_get(database, family, key, value, error)) return FALSE;
  if (*value != NULL && tap.reader != NULL) note_read(family, key, g_bytes_get_size(*value));
  if (*value != NULL && tap.harm != HARM_NONE && is_row(tap.victim, family, key)) {
    g_autoptr(GBytes) sound = *value;
    *value = tap.harm == HARM_REMOVE ? NULL : harm(sound);
  }
  return TRUE;
}

typedef struct {
  Scratch *directory;
  Records *records;
  GRand *rand;
  GPtrArray *queries;
  PsStore *store;
  PsCrew *crew;
} Fixture;

G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsCatalog, ps_catalog_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PsRegistry, ps_local_registry_free)

/* Nothing is remembered from one call to the next. */
static PsResult *answer(const Fixture *fixture, const Query *query, GError **error) {
  PsStore *store = fixture->store;
  ps_cache_free(store->cache);
  store->cache = ps_cache_new(AMPLE_BYTES);
  g_autoptr(PsRegistry) registry = ps_local_registry_new(store);
  g_autoptr(PsCatalog) catalog = ps_catalog_open(registry, store->n_shards, error);
  g_autoptr(PsVersion) version =
      catalog != NULL ? ps_catalog_version(catalog, RANDOM_TABLE, 0, error) : NULL;
  if (version == NULL) return NULL;
  g_autoptr(PsPlan) plan = query_to_plan(query, version->schema);
  g_autoptr(PsRun) run = ps_run_new(plan, (PsReadView){store, version}, ps_kernels_find(NULL, NULL),
                                    &(PsLimits){.memory_bytes = AMPLE_BYTES});
  g_autoptr(PsPartial) partial = ps_scan(run, fixture->crew, NULL, error);
  return partial != NULL ? ps_partial_finish(partial, error) : NULL;
}

static void set_up(Fixture *fixture, G_GNUC_UNUSED gconstpointer data) {
  *fixture =
      (Fixture){scratch_new(), sample_records(), g_rand_new_with_seed(1),
                g_ptr_array_new_with_free_func((GDestroyNotify)query_free), .crew = ps_crew_new(1)};
  sample_store(fixture->directory);
  fixture->store = ps_store_open(fixture->directory, PS_ACCESS_READ, 0, AMPLE_BYTES, NULL);
  tap.rows = g_ptr_array_new_with_free_func(row_free);
  for (guint i = 0; i < N_QUERIES; i++) {
    g_ptr_array_add(fixture->queries, random_query_new(fixture->records, fixture->rand));
    tap.reader = fixture->queries->pdata[i];
    g_autoptr(PsResult) result = answer(fixture, tap.reader, NULL);
    g_assert_nonnull(result);
  }
  tap.reader = NULL;
}

static void tear_down(Fixture *fixture, G_GNUC_UNUSED gconstpointer data) {
  g_ptr_array_unref(tap.rows);
  ps_crew_free(fixture->crew);
  g_clear_pointer(&fixture->store, ps_store_free);
  g_ptr_array_unref(fixture->queries);
  g_rand_free(fixture->rand);
  records_free(fixture->records);
  scratch_free(fixture->directory);
}

/* Returns: whether one of the queries that read @row, chosen at random, noticed the harm. */
static gboolean is_noticed(const Fixture *fixture, const Row *row, HarmKind kind, gsize at) {
  tap.victim = row;
  tap.harm = kind;
  tap.at = at;
  g_autoptr(GError) error = NULL;
  g_autoptr(PsResult) result =
      answer(fixture, row->readers->pdata[draw_below(fixture->rand, row->readers->len)], &error);
  tap.harm = HARM_NONE;
  g_assert_true((result == NULL) == (error != NULL));
  if (kind != HARM_FLIP) g_assert_error(error, PS_ERROR, PS_ERROR_CORRUPT);
  return error != NULL;
}

typedef struct {
  const char *path;
  PsFamily family;
  PsRowTag tag;
} RowKind;

static const RowKind row_kinds[] = {
    {"/damage/header", PS_FAMILY_INDEX, PS_ROW_HEADER},
    {"/damage/block", PS_FAMILY_DATA, PS_ROW_BLOCK},
    {"/damage/dictionary", PS_FAMILY_DATA, PS_ROW_DICTIONARY},
    {"/damage/directory", PS_FAMILY_INDEX, PS_ROW_DIRECTORY},
    {"/damage/pair-index", PS_FAMILY_INDEX, PS_ROW_PAIRS},
    {"/damage/pair-data", PS_FAMILY_DATA, PS_ROW_PAIRS},
    {"/damage/dead-mask", PS_FAMILY_INDEX, PS_ROW_DEAD},
};

/* A row of the wrong length is always noticed. A flipped bit may spell another valid row. */
static void test_segment_rows(Fixture *fixture, gconstpointer data) {
  const RowKind *kind = data;
  guint n_noticed = 0, n_flips = 0;
  for (guint i = 0; i < tap.rows->len; i++) {
    const Row *row = tap.rows->pdata[i];
    if (row->key->str[0] != '\0' || row->family != kind->family ||
        row->key->str[TAG_OFFSET] != (char)kind->tag)
      continue;
    is_noticed(fixture, row, HARM_REMOVE, 0);
    is_noticed(fixture, row, HARM_EXTEND, 0);
    for (gsize n_kept = 0; n_kept < row->n_bytes; n_kept += 1 + n_kept / 16)
      is_noticed(fixture, row, HARM_CUT, n_kept);
    gsize n_rounds = (kind->tag == PS_ROW_HEADER ? HEADER_ROUNDS : 1) * (g_test_slow() ? 10 : 1);
    for (gsize k = 0; k < row->n_bytes * n_rounds; k++, n_flips++)
      n_noticed += (guint)is_noticed(fixture, row, HARM_FLIP,
                                     k % row->n_bytes * 8 + draw_below(fixture->rand, 8));
  }
  g_test_message("%u of %u flipped bits were noticed", n_noticed, n_flips);
  g_assert_cmpuint(n_flips, >, 0);
}

static void count_problem(G_GNUC_UNUSED const PsProblem *problem, gpointer n_problems) {
  ++*(guint *)n_problems;
}

static guint verify(const Fixture *fixture) {
  static const char *const no_cells[PS_MAX_SHARDS];
  static const _Atomic gboolean never;
  PsStore *store = fixture->store;
  g_autoptr(PsRegistry) registry = ps_local_registry_new(store);
  g_autoptr(PsCatalog) catalog = ps_catalog_open(registry, store->n_shards, NULL);
  guint n_problems = 0;
  PsVerification verification = {store,    catalog, NULL,          ps_shards_all(store->n_shards),
                                 no_cells, &never,  count_problem, .data = &n_problems};
  g_assert_true(ps_verify(&verification, NULL));
  return n_problems;
}

/* Pair rows only repeat what the columns have, so no change to them goes unseen. */
static void test_verify_compares(Fixture *fixture, G_GNUC_UNUSED gconstpointer data) {
  g_assert_cmpuint(verify(fixture), ==, 0);
  guint n_flips = 0;
  for (guint i = 0; i < tap.rows->len; i++) {
    const Row *row = tap.victim = tap.rows->pdata[i];
    if (row->key->str[0] != '\0') continue;
    tap.harm = HARM_REMOVE;
    g_assert_cmpuint(verify(fixture), ==, 1);
    tap.harm = HARM_FLIP;
    for (guint k = 0; k < 8 && row->key->str[TAG_OFFSET] == PS_ROW_PAIRS; k++, n_flips++) {
      /* A summary begins with its count. An index row ends with positions or a bitmap. */
      tap.at = (row->family == PS_FAMILY_DATA ? 0 : row->n_bytes - 1) * 8 + k;
      g_assert_cmpuint(verify(fixture), ==, 1);
    }
  }
  tap.harm = HARM_NONE;
  g_assert_cmpuint(n_flips, >, 0);
}

static void test_catalog_rows(Fixture *fixture, G_GNUC_UNUSED gconstpointer data) {
  guint n_rows = 0;
  for (guint i = 0; i < tap.rows->len; i++) {
    const Row *row = tap.rows->pdata[i];
    if (row->key->str[0] == '\0') continue;
    n_rows++;
    if (g_str_has_prefix(row->key->str, "version/")) is_noticed(fixture, row, HARM_REMOVE, 0);
    for (gsize n_kept = 0; n_kept < row->n_bytes; n_kept++)
      is_noticed(fixture, row, HARM_CUT, n_kept);
  }
  g_assert_cmpuint(n_rows, ==, 3);
}

/* Returns: whether the store, opened afresh, gave an error. Every answer it gives must be right. */
static gboolean reports_damage(Fixture *fixture) {
  g_clear_pointer(&fixture->store, ps_store_free);
  g_autoptr(GError) error = NULL;
  fixture->store = ps_store_open(fixture->directory, PS_ACCESS_READ, 0, AMPLE_BYTES, &error);
  for (guint i = 0; error == NULL && i < 40; i++) {
    g_autoptr(PsResult) result = answer(fixture, fixture->queries->pdata[i], &error);
    g_autoptr(Answer) right = oracle_answer(fixture->records, fixture->queries->pdata[i]);
    if (result != NULL) g_assert_cmpstr(answer_find_fault(right, result), ==, NULL);
  }
  if (error != NULL) g_assert_error(error, PS_ERROR, PS_ERROR_CORRUPT);
  return error != NULL;
}

static void test_files(Fixture *fixture, G_GNUC_UNUSED gconstpointer data) {
  g_autofree char *shard = g_build_filename(fixture->directory, "shard-000", NULL);
  g_autoptr(GDir) entries = g_dir_open(shard, 0, NULL);
  guint n_files = 0;
  for (const char *name; (name = g_dir_read_name(entries)) != NULL;) {
    if (!g_str_has_suffix(name, ".sst")) continue;
    g_autofree char *path = g_build_filename(shard, name, NULL), *bytes = NULL;
    gsize n_bytes;
    g_assert_true(g_file_get_contents(path, &bytes, &n_bytes, NULL));
    g_assert_true(g_file_set_contents(path, bytes, (gssize)n_bytes - 1, NULL));
    g_assert_true(reports_damage(fixture));
    bytes[20] ^= 4; /* in the first block of rows */
    g_assert_true(g_file_set_contents(path, bytes, (gssize)n_bytes, NULL));
    g_assert_true(reports_damage(fixture));
    bytes[20] ^= 4;
    g_assert_true(g_file_set_contents(path, bytes, (gssize)n_bytes, NULL));
    n_files++;
  }
  g_assert_cmpuint(n_files, >, 2);
  g_assert_false(reports_damage(fixture));
}

int main(int argc, char **argv) {
  oracle_set_timezone(NULL);
  g_test_init(&argc, &argv, NULL);
  for (gsize i = 0; i < G_N_ELEMENTS(row_kinds); i++)
    g_test_add(row_kinds[i].path, Fixture, &row_kinds[i], set_up, test_segment_rows, tear_down);
  g_test_add("/damage/catalog", Fixture, NULL, set_up, test_catalog_rows, tear_down);
  g_test_add("/damage/verify", Fixture, NULL, set_up, test_verify_compares, tear_down);
  g_test_add("/damage/files", Fixture, NULL, set_up, test_files, tear_down);
  return g_test_run();
}
