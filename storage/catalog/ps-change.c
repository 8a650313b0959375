#include "storage/catalog/ps-change.h"

static void partition_size_clear(gpointer data) {
  g_free(((PsPartitionSize *)data)->name);
}

GArray *ps_partition_sizes_new(void) {
  GArray *sizes = g_array_new(FALSE, FALSE, sizeof(PsPartitionSize));
  g_array_set_clear_func(sizes, partition_size_clear);
  return sizes;
}

PsLoad *ps_load_new(void) {
  PsLoad *load = g_new0(PsLoad, 1);
  load->partitions = ps_partition_sizes_new();
  load->ranges = g_ptr_array_new_with_free_func(g_free);
  load->expectations = g_ptr_array_new_with_free_func(g_free);
  return load;
}

void ps_load_free(PsLoad *load) {
  g_clear_pointer(&load->schema, ps_schema_unref);
  g_array_unref(load->partitions);
  g_ptr_array_unref(load->ranges);
  g_ptr_array_unref(load->expectations);
  g_free(load->fingerprint);
  g_free(load->load_id);
  g_free(load->source);
  g_free(load);
}

void ps_change_free(PsChange *change) {
  g_free(change->action);
  g_free(change->detail);
  g_free(change->load_id);
  g_free(change);
}

gboolean ps_ranges_have(const GPtrArray *ranges, const PsSchema *schema, const char *name) {
  for (guint i = 0; i + 1 < ranges->len; i += 2)
    if (ps_schema_compare_partitions(schema, ranges->pdata[i], name) <= 0 &&
        ps_schema_compare_partitions(schema, name, ranges->pdata[i + 1]) <= 0)
      return TRUE;
  return FALSE;
}
