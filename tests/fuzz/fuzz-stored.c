/* What is on disk or in the log: headers, schemas, manifests, levels, journal rows, cell entries
 * and commands. fuzz-queries.c has the other rows of a segment. */
#include "entries.h"
#include "server/coordinator/ps-coordinator.h"
#include "server/replication/ps-log-record.h"
#include "site.h"
#include "storage/cells/ps-entry.h"
#include "storage/journal/ps-journal.h"
#include "storage/journal/ps-row.h"
#include "storage/nested/ps-levels.h"
#include "unit/dump.h"

static gboolean rewrite_header(PsBlob input, GString *out) {
  PsReader reader = ps_reader_of_blob(input);
  g_auto(PsSegmentHeader) header = {0};
  if (!ps_take_segment_header(&reader, &header)) return FALSE;
  ps_put_segment_header(out, &header);
  return TRUE;
}

static void sow_header(GPtrArray *seeds) {
  PsSegmentHeader header = {.n_records = 2,
                            .n_ranges = 1,
                            .n_columns = 1,
                            .ranges = &(PsSegmentRange){"2025-11-14", 0, 2},
                            .columns = &(PsStoredColumn){PS_FIRST_COLUMN_ID,
                                                         {PS_INTEGER, 0},
                                                         .width = 1,
                                                         .n_values = 2,
                                                         .filled_blocks = 1,
                                                         .max_code = 4,
                                                         .min = 1,
                                                         .max = 5}};
  g_autoptr(GString) bytes = g_string_new(NULL);
  ps_put_segment_header(bytes, &header);
  fuzz_sow(seeds, ps_blob_of_string(bytes));
}

static gboolean rewrite_manifest(PsBlob input, GString *out) {
  g_autoptr(GBytes) bytes = fuzz_bytes(input);
  GError *error = NULL;
  g_autoptr(PsVersion) version = ps_version_from_bytes(bytes, SITE_N_SHARDS, &error);
  if (!fuzz_outcome(version != NULL, &error)) return FALSE;
  fuzz_append(out, ps_version_to_bytes(version));
  return TRUE;
}

static void sow_manifests(GPtrArray *seeds) {
  for (SiteTable table = 0; table < SITE_N_TABLES; table++)
    g_ptr_array_add(seeds, ps_version_to_bytes(site_reader(table)->version));
}

static GBytes *schema_to_bytes(const PsSchema *schema) {
  g_autoptr(GVariant) variant = g_variant_ref_sink(ps_schema_to_variant(schema));
  return g_variant_get_data_as_bytes(variant);
}

static gboolean rewrite_schema(PsBlob input, GString *out) {
  g_autoptr(GBytes) bytes = fuzz_bytes(input);
  g_autoptr(GVariant) variant =
      g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE(PS_SCHEMA_VARIANT), bytes, FALSE));
  GError *error = NULL;
  g_autoptr(PsSchema) schema = ps_schema_from_variant(variant, &error);
  if (!fuzz_outcome(schema != NULL, &error)) return FALSE;
  fuzz_append(out, schema_to_bytes(schema));
  return TRUE;
}

static void sow_schemas(GPtrArray *seeds) {
  for (SiteTable table = 0; table < SITE_N_TABLES; table++)
    g_ptr_array_add(seeds, schema_to_bytes(site_schema(table)));
}

/* The counts that any levels hold, as those of a field whose parent has so many items. */
static gboolean count_levels(PsBlob input) {
  g_autoptr(GArray) counts = g_array_new(FALSE, FALSE, sizeof(guint32)),
                    again = g_array_new(FALSE, FALSE, sizeof(guint32));
  ps_levels_count(fuzz_text(input), 2, counts);
  g_autoptr(GString) parent = g_string_new(NULL), levels = g_string_new(NULL);
  ps_levels_extend(PS_ROOT_LEVELS, 1, &counts->len, parent);
  ps_levels_extend(parent->str, 2, (const guint32 *)counts->data, levels);
  ps_levels_count(levels->str, 2, again);
  g_assert_cmpmem(counts->data, counts->len * sizeof(guint32), again->data,
                  again->len * sizeof(guint32));
  return counts->len > 0;
}

static gboolean rewrite_changes(PsBlob input, GString *out) {
  PsReader changes = ps_reader_of_blob(input);
  for (PsRowChange change; ps_row_change_take(&changes, &change);) {
    gsize start =
        ps_row_change_begin(out, change.verb, change.partition, change.key, change.key_bytes);
    for (PsRowCell cell; ps_row_take_cell(&change.cells, &cell);) ps_row_put_cell(out, cell);
    ps_row_change_end(out, start);
  }
  return !changes.failed;
}

static void sow_changes(GPtrArray *seeds) {
  g_autoptr(GString) out = g_string_new(NULL);
  gsize start = ps_row_change_begin(out, PS_VERB_UPSERT, "day", "key", sizeof "key");
  ps_row_put_text(out, PS_FIRST_COLUMN_ID, "a", 1);
  ps_row_put_cell(out, (PsRowCell){PS_FIRST_COLUMN_ID + 1, {PS_DECIMAL, 2}, {.ordinal = 150}});
  ps_row_change_end(out, start);
  fuzz_sow(seeds, ps_blob_of_string(out));
}

