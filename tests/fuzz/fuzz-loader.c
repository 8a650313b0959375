/* The loader: its CSV splitter, whole dry runs over any dialect or JSON Lines, and schema files;
 * and an import's options, spool and checkpoint. */
#include <glib/gstdio.h>

#include "server/import/ps-checkpoint.h"
#include "server/import/ps-mapping.h"
#include "server/import/ps-spool.h"
#include "server/load/ps-loader.h"
#include "server/load/ps-schema-file.h"
#include "site.h"
#include "unit/csv-transcript.h"

static gboolean split_as_libcsv(PsBlob input) {
  g_autoptr(GString) text = g_string_new(fuzz_text(input));
  /* libcsv passes over tabs before a quote, and lines of nothing else. */
  return strchr(text->str, '\t') == NULL && csv_check_with_libcsv(text);
}

/* A delimiter, how much has been read, and the text. */
static gboolean split_in_pieces(PsBlob input) {
  char delimiter = (char)fuzz_take_byte(&input);
  gsize n_read = fuzz_take_byte(&input);
  if (delimiter == '\0' || strchr(",;|\t", delimiter) == NULL) return FALSE;
  g_autoptr(GString) text = g_string_new_len(fuzz_text(input), (gssize)input.length);
  csv_check_cut(text, MIN(n_read, text->len), delimiter);
  return TRUE;
}

__typeof__(ps_monitor_note) __wrap_ps_monitor_note;

/* Notes would bury the fuzzer's own output. */
void __wrap_ps_monitor_note(G_GNUC_UNUSED PsMonitor *monitor, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  g_free(g_strdup_vprintf(format, arguments));
  va_end(arguments);
}

/* Those that name no file, and start no threads. */
static gboolean add_option(PsLoadOptions *options, const char *setting) {
  static const PsOption allowed[] = {
      PS_OPTION_TYPE,        PS_OPTION_ROLE,        PS_OPTION_KEY,         PS_OPTION_PARTITION_BY,
      PS_OPTION_MULTI,       PS_OPTION_PAIRS,       PS_OPTION_SET,         PS_OPTION_EXPECT,
      PS_OPTION_ENCODING,    PS_OPTION_DELIMITER,   PS_OPTION_QUOTING,     PS_OPTION_COLUMNS,
      PS_OPTION_NULL,        PS_OPTION_SKIP_LINES,  PS_OPTION_DATE_FORMAT, PS_OPTION_DECIMAL_MARK,
      PS_OPTION_MAX_REJECTS, PS_OPTION_ON_DUPLICATE};
  g_auto(GStrv) words = g_strsplit(setting, " ", 2);
  if (g_strv_length(words) < 2 || !g_utf8_validate(setting, -1, NULL)) return FALSE;
  for (gsize i = 0; i < G_N_ELEMENTS(allowed); i++) {
    GStrv *values = &options->values[allowed[i]];
    if (*values != NULL || !g_str_equal(words[0], ps_option_name(allowed[i]))) continue;
    *values = g_strdupv(words + 1);
    return TRUE;
  }
  return FALSE;
}

/* A line for each option, an empty line, and the file. */
static gboolean load(PsBlob input) {
  g_auto(PsLoadOptions) options = {.dry_run = TRUE};
  for (;;) {
    g_autofree char *setting = fuzz_take_line(&input);
    if (*setting == '\0') break;
    if (!add_option(&options, setting)) return FALSE;
  }
  GError *error = NULL;
  if (!fuzz_outcome(ps_load_options_check(&options, &error), &error)) return FALSE;
  g_autofree char *path = site_write_file("input", input),
                  *rejects = g_strconcat(path, ".rejects", NULL);
  ps_load_options_add(&options, PS_OPTION_THREADS, "1");
  ps_load_options_add(&options, PS_OPTION_REJECTS, rejects);
  g_autoptr(GPtrArray) inputs = ps_inputs_list((char *[]){path, NULL}, NULL);
  g_auto(PsLoadReport) report = {0};
  PsLoadTask task = {"table", inputs, &options, .monitor = &(PsMonitor){0}};
  if (!fuzz_outcome(ps_loader_run(&task, &report, &error), &error)) return FALSE;
  g_assert_cmpuint(report.n_read, ==, report.n_loaded + report.n_rejected + report.n_duplicates);

  g_autofree char *printed = ps_schema_file_format(report.schema),
                  *schema_path = site_write_file("schema.json", ps_blob_of_text(printed));
  g_autoptr(PsSchema) schema = ps_schema_file_read(schema_path, &error);
  g_assert_no_error(error);
  g_assert_cmpuint(schema->columns->len, ==, report.schema->columns->len);
  return TRUE;
}

static gboolean read_schema(PsBlob input) {
  g_autofree char *path = site_write_file("schema.json", input);
  GError *error = NULL;
  g_autoptr(PsSchema) schema = ps_schema_file_read(path, &error);
  return fuzz_outcome(schema != NULL, &error);
}

static void sow_schemas(GPtrArray *seeds) {
  for (SiteTable table = 0; table < SITE_N_TABLES; table++) {
    g_autofree char *text = ps_schema_file_format(site_schema(table));
    fuzz_sow(seeds, ps_blob_of_text(text));
  }
}

