#include "server/hbase/ps-descriptors.h"

#include "server/hbase/ps-gateway-private.h"

/* An attribute that also has a typed field. */
typedef struct {
  const char *name;
  ThriftType type;
  gint32 otherwise;
  gboolean is_always_stored;
  const char *words[8]; /* of an enumeration, by number */
} Setting;

/* By their ids in TColumnFamilyDescriptor. */
enum {
  FIRST_FIELD = 4,
  BLOOM_FILTER = 5,
  COMPRESSION = 6,
  DFS_REPLICATION = 7,
  VERSIONS = 10,
  TTL = 13,
  BLOCK_CACHE = 14,
  IN_MEMORY = 20,
};

static const Setting settings[PS_LAST_FAMILY_FIELD + 1] = {
    [4] = {"BLOCKSIZE", T_I32, 65536, TRUE, {0}},
    [5] = {"BLOOMFILTER", T_I32, 1, TRUE, {"NONE", "ROW", "ROWCOL", "ROWPREFIX_FIXED_LENGTH"}},
    [6] = {"COMPRESSION", T_I32, 2, TRUE, {"LZO", "GZ", "NONE", "SNAPPY", "LZ4", "BZIP2", "ZSTD"}},
    [7] = {"DFS_REPLICATION", T_I16, 0, FALSE, {0}},
    [8] = {"DATA_BLOCK_ENCODING",
           T_I32,
           0,
           TRUE,
           {"NONE", [2] = "PREFIX", "DIFF", "FAST_DIFF", [7] = "ROW_INDEX_V1"}},
    [9] = {"KEEP_DELETED_CELLS", T_I32, 0, TRUE, {"FALSE", "TRUE", "TTL"}},
    [10] = {"VERSIONS", T_I32, 1, TRUE, {0}},
    [11] = {"MIN_VERSIONS", T_I32, 0, TRUE, {0}},
    [12] = {"REPLICATION_SCOPE", T_I32, 0, TRUE, {0}},
    [13] = {"TTL", T_I32, PS_TTL_FOREVER, TRUE, {0}},
    [14] = {"BLOCKCACHE", T_BOOL, TRUE, TRUE, {"false", "true"}},
    [15] = {"CACHE_BLOOMS_ON_WRITE", T_BOOL, FALSE, FALSE, {"false", "true"}},
    [16] = {"CACHE_DATA_ON_WRITE", T_BOOL, FALSE, FALSE, {"false", "true"}},
    [17] = {"CACHE_INDEX_ON_WRITE", T_BOOL, FALSE, FALSE, {"false", "true"}},
    [18] = {"COMPRESS_TAGS", T_BOOL, TRUE, FALSE, {"false", "true"}},
    [19] = {"EVICT_BLOCKS_ON_CLOSE", T_BOOL, FALSE, FALSE, {"false", "true"}},
    [20] = {"IN_MEMORY", T_BOOL, FALSE, TRUE, {"false", "true"}},
};

static const Setting durability = {
    "DURABILITY",
    T_I32,
    0,
    FALSE,
    {"USE_DEFAULT", "SKIP_WAL", "ASYNC_WAL", "SYNC_WAL", "FSYNC_WAL"}};

enum { THRIFT1_VERSIONS = 3 };

const PsShape ps_column_descriptor_shape =
    PS_STRUCT(PsColumnDescriptor, [1] = PS_OPTIONAL(PsColumnDescriptor, name, PS_BLOB),
              [2] = PS_OPTIONAL(PsColumnDescriptor, max_versions, PS_I32),
              [3] = PS_OPTIONAL(PsColumnDescriptor, compression, PS_BLOB),
              [4] = PS_OPTIONAL(PsColumnDescriptor, is_in_memory, PS_BOOL),
              [5] = PS_OPTIONAL(PsColumnDescriptor, bloom_filter, PS_BLOB),
              [8] = PS_OPTIONAL(PsColumnDescriptor, has_block_cache, PS_BOOL),
              [9] = PS_OPTIONAL(PsColumnDescriptor, ttl_s, PS_I32));

#define FIELD(id, shape) [id] = PS_OPTIONAL(PsFamilyDescriptor, fields[id], shape)

