/* Writes a made-up table to stdout as CSV. The same options always give the same bytes.
 *
 *   trades    the benchmark's table; docs/benchmarks.md describes it
 *   sales     a smaller one with readable values, for `make demo`
 *   sparse    5,000 attributes, 20 to a record, in one cell of name:value pairs
 *   distinct  a million sellers who all occur, and batches of 200 records */
#include <errno.h>
#include <glib.h>
#include <math.h>
#include <stdio.h>

enum {
  FLUSH_BYTES = 1 << 20,
  MAX_QUANTITY = 20,
  SPARSE_ATTRIBUTES = 5000,
  SPARSE_PER_RECORD = 20,
  SPARSE_VALUES = 8,
  DISTINCT_SELLERS = 1000000,
  BATCH_RECORDS = 200,
};

/* Its values follow Zipf's law. They are @words if given, else NAME_0, NAME_1 and so on. */
typedef struct {
  const char *name;
  guint n_values;
  double exponent;
  const char *words;
} Attribute;

static const Attribute trade_attributes[] = {
    {"category", 40, 1.0, NULL},
    {"brand", 2000, 1.0, NULL},
    {"seller", 100000, 0.9, NULL},
    {"province", 34, 0.8, NULL},
    {"city", 340, 0.9, NULL},
    {"channel", 4, 1.0, NULL},
    {"payment", 5, 1.2, NULL},
    {"buyer_level", 8, 0.7, NULL},
    {"buyer_gender", 3, 0.5, NULL},
    {"buyer_age", 8, 0.6, NULL},
    {"screen_size", 10, 1.0, NULL},
    {"positioning", 6, 0.8, NULL},
    {"disk", 8, 0.9, NULL},
    {"memory", 6, 0.9, NULL},
    {"cpu", 30, 1.0, NULL},
    {"color", 16, 1.1, NULL},
    {"os", 5, 1.5, NULL},
    {"bluetooth", 2, 1.0, NULL},
    {"free_shipping", 2, 0.5, NULL},
    {NULL, 0, 0, NULL},
};

static const Attribute sale_attributes[] = {
    {"category", 6, 0.6, "phone laptop tablet headphones camera watch"},
    {"brand", 10, 0.8, "Alder Birch Cedar Elm Hazel Juniper Larch Maple Rowan Willow"},
    {"seller", 5000, 0.9, NULL},
    {"region", 5, 0.5, "east south west north central"},
    {"channel", 4, 1.0, "app web store phone"},
    {"color", 7, 0.9, "black white silver blue red green gold"},
    {"memory", 4, 0.7, "8GB 16GB 4GB 32GB"},
    {"bluetooth", 2, 1.0, "yes no"},
    {NULL, 0, 0, NULL},
};

