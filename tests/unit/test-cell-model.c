/* Random changes to the cells of three shards, under a clock that the test moves, against a model
 * that keeps every write in a list and works out each answer from scratch. */
#include "scratch.h"
#include "storage/cells/ps-merged-cursor.h"
#include "storage/cells/ps-sweep.h"

enum { N_SHARDS = 3, N_STEPS = 6000, START_MS = 1000000, MAX_EDITS = 3, WHOLE_FAMILY = -1 };

#define BLOB(literal) \
  { (const guint8 *)(literal), sizeof(literal) - 1 }

/* In order. Zero bytes and prefixes of each other are what the keys' encoding could get wrong. */
static const PsBlob rows[] = {BLOB("\0"),   BLOB("\0\0"),    BLOB("\0\1"), BLOB("a"),
                              BLOB("a\0"),  BLOB("a\0\xff"), BLOB("a\1"),  BLOB("ab"),
                              BLOB("\xff"), BLOB("\xff\xff")};
static const PsBlob qualifiers[] = {BLOB(""), BLOB("\0"), BLOB("q"), BLOB("q\0\1"), BLOB("\xff")};

static const struct {
  const char *name, *versions, *min_versions, *ttl, *keeps_deleted;
} families[] = {
    {"a", "3", "0", NULL, "FALSE"},
    {"ab", "2", "1", "2", "FALSE"},
    {"c", "1", "0", "3", "FALSE"},
    {"k", "100000", "0", NULL, "TRUE"},
};

enum { N_ROWS = G_N_ELEMENTS(rows), N_QUALIFIERS = G_N_ELEMENTS(qualifiers) };
enum { N_FAMILIES = G_N_ELEMENTS(families) };

typedef enum { PUT, DELETE_UP_TO, DELETE_VERSION } Kind;

typedef struct {
  int qualifier; /* or WHOLE_FAMILY */
  Kind kind;
  gint64 timestamp, ttl_ms, value;
  guint step;
  gboolean is_of_its_moment; /* a put that the server stamped, or a marker for the present */
} Write;

typedef struct {
  const char *path;
  int mean_steps_per_ms;
  gboolean only_puts; /* so that packs last until they are broken up */
} Scenario;

typedef struct {
  const Scenario *scenario;
  GRand *rand;
  Scratch *directory;
  PsCellShard *shards[N_SHARDS];
  PsLive *lives[N_SHARDS];
  PsCellTable *table;
  GArray *writes[N_ROWS][N_FAMILIES];
  gint64 now_ms;
  guint step, n_cells_compared;
} World;

static int pick(World *world, int n) {
  return g_rand_int_range(world->rand, 0, n);
}

static const PsCellFamily *family_of(const World *world, int family) {
  return world->table->families->pdata[family];
}

static gboolean hides(const Write *marker, const Write *put) {
  if (marker->kind == PUT ||
      (marker->qualifier != WHOLE_FAMILY && marker->qualifier != put->qualifier))
    return FALSE;
  if (marker->timestamp == put->timestamp)
    return !(put->is_of_its_moment && marker->is_of_its_moment && put->step > marker->step);
  return marker->kind == DELETE_UP_TO && put->timestamp < marker->timestamp;
}

static int newest_first(gconstpointer a, gconstpointer b) {
  return ((const Write *)a)->timestamp < ((const Write *)b)->timestamp ? 1 : -1;
}

static gboolean is_expired(const World *world, int family, const Write *put) {
  gint64 ttl_s = family_of(world, family)->ttl_s;
  return ttl_s != PS_TTL_FOREVER && put->timestamp + ttl_s * 1000 < world->now_ms;
}