const PsShape ps_family_descriptor_shape =
    PS_STRUCT(PsFamilyDescriptor, [1] = PS_REQUIRED(PsFamilyDescriptor, name, PS_BLOB),
              [2] = PS_OPTIONAL(PsFamilyDescriptor, attributes, PS_BLOB_MAP),
              [3] = PS_OPTIONAL(PsFamilyDescriptor, configuration, PS_BLOB_MAP), FIELD(4, PS_I32),
              FIELD(5, PS_I32), FIELD(6, PS_I32), FIELD(7, PS_I16), FIELD(8, PS_I32),
              FIELD(9, PS_I32), FIELD(10, PS_I32), FIELD(11, PS_I32), FIELD(12, PS_I32),
              FIELD(13, PS_I32), FIELD(14, PS_BOOL), FIELD(15, PS_BOOL), FIELD(16, PS_BOOL),
              FIELD(17, PS_BOOL), FIELD(18, PS_BOOL), FIELD(19, PS_BOOL), FIELD(20, PS_BOOL));

const PsShape ps_table_name_shape =
    PS_STRUCT(PsTableName, [1] = PS_OPTIONAL(PsTableName, space, PS_BLOB),
              [2] = PS_REQUIRED(PsTableName, qualifier, PS_BLOB));

const PsShape ps_table_descriptor_shape =
    PS_STRUCT(PsTableDescriptor, [1] = PS_REQUIRED(PsTableDescriptor, name, &ps_table_name_shape),
              [2] = PS_OPTIONAL(PsTableDescriptor, families, PS_LIST(&ps_family_descriptor_shape)),
              [3] = PS_OPTIONAL(PsTableDescriptor, attributes, PS_BLOB_MAP),
              [4] = PS_OPTIONAL(PsTableDescriptor, durability, PS_I32));

const PsShape ps_namespace_descriptor_shape =
    PS_STRUCT(PsNamespaceDescriptor, [1] = PS_REQUIRED(PsNamespaceDescriptor, name, PS_BLOB),
              [2] = PS_OPTIONAL(PsNamespaceDescriptor, configuration, PS_BLOB_MAP));

/* Returns: what @text stands for; not set if it is no value of @setting. */
static PsWireNumber parse(const Setting *setting, PsBlob text) {
  g_autofree char *word = ps_blob_printable(text);
  PsWireNumber number = {0};
  gint64 max = setting->type == T_I16 ? G_MAXINT16 : G_MAXINT32;
  if (setting->words[0] == NULL)
    number.is_set = g_ascii_string_to_signed(word, 10, -max - 1, max, &number.value, NULL);
  for (guint i = 0; i < G_N_ELEMENTS(setting->words); i++)
    if (setting->words[i] != NULL && g_ascii_strcasecmp(word, setting->words[i]) == 0)
      number = (PsWireNumber){i, TRUE};
  if (setting->type == T_BOOL && text.bytes != NULL) number.is_set = TRUE; /* all else is false */
  return number;
}

static gint32 load(const Setting *setting, PsSettings *attributes) {
  return (gint32)ps_wire_number_or(parse(setting, ps_settings_get(attributes, setting->name)),
                                   setting->otherwise);
}

static gboolean refuse_value(const Setting *setting, PsBlob value, GError **error) {
  g_autoptr(GString) allowed =
      g_string_new(setting->words[0] != NULL ? "one of" : "a whole number");
  for (guint i = 0; i < G_N_ELEMENTS(setting->words); i++)
    if (setting->words[i] != NULL) g_string_append_printf(allowed, " %s", setting->words[i]);
  g_autofree char *shown = ps_blob_printable(value);
  return ps_illegal_argument(error, "%s cannot be \"%s\"; give %s", setting->name, shown,
                             allowed->str);
}

/* Stores @given if it is set, and otherwise checks what is already there. */
static gboolean store(const Setting *setting, PsWireNumber given, PsSettings *attributes,
                      GError **error) {
  PsBlob stored = ps_settings_get(attributes, setting->name);
  if (!given.is_set && stored.bytes != NULL)
    return parse(setting, stored).is_set || refuse_value(setting, stored, error);
  if (!given.is_set && !setting->is_always_stored) return TRUE;
  gint64 number = ps_wire_number_or(given, setting->otherwise);
  char digits[sizeof "-2147483648"];
  g_snprintf(digits, sizeof digits, "%d", (int)number);
  const char *text = digits;
  if (setting->words[0] != NULL)
    text = (guint64)number < G_N_ELEMENTS(setting->words) ? setting->words[number] : NULL;
  if (text == NULL) return refuse_value(setting, ps_blob_of_text(digits), error);
  ps_settings_set_text(attributes, setting->name, text);
  return TRUE;
}

