/* The commands that read or change the catalog: tables, describe, history, rollback and drop. */
#include "compute/view/ps-data-layout.h"
#include "server/cli/ps-command.h"
#include "server/cli/ps-listing.h"
#include "server/cli/ps-quantity.h"
#include "server/json/ps-json-reply.h"
#include "storage/value/ps-units.h"

static PsService *open_for_listing(PsInvocation *invocation, GError **error) {
  if (!ps_invocation_parse(invocation, NULL, error)) return NULL;
  return ps_invocation_open_for(invocation, PS_ACCESS_READ, error);
}

/* Apart from the listing, whose every table a program may go on to query. */
static void mention_plain_tables(PsService *service) {
  g_autoptr(GPtrArray) names = service->plain_tables(service, NULL); /* an older server has none */
  if (names == NULL || names->len == 0) return;
  g_ptr_array_add(names, NULL);
  g_autofree char *list = g_strjoinv(", ", (char **)names->pdata);
  ps_print_message("HBase clients also see these plain tables: %s", list);
}

static gboolean run_tables(PsInvocation *invocation, GError **error) {
  g_autoptr(PsService) service = open_for_listing(invocation, error);
  g_autoptr(GPtrArray) tables = service != NULL ? service->tables(service, error) : NULL;
  if (tables == NULL) return FALSE;
  if (invocation->format == PS_FORMAT_JSON) {
    g_autoptr(PsJsonWriter) writer = ps_json_writer_new();
    ps_json_write_tables(writer, tables);
    ps_print_json(writer);
  } else {
    g_autoptr(PsRows) rows = ps_list_tables(tables);
    ps_print_rows(rows, invocation->format);
  }
  mention_plain_tables(service);
  return TRUE;
}

/* Only those that are not as a new table's. */
static void print_settings(const PsSchema *schema) {
  g_autofree char *retention = ps_units_format_duration(schema->retention_s);
  if (schema->retention_s != PS_DEFAULT_RETENTION_S) ps_print_text("Retention:  %s\n", retention);
  if (schema->expire_after_days != 0)
    ps_print_text("Expiry:     after %ud\n", schema->expire_after_days);
  if (schema->kept_versions != PS_DEFAULT_KEPT_VERSIONS)
    ps_print_text("History:    %u versions\n", schema->kept_versions);
}

static void print_overview(const PsTableInfo *table) {
  g_autofree char *size = g_format_size_full(table->n_bytes, G_FORMAT_SIZE_IEC_UNITS);
  ps_print_text("Table:      %s\nVersion:    %" G_GUINT64_FORMAT "\nRecords:    %" G_GUINT64_FORMAT
                "\nOn disk:    %s\n",
                table->name, table->version, table->n_records, size);
  const GArray *partitions = table->partitions;
  if (partitions->len > 0)
    ps_print_text("Partitions: %u, from %s to %s\n", partitions->len,
                  g_array_index(partitions, PsPartitionSize, 0).name,
                  g_array_index(partitions, PsPartitionSize, partitions->len - 1).name);
  if (table->schema->timezone != NULL) ps_print_text("Time zone:  %s\n", table->schema->timezone);
  print_settings(table->schema);
  ps_print_text("\n");
}

static void print_data_layout(const PsSchema *schema) {
  g_autoptr(PsDataLayout) layout = ps_data_layout_new(schema);
  if (layout->row_bytes == 0) return;
  ps_print_text("\nRows of the HBase family `data` have %u bytes, big-endian:\n",
                layout->row_bytes);
  for (guint i = 0; i < layout->measures->len; i++) {
    PsDataField field = ps_data_layout_field(layout, i);
    ps_print_text("  bytes %u-%u: %s, %s with scale %u; missing if byte %u has bit 0x%02x\n",
                  field.offset, field.offset + PS_DATA_FIELD_BYTES - 1, field.column->name,
                  field.encoding, field.column->type.scale, field.missing_byte, field.missing_mask);
  }
}

static gboolean run_describe(PsInvocation *invocation, GError **error) {
  g_autoptr(PsService) service = open_for_listing(invocation, error);
  if (service == NULL) return FALSE;
  g_autoptr(PsTableInfo) table = service->describe(service, invocation->operands[0], error);
  if (table == NULL) return FALSE;
  if (invocation->format == PS_FORMAT_JSON) {
    g_autoptr(PsJsonWriter) writer = ps_json_writer_new();
    ps_json_write_description(writer, table);
    ps_print_json(writer);
  } else {
    if (invocation->format == PS_FORMAT_TABLE) print_overview(table);
    g_autoptr(PsRows) rows = ps_list_columns(table->schema);
    ps_print_rows(rows, invocation->format);
    if (invocation->format == PS_FORMAT_TABLE) print_data_layout(table->schema);
  }
  return TRUE;
}

static gboolean run_history(PsInvocation *invocation, GError **error) {
  g_autoptr(PsService) service = open_for_listing(invocation, error);
  if (service == NULL) return FALSE;
  const char *table = invocation->operands[0];
  g_autoptr(GPtrArray) changes = service->history(service, table, error);
  if (changes == NULL) return FALSE;
  if (invocation->format == PS_FORMAT_JSON) {
    g_autoptr(PsJsonWriter) writer = ps_json_writer_new();
    ps_json_write_history(writer, table, changes);
    ps_print_json(writer);
  } else {
    g_autoptr(PsRows) rows = ps_list_changes(changes);
    ps_print_rows(rows, invocation->format);
  }
  return TRUE;
}