/* Returns: (transfer full): the versions of a column that a read of times below @max is offered. */
static GArray *model_versions(const World *world, int row, int family, int qualifier, gint64 max) {
  const GArray *writes = world->writes[row][family];
  const PsCellFamily *settings = family_of(world, family);
  GArray *versions = g_array_new(FALSE, FALSE, sizeof(Write));
  for (guint i = 0; i < writes->len; i++) {
    const Write *put = &g_array_index(writes, Write, i);
    gboolean is_offered = put->kind == PUT && put->qualifier == qualifier &&
                          (put->ttl_ms == 0 || put->timestamp + put->ttl_ms >= world->now_ms) &&
                          (settings->min_versions > 0 || !is_expired(world, family, put));
    for (guint k = 0; is_offered && k < writes->len; k++) {
      const Write *marker = &g_array_index(writes, Write, k);
      is_offered = !hides(marker, put) || (settings->keep_deleted && marker->timestamp >= max);
    }
    if (is_offered) g_array_append_val(versions, *put);
  }
  g_array_sort(versions, newest_first);
  return versions;
}

static void model_write(World *world, int row, int family, Write write) {
  GArray *writes = world->writes[row][family];
  write.step = world->step;
  for (guint i = writes->len; i-- > 0;) {
    const Write *old = &g_array_index(writes, Write, i);
    if (old->qualifier == write.qualifier && old->kind == write.kind &&
        old->timestamp == write.timestamp)
      g_array_remove_index_fast(writes, i);
  }
  g_array_append_val(writes, write);
}

/* Makes up an edit of a column that is at @newest, if that is not NULL, and says what it writes. */
static Write make_edit(World *world, PsEdit *edit, gint64 *value, const Write *newest) {
  static const PsEditKind kinds[] = {
      PS_EDIT_PUT,           PS_EDIT_PUT,           PS_EDIT_PUT,
      PS_EDIT_PUT,           PS_EDIT_INCREMENT,     PS_EDIT_DELETE_VERSION,
      PS_EDIT_DELETE_COLUMN, PS_EDIT_DELETE_FAMILY, PS_EDIT_DELETE_FAMILY_VERSION};
  edit->kind = world->scenario->only_puts ? PS_EDIT_PUT : kinds[pick(world, G_N_ELEMENTS(kinds))];
  gboolean is_dated = pick(world, 2) == 0 && edit->kind != PS_EDIT_INCREMENT;
  gint64 timestamp = is_dated ? world->now_ms - pick(world, 6) * pick(world, 6) : world->now_ms;
  edit->cell.timestamp = is_dated ? timestamp : PS_LATEST;
  Write write = {.timestamp = timestamp, .is_of_its_moment = timestamp == world->now_ms};
  switch (edit->kind) {
    case PS_EDIT_PUT:
      write.kind = PUT;
      write.value = pick(world, 1000);
      write.ttl_ms = edit->ttl_ms = pick(world, 8) == 0 ? 1 + pick(world, 500) : 0;
      write.is_of_its_moment = !is_dated;
      *value = GINT64_TO_BE(write.value);
      edit->cell.value = (PsBlob){(const guint8 *)value, sizeof *value};
      return write;
    case PS_EDIT_INCREMENT:
      edit->amount = pick(world, 100) - 50;
      write.kind = PUT;
      write.value = edit->amount + (newest != NULL ? newest->value : 0);
      write.ttl_ms = newest != NULL ? newest->ttl_ms : 0;
      return write;
    case PS_EDIT_DELETE_VERSION:
      if (!is_dated && newest != NULL) write.timestamp = newest->timestamp;
      write.is_of_its_moment = write.timestamp == world->now_ms;
      write.kind = DELETE_VERSION;
      return write;
    default:
      write.kind = edit->kind == PS_EDIT_DELETE_FAMILY_VERSION ? DELETE_VERSION : DELETE_UP_TO;
      write.qualifier = edit->kind == PS_EDIT_DELETE_COLUMN ? 0 : WHOLE_FAMILY;
      return write;
  }
}