/* As in HBase, an empty value is none. */
static void store_entries(PsList map, PsSettings *into) {
  const PsBlobEntry *entries = map.items;
  for (guint i = 0; i < map.length; i++)
    ps_settings_set(into, entries[i].key,
                    entries[i].value.length > 0 ? entries[i].value : (PsBlob){0});
}

static gboolean check_at_least(const PsFamilyDescriptor *descriptor, int id, int min,
                               GError **error) {
  return ps_wire_number_or(descriptor->fields[id], min) >= min ||
         ps_illegal_argument(error, "%s cannot be %d; give %d or more", settings[id].name,
                             (int)descriptor->fields[id].value, min);
}

PsCellFamily *ps_family_of_descriptor(const PsFamilyDescriptor *descriptor, GError **error) {
  g_autoptr(PsCellFamily) family = ps_cell_family_new(descriptor->name, error);
  if (family == NULL || !check_at_least(descriptor, VERSIONS, 1, error) ||
      !check_at_least(descriptor, DFS_REPLICATION, 0, error))
    return NULL;
  ps_settings_set_text(family->attributes, "INDEX_BLOCK_ENCODING", "NONE");
  store_entries(descriptor->attributes, family->attributes);
  store_entries(descriptor->configuration, family->configuration);
  for (int id = FIRST_FIELD; id <= PS_LAST_FAMILY_FIELD; id++)
    if (!store(&settings[id], descriptor->fields[id], family->attributes, error)) return NULL;
  return g_steal_pointer(&family);
}

static gboolean parse_word(int id, PsBlob word, PsFamilyDescriptor *into, GError **error) {
  const Setting *setting = &settings[id];
  if (word.bytes == NULL) word = ps_blob_of_text("NONE");
  PsWireNumber number = into->fields[id] = parse(setting, word);
  /* HBase minds the case of the one, and not of the other. */
  return (number.is_set && (id == COMPRESSION ||
                            ps_blob_equal(word, ps_blob_of_text(setting->words[number.value])))) ||
         refuse_value(setting, word, error);
}

PsCellFamily *ps_family_of_column_descriptor(const PsColumnDescriptor *descriptor, GError **error) {
  gint64 ttl_s = descriptor->ttl_s.value;
  PsFamilyDescriptor family = {
      .name = ps_column_name_parse(descriptor->name).family,
      .fields = {[VERSIONS] = {ps_wire_number_or(descriptor->max_versions, THRIFT1_VERSIONS), TRUE},
                 [TTL] = {ttl_s, ttl_s > 0},
                 [BLOCK_CACHE] = {descriptor->has_block_cache.value, TRUE},
                 [IN_MEMORY] = descriptor->is_in_memory},
  };
  if (!parse_word(COMPRESSION, descriptor->compression, &family, error) ||
      !parse_word(BLOOM_FILTER, descriptor->bloom_filter, &family, error))
    return NULL;
  return ps_family_of_descriptor(&family, error);
}

PsCellTable *ps_table_draft(const char *name) {
  PsCellTable *table = ps_cell_table_new(name);
  ps_settings_set_text(table->attributes, "IS_META", "false");
  return table;
}

PsCellTable *ps_table_of_descriptor(const PsTableDescriptor *descriptor, GError **error) {
  g_autofree char *name =
      ps_cell_table_name(descriptor->name.space, descriptor->name.qualifier, error);
  if (name == NULL) return NULL;
  g_autoptr(PsCellTable) table = ps_table_draft(name);
  const PsFamilyDescriptor *families = descriptor->families.items;
  for (guint i = 0; i < descriptor->families.length; i++) {
    PsCellFamily *family = ps_family_of_descriptor(&families[i], error);
    if (family == NULL) return NULL;
    g_ptr_array_add(table->families, family);
  }
  store_entries(descriptor->attributes, table->attributes);
  if (!store(&durability, descriptor->durability, table->attributes, error)) return NULL;
  return g_steal_pointer(&table);
}