/* Were the last --partition to win, as with other options, a change would be half made. */
static gboolean pick_partition(GStrv given, const char **partition, GError **error) {
  *partition = given != NULL ? given[0] : NULL;
  return given == NULL || given[1] == NULL ||
         ps_fail(error, PS_ERROR_USAGE, "--partition is repeated; run the command once for each");
}

static void mention_expiry(PsService *service, const char *name) {
  g_autoptr(PsTableInfo) table = service->describe(service, name, NULL);
  g_autofree char *first_kept =
      table != NULL ? ps_schema_first_unexpired(table->schema, g_get_real_time()) : NULL;
  if (first_kept != NULL)
    ps_print_message(
        "partitions before %s have expired, and any that this restored are dropped again; to keep "
        "one, use `promsel alter --expire-after`, and then roll back that --partition",
        first_kept);
}

static gboolean run_rollback(PsInvocation *invocation, GError **error) {
  g_autofree char *to = NULL;
  g_auto(GStrv) partitions = NULL;
  const GOptionEntry options[] = {
      {"to", 0, 0, G_OPTION_ARG_STRING, &to,
       "The version to restore (default: undo the last change)", "VERSION"},
      {"partition", 0, 0, G_OPTION_ARG_STRING_ARRAY, &partitions, "Restore only this partition",
       "VALUE"},
      G_OPTION_ENTRY_NULL,
  };
  gint64 version = 0;
  const char *partition = NULL;
  if (!ps_invocation_parse(invocation, options, error) ||
      !ps_parse_count("to", to, 1, G_MAXINT64, &version, error) ||
      !pick_partition(partitions, &partition, error))
    return FALSE;
  g_autoptr(PsService) service = ps_invocation_open_for(invocation, PS_ACCESS_WRITE, error);
  if (service == NULL) return FALSE;
  const char *table = invocation->operands[0];
  g_autoptr(PsChange) change =
      service->rollback(service, table, (guint64)version, partition, error);
  if (change == NULL) return FALSE;
  ps_print_change(table, change, invocation->format);
  if (partition == NULL && !change->unchanged) mention_expiry(service, table);
  return TRUE;
}

static gboolean run_drop(PsInvocation *invocation, GError **error) {
  g_auto(GStrv) partitions = NULL;
  const GOptionEntry options[] = {
      {"partition", 0, 0, G_OPTION_ARG_STRING_ARRAY, &partitions, "Remove only this partition",
       "VALUE"},
      G_OPTION_ENTRY_NULL,
  };
  const char *partition = NULL;
  if (!ps_invocation_parse(invocation, options, error) ||
      !pick_partition(partitions, &partition, error))
    return FALSE;
  g_autoptr(PsService) service = ps_invocation_open_for(invocation, PS_ACCESS_WRITE, error);
  if (service == NULL) return FALSE;
  const char *table = invocation->operands[0];
  g_autoptr(PsChange) change = service->drop(service, table, partition, error);
  if (change == NULL) return FALSE;
  if (partition == NULL && invocation->format == PS_FORMAT_TABLE)
    ps_print_text("%s is dropped, with its history (records removed: %" G_GUINT64_FORMAT ")\n",
                  table, change->n_removed);
  else
    ps_print_change(table, change, invocation->format);
  return TRUE;
}

const PsCommand ps_command_tables = {
    .name = "tables",
    .summary = "List the tables",
    .details = "Example:\n  promsel tables --server localhost",
    .run = run_tables,
};

const PsCommand ps_command_describe = {
    .name = "describe",
    .operands = "TABLE",
    .summary = "Show a table's columns, size and partitions",
    .details =
        "It ends with the layout of the `data` cells that HBase's clients read. In JSON it also\n"
        "lists each partition; CSV has only the columns.\n\n"
        "Example:\n  promsel describe sales --format json",
    .min_operands = 1,
    .max_operands = 1,
    .run = run_describe,
};

const PsCommand ps_command_history = {
    .name = "history",
    .operands = "TABLE",
    .summary = "List the versions of a table that are still kept",
    .details =
        "--as-of reads any of them, and `promsel rollback` restores one.\n\n"
        "Example:\n  promsel history sales",
    .min_operands = 1,
    .max_operands = 1,
    .run = run_history,
};

const PsCommand ps_command_rollback = {
    .name = "rollback",
    .operands = "TABLE",
    .summary = "Restore an earlier version of a table or partition",
    .details =
        "A rollback is itself a new version. `promsel history TABLE` lists the versions.\n\n"
        "Example:\n  promsel rollback sales --to 6 --partition 2025-11-14",
    .min_operands = 1,
    .max_operands = 1,
    .run = run_rollback,
};

const PsCommand ps_command_drop = {
    .name = "drop",
    .operands = "TABLE",
    .summary = "Remove a table or one of its partitions",
    .details =
        "`promsel rollback` brings back a partition. A table is gone for good.\n\n"
        "Example:\n  promsel drop sales --partition 2025-11-14",
    .min_operands = 1,
    .max_operands = 1,
    .run = run_drop,
};
