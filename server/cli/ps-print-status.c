#include "server/cli/ps-print-status.h"

#include "server/json/ps-json-tree.h"
#include "storage/shard/ps-shard-set.h"
#include "storage/value/ps-error.h"

typedef enum { TEXT, COUNT, SIZE, SHARDS, NAMES } Style;

typedef struct {
  const char *key;
  Style style;
  gboolean is_live; /* it is not known of a node that is down */
} Column;

static const Column node_columns[] = {
    {"name", TEXT, FALSE},
    {"role", TEXT, TRUE},
    {"state", TEXT, FALSE},
    {"address", TEXT, FALSE},
    {"client_address", TEXT, TRUE},
    {"assigned", SHARDS, FALSE},
    {"serving", SHARDS, TRUE},
    {"cells", SHARDS, FALSE},
    {"bytes", SIZE, TRUE},
    {"lag", COUNT, TRUE},
    {"missing_files", COUNT, TRUE},
    {"log_lag", COUNT, TRUE},
    {0},
};

static const Column shard_columns[] = {
    {"shard", COUNT, FALSE}, {"assigned", NAMES, FALSE},      {"serving", NAMES, FALSE},
    {"bytes", SIZE, FALSE},  {"missing_files", COUNT, FALSE}, {0},
};

static const PsJsonNode *item(const PsJsonNode *array, guint index) {
  return array->children->pdata[index];
}

static const char *item_text(const PsJsonNode *array, guint index) {
  return item(array, index)->text != NULL ? item(array, index)->text : "";
}

static char *spell_shards(const PsJsonNode *array) {
  PsShardSet set = {0};
  for (guint i = 0; i < ps_json_count_items(array); i++) {
    guint64 shard = 0;
    if (g_ascii_string_to_unsigned(item_text(array, i), 10, 0, PS_MAX_SHARDS - 1, &shard, NULL))
      ps_shards_add(&set, (guint)shard);
  }
  return ps_shards_to_text(set);
}

static char *spell_names(const PsJsonNode *array) {
  GString *names = g_string_new(NULL);
  for (guint i = 0; i < ps_json_count_items(array); i++)
    g_string_append_printf(names, "%s%s", i > 0 ? " " : "", item_text(array, i));
  return g_string_free(names, FALSE);
}

static char *spell(const PsJsonNode *object, const Column *column) {
  switch (column->style) {
    case SIZE:
      return g_format_size_full(ps_json_find_integer(object, column->key), G_FORMAT_SIZE_IEC_UNITS);
    case SHARDS:
      return spell_shards(ps_json_find(object, column->key));
    case NAMES:
      return spell_names(ps_json_find(object, column->key));
    default:
      return g_strdup(ps_json_find_text(object, column->key));
  }
}

static gboolean is_number(const Column *column, PsFormat format) {
  return column->style == COUNT || (column->style == SIZE && format != PS_FORMAT_TABLE);
}

static void add_cell(PsRows *rows, const PsJsonNode *object, const Column *column,
                     PsFormat format) {
  g_autofree char *text = spell(object, column);
  PsValue cell = is_number(column, format)
                     ? ps_value_integer(ps_json_find_integer(object, column->key))
                     : ps_value_text(text);
  gboolean is_down = g_str_equal(ps_json_find_text(object, "state"), "down");
  if (*text == '\0' || (column->is_live && is_down))
    cell = format == PS_FORMAT_TABLE ? ps_value_text("-") : (PsValue){0};
  ps_rows_add_cell(rows, &cell);
}

static void print_list(const PsJsonNode *objects, const Column *columns, PsFormat format) {
  g_autoptr(PsRows) rows = ps_rows_new();
  for (const Column *column = columns; column->key != NULL; column++) {
    gboolean is_number_column = is_number(column, format);
    ps_rows_add_column(rows, column->style == SIZE && !is_number_column ? "size" : column->key,
                       is_number_column ? PS_INTEGER : PS_TEXT);
  }
  for (guint i = 0; i < ps_json_count_items(objects); i++)
    for (const Column *column = columns; column->key != NULL; column++)
      add_cell(rows, item(objects, i), column, format);
  ps_print_rows(rows, format);
}

static void print_digests(const PsJsonNode *status) {
  const PsJsonNode *shards = ps_json_find(status, "shard_map");
  for (guint shard = 0; shard < ps_json_count_items(shards); shard++) {
    const PsJsonNode *digests = ps_json_find(item(shards, shard), "digests");
    for (guint i = 0; i < ps_json_count_items(digests); i++)
      ps_print_text("Shard %u at offset %s: %s on %s\n", shard,
                    ps_json_find_text(item(digests, i), "offset"),
                    ps_json_find_text(item(digests, i), "digest"),
                    ps_json_find_text(item(digests, i), "node"));
  }
  if (g_str_equal(ps_json_find_text(status, "identical"), "true"))
    ps_print_text("The replicas are identical.\n");
  ps_print_text("\n");
}

/* The verdict comes last, where it stays in sight however many shards there are. */
static void print_for_people(const PsJsonNode *status) {
  ps_print_text("Cluster:    %s\nShards:     %s\nReplicas:   %s\nGeneration: %s\n",
                ps_json_find_text(status, "id"), ps_json_find_text(status, "shards"),
                ps_json_find_text(status, "replicas"), ps_json_find_text(status, "generation"));
  if (ps_json_find(status, "kafka") != NULL)
    ps_print_text("Log:        %s at %s\n", ps_json_find_text(status, "topic"),
                  ps_json_find_text(status, "kafka"));
  ps_print_text("\n");
  if (ps_json_count_items(ps_json_find(status, "nodes")) > 0) {
    print_list(ps_json_find(status, "shard_map"), shard_columns, PS_FORMAT_TABLE);
    ps_print_text("\n");
    print_list(ps_json_find(status, "nodes"), node_columns, PS_FORMAT_TABLE);
    ps_print_text("\n");
  }
  if (ps_json_find(status, "identical") != NULL) print_digests(status);
  gboolean is_settled = g_str_equal(ps_json_find_text(status, "settled"), "true");
  ps_print_text("Health: %s, %s\n", ps_json_find_text(status, "health"),
                is_settled ? "settled" : "not settled");
  const PsJsonNode *problems = ps_json_find(status, "problems");
  for (guint i = 0; i < ps_json_count_items(problems); i++)
    ps_print_text("  %s\n", item_text(problems, i));
}

gboolean ps_print_cluster_status(GBytes *document, PsFormat format, GError **error) {
  gsize size = 0;
  const char *json = g_bytes_get_data(document, &size);
  g_autoptr(PsJsonNode) status = size > 0 ? ps_json_parse_any_size(json, size, NULL) : NULL;
  if (ps_json_find(status, "health") == NULL)
    return ps_fail(error, PS_ERROR_UNSUPPORTED,
                   "the server's status cannot be read; use the same release as it, or --etcd");
  if (format == PS_FORMAT_JSON)
    ps_print_text("%.*s", (int)size, json);
  else if (format == PS_FORMAT_TABLE)
    print_for_people(status);
  else
    print_list(ps_json_find(status, "nodes"), node_columns, format);
  return TRUE;
}