/* SplitMix64. GRand would take most of the running time. */
static guint64 random_next(guint64 *state) {
  guint64 bits = *state += 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

/* Above 0, and at most 1. */
static double random_fraction(guint64 *state) {
  return (double)((random_next(state) >> 11) + 1) * 0x1p-53;
}

/* Log-normal around 90.00, by the Box-Muller transform. */
static guint64 random_cents(guint64 *state) {
  double radius = sqrt(-2 * log(random_fraction(state)));
  double normal = radius * cos(2 * G_PI * random_fraction(state));
  return 1 + (guint64)(9000 * exp(normal));
}

/* Draws ranks by inverting their cumulative weights; @guide says where to start looking. */
typedef struct {
  guint n_slots;
  double *cumulative;
  guint *guide;
} Zipf;

static Zipf *zipf_new(guint n_values, double exponent) {
  Zipf *zipf = g_new(Zipf, 1);
  zipf->n_slots = MAX(n_values, 1024);
  zipf->cumulative = g_new0(double, n_values);
  zipf->guide = g_new(guint, zipf->n_slots + 1);
  double total = 0;
  for (guint rank = 0; rank < n_values; rank++)
    zipf->cumulative[rank] = total += pow(rank + 1, -exponent);
  for (guint rank = 0; rank < n_values; rank++) zipf->cumulative[rank] /= total;
  for (guint slot = 0, rank = 0; slot <= zipf->n_slots; slot++) {
    while (zipf->cumulative[rank] < (double)slot / zipf->n_slots) rank++;
    zipf->guide[slot] = rank;
  }
  return zipf;
}

static void zipf_free(Zipf *zipf) {
  g_free(zipf->cumulative);
  g_free(zipf->guide);
  g_free(zipf);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Zipf, zipf_free)

static guint zipf_draw(const Zipf *zipf, guint64 *state) {
  double fraction = random_fraction(state);
  guint rank = zipf->guide[(guint)(fraction * zipf->n_slots)];
  while (zipf->cumulative[rank] < fraction) rank++;
  return rank;
}

typedef struct {
  guint64 n_records;
  guint n_days;
  guint64 random;
  GString *out;
} Generator;

/* printf would take most of the running time, too. */
static void put_number(GString *out, const char *prefix, guint64 number, char separator) {
  char digits[21], *end = digits + sizeof digits, *first = end;
  *--first = separator;
  do *--first = (char)('0' + number % 10);
  while ((number /= 10) != 0);
  if (prefix != NULL) g_string_append(out, prefix);
  g_string_append_len(out, first, end - first);
}

static void put_money(GString *out, guint64 cents, char separator) {
  put_number(out, NULL, cents / 100, '.');
  if (cents % 100 < 10) g_string_append_c(out, '0');
  put_number(out, NULL, cents % 100, separator);
}

static void flush_above(GString *out, gsize n_bytes) {
  if (out->len <= n_bytes) return;
  if (fwrite(out->str, 1, out->len, stdout) != out->len || fflush(stdout) != 0) {
    g_printerr("generate: cannot write: %s\n", g_strerror(errno));
    exit(1);
  }
  g_string_truncate(out, 0);
}

/* Returns: (transfer full): each value's cell, with its comma. */
static GPtrArray *attribute_cells(const Attribute *attribute) {
  GPtrArray *cells = g_ptr_array_new_with_free_func(g_free);
  g_auto(GStrv) words = attribute->words != NULL ? g_strsplit(attribute->words, " ", -1) : NULL;
  for (guint rank = 0; rank < attribute->n_values; rank++)
    g_ptr_array_add(cells, words != NULL ? g_strconcat(words[rank], ",", NULL)
                                         : g_strdup_printf("%s_%u,", attribute->name, rank));
  return cells;
}

static GPtrArray *day_cells(guint n_days) {
  GPtrArray *cells = g_ptr_array_new_with_free_func(g_free);
  g_autoptr(GDateTime) first = g_date_time_new_utc(2025, 11, 1, 0, 0, 0);
  for (guint i = 0; i < n_days; i++) {
    g_autoptr(GDateTime) day = g_date_time_add_days(first, (int)i);
    g_ptr_array_add(cells, g_date_time_format(day, "%F,"));
  }
  return cells;
}

static void write_transactions(Generator *self, const char *key, const Attribute *attributes) {
  g_autoptr(GPtrArray) laws = g_ptr_array_new_with_free_func((GDestroyNotify)zipf_free);
  g_autoptr(GPtrArray) cells = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
  g_autoptr(GPtrArray) days = day_cells(self->n_days);
  g_autoptr(Zipf) quantities = zipf_new(MAX_QUANTITY, 2.0);
  GString *out = self->out;

  g_string_append_printf(out, "%s,day,", key);
  for (const Attribute *attribute = attributes; attribute->name != NULL; attribute++) {
    g_string_append_printf(out, "%s,", attribute->name);
    g_ptr_array_add(laws, zipf_new(attribute->n_values, attribute->exponent));
    g_ptr_array_add(cells, attribute_cells(attribute));
  }
  g_string_append(out, "buyer_id,quantity,price,amount\n");

  for (guint64 record = 0; record < self->n_records; record++) {
    put_number(out, NULL, record + 1, ',');
    g_string_append(out, days->pdata[record * self->n_days / self->n_records]);
    for (guint i = 0; i < laws->len; i++) {
      const GPtrArray *values = cells->pdata[i];
      g_string_append(out, values->pdata[zipf_draw(laws->pdata[i], &self->random)]);
    }
    put_number(out, NULL, 1 + random_next(&self->random) % MAX(self->n_records / 5, 1), ',');
    guint quantity = 1 + zipf_draw(quantities, &self->random);
    guint64 cents = random_cents(&self->random);
    put_number(out, NULL, quantity, ',');
    put_money(out, cents, ',');
    put_money(out, cents * quantity, '\n');
    flush_above(out, FLUSH_BYTES);
  }
}

static void write_trades(Generator *self) {
  write_transactions(self, "trade_id", trade_attributes);
}

static void write_sales(Generator *self) {
  write_transactions(self, "sale_id", sale_attributes);
}

/* Each category owns 50 attributes, of which a record has 20. */
static void write_sparse(Generator *self) {
  enum { PER_CATEGORY = 50 };
  g_autoptr(Zipf) categories = zipf_new(SPARSE_ATTRIBUTES / PER_CATEGORY, 1.0);
  g_autoptr(Zipf) values = zipf_new(SPARSE_VALUES, 1.0);
  g_string_append(self->out, "id,category,specs,amount\n");
  for (guint64 record = 0; record < self->n_records; record++) {
    guint category = zipf_draw(categories, &self->random);
    put_number(self->out, NULL, record + 1, ',');
    put_number(self->out, "category_", category, ',');
    for (guint i = 0, n_wanted = SPARSE_PER_RECORD; n_wanted > 0; i++) {
      if (random_next(&self->random) % (PER_CATEGORY - i) >= n_wanted) continue;
      put_number(self->out, "spec_", category * PER_CATEGORY + i, ':');
      put_number(self->out, "v", zipf_draw(values, &self->random), --n_wanted > 0 ? ';' : ',');
    }
    put_money(self->out, random_cents(&self->random), '\n');
    flush_above(self->out, FLUSH_BYTES);
  }
}

/* `shop` is the control: a thousand values where `seller` has a million. */
static void write_distinct(Generator *self) {
  g_string_append(self->out, "id,batch,seller,shop,amount\n");
  for (guint64 record = 0; record < self->n_records; record++) {
    put_number(self->out, NULL, record + 1, ',');
    put_number(self->out, "batch_", record % MAX(self->n_records / BATCH_RECORDS, 1), ',');
    put_number(self->out, "seller_", record * 7919 % DISTINCT_SELLERS, ',');
    put_number(self->out, "shop_", random_next(&self->random) % 1000, ',');
    put_money(self->out, random_cents(&self->random), '\n');
    flush_above(self->out, FLUSH_BYTES);
  }
}

static const struct {
  const char *name;
  void (*write)(Generator *self);
} tables[] = {
    {"trades", write_trades},
    {"sales", write_sales},
    {"sparse", write_sparse},
    {"distinct", write_distinct},
};

int main(int argc, char **argv) {
  gint64 n_records = 1000000, seed = 1;
  int n_days = 10;
  const GOptionEntry options[] = {
      {"records", 0, 0, G_OPTION_ARG_INT64, &n_records, "How many records (1000000)", "N"},
      {"days", 0, 0, G_OPTION_ARG_INT, &n_days, "Over how many days, from 2025-11-01 (10)", "N"},
      {"seed", 0, 0, G_OPTION_ARG_INT64, &seed, "Another seed gives other records (1)", "N"},
      G_OPTION_ENTRY_NULL,
  };
  g_autoptr(GOptionContext) context = g_option_context_new("trades|sales|sparse|distinct");
  g_option_context_add_main_entries(context, options, NULL);
  gboolean is_valid = g_option_context_parse(context, &argc, &argv, NULL) && argc == 2 &&
                      n_records >= 0 && n_days > 0;

  for (gsize i = 0; is_valid && i < G_N_ELEMENTS(tables); i++) {
    if (!g_str_equal(argv[1], tables[i].name)) continue;
    g_autoptr(GString) out = g_string_new(NULL);
    tables[i].write(&(Generator){n_records, n_days, seed, out});
    flush_above(out, 0);
    return 0;
  }
  g_autofree char *help = g_option_context_get_help(context, TRUE, NULL);
  g_printerr("%s", help);
  return 2;
}
