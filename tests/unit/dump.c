#include "dump.h"

#include <rocksdb/c.h>

#include "server/cluster/ps-etcd.h"

enum { SEGMENT_ID_BYTES = 8 };

char *dump_hex(const void *bytes, gsize n_bytes) {
  GString *hex = g_string_new(NULL);
  for (gsize i = 0; i < n_bytes; i++)
    g_string_append_printf(hex, "%02x", ((const guint8 *)bytes)[i]);
  return g_string_free(hex, FALSE);
}

GString *dump_from_hex(const char *hex) {
  GString *bytes = g_string_new(NULL);
  for (; *hex != '\0'; hex += 2)
    g_string_append_c(bytes,
                      (char)(g_ascii_xdigit_value(hex[0]) << 4 | g_ascii_xdigit_value(hex[1])));
  return bytes;
}

/* A database of a data directory, opened by RocksDB alone. */
typedef struct {
  rocksdb_t *rocks;
  int n_families;
  const char *names[3];
  rocksdb_column_family_handle_t *families[3];
} Database;

static Database database_open(const char *directory, const char *name) {
  Database database = {.n_families = 3, .names = {"default", "index", "data"}};
  if (g_str_equal(name, "catalog")) database = (Database){.n_families = 2, {"default", "catalog"}};
  if (g_str_has_prefix(name, "cells")) database = (Database){.n_families = 1, {"default"}};
  g_autofree char *path = g_build_filename(directory, name, NULL), *failure = NULL;
  rocksdb_options_t *options = rocksdb_options_create();
  rocksdb_options_set_create_if_missing(options, 1);
  rocksdb_options_set_create_missing_column_families(options, 1);
  rocksdb_options_set_disable_auto_compactions(options, 1);
  database.rocks = rocksdb_open_column_families(
      options, path, database.n_families, database.names,
      (const rocksdb_options_t *[]){options, options, options}, database.families, &failure);
  g_assert_cmpstr(failure, ==, NULL);
  rocksdb_options_destroy(options);
  return database;
}

static void database_close(Database *database) {
  for (int i = 0; i < database->n_families; i++)
    rocksdb_column_family_handle_destroy(database->families[i]);
  rocksdb_close(database->rocks);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Database, database_close)

static void print_line(const char *database, const char *family, const void *key, gsize key_bytes,
                       const void *value, gsize value_bytes) {
  g_autofree char *key_hex = dump_hex(key, key_bytes), *value_hex = dump_hex(value, value_bytes);
  g_print("%s %s %s %s\n", database, family, key_hex, value_hex);
}

static void print_rows(const char *directory, const char *name) {
  g_auto(Database) database = database_open(directory, name);
  rocksdb_readoptions_t *options = rocksdb_readoptions_create();
  for (int i = 0; i < database.n_families; i++) {
    rocksdb_iterator_t *row =
        rocksdb_create_iterator_cf(database.rocks, options, database.families[i]);
    for (rocksdb_iter_seek_to_first(row); rocksdb_iter_valid(row); rocksdb_iter_next(row)) {
      size_t key_bytes, value_bytes;
      const char *key = rocksdb_iter_key(row, &key_bytes),
                 *value = rocksdb_iter_value(row, &value_bytes);
      print_line(name, database.names[i], key, key_bytes, value, value_bytes);
    }
    rocksdb_iter_destroy(row);
  }
  rocksdb_readoptions_destroy(options);
}

static void ask_etcd(const char *url, PsEtcdStep step, PsEtcdOutcome *outcome) {
  g_autoptr(PsEtcd) etcd = ps_etcd_new(url, NULL);
  g_assert_true(ps_etcd_transact(etcd, NULL, 0, &step, 1, outcome, NULL));
}

static void print_etcd(const char *url) {
  g_auto(PsEtcdOutcome) outcome = {0};
  ask_etcd(url, (PsEtcdStep){PS_ETCD_GET, "/promsel/", .is_prefix = TRUE}, &outcome);
  const GArray *entries = ps_etcd_entries(&outcome, 0);
  for (guint i = 0; i < entries->len; i++) {
    const PsEtcdEntry *entry = &g_array_index(entries, PsEtcdEntry, i);
    print_line("etcd", "-", entry->key, strlen(entry->key), g_bytes_get_data(entry->value, NULL),
               g_bytes_get_size(entry->value));
  }
}

void dump_print(const char *directory, const char *etcd_url) {
  if (etcd_url != NULL) print_etcd(etcd_url);
  g_autoptr(GDir) entries = g_dir_open(directory, 0, NULL);
  for (const char *name; (name = g_dir_read_name(entries)) != NULL;)
    if (g_str_equal(name, "catalog") || strchr(name, '-') != NULL) print_rows(directory, name);
}

static void flush(const Database *database) {
  rocksdb_flushoptions_t *options = rocksdb_flushoptions_create();
  for (int i = 0; i < database->n_families; i++) {
    g_autofree char *failure = NULL;
    rocksdb_flush_cf(database->rocks, options, database->families[i], &failure);
    g_assert_cmpstr(failure, ==, NULL);
  }
  rocksdb_flushoptions_destroy(options);
}

/* As in a real directory, each segment gets files of its own.
 * Returns: the first of @lines that is another database's. */
static char **restore_rows(const char *directory, const char *name, char **lines) {
  g_auto(Database) database = database_open(directory, name);
  rocksdb_writeoptions_t *options = rocksdb_writeoptions_create();
  char segment[SEGMENT_ID_BYTES] = {0};
  for (; *lines != NULL && g_str_has_prefix(*lines, name); lines++) {
    g_auto(GStrv) fields = g_strsplit(*lines, " ", 0);
    g_autoptr(GString) key = dump_from_hex(fields[2]);
    g_autoptr(GString) value = dump_from_hex(fields[3]);
    if (g_str_has_prefix(name, "shard") && memcmp(segment, key->str, sizeof segment) != 0) {
      flush(&database);
      memcpy(segment, key->str, sizeof segment);
    }
    g_autofree char *failure = NULL;
    int family = 0;
    while (!g_str_equal(database.names[family], fields[1])) family++;
    rocksdb_put_cf(database.rocks, options, database.families[family], key->str, key->len,
                   value->str, value->len, &failure);
    g_assert_cmpstr(failure, ==, NULL);
  }
  flush(&database);
  rocksdb_writeoptions_destroy(options);
  return lines;
}

static void restore_etcd_key(const char *url, char **fields) {
  g_autoptr(GString) key = dump_from_hex(fields[2]);
  g_autoptr(GBytes) value = g_string_free_to_bytes(dump_from_hex(fields[3]));
  g_auto(PsEtcdOutcome) outcome = {0};
  ask_etcd(url, (PsEtcdStep){PS_ETCD_PUT, key->str, .value = value}, &outcome);
}

void dump_restore(const char *text, const char *directory, const char *etcd_url) {
  g_auto(GStrv) lines = g_strsplit(text, "\n", 0);
  for (char **line = lines; *line != NULL && **line != '\0';) {
    g_auto(GStrv) fields = g_strsplit(*line, " ", 0);
    if (g_str_equal(fields[0], "etcd")) {
      restore_etcd_key(etcd_url, fields);
      line++;
    } else {
      line = restore_rows(directory, fields[0], line);
    }
  }
}