PsNamespace *ps_namespace_of_descriptor(const PsNamespaceDescriptor *descriptor, GError **error) {
  PsNamespace *space = ps_namespace_new(descriptor->name, error);
  const PsBlobEntry *entries = descriptor->configuration.items;
  for (guint i = 0; space != NULL && i < descriptor->configuration.length; i++)
    ps_settings_set(space->configuration, entries[i].key, entries[i].value);
  return space;
}

static const char *load_word(int id, const PsCellFamily *family) {
  return settings[id].words[load(&settings[id], family->attributes)];
}

void ps_write_column_descriptor(PsWriter *writer, const PsCellFamily *family) {
  ps_write_struct(writer);
  ps_write_field(writer, 1, T_STRING);
  ps_write_joined(writer, ps_blob_of_text(family->name), ':', (PsBlob){0});
  ps_write_i32_field(writer, 2, family->max_versions);
  ps_write_string_field(writer, 3, load_word(COMPRESSION, family));
  ps_write_bool_field(writer, 4, load(&settings[IN_MEMORY], family->attributes));
  ps_write_string_field(writer, 5, load_word(BLOOM_FILTER, family));
  ps_write_i32_field(writer, 6, 0); /* two sizes of the Bloom filter, which HBase no longer uses */
  ps_write_i32_field(writer, 7, 0);
  ps_write_bool_field(writer, 8, load(&settings[BLOCK_CACHE], family->attributes));
  ps_write_i32_field(writer, 9, family->ttl_s);
  ps_write_struct_end(writer);
}

static gboolean write_entry(gpointer key, gpointer value, gpointer writer) {
  ps_write_blob(writer, ps_blob_of_bytes(key));
  ps_write_blob(writer, ps_blob_of_bytes(value));
  return FALSE;
}

/* An empty map is left out. */
static void write_entries(PsWriter *writer, gint16 id, PsSettings *entries) {
  if (g_tree_nnodes(entries) == 0) return;
  ps_write_map_field(writer, id, T_STRING, T_STRING, (guint)g_tree_nnodes(entries));
  g_tree_foreach(entries, write_entry, writer);
}

static void write_family(PsWriter *writer, const PsCellFamily *family) {
  ps_write_struct(writer);
  ps_write_string_field(writer, 1, family->name);
  write_entries(writer, 2, family->attributes);
  write_entries(writer, 3, family->configuration);
  for (int id = FIRST_FIELD; id <= PS_LAST_FAMILY_FIELD; id++) {
    gint32 value = load(&settings[id], family->attributes);
    if (settings[id].type == T_BOOL)
      ps_write_bool_field(writer, (gint16)id, value);
    else if (settings[id].type == T_I16)
      ps_write_i16_field(writer, (gint16)id, (gint16)value);
    else
      ps_write_i32_field(writer, (gint16)id, value);
  }
  ps_write_struct_end(writer);
}

void ps_write_table_name(PsWriter *writer, const char *name) {
  PsBlob space, qualifier;
  ps_cell_table_name_split(name, &space, &qualifier);
  ps_write_struct(writer);
  ps_write_blob_field(writer, 1, space);
  ps_write_blob_field(writer, 2, qualifier);
  ps_write_struct_end(writer);
}

void ps_write_table_descriptor(PsWriter *writer, const PsCellTable *table) {
  ps_write_struct(writer);
  ps_write_field(writer, 1, T_STRUCT);
  ps_write_table_name(writer, table->name);
  ps_write_list_field(writer, 2, T_STRUCT, table->families->len);
  for (guint i = 0; i < table->families->len; i++) write_family(writer, table->families->pdata[i]);
  write_entries(writer, 3, table->attributes);
  ps_write_i32_field(writer, 4, load(&durability, table->attributes));
  ps_write_struct_end(writer);
}

void ps_write_namespace_descriptor(PsWriter *writer, const PsNamespace *space) {
  ps_write_struct(writer);
  ps_write_string_field(writer, 1, space->name);
  write_entries(writer, 2, space->configuration);
  ps_write_struct_end(writer);
}