/* The length of a key, the key, and its value. */
static gboolean read_entry(PsBlob input) {
  gsize key_length = fuzz_take_byte(&input);
  if (key_length > input.length) return FALSE;
  g_autofree guint8 *key_bytes = g_memdup2(input.bytes, key_length);
  PsBlob key = {key_bytes, key_length},
         value = {input.bytes + key_length, input.length - key_length};
  gsize offset = ps_entry_key_row_length(key);
  PsBlob family = offset > 0 ? ps_entry_key_family(key, offset, &(guint16){0}) : (PsBlob){0};
  if (family.bytes == NULL) return FALSE;
  offset += family.length + PS_ENTRY_FAMILY_END_BYTES;
  g_assert_cmpuint(offset, <=, key.length);
  g_autoptr(GString) buffer = g_string_new(NULL), copy = g_string_new(NULL);
  PsEntry entry;
  if (!ps_entry_read((PsBlob){key.bytes + offset, key.length - offset}, value, buffer, &entry))
    return FALSE;
  ps_blob_append(copy, entry.qualifier);
  ps_blob_append(copy, entry.value);
  for (PsBlob qualifier, cell; entry.kind == PS_ENTRY_PACK && entry.value.length > 0;)
    if (!ps_pack_take(&entry.value, &qualifier, &cell)) return FALSE;
  return TRUE;
}

static void sow_entry(GPtrArray *seeds) {
  g_autoptr(GString) seed = g_string_new("?");
  ps_entry_key_add_table(seed, 1);
  ps_entry_key_add_ended(seed, (PsBlob){(const guint8 *)"r\0w", 3});
  ps_entry_key_add_family(seed, &(PsCellFamily){"f", .id = 1});
  ps_put_u8(seed, PS_SECTION_COLUMNS);
  ps_entry_key_add_ended(seed, ps_blob_of_text("q"));
  ps_put_u64(seed, G_MAXUINT64);
  ps_put_u8(seed, PS_ENTRY_PUT);
  ps_put_u64(seed, G_MAXUINT64);
  seed->str[0] = (char)(seed->len - 1);
  ps_put_u8(seed, 0);
  fuzz_sow(seeds, ps_blob_of_string(g_string_append(seed, "value")));
}

/* A command, sealed in a record so that it passes the checksum. */
static gboolean apply_command(PsBlob input) {
  PsLogHead head = {.request = ps_log_request_new()};
  ps_log_record_open(input, &(PsLogHead){0});
  g_autoptr(GBytes) record = ps_log_record_new(&head, input);
  PsBlob command = ps_log_record_open(ps_blob_of_bytes(record), &head);
  g_assert_true(ps_blob_equal(command, input));
  g_autoptr(GString) outcome = g_string_new(NULL);
  PsLogEntry entry = {head.request, head.request.issued_ms, command, outcome, NULL};
  GError *error = NULL;
  PsCells *cells = ps_coordinator_cells(site_service());
  gboolean is_applied = ps_cells_apply_entry(cells, 0, &entry, head.checksum, &error);
  gboolean is_taken = fuzz_outcome(entry.refusal == NULL, &entry.refusal);
  return fuzz_outcome(is_applied, &error) && is_taken;
}

/* Those of the pinned log, whose lines each begin with a record in hex. */
static void sow_commands(GPtrArray *seeds) {
  g_autofree char *text = NULL;
  g_assert_true(g_file_get_contents(TESTS_DIR "/unit/log-1.txt", &text, NULL, NULL));
  for (PsBlob lines = ps_blob_of_text(text); lines.length > 0;) {
    g_autofree char *line = g_strdelimit(fuzz_take_line(&lines), " ", '\0');
    g_autoptr(GString) record = dump_from_hex(line);
    fuzz_sow(seeds, ps_log_record_open(ps_blob_of_string(record), &(PsLogHead){0}));
  }
}

static gboolean ask_journal(PsBlob input) {
  g_autoptr(GString) answer = g_string_new(NULL);
  GError *error = NULL;
  ps_journal_question_table(input);
  return fuzz_outcome(ps_journal_answer(NULL, input, answer, &error), &error);
}

static const FuzzEntry entries[] = {
    {'h', .rewrite = rewrite_header, .sow = sow_header},
    {'m', .rewrite = rewrite_manifest, .sow = sow_manifests},
    {'s', .rewrite = rewrite_schema, .sow = sow_schemas},
    {'l', .read = count_levels, .is_text = TRUE, SEEDS("02221112")},
    {'r', .rewrite = rewrite_changes, .sow = sow_changes},
    {'e', .read = read_entry, .sow = sow_entry},
    {'c', .read = apply_command, .sow = sow_commands},
    {'j', .read = ask_journal, SEEDS("\1table idthe time")},
    {'o', .read = replay_changes, .sow = sow_journal_entries},
    {0},
};

const FuzzTarget fuzz_stored = {"stored", entries};
