#include "random-table.h"

#include <math.h>

typedef enum {
  UNIFORM,
  SKEWED,    /* a few values are broad pairs, some are narrow and most are tiny */
  SERIAL,    /* the record's id */
  ASCENDING, /* grows with the id, give or take */
  EXTREME,   /* the whole range of the type, both ends included */
  LOCAL,     /* uniform, in one stretch of ids only, so that whole blocks and segments lack it */
} Spread;

/* A value is @base + @step * a number below @n_distinct. Text and doubles are made from that. */
typedef struct {
  const char *name, *type, *flags;
  guint percent_present;
  Spread spread;
  guint32 n_distinct;
  gint64 base, step;
  const char *later_type; /* nullable: what the first append widens it to */
} Recipe;

/* 2017-10-12T00:00:00Z. Three days later, clocks in São Paulo skip midnight. */
#define OCTOBER_2017 (1507766400 * G_TIME_SPAN_SECOND)

enum { ID_COLUMN = 0, MAX_CELL_VALUES = 4 };

static const Recipe recipes[] = {
    {"id", "integer", "", 100, SERIAL, 0, -1000, 3, NULL},
    {"code", "text", "", 100, SERIAL, 0, 0, 1, NULL},
    {"day", "date", "", 100, ASCENDING, 40, -20, 1, NULL},
    {"at", "timestamp", "", 100, ASCENDING, 600000, OCTOBER_2017, 1000001, NULL},
    {"region", "text", "", 100, UNIFORM, 5, 0, 1, NULL},
    {"category", "text", "", 97, SKEWED, 300, 0, 1, NULL},
    {"seller", "integer", "", 100, SKEWED, 20000, -50, 7, NULL},
    {"shop", "text", "no-copies", 90, UNIFORM, 400, 0, 1, NULL},
    {"bin", "integer", "", 100, UNIFORM, 100, 0, 1, NULL},
    {"note", "text", "no-pairs", 60, UNIFORM, 256, 0, 1, NULL},
    {"serial", "text", "always-pairs", 30, UNIFORM, 1000000, 0, 1, NULL},
    {"in_stock", "boolean", "", 80, UNIFORM, 2, 0, 1, NULL},
    {"constant", "integer", "", 100, UNIFORM, 1, 42, 0, NULL},
    {"rare", "text", "", 2, SKEWED, 30, 0, 1, NULL},
    {"local", "decimal(1)", "", 50, LOCAL, 12, -30, 5, NULL},
    {"never", "integer", "", 0, UNIFORM, 1, 0, 0, NULL},
    {"tags", "text", "multi", 70, SKEWED, 500, 0, 1, NULL},
    {"sizes", "integer", "multi", 40, UNIFORM, 9, -4, 1, NULL},
    {"visits", "timestamp", "multi no-pairs", 20, UNIFORM, 9000, -300 * G_TIME_SPAN_DAY,
     97 * G_TIME_SPAN_MINUTE, NULL},
    {"born", "date", "", 75, UNIFORM, 3652, -719162, 1000, NULL},
    {"hash", "integer", "", 90, EXTREME, 0, 0, 0, NULL},
    {"rating", "double", "", 85, UNIFORM, 11, -20, 10, NULL},
    {"grade", "integer", "", 95, UNIFORM, 20, -5, 1, "decimal(1)"},
    {"price", "decimal(2)", "measure", 100, SKEWED, 9000000, -5000, 1, NULL},
    {"quantity", "integer", "measure", 100, UNIFORM, 256, 0, 1, NULL},
    {"discount", "integer", "measure", 70, UNIFORM, 256, -100, 1, NULL},
    {"bytes", "integer", "measure", 100, UNIFORM, 65536, G_MAXINT64 - G_MAXUINT32, 65537, NULL},
    {"balance", "decimal(9)", "measure", 100, EXTREME, 0, 0, 0, NULL},
    {"energy", "double", "measure", 90, EXTREME, 0, 0, 0, NULL},
    {"weight", "integer", "measure", 90, UNIFORM, 200, -50, 1, "decimal(3)"},
    {"length", "decimal(2)", "measure", 95, UNIFORM, 60000, -900, 1, "double"},
    {"refund", "decimal(2)", "measure", 3, UNIFORM, 40000, -20000, 1, NULL},
    {"scores", "decimal(1)", "measure multi", 50, UNIFORM, 1000, -100, 1, NULL},
    {"added", "text", "", 80, UNIFORM, 4, 0, 1, NULL}, /* the first load lacks the last column */
};