static void mutate(World *world) {
  /* One row is busy enough for its packs to be broken up. */
  int row = pick(world, 2) * pick(world, N_ROWS), family = pick(world, N_FAMILIES);
  int first = pick(world, N_QUALIFIERS), n_edits = 1 + pick(world, MAX_EDITS);
  gboolean is_uniform = pick(world, 4) > 0; /* and so, if it puts, is packed */
  PsEdit edits[MAX_EDITS] = {0};
  gint64 values[MAX_EDITS];
  Write writes[MAX_EDITS];
  for (int i = 0; i < n_edits; i++) {
    int qualifier = (first + i) % N_QUALIFIERS;
    g_autoptr(GArray) versions = model_versions(world, row, family, qualifier, PS_LATEST);
    edits[i].cell =
        (PsCell){ps_blob_of_text(families[family].name), .qualifier = qualifiers[qualifier]};
    writes[i] =
        make_edit(world, &edits[i], &values[i], versions->len > 0 ? (Write *)versions->data : NULL);
    if (i > 0 && edits[0].kind == PS_EDIT_PUT && is_uniform) {
      writes[i] = writes[0];
      writes[i].value = pick(world, 1000);
      values[i] = GINT64_TO_BE(writes[i].value);
      edits[i] = edits[0];
      edits[i].cell.qualifier = qualifiers[qualifier];
      edits[i].cell.value.bytes = (const guint8 *)&values[i];
    }
    if (writes[i].qualifier != WHOLE_FAMILY) writes[i].qualifier = qualifier;
  }
  for (int i = 0; i < n_edits; i++) model_write(world, row, family, writes[i]);

  PsMutation mutation = {rows[row], edits, .n_edits = n_edits};
  guint64 n_bytes = 0;
  g_autoptr(GError) error = NULL;
  ps_cell_shard_apply(world->shards[row % N_SHARDS], world->table, (PsMutation *[]){&mutation}, 1,
                      world->now_ms, &n_bytes, &error);
  g_assert_no_error(error);
}

/* Returns: the qualifier that the reader goes on from, having used the hints at random. */
static int compare_column(World *world, PsCellCursor *cursor, int row, int family, int qualifier,
                          const PsFamilyChoice *choice) {
  g_autoptr(GArray) versions = model_versions(world, row, family, qualifier, choice->time.max);
  for (guint i = 0; i < versions->len; i++) {
    const Write *wanted = &g_array_index(versions, Write, i);
    const PsFoundCell *found = cursor->next_cell(cursor);
    g_assert_nonnull(found);
    g_assert_true(found->choice == choice);
    g_assert_true(ps_blob_equal(found->cell.qualifier, qualifiers[qualifier]));
    g_assert_cmpint(found->cell.timestamp, ==, wanted->timestamp);
    gint64 value = GINT64_TO_BE(wanted->value);
    g_assert_cmpmem(found->cell.value.bytes, found->cell.value.length, &value, sizeof value);
    g_assert_cmpint(found->starts_column, ==, i == 0);
    g_assert_cmpint(found->is_expired, ==, is_expired(world, family, wanted));
    world->n_cells_compared++;
    int hint = pick(world, 12), next = qualifier + 1 + pick(world, N_QUALIFIERS - qualifier);
    if (hint == 0) cursor->skip_column(cursor);
    if (hint == 1)
      cursor->skip_to_column(cursor, next < N_QUALIFIERS ? qualifiers[next] : (PsBlob){0});
    if (hint <= 1) return hint == 0 ? qualifier + 1 : next;
  }
  return qualifier + 1;
}

typedef struct {
  PsFamilyChoice choices[N_FAMILIES];
  PsBlob qualifiers[N_FAMILIES][N_QUALIFIERS];
  int families[N_FAMILIES];
  guint masks[N_FAMILIES]; /* of the qualifiers that each choice reads */
  guint n_choices;
} Columns;

static void choose_columns(World *world, Columns *columns) {
  guint family_mask = 1 + pick(world, (1 << N_FAMILIES) - 1);
  for (int family = 0; family < N_FAMILIES; family++) {
    if ((family_mask >> family & 1) == 0) continue;
    guint i = columns->n_choices++, mask = pick(world, 2) * pick(world, 1 << N_QUALIFIERS);
    PsTimeRange time = {0, pick(world, 2) == 0 ? PS_LATEST : world->now_ms - pick(world, 200)};
    columns->choices[i] =
        (PsFamilyChoice){family_of(world, family), columns->qualifiers[i], 0, time};
    for (int q = 0; q < N_QUALIFIERS; q++)
      if (mask >> q & 1) columns->qualifiers[i][columns->choices[i].n_qualifiers++] = qualifiers[q];
    columns->families[i] = family;
    columns->masks[i] = mask != 0 ? mask : G_MAXUINT;
  }
}