/* The options that a table remembers, one on each line. */
static gboolean rewrite_remembered(PsBlob input, GString *out) {
  g_autoptr(GPtrArray) entries = g_ptr_array_new_with_free_func(g_free);
  while (input.length > 0) g_ptr_array_add(entries, fuzz_take_line(&input));
  g_auto(PsLoadOptions) options = {0};
  ps_load_options_recall(&options, entries);
  g_free(ps_load_options_describe_recalled(&options));
  g_ptr_array_set_size(entries, 0);
  ps_load_options_remember(&options, entries);
  for (guint i = 0; i < entries->len; i++)
    g_string_append_printf(out, "%s\n", (char *)entries->pdata[i]);
  return entries->len > 0;
}

/* --row-key, a --rename, and each --column. */
static gboolean map_columns(PsBlob input) {
  g_autofree char *row_key = fuzz_take_line(&input), *rename = fuzz_take_line(&input);
  g_auto(GStrv) columns = g_strsplit(fuzz_text(input), "\n", -1);
  GError *error = NULL;
  g_autoptr(PsMapping) mapping =
      ps_mapping_new(columns, *rename != '\0' ? (char *[]){rename, NULL} : NULL,
                     *row_key != '\0' ? row_key : NULL, &error);
  if (!fuzz_outcome(mapping != NULL, &error)) return FALSE;
  g_free(ps_mapping_describe(mapping));
  g_auto(PsLoadOptions) options = {0};
  ps_mapping_complete_options(mapping, &options);
  return fuzz_outcome(ps_mapping_check_options(mapping, &options, &error), &error);
}

/* As the record itself, and then as the key of the last row, which must come back. */
static gboolean read_checkpoint(PsBlob input) {
  g_autoptr(PsCellTable) table = ps_cell_table_new("t");
  g_auto(PsScanPosition) position = ps_scan_position_start(), again = ps_scan_position_start();
  ps_settings_set(table->attributes, ps_blob_of_text(PS_ATTRIBUTE_PROGRESS), input);
  ps_settings_set(table->attributes, ps_blob_of_text(PS_ATTRIBUTE_START), input);
  ps_checkpoint_read(table, &position);
  gboolean is_record = position.n_rows > 0 || ps_checkpoint_read_start(table, &(PsCopyStart){0});
  ps_blob_assign(position.last_row, input);
  ps_checkpoint_write(table, "run", &position);
  ps_checkpoint_read(table, &again);
  g_assert_cmpuint(again.n_rows, ==, position.n_rows);
  g_assert_true(g_string_equal(again.last_row, position.last_row));
  return is_record;
}

/* Whatever a crash left, a row that is then added is the last when it is opened again. */
static gboolean resume_spool(PsBlob input) {
  g_autofree char *left = site_write_file("spool", input), *folder = g_path_get_dirname(left);
  g_auto(PsScanPosition) before = ps_scan_position_start(), after = ps_scan_position_start();
  PsSpool *spool = ps_spool_open(folder, "import", &before, NULL);
  g_autofree char *path = g_strdup(spool->path);
  ps_spool_free(spool);
  g_assert_no_errno(g_rename(left, path));
  spool = ps_spool_open(folder, "import", &before, NULL);
  g_assert_true(ps_spool_add_row(spool, "last", "{}", NULL));
  ps_spool_free(spool);
  g_autoptr(PsSpool) resumed = ps_spool_open(folder, "import", &after, NULL);
  ps_spool_discard(resumed);
  g_assert_cmpuint(after.n_rows, ==, before.n_rows + 1);
  g_assert_cmpstr(after.last_row->str, ==, "last");
  return before.n_rows > 0;
}

static const FuzzEntry entries[] = {
    {'c', .read = split_as_libcsv, .is_text = TRUE,
     SEEDS("a, \"b,\"\"c\"\"\" ,\r\n\"1\n2\",longer than a vector\n")},
    {'p', .read = split_in_pieces,
     SEEDS(",\x10"
           "a,\"b\nc\"\r\n15\" x,\"open\nd,e\n",
           "\t\x09\"Big\" one\tb\rc\n")},
    {'l', .read = load,
     SEEDS("\nid,day,price,note\n1,2025-03-04,1.50,\"a,b\"\n2,2025-03-05,NA,\n",
           "\n\xef\xbb\xbfsep=;\nwhen;sum\n14.03.2025 10:00;1.234,50\n",
           "key id\nmulti tags=|\nmax-rejects 5\ntype id=integer\n\nid\ttags\n1\ta|b\nx\tc\n",
           "encoding windows-1252\nskip-lines 1\n\ntitle\nname,ok\n\xe9,yes\n",
           "\n{\"id\":1,\"to\":{\"tel\":[5,6]},\"items\":[{\"sku\":\"\\u00e9\"},{}]}\n"
           "{\"id\":2.5,\"items\":{\"sku\":null},\"grid\":[[1],[]],\"ok\":true}\n")},
    {'s', .read = read_schema, .sow = sow_schemas},
    {'r', .rewrite = rewrite_remembered, .is_text = TRUE,
     SEEDS("delimiter=;\nmulti=tags=|\nnull=NA\n")},
    {'m', .read = map_columns, .is_text = TRUE, SEEDS("id\nf:a=b\nf:a=long\ng")},
    {'k', .read = read_checkpoint, SEEDS("run 2 9 a\\x00b", "1700000000 7")},
    {'i', .read = resume_spool, SEEDS("\t@1700000000\n\ta remark\na\\x00\t{}\nb\tbad\nc\t{")},
    {0},
};

const FuzzTarget fuzz_loader = {"loader", entries};