static gboolean is_listed(const char *names, const char *name) {
  g_auto(GStrv) listed = g_strsplit(names, " ", 0);
  return g_strv_contains((const char *const *)listed, name);
}

static PsSchema *schema_for(const TableShape *shape, gboolean is_first_load) {
  g_autoptr(GString) spec = g_string_new(NULL);
  for (guint i = 0; i < G_N_ELEMENTS(recipes) - (guint)is_first_load; i++) {
    const Recipe *recipe = &recipes[i];
    g_string_append_printf(
        spec, "%s%s %s %s%s%s%s", i > 0 ? ", " : "", recipe->name,
        is_first_load || recipe->later_type == NULL ? recipe->type : recipe->later_type,
        recipe->flags, is_listed(shape->key, recipe->name) ? " key" : "",
        is_listed(shape->partition_by, recipe->name) ? " partition" : "",
        is_listed(shape->cluster_by, recipe->name) ? " cluster" : "");
  }
  PsSchema *schema = schema_draft(spec->str);
  schema->timezone = g_strdup(shape->timezone);
  g_autoptr(GError) error = NULL;
  ps_schema_seal(schema, &error);
  g_assert_no_error(error);
  return schema;
}

static gint64 draw_extreme(GRand *rand, PsKind kind) {
  static const gint64 ends[] = {G_MININT64, G_MININT64 + 1, -1, 0, 1, G_MAXINT64 - 1, G_MAXINT64};
  if (kind == PS_DOUBLE) /* small enough for a variance to be finite */
    return ps_ordinal_from_double(
        ldexp(g_rand_double_range(rand, -1, 1),
              draw_percent(rand, 2) ? g_rand_int_range(rand, -450, 450) : 10));
  guint64 high = g_rand_int(rand);
  return draw_percent(rand, 5) ? DRAW_FROM(rand, ends) : (gint64)(high << 32 | g_rand_int(rand));
}

static guint64 draw_step_count(GRand *rand, const Recipe *recipe, guint32 id, guint32 n_ids) {
  switch (recipe->spread) {
    case SERIAL:
      return id;
    case ASCENDING:
      return (guint64)id * recipe->n_distinct / n_ids + draw_below(rand, recipe->n_distinct / 20);
    case SKEWED:
      return (guint64)pow(recipe->n_distinct, g_rand_double(rand)) - 1;
    default:
      return draw_below(rand, recipe->n_distinct);
  }
}

/* Stems whose byte order is not their alphabet's. Some texts outgrow the part that a row key has.
 */
static void spell_word(gint64 number, GString *word) {
  static const char *const stems[] = {"a", "Z", "é", "a b", "日本", "q\"\\"};
  g_string_truncate(word, 0);
  while (number % 61 == 7 && word->len < 150) g_string_append(word, "long ");
  if (number != 3)
    g_string_append_printf(word, "%s%" G_GINT64_FORMAT, stems[number % G_N_ELEMENTS(stems)],
                           number);
}

static void draw_record(Records *records, GRand *rand, guint32 id, guint32 n_ids) {
  g_autoptr(GString) word = g_string_new(NULL);
  for (guint i = 0; i < records->schema->columns->len; i++) {
    const Recipe *recipe = &recipes[i];
    const PsColumn *column = records_column(records, i);
    if (!draw_percent(rand, recipe->percent_present) ||
        (recipe->spread == LOCAL && id > n_ids / 16))
      continue;
    for (guint n = column->multi ? 1 + draw_below(rand, MAX_CELL_VALUES) : 1; n > 0; n--) {
      PsDatum datum;
      if (recipe->spread == EXTREME) {
        datum.ordinal = draw_extreme(rand, column->type.kind);
      } else {
        datum.ordinal =
            recipe->base + recipe->step * (gint64)draw_step_count(rand, recipe, id, n_ids);
        if (column->type.kind == PS_DOUBLE)
          datum.ordinal = ps_ordinal_from_double((double)datum.ordinal / 100);
      }
      if (column->type.kind == PS_TEXT) {
        spell_word(datum.ordinal, word);
        datum.text = word->str;
      }
      records_add_value(records, i, datum);
    }
  }
  records_end_record(records);
}