static gboolean model_has_cells(const World *world, int row, const Columns *columns) {
  for (guint i = 0; i < columns->n_choices; i++) {
    for (int q = 0; q < N_QUALIFIERS; q++) {
      g_autoptr(GArray) versions =
          model_versions(world, row, columns->families[i], q, columns->choices[i].time.max);
      if (versions->len > 0 && (columns->masks[i] >> q & 1)) return TRUE;
    }
  }
  return FALSE;
}

static void compare_row(World *world, PsCellCursor *cursor, int row, const Columns *columns) {
  for (guint i = 0; i < columns->n_choices; i++) {
    if (pick(world, 10) == 0) return; /* a reader may leave a row at any point */
    for (int q = 0; q < N_QUALIFIERS;)
      q = columns->masks[i] >> q & 1
              ? compare_column(world, cursor, row, columns->families[i], q, &columns->choices[i])
              : q + 1;
  }
  g_assert_null(cursor->next_cell(cursor));
}

static gboolean is_in_range(const PsCellRange *range, PsBlob row) {
  int sign = range->is_reversed ? -1 : 1;
  int from_first = range->first.length > 0 ? sign * ps_blob_compare(row, range->first) : 1;
  int to_last = range->last.length > 0 ? sign * ps_blob_compare(range->last, row) : 1;
  return from_first >= range->excludes_first && to_last >= !range->includes_last;
}

static void compare_scan(World *world) {
  static const _Atomic gboolean never = FALSE;
  Columns columns = {0};
  choose_columns(world, &columns);
  PsCellRange range = {.excludes_first = pick(world, 2),
                       .includes_last = pick(world, 2),
                       .is_reversed = pick(world, 2),
                       .families = columns.choices,
                       .n_families = columns.n_choices};
  if (pick(world, 2) == 0) range.first = rows[pick(world, N_ROWS)];
  if (pick(world, 2) == 0)
    range.last = pick(world, 2) == 0 ? range.first : rows[pick(world, N_ROWS)];
  PsCellCursor *cursor =
      ps_merged_cursor_open(world->lives, N_SHARDS, world->table, &range, world->now_ms, &never);
  PsBlob found = cursor->next_row(cursor);
  for (int i = 0; i < N_ROWS; i++) {
    int row = range.is_reversed ? N_ROWS - 1 - i : i;
    if (!is_in_range(&range, rows[row])) continue;
    if (found.bytes == NULL || !ps_blob_equal(found, rows[row])) {
      g_assert_false(model_has_cells(world, row, &columns));
      continue;
    }
    compare_row(world, cursor, row, &columns);
    if (i + 3 < N_ROWS && pick(world, 6) == 0) {
      i += 2;
      cursor->skip_to_row(cursor, rows[range.is_reversed ? N_ROWS - 2 - i : i + 1]);
    }
    found = cursor->next_row(cursor);
  }
  g_assert_null(found.bytes);
  g_assert_true(cursor->close(cursor, NULL));
}

/* A major compaction leaves just what a read can show, unless the family keeps deleted cells. */
static void model_compact(World *world, int row, int family) {
  const PsCellFamily *settings = family_of(world, family);
  if (settings->keep_deleted) return;
  GArray *kept = g_array_new(FALSE, FALSE, sizeof(Write));
  for (int q = 0; q < N_QUALIFIERS; q++) {
    g_autoptr(GArray) versions = model_versions(world, row, family, q, PS_LATEST);
    for (int i = 0; i < MIN((int)versions->len, settings->max_versions); i++) {
      const Write *put = &g_array_index(versions, Write, i);
      if (i < settings->min_versions || !is_expired(world, family, put))
        g_array_append_val(kept, *put);
    }
  }
  g_array_unref(world->writes[row][family]);
  world->writes[row][family] = kept;
}