/* An append has some of the ids of the first load's last run, and some beyond. */
static Records *draw_load(const TableShape *shape, GRand *rand, gboolean is_first) {
  g_autoptr(PsSchema) schema = schema_for(shape, is_first);
  Records *records = records_new(schema);
  guint32 n = shape->n_records, last_run = (n - 1) / shape->run_records * shape->run_records;
  for (guint32 id = is_first ? 0 : last_run; id < (is_first ? n : n + n / 20 + 1); id++)
    if (is_first || id == n || draw_percent(rand, 12)) draw_record(records, rand, id, n);
  return records;
}

static PsDatum widen(PsDatum datum, PsType from, PsType to) {
  if (ps_type_equal(from, to)) return datum;
  if (to.kind == PS_DOUBLE) {
    g_autofree char *text = g_strdup_printf("%" G_GINT64_FORMAT "e-%d", datum.ordinal, from.scale);
    return (PsDatum){ps_ordinal_from_double(g_ascii_strtod(text, NULL))};
  }
  for (guint scale = from.scale; scale < to.scale; scale++) datum.ordinal *= 10;
  return datum;
}

static void copy_record(Records *live, const Records *load, guint32 record) {
  for (guint i = 0; i < load->schema->columns->len; i++) {
    Cell cell = records_cell(load, i, record);
    for (guint k = 0; k < cell.n_data; k++)
      records_add_value(
          live, i,
          widen(cell.data[k], records_column(load, i)->type, records_column(live, i)->type));
  }
  records_end_record(live);
}

/* Every key column follows from the id. */
static char *identity_of(const Records *load, guint32 record) {
  g_autofree char *partition = records_partition(load, record);
  return g_strdup_printf("%s/%" G_GINT64_FORMAT, partition,
                         records_cell(load, ID_COLUMN, record).data->ordinal);
}

static void settle_history(RandomTable *table) {
  g_autoptr(GHashTable) last_load = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
  for (guint i = 1; *table->shape->key != '\0' && i < N_RANDOM_LOADS; i++)
    for (guint32 record = 0; record < table->loads[i]->n_records; record++)
      g_hash_table_insert(last_load, identity_of(table->loads[i], record), GUINT_TO_POINTER(i));

  table->live = records_new(table->loads[N_RANDOM_LOADS - 1]->schema);
  for (guint i = 0; i < N_RANDOM_LOADS; i++) {
    for (guint32 record = 0; record < table->loads[i]->n_records; record++) {
      g_autofree char *partition = records_partition(table->loads[i], record);
      g_autofree char *identity = identity_of(table->loads[i], record);
      if (g_strcmp0(partition, table->dropped) != 0 &&
          GPOINTER_TO_UINT(g_hash_table_lookup(last_load, identity)) <= i)
        copy_record(table->live, table->loads[i], record);
    }
  }
}

RandomTable *random_table_new(const TableShape *shape, GRand *rand) {
  RandomTable *table = g_new0(RandomTable, 1);
  table->shape = shape;
  for (guint i = 0; i < N_RANDOM_LOADS; i++) table->loads[i] = draw_load(shape, rand, i == 0);
  if (*shape->partition_by != '\0')
    table->dropped = records_partition(table->loads[0], shape->n_records / 10 * 9);
  settle_history(table);
  return table;
}

void random_table_free(RandomTable *table) {
  for (guint i = 0; i < N_RANDOM_LOADS; i++) records_free(table->loads[i]);
  records_free(table->live);
  g_free(table->dropped);
  g_free(table);
}

void random_table_store(const RandomTable *table, const char *directory, guint n_shards) {
  g_autoptr(PsService) service = service_open(
      (PsCoordinatorOptions){directory, PS_ACCESS_CREATE, n_shards, .load_lease_s = 3600});
  for (guint i = 0; i < N_RANDOM_LOADS; i++)
    records_load(table->loads[i], service, RANDOM_TABLE, table->shape->run_records, i > 0);
  if (table->dropped == NULL) return;
  g_autoptr(GError) error = NULL;
  g_autoptr(PsChange) change = service->drop(service, RANDOM_TABLE, table->dropped, &error);
  g_assert_no_error(error);
  g_assert_cmpuint(change->n_records, ==, table->live->n_records);
}