static void sweep(World *world, PsSweepDepth depth) {
  for (guint i = 0; i < N_SHARDS; i++) {
    g_auto(PsSweep) progress;
    ps_sweep_init(&progress);
    progress.depth = depth;
    while (!progress.is_done)
      g_assert_true(ps_sweep_step(&progress, world->lives[i], world->table, world->now_ms, NULL));
  }
  for (int i = 0; depth == PS_SWEEP_ALL_MARKERS && i < N_ROWS * N_FAMILIES; i++)
    model_compact(world, i / N_FAMILIES, i % N_FAMILIES);
}

static void reopen(World *world) {
  for (guint i = 0; i < N_SHARDS; i++) {
    g_clear_pointer(&world->shards[i], ps_cell_shard_close);
    g_autofree char *path = g_strdup_printf("%s/%u", world->directory, i);
    world->shards[i] = ps_cell_shard_open(
        path, (PsLiveOptions){TRUE, FALSE, 64, 1 << 20, .buffer_bytes = 1 << 20}, NULL);
    world->lives[i] = world->shards[i]->live;
  }
  world->now_ms++;
}

static PsCellTable *table_new(void) {
  PsCellTable *table = ps_cell_table_new("t");
  table->id = 0xFF; /* so that the next table's id carries */
  for (int i = 0; i < N_FAMILIES; i++) {
    PsCellFamily *family = ps_cell_family_new(ps_blob_of_text(families[i].name), NULL);
    family->id = (guint16)(0x100 - i);
    ps_settings_set_text(family->attributes, "VERSIONS", families[i].versions);
    ps_settings_set_text(family->attributes, "MIN_VERSIONS", families[i].min_versions);
    ps_settings_set_text(family->attributes, "TTL", families[i].ttl);
    ps_settings_set_text(family->attributes, "KEEP_DELETED_CELLS", families[i].keeps_deleted);
    g_ptr_array_add(table->families, family);
  }
  g_assert_true(ps_cell_table_seal(table, NULL));
  return table;
}

static void take_step(World *world) {
  if (pick(world, world->scenario->mean_steps_per_ms) == 0)
    world->now_ms += pick(world, 100) == 0 ? 700 : 1;
  int choice = pick(world, 1000);
  if (choice < 1)
    reopen(world);
  else if (choice < 20)
    sweep(world, choice < 4 ? PS_SWEEP_ALL_MARKERS : PS_SWEEP_DEAD);
  else if (choice < 300)
    compare_scan(world);
  else
    mutate(world);
}

static void test_against_model(gconstpointer data) {
  const Scenario *scenario = data;
  g_autoptr(Scratch) directory = scratch_new();
  g_autoptr(GRand) rand = g_rand_new_with_seed(scenario->mean_steps_per_ms);
  g_autoptr(PsCellTable) table = table_new();
  World world = {scenario, rand, directory, .table = table, .now_ms = START_MS};
  for (int i = 0; i < N_ROWS * N_FAMILIES; i++)
    world.writes[i / N_FAMILIES][i % N_FAMILIES] = g_array_new(FALSE, FALSE, sizeof(Write));
  for (reopen(&world); world.step < (scenario->only_puts ? N_STEPS / 4 : N_STEPS); world.step++)
    take_step(&world);
  g_assert_cmpuint(world.n_cells_compared, >, N_STEPS);
  for (int i = 0; i < N_ROWS * N_FAMILIES; i++)
    g_array_unref(world.writes[i / N_FAMILIES][i % N_FAMILIES]);
  for (guint i = 0; i < N_SHARDS; i++) ps_cell_shard_close(world.shards[i]);
}

int main(int argc, char **argv) {
  static const Scenario scenarios[] = {
      {"/cell-model/a-step-each-millisecond", 1, FALSE},
      {"/cell-model/a-few-steps-each", 5, FALSE},
      {"/cell-model/many-steps-each", 100, FALSE},
      {"/cell-model/only-puts", 2, TRUE},
  };
  g_test_init(&argc, &argv, NULL);
  for (gsize i = 0; i < G_N_ELEMENTS(scenarios); i++)
    g_test_add_data_func(scenarios[i].path, &scenarios[i], test_against_model);
  return g_test_run();
}
